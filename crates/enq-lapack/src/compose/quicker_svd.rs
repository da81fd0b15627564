//! An SVD by one of a vendor's newer solvers. Only its vectors show whether it is right, so it always finds both sets.

use enq_core::{
    AsMatrix, AsMatrixMut, AsViewMut, Matrix, MatrixMut, PinnedBuffer, Result, ViewMut,
};

use super::packed::{Change, Packed};
use super::range::{Plan, in_range};
use super::retry::Retry;
use super::spectral::shared;
use crate::Scalar;
use crate::report::Report;
use crate::step::{Modes, Operand, Step};

/// `step` is `Gesvdj` or `Gesvdp`. The matrices are not wide or empty, and `U` and `Vᴴ` are column-major. The
/// outcome is left in the report's `info`.
pub(super) fn enqueue<T: Scalar>(
    report: &mut Report<'_>,
    step: Step,
    a: Matrix<'_, T>,
    mut s: ViewMut<'_, T::Real>,
    [u, vt]: [Option<MatrixMut<'_, T>>; 2],
) -> Result<()> {
    let (encoder, (m, n), count) = (report.encoder, (a.rows(), a.cols()), a.shape().batch_count());
    // These solvers write between the columns of `U`, so they get one with no gaps.
    let mut own_u = Packed::new(encoder, m, u.as_ref().map_or(n, MatrixMut::cols), count)?;
    let mut own_vt = Packed::new(encoder, n, n, if vt.is_none() { count } else { 0 })?;
    let mut v = Packed::new(encoder, n, n, count)?;
    let (wanted_u, mut u) = (u, own_u.matrix_mut()?);
    let mut vt = vt.map_or_else(|| own_vt.matrix_mut(), Ok)?;
    let mut work = Packed::copy_of(encoder, a, Change::NONE)?;
    let retry = Retry::of_svd(encoder, a, &work)?;
    let mut perturbations = PinnedBuffer::<f64>::zeros(encoder.q.device(), count)?;
    let mut scaling = in_range(encoder, Plan::DESTROYED, work.matrix_mut()?, |work| {
        let kept = (step == Step::Gesvdp)
            .then(|| Packed::copy_of(encoder, work.as_matrix(), Change::NONE));
        let mut run = |step, a: MatrixMut<'_, T>, right: MatrixMut<'_, T>| {
            let (values, left) = (shared(s.view_mut(), count), Operand::from(u.as_matrix_mut()));
            let operands =
                [a.into(), values, left, right.into(), shared(perturbations.view_mut(), count)];
            encoder.run::<T, 5>(step, Modes::NONE, operands)
        };
        run(step, work, v.matrix_mut()?)?;
        encoder.rearrange(v.matrix()?.into_transposed(), vt.as_matrix_mut(), Change::CONJUGATE)?;
        kept.map_or(Ok(()), |kept| {
            run(Step::GesvdIfPerturbed, kept?.matrix_mut()?, vt.as_matrix_mut())
        })
    })?;
    scaling.undo::<T::Real>(shared(s.view_mut(), count))?;
    encoder.q.fill(&mut report.info()?, 0)?;
    retry.with_vectors(u.as_matrix(), vt.as_matrix())?.enqueue(
        report.info()?,
        s,
        [Some(u.as_matrix_mut()), Some(vt)],
    )?;
    wanted_u.map_or(Ok(()), |to| encoder.rearrange(u.into_shared(), to, Change::NONE))
}
