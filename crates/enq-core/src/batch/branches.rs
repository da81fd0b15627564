//! The dependences between the nodes of a graph with branches, and how a capture is told of them.

use enq_backend::{Graphs, RawNode, RawStream};

use crate::Result;
use crate::scheduler::BRANCHES;

/// The direct predecessors of each node, from its branch and the earlier nodes of others that it must
/// follow. It also follows the earlier nodes of its own branch.
///
/// A dependence that others imply is left out. So a node has at most one successor on each branch, and
/// more kernels have one predecessor, which a dependent launch needs.
pub(super) fn predecessors<'a>(nodes: impl Iterator<Item = (u8, &'a [usize])>) -> Vec<Vec<usize>> {
    // For each node: its branch, and the last node of each branch that it is or follows.
    let mut reached: Vec<(usize, [Option<usize>; BRANCHES])> = Vec::new();
    let (mut last, mut all) = ([None; BRANCHES], Vec::new());
    for (node, (branch, after)) in nodes.enumerate() {
        let branch = usize::from(branch);
        let mut candidates: Vec<_> =
            after.iter().copied().chain(last[branch].replace(node)).collect();
        // Only a later node can imply an earlier one.
        candidates.sort_unstable_by(|a, b| b.cmp(a));
        let mut own = [None; BRANCHES];
        candidates.retain(|&candidate| {
            let (its_branch, its_own) = reached[candidate];
            let is_new = own[its_branch] < Some(candidate);
            own = std::array::from_fn(|branch| own[branch].max(its_own[branch]));
            is_new
        });
        own[branch] = Some(node);
        reached.push((branch, own));
        all.push(candidates);
    }
    all
}

/// Makes a capture on one stream fork and join. A chain takes no call of [`Graphs::follow`].
pub(super) struct Forks<'a> {
    graphs: &'a dyn Graphs,
    stream: RawStream,
    /// For each node so far, the driver's nodes that end its work. A call may have any number.
    ends: Vec<Vec<RawNode>>,
    /// Whether another node follows each.
    is_followed: Vec<bool>,
    /// What the next work would follow.
    current: Vec<RawNode>,
}

impl<'a> Forks<'a> {
    /// # Safety
    /// - This thread has just begun to capture `stream`, and goes on while it uses the result.
    /// - The nodes that are given no dependence on each other can run at the same time.
    pub(super) unsafe fn new(graphs: &'a dyn Graphs, stream: RawStream) -> Self {
        Self { graphs, stream, ends: Vec::new(), is_followed: Vec::new(), current: Vec::new() }
    }

    /// Makes the next work follow these earlier nodes. Returns how many of the driver's nodes that is.
    pub(super) fn begin_node(&mut self, predecessors: &[usize]) -> Result<usize> {
        let mut wanted = Vec::new();
        for &node in predecessors {
            self.is_followed[node] = true;
            // A call that enqueues nothing ends where it began, so two nodes may have the same end.
            for end in &self.ends[node] {
                wanted.extend(Some(*end).filter(|end| !wanted.contains(end)));
            }
        }
        if wanted != self.current {
            // SAFETY: the promise of `new`, and the nodes are distinct.
            unsafe { self.graphs.follow(self.stream, &wanted) }?;
        }
        Ok(wanted.len())
    }

    /// Notes that a node's work has been recorded, and gives the driver's nodes that end it. It fails
    /// if the capture has gone wrong.
    pub(super) fn end_node(&mut self) -> Result<&[RawNode]> {
        // SAFETY: the promise of `new`.
        self.current = unsafe { self.graphs.last_nodes(self.stream) }?;
        self.ends.push(self.current.clone());
        self.is_followed.push(false);
        Ok(&self.current)
    }

    /// Joins the branches that are still open. ROCm looks for such when a capture ends.
    pub(super) fn join(mut self) -> Result<()> {
        let open: Vec<_> = (0..self.ends.len()).filter(|&node| !self.is_followed[node]).collect();
        self.begin_node(&open).map(drop)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::predecessors;

    /// For each node, a bit for each node that it follows, directly or not.
    fn closure(direct: &[Vec<usize>]) -> Vec<u64> {
        direct.iter().fold(Vec::new(), |mut all, own| {
            all.push(own.iter().fold(0, |bits, &node| bits | 1 << node | all[node]));
            all
        })
    }

    #[test]
    fn predecessors_keep_every_dependence_and_none_that_others_imply() {
        let mut state = 1_u64;
        let mut below = |end: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % end
        };
        for _ in 0..500 {
            let (count, width) = (below(30), 1 + below(8));
            let mut node = |index: usize| {
                let after = (0..below(4).min(index)).map(|_| below(index)).collect::<Vec<_>>();
                (below(width) as u8, after)
            };
            let nodes: Vec<_> = (0..count).map(&mut node).collect();
            let given = |index: usize| {
                let own = (0..index).filter(|&other| nodes[other].0 == nodes[index].0);
                own.chain(nodes[index].1.iter().copied()).collect()
            };
            let expected = closure(&Vec::from_iter((0..count).map(given)));
            let found = predecessors(nodes.iter().map(|(branch, after)| (*branch, &after[..])));
            assert_eq!(closure(&found), expected, "{nodes:?}");
            for own in found {
                let implied = own.iter().fold(0, |bits, &node| bits | expected[node]);
                let direct = own.iter().fold(0_u64, |bits, &node| bits | 1 << node);
                assert_eq!((direct & implied, direct.count_ones()), (0, own.len() as u32));
            }
        }
    }
}
