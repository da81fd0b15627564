//! The one argument of a native closure.

use std::marker::PhantomData;

use super::{Host, Interop};
use crate::raw::{Access, Contiguous, Location, RawSpan, RawViewMut, Shape, Write};
use crate::scheduler::IssueContext;
use crate::{BoxError, DeviceInfo, Element, LaunchDims, RawArgs, RawKernel, Result};

/// What a native closure is given: the stream, the addresses of its arguments `R`, its state `S`
/// and its scratch memory. It offers no way to wait.
pub struct Context<'c, B, R, S = ()> {
    issue: IssueContext<'c>,
    args: &'c R,
    state: &'c mut S,
    scratch: *mut [u8],
    /// Whether the calling thread may run the command's host code.
    is_short: bool,
    backend: PhantomData<B>,
}

impl<'c, B: Interop, R: RawArgs, S> Context<'c, B, R, S> {
    /// The caller has checked, with [`Interop::check`], that `B` accepts the device.
    pub(crate) fn new(
        issue: IssueContext<'c>,
        args: &'c R,
        state: &'c mut S,
        scratch: *mut [u8],
        is_short: bool,
    ) -> Self {
        Self { issue, args, state, scratch, is_short, backend: PhantomData }
    }

    /// The device, which is current on this thread.
    pub fn device_info(&self) -> &DeviceInfo {
        self.issue.device().info()
    }

    /// The stream to enqueue on. It already waits for the command's inputs.
    pub fn stream(&self) -> B::Stream {
        B::stream(self.issue.stream)
    }

    /// The command's arguments, as addresses and values.
    pub fn args(&self) -> R {
        *self.args
    }

    /// The call's state on this stream.
    pub fn state(&mut self) -> &mut S {
        self.state
    }

    /// The device memory that [`Call::scratch`](super::Call::scratch) asked for, aligned to 256
    /// bytes. Its contents are unspecified, and it is this command's only.
    pub fn scratch(&self) -> *mut [u8] {
        self.scratch
    }

    /// Enqueues a copy between two views, vectors or matrices of one shape, layout and direction.
    ///
    /// # Safety
    /// - Both are made of this command's arguments or scratch, and they do not overlap.
    /// - On a GPU, at most one of them is pinned memory.
    pub unsafe fn copy<T: Element, P: Shape, A: Access>(
        &self,
        src: RawSpan<T, P, A>,
        dst: RawSpan<T, P, Write>,
    ) -> Result<()> {
        src.check_same_shape("Context::copy", &dst)?;
        // SAFETY: the caller's promise.
        unsafe { self.issue.copy_span(src, dst) }
    }

    /// Enqueues setting every element of `dst` to `value`.
    ///
    /// # Safety
    /// - `dst` is made of this command's arguments or scratch, and is not pinned memory.
    pub unsafe fn fill<T: Element>(&self, dst: RawViewMut<T>, value: T) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.issue.fill(dst, value) }
    }

    /// Enqueues a kernel.
    ///
    /// # Safety
    /// - As for [`Queue::launch_raw`](crate::Queue::launch_raw), with `params` made of this
    ///   command's arguments or scratch.
    pub unsafe fn launch<P: RawArgs>(
        &self,
        kernel: &RawKernel,
        dims: LaunchDims,
        params: P,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { kernel.launch_within(self.issue, dims, params) }
    }

    /// The scratch memory as `T`s, for the methods above.
    pub fn scratch_view<T: Element>(&self) -> RawViewMut<T> {
        let fits = align_of::<T>() <= enq_backend::ALIGNMENT;
        let len = self.scratch.len().checked_div(size_of::<T>()).filter(|_| fits).unwrap_or(0);
        let ptr = if len == 0 { std::ptr::dangling_mut() } else { self.scratch.cast() };
        RawSpan {
            ptr,
            shape: Contiguous::new(len),
            location: Location::of(self.device_info().host_memory),
            access: PhantomData,
        }
    }
}

impl<R: RawArgs, S> Context<'_, Host, R, S> {
    /// Enqueues host code, which gets the command's arguments as a host task would. An error or a
    /// panic fails the queue. Like the closure, the code may not wait or submit through enq.
    pub fn enqueue(
        &self,
        job: impl for<'h> FnOnce(R::Host<'h>) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<()> {
        let args = *self.args;
        // SAFETY: the device has host memory. The stream runs one job at a time, within this
        // command, and the borrows cannot leave `job`.
        self.issue.enqueue_host(self.is_short, move || Ok(job(unsafe { args.into_host() })?))
    }
}

impl<B, R, S> std::fmt::Debug for Context<'_, B, R, S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").field("device", self.issue.device()).finish_non_exhaustive()
    }
}
