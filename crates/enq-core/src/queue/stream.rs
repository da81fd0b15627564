//! A stream, with the vendor state and scratch memory that belong to it.

use std::any::Any;
use std::sync::Arc;

use enq_backend::{MemoryKind, RawStream};

use super::Issue;
use crate::driver::Driver;
use crate::memory::{Block, Memory, Reuse};
use crate::op::{InitContext, State};
use crate::scope::contain;
use crate::{Error, Priority, Result, worker};

/// The most states that a stream keeps. The one that was used longest ago makes room.
const STATES: usize = 64;
/// Scratch up to this size stays with the stream. A larger block goes back to the pool.
const KEPT_SCRATCH: usize = 4 << 20;

/// Dropping it may block.
pub(crate) struct Stream {
    driver: Arc<Driver>,
    raw: RawStream,
    priority: Priority,
    /// The most recently used last.
    states: Vec<Entry>,
    scratch: Option<Block>,
    kernel_memory: Option<KernelMemory>,
}

/// What the generated kernels of one lane report through. Its numbers are that lane's.
struct KernelMemory {
    record: Memory,
    words: Memory,
}

struct Entry {
    /// An `(S::Key, S)`.
    keyed: Box<dyn Any + Send>,
    /// Dropped after the state, which may refer to them.
    workspaces: Vec<Block>,
}

impl Stream {
    pub(crate) fn new(driver: &Arc<Driver>, priority: Priority) -> Result<Self> {
        let raw = driver.backend().create_stream(priority).map_err(|error| driver.note(error))?;
        Ok(Self {
            driver: driver.clone(),
            raw,
            priority,
            states: Vec::new(),
            scratch: None,
            kernel_memory: None,
        })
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

    /// The addresses of the lane's fault record, and of two words of device memory.
    #[inline]
    pub(crate) fn kernel_memory(&mut self, issue: Issue<'_>) -> Result<(usize, usize)> {
        let KernelMemory { record, words } = match &self.kernel_memory {
            Some(memory) => memory,
            None => self.kernel_memory.insert(KernelMemory::new(issue)?),
        };
        Ok((record.ptr().expose_provenance(), words.ptr().expose_provenance()))
    }

    /// Its lane has finished, or the device is lost and hands out no more memory.
    pub(crate) fn leave_lane(&mut self) {
        self.kernel_memory = None;
    }

    /// Runs `call` with the state for `key`, and with as much scratch as `scratch` asks for.
    #[inline(always)]
    pub(crate) fn with_state<S: State>(
        &mut self,
        issue: Issue<'_>,
        key: S::Key,
        scratch: impl FnOnce(&mut S) -> Result<usize>,
        call: impl FnOnce(&mut S, *mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if !self.states.last().is_some_and(|entry| entry.is::<S>(key)) {
            self.bring_forward::<S>(issue, key)?;
        }
        let keyed =
            self.states.last_mut().and_then(|entry| entry.keyed.downcast_mut::<(S::Key, S)>());
        let (_, state) = keyed.ok_or_else(|| Error::panicked("a stream lost its state"))?;

        let bytes = scratch(state)?;
        if bytes == 0 {
            return call(state, std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), 0));
        }
        if let Some(small) = self.scratch.take_if(|block| block.size() < bytes) {
            issue.release(small);
        }
        // It stays in `self` during the call, so a panic does not free it under the device.
        let block = match &self.scratch {
            Some(block) => block,
            None => self.scratch.insert(issue.acquire(bytes)?),
        };
        let outcome = call(state, std::ptr::slice_from_raw_parts_mut(block.ptr(), bytes));
        if let Some(large) = self.scratch.take_if(|block| block.size() > KEPT_SCRATCH) {
            issue.release(large);
        }
        outcome
    }

    #[inline(never)]
    fn bring_forward<S: State>(&mut self, issue: Issue<'_>, key: S::Key) -> Result<()> {
        match self.states.iter().rposition(|entry| entry.is::<S>(key)) {
            Some(index) => self.states[index..].rotate_left(1),
            None => self.init::<S>(issue, key)?,
        }
        Ok(())
    }

    #[cold]
    fn init<S: State>(&mut self, issue: Issue<'_>, key: S::Key) -> Result<()> {
        let mut cx = InitContext::new(issue);
        let state = S::init(&mut cx, &key);
        worker::run_before_library_teardown::<S>();
        let keyed = Box::new((key, state?));
        self.states.push(Entry { keyed, workspaces: cx.take_workspaces() });
        if self.states.len() > STATES {
            let oldest = self.states.remove(0);
            let last_use = issue.lane.timeline().point(issue.seq - 1, 0);
            issue.device().destroy_after([last_use], move |driver| oldest.destroy(driver));
        }
        Ok(())
    }
}

impl KernelMemory {
    #[cold]
    fn new(issue: Issue<'_>) -> Result<Self> {
        let (device, timeline) = (issue.device(), issue.lane.timeline());
        let record = Memory::pinned(device, 24)?;
        let words =
            Memory::new(device, MemoryKind::Device, 16, Reuse::Issuing(timeline, issue.seq))?;
        // SAFETY: the words are this stream's. The stream keeps the record until its lane has been
        // settled for good, and no work is using it.
        unsafe {
            issue.call(|backend| backend.fill(issue.stream, words.ptr(), &[0], 16))?;
            timeline.watch_faults(record.ptr());
        }
        Ok(Self { record, words })
    }
}

impl Entry {
    #[inline]
    fn is<S: State>(&self, key: S::Key) -> bool {
        self.keyed.downcast_ref::<(S::Key, S)>().is_some_and(|(own, _)| *own == key)
    }

    fn destroy(self, driver: &Driver) {
        // If the device cannot be bound, the vendor's destructor fails too, which is all it can do.
        let _ = driver.backend().bind();
        contain(|| drop(self.keyed));
        drop(self.workspaces);
    }
}

/// Only a stream whose work has finished is dropped.
impl Drop for Stream {
    fn drop(&mut self) {
        self.states.drain(..).rev().for_each(|entry| entry.destroy(&self.driver));
        // SAFETY: the stream is this driver's, and `self` was its only owner.
        unsafe { self.driver.backend().destroy_stream(self.raw) };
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
