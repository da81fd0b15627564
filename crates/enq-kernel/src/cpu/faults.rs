//! The faults of work-items on the CPU, kept so that a loop with bounds checks still vectorises.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::panic::Location;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use enq_core::generated::{Fault, IndexLimit, IndexSite};

use crate::ir::{Program, Site};
use crate::types::ops::{self, Int};

/// A `while` or a `loop` checks for a fault once in this many iterations.
pub(crate) const FAULT_CHECK_PERIOD: u32 = 1024;

/// The faults that one thread's work-items have run into. They go on, as on a GPU, until a long loop
/// finds that the launch has failed.
#[derive(Debug, Default)]
pub struct Faults {
    has_zero_divisor: Cell<bool>,
    /// The words of a [`BadIndex`].
    bad_index: [Cell<u64>; 3],
    /// The same for a bad range or row. It leaves an empty part, whose indices must not hide the cause.
    bad_part: [Cell<u64>; 3],
    /// Whether a fault has ended a loop. Every other loop then ends in its next iteration.
    stopping: Cell<bool>,
    launch: Option<NonNull<LaunchFaults>>,
}

/// The faults that the threads of a launch have published.
#[derive(Debug, Default)]
pub struct LaunchFaults {
    /// [`Fault`] bits.
    bits: AtomicU32,
    bad_index: OnceLock<BadIndex>,
}

/// One failed bounds check, or zeros.
///
/// A compiler can vectorise a running maximum, but not "keep the last". So a thread keeps the maximum of
/// each word. Their upper halves hold the same key, which is made of the index and the site, and so the
/// three maxima come from one check. The lower halves hold the site's tag with bits 32 to 42 of the
/// [`Check`], the rest of the `Check`, and the upper half of the index.
#[derive(Clone, Copy, Debug)]
struct BadIndex([u64; 3]);

impl BadIndex {
    #[inline(always)]
    fn new(tag: u32, index: u64, Check(check): Check) -> Self {
        let key = index.wrapping_add(Self::spread(tag)) << 32;
        let first = u64::from(tag) << 11 | check >> 32 & 0x7ff;
        Self([key | first, key | check & 0xffff_ffff, key | index >> 32])
    }

    #[inline(always)]
    fn keep_in(self, [first, second, third]: &[Cell<u64>; 3]) {
        first.set(first.get().max(self.0[0]));
        second.set(second.get().max(self.0[1]));
        third.set(third.get().max(self.0[2]));
    }

    /// Keeps the keys of neighbouring sites far apart.
    #[inline(always)]
    fn spread(tag: u32) -> u64 {
        tag.wrapping_mul(0x9e37_79b1).into()
    }

    /// Finds the site among `sites`, and words the fault.
    fn describe(self, sites: Vec<(&Site, IndexSite)>) -> String {
        let Self([first, check, upper]) = self;
        let tag = first as u32 >> 11;
        let lower = (first >> 32).wrapping_sub(Self::spread(tag)) & 0xffff_ffff;
        let index = upper << 32 | lower;
        let check = Check((first & 0x7ff) << 32 | check & 0xffff_ffff);
        let len = check.len();
        let is_here = |(site, text): &(&Site, IndexSite)| {
            tag_of(site.location) == tag
                && Check::new(len, site.limit, site.takes_part, text.is_signed) == check
        };
        // All sites that one macro writes have the location of its call, and a tag leaves out the file.
        let sites: Vec<_> = sites.into_iter().filter(is_here).map(|(_, text)| text).collect();
        let distinct = |texts: BTreeSet<&String>| Vec::from_iter(texts.into_iter().cloned());
        let places = distinct(sites.iter().map(|site| &site.place).collect());
        let site = IndexSite {
            names: distinct(sites.iter().flat_map(|site| &site.names).collect()),
            place: if places.is_empty() {
                format!("line {}", tag >> 7)
            } else {
                places.join(" or ")
            },
            is_signed: check.0 & 1 == 1,
            limit: check.limit(),
        };
        site.describe(index, len as u64)
    }
}

/// The 21 bits that stand for a place in the source: its line and its column. The compiler folds them to a
/// constant, which is never 0.
#[inline(always)]
fn tag_of(location: &Location<'_>) -> u32 {
    (location.line() & 0x3fff) << 7 | (location.column() % 127 + 1)
}

/// A length, above six bits that tell apart the checks at one place: four for the [`IndexLimit`], one for
/// whether a part is taken, and one for whether the index is signed. As one word, it lets a loop choose
/// among a matrix's axes with one instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Check(u64);

impl Check {
    /// That of an index of type `I` for an element.
    #[inline(always)]
    pub(crate) fn of_element<I: Int>(len: usize, limit: IndexLimit) -> Self {
        Self::new(len, limit, false, ops::cast::<_, I>(-1_i8) < I::ZERO)
    }

