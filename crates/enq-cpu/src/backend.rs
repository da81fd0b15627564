//! The [`Backend`] trait, over streams of host jobs.

use std::num::NonZero;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use enq_backend::{
    Backend, BackendId, DeviceId, DeviceInfo, Guarantee, HostJob, LaunchLimits, MemoryKind,
    Priority, RawFunction, RawMarker, RawStream, Result, SHORT_WORK_BYTES, Transfer,
};
use rayon::prelude::*;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::memory;
use crate::priority::Priorities;
use crate::stream::{Job, Position, Stream};

/// The longest that a job is delayed while one of a higher priority runs.
const MAX_DELAY: Duration = Duration::from_millis(2);

pub(crate) struct CpuBackend {
    priorities: Arc<Priorities>,
}

/// What a [`RawMarker`] points to, in a box. A [`RawStream`] points to a boxed `Arc<Stream>`.
struct Marker {
    position: Option<Position>,
    /// When the stream reached the marker. Only a timed marker has this.
    time: Option<Arc<OnceLock<Instant>>>,
}

static INFO: LazyLock<DeviceInfo> = LazyLock::new(|| {
    let refresh = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system =
        System::new_with_specifics(refresh.with_memory(MemoryRefreshKind::nothing().with_ram()));
    let name = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|name| !name.is_empty());
    // If the system reports no memory size, the allocator is the only limit.
    let sizes =
        [Some(system.total_memory()), system.cgroup_limits().map(|limits| limits.total_memory)];
    let memory = sizes.into_iter().flatten().filter(|&bytes| bytes > 0).min();
    let memory = memory.and_then(|bytes| usize::try_from(bytes).ok()).unwrap_or(usize::MAX);

    let mut limits = LaunchLimits::default();
    (limits.groups, limits.group_size, limits.local_bytes) = ([u32::MAX; 3], [1024; 3], 1 << 20);
    let mut info =
        DeviceInfo::new(DeviceId::sole(BackendId::CPU), name.unwrap_or("CPU").into(), memory);
    info.architecture = std::env::consts::ARCH.into();
    info.compute_units =
        std::thread::available_parallelism().map_or(1, NonZero::get).try_into().unwrap_or(u32::MAX);
    (info.host_memory, info.native_commands, info.priorities) = (true, true, true);
    info.default_path = crate::DEFAULT_PATH;
    info.launch_limits = Some(limits);
    // A work-group keeps its thread, but its work-items take turns only at barriers.
    info.progress.work_groups = Guarantee::Parallel;
    info.progress.resident_work_groups = Guarantee::Concurrent;
    info.progress.root_barrier = true;
    info
});

impl CpuBackend {
    pub(crate) fn new() -> Self {
        Self { priorities: Arc::new(Priorities::new(MAX_DELAY)) }
    }

    /// Enqueues a copy or a fill of so many `bytes`, or runs a short one at once if the stream is idle.
    ///
    /// # Safety
    /// - As for [`Backend::enqueue_host`].
    unsafe fn transfer(
        &self,
        on: RawStream,
        bytes: usize,
        job: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let stream = unsafe { stream(on) };
        if bytes <= SHORT_WORK_BYTES && stream.is_idle() {
            job();
            return Ok(());
        }
        stream.enqueue(Job::Work(Box::new(job)))
    }
}

/// # Safety
/// - `raw` is a live stream of this backend, for all of `'a`.
unsafe fn stream<'a>(raw: RawStream) -> &'a Arc<Stream> {
    // SAFETY: the caller's promise.
    unsafe { &*raw.0.cast() }
}

/// # Safety
/// - For all of `'a`, `raw` is a live marker of this backend, and no thread records it.
unsafe fn marker<'a>(raw: RawMarker) -> &'a Marker {
    // SAFETY: the caller's promise.
    unsafe { &*raw.0.cast() }
}

// SAFETY: one thread runs a stream's jobs in order, and counts each under the lock that every
// waiter takes, which makes its writes visible to them. Any other thread runs a job only once it
// has seen under that lock that the stream is idle.
unsafe impl Backend for CpuBackend {
    fn info(&self) -> &DeviceInfo {
        &INFO
    }

    fn create_stream(&self, priority: Priority) -> Result<RawStream> {
        Ok(RawStream(
            Box::into_raw(Box::new(Stream::new(priority, self.priorities.clone()))).cast(),
        ))
    }

