//! Reductions on the CPU.
//!
//! The range is cut into pieces whose length depends on the range's alone. The work-items of a piece
//! contribute in turn to [`TOTAL_LANES`] partial results, so their loop vectorises with no change of order.
//! Those are folded in halves, and so are the pieces' results, [`TOTAL_LANES`] at a time.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

use super::range::{Block, distribute};
use super::{Faults, HostLaunch, HostPlan, HostResult, LaunchFaults, Part};
use crate::Reduction;

/// The partial results that each reduction keeps side by side.
pub(crate) const TOTAL_LANES: usize = 128;
/// What each reduction's partial results are aligned to.
pub(crate) const TOTAL_ALIGNMENT: usize = align_of::<CacheLine>();
/// The pieces of a short range, which may have slow work-items, so that several cores can share it.
const FEW_PIECES: usize = 64;
/// The work-items of a piece of a long range: 64 for each lane.
const LONG_PIECE: usize = 64 * TOTAL_LANES;
/// Pieces grow again where there would be more than this many.
const MOST_PIECES: usize = 1 << 20;

/// One reduction of a launch, without its types. Its functions take arrays of [`TOTAL_LANES`] totals.
#[derive(Debug)]
pub struct HostReduction {
    total_bytes: usize,
    output: *mut u8,
    /// Sets so many totals to the identity.
    reset: unsafe fn(*mut u8, usize),
    /// Combines so many totals, at least one, and stores the result at a lane of another array.
    fold: unsafe fn(&Faults, *mut u8, usize, *mut u8, usize),
    /// Writes the first total to the output.
    finish: unsafe fn(&Faults, *mut u8, *mut u8),
}

// SAFETY: only the thread that ends the launch uses `output`.
unsafe impl Sync for HostReduction {}

impl HostReduction {
    pub(crate) fn new<T, R: Reduction<T>>(output: *mut R::Output) -> Self {
        Self {
            total_bytes: size_of::<R::Total>(),
            output: output.cast(),
            reset: |totals, len| {
                // SAFETY: the caller gives an array of these totals, and a length within it.
                (0..len).for_each(|lane| unsafe { R::__store(totals, lane, R::__identity()) });
            },
            // SAFETY: the caller gives two such arrays, and has set the totals that are combined.
            fold: |faults, totals, mut len, to, lane| unsafe {
                while len > 1 {
                    let half = len.next_power_of_two() / 2;
                    for low in 0..len - half {
                        let (a, b) = (R::__load(totals, low), R::__load(totals, low + half));
                        R::__store(totals, low, R::__merge(faults, a, b));
                    }
                    len = half;
                }
                R::__store(to, lane, R::__load(totals, 0));
            },
            // SAFETY: the caller has set the first total, and gives the output from above.
            finish: |faults, totals, output| unsafe {
                output.cast::<R::Output>().write(R::__finish(faults, R::__load(totals, 0)));
            },
        }
    }
}

#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is reached by address")] UnsafeCell<[u8; 64]>);

/// The memory of some [`Totals`].
#[derive(Debug)]
pub(crate) struct TotalsMemory(Box<[MaybeUninit<CacheLine>]>);

// SAFETY: its users' promises keep threads to different totals.
unsafe impl Sync for TotalsMemory {}

impl TotalsMemory {
    /// Room for `len` totals of each reduction. None is set.
    fn new(reductions: &[HostReduction], len: usize) -> Self {
        let bytes = len.div_ceil(TOTAL_LANES) * set_bytes(reductions);
        Self(Box::new_uninit_slice(bytes / size_of::<CacheLine>()))
    }
}

fn set_bytes(reductions: &[HostReduction]) -> usize {
    reductions.iter().map(|own| own.total_bytes * TOTAL_LANES).sum()
}

/// Sets of partial results. A set has an array for each reduction, in the order of the parameters.
struct Totals<'a> {
    reductions: &'a [HostReduction],
    set_bytes: usize,
    memory: &'a TotalsMemory,
}

impl<'a> Totals<'a> {
    /// `memory` was made for these reductions.
    fn new(reductions: &'a [HostReduction], memory: &'a TotalsMemory) -> Self {
        Self { reductions, set_bytes: set_bytes(reductions), memory }
    }

    fn set(&self, number: usize) -> *mut u8 {
        self.memory.0.as_ptr().cast::<u8>().cast_mut().wrapping_add(number * self.set_bytes)
    }

    /// Each reduction, with its array in a set.
    fn arrays(&self, set: usize) -> impl Iterator<Item = (&HostReduction, *mut u8)> {
        self.reductions.iter().scan(self.set(set), |next, own| {
            let end = next.wrapping_add(own.total_bytes * TOTAL_LANES);
            Some((own, std::mem::replace(next, end)))
        })
    }

