//! Spread, first half: independent launches of one kernel become one step.

use std::collections::HashMap;

use super::dag::{Dag, DagBuilder};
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

    if target.compiles {
        let codes = number_codes(run, &launches, &dag);
        // The first finds parallel chains. The second finds launches that hang off different links of
        // one chain, as an optimiser's updates hang off the gradients.
        for levels in [Dag::levels_from_start, Dag::levels_from_end] {
            for mut level in levels(&dag) {
                level.sort_by_key(|&node| codes[node as usize]);
                let sets = level.chunk_by(|&a, &b| codes[a as usize] == codes[b as usize]);
                for set in
                    sets.filter(|set| set.len() >= MIN_MERGED && codes[set[0] as usize].is_some())
                {
                    for &node in &set[1..] {
                        dag.join(set[0], node);
                    }
                }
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

/// For each launch that may be merged, a number that is equal for those that it may be merged with.
fn number_codes(run: &Run<'_>, launches: &[Launch], dag: &Dag) -> Vec<Option<usize>> {
    let follows_previous = |node: u32| {
        (node as usize) < launches.len() && dag.predecessors(node).any(|other| other + 1 == node)
    };
    let mut numbers = HashMap::new();
    let number = |(node, launch): (u32, &'_ Launch)| {
        let op = run.op(launch.leader);
        // A wide launch saves only its start and its end. That is not worth parting it from a
        // neighbour, whose data it would find in the cache.
        let is_alone =
            op.range().is_some() && !follows_previous(node) && !follows_previous(node + 1);
        let domain = op.domain().filter(|domain| domain.is_narrow || is_alone)?;
        // A reduction's tickets and partial results are those of a whole launch.
        if launch.touches.iter().any(|access| access.manner == Manner::Reduction) {
            return None;
        }
        let code = match &launches[node as usize].unit {
            Unit::Command(_) => Code::Form(domain.form),
            Unit::Fused(kernel, commands) => {
                let ranges = commands.iter().filter_map(|&command| run.op(command).range());
                Code::Fused(
                    kernel,
                    ranges.filter(|own| own.axes > 1).map(|own| own.range).collect(),
                )
            }
        };
        let next = numbers.len();
        Some(*numbers.entry(code).or_insert(next))
    };
    (0..).zip(launches).map(number).collect()
}
