//! What a program does by hand in place of a batch: graphs, and stream-ordered allocation.

use std::ptr::null_mut;

use anyhow::Result;
use cudarc::driver::sys::{CUmemPool_attribute, CUstreamCaptureMode};

use super::{Stream, call};

impl Stream {
    /// Captures what `work` enqueues. The result launches it, and keeps `work` and what that owns.
    pub(crate) fn capture<F: Fn() -> Result<()>>(
        &self,
        work: F,
    ) -> Result<impl Fn() -> Result<()> + use<F>> {
        let (stream, mut graph, mut executable) = (self.clone(), null_mut(), null_mut());
        // SAFETY: the pointers are to locals, and the result keeps the stream's cleanup from running.
        unsafe {
            call!(driver::cuStreamBeginCapture_v2(
                self.raw,
                CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
            ))?;
            work().and(call!(driver::cuStreamEndCapture(self.raw, &raw mut graph)))?;
            self.at_end(move || call!(driver::cuGraphDestroy(graph)));
            call!(driver::cuGraphInstantiateWithFlags(&raw mut executable, graph, 0))?;
            self.at_end(move || call!(driver::cuGraphExecDestroy(executable)));
        }
        Ok(move || {
            let (_kept, stream) = (&work, &stream);
            // SAFETY: the graph lives as long as the stream.
            unsafe { call!(driver::cuGraphLaunch(executable, stream.raw)) }
        })
    }

    /// Keeps the driver's pool from giving its memory back at each wait.
    pub(crate) fn keep_pooled_memory(&self) -> Result<()> {
        let (mut pool, mut threshold) = (null_mut(), u64::MAX);
        let attribute = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pointers are to locals of the types that the driver takes.
        unsafe {
            call!(driver::cuDeviceGetDefaultMemPool(&raw mut pool, self.device))?;
            call!(driver::cuMemPoolSetAttribute(pool, attribute, (&raw mut threshold).cast()))
        }
    }

    /// Lends `len` elements from the driver's pool to the work that `using` enqueues.
    pub(crate) fn with_temporary<T>(
        &self,
        len: usize,
        using: impl FnOnce(*mut T) -> Result<()>,
    ) -> Result<()> {
        let mut address = 0;
        // SAFETY: the pointer is to a local, and the memory is freed behind the work.
        unsafe {
            call!(driver::cuMemAllocAsync(&raw mut address, len * size_of::<T>(), self.raw))?;
            using(address as *mut T).and(call!(driver::cuMemFreeAsync(address, self.raw)))
        }
    }
}
