//! The owners of device and pinned memory, and a command's access to it.

mod access;
mod buffer;
mod pinned;

use std::mem::ManuallyDrop;

use enq_backend::{ALIGNMENT, MemoryKind};

pub(crate) use access::ResourceAccess;
pub use buffer::Buffer;
pub use pinned::PinnedBuffer;

use crate::driver::Owner;
use crate::order::LastUses;
use crate::pool::{Block, Reuse};
use crate::raw::Footprint;
use crate::{Device, Error, Result};

/// The size of `len` elements in bytes. Fails if `T` needs more alignment than allocations have.
pub(crate) fn bytes_of<T>(operation: &str, len: usize) -> Result<usize> {
    if align_of::<T>() > ALIGNMENT {
        let problem =
            format!("it is aligned to {} bytes; the most is {ALIGNMENT}", align_of::<T>());
        return Err(Error::invalid_argument(operation, "T", problem));
    }
    // A size that overflows is refused later, like any other allocation that cannot fit.
    Ok(len.saturating_mul(size_of::<T>()))
}

/// A block that is borrowed from its device's pool. Dropping it never waits. The block goes back
/// with the record of its uses, so its next owner is ordered behind them.
pub(crate) struct Memory {
    device: Device,
    kind: MemoryKind,
    block: ManuallyDrop<Block>,
    /// Set if the block was adopted from the program, and does not belong to the pool.
    owner: Option<Owner>,
}

impl Memory {
    pub(crate) fn new(
        device: &Device,
        kind: MemoryKind,
        bytes: usize,
        reuse: Reuse<'_>,
    ) -> Result<Self> {
        Ok(Self::over(device, kind, device.acquire(kind, bytes, reuse)?, bytes, None))
    }

    /// Memory of `device` that is valid until `owner` is dropped.
    pub(crate) fn adopt(device: &Device, ptr: *mut u8, bytes: usize, owner: Owner) -> Self {
        Self::over(device, MemoryKind::Device, Block::adopt(ptr, bytes), bytes, Some(owner))
    }

    fn over(
        device: &Device,
        kind: MemoryKind,
        mut block: Block,
        bytes: usize,
        owner: Option<Owner>,
    ) -> Self {
        let start = block.ptr().addr();
        block.contents.set_bounds(start..start + bytes);
        Self { device: device.clone(), kind, block: ManuallyDrop::new(block), owner }
    }

    /// Pinned memory that the host may write at once.
    pub(crate) fn pinned(device: &Device, bytes: usize) -> Result<Self> {
        Self::new(device, MemoryKind::Pinned, bytes, Reuse::Finished)
    }

    #[inline]
    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub(crate) fn ptr(&self) -> *mut u8 {
        self.block.ptr()
    }

    /// The bytes that were asked for, of which the block may have more.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.block.contents.len()
    }

    pub(crate) fn size(&self) -> usize {
        self.block.size()
    }

    #[inline]
    pub(crate) fn uses(&self) -> &LastUses {
        &self.block.uses
    }

    /// Whether host code can address it.
    #[inline]
    pub(crate) fn is_on_host(&self) -> bool {
        self.kind == MemoryKind::Pinned || self.device.has_host_memory()
    }

    #[inline(always)]
    pub(crate) fn access(
        &self,
        footprint: Footprint,
        is_whole: bool,
        writes: bool,
    ) -> ResourceAccess<'_> {
        let (device, uses, contents) = (&self.device, self.uses(), Some(&self.block.contents));
        ResourceAccess { device, uses, contents, footprint, is_whole, writes, overwrites: false }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if crate::worker::is_forked() {
            return std::mem::forget(self.owner.take());
        }
        // SAFETY: the field is not used again.
        let mut block = unsafe { ManuallyDrop::take(&mut self.block) };
        // The program can still see adopted memory. Under loom the models would branch at each drop.
        if self.owner.is_none() && self.kind == MemoryKind::Device && !cfg!(loom) {
            let addresses = block.contents.all().hull();
            block.uses.note_drop(addresses);
        }
        match self.owner.take() {
            None => self.device.pool(self.kind).release(block),
            Some(owner) => self.device.destroy_after(block.uses.pending(true), |driver| {
                driver.count_free();
                owner.release(driver);
            }),
        }
    }
}
