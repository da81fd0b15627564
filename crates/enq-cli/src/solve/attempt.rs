//! Solves the system on the device by one method, and measures the error. A direct method enqueues
//! all of its work, and waits only at the end.

use anyhow::Result;
use enq::blas::{Diag, Op, Scalar, Side, Uplo};
use enq::lapack::{NumericalError, Status};
use enq::prelude::*;
use enq::{Download, Matrix, MatrixMut};

use super::method::{Failure, Method};
use super::residual::{Errors, Norms};
use super::system::System;
use super::{condition, iterate, pivot};
use enq_programs::dense::{Dense, Value};

/// A solution with a larger backward error is rejected. A stable method stays far below it.
const MAX_ERROR: f64 = 1e-10;

/// An element type that both the host's matrices and the operators support.
pub(super) trait Number: Value + Scalar<Real = f64> {}

impl<T: Value + Scalar<Real = f64>> Number for T {}

/// A system in the device's memory. No attempt changes it.
pub(super) struct DeviceSystem<T: Number> {
    /// A, or the adjoint of a wide A, because QR factors a tall matrix.
    tall: Buffer<T>,
    pub(super) b: Buffer<T>,
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) nrhs: usize,
    /// The largest magnitude in A.
    pub(super) largest: f64,
    pub(super) max_iterations: u64,
}

/// A solve that has been enqueued.
pub(super) struct Attempt<'a, T> {
    method: Method,
    status: Option<Status>,
    /// How many iterations an iterative method took, or why it gave up.
    iterations: Option<Result<u64, Failure>>,
    norms: Norms,
    x: Download<T>,
    /// The numbers of rows of X and of the factors.
    rows: (usize, usize),
    rank_check: Option<RankCheck<'a, T>>,
    /// Completes when every command of the attempt has.
    done: Event,
}

/// The pending results that show whether A is singular to working precision.
struct RankCheck<'a, T> {
    q: Queue,
    matrix: HostMatrix<'a, T>,
    factors: Download<T>,
    rcond: Download<f64>,
}

/// The host's copy of A, and its [weights](super::balance::Balance::weights) if it has any.
pub(super) type HostMatrix<'a, T> = (&'a Dense<T>, Option<&'a [i32]>);

pub(super) struct Solution<T> {
    pub(super) x: Dense<T>,
    pub(super) errors: Errors,
    pub(super) iterations: Option<u64>,
    /// The estimated condition number, if a direct method ran with a rank check.
    pub(super) condition: Option<f64>,
}

impl<T: Number> DeviceSystem<T> {
    pub(super) fn upload(q: &Queue, System { a, b }: &System<T>) -> Result<Self> {
        let (rows, cols) = (a.rows(), a.cols());
        let tall = match rows < cols {
            true => q.upload(Dense::from_fn(cols, rows, |i, j| a[(j, i)].conj())?.values()),
            false => q.upload(a.values()),
        }?;
        let largest = a.values().iter().map(|value| value.abs()).fold(0.0, f64::max);
        let max_iterations = iterate::default_limit(rows);
        Ok(Self {
            tall,
            b: q.upload(b.values())?,
            rows,
            cols,
            nrhs: b.cols(),
            largest,
            max_iterations,
        })
    }

