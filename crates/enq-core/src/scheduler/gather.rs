//! The scheduler's part in a batch: it gathers commands in its held list, and releases them as
//! runs.

use std::sync::Arc;

use super::{HeldCommand, Locked, Mode, Replay, Run, RunPosition, Scheduler, Stream, Work};
use crate::label::Label;
use crate::scope::{Scope, ThreadId};
use crate::timeline::Flush;
use crate::{BatchCause, worker};

/// The most commands of one graph. The device starts on them while the batch goes on.
pub(super) const MAX_RUN_LENGTH: u64 = 1024;

/// What a queue's options say about its batches.
#[derive(Clone, Copy)]
pub(crate) struct BatchOptions {
    /// Whether a run is captured the first time that it occurs.
    pub(crate) is_eager: bool,
    /// Whether runs are planned.
    pub(crate) fuses: bool,
}

/// Who has a batch open on a scheduler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BatchOwner {
    Thread(ThreadId),
    /// The queue itself, on [`Path::Batch`](crate::Path::Batch).
    Queue,
}

/// The callback from a scheduler to the batch layer, which turns runs of commands into graphs.
/// Each stream has its own, from its first batch on.
pub(crate) trait Replayer: Send {
    /// Issues `run` on `stream`. Its commands are consecutive, and the stream can wait for all
    /// their inputs.
    fn issue(&mut self, scheduler: &Scheduler, stream: &mut Stream, run: &mut Run);

    /// Discards what a later scheduler of the same stream must not use. All work has finished.
    fn reset(&mut self);
}

/// Creates a stream's [`Replayer`].
pub(crate) type NewReplayer = fn() -> Box<dyn Replayer>;

impl Scheduler {
    pub(crate) fn open_batch(&self, owner: BatchOwner) {
        let mut state = self.state.lock();
        if state.batch_owners.is_empty() {
            state.released = self.timeline().submitted();
            self.timeline().set_gathering(true);
        }
        state.batch_owners.push(owner);
    }

    pub(crate) fn close_batch(self: &Arc<Self>, owner: BatchOwner) {
        let mut state = self.state.lock();
        let Some(index) = state.batch_owners.iter().rposition(|own| *own == owner) else { return };
        state.batch_owners.remove(index);
        if !state.batch_owners.contains(&owner) {
            self.timeline().set_gathering(!state.batch_owners.is_empty());
            // A queue's own batch is closed when its last handle is dropped. A drop must not block,
            // so a runtime thread issues those commands.
            self.release(state, u64::MAX, owner != BatchOwner::Queue);
        }
    }

    /// Releases all that has gathered, for a command that cannot be part of a graph. That command
    /// then runs as it would outside a batch.
    #[cold]
    pub(super) fn split(self: &Arc<Self>, label: &Label, cause: BatchCause) {
        let state = self.state.lock();
        let mut stats = self.batches.lock();
        stats.counts.splits += u64::from(state.released < self.timeline().submitted());
        stats.note(label, cause);
        drop(stats);
        self.release(state, u64::MAX, true);
    }

    pub(super) fn note_split(&self, label: &Label, cause: BatchCause) {
        let mut stats = self.batches.lock();
        stats.counts.splits += 1;
        stats.note(label, cause);
    }

    /// Ends the run at command `through`, and has the commands up to there issued. With `here`,
    /// this thread issues them as far as that takes no wait. A runtime thread does the rest.
    pub(super) fn release(self: &Arc<Self>, mut state: Locked<'_>, through: u64, here: bool) {
        let through = through.min(self.timeline().submitted());
        if through <= state.released {
            return;
        }
        state.released = through;
        if let Some(HeldCommand { position: position @ RunPosition::InRun, .. }) =
            state.held_mut(through)
        {
            *position = RunPosition::EndsRun;
        }
        let stream = state.stream.take();
        drop(state);
        match stream {
            Some(stream) if here => self.issue_held_here(stream, through),
            Some(stream) => worker::spawn_future(self.clone().issue_held(stream)),
            None => {}
        }
    }
}

impl Flush for Scheduler {
    fn flush_through(self: Arc<Self>, seq: u64) {
        if Scope::current() == Scope::Native {
            // Inside a native closure this thread may hold another scheduler's lock, so a runtime
            // thread flushes.
            return worker::spawn(move || self.flush_through(seq));
        }
        let mut state = self.state.lock();
        if seq > state.released && !state.batch_owners.is_empty() {
            if let Some(held) = state.held_mut(seq) {
                self.note_split(&held.label, BatchCause::Awaited);
            }
            self.release(state, seq, true);
        }
    }
}

/// Why a command cannot be gathered into a run, or `None` if it can.
pub(crate) fn split_cause(mode: Mode, needs_marker: bool, work: &dyn Work) -> Option<BatchCause> {
    match (mode, work.replay()) {
        (Mode::HostTask, _) => Some(BatchCause::HostTask),
        (_, Replay::Nothing) => None,
        _ if needs_marker => Some(BatchCause::HasEvent),
        (Mode::Transfer, Replay::Never) => Some(BatchCause::Upload),
        (Mode::Native, Replay::Never) => Some(BatchCause::NotReplayable),
        _ => None,
    }
}
