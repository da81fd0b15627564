//! Which commands failed, and how a failure travels to the streams that depend on it.
//!
//! Failures are found late and out of order: by a stream's thread, or on another stream. So they
//! are only noted at first, and applied in command order when the timeline settles.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::fault::FaultRecord;
use super::held::HeldDependencies;
use super::{Epoch, SyncPoint, Timeline, future};
use crate::Error;
use crate::failure::Failure;
use crate::sync::Ordering;

/// A stream records a marker after this many commands with dependencies. It can then settle them,
/// and forget the dependencies, even if nothing waits for it.
const DEPENDENCIES_PER_MARKER: u32 = 64;

pub(super) struct Outcomes {
    epoch: Arc<Epoch>,
    /// The earliest known failure among the unsettled commands. Later failures are dropped, because
    /// an epoch keeps only its first.
    fault: Option<(u64, Failure)>,
    /// Where generated kernels report their faults.
    record: Option<FaultRecord>,
    /// What each unsettled command waits for on other timelines, in command order.
    dependencies: VecDeque<(u64, SyncPoint)>,
    held: HeldDependencies,
    /// For each other timeline, by its id: how far `dependencies` already order this one behind it.
    implied: BTreeMap<u64, Implied>,
    unmarked_dependencies: u32,
}

#[derive(Clone, Copy, Default)]
struct Implied {
    order: u64,
    /// The id of an epoch, and the last of its commands whose failure this stream already shares.
    outcome: (u64, u64),
    /// The last command of this stream that added a dependency on the other timeline.
    at: u64,
}

impl Timeline {
    pub(crate) fn epoch(&self) -> Arc<Epoch> {
        self.progress.lock().outcomes.epoch.clone()
    }

    /// The point of command `seq`, for a waiter that needs its order but does not share its
    /// failure.
    pub(crate) fn point(self: &Arc<Self>, seq: u64) -> SyncPoint {
        SyncPoint { timeline: self.clone(), seq, shared_outcome: None }
    }

    /// Notes that the unsettled command `seq` failed.
    pub(crate) fn report(&self, seq: u64, error: Error) {
        self.progress.lock().outcomes.note(seq, Failure::new(error));
    }

    /// From now on, settling also looks at the fault record at `memory`.
    ///
    /// # Safety
    /// - `memory` is [`FAULT_RECORD_BYTES`](super::FAULT_RECORD_BYTES) of aligned host memory that no work is using.
    /// - It stays valid while a command is unsettled, or the queue lives.
    pub(crate) unsafe fn watch_faults(&self, memory: *mut u8) {
        let outcomes = &mut self.progress.lock().outcomes;
        // SAFETY: the caller's promise.
        outcomes.record = Some(unsafe { FaultRecord::new(memory, outcomes.epoch.after) });
    }

    /// Whether earlier commands of this stream already wait for command `seq` of `other`.
    pub(crate) fn implies(&self, other: &Self, seq: u64) -> bool {
        self.implied(other).order >= seq
    }

    /// Whether this stream already shares a failure of command `seq` of `other`, which is in
    /// `epoch`.
    pub(crate) fn shares_outcome(&self, other: &Self, epoch: &Epoch, seq: u64) -> bool {
        let (id, through) = self.implied(other).outcome;
        id == epoch.id() && through >= seq
    }

    fn implied(&self, other: &Self) -> Implied {
        self.progress.lock().outcomes.implied.get(&other.id).copied().unwrap_or_default()
    }

    /// Notes that command `seq`, the newest, waits for `point`.
    pub(crate) fn depend(&self, seq: u64, point: &SyncPoint) {
        let outcomes = &mut self.progress.lock().outcomes;
        let implied = outcomes.implied.entry(point.timeline.id).or_default();
        implied.at = seq;
        implied.order = implied.order.max(point.seq);
        if let Some((through, epoch)) = &point.shared_outcome {
            implied.outcome = implied.outcome.max((epoch.id(), *through));
        }
        if !point.is_issued() {
            outcomes.held.add(seq, point);
        }
        outcomes.dependencies.push_back((seq, point.clone()));
    }

