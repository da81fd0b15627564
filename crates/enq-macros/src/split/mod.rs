//! Splits a kernel at its barriers, for the CPU.
//!
//! The code between two barriers becomes a *region*: a loop over the work-items of a group. The
//! branches and loops around barriers, and the variables that steer them, run once for the whole group.
//! A kernel that does not fit this form keeps a resumable state for each work-item.

mod simplify;
mod steps;
mod variables;

use crate::hir::{Body, Expr, Kind, LocalId, LoopId, Stmt, private};
use crate::signature::Param;

pub(crate) struct Split {
    /// The function, with the variables that splitting has added or renamed.
    pub(crate) body: Body,
    pub(crate) steps: Vec<Step>,
    /// Where each variable lives.
    pub(crate) homes: Vec<Home>,
}

/// One thing that a work-group does.
#[expect(clippy::large_enum_variant, reason = "a kernel has few, and they live for a moment")]
pub(crate) enum Step {
    /// A statement that has the same effect for every work-item, and so runs once.
    Once(Stmt),
    Region(Region),
    /// It needs no code: the region before it has ended.
    Barrier,
    /// The collective `name` over the variable `value`. `argument` is its operation, or its source.
    Collective {
        name: syn::Ident,
        value: LocalId,
        argument: Option<Expr>,
        result: LocalId,
    },
    Block(Vec<Step>),
    If {
        condition: Expr,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    Loop {
        id: LoopId,
        body: Vec<Step>,
        latch: Vec<Step>,
    },
}

/// Statements that each work-item runs in turn.
#[derive(Default)]
pub(crate) struct Region(pub(crate) Vec<Stmt>);

/// Where a variable lives.
#[derive(Clone)]
pub(crate) enum Home {
    /// Once for the group. No region changes it.
    Group,
    /// Once for the group, but it leads to memory that work-items write.
    Memory,
    /// It is a parameter that differs between work-items. Each region is given it anew.
    Parameter,
    /// In the one region that uses it.
    Region,
    /// Each region that uses it computes it again, with this type and value.
    Recomputed(Box<(Option<syn::Type>, Expr)>),
    /// In an array, with an element for each work-item.
    Array,
}

/// The split form of a kernel with a `Group`, if it has one.
pub(crate) fn split(body: &Body, params: &[Param]) -> Option<Split> {
    let mut body = body.clone();
    let stmts = simplify::statements(body.expr.clone(), &mut body.locals);
    let (steps, mut homes) = steps::plan(&stmts, &body, params)?;
    let in_patterns = variables::place(&steps, &body, params, &mut homes)?;
    if reorders_atomics(&steps, &mut false, &mut false) {
        return None;
    }
    // Declarations move past each other, so variables that share a name each get one of their own.
    let renamed = |id: &usize| !in_patterns[*id] && variables::shares_name(&body, LocalId(*id));
    for id in (0..body.locals.len()).filter(renamed).collect::<Vec<_>>() {
        let local = &mut body.locals[id];
        (local.name, local.temporary) = (private(&format!("renamed{id}"), local.name.span()), true);
        // rustc reports a missing `mut` for the resumable form, which has the program's own name.
        local.mutable = true;
    }
    Some(Split { body, steps, homes })
}

/// Whether two regions with atomic operations can follow each other with no barrier between them. A
/// work-item could then hold a lock while the next one runs, and floats would be added in another order.
///
/// `pending` says whether there was such a region since the last barrier, and `at_jump` whether there
/// was one at any statement that could have jumped.
fn reorders_atomics(steps: &[Step], pending: &mut bool, at_jump: &mut bool) -> bool {
    steps.iter().any(|step| match step {
        Step::Once(stmt) => {
            *at_jump |= *pending && stmt.any(&Expr::is_jump);
            false
        }
        Step::Region(region) => {
            let is_atomic = |part: &Expr| match &part.kind {
                Kind::Op(op, _) => crate::lower::is_atomic(op),
                kind => matches!(kind, Kind::Call(..)),
            };
            region.any(&is_atomic) && std::mem::replace(pending, true)
        }
        Step::Barrier | Step::Collective { .. } => {
            *pending = false;
            false
        }
        Step::Block(steps) => reorders_atomics(steps, pending, at_jump),
        Step::If { then, otherwise, .. } => {
            let mut other = *pending;
            let found = reorders_atomics(then, pending, at_jump)
                || reorders_atomics(otherwise, &mut other, at_jump);
            *pending |= other;
            found
        }
        Step::Loop { body, latch, .. } => {
            let mut inner = false;
            let found = [body, latch, body, latch].into_iter().any(|steps| {
                let found = reorders_atomics(steps, pending, &mut inner);
                *pending |= inner;
                found
            });
            *at_jump |= inner;
            found
        }
    })
}

impl Step {
    /// The steps and all steps inside them, in the order of the source.
    pub(crate) fn all(steps: &[Self]) -> Vec<&Self> {
        let mut all = Vec::new();
        for step in steps {
            all.push(step);
            match step {
                Self::Block(steps) => all.extend(Self::all(steps)),
                Self::If { then: a, otherwise: b, .. } | Self::Loop { body: a, latch: b, .. } => {
                    all.extend([a, b].into_iter().flat_map(|steps| Self::all(steps)));
                }
                _ => {}
            }
        }
        all
    }
}

impl Region {
    fn any(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        self.0.iter().any(|stmt| stmt.any(test))
    }

    /// Whether a work-item may end in it, by a `return` or because of a fault.
    pub(crate) fn may_stop(&self) -> bool {
        self.any(&Expr::may_return)
    }

    /// The variables that its own statements declare, without those of inner blocks.
    pub(crate) fn declared(&self) -> Vec<LocalId> {
        self.0.iter().flat_map(Stmt::declared).collect()
    }

    pub(crate) fn used(&self) -> Vec<LocalId> {
        self.0.iter().flat_map(Stmt::parts).filter_map(Expr::variable).collect()
    }

    /// The variables that it may change.
    pub(crate) fn changed(&self) -> Vec<LocalId> {
        self.0.iter().flat_map(variables::changed).collect()
    }
}
