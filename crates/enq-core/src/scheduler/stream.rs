//! A stream, with the vendor state, memory and graphs that belong to it.

use std::sync::Arc;

use enq_backend::{MemoryKind, RawStream};

use super::kernel_words::{KernelMemory, KernelWords};
use super::{IssueContext, LaunchDesc, Replayer, Run, States};
use crate::device::IdleStream;
use crate::driver::{Driver, Object, Owner};
use crate::pool::{Block, Reuse};
use crate::{Device, Priority, Result, worker};

/// Scratch up to this size stays with the stream. A larger block goes back to the pool.
const KEPT_SCRATCH: usize = 4 << 20;

/// A stream of the driver, with what belongs to it. It outlives its scheduler in the device's pool.
/// Dropping it may block.
pub(crate) struct Stream {
    driver: Arc<Driver>,
    raw: RawStream,
    priority: Priority,
    pub(crate) states: States,
    /// On a capture stream, the states of each branch after the first.
    branch_states: Vec<States>,
    pub(crate) scratch: Scratch,
    /// It exists from the first generated kernel on.
    kernel_words: Option<KernelWords>,
    /// The last command of which [`Stream::announce_failure`] was told, or 0.
    last_failed: u64,
    /// Set once a batch has run on the stream.
    pub(super) replayer: Option<Box<dyn Replayer>>,
    pub(super) run: Run,
    /// Set if the stream was adopted from the program.
    owner: Option<Owner>,
}

pub(crate) struct Scratch(Option<Block>);

impl Stream {
    /// Creates a stream for a scheduler or, with `for_capture`, one on which graphs are captured.
    pub(crate) fn new(driver: &Arc<Driver>, priority: Priority, for_capture: bool) -> Result<Self> {
        let raw = driver.backend().create_stream(priority).map_err(|error| driver.note(error))?;
        driver.objects.add(Object::Stream);
        Ok(Self::over(driver, raw, priority, for_capture, None))
    }

    /// One of the idle streams of `device`, or else a new one.
    pub(super) fn take_from_pool(device: &Device, priority: Priority) -> Result<Self> {
        worker::refuse_if_forked()?;
        device.driver().check()?;
        device
            .take_idle_stream(priority)
            .map_or_else(|| Self::new(device.driver(), priority, false), Ok)
    }

    /// Gives the stream back to `device`. Its work has finished, or the device is lost and hands
    /// out no more memory.
    pub(super) fn return_to_pool(mut self, device: &Device) {
        self.replayer.iter_mut().for_each(|replayer| replayer.reset());
        self.last_failed = 0;
        self.kernel_words.take().into_iter().for_each(|words| words.release(device));
        if self.is_adopted() {
            // The job keeps the memory pools alive, in case the device is lost and the stream still runs.
            let device = device.clone();
            return worker::destroy(move || drop((self, device)));
        }
        device.keep_idle_stream(Box::new(self));
    }

    /// Wraps a stream of the program's, which stays a valid stream of `driver` until `owner` is
    /// dropped.
    pub(crate) fn adopt(driver: &Arc<Driver>, raw: RawStream, owner: Owner) -> Self {
        Self::over(driver, raw, Priority::Normal, false, Some(owner))
    }

    fn over(
        driver: &Arc<Driver>,
        raw: RawStream,
        priority: Priority,
        for_capture: bool,
        owner: Option<Owner>,
    ) -> Self {
        Self {
            driver: driver.clone(),
            raw,
            priority,
            states: States::new(for_capture),
            branch_states: Vec::new(),
            scratch: Scratch(None),
            kernel_words: None,
            last_failed: 0,
            replayer: None,
            run: Run::default(),
            owner,
        }
    }

    /// The states of the calls that are captured on `branch`. Branches run side by side, so they share none.
    pub(crate) fn branch_states(&mut self, branch: u8) -> &mut States {
        let Some(index) = usize::from(branch).checked_sub(1) else { return &mut self.states };
        if self.branch_states.len() <= index {
            self.branch_states.resize_with(index + 1, || States::new(true));
        }
        &mut self.branch_states[index]
    }

    /// The states of every branch.
    pub(crate) fn all_states(&mut self) -> impl Iterator<Item = &mut States> {
        std::iter::once(&mut self.states).chain(&mut self.branch_states)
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

    /// Waits for the stream's work, as far as that is possible on a device that may be lost.
    pub(super) fn synchronize_ignoring_errors(&self) {
        // SAFETY: the stream is this driver's.
        let _ = unsafe { self.driver.backend().synchronize(self.raw) };
    }

    /// The memory of generated kernels, with the scratch that `launch` needs.
    #[inline]
    pub(crate) fn kernel_memory(
        &mut self,
        issue: IssueContext<'_>,
        launch: &LaunchDesc,
    ) -> Result<KernelMemory> {
        self.branch_memory(issue, launch, 0)
    }

    /// [`Stream::kernel_memory`], for a kernel on one of a graph's 8 branches, which each have scratch
    /// of their own and count from a first command of their own.
    #[inline]
    pub(crate) fn branch_memory(
        &mut self,
        issue: IssueContext<'_>,
        launch: &LaunchDesc,
        branch: u8,
    ) -> Result<KernelMemory> {
        let words = match &mut self.kernel_words {
            Some(words) => words,
            none => none.insert(KernelWords::new(issue, self.last_failed)?),
        };
        words.memory(issue, branch, usize::from(launch.scratch_kib) << 10)
    }

    /// Tells the stream's later kernels that this command fails, as a kernel tells them of its own
    /// fault. Their loops then end, and do not spin on what it should have written.
    #[cold]
    pub(super) fn announce_failure(&mut self, issue: IssueContext<'_>) -> Result<()> {
        self.last_failed = issue.seq;
        self.kernel_words.as_ref().map_or(Ok(()), |words| words.announce_failure(issue, issue.seq))
    }
}

impl IdleStream for Stream {
    fn priority(&self) -> Priority {
        self.priority
    }
}

impl Scratch {
    /// The scratch of a call that asked for none.
    pub(crate) const NONE: *mut [u8] = std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), 0);

    #[inline(always)]
    pub(crate) fn lend(
        &mut self,
        issue: IssueContext<'_>,
        bytes: usize,
        call: impl FnOnce(*mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if bytes == 0 {
            return call(Self::NONE);
        }
        if let Some(small) = self.0.take_if(|block| block.size() < bytes) {
            issue.release(small);
        }
        // The block stays in `self` during the call, so that a panic does not free it while the
        // device uses it.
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
        let driver = self.driver.clone();
        self.all_states().for_each(|states| states.destroy(&driver));
        if let Some(owner) = self.owner.take() {
            return owner.release(&self.driver);
        }
        // SAFETY: the stream is this driver's, and `self` was its only owner.
        unsafe { self.driver.backend().destroy_stream(self.raw) };
        self.driver.objects.remove(Object::Stream);
    }
}

impl IssueContext<'_> {
    /// Device memory for this command and later ones of its stream.
    pub(crate) fn acquire(&self, bytes: usize) -> Result<Block> {
        let reuse = Reuse::Issuing(self.scheduler.timeline(), self.seq);
        self.device().acquire(MemoryKind::Device, bytes, reuse)
    }

    /// Returns device memory that this command, or an earlier one of its stream, used.
    pub(crate) fn release(&self, block: Block) {
        block.uses.record_any(self.scheduler.timeline(), self.seq, false);
        self.device().pool(MemoryKind::Device).release(block);
    }
}
