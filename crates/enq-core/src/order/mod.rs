//! Tracks the last uses of a resource, and derives from them what a new use must wait for. A stream
//! is identified here by its [`Timeline`].
//!
//! A read waits for other streams' writes, and a write for their reads and writes. Rust's borrows
//! keep conflicting submissions from happening at once, so looking up the old uses and recording
//! the new one need not be one atomic step.

mod reader_slots;
mod reuse;

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use self::reader_slots::ReaderSlots;
use crate::sync::{AtomicBool, AtomicU64, Ordering, RwLock};
use crate::timeline::{SyncPoint, Timeline};

pub(crate) type Waits = SmallVec<[SyncPoint; 2]>;

/// The last read and the last write of a resource, for each stream that may still be using it.
///
/// Most resources are only ever used by one stream, which takes no lock. Another stream that
/// already has an entry records a read under the shared lock, so readers do not block each other.
/// Streams that keep reading the resource get [`ReaderSlots`].
#[derive(Default)]
pub(crate) struct LastUses {
    /// The entry of the first stream that used the resource.
    first: OnceLock<LastUse>,
    /// Whether `others` has any entries. It lets the first stream skip the lock.
    has_others: AtomicBool,
    others: RwLock<SmallVec<[LastUse; 1]>>,
    /// Only a stream that has an entry can have a slot. Whoever locks `others` for writing releases
    /// all slots.
    reader_slots: OnceLock<Box<ReaderSlots>>,
}

/// The numbers of one stream's last read and last write of the resource. 0 means that there is
/// none.
struct LastUse {
    timeline: Arc<Timeline>,
    read: AtomicU64,
    write: AtomicU64,
}

impl LastUse {
    fn new(stream: &Arc<Timeline>) -> Self {
        Self { timeline: stream.clone(), read: AtomicU64::new(0), write: AtomicU64::new(0) }
    }

    /// The last command of this entry that conflicts with a new use, unless that command is
    /// settled.
    fn last_conflict(&self, writes: bool) -> Option<u64> {
        let write = self.write.load(Ordering::Acquire);
        let last = if writes { write.max(self.read.load(Ordering::Acquire)) } else { write };
        (last > self.timeline.settled()).then_some(last)
    }

    /// As [`LastUse::last_conflict`], but `None` if `stream` is already ordered behind that
    /// command.
    fn last_conflict_for(&self, stream: &Arc<Timeline>, writes: bool) -> Option<u64> {
        if self.is_on(stream) {
            return None;
        }
        self.last_conflict(writes).filter(|&seq| !stream.implies(&self.timeline, seq))
    }

    #[inline]
    fn is_on(&self, stream: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, stream)
    }

    #[inline]
    fn last(&self, writes: bool) -> &AtomicU64 {
        if writes { &self.write } else { &self.read }
    }

    /// If the last write is still `write`, turns it into a read. Later writes still wait for it,
    /// and later reads do not.
    fn demote(&self, write: u64) {
        self.read.fetch_max(write, Ordering::AcqRel);
        let _ = self.write.compare_exchange(write, 0, Ordering::AcqRel, Ordering::Relaxed);
    }
}

impl LastUses {
    /// The entry of `stream`, if no other stream has one.
    #[inline]
    fn sole(&self, stream: &Arc<Timeline>) -> Option<&LastUse> {
        self.first
            .get()
            .filter(|first| first.is_on(stream) && !self.has_others.load(Ordering::Acquire))
    }

    /// Whether `stream` has used the resource before, and a new use is known to wait for no other
    /// stream.
    #[inline]
    pub(crate) fn allows_direct(&self, stream: &Arc<Timeline>, writes: bool) -> bool {
        self.sole(stream).is_some() || (!writes && self.read_in_slot(stream, 0))
    }

    #[inline(never)]
    fn read_in_slot(&self, stream: &Timeline, seq: u64) -> bool {
        let (Some(reader_slots), Some(first)) = (self.reader_slots.get(), self.first.get()) else {
            return false;
        };
        reader_slots.read(stream, first.write.load(Ordering::Acquire), seq)
    }

