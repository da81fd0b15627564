//! The last uses of a block on its way from one owner to the next.
//!
//! No command can borrow such a block, so its entries do not change under these methods, and one
//! that only a single stream has used needs no lock.

use std::ops::Range;
use std::sync::Arc;

use super::{LastUse, LastUses};
use crate::sync::Ordering;
use crate::timeline::{DroppedBuffer, Timeline};

impl LastUses {
    /// Whether at most one stream has an entry. Then none has a reader slot either.
    #[inline]
    fn has_only_first(&self) -> bool {
        !self.has_others.load(Ordering::Acquire)
    }

    /// As [`LastUses::for_each`], while nothing can record a use.
    #[inline]
    fn for_each_unborrowed(&self, visit: impl FnMut(&LastUse)) {
        match self.has_only_first() {
            true => self.first.get().into_iter().for_each(visit),
            false => self.for_each(visit),
        }
    }

    /// Whether every use is known to have finished, apart from those on the given stream up to the
    /// given command.
    #[inline]
    pub(crate) fn are_behind(&self, stream: Option<(&Arc<Timeline>, u64)>) -> bool {
        let mut behind = true;
        self.for_each_unborrowed(|entry| {
            behind &= entry.last_conflict(true).is_none_or(|seq| {
                stream.is_some_and(|(stream, through)| entry.is_on(stream) && seq <= through)
            });
        });
        behind
    }

    /// Tells a batch that the resource, which is the memory at `addresses`, has been dropped. That
    /// is only so if the batch still holds its last use, and no other stream may be using it.
    pub(crate) fn note_drop(&mut self, addresses: Range<usize>) {
        let note = |timeline: &Timeline, last_use| {
            if timeline.is_gathering() && last_use > timeline.issued() {
                timeline.note_drop(DroppedBuffer { last_use, addresses });
            }
        };
        if !self.has_only_first() {
            if let [only] = &self.pending(true)[..] {
                note(&only.timeline, only.seq);
            }
        } else if let Some(first) = self.first.get()
            && let Some(last_use) = first.last_conflict(true)
        {
            note(&first.timeline, last_use);
        }
    }

    /// Turns all writes into reads, for a block that goes back to its pool. Its next owner does not
    /// read the old contents.
    pub(crate) fn forget_writes(&mut self) {
        self.for_each_unborrowed(|LastUse { read, write, .. }| {
            let last = read.load(Ordering::Acquire).max(write.load(Ordering::Acquire));
            read.store(last, Ordering::Release);
            write.store(0, Ordering::Release);
        });
    }

    /// Forgets all uses if they have finished, so that the stream of the block's new owner becomes
    /// the first.
    pub(crate) fn reset_if_idle(&mut self) {
        if self.are_behind(None) {
            *self = Self::default();
        }
    }
}
