//! A plain range on the CPU: rows of work-items, as loops that the compiler can vectorise.

use std::ops::Range;
use std::time::{Duration, Instant};

use enq_core::BoxError;

use super::{Faults, HAS_CPU_CODE, HostLaunch, HostResult, LaunchFaults, gpu_only, isa};
use crate::Item;
use crate::launch::param::{Param, Position};

/// A launch of this many work-items uses all cores. A smaller one first times a sample on one.
const ALWAYS_PARALLEL_ITEMS: usize = 1 << 17;
/// Work that takes less than this is not worth waking other cores for.
const MIN_PARALLEL_TIME: Duration = Duration::from_micros(60);
/// Each core gets several chunks, so that a core that is late or slow delays the launch little.
const CHUNKS_PER_CORE: usize = 8;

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
    let (kernel, is_dense) = (Bound::<P, _> { resolved, body }, launch.plan.dense);
    run_rows(launch, &|row| {
        // SAFETY: the row is in the range, and is visited once. The binding has found whether it is dense.
        unsafe { isa::run_loop(is_dense, &kernel, row) }
    })
}

/// Neighbouring work-items on the first axis.
struct Row<'a> {
    first: Item,
    len: usize,
    /// The faults that the launch's threads have published.
    failed: &'a LaunchFaults,
}

/// A kernel's body with its arguments.
struct Bound<P: Param, F> {
    resolved: P::Resolved,
    body: F,
}

impl<P: Param, F: Fn(&Faults, P::Item)> isa::Loop<Row<'_>> for Bound<P, F> {
    #[inline(always)]
    unsafe fn run<const DENSE: bool>(&self, row: &Row<'_>) {
        let Row { first: Item { id: [mut x, y, z], size }, len, failed } = *row;
        // SAFETY: `failed` lives until the launch has ended.
        let (faults, resolved, end) = (unsafe { Faults::within(failed) }, self.resolved, x + len);
        while x < end {
            let position = Position { item: Item { id: [x, y, z], size }, group: None };
            // SAFETY: the caller's promise.
            (self.body)(&faults, unsafe { P::item::<DENSE>(resolved, position) });
            x += 1;
        }
        faults.publish();
    }
}

/// Calls `run` for every row of the launch, on as many cores as are worth it.
fn run_rows(launch: &HostLaunch<'_>, run: &(dyn Fn(&Row<'_>) + Sync)) -> HostResult {
    let (size @ [width, height, _], failed) = (launch.plan.global, LaunchFaults::default());
    distribute(launch, &|mut items| {
        while !items.is_empty() {
            let (x, line) = (items.start % width, items.start / width);
            let first = Item { id: [x, line % height, line / height], size };
            let len = items.len().min(width - x);
            run(&Row { first, len, failed: &failed });
            items.start += len;
        }
    })?;
    Ok(failed)
}

/// Splits the launch into ranges of linear indices, and calls `run` for each.
fn distribute(
    launch: &HostLaunch<'_>,
    run: &(dyn Fn(Range<usize>) + Sync),
) -> Result<(), BoxError> {
    let (total, mut first) = (launch.plan.global.iter().product::<usize>(), 0);
    if total < ALWAYS_PARALLEL_ITEMS && launch.fits_default_stack() {
        // Only a timed sample can tell whether a work-item takes a nanosecond or a millisecond.
        first = total.div_ceil(128);
        let start = Instant::now();
        run(0..first);
        if start.elapsed().as_nanos() * ((total - first) as u128)
            < MIN_PARALLEL_TIME.as_nanos() * first as u128
        {
            run(first..total);
            return Ok(());
        }
    }
    let even = (total - first).div_ceil(launch.cores.count() * CHUNKS_PER_CORE).max(1);
    // A chunk covers whole cache lines, unless that would leave cores idle.
    let chunk = if even > 256 { even.next_multiple_of(64) } else { even };
    launch.for_each((total - first).div_ceil(chunk), &|index| {
        let start = first + index * chunk;
        run(start..start + chunk.min(total - start));
    })
}