    unsafe fn destroy_stream(&self, raw: RawStream) {
        // SAFETY: `create_stream` boxed it, and it is not used again.
        unsafe { Box::from_raw(raw.0.cast::<Arc<Stream>>()) }.close();
    }

    unsafe fn synchronize(&self, raw: RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream(raw) }.end().wait();
        Ok(())
    }

    fn create_marker(&self, timed: bool) -> Result<RawMarker> {
        let marker = Marker { position: None, time: timed.then(Arc::default) };
        Ok(RawMarker(Box::into_raw(Box::new(marker)).cast()))
    }

    unsafe fn destroy_marker(&self, raw: RawMarker) {
        // SAFETY: `create_marker` boxed it, and it is not used again.
        drop(unsafe { Box::from_raw(raw.0.cast::<Marker>()) });
    }

    unsafe fn record(&self, raw: RawMarker, on: RawStream) -> Result<()> {
        // SAFETY: both are ours, and no other thread is using the marker.
        let (marker, stream) = unsafe { (&mut *raw.0.cast::<Marker>(), stream(on)) };
        if let Some(time) = &mut marker.time {
            *time = Arc::default();
            let time = time.clone();
            stream.enqueue(Job::Work(Box::new(move || _ = time.set(Instant::now()))))?;
        }
        marker.position = Some(stream.end());
        Ok(())
    }

    unsafe fn enqueue_wait(&self, on: RawStream, raw: RawMarker) -> Result<()> {
        // SAFETY: the caller's promise.
        let (marker, stream) = unsafe { (marker(raw), stream(on)) };
        let ahead = marker.position.as_ref().filter(|position| !position.is_reached());
        ahead.map_or(Ok(()), |position| stream.enqueue(Job::Wait(position.clone())))
    }

    unsafe fn is_reached(&self, raw: RawMarker) -> Result<bool> {
        // SAFETY: the caller's promise.
        Ok(unsafe { marker(raw) }.position.as_ref().is_none_or(Position::is_reached))
    }

    unsafe fn wait(&self, raw: RawMarker) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { marker(raw) }.position.iter().for_each(Position::wait);
        Ok(())
    }

    unsafe fn elapsed(&self, start: RawMarker, end: RawMarker) -> Result<Duration> {
        // SAFETY: the caller's promise.
        let time = |raw| unsafe { marker(raw) }.time.as_ref()?.get().copied();
        Ok(time(start).zip(time(end)).map_or(Duration::ZERO, |(start, end)| end - start))
    }

    fn allocate(&self, _: MemoryKind, bytes: usize) -> Result<Option<*mut u8>> {
        Ok(memory::allocate(bytes))
    }

    unsafe fn free(&self, _: MemoryKind, ptr: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { memory::free(ptr, bytes) };
    }

    unsafe fn copy(&self, on: RawStream, transfer: &Transfer) -> Result<()> {
        let transfer = *transfer;
        // SAFETY: the caller keeps and orders both sides until the stream has run the job.
        unsafe { self.transfer(on, transfer.width * transfer.rows, move || memory::copy(transfer)) }
    }

    unsafe fn fill(&self, on: RawStream, dst: *mut u8, pattern: &[u8], count: usize) -> Result<()> {
        let (range, pattern) =
            (Transfer::contiguous(dst, dst, pattern.len() * count), pattern.to_vec());
        let job = move || {
            let Transfer { dst, width, .. } = { range };
            // SAFETY: the caller keeps and orders the range until the stream has run the job.
            memory::fill(unsafe { std::slice::from_raw_parts_mut(dst, width) }, &pattern);
        };
        // SAFETY: the caller's promise, and a fill does not panic.
        unsafe { self.transfer(on, range.width, job) }
    }

    /// Each resident group gets a thread. With at most two for each core, one that spins is still
    /// descheduled soon enough.
    unsafe fn resident_groups(&self, _: Option<RawFunction>, _: u32, _: u32) -> Result<u32> {
        Ok(INFO.compute_units.saturating_mul(2))
    }

    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        crate::on_compute_pool(|| (0..count).into_par_iter().with_max_len(1).for_each(work));
    }

    unsafe fn is_idle(&self, on: RawStream) -> bool {
        // SAFETY: the caller's promise.
        unsafe { stream(on) }.is_idle()
    }

    unsafe fn enqueue_host(&self, on: RawStream, job: HostJob) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream(on) }.enqueue(Job::Work(job))
    }
}
