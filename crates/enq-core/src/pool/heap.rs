//! The backend's allocations, counted against a limit and cut into blocks.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use enq_backend::MemoryKind;

use crate::Result;
use crate::contents::Contents;
use crate::driver::Driver;
use crate::order::LastUses;
use crate::sync::{AtomicUsize, Ordering};

pub(super) struct Heap {
    pub(super) driver: Arc<Driver>,
    pub(super) kind: MemoryKind,
    pub(super) reserved: AtomicUsize,
    pub(super) allocations: AtomicUsize,
    pub(super) peak: AtomicUsize,
    pub(super) limit: AtomicUsize,
}

/// A piece of one of the backend's allocations.
///
/// Dropping the last piece frees the allocation, which may block. So a block is dropped only once
/// its uses have finished, and otherwise goes back to its pool.
pub(crate) struct Block {
    /// The address, whose provenance has been exposed.
    address: usize,
    /// It has hundreds of bytes, which each move of a block or of a buffer would otherwise copy.
    record: Box<BlockRecord>,
}

/// Where a block comes from, and what commands have done with it.
pub(crate) struct BlockRecord {
    /// `None` if the memory is adopted.
    slab: Option<Arc<Slab>>,
    size: usize,
    pub(crate) uses: LastUses,
    pub(crate) contents: Contents,
}

impl Deref for Block {
    type Target = BlockRecord;

    #[inline(always)]
    fn deref(&self) -> &BlockRecord {
        &self.record
    }
}

impl DerefMut for Block {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut BlockRecord {
        &mut self.record
    }
}

struct Slab {
    heap: Arc<Heap>,
    ptr: *mut u8,
    bytes: usize,
}

// SAFETY: a slab only owns its allocation, which any thread may free; it never reads or writes it.
unsafe impl Send for Slab {}
// SAFETY: as above.
unsafe impl Sync for Slab {}

impl Heap {
    /// Makes one allocation and cuts it into `count` blocks of `size` bytes. The result is empty if
    /// there is no room.
    pub(super) fn allocate(self: &Arc<Self>, size: usize, count: usize) -> Result<Vec<Block>> {
        let bytes = size * count;
        let limit = self.limit.load(Ordering::Relaxed);
        let grow = |reserved: usize| reserved.checked_add(bytes).filter(|&total| total <= limit);
        let Ok(before) = self.reserved.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow)
        else {
            return Ok(Vec::new());
        };
        let allocated = self.driver.backend().allocate(self.kind, bytes);
        let Ok(Some(ptr)) = allocated else {
            self.reserved.fetch_sub(bytes, Ordering::Relaxed);
            return allocated.map(|_| Vec::new()).map_err(|error| self.driver.note(error));
        };
        self.allocations.fetch_add(1, Ordering::Relaxed);
        self.peak.fetch_max(before + bytes, Ordering::Relaxed);
        let slab = Arc::new(Slab { heap: self.clone(), ptr, bytes });
        let start = ptr.expose_provenance();
        let block = |i| Block::new(Some(slab.clone()), start + i * size, size);
        Ok((0..count).map(block).collect())
    }
}

impl Block {
    /// Memory that the program allocated. It never goes to a pool.
    pub(crate) fn adopt(ptr: *mut u8, size: usize) -> Self {
        Self::new(None, ptr.expose_provenance(), size)
    }

    fn new(slab: Option<Arc<Slab>>, address: usize, size: usize) -> Self {
        let (uses, contents) = Default::default();
        Self { address, record: Box::new(BlockRecord { slab, size, uses, contents }) }
    }

    #[inline]
    pub(crate) fn ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }
}

/// Splits `blocks` into those that make up whole allocations, and the rest. Dropping one of the
/// rest would free nothing, and its memory would be unusable until its neighbours were dropped too.
pub(super) fn whole_allocations(blocks: Vec<Block>) -> (Vec<Block>, Vec<Block>) {
    let mut found = BTreeMap::<_, usize>::new();
    for block in &blocks {
        block.slab.iter().for_each(|slab| *found.entry(slab.ptr).or_default() += block.size);
    }
    let is_whole = |slab: &Arc<Slab>| found.get(&slab.ptr) == Some(&slab.bytes);
    blocks.into_iter().partition(|block| block.slab.iter().all(is_whole))
}

impl Drop for Slab {
    fn drop(&mut self) {
        self.heap.driver.count_free();
        // SAFETY: the allocation is this backend's, and each of its blocks was dropped only after
        // its uses had finished.
        unsafe { self.heap.driver.backend().free(self.heap.kind, self.ptr, self.bytes) };
        self.heap.reserved.fetch_sub(self.bytes, Ordering::Relaxed);
        self.heap.allocations.fetch_sub(1, Ordering::Relaxed);
    }
}
