//! Which bytes of an allocation hold good data.
//!
//! A byte shares the outcome of the last command that wrote it. That outcome is known only later,
//! so writes are first kept in a log. Once a write is known to have succeeded it is forgotten, and
//! if it failed its bytes are remembered. A command that reads failed bytes fails with the same
//! cause, and one that overwrites them does not.
//!
//! This is separate from the order of commands, which [`crate::order`] tracks for whole
//! allocations.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use rangemap::RangeMap;
use smallvec::SmallVec;

use crate::failure::Failure;
use crate::order::Waits;
use crate::raw::Footprint;
use crate::sync::{AtomicU64, Mutex, Ordering};
use crate::timeline::{Epoch, SyncPoint, Timeline};

/// The most writes that a log keeps separately. Beyond this, the older half is merged into one
/// write that spans them all. The direct path may not allocate, so it merges as soon as the log is
/// full.
const MAX_WRITES: usize = 1024;
/// How many of the latest writes are checked for being hidden by a new one.
const RECENT_WRITES: usize = 4;
/// The value of [`Contents::open_to`] while every command must consult the log.
const CLOSED: u64 = u64::MAX;

/// The outcomes of the last writes of one allocation's bytes.
#[derive(Default)]
pub(crate) struct Contents {
    /// Whose commands may skip the log. If no byte has failed and all logged writes are of one
    /// epoch, this is that epoch's id: its commands share the outcomes of those writes anyway. It
    /// is [`Epoch::NONE`] if every byte is known to be good, and otherwise [`CLOSED`].
    open_to: AtomicU64,
    /// The number of that epoch's last write of the whole allocation, if the direct path has stored
    /// it here instead of in the log. Otherwise 0.
    whole_write: AtomicU64,
    /// The addresses of the bytes that the owner asked for. The block may be larger.
    bounds: Range<usize>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// The writes whose outcome was unknown when the log was last examined, oldest first.
    writers: SmallVec<[Writer; 1]>,
    /// The bytes whose last write is known to have failed.
    failed: RangeMap<usize, Failure>,
}

/// Consecutive writes by the commands of one epoch. They share one reference to the timeline and
/// the epoch, so that the direct path changes no reference count.
struct Writer {
    timeline: Arc<Timeline>,
    epoch: Arc<Epoch>,
    writes: SmallVec<[Write; 2]>,
}

#[derive(Clone, Copy)]
struct Write {
    seq: u64,
    footprint: Footprint,
    /// Whether every byte of the footprint was written. It is `false` for a merge of several
    /// writes.
    is_exact: bool,
}

impl Contents {
    /// Sets the addresses of the bytes that a new owner of the allocation has asked for.
    pub(crate) fn set_bounds(&mut self, bounds: Range<usize>) {
        self.bounds = bounds;
    }