    /// Enqueues the solve by `method`. Only an iterative method waits, to read its residual.
    ///
    /// With `rank_check`, it also estimates the condition number, and downloads the factors so that
    /// their pivots can be checked.
    pub(super) fn submit<'a>(
        &self,
        q: &Queue,
        method: Method,
        rank_check: Option<HostMatrix<'a, T>>,
    ) -> Result<Attempt<'a, T>> {
        let mut x = q.zeros(self.cols * self.nrhs)?;
        let (status, iterations, rank_check) = if method == Method::Cg {
            (None, Some(iterate::solve(q, self, &mut x)?), None)
        } else {
            let (status, factors) = self.solve_directly(q, method, &mut x)?;
            let enqueue = |matrix| -> enq::Result<_> {
                let (long, short) = self.tall_shape();
                let rcond =
                    condition::enqueue(q, method, &self.a()?.1, &factors.matrix(long, short)?)?;
                Ok(RankCheck { q: q.clone(), matrix, factors: q.download(&factors)?, rcond })
            };
            (status, None, rank_check.map(enqueue).transpose()?)
        };
        let norms = Norms::enqueue(q, self, &x.matrix(self.cols, self.nrhs)?)?;
        let (x, rows) = (q.download(&x)?, (self.cols, self.tall_shape().0));
        Ok(Attempt { method, status, iterations, norms, x, rows, rank_check, done: q.event()? })
    }

    /// Enqueues a direct solve into `x`. Returns the factorization's status and its factors.
    fn solve_directly(
        &self,
        q: &Queue,
        method: Method,
        x: &mut Buffer<T>,
    ) -> Result<(Option<Status>, Buffer<T>)> {
        let (long, short) = self.tall_shape();
        let mut factors = q.zeros(long * short)?;
        q.copy(&self.tall, &mut factors)?;
        // This buffer holds B before the solve and X after it, so it has the rows of the taller
        // one.
        let mut work = q.zeros(long * self.nrhs)?;
        let mut both = work.matrix_mut(long, self.nrhs)?;
        let b = self.b.matrix(self.rows, self.nrhs)?;
        q.copy_matrix(&b, &mut both.block_mut(..self.rows, ..)?)?;

        let status =
            self.factor_and_solve(q, method, &mut factors.matrix_mut(long, short)?, &mut both)?;
        q.copy_matrix(&both.block(..self.cols, ..)?, &mut x.matrix_mut(self.cols, self.nrhs)?)?;
        Ok((status, factors))
    }

    /// Factors `a` in place, and turns the top rows of `x` from B into X.
    fn factor_and_solve(
        &self,
        q: &Queue,
        method: Method,
        a: &mut MatrixMut<'_, T>,
        x: &mut MatrixMut<'_, T>,
    ) -> enq::Result<Option<Status>> {
        match method {
            Method::Cholesky => {
                let status = lapack::potrf(q, Uplo::Lower, a)?;
                lapack::potrs(q, Uplo::Lower, a, x)?;
                Ok(Some(status))
            }
            Method::Lu => {
                let (pivots, status) = lapack::getrf(q, a)?.into_parts();
                lapack::getrs(q, Op::NoTrans, a, &pivots, x)?;
                Ok(Some(status))
            }
            Method::Cg => unreachable!("it factors nothing"),
            Method::Qr => {
                let n = a.cols();
                let mut tau = q.zeros(n)?;
                lapack::geqrf(q, a, &mut tau)?;
                let by_q =
                    |op, x: &mut MatrixMut<'_, T>| lapack::ormqr(q, Side::Left, op, a, &tau, x);
                let by_inverse_r = |op, x: &mut MatrixMut<'_, T>| {
                    let (r, mut top) = (a.block(..n, ..)?, x.block_mut(..n, ..)?);
                    blas::trsm(q, Side::Left, Uplo::Upper, op, Diag::NonUnit, T::ONE, &r, &mut top)
                };
                if self.rows < self.cols {
                    // Here A = Rᴴ·Qᴴ. The rows below B stay zero, which gives the X of minimum
                    // norm.
                    by_inverse_r(Op::ConjTrans, x)?;
                    by_q(Op::NoTrans, x)?;
                } else {
                    by_q(Op::ConjTrans, x)?;
                    by_inverse_r(Op::NoTrans, x)?;
                }
                Ok(None)
            }
        }
    }

    /// The stored matrix, and the `Op` that turns it into A.
    pub(super) fn a(&self) -> enq::Result<(Op, Matrix<'_, T>)> {
        let (long, short) = self.tall_shape();
        let op = if self.rows < self.cols { Op::ConjTrans } else { Op::NoTrans };
        Ok((op, self.tall.matrix(long, short)?))
    }

    /// The elements of A or their conjugates, in some order.
    pub(super) fn elements(&self) -> &Buffer<T> {
        &self.tall
    }

    fn tall_shape(&self) -> (usize, usize) {
        (self.rows.max(self.cols), self.rows.min(self.cols))
    }
}

