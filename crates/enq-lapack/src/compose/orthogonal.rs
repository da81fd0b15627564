//! QR, and the routines that become QR once their matrix is shifted, flipped or transposed.
//!
//! Flipping reverses both rows and columns. It turns QL into QR, and RQ into the adjoint of QR.

use enq_core::{
    AsMatrix, AsMatrixMut, AsView, AsViewMut, Matrix, MatrixMut, Result, View, ViewMut,
};

use super::packed::{Change, Packed};
use super::range::{Plan, in_range};
use crate::report::Report;
use crate::step::{Encoder, Modes, Operand, Step};
use crate::{Factor, Op, Scalar, Side, Uplo};

pub(crate) fn geqrf<T: Scalar>(
    encoder: Encoder<'_>,
    mut a: MatrixMut<'_, T>,
    mut tau: ViewMut<'_, T>,
) -> Result<()> {
    let count = a.shape().batch_count();
    let mut report = Report::of_input::<T>(encoder, a.as_matrix().into(), Modes::NONE)?;
    encoder.in_columns(a.as_matrix_mut(), |a| householder(encoder, a, tau.view_mut()))?;
    report.fill_with_nan::<T>(a.into())?;
    report.fill_with_nan::<T>(Operand::from(tau).shared_by(count))
}

/// `geqrf`, for a caller that has looked for NaN and infinities in `a`.
pub(super) fn householder<T: Scalar>(
    encoder: Encoder<'_>,
    a: MatrixMut<'_, T>,
    tau: ViewMut<'_, T>,
) -> Result<()> {
    let count = a.shape().batch_count();
    let tau = Operand::from(tau).shared_by(count);
    let factor =
        |a: MatrixMut<'_, T>| encoder.run::<T, 2>(Step::Geqrf, Modes::NONE, [a.into(), tau]);
    in_range(encoder, Plan::COLUMNS, a, factor).map(drop)
}

pub(crate) fn orgqr<T: Scalar>(
    encoder: Encoder<'_>,
    a: MatrixMut<'_, T>,
    tau: View<'_, T>,
) -> Result<()> {
    if tau.is_empty() {
        return encoder.identity(a);
    }
    let count = a.shape().batch_count();
    let mut own = encoder
        .writes_reflectors()?
        .then(|| Packed::column(encoder, tau, Change::NONE))
        .transpose()?;
    let tau = own.as_mut().map_or(tau.into(), |own| Operand::from(own.view_mut()));
    encoder.in_columns(a, |a| {
        encoder.run::<T, 2>(Step::Orgqr, Modes::NONE, [a.into(), tau.shared_by(count)])
    })
}

pub(crate) fn ormqr<T: Scalar>(
    encoder: Encoder<'_>,
    side: Side,
    op: Op,
    qr: Matrix<'_, T>,
    tau: View<'_, T>,
    c: MatrixMut<'_, T>,
) -> Result<()> {
    if tau.is_empty() || c.rows() == 0 || c.cols() == 0 {
        return Ok(());
    }
    let (count, modes) = (qr.shape().batch_count(), Modes { side, op, ..Modes::NONE });
    let qr = qr.into_block(.., ..tau.len() / count.max(1))?;
    encoder.in_columns(c, |c| {
        let multiply = |qr: Operand<'_>, tau: Operand<'_>| {
            encoder.run::<T, 3>(Step::Ormqr, modes, [qr, tau.shared_by(count), c.into()])
        };
        if !encoder.writes_reflectors()? {
            return encoder.reading_columns(qr, |qr| multiply(qr.into(), tau.into()));
        }
        let mut qr = Packed::copy_of(encoder, qr, Change::NONE)?;
        let mut tau = Packed::column(encoder, tau, Change::NONE)?;
        multiply(qr.matrix_mut()?.into(), tau.view_mut().into())
    })
}

pub(crate) fn gerqf<T: Scalar>(
    encoder: Encoder<'_>,
    a: MatrixMut<'_, T>,
    tau: ViewMut<'_, T>,
) -> Result<()> {
    let count = tau.len();
    let mut reversed = Packed::zeros(encoder, count)?;
    let change = Change::FLIP_AND_CONJUGATE;
    encoder.on_copy(a.into_transposed(), change, |a| geqrf(encoder, a, reversed.view_mut()))?;
    encoder.rearrange(reversed.matrix()?, tau.into_matrix(count, 1)?, Change::FLIP)
}