    /// The number of bytes that the owner asked for.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.bounds.end - self.bounds.start
    }

    pub(crate) fn all(&self) -> Footprint {
        Footprint::of(self.bounds.clone())
    }

    /// Whether a command of `stream` can use any of the bytes without consulting the log. If it can
    /// and it `writes`, it must then call [`Contents::record_directly`].
    #[inline(always)]
    pub(crate) fn allows_direct(&self, stream: &Timeline, writes: bool) -> bool {
        let open_to = self.open_to.load(Ordering::Acquire);
        open_to == stream.epoch_id() || (!writes && open_to == Epoch::NONE)
    }

    /// Records a write by the newest command of `stream`, without allocating.
    /// [`Contents::allows_direct`] must have returned `true`.
    #[inline(always)]
    pub(crate) fn record_directly(
        &self,
        stream: &Arc<Timeline>,
        seq: u64,
        part: Option<Footprint>,
    ) {
        match part {
            None => self.whole_write.store(seq, Ordering::Release),
            Some(part) => self.record_part(stream, seq, part, false),
        }
    }

    /// Records a write by the newest command of `stream`. If `part` is `None`, it writes every
    /// byte.
    pub(crate) fn record(&self, stream: &Arc<Timeline>, seq: u64, part: Option<Footprint>) {
        match part {
            None if self.allows_direct(stream, true) => self.record_directly(stream, seq, None),
            _ => self.record_part(stream, seq, part.unwrap_or(self.all()), true),
        }
    }

    #[inline(never)]
    fn record_part(&self, stream: &Arc<Timeline>, seq: u64, footprint: Footprint, may_grow: bool) {
        if !footprint.is_empty() {
            let write = Write { seq, footprint, is_exact: true };
            self.change(|log| {
                log.make_room(stream.epoch_id(), footprint == self.all());
                log.add(stream, stream.epoch_id(), || stream.epoch(), write, may_grow);
            });
        }
    }

    /// Marks the bytes as failed with `failure`, or else as good, without a command. `stream` may
    /// be any timeline.
    #[cold]
    pub(crate) fn declare(
        &self,
        stream: &Arc<Timeline>,
        footprint: Footprint,
        failure: Option<Failure>,
    ) {
        static GOOD: LazyLock<Arc<Epoch>> = LazyLock::new(Epoch::detached);
        let epoch = failure.map_or_else(|| GOOD.clone(), Epoch::failed);
        // Command 0 is settled on every timeline, so the outcome is known at once.
        let write = Write { seq: 0, footprint, is_exact: true };
        self.change(|log| {
            log.make_room(epoch.id(), footprint == self.all());
            log.add(stream, epoch.id(), || epoch, write, true);
            log.apply_known_outcomes(Epoch::NONE);
        });
    }

    /// Makes command `seq` of `stream`, which reads `footprint`, fail if the last write of any of
    /// those bytes does. It adds to `waits`, which already has the waits that order the command.
    #[inline]
    pub(crate) fn read(
        &self,
        stream: &Arc<Timeline>,
        seq: u64,
        footprint: Footprint,
        waits: &mut Waits,
    ) {
        if !self.allows_direct(stream, false) && !footprint.is_empty() {
            self.read_in_log(stream, seq, footprint, waits);
        }
    }

    #[inline(never)]
    fn read_in_log(
        &self,
        stream: &Arc<Timeline>,
        seq: u64,
        footprint: Footprint,
        waits: &mut Waits,
    ) {
        let mut share = |timeline: &Arc<Timeline>, write: u64, epoch: Arc<Epoch>| {
            let point = SyncPoint::in_epoch(timeline, write, epoch);
            stream.depend(seq, &point);
            // If a wait already orders the command behind the write, the outcome is attached to
            // that wait.
            let carries = |wait: &&mut SyncPoint| {
                Arc::ptr_eq(&wait.timeline, timeline)
                    && wait.seq >= write
                    && wait.shared_outcome.is_none()
            };
            match waits.iter_mut().rev().take(RECENT_WRITES).find(carries) {
                Some(wait) => wait.shared_outcome = point.shared_outcome,
                None => waits.push(point),
            }
        };
        self.change(|log| {
            log.apply_known_outcomes(stream.epoch_id());
            if let Some(failure) = log.failure_in(footprint) {
                return share(stream, 0, Epoch::failed(failure.for_new_command()));
            }
            for Writer { timeline, epoch, writes } in log.writers.iter().rev() {
                // Only the last overlapping write matters: within an epoch, a command shares the
                // failures of all earlier ones.
                let mut meeting =
                    writes.iter().rev().filter(|it| it.footprint.may_overlap(&footprint));
                let Some(last) = meeting.next() else { continue };
                if let Some(failure) = epoch.failure_through(last.seq) {
                    return share(stream, 0, Epoch::failed(failure.for_new_command()));
                }
                if epoch.id() != stream.epoch_id()
                    && !stream.shares_outcome(timeline, epoch, last.seq)
                {
                    share(timeline, last.seq, epoch.clone());
                }
                if last.hides(&footprint) {
                    break;
                }
            }
        });
    }

    /// The failure of some byte of `footprint`. `None` is final once every write has been settled.
    pub(crate) fn known_failure(&self, footprint: Footprint) -> Option<Failure> {
        self.change(|log| {
            // A last writer that has not failed is kept, so that its stream stays on the direct
            // path.
            let last = log.writers.last().map(|writer| &writer.epoch);
            let good = last.filter(|epoch| epoch.failure_through(u64::MAX).is_none());
            log.apply_known_outcomes(good.map_or(Epoch::NONE, |epoch| epoch.id()));
            log.failure_in(footprint).cloned()
        })
    }

    /// Marks every byte as good.
    pub(crate) fn clear(&mut self) {
        let log = self.log.get_mut();
        if !log.failed.is_empty() {
            log.failed.clear();
        }
        if log.writers.len() > 1 {
            log.writers.drain(..log.writers.len() - 1);
        }
        // The last writer is kept, so that its stream stays on the direct path. One whose epoch
        // has failed is dropped, because holding the failure would delay its report.
        match log.writers.last_mut() {
            Some(last) if last.epoch.failure_through(u64::MAX).is_none() => last.writes.clear(),
            _ => log.writers.clear(),
        }
        self.whole_write.store(0, Ordering::Release);
        self.open_to.store(log.open_to(), Ordering::Release);
    }

    /// Moves `whole_write` into the log, runs `change` on the log, and then updates `open_to`.
    fn change<R>(&self, change: impl FnOnce(&mut Log) -> R) -> R {
        let mut log = self.log.lock();
        let seq = self.whole_write.load(Ordering::Acquire);
        if let Some(writer) = log.writers.last_mut().filter(|_| seq > 0) {
            writer.writes.clear();
            writer.writes.push(Write { seq, footprint: self.all(), is_exact: true });
            self.whole_write.store(0, Ordering::Release);
        }
        let result = change(&mut log);
        self.open_to.store(log.open_to(), Ordering::Release);
        result
    }
}

