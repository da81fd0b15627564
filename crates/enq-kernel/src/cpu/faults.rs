//! The faults of work-items on the CPU, kept so that a loop with bounds checks still vectorises.

use std::cell::Cell;
use std::panic::Location;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use enq_core::generated::{Fault, IndexSite};

use crate::ir::Program;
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
/// three maxima come from one check. The lower halves hold the site's tag with bits 32 to 39 of the
/// length, the rest of the length, and the upper half of the index.
#[derive(Clone, Copy, Debug)]
struct BadIndex([u64; 3]);

impl BadIndex {
    #[inline(always)]
    fn new(tag: u32, index: u64, len: u64) -> Self {
        let key = index.wrapping_add(Self::spread(tag)) << 32;
        let first = u64::from(tag) << 8 | len >> 32 & 0xff;
        Self([key | first, key | len & 0xffff_ffff, key | index >> 32])
    }

    /// Keeps the keys of neighbouring sites far apart.
    #[inline(always)]
    fn spread(tag: u32) -> u64 {
        tag.wrapping_mul(0x9e37_79b1).into()
    }

    /// Finds the site among `sites`, and words the fault.
    fn describe(self, sites: Vec<(&Location<'_>, IndexSite)>) -> String {
        let Self([first, len, upper]) = self;
        let tag = first as u32 >> 8;
        let lower = (first >> 32).wrapping_sub(Self::spread(tag)) & 0xffff_ffff;
        let (index, len) = (upper << 32 | lower, (first & 0xff) << 32 | len & 0xffff_ffff);
        let is_here =
            |(location, site): &(&Location<'_>, IndexSite)| tag_of(location, site.is_signed) == tag;
        // All sites that one macro writes have the location of its call.
        let mut sites = sites.into_iter().filter(is_here).map(|(_, site)| site);
        let mut site = sites.next().unwrap_or_else(|| IndexSite {
            names: Vec::new(),
            place: format!("line {}", tag >> 8),
            is_signed: tag & 1 == 1,
        });
        site.names.extend(sites.flat_map(|other| other.names));
        site.names.sort();
        site.names.dedup();
        site.describe(index, len)
    }
}

/// The 24 bits that stand for a site: its line, its column, and whether its index is signed. The compiler
/// folds them to a constant, which is never 0.
#[inline(always)]
fn tag_of(location: &Location<'_>, is_signed: bool) -> u32 {
    (location.line() & 0xffff) << 8 | (location.column() % 127 + 1) << 1 | u32::from(is_signed)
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
            let [first, second, third] = &self.bad_index;
            launch.add(BadIndex([first.get(), second.get(), third.get()]));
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

    /// Returns `index` if it is below `len`, and otherwise records a fault at `site`.
    #[inline(always)]
    pub(crate) fn check<I: Int>(&self, index: I, len: usize, site: &Location<'_>) -> Option<usize> {
        // A negative index becomes huge.
        let index: u64 = ops::cast(index);
        if index < len as u64 {
            return Some(index as usize);
        }
        rarely();
        let is_signed = ops::cast::<_, I>(-1_i8) < I::ZERO;
        let BadIndex(new) = BadIndex::new(tag_of(site, is_signed), index, len as u64);
        let [first, second, third] = &self.bad_index;
        first.set(first.get().max(new[0]));
        second.set(second.get().max(new[1]));
        third.set(third.get().max(new[2]));
        None
    }

    #[inline(always)]
    pub(crate) fn zero_divisor<T>(&self, instead: T) -> T {
        self.has_zero_divisor.set(true);
        instead
    }

    #[inline(always)]
    pub(crate) fn has_failed(&self) -> bool {
        self.has_zero_divisor.get() | (self.bad_index[0].get() != 0)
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
                let locations = program.sites.iter().map(|site| site.location);
                Some(index.describe(locations.zip(program.describe_sites()).collect()))
            }
        }
    }
}
