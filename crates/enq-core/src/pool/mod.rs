//! A stream-ordered memory pool. A returned block can be reused at once by the stream that used it,
//! and by other streams when its last command has finished. Taking or returning a block does not
//! wait, unless memory has run out.

mod free;
mod heap;

use std::collections::VecDeque;
use std::sync::Arc;

use enq_backend::{ALIGNMENT, MemoryKind};

use self::free::{FreeBlocks, is_held};
pub(crate) use self::heap::Block;
use self::heap::{Heap, whole_allocations};
use crate::driver::Driver;
use crate::scope::Scope;
use crate::sync::{AtomicBool, AtomicUsize, Mutex, Ordering};
use crate::timeline::{SyncPoint, Timeline};
use crate::{Error, Result, worker};

/// How many of the most recently returned blocks of a size are searched for a usable one.
const SEARCH_DEPTH: usize = 64;
/// The same inside a batch.
const BATCH_SEARCH_DEPTH: usize = 1024;
/// Pinning is slow, so small pinned blocks are cut from allocations of about this size.
const SLAB_BYTES: usize = 256 << 10;
/// Once a device has this many allocations, its small blocks are cut from slabs too. Until then
/// each block is an allocation of its own, so that a memory checker knows its bounds.
const MAX_SEPARATE_ALLOCATIONS: usize = 4096;
/// When the pinned pool grows while more than this many bytes of it are unused, it frees the unused
/// ones.
const PINNED_CACHE: usize = 512 << 20;

