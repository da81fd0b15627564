//! The memory through which a stream's generated kernels report faults, and find their numbers and scratch.

use enq_backend::MemoryKind;

use super::IssueContext;
use super::kernel_scratch::KernelScratch;
use crate::memory::Memory;
use crate::pool::Reuse;
use crate::timeline::{FAULT_RECORD_BYTES, FAULT_SLOTS, failure_rank};
use crate::{Device, Result};

/// The most branches of a graph, whose kernels may run side by side.
pub(crate) const BRANCHES: usize = 8;
const _: () = assert!(super::gather::MAX_RUN_LENGTH <= FAULT_SLOTS as u64);

// The layout of `enq_stream_words`, in `enq-kernel`'s `prelude/base.h`.
const BRANCH_BYTES: usize = 16;
const SCRATCH_ADDRESS_OFFSET: usize = 8;
const FAILURE_OFFSET: usize = BRANCHES * BRANCH_BYTES;
const WORDS_BYTES: usize = FAILURE_OFFSET + (4 + FAULT_SLOTS) * size_of::<u64>();
/// A kernel is given the address of its branch's words, and rounds that down to find the others.
const WORDS_ALIGNMENT: usize = BRANCHES * BRANCH_BYTES;

/// The addresses in a generated kernel's header.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct KernelMemory {
    /// The fault record, in pinned memory.
    record: usize,
    /// The words of the kernel's branch, in device memory.
    branch: usize,
}

/// What is behind [`KernelMemory`]. It holds command numbers, so each scheduler has its own.
pub(super) struct KernelWords {
    record: Memory,
    words: Memory,
    scratch: [KernelScratch; BRANCHES],
}

impl KernelWords {
    /// `last_failed` is the last command that is known to fail, or 0.
    #[cold]
    pub(super) fn new(issue: IssueContext<'_>, last_failed: u64) -> Result<Self> {
        let (device, timeline) = (issue.device(), issue.scheduler.timeline());
        let (reuse, bytes) = (Reuse::Issuing(timeline, issue.seq), WORDS_BYTES + WORDS_ALIGNMENT);
        let record = Memory::pinned(device, FAULT_RECORD_BYTES)?;
        let words = Memory::new(device, MemoryKind::Device, bytes, reuse)?;
        // SAFETY: `words` belongs to this stream, and has that many bytes.
        issue.call(|backend| unsafe { backend.fill(issue.stream, words.ptr(), &[0], bytes) })?;
        let own = Self { record, words, scratch: Default::default() };
        if last_failed > 0 {
            own.announce_failure(issue, last_failed)?;
        }
        // SAFETY: no work is using the record, and the stream keeps it until the scheduler's last
        // command is settled.
        unsafe { timeline.watch_faults(own.record.ptr()) };
        Ok(own)
    }

    /// The address of the word at `offset`.
    #[inline]
    fn at(&self, offset: usize) -> *mut u8 {
        self.words.ptr().map_addr(|start| start.next_multiple_of(WORDS_ALIGNMENT) + offset)
    }

    /// The memory of a kernel on `branch` that needs `scratch_bytes`.
    #[inline]
    pub(super) fn memory(
        &mut self,
        issue: IssueContext<'_>,
        branch: u8,
        scratch_bytes: usize,
    ) -> Result<KernelMemory> {
        debug_assert!(usize::from(branch) < BRANCHES);
        let branch = usize::from(branch) % BRANCHES;
        let words = self.at(branch * BRANCH_BYTES);
        if scratch_bytes > self.scratch[branch].bytes {
            let address = words.wrapping_add(SCRATCH_ADDRESS_OFFSET);
            // SAFETY: it is one of this stream's words.
            unsafe { self.scratch[branch].grow(issue, scratch_bytes, address) }?;
        }
        let [record, branch] = [self.record.ptr(), words].map(|ptr| ptr.expose_provenance());
        Ok(KernelMemory { record, branch })
    }

    /// Tells the kernels that are issued from now on that the command `seq` fails.
    pub(super) fn announce_failure(&self, issue: IssueContext<'_>, seq: u64) -> Result<()> {
        let (word, rank) = (self.at(FAILURE_OFFSET), failure_rank(seq).to_ne_bytes());
        // SAFETY: it is an aligned word of this size, which belongs to this stream.
        issue.call(|backend| unsafe { backend.fill(issue.stream, word, &rank, 1) })
    }

    /// Gives the memory back, for a stream whose work has finished.
    pub(super) fn release(self, device: &Device) {
        self.scratch.into_iter().for_each(|scratch| scratch.release(device));
    }
}
