//! Issues a scheduler's held commands, in order.

use std::sync::Arc;

use enq_backend::RawStream;

use super::issue::has_failed;
use super::{IssueContext, Mode, NoWork, Scheduler, Stream, SubmitState, Work};
use crate::label::Label;
use crate::order::Waits;
use crate::scope::Scope;
use crate::timeline::{SyncPoint, TimelineFuture};
use crate::{BatchCause, Result, worker};

/// The capacity that the held list keeps when it becomes empty.
const KEPT_CAPACITY: usize = super::gather::MAX_RUN_LENGTH as usize;

/// A command that has been submitted, and waits in the runtime to be issued.
pub(crate) struct HeldCommand {
    pub(crate) seq: u64,
    pub(crate) label: Label,
    pub(super) mode: Mode,
    pub(super) needs_marker: bool,
    pub(super) position: RunPosition,
    /// How many [borrows](super::Borrow) a batch has logged for it.
    pub(crate) borrows: u32,
    /// The command's own point, with its outcome. Every host task has one.
    pub(super) point: Option<SyncPoint>,
    pub(crate) waits: Waits,
    pub(crate) work: Box<dyn Work>,
}

/// A command's place in a *run*: the commands that a batch gathers between two splits, which are
/// issued together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RunPosition {
    Unbatched,
    InRun,
    EndsRun,
}

impl HeldCommand {
    /// One whose input has failed is issued alone, so that the kernels from it on, and not those
    /// before it, are [told](Stream::announce_failure).
    fn may_be_in_a_graph(&self) -> bool {
        self.position != RunPosition::Unbatched && !has_failed(&self.waits)
    }

    pub(crate) fn issue_on<'a>(
        &'a self,
        scheduler: &'a Scheduler,
        stream: RawStream,
    ) -> IssueContext<'a> {
        IssueContext {
            scheduler,
            stream,
            seq: self.seq,
            label: &self.label,
            captured_modules: None,
        }
    }
}

impl Scheduler {
    /// Issues held commands until only those of an open batch are left, and owns the stream
    /// meanwhile. While it waits for another stream it takes no thread.
    pub(super) async fn issue_held(self: Arc<Self>, mut stream: Stream) {
        loop {
            let held;
            (held, stream) = match self.next(stream) {
                Some(next) => next,
                None => return,
            };
            if held.mode == Mode::HostTask || !held.waits.is_empty() {
                self.note_current(held.seq, &held.label);
            }
            for wait in &held.waits {
                // Errors are ignored here. The dependency's failure reaches this command when it is
                // settled.
                let _ = TimelineFuture::issued(&wait.timeline, wait.seq).await;
                if !wait.timeline.runs_on(self.device().driver()) && wait.settled().await.is_err() {
                    wait.timeline.settle(wait.seq);
                }
            }
            worker::stop_if_exiting();
            self.issue_from(held, &mut stream);
        }
    }

    /// Issues the runs through `through` on this thread, and leaves the rest to [`Scheduler::issue_held`].
    pub(super) fn issue_held_here(self: &Arc<Self>, mut stream: Stream, through: u64) {
        loop {
            let held;
            (held, stream) = match self.next(stream) {
                Some(next) => next,
                None => return,
            };
            if held.seq > through || !self.can_join_a_run(&held) {
                self.state.lock().held.push_front(held);
                return worker::spawn_future(self.clone().issue_held(stream));
            }
            self.issue_from(held, &mut stream);
        }
    }

    /// Takes the next held command that may be issued. If there is none, hands the stream back to
    /// the submitters, or retires it if the queue is gone.
    fn next(self: &Arc<Self>, stream: Stream) -> Option<(HeldCommand, Stream)> {
        let mut state = self.state.lock();
        if state.held.front().is_some_and(|held| held.seq <= state.released) {
            return state.held.pop_front().map(|held| (held, stream));
        }
        state.held.shrink_to(KEPT_CAPACITY);
        if state.closed {
            drop(state);
            self.retire(stream);
        } else {
            state.stream = Some(stream);
        }
        None
    }

    /// Whether `held` was gathered by a batch, and the stream can wait for its inputs now. A graph
    /// waits for all its inputs before it starts. An input that is still held could depend on the
    /// run itself, so it ends the run.
    fn can_join_a_run(&self, held: &HeldCommand) -> bool {
        let own = |wait: &SyncPoint| Arc::ptr_eq(&wait.timeline, self.timeline());
        held.may_be_in_a_graph()
            && held.waits.iter().all(|wait| own(wait) || self.can_enqueue(wait))
    }

