//! Running kernels on the CPU.

mod faults;
mod groups;
mod isa;
mod pieces;
mod range;
mod reduction;
pub(crate) mod split;
mod stack;
mod work_group;

use enq_core::generated::Cores;
use enq_core::{Device, Error, Result};

pub use faults::Faults;
pub(crate) use faults::{Check, FAULT_CHECK_PERIOD, LaunchFaults};
pub use groups::run_groups;
pub(crate) use isa::has_vectors;
pub use isa::widest;
use pieces::Part;
pub(crate) use pieces::{BoundLaunch, HostJob};
pub use range::run_range;

pub(crate) use reduction::{HostReduction, TOTAL_ALIGNMENT, TOTAL_LANES};
pub(crate) use stack::MAX_PRIVATE_BYTES;
pub(crate) use work_group::{Geometry, PARTIAL_RESULTS, SUB_GROUP_SIZE, Slots, WorkGroup};

use crate::launch::Walk;

/// A launch, as the thread of its stream sees it.
#[derive(Debug)]
pub struct HostLaunch<'a> {
    pub(crate) cores: &'a Cores,
    pub(crate) plan: &'a HostPlan,
    part: Part<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct HostPlan {
    /// The product does not overflow. No axis is 0, unless the kernel has a `Reducer`.
    pub(crate) global: [usize; 3],
    /// It divides `global` on every axis.
    pub(crate) group_size: [usize; 3],
    /// Whether the elements of neighbouring work-items on the first axis are neighbours.
    pub(crate) dense: bool,
    pub(crate) walk: Walk,
    /// Local memory: first the kernel's own, and then that of its parameters.
    pub(crate) static_local_bytes: usize,
    pub(crate) local_bytes: usize,
    /// The bytes of a work-item's values and variables.
    pub(crate) private_bytes: usize,
    /// Whether each work-group needs a thread of its own.
    pub(crate) resident: bool,
    /// Whether the kernel has a loop that bad inputs could make endless.
    pub(crate) may_spin: bool,
}

impl HostPlan {
    /// The number of work-items.
    fn count(&self) -> usize {
        crate::Extent(self.global).count().unwrap_or(0)
    }
}

/// The faults of a launch.
pub type HostResult = Result<LaunchFaults>;

/// Whether kernels are compiled for the CPU. Without it, rustc only checks their Rust.
pub(crate) const HAS_CPU_CODE: bool = cfg!(feature = "cpu");

/// Gives the code that runs a split kernel. Without [`HAS_CPU_CODE`], rustc need not even check it.
#[cfg(feature = "cpu")]
#[doc(hidden)]
#[macro_export]
macro_rules! __cpu_code {
    (or $instead:expr; $($code:tt)*) => { $($code)* };
}

#[cfg(not(feature = "cpu"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __cpu_code {
    (or $instead:expr; $($code:tt)*) => {
        $instead
    };
}

/// Why `device`, which runs host code, cannot run a kernel without [`HAS_CPU_CODE`].
pub(crate) fn no_cpu_code(kernel: &str, device: &Device) -> Error {
    let reason = "the program's kernels were built without their CPU code. Enable the features `cpu` and \
                  `kernel` of `enq`, or `cpu` of `enq-kernel`, or `kernel` of `enq-cpu`";
    Error::unsupported(format!("running the kernel {kernel} on {}", device.id()), reason)
}

/// What a `gpu_only` kernel does on the CPU.
#[cold]
pub fn gpu_only() -> HostResult {
    let reason = "it is marked `gpu_only`. Remove that option, or use a GPU";
    Err(Error::unsupported("running this kernel on the CPU", reason))
}
