//! Spread, first half: independent launches of one kernel become one step.

use std::collections::HashMap;

use super::dag::DagBuilder;
use super::ops::Run;
use super::program::{Manner, Target};
use super::steps::Unit;
use super::units::Launch;
use crate::fusion::FusedKernel;

/// A merged kernel costs a compilation, and each of its work-groups looks up its launch.
const MIN_MERGED: usize = 3;

/// Launches that become one step.
pub(super) struct Node {
    pub(super) launches: Vec<Launch>,
    /// The earlier nodes that it depends on.
    pub(super) predecessors: Vec<u32>,
}

/// What launches have in common if they can be merged.
#[derive(PartialEq, Eq, Hash)]
enum Code<'a> {
    Form(u32),
    /// With the ranges of several axes, which decide the shape of its work-groups.
    Fused(&'a FusedKernel, Vec<u32>),
}

/// Orders and merges `launches`, which are in a valid order. Their dependences are those of their real
/// accesses, so a temporary that stays in registers orders nothing, even if its address is reused.
pub(super) fn merge(run: &Run<'_>, target: Target, launches: Vec<Launch>) -> Vec<Node> {
    let mut dag = DagBuilder::new(run.cells);
    for launch in &launches {
        dag.add(run.op(launch.leader).is_barrier(), launch.touches.iter());
    }
    let mut dag = dag.finish();

    for level in dag.levels().iter().filter(|level| target.compiles && level.len() >= MIN_MERGED) {
        let (mut sets, mut numbers) = (Vec::<Vec<u32>>::new(), HashMap::new());
        for &index in level {
            if let Some(code) = mergeable_code(run, &launches[index as usize]) {
                let number = *numbers.entry(code).or_insert(sets.len());
                sets.resize(sets.len().max(number + 1), Vec::new());
                sets[number].push(index);
            }
        }
        for set in sets.iter().filter(|set| set.len() >= MIN_MERGED) {
            for &index in &set[1..] {
                dag.join(set[0], index);
            }
        }
    }

    let mut numbers = vec![0; launches.len()];
    let mut nodes = Vec::new();
    for (number, node) in (0..).zip(dag.order()) {
        numbers[node as usize] = number;
        let predecessors = dag.predecessors(node).map(|other| numbers[other as usize]).collect();
        nodes.push(Node { launches: Vec::new(), predecessors });
    }
    for (index, launch) in (0..).zip(launches) {
        nodes[numbers[dag.find(index) as usize] as usize].launches.push(launch);
    }
    nodes
}

/// A reduction's tickets and partial results are those of a whole launch, so it is never merged.
fn mergeable_code<'a>(run: &Run<'_>, launch: &'a Launch) -> Option<Code<'a>> {
    let domain = run.op(launch.leader).domain().filter(|domain| domain.is_narrow)?;
    if launch.touches.iter().any(|access| access.manner == Manner::Reduction) {
        return None;
    }
    Some(match &launch.unit {
        Unit::Command(_) => Code::Form(domain.form),
        Unit::Fused(kernel, commands) => {
            let ranges = commands.iter().filter_map(|&command| run.op(command).range());
            Code::Fused(kernel, ranges.filter(|own| own.axes > 1).map(|own| own.range).collect())
        }
    })
}
