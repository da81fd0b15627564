//! Least squares by QR, with the scaling and the test of the rank that larger matrices get in steps.

use super::block::{Block, Verdicts, or};
use super::linear::{Triangle, substitute};
use super::orthogonal::{Product, apply, qr};
use super::pack::{Pack, Part, Reals, WIDTH, vectorized};
use crate::report::RANK_DEFICIENT;
use crate::scalar::{exponent_of, irregular, power_of_two};

/// The columns of the scratch: `tau`, and two for the power method.
pub(super) const SCRATCH_COLUMNS: usize = 3;

/// Scales column `j` of `measured`, and of each of the `others`, by the power of two that brings the length of the
/// first to between 1 and 2.
fn normalize<R: Part, const PARTS: usize>(
    measured: Block<'_, R, PARTS>,
    j: usize,
    others: &[Block<'_, R, PARTS>],
) {
    vectorized(
        #[inline(always)]
        || {
            let (mut largest, mut squares) = (Reals::splat(0.0), Reals::splat(0.0));
            for i in 0..measured.rows {
                largest = largest.max(measured.get(i, j).largest_part());
            }
            let size =
                largest.map(|size| R::of(product_of(power_of_two(exponent_of(size.into())))));
            for i in 0..measured.rows {
                squares = squares + measured.get(i, j).unscale(size).norm_sqr();
            }
            let rest =
                squares.map(|sum| R::of(product_of(power_of_two(-(exponent_of(sum.into()) / 2)))));
            for a in [measured].iter().chain(others) {
                for i in 0..a.rows {
                    a.set(i, j, a.get(i, j).unscale(size).scale(rest));
                }
            }
        },
    );
}

#[inline(always)]
fn product_of([first, second]: [f64; 2]) -> f64 {
    first * second
}

/// Scales the equations of a square system to one size, which does not depend on the units of the unknowns.
fn balance<R: Part, const PARTS: usize>([a, b, sizes]: [Block<'_, R, PARTS>; 3]) {
    sizes.fill(|i, j| a.get(i, j));
    (0..a.cols).for_each(|j| normalize(sizes, j, &[]));
    let [a, b, sizes] = [a, b, sizes].map(|block| block.transposed_if(true));
    (0..a.cols).for_each(|i| normalize(sizes, i, &[a, b]));
}

/// [`Step::Weigh`](crate::step::Step::Weigh), with a column for the `errors` of the rows.
fn weigh<R: Part, const PARTS: usize>(
    qr: Block<'_, R, PARTS>,
    errors: Block<'_, R, PARTS>,
    tolerance: R,
) {
    let (m, n, zero) = (qr.rows, qr.cols, Reals::splat(0.0));
    let least = -(0..n).fold(-Reals::splat(1.0), |most, i| most.max(-qr.get(i, i).norm_sqr()));
    let needs_it = |lane| least.get(lane) < tolerance;
    if !(0..WIDTH).any(needs_it) {
        return;
    }
    let size = |i, j| qr.get(i, j).l1_norm();
    (0..n).for_each(|i| {
        errors.set(i, 0, Pack::from_real((i..n).fold(zero, |most, j| most.max(size(i, j)))))
    });
    let mut errors_below = zero;
    for j in 0..n {
        let weight = (j..n).fold(errors_below, |most, i| most.max(errors.get(i, 0).re()));
        let inverse =
            weight.map(|weight| weight.max(R::min_positive_value()).min(R::one()).recip());
        let inverse = inverse.where_else(needs_it, Reals::splat(1.0));
        (j..n).for_each(|k| qr.set(j, k, qr.get(j, k).scale(inverse)));
        (j + 1..n).for_each(|i| {
            errors.set(i, 0, Pack::from_real(errors.get(i, 0).re().max(size(i, j) * weight)))
        });
        let largest = (n..m).fold(zero, |most, i| most.max(size(i, j)));
        let share = largest.map(|size| (size * R::of(((m - n) as f64).sqrt())).min(R::one()));
        errors_below = errors_below.max(share * weight);
    }
}

/// Fails each matrix whose columns depend on each other but for rounding. It destroys `R`, and the two columns of `x`.
fn check_rank<R: Part, const PARTS: usize>(
    qr: Block<'_, R, PARTS>,
    x: Block<'_, R, PARTS>,
    tolerance: R,
) -> Verdicts {
    let (n, mut verdicts) = (qr.cols, [0; WIDTH]);
    (0..n).for_each(|j| normalize(qr.top(j + 1), j, &[]));
    weigh(qr, x, tolerance);
    x.fill(|i, j| Pack::splat(if j == 0 { 1.0 } else { irregular(i as u32) } / n as f64));
    for is_adjoint in [false, true] {
        let t = Triangle { is_upper: !is_adjoint, is_unit: false, is_conjugated: is_adjoint };
        substitute(qr.top(n).transposed_if(is_adjoint), t, x);
        for j in 0..x.cols {
            let squares = (0..n).fold(Reals::splat(0.0), |sum, i| sum + x.get(i, j).norm_sqr());
            let shrink = squares.map(|sum| sum.sqrt().recip());
            // NaN comes of a division by zero or of an overflow, so it fails this test.
            verdicts = or(
                verdicts,
                shrink.0[0].map(|shrink| if shrink > tolerance { 0 } else { RANK_DEFICIENT }),
            );
            (0..n).for_each(|i| x.set(i, j, x.get(i, j).scale(shrink)));
        }
    }
    verdicts
}

/// Solves with `a`, or with its transpose if the problem `is_wide`. The `scratch` has a row for each column of `a`,
/// and `sizes` is as large as a square `a`.
pub(super) fn least_squares<R: Part, const PARTS: usize>(
    [a, b, x, scratch, sizes]: [Block<'_, R, PARTS>; 5],
    is_wide: bool,
    tolerance: f32,
) -> Verdicts {
    let (n, of_matrices, of_sides) = (a.cols, a.verdicts(), b.verdicts());
    if a.rows == n {
        balance([a, b, sizes]);
    }
    qr(a, scratch);
    // A wide matrix is `(Q·R)ᵀ`, so its solution of least norm is `conj(Q)·R⁻ᵀ·B`.
    let how = Product {
        is_forward: !is_wide,
        conjugates_vectors: is_wide,
        conjugates_taus: true,
        is_identity: false,
    };
    if !is_wide {
        apply(a, scratch, how, b);
    }
    let t = Triangle { is_upper: !is_wide, is_unit: false, is_conjugated: false };
    substitute(a.top(n).transposed_if(is_wide), t, b.top(n));
    x.fill(|i, j| if i < n { b.get(i, j) } else { Pack::splat(0.0) });
    if is_wide {
        apply(a, scratch, how, x);
    }
    let mut verdicts = or(of_matrices, a.verdicts_of_diagonal());
    if n > 1 {
        verdicts = or(verdicts, check_rank(a, scratch.right(1), R::of(tolerance.into())));
    }
    // A row of `B` takes no part in the solution if that row of `A` is zero.
    or(x.conclude(verdicts), of_sides)
}
