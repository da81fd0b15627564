//! Choices that change no result, but give the loops over work-items a shape that runs fast.

use quote::ToTokens;

use super::{Home, Region, Step, is_atomic};
use crate::hir::{Body, CpuForm, Expr, Kind, LocalId, Stmt};
use crate::lower::{inspects, is_cheap};
use crate::signature::{Param, ParamKind};

/// The compiler unrolls a loop that is written with no more iterations than this.
pub(crate) const SHORT_LOOP: i128 = 8;
/// The axis of a [`Guard`] on `local_index`.
const INDEX_AXIS: usize = 3;

/// A comparison of a work-item's position with one of the group's values, as in `if own < distance`.
/// The region's loop visits only the work-items that pass.
pub(crate) struct Guard {
    pub(crate) axis: usize,
    /// One of `lt`, `le`, `gt`, `ge` and `eq`, with the position on its left.
    pub(crate) relation: &'static str,
    /// A constant that has the type of the position.
    pub(crate) position: Expr,
    pub(crate) limit: Expr,
}

/// The guards of a statement that is an `if` with no `else`. `values` has the value of each variable that
/// never changes.
pub(super) fn guards(
    stmt: &Stmt,
    body: &Body,
    values: &[Option<&Expr>],
    is_common: &dyn Fn(&Expr) -> bool,
) -> Vec<Guard> {
    let Stmt::Expr(Expr { kind: Kind::If { condition, otherwise, .. }, .. }) = stmt else {
        return Vec::new();
    };
    let has_else = !matches!(&otherwise.kind, Kind::Block(stmts, None) if stmts.is_empty());
    // Skipping a work-item skips all of these, so none may have an effect.
    let pure = conjuncts(condition).into_iter().take_while(|part| !has_else && is_pure(part, body));
    let guard = |test: &Expr| {
        let Kind::Op(op, args) = &test.kind else { return None };
        let relations = [("lt", "gt"), ("le", "ge"), ("gt", "lt"), ("ge", "le"), ("eq", "eq")];
        let (written, mirrored) = relations.into_iter().find(|pair| pair.0 == op.name)?;
        let [left, right] = &args[..] else { return None };
        [(left, written, right), (right, mirrored, left)].into_iter().find_map(|sides| {
            let (own, relation, limit) = sides;
            let (axis, position) = position(own, body, values)?;
            is_common(limit).then(|| Guard { axis, relation, position, limit: limit.clone() })
        })
    };
    pure.filter_map(guard).collect()
}

/// The operands of `a && b && ..`.
fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    let is_false = |own: &Expr| matches!(&own.kind, Kind::Const(own) if own.to_string() == "false");
    match &condition.kind {
        Kind::If { condition, then, otherwise } if is_false(otherwise) => {
            [conjuncts(condition), conjuncts(then)].concat()
        }
        _ => vec![condition],
    }
}

/// Whether `expr` has no effect, and cannot fault.
pub(super) fn is_pure(expr: &Expr, body: &Body) -> bool {
    !expr.any(&|part| match &part.kind {
        Kind::Const(_) | Kind::Integer(_) | Kind::Local(_) | Kind::Referent(_) => false,
        Kind::Op(op, args) if matches!(op.form, CpuForm::Runtime { faults: true, .. }) => {
            !is_cheap(op, args) || args.last().and_then(|own| literal(own, body)).unwrap_or(0) == 0
        }
        Kind::Op(op, args) => !is_cheap(op, args),
        _ => true,
    })
}

