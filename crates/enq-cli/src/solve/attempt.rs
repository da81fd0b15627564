//! Solves the system on the device by one method, and measures the error. A direct method enqueues
//! all of its work, and waits only at the end.

use anyhow::{Context, Result, bail};
use enq::blas::{Op, Scalar};
use enq::lapack::{NumericalError, Status};
use enq::prelude::*;
use enq::sparse::{Base, SparseMatrix};
use enq::{Download, Matrix, MatrixMut};

use super::factor::{Ordered, Verdict};
use super::iterate::{Iterated, Settings};
use super::method::{Failure, Method};
use super::residual::{Errors, Norms};
use super::stored::Stored;
use super::system::System;
use super::{condition, pivot};
use enq_programs::dense::{Dense, Value};

const MAX_ERROR: f64 = 1e-10;

/// An element type that both the host's matrices and the operators support.
pub(super) trait Number: Value + Scalar<Real = f64> {}

impl<T: Value + Scalar<Real = f64>> Number for T {}

/// A system in the device's memory. No attempt changes it.
pub(super) struct DeviceSystem<T: Number> {
    pub(super) a: OnDevice<T>,
    pub(super) b: Buffer<T>,
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) nrhs: usize,
    /// The largest magnitude in A.
    pub(super) largest: f64,
}

#[allow(clippy::large_enum_variant, reason = "a solve has at most three")]
pub(super) enum OnDevice<T: Number> {
    /// A, or the adjoint of a wide A, because QR factors a tall matrix.
    Dense(Buffer<T>),
    Sparse(SparseMatrix<T>),
}

/// A method, and what it needs besides the system.
#[derive(Clone)]
pub(super) enum Plan {
    Dense(Method),
    Sparse(Method, Ordered),
    Iterative(Method, Settings),
}

/// A solve that has been enqueued.
pub(super) struct Attempt<'a, T> {
    plan: Plan,
    pending: Pending<'a, T>,
    norms: Norms,
    x: Download<T>,
    /// The numbers of rows of X and of the factors.
    rows: (usize, usize),
    /// Completes when every command of the attempt has.
    done: Event,
}

/// What says whether a method has succeeded.
#[allow(clippy::large_enum_variant, reason = "a solve has one at a time")]
enum Pending<'a, T> {
    Dense(Option<Status>, Option<RankCheck<'a, T>>),
    Sparse(Verdict),
    Iterative(Result<Iterated, Failure>),
}

/// The pending results that show whether A is singular to working precision.
struct RankCheck<'a, T> {
    q: Queue,
    matrix: HostMatrix<'a, T>,
    factors: Download<T>,
    rcond: Download<f64>,
}

/// The host's copy of A, and its [weights](super::balance::Balance::weights) if it has any.
type HostMatrix<'a, T> = (&'a Dense<T>, Option<&'a [i32]>);

pub(super) struct Solution<T> {
    pub(super) x: Dense<T>,
    pub(super) errors: Errors,
    pub(super) iterated: Option<Iterated>,
    /// The estimated condition number, if a direct method ran with a rank check.
    pub(super) condition: Option<f64>,
}

impl Plan {
    pub(super) fn method(&self) -> Method {
        let (Self::Dense(method) | Self::Sparse(method, _) | Self::Iterative(method, _)) = self;
        *method
    }

    /// A solution with a larger backward error is rejected. A stable method stays far below it.
    fn max_error(&self) -> f64 {
        match self {
            Self::Iterative(_, Settings { tolerance: Some(given), .. }) => {
                MAX_ERROR.max(2.0 * given)
            }
            _ => MAX_ERROR,
        }
    }
}

impl<T: Number> DeviceSystem<T> {
    pub(super) fn upload(q: &Queue, System { a, b }: &System<T>) -> Result<Self> {
        let (rows, cols) = a.shape();
        let largest = a.values().iter().map(|value| value.abs()).fold(0.0, f64::max);
        let a = match a {
            Stored::Dense(a) if rows < cols => OnDevice::Dense(
                q.upload(Dense::from_fn(cols, rows, |i, j| a[(j, i)].conj())?.values())?,
            ),
            Stored::Dense(a) => OnDevice::Dense(q.upload(a.values())?),
            Stored::Sparse(a) => {
                let (shape, starts, columns) = ([rows, cols], a.starts(), a.columns());
                OnDevice::Sparse(SparseMatrix::from_csr(
                    q,
                    shape,
                    Base::Zero,
                    starts,
                    columns,
                    a.values(),
                )?)
            }
        };
        Ok(Self { a, b: q.upload(b.values())?, rows, cols, nrhs: b.cols(), largest })
    }

