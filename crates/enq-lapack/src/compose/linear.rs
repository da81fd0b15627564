//! Factorizations for linear equations, and what is solved with them.
//!
//! The host's code for LU and Cholesky gives its own verdict
//! and fills its own output with NaN after a failure, so each of those routines is one command.

use enq_core::{
    AsMatrix, AsMatrixMut, AsView, AsViewMut, Layout, Matrix, MatrixMut, Result, ViewMut,
};

use super::packed::{Change, Packed};
use crate::report::{Meaning, Report};
use crate::step::{Encoder, Modes, Operand, Search, Step};
use crate::{Diag, Lu, Op, Pivots, Scalar, Side, Status, Uplo, small};

pub(crate) fn getrf<T: Scalar>(encoder: Encoder<'_>, a: MatrixMut<'_, T>) -> Result<Lu> {
    let mut report = Report::new(encoder, a.shape())?;
    let pivots = encoder.in_columns(a, |a| lu(&mut report, a))?;
    Ok(Lu::new(pivots, report.finish(Meaning::Singular)?))
}

/// `getrf`, as a part of a routine.
pub(super) fn lu<T: Scalar>(report: &mut Report<'_>, mut a: MatrixMut<'_, T>) -> Result<Pivots> {
    let (encoder, count) = (report.encoder, a.shape().batch_count());
    if let Some(pivots) = small::lu(report, T::TYPE, a.as_matrix_mut().into())? {
        return Ok(pivots);
    }
    let mut pivots = Pivots::valid(encoder.q, a.rows(), a.rows().min(a.cols()), count)?;
    if pivots.is_empty() {
        return Ok(pivots);
    }
    if encoder.is_host() {
        encoder.run::<T, 3>(
            Step::Getrf,
            Modes::NONE,
            [a.into(), pivots.for_getrf(), report.verdicts()],
        )?;
        return Ok(pivots);
    }
    // cuSOLVER takes NaN for 0, and leaves no trace of it in the factors.
    report.scan::<T>(a.as_matrix().into(), Modes::NONE)?;
    #[cfg(any(feature = "cuda", feature = "hip"))]
    let originals = crate::vendor::has_batched_lu(a.shape())
        .then(|| Packed::copy_of(encoder, a.as_matrix(), Change::NONE))
        .transpose()?;
    let info = Operand::from(report.info()?).shared_by(count);
    let operands = [a.as_matrix_mut().into(), pivots.for_getrf(), info];
    encoder.run::<T, 3>(Step::Getrf, Modes::NONE, operands)?;
    #[cfg(any(feature = "cuda", feature = "hip"))]
    if let Some(originals) = originals {
        let operands = [a.as_matrix_mut().into(), pivots.for_getrf(), report.info()?.into()];
        let ty = T::TYPE;
        crate::kernels::repeat_getrf(encoder, ty, operands, originals.matrix()?.into())?;
    }
    report.scan::<T>(a.as_matrix().into(), Modes::NONE)?;
    let modes = Modes { keeps_singular: true, ..Modes::NONE };
    report.conclude::<T>(a.into(), modes, Operand::default()).map(|()| pivots)
}

pub(crate) fn getrs<T: Scalar>(
    encoder: Encoder<'_>,
    op: Op,
    lu: Matrix<'_, T>,
    pivots: &Pivots,
    mut b: MatrixMut<'_, T>,
) -> Result<()> {
    substitute(encoder, op, lu, pivots, b.as_matrix_mut())?;
    nan_if_singular(encoder, lu, b)
}

/// The solves of `getrs`. On a GPU they do not check for a failed factor, so the caller must.
fn substitute<T: Scalar>(
    encoder: Encoder<'_>,
    op: Op,
    lu: Matrix<'_, T>,
    pivots: &Pivots,
    b: MatrixMut<'_, T>,
) -> Result<()> {
    if b.cols() == 0 {
        return Ok(());
    }
    #[cfg(any(feature = "cuda", feature = "hip"))]
    if !encoder.is_host() && crate::vendor::has_batched_solves(b.shape()) {
        let solve = |b: MatrixMut<'_, T>| substitute_batch(encoder, op, lu, pivots, b);
        return encoder.in_columns(b, solve);
    }
    let (pivots, modes) =
        (Operand::from(pivots.view()).shared_by(pivots.batch_count()), Modes { op, ..Modes::NONE });
    encoder.reading_columns(lu, |lu| {
        encoder.in_columns(b, |b| {
            encoder.run::<T, 3>(Step::Getrs, modes, [lu.into(), pivots, b.into()])
        })
    })
}

