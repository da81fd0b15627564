//! Branches, loops and jumps.

use proc_macro2::Span;
use quote::quote;
use syn::spanned::Spanned;

use super::pattern::{Binding, both, check};
use super::{Lowerer, builtin, no_attributes};
use crate::hir::{Expr, Kind, LoopId, Stmt, Unroll};
use crate::refuse;

/// An arm of a `match`, or the first branch of an `if let`.
struct Arm<'a> {
    pattern: &'a syn::Pat,
    guard: Option<&'a syn::Expr>,
    body: syn::Expr,
}

/// What a `for` loop runs over.
struct Counting<'a> {
    range: &'a syn::ExprRange,
    reversed: bool,
    step: Option<&'a syn::Expr>,
}

impl Lowerer<'_> {
    pub(super) fn control(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        use syn::Expr as E;
        let span = expr.span();
        Ok(match expr {
            E::If(branch) => {
                no_attributes(&branch.attrs)?;
                let otherwise = branch.else_branch.as_ref().map(|(_, otherwise)| &**otherwise);
                if let E::Let(test) = &*branch.cond {
                    let body = E::Block(syn::ExprBlock {
                        attrs: Vec::new(),
                        label: None,
                        block: branch.then_branch.clone(),
                    });
                    return self.select(
                        &test.expr,
                        &[Arm { pattern: &test.pat, guard: None, body }],
                        Some(otherwise),
                    );
                }
                Expr::when(
                    self.operand(&branch.cond)?,
                    self.block(&branch.then_branch)?,
                    self.optional(otherwise, span)?,
                )
            }
            E::Match(choice) => {
                no_attributes(&choice.attrs)?;
                choice.arms.iter().try_for_each(|arm| no_attributes(&arm.attrs))?;
                let arms = choice.arms.iter().map(|arm| Arm {
                    pattern: &arm.pat,
                    guard: arm.guard.as_ref().map(|(_, guard)| &**guard),
                    body: (*arm.body).clone(),
                });
                self.select(&choice.expr, &arms.collect::<Vec<_>>(), None)?
            }
            E::Loop(endless) => self.repeat(&endless.attrs, endless.label.as_ref(), span, |this, id| {
                let body = this.block(&endless.body)?;
                let is_exit = |part: &Expr| matches!(&part.kind, Kind::Break(to, value) if *to == id && matches!(&value.kind, Kind::Block(stmts, None) if stmts.is_empty()));
                let latch = open_latch(id, body.any(&is_exit) && body.any(&may_fault), &body);
                Ok((body, latch))
            })?,
            E::While(looped) => self.repeat(&looped.attrs, looped.label.as_ref(), span, |this, id| {
                let condition = this.operand(&looped.cond)?;
                let searches = condition.any(&may_fault);
                let body = Kind::Block(vec![exit_unless(condition, id)], Some(this.block(&looped.body)?.into())).at(span);
                let latch = open_latch(id, searches, &body);
                Ok((body, latch))
            })?,
            E::ForLoop(looped) => self.count(looped)?,
            E::Break(jump) => Kind::Break(
                self.target(jump.label.as_ref(), expr)?,
                self.optional(jump.expr.as_deref(), span)?.into(),
            )
            .at(span),
            E::Continue(jump) => Kind::Continue(self.target(jump.label.as_ref(), expr)?).at(span),
            E::Return(jump) => {
                Kind::Return(self.optional(jump.expr.as_deref(), span)?.into()).at(span)
            }
            _ => self.expr(expr)?,
        })
    }

    fn optional(&mut self, expr: Option<&syn::Expr>, span: Span) -> syn::Result<Expr> {
        expr.map_or_else(|| Ok(Expr::unit(span)), |expr| self.expr(expr))
    }

    fn target(&self, label: Option<&syn::Lifetime>, jump: &syn::Expr) -> syn::Result<LoopId> {
        let found = self
            .enclosing
            .iter()
            .rev()
            .find(|(_, own)| label.is_none_or(|label| own.as_ref() == Some(&label.ident)));
        found.map_or_else(|| refuse(jump, "there is no such loop around this"), |(id, _)| Ok(*id))
    }

    /// Tries the arms in turn. With no `fallback`, they cover every value.
    fn select(
        &mut self,
        subject: &syn::Expr,
        arms: &[Arm<'_>],
        fallback: Option<Option<&syn::Expr>>,
    ) -> syn::Result<Expr> {
        let (span, mut stmts) = (subject.span(), Vec::new());
        let value = self.operand(subject)?;
        let (id, subject) = self.temporary(false, None, value, &mut stmts);
        stmts.push(check(
            id,
            arms.iter().map(|arm| (arm.pattern, arm.guard.is_some())),
            fallback.is_some(),
        ));

        let mut rest = fallback.map(|otherwise| self.optional(otherwise, span)).transpose()?;
        for arm in arms.iter().rev() {
            let guard = arm
                .guard
                .map(|guard| {
                    self.with_bindings(arm.pattern, &subject, Binding::Looks, true, |this| {
                        this.operand(guard)
                    })
                })
                .transpose()?;
            let matches = both(self.test(arm.pattern, &subject)?, guard);
            let body = self.with_bindings(
                arm.pattern,
                &subject,
                Binding::Takes,
                arm.guard.is_some(),
                |this| this.expr(&arm.body),
            )?;
            rest = Some(match (matches, rest) {
                (Some(matches), Some(rest)) => Expr::when(matches, body, rest),
                _ => body,
            });
        }
        Ok(Kind::Block(stmts, rest.map(Box::new)).at(span))
    }

    /// A guard and its arm each bind the names, so in a `guarded` arm none is reported as unused.
    fn with_bindings(
        &mut self,
        pattern: &syn::Pat,
        subject: &Expr,
        binding: Binding,
        guarded: bool,
        lower: impl FnOnce(&mut Self) -> syn::Result<Expr>,
    ) -> syn::Result<Expr> {
        self.scoped(|this| {
            let (mut stmts, outer) = (Vec::new(), this.visible.len());
            this.bind(pattern, subject, binding, &mut stmts)?;
            if guarded {
                stmts.extend(this.visible[outer..].iter().map(|id| check(*id, [], true)));
            }
            let inner = lower(this)?;
            let span = inner.span;
            Ok(Kind::Block(stmts, Some(inner.into())).at(span))
        })
    }

    /// A loop, whose body and latch `lower` gives.
    fn repeat(
        &mut self,
        attrs: &[syn::Attribute],
        label: Option<&syn::Label>,
        span: Span,
        lower: impl FnOnce(&mut Self, LoopId) -> syn::Result<(Expr, Expr)>,
    ) -> syn::Result<Expr> {
        let (hints, others): (Vec<_>, Vec<_>) =
            attrs.iter().cloned().partition(|attr| attr.path().is_ident("unroll"));
        no_attributes(&others)?;
        let unroll = match hints.last() {
            None => Unroll::Default,
            Some(hint) if matches!(hint.meta, syn::Meta::Path(_)) => Unroll::Full,
            Some(hint) => Unroll::By(hint.parse_args()?),
        };
        let id = LoopId(self.loops);
        self.loops += 1;
        self.enclosing.push((id, label.map(|label| label.name.ident.clone())));
        let (body, latch) = lower(self, id)?;
        self.enclosing.pop();
        Ok(Kind::Loop { id, unroll, body: body.into(), latch: latch.into() }.at(span))
    }

    /// A `for` loop. The counter never leaves the range, so it cannot wrap.
    fn count(&mut self, looped: &syn::ExprForLoop) -> syn::Result<Expr> {
        let Counting { range, reversed, step } = counting(&looped.expr)?;
        let (Some(start), Some(end)) = (&range.start, &range.end) else {
            return refuse(range, "give the range both ends, or write `loop`");
        };
        let (span, mut stmts) = (looped.expr.span(), Vec::new());
        let op = |name: &str, args: &[&Expr]| {
            Kind::Op(builtin::operator(name, span), args.iter().copied().cloned().collect())
                .at(span)
        };
        let closed = matches!(range.limits, syn::RangeLimits::Closed(_));
        let [start, end] = [self.operand(start)?, self.operand(end)?]
            .map(|value| self.temporary(false, None, value, &mut stmts).1);
        let last = if closed { end.clone() } else { op("pred", &[&end]) };
        let simple = !closed && !reversed && step.is_none();
        let step = match step {
            Some(step) => op("checked_step", &[&self.operand(step)?]),
            None => Kind::Const(quote!(1_u32)).at(span),
        };
        let step = if simple { step } else { self.temporary(false, None, step, &mut stmts).1 };
        let (id, counter) = self.temporary(
            true,
            None,
            if reversed { last.clone() } else { start.clone() },
            &mut stmts,
        );
        stmts.push(check(id, [(&*looped.pat, false)], false));

        let repeated =
            self.repeat(&looped.attrs, looped.label.as_ref(), looped.span(), |this, id| {
                let body =
                    this.with_bindings(&looped.pat, &counter, Binding::Takes, false, |this| {
                        this.block(&looped.body)
                    })?;
                let set = |value: Expr| {
                    Kind::Assign { place: counter.clone().into(), op: None, value: value.into() }
                        .at(span)
                };
                if simple {
                    let exit = exit_unless(op("lt", &[&counter, &end]), id);
                    return Ok((
                        Kind::Block(vec![exit], Some(body.into())).at(span),
                        set(op("succ", &[&counter])),
                    ));
                }
                let (gap, onward) = if reversed {
                    ([&start, &counter], "retreat")
                } else {
                    ([&counter, &last], "advance")
                };
                let exit = exit_unless(op("has_room", &[gap[0], gap[1], &step]), id);
                Ok((
                    body,
                    Kind::Block(vec![exit], Some(set(op(onward, &[&counter, &step])).into()))
                        .at(span),
                ))
            })?;
        let any = op(if closed { "le" } else { "lt" }, &[&start, &end]);
        let all = if simple { repeated } else { Expr::when(any, repeated, Expr::unit(span)) };
        Ok(Kind::Block(stmts, Some(all.into())).at(span))
    }
}