    /// Gives `stream` a reader slot, if another stream reads the resource too and no other stream's
    /// write is pending.
    fn offer_slot(&self, stream: &Arc<Timeline>, first: &LastUse, others: &[LastUse]) {
        let first_write = first.write.load(Ordering::Acquire);
        let rest = || std::iter::once(first).chain(others).filter(|entry| !entry.is_on(stream));
        if rest().any(|entry| entry.read.load(Ordering::Acquire) > 0)
            && rest().all(|entry| entry.last_conflict(false).is_none())
        {
            self.reader_slots.get_or_init(Box::default).offer(stream, first_write);
        }
    }

    /// Copies the reads that were recorded in slots into the entries. With `release`, it also
    /// empties the slots.
    fn collect_reads(&self, others: &[LastUse], release: bool) {
        let Some(reader_slots) = self.reader_slots.get() else { return };
        for entry in self.first.get().into_iter().chain(others) {
            entry
                .read
                .fetch_max(reader_slots.last_read(&entry.timeline, release), Ordering::AcqRel);
        }
    }

    /// Visits every entry, under the lock. The two halves of a split view may be submitted at once,
    /// and a write replaces entries both in `first` and in `others`. With the lock, the other half
    /// sees either the old entries or the new one.
    fn for_each(&self, visit: impl FnMut(&LastUse)) {
        self.for_each_against(true, visit);
    }

    /// As [`LastUses::for_each`], for a new use. If that use only reads, the entries' reads may be
    /// out of date.
    fn for_each_against(&self, writes: bool, visit: impl FnMut(&LastUse)) {
        let others = self.others.read();
        if writes {
            self.collect_reads(&others, false);
        }
        self.first.get().into_iter().chain(others.iter()).for_each(visit);
    }

    /// Adds to `waits` what command `seq` of `stream` must wait for, and records those dependencies
    /// in its timeline.
    #[inline]
    pub(crate) fn order(&self, stream: &Arc<Timeline>, seq: u64, writes: bool, waits: &mut Waits) {
        if !self.allows_direct(stream, writes) {
            self.order_among_streams(stream, seq, writes, waits);
        }
    }

    #[inline(never)]
    fn order_among_streams(
        &self,
        stream: &Arc<Timeline>,
        seq: u64,
        writes: bool,
        waits: &mut Waits,
    ) {
        self.for_each_against(writes, |other| {
            if let Some(needed) = other.last_conflict_for(stream, writes) {
                let point = other.timeline.point(needed);
                stream.depend(seq, &point);
                waits.push(point);
            }
        });
    }

    /// Records a use that [`LastUses::order`] has ordered, by the newest command of `stream`.
    #[inline(always)]
    pub(crate) fn record(&self, stream: &Arc<Timeline>, seq: u64, writes: bool) {
        match self.sole(stream) {
            Some(own) => own.last(writes).store(seq, Ordering::Release),
            None => self.record_any(stream, seq, writes),
        }
    }

    /// As [`LastUses::record`], but `seq` may also be a held command, whose successors have already
    /// recorded their uses.
    #[inline(never)]
    pub(crate) fn record_any(&self, stream: &Arc<Timeline>, seq: u64, writes: bool) {
        if !writes && self.read_in_slot(stream, seq) {
            return;
        }
        let set = |own: &LastUse| _ = own.last(writes).fetch_max(seq, Ordering::AcqRel);
        let first = self.first.get_or_init(|| LastUse::new(stream));
        let is_first = first.is_on(stream);
        if is_first {
            set(first);
            if !self.has_others.load(Ordering::Acquire) {
                return;
            }
        }
        if !writes {
            let others = self.others.read();
            if let Some(own) = others.iter().chain([first]).find(|entry| entry.is_on(stream)) {
                set(own);
                return self.offer_slot(stream, first, &others);
            }
        }

        // A write replaces the entries that it waited for, since later uses will wait for it
        // instead. A read only removes the entries that have finished.
        let mut others = self.others.write();
        self.collect_reads(&others, true);
        let write = first.write.load(Ordering::Acquire);
        if writes && !is_first && first.last_conflict_for(stream, true).is_none() {
            first.demote(write);
        }
        others.retain(|entry| match writes {
            true => entry.is_on(stream) || entry.last_conflict_for(stream, true).is_some(),
            false => entry.is_on(stream) || entry.last_conflict(true).is_some(),
        });
        if !is_first && !others.iter().any(|entry| entry.is_on(stream)) {
            others.push(LastUse::new(stream));
        }
        others.iter().filter(|entry| entry.is_on(stream)).for_each(set);
        self.has_others.store(!others.is_empty(), Ordering::Release);
    }