    /// Counts the issued command `seq`, which had dependencies. Every [`DEPENDENCIES_PER_MARKER`]
    /// calls, it drops the dependencies that have finished and records a new marker.
    pub(crate) fn forget_dependencies(self: &Arc<Self>, seq: u64) {
        let mut progress = self.progress.lock();
        let unmarked = &mut progress.outcomes.unmarked_dependencies;
        *unmarked = (*unmarked + 1) % DEPENDENCIES_PER_MARKER;
        if *unmarked == 0 {
            drop(progress);
            // A failure loses the device, which the next call reports.
            let _ = self.settle_reached().and_then(|()| self.marker_after(seq));
        }
    }

    /// For each other stream, the last of its commands that keeps one of ours through `seq` held.
    pub(super) fn awaited_streams(&self, seq: u64) -> Vec<SyncPoint> {
        self.progress.lock().outcomes.held.streams_through(seq).cloned().collect()
    }

    /// Whether a command in `after < seq <= through` is held by a user event for which `filter`
    /// returns `true`.
    pub(super) fn waits_for_user_event(
        &self,
        after: u64,
        through: u64,
        filter: impl Fn(&Self) -> bool,
    ) -> bool {
        self.progress.lock().outcomes.held.user_events_between(after, through).any(filter)
    }

    /// The known failures of what the unsettled commands wait for.
    pub(crate) fn awaited_failures(&self) -> Vec<Failure> {
        let all = &self.progress.lock().outcomes.dependencies;
        all.iter().filter_map(|(_, point)| point.failure().cloned()).collect()
    }

    /// Whether the unsettled command `seq` is already sure to fail, because an earlier command of
    /// this stream, or one that it depends on, has reported a failure. It settles nothing.
    pub(crate) fn is_sure_to_fail(self: &Arc<Self>, seq: u64) -> bool {
        let (mut next, mut open, mut explored) =
            (Some((self.clone(), seq)), Vec::new(), BTreeMap::new());
        while let Some((timeline, seq)) = next {
            let outcomes = &timeline.progress.lock().outcomes;
            // Only a failure ends an epoch, so an unsettled command of an earlier epoch has failed
            // too.
            if seq > timeline.settled()
                && (seq <= outcomes.epoch.after
                    || outcomes.epoch.failure_through(seq).is_some()
                    || outcomes.fault.as_ref().is_some_and(|(at, _)| *at <= seq))
            {
                return true;
            }
            // What the commands of an earlier epoch wait for does not fail those of this one.
            let own =
                outcomes.dependencies.iter().skip_while(|(at, _)| *at <= outcomes.epoch.after);
            for (_, point) in own.take_while(|(at, _)| *at <= seq) {
                if point.failure().is_some() {
                    return true;
                }
                let seen = explored.entry(point.timeline.id).or_insert(point.timeline.settled());
                if let Some((through, _)) =
                    point.shared_outcome.as_ref().filter(|(own, _)| own > seen)
                {
                    *seen = *through;
                    open.push((point.timeline.clone(), *through));
                }
            }
            next = open.pop();
        }
        false
    }

    /// The failure that [`Timeline::take_error`] would take.
    pub(crate) fn known_failure(&self) -> Option<Failure> {
        self.epoch().failure_through(u64::MAX).cloned()
    }

    /// Fails the commands that are not settled, unless there is a failure already.
    pub(crate) fn fail_unsettled(&self, failure: &Failure) {
        let progress = self.progress.lock();
        let epoch = &progress.outcomes.epoch;
        let first = self.settled().max(epoch.after) + 1;
        if first <= self.submitted() {
            epoch.fail(first, failure);
        }
    }

    /// Starts a new epoch if the current one has failed, and returns that failure. The caller holds
    /// the scheduler's lock, or the queue is gone, so no command is being submitted.
    pub(crate) fn take_error(&self) -> Option<Failure> {
        let outcomes = &mut self.progress.lock().outcomes;
        let failure = outcomes.epoch.failure_through(u64::MAX)?.clone();
        let after = self.submitted();
        // This comes first, because a kernel of the new epoch could not report while the record
        // still keeps the old epoch's failure.
        outcomes.record.iter().for_each(|record| record.forget_through(after));
        outcomes.epoch = Epoch::after(after);
        self.epoch_id.store(outcomes.epoch.id(), Ordering::Release);
        outcomes.implied.clear();
        outcomes.fault = None;
        Some(failure)
    }

