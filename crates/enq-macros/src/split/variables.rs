//! Finds a home for each variable that outlives its region.

use super::simplify::Simplified;
use super::{Home, Step};
use crate::hir::{Body, CpuForm, Expr, Kind, LocalId, Pattern, Stmt};
use crate::lower::{is_cheap, is_subslice, same_text};
use crate::signature::{Param, ParamKind};

/// Completes `homes`, and returns for each variable whether a pattern declares it. It fails if a
/// variable that outlives its region may hold a reference, or may have no value yet.
pub(super) fn place(
    steps: &[Step],
    body: &Body,
    function: &Simplified,
    params: &[Param],
    homes: &mut [Home],
) -> Option<Vec<bool>> {
    let (mut regions, mut outlives) = (Vec::new(), vec![false; homes.len()]);
    let mut exchanged: Vec<&LocalId> = Vec::new();
    for step in Step::all(steps) {
        match step {
            Step::Region(region) => {
                let declared = region.declared();
                let outer = region.used().into_iter().filter(|id| !declared.contains(id));
                outer.for_each(|id| outlives[id.0] = true);
                regions.push(region);
            }
            Step::Collective { value, result, .. } => exchanged.extend([value, result]),
            Step::SubGroup { value, source, result, .. } => {
                exchanged.extend([value, result].into_iter().chain(source));
            }
            Step::Call { args, result, .. } => exchanged.extend(args.iter().chain([result])),
            _ => {}
        }
    }
    for id in &exchanged {
        if matches!(homes[id.0], Home::Region) {
            homes[id.0] = Home::Array;
        }
    }

    let is_element = |param: &Param| matches!(param.kind, ParamKind::Element { .. });
    let elements: Vec<_> =
        (0..homes.len()).map(|id| params.get(id).is_some_and(is_element)).collect();
    let mut found = References {
        holders: elements.clone(),
        elements,
        packed: Vec::new(),
        in_patterns: vec![false; homes.len()],
    };
    for stmt in regions.iter().flat_map(|region| &region.stmts) {
        found.statement(stmt)?;
        for id in stmt.declared() {
            if !matches!(homes[id.0], Home::Region) {
                continue;
            }
            homes[id.0] = match stmt {
                Stmt::Let(_, ty, Some(value))
                    if !body.locals[id.0].mutable
                        && is_recomputable(value, body, params, homes) =>
                {
                    Home::Recomputed((ty.clone(), value.clone()).into())
                }
                _ if !outlives[id.0] => Home::Region,
                _ if found.holders[id.0] => return None,
                Stmt::Let(_, _, Some(_)) => Home::Array,
                // The end of its region finds it by its name, which a pattern must keep.
                Stmt::Bind { pattern, .. }
                    if !pattern.may_name_constants && !shares_name(body, id) =>
                {
                    Home::Array
                }
                _ => return None,
            };
        }
    }
    // A reference would be moved to its temporary, where the call would have reborrowed or coerced it.
    function
        .arguments
        .iter()
        .chain(exchanged)
        .all(|id| !found.holders[id.0])
        .then_some(found.in_patterns)
}

pub(super) fn shares_name(body: &Body, id: LocalId) -> bool {
    body.locals.iter().filter(|other| same_text(&other.name, &body.locals[id.0].name)).count() > 1
}

/// Whether `value` is a few cheap operations on the work-item's position and on what never changes.
fn is_recomputable(value: &Expr, body: &Body, params: &[Param], homes: &[Home]) -> bool {
    !value.any(&|part| match &part.kind {
        Kind::Const(_) | Kind::Integer(_) | Kind::Referent(_) => false,
        Kind::Local(id) => match homes[id.0] {
            Home::Group => body.locals[id.0].mutable,
            Home::Parameter => {
                params.get(id.0).is_some_and(|own| matches!(own.kind, ParamKind::Element { .. }))
            }
            Home::Recomputed(_) => false,
            Home::Memory | Home::Region | Home::Array => true,
        },
        Kind::Op(op, args) => !is_cheap(op, args),
        _ => true,
    })
}

/// The patterns of `expr` itself, each with what it is matched against.
fn patterns(expr: &Expr) -> Vec<(&Pattern, &Expr)> {
    match &expr.kind {
        Kind::Match(subject, arms) => arms.iter().map(|arm| (&arm.pattern, &**subject)).collect(),
        Kind::Block(stmts, _) => stmts.iter().filter_map(pattern).collect(),
        _ => Vec::new(),
    }
}

fn pattern(stmt: &Stmt) -> Option<(&Pattern, &Expr)> {
    let Stmt::Bind { pattern, subject, .. } = stmt else { return None };
    Some((pattern, subject))
}

/// The variables that `expr` itself declares.
pub(super) fn declared_by(expr: &Expr) -> Vec<LocalId> {
    match &expr.kind {
        Kind::Match(_, arms) => arms.iter().flat_map(|arm| arm.pattern.names.clone()).collect(),
        Kind::Block(stmts, _) => stmts.iter().flat_map(Stmt::declared).collect(),
        Kind::Closure(closure) => closure.params.iter().map(|(id, _)| *id).collect(),
        _ => Vec::new(),
    }
}

