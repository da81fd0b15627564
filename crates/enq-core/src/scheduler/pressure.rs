//! Back-pressure: the two limits at which a submitter waits, as on a bounded channel.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Scheduler;
use crate::scope::Scope;
use crate::timeline::Timeline;
use crate::{Error, Result};

/// The most commands that a queue holds behind a host task or a user event. At this limit a
/// submitter waits, and a host task that submits gets an error. So does a thread that has waited
/// for 10 s with no progress, behind a user event that it made itself.
pub const HELD_COMMANDS: u64 = 100_000;

/// The most bytes of uploads that a queue keeps in pinned memory until the device has taken them.
/// At this limit a submitter waits. If the uploads in its way are held, the errors of
/// [`HELD_COMMANDS`] apply.
pub const STAGED_BYTES: usize = 256 << 20;

/// How long a thread waits at a limit with no progress, behind a user event that it made itself,
/// before that is an error. It cannot fail at once, because it may have handed the event to another
/// thread.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// So many uploads, with so many bytes in all, take the device only a few microseconds.
const SMALL_UPLOADS: (u64, usize) = (4, 256 << 10);

/// The uploads that may still be in pinned memory: their commands and sizes, oldest first.
#[derive(Default)]
pub(super) struct Staged {
    uploads: VecDeque<(u64, usize)>,
    bytes: usize,
}

impl Scheduler {
    /// The held command that must be issued before `count` more commands fit, if there is one.
    #[inline]
    pub(crate) fn blocking_command(&self, count: u64) -> Option<u64> {
        let seq = (self.timeline().submitted() + count).checked_sub(HELD_COMMANDS)?;
        (seq > self.timeline().issued()).then_some(seq)
    }

    #[inline]
    pub(super) fn wait_for_room_to_hold(self: &Arc<Self>) -> Result<()> {
        if self.blocking_command(1).is_none() { Ok(()) } else { self.wait_at_the_limit() }
    }

    #[cold]
    fn wait_at_the_limit(&self) -> Result<()> {
        while let Some(seq) = self.blocking_command(1) {
            self.wait_for_issue(seq, || format!("{HELD_COMMANDS} held commands"))?;
        }
        Ok(())
    }

    /// Waits at `limit` until the held command `seq` is issued, unless that might never happen.
    fn wait_for_issue(&self, seq: u64, limit: impl Fn() -> String) -> Result<()> {
        if Scope::current() != Scope::Outside {
            return Err(Error::queue_full(limit()));
        }
        let (timeline, awaited) = (self.timeline(), self.timeline().point(seq));
        loop {
            let issued = timeline.issued();
            if timeline.wait_for_issue(seq, Some(Instant::now() + STALL_TIMEOUT))? {
                return Ok(());
            }
            if timeline.issued() == issued
                && awaited.is_held_by_user_event(Timeline::is_made_by_this_thread)
            {
                return Err(Error::stalled(limit()));
            }
        }
    }

    /// An upload that must finish before `bytes` more can be staged, if there is one.
    pub(crate) fn blocking_upload(&self, bytes: usize) -> Option<u64> {
        let mut staged = self.staged.lock();
        while let Some(&(seq, size)) = staged.uploads.front() {
            if seq > self.timeline().settled() {
                return (staged.bytes + bytes > STAGED_BYTES).then_some(seq);
            }
            staged.bytes -= size;
            staged.uploads.pop_front();
        }
        None
    }

    pub(crate) fn wait_for_room_to_stage(&self, bytes: usize) -> Result<()> {
        while let Some(seq) = self.blocking_upload(bytes) {
            if seq > self.timeline().issued() {
                self.wait_for_issue(seq, || format!("{STAGED_BYTES} bytes of pending uploads"))?;
            }
            self.timeline().wait(seq)?;
        }
        Ok(())
    }

    /// Whether `commands` are the newest uploads, and are few and small.
    pub(super) fn are_small_uploads(&self, commands: Range<u64>) -> bool {
        if commands.end - commands.start > SMALL_UPLOADS.0 {
            return false;
        }
        let staged = self.staged.lock();
        let newest = staged.uploads.iter().rev().take_while(|(seq, _)| *seq >= commands.start);
        newest.clone().map(|(_, bytes)| bytes).sum::<usize>() <= SMALL_UPLOADS.1
            && newest.map(|(seq, _)| *seq).eq(commands.clone().rev())
    }

    /// Counts `bytes` as staged until command `seq` has finished.
    pub(crate) fn note_staged(&self, seq: u64, bytes: usize) {
        let mut staged = self.staged.lock();
        staged.uploads.push_back((seq, bytes));
        staged.bytes += bytes;
    }
}
