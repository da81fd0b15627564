//! LU factors with LAPACK's choice of pivots: of small matrices, and of those that a vendor has failed.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::Ptr;

use super::arithmetic::{exponent, largest_part, minus_product, nan, quotient};
use super::indexing::at;
use super::small::{SMALL_ORDER, STAGE_COLUMNS, largest_of_rows, load_row};
use super::{GROUP, launch};
use crate::report::NOT_FINITE;
use crate::step::{Dims, Encoder, Operand};

/// The lane with the largest `size` among the candidates; of several, the one with the least `place`.
/// Sizes are compared by their bits, so that some candidate is chosen even if one is NaN.
#[device_fn]
fn pivot_lane<R: Float>(g: Group, is_candidate: bool, size: R, place: u32) -> u32 {
    // The sizes nearly always differ in single precision, which takes half the shuffles.
    let rough = if is_candidate { (size as f32).to_bits() as i32 & i32::MAX } else { -1 };
    let is_near = rough == largest_of_rows(g, rough);
    let mut best = g.ballot(is_near) as u32;
    if best.count_ones() > 1 {
        let exact = if is_near { (size as f64).to_bits() as i64 & i64::MAX } else { -1 };
        let rank = if exact == largest_of_rows(g, exact) { -(place as i32) } else { i32::MIN };
        best = g.ballot(rank == largest_of_rows(g, rank)) as u32;
    }
    (31 - best.leading_zeros()) % SMALL_ORDER as u32
}

/// Factors each square matrix. A work-item keeps what is left of one row in registers, and an exchange
/// changes only the place where that row will be stored.
#[kernel(gpu_only, group_size = SMALL_ORDER)]
pub(super) fn small_getrf<T: ComplexField>(
    g: Group,
    a: Ptr<T>,
    d: Dims,
    pivots: Ptr<i32>,
    verdicts: Ptr<i32>,
) {
    let pivot_row = g.local::<T, SMALL_ORDER>();
    // The finished elements of each work-item's row. The spare one puts those of a column in different banks.
    let done = g.local::<[T; SMALL_ORDER + 1], SMALL_ORDER>();
    let (i, n) = (g.local_id(0) as u32, d.rows as u32);
    let stored = if i < n { n } else { 0 };
    for item in (g.group_id(0) as i64..d.count).step_by(g.group_count(0)) {
        let mut row = load_row(a, at(&d, i as i64, 0, item), d.across, stored, T::ZERO);
        let (mut place, mut exchange) = (i, 0);
        #[unroll]
        for stage in 0..SMALL_ORDER / STAGE_COLUMNS {
            let width = (SMALL_ORDER - stage * STAGE_COLUMNS) as u32;
            #[unroll(1)]
            for j in n.saturating_sub(width)..n.saturating_sub(width - STAGE_COLUMNS as u32) {
                let lane = pivot_lane(g, place >= j && i < n, row[0].l1_norm(), place);
                let best = g.shuffle(place, lane as usize);
                if i == lane {
                    place = j;
                    #[unroll]
                    for k in 0..SMALL_ORDER as u32 {
                        if k < width {
                            pivot_row[k] = row[k];
                        }
                    }
                } else if place == j {
                    place = best;
                }
                g.barrier();
                if i < n - j {
                    done[lane][j + i] = pivot_row[i];
                }
                let pivot = pivot_row[0];
                if i == j {
                    exchange = best + 1;
                }
                if place > j && i < n {
                    let factor = if pivot == T::ZERO { row[0] } else { quotient(row[0], pivot) };
                    done[i][j] = factor;
                    #[unroll]
                    for k in 1..SMALL_ORDER as u32 {
                        if k < width {
                            row[k - 1] = minus_product(row[k], factor, pivot_row[k]);
                        }
                    }
                }
                g.barrier();
            }
        }
        let mut is_finite = true;
        #[unroll(4)]
        for j in 0..stored {
            let value = done[i][j];
            is_finite &= value.is_finite();
            a[at(&d, place as i64, j as i64, item)] = value;
        }
        if i < n {
            pivots[item * d.rows + i as i64] = exchange as i32;
        }
        let is_singular = i < n && done[i][place] == T::ZERO;
        let mut verdict = 0;
        if g.any(is_singular) {
            verdict = g.reduce(if is_singular { place as i32 + 1 } else { i32::MAX }, Min);
        }
        if !g.all(is_finite) {
            verdict = NOT_FINITE;
            #[unroll(1)]
            for j in 0..stored {
                a[at(&d, place as i64, j as i64, item)] = nan();
            }
        }
        if i == 0 && verdict != 0 {
            verdicts[item] = verdict;
        }
    }
}

