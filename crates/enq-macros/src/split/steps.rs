//! Sorts a kernel's statements into those that run once for a group, and regions.
//!
//! Every variable starts as the group's. One that a region declares or changes becomes each work-item's
//! own, and the walk is repeated until none does. This does not rely on the proof of uniformity: what
//! runs once is computed from the group's variables alone.

use super::simplify::{self, Simplified};
use super::{Attempt, Cuts, Home, Region, Step, is_cooperative, shape, variables, waits};
use crate::hir::{Body, CpuForm, Expr, Kind, Level, LocalId, LoopId, Op, Stmt};
use crate::signature::{FunctionKind, Param, ParamKind};

/// Those that the runtime can apply to arrays, for a work-group or a sub-group.
const COLLECTIVES: [&str; 11] = [
    "reduce",
    "inclusive_scan",
    "exclusive_scan",
    "broadcast",
    "any",
    "all",
    "ballot",
    "shuffle",
    "shuffle_up",
    "shuffle_down",
    "shuffle_xor",
];

struct Planner<'a> {
    body: &'a Body,
    params: &'a [Param],
    attempt: Attempt,
    /// The value of each variable that never changes.
    values: Vec<Option<&'a Expr>>,
    homes: Vec<Home>,
    has_changed: bool,
}

/// The steps for a function, and the homes of all variables but those that outlive a region.
pub(super) fn plan(
    function: &Simplified,
    body: &Body,
    params: &[Param],
    attempt: Attempt,
) -> Option<(Vec<Step>, Vec<Home>)> {
    let (stmts, mut homes) = (&function.stmts, vec![Home::Group; body.locals.len()]);
    // Callers keep a `#[uniform]` argument the same only for those work-items that wait for each other.
    let is_barrier =
        |part: &Expr| matches!(&part.kind, Kind::Op(op, _) if op.sync == Some(Level::WorkGroup));
    let is_kernel = attempt.function_kind == FunctionKind::Kernel;
    let is_common = |param: &Param| is_kernel || param.uniform && body.expr.any(&is_barrier);
    for (id, param) in function.params.iter().zip(params) {
        homes[id.0] = match param.kind {
            _ if body.locals[id.0].mutable => return None,
            ParamKind::Element { .. } if !is_kernel => return None,
            ParamKind::Reducer(..) => return None,
            ParamKind::Item | ParamKind::Group | ParamKind::Element { .. } => Home::Parameter,
            _ if !is_common(param) => Home::Parameter,
            ParamKind::Scalar | ParamKind::Slice(_) => Home::Group,
            ParamKind::Cells(_) | ParamKind::Atomics(_) | ParamKind::Local(_) => Home::Memory,
        };
    }
    let mut values = vec![None; body.locals.len()];
    let inner = stmts.iter().flat_map(Stmt::parts).flat_map(|part| match &part.kind {
        Kind::Block(stmts, _) => &stmts[..],
        _ => &[],
    });
    for stmt in stmts.iter().chain(inner) {
        if let Stmt::Let(id, _, Some(value)) = stmt {
            values[id.0] = Some(value).filter(|_| !body.locals[id.0].mutable);
        }
    }
    let mut planner = Planner { body, params, attempt, values, homes, has_changed: false };
    loop {
        let steps = planner.block(stmts, true)?;
        if !std::mem::take(&mut planner.has_changed) {
            let is_kept = |id: &LocalId| !matches!(planner.homes[id.0], Home::Region);
            return function.params.iter().all(is_kept).then_some((steps, planner.homes));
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
                _ if self.runs_once(stmt) => Some(Step::Once(stmt.clone())),
                _ if stmt.any(&waits) || jumps_out(stmt) => Some(self.control(stmt)?),
                _ => self.optional(stmt),
            };
            let Some(step) = step else {
                self.make_all_private(stmt);
                open.stmts.push(stmt.clone());
                continue;
            };
            let moves_ahead = matches!(step, Step::Once(_)) && may_precede(stmt, &open);
            if !open.stmts.is_empty() && !moves_ahead {
                steps.push(Step::Region(std::mem::take(&mut open)));
            }
            steps.push(step);
        }
        steps.extend((!open.stmts.is_empty()).then_some(Step::Region(open)));
        Some(steps)
    }

    /// The step for a statement that could also stay in its region, if it is better to have one.
    fn optional(&mut self, stmt: &Stmt) -> Option<Step> {
        let Attempt { splits_calls, cuts, .. } = self.attempt;
        let guards = shape::guards(stmt, self.body, &self.values, &|limit| self.is_common(limit));
        if cuts == Cuts::ForSpeed && !guards.is_empty() {
            self.make_all_private(stmt);
            return Some(Step::Region(Region {
                stmts: vec![stmt.clone()],
                guards,
                ..Region::default()
            }));
        }
        let calls = splits_calls && stmt.any(&is_cooperative);
        let loops = cuts == Cuts::ForSpeed && shape::has_long_loop(stmt, self.body);
        let changed =
            if cuts == Cuts::ForGroupVariables { variables::changed(stmt) } else { Vec::new() };
        let inner: Vec<_> = stmt.parts().into_iter().flat_map(variables::declared_by).collect();
        let changes_group_variable = |homes: &[Home]| {
            changed.iter().any(|id| {
                matches!(homes[id.0], Home::Group)
                    && self.body.locals[id.0].mutable
                    && !inner.contains(id)
            })
        };
        if !calls && !loops && !changes_group_variable(&self.homes) {
            return None;
        }
        let before = (self.homes.clone(), self.has_changed);
        let step = self.control(stmt).filter(|step| {
            let is_call = |step: &&Step| matches!(step, Step::Call { .. });
            Step::all(std::slice::from_ref(step)).iter().any(is_call)
                || changes_group_variable(&self.homes)
                || loops && shape::gains_from_interchange(step, self.body, self.params, &self.homes)
        });
        if step.is_none() {
            (self.homes, self.has_changed) = before;
        }
        step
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
            Stmt::Let(result, None, Some(Expr { kind: Kind::Call(callee, args), .. }))
                if callee.cooperative && self.attempt.splits_calls =>
            {
                let args = args.iter().filter(|arg| !self.is_group(arg)).map(Expr::variable);
                let args = args.collect::<Option<Vec<_>>>()?;
                let is_kernel = self.attempt.function_kind == FunctionKind::Kernel;
                let is_own = |id: &LocalId| matches!(self.homes[id.0], Home::Parameter);
                // Only the temporaries of simplifying are known to need no coercion.
                if !self.body.locals[result.0].temporary || is_kernel && args.iter().any(is_own) {
                    return None;
                }
                self.make_private(*result);
                return Some(Step::Call { callee: callee.clone(), args, result: *result });
            }
            Stmt::Expr(expr) => expr,
            _ => return None,
        };
        Some(match &expr.kind {
            Kind::Op(op, args) if op.name == "barrier" && args.len() == 1 => Step::Barrier,
            Kind::Op(op, args) if op.name == "sub_group_barrier" && args.len() == 1 => {
                Step::SubGroupBarrier
            }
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
        let is_test = ["any", "all", "ballot"].iter().any(|test| op.name.ends_with(test));
        if !COLLECTIVES.contains(&op.name.trim_start_matches("sub_group_"))
            || has_generics
            || args.len() != if is_test { 2 } else { 3 }
        {
            return None;
        }
        let (argument, source) = match argument {
            Some(source) if simplify::takes_lane(op) => (None, Some(source.variable()?)),
            Some(argument) if !self.is_common(argument) => return None,
            argument => (argument.cloned(), None),
        };
        self.make_private(value);
        if op.variance.0 > Level::WorkGroup {
            self.make_private(result);
        }
        match op.sync? {
            Level::WorkGroup => Some(Step::Collective { name, value, argument, result }),
            Level::SubGroup => {
                Some(Step::SubGroup { name, value, operation: argument, source, result })
            }
            _ => None,
        }
    }

    /// Gives each work-item its own copy of the variables that `stmt` declares or changes.
    fn make_all_private(&mut self, stmt: &Stmt) {
        let inner = stmt.parts().into_iter().flat_map(variables::declared_by);
        // A store through a variable that is not `mut` goes to cells, and leaves it as it is.
        let locals = &self.body.locals;
        let changed = variables::changed(stmt).into_iter().filter(|id| locals[id.0].mutable);
        let own = inner.chain(stmt.declared()).chain(changed);
        own.for_each(|id| self.make_private(id));
    }

    fn is_group(&self, arg: &Expr) -> bool {
        arg.variable().and_then(|id| self.params.get(id.0)).is_some_and(Param::is_group)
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
        match &expr.kind {
            Kind::Local(id) => matches!(self.homes[id.0], Home::Group),
            _ if self.body.cell_reads.may_be_cell(expr) => false,
            // One closure serves all work-items if it captures only what they share, and cannot change it.
            Kind::Closure(closure) => closure.captures.iter().all(|own| {
                !self.body.locals[own.variable.0].mutable
                    && matches!(self.homes[own.variable.0], Home::Group | Home::Memory)
            }),
            Kind::Function(..) => true,
            Kind::Op(op, _) if op.sync.is_some() || op.variance.0 > Level::WorkGroup => false,
            Kind::Op(op, args) => args.iter().all(|arg| match &arg.kind {
                Kind::Borrow { mutable: false, place } if crate::lower::inspects(op) => place
                    .root()
                    .filter(|_| place.is_variable_or_part())
                    .is_some_and(|id| matches!(self.homes[id.0], Home::Group | Home::Memory)),
                _ => self.is_group(arg) || self.is_common(arg),
            }),
            Kind::Block(stmts, tail) => {
                stmts.iter().all(|stmt| self.is_common_stmt(stmt))
                    && tail.as_ref().is_none_or(|tail| self.is_common(tail))
            }
            Kind::Const(_)
            | Kind::Integer(_)
            | Kind::Field(..)
            | Kind::Index(..)
            | Kind::Subscript(..)
            | Kind::Deref(_)
            | Kind::Referent(_)
            | Kind::Assign { .. }
            | Kind::If { .. }
            | Kind::Loop { .. }
            | Kind::Break(..)
            | Kind::Continue(_)
            | Kind::Return(_)
            | Kind::Unsafe(_) => expr.children().into_iter().all(|part| self.is_common(part)),
            // Among the rest are calls, since a device function may have a fence.
            _ => false,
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
            matches!(op.form, CpuForm::Runtime { faults: true, .. }) || op.choice().is_some()
        }
        kind => matches!(kind, Kind::Index(..)),
    };
    let is_control =
        |part: &Expr| part.is_jump() || part.may_return() || matches!(part.kind, Kind::Loop { .. });
    !(stmt.any(&is_control)
        || variables::changed(stmt).iter().any(|id| region.used().contains(id))
        || stmt.any(&may_fault) && region.may_stop())
}
