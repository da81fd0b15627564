//! Which methods to try, and why one gives up.

use std::fmt::{self, Display};

use anyhow::{Result, bail};
use clap::ValueEnum;
use enq::sparse::solvers::{NumericalError, Outcome, Report};
use enq_programs::dense::Value;
use serde::Serialize;

use super::iterate::Preconditioner;
use super::stored::Stored;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Choice {
    /// Cholesky if the matrix is symmetric positive definite, LU if it is square, else QR; an
    /// iterative method where a sparse factor would be too costly
    Auto,
    /// LU with partial pivoting, for a square matrix
    Lu,
    /// Cholesky, for a symmetric or Hermitian positive definite matrix
    Cholesky,
    /// QR: least squares if the matrix is tall, minimum norm if it is wide
    Qr,
    /// Conjugate gradients, for a symmetric or Hermitian positive definite matrix
    Cg,
    /// BiCGSTAB, for a square matrix
    Bicgstab,
    /// Restarted GMRES, for a square matrix
    Gmres,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Method {
    Cholesky,
    Lu,
    Qr,
    Cg,
    Bicgstab,
    Gmres,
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
    /// The iterations ran out, stagnated or broke down.
    Unconverged(Report),
    Preconditioner(Preconditioner, NumericalError),
    /// The sparse factors do not fit. They may have been predicted to need this many bytes.
    NoRoom(Option<f64>),
}

impl Choice {
    /// The method that it names.
    pub(super) fn only(self) -> Option<Method> {
        match self {
            Self::Auto => None,
            Self::Lu => Some(Method::Lu),
            Self::Cholesky => Some(Method::Cholesky),
            Self::Qr => Some(Method::Qr),
            Self::Cg => Some(Method::Cg),
            Self::Bicgstab => Some(Method::Bicgstab),
            Self::Gmres => Some(Method::Gmres),
        }
    }

    /// The methods to try on `a`, in order.
    pub(super) fn methods<T: Value>(self, a: &Stored<T>) -> Result<Vec<Method>> {
        let (rows, cols) = a.shape();
        Ok(match self.only() {
            Some(Method::Qr) => vec![Method::Qr],
            None if rows != cols => vec![Method::Qr],
            _ if rows != cols => {
                bail!(
                    "the matrix is {rows} x {cols}, but this method needs a square one; use --method qr"
                )
            }
            None if a.first_asymmetry().is_some() => vec![Method::Lu, Method::Qr],
            None => vec![Method::Cholesky, Method::Lu, Method::Qr],
            Some(method @ (Method::Lu | Method::Bicgstab | Method::Gmres)) => vec![method],
            Some(method @ (Method::Cholesky | Method::Cg)) => {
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
        matches!(self, Self::NoRoom(_)) || (self.is_singular(method) && method != Method::Cholesky)
    }

    /// Whether the matrix looks singular, which its scaling alone may cause.
    pub(super) fn is_singular(self, method: Method) -> bool {
        match self {
            Self::BadPivot(_) => method != Method::Cholesky,
            _ => matches!(self, Self::LostPivot(_) | Self::IllConditioned(_)),
        }
    }

    pub(super) fn explain(self, method: Method, is_square: bool) -> String {
        let singular = if is_square { "singular" } else { "rank-deficient (singular)" };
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
                    "the matrix is not positive definite: iteration {iteration} of CG met a direction in which it is not positive"
                );
            }
            Self::Unconverged(Report { outcome, iterations, residual, .. }) => {
                let iterations = enq_programs::count(iterations, "iteration", "iterations");
                let what = match outcome {
                    Outcome::Stagnation => "stagnated",
                    Outcome::Breakdown => "broke down",
                    _ => "did not converge",
                };
                return format!(
                    "{method} {what}: after {iterations} the relative residual is {residual:.1e}"
                );
            }
            Self::Preconditioner(kind, error) => {
                let fault = match error {
                    NumericalError::Singular { pivot } => format!("its pivot {pivot} is zero"),
                    NumericalError::NotPositiveDefinite { minor } => {
                        format!("its pivot {minor} is not positive")
                    }
                    _ => "it overflows".into(),
                };
                return format!("{method} cannot be preconditioned by {kind}: {fault}");
            }
            Self::NoRoom(bytes) => {
                let size = bytes.map(|bytes| enq_programs::bytes(bytes as u128));
                let size = size.map_or(String::new(), |size| format!(": they need about {size}"));
                return format!(
                    "the sparse factors of {method} are too large for the host's memory or for \
                     32-bit indices{size}"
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
            (Self::Unconverged(Report { outcome: Outcome::NoConvergence, .. }), _) => {
                "; raise --max-iterations, or use another --preconditioner or a factorization"
            }
            (Self::Unconverged(_), _) => {
                "; raise --tolerance, or use another --preconditioner or a factorization"
            }
            (Self::Preconditioner(..), _) => "; use another --preconditioner",
            (Self::NoRoom(_), Method::Qr) => "; use a machine with more memory",
            (Self::NoRoom(_), _) => "; use an iterative --method with a higher --max-iterations",
            (Self::Indefinite(_), _) | (_, Method::Cholesky | Method::Cg) => "; use --method lu",
            (_, Method::Bicgstab | Method::Gmres) => "; use --method lu",
            (Self::Inaccurate(_), Method::Lu) => "; use --method qr",
            (Self::BadPivot(_) | Self::LostPivot(_) | Self::IllConditioned(_), _) => "",
        }
    }
}

impl Method {
    pub(super) fn is_iterative(self) -> bool {
        matches!(self, Self::Cg | Self::Bicgstab | Self::Gmres)
    }
}

impl Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cholesky => "Cholesky",
            Self::Lu => "LU",
            Self::Qr => "QR",
            Self::Cg => "CG",
            Self::Bicgstab => "BiCGSTAB",
            Self::Gmres => "GMRES",
        })
    }
}
