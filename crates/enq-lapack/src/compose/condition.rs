//! Norms, and Hager and Higham's estimate of the norm of an inverse.
//!
//! The estimate climbs towards the column of `A⁻¹` with the largest sum, by solving with `A` and `Aᴴ`
//! in turn. LAPACK decides when to stop, which the host cannot do here without waiting. So the number
//! of solves is fixed, and two starting vectors climb side by side.

use enq_core::{AsView, AsViewMut, Matrix, MatrixMut, Result, View, ViewMut};
use enq_kit::ElementType;

use super::linear::cholesky_ops;
use super::packed::{Change, Packed};
use crate::report::{ItemReport, Report};
use crate::step::{Encoder, Modes, Operand, Phase, Step, epsilon};
use crate::{Diag, Norm, Op, Scalar, Side, Uplo};

/// The phase that follows each solve of a 1-norm estimate.
const HAGER_HIGHAM: &[Phase] =
    &[Phase::Signs, Phase::Peak, Phase::Signs, Phase::Peak, Phase::Signs];
/// The same for a test of the rank, which needs the least singular value. If that is only a rounding
/// error, the first solve finds its vector, and the second its size.
const POWER_METHOD: &[Phase] = &[Phase::Length; 2];

/// A triangle of a matrix, and what is done to it, as one factor of a product.
type Triangle = (Uplo, Op, Diag);

pub(crate) fn lange<T: Scalar>(
    encoder: Encoder<'_>,
    norm: Norm,
    a: Matrix<'_, T>,
    value: ViewMut<'_, T::Real>,
) -> Result<()> {
    largest_sum(encoder, norm, a, Modes::NONE, value)
}

pub(crate) fn lansy<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    a: Matrix<'_, T>,
    value: ViewMut<'_, T::Real>,
) -> Result<()> {
    largest_sum(encoder, Norm::One, a, Modes::hermitian(uplo), value)
}

fn largest_sum<T: Scalar>(
    encoder: Encoder<'_>,
    norm: Norm,
    a: Matrix<'_, T>,
    modes: Modes,
    mut value: ViewMut<'_, T::Real>,
) -> Result<()> {
    encoder.q.fill(&mut value, <T::Real>::ZERO)?;
    let [least, greatest] = modes.band;
    let negated = |limit: i8| if matches!(limit, i8::MIN | i8::MAX) { !limit } else { -limit };
    let (a, band) = match norm {
        Norm::One => (a, modes.band),
        Norm::Infinity => (a.into_transposed(), [negated(greatest), negated(least)]),
    };
    encoder.run::<T, 2>(Step::Norm, Modes { band, ..modes }, [a.into(), value.into()])
}

pub(crate) fn gecon<T: Scalar>(
    encoder: Encoder<'_>,
    norm: Norm,
    lu: Matrix<'_, T>,
    a_norm: View<'_, T::Real>,
    rcond: ViewMut<'_, T::Real>,
) -> Result<()> {
    // The row exchanges only reorder the columns of the inverse, which changes neither norm.
    let factors =
        [(Uplo::Lower, Op::NoTrans, Diag::Unit), (Uplo::Upper, Op::NoTrans, Diag::NonUnit)];
    reciprocal_condition(encoder, norm, (lu, Modes::NONE), &factors, a_norm, rcond)
}

pub(crate) fn pocon<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    factor: Matrix<'_, T>,
    a_norm: View<'_, T::Real>,
    rcond: ViewMut<'_, T::Real>,
) -> Result<()> {
    let factors = cholesky_ops(uplo).map(|op| (uplo, op, Diag::NonUnit));
    reciprocal_condition(
        encoder,
        Norm::One,
        (factor, Modes::triangle(uplo)),
        &factors,
        a_norm,
        rcond,
    )
}

pub(crate) fn trcon<T: Scalar>(
    encoder: Encoder<'_>,
    norm: Norm,
    uplo: Uplo,
    diag: Diag,
    a: Matrix<'_, T>,
    rcond: ViewMut<'_, T::Real>,
) -> Result<()> {
    let strict = if uplo == Uplo::Lower { [1, i8::MAX] } else { [i8::MIN, -1] };
    let modes = match diag {
        Diag::Unit => Modes { band: strict, unit: true, ..Modes::NONE },
        _ => Modes::triangle(uplo),
    };
    let mut a_norm = Packed::new(encoder, 1, 1, 1)?;
    largest_sum(encoder, norm, a, modes, a_norm.view_mut())?;
    reciprocal_condition(
        encoder,
        norm,
        (a, modes),
        &[(uplo, Op::NoTrans, diag)],
        a_norm.view(),
        rcond,
    )
}

