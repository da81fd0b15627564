//! Kernels that follow addresses, and whose launch is therefore `unsafe`.

use enq_core::generated::{self, Loaded};
use enq_core::{Args, Device, Error, LaunchDims, Queue, Result};
use enq_kernel::__private::assembled::{self, UncheckedSource};
use enq_kernel::Kernel;

use super::{Source, require_grid};

/// An unchecked kernel that is ready on one device.
#[derive(Clone, Copy, Debug)]
pub struct LoadedKernel {
    code: Loaded,
    /// Those of a launch of one work-group.
    dims: LaunchDims,
}

/// Finds the unchecked form of `kernel` on a GPU. The first time, this compiles it or reads the disk
/// cache, and blocks.
///
/// The kernel has a `Group` and a `group_size` of at most 256 work-items. Its other parameters are
/// values, among which [`Ptr`](super::Ptr)s lead to its operands. Mark it `gpu_only`.
///
/// Load all of a call's kernels before its first command, and a missing compiler fails the call
/// with nothing enqueued.
///
/// ```
/// use enq_core::{Args, Buffer, Queue, Result};
/// use enq_kernel::prelude::*;
/// use enq_kit::kernel::{self, Ptr, ptr};
///
/// #[kernel(gpu_only, group_size = 256)]
/// fn reverse(g: Group, x: Ptr<f32>, len: i64) {
///     let (end, step) = (ptr::offset(x, len), g.global_size(0));
///     for i in (g.global_id(0) as i64..len / 2).step_by(step) {
///         let front = x[i];
///         x[i] = end[-1 - i];
///         end[-1 - i] = front;
///     }
/// }
///
/// fn reverse_on_gpu(q: &Queue, x: &mut Buffer<f32>) -> Result<()> {
///     let (loaded, len) = (kernel::load(q.device(), reverse::kernel())?, x.len());
///     // SAFETY: these are its parameters, and each element of `x` is one work-item's.
///     unsafe { loaded.launch(q, len.div_ceil(512).clamp(1, 1024), (x, len as i64)) }
/// }
/// ```
///
/// # Errors
/// If the kernel is not as described or does not compile, or if the device cannot run 2²³ of its
/// work-groups.
#[inline]
pub fn load(device: &Device, kernel: Kernel) -> Result<LoadedKernel> {
    /// No checked form of a kernel is cached under this number.
    const VARIANT: usize = usize::MAX;
    let key = (assembled::key(&kernel), VARIANT);
    let build = || compile(device, &kernel, assembled::unchecked_source(&kernel)?);
    generated::cached(device, key, &build).copied()
}

/// The code that [`load`] compiles.
pub fn source(kernel: Kernel) -> Result<Source> {
    let UncheckedSource { entry, text, .. } = assembled::unchecked_source(&kernel)?;
    Ok(Source { name: kernel.name(), entry, text })
}

#[cold]
pub(super) fn compile(
    device: &Device,
    kernel: &Kernel,
    source: UncheckedSource,
) -> Result<LoadedKernel> {
    let name = kernel.name();
    let refuse = |reason: String| Err(Error::unsupported(format!("the kernel {name}"), reason));
    if device.has_host_memory() {
        let id = device.id();
        return refuse(format!("it is unchecked, and {id} is not a GPU. Give it host code"));
    }
    require_grid(device.info(), name)?;
    let work_items = source.group_size.into_iter().fold(1, usize::saturating_mul);
    if !(1..=256).contains(&work_items) {
        return refuse(format!("its groups have {work_items} work-items. Give them 1 to 256"));
    }
    let most = device.info().launch_limits.unwrap_or_default().local_bytes;
    let Some(local_bytes) = u32::try_from(source.local_bytes).ok().filter(|&bytes| bytes <= most)
    else {
        let bytes = source.local_bytes;
        return refuse(format!("it has {bytes} bytes of local memory. Keep within {most}"));
    };
    // SAFETY: the emitter's entry point takes the header, waits for the kernel ahead, and reports no faults.
    let code = unsafe { generated::load_quiet(device, &source.text, &source.entry, name) }?;
    // SAFETY: the kernel is new and has one form, its facts come from its IR, and a launch promises the rest.
    unsafe { generated::set_facts(device, &code, source.facts) };
    enq_kernel::__private::install_fuser(device);
    let dims = LaunchDims::new([1; 3], source.group_size.map(|size| size as u32));
    Ok(LoadedKernel { code, dims: dims.with_local_bytes(local_bytes) })
}

impl LoadedKernel {
    /// The same with at least so many bytes of local memory, which `tiles::memory`
    /// reaches. A launch fails if the device has fewer.
    #[must_use]
    pub fn with_local_bytes(self, bytes: u32) -> Self {
        Self { dims: self.dims.with_local_bytes(self.dims.local_bytes.max(bytes)), ..self }
    }

    /// Runs `groups` work-groups on the first axis. The queue orders the launch by the views and the
    /// borrows among `args`.
    ///
    /// Nothing in the kernel is checked, and its local memory does not start as zeros.
    ///
    /// # Safety
    /// - It was loaded on the queue's device, and `groups` is 1 to 2²³.
    /// - `args` are its parameters after the `Group`, as for [`Queue::launch_raw`]. A view, or an
    ///   `Option` of one, stands for a `Ptr`.
    /// - Every index is in bounds, every divisor is not zero, and every loop ends.
    /// - What it reaches through a `Ptr` lies in memory that `args` borrow for that use, and is
    ///   aligned. A complex number is aligned to its whole size.
    /// - If it calls [`wait_for_inputs`](super::wait_for_inputs), it follows no `Ptr` before that, but
    ///   for the loads that [`wait_unless_early`](super::wait_unless_early) allows.
    /// - It reads only local memory that it has written.
    /// - No two work-items use one element without a barrier between them, unless both read or both
    ///   use atomics.
    #[inline(always)]
    pub unsafe fn launch(self, queue: &Queue, groups: usize, args: impl Args) -> Result<()> {
        let mut dims = self.dims;
        dims.groups[0] = groups as u32;
        // SAFETY: the caller's promise, and `load` has found that the device runs such a grid.
        unsafe { generated::launch(queue, self.code, dims, false, args) }
    }
}