/// The same by the vendor's batched `trsm`. Its batched `getrs` is slow to exchange rows.
#[cfg(any(feature = "cuda", feature = "hip"))]
fn substitute_batch<T: Scalar>(
    encoder: Encoder<'_>,
    op: Op,
    lu: Matrix<'_, T>,
    pivots: &Pivots,
    mut b: MatrixMut<'_, T>,
) -> Result<()> {
    let permute = |b: MatrixMut<'_, T>, undoes| {
        crate::kernels::permute(encoder, T::TYPE, [b.into(), pivots.view().into()], undoes)
    };
    let mut triangles = [(Uplo::Lower, Diag::Unit), (Uplo::Upper, Diag::NonUnit)];
    match op {
        Op::NoTrans => permute(b.as_matrix_mut(), false)?,
        _ => triangles.reverse(),
    }
    for (uplo, diag) in triangles {
        enq_blas::trsm_batch(encoder.q, Side::Left, uplo, op, diag, T::ONE, &lu, &mut b)?;
    }
    if op == Op::NoTrans { Ok(()) } else { permute(b, true) }
}

/// `getrs` as the end of a routine whose status covers the factors and the solution.
pub(super) fn solve_and_finish<T: Scalar>(
    mut report: Report<'_>,
    lu: Matrix<'_, T>,
    pivots: &Pivots,
    mut b: MatrixMut<'_, T>,
) -> Result<Status> {
    substitute(report.encoder, Op::NoTrans, lu, pivots, b.as_matrix_mut())?;
    finish_division(&mut report, b, Modes::NONE, Operand::from(lu).diagonal())?;
    report.finish(Meaning::Singular)
}

/// Concludes for a result that was divided by `divisors`, and fails it unless it is finite.
///
/// A result that only holds NaN is not filled with NaN: its other columns are right.
pub(super) fn finish_division<T: Scalar>(
    report: &mut Report<'_, impl AsViewMut<i32>>,
    mut result: MatrixMut<'_, T>,
    modes: Modes,
    divisors: Operand<'_>,
) -> Result<()> {
    report.conclude_division::<T>(result.as_matrix_mut().into(), modes, divisors)?;
    report.scan::<T>(result.as_matrix().into(), modes)
}

/// Fills `b` with NaN if a vendor has divided it by an infinity or a zero on the diagonal of
/// `factor`. Any other flaw in a factor reaches the solution by arithmetic.
fn nan_if_singular<T: Scalar>(
    encoder: Encoder<'_>,
    factor: Matrix<'_, T>,
    b: MatrixMut<'_, T>,
) -> Result<()> {
    if encoder.is_host() {
        return Ok(());
    }
    let modes = Modes { search: Search::Divisors, ..Modes::NONE };
    encoder.run::<T, 2>(Step::Conclude, modes, [b.into(), Operand::from(factor).diagonal()])
}

pub(crate) fn getri<T: Scalar>(
    encoder: Encoder<'_>,
    mut lu: MatrixMut<'_, T>,
    pivots: &Pivots,
) -> Result<Status> {
    let report = Report::new(encoder, lu.shape())?;
    let factors = Packed::copy_of(encoder, lu.as_matrix(), Change::NONE)?;
    encoder.identity(lu.as_matrix_mut())?;
    solve_and_finish(report, factors.matrix()?, pivots, lu)
}

pub(crate) fn laswp<T: Scalar>(
    encoder: Encoder<'_>,
    pivots: &Pivots,
    a: MatrixMut<'_, T>,
) -> Result<()> {
    if pivots.is_empty() {
        return Ok(());
    }
    encoder.in_columns(a, |a| {
        encoder.run::<T, 2>(Step::Laswp, Modes::NONE, [a.into(), pivots.view().into()])
    })
}

