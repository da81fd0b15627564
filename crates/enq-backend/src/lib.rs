//! The contract between enq's core and its backends.
//!
//! A [`Backend`] is one open device. It translates calls for its driver, and does no validation:
//! the core checks every argument, orders every access and keeps every allocation alive. Programs
//! do not use this crate; they use a backend crate, or the `enq` facade.

mod current;
mod error;
mod graphs;
mod info;
mod profiler;
mod progress;
mod raw;
mod spin;

use std::ffi::c_void;
use std::time::Duration;

pub use current::{Current, CurrentGuard};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use graphs::Graphs;
pub use info::{BackendId, DeviceId, DeviceInfo, LaunchLimits, Path, Priority};
pub use profiler::Profiler;
pub use progress::{ExecutionScope, Guarantee, Progress};
pub use raw::{
    Code, HostJob, KernelInfo, LaunchDims, LaunchMode, MemoryKind, RawContext, RawFunction,
    RawGraph, RawMarker, RawModule, RawNode, RawStream, Transfer,
};

pub use spin::spin_briefly;

/// The alignment of every allocation, in bytes.
pub const ALIGNMENT: usize = 256;

/// Host work on at most so many bytes ends sooner than another thread would wake up for it.
pub const SHORT_WORK_BYTES: usize = 16 << 10;

