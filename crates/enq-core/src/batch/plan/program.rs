//! A run of commands as the planner sees it.
//!
//! It has no address, no exact size and no value of a scalar: only what is equal, what overlaps and what
//! is aligned. A plan is a function of this alone, so this is also the plan's key.

use std::ops::Range;

use crate::fusion::{KernelRef, Rows, SizeClass};

/// The commands of a run, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    pub(crate) commands: Vec<Command>,
    /// The accesses of all commands. None is empty.
    pub(crate) accesses: Vec<Access>,
    /// The buffers that were dropped during the run, and that no other stream still uses.
    pub(crate) drops: Vec<Dropped>,
    /// The address of the loaded function of each [`Domain::form`], or 0. The planner does not look at
    /// them, but a merged launch is compiled for one.
    pub(crate) functions: Vec<usize>,
    pub(crate) target: Target,
}

/// What the device can do with a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    /// Whether fused steps are compiled. If not, their members take turns over pieces of the range.
    pub(crate) compiles: bool,
    /// The most branches of a graph.
    pub(crate) branches: u8,
    /// Whether a kernel may start before the one ahead of it has ended.
    pub(crate) has_dependent_launch: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Command {
    pub(crate) kind: Kind,
    /// Its part of [`Program::accesses`].
    pub(crate) accesses: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// It enqueues nothing.
    Nothing,
    /// A launch of a generated kernel that is not resident.
    Kernel(KernelRef, Domain),
    /// A fill of dense device memory. Its parameter 1 is the destination.
    Fill(Domain),
    /// A copy of dense device memory, from parameter 0 to parameter 1.
    Copy(Domain),
    /// Work that touches only its accesses, and has no hidden state.
    Call,
    /// A raw kernel, a resident launch, or a call that may have hidden state. Nothing moves past it or
    /// runs beside it, and it may read any memory.
    Barrier,
}

/// The work-items of a launch. Each number is given by first occurrence in the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Domain {
    /// It is equal exactly for equal counts of work-items.
    pub(crate) count: u32,
    /// It is equal exactly for equal bound ranges with equal walks.
    pub(crate) range: u32,
    /// It is equal exactly for launches of one function with one size of group and of local memory.
    pub(crate) form: u32,
    /// It is equal exactly for equal grids.
    pub(crate) grid: u32,
    /// As [`Member::axes`](crate::fusion::Member::axes).
    pub(crate) axes: u8,
    pub(crate) size: SizeClass,
    /// Whether the launch leaves much of the device idle, so that others gain by running beside it.
    pub(crate) is_narrow: bool,
}

/// Bytes of memory, from the first that an argument borrows to the last.
///
/// Regions that overlap, directly or through others, have the same `cluster`. Inside a cluster, `start`
/// and `end` are the ranks of the addresses among all such ends, so they compare as the addresses do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Region {
    pub(crate) cluster: u32,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub(crate) region: Region,
    pub(crate) manner: Manner,
    /// The number of the parameter of the kernel's body. It means nothing for [`Manner::Opaque`].
    pub(crate) parameter: u16,
    /// Whether the argument is borrowed exclusively. A kernel's facts may say more.
    pub(crate) writes: bool,
}

/// Which elements of a region a work-item touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Manner {
    /// Its own.
    Own {
        /// It is equal exactly where the size of an element is, and the address of the element of
        /// every work-item `i`.
        layout: u32,
        element_bytes: u32,
        /// Whether the element of work-item `i` lies `i` elements after the region's start.
        is_dense: bool,
        /// Whether the first element lies at a multiple of 16 bytes.
        is_aligned: bool,
        /// It is equal for equal layouts.
        rows: Rows,
    },
    /// Any, through a `&[T]`.
    Slice,
    /// The region's one element, as a scalar.
    Scalar,
    /// The region is the result of a reduction.
    Reduction,
    /// Any, in a way that the planner cannot follow.
    Opaque,
}

/// A buffer whose contents nothing can read once the first `after` commands have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dropped {
    pub(crate) region: Region,
    pub(crate) after: u32,
}
