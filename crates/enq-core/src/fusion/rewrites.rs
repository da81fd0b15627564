//! What the planner did with a run of commands, and what it could not do.

use std::fmt;
use std::ops::AddAssign;

/// How often each rewrite was applied to the commands of [batches](crate::Queue::batch).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrites {
    /// Commands that ran in one kernel with an earlier command over the same work-items.
    pub fused: u64,
    /// Outputs that were not stored, because nothing could read them.
    pub dropped_stores: u64,
    /// Commands that were computed again where another read their output.
    pub recomputed: u64,
    /// Reductions that ran in the kernel that made their terms, and single tasks that ran at the start
    /// or the end of another kernel.
    pub folded: u64,
    /// Launches that became part of an independent launch of the same kernel.
    pub merged: u64,
    /// Launches and calls that ran on a side branch of their graph.
    pub branched: u64,
    /// Kernels that may load some of their inputs before the kernel ahead has ended.
    pub early_loads: u64,
}

impl AddAssign for Rewrites {
    fn add_assign(&mut self, other: Self) {
        self.fused += other.fused;
        self.dropped_stores += other.dropped_stores;
        self.recomputed += other.recomputed;
        self.folded += other.folded;
        self.merged += other.merged;
        self.branched += other.branched;
        self.early_loads += other.early_loads;
    }
}

impl fmt::Display for Rewrites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { fused, dropped_stores, recomputed, folded, merged, branched, early_loads } =
            self;
        write!(
            f,
            "{fused} fused, {dropped_stores} stores dropped, {recomputed} recomputed, \
             {folded} folded, {merged} merged, {branched} branched, {early_loads} load early"
        )
    }
}
