//! A plain range on the CPU: rows of work-items, as loops that the compiler can vectorise.

use std::mem::MaybeUninit;
use std::ops::Range;

use enq_core::BoxError;
use enq_core::generated::Cores;

use super::reduction::{self, TOTAL_LANES};
use super::{
    Faults, HAS_CPU_CODE, HostLaunch, HostPlan, HostResult, LaunchFaults, Part, gpu_only, isa,
};
use crate::Item;
use crate::launch::param::{InRow, NOT_WIDE, Param, Position};

/// Where arguments are dense along different axes, the range is walked in tiles of this size. The cache
/// lines that one row of a tile starts then serve the next rows.
const TILE: [usize; 2] = [32, 256];
/// For larger own elements, the copy of the loop for AVX-512 would gather and scatter each number. The others
/// move the elements whole, which is several times faster.
const LARGEST_GATHERED: usize = 32;

/// Runs `body` for each work-item of a plain range.
///
/// # Safety
/// - `args` are those of the running command, and were bound to the range of `launch`.
#[inline(always)]
pub unsafe fn run_range<P: Param>(
    launch: &HostLaunch<'_>,
    args: P::Raw,
    body: impl Fn(&Faults, P::Item) + Sync,
) -> HostResult {
    if !HAS_CPU_CODE {
        return gpu_only();
    }
    // SAFETY: the caller's promise.
    let resolved = unsafe { P::resolve(args) };
    let (kernel, plan) = (Bound::<P, _> { resolved, body }, launch.plan);
    let run = |block: &Block<'_>| {
        // SAFETY: the block is in the range, and is visited once. The binding has found whether it is dense,
        // and the walk has moved the first axis only if it is, and if the processor has vectors.
        unsafe {
            if const { P::HAS_ITEM && P::LARGEST > 0 } && block.axes[0] != 0 {
                if block.axes[1] == 0 {
                    isa::with_vectors(
                        #[inline(always)]
                        || kernel.rows::<true, 1>(block),
                    );
                } else {
                    isa::with_vectors(
                        #[inline(always)]
                        || kernel.rows::<true, 2>(block),
                    );
                }
            } else if const { P::LARGEST > LARGEST_GATHERED && P::LARGEST != NOT_WIDE } {
                isa::run_loop(false, &kernel, block);
            } else {
                isa::run_loop(plan.dense, &kernel, block);
            }
        }
    };
    if const { P::TOTAL_BYTES == 0 } {
        return run_blocks(launch, &run);
    }
    let mut reductions = Vec::new();
    P::host_reductions(resolved, &mut reductions);
    // SAFETY: these are the reductions of the kernel that `run` runs, and the command may write their outputs.
    unsafe { reduction::run_reducing(launch, &reductions, &run) }
}

/// Consecutive work-items, among those that have these coordinates on the first axis.
pub(super) struct Block<'a> {
    first: Item,
    len: usize,
    columns: Range<usize>,
    /// Where each of the program's axes has moved.
    axes: [usize; 3],
    /// The partial results of the kernel's reductions. Work-items contribute to their lanes in turn.
    totals: *mut u8,
    /// The faults that the launch's threads have published.
    failed: &'a LaunchFaults,
}

impl<'a> Block<'a> {
    /// The work-items with these indices in the range of `plan`.
    pub(super) fn of(
        plan: &HostPlan,
        items: Range<usize>,
        totals: *mut u8,
        failed: &'a LaunchFaults,
    ) -> Self {
        let size = plan.global;
        let (x, row) = (items.start % size[0], items.start / size[0]);
        let first = Item { id: [x, row % size[1], row / size[1]], size };
        Self {
            first,
            len: items.len(),
            columns: 0..size[0],
            axes: plan.walk.axes(),
            totals,
            failed,
        }
    }
}

/// Room for the totals of a few small reductions.
#[repr(align(64))]
struct CopiedTotals(
    #[expect(dead_code, reason = "it is reached by address")] [u8; 32 * TOTAL_LANES],
);

/// A kernel's body with its arguments.
struct Bound<P: Param, F> {
    resolved: P::Resolved,
    body: F,
}