pub(crate) fn potrf<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
) -> Result<Status> {
    let mut report = Report::new(encoder, a.shape())?;
    let (uplo, a) = triangle_in_columns(uplo, a);
    cholesky(&mut report, uplo, a)?;
    report.finish(Meaning::NotPositiveDefinite)
}

/// A row-major triangle is the other triangle of the column-major transpose. That matrix's Cholesky factor and
/// inverse are the transposes of this one's.
fn triangle_in_columns<T: Scalar>(uplo: Uplo, a: MatrixMut<'_, T>) -> (Uplo, MatrixMut<'_, T>) {
    match (a.layout(), uplo) {
        (Layout::ColMajor, _) => (uplo, a),
        (_, Uplo::Lower) => (Uplo::Upper, a.into_transposed()),
        _ => (Uplo::Lower, a.into_transposed()),
    }
}

/// `potrf`, as a part of a routine.
pub(super) fn cholesky<T: Scalar>(
    report: &mut Report<'_>,
    uplo: Uplo,
    mut a: MatrixMut<'_, T>,
) -> Result<()> {
    let (encoder, count, modes) = (report.encoder, a.shape().batch_count(), Modes::hermitian(uplo));
    if small::cholesky(report, T::TYPE, uplo, a.as_matrix_mut().into())?.is_some() {
        return Ok(());
    }
    if encoder.is_host() || a.rows().min(count) == 0 {
        return encoder.run::<T, 2>(Step::Potrf, modes, [a.into(), report.verdicts()]);
    }
    keeping_other_triangle(encoder, count > 1, uplo, a.as_matrix_mut(), |a| {
        let info = Operand::from(report.info()?).shared_by(count);
        encoder.run::<T, 2>(Step::Potrf, modes, [a.into(), info])
    })?;
    // NaN or an infinity anywhere in a row of the factor reaches that row's diagonal element.
    report.conclude::<T>(a.into(), Modes { search: Search::Roots, ..modes }, Operand::default())
}

pub(crate) fn potrs<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    factor: Matrix<'_, T>,
    b: MatrixMut<'_, T>,
) -> Result<()> {
    if b.rows().min(b.cols()) == 0 {
        return Ok(());
    }
    encoder.reading_columns(factor, |factor| {
        encoder.in_columns(b, |b| divide_by_factor(encoder, uplo, factor, b))
    })
}

/// `potrs` for column-major matrices.
fn divide_by_factor<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    factor: Matrix<'_, T>,
    mut b: MatrixMut<'_, T>,
) -> Result<()> {
    if b.shape().batch_count() <= 1 || encoder.is_host() {
        let operands = [factor.into(), b.as_matrix_mut().into()];
        encoder.run::<T, 2>(Step::Potrs, Modes::uplo(uplo), operands)?;
    } else {
        // The vendors' batched `potrs` takes one right-hand side, and may overwrite the other
        // triangle.
        for op in cholesky_ops(uplo) {
            let (side, diag) = (Side::Left, Diag::NonUnit);
            enq_blas::trsm_batch(encoder.q, side, uplo, op, diag, T::ONE, &factor, &mut b)?;
        }
    }
    nan_if_singular(encoder, factor, b)
}

/// What turns the triangle `uplo` of a Cholesky factor into the `L` and the `Lᴴ` of `A = L·Lᴴ`.
pub(super) fn cholesky_ops(uplo: Uplo) -> [Op; 2] {
    if uplo == Uplo::Lower { [Op::NoTrans, Op::ConjTrans] } else { [Op::ConjTrans, Op::NoTrans] }
}

pub(crate) fn potri<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    factor: MatrixMut<'_, T>,
) -> Result<Status> {
    let (uplo, mut factor) = triangle_in_columns(uplo, factor);
    let mut report = Report::new(encoder, factor.shape())?;
    // The divisors are looked at first, since the inverse replaces them.
    let (no_output, divisors) = (factor.block(..0, ..0)?, Operand::from(factor.as_matrix()));
    report.conclude_division::<T>(no_output.into(), Modes::NONE, divisors.diagonal())?;
    keeping_other_triangle(encoder, true, uplo, factor.as_matrix_mut(), |factor| {
        encoder.run::<T, 1>(Step::Potri, Modes::uplo(uplo), [factor.into()])
    })?;
    finish_division(&mut report, factor, Modes::hermitian(uplo), Operand::default())?;
    report.finish(Meaning::Singular)
}

