//! The least that a backend can be: host memory and host tasks, borrowed from the CPU's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use enq_backend::{
    Backend, BackendId, DeviceId, DeviceInfo, HostJob, MemoryKind, Priority, RawMarker, RawStream,
    Result, Transfer,
};
use enq_core::Device;

struct Bare {
    cpu: Box<dyn Backend>,
    info: DeviceInfo,
    bytes: Arc<AtomicUsize>,
}

/// A new device, and the bytes that are allocated on it. The backend shares the count while open.
pub(crate) fn open() -> (Device, Arc<AtomicUsize>) {
    let (cpu, bytes) = (enq_cpu::backend(), Arc::<AtomicUsize>::default());
    let id = DeviceId::sole(BackendId::new("bare"));
    let mut info = DeviceInfo::new(id, "bare".into(), cpu.info().memory_bytes);
    info.host_memory = true;
    (Device::from_backend(Box::new(Bare { cpu, info, bytes: bytes.clone() })).unwrap(), bytes)
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        unsafe fn $name(&self, $($argument: $ty),*) -> $result {
            // SAFETY: the caller's promise.
            unsafe { self.cpu.$name($($argument),*) }
        }
    )*};
}

// SAFETY: the CPU backend keeps every promise, and this one claims less.
unsafe impl Backend for Bare {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn create_stream(&self, priority: Priority) -> Result<RawStream> {
        self.cpu.create_stream(priority)
    }

    fn create_marker(&self, timed: bool) -> Result<RawMarker> {
        self.cpu.create_marker(timed)
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Option<*mut u8>> {
        let count = |_: &*mut u8| _ = self.bytes.fetch_add(bytes, Ordering::SeqCst);
        Ok(self.cpu.allocate(kind, bytes)?.inspect(count))
    }

    unsafe fn free(&self, kind: MemoryKind, ptr: *mut u8, bytes: usize) {
        self.bytes.fetch_sub(bytes, Ordering::SeqCst);
        // SAFETY: the caller's promise.
        unsafe { self.cpu.free(kind, ptr, bytes) }
    }

    forward! {
        destroy_stream(stream: RawStream) -> ();
        synchronize(stream: RawStream) -> Result<()>;
        destroy_marker(marker: RawMarker) -> ();
        record(marker: RawMarker, stream: RawStream) -> Result<()>;
        enqueue_wait(stream: RawStream, marker: RawMarker) -> Result<()>;
        is_reached(marker: RawMarker) -> Result<bool>;
        wait(marker: RawMarker) -> Result<()>;
        elapsed(start: RawMarker, end: RawMarker) -> Result<Duration>;
        copy(stream: RawStream, transfer: &Transfer) -> Result<()>;
        fill(stream: RawStream, dst: *mut u8, pattern: &[u8], count: usize) -> Result<()>;
        enqueue_host(stream: RawStream, job: HostJob) -> Result<()>;
    }
}