fn may_fault(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Index(..) | Kind::Call(..))
        || matches!(&expr.kind, Kind::Op(op, _) if op.name == "atomic")
}

/// The latch of a `while` or a `loop`. A search that ran off its slice would read zeros for ever, so
/// a fault ends one, unless that would part the work-items of a barrier.
fn open_latch(id: LoopId, searches: bool, body: &Expr) -> Expr {
    let op = |name: &str| Kind::Op(builtin::operator(name, body.span), Vec::new()).at(body.span);
    let exit =
        (searches && !body.any(&Expr::synchronises)).then(|| exit_unless(op("is_sound"), id));
    Kind::Block(exit.into_iter().collect(), Some(op("keep_looping").into())).at(body.span)
}

fn exit_unless(condition: Expr, id: LoopId) -> Stmt {
    let span = condition.span;
    Stmt::Expr(Expr::when(
        condition,
        Expr::unit(span),
        Kind::Break(id, Expr::unit(span).into()).at(span),
    ))
}

fn counting(expr: &syn::Expr) -> syn::Result<Counting<'_>> {
    let refusal = || {
        refuse(
            expr,
            "a `for` loop runs over `a..b` or `a..=b`, then perhaps `.rev()`, then perhaps `.step_by(n)`: loop over the indices",
        )
    };
    match expr {
        syn::Expr::Paren(syn::ExprParen { expr, .. })
        | syn::Expr::Group(syn::ExprGroup { expr, .. }) => counting(expr),
        syn::Expr::Range(range) => Ok(Counting { range, reversed: false, step: None }),
        syn::Expr::MethodCall(call) if call.method == "rev" || call.method == "step_by" => {
            match (counting(&call.receiver)?, call.args.len()) {
                (inner @ Counting { step: None, .. }, 0) if call.method == "rev" => {
                    Ok(Counting { reversed: !inner.reversed, ..inner })
                }
                (inner @ Counting { step: None, .. }, 1) if call.method == "step_by" => {
                    Ok(Counting { step: call.args.first(), ..inner })
                }
                _ => refusal(),
            }
        }
        _ => refusal(),
    }
}