/// `getrf` for small square matrices.
pub(crate) fn getrf(
    encoder: Encoder<'_>,
    ty: ElementType,
    a: Operand<'_>,
    pivots: Operand<'_>,
    verdicts: Operand<'_>,
) -> Result<()> {
    let args = (a.written, Value(a.dims), pivots.written, verdicts.written);
    // SAFETY: these are its parameters; the matrices are square, and of an order that it takes.
    // Each row gets an exchange with itself or a later one, whatever the elements are.
    unsafe { launch(encoder, instance!(small_getrf, ty), a.dims.count, args) }
}

/// Whether the `n` elements from `first` on are so huge or so tiny that their squares are no guide to a pivot.
#[device_fn]
fn is_extreme<T: ComplexField>(column: Ptr<T>, first: i64, n: i64) -> bool {
    let mut largest = 0.0 as T::Part;
    for i in 0..n {
        largest = largest.max(largest_part(column[first + i]));
    }
    exponent(largest).abs() > const { if size_of::<T::Part>() == 4 { 30 } else { 400 } }
}

/// Factors again, from the packed `originals`, each square column-major matrix that the vendor has failed.
///
/// cuBLAS does not complete the factorization after a zero pivot, nor divide by a subnormal one. It squares
/// complex numbers to choose a pivot, so a matrix with a huge or a tiny column counts as failed too.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn repeated_getrf<T: ComplexField>(
    g: Group,
    a: Ptr<T>,
    d: Dims,
    originals: Ptr<T>,
    pivots: Ptr<i32>,
    info: Ptr<i32>,
) {
    let (own, n) = (g.local_id(0) as i64, d.rows);
    for item in (g.group_id(0) as i64..d.count).step_by(g.group_count(0)) {
        let mut has_failed = info[item] != 0;
        #[unroll(1)]
        for j in (own..n).step_by(GROUP) {
            has_failed |= !a[at(&d, j, j, item)].is_finite();
            has_failed |= T::IS_COMPLEX && is_extreme(originals, (item * n + j) * n, n);
        }
        if !g.any(has_failed) {
            continue;
        }
        for j in 0..n {
            #[unroll(1)]
            for i in (own..n).step_by(GROUP) {
                a[at(&d, i, j, item)] = originals[(item * n + j) * n + i];
            }
        }
        let mut first_zero = 0;
        for j in 0..n {
            g.barrier();
            // Each work-item finds the same pivot, which is in this row or a later one whatever the elements are.
            let (mut best, mut largest) = (j, 0.0 as T::Part);
            for i in j..n {
                let size = a[at(&d, i, j, item)].l1_norm();
                if size > largest {
                    best = i;
                    largest = size;
                }
            }
            if own == 0 {
                pivots[item * n + j] = best as i32 + 1;
            }
            if g.all(largest == 0.0 as T::Part) {
                first_zero = if first_zero == 0 { j as i32 + 1 } else { first_zero };
                continue;
            }
            g.barrier();
            #[unroll(1)]
            for k in (own..n).step_by(GROUP) {
                let (upper, lower) = (at(&d, j, k, item), at(&d, best, k, item));
                let displaced = a[upper];
                a[upper] = a[lower];
                a[lower] = displaced;
            }
            g.barrier();
            #[unroll(1)]
            for i in (j + 1 + own..n).step_by(GROUP) {
                let factor = quotient(a[at(&d, i, j, item)], a[at(&d, j, j, item)]);
                a[at(&d, i, j, item)] = factor;
                for k in j + 1..n {
                    let offset = at(&d, i, k, item);
                    a[offset] = minus_product(a[offset], factor, a[at(&d, j, k, item)]);
                }
            }
        }
        if own == 0 {
            info[item] = first_zero;
        }
    }
}

/// Factors again each square matrix that a vendor's batched `getrf` has failed. The operands are that
/// step's, and `originals` is a packed copy of what it was given.
pub(crate) fn repeat_getrf(
    encoder: Encoder<'_>,
    ty: ElementType,
    [a, pivots, info]: [Operand<'_>; 3],
    originals: Operand<'_>,
) -> Result<()> {
    let args = (a.written, Value(a.dims), originals.read, pivots.written, info.written);
    // SAFETY: these are its parameters. Each row gets an exchange with itself or a later one.
    unsafe { launch(encoder, instance!(repeated_getrf, ty), a.dims.count, args) }
}
