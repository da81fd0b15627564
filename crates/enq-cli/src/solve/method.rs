//! Which methods to try, and why one gives up.

use std::fmt::{self, Display};

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde::Serialize;

use enq_programs::dense::{Dense, Value};

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Choice {
    /// Cholesky if the matrix is symmetric positive definite, LU if it is square, else QR
    Auto,
    /// LU with partial pivoting, for a square matrix
    Lu,
    /// Cholesky, for a symmetric or Hermitian positive definite matrix
    Cholesky,
    /// QR: least squares if the matrix is tall, minimum norm if it is wide
    Qr,
    /// Conjugate gradients, for a symmetric or Hermitian positive definite matrix
    Cg,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Method {
    Cholesky,
    Lu,
    Qr,
    Cg,
}

/// Why a method gives no solution. Pivots count from 0.
#[derive(Clone, Copy, Debug)]
pub(super) enum Failure {
    /// The factorization reported that it cannot use this pivot.
    BadPivot(usize),
    /// This pivot is no larger than its own rounding error.
    LostPivot(usize),
    /// The condition number is this large.
    IllConditioned(f64),
    Overflow,
    /// The solution's backward error is this large.
    Inaccurate(f64),
    /// This iteration met a direction in which the matrix is not positive.
    Indefinite(u64),
    /// After so many iterations, the relative residual is this large.
    NoConvergence(u64, f64),
}

impl Choice {
    /// The methods to try on `a`, in order.
    pub(super) fn methods<T: Value>(self, a: &Dense<T>) -> Result<Vec<Method>> {
        let (rows, cols) = (a.rows(), a.cols());
        Ok(match self {
            Self::Qr => vec![Method::Qr],
            Self::Auto if rows != cols => vec![Method::Qr],
            _ if rows != cols => {
                bail!(
                    "the matrix is {rows} x {cols}, but this method needs a square one; use --method qr"
                )
            }
            Self::Lu => vec![Method::Lu],
            Self::Auto if a.first_asymmetry().is_some() => vec![Method::Lu, Method::Qr],
            Self::Auto => vec![Method::Cholesky, Method::Lu, Method::Qr],
            Self::Cholesky | Self::Cg => {
                let method = if matches!(self, Self::Cg) { Method::Cg } else { Method::Cholesky };
                let Some((row, col)) = a.first_asymmetry() else {
                    return Ok(vec![method]);
                };
                let (i, j) = (row + 1, col + 1);
                let (kind, image) =
                    if T::COMPLEX { ("Hermitian", "the conjugate of ") } else { ("symmetric", "") };
                bail!(
                    "the matrix is not {kind}, as {method} needs: the entry at ({i}, {j}) differs \
                     from {image}that at ({j}, {i}); use --method lu"
                )
            }
        })
    }
}

impl Failure {
    /// Whether no other method can do better.
    pub(super) fn is_final(self, method: Method) -> bool {
        self.is_singular(method) && method != Method::Cholesky
    }

    /// Whether the matrix looks singular, which its scaling alone may cause.
    pub(super) fn is_singular(self, method: Method) -> bool {
        match self {
            Self::BadPivot(_) => method != Method::Cholesky,
            _ => matches!(self, Self::LostPivot(_) | Self::IllConditioned(_)),
        }
    }

    pub(super) fn explain<T: Value>(self, method: Method, a: &Dense<T>) -> String {
        let singular = if a.rows() == a.cols() { "singular" } else { "rank-deficient (singular)" };
        let (index, precision, size) = match self {
            Self::IllConditioned(condition) => {
                // An estimate that has overflowed is infinite or NaN, and `min` passes over both.
                return format!(
                    "the matrix is {singular} to working precision: by {method}, its condition \
                     number is at least {:.1e}, even with its rows and columns scaled",
                    condition.min(f64::MAX)
                );
            }
            Self::Overflow => return format!("{method} overflows double precision"),
            Self::Inaccurate(error) => {
                return format!("{method} is inaccurate on this system: its error is {error:.1e}");
            }
            Self::Indefinite(iteration) => {
                return format!(
                    "the matrix is not positive definite: iteration {iteration} of {method} met a direction in which it is not positive"
                );
            }
            Self::NoConvergence(iterations, residual) => {
                let iterations = enq_programs::count(iterations, "iteration", "iterations");
                return format!(
                    "{method} did not converge: after {iterations} the relative residual is {residual:.1e}"
                );
            }
            Self::BadPivot(index) if method == Method::Cholesky => (index, "", "not positive"),
            Self::BadPivot(index) => (index, "", "zero"),
            Self::LostPivot(index) => (index, " to working precision", "lost in rounding"),
        };
        let fault = if method == Method::Cholesky { "not positive definite" } else { singular };
        format!("the matrix is {fault}{precision}: pivot {} of {method} is {size}", index + 1)
    }

    /// The advice that ends the error message, if `method` was the last one to be tried.
    pub(super) fn advice(self, method: Method) -> &'static str {
        match (self, method) {
            (Self::Overflow, _) | (Self::Inaccurate(_), Method::Qr) => "; scale the system",
            (Self::NoConvergence(..), _) => "; raise --max-iterations, or use --method cholesky",
            (Self::Indefinite(_), _) | (_, Method::Cholesky | Method::Cg) => "; use --method lu",
            (Self::Inaccurate(_), Method::Lu) => "; use --method qr",
            (Self::BadPivot(_) | Self::LostPivot(_) | Self::IllConditioned(_), _) => "",
        }
    }
}

impl Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cholesky => "Cholesky",
            Self::Lu => "LU",
            Self::Qr => "QR",
            Self::Cg => "CG",
        })
    }
}
