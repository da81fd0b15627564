//! Eigenvalues and singular values. A wide matrix is decomposed as its transpose or its adjoint.
//!
//! A decomposition that is not [small](Small) works on a copy, so that the matrix is still there if a vendor's
//! result has to be computed again.

use enq_core::{
    AsMatrix, AsMatrixMut, AsView, AsViewMut, Element, Matrix, MatrixMut, Result, ViewMut,
};

use super::linear::{cholesky, cholesky_ops};
use super::packed::{Change, Packed};
use super::range::{Plan, in_range};
#[cfg(any(feature = "cuda", feature = "hip"))]
use super::retry::Retry;
use super::small_spectra::Small;
use crate::report::{Meaning, Report};
use crate::routines::Steps;
use crate::step::{Dims, Direction, Encoder, Modes, Operand, Search, Step};
use crate::{Diag, Problem, Scalar, Side, Status, Uplo, Vectors};

pub(crate) fn symmetric_eigen<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    a: Matrix<'_, T>,
    values: ViewMut<'_, T::Real>,
    vectors: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    let mut report = Report::new(encoder, a.shape())?;
    eigen(&mut report, uplo, a, values, vectors)?;
    report.finish(Meaning::NoConvergence)
}

pub(crate) fn syevd<T: Scalar>(
    encoder: Encoder<'_>,
    vectors: Vectors,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    w: ViewMut<'_, T::Real>,
) -> Result<Status> {
    if vectors == Vectors::No {
        return symmetric_eigen(encoder, uplo, a.into_shared(), w, None);
    }
    let (mut report, dims) = (Report::new(encoder, a.shape())?, dims_of(Some(&a)));
    match Small::of(
        encoder,
        (Step::Syevd, Modes::uplo(uplo)),
        T::TYPE,
        [dims, dims, Dims::default()],
    ) {
        Some(small) => {
            small.enqueue::<T>(&mut report, Operand::default(), w, [a.into(), Operand::default()])
        }
        None => {
            let found = large_eigen(&mut report, true, uplo, a.as_matrix(), w)?;
            encoder.rearrange(found.matrix()?, a, Change::NONE)
        }
    }?;
    report.finish(Meaning::NoConvergence)
}

/// With `B = L·Lᴴ`, each problem is a standard one of `L⁻¹·A·L⁻ᴴ` or of `Lᴴ·A·L`.
pub(crate) fn sygvd<T: Scalar>(
    encoder: Encoder<'_>,
    problem: Problem,
    vectors: Vectors,
    uplo: Uplo,
    mut a: MatrixMut<'_, T>,
    mut b: MatrixMut<'_, T>,
    w: ViewMut<'_, T::Real>,
) -> Result<Status> {
    let (mut report, vectors) = (Report::new(encoder, a.shape())?, vectors == Vectors::Yes);
    cholesky(&mut report, uplo, b.as_matrix_mut())?;
    let (q, [l, adjoint], diag) = (encoder.q, cholesky_ops(uplo), Diag::NonUnit);
    // Divides `x` by a triangular factor, or multiplies it.
    let apply = |divides, factor: &Matrix<'_, T>, side, op, x: &mut MatrixMut<'_, T>| {
        let routine = if divides { enq_blas::trsm } else { enq_blas::trmm };
        routine(q, side, uplo, op, diag, T::ONE, factor, x)
    };

    let mut standard = Packed::hermitian(encoder, uplo, a.as_matrix())?;
    let (c, b) = (&mut standard.matrix_mut()?, b.into_shared());
    let as_eigenproblem = Modes { search: Search::Convergence, ..Modes::NONE };
    report.scan::<T>(c.as_matrix().into(), as_eigenproblem)?;
    // The first of the two products could leave the range of numbers where the second would come back
    // into it. So the scale of each row of L first moves into A, from both sides at once.
    let is_divided = problem == Problem::AxIsLambdaBx;
    let equilibrate = |to: MatrixMut<'_, T>, hermitian, is_divided| {
        let direction = if is_divided { Direction::IntoRange } else { Direction::Back };
        let operands = [to.into(), Operand::from(b).diagonal()];
        encoder.run::<T, 2>(
            Step::Equilibrate,
            Modes { hermitian, direction, ..Modes::NONE },
            operands,
        )
    };
    let mut unit = Packed::copy_of(encoder, b, Change::NONE)?;
    let rows = unit.matrix_mut()?;
    equilibrate(if uplo == Uplo::Lower { rows } else { rows.into_transposed() }, false, true)?;
    equilibrate(c.as_matrix_mut(), true, is_divided)?;
    let unit = &unit.matrix()?;
    let [first, second] =
        if is_divided { [Side::Left, Side::Right] } else { [Side::Right, Side::Left] };
    apply(is_divided, unit, first, l, c)?;
    apply(is_divided, unit, second, adjoint, c)?;
    report.scan::<T>(c.as_matrix().into(), Modes::NONE)?;
    eigen(&mut report, Uplo::Lower, c.as_matrix(), w, vectors.then(|| a.as_matrix_mut()))?;
    if vectors {
        let divides = problem != Problem::BaxIsLambdaX;
        apply(divides, &b, Side::Left, if divides { adjoint } else { l }, &mut a)?;
        report.scan::<T>(a.as_matrix().into(), Modes::NONE)?;
    }
    report.finish(Meaning::NotPositiveDefinite)
}

