//! What the preconditioners that factor something have in common: a host task, and its status.

use enq_core::{AsView, Buffer, Error, PinnedBuffer, Queue, Result};
use enq_kit::{NumericalError, Status};
use num_complex::Complex64;

use super::number::{narrow, widen};
use crate::{AsSparse, Kind, Op, Scalar, SparseView, Structure, to_general};

/// Why a factorization failed, and in which row, counted from 0.
pub(super) enum Failure {
    ZeroPivot(usize),
    NotPositive(usize),
    NotFinite,
}

/// The values that a host task has made from a matrix.
#[derive(Debug)]
pub(super) struct Factors<T: Scalar> {
    /// That of the matrix, with both triangles if it is symmetric.
    pub(super) structure: Structure,
    pub(super) values: Buffer<T>,
    pub(super) status: Status,
}

/// The order of `a`, from which the preconditioner `name` is to be made.
pub(super) fn square_order<T: Scalar>(name: &str, a: &SparseView<'_, T>) -> Result<usize> {
    let (rows, cols) = (a.rows(), a.cols());
    let problem = || format!("it is {rows} x {cols}, and must be square");
    if rows == cols { Ok(rows) } else { Err(Error::invalid_argument(name, "a", problem())) }
}

impl<T: Scalar> Factors<T> {
    /// Calls `prepare` with the structure of `a` written out in full. It gives the number of values
    /// and a task, which gets that structure, the values of `a`, and zeros to turn into the factors.
    /// If the task fails, all of them are NaN.
    pub(super) fn enqueue<F>(
        q: &Queue,
        name: &'static str,
        a: SparseView<'_, T>,
        prepare: impl FnOnce(&Structure) -> Result<(usize, F)>,
    ) -> Result<Self>
    where
        F: FnOnce(&Structure, &[T], &mut [T]) -> Result<(), Failure> + Send + 'static,
    {
        square_order(name, &a)?;
        let is_general = matches!(a.kind(), Kind::General);
        let full = (!is_general).then(|| to_general(q, Op::NoTrans, &a)).transpose()?;
        let a = full.as_ref().map_or(a, AsSparse::as_sparse);
        let (structure, (len, factor)) = (a.structure().clone(), prepare(a.structure())?);
        let (mut values, mut code) = (q.zeros(len)?, PinnedBuffer::zeros(q.device(), 1)?);
        let (given, for_task) = (a.values(), structure.clone());
        q.host_task((&given.view(), &mut values, &mut code), move |(given, values, code)| {
            let outcome = factor(&for_task, given, values);
            let is_finite = || values.iter().all(|&value| widen(value).is_finite());
            code[0] = match outcome {
                Ok(()) if is_finite() => return Ok(()),
                Ok(()) | Err(Failure::NotFinite) => i32::MIN,
                Err(Failure::ZeroPivot(row)) => row as i32 + 1,
                Err(Failure::NotPositive(row)) => -(row as i32) - 1,
            };
            values.fill(narrow(Complex64::new(f64::NAN, f64::NAN)));
            Ok(())
        })?;
        Ok(Self { structure, values, status: Status::new(q, name, code, decode)? })
    }
}

fn decode(code: i32) -> Option<NumericalError> {
    let row = code.unsigned_abs() as usize;
    Some(match code {
        i32::MIN => NumericalError::NotFinite,
        _ if code < 0 => NumericalError::NotPositiveDefinite { minor: row },
        _ => NumericalError::Singular { pivot: row },
    })
}

/// Why `pivot` in this `row` has no reciprocal.
pub(super) fn bad_pivot<T: Scalar>(pivot: T, row: usize) -> Failure {
    if widen(pivot).is_finite() { Failure::ZeroPivot(row) } else { Failure::NotFinite }
}
