//! The condition number of a factored matrix, and the limit past which it counts as singular.

use anyhow::Result;
use enq::lapack::{Diag, Norm, Uplo};
use enq::prelude::*;
use enq::{Download, Matrix};

use super::attempt::Number;
use super::balance::scaled;
use super::method::{Failure, Method};
use enq_programs::dense::Dense;

/// Enqueues an estimate of the reciprocal condition number of `a` in the 1-norm, from the `factors`
/// that `method` made. For QR, the estimate is for `R`.
pub(super) fn enqueue<T: Number>(
    q: &Queue,
    method: Method,
    a: &Matrix<'_, T>,
    factors: &Matrix<'_, T>,
) -> enq::Result<Download<f64>> {
    let (mut norm, mut rcond) = (q.zeros(1)?, q.zeros(1)?);
    if method == Method::Qr {
        let r = factors.block(..factors.cols(), ..)?;
        lapack::trcon(q, Norm::One, Uplo::Upper, Diag::NonUnit, &r, &mut rcond)?;
    } else {
        lapack::lange(q, Norm::One, a, &mut norm)?;
        match method {
            Method::Cholesky => lapack::pocon(q, Uplo::Lower, factors, &norm, &mut rcond),
            _ => lapack::gecon(q, Norm::One, factors, &norm, &mut rcond),
        }?;
    }
    q.download(&rcond)
}

/// The reciprocal condition number from the QR `factors` of a matrix whose rows have the magnitudes
/// `2^weights`, in descending order.
///
/// Each row then keeps its own relative accuracy, unless a reflector mixes a large row into a small one.
/// So this is the condition of `R` with its rows divided by those sizes, times the worst such mixing.
pub(super) fn of_weighted<T: Number>(
    q: &Queue,
    factors: &Dense<T>,
    weights: &[i32],
) -> Result<f64> {
    let (n, zero) = (factors.cols(), T::ZERO);
    let r = Dense::from_fn(
        n,
        n,
        |i, j| if i > j { zero } else { scaled(factors[(i, j)], -weights[i]) },
    )?;
    let r = q.upload(r.values())?;
    let rcond = enqueue(q, Method::Qr, &r.matrix(n, n)?, &r.matrix(n, n)?)?;
    let below = (0..n).flat_map(|j| (j + 1..factors.rows()).map(move |i| (i, j)));
    let mixing = below.map(|(i, j)| scaled(factors[(i, j)].abs(), weights[j] - weights[i]));
    Ok(rcond.wait()?[0] / mixing.fold(1.0, f64::max))
}

/// Returns the condition number, `1 / rcond`. It fails if the matrix is so near to a singular one
/// that the rounding errors of `method`, over this many `rows`, could explain the difference.
pub(super) fn check(method: Method, rows: usize, rcond: f64) -> Result<f64, Failure> {
    let long_sums = if method == Method::Qr { (rows as f64).sqrt() } else { 0.0 };
    match rcond > (4.0 + long_sums) * f64::EPSILON {
        true => Ok(rcond.recip()),
        false => Err(Failure::IllConditioned(rcond.recip())),
    }
}
