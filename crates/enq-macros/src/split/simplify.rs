//! Rewrites the statements around barriers, so that each declares one variable or has one collective.

use proc_macro2::Span;
use syn::Pat;

use super::{Attempt, Cuts, named};
use crate::hir::{Body, Expr, Kind, Level, Local, LocalId, Op, Role, Stmt, private};
use crate::signature::{Param, ParamKind};

/// The statements of `expr`, whose value is not used.
pub(super) fn of(expr: Expr) -> Vec<Stmt> {
    match expr.kind {
        Kind::Block(stmts, tail) => stmts.into_iter().chain(tail.map(|e| Stmt::Expr(*e))).collect(),
        _ => vec![Stmt::Expr(expr)],
    }
}

/// A function's statements, simplified.
pub(super) struct Simplified {
    pub(super) stmts: Vec<Stmt>,
    /// The variable that each parameter arrives in.
    pub(super) params: Vec<LocalId>,
    /// The temporaries that calls' arguments were moved to.
    pub(super) arguments: Vec<LocalId>,
}

struct Simplifier<'a> {
    locals: &'a mut Vec<Local>,
    params: usize,
    attempt: Attempt,
    arguments: Vec<LocalId>,
}

/// The temporaries that this takes are added to `body`.
pub(super) fn function(body: &mut Body, params: &[Param], attempt: Attempt) -> Simplified {
    let mut own = Simplifier {
        locals: &mut body.locals,
        params: params.len(),
        attempt,
        arguments: Vec::new(),
    };
    // A `mut` parameter is a variable like any other, which starts as what was passed.
    let mut stmts = Vec::new();
    let arrive = |(id, param): (usize, &Param)| {
        if !param.mutable || matches!(param.kind, ParamKind::Element { .. } | ParamKind::Group) {
            return LocalId(id);
        }
        let passed = own.temporary(param.name.span());
        stmts.push(Stmt::Let(LocalId(id), None, Some(Kind::Local(passed).at(param.name.span()))));
        passed
    };
    let params = params.iter().enumerate().map(arrive).collect();
    let mut expr = body.expr.clone();
    if let Kind::Block(_, Some(tail)) = &mut expr.kind
        && attempt.has_result
        && !tail.diverges()
    {
        **tail = Kind::Return(tail.clone()).at(tail.span);
    }
    stmts.extend(own.statements(expr));
    Simplified { stmts, params, arguments: own.arguments }
}

