//! A backend with no thread of its own, so that loom explores only the core.

use std::alloc::Layout;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use enq_backend::{
    ALIGNMENT, Backend, BackendId, DeviceId, DeviceInfo, MemoryKind, Priority, RawMarker,
    RawStream, Result, Transfer,
};

/// Does all work at the call, but admits that only after a wait, so futures need their watcher.
pub(crate) struct Immediate {
    info: DeviceInfo,
    waited: AtomicBool,
    /// Whether a copy has been enqueued, and nobody has been told that it has finished.
    busy: AtomicBool,
    /// Counts backends and streams.
    live: Arc<AtomicUsize>,
}

impl Immediate {
    pub(crate) fn new(live: &Arc<AtomicUsize>) -> Self {
        let id = DeviceId::sole(BackendId::new("immediate"));
        let mut info = DeviceInfo::new(id, String::new(), 1 << 20);
        (info.host_memory, info.native_commands) = (true, true);
        live.fetch_add(1, Relaxed);
        Self { info, waited: false.into(), busy: false.into(), live: live.clone() }
    }
}

impl Drop for Immediate {
    fn drop(&mut self) {
        self.live.fetch_sub(1, Relaxed);
    }
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, ALIGNMENT).unwrap()
}

// SAFETY: work has finished when its call returns.
unsafe impl Backend for Immediate {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn create_stream(&self, _: Priority) -> Result<RawStream> {
        self.live.fetch_add(1, Relaxed);
        Ok(RawStream(null_mut()))
    }

    unsafe fn destroy_stream(&self, _: RawStream) {
        assert!(!self.busy.load(Relaxed), "a stream was given up before it had run dry");
        self.live.fetch_sub(1, Relaxed);
    }

    unsafe fn synchronize(&self, _: RawStream) -> Result<()> {
        self.busy.store(false, Relaxed);
        Ok(())
    }

    fn create_marker(&self, _: bool) -> Result<RawMarker> {
        Ok(RawMarker(null_mut()))
    }

    unsafe fn destroy_marker(&self, _: RawMarker) {}

    unsafe fn record(&self, _: RawMarker, _: RawStream) -> Result<()> {
        Ok(())
    }

    unsafe fn enqueue_wait(&self, _: RawStream, _: RawMarker) -> Result<()> {
        Ok(())
    }

    unsafe fn is_reached(&self, _: RawMarker) -> Result<bool> {
        Ok(self.waited.load(Relaxed) && !self.busy.load(Relaxed))
    }

    unsafe fn wait(&self, _: RawMarker) -> Result<()> {
        self.waited.store(true, Relaxed);
        self.busy.store(false, Relaxed);
        Ok(())
    }

    unsafe fn elapsed(&self, _: RawMarker, _: RawMarker) -> Result<Duration> {
        Ok(Duration::ZERO)
    }

    fn allocate(&self, _: MemoryKind, bytes: usize) -> Result<Option<*mut u8>> {
        // SAFETY: the core never asks for 0 bytes.
        Ok(Some(unsafe { std::alloc::alloc_zeroed(layout(bytes)) }).filter(|ptr| !ptr.is_null()))
    }

    unsafe fn free(&self, _: MemoryKind, ptr: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { std::alloc::dealloc(ptr, layout(bytes)) };
    }

    unsafe fn copy(&self, _: RawStream, transfer: &Transfer) -> Result<()> {
        self.busy.store(true, Relaxed);
        for row in (0..transfer.rows).map(|row| transfer.row(row)) {
            // SAFETY: the caller's promise.
            unsafe { row.dst.copy_from_nonoverlapping(row.src, row.width) };
        }
        Ok(())
    }

    unsafe fn fill(&self, _: RawStream, _: *mut u8, _: &[u8], _: usize) -> Result<()> {
        Err(self.info.lacks("a fill"))
    }
}
