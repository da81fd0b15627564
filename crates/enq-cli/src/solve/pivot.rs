//! Finds a pivot that would be zero but for rounding.
//!
//! LAPACK reports only an exact zero, which a singular matrix seldom gives, and QR reports nothing.
//! The solution is then noise, yet its backward error is small.

use super::method::{Failure, Method};
use enq_programs::dense::{Dense, Value};

/// Fails if a pivot is no larger than the rounding error of the terms that were subtracted to make
/// it. That test does not depend on a column's scale. `method` made `factors` from `a`, or from its
/// adjoint if `a` is wide.
pub(super) fn check<T: Value>(
    method: Method,
    a: &Dense<T>,
    factors: &Dense<T>,
) -> Result<(), Failure> {
    if !factors.is_finite() {
        return Err(Failure::Overflow);
    }
    // The usual bound of n·ε is too tight for a very small matrix.
    let unit = factors.rows().max(32) as f64 * f64::EPSILON;
    for k in 0..factors.cols() {
        let above = factors.column(k)[..k].iter().map(|value| unit * value.abs());
        let noise = match method {
            // Cholesky's pivot is a square root, so its bound is one too.
            Method::Cholesky => unit.sqrt() * a[(k, k)].re().sqrt(),
            Method::Lu => above.enumerate().map(|(j, u)| factors[(k, j)].abs() * u).sum(),
            Method::Qr => above.fold(0.0, f64::hypot),
            _ => return Ok(()),
        };
        match factors[(k, k)] {
            pivot if pivot.is_zero() => return Err(Failure::BadPivot(k)),
            pivot if pivot.abs() <= noise => return Err(Failure::LostPivot(k)),
            _ => {}
        }
    }
    Ok(())
}
