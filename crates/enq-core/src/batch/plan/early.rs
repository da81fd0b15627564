//! Load early: a kernel loads what cannot change any more before it waits for the kernel ahead.
//!
//! A kernel lets its successor start only once its own wait is over. So when a step starts, only its
//! direct predecessors may still be running. The exceptions are a kernel with [`Step::loads_early`],
//! which lets its successor start at once, and a call, which may enqueue nothing: whatever may be
//! running beside those may be running beside their successors too.

use super::branches::Place;
use super::ops::{Run, Use};
use super::spread::Node;
use super::steps::Unit;

/// A set of steps.
#[derive(Clone)]
struct Steps(Vec<u64>);

/// Marks the views that load early. Returns [`Step::loads_early`] for each node, and the number of
/// nodes that load anything early.
///
/// [`Step::loads_early`]: super::Step::loads_early
pub(super) fn mark(run: &Run<'_>, nodes: &mut [Node], places: &[Place]) -> (Vec<bool>, u64) {
    let none = Steps(vec![0; nodes.len().div_ceil(64)]);
    // For each step, what may still be running when one of its successors starts.
    let mut left_running: Vec<Steps> = Vec::with_capacity(nodes.len());
    let (mut writers, mut barriers) = (vec![Vec::new(); run.cells], Vec::new());
    let mut tails = [None; u8::MAX as usize + 1];
    let (mut flags, mut count) = (Vec::with_capacity(nodes.len()), 0);

    for (step, (node, place)) in nodes.iter_mut().zip(places).enumerate() {
        let tail = tails[usize::from(place.branch)].replace(step);
        let mut running = none.clone();
        for other in place.after.iter().map(|&other| other as usize).chain(tail) {
            running.extend(&left_running[other]);
        }
        let is_settled = |access: &Use| {
            let steps = writers[access.span.cells()].iter().flatten().chain(&barriers);
            !steps.rev().any(|&own| running.contains(own))
        };

        let op = run.op(node.launches[0].leader);
        let (mut loads_early, mut has_early_view) = (false, false);
        if let [launch] = &mut node.launches[..] {
            match &mut launch.unit {
                Unit::Command(_) => {
                    loads_early = op.facts().is_some_and(|facts| facts.loads_early)
                        && op.uses.first().is_some_and(is_settled);
                }
                // A wide kernel hides its first loads behind its others, and a root waits for nothing.
                Unit::Fused(kernel, _) => {
                    let gains = tail.is_some() && op.range().is_some_and(|range| range.is_narrow);
                    for (view, _) in launch.loads.iter().filter(|(_, own)| gains && is_settled(own))
                    {
                        kernel.views[usize::from(*view)].loads_early = true;
                        has_early_view = true;
                    }
                }
            }
        }
        flags.push(loads_early);
        count += u64::from(loads_early || has_early_view);

        if !loads_early && op.domain().is_some() {
            running = none.clone();
        }
        running.insert(step);
        left_running.push(running);
        if op.is_barrier() {
            barriers.push(step);
        }
        let touches = node.launches.iter().flat_map(|launch| &launch.touches);
        for write in touches.filter(|access| access.writes) {
            writers[write.span.cells()].iter_mut().for_each(|steps| steps.push(step));
        }
    }
    (flags, count)
}

impl Steps {
    fn contains(&self, step: usize) -> bool {
        self.0[step / 64] >> (step % 64) & 1 == 1
    }

    fn insert(&mut self, step: usize) {
        self.0[step / 64] |= 1 << (step % 64);
    }

    fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }
}
