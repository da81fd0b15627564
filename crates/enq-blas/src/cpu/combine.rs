//! The operations that go element by element: copies, sums and scalings.

use std::ops::Range;

use super::matrix::{Field, Item, Matrix};
use super::pool::Parts;
use super::simd::vectorized;

/// The side of the squares in which a transposition goes, so that it stays in the cache.
const TILE: usize = 32;
/// The neighbouring elements that a loop takes at once.
pub(super) const RUN: usize = 8;

pub(super) fn combine<T: Field>(item: &Item) {
    let term = |factor: T, x: Matrix<'_, T>| factor != T::ZERO && !x.is_absent();
    let (alpha, a, beta, b, c) = (item.alpha(), item.a(), item.beta(), item.b(), item.c());
    match (term(alpha, a), term(beta, b)) {
        (true, true) => zip(c, [a, b], |a, b| times(alpha, a) + times(beta, b)),
        (true, false) => copy_times(alpha, a, c),
        (false, true) => copy_times(beta, b, c),
        (false, false) => scale(c, T::ZERO, false),
    }
}

/// `to ← factor·from`
pub(super) fn copy_times<T: Field>(factor: T, from: Matrix<'_, T>, to: Matrix<'_, T>) {
    if factor == T::ONE {
        zip(to, [from, from], |x, _| x)
    } else {
        zip(to, [from, from], |x, _| factor * x)
    }
}

pub(super) fn scale_hermitian<T: Field>(item: &Item) {
    scale::<T>(item.c(), item.beta(), true);
}

pub(super) fn hadamard<T: Field>(item: &Item) {
    zip(item.c::<T>(), [item.a(), item.b()], |a, b| a * b);
}

/// `c ← beta·c`, which clears NaN if `beta` is 0.
pub(super) fn scale<T: Field>(c: Matrix<'_, T>, beta: T, hermitian: bool) {
    if beta == T::ONE {
        return;
    }
    if hermitian {
        make_diagonal_real(c);
    }
    if beta == T::ZERO { zip(c, [c, c], |_, _| T::ZERO) } else { copy_times(beta, c, c) }
}

/// `term + beta·old`. If `beta` is 0, `old` is ignored, even if it is NaN.
#[inline(always)]
pub(super) fn accumulated<T: Field>(term: T, beta: T, old: T) -> T {
    if beta == T::ZERO { term } else { term + times(beta, old) }
}

/// `factor·x`. A factor of 1 is not applied, because a complex product turns an infinity into NaN.
#[inline(always)]
pub(super) fn times<T: Field>(factor: T, x: T) -> T {
    if factor == T::ONE { x } else { factor * x }
}

pub(super) fn make_diagonal_real<T: Field>(c: Matrix<'_, T>) {
    (0..c.rows).for_each(|i| c.at(i, i).update(T::real_part));
}

/// `c ← f(a, b)`, for the elements of `c` that may be touched. The inputs must have those.
pub(super) fn zip<T: Field>(
    c: Matrix<'_, T>,
    [a, b]: [Matrix<'_, T>; 2],
    f: impl Fn(T, T) -> T + Sync,
) {
    let across = c.cols > 1 && (c.row_major || c.rows == 1);
    let operands = [a, b, c].map(|matrix| matrix.t_if(across));
    for_each_tile(operands, &|rows, cols| {
        let ([a, b, c], [from_a, from_b, to]) =
            (&operands, operands.each_ref().map(Matrix::strided));
        let is_dense = [from_a.down, from_b.down, to.down] == [1; 3];
        let (conj_a, conj_b) = (a.conj, b.conj);
        vectorized(
            #[inline(always)]
            || {
                for j in cols {
                    let own = c.rows_of(j);
                    let (mut i, end) = (own.start.max(rows.start), own.end.min(rows.end));
                    // SAFETY: the three have one shape, these are elements of it, and only this tile has them.
                    unsafe {
                        // An input may be the output, so a run is read before any of it is written.
                        while is_dense && i + RUN <= end {
                            let (mut x, y) = (
                                from_a.run_at::<RUN>(i, j).get(),
                                from_b.run_at::<RUN>(i, j).get(),
                            );
                            for k in 0..RUN {
                                x[k] = f(x[k].conj_if(conj_a), y[k].conj_if(conj_b));
                            }
                            to.run_at(i, j).set(x);
                            i += RUN;
                        }
                        for i in i..end {
                            let (x, y) = (from_a.at(i, j).get(), from_b.at(i, j).get());
                            to.at(i, j).set(f(x.conj_if(conj_a), y.conj_if(conj_b)));
                        }
                    }
                }
            },
        );
    });
}

/// Calls `work` with the rows and the columns of tiles that cover the last operand, on all cores if it is large.
fn for_each_tile<T: Field>(
    operands: [Matrix<'_, T>; 3],
    work: &(dyn Fn(Range<usize>, Range<usize>) + Sync),
) {
    let [a, b, c] = operands;
    assert!([a, b].iter().all(|x| (x.rows, x.cols) == (c.rows, c.cols)));
    let by_columns = c.cols == 1
        || [a, b]
            .iter()
            .all(|x| x.strides().0.unsigned_abs() <= x.strides().1.unsigned_abs().max(1));
    let bytes =
        c.traffic().saturating_mul(if by_columns { 2 } else { 8 }).saturating_add(32 * c.cols);
    let parts = Parts::new(bytes, c.rows.max(c.cols));
    parts.for_each(&|part| {
        let (rows, cols) = match c.cols < 8 * parts.count && c.rows > c.cols {
            true => (parts.range(part, c.rows), 0..c.cols),
            false => (0..c.rows, c.share_of_columns(parts, part)),
        };
        if by_columns {
            return work(rows, cols);
        }
        // A tile of few rows is wider, so that it is worth a call.
        let width = TILE * TILE / rows.len().clamp(1, TILE);
        let height = TILE * TILE / cols.len().clamp(1, TILE);
        for left in cols.clone().step_by(width) {
            for top in rows.clone().step_by(height) {
                work(top..rows.end.min(top + height), left..cols.end.min(left + width));
            }
        }
    });
}
