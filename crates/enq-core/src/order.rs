//! From the uses of a resource to the waits that a new use needs.
//!
//! A read waits for other lanes' writes, and a write for their reads and writes. Borrowing makes
//! conflicting submissions happen one before the other, so looking at the uses and recording the
//! new one need not be a single step.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::sync::{AtomicU64, Ordering, RwLock};
use crate::timeline::{Point, Timeline};

pub(crate) type Waits = SmallVec<[Point; 2]>;

/// The last read and the last write of a resource on each lane that may still be at it.
///
/// A lane that has its entry only takes the lock shared to read the resource, so readers never
/// block each other.
#[derive(Default)]
pub(crate) struct Uses(RwLock<SmallVec<[Use; 2]>>);

/// 0 stands for none.
struct Use {
    timeline: Arc<Timeline>,
    read: AtomicU64,
    write: AtomicU64,
}

/// The commands of one lane that a new use must mind. 0 stands for none.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Need {
    /// The last one to wait for.
    order: u64,
    /// The write whose failure the new use would share. A reader's failure harms nobody.
    data: u64,
}

impl Use {
    fn need(&self, writes: bool) -> Option<Need> {
        let write = self.write.load(Ordering::Acquire);
        let last = if writes { write.max(self.read.load(Ordering::Acquire)) } else { write };
        let data = if write > self.timeline.clean() { write } else { 0 };
        let order = if last > self.timeline.settled() { last } else { data };
        (order > 0).then_some(Need { order, data })
    }

    /// What is left of [`Use::need`] for a command on `lane`, behind that lane's earlier ones.
    fn need_on(&self, lane: &Arc<Timeline>, writes: bool) -> Option<Need> {
        if self.is_on(lane) {
            return None;
        }
        self.need(writes).filter(|need| !lane.implies(&self.timeline, need.order, need.data))
    }

    fn is_on(&self, lane: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, lane)
    }

    fn set(&self, seq: u64, writes: bool) {
        // Not a plain store: a held command may add a use after later ones have recorded theirs.
        (if writes { &self.write } else { &self.read }).fetch_max(seq, Ordering::AcqRel);
    }
}

impl Uses {
    /// Adds to `waits` what command `seq` of `lane` must wait for, and makes the lane depend on it.
    pub(crate) fn order(&self, lane: &Arc<Timeline>, seq: u64, writes: bool, waits: &mut Waits) {
        for other in self.0.read().iter() {
            if let Some(Need { order, data }) = other.need_on(lane, writes) {
                let point = other.timeline.point(order, data);
                lane.depend(seq, &point);
                waits.push(point);
            }
        }
    }

    /// Records a use that [`Uses::order`] has ordered.
    pub(crate) fn record(&self, lane: &Arc<Timeline>, seq: u64, writes: bool) {
        {
            let uses = self.0.read();
            let own = uses.iter().find(|entry| entry.is_on(lane));
            if let Some(own) = own.filter(|_| !writes || uses.len() == 1) {
                return own.set(seq, writes);
            }
        }
        let mut uses = self.0.write();
        // A write stands in for all that it waited for. A read only clears what has finished.
        uses.retain(|entry| match writes {
            true => entry.is_on(lane) || entry.need_on(lane, true).is_some(),
            false => entry.is_on(lane) || entry.need(true).is_some(),
        });
        if !uses.iter().any(|entry| entry.is_on(lane)) {
            let (read, write) = (AtomicU64::new(0), AtomicU64::new(0));
            uses.push(Use { timeline: lane.clone(), read, write });
        }
        uses.iter().filter(|entry| entry.is_on(lane)).for_each(|own| own.set(seq, writes));
    }

    /// What the host must wait for before it reads, or writes.
    pub(crate) fn pending(&self, writes: bool) -> Waits {
        let uses = self.0.read();
        let needs = uses.iter().filter_map(|entry| Some((entry, entry.need(writes)?)));
        needs.map(|(entry, need)| entry.timeline.point(need.order, need.data)).collect()
    }

    /// Whether every use is known to have finished, or is on `lane` no later than `through`.
    pub(crate) fn are_behind(&self, lane: Option<(&Arc<Timeline>, u64)>) -> bool {
        self.0.read().iter().all(|entry| {
            entry.need(true).is_none_or(|need| {
                lane.is_some_and(|(lane, through)| entry.is_on(lane) && need.order <= through)
            })
        })
    }

    /// The contents no longer matter, so neither do the failures of those who wrote them.
    pub(crate) fn forget_contents(&self) {
        for entry in self.0.read().iter() {
            let write = entry.write.swap(0, Ordering::AcqRel);
            entry.read.fetch_max(write, Ordering::AcqRel);
        }
    }
}