impl Simplifier<'_> {
    fn statements(&mut self, expr: Expr) -> Vec<Stmt> {
        let mut done = Vec::new();
        of(expr).into_iter().for_each(|stmt| self.statement(stmt, &mut done));
        done
    }

    fn statement(&mut self, mut stmt: Stmt, done: &mut Vec<Stmt>) {
        if let Some(parts) = untupled(&stmt) {
            return parts.into_iter().for_each(|part| self.statement(part, done));
        }
        if let Stmt::Let(_, _, Some(expr)) | Stmt::Expr(expr) | Stmt::Bind { subject: expr, .. } =
            &mut stmt
        {
            while let Some(leading) = self.leading(expr) {
                self.name_operands(leading, done);
                done.push(self.name(leading, None));
            }
        }
        let may_cut = |part: &Expr| match self.attempt.cuts {
            Cuts::ForSpeed => matches!(part.kind, Kind::Loop { .. }),
            Cuts::Nowhere => false,
            Cuts::ForGroupVariables => matches!(part.kind, Kind::Assign { .. }),
        };
        if let Stmt::Expr(expr) = &mut stmt
            && expr.any(&|part| part.synchronises() || may_cut(part))
            && !joins_values(expr)
        {
            // All split code stands in an `unsafe` block, and what runs once relies on no promise.
            if let Kind::Unsafe(inner) = &expr.kind {
                *expr = (**inner).clone();
            }
            let parts = match &mut expr.kind {
                Kind::If { then: a, otherwise: b, .. } | Kind::Loop { body: a, latch: b, .. } => {
                    vec![&mut **a, b]
                }
                Kind::Block(..) => vec![expr],
                _ => Vec::new(),
            };
            for part in parts {
                let own = std::mem::replace(part, Expr::unit(part.span));
                part.kind = Kind::Block(self.statements(own), None);
            }
        }
        done.push(stmt);
    }

    /// Moves what work-items pass to a collective or a call into variables.
    fn name_operands(&mut self, leading: &mut Expr, done: &mut Vec<Stmt>) {
        match &mut leading.kind {
            Kind::Op(op, args) => {
                // With its type written out, an error in the condition of `any` or `all` points at it.
                let ty = (args.len() == 2).then(|| syn::parse_quote!(::core::primitive::bool));
                let value = self.name(&mut args[1], ty);
                self.statement(value, done);
                if let Some(source) = args.get_mut(2).filter(|_| takes_lane(op)) {
                    let source =
                        self.name(source, Some(syn::parse_quote!(::core::primitive::usize)));
                    self.statement(source, done);
                }
            }
            Kind::Call(_, args) => {
                for arg in args {
                    // These have a home of their own, which is better than a copy's.
                    let is_kept = arg.variable().is_some_and(|id| {
                        let local = &self.locals[id.0];
                        !local.mutable && (id.0 < self.params || local.fixed_len)
                    });
                    if !is_kept {
                        let value = self.name(arg, None);
                        self.arguments.extend(arg.variable());
                        self.statement(value, done);
                    }
                }
            }
            _ => {}
        }
    }

    /// The collective, or the call with the `Group`, that `expr` evaluates before anything that has an
    /// effect or could change.
    fn leading<'e>(&self, expr: &'e mut Expr) -> Option<&'e mut Expr> {
        let is_reference = |arg: &Expr| match arg.kind {
            Kind::Local(id) => self.locals[id.0].role == Role::Reference,
            Kind::Borrow { .. } => true,
            _ => arg.diverges(),
        };
        let is_found = match &expr.kind {
            Kind::Op(op, args) => op.sync.is_some() && args.len() > 1,
            Kind::Call(callee, args) if callee.cooperative => {
                self.attempt.splits_calls
                    && named(callee).is_some()
                    && !args.iter().any(is_reference)
            }
            _ => false,
        };
        if is_found {
            return Some(expr);
        }
        let is_fixed = |arg: &Expr| match arg.kind {
            Kind::Local(id) => !self.locals[id.0].mutable,
            Kind::Const(_) | Kind::Integer(_) => true,
            _ => false,
        };
        match &mut expr.kind {
            Kind::Op(_, args) | Kind::Call(_, args) => {
                self.leading(args.iter_mut().find(|arg| !is_fixed(arg))?)
            }
            Kind::If { condition: first, .. }
            | Kind::Assign { value: first, .. }
            | Kind::Field(first, _)
            | Kind::Index(first, _)
            | Kind::Return(first) => self.leading(first),
            _ => None,
        }
    }

    fn temporary(&mut self, span: Span) -> LocalId {
        let id = LocalId(self.locals.len());
        self.locals.push(Local {
            name: private(&format!("temporary{}", id.0), span),
            mutable: false,
            role: Role::Plain,
            level: Level::WorkItem,
            fixed_len: false,
            fault_free: false,
            temporary: true,
            is_ambiguous: false,
        });
        id
    }

    /// Replaces `expr` with a new variable, and returns the statement that declares it.
    fn name(&mut self, expr: &mut Expr, ty: Option<syn::Type>) -> Stmt {
        let (id, span) = (self.temporary(expr.span), expr.span);
        Stmt::Let(id, ty, Some(std::mem::replace(expr, Kind::Local(id).at(span))))
    }
}

/// Whether the last operand of this collective picks a lane of the sub-group.
pub(super) fn takes_lane(op: &Op) -> bool {
    op.name.starts_with("shuffle") || op.name == "sub_group_broadcast"
}

/// Whether `expr` is an `if` whose branches end in values. Even unused, those give each other a type.
pub(super) fn joins_values(expr: &Expr) -> bool {
    fn has_value(expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Block(_, tail) => tail.as_deref().is_some_and(has_value),
            Kind::If { then, otherwise, .. } => has_value(then) || has_value(otherwise),
            Kind::Match(_, arms) => arms.iter().any(|arm| has_value(&arm.body)),
            Kind::Unsafe(inner) => has_value(inner),
            Kind::Loop { id, .. } => expr.any(
                &|part| matches!(&part.kind, Kind::Break(to, value) if to == id && has_value(value)),
            ),
            Kind::Op(op, _) => !op.name.ends_with("barrier") && op.name != "store",
            Kind::Call(..) | Kind::Assign { .. } => false,
            _ => !expr.diverges(),
        }
    }
    matches!(expr.kind, Kind::If { .. }) && has_value(expr)
}

/// `let (a, b) = (x, y)` as one `let` for each name.
fn untupled(stmt: &Stmt) -> Option<Vec<Stmt>> {
    let Stmt::Bind { pattern, ty: None, subject, otherwise: None } = stmt else { return None };
    let (Pat::Tuple(tuple), values) = (&pattern.written, subject.tuple()?) else { return None };
    let is_name =
        |part: &Pat| matches!(part, Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, .. }));
    let lets =
        pattern.names.iter().zip(values).map(|(id, e)| Stmt::Let(*id, None, Some(e.clone())));
    (tuple.elems.iter().all(is_name) && tuple.elems.len() == values.len()).then(|| lets.collect())
}
