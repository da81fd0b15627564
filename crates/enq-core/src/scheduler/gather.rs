//! The scheduler's part in a batch: it gathers commands in its held list, and releases them as
//! runs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{HeldCommand, Locked, Mode, Replay, Run, Scheduler, Stream, SubmitState, Work};
use crate::label::Label;
use crate::scope::{Scope, ThreadId};
use crate::sync::Ordering;
use crate::timeline::Flush;
use crate::{BatchCause, Device, worker};

/// The most commands of one graph. The device starts on them while the batch goes on.
pub(crate) const MAX_RUN_LENGTH: u64 = 1024;
/// The fewest commands that are sent early to an idle device. A run is recognised by so many.
pub(crate) const MIN_PREFIX_LENGTH: usize = 8;

/// On the CPU, commands with fewer work-items find their data in the cache anyway, so they would not repay
/// being gathered, planned or run in pieces.
pub(super) const MIN_ITEMS_TO_FUSE: usize = 1 << 16;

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

    /// The lengths of the parts to send early, of the run that starts with `head` on an idle device. All but the
    /// first exceed [`MIN_PREFIX_LENGTH`].
    fn early_parts(&mut self, _head: &VecDeque<HeldCommand>) -> Option<Vec<usize>> {
        None
    }

    /// Discards what a later scheduler of the same stream must not use. All work has finished.
    fn reset(&mut self);
}

/// Creates a stream's [`Replayer`].
pub(crate) type NewReplayer = fn(&Device) -> Box<dyn Replayer>;

impl SubmitState {
    fn start_next_part(&mut self) {
        self.run_limit = self.early_parts.next().map_or(MAX_RUN_LENGTH, |length| length as u64);
    }
}

impl Scheduler {
    /// Whether a batch holds any commands back. Without graphs, it does so only to fuse host code.
    pub(crate) fn gathers(&self) -> bool {
        let info = self.device().info();
        self.has_graphs
            || (self.batch_options.fuses && info.host_memory && info.launch_limits.is_some())
    }

    /// Whether a command of an open batch runs as a plain call, because it is too short to start a run on the
    /// CPU. Inside a run it would be gathered, so that it does not cut a chain.
    #[inline(always)]
    pub(super) fn passes_by(&self, state: &SubmitState, items: impl FnOnce() -> usize) -> bool {
        self.fewest_fused_items > 0
            && state.released == self.timeline().submitted()
            && items() < self.fewest_fused_items
    }

    /// Why a command cannot be gathered into a run, or `None` if it can.
    pub(crate) fn split_cause(
        &self,
        mode: Mode,
        needs_marker: bool,
        work: &dyn Work,
    ) -> Option<BatchCause> {
        match (mode, work.replay()) {
            (Mode::HostTask, _) => Some(BatchCause::HostTask),
            (_, Replay::Nothing) => None,
            _ if needs_marker => Some(BatchCause::HasEvent),
            (_, replay) if replay.can_be_gathered(self.has_graphs) => None,
            (Mode::Transfer, _) => Some(BatchCause::Upload),
            (Mode::Native, _) if self.has_graphs => Some(BatchCause::NotReplayable),
            (Mode::Native, _) => Some(BatchCause::NoGraphs),
        }
    }

    /// Has the replayer asked about the start of each later run.
    pub(crate) fn expect_prefixes(&self) {
        self.expects_prefixes.store(true, Ordering::Relaxed);
    }

    /// The [`run_limit`](super::SubmitState::run_limit) of a new run.
    fn first_run_limit(&self) -> u64 {
        match self.expects_prefixes.load(Ordering::Relaxed) {
            true => MIN_PREFIX_LENGTH as u64,
            false => MAX_RUN_LENGTH,
        }
    }

    /// Called when the open run has reached its limit with command `seq`. It raises the limit, or
    /// releases the run.
    #[cold]
    pub(super) fn at_run_limit(self: &Arc<Self>, mut state: Locked<'_>, seq: u64) {
        let length = seq - state.released;
        if state.run_limit == MIN_PREFIX_LENGTH as u64 {
            let is_idle = self.is_known_idle_before(state.released + 1);
            let SubmitState { stream, held, .. } = &mut *state;
            // While the stream is here, only the open run is held.
            let replayer = stream.as_mut().and_then(|stream| stream.replayer.as_mut());
            let parts = replayer.filter(|_| is_idle).and_then(|own| own.early_parts(held));
            state.early_parts = parts.unwrap_or_default().into_iter();
            state.start_next_part();
        }
        if length >= state.run_limit {
            let cause =
                if length < MAX_RUN_LENGTH { BatchCause::SentEarly } else { BatchCause::TooLong };
            state
                .held
                .back()
                .into_iter()
                .for_each(|last| self.note_split(&last.label, cause.clone()));
            // The device is busy from here on, so the replayer is not asked about what follows.
            state.start_next_part();
            self.end_run(state, seq, true);
        }
    }

    pub(crate) fn open_batch(&self, owner: BatchOwner) {
        let mut state = self.state.lock();
        if state.batch_owners.is_empty() {
            (state.released, state.run_limit) =
                (self.timeline().submitted(), self.first_run_limit());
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
        state.run_limit = self.first_run_limit();
        self.end_run(state, through, here);
    }

    /// As [`Scheduler::release`], where `through` is a gathered command.
    fn end_run(self: &Arc<Self>, mut state: Locked<'_>, through: u64, here: bool) {
        state.released = through;
        state.end_run_at(through);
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