impl<T: Number> Attempt<'_, T> {
    /// Waits for the solution. The outer error is a failure of the device. The inner one says why
    /// this method cannot solve this system.
    pub(super) fn wait(self) -> Result<Result<Solution<T>, Failure>> {
        let Self { method, status, iterations, norms, x, rows, rank_check, done } = self;
        // No later wait blocks, except in the rank check of a matrix with weights.
        done.wait()?;
        let iterations = match iterations.transpose() {
            Ok(iterations) => iterations,
            Err(failure) => return Ok(Err(failure)),
        };

        if let Err(error) = status.map_or(Ok(()), |status| status.wait()) {
            return match error.downcast_ref() {
                Some(
                    NumericalError::Singular { pivot }
                    | NumericalError::NotPositiveDefinite { minor: pivot },
                ) => Ok(Err(Failure::BadPivot(pivot - 1))),
                Some(NumericalError::NotFinite) => Ok(Err(Failure::Overflow)),
                _ => Err(error.into()),
            };
        }
        let verdict =
            rank_check.map(|rank_check| rank_check.condition(method, rows.1)).transpose()?;
        let condition = match verdict.transpose() {
            Ok(condition) => condition,
            Err(failure) => return Ok(Err(failure)),
        };
        Solution::measured(Dense::from_columns(rows.0, x.wait()?), norms, iterations, condition)
    }
}

impl<T: Number> RankCheck<'_, T> {
    /// The condition number, or why A counts as singular. `rows` counts the rows of the factors.
    fn condition(self, method: Method, rows: usize) -> Result<Result<f64, Failure>> {
        let Self { q, matrix: (a, weights), factors, rcond } = self;
        let (factors, mut rcond) = (Dense::from_columns(rows, factors.wait()?), rcond.wait()?[0]);
        match weights {
            Some(weights) => rcond = condition::of_weighted(&q, &factors, weights)?,
            None => {
                if let Err(failure) = pivot::check(method, a, &factors) {
                    return Ok(Err(failure));
                }
            }
        }
        Ok(condition::check(method, rows, rcond))
    }
}

impl<T: Number> Solution<T> {
    /// Accepts `x` as a solution, unless its `norms` show an overflow or too large an error.
    pub(super) fn measured(
        x: Dense<T>,
        norms: Norms,
        iterations: Option<u64>,
        condition: Option<f64>,
    ) -> Result<Result<Self, Failure>> {
        let Some(errors) = norms.errors()?.filter(|_| x.is_finite()) else {
            return Ok(Err(Failure::Overflow));
        };
        Ok(match errors.least_squares.unwrap_or(errors.backward) {
            error if error <= MAX_ERROR => Ok(Self { x, errors, iterations, condition }),
            error => Err(Failure::Inaccurate(error)),
        })
    }

    pub(super) fn has_same_bits(&self, other: &Self) -> bool {
        let [ours, theirs]: [&[u8]; 2] =
            [self, other].map(|solution| enq::bytemuck::cast_slice(solution.x.values()));
        ours == theirs && self.errors == other.errors
    }
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use enq_conformance::Gate;

    use super::*;

    #[test]
    fn nothing_waits_before_the_end_of_an_attempt() -> Result<(), enq::BoxError> {
        let device = enq::device("cpu")?;
        let cases =
            [(Method::Cholesky, 2, 2), (Method::Lu, 2, 2), (Method::Qr, 3, 2), (Method::Qr, 2, 3)];
        for path in enq_programs::paths(&device) {
            let q =
                Queue::with_options(&device, QueueOptions::new().path(path).synchronous(false))?;
            for (method, rows, cols) in cases {
                let a = Dense::from_fn(rows, cols, |i, j| if i == j { 4.0 } else { 0.0 })?;
                let system = System { a, b: Dense::from_fn(rows, 1, |_, _| 2.0)? };
                let on_device = DeviceSystem::upload(&q, &system)?;

                let gate = Gate::hold(&q)?;
                let attempt = on_device.submit(&q, method, Some((&system.a, None)))?;
                assert!(!attempt.done.is_complete());
                gate.open()?;
                assert_eq!(attempt.wait()?.expect("it has full rank").x.values()[..2], [0.5, 0.5]);
            }
        }
        Ok(())
    }
}