    #[inline(always)]
    fn new(len: usize, limit: IndexLimit, takes_part: bool, is_signed: bool) -> Self {
        let limit = match limit {
            IndexLimit::Length => 0,
            IndexLimit::RangeEnd => 1,
            IndexLimit::Axis(axis) => 2 + u64::from(axis),
        };
        Self((len as u64) << 6 | limit << 2 | u64::from(takes_part) << 1 | u64::from(is_signed))
    }

    fn len(self) -> usize {
        (self.0 >> 6) as usize
    }

    fn limit(self) -> IndexLimit {
        match self.0 >> 2 & 15 {
            0 => IndexLimit::Length,
            1 => IndexLimit::RangeEnd,
            code => IndexLimit::Axis(code as u8 - 2),
        }
    }
}

/// Tells the compiler that the branch which calls it is rarely taken.
#[cold]
#[inline(always)]
fn rarely() {}

impl Faults {
    /// # Safety
    /// - `launch` outlives the result.
    #[inline(always)]
    pub(super) unsafe fn within(launch: &LaunchFaults) -> Self {
        Self { launch: Some(launch.into()), ..Self::default() }
    }

    #[inline(always)]
    fn launch(&self) -> Option<&LaunchFaults> {
        // SAFETY: the promise to `within`.
        self.launch.map(|launch| unsafe { launch.as_ref() })
    }

    /// Tells the launch's other threads, which may be spinning on a write that a fault has dropped.
    #[inline(always)]
    pub(super) fn publish(&self) {
        if let Some(launch) = self.launch() {
            self.publish_to(launch);
        }
    }

    #[inline(always)]
    pub(crate) fn publish_to(&self, launch: &LaunchFaults) {
        if self.has_failed() {
            let read =
                |[first, second, third]: &[Cell<u64>; 3]| [first.get(), second.get(), third.get()];
            let (index, part) = (read(&self.bad_index), read(&self.bad_part));
            launch.add(BadIndex(if part[0] == 0 { index } else { part }));
        }
    }

    /// Whether a loop that has made this many iterations must return from its function.
    #[inline(always)]
    pub fn ends_loop(&self, iterations: u32) -> bool {
        let mask = if self.stopping.get() { 0 } else { FAULT_CHECK_PERIOD - 1 };
        if iterations & mask != 0 {
            return false;
        }
        let others = self.launch().map_or(0, |launch| launch.bits.load(Ordering::Relaxed));
        let failed = self.has_failed() | (others != 0);
        if failed {
            self.stopping.set(true);
        }
        failed
    }

    /// Records that `index` has failed the `check` of an element at `site`.
    #[inline(always)]
    pub(crate) fn bad_element(&self, index: u64, check: Check, site: &Location<'_>) {
        rarely();
        BadIndex::new(tag_of(site), index, check).keep_in(&self.bad_index);
    }

    /// Records that a part cannot be taken at `site`, as `index` lies past `len`.
    #[inline(always)]
    pub(crate) fn bad_part<I: Int>(
        &self,
        index: I,
        len: usize,
        limit: IndexLimit,
        site: &Location<'_>,
    ) {
        rarely();
        let check = Check(Check::of_element::<I>(len, limit).0 | 2);
        let bad = BadIndex::new(tag_of(site), ops::cast(index), check);
        // A part of something empty may itself only follow from a fault.
        match len > 0 || limit == IndexLimit::RangeEnd {
            true => bad.keep_in(&self.bad_part),
            false => bad.keep_in(&self.bad_index),
        }
    }

    #[inline(always)]
    pub(crate) fn zero_divisor<T>(&self, instead: T) -> T {
        self.has_zero_divisor.set(true);
        instead
    }

    #[inline(always)]
    pub(crate) fn has_failed(&self) -> bool {
        self.has_zero_divisor.get() | (self.bad_index[0].get() | self.bad_part[0].get() != 0)
    }
}

impl LaunchFaults {
    /// Notes a fault, which is a zero divisor if `index` is zeros.
    #[cold]
    fn add(&self, index: BadIndex) {
        let is_index = index.0[0] != 0;
        if is_index {
            self.bad_index.get_or_init(|| index);
        }
        let bit = if is_index { Fault::BAD_INDEX } else { Fault::ZERO_DIVISOR };
        self.bits.fetch_or(bit, Ordering::Relaxed);
    }

    /// Whether any thread has published a fault.
    pub(super) fn has_any(&self) -> bool {
        self.bits.load(Ordering::Relaxed) != 0
    }

    /// Ends the loops of the launch's threads, which may be spinning for one that cannot start.
    pub(super) fn stop_all(&self) {
        self.bits.store(u32::MAX, Ordering::Relaxed);
    }

    /// What went wrong, if anything did, in the kernel that `trace` gives.
    pub(crate) fn describe(self, trace: &dyn Fn() -> Program) -> Option<String> {
        match (self.bad_index.into_inner(), self.bits.into_inner()) {
            (_, 0) => None,
            (None, bits) => Some(Fault::describe(bits).into()),
            (Some(index), _) => {
                let program = trace();
                Some(index.describe(program.sites.iter().zip(program.describe_sites()).collect()))
            }
        }
    }
}
