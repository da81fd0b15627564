//! Which commands failed, and how a failure travels to the lanes that depend on it.
//!
//! Failures are found late and out of order: by a stream's thread, or on another lane. So they are
//! only noted at first, and applied in command order when the timeline settles.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use super::fault::Record;
use super::{Point, Timeline, reach};
use crate::Error;
use crate::sync::Ordering;

/// A lane that depends on others records a marker of its own once in this many dependencies, so
/// that it can forget them even if nobody waits for it.
const DEPENDENCIES_PER_MARKER: u32 = 64;

/// The commands between two calls of `take_error` that found one. It has at most one failure: the
/// first. Events keep their era, so taking an error does not turn their outcome into a success.
#[derive(Default)]
pub(crate) struct Era {
    /// The last command of the era before.
    after: u64,
    failure: OnceLock<(u64, Error)>,
}

impl Era {
    /// The failure at or before the settled command `seq`.
    pub(crate) fn failure_through(&self, seq: u64) -> Option<Error> {
        self.failure.get().filter(|(at, _)| *at <= seq).map(|(_, error)| error.clone())
    }

    /// Hands the error back if it is not the first.
    fn fail(&self, seq: u64, error: Error) -> Option<Error> {
        if seq <= self.after {
            return Some(error);
        }
        self.failure.set((seq, error)).err().map(|(_, error)| error)
    }
}

#[derive(Default)]
pub(super) struct Outcomes {
    era: Arc<Era>,
    /// The earliest failure among the unsettled commands. Later ones fall into its era.
    fault: Option<(u64, Error)>,
    /// Where generated kernels note theirs.
    record: Option<Record>,
    /// What each unsettled command waits for on other timelines, in command order.
    dependencies: VecDeque<(u64, Point)>,
    /// By timeline, the most that those dependencies imply.
    implied: BTreeMap<u64, Implied>,
    unmarked_dependencies: u32,
}

#[derive(Clone, Copy, Default)]
struct Implied {
    order: u64,
    data: u64,
    /// The last command that added to it.
    at: u64,
}

/// Things to drop once the lock is released: an error may own anything of the program's.
#[derive(Default)]
struct Litter {
    errors: Vec<Error>,
    points: Vec<Point>,
}

impl Timeline {
    pub(crate) fn era(&self) -> Arc<Era> {
        self.progress.lock().outcomes.era.clone()
    }

    /// A dependency that waits for command `order`, and fails if command `data` has a failure that
    /// is still to be taken. `data` is 0 if only the order matters.
    pub(crate) fn point(self: &Arc<Self>, order: u64, data: u64) -> Point {
        let era = (data > 0).then(|| self.era()).filter(|era| data > era.after);
        Point { timeline: self.clone(), seq: order.max(data), verdict: era.map(|era| (data, era)) }
    }

    /// Notes that the unsettled command `seq` failed.
    pub(crate) fn report(&self, seq: u64, error: Error) {
        let later = self.progress.lock().outcomes.note(seq, error);
        drop(later);
    }

    /// From now on, settling also looks at the [record](super::Fault) at `memory`.
    ///
    /// # Safety
    /// - It is 24 aligned bytes of the host's that no work is using.
    /// - It stays valid while a command is unsettled, or the queue lives.
    pub(crate) unsafe fn watch_faults(&self, memory: *mut u8) {
        let outcomes = &mut self.progress.lock().outcomes;
        // SAFETY: the caller's promise.
        outcomes.record = Some(unsafe { Record::new(memory, outcomes.era.after) });
    }

    /// Whether earlier commands of this lane already depend on that much of `other`.
    pub(crate) fn implies(&self, other: &Self, order: u64, data: u64) -> bool {
        let progress = self.progress.lock();
        let implied = progress.outcomes.implied.get(&other.id);
        implied.is_some_and(|implied| implied.order >= order && implied.data >= data)
    }

    /// Notes that command `seq`, the newest, waits for `point`.
    pub(crate) fn depend(&self, seq: u64, point: &Point) {
        let outcomes = &mut self.progress.lock().outcomes;
        let implied = outcomes.implied.entry(point.timeline.id).or_default();
        implied.at = seq;
        implied.order = implied.order.max(point.seq);
        implied.data = implied.data.max(point.verdict.as_ref().map_or(0, |(data, _)| *data));
        outcomes.dependencies.push_back((seq, point.clone()));
    }

    /// Call this when the issued command `seq` had dependencies.
    pub(crate) fn forget_dependencies(self: &Arc<Self>, seq: u64) {
        let mut progress = self.progress.lock();
        let unmarked = &mut progress.outcomes.unmarked_dependencies;
        *unmarked = (*unmarked + 1) % DEPENDENCIES_PER_MARKER;
        if *unmarked == 0 {
            drop(progress);
            // A lost device is reported by whatever comes next.
            let _ = self.settle_reached().and_then(|()| self.cover(seq));
        }
    }

