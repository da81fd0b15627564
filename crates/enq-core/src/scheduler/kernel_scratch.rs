//! Device memory in which the work-groups of a generated kernel leave partial results for each other.
//!
//! The kernels of one branch run one after another, so they share one block, which only grows. They find its
//! address in the branch's words on the device, so a graph stays valid when the block is replaced.

use enq_backend::MemoryKind;

use super::IssueContext;
use crate::pool::Block;
use crate::{Device, Result};

/// The scratch memory of the generated kernels on one branch of a stream's graphs. Other kernels use the first's.
#[derive(Default)]
pub(super) struct KernelScratch {
    block: Option<Block>,
    /// The bytes that kernels can use: 0 until they have been given the block's address.
    pub(super) bytes: usize,
}

impl KernelScratch {
    /// Makes `bytes` available to this command and later ones, as zeros, and stores their address.
    ///
    /// # Safety
    /// - `address` is an aligned word of device memory that belongs to the stream of `issue`.
    #[cold]
    pub(super) unsafe fn grow(
        &mut self,
        issue: IssueContext<'_>,
        bytes: usize,
        address: *mut u8,
    ) -> Result<()> {
        // After a failure, graphs must still find the old block.
        let block = issue.acquire(bytes)?;
        let start = (block.ptr().expose_provenance() as u64).to_ne_bytes();
        // SAFETY: the block has that many bytes, and belongs to this stream. The rest is the caller's promise.
        let told = issue.call(|backend| unsafe {
            backend.fill(issue.stream, block.ptr(), &[0], bytes)?;
            backend.fill(issue.stream, address, &start, 1)
        });
        let unused = if told.is_ok() { self.block.replace(block) } else { Some(block) };
        unused.into_iter().for_each(|block| issue.release(block));
        told.inspect(|()| self.bytes = bytes)
    }

    /// Gives the block back, for a stream whose work has finished.
    pub(super) fn release(self, device: &Device) {
        self.block.into_iter().for_each(|block| device.pool(MemoryKind::Device).release(block));
    }
}
