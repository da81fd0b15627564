//! Whole problems of linear equations. Each works on a column-major copy of its matrix.

use enq_core::{AsMatrix, AsMatrixMut, AsViewMut, Matrix, MatrixMut, Result};

use super::condition::{check_rank, normalize_columns};
use super::linear::{finish_division, lu, solve_and_finish};
use super::orthogonal::{householder, ormqr};
use super::packed::{Change, Packed};
use crate::report::{ItemReport, Meaning, Report};
use crate::step::{Encoder, Modes, Operand};
use crate::{Diag, Op, Scalar, Side, Status, Uplo};

pub(crate) fn solve<T: Scalar>(
    encoder: Encoder<'_>,
    a: Matrix<'_, T>,
    b: MatrixMut<'_, T>,
) -> Result<Status> {
    solve_with(encoder, Packed::copy_of(encoder, a, Change::NONE)?, b)
}

pub(crate) fn inverse<T: Scalar>(encoder: Encoder<'_>, mut a: MatrixMut<'_, T>) -> Result<Status> {
    let copy = Packed::copy_of(encoder, a.as_matrix(), Change::NONE)?;
    encoder.identity(a.as_matrix_mut())?;
    solve_with(encoder, copy, a)
}

fn solve_with<T: Scalar>(
    encoder: Encoder<'_>,
    mut a: Packed<T>,
    b: MatrixMut<'_, T>,
) -> Result<Status> {
    let mut report = Report::new(encoder, b.shape())?;
    let pivots = lu(&mut report, a.matrix_mut()?)?;
    solve_and_finish(report, a.matrix()?, &pivots, b)
}

pub(crate) fn least_squares<T: Scalar>(
    encoder: Encoder<'_>,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    mut x: MatrixMut<'_, T>,
) -> Result<Status> {
    let mut report = Report::new(encoder, a.shape())?;
    for index in 0..a.shape().batch_count() {
        let (a, b) = (a.into_item(index)?, b.into_item(index)?);
        minimize(&mut report.item(index)?, a, b, x.item_mut(index)?)?;
    }
    report.finish(Meaning::Singular)
}

/// `least_squares` for one matrix.
fn minimize<T: Scalar>(
    report: &mut ItemReport<'_>,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    mut x: MatrixMut<'_, T>,
) -> Result<()> {
    let encoder = report.encoder;
    let is_wide = a.rows() < a.cols();
    let (tall, change) =
        if is_wide { (a.transposed(), Change::CONJUGATE) } else { (a, Change::NONE) };
    let (long, short) = (tall.rows(), tall.cols());
    let (mut qr, mut tau) =
        (Packed::copy_of(encoder, tall, change)?, Packed::zeros(encoder, short)?);
    let mut work = encoder.q.zeros(long.saturating_mul(b.cols()))?;
    let mut work = work.matrix_mut(long, b.cols())?;
    encoder.rearrange(b, work.block_mut(..b.rows(), ..)?, Change::NONE)?;

    report.scan::<T>(qr.matrix()?.into(), Modes::NONE)?;
    if long == short {
        balance_equations(encoder, qr.matrix_mut()?, work.as_matrix_mut())?;
    }
    householder(encoder, qr.matrix_mut()?, tau.view_mut())?;
    let (qr, tau) = (qr.matrix()?, tau.view());
    let r = qr.into_block(..short, ..)?;
    let (no_output, divisors) = (r.into_block(..0, ..0)?, Operand::from(r).diagonal());
    report.conclude_division::<T>(no_output.into(), Modes::NONE, divisors)?;
    check_rank(report, qr)?;

    if !is_wide {
        ormqr(encoder, Side::Left, Op::ConjTrans, qr, tau, work.as_matrix_mut())?;
    }
    let op = if is_wide { Op::ConjTrans } else { Op::NoTrans };
    let top = &mut work.block_mut(..short, ..)?;
    enq_blas::trsm(encoder.q, Side::Left, Uplo::Upper, op, Diag::NonUnit, T::ONE, &r, top)?;
    if is_wide {
        ormqr(encoder, Side::Left, Op::NoTrans, qr, tau, work.as_matrix_mut())?;
    }
    encoder.rearrange(work.block(..a.cols(), ..)?, x.as_matrix_mut(), Change::NONE)?;
    finish_division(report, x, Modes::NONE, Operand::default())?;
    // A row of `B` takes no part in the solution if that row of `A` is zero.
    report.scan::<T>(b.into(), Modes::NONE)
}

/// Scales the equations of a square system to one size. That leaves the solution as it is, and keeps
/// QR from losing the small equations in the rounding errors of the large ones.
fn balance_equations<T: Scalar>(
    encoder: Encoder<'_>,
    a: MatrixMut<'_, T>,
    b: MatrixMut<'_, T>,
) -> Result<()> {
    // The sizes of the rows must not depend on the units of the unknowns.
    let mut sizes = Packed::copy_of(encoder, a.as_matrix(), Change::NONE)?;
    normalize_columns(encoder, sizes.matrix_mut()?, Modes::NONE, None)?;
    let rows = Some(sizes.matrix()?.into_transposed());
    normalize_columns(encoder, a.into_transposed(), Modes::NONE, rows)?;
    normalize_columns(encoder, b.into_transposed(), Modes::NONE, rows)
}