    /// Enqueues the solve. Only an iterative method waits, to read its residual.
    ///
    /// The first solve gives the matrix `on_host`. A factorization then also estimates the condition
    /// number and has its pivots checked, and an iterative method shows its progress.
    pub(super) fn submit<'a>(
        &self,
        q: &Queue,
        plan: &Plan,
        on_host: Option<(&'a Stored<T>, Option<&'a [i32]>)>,
    ) -> Result<Attempt<'a, T>> {
        let (mut x, (long, short)) = (q.zeros(self.cols * self.nrhs)?, self.tall_shape());
        let pending = match (plan, &self.a) {
            (Plan::Iterative(method, settings), _) => {
                Pending::Iterative(settings.solve(q, *method, self, &mut x, on_host.is_some())?)
            }
            (Plan::Sparse(_, ordered), _) => {
                Pending::Sparse(ordered.enqueue(q, &self.b, &mut x, on_host.is_some())?)
            }
            (&Plan::Dense(method), OnDevice::Dense(tall)) => {
                let (status, factors) = self.solve_densely(q, method, tall, &mut x)?;
                let mut rank_check = None;
                if let Some((Stored::Dense(a), weights)) = on_host {
                    let matrices = (tall.matrix(long, short)?, factors.matrix(long, short)?);
                    let rcond = condition::enqueue(q, method, &matrices.0, &matrices.1)?;
                    let (factors, matrix) = (q.download(&factors)?, (a, weights));
                    rank_check = Some(RankCheck { q: q.clone(), matrix, factors, rcond });
                }
                Pending::Dense(status, rank_check)
            }
            (Plan::Dense(_), OnDevice::Sparse(_)) => bail!("a dense factor needs a dense matrix"),
        };
        let norms = Norms::enqueue(q, self, &x.matrix(self.cols, self.nrhs)?)?;
        let (x, rows) = (q.download(&x)?, (self.cols, long));
        Ok(Attempt { plan: plan.clone(), pending, norms, x, rows, done: q.event()? })
    }

    /// Enqueues `Y ← alpha·A·X + beta·Y`, or the same with the `adjoint` of A.
    pub(super) fn multiply(
        &self,
        q: &Queue,
        adjoint: bool,
        [alpha, beta]: [T; 2],
        x: &Matrix<'_, T>,
        y: &mut MatrixMut<'_, T>,
    ) -> enq::Result<()> {
        let op = |adjoint| if adjoint { Op::ConjTrans } else { Op::NoTrans };
        match &self.a {
            OnDevice::Dense(tall) => {
                let ((long, short), op) =
                    (self.tall_shape(), op(adjoint != (self.rows < self.cols)));
                blas::gemm(q, op, Op::NoTrans, alpha, &tall.matrix(long, short)?, x, beta, y)
            }
            OnDevice::Sparse(a) => (0..x.cols()).try_for_each(|col| {
                sparse::spmv(
                    q,
                    op(adjoint),
                    alpha,
                    a,
                    &x.column(col)?,
                    beta,
                    &mut y.column_mut(col)?,
                )
            }),
        }
    }

    /// The elements of A or their conjugates, in some order.
    pub(super) fn elements(&self) -> &Buffer<T> {
        match &self.a {
            OnDevice::Dense(tall) => tall,
            OnDevice::Sparse(a) => a.values(),
        }
    }

    pub(super) fn tall_shape(&self) -> (usize, usize) {
        (self.rows.max(self.cols), self.rows.min(self.cols))
    }
}

impl<T: Number> Attempt<'_, T> {
    /// Waits for the solution. The outer error is a failure of the device. The inner one says why
    /// this method cannot solve this system.
    pub(super) fn wait(self) -> Result<Result<Solution<T>, Failure>> {
        let Self { plan, pending, norms, x, rows, done } = self;
        // No later wait blocks, except in the rank check of a matrix with weights.
        done.wait()?;
        let method = plan.method();
        let verdict = match pending {
            Pending::Iterative(outcome) => outcome.map(|iterated| (Some(iterated), None)),
            Pending::Sparse(verdict) => {
                let check = |found: f64| condition::check(method, rows.1, found.recip());
                let found = *verdict.get().context("the host task has not run")?;
                found.and_then(|found| Ok((None, found.map(check).transpose()?)))
            }
            Pending::Dense(status, rank_check) => match bad_factor(status)? {
                Some(failure) => Err(failure),
                None => {
                    let found = rank_check.map(|it| it.condition(method, rows.1)).transpose()?;
                    found.transpose().map(|condition| (None, condition))
                }
            },
        };
        match verdict {
            Ok((iterated, condition)) => {
                let x = Dense::from_columns(rows.0, x.wait()?);
                Solution::measured(x, norms, &plan, iterated, condition)
            }
            Err(failure) => Ok(Err(failure)),
        }
    }
}

/// What the status of a dense factorization finds wrong with its matrix.
fn bad_factor(status: Option<Status>) -> Result<Option<Failure>> {
    let Err(error) = status.map_or(Ok(()), |status| status.wait()) else { return Ok(None) };
    match error.downcast_ref() {
        Some(
            NumericalError::Singular { pivot }
            | NumericalError::NotPositiveDefinite { minor: pivot },
        ) => Ok(Some(Failure::BadPivot(pivot - 1))),
        Some(NumericalError::NotFinite) => Ok(Some(Failure::Overflow)),
        _ => Err(error.into()),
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
        plan: &Plan,
        iterated: Option<Iterated>,
        condition: Option<f64>,
    ) -> Result<Result<Self, Failure>> {
        let Some(errors) = norms.errors()?.filter(|_| x.is_finite()) else {
            return Ok(Err(Failure::Overflow));
        };
        Ok(match errors.least_squares.unwrap_or(errors.backward) {
            error if error <= plan.max_error() => Ok(Self { x, errors, iterated, condition }),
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
                let system =
                    System { a: Stored::Dense(a), b: Dense::from_fn(rows, 1, |_, _| 2.0)? };
                let on_device = DeviceSystem::upload(&q, &system)?;

                let gate = Gate::hold(&q)?;
                let attempt =
                    on_device.submit(&q, &Plan::Dense(method), Some((&system.a, None)))?;
                assert!(!attempt.done.is_complete());
                gate.open()?;
                assert_eq!(attempt.wait()?.expect("it has full rank").x.values()[..2], [0.5, 0.5]);
            }
        }
        Ok(())
    }
}