    /// Drops the timeline's own reference to its failure, so that only events and buffers keep it.
    /// Returns whether there was one. All commands have finished, and the queue is gone.
    pub(crate) fn release_failure(&self) -> bool {
        // The record's memory is about to go back to the pool.
        self.progress.lock().outcomes.record = None;
        self.take_error().is_some()
    }

    /// Settles the commands through `seq`. The caller knows that they have finished, and so have
    /// their dependencies, which are settled first.
    pub(crate) fn settle(&self, seq: u64) {
        // This uses a stack instead of recursion, because a chain of dependent streams may be
        // thousands long.
        let mut blockers: Vec<SyncPoint> = Vec::new();
        loop {
            let blocker = match blockers.last() {
                Some(point) => point.timeline.settle_own(point.seq),
                None => self.settle_own(seq),
            };
            match blocker {
                Some(point) => blockers.push(point),
                None if blockers.pop().is_none() => return,
                None => {}
            }
        }
    }

    /// Settles through `seq`, or up to a dependency that must be settled first, which it returns.
    fn settle_own(&self, seq: u64) -> Option<SyncPoint> {
        // The finished dependencies are collected, so that they are dropped after the lock has been
        // released.
        let mut finished = Vec::new();
        let mut progress = self.progress.lock();
        let before = self.settled();
        if before >= seq {
            return None;
        }
        let outcomes = &mut progress.outcomes;
        if let Some(lost) = self.loss() {
            outcomes.epoch.fail(before.max(outcomes.epoch.after) + 1, lost);
        }
        if let Some((at, error)) =
            outcomes.record.as_ref().and_then(|record| record.failure_between(before, seq))
        {
            outcomes.note(at, Failure::new(error));
        }
        let blocker = outcomes.apply_through(seq, &mut finished);
        let settled = blocker.as_ref().map_or(seq, |(at, _)| at - 1);
        self.settled.store(settled, Ordering::Release);

        while progress.markers.front().is_some_and(|mark| mark.seq <= settled) {
            progress.markers.pop_front();
        }
        let waiters = progress.wakers.take_settled(settled);
        drop(progress);
        future::wake(waiters);
        blocker.map(|(_, point)| point)
    }
}

impl Outcomes {
    pub(super) fn new(epoch: Arc<Epoch>) -> Self {
        Self {
            epoch,
            fault: None,
            record: None,
            dependencies: VecDeque::new(),
            held: HeldDependencies::default(),
            implied: BTreeMap::new(),
            unmarked_dependencies: 0,
        }
    }

    /// Keeps the earlier of this failure and the one that is pending.
    fn note(&mut self, seq: u64, failure: Failure) {
        if seq > self.epoch.after && self.fault.as_ref().is_none_or(|(at, _)| *at > seq) {
            self.fault = Some((seq, failure));
        }
    }

    /// Applies failures in command order. Stops at an unsettled dependency, and returns it.
    fn apply_through(
        &mut self,
        seq: u64,
        finished: &mut Vec<SyncPoint>,
    ) -> Option<(u64, SyncPoint)> {
        while let Some((at, point)) = self.dependencies.pop_front() {
            self.apply_fault_through(seq.min(at - 1));
            if at > seq || !point.is_settled() {
                self.dependencies.push_front((at, point.clone()));
                if at > seq {
                    break;
                }
                return Some((at, point));
            }
            point.failure().into_iter().for_each(|failure| self.epoch.fail(at, failure));
            let id = point.timeline.id;
            if self.implied.get(&id).is_some_and(|implied| implied.at <= at) {
                self.implied.remove(&id);
            }
            self.held.remove(at, &point);
            finished.push(point);
        }
        self.apply_fault_through(seq);
        None
    }

    fn apply_fault_through(&mut self, seq: u64) {
        if let Some((at, failure)) = self.fault.take_if(|(at, _)| *at <= seq) {
            self.epoch.fail(at, &failure);
        }
    }
}
