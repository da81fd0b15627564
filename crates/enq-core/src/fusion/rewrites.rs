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

/// Why a command of a batch does not share a kernel with the one before it. It prints as advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NotFused {
    /// One of the two is a raw kernel, a resident launch, or a call that may have hidden state.
    Barrier,
    /// One of the two is a call of a library or of the driver.
    Call,
    /// One of the two is launched over work-groups.
    WorkGroups,
    /// They have different numbers of work-items.
    DifferentRanges,
    /// One writes own elements that the other sees through a shifted, reversed, strided or cast view.
    OtherElements,
    /// One writes what the other reads as a slice, and that cannot be recomputed, or not cheaply.
    Slice,
    /// One writes a scalar or a reduction's result that the other uses.
    Scalar,
    /// They share memory that one of them reaches through cells, atomics or a struct.
    Cells,
    /// Another command must run after the kernel of one and before that of the other.
    CommandBetween,
    /// One kernel would have too many parameters, registers or instructions.
    TooLarge,
    /// They could be fused, but neither reads what the other writes, and it would gain little.
    NoGain,
}

impl fmt::Display for NotFused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Barrier => {
                "one is a raw kernel, a resident launch or a call that is not `self_contained`, and nothing moves past it"
            }
            Self::Call => "one is a call of a library or of the driver, whose code enq cannot see",
            Self::WorkGroups => {
                "one is launched over work-groups. Only plain ranges fuse, and a `Reducer` sums over one"
            }
            Self::DifferentRanges => "their numbers of work-items differ. Launch both over one range",
            Self::OtherElements => {
                "one writes elements that another work-item has in the other. Pass both the same view"
            }
            Self::Slice => {
                "one writes what the other reads as a slice, and cannot be recomputed cheaply. If a work-item reads only its own element, take `&T`"
            }
            Self::Scalar => {
                "one writes a scalar or a reduction's result that every work-item of the other shares"
            }
            Self::Cells => {
                "they share memory that one reaches through cells, atomics or a struct. Own elements would fuse"
            }
            Self::CommandBetween => "another command must run between them",
            Self::TooLarge => "one kernel would have too many parameters, registers or instructions",
            Self::NoGain => "neither reads what the other writes, so one kernel would gain little",
        })
    }
}