pub(crate) fn trtrs<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    op: Op,
    diag: Diag,
    a: Matrix<'_, T>,
    mut b: MatrixMut<'_, T>,
) -> Result<Status> {
    let mut report = Report::new(encoder, a.shape())?;
    enq_blas::trsm(encoder.q, Side::Left, uplo, op, diag, T::ONE, &a, &mut b)?;
    let stored = if diag == Diag::Unit { a.into_block(..0, ..0)? } else { a };
    finish_division(&mut report, b, Modes::NONE, Operand::from(stored).diagonal())?;
    report.finish(Meaning::Singular)
}

pub(crate) fn sytrf<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    pivots: ViewMut<'_, i32>,
) -> Result<Status> {
    encoder.in_columns(a, |a| indefinite(encoder, Modes::triangle(uplo), a, pivots))
}

pub(crate) fn hetrf<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    pivots: ViewMut<'_, i32>,
) -> Result<Status> {
    let modes = Modes { hermitian: T::IS_COMPLEX, ..Modes::triangle(uplo) };
    encoder.in_columns(a, |a| indefinite(encoder, modes, a, pivots))
}

fn indefinite<T: Scalar>(
    encoder: Encoder<'_>,
    modes: Modes,
    mut a: MatrixMut<'_, T>,
    mut pivots: ViewMut<'_, i32>,
) -> Result<Status> {
    let mut report = Report::new(encoder, a.shape())?;
    if a.rows() == 0 {
        return report.finish(Meaning::Singular);
    }
    report.scan::<T>(a.as_matrix().into(), modes)?;
    let (mut info, step) =
        (report.info()?, if modes.hermitian { Step::Hetrf } else { Step::Sytrf });
    // No vendor has `hetrf`, so the host does it all.
    let has_step = encoder.is_host() || !modes.hermitian;
    let original = (has_step && !encoder.is_host())
        .then(|| Packed::copy_of(encoder, a.as_matrix(), Change::NONE))
        .transpose()?;
    if has_step {
        let operands = [a.as_matrix_mut().into(), pivots.view_mut().into(), info.view_mut().into()];
        encoder.run::<T, 3>(step, modes, operands)?;
    } else {
        encoder.q.fill(&mut info, 1)?;
    }
    if !encoder.is_host() {
        // After a zero pivot, cuSOLVER's factors are wrong or not finite, and the host makes them again.
        encoder.run::<T, 2>(Step::Scan, modes, [a.as_matrix().into(), info.view_mut().into()])?;
        let original = original.as_ref().map(Packed::matrix).transpose()?;
        let (matrix, exchanges) = (a.as_matrix_mut(), pivots.view_mut());
        crate::indefinite::in_host_task(encoder, modes, original, matrix, exchanges, info)?;
    }
    report.scan::<T>(a.as_matrix().into(), modes)?;
    let modes = Modes { search: Search::Blocks, keeps_singular: true, ..modes };
    report.conclude::<T>(a.into(), modes, pivots.view().into())?;
    report.finish(Meaning::Singular)
}

/// Runs a vendor's function on one triangle. If it `overwrites_other` triangle, that is saved and restored.
fn keeping_other_triangle<T: Scalar>(
    encoder: Encoder<'_>,
    overwrites_other: bool,
    uplo: Uplo,
    mut a: MatrixMut<'_, T>,
    enqueue: impl FnOnce(MatrixMut<'_, T>) -> Result<()>,
) -> Result<()> {
    if !overwrites_other || encoder.is_host() {
        return enqueue(a);
    }
    let kept = Packed::copy_of(encoder, a.as_matrix(), Change::outside(uplo))?;
    enqueue(a.as_matrix_mut())?;
    encoder.rearrange(kept.matrix()?, a, Change::outside(uplo))
}
