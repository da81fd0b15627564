//! Sorts a kernel's statements into those that run once for a group, and regions.
//!
//! Every variable starts as the group's. One that a region declares or changes becomes each work-item's
//! own, and the walk is repeated until none does. This does not rely on the proof of uniformity: what
//! runs once is computed from the group's variables alone.

use super::{Home, Region, Step, simplify, variables};
use crate::hir::{Body, CpuForm, Expr, Kind, Level, LocalId, LoopId, Op, Stmt};
use crate::signature::{Param, ParamKind};

struct Planner<'a> {
    body: &'a Body,
    params: &'a [Param],
    homes: Vec<Home>,
    has_changed: bool,
}

/// The steps for the body's `stmts`, and the homes of all variables but those that outlive a region.
pub(super) fn plan(
    stmts: &[Stmt],
    body: &Body,
    params: &[Param],
) -> Option<(Vec<Step>, Vec<Home>)> {
    let mut homes = vec![Home::Group; body.locals.len()];
    for (home, param) in homes.iter_mut().zip(params) {
        *home = match param.kind {
            ParamKind::Scalar | ParamKind::Slice(_) => Home::Group,
            _ if param.mutable => return None,
            ParamKind::Cells(_) | ParamKind::Atomics(_) | ParamKind::Local(_) => Home::Memory,
            ParamKind::Item
            | ParamKind::Group
            | ParamKind::Element { .. }
            | ParamKind::Reducer(..) => Home::Parameter,
        };
    }
    let mut planner = Planner { body, params, homes, has_changed: false };
    loop {
        let steps = planner.block(stmts, true)?;
        if !std::mem::take(&mut planner.has_changed) {
            let is_kept = |home: &Home| !matches!(home, Home::Region);
            let keeps_params = planner.homes[..params.len()].iter().all(is_kept);
            return keeps_params.then_some((steps, planner.homes));
        }
    }
}