impl Log {
    /// The value of [`Contents::open_to`].
    #[inline]
    fn open_to(&self) -> u64 {
        match &self.writers[..] {
            _ if !self.failed.is_empty() => CLOSED,
            [] => Epoch::NONE,
            [writer] => writer.epoch.id(),
            _ => CLOSED,
        }
    }

    /// Drops the writes that no longer matter, before a new write by the epoch `epoch_id` is added.
    /// `is_whole` says that the new one writes every byte.
    fn make_room(&mut self, epoch_id: u64, is_whole: bool) {
        if is_whole {
            self.writers.retain(|writer| {
                writer.writes.clear();
                writer.epoch.id() == epoch_id
            });
            self.writers.truncate(1);
        } else if !self.is_waiting() {
            self.apply_known_outcomes(epoch_id);
        }
    }

    fn add(
        &mut self,
        timeline: &Arc<Timeline>,
        epoch_id: u64,
        epoch: impl FnOnce() -> Arc<Epoch>,
        write: Write,
        may_grow: bool,
    ) {
        write.clear_from(&mut self.failed);
        if self.writers.last().is_none_or(|writer| writer.epoch.id() != epoch_id) {
            self.writers.retain(|writer| !writer.writes.is_empty());
            self.join_writers();
            self.writers.push(Writer {
                timeline: timeline.clone(),
                epoch: epoch(),
                writes: SmallVec::new(),
            });
        }
        if let Some(writer) = self.writers.last_mut() {
            writer.add(write, may_grow);
        }
    }

    /// Keeps the log short while several streams write in turn, by merging the writes of each epoch
    /// into one.
    fn join_writers(&mut self) {
        if self.writers.len() < MAX_WRITES || !self.writers.len().is_power_of_two() {
            return;
        }
        let mut joined: Vec<Writer> = Vec::new();
        for mut writer in self.writers.drain(..) {
            if let Some(index) = joined.iter().rposition(|it| it.epoch.id() == writer.epoch.id()) {
                writer.writes.insert_many(0, joined.remove(index).writes);
                writer.join_oldest(writer.writes.len());
            }
            joined.push(writer);
        }
        self.writers.extend(joined);
    }