/// Who will use a new block first. That decides which returned blocks it can be.
#[derive(Clone, Copy)]
pub(crate) enum Reuse<'a> {
    /// The host will touch the block at once, so all its earlier uses must have finished.
    Finished,
    /// Commands that are submitted from now on will use the block, starting with a write on this
    /// stream.
    Submitting(&'a Arc<Timeline>),
    /// As `Submitting`, inside a batch, which should get the same addresses each time that it runs.
    Batching(&'a Arc<Timeline>),
    /// This command, which is being issued, will use the block. Later commands of its stream may be
    /// held, and may use blocks that are already back in the pool, so those are ruled out.
    Issuing(&'a Arc<Timeline>, u64),
}

/// How much memory of one kind enq holds, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Taken from the driver: what is in use, and what is kept for reuse.
    pub reserved: usize,
    /// Held by live buffers, transfers and workspaces.
    pub in_use: usize,
    /// The most that was ever reserved.
    pub peak: usize,
    /// The most that may be reserved.
    pub limit: usize,
}

pub(crate) struct Pool {
    heap: Arc<Heap>,
    free: Mutex<FreeBlocks>,
    /// Locked while a trim has taken blocks out of `free`, so that no other thread counts them as
    /// in use and gives up.
    trimming: Mutex<()>,
    shrinking: AtomicBool,
}

impl Pool {
    pub(crate) fn new(driver: &Arc<Driver>, kind: MemoryKind, limit: usize) -> Arc<Self> {
        let [reserved, allocations, peak, limit] = [0, 0, 0, limit].map(AtomicUsize::new);
        let heap = Heap { driver: driver.clone(), kind, reserved, allocations, peak, limit };
        Arc::new(Self {
            heap: Arc::new(heap),
            free: Mutex::default(),
            trimming: Mutex::default(),
            shrinking: AtomicBool::new(false),
        })
    }

    /// A block of at least `bytes` bytes. If memory is short, this first calls `reclaim` to release
    /// more, and only then waits for the commands of dropped buffers.
    #[inline]
    pub(crate) fn acquire(
        self: &Arc<Self>,
        bytes: usize,
        reuse: Reuse<'_>,
        reclaim: impl FnOnce(),
    ) -> Result<Block> {
        self.heap.driver.check()?;
        if bytes > self.limit().min(isize::MAX.unsigned_abs() / 2) {
            return Err(self.exhausted(bytes));
        }
        match self.reuse(class_of(bytes), reuse) {
            Some(block) => Ok(block),
            None => self.acquire_new(bytes, reuse, reclaim),
        }
    }

    /// As [`Pool::acquire`], when no returned block is usable.
    #[cold]
    fn acquire_new(
        self: &Arc<Self>,
        bytes: usize,
        reuse: Reuse<'_>,
        reclaim: impl FnOnce(),
    ) -> Result<Block> {
        let (size, exact) = (class_of(bytes), bytes.max(1).next_multiple_of(ALIGNMENT));
        if let Some(block) = self.grow(size)? {
            return Ok(block);
        }

        reclaim();
        // Dropped memory may be kept by a command behind a host task. Only the program's own
        // threads wait for that: a host task, a closure or the issuer of held commands could be
        // what the command is waiting for.
        let may_wait = Scope::current() == Scope::Outside && !matches!(reuse, Reuse::Issuing(..));
        let blocker = || may_wait.then(|| self.held_use()).flatten();
        loop {
            // The blocker is looked up first. If it finishes just after the attempt below, there is
            // still a reason to try again.
            let earlier = blocker();
            if let Some(block) = self.free_and_retry([size, exact], reuse)? {
                return Ok(block);
            }
            match earlier.or_else(blocker) {
                Some(point) => point.timeline.wait(point.seq)?,
                None => return Err(self.exhausted(bytes)),
            }
        }
    }

    /// Frees dropped memory and tries again, waiting for issued commands if it must. `sizes` has
    /// the size class and the exact size, which may fit where the class does not.
    fn free_and_retry(&self, sizes: [usize; 2], reuse: Reuse<'_>) -> Result<Option<Block>> {
        // A block with unfinished uses will do, because the first write is ordered behind them.
        // That excludes a block of a command that another stream holds, which might be waiting for
        // this stream.
        let usable = |block: &Block| match reuse {
            Reuse::Submitting(stream) | Reuse::Batching(stream) => block
                .uses
                .pending(true)
                .iter()
                .all(|point| Arc::ptr_eq(&point.timeline, stream) || !is_held(point)),
            _ => reuse.allows(block),
        };
        let _trimming = self.trimming.lock();
        let mut wait = false;
        loop {
            // Other threads may go on taking and dropping memory, so this gives up only when a wait
            // has freed nothing.
            let freed = self.free_finished(wait);
            for size in sizes {
                if let Some(block) =
                    self.heap.allocate(size, 1)?.pop().or_else(|| self.take(size, reuse, usable))
                {
                    return Ok(Some(block));
                }
            }
            if std::mem::replace(&mut wait, true) && !freed {
                return Ok(None);
            }
        }
    }

    /// A command that keeps dropped memory from being freed, and needs no user event to finish.
    fn held_use(&self) -> Option<SyncPoint> {
        // Without this lock, a trim could have the blocks out of the list.
        let trimming = self.trimming.lock();
        let mut free = self.free.lock();
        let unheld = free.take_unheld();
        let mut uses: Vec<_> = unheld.iter().flat_map(|block| block.uses.pending(true)).collect();
        uses.extend(free.first_held_uses().cloned());
        unheld.into_iter().for_each(|block| free.add(block));
        drop((free, trimming));
        uses.into_iter().find(|point| !point.is_held_by_user_event(|_| true))
    }

    pub(crate) fn release(&self, mut block: Block) {
        block.uses.forget_writes();
        block.contents.clear();
        self.free.lock().add(block);
    }

    /// Makes the free blocks forget the failures of their last writers, so that those can be
    /// reported.
    pub(crate) fn forget_failures(&self) {
        let _trimming = self.trimming.lock();
        self.free.lock().blocks().for_each(|block| block.contents.clear());
    }

    fn reuse(&self, size: usize, reuse: Reuse<'_>) -> Option<Block> {
        let usable = self.mark_ahead_and_take_lowest(size, reuse);
        let usable = usable.or_else(|| self.take(size, reuse, |block| reuse.allows(block)));
        if usable.is_some() {
            return usable;
        }
        // No block is known to be free, so ask the device about the oldest. If that one is busy it
        // goes to the back, so that a block behind a long wait does not hide the others.
        let mut free = self.free.lock();
        free.restore_issued();
        let oldest = free.classes.get_mut(&size)?.pop_front()?;
        free.bytes -= size;
        drop(free);
        if has_finished(&oldest, false) {
            return Some(oldest);
        }
        self.release(oldest);
        None
    }

    /// Records a marker behind a size's blocks once the newer half of them may be busy. A marker
    /// that was recorded only when a block is needed would never have been reached yet, and the
    /// pool would grow for ever.
    ///
    /// For a batch, this takes the lowest block under the same lock.
    fn mark_ahead_and_take_lowest(&self, size: usize, reuse: Reuse<'_>) -> Option<Block> {
        let mut free = self.free.lock();
        let class = free.classes.get_mut(&size)?;
        let middle = class.get(class.len() / 2)?;
        let busy = (!reuse.allows(middle)).then(|| middle.uses.pending(true));
        let lowest = match reuse {
            Reuse::Batching(_) => take_lowest(class, reuse).inspect(|_| free.bytes -= size),
            _ => None,
        };
        drop(free);
        for point in busy.iter().flatten().filter(|point| !is_held(point)) {
            // A failure loses the device, which the next call reports.
            let _ = point.timeline.marker_after(point.seq);
        }
        lowest
    }

    fn take(
        &self,
        size: usize,
        reuse: Reuse<'_>,
        usable: impl Fn(&Block) -> bool,
    ) -> Option<Block> {
        let mut free = self.free.lock();
        let found = free.classes.get_mut(&size).and_then(|class| {
            let age = class.iter().rev().take(SEARCH_DEPTH).position(&usable)?;
            class.remove(class.len() - 1 - age)
        });
        match (found, reuse) {
            (None, Reuse::Submitting(stream) | Reuse::Batching(stream)) => {
                free.take_held((stream, size), SEARCH_DEPTH, usable)
            }
            (found, _) => found.inspect(|_| free.bytes -= size),
        }
    }

    fn grow(self: &Arc<Self>, size: usize) -> Result<Option<Block>> {
        let (shares, cache) = match self.heap.kind {
            MemoryKind::Pinned => (true, PINNED_CACHE),
            _ => (
                self.heap.allocations.load(Ordering::Relaxed) >= MAX_SEPARATE_ALLOCATIONS,
                self.limit() / 4,
            ),
        };
        let mut blocks =
            self.heap.allocate(size, if shares { (SLAB_BYTES / size).max(1) } else { 1 })?;
        let block = blocks.pop();
        blocks.into_iter().for_each(|spare| self.release(spare));

        // The pool grows although much of it is unused, so the program's sizes have changed. Free
        // the unused blocks in the background.
        if self.free.lock().bytes > cache && !self.shrinking.swap(true, Ordering::Relaxed) {
            let pool = self.clone();
            worker::destroy(move || {
                pool.trim();
                pool.shrinking.store(false, Ordering::Relaxed);
            });
        }
        Ok(block)
    }

    /// Frees the blocks whose commands have finished.
    pub(crate) fn trim(&self) {
        let _trimming = self.trimming.lock();
        self.free_finished(false);
    }

    /// Frees the blocks whose commands have finished, and returns whether there were any. With
    /// `wait`, it first waits for issued commands. It never waits for held ones, which may be
    /// waiting for this thread.
    fn free_finished(&self, wait: bool) -> bool {
        let blocks = self.free.lock().take_unheld().into_iter();
        let (finished, busy): (Vec<_>, Vec<_>) =
            blocks.partition(|block| has_finished(block, wait) && !self.heap.driver.is_lost());
        let (freed, partial) = whole_allocations(finished);
        busy.into_iter().chain(partial).for_each(|block| self.release(block));
        !freed.is_empty()
    }

    /// Frees everything, when the device closes.
    pub(crate) fn clear(&self) {
        let free = std::mem::take(&mut *self.free.lock());
        drop(free);
    }

    fn limit(&self) -> usize {
        self.heap.limit.load(Ordering::Relaxed)
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        self.heap.limit.store(limit, Ordering::Relaxed);
    }

    pub(crate) fn stats(&self) -> PoolStats {
        let unused = self.free.lock().bytes;
        let reserved = self.heap.reserved.load(Ordering::Relaxed);
        let peak = self.heap.peak.load(Ordering::Relaxed);
        PoolStats { reserved, in_use: reserved.saturating_sub(unused), peak, limit: self.limit() }
    }

    #[cold]
    fn exhausted(&self, requested: usize) -> Error {
        let id = self.heap.driver.backend().info().id;
        let place = match self.heap.kind {
            MemoryKind::Pinned => format!("the pinned host memory of {id}"),
            _ => id.to_string(),
        };
        Error::out_of_memory(place, requested, self.stats().in_use, self.limit())
    }
}

impl Reuse<'_> {
    #[inline]
    fn allows(self, block: &Block) -> bool {
        block.uses.are_behind(match self {
            Self::Finished => None,
            Self::Submitting(stream) | Self::Batching(stream) => Some((stream, u64::MAX)),
            Self::Issuing(stream, seq) => Some((stream, seq - 1)),
        })
    }
}

