//! Why two neighbouring commands did not become one kernel.

use super::groups::Groups;
use super::limits::Limits;
use super::ops::{Op, Run};
use super::program::{Kind, Manner};
use super::spread::Node;
use crate::fusion::{NotFused, Role};

/// Each command that is launched apart from the one before it, and why. Commands without an effect
/// are passed over. One that recomputes the one before it needs no reason.
pub(super) fn boundaries(
    run: &Run<'_>,
    groups: &mut Groups,
    nodes: &[Node],
) -> Vec<(u32, NotFused)> {
    let mut step_of_group = vec![0; run.ops.len()];
    for (step, node) in nodes.iter().enumerate() {
        for launch in &node.launches {
            step_of_group[groups.of(launch.leader) as usize] = step;
        }
    }
    let step_of = |op: &Op<'_>| step_of_group[op.group as usize];
    let neighbours = run.live().zip(run.live().skip(1));
    neighbours
        .filter(|((previous, a), (_, b))| {
            step_of(a) != step_of(b) && !b.recomputes.contains(previous)
        })
        .map(|((_, a), (command, b))| (command, cause(run, groups, a, b)))
        .collect()
}

fn cause(run: &Run<'_>, groups: &mut Groups, a: &Op<'_>, b: &Op<'_>) -> NotFused {
    if a.is_barrier() || b.is_barrier() {
        return NotFused::Barrier;
    }
    if *a.kind == Kind::Call || *b.kind == Kind::Call {
        return NotFused::Call;
    }
    if a.range().is_none() || b.range().is_none() {
        return NotFused::WorkGroups;
    }
    let manners = groups.find_race(a.group, b.group).map(|(a, b)| [a.manner, b.manner]);
    let has = |manner| manners.is_some_and(|manners| manners.contains(&manner));
    let count = |op: &Op<'_>| run.op(op.group).range().map(|range| range.count);
    let is_folded = a.role != Role::EachItem || b.role != Role::EachItem;
    if has(Manner::Opaque) {
        NotFused::Cells
    } else if has(Manner::Reduction) || has(Manner::Scalar) || (is_folded && manners.is_some()) {
        NotFused::Scalar
    } else if has(Manner::Slice) {
        NotFused::Slice
    } else if count(a) != count(b) {
        NotFused::DifferentRanges
    } else if manners.is_some() {
        NotFused::OtherElements
    } else if groups.dag.is_anything_between(a.group, b.group) {
        NotFused::CommandBetween
    } else if Limits::DEPENDENT.admit(run, &groups.union(a.group, b.group)) {
        NotFused::NoGain
    } else {
        NotFused::TooLarge
    }
}