/// Estimates the reciprocal condition number of the product of `factors`. Together they fill the band of
/// `stored`.
fn reciprocal_condition<T: Scalar>(
    encoder: Encoder<'_>,
    norm: Norm,
    (stored, band): (Matrix<'_, T>, Modes),
    factors: &[Triangle],
    a_norm: View<'_, T::Real>,
    mut rcond: ViewMut<'_, T::Real>,
) -> Result<()> {
    if stored.rows() == 0 {
        return encoder.q.fill(&mut rcond, <T::Real>::ONE);
    }
    let mut report = Report::of_input::<T>(encoder, stored.into(), band)?;
    let estimate =
        Estimate { encoder, stored, factors, norm, a_norm: Some(a_norm), phases: HAGER_HIGHAM };
    estimate.enqueue(rcond.view_mut(), 0.0, Operand::default())?;
    report.fill_with_nan::<T::Real>(rcond.into())
}

/// Fails the verdict if the columns of the tall matrix that `geqrf` turned into `qr` depend on each
/// other but for rounding. The columns' lengths do not matter.
pub(super) fn check_rank<T: Scalar>(report: &mut ItemReport<'_>, qr: Matrix<'_, T>) -> Result<()> {
    let (encoder, n) = (report.encoder, qr.cols());
    if n < 2 {
        return Ok(());
    }
    let tolerance = rank_tolerance(qr.rows(), T::TYPE);
    let mut r = Packed::copy_of(encoder, qr.into_block(..n, ..)?, Change::NONE)?;
    normalize_columns(encoder, r.matrix_mut()?, Modes::triangle(Uplo::Upper), None)?;
    let (below, mut reals) = (qr.into_block(n.., ..)?, Packed::<T::Real>::new(encoder, n, 1, 1)?);
    let operands = [r.matrix_mut()?.into(), below.into(), reals.view_mut().into()];
    encoder.run::<T, 3>(Step::Weigh, Modes { tolerance, ..Modes::NONE }, operands)?;

    let (stored, factors) = (r.matrix()?, &[(Uplo::Upper, Op::NoTrans, Diag::NonUnit)]);
    let estimate =
        Estimate { encoder, stored, factors, norm: Norm::One, a_norm: None, phases: POWER_METHOD };
    estimate.enqueue(reals.view_mut().into_slice(..1)?, tolerance, report.verdicts())
}

/// The most that rounding leaves of a column of so many `rows` that depends on others, if its length is 1.
pub(crate) fn rank_tolerance(rows: usize, ty: ElementType) -> f32 {
    // The errors of long sums mostly cancel, but those of equal terms add up, for as many terms as a product
    // takes in a row.
    let rows = rows as f64;
    ((8.0 + rows.sqrt() + rows.min(512.0) / 4.0) * epsilon(ty)) as f32
}

/// See [`Step::Normalize`].
pub(super) fn normalize_columns<T: Scalar>(
    encoder: Encoder<'_>,
    a: MatrixMut<'_, T>,
    band: Modes,
    measured: Option<Matrix<'_, T>>,
) -> Result<()> {
    let measured = measured.map(Operand::from).unwrap_or_default();
    encoder.run::<T, 2>(Step::Normalize, band, [a.into(), measured])
}

/// An estimate of `1 / (‖A‖·‖A⁻¹‖)`, where `A` is the product of `factors`.
struct Estimate<'a, T: Scalar> {
    encoder: Encoder<'a>,
    stored: Matrix<'a, T>,
    factors: &'a [Triangle],
    norm: Norm,
    /// The norm of `A`. If it is `None`, the norm counts as 1.
    a_norm: Option<View<'a, T::Real>>,
    phases: &'a [Phase],
}

impl<T: Scalar> Estimate<'_, T> {
    /// Also fails `verdicts`, if there are any, for a result of at most `tolerance`.
    fn enqueue(
        &self,
        mut rcond: ViewMut<'_, T::Real>,
        tolerance: f32,
        mut verdicts: Operand<'_>,
    ) -> Result<()> {
        let mut x = Packed::<T>::new(self.encoder, self.stored.rows(), 2, 1)?;
        for (solves, &phase) in [Phase::Start].iter().chain(self.phases).enumerate() {
            if phase != Phase::Start {
                // The infinity norm of a matrix is the 1-norm of its adjoint.
                let is_adjoint = solves.is_multiple_of(2) == (self.norm == Norm::One);
                self.solve(is_adjoint, x.matrix_mut()?)?;
            }
            let is_last = solves == self.phases.len();
            let operands = [
                x.matrix_mut()?.into(),
                rcond.view_mut().into(),
                self.a_norm.as_ref().map(|norm| Operand::from(norm.view())).unwrap_or_default(),
                if is_last { std::mem::take(&mut verdicts) } else { Operand::default() },
            ];
            let modes = Modes { phase, is_last, tolerance, ..Modes::NONE };
            self.encoder.run::<T, 4>(Step::Estimate, modes, operands)?;
        }
        Ok(())
    }

    fn solve(&self, is_adjoint: bool, mut x: MatrixMut<'_, T>) -> Result<()> {
        let mut by = |&(uplo, op, diag): &Triangle| {
            let op = if (op == Op::NoTrans) == is_adjoint { Op::ConjTrans } else { Op::NoTrans };
            enq_blas::trsm(self.encoder.q, Side::Left, uplo, op, diag, T::ONE, &self.stored, &mut x)
        };
        match is_adjoint {
            false => self.factors.iter().try_for_each(&mut by),
            true => self.factors.iter().rev().try_for_each(&mut by),
        }
    }
}
