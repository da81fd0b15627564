//! Running kernels on the CPU.

mod groups;
mod isa;
mod range;
mod work_group;

use std::cell::Cell;

use enq_core::Result;
use enq_core::generated::{Cores, Fault};

pub use groups::run_groups;
pub use isa::widest;
pub use range::run_range;
pub(crate) use work_group::{SUB_GROUP_SIZE, Slots, WorkGroup};

use crate::types::ops::{self, Int};

/// A launch, as the thread of its stream sees it.
#[derive(Debug)]
pub struct HostLaunch<'a> {
    pub(crate) cores: &'a Cores,
    pub(crate) plan: HostPlan,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct HostPlan {
    /// No axis is 0, and the product does not overflow.
    pub(crate) global: [usize; 3],
    /// Divides `global`.
    pub(crate) group_size: [usize; 3],
    /// Whether the elements of neighbouring work-items on the first axis are neighbours.
    pub(crate) dense: bool,
    /// Local memory: first the kernel's own, and then that of its parameters.
    pub(crate) static_local_bytes: usize,
    pub(crate) local_bytes: usize,
    /// Whether each work-group needs a thread of its own.
    pub(crate) resident: bool,
}

/// The faults of a launch, as [`Fault`] bits.
pub type HostResult = Result<u32>;

/// What a `gpu_only` kernel does on the CPU.
#[cold]
pub fn gpu_only() -> HostResult {
    let reason = "it is marked `gpu_only`. Remove that option, or use a GPU";
    Err(enq_core::Error::unsupported("running this kernel on the CPU", reason))
}

/// The faults that work-items have run into. They go on, as on a GPU.
#[derive(Debug, Default)]
pub struct Faults(Cell<u32>);

impl Faults {
    /// `index`, if it is below `len`.
    #[inline(always)]
    pub(crate) fn check(&self, index: impl Int, len: usize) -> Option<usize> {
        // A negative one becomes huge.
        let index: u64 = ops::cast(index);
        if index < len as u64 { Some(index as usize) } else { self.raise(Fault::BAD_INDEX, None) }
    }

    #[inline(always)]
    pub(crate) fn zero_divisor<T>(&self, instead: T) -> T {
        self.raise(Fault::ZERO_DIVISOR, instead)
    }

    #[inline(always)]
    fn raise<T>(&self, fault: u32, instead: T) -> T {
        self.0.set(self.0.get() | fault);
        instead
    }

    #[inline(always)]
    pub(crate) fn bits(&self) -> u32 {
        self.0.get()
    }
}
