//! A dense factorization and its solve, on the device.

use anyhow::Result;
use enq::MatrixMut;
use enq::blas::{Diag, Op, Side, Uplo};
use enq::lapack::Status;
use enq::prelude::*;

use super::attempt::{DeviceSystem, Number};
use super::method::Method;

impl<T: Number> DeviceSystem<T> {
    /// Enqueues a solve into `x`, by a factorization of `tall`. Returns the factorization's status and its factors.
    pub(super) fn solve_densely(
        &self,
        q: &Queue,
        method: Method,
        tall: &Buffer<T>,
        x: &mut Buffer<T>,
    ) -> Result<(Option<Status>, Buffer<T>)> {
        let (long, short) = self.tall_shape();
        let mut factors = q.zeros(long * short)?;
        q.copy(tall, &mut factors)?;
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
            _ => {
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
}