    /// For each of `streams`, the last of its commands that a new use would wait for, or 0.
    pub(crate) fn needs<const N: usize>(
        &self,
        streams: [&Arc<Timeline>; N],
        writes: bool,
    ) -> [u64; N] {
        let mut needs = [0; N];
        self.for_each_against(writes, |entry| {
            if let Some(index) = streams.iter().position(|stream| entry.is_on(stream)) {
                needs[index] = needs[index].max(entry.last_conflict(writes).unwrap_or(0));
            }
        });
        needs
    }

    /// Calls `visit` with the timeline's id and the number of each last use that a new one must
    /// follow, whether or not that use has finished.
    pub(crate) fn conflicts(&self, writes: bool, mut visit: impl FnMut(u64, u64)) {
        self.for_each(|entry| {
            let [read, write] = [false, true].map(|kind| entry.last(kind).load(Ordering::Acquire));
            let lasts = [write, if writes && read > write { read } else { 0 }];
            lasts
                .into_iter()
                .filter(|&seq| seq > 0)
                .for_each(|seq| visit(entry.timeline.id(), seq));
        });
    }

    /// The commands that the host must wait for before it reads the resource or, with `writes`,
    /// writes it.
    pub(crate) fn pending(&self, writes: bool) -> Waits {
        let mut waits = Waits::new();
        self.for_each(|entry| {
            waits.extend(entry.last_conflict(writes).map(|seq| entry.timeline.point(seq)));
        });
        waits
    }
}

#[cfg(all(test, loom))]
mod tests {
    use super::*;

    fn submit(uses: &LastUses, stream: &Arc<Timeline>, writes: bool) -> Waits {
        let mut waits = Waits::new();
        uses.order(stream, 1, writes, &mut waits);
        uses.record(stream, 1, writes);
        waits
    }

    /// One half of a split view is written and then read, while the other half's write, which takes
    /// the first one's place, is being recorded.
    #[test]
    fn a_read_waits_for_a_write_or_for_the_one_that_is_replacing_it() {
        for first in 0..3 {
            loom::model(move || {
                let (uses, streams) =
                    (Arc::new(LastUses::default()), [(); 4].map(|()| Timeline::of_user_event()));
                uses.record(&streams[first], 0, false);
                let [earlier, second, _, reader] = streams;
                submit(&uses, &earlier, true);
                let shared = uses.clone();
                let other_half = loom::thread::spawn(move || drop(submit(&shared, &second, true)));
                assert!(!submit(&uses, &reader, false).is_empty());
                other_half.join().unwrap();
            });
        }
    }

    /// A resource that two streams have read at command 1, and for which both have reader slots.
    /// The third stream has not used it.
    fn with_two_readers() -> (Arc<LastUses>, [Arc<Timeline>; 3]) {
        let (uses, streams) =
            (Arc::new(LastUses::default()), [(); 3].map(|()| Timeline::of_user_event()));
        [0, 1, 0, 1].into_iter().for_each(|stream| uses.record(&streams[stream], 1, false));
        assert!(streams[..2].iter().all(|stream| uses.allows_direct(stream, false)));
        (uses, streams)
    }

    /// A new stream removes the entries that have finished. The reader's entry is one of those
    /// until it reads again, and that read races with the removal.
    #[test]
    fn a_read_in_a_slot_is_not_lost_when_the_slot_is_released() {
        loom::model(|| {
            let (uses, [_, reader, newcomer]) = with_two_readers();
            reader.settle(1);
            let shared = uses.clone();
            let other = loom::thread::spawn(move || shared.record(&newcomer, 1, false));
            uses.record(&reader, 2, false);
            other.join().unwrap();
            assert!(uses.pending(true).iter().any(|point| point.seq == 2));
        });
    }

    /// One half of a split view is read over and over, while the other half's write is being recorded.
    #[test]
    fn no_slot_outlasts_a_write() {
        for writer in [0, 2] {
            loom::model(move || {
                let (uses, streams) = with_two_readers();
                let (shared, stream) = (uses.clone(), streams[writer].clone());
                let other_half = loom::thread::spawn(move || shared.record(&stream, 2, true));
                (2..4).for_each(|seq| uses.record(&streams[1], seq, false));
                other_half.join().unwrap();
                assert!(submit(&uses, &streams[1], false).iter().any(|point| point.seq == 2));
            });
        }
    }
}