    /// Whether the outcome of the oldest write is still unknown, so that none can be applied yet.
    fn is_waiting(&self) -> bool {
        self.writers.first().is_some_and(|Writer { timeline, epoch, writes }| {
            let is_unknown = |seq| seq > timeline.settled() && epoch.failure_through(seq).is_none();
            writes.first().is_some_and(|write| is_unknown(write.seq))
        })
    }

    /// Removes the oldest writes from the log while their outcomes are known, and updates `failed`.
    /// If the last writer's epoch is `kept`, that writer stays even with no writes left.
    fn apply_known_outcomes(&mut self, kept: u64) {
        let (mut any_failed, mut done) = (false, 0);
        for Writer { timeline, epoch, writes } in &mut self.writers {
            // This is read before the failure, so that a settled command's failure is not missed.
            let settled = timeline.settled();
            let mut known = 0;
            for write in writes.iter() {
                match epoch.failure_through(write.seq) {
                    Some(failure) => {
                        let runs = write.footprint.runs_or_hull();
                        runs.for_each(|run| self.failed.insert(run, failure.clone()));
                        any_failed = true;
                    }
                    None if write.seq <= settled => write.clear_from(&mut self.failed),
                    None => break,
                }
                known += 1;
            }
            writes.drain(..known);
            if !writes.is_empty() {
                break;
            }
            done += 1;
        }
        let is_kept = self.writers.last().is_some_and(|writer| writer.epoch.id() == kept);
        self.writers.drain(..done.min(self.writers.len() - usize::from(is_kept)));
        if any_failed {
            let later = self.writers.iter().flat_map(|writer| &writer.writes);
            later.for_each(|write| write.clear_from(&mut self.failed));
        }
    }

    fn failure_in(&self, footprint: Footprint) -> Option<&Failure> {
        let first_in = |run| self.failed.overlapping(run).next().map(|(_, failure)| failure);
        first_in(footprint.hull()).and_then(|_| footprint.runs_or_hull().find_map(first_in))
    }
}

impl Writer {
    #[inline]
    fn add(&mut self, write: Write, may_grow: bool) {
        if let Some(last) = self.writes.last_mut().filter(|last| last.footprint == write.footprint)
        {
            *last = write;
            return;
        }
        for index in (self.writes.len().saturating_sub(RECENT_WRITES)..self.writes.len()).rev() {
            if write.hides(&self.writes[index].footprint) {
                self.writes.remove(index);
            }
        }
        let len = self.writes.len();
        if len >= MAX_WRITES || (len == self.writes.capacity() && !may_grow) {
            self.join_oldest((len / 2).max(2));
        }
        self.writes.push(write);
    }

    /// Replaces the oldest `count` writes by one that fails if any of them does.
    fn join_oldest(&mut self, count: usize) {
        let join = |all: Write, next: Write| {
            let (a, b) = (all.footprint.hull(), next.footprint.hull());
            let footprint = Footprint::of(a.start.min(b.start)..a.end.max(b.end));
            Write { seq: next.seq, footprint, is_exact: false }
        };
        if let Some(joined) = self.writes[..count].iter().copied().reduce(join) {
            self.writes[0] = joined;
            self.writes.copy_within(count.., 1);
            self.writes.truncate(self.writes.len() + 1 - count);
        }
    }
}

impl Write {
    /// Whether this write has replaced every byte of `footprint`, so that earlier writes there no
    /// longer matter.
    fn hides(&self, footprint: &Footprint) -> bool {
        self.is_exact && self.footprint.covers(footprint)
    }

    /// Removes from `failed` the bytes that this write is sure to have replaced.
    #[inline]
    fn clear_from(&self, failed: &mut RangeMap<usize, Failure>) {
        if self.is_exact && !failed.is_empty() && failed.overlaps(&self.footprint.hull()) {
            self.footprint.runs().into_iter().flatten().for_each(|run| failed.remove(run));
        }
    }
}
