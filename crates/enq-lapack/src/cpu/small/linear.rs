//! LU and Cholesky factors, and solving with triangles.

use super::block::{Block, Verdicts, or};
use super::pack::{Pack, Part, Reals, WIDTH, vectorized};

/// Exchanges row `k` of each matrix with its row `others`, which is not before it.
///
/// The matrices choose different rows, so this goes through all that any has chosen.
fn exchange<R: Part, const PARTS: usize>(a: Block<'_, R, PARTS>, k: usize, others: Reals<R>) {
    vectorized(
        #[inline(always)]
        || {
            for i in k + 1..a.rows {
                let is_chosen = |lane| others.get(lane) == R::of(i as f64);
                if !(0..WIDTH).fold(false, |any, lane| any | is_chosen(lane)) {
                    continue;
                }
                for j in 0..a.cols {
                    let (upper, lower) = (a.get(k, j), a.get(i, j));
                    a.set(k, j, lower.where_else(is_chosen, upper));
                    a.set(i, j, upper.where_else(is_chosen, lower));
                }
            }
        },
    );
}

/// Makes the exchanges of `pivots` in `b`, or undoes them. They count from 0.
pub(super) fn permute<R: Part, const PARTS: usize>(
    b: Block<'_, R, PARTS>,
    pivots: Block<'_, R, PARTS>,
    undoes: bool,
) {
    for turn in 0..b.rows {
        let k = if undoes { b.rows - 1 - turn } else { turn };
        exchange(b, k, pivots.get(k, 0).re());
    }
}

/// `getrf`, with LAPACK's choice of `pivots`. They count from 0, and are valid whatever the elements are.
pub(super) fn lu<R: Part, const PARTS: usize>(
    a: Block<'_, R, PARTS>,
    pivots: Block<'_, R, PARTS>,
) -> Verdicts {
    vectorized(
        #[inline(always)]
        || {
            for k in 0..a.rows.min(a.cols) {
                let (mut best, mut largest) = (Reals::splat(k as f64), a.get(k, k).l1_norm());
                for i in k + 1..a.rows {
                    let size = a.get(i, k).l1_norm();
                    best = Reals::splat(i as f64)
                        .where_else(|lane| size.get(lane) > largest.get(lane), best);
                    largest = largest.max(size);
                }
                pivots.set(k, 0, Pack::from_real(best));
                exchange(a, k, best);
                let pivot =
                    Pack::splat(1.0).where_else(|lane| largest.get(lane).is_zero(), a.get(k, k));
                for i in k + 1..a.rows {
                    let factor = a.get(i, k) / pivot;
                    a.set(i, k, factor);
                    for j in k + 1..a.cols {
                        a.set(i, j, a.get(i, j) - factor * a.get(k, j));
                    }
                }
            }
        },
    );
    or(a.verdicts(), a.verdicts_of_diagonal())
}

/// `potrf` of the lower triangle.
pub(super) fn cholesky<R: Part, const PARTS: usize>(a: Block<'_, R, PARTS>) -> Verdicts {
    vectorized(
        #[inline(always)]
        || {
            let mut verdicts = [0; WIDTH];
            for j in 0..a.cols {
                let mut inverse = Reals::splat(0.0);
                for i in j..a.rows {
                    let mut rest = a.get(i, j);
                    for k in 0..j {
                        rest = rest - a.get(i, k) * a.get(j, k).conj_if(true);
                    }
                    if i > j {
                        a.set(i, j, rest.scale(inverse));
                        continue;
                    }
                    let is_good =
                        |lane| (rest.get(lane) > R::zero()) & (rest.get(lane) < R::infinity());
                    verdicts = or(
                        verdicts,
                        std::array::from_fn(|lane| if is_good(lane) { 0 } else { j as i32 + 1 }),
                    );
                    let root = rest.re().map(R::sqrt);
                    inverse = root.map(R::recip);
                    a.set(j, j, Pack::from_real(root));
                }
            }
            verdicts
        },
    )
}

/// Which triangle of a square matrix is meant, and how.
#[derive(Clone, Copy)]
pub(super) struct Triangle {
    pub(super) is_upper: bool,
    /// Whether it has ones on its diagonal, in the place of what is stored there.
    pub(super) is_unit: bool,
    /// Whether its elements stand for their conjugates.
    pub(super) is_conjugated: bool,
}

/// `B ← T⁻¹·B` for the triangle `t` of `a`.
pub(super) fn substitute<R: Part, const PARTS: usize>(
    a: Block<'_, R, PARTS>,
    t: Triangle,
    b: Block<'_, R, PARTS>,
) {
    // With its rows and its columns in reverse, an upper triangle is a lower one.
    let a = a.transposed_if(true).upside_down_if(t.is_upper).transposed_if(true);
    let (a, b) = (a.upside_down_if(t.is_upper), b.upside_down_if(t.is_upper));
    vectorized(
        #[inline(always)]
        || {
            for i in 0..b.rows {
                let diagonal = a.get(i, i).conj_if(t.is_conjugated);
                for j in 0..b.cols {
                    let mut rest = b.get(i, j);
                    for k in 0..i {
                        rest = rest - a.get(i, k).conj_if(t.is_conjugated) * b.get(k, j);
                    }
                    b.set(i, j, if t.is_unit { rest } else { rest / diagonal });
                }
            }
        },
    );
}
