//! The host code. Each call is one command, which shares a large job between the cores.

mod conversions;
mod products;
mod triangular;

use std::ops::Range;
use std::sync::LazyLock;

use enq_kit::host::inlined;
use rayon::prelude::*;

pub(crate) use self::conversions::{gather, to_dense};
pub(crate) use self::products::multiply;
pub(crate) use self::triangular::solve;
use crate::field::Field;
use crate::formulas::{INDEX, ZERO, entry};
use crate::problem::Strides;

/// The rows and entries that are worth handing to another core.
const TASK: usize = 1 << 14;

/// The elements of a dense matrix, which several cores use at once.
#[derive(Clone, Copy)]
struct Elements<T> {
    first: *mut T,
    strides: Strides,
}

// SAFETY: it is only an address and numbers; going through the address is `unsafe`.
unsafe impl<T: Send + Sync> Sync for Elements<T> {}

impl<T> Elements<T> {
    #[inline(always)]
    fn at(self, row: usize, col: usize) -> *mut T {
        let Strides { down, across } = self.strides;
        self.first.wrapping_offset(row as isize * down as isize + col as isize * across as isize)
    }
}

/// The value of the entry at `place`.
///
/// # Safety
/// - `values` are those of the structure that the place is of.
#[inline(always)]
unsafe fn value_at<T: Field>(values: &[T], place: u32, reading: u32) -> T {
    let stored = match place {
        // SAFETY: a place under `ZERO` has the index of a stored value.
        ..ZERO => unsafe { *values.get_unchecked((place & INDEX) as usize) },
        _ => T::ZERO,
    };
    inlined!(entry(stored, place, reading))
}

/// Runs `job` on the compute pool if so much `work` is worth waking its threads. The job is told whether it
/// is there.
fn on_cores_for(work: usize, job: impl FnOnce(bool) + Send) {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| enq_cpu::on_compute_pool(rayon::current_num_threads));
    if work < 8 * TASK || *THREADS == 1 {
        job(false)
    } else {
        enq_cpu::on_compute_pool(|| job(true))
    }
}

/// Runs `job` on all cores, over parts of `rows` that have about equally many rows and entries together.
/// Each of those counts `weight` times.
fn share_rows(
    starts: &[u32],
    rows: Range<usize>,
    weight: usize,
    job: &(dyn Fn(Range<usize>) + Sync),
) {
    let before = |row: usize| row + starts[row] as usize;
    let (first, total) = (before(rows.start), before(rows.end) - before(rows.start));
    let tasks = (total.saturating_mul(weight) / TASK).clamp(1, 4 * rayon::current_num_threads());
    let start_of = |task: usize| {
        let (goal, Range { mut start, mut end }) = (first + total * task / tasks, rows.clone());
        while start < end {
            let middle = start.midpoint(end);
            if before(middle) < goal { start = middle + 1 } else { end = middle }
        }
        start
    };
    (0..tasks)
        .into_par_iter()
        .with_max_len(1)
        .for_each(|task| job(start_of(task)..start_of(task + 1)));
}