impl Planner<'_> {
    fn block(&mut self, stmts: &[Stmt], is_outermost: bool) -> Option<Vec<Step>> {
        let (mut steps, mut open) = (Vec::new(), Region::default());
        for stmt in stmts {
            let step = match stmt {
                // An inner item could give a name another meaning where a variable is recomputed.
                Stmt::Item(_) if !is_outermost => return None,
                _ if self.runs_once(stmt) => Step::Once(stmt.clone()),
                _ if stmt.any(&Expr::synchronises) || jumps_out(stmt) => self.control(stmt)?,
                _ => {
                    let inner = stmt.parts().into_iter().flat_map(variables::declared_by);
                    // A store through a variable that is not `mut` goes to cells, and leaves it as it is.
                    let is_mutable = |id: &LocalId| self.body.locals[id.0].mutable;
                    let changed: Vec<_> =
                        variables::changed(stmt).into_iter().filter(is_mutable).collect();
                    let own = inner.chain(stmt.declared()).chain(changed);
                    own.for_each(|id| self.make_private(id));
                    open.0.push(stmt.clone());
                    continue;
                }
            };
            if !open.0.is_empty() && !matches!(step, Step::Once(_) if may_precede(stmt, &open)) {
                steps.push(Step::Region(std::mem::take(&mut open)));
            }
            steps.push(step);
        }
        steps.extend((!open.0.is_empty()).then_some(Step::Region(open)));
        Some(steps)
    }

    fn inner(&mut self, expr: &Expr) -> Option<Vec<Step>> {
        self.block(&simplify::of(expr.clone()), false)
    }

    /// The step for a statement that has a barrier in it, or that leaves a loop which has one.
    fn control(&mut self, stmt: &Stmt) -> Option<Step> {
        let expr = match stmt {
            Stmt::Let(result, None, Some(Expr { kind: Kind::Op(op, args), span })) => {
                let name = syn::Ident::new(&op.name, *span);
                return self.collective(name, op, args, *result);
            }
            Stmt::Expr(expr) => expr,
            _ => return None,
        };
        Some(match &expr.kind {
            Kind::Op(op, args) if op.name == "barrier" && args.len() == 1 => Step::Barrier,
            Kind::Block(..) => Step::Block(self.inner(expr)?),
            _ if simplify::joins_values(expr) => return None,
            Kind::If { condition, then, otherwise } if self.is_common(condition) => Step::If {
                condition: (**condition).clone(),
                then: self.inner(then)?,
                otherwise: self.inner(otherwise)?,
            },
            Kind::Loop { id, body, latch, .. } => {
                Step::Loop { id: *id, body: self.inner(body)?, latch: self.inner(latch)? }
            }
            _ => return None,
        })
    }

    fn collective(
        &mut self,
        name: syn::Ident,
        op: &Op,
        args: &[Expr],
        result: LocalId,
    ) -> Option<Step> {
        let CpuForm::Runtime { path, .. } = &op.form else { return None };
        let ([_, value], argument) = (args.first_chunk()?, args.get(2));
        let (value, has_generics) = (value.variable()?, path.to_string().contains('<'));
        let arity = if name == "any" || name == "all" { 2 } else { 3 };
        if op.sync != Some(Level::WorkGroup)
            || has_generics
            || args.len() != arity
            || !argument.is_none_or(|argument| self.is_common(argument))
        {
            return None;
        }
        self.make_private(value);
        if op.variance.0 == Level::WorkItem {
            self.make_private(result);
        }
        Some(Step::Collective { name, value, argument: argument.cloned(), result })
    }

    fn make_private(&mut self, id: LocalId) {
        if matches!(self.homes[id.0], Home::Group) {
            (self.homes[id.0], self.has_changed) = (Home::Region, true);
        }
    }

    fn runs_once(&mut self, stmt: &Stmt) -> bool {
        if let Stmt::Let(id, _, Some(Expr { kind: Kind::Op(op, args), .. })) = stmt
            && matches!(op.form, CpuForm::LocalMemory(_))
            && args.len() == 1
            && !self.body.locals[id.0].mutable
        {
            self.homes[id.0] = Home::Memory;
            return true;
        }
        self.is_common_stmt(stmt)
    }

    fn is_common_stmt(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Let(id, _, Some(value)) => {
                matches!(self.homes[id.0], Home::Group) && self.is_common(value)
            }
            Stmt::Expr(expr) => self.is_common(expr),
            Stmt::Item(_) => true,
            Stmt::Let(..) | Stmt::Bind { .. } => false,
        }
    }

    /// Whether `expr` has the same value for every work-item, and changes only the group's variables.
    fn is_common(&self, expr: &Expr) -> bool {
        let is_group = |arg: &Expr| {
            arg.variable().and_then(|id| self.params.get(id.0)).is_some_and(Param::is_group)
        };
        match &expr.kind {
            Kind::Local(id) => matches!(self.homes[id.0], Home::Group),
            Kind::Index(..) if self.body.cell_reads.may_be_cell(expr) => false,
            // A device function may have a fence.
            Kind::Call(..) | Kind::Match(..) | Kind::Borrow { .. } => false,
            Kind::Op(op, _) if op.sync.is_some() || op.variance.0 > Level::WorkGroup => false,
            Kind::Op(op, args) => args.iter().all(|arg| match &arg.kind {
                Kind::Borrow { mutable: false, place } if crate::lower::inspects(op) => place
                    .root()
                    .filter(|_| place.is_variable_or_part())
                    .is_some_and(|id| matches!(self.homes[id.0], Home::Group | Home::Memory)),
                _ => is_group(arg) || self.is_common(arg),
            }),
            Kind::Block(stmts, tail) => {
                stmts.iter().all(|stmt| self.is_common_stmt(stmt))
                    && tail.as_ref().is_none_or(|tail| self.is_common(tail))
            }
            _ => expr.children().into_iter().all(|part| self.is_common(part)),
        }
    }
}

/// Whether `stmt` has a `break` or a `continue` of a loop around it.
fn jumps_out(stmt: &Stmt) -> bool {
    let is_inside =
        |to: LoopId| stmt.any(&|part| matches!(part.kind, Kind::Loop { id, .. } if id == to));
    stmt.any(&|part| matches!(part.kind, Kind::Break(to, _) | Kind::Continue(to) if !is_inside(to)))
}

/// Whether a statement that runs once can move ahead of the region before it, which then need not end.
fn may_precede(stmt: &Stmt, region: &Region) -> bool {
    let may_fault = |part: &Expr| match &part.kind {
        Kind::Op(op, _) | Kind::Assign { op: Some(op), .. } => {
            matches!(op.form, CpuForm::Runtime { faults: true, .. })
        }
        kind => matches!(kind, Kind::Index(..)),
    };
    let is_control =
        |part: &Expr| part.is_jump() || part.may_return() || matches!(part.kind, Kind::Loop { .. });
    !(stmt.any(&is_control)
        || variables::changed(stmt).iter().any(|id| region.used().contains(id))
        || stmt.any(&may_fault) && region.may_stop())
}
