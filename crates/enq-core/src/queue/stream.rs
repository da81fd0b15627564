//! A stream, with the vendor state, memory and graphs that belong to it.

use std::sync::Arc;

use enq_backend::{MemoryKind, RawStream};

use super::{Issue, States};
use crate::batch::Replayer;
use crate::census::Object;
use crate::driver::Driver;
use crate::foreign::Owner;
use crate::memory::{Block, Memory, Reuse};
use crate::{Priority, Result};

/// Scratch up to this size stays with the stream. A larger block goes back to the pool.
const KEPT_SCRATCH: usize = 4 << 20;
/// The device's part of [`KernelMemory`].
const KERNEL_WORDS_BYTES: usize = 24;

/// Dropping it may block.
pub(crate) struct Stream {
    driver: Arc<Driver>,
    raw: RawStream,
    priority: Priority,
    pub(crate) states: States,
    pub(crate) scratch: Scratch,
    /// The record and the words of [`KernelMemory`].
    kernel_memory: Option<[Memory; 2]>,
    /// There once a batch has run on it.
    pub(crate) replayer: Option<Box<Replayer>>,
    /// There if the stream is the program's.
    owner: Option<Owner>,
}

/// What the generated kernels of one lane report through. Its numbers are that lane's.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct KernelMemory {
    /// Pinned: see [`Fault`](crate::timeline::Fault).
    record: usize,
    /// Device memory that starts as zeros.
    words: usize,
}

pub(crate) struct Scratch(Option<Block>);

impl Stream {
    /// One for a lane or, if it is `apart`, one on which a lane's graphs are captured.
    pub(crate) fn new(driver: &Arc<Driver>, priority: Priority, apart: bool) -> Result<Self> {
        let raw = driver.backend().create_stream(priority).map_err(|error| driver.note(error))?;
        driver.census.add(Object::Stream);
        Ok(Self::over(driver, raw, priority, apart, None))
    }

    /// The program's own, which is a stream of `driver` until `owner` is dropped.
    pub(crate) fn adopt(driver: &Arc<Driver>, raw: RawStream, owner: Owner) -> Self {
        Self::over(driver, raw, Priority::Normal, false, Some(owner))
    }

    fn over(
        driver: &Arc<Driver>,
        raw: RawStream,
        priority: Priority,
        apart: bool,
        owner: Option<Owner>,
    ) -> Self {
        Self {
            driver: driver.clone(),
            raw,
            priority,
            states: States::new(apart),
            scratch: Scratch(None),
            kernel_memory: None,
            replayer: None,
            owner,
        }
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.owner.is_some()
    }

    #[inline]
    pub(crate) fn raw(&self) -> RawStream {
        self.raw
    }

    pub(crate) fn priority(&self) -> Priority {
        self.priority
    }

    /// Waits for the stream as well as a device that may be lost allows.
    pub(super) fn drain(&self) {
        // SAFETY: the stream is this driver's.
        let _ = unsafe { self.driver.backend().synchronize(self.raw) };
    }

    #[inline]
    pub(crate) fn kernel_memory(&mut self, issue: Issue<'_>) -> Result<KernelMemory> {
        let [record, words] = match &self.kernel_memory {
            Some(memory) => memory,
            None => self.kernel_memory.insert(new_kernel_memory(issue)?),
        };
        let [record, words] = [record, words].map(|memory| memory.ptr().expose_provenance());
        Ok(KernelMemory { record, words })
    }

    /// Its lane has finished, or the device is lost and hands out no more memory.
    pub(crate) fn leave_lane(&mut self) {
        self.replayer.iter_mut().for_each(|replayer| replayer.leave_lane());
        self.kernel_memory = None;
    }
}

#[cold]
fn new_kernel_memory(issue: Issue<'_>) -> Result<[Memory; 2]> {
    let (device, timeline) = (issue.device(), issue.lane.timeline());
    let record = Memory::pinned(device, 24)?;
    let reuse = Reuse::Issuing(timeline, issue.seq);
    let words = Memory::new(device, MemoryKind::Device, KERNEL_WORDS_BYTES, reuse)?;
    // SAFETY: the words are this stream's. The stream keeps the record until its lane has been
    // settled for good, and no work is using it.
    unsafe {
        issue.call(|backend| backend.fill(issue.stream, words.ptr(), &[0], KERNEL_WORDS_BYTES))?;
        timeline.watch_faults(record.ptr());
    }
    Ok([record, words])
}

impl Scratch {
    /// What a call gets that asked for none.
    pub(crate) const NONE: *mut [u8] = std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), 0);

    #[inline(always)]
    pub(crate) fn lend(
        &mut self,
        issue: Issue<'_>,
        bytes: usize,
        call: impl FnOnce(*mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if bytes == 0 {
            return call(Self::NONE);
        }
        if let Some(small) = self.0.take_if(|block| block.size() < bytes) {
            issue.release(small);
        }
        // It stays in `self` during the call, so a panic does not free it under the device.
        let block = match &self.0 {
            Some(block) => block,
            None => self.0.insert(issue.acquire(bytes)?),
        };
        let outcome = call(std::ptr::slice_from_raw_parts_mut(block.ptr(), bytes));
        if let Some(large) = self.0.take_if(|block| block.size() > KEPT_SCRATCH) {
            issue.release(large);
        }
        outcome
    }
}

/// Only a stream whose work has finished is dropped.
impl Drop for Stream {
    fn drop(&mut self) {
        self.states.destroy(&self.driver);
        if let Some(owner) = self.owner.take() {
            return owner.release(&self.driver);
        }
        // SAFETY: the stream is this driver's, and `self` was its only owner.
        unsafe { self.driver.backend().destroy_stream(self.raw) };
        self.driver.census.remove(Object::Stream);
    }
}

impl Issue<'_> {
    /// Device memory for this command and later ones of its stream.
    pub(crate) fn acquire(&self, bytes: usize) -> Result<Block> {
        let reuse = Reuse::Issuing(self.lane.timeline(), self.seq);
        self.device().acquire(MemoryKind::Device, bytes, reuse)
    }

    /// Returns device memory that this command, or an earlier one of its stream, used.
    pub(crate) fn release(&self, block: Block) {
        block.uses.record_any(self.lane.timeline(), self.seq, false);
        self.device().pool(MemoryKind::Device).release(block);
    }
}
