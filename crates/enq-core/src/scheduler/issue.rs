//! The context in which a command's work is put on the stream.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

use enq_backend::{Backend, RawStream, SHORT_WORK_BYTES};

use super::{Scheduler, Stream, Work};
use crate::label::Label;
use crate::order::Waits;
use crate::raw::{Access, RawSpan, RawViewMut, Region, Shape, Write};
use crate::scope::Scope;
use crate::sync::{Mutex, Ordering};
use crate::timeline::{SyncPoint, Timeline};
use crate::{Device, Element, Error, Path, Result};

/// In host memory, the planes of a copy share one job if each has fewer bytes than this.
const SMALLEST_HOST_JOB: usize = 64 << 10;

/// What a command's work is given when it is issued. The stream already waits for the command's
/// inputs.
#[derive(Clone, Copy)]
pub(crate) struct IssueContext<'a> {
    pub(crate) scheduler: &'a Scheduler,
    pub(crate) stream: RawStream,
    pub(crate) seq: u64,
    pub(crate) label: &'a Label,
    /// During a capture, collects the modules that the graph must keep loaded.
    pub(crate) captured_modules: Option<&'a Mutex<Vec<Arc<dyn Send + Sync>>>>,
}

impl IssueContext<'_> {
    #[inline]
    pub(crate) fn device(&self) -> &Device {
        self.scheduler.device()
    }

    #[inline]
    pub(crate) fn backend(&self) -> &dyn Backend {
        self.device().driver().backend()
    }

    /// Makes the stream wait for `waits`. Each of them is settled, or has been issued on this
    /// device.
    #[inline]
    pub(crate) fn enqueue_waits(&self, waits: &Waits) -> Result<()> {
        if waits.is_empty() { Ok(()) } else { self.enqueue_some_waits(waits) }
    }

    #[inline(never)]
    fn enqueue_some_waits(&self, waits: &Waits) -> Result<()> {
        let driver = self.device().driver();
        let own = |wait: &&SyncPoint| Arc::ptr_eq(&wait.timeline, self.scheduler.timeline());
        for wait in waits.iter().filter(|wait| !own(wait) && wait.timeline.runs_on(driver)) {
            if let Some(mark) = wait.timeline.marker_after(wait.seq)? {
                // SAFETY: the stream is this scheduler's, and the marker's timeline runs on its
                // device.
                unsafe { mark.enqueue_wait(self.stream) }?;
            }
        }
        Ok(())
    }

    /// Runs work that only enqueues. If an input is known to have failed, kernels are told first.
    #[inline]
    pub(super) fn run_behind(
        &self,
        waits: &Waits,
        stream: &mut Stream,
        work: &mut dyn Work,
    ) -> Result<()> {
        if has_failed(waits) {
            stream.announce_failure(*self)?;
        }
        self.run(Scope::Native, stream, work)
    }

    #[inline]
    pub(super) fn run(&self, scope: Scope, stream: &mut Stream, work: &mut dyn Work) -> Result<()> {
        let mut run = || scope.run(|| work.run(*self, stream));
        let outcome = match self.scheduler.tracer.get() {
            None => run(),
            Some(tracer) => {
                let path = if scope == Scope::Native { Path::Native } else { Path::HostTask };
                tracer.trace((self.stream, path), (self.seq, 1), (self.label.title(), None), run)
            }
        };
        outcome.map_err(|error| error.in_command(self.label))
    }

    /// Calls the backend, and marks the device as lost if the error says so. Errors of closures do
    /// not come here, because a closure may pass on the loss of another device.
    #[inline]
    pub(crate) fn call(&self, call: impl FnOnce(&dyn Backend) -> Result<()>) -> Result<()> {
        call(self.backend()).map_err(|error| self.device().driver().note(error))
    }

    /// Makes the device current for a vendor's library, until the result is dropped.
    #[inline(always)]
    pub(crate) fn bind(&self) -> Result<enq_backend::CurrentGuard<'_>> {
        self.device().driver().bind()
    }

    /// Returns the outcome of work that may have been enqueued in part, such as a closure's. After
    /// an error, what the command writes counts as failed.
    #[inline(always)]
    pub(crate) fn after_start(&self, outcome: Result<(), impl Into<Error>>) -> Result<()> {
        outcome.map_err(|error| {
            self.scheduler.failed_midway.store(self.seq, Ordering::Relaxed);
            error.into()
        })
    }

    /// Blocks until the stream is idle. Only a host task may do that.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is this scheduler's.
        unsafe { self.backend().synchronize(self.stream) }
            .map_err(|e| self.device().driver().lose(e))
    }

    /// # Safety
    /// - As for [`IssueContext::copy`], and the shapes are the same apart from their gaps.
    pub(crate) unsafe fn copy_span<T: Element, S: Shape, A: Access>(
        &self,
        src: RawSpan<T, S, A>,
        dst: RawSpan<T, S, Write>,
    ) -> Result<()> {
        let (from, to) = (src.lowest_ptr().cast(), dst.lowest_ptr().cast_mut().cast());
        // SAFETY: the caller's promise.
        unsafe { self.copy(from, src.region(), to, dst.region()) }
    }

    /// Enqueues a copy between regions of one size.
    ///
    /// # Safety
    /// - This command may read the source and write the destination, and they do not overlap.
    /// - Unless the device has host memory, at most one is pinned.
    pub(crate) unsafe fn copy(
        &self,
        src: *const u8,
        from: Region,
        dst: *mut u8,
        to: Region,
    ) -> Result<()> {
        let mut transfers = from.transfers(src, to, dst);
        let is_in_crumbs = transfers.len() > 1 && from.size() / transfers.len() < SMALLEST_HOST_JOB;
        if is_in_crumbs && self.device().has_host_memory() {
            let (src, dst) = (src.expose_provenance(), dst.expose_provenance());
            return self.enqueue_host(from.size() <= SHORT_WORK_BYTES, move || {
                let (src, dst) = (with_exposed_provenance(src), with_exposed_provenance_mut(dst));
                // SAFETY: as below.
                unsafe { from.copy_on_host(src, to, dst) };
                Ok(())
            });
        }
        // SAFETY: the caller's promise. The runtime orders a command's arguments, and keeps them
        // alive.
        let copy = |transfer| unsafe { self.call(|backend| backend.copy(self.stream, &transfer)) };
        self.after_start(transfers.try_for_each(copy))
    }

    /// # Safety
    /// - `dst` is device memory that this command may write.
    pub(crate) unsafe fn fill<T: Element>(&self, dst: RawViewMut<T>, value: T) -> Result<()> {
        let pattern = bytemuck::bytes_of(&value);
        if dst.is_empty() || pattern.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's promise. The runtime orders a command's arguments, and keeps them
        // alive.
        self.after_start(unsafe {
            self.call(|backend| {
                backend.fill(self.stream, dst.as_mut_ptr().cast(), pattern, dst.len())
            })
        })
    }

    /// Enqueues host code on a device with host memory. Its failure is this command's. On an idle
    /// stream, this thread runs a job that `is_short`, since handing it over would take longer.
    pub(crate) fn enqueue_host(
        &self,
        is_short: bool,
        job: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (timeline, seq) = (self.scheduler.timeline(), self.seq);
        let run = move |timeline: &Timeline, label: &Label| {
            if let Err(error) = Scope::Native.run(job) {
                crate::worker::catch_panic(|| timeline.report(seq, error.in_command(label)));
            }
        };
        // SAFETY: the stream is this scheduler's.
        if is_short && unsafe { self.backend().is_idle(self.stream) } {
            run(timeline, self.label);
            return Ok(());
        }
        let (timeline, label) = (timeline.clone(), self.label.clone());
        let job = Box::new(move || run(&timeline, &label));
        // SAFETY: the stream is this scheduler's, and the job catches panics.
        unsafe { self.backend().enqueue_host(self.stream, job) }
    }
}

/// Whether a command that waits for `waits` is known to share a failure.
#[inline]
pub(super) fn has_failed(waits: &Waits) -> bool {
    waits.iter().any(|wait| wait.failure().is_some())
}
