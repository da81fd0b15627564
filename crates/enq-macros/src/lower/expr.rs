//! Expressions.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, UnOp};

use super::call::is_primitive;
use super::literal::{is_number, widen};
use super::{Lowerer, builtin, no_macros, parts, truth};
use crate::hir::{Check, CpuForm, Expr, Kind, LocalId, Op, Role};
use crate::tokens::bare;
use crate::{attributes, refuse};

/// An array of more literals than this is one constant, which a GPU keeps as a table.
const TABLE_LEN: usize = 16;

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        use syn::Expr as E;
        let expr = bare(expr);
        let tokens = expr.to_token_stream();
        let (span, is_loop) =
            (tokens.span(), matches!(expr, E::Loop(_) | E::While(_) | E::ForLoop(_)));
        attributes::only(if is_loop { &["unroll"] } else { &[] }, &attributes::leading(&tokens))?;
        let kind = match expr {
            E::Lit(syn::ExprLit { lit: syn::Lit::Int(integer), .. })
                if integer.suffix().is_empty() && !integer.base10_digits().starts_with('-') =>
            {
                self.integers.push(integer.clone());
                Kind::Integer(self.integers.len() - 1)
            }
            _ if is_number(expr) => Kind::Const(tokens),
            E::Lit(syn::ExprLit { lit: syn::Lit::Bool(_) | syn::Lit::Byte(_), .. })
            | E::Const(_) => Kind::Const(tokens),
            E::Lit(_) => return refuse(expr, "kernel code has no text or characters: use numbers"),
            E::Path(path) => match self.path(path) {
                group if self.role(&group) == Role::Group => {
                    return refuse(
                        expr,
                        "a `Group` cannot be stored: call its methods, or pass it straight to a `#[device_fn]`",
                    );
                }
                value => return Ok(value),
            },
            E::Field(field) => Kind::Field(self.expr(&field.base)?.into(), field.member.clone()),
            E::Index(index) => self.indexed(index)?,
            E::Reference(reference) if parts::is_ranged(&reference.expr) => {
                return self.borrowed_part(reference);
            }
            E::Reference(reference) => Kind::Borrow {
                mutable: reference.mutability.is_some(),
                place: self.expr(&reference.expr)?.into(),
            },
            E::Unary(unary) => match unary.op {
                UnOp::Deref(_) => Kind::Deref(self.expr(&unary.expr)?.into()),
                UnOp::Neg(_) => {
                    Kind::Op(builtin::operator("neg", span), vec![self.operand(&unary.expr)?])
                }
                _ => Kind::Op(builtin::operator("not", span), vec![self.operand(&unary.expr)?]),
            },
            E::Binary(binary) => return self.binary(binary),
            E::Assign(assign) => Kind::Assign {
                value: self.expr(&assign.right)?.into(),
                place: self.assigned(&assign.left)?.into(),
                op: None,
            },
            E::Cast(cast) => self.cast(cast)?,
            E::Tuple(tuple) => match self.exprs(attributes::kept(&tuple.elems))? {
                parts if parts.is_empty() => return Ok(Expr::unit(span)),
                parts => Kind::Op(Op::pure("make", CpuForm::Tuple), parts),
            },
            E::Array(array)
                if array.elems.len() > TABLE_LEN && array.elems.iter().all(is_number) =>
            {
                Kind::Const(tokens)
            }
            E::Array(array) => Kind::Op(
                Op::pure("make", CpuForm::Array),
                self.exprs(attributes::kept(&array.elems))?,
            ),
            E::Repeat(repeat) => Kind::Op(
                Op::pure("splat", CpuForm::Repeat((*repeat.len).clone())),
                vec![self.expr(&repeat.expr)?],
            ),
            E::Struct(literal) => self.structure(literal)?,
            E::Call(call) => self.call(call)?,
            E::MethodCall(call) => self.method_call(call)?,
            E::Unsafe(block) => {
                return Ok(
                    Kind::Unsafe(self.block(&block.block)?.into()).at(block.unsafe_token.span)
                );
            }
            E::Block(syn::ExprBlock { label: Some(label), .. }) => {
                return refuse(
                    label,
                    "only loops have labels in kernel code: write `loop { ..; break }`",
                );
            }
            E::Block(block) => return self.block(&block.block),
            E::If(branch) => return self.branch(branch),
            E::Match(choice) => self.choice(choice)?,
            E::Loop(own) => self.open_loop(&own.attrs, own.label.as_ref(), None, &own.body)?,
            E::While(own) => {
                self.open_loop(&own.attrs, own.label.as_ref(), Some(&own.cond), &own.body)?
            }
            E::ForLoop(own) => self.for_loop(own)?,
            E::Break(jump) => {
                let value = self.optional(jump.expr.as_deref(), span)?;
                self.jump(jump.label.as_ref(), Some(value), expr)?
            }
            E::Continue(jump) => self.jump(jump.label.as_ref(), None, expr)?,
            E::Return(jump) => Kind::Return(self.optional(jump.expr.as_deref(), span)?.into()),
            E::Macro(mac) => return no_macros(&mac.mac),
            E::Closure(closure) => self.closure(closure)?,
            E::Range(_) => {
                return refuse(
                    expr,
                    "a range may only stand in a `for` loop or as an index: keep its two ends in variables",
                );
            }
            E::Let(_) => {
                return refuse(
                    expr,
                    "`let` must be the whole condition of an `if`: nest the conditions, or use `loop` and `let .. else`",
                );
            }
            E::Try(question) => {
                return refuse(
                    question.question_token,
                    "kernel code has no `?`: use `if`, or `let .. else`",
                );
            }
            _ => {
                return refuse(
                    expr,
                    "this is not in the kernel language: use numbers, arrays, structs, `if`, `match`, loops and `#[device_fn]`s",
                );
            }
        };
        Ok(kind.at(span))
    }

    /// An expression that is used as a number: a reference stands for what it refers to.
    pub(super) fn operand(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        self.expr(expr).map(|lowered| self.look_through(lowered))
    }

    /// An index, or the step of a loop.
    pub(super) fn subscript(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        let value = self.operand(expr)?;
        let (number, span) = (self.subscripts, value.span);
        self.subscripts += 1;
        Ok(Kind::Subscript(number, value.into()).at(span))
    }

    pub(super) fn look_through(&self, expr: Expr) -> Expr {
        let span = expr.span;
        match self.role(&expr) {
            Role::Reference => Kind::Deref(expr.into()).at(span),
            Role::Unknown => Kind::Referent(expr.into()).at(span),
            Role::Plain | Role::Group | Role::Reducer => expr,
        }
    }

    /// A variable, or else whatever constant rustc finds.
    pub(super) fn path(&mut self, path: &syn::ExprPath) -> Expr {
        let name = path.path.get_ident().filter(|_| path.qself.is_none());
        match name.and_then(|name| Some((self.lookup(name)?, name.span()))) {
            Some((id, span)) => Kind::Local(id).at(span),
            None => {
                // rustc suggests these for an unknown name. Its errors for the CPU's code and for the
                // GPU's, which has other names, must be alike to be shown as one.
                let similar = name.map(|name| self.similar_variables(name)).unwrap_or_default();
                let declared = quote!(({ #(#[allow(unused)] let #similar = ();)* #path }));
                Kind::Const(if similar.is_empty() { path.to_token_stream() } else { declared })
                    .at(path.span())
            }
        }
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> syn::Result<Kind> {
        // rustc can cast a literal to a primitive itself, with its lints for a literal that does not fit.
        let to = cast.ty.to_token_stream().to_string();
        if is_number(&cast.expr) && is_primitive(&to) && !to.ends_with("f16") {
            return Ok(Kind::Const(quote!((#cast))));
        }
        let mut operand = (*cast.expr).clone();
        widen(&mut operand, false, &cast.ty, self.rt)?;
        Ok(Kind::Op(builtin::cast(&cast.ty, cast.span()), vec![self.operand(&operand)?]))
    }

    fn structure(&mut self, literal: &syn::ExprStruct) -> syn::Result<Kind> {
        if let Some(dots) = &literal.dot2_token {
            return refuse(
                dots,
                "name every field, or copy the struct and assign to the ones that differ",
            );
        }
        if let Some(qself) = &literal.qself {
            return refuse(&qself.ty, "name the struct itself, or give it a name with `type`");
        }
        let fields = attributes::kept(&literal.fields);
        // A literal without fields may be an enum's variant, so it is left to rustc as a constant.
        if fields.is_empty() {
            return Ok(Kind::Const(quote!((#literal))));
        }
        fields.iter().try_for_each(|field| attributes::only(&[], &field.attrs))?;
        let members: Vec<_> = fields.iter().map(|field| field.member.clone()).collect();
        let op = Op::pure("make", CpuForm::Struct(literal.path.clone(), members));
        Ok(Kind::Op(op, self.exprs(fields.iter().map(|field| &field.expr))?))
    }

    fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e syn::Expr>,
    ) -> syn::Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn assigned(&mut self, place: &syn::Expr) -> syn::Result<Expr> {
        let lowered = self.expr(place)?;
        let is_element = |part: &Expr| matches!(&part.kind, Kind::Index(base, _) if self.evidence.is_read_only(base) && base.root() == lowered.root());
        if lowered.any(&is_element) {
            return refuse(
                place,
                "a `&[T]` is only read: take `Cells<T>` to write anywhere, or `&mut T` for the work-item's own element",
            );
        }
        match lowered.is_place() {
            true => Ok(lowered),
            false => refuse(place, "assign to one variable, field or element at a time"),
        }
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> syn::Result<Expr> {
        let (span, symbol) = (binary.op.span(), binary.op.to_token_stream().to_string());
        let Some(mut op) = builtin::binary(&symbol, span) else {
            let (left, right) = (self.operand(&binary.left)?, self.operand(&binary.right)?);
            return Ok(match binary.op {
                BinOp::And(_) => Expr::when(left, right, truth(false, span)),
                _ => Expr::when(left, truth(true, span), right),
            });
        };
        let assigns = symbol.ends_with('=')
            && !matches!(binary.op, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Le(_) | BinOp::Ge(_));
        let kind = if assigns {
            let (value, place) = (self.operand(&binary.right)?, self.assigned(&binary.left)?);
            // Kernel code evaluates the value before the place, and Rust does so only for primitive types.
            let is_affected = |part: &Expr| match &part.kind {
                Kind::Index(_, index) => affects(index, &value) || affects(&value, index),
                _ => false,
            };
            op.checks.extend(place.any(&is_affected).then_some(Check::Primitive(span)));
            let shared = (0..self.locals.len()).map(LocalId).filter(|id| {
                place.any(&|part| match &part.kind {
                    Kind::Index(_, index) => {
                        passes(index, *id) && uses(&value, *id)
                            || passes(&value, *id) && uses(index, *id)
                    }
                    _ => false,
                })
            });
            op.checks.extend(shared.map(|id| Check::PrimitiveIfMutable(span, id)));
            Kind::Assign { value: value.into(), place: place.into(), op: Some(op) }
        } else {
            Kind::Op(op, vec![self.operand(&binary.left)?, self.operand(&binary.right)?])
        };
        Ok(kind.at(binary.span()))
    }
}

/// Whether `first` may change a variable that `second` uses.
fn affects(first: &Expr, second: &Expr) -> bool {
    first.any(&|part| match &part.kind {
        Kind::Assign { place, .. } | Kind::Borrow { mutable: true, place } => {
            place.root().is_some_and(|id| uses(second, id))
        }
        _ => false,
    })
}

fn uses(expr: &Expr, variable: LocalId) -> bool {
    expr.any(&|part| matches!(part.kind, Kind::Local(id) if id == variable))
}

/// Whether `expr` passes the variable to a function.
fn passes(expr: &Expr, variable: LocalId) -> bool {
    let is_variable = |arg: &Expr| matches!(arg.kind, Kind::Local(id) if id == variable);
    expr.any(&|part| matches!(&part.kind, Kind::Call(_, args) if args.iter().any(is_variable)))
}