/// The variables that `stmt` assigns to or borrows mutably, in whole or in part.
pub(super) fn changed(stmt: &Stmt) -> Vec<LocalId> {
    let parts = stmt.parts();
    let written = parts.iter().filter_map(|part| match &part.kind {
        Kind::Assign { place, .. } | Kind::Borrow { mutable: true, place } => place.root(),
        _ => None,
    });
    let matched = parts.iter().flat_map(|part| patterns(part)).chain(pattern(stmt));
    let borrowed = matched.filter(|(pattern, _)| pattern.borrows == Some(true));
    written.chain(borrowed.filter_map(|(_, subject)| subject.root())).collect()
}

/// Follows references to a work-item's own variables and elements, which last only for one region.
struct References {
    /// Whether each variable may hold one.
    holders: Vec<bool>,
    /// Whether each refers straight to an own element or a part of one, which is plain data.
    elements: Vec<bool>,
    /// The variables that may hold one in a struct, from which a call can pass it on.
    packed: Vec<LocalId>,
    in_patterns: Vec<bool>,
}

impl References {
    /// It fails if a reference is assigned, since that may put it anywhere.
    fn statement(&mut self, stmt: &Stmt) -> Option<()> {
        match stmt {
            Stmt::Let(id, _, Some(value)) => {
                self.holders[id.0] = self.may_refer(value)?;
                self.packed.extend((self.holders[id.0] && self.is_packed(value)).then_some(*id));
            }
            Stmt::Bind { pattern, subject, otherwise, .. } => {
                let refers = self.may_refer(subject)?;
                self.bind(pattern, subject, refers);
                otherwise.iter().try_for_each(|exit| self.may_refer(exit).map(drop))?;
            }
            Stmt::Expr(expr) => _ = self.may_refer(expr)?,
            Stmt::Let(..) | Stmt::Item(_) => {}
        }
        Some(())
    }

    fn bind(&mut self, pattern: &Pattern, subject: &Expr, subject_refers: bool) {
        let is_element = subject.variable().is_some_and(|id| self.elements[id.0]);
        for id in &pattern.names {
            self.holders[id.0] = subject_refers || pattern.borrows.is_some();
            self.elements[id.0] = is_element && pattern.borrows.is_none();
            self.packed.extend((subject_refers && self.is_packed(subject)).then_some(*id));
            self.in_patterns[id.0] = true;
        }
    }

    /// Whether `holder`, which may hold a reference, may have it in a struct. Only then can a call keep
    /// it, since a signature in kernel code names no lifetime but through `Self`.
    fn is_packed(&self, holder: &Expr) -> bool {
        holder.any(&|part| match &part.kind {
            Kind::Local(id) => self.packed.contains(id),
            Kind::Op(op, fields)
                if matches!(op.form, CpuForm::Struct(..) | CpuForm::Constructor(_)) =>
            {
                fields.iter().any(|field| match &field.kind {
                    Kind::Local(id) => self.holders[id.0],
                    _ => field.any(&|part| matches!(part.kind, Kind::Borrow { .. })),
                })
            }
            _ => false,
        })
    }

    /// Whether the value of `expr` may hold such a reference.
    fn may_refer(&mut self, expr: &Expr) -> Option<bool> {
        let parts = match &expr.kind {
            Kind::Block(stmts, tail) => {
                stmts.iter().try_for_each(|stmt| self.statement(stmt))?;
                tail.as_deref().into_iter().collect()
            }
            Kind::Match(subject, arms) => {
                let refers = self.may_refer(subject)?;
                arms.iter().for_each(|arm| self.bind(&arm.pattern, subject, refers));
                arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])).collect()
            }
            _ => expr.children(),
        };
        let parts =
            parts.into_iter().map(|part| self.may_refer(part)).collect::<Option<Vec<_>>>()?;
        let any = parts.contains(&true);
        if matches!(expr.kind, Kind::Call(..)) || expr.is_choice() {
            let args = expr.children();
            if args.iter().zip(&parts).any(|(arg, refers)| *refers && self.is_packed(arg)) {
                // The callee may return the reference, or assign it to another argument.
                let is_changed =
                    |part: &Expr| matches!(part.kind, Kind::Borrow { mutable: true, .. });
                return (!expr.any(&is_changed)).then_some(true);
            }
        }
        Some(match &expr.kind {
            Kind::Local(id) => self.holders[id.0],
            Kind::Borrow { .. } | Kind::Closure(_) | Kind::Function(..) => true,
            Kind::Assign { op: None, .. } | Kind::Break(..) if parts.last() == Some(&true) => {
                return None;
            }
            Kind::Field(..) | Kind::Index(..) | Kind::Deref(_) => {
                any && expr.root().is_none_or(|id| !self.elements[id.0])
            }
            Kind::Op(op, _) => any && (op.name == "make" || op.name == "splat" || is_subslice(op)),
            Kind::If { .. } | Kind::Match(..) | Kind::Block(..) | Kind::Unsafe(_) => any,
            _ => false,
        })
    }
}
