//! The buffers that were dropped while their last command was still gathered in a batch.
//!
//! They are noted on the timeline and not under the scheduler's lock, because a native closure may
//! drop a buffer while that lock is held.

use std::ops::{Range, RangeInclusive};

use super::Timeline;

/// The most drops that wait for their runs. Forgetting one costs only the stores that it would save.
const MAX_DROPS: usize = 8192;

/// Memory whose contents nothing can read once one command has run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DroppedBuffer {
    /// The number of that command.
    pub(crate) last_use: u64,
    pub(crate) addresses: Range<usize>,
}

impl Timeline {
    pub(crate) fn note_drop(&self, buffer: DroppedBuffer) {
        let mut drops = self.drops.lock();
        if drops.len() < MAX_DROPS {
            drops.push(buffer);
        }
    }

    /// Moves to `taken` the buffers whose last use is among `commands`, in the order of those uses.
    /// Earlier ones were dropped too late for their runs, and are forgotten.
    pub(crate) fn take_drops(&self, commands: RangeInclusive<u64>, taken: &mut Vec<DroppedBuffer>) {
        let mut drops = self.drops.lock();
        let through_last = drops.extract_if(.., |buffer| buffer.last_use <= *commands.end());
        taken.extend(through_last.filter(|buffer| commands.contains(&buffer.last_use)));
        drop(drops);
        taken.sort_by_key(|buffer| buffer.last_use);
    }
}
