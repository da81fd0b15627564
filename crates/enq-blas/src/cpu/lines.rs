//! Level 2, one line of the matrix at a time, whatever its storage.
//!
//! A matrix that stands for its conjugate is used as it is stored, on conjugated vectors.

use enq_core::Result;
use enq_kit::host::fallible;

use super::combine::scale;
use super::matrix::{Field, Item};
use super::matrix_vector::{self, gather};
use super::pool::Parts;
use super::simd::{axpy, dot};
use crate::problem::Operation;

/// A product of a vector and a band, a Hermitian matrix, a triangle or a dense matrix.
pub(super) fn multiply<T: Field>(item: &Item) -> Result<()> {
    let (operation, a, y) = (item.operation(), item.a::<T>(), item.c::<T>());
    let (alpha, beta, x) = if operation == Operation::Trmv {
        (T::ONE, T::ZERO, y)
    } else {
        (item.alpha(), item.beta(), item.b())
    };
    if alpha == T::ZERO {
        scale(y, beta, false);
        return Ok(());
    }
    matrix_vector::multiply(operation, [alpha, beta], [a, x], y)
}

/// A solve with a band or a packed triangle.
pub(super) fn solve<T: Field>(item: &Item) -> Result<()> {
    let (a, result) = (item.a::<T>(), item.c::<T>());
    let (mut x, stored) =
        (fallible::collect(result.conj_if(a.conj).values())?, a.t_if(a.row_major));
    for step in 0..a.rows {
        let j = if a.above == 0 { step } else { a.rows - 1 - step };
        let (rows, line, diagonal) = match stored.line(j) {
            Some((rows, [diagonal, rest @ ..])) if rows.start == j => {
                (j + 1..rows.end, rest, *diagonal)
            }
            Some((rows, [rest @ .., diagonal])) => (rows.start..j, rest, *diagonal),
            _ => continue,
        };
        if a.row_major {
            x[j] = x[j] - dot(line, &x[rows.clone()]);
        }
        if !a.unit {
            x[j] = divide(x[j], diagonal);
        }
        if !a.row_major {
            axpy(-x[j], line, &mut x[rows]);
        }
    }
    x.iter().enumerate().for_each(|(i, x)| result.at(i, 0).set(x.conj_if(a.conj)));
    Ok(())
}

/// An update of rank 1, or a Hermitian one of rank 1 or 2.
pub(super) fn update<T: Field>(item: &Item) -> Result<()> {
    let (operation, c, alpha) = (item.operation(), item.c::<T>(), item.alpha::<T>());
    if alpha == T::ZERO {
        return Ok(());
    }
    // The transpose of `x·yᵀ` is `y·xᵀ`, and that of a Hermitian matrix is its conjugate.
    let (is_hermitian, stored) = (operation != Operation::Ger, c.t_if(c.row_major));
    let (x, y) = (item.a::<T>(), if operation == Operation::Her { item.a() } else { item.b() });
    let (conj, (x, y)) =
        (is_hermitian && c.row_major, if !is_hermitian && c.row_major { (y, x) } else { (x, y) });
    let (alpha, x, y) = (alpha.conj_if(conj), gather::<T, T>(x, conj)?, gather::<T, T>(y, conj)?);
    let parts =
        Parts::new(2 * stored.stored_bytes() + 64 * stored.cols, stored.rows.max(stored.cols));
    let splits_lines = !is_hermitian && stored.cols < 4 * parts.count;
    parts.for_each(&|part| {
        for j in if splits_lines { 0..stored.cols } else { stored.share_of_columns(parts, part) } {
            let Some((all, cells)) = stored.column(j) else { continue };
            let rows = if splits_lines { parts.range(part, stored.rows) } else { all.clone() };
            let cells = &cells[rows.start - all.start..rows.end - all.start];
            // SAFETY: cells may be written, and only this part has these. The vectors are other operands.
            let line = unsafe {
                std::slice::from_raw_parts_mut(cells.as_ptr().cast::<T>().cast_mut(), cells.len())
            };
            axpy(alpha * y[j].conj_if(is_hermitian), &x[rows.clone()], line);
            if operation == Operation::Her2 {
                axpy((alpha * x[j]).conj_if(true), &y[rows.clone()], line);
            }
            if is_hermitian && T::IS_COMPLEX {
                line[j - rows.start] = line[j - rows.start].real_part();
            }
        }
    });
    Ok(())
}

/// `x / by`, without squaring a complex divisor, which could overflow or underflow.
#[inline]
pub(super) fn divide<T: Field>(x: T, by: T) -> T {
    if T::IS_COMPLEX { T::narrow(x.widen().fdiv(by.widen())) } else { x / by }
}