    /// # Safety
    /// - `len` is at most [`TOTAL_LANES`], and no other thread uses the first set.
    unsafe fn reset(&self, len: usize) {
        // SAFETY: the caller's promise.
        self.arrays(0).for_each(|(own, array)| unsafe { (own.reset)(array, len) });
    }

    /// Combines the first `len` totals of `set` into total number `index` of `to`.
    ///
    /// # Safety
    /// - Those totals exist, the first are set, and no other thread uses any of them.
    unsafe fn fold(&self, faults: &Faults, (set, len): (usize, usize), to: &Self, index: usize) {
        for ((own, from), (_, to)) in self.arrays(set).zip(to.arrays(index / TOTAL_LANES)) {
            // SAFETY: the caller's promise.
            unsafe { (own.fold)(faults, from, len, to, index % TOTAL_LANES) };
        }
    }
}

/// The work-items of each piece of a range of `count`.
pub(super) fn piece_len(count: usize) -> usize {
    (count / FEW_PIECES).clamp(1, LONG_PIECE).max(count / MOST_PIECES).next_power_of_two()
}

/// Calls `run` for blocks that make up the launch's part, and at its end writes the reductions' outputs. A
/// whole launch may be empty.
///
/// # Safety
/// - The outputs may be written, and `run` uses a block's totals as those of `reductions`.
/// - The parts of a launch keep the promises of [`Pieces`](enq_core::fusion::Pieces).
pub(super) unsafe fn run_reducing(
    launch: &HostLaunch<'_>,
    reductions: &[HostReduction],
    run: &(dyn Fn(&Block<'_>) + Sync),
) -> HostResult {
    let (plan, own_faults, own_results) = (launch.plan, LaunchFaults::default(), OnceLock::new());
    let piece = piece_len(plan.count());
    let pieces = plan.count().div_ceil(piece);
    let (failed, results) = match launch.part {
        Part::Whole => (&own_faults, &own_results),
        Part::Piece(_, progress) | Part::End(progress) => (&progress.failed, &progress.results),
    };
    let results = results.get_or_init(|| TotalsMemory::new(reductions, pieces.max(1)));
    let reducing = Reducing { plan, piece, results: Totals::new(reductions, results), failed };
    // SAFETY: the caller's promises. `distribute` gives each piece to one thread, and returns after all.
    unsafe {
        match &launch.part {
            Part::Whole => {
                if pieces > 0 {
                    distribute(launch, pieces, &|numbers| reducing.run_pieces(numbers, run))?;
                }
                reducing.finish(pieces);
            }
            Part::Piece(items, _) => {
                reducing.run_pieces(items.start / piece..items.end.div_ceil(piece), run);
            }
            Part::End(_) => reducing.finish(pieces),
        }
    }
    Ok(own_faults)
}

/// A launch with reductions that is running.
struct Reducing<'a> {
    plan: &'a HostPlan,
    /// The work-items of a piece.
    piece: usize,
    /// A total for each piece.
    results: Totals<'a>,
    failed: &'a LaunchFaults,
}

impl Reducing<'_> {
    /// Sets the results of the pieces with these numbers.
    ///
    /// # Safety
    /// - The pieces exist, and no other thread has them. `run` uses a block's totals as the results' kind.
    unsafe fn run_pieces(&self, numbers: Range<usize>, run: &dyn Fn(&Block<'_>)) {
        let Self { plan, piece, ref results, failed } = *self;
        let (count, memory) = (plan.count(), TotalsMemory::new(results.reductions, 1));
        let own = Totals::new(results.reductions, &memory);
        // SAFETY: `failed` outlives this call.
        let faults = unsafe { Faults::within(failed) };
        for number in numbers {
            let items = number * piece..count.min((number + 1) * piece);
            let lanes = items.len().min(TOTAL_LANES);
            // SAFETY: `own` is this thread's.
            unsafe { own.reset(lanes) };
            run(&Block::of(plan, items, own.set(0), failed));
            // SAFETY: those lanes were set above, and only this thread has this piece.
            unsafe { own.fold(&faults, (0, lanes), results, number) };
        }
        faults.publish();
    }

    /// Combines the results of all `len` pieces, and writes the outputs.
    ///
    /// # Safety
    /// - Every piece has set its result, the other threads are done, and the outputs may be written.
    unsafe fn finish(&self, mut len: usize) {
        let results = &self.results;
        // SAFETY: the caller's promise, and `failed` outlives this call. A set's result goes to a place
        // that has been read by then.
        unsafe {
            let faults = Faults::within(self.failed);
            if len == 0 {
                results.reset(1);
            }
            while len > 1 {
                for set in 0..len.div_ceil(TOTAL_LANES) {
                    let lanes = TOTAL_LANES.min(len - set * TOTAL_LANES);
                    results.fold(&faults, (set, lanes), results, set);
                }
                len = len.div_ceil(TOTAL_LANES);
            }
            results.arrays(0).for_each(|(own, array)| (own.finish)(&faults, array, own.output));
            faults.publish();
        }
    }
}
