//! Finding NaN, infinities and zero divisors, and filling a failed matrix's outputs with NaN.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::arithmetic::{magnitude, nan};
use super::indexing::{Band, at, element_count, is_in_band, is_packed, position};
use super::{GROUP, SCAN_GROUPS, covering, launch};
use crate::report::{NO_CONVERGENCE, NOT_FINITE};
use crate::step::{Args, Dims, Encoder, Search};

/// Gives the verdict `flaw` to each matrix that has none yet, and has NaN or an infinity within the band.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn scan_band<T: ComplexField>(
    g: Group,
    values: Ptr<T>,
    d: Dims,
    band: Band,
    hermitian: bool,
    flaw: i32,
    verdicts: Ptr<i32>,
) {
    let (is_packed, mut failed) = (is_packed(&d, band), -1);
    for index in (g.global_id(0) as i64..element_count(&d)).step_by(g.global_size(0)) {
        // Without gaps, an element that is finite needs none of the divisions that find its position.
        if is_packed && values[index].is_finite() {
            continue;
        }
        let (i, j, item) = position(&d, index);
        if !is_in_band(band, i, j) || item == failed {
            continue;
        }
        let value = values[at(&d, i, j, item)];
        let is_finite =
            if hermitian && i == j { value.re().is_finite() } else { value.is_finite() };
        if !is_finite {
            failed = item;
            if verdicts.atomic(item).load(MemoryOrder::Relaxed) == 0 {
                verdicts.atomic(item).store(flaw, MemoryOrder::Relaxed);
            }
        }
    }
}

pub(super) fn scan(
    encoder: Encoder<'_>,
    (Value(job), [values, ..], [_, verdicts, ..]): Args<'_>,
) -> Result<()> {
    let (d, modes) = (job.dims[0], job.modes);
    let args = (
        values,
        Value(d),
        Value(modes.band()),
        Value(modes.hermitian),
        modes.search.verdict_of_scan(),
        verdicts,
    );
    let groups = covering(element_count(&d)).min(SCAN_GROUPS);
    // SAFETY: these are its parameters, and there is a verdict for each matrix.
    unsafe { launch(encoder, instance!(scan_band, job.ty), groups, args) }
}

/// Of a matrix's failures, the one with the least rank counts. A rank's low 32 bits are the verdict. A
/// flaw that is searched for has its verdict as its rank, and this is above all of those.
const NO_FAILURE: i64 = 1 << 32;
/// With this added, a verdict ranks ahead of all flaws.
const AHEAD: i64 = -2 << 32;

/// The rank of what `search` finds in `value`, which is element `i` of the searched column.
#[device_fn]
fn rank_of_flaw<T: ComplexField>(search: Search, value: T, i: i64, pivots: Ptr<i32>) -> i64 {
    // The reciprocal of a complex number in the top half of the range may come out as 0.
    let headroom = if T::IS_COMPLEX { 2.0 } else { 1.0 } as T::Part;
    match search {
        Search::Divisors if !(magnitude(value) * headroom).is_finite() => NOT_FINITE as i64,
        Search::Divisors if value == T::ZERO => i + 1,
        Search::Roots if !value.re().is_finite() => i + 1,
        Search::Blocks if value == T::ZERO && pivots[i] > 0 => i + 1,
        _ => NO_FAILURE,
    }
}

/// The rank of the `earlier` verdict, or else of a vendor's `info`.
#[device_fn]
fn rank_of_report(search: Search, earlier: i32, info: i32) -> i64 {
    match search {
        _ if earlier != 0 => AHEAD + earlier as i64,
        _ if info == 0 => NO_FAILURE,
        Search::Convergence if info > 0 => AHEAD + NO_CONVERGENCE as i64,
        // A Cholesky factor may have a flaw ahead of the minor that `info` names.
        Search::Roots if info > 0 => info as i64,
        _ => AHEAD + info as i64,
    }
}

/// Settles the verdict of each matrix, and fills the band of its output with NaN if that is a failure. The
/// `aid` is the divisors or the pivots, and `s` is the column that is searched. A group takes one matrix.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn settle_verdicts<T: ComplexField>(
    g: Group,
    output: Ptr<T>,
    o: Dims,
    band: Band,
    aid: Ptr<T>,
    s: Dims,
    search: Search,
    keeps_singular: bool,
    infos: Ptr<i32>,
    verdicts: Ptr<i32>,
) {
    let own = g.local_id(0) as i64;
    let searched = if search == Search::Divisors { aid } else { output };
    let has_verdict = own == 0 && !ptr::is_null(verdicts);
    for item in (g.group_id(0) as i64..o.count).step_by(g.group_count(0)) {
        let earlier = if has_verdict { verdicts[item] } else { 0 };
        let info = if own == 0 && !ptr::is_null(infos) { infos[item] } else { 0 };
        let mut rank = NO_FAILURE;
        for i in (own..s.rows).step_by(GROUP) {
            rank = rank.min(rank_of_flaw(search, searched[at(&s, i, 0, item)], i, ptr::cast(aid)));
        }
        rank = rank.min(rank_of_report(search, earlier, info));
        if g.all(rank == NO_FAILURE) {
            continue;
        }
        let verdict = g.reduce(rank, Min) as i32;
        if has_verdict && earlier == 0 {
            verdicts[item] = verdict;
        }
        if verdict > 0 && keeps_singular || o.rows == 0 {
            continue;
        }
        #[unroll(1)]
        for j in 0..o.cols {
            #[unroll(1)]
            for i in (own..o.rows).step_by(GROUP) {
                if is_in_band(band, i, j) {
                    output[at(&o, i, j, item)] = nan();
                }
            }
        }
    }
}

pub(super) fn conclude(
    encoder: Encoder<'_>,
    (Value(job), [_, aid, info, ..], [output, _, _, verdicts, _]): Args<'_>,
) -> Result<()> {
    let ([o, divisors, ..], modes) = (job.dims, job.modes);
    let searched = match modes.search {
        Search::Divisors => divisors,
        Search::Roots | Search::Blocks => o.diagonal(),
        Search::Nothing | Search::Convergence => Default::default(),
    };
    let rules = (Value(modes.search), Value(modes.keeps_singular));
    let args = (output, Value(o), Value(modes.band()), aid, Value(searched), rules, info, verdicts);
    // SAFETY: these are its parameters. An operand that it reads or writes is present, and is a
    // batch of the output's count, with a pivot for each row of a search for blocks.
    unsafe { launch(encoder, instance!(settle_verdicts, job.ty), o.count, args) }
}