    /// What the commands in `after < seq <= through` wait for on other timelines.
    pub(crate) fn dependencies_between(&self, after: u64, through: u64) -> Vec<Point> {
        let progress = self.progress.lock();
        let all = &progress.outcomes.dependencies;
        let range = all.range(all.partition_point(|(at, _)| *at <= after)..);
        range.take_while(|(at, _)| *at <= through).map(|(_, point)| point.clone()).collect()
    }

    /// The failure that [`Timeline::take_error`] would take.
    pub(crate) fn known_failure(&self) -> Option<Error> {
        self.era().failure_through(u64::MAX)
    }

    /// Fails the commands that are not settled, unless there is a failure already.
    pub(crate) fn fail_unsettled(&self, error: &Error) {
        let progress = self.progress.lock();
        let era = &progress.outcomes.era;
        let first = self.settled().max(era.after) + 1;
        if first <= self.submitted() {
            // The caller still has the error, so this is not its last clone.
            drop(era.fail(first, error.clone()));
        }
    }

    /// Ends the era if it has failed, and returns the failure.
    pub(crate) fn take_error(&self) -> Option<Error> {
        let mut progress = self.progress.lock();
        let error = progress.outcomes.era.failure_through(u64::MAX)?;
        // No kernel of the new era may start while the record still keeps the old one's failure.
        let after = loop {
            let after = self.submitted();
            progress.outcomes.record.iter().for_each(|record| record.forget_through(after));
            if progress.outcomes.record.is_none() || self.submitted() == after {
                break after;
            }
        };
        let era = Arc::new(Era { after, failure: OnceLock::new() });
        progress.outcomes.era = era;
        progress.outcomes.implied.clear();
        let later = progress.outcomes.fault.take();
        self.clean.store(self.settled(), Ordering::Release);
        drop(progress);
        drop(later);
        Some(error)
    }

    /// Takes note that the commands through `seq` have finished, and so has all they waited for.
    pub(crate) fn settle(&self, seq: u64) {
        // A stack, because a chain of lanes may be thousands long.
        let mut blockers: Vec<Point> = Vec::new();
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
    fn settle_own(&self, seq: u64) -> Option<Point> {
        let mut litter = Litter::default();
        let mut progress = self.progress.lock();
        let before = self.settled();
        if before >= seq {
            return None;
        }
        let outcomes = &mut progress.outcomes;
        if let Err(lost) = self.check() {
            litter.errors.extend(outcomes.era.fail(before.max(outcomes.era.after) + 1, lost));
        }
        if let Some((at, error)) =
            outcomes.record.as_ref().and_then(|record| record.failure_between(before, seq))
        {
            litter.errors.extend(outcomes.note(at, error));
        }
        let blocker = outcomes.apply_through(seq, &mut litter);
        let settled = blocker.as_ref().map_or(seq, |(at, _)| at - 1);
        let clean = outcomes.era.failure.get().map_or(settled, |(at, _)| settled.min(at - 1));
        self.clean.store(clean, Ordering::Release);
        self.settled.store(settled, Ordering::Release);

        while progress.markers.front().is_some_and(|mark| mark.seq <= settled) {
            progress.markers.pop_front();
        }
        let waiters = progress.wakers.take_settled(settled);
        drop(progress);
        reach::wake(waiters);
        blocker.map(|(_, point)| point)
    }
}

impl Outcomes {
    /// Keeps the earlier of this failure and the one that is pending, and returns the other.
    fn note(&mut self, seq: u64, error: Error) -> Option<Error> {
        if seq <= self.era.after || self.fault.as_ref().is_some_and(|(at, _)| *at <= seq) {
            return Some(error);
        }
        self.fault.replace((seq, error)).map(|(_, later)| later)
    }

    /// Applies failures in command order. Stops at an unsettled dependency, and returns it.
    fn apply_through(&mut self, seq: u64, litter: &mut Litter) -> Option<(u64, Point)> {
        while let Some((at, point)) = self.dependencies.pop_front() {
            self.apply_fault_through(seq.min(at - 1), litter);
            if at > seq || !point.is_settled() {
                self.dependencies.push_front((at, point.clone()));
                if at > seq {
                    break;
                }
                return Some((at, point));
            }
            litter.errors.extend(point.failure().and_then(|error| self.era.fail(at, error)));
            let id = point.timeline.id;
            if self.implied.get(&id).is_some_and(|implied| implied.at <= at) {
                self.implied.remove(&id);
            }
            litter.points.push(point);
        }
        self.apply_fault_through(seq, litter);
        None
    }

    fn apply_fault_through(&mut self, seq: u64, litter: &mut Litter) {
        if let Some((at, error)) = self.fault.take_if(|(at, _)| *at <= seq) {
            litter.errors.extend(self.era.fail(at, error));
        }
    }
}