    /// Issues `first`, whose inputs the stream can wait for, together with the rest of its run.
    fn issue_from(&self, mut first: HeldCommand, stream: &mut Stream) {
        if !first.may_be_in_a_graph() {
            if first.borrows > 0 {
                self.state.lock().borrows.discard(first.borrows as usize);
            }
            return self.issue(&mut first, stream);
        }
        let mut replayer =
            stream.replayer.take().unwrap_or_else(|| (self.new_replayer)(self.device()));
        let mut run = std::mem::take(&mut stream.run);
        let mut ended = first.position == RunPosition::EndsRun;
        let (first_seq, mut borrows) = (first.seq, first.borrows as usize);
        let mut state = self.state.lock();
        let joins = |held: &&HeldCommand| {
            !ended && self.can_join_a_run(held) && {
                ended = held.position == RunPosition::EndsRun;
                borrows += held.borrows as usize;
                true
            }
        };
        let count = state.held.iter().take_while(joins).count();
        let SubmitState { held, borrows: log, .. } = &mut *state;
        held.push_front(first);
        run.take((held, 1 + count), (log, borrows));
        if let Some(next) = state.held.front().filter(|next| !ended && next.may_be_in_a_graph()) {
            self.note_split(&next.label, BatchCause::WaitsForHost);
        }
        drop(state);
        self.timeline().take_drops(first_seq..=first_seq + count as u64, &mut run.drops);
        replayer.issue(self, stream, &mut run);
        run.clear();
        (stream.replayer, stream.run) = (Some(replayer), run);
    }

    /// Marks `commands` as issued, after a graph has enqueued them.
    pub(crate) fn finish_run(&self, commands: &[HeldCommand]) {
        commands.last().into_iter().for_each(|last| self.timeline().set_issued(last.seq));
        commands
            .iter()
            .for_each(|held| self.record_markers(held.seq, held.needs_marker, &held.waits));
    }

    pub(crate) fn issue(&self, held: &mut HeldCommand, stream: &mut Stream) {
        let mut work = std::mem::replace(&mut held.work, Box::new(NoWork));
        let HeldCommand { seq, ref label, mode, needs_marker, ref point, ref waits, .. } = *held;
        let (timeline, driver) = (self.timeline(), self.device().driver());
        let issue = held.issue_on(self, stream.raw());
        let outcome =
            driver.check_quietly().and_then(|()| issue.enqueue_waits(waits)).and_then(|()| {
                match mode {
                    Mode::Native => issue.run_behind(waits, stream, &mut *work),
                    // A failed transfer loses the device. Otherwise later commands would run on a
                    // buffer with arbitrary contents, such as pivots that a vendor's library
                    // trusts.
                    Mode::Transfer => {
                        issue.run_behind(waits, stream, &mut *work).map_err(|e| driver.lose(e))
                    }
                    Mode::HostTask => {
                        issue.run_host_task(point.as_ref(), waits, stream, &mut *work)
                    }
                }
            });
        let is_skipped = mode == Mode::HostTask && has_failed(waits);
        if (outcome.is_err() || is_skipped) && !driver.is_lost() {
            // The command has its failure already, so a further error would add nothing.
            let _ = stream.announce_failure(issue);
            if mode == Mode::HostTask {
                // A host task is settled below, and nothing of it may then be left on the stream.
                let _ = issue.synchronize();
            }
        }
        if let Err(error) = outcome {
            timeline.report(seq, error.in_command(label));
        }
        // A closure that did not run is dropped here. Its captures may have any destructor, so that
        // counts as a host task.
        let scope = Scope::HostTask { timeline: timeline.id(), seq };
        let _ = scope.run(|| {
            drop(work);
            Ok(())
        });
        if mode == Mode::HostTask && !driver.is_lost() {
            timeline.settle(seq);
        }
        timeline.set_issued(seq);
        self.record_markers(seq, needs_marker, waits);
    }
}

impl IssueContext<'_> {
    /// Waits for the task's inputs, and runs it. Unless the device is lost, the stream is idle when
    /// this returns.
    fn run_host_task(
        &self,
        own: Option<&SyncPoint>,
        waits: &Waits,
        stream: &mut Stream,
        work: &mut dyn Work,
    ) -> Result<()> {
        let timeline = self.scheduler.timeline();
        if !waits.is_empty() || timeline.settled() < self.seq - 1 || self.scheduler.is_adopted {
            self.synchronize()?;
            timeline.settle(self.seq - 1);
            waits.iter().for_each(|wait| wait.timeline.settle(wait.seq));
        }
        // After a failure the task's inputs may be garbage, so it is skipped. Whoever waits for it
        // gets that first failure.
        if own.into_iter().chain(waits).any(|point| point.failure().is_some()) {
            return Ok(());
        }
        let scope = Scope::HostTask { timeline: timeline.id(), seq: self.seq };
        let outcome = self.run(scope, stream, work);
        outcome.and(self.synchronize())
    }
}