pub(crate) fn ormrq<T: Scalar>(
    encoder: Encoder<'_>,
    side: Side,
    op: Op,
    rq: Matrix<'_, T>,
    tau: View<'_, T>,
    c: MatrixMut<'_, T>,
) -> Result<()> {
    let reflectors = rq.into_block(rq.rows() - tau.len().., ..)?.into_transposed();
    let qr = Packed::copy_of(encoder, reflectors, Change::FLIP_AND_CONJUGATE)?;
    let op = if op == Op::NoTrans { Op::ConjTrans } else { Op::NoTrans };
    reflect_flipped(encoder, side, op, &qr, tau, c)
}

pub(crate) fn ormtr<T: Scalar>(
    encoder: Encoder<'_>,
    side: Side,
    uplo: Uplo,
    op: Op,
    a: Matrix<'_, T>,
    tau: View<'_, T>,
    c: MatrixMut<'_, T>,
) -> Result<()> {
    let Some(count) = a.rows().checked_sub(1) else { return Ok(()) };
    let changed = if uplo == Uplo::Lower { 1..count + 1 } else { 0..count };
    let c =
        if side == Side::Left { c.into_block(changed, ..)? } else { c.into_block(.., changed)? };
    if uplo == Uplo::Lower {
        return ormqr(encoder, side, op, a.into_block(1.., ..count)?, tau, c);
    }
    let qr = Packed::copy_of(encoder, a.into_block(..count, 1..)?, Change::FLIP)?;
    reflect_flipped(encoder, side, op, &qr, tau, c)
}

/// Applies reflectors that are stored flipped. `tau` and `c` are in their usual order.
fn reflect_flipped<T: Scalar>(
    encoder: Encoder<'_>,
    side: Side,
    op: Op,
    qr: &Packed<T>,
    tau: View<'_, T>,
    c: MatrixMut<'_, T>,
) -> Result<()> {
    let tau = Packed::column(encoder, tau, Change::FLIP)?;
    encoder.on_copy(c, Change::FLIP, |c| ormqr(encoder, side, op, qr.matrix()?, tau.view(), c))
}

pub(crate) fn orgtr<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    tau: View<'_, T>,
) -> Result<()> {
    if uplo == Uplo::Lower {
        return generate_shifted(encoder, a, tau);
    }
    let tau = Packed::column(encoder, tau, Change::FLIP)?;
    encoder.on_copy(a, Change::FLIP, |a| generate_shifted(encoder, a, tau.view()))
}

pub(crate) fn orgbr<T: Scalar>(
    encoder: Encoder<'_>,
    factor: Factor,
    k: usize,
    a: MatrixMut<'_, T>,
    tau: View<'_, T>,
) -> Result<()> {
    let generate = |is_shifted, a: MatrixMut<'_, T>| match is_shifted {
        true => generate_shifted(encoder, a, tau.slice(..tau.len().saturating_sub(1))?),
        false => orgqr(encoder, a, tau),
    };
    match factor {
        Factor::Q => generate(a.rows() < k, a),
        Factor::P => {
            encoder.on_copy(a.into_transposed(), Change::CONJUGATE, |a| generate(a.rows() <= k, a))
        }
    }
}

/// `orgqr` for a square matrix whose reflectors start one row below the diagonal.
fn generate_shifted<T: Scalar>(
    encoder: Encoder<'_>,
    mut a: MatrixMut<'_, T>,
    tau: View<'_, T>,
) -> Result<()> {
    let Some(count) = a.rows().checked_sub(1) else { return Ok(()) };
    let mut inner = Packed::copy_of(encoder, a.block(1.., ..count)?, Change::NONE)?;
    orgqr(encoder, inner.matrix_mut()?, tau)?;
    encoder.identity(a.as_matrix_mut())?;
    encoder.rearrange(inner.matrix()?, a.into_block(1.., 1..)?, Change::NONE)
}
