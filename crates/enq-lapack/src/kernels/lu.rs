//! What a vendor's batched LU needs beside it: a second attempt at the matrices that it has failed, and row exchanges.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::Ptr;

use super::arithmetic::{exponent, largest_part, minus_product, quotient};
use super::indexing::at;
use super::{GROUP, launch};
use crate::step::{Dims, Encoder, Operand};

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

/// The most rows that [`permute`] takes.
pub(crate) const MOST_PERMUTED_ROWS: usize = 2048;
/// The columns for which a group follows the exchanges once.
const PERMUTED_COLUMNS: i64 = 16;

/// Makes the exchanges of the pivots in each column-major matrix, or undoes them.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn permute_rows<T: ComplexField>(
    g: Group,
    b: Ptr<T>,
    d: Dims,
    pivots: Ptr<i32>,
    undoes: bool,
) {
    let (sources, others) =
        (g.local::<u16, MOST_PERMUTED_ROWS>(), g.local::<u16, MOST_PERMUTED_ROWS>());
    let column = g.local::<T, MOST_PERMUTED_ROWS>();
    let (own, n, parts) =
        (g.local_id(0) as i64, d.rows, (d.cols + PERMUTED_COLUMNS - 1) / PERMUTED_COLUMNS);
    for index in (g.group_id(0) as i64..d.count * parts).step_by(g.group_count(0)) {
        let (item, first) = (index / parts, index % parts * PERMUTED_COLUMNS);
        #[unroll(1)]
        for i in (own..n).step_by(GROUP) {
            sources[i] = i as u16;
            others[i] = (pivots[item * n + i] - 1) as u16;
        }
        g.barrier();
        #[unroll(1)]
        for turn in 0..if own == 0 { n } else { 0 } {
            let i = if undoes { n - 1 - turn } else { turn };
            let (other, displaced) = (others[i], sources[i]);
            sources[i] = sources[other];
            sources[other] = displaced;
        }
        #[unroll(1)]
        for j in first..d.cols.min(first + PERMUTED_COLUMNS) {
            #[unroll(2)]
            for i in (own..n).step_by(GROUP) {
                column[i] = b[at(&d, i, j, item)];
            }
            g.barrier();
            #[unroll(1)]
            for i in (own..n).step_by(GROUP) {
                b[at(&d, i, j, item)] = column[sources[i]];
            }
            g.barrier();
        }
    }
}

/// Makes the exchanges of `pivots` in the matrices of `b`, or undoes them. There is one for each row, of which
/// there are 1 to [`MOST_PERMUTED_ROWS`].
pub(crate) fn permute(
    encoder: Encoder<'_>,
    ty: ElementType,
    [b, pivots]: [Operand<'_>; 2],
    undoes: bool,
) -> Result<()> {
    let groups = b.dims.count * ((b.dims.cols + PERMUTED_COLUMNS - 1) / PERMUTED_COLUMNS);
    let args = (b.written, Value(b.dims), pivots.read, Value(undoes));
    // SAFETY: these are its parameters, and `Pivots` are always valid.
    unsafe { launch(encoder, instance!(permute_rows, ty), groups, args) }
}