/// Takes the usable block with the lowest address, so that the result does not depend on the order
/// in which blocks came back.
fn take_lowest(class: &mut VecDeque<Block>, reuse: Reuse<'_>) -> Option<Block> {
    let first = class.len().saturating_sub(BATCH_SEARCH_DEPTH);
    let searched = &class.make_contiguous()[first..];
    // The lowest of all is mostly usable, and finding it looks at no block's uses.
    let (mut index, mut lowest) = (0, searched.first()?.ptr());
    for (place, block) in searched.iter().enumerate() {
        if block.ptr() < lowest {
            (index, lowest) = (place, block.ptr());
        }
    }
    if !reuse.allows(&searched[index]) {
        let usable = searched.iter().enumerate().filter(|(_, block)| reuse.allows(block));
        (index, _) = usable.min_by_key(|(_, block)| block.ptr())?;
    }
    class.swap_remove_back(first + index)
}

fn has_finished(block: &Block, wait: bool) -> bool {
    block.uses.pending(true).iter().all(|point| {
        // A held command is not polled, because that would split its batch.
        let timeline = &point.timeline;
        !is_held(point)
            && if wait {
                timeline.wait(point.seq).is_ok()
            } else {
                timeline.poll(point.seq).unwrap_or(false)
            }
    })
}

/// Sizes go up in eighths of a power of two, so at most a ninth of a large block is wasted.
fn class_of(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of((bytes.next_power_of_two() / 16).max(ALIGNMENT))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::class_of;

    #[test]
    fn a_size_class_fits_its_request_and_wastes_little() {
        let expected = [
            (0, 256),
            (256, 256),
            (257, 512),
            (4097, 4608),
            (1 << 20, 1 << 20),
            ((1 << 20) + 1, 9 << 17),
        ];
        for (bytes, class) in expected {
            assert_eq!(class_of(bytes), class, "{bytes} bytes");
        }
    }
}
