//! Cholesky factors of small matrices, and solving with one.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::Ptr;

use super::arithmetic::{minus_product, nan};
use super::indexing::at;
use super::launch;
use super::small::{SMALL_ORDER, STAGE_COLUMNS, first_row_with, load_row};
use crate::Uplo;
use crate::step::{Dims, Encoder, Operand};

/// Factors the lower triangle of each matrix. A work-item keeps what is left of one row in registers.
#[kernel(gpu_only, group_size = SMALL_ORDER)]
pub(super) fn small_potrf<T: ComplexField>(g: Group, a: Ptr<T>, d: Dims, verdicts: Ptr<i32>) {
    // The next column, from its diagonal down.
    let column = g.local::<T, SMALL_ORDER>();
    let (i, n) = (g.local_id(0) as u32, d.rows as u32);
    let stored = if i < n { i + 1 } else { 0 };
    for item in (g.group_id(0) as i64..d.count).step_by(g.group_count(0)) {
        let first = at(&d, i as i64, 0, item);
        let mut row = load_row(a, first, d.across, stored, T::ZERO);
        let (mut offset, mut own_pivot) = (first, 1.0 as T::Part);
        #[unroll]
        for stage in 0..SMALL_ORDER / STAGE_COLUMNS {
            let width = (SMALL_ORDER - stage * STAGE_COLUMNS) as u32;
            #[unroll(1)]
            for j in n.saturating_sub(width)..n.saturating_sub(width - STAGE_COLUMNS as u32) {
                column[(i - j) % SMALL_ORDER as u32] = row[0];
                g.barrier();
                let pivot = column[0].re();
                own_pivot = if i == j { pivot } else { own_pivot };
                let root = pivot.sqrt();
                let inverse = root.recip();
                let done = if i == j { T::from_real(root) } else { row[0].scale(inverse) };
                if j < stored {
                    a[offset] = done;
                }
                offset += d.across;
                let factor = done.scale(inverse);
                #[unroll]
                for k in 1..SMALL_ORDER as u32 {
                    if k < width {
                        row[k - 1] = minus_product(row[k], factor, column[k].conj());
                    }
                }
                g.barrier();
            }
        }
        let minor = first_row_with(g, !(own_pivot > 0.0 as T::Part && own_pivot.is_finite()));
        if minor != 0 {
            if i == 0 {
                verdicts[item] = minor;
            }
            #[unroll(1)]
            for j in 0..stored {
                a[first + j as i64 * d.across] = nan();
            }
        }
    }
}

/// `potrf` for small matrices, which leaves the other triangle alone and finds NaN.
pub(crate) fn potrf(
    encoder: Encoder<'_>,
    ty: ElementType,
    uplo: Uplo,
    a: Operand<'_>,
    verdicts: Operand<'_>,
) -> Result<()> {
    // A = Uᴴ·U is Aᵀ = L·Lᴴ with L = Uᵀ.
    let d = as_lower(a.dims, uplo);
    // SAFETY: these are its parameters; the matrices are square, and of an order that it takes.
    unsafe {
        launch(
            encoder,
            instance!(small_potrf, ty),
            d.count,
            (a.written, Value(d), verdicts.written),
        )
    }
}

/// Solves with a lower Cholesky factor, or with its conjugate. A group takes one column, and a work-item
/// one element of it.
#[kernel(gpu_only, group_size = SMALL_ORDER)]
pub(super) fn small_potrs<T: ComplexField>(
    g: Group,
    factor: Ptr<T>,
    d: Dims,
    conjugate: bool,
    x: Ptr<T>,
    b: Dims,
) {
    // The spare element puts the elements of a column in different banks, as those of a row are.
    let l = g.local::<[T; SMALL_ORDER + 1], SMALL_ORDER>();
    let solved = g.local::<T, SMALL_ORDER>();
    let (i, n) = (g.local_id(0) as i32, d.rows as i32);
    let stored = if i < n { i as u32 + 1 } else { 0 };
    let row = load_row(factor, at(&d, i as i64, 0, 0), d.across, stored, T::ONE);
    #[unroll]
    for j in 0..SMALL_ORDER {
        l[i][j] = if conjugate { row[j].conj() } else { row[j] };
    }
    // A NaN here reaches every element, on the way down or on the way back.
    let root = l[i][i];
    let inverse =
        if root.is_finite() && root.re() != 0.0 as T::Part { root.re().recip() } else { nan() };
    for column in (g.group_id(0) as i64..b.cols).step_by(g.group_count(0)) {
        let offset = at(&b, i as i64, column, 0);
        let mut own = if i < n { x[offset] } else { T::ZERO };
        for j in 0..n {
            if i == j {
                own = own.scale(inverse);
                solved[j] = own;
            }
            g.barrier();
            if i > j {
                own = minus_product(own, solved[j], l[i][j]);
            }
        }
        g.barrier();
        for left in 0..n {
            let j = n - 1 - left;
            if i == j {
                own = own.scale(inverse);
                solved[j] = own;
            }
            g.barrier();
            if i < j {
                own = minus_product(own, solved[j], l[j][i].conj());
            }
        }
        if i < n {
            x[offset] = own;
        }
        g.barrier();
    }
}

/// `potrs` for one small matrix.
pub(crate) fn potrs(
    encoder: Encoder<'_>,
    ty: ElementType,
    uplo: Uplo,
    factor: Operand<'_>,
    b: Operand<'_>,
) -> Result<()> {
    // A = Uᴴ·U is A = L·Lᴴ with L = Uᴴ.
    let (d, conjugate) = (as_lower(factor.dims, uplo), uplo == Uplo::Upper);
    let args = (factor.read, Value(d), Value(conjugate), b.written, Value(b.dims));
    // SAFETY: these are its parameters; the factor is square, of an order that it takes and `b` has.
    unsafe { launch(encoder, instance!(small_potrs, ty), b.dims.cols, args) }
}

/// A square matrix, transposed if `uplo` is its upper triangle.
fn as_lower(d: Dims, uplo: Uplo) -> Dims {
    if uplo == Uplo::Lower { d } else { Dims { down: d.across, across: d.down, ..d } }
}
