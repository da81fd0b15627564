//! Kernels in C++.

use std::any::TypeId;

use enq_core::generated::{self, Loaded};
use enq_core::{Args, Device, LaunchDims, Queue, Result};

use super::{Source, require_grid};

/// A family of kernels in the C++ that CUDA and HIP share.
///
/// # Safety
/// Each kernel of the family:
/// - takes a `struct { unsigned long long words[4]; }` first, which it ignores, and then the
///   arguments of its launch;
/// - on sm_90 and later, runs `griddepcontrol.wait` before it touches global memory, because it may
///   start before the kernel ahead of it has ended.
pub unsafe trait SourceKernel: 'static {
    /// A number that no value of this type with another source has.
    fn variant(&self) -> usize;

    /// Its code. This is called once for each variant and device.
    fn source(&self) -> Source;
}

/// A kernel that is ready on one device.
#[derive(Clone, Copy, Debug)]
pub struct LoadedKernel(Loaded);

/// Finds `kernel` on `device`. The first time, this compiles it or reads the disk cache, and blocks.
///
/// Load all of a call's kernels before its first command, and a missing compiler fails the call
/// with nothing enqueued.
///
/// # Errors
/// If the kernel does not compile, or if the device cannot run 2²³ work-groups of 256 work-items on its
/// first axis. So a launch of at most that size needs no check of its own.
#[inline]
pub fn load<K: SourceKernel>(device: &Device, kernel: &K) -> Result<LoadedKernel> {
    let key = (TypeId::of::<K>(), kernel.variant());
    // SAFETY: the trait's promise, under which the kernel reports no faults.
    unsafe { load_once(device, key, false, &|| Ok(kernel.source())) }
}

/// # Safety
/// - The source keeps the contract of [`SourceKernel`]. If it `reports_faults`, it does so through its
///   first parameter, as the kernels of `enq-kernel`'s emitter do.
#[inline(always)]
pub(super) unsafe fn load_once(
    device: &Device,
    key: (TypeId, usize),
    reports_faults: bool,
    source: &dyn Fn() -> Result<Source>,
) -> Result<LoadedKernel> {
    let compile = || {
        let Source { name, entry, text } = source()?;
        require_grid(device.info(), name)?;
        // SAFETY: the caller's promise.
        unsafe {
            match reports_faults {
                true => generated::load(device, &text, &entry, name, Vec::new()),
                false => generated::load_quiet(device, &text, &entry, name),
            }
        }
    };
    generated::cached(device, key, &compile).map(|&loaded| LoadedKernel(loaded))
}

impl LoadedKernel {
    /// Launches it over `dims`, with `args` as its parameters.
    ///
    /// # Safety
    /// - It was loaded on the queue's device, and `dims` is not empty and is within that device's limits.
    /// - Otherwise as for [`Queue::launch_raw`].
    #[inline(always)]
    pub unsafe fn launch(self, queue: &Queue, dims: LaunchDims, args: impl Args) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { generated::launch(queue, self.0, dims, false, args) }
    }
}
