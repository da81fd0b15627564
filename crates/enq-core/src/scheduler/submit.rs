//! The two ways to submit a command to a scheduler: the direct path, and the general one.

use std::panic::Location;
use std::sync::Arc;

use super::{
    Command, DirectWork, HeldCommand, IssueContext, Locked, Mode, RunPosition, Scheduler,
    SubmitState, Work,
};
use crate::args::sealed::Args;
use crate::failure::Failure;
use crate::label::Label;
use crate::memory::ResourceAccess;
use crate::order::Waits;
use crate::scope::Scope;
use crate::sync::Ordering;
use crate::timeline::{Epoch, SyncPoint};
use crate::{Error, ErrorKind, Event, Result, worker};

/// A command on the general path, after its queue has applied its options and its command group.
pub(crate) struct Request<'a> {
    pub(crate) label: &'a Label,
    pub(crate) mode: Mode,
    /// Whether something will wait for exactly this command.
    pub(crate) needs_marker: bool,
    pub(crate) after: [&'a [Event]; 2],
    /// Called with the command's number, before the command records its accesses or can be issued.
    pub(crate) observer: Option<&'a dyn Fn(u64)>,
}

impl Scheduler {
    /// The direct path: [`Scheduler::submit`] for the usual case, in which there is nothing to
    /// decide. The command only enqueues, its arguments depend on no other stream, and either
    /// nothing is held or an open batch has room. In any other case this returns `Err(work)`, and
    /// has done nothing.
    ///
    /// Each call of the driver evicts our code from the caches, so an instruction here costs about
    /// half a nanosecond. That is why this is inlined into each kind of command.
    #[inline(always)]
    pub(crate) fn try_submit_direct<W: DirectWork>(
        &self,
        command: &Command<'_>,
        args: &impl Args,
        mut work: W,
    ) -> Result<Result<()>, W> {
        let timeline = &self.timeline;
        let mut state = self.state.lock();
        let mut is_direct = !self.device.driver().is_lost() && args.check(command.what).is_ok();
        // The arguments' devices need no check: only a resource that this stream has used allows
        // the direct path, and that use was checked.
        args.for_each_access(&mut ResourceAccess::visitor(
            #[inline(always)]
            |access| is_direct &= access.allows_direct(timeline),
        ));
        if state.batch_owners.is_empty() {
            // No batch is open, so the command is issued below.
        } else if is_direct
            && state.stream.is_some()
            && self.passes_by(&state, || work.host_items())
        {
            state.released += 1;
        } else {
            let has_room = state.held.len() as u64 + 1 < state.run_limit;
            if !is_direct || !has_room || !work.can_be_gathered(self.has_graphs) {
                return Err(work);
            }
            args.for_each_access(&mut ResourceAccess::visitor(
                #[inline(always)]
                |access| state.borrows.add(&access),
            ));
            let work = work.into_box(state.stream.as_mut().map(|stream| &mut stream.run.spare));
            let seq = self.gather(&mut state, (command.what, command.at, command.mode), work);
            self.record(args, seq);
            return Ok(Ok(()));
        }
        let Some(stream) = state.stream.as_mut().filter(|_| is_direct) else { return Err(work) };

        let (seq, label) =
            (timeline.submitted() + 1, Label { what: command.what, at: command.at, name: None });
        timeline.set_submitted(seq);
        let issue = IssueContext {
            scheduler: self,
            stream: stream.raw(),
            seq,
            label: &label,
            captured_modules: None,
        };
        let outcome = Scope::Native.run(
            #[inline(always)]
            || work.run_directly(issue, stream),
        );
        timeline.set_issued(seq);
        // A closure here, as for `map_err`, would take the arguments' address and so force them
        // into memory.
        let Err(error) = outcome else {
            self.record(args, seq);
            return Ok(Ok(()));
        };
        let error = error.in_command(&label);
        let failure = self.failure_at_the_call(seq, &error);
        args.for_each_access(&mut ResourceAccess::visitor(
            #[inline(always)]
            |access| access.record_refused(timeline, seq, failure.as_ref()),
        ));
        Ok(Err(error))
    }

    #[inline(always)]
    fn record(&self, args: &impl Args, seq: u64) {
        args.for_each_access(&mut ResourceAccess::visitor(
            #[inline(always)]
            move |access| access.record_directly(&self.timeline, seq),
        ));
    }

    /// Handles an `error` that command `seq` returns from its own call, which does not fail the
    /// queue. If the command may have done part of its work, returns the failure to mark its
    /// outputs with.
    #[cold]
    fn failure_at_the_call(&self, seq: u64, error: &Error) -> Option<Failure> {
        if matches!(error.kind(), ErrorKind::DeviceLost { .. }) {
            self.device.driver().loss().map(Failure::mark_seen);
        }
        let has_begun = matches!(error.kind(), ErrorKind::Panicked { .. })
            || self.failed_midway.load(Ordering::Relaxed) == seq;
        has_begun.then(|| Failure::seen(error))
    }

