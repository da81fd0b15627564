//! Factorizations for linear equations, and what is solved with them.

use enq_core::{AsMatrix, AsMatrixMut, AsView, AsViewMut, Matrix, MatrixMut, Result, ViewMut};

use super::packed::{Change, Packed};
use super::range::{Plan, in_range};
use crate::report::{Meaning, Report};
use crate::step::{Modes, Operand, Site, Step};
use crate::{Diag, Lu, Op, Pivots, Scalar, Side, Status, Uplo};

pub(crate) fn getrf<T: Scalar>(site: Site<'_>, a: MatrixMut<'_, T>) -> Result<Lu> {
    let count = a.shape().batch_count();
    let mut report = Report::new(site, a.shape())?;
    let mut pivots = Pivots::valid(site.q, a.rows(), a.rows().min(a.cols()), count)?;
    #[cfg(any(feature = "cuda", feature = "hip"))]
    if crate::gpu::has_own_lu(site, a.shape()) {
        let ty = crate::step::Type::of::<T>();
        crate::gpu::kernels::lu(site, ty, a.into(), pivots.for_getrf(), report.result())?;
        return Ok(Lu::new(pivots, report.finish(Meaning::Singular)?));
    }
    let exchanges = Operand::from(pivots.for_getrf().view_mut()).shared_by(count);
    in_range(site, T::IS_COMPLEX && count > 1, Plan::COLUMNS, a, |a| {
        site.run::<T, 3>(Step::Getrf, Modes::NONE, [a.into(), exchanges, report.info()])
    })?;
    Ok(Lu::new(pivots, report.finish(Meaning::Singular)?))
}

pub(crate) fn getrs<T: Scalar>(
    site: Site<'_>,
    op: Op,
    lu: Matrix<'_, T>,
    pivots: &Pivots,
    b: MatrixMut<'_, T>,
) -> Result<()> {
    if b.cols() == 0 {
        return Ok(());
    }
    let pivots = Operand::from(pivots.view()).shared_by(pivots.batch_count());
    site.run::<T, 3>(Step::Getrs, Modes { op, ..Modes::NONE }, [lu.into(), pivots, b.into()])
}

pub(crate) fn getri<T: Scalar>(
    site: Site<'_>,
    mut lu: MatrixMut<'_, T>,
    pivots: &Pivots,
) -> Result<Status> {
    let factors = Packed::copy_of(site, lu.as_matrix(), Change::NONE)?;
    site.identity(lu.as_matrix_mut())?;
    getrs(site, Op::NoTrans, factors.matrix()?, pivots, lu)?;
    Report::of_zeros(site, factors.matrix()?)?.finish(Meaning::Singular)
}

pub(crate) fn laswp<T: Scalar>(site: Site<'_>, pivots: &Pivots, a: MatrixMut<'_, T>) -> Result<()> {
    if pivots.is_empty() {
        return Ok(());
    }
    site.run::<T, 2>(Step::Laswp, Modes::NONE, [a.into(), pivots.view().into()])
}

pub(crate) fn potrf<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    mut a: MatrixMut<'_, T>,
) -> Result<Status> {
    let mut report = Report::new(site, a.shape())?;
    #[cfg(any(feature = "cuda", feature = "hip"))]
    if crate::gpu::has_own_cholesky(site, a.shape()) {
        crate::gpu::kernels::cholesky(
            site,
            crate::step::Type::of::<T>(),
            uplo,
            a.into(),
            report.result(),
        )?;
        return report.finish(Meaning::NotPositiveDefinite);
    }
    let is_batch = a.shape().batch_count() > 1;
    keeping_other_triangle(site, is_batch, uplo, a.as_matrix_mut(), |a| {
        site.run::<T, 2>(Step::Potrf, Modes::uplo(uplo), [a.into(), report.info()])
    })?;
    report.add_nan::<T>(Operand::from(a.as_matrix()).diagonal())?;
    report.finish(Meaning::NotPositiveDefinite)
}

pub(crate) fn potrs<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    factor: Matrix<'_, T>,
    mut b: MatrixMut<'_, T>,
) -> Result<()> {
    if b.cols() == 0 {
        return Ok(());
    }
    if b.shape().batch_count() <= 1 || site.q.device().has_host_memory() {
        return site.run::<T, 2>(Step::Potrs, Modes::uplo(uplo), [factor.into(), b.into()]);
    }
    // The vendors' batched `potrs` takes one right-hand side, and may overwrite the other triangle.
    let ops = [Op::NoTrans, Op::ConjTrans, Op::NoTrans];
    ops[usize::from(uplo == Uplo::Upper)..][..2].iter().try_for_each(|&op| {
        enq_blas::trsm_batch(site.q, Side::Left, uplo, op, Diag::NonUnit, T::ONE, &factor, &mut b)
    })
}

pub(crate) fn potri<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    factor: MatrixMut<'_, T>,
) -> Result<Status> {
    let report = Report::of_zeros(site, factor.as_matrix())?;
    keeping_other_triangle(site, true, uplo, factor, |factor| {
        site.run::<T, 1>(Step::Potri, Modes::uplo(uplo), [factor.into()])
    })?;
    report.finish(Meaning::Singular)
}

pub(crate) fn trtrs<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    op: Op,
    diag: Diag,
    a: Matrix<'_, T>,
    mut b: MatrixMut<'_, T>,
) -> Result<Status> {
    enq_blas::trsm(site.q, Side::Left, uplo, op, diag, T::ONE, &a, &mut b)?;
    let stored = if diag == Diag::Unit { a.into_block(..0, ..0)? } else { a };
    Report::of_zeros(site, stored)?.finish(Meaning::Singular)
}

pub(crate) fn sytrf<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    mut a: MatrixMut<'_, T>,
    mut pivots: ViewMut<'_, i32>,
) -> Result<Status> {
    let mut report = Report::new(site, a.shape())?;
    let operands = [a.as_matrix_mut().into(), pivots.view_mut().into(), report.info()];
    site.run::<T, 3>(Step::Sytrf, Modes::uplo(uplo), operands)?;
    report.add_zero_block(a.as_matrix(), pivots.view())?;
    report.finish(Meaning::Singular)
}

pub(crate) fn hetrf<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    pivots: ViewMut<'_, i32>,
) -> Result<Status> {
    if !T::IS_COMPLEX {
        return sytrf(site, uplo, a, pivots);
    }
    let mut report = Report::new(site, a.shape())?;
    if site.q.device().has_host_memory() {
        site.run::<T, 3>(Step::Hetrf, Modes::uplo(uplo), [a.into(), pivots.into(), report.info()])?;
    } else if a.rows() > 0 {
        crate::indefinite::hetrf_in_host_task(site, uplo, a, pivots, report.result())?;
    }
    report.finish(Meaning::Singular)
}

/// For a vendor's function that, if `scribbles`, works in the triangle that is not its own.
pub(super) fn keeping_other_triangle<T: Scalar>(
    site: Site<'_>,
    scribbles: bool,
    uplo: Uplo,
    mut a: MatrixMut<'_, T>,
    enqueue: impl FnOnce(MatrixMut<'_, T>) -> Result<()>,
) -> Result<()> {
    if !scribbles || site.q.device().has_host_memory() {
        return enqueue(a);
    }
    let kept = Packed::copy_of(site, a.as_matrix(), Change::outside(uplo))?;
    enqueue(a.as_matrix_mut())?;
    site.rearrange(kept.matrix()?, a, Change::outside(uplo))
}