pub(super) fn dims_of<T: Scalar>(matrix: Option<&impl AsMatrix<T>>) -> Dims {
    matrix.map(|matrix| Operand::from(matrix.as_matrix()).dims).unwrap_or_default()
}

fn operand_of<T: Scalar>(matrix: Option<MatrixMut<'_, T>>) -> Operand<'_> {
    matrix.map(Operand::from).unwrap_or_default()
}

fn eigen<T: Scalar>(
    report: &mut Report<'_>,
    uplo: Uplo,
    a: Matrix<'_, T>,
    values: ViewMut<'_, T::Real>,
    vectors: Option<MatrixMut<'_, T>>,
) -> Result<()> {
    let (encoder, dims) =
        (report.encoder, [dims_of(Some(&a)), dims_of(vectors.as_ref()), Dims::default()]);
    if let Some(small) = Small::of(encoder, (Step::Syevd, Modes::uplo(uplo)), T::TYPE, dims) {
        return small.enqueue::<T>(report, a.into(), values, [vectors, None].map(operand_of));
    }
    let found = large_eigen(report, vectors.is_some(), uplo, a, values)?;
    vectors.map_or(Ok(()), |to| encoder.rearrange(found.matrix()?, to, Change::NONE))
}

/// Writes the eigenvalues. The result holds the eigenvectors, if they are wanted.
fn large_eigen<T: Scalar>(
    report: &mut Report<'_>,
    vectors: bool,
    uplo: Uplo,
    a: Matrix<'_, T>,
    mut w: ViewMut<'_, T::Real>,
) -> Result<Packed<T>> {
    let (encoder, count) = (report.encoder, a.shape().batch_count());
    encoder.require(&Steps::of(&[Step::Syevd]), T::TYPE)?;
    // Only its eigenvectors show whether a vendor has a few of the eigenvalues wrong.
    let vectors = vectors || !encoder.is_host();
    // Rescaling reads the whole matrix.
    let mut work = match encoder.is_host() {
        true => Packed::copy_of(encoder, a, Change::NONE),
        false => Packed::hermitian(encoder, uplo, a),
    }?;
    if a.rows() == 0 || count == 0 {
        return Ok(work);
    }
    let mut scaling = in_range(encoder, Plan::DESTROYED, work.matrix_mut()?, |work| {
        let operands = [work.into(), shared(w.view_mut(), count), shared(report.info()?, count)];
        encoder.run::<T, 3>(Step::Syevd, Modes { vectors, ..Modes::uplo(uplo) }, operands)
    })?;
    scaling.undo::<T::Real>(shared(w.view_mut(), count))?;
    #[cfg(any(feature = "cuda", feature = "hip"))]
    if !encoder.is_host() {
        let retry = Retry::of_eigen(encoder, a, uplo, work.matrix()?)?;
        retry.enqueue(report.info()?, w.view_mut(), [Some(work.matrix_mut()?), None])?;
    }
    let z = vectors.then(|| work.matrix_mut()).transpose()?;
    conclude_spectrum(report, count, w, [z, None]).map(|()| work)
}

/// A view with a part for each of `count` matrices.
pub(super) fn shared<T: Element>(view: ViewMut<'_, T>, count: usize) -> Operand<'_> {
    Operand::from(view).shared_by(count)
}

fn conclude_spectrum<T: Scalar>(
    report: &mut Report<'_>,
    count: usize,
    mut values: ViewMut<'_, T::Real>,
    vectors: [Option<MatrixMut<'_, T>>; 2],
) -> Result<()> {
    let modes = Modes { search: Search::Convergence, ..Modes::NONE };
    report.conclude::<T::Real>(shared(values.view_mut(), count), modes, Operand::default())?;
    // The largest value of a finite matrix may be too large for its type.
    report.scan::<T::Real>(Operand::from(values.view()).shared_by(count), Modes::NONE)?;
    report.fill_with_nan::<T::Real>(shared(values, count))?;
    vectors.into_iter().flatten().try_for_each(|vectors| report.fill_with_nan::<T>(vectors.into()))
}

pub(crate) fn gesvd<T: Scalar>(
    encoder: Encoder<'_>,
    a: MatrixMut<'_, T>,
    s: ViewMut<'_, T::Real>,
    u: Option<MatrixMut<'_, T>>,
    vt: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    svd(encoder, a.into_shared(), s, u, vt)
}

pub(crate) fn svd<T: Scalar>(
    encoder: Encoder<'_>,
    a: Matrix<'_, T>,
    s: ViewMut<'_, T::Real>,
    u: Option<MatrixMut<'_, T>>,
    vt: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    if a.rows() < a.cols() {
        // A = U·Σ·Vᴴ is Aᵀ = (Vᴴ)ᵀ·Σ·Uᵀ.
        let [left, right] = [vt, u].map(|vectors| vectors.map(MatrixMut::into_transposed));
        return svd(encoder, a.into_transposed(), s, left, right);
    }
    let mut report = Report::new(encoder, a.shape())?;
    let right = vt.map(MatrixMut::into_transposed);
    let dims = [dims_of(Some(&a)), dims_of(u.as_ref()), dims_of(right.as_ref())];
    if dims[0].is_empty() {
        u.map_or(Ok(()), |u| encoder.identity(u))?;
    } else if let Some(small) = Small::of(encoder, (Step::Gesvd, Modes::NONE), T::TYPE, dims) {
        small.enqueue::<T>(&mut report, a.into(), s, [u, right].map(operand_of))?;
    } else {
        encoder.require(&Steps::of(&[Step::Gesvd]), T::TYPE)?;
        let vt = right.map(MatrixMut::into_transposed);
        encoder.produce(u, |u| encoder.produce(vt, |vt| tall_svd(&mut report, a, s, [u, vt])))?;
    }
    report.finish(Meaning::NoConvergence)
}

/// `a` has no fewer rows than columns, and is not empty. `U` and `Vᴴ` are column-major.
fn tall_svd<T: Scalar>(
    report: &mut Report<'_>,
    a: Matrix<'_, T>,
    mut s: ViewMut<'_, T::Real>,
    mut vectors: [Option<MatrixMut<'_, T>>; 2],
) -> Result<()> {
    let (encoder, count) = (report.encoder, a.shape().batch_count());
    #[cfg(any(feature = "cuda", feature = "hip"))]
    if let Some(step) =
        crate::vendor::quicker_svd(encoder, dims_of(Some(&a)), vectors.iter().any(Option::is_some))
    {
        super::quicker_svd::enqueue(report, step, a, s.view_mut(), reborrow(&mut vectors))?;
        return conclude_spectrum(report, count, s, vectors);
    }
    let mut work = Packed::copy_of(encoder, a, Change::NONE)?;
    #[cfg(any(feature = "cuda", feature = "hip"))]
    let retry = (!encoder.is_host()).then(|| Retry::of_svd(encoder, a, &work)).transpose()?;
    let mut scaling = in_range(encoder, Plan::DESTROYED, work.matrix_mut()?, |work| {
        let [u, vt] = reborrow(&mut vectors).map(operand_of);
        let operands =
            [work.into(), shared(s.view_mut(), count), u, vt, shared(report.info()?, count)];
        encoder.run::<T, 5>(Step::Gesvd, Modes::NONE, operands)
    })?;
    scaling.undo::<T::Real>(shared(s.view_mut(), count))?;
    #[cfg(any(feature = "cuda", feature = "hip"))]
    if let Some(retry) = retry {
        retry.enqueue(report.info()?, s.view_mut(), reborrow(&mut vectors))?;
    }
    conclude_spectrum(report, count, s, vectors)
}

fn reborrow<'a, T: Scalar>(
    matrices: &'a mut [Option<MatrixMut<'_, T>>; 2],
) -> [Option<MatrixMut<'a, T>>; 2] {
    matrices.each_mut().map(|matrix| matrix.as_mut().map(AsMatrixMut::as_matrix_mut))
}