/// One open device: in-order streams, markers, memory, copies and kernels. A *marker* is a point in
/// a stream, which CUDA and HIP call an event.
///
/// Any thread may call any method, and several may do so at once. A method that *enqueues* puts
/// work behind the earlier work of its stream and returns without waiting for it, unless the
/// stream has too much work pending.
///
/// Errors are only those that the core cannot foresee. One of kind [`ErrorKind::DeviceLost`]
/// ends the use of the device, and so does any failure of a marker or of a wait.
///
/// # Safety
/// Safe programs rely on these promises:
/// - A stream runs its work in order, each piece seeing the writes of those before it.
/// - A marker is reported as reached only when the work before it has finished and its writes are
///   visible to the host and to streams that waited for the marker.
/// - [`DeviceInfo`] is true, and never changes.
pub unsafe trait Backend: Send + Sync + 'static {
    /// What the device is and what it can do.
    fn info(&self) -> &DeviceInfo;

    /// Makes the device current on this thread, before foreign code calls its vendor's libraries.
    fn bind(&self) -> Result<()> {
        Ok(())
    }

    /// Which context is current on this thread. If it is this device's, the core skips
    /// [`Backend::bind`]. If it is another's, the core [restores](Backend::restore) that
    /// afterwards.
    ///
    /// If another context is current, every other method must leave it current too. A
    /// [`CurrentGuard`] does that.
    fn current(&self) -> Result<Current> {
        Ok(Current::Nothing)
    }

    /// Makes `context` current on this thread again.
    ///
    /// # Safety
    /// - [`Backend::current`] gave `context` on this thread.
    unsafe fn restore(&self, _context: RawContext) {}

    /// Its graphs, if [`DeviceInfo::graphs`] says that it has them.
    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }

    /// The vendor's profiler, if the program runs under one. Queues then give it a range for each
    /// command.
    fn profiler(&self) -> Option<&dyn Profiler> {
        None
    }

    /// Creates a stream that has no implicit order with any other.
    fn create_stream(&self, priority: Priority) -> Result<RawStream>;

    /// Destroys a stream. May block.
    ///
    /// # Safety
    /// - `stream` belongs to this device, and is not used again.
    unsafe fn destroy_stream(&self, stream: RawStream);

    /// Blocks until the work enqueued on `stream` so far has finished.
    ///
    /// # Safety
    /// - `stream` belongs to this device.
    unsafe fn synchronize(&self, stream: RawStream) -> Result<()>;

    /// Creates a marker. Only a `timed` one can be passed to [`Backend::elapsed`].
    fn create_marker(&self, timed: bool) -> Result<RawMarker>;

    /// Destroys a marker. Waits that streams have already enqueued for it still hold.
    ///
    /// # Safety
    /// - `marker` belongs to this device, and is not used again.
    unsafe fn destroy_marker(&self, marker: RawMarker);

    /// Points `marker` at the present end of `stream`. Waits that streams have already enqueued
    /// for it keep their old target.
    ///
    /// # Safety
    /// - Both belong to this device, and no other thread is using `marker`.
    unsafe fn record(&self, marker: RawMarker, stream: RawStream) -> Result<()>;

    /// Enqueues a wait for `marker`.
    ///
    /// # Safety
    /// - Both belong to this device, and `marker` has been recorded.
    unsafe fn enqueue_wait(&self, stream: RawStream, marker: RawMarker) -> Result<()>;

    /// Whether the stream has reached `marker`. Does not block.
    ///
    /// # Safety
    /// - `marker` belongs to this device, and has been recorded.
    unsafe fn is_reached(&self, marker: RawMarker) -> Result<bool>;

    /// Blocks until the stream has reached `marker`.
    ///
    /// # Safety
    /// - `marker` belongs to this device, and has been recorded.
    unsafe fn wait(&self, marker: RawMarker) -> Result<()>;

    /// The time from `start` to `end`, or zero if `end` came first.
    ///
    /// # Safety
    /// - Both belong to this device, are timed, and have been reached.
    unsafe fn elapsed(&self, start: RawMarker, end: RawMarker) -> Result<Duration>;

    /// Allocates `bytes` bytes, never 0, aligned to [`ALIGNMENT`] and usable at once on every
    /// stream. Memory that the host can address holds initialised bytes, of any value.
    ///
    /// Returns `None` if there is not enough memory.
    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Option<*mut u8>>;

    /// Frees an allocation. May block.
    ///
    /// # Safety
    /// - `ptr` came from [`Backend::allocate`] on this device, with this `kind` and size.
    /// - All work that touches it has finished.
    unsafe fn free(&self, kind: MemoryKind, ptr: *mut u8, bytes: usize);

    /// Enqueues a copy.
    ///
    /// # Safety
    /// - `stream` and both sides belong to this device. Unless the device has host memory, at
    ///   most one side is pinned.
    /// - Every row lies inside its allocation, no row is empty, and no byte written is also read.
    /// - Until the stream passes the copy, both sides stay allocated, and any other stream that
    ///   writes the source or touches the destination is ordered against it by a marker.
    unsafe fn copy(&self, stream: RawStream, transfer: &Transfer) -> Result<()>;

    /// Enqueues writing `count` copies of `pattern`, one after the other, from `dst` on.
    ///
    /// # Safety
    /// - The range is not empty and is device memory; otherwise as for the destination of
    ///   [`Backend::copy`].
    unsafe fn fill(
        &self,
        stream: RawStream,
        dst: *mut u8,
        pattern: &[u8],
        count: usize,
    ) -> Result<()>;

    /// Enqueues host code. A device with host memory implements this; it never panics.
    ///
    /// # Safety
    /// - `stream` belongs to this device, and `job` does not unwind.
    unsafe fn enqueue_host(&self, _stream: RawStream, _job: HostJob) -> Result<()> {
        Err(self.info().lacks("running host code on a stream"))
    }

    /// Whether all work of `stream` is known to have finished, with its writes visible to this thread.
    /// The core then runs short host code itself. Does not block.
    ///
    /// # Safety
    /// - `stream` belongs to this device.
    unsafe fn is_idle(&self, _stream: RawStream) -> bool {
        false
    }

    /// Compiles `code` if it is source, and loads it. May block.
    ///
    /// # Safety
    /// - A code object is well formed: drivers trust the sizes inside it.
    unsafe fn load(&self, _code: Code<'_>) -> Result<RawModule> {
        Err(self.info().lacks("loading device code"))
    }

    /// Finds a kernel in a module, and makes it ready, so that launching it does not block.
    ///
    /// # Safety
    /// - `module` belongs to this device.
    unsafe fn function(
        &self,
        _module: RawModule,
        _name: &str,
    ) -> Result<(RawFunction, KernelInfo)> {
        Err(self.info().lacks("loading device code"))
    }

    /// The most work-groups of `function` that can be on the device at once. `None` stands for a
    /// kernel that is host code.
    ///
    /// # Safety
    /// - `function` belongs to this device, and the sizes are within its limits.
    unsafe fn resident_groups(
        &self,
        _function: Option<RawFunction>,
        _group_size: u32,
        _local_bytes: u32,
    ) -> Result<u32> {
        Ok(0)
    }

    /// Calls `work` for each index below `count`, and returns when all calls have. A device with
    /// host memory shares the calls among its cores. A call that has started keeps its thread until
    /// it ends.
    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..count).for_each(work);
    }

    /// Unloads a module. May block.
    ///
    /// # Safety
    /// - `module` belongs to this device, its kernels have finished, and it is not used again.
    unsafe fn unload(&self, _module: RawModule) {}

    /// Enqueues a kernel. The parameters are copied before the call returns.
    ///
    /// # Safety
    /// - `stream` and `function` belong to this device.
    /// - `dims` is not empty, and is within the limits of the device and the kernel.
    /// - The kernel and `dims` meet the conditions of each flag that is set in `mode`.
    /// - `params` has a pointer to a value of the right type for each parameter.
    /// - The memory that the kernel touches is kept and ordered as for [`Backend::copy`].
    unsafe fn launch(
        &self,
        _stream: RawStream,
        _function: RawFunction,
        _dims: &LaunchDims,
        _mode: LaunchMode,
        _params: &[*const c_void],
    ) -> Result<()> {
        Err(self.info().lacks("launching device code"))
    }
}
