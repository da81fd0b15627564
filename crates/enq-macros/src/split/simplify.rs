//! Rewrites the statements around barriers, so that each declares one variable or has one collective.

use syn::Pat;

use crate::hir::{Expr, Kind, Level, Local, LocalId, Role, Stmt, private};

/// The statements of `expr`, whose value is not used.
pub(super) fn of(expr: Expr) -> Vec<Stmt> {
    match expr.kind {
        Kind::Block(stmts, tail) => stmts.into_iter().chain(tail.map(|e| Stmt::Expr(*e))).collect(),
        _ => vec![Stmt::Expr(expr)],
    }
}

/// As [`of`], simplified. The temporaries that this takes are added to `locals`.
pub(super) fn statements(expr: Expr, locals: &mut Vec<Local>) -> Vec<Stmt> {
    let mut done = Vec::new();
    of(expr).into_iter().for_each(|stmt| statement(stmt, locals, &mut done));
    done
}

fn statement(mut stmt: Stmt, locals: &mut Vec<Local>, done: &mut Vec<Stmt>) {
    if let Some(parts) = untupled(&stmt) {
        return parts.into_iter().for_each(|part| statement(part, locals, done));
    }
    if let Stmt::Let(_, _, Some(expr)) | Stmt::Expr(expr) = &mut stmt {
        while let Some(collective) = leading_collective(expr, locals) {
            if let Kind::Op(_, args) = &mut collective.kind {
                // With its type written out, an error in the condition of `any` or `all` points at it.
                let ty = (args.len() == 2).then(|| syn::parse_quote!(::core::primitive::bool));
                let value = name(&mut args[1], ty, locals);
                statement(value, locals, done);
            }
            done.push(name(collective, None, locals));
        }
    }
    if let Stmt::Expr(expr) = &mut stmt
        && expr.any(&Expr::synchronises)
        && !joins_values(expr)
    {
        let parts = match &mut expr.kind {
            Kind::If { then: a, otherwise: b, .. } | Kind::Loop { body: a, latch: b, .. } => {
                vec![&mut **a, b]
            }
            Kind::Block(..) => vec![expr],
            _ => Vec::new(),
        };
        for part in parts {
            let own = std::mem::replace(part, Expr::unit(part.span));
            part.kind = Kind::Block(statements(own, locals), None);
        }
    }
    done.push(stmt);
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
            Kind::Op(op, _) => op.name != "barrier" && op.name != "store",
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

/// The collective that `expr` evaluates before anything that has an effect, or that could change.
fn leading_collective<'a>(expr: &'a mut Expr, locals: &[Local]) -> Option<&'a mut Expr> {
    if matches!(&expr.kind, Kind::Op(op, args) if op.sync.is_some() && args.len() > 1) {
        return Some(expr);
    }
    let is_fixed = |arg: &Expr| match arg.kind {
        Kind::Local(id) => !locals[id.0].mutable,
        Kind::Const(_) | Kind::Integer(_) => true,
        _ => false,
    };
    match &mut expr.kind {
        Kind::Op(_, args) => {
            leading_collective(args.iter_mut().find(|arg| !is_fixed(arg))?, locals)
        }
        Kind::If { condition: first, .. } | Kind::Assign { value: first, .. } => {
            leading_collective(first, locals)
        }
        _ => None,
    }
}

/// Replaces `expr` with a new variable, and returns the statement that declares it.
fn name(expr: &mut Expr, ty: Option<syn::Type>, locals: &mut Vec<Local>) -> Stmt {
    let (id, span) = (LocalId(locals.len()), expr.span);
    locals.push(Local {
        name: private(&format!("temporary{}", id.0), span),
        mutable: false,
        role: Role::Plain,
        level: Level::WorkItem,
        fixed_len: false,
        fault_free: false,
        temporary: true,
        is_ambiguous: false,
    });
    Stmt::Let(id, ty, Some(std::mem::replace(expr, Kind::Local(id).at(span))))
}
