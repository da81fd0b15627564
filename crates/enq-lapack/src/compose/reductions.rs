//! The reductions to tridiagonal and bidiagonal form.

use enq_core::{AsMatrix, AsMatrixMut, AsViewMut, MatrixMut, Result, ViewMut};

use super::packed::{Change, Packed};
use super::range::{Plan, in_range};
#[cfg(feature = "gpu")]
use super::{small_spectra::reduction, spectral::dims_of};
use crate::report::Report;
use crate::routines::Steps;
use crate::step::{Encoder, Modes, Operand, Step};
use crate::{Scalar, Uplo};
#[cfg(feature = "gpu")]
use crate::{kernels::spectra, step::Job};

pub(crate) fn sytrd<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    mut a: MatrixMut<'_, T>,
    mut d: ViewMut<'_, T::Real>,
    mut e: ViewMut<'_, T::Real>,
    mut tau: ViewMut<'_, T>,
) -> Result<()> {
    let modes = Modes::hermitian(uplo);
    #[cfg(feature = "gpu")]
    if let Some(launch) = reduction(encoder, (Step::Sytrd, modes), T::TYPE, dims_of(Some(&a))) {
        let operands = &mut [a.into(), d.into(), e.into(), tau.into()].into_iter();
        return spectra::reduce(encoder, launch, Job::args(Step::Sytrd, T::TYPE, modes, operands));
    }
    encoder.require(&Steps::of(&[Step::Sytrd]), T::TYPE)?;
    let mut report = Report::of_input::<T>(encoder, a.as_matrix().into(), modes)?;
    let mut scaling = in_range(encoder, Plan::tridiagonal(uplo), a.as_matrix_mut(), |a| {
        #[cfg(any(feature = "cuda", feature = "hip"))]
        if !encoder.is_host() {
            let reals = [d.view_mut(), e.view_mut()];
            return super::tridiagonal::reduce(encoder, uplo, a, reals, tau.view_mut());
        }
        let operands = [a.into(), d.view_mut().into(), e.view_mut().into(), tau.view_mut().into()];
        encoder.run::<T, 4>(Step::Sytrd, modes, operands)
    })?;
    for mut reals in [d.view_mut(), e.view_mut()] {
        scaling.undo::<T::Real>(reals.view_mut().into())?;
        report.fill_with_nan::<T::Real>(reals.into())?;
    }
    report.fill_with_nan::<T>(tau.into())?;
    report.conclude::<T>(a.into(), modes, Operand::default())
}

pub(crate) fn gebrd<T: Scalar>(
    encoder: Encoder<'_>,
    mut a: MatrixMut<'_, T>,
    mut d: ViewMut<'_, T::Real>,
    mut e: ViewMut<'_, T::Real>,
    mut tauq: ViewMut<'_, T>,
    mut taup: ViewMut<'_, T>,
) -> Result<()> {
    let is_wide = a.rows() < a.cols();
    let (left, mut right) = match is_wide {
        true => (taup.view_mut(), tauq.view_mut()),
        false => (tauq.view_mut(), taup.view_mut()),
    };
    #[cfg(feature = "gpu")]
    {
        let tall = if is_wide { a.transposed() } else { a.as_matrix() };
        if let Some(launch) =
            reduction(encoder, (Step::Gebrd, Modes::NONE), T::TYPE, dims_of(Some(&tall)))
        {
            let reduce = |a: MatrixMut<'_, T>| {
                let operands =
                    &mut [a.into(), d.into(), e.into(), left.into(), right.into()].into_iter();
                spectra::reduce(
                    encoder,
                    launch,
                    Job::args(Step::Gebrd, T::TYPE, Modes::NONE, operands),
                )
            };
            return as_tall(encoder, a, reduce);
        }
    }
    encoder.require(&Steps::of(&[Step::Gebrd]), T::TYPE)?;
    let mut report = Report::of_input::<T>(encoder, a.as_matrix().into(), Modes::NONE)?;
    // The last scalar factor belongs to no reflector.
    encoder.q.fill(&mut right, T::ZERO)?;
    let reduce = |a: MatrixMut<'_, T>| {
        let mut scaling = in_range(encoder, Plan::BIDIAGONAL, a, |a| {
            with_spare(encoder, e.view_mut(), |e| {
                let operands = [a.into(), d.view_mut().into(), e.into(), left.into(), right.into()];
                encoder.run::<T, 5>(Step::Gebrd, Modes::NONE, operands)
            })
        })?;
        [d.view_mut(), e.view_mut()]
            .into_iter()
            .try_for_each(|it| scaling.undo::<T::Real>(it.into()))
    };
    as_tall(encoder, a.as_matrix_mut(), reduce)?;
    [d.into(), e.into()]
        .into_iter()
        .try_for_each(|reals| report.fill_with_nan::<T::Real>(reals))?;
    [a.into(), tauq.into(), taup.into()]
        .into_iter()
        .try_for_each(|out| report.fill_with_nan::<T>(out))
}

/// Calls `reduce` with `a`, or if that is wide with its adjoint, which is then copied back.
fn as_tall<T: Scalar>(
    encoder: Encoder<'_>,
    a: MatrixMut<'_, T>,
    reduce: impl FnOnce(MatrixMut<'_, T>) -> Result<()>,
) -> Result<()> {
    if a.rows() < a.cols() {
        encoder.on_copy(a.into_transposed(), Change::CONJUGATE, reduce)
    } else {
        reduce(a)
    }
}

/// Calls `enqueue` with a temporary that is one element longer than `to`, because a vendor may write
/// that far. Then copies the rest to `to`.
fn with_spare<T: Scalar>(
    encoder: Encoder<'_>,
    mut to: ViewMut<'_, T>,
    enqueue: impl FnOnce(ViewMut<'_, T>) -> Result<()>,
) -> Result<()> {
    let mut longer = Packed::zeros(encoder, to.len() + 1)?;
    enqueue(longer.view_mut())?;
    encoder.q.copy(&longer.view().into_slice(..to.len())?, &mut to)
}