impl<P: Param, F: Fn(&Faults, P::Item)> Bound<P, F> {
    /// Runs a block, row by row. The rows lie along the program's axis `INNER`.
    ///
    /// # Safety
    /// - As for [`isa::Loop::run`].
    #[inline(always)]
    unsafe fn rows<const DENSE: bool, const INNER: usize>(&self, block: &Block<'_>) {
        let Block { first: Item { id: [mut x, mut y, mut z], size }, len: mut left, .. } = *block;
        // SAFETY: `failed` lives until the launch has ended.
        let (faults, resolved) = (unsafe { Faults::within(block.failed) }, self.resolved);
        let (Range { start: first_column, end: width }, mut lane) = (block.columns.clone(), 0);
        let is_swapped =
            const { P::HAS_ITEM && P::LARGEST > 0 } && block.axes[usize::from(INNER == 0)] == 2;
        let moved = |[x, y, z]: [usize; 3]| {
            let (low, high) = if is_swapped { (z, y) } else { (y, z) };
            [[x, low, high], [low, x, high], [low, high, x]][INNER]
        };
        // The compiler knows that nothing else points into a copy of the totals, and keeps them in registers.
        let (mut copy, bytes) =
            (MaybeUninit::<CopiedTotals>::uninit(), P::TOTAL_BYTES * TOTAL_LANES);
        let is_copied = const { P::TOTAL_BYTES > 0 } && bytes <= size_of::<CopiedTotals>();
        let totals = if is_copied { copy.as_mut_ptr().cast() } else { block.totals };
        if is_copied {
            // SAFETY: both have that many bytes.
            unsafe { totals.copy_from_nonoverlapping(block.totals, bytes) };
        }
        while left > 0 {
            let run = std::convert::identity(
                #[inline(always)]
                |x: usize, lane: usize| {
                    let position = Position { item: Item { id: [x, y, z], size }, group: None };
                    let row = InRow {
                        item: Item { id: moved([x, y, z]), size: moved(size) },
                        totals,
                        lane,
                    };
                    // SAFETY: the caller's promise.
                    (self.body)(&faults, unsafe {
                        P::item_in_row::<DENSE>(resolved, position, row)
                    });
                },
            );
            let mut end = x + left.min(width - x);
            left += x;
            if const { P::TOTAL_BYTES > 0 } {
                while DENSE && lane == 0 && end - x >= TOTAL_LANES {
                    for lane in 0..TOTAL_LANES {
                        run(x + lane, lane);
                    }
                    x += TOTAL_LANES;
                }
                end = end.min(x + TOTAL_LANES - lane);
            }
            while x < end {
                run(x, lane);
                (x, lane) = (x + 1, lane + 1);
            }
            (left, lane) = (left - x, lane % TOTAL_LANES);
            if x == width {
                (x, y, z) = if y + 1 < size[1] {
                    (first_column, y + 1, z)
                } else {
                    (first_column, 0, z + 1)
                };
            }
        }
        if is_copied {
            // SAFETY: as above.
            unsafe { totals.copy_to_nonoverlapping(block.totals, bytes) };
        }
        faults.publish();
    }
}

impl<P: Param, F: Fn(&Faults, P::Item)> isa::Loop<Block<'_>> for Bound<P, F> {
    #[inline(always)]
    unsafe fn run<const DENSE: bool>(&self, block: &Block<'_>) {
        // SAFETY: the caller's promise.
        unsafe { self.rows::<DENSE, 0>(block) }
    }
}

/// Whether a launch without reductions walks its range in tiles.
pub(super) fn is_tiled(plan: &HostPlan) -> bool {
    plan.walk.is_crossed && plan.global[0] > TILE[0] && plan.count() >= Cores::ALWAYS_PARALLEL_ITEMS
}

/// Calls `run` for blocks that make up the launch's part: for all of it, on as many cores as are worth it.
fn run_blocks(launch: &HostLaunch<'_>, run: &(dyn Fn(&Block<'_>) + Sync)) -> HostResult {
    let (plan @ &HostPlan { global: [width, height, depth], .. }, failed) =
        (launch.plan, LaunchFaults::default());
    let (rows, none) = (height * depth, std::ptr::null_mut);
    match &launch.part {
        Part::Whole => {}
        Part::Piece(items, progress) => {
            run(&Block::of(plan, items.clone(), none(), &progress.failed));
            return Ok(failed);
        }
        Part::End(_) => return Ok(failed),
    }
    if !is_tiled(plan) {
        distribute(launch, width * rows, &|items| run(&Block::of(plan, items, none(), &failed)))?;
        return Ok(failed);
    }
    let across = width.div_ceil(TILE[0]);
    distribute(launch, across * rows.div_ceil(TILE[1]), &|tiles| {
        for (x, row) in tiles.map(|tile| (tile % across * TILE[0], tile / across * TILE[1])) {
            let (columns, start) = (x..width.min(x + TILE[0]), row * width + x);
            let len = columns.len() * TILE[1].min(rows - row);
            run(&Block { columns, ..Block::of(plan, start..start + len, none(), &failed) });
        }
    })?;
    Ok(failed)
}

/// Splits the launch, which has `total` equal parts, into ranges of those, and calls `run` for each.
pub(super) fn distribute(
    launch: &HostLaunch<'_>,
    total: usize,
    run: &(dyn Fn(Range<usize>) + Sync),
) -> Result<(), BoxError> {
    let plan = launch.plan;
    let may_be_short = plan.count() < Cores::ALWAYS_PARALLEL_ITEMS && plan.fits_default_stack();
    let Some(chunks) = launch.cores.share(total, may_be_short, run) else { return Ok(()) };
    launch.for_each(chunks.count(), &|index| run(chunks.parts(index)))
}
