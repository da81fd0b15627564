//! What this crate shares with `enq-lapack`. It is no part of the API, and changes without notice.

#[cfg(feature = "cpu")]
pub mod host;
#[cfg(any(feature = "cuda", feature = "hip"))]
pub mod vendor;

use enq_core::{Error, Layout, MatrixShape, Result};

#[cfg(feature = "cuda")]
pub use crate::cuda::{CUBLAS_CODES, cublas_binder, cublas_functions};
#[cfg(any(feature = "cuda", feature = "hip"))]
pub use crate::gpu::{BlasHandle, kernel_sources};
#[cfg(feature = "hip")]
pub use crate::hip::{HIPBLAS_CODES, explain_hipblas, hipblas_binder};

/// The arguments of a routine that have passed its rules. Backends check nothing again.
#[non_exhaustive]
pub struct Checked<A> {
    /// The routine's name, for errors.
    pub name: &'static str,
    /// Its arguments, as the command takes them.
    pub args: A,
}

/// Checks the arguments of the routine of this name.
#[derive(Clone, Copy)]
pub struct Rules(pub &'static str);

impl Rules {
    /// Fails unless `argument` has as many of something as are wanted, for the reason given.
    #[inline]
    pub fn agree(self, argument: &str, has: (usize, &str), wanted: (usize, &str)) -> Result<()> {
        // Tuples are passed in memory. Made anew, they are stored only if they disagree.
        let ((has, what), (wanted, why)) = (has, wanted);
        if has == wanted {
            Ok(())
        } else {
            Err(self.disagreement(argument, (has, what), (wanted, why)))
        }
    }

    /// The rows and columns of a matrix that may not be a batch.
    #[inline]
    pub fn single(self, argument: &str, shape: MatrixShape) -> Result<(usize, usize)> {
        let why = "as this routine takes no batch. Pass one of them with `item`";
        self.agree(argument, (shape.batch_count(), "matrices"), (1, why))?;
        Ok((shape.rows(), shape.cols()))
    }

    /// The order of a single square matrix.
    #[inline]
    pub fn square(self, argument: &str, shape: MatrixShape) -> Result<usize> {
        let (rows, cols) = self.single(argument, shape)?;
        self.agree(argument, (cols, "columns"), (rows, "its rows, to be square"))?;
        Ok(rows)
    }

    /// The error for an `argument` that has a `problem`.
    #[cold]
    pub fn broken(self, argument: &str, problem: impl Into<String>) -> Error {
        Error::invalid_argument(self.0, argument, problem)
    }

    /// Ends the checks.
    #[inline]
    pub fn passed<A>(self, args: A) -> Checked<A> {
        Checked { name: self.0, args }
    }

    /// Ends the checks of a call that has nothing to do if it is `empty`.
    #[inline]
    pub fn unless<A>(self, empty: bool, args: A) -> Option<Checked<A>> {
        (!empty).then(|| self.passed(args))
    }

    #[cold]
    fn disagreement(self, argument: &str, has: (usize, &str), wanted: (usize, &str)) -> Error {
        let ((has, what), (wanted, why)) = (has, wanted);
        self.broken(argument, format!("it has {has} {what}, and must have {wanted}, {why}"))
    }
}

/// `shape`, without a leading dimension that is never stepped over. Such a one can be any number;
/// every other lies within an allocation, and so fits a signed 64-bit integer.
#[inline]
pub fn tightened(shape: MatrixShape) -> MatrixShape {
    let (rows, cols, layout) = (shape.rows(), shape.cols(), shape.layout());
    let lines = if layout == Layout::ColMajor { cols } else { rows };
    if lines <= 1 || rows.min(cols) == 0 { MatrixShape::new(rows, cols, layout) } else { shape }
}