    /// Adds a command that waits for nothing to the open batch, and returns its number.
    #[inline(never)]
    fn gather(
        &self,
        state: &mut SubmitState,
        (what, at, mode): (&'static str, Option<&'static Location<'static>>, Mode),
        work: Box<dyn Work>,
    ) -> u64 {
        let seq = self.timeline.submitted() + 1;
        self.timeline.set_submitted(seq);
        let borrows = state.borrows.end_command();
        state.held.reserve(1);
        // SAFETY: there is room now. Knowing that, the compiler builds the command in its place,
        // and does not copy it there.
        unsafe { std::hint::assert_unchecked(state.held.len() != state.held.capacity()) };
        state.held.push_back(HeldCommand {
            seq,
            borrows,
            label: Label { what, at, name: None },
            mode,
            needs_marker: false,
            position: RunPosition::InRun,
            point: None,
            waits: Waits::new(),
            work,
        });
        seq
    }

    /// The general path. It numbers a command and orders it behind its inputs, and then issues it
    /// if it can, or else holds it.
    #[inline(always)]
    pub(crate) fn submit(
        self: &Arc<Self>,
        request: Request<'_>,
        accesses: &[ResourceAccess<'_>],
        work: &mut dyn Work,
    ) -> Result<Option<SyncPoint>> {
        self.wait_for_room_to_hold()?;
        let Request { label, mode, needs_marker, after, observer } = request;
        let timeline = &self.timeline;
        let mut state = self.state.lock();
        if mode == Mode::HostTask || state.stream.is_none() {
            worker::refuse_if_stopped()?;
        }
        let mut position = RunPosition::Unbatched;
        if !state.batch_owners.is_empty() && !self.passes_by(&state, || work.host_items()) {
            match self.split_cause(mode, needs_marker, work) {
                None => position = RunPosition::InRun,
                Some(cause) => {
                    drop(state);
                    self.split(label, cause);
                    state = self.state.lock();
                }
            }
        }
        let seq = timeline.submitted() + 1;
        observer.inspect(|observer| observer(seq));
        if position == RunPosition::Unbatched {
            state.released = seq;
        }
        let epoch = (needs_marker || mode == Mode::HostTask).then(|| timeline.epoch());

        let mut waits = Waits::new();
        for events in after.into_iter().filter(|events| !events.is_empty()) {
            self.order_after(events, seq, &mut waits);
        }
        accesses.iter().for_each(|access| access.order(timeline, seq, &mut waits));
        timeline.set_submitted(seq);
        let record = || accesses.iter().for_each(|access| access.record(timeline, seq));
        let point = epoch.map(|epoch| SyncPoint::in_epoch(timeline, seq, epoch));

        let can_issue_now = position == RunPosition::Unbatched
            && state.held.is_empty()
            && mode != Mode::HostTask
            && waits.iter().all(|wait| self.can_enqueue(wait));
        if let Some(stream) = state.stream.as_mut().filter(|_| can_issue_now) {
            let issue = IssueContext {
                scheduler: self,
                stream: stream.raw(),
                seq,
                label,
                captured_modules: None,
            };
            let issued =
                issue.enqueue_waits(&waits).and_then(|()| issue.run_behind(&waits, stream, work));
            timeline.set_issued(seq);
            match &issued {
                Ok(()) => record(),
                Err(error) => {
                    let failure = self.failure_at_the_call(seq, error);
                    accesses
                        .iter()
                        .for_each(|it| it.record_refused(timeline, seq, failure.as_ref()));
                }
            }
            self.record_markers(seq, needs_marker && issued.is_ok(), &waits);
            return issued.map(|()| point);
        }

        record();
        if position == RunPosition::InRun {
            accesses.iter().for_each(|access| state.borrows.add(access));
        }
        let (label, work, borrows) = (label.clone(), work.boxed(), state.borrows.end_command());
        self.hold(
            state,
            HeldCommand {
                seq,
                label,
                mode,
                needs_marker,
                position,
                borrows,
                point: point.clone(),
                waits,
                work,
            },
        );
        Ok(point.filter(|_| needs_marker))
    }

    #[inline(never)]
    fn order_after(&self, events: &[Event], seq: u64, waits: &mut Waits) {
        for Event { point, .. } in events {
            // This is read before the failure, so that a settled command's failure is not missed.
            let is_settled = point.is_settled();
            let point = match point.failure() {
                Some(failure) => SyncPoint {
                    shared_outcome: Some((0, Epoch::failed(failure.for_new_command()))),
                    ..point.clone()
                },
                None if is_settled => continue,
                None => point.clone(),
            };
            self.timeline.depend(seq, &point);
            waits.push(point);
        }
    }

    #[inline]
    fn hold(self: &Arc<Self>, mut state: Locked<'_>, held: HeldCommand) {
        let (seq, position) = (held.seq, held.position);
        state.held.push_back(held);
        if seq - state.released >= state.run_limit {
            self.at_run_limit(state, seq);
        } else if position == RunPosition::Unbatched
            && let Some(stream) = state.stream.take()
        {
            drop(state);
            worker::spawn_future(self.clone().issue_held(stream));
        }
    }

    /// Whether a wait for `point` can be put on the stream now. The point must be settled, or
    /// issued on this device, because a stream is never left waiting for the host.
    pub(super) fn can_enqueue(&self, point: &SyncPoint) -> bool {
        let other = &point.timeline;
        point.is_settled() || (other.runs_on(self.device.driver()) && other.issued() >= point.seq)
    }

    /// Records a marker behind the issued command `seq` if it needs one. A command with `waits` may
    /// get one too, so that old dependencies can be forgotten.
    #[inline]
    pub(super) fn record_markers(&self, seq: u64, needs_marker: bool, waits: &Waits) {
        if needs_marker {
            // A failure loses the device, which the waiter then finds out.
            let _ = self.timeline.marker_after(seq);
        }
        if !waits.is_empty() {
            self.timeline.forget_dependencies(seq);
        }
    }
}
