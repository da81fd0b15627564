//! Keeps splitting from changing the order of atomic operations.
//!
//! If two regions with atomics followed each other with no barrier between them, a work-item could hold
//! a lock while the next one runs, and floats would be added in another order.

use super::{Need, Step, is_atomic, named};
use crate::hir::Expr;

/// The atomics of some steps.
#[derive(Clone, Default)]
struct Atomics<'a> {
    /// Whether they have one themselves.
    own: bool,
    /// The functions that they call, which may.
    callees: Vec<&'a syn::Path>,
}

/// The callees that must have no atomics; `None` if the steps' own would be reordered.
pub(super) fn needs(steps: &[Step]) -> Option<Vec<(syn::Path, Need)>> {
    let mut free = Atomics::default();
    walk(steps, &mut Atomics::default(), &mut Atomics::default(), &mut free)?;
    Some(free.callees.into_iter().map(|path| (path.clone(), Need::NoAtomics)).collect())
}

impl<'a> Atomics<'a> {
    fn add(&mut self, other: &Self) {
        self.own |= other.own;
        for &callee in &other.callees {
            if !self.callees.iter().any(|&own| std::ptr::eq(own, callee)) {
                self.callees.push(callee);
            }
        }
    }

    /// Goes on to a step that has `next`. Of the two, one must turn out to have no atomics.
    fn then(&mut self, next: Self, free: &mut Self) -> Option<()> {
        match (self.own, next.own) {
            (true, true) => return None,
            (true, false) => free.add(&next),
            (false, _) if next.own || !next.callees.is_empty() => {
                free.add(&std::mem::replace(self, next));
            }
            (false, _) => {}
        }
        Some(())
    }
}

/// `pending` has the atomics since the last barrier, and `at_jump` those at any statement that could
/// have jumped. `free` gathers the callees that must have none.
fn walk<'a>(
    steps: &'a [Step],
    pending: &mut Atomics<'a>,
    at_jump: &mut Atomics<'a>,
    free: &mut Atomics<'a>,
) -> Option<()> {
    for step in steps {
        match step {
            Step::Once(stmt) if stmt.any(&Expr::is_jump) => at_jump.add(pending),
            Step::Region(region) => {
                let callees = region.callees().filter_map(named).collect();
                pending.then(Atomics { own: region.any(&is_atomic), callees }, free)?;
            }
            Step::Call { callee, .. } => {
                pending.then(Atomics { own: false, callees: vec![named(callee)?] }, free)?;
            }
            Step::Barrier | Step::Collective { .. } => *pending = Atomics::default(),
            // A resumable sub-group goes on through these before the next one starts.
            Step::Once(_) | Step::SubGroup { .. } | Step::SubGroupBarrier => {}
            Step::Block(steps) => walk(steps, pending, at_jump, free)?,
            Step::If { then, otherwise, .. } => {
                let mut other = pending.clone();
                walk(then, pending, at_jump, free)?;
                walk(otherwise, &mut other, at_jump, free)?;
                pending.add(&other);
            }
            Step::Loop { body, latch, .. } => {
                let mut inner = Atomics::default();
                for steps in [body, latch, body, latch] {
                    walk(steps, pending, &mut inner, free)?;
                    pending.add(&inner);
                }
                at_jump.add(&inner);
            }
        }
    }
    Some(())
}