/// If `expr` is a local id or the local index, cast at most once: its axis, and a zero of its type.
fn position(expr: &Expr, body: &Body, values: &[Option<&Expr>]) -> Option<(usize, Expr)> {
    let zero = || Kind::Const(0_usize.to_token_stream()).at(expr.span);
    match &expr.kind {
        Kind::Local(id) => position(values[id.0]?, body, values),
        Kind::Referent(place) => position(place, body, values),
        Kind::Op(op, args) => match (op.name.as_str(), &args[..]) {
            ("local_index", [_]) => Some((INDEX_AXIS, zero())),
            ("local_id", [_, axis]) => {
                let axis = usize::try_from(literal(axis, body)?).ok()?;
                (axis < INDEX_AXIS).then(|| (axis, zero()))
            }
            ("cast", [inner]) => {
                let (axis, inner) = position(inner, body, values)?;
                matches!(inner.kind, Kind::Const(_))
                    .then(|| (axis, Kind::Op(op.clone(), vec![inner]).at(expr.span)))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The value of a number that is written out.
pub(crate) fn literal(expr: &Expr, body: &Body) -> Option<i128> {
    match &expr.kind {
        Kind::Integer(id) => body.integers[*id].base10_parse().ok(),
        Kind::Const(tokens) => syn::parse2::<syn::LitInt>(tokens.clone()).ok()?.base10_parse().ok(),
        Kind::Op(op, args) if op.name == "neg" => literal(args.first()?, body).map(|own| -own),
        _ => None,
    }
}

/// Whether `stmt` has a loop that the compiler may not unroll. A loop around it would not vectorise.
pub(super) fn has_long_loop(stmt: &Stmt, body: &Body) -> bool {
    // A `for` loop is a block that starts with the two ends of its range.
    let is_short = |part: &&&Expr| match &part.kind {
        Kind::Block(stmts, _) => match &stmts[..] {
            [Stmt::Let(id, _, Some(start)), Stmt::Let(_, _, Some(end)), ..] => {
                let ends = literal(start, body).zip(literal(end, body));
                body.locals[id.0].temporary
                    && ends.is_some_and(|(start, end)| end.saturating_sub(start) <= SHORT_LOOP)
            }
            _ => false,
        },
        _ => false,
    };
    let parts = stmt.parts();
    let loops = parts.iter().filter(|part| matches!(part.kind, Kind::Loop { .. })).count();
    loops > parts.iter().filter(is_short).count()
}

/// Whether a loop with no barrier is better run once for the group, as `step`, with a loop over the
/// work-items in each iteration. That is so if those inner loops are likely to vectorise.
pub(super) fn gains_from_interchange(
    step: &Step,
    body: &Body,
    params: &[Param],
    homes: &[Home],
) -> bool {
    let steps = Step::all(std::slice::from_ref(step));
    let once =
        steps.iter().filter_map(|step| if let Step::Once(stmt) = step { Some(stmt) } else { None });
    let counters: Vec<_> = once.flat_map(Stmt::declared).collect();
    let is_slow = |part: &Expr| {
        let Kind::Index(base, index) = &part.kind else { return is_atomic(part) };
        let Some(id) = base.root() else { return false };
        let is_own = |part: &Expr| {
            part.variable().is_some_and(|id| !matches!(homes[id.0], Home::Group | Home::Memory))
        };
        match (params.get(id.0).map(|param| &param.kind), &homes[id.0]) {
            (Some(ParamKind::Local(_)), _) | (None, Home::Memory) => false,
            // A work-item that walks along its own row is better left to do so.
            (Some(ParamKind::Slice(_)), _) | (_, Home::Group) => {
                index.any(&is_own) && has_term(index, &counters)
            }
            _ => true,
        }
    };
    let vectorises = |region: &Region| {
        let has_loop = region.stmts.iter().any(|stmt| has_long_loop(stmt, body));
        !(has_loop || region.may_stop() || region.any(&is_slow))
    };
    steps.iter().any(|step| matches!(step, Step::Loop { .. }))
        && steps.iter().all(|step| !matches!(step, Step::Region(region) if !vectorises(region)))
}

/// Whether `sum` adds one of the `variables`, with no factor.
fn has_term(sum: &Expr, variables: &[LocalId]) -> bool {
    match &sum.kind {
        Kind::Local(id) => variables.contains(id),
        Kind::Subscript(_, inner) | Kind::Referent(inner) => has_term(inner, variables),
        Kind::Op(op, args) if op.name == "add" || op.name == "cast" => {
            args.iter().any(|arg| has_term(arg, variables))
        }
        _ => false,
    }
}

/// The `Cells` parameters of a kernel that no other variable leads to.
pub(super) fn only_indexed_cells(body: &Body, params: &[Param]) -> Vec<LocalId> {
    let is_plain_cells = |id: &LocalId| {
        let (param, all) = (&params[id.0], body.expr.parts());
        // Any other use could make a second handle to them.
        let (uses, indexed) = (count_uses(&all, *id), count_indexed(&all, *id));
        matches!(param.kind, ParamKind::Cells(_)) && !param.mutable && uses == indexed
    };
    (0..params.len()).map(LocalId).filter(is_plain_cells).collect()
}

/// Those of the `cells` whose store in `region` can wait for its end.
pub(super) fn staged(region: &Region, cells: &[LocalId]) -> Vec<LocalId> {
    let may_wait = region.guards.is_empty() && !region.any(&is_atomic);
    cells.iter().copied().filter(|id| may_wait && stores_once(region, *id)).collect()
}

/// The uses of a variable that do not ask for its length.
fn count_uses(parts: &[&Expr], id: LocalId) -> usize {
    let is_use = |part: &&&Expr| part.variable() == Some(id);
    let asks = |part: &&&Expr| match &part.kind {
        Kind::Op(op, args) if inspects(op) => {
            matches!(&args[..], [Expr { kind: Kind::Borrow { place, .. }, .. }] if place.variable() == Some(id))
        }
        _ => false,
    };
    parts.iter().filter(is_use).count() - parts.iter().filter(asks).count()
}

fn count_indexed(parts: &[&Expr], id: LocalId) -> usize {
    parts.iter().filter(|part| is_element(part, id)).count()
}

fn is_element(place: &Expr, id: LocalId) -> bool {
    matches!(&place.kind, Kind::Index(base, _) if base.variable() == Some(id))
}

/// Whether all that `region` does with the cells is to store at most one whole element.
fn stores_once(region: &Region, id: LocalId) -> bool {
    let stores = |part: &Expr| matches!(&part.kind, Kind::Assign { place, op: None, .. } if is_element(place, id));
    let may_repeat = |part: &Expr| {
        let runs_once = matches!(
            part.kind,
            Kind::Block(..) | Kind::If { .. } | Kind::Match(..) | Kind::Unsafe(_)
        );
        !runs_once && part.children().into_iter().any(|inner| inner.any(&stores))
    };
    count_uses(&region.parts().collect::<Vec<_>>(), id) == 1
        && region.any(&stores)
        && !region.any(&may_repeat)
}
