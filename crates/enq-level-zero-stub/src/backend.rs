//! The least that a [`Backend`] can be. The CPU backend stands where a vendor's driver would.

use std::time::Duration;

use enq_backend::{
    Backend, BackendId, DeviceId, DeviceInfo, ErrorKind, HostJob, MemoryKind, Priority, RawMarker,
    RawStream, Result, Transfer,
};

pub(crate) struct Emulated {
    info: DeviceInfo,
    host: Box<dyn Backend>,
}

impl Emulated {
    pub(crate) fn new(real_devices: &Result<u32>) -> Self {
        let found = match real_devices.as_ref().map_err(|error| (error, error.kind())) {
            Ok(0) => "no real device".into(),
            Ok(count) => format!("real devices, unused: {count}"),
            Err((_, ErrorKind::LibraryNotFound { .. })) => "no loader".into(),
            Err((error, _)) => error.to_string(),
        };
        let (id, host) = (DeviceId::sole(BackendId::LEVEL_ZERO), enq_cpu::backend());
        let name = format!("emulated on host memory ({found})");

        // A new description claims nothing, and the core refuses whatever is not claimed.
        let mut info = DeviceInfo::new(id, name, host.info().memory_bytes);
        info.compute_units = host.info().compute_units;
        info.host_memory = true;
        Self { info, host }
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        unsafe fn $name(&self, $($argument: $ty),*) $(-> $result)? {
            // SAFETY: the caller's promise; what belongs to this device belongs to `host`.
            unsafe { self.host.$name($($argument),*) }
        }
    )*};
}

// SAFETY: the CPU backend keeps every promise, and this one claims less.
unsafe impl Backend for Emulated {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn create_stream(&self, priority: Priority) -> Result<RawStream> {
        self.host.create_stream(priority)
    }

    fn create_marker(&self, timed: bool) -> Result<RawMarker> {
        self.host.create_marker(timed)
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Option<*mut u8>> {
        self.host.allocate(kind, bytes)
    }

    forward! {
        destroy_stream(stream: RawStream);
        synchronize(stream: RawStream) -> Result<()>;
        destroy_marker(marker: RawMarker);
        record(marker: RawMarker, stream: RawStream) -> Result<()>;
        enqueue_wait(stream: RawStream, marker: RawMarker) -> Result<()>;
        is_reached(marker: RawMarker) -> Result<bool>;
        wait(marker: RawMarker) -> Result<()>;
        elapsed(start: RawMarker, end: RawMarker) -> Result<Duration>;
        free(kind: MemoryKind, ptr: *mut u8, bytes: usize);
        copy(stream: RawStream, transfer: &Transfer) -> Result<()>;
        fill(stream: RawStream, dst: *mut u8, pattern: &[u8], count: usize) -> Result<()>;
        enqueue_host(stream: RawStream, job: HostJob) -> Result<()>;
    }
}
