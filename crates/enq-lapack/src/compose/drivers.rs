//! Whole problems. Each works on a column-major copy of its matrix.

use enq_core::{AsMatrix, AsMatrixMut, Matrix, MatrixMut, Result, ViewMut};

use super::packed::{Change, Packed};
use super::spectral::tall_svd;
use super::{geqrf, getrf, getrs, ormqr, syevd, trtrs};
use crate::step::Site;
use crate::{Diag, Op, Scalar, Side, Status, Uplo, Vectors};

pub(crate) fn solve<T: Scalar>(
    site: Site<'_>,
    a: Matrix<'_, T>,
    b: MatrixMut<'_, T>,
) -> Result<Status> {
    let mut lu = Packed::copy_of(site, a, Change::NONE)?;
    let (pivots, status) = getrf(site, lu.matrix_mut()?)?.into_parts();
    site.in_columns(b, |b| getrs(site, Op::NoTrans, lu.matrix()?, &pivots, b)).map(|()| status)
}

pub(crate) fn least_squares<T: Scalar>(
    site: Site<'_>,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    x: MatrixMut<'_, T>,
) -> Result<Status> {
    let is_wide = a.rows() < a.cols();
    let (tall, change) =
        if is_wide { (a.transposed(), Change::CONJUGATE) } else { (a, Change::NONE) };
    let (long, short) = (tall.rows(), tall.cols());
    let (mut qr, mut tau) = (Packed::copy_of(site, tall, change)?, Packed::zeros(site, short)?);
    geqrf(site, qr.matrix_mut()?, tau.view_mut())?;

    let mut work = site.q.zeros(long.saturating_mul(b.cols()))?;
    let mut work = enq_core::AsViewMut::matrix_mut(&mut work, long, b.cols())?;
    site.rearrange(b, work.block_mut(..b.rows(), ..)?, Change::NONE)?;
    let (qr, tau) = (qr.matrix()?, tau.view());
    let r = qr.into_block(..short, ..)?;
    if !is_wide {
        ormqr(site, Side::Left, Op::ConjTrans, qr, tau, work.as_matrix_mut())?;
    }
    let op = if is_wide { Op::ConjTrans } else { Op::NoTrans };
    let status = trtrs(site, Uplo::Upper, op, Diag::NonUnit, r, work.block_mut(..short, ..)?)?;
    if is_wide {
        ormqr(site, Side::Left, Op::NoTrans, qr, tau, work.as_matrix_mut())?;
    }
    site.rearrange(work.block(..a.cols(), ..)?, x, Change::NONE).map(|()| status)
}

pub(crate) fn inverse<T: Scalar>(site: Site<'_>, mut a: MatrixMut<'_, T>) -> Result<Status> {
    let mut lu = Packed::copy_of(site, a.as_matrix(), Change::NONE)?;
    let (pivots, status) = getrf(site, lu.matrix_mut()?)?.into_parts();
    site.identity(a.as_matrix_mut())?;
    site.in_columns(a, |a| getrs(site, Op::NoTrans, lu.matrix()?, &pivots, a)).map(|()| status)
}

pub(crate) fn symmetric_eigen<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    a: Matrix<'_, T>,
    values: ViewMut<'_, T::Real>,
    vectors: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    let mut work = Packed::copy_of(site, a, Change::NONE)?;
    let wanted = if vectors.is_some() { Vectors::Yes } else { Vectors::No };
    let status = syevd(site, wanted, uplo, work.matrix_mut()?, values)?;
    vectors.map_or(Ok(()), |to| site.rearrange(work.matrix()?, to, Change::NONE)).map(|()| status)
}

pub(crate) fn svd<T: Scalar>(
    site: Site<'_>,
    a: Matrix<'_, T>,
    s: ViewMut<'_, T::Real>,
    u: Option<MatrixMut<'_, T>>,
    vt: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    if a.rows() >= a.cols() {
        let mut work = Packed::copy_of(site, a, Change::NONE)?;
        return tall_svd(site, work.matrix_mut()?, s, u, vt);
    }
    // A = U·Σ·Vᴴ is Aᵀ = (Vᴴ)ᵀ·Σ·Uᵀ.
    let mut work = Packed::copy_of(site, a.transposed(), Change::NONE)?;
    let (left, right) = (vt.map(MatrixMut::into_transposed), u.map(MatrixMut::into_transposed));
    tall_svd(site, work.matrix_mut()?, s, left, right)
}
