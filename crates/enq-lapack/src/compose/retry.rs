//! Checking a vendor's eigenvalues and singular values, and computing them on the host if it failed.
//!
//! cuSOLVER does not converge for some sparse matrices of small integers. For some of low rank, and
//! some graded ones, it reports success with eigenvectors that are not orthogonal. So the device
//! measures each result in `O(n²)` operations, and a host task looks at the measurements. Only if
//! they are bad does that task fetch the matrix. The vendor's call is a host task already, so
//! nothing waits that did not wait before.

use std::cmp::Ordering;

use enq_blas::Op;
use enq_core::bytemuck::{Pod, cast_slice, cast_slice_mut};
use enq_core::view::{HostMatrix, HostMatrixMut};
use enq_core::{AsMatrix, AsMatrixMut, AsViewMut, Matrix, MatrixMut, Result, ViewMut};
use enq_faer_spectral::Spectral;
use enq_kit::ElementType;
use num_complex::{Complex32, Complex64};

use super::packed::Packed;
use crate::host::Entry;
use crate::step::{Encoder, Modes, Step, epsilon};
use crate::{Scalar, Uplo};

/// Smaller matrices are decomposed on the task's own thread.
const SHARED_ELEMENTS: usize = 1 << 14;

/// What is needed to check one decomposition, and to repeat it.
pub(super) struct Retry<'a, T: Scalar> {
    encoder: Encoder<'a>,
    a: Matrix<'a, T>,
    evidence: Evidence<T>,
}

enum Evidence<T: Scalar> {
    /// For singular values: the Frobenius norm of the matrix, which must be their length.
    Norm(Packed<T::Real>),
    /// For the eigenvalues of the triangle `uplo`: four columns, of which the second is an irregular `x`.
    /// With the eigenvectors `Z`, the third and fourth become `Zᴴ·Z·x` and `Zᴴ·A·Z·x`, which must be `x`
    /// and `x` times the eigenvalues.
    Products { uplo: Uplo, columns: Packed<T> },
}

impl<'a, T: Scalar> Retry<'a, T> {
    /// For the eigenvalues of the triangle `uplo` of `a`, after the vendor has written the eigenvectors `z`.
    pub(super) fn of_eigen(
        encoder: Encoder<'a>,
        a: Matrix<'a, T>,
        uplo: Uplo,
        z: Matrix<'_, T>,
    ) -> Result<Self> {
        let mut columns = Packed::new(encoder, a.rows(), 4, 1)?;
        encoder.run::<T, 1>(Step::Estimate, Modes::NONE, [columns.matrix_mut()?.into()])?;
        multiply(encoder, uplo, a, z, &mut columns)?;
        Ok(Self { encoder, a, evidence: Evidence::Products { uplo, columns } })
    }

    /// For the singular values of a matrix with no fewer rows than columns, before the vendor gets `copy`.
    pub(super) fn of_svd(encoder: Encoder<'a>, a: Matrix<'a, T>, copy: &Packed<T>) -> Result<Self> {
        let mut norm = Packed::new(encoder, 1, 1, 1)?;
        enq_blas::nrm2(encoder.q, &copy.view(), &mut norm.view_mut())?;
        Ok(Self { encoder, a, evidence: Evidence::Norm(norm) })
    }

    /// Enqueues the check of what the vendor wrote, and the host task that replaces it if it is bad.
    /// `vectors` are the eigenvectors, or `U` and `Vᴴ`, and are column-major.
    pub(super) fn enqueue(
        self,
        mut info: ViewMut<'_, i32>,
        values: ViewMut<'_, T::Real>,
        [left, right]: [Option<MatrixMut<'_, T>>; 2],
    ) -> Result<()> {
        let Self { encoder, a, .. } = self;
        let (uplo, norm, products) = match &self.evidence {
            Evidence::Products { uplo, columns } => (Some(*uplo), None, Some(columns.view())),
            Evidence::Norm(norm) => {
                for matrix in left.iter().chain(&right).map(|it| it.as_matrix()).chain([a]) {
                    let operands = [matrix.into(), info.view_mut().into()];
                    encoder.run::<T, 2>(Step::Scan, Modes::NONE, operands)?;
                }
                (None, Some(norm.view()), None)
            }
        };
        // A stable method stays several times below this relative error.
        let tolerance = 4.0 * (a.cols() + a.rows().isqrt() + 8) as f64 * epsilon(T::TYPE);
        // cuSOLVER can leave values that differ only by rounding out of order.
        let order = move |a: &T::Real, b: &T::Real| {
            let order = if uplo.is_some() { a.partial_cmp(b) } else { b.partial_cmp(a) };
            order.unwrap_or(Ordering::Equal)
        };
        let is_right =
            move |values: &[T::Real], norm: Option<&[T::Real]>, products: Option<&[T]>| {
                let values = widened(values);
                norm.is_none_or(|norm| has_length(&values, widened(norm)[0], tolerance))
                    && products.is_none_or(|it| agree(&values, &widened(it), tolerance))
            };
        encoder.q.host_task_if(
            (info, values, norm, products),
            move |(info, values, norm, products)| {
                let is_sorted = values.is_sorted_by(|a, b| order(a, b).is_le());
                info[0] != 0 || !is_sorted || !is_right(values, norm, products)
            },
            (a, left, right),
            move |(info, values, norm, products), (a, left, right)| {
                // Values that pass the check are not NaN, so they can be sorted. They must pass it again once sorted.
                let is_kept = info[0] == 0 && is_right(values, norm, products) && {
                    values.sort_by(order);
                    is_right(values, norm, products)
                };
                info[0] = i32::from(!is_kept && !on_host(&a, uplo, values, [left, right]));
                Ok(())
            },
        )
    }
}

/// Enqueues the products of [`Evidence::Products`].
fn multiply<T: Scalar>(
    encoder: Encoder<'_>,
    uplo: Uplo,
    a: Matrix<'_, T>,
    z: Matrix<'_, T>,
    products: &mut Packed<T>,
) -> Result<()> {
    let (q, n, one, zero) = (encoder.q, a.rows(), T::ONE, T::ZERO);
    let (mut both, mut products) = (Packed::new(encoder, n, 2, 1)?, products.matrix_mut()?);
    let (mut zx, mut azx) = both.view_mut().into_split_at(n)?;
    enq_blas::gemv(q, Op::NoTrans, one, &z, &products.column(1)?, zero, &mut zx)?;
    enq_blas::hemv(q, uplo, one, &a, &zx, zero, &mut azx)?;
    let to = &mut products.block_mut(.., 2..)?;
    enq_blas::gemm(q, Op::ConjTrans, Op::NoTrans, one, &z, &both.matrix()?, zero, to)
}

/// The real and imaginary parts.
fn widened<T: Scalar>(values: &[T]) -> Vec<f64> {
    match size_of::<T::Real>() {
        4 => cast_slice::<T, f32>(values).iter().map(|&part| part.into()).collect(),
        _ => cast_slice(values).to_vec(),
    }
}

/// Whether the Euclidean length of `values` is `norm`. It is false if there is a NaN.
fn has_length(values: &[f64], norm: f64, tolerance: f64) -> bool {
    if norm == 0.0 {
        return values.iter().all(|&value| value == 0.0);
    }
    let squares: f64 = values.iter().map(|value| (value / norm).powi(2)).sum();
    (squares.sqrt() - 1.0).abs() <= tolerance
}

/// Whether the columns of [`Evidence::Products`] have their expected values. It is false if there is a NaN.
fn agree(values: &[f64], products: &[f64], tolerance: f64) -> bool {
    let (len, largest) = (products.len() / 4, values.iter().fold(0.0, |a: f64, b| a.max(b.abs())));
    // The elements of `x` are of the size of 1 / n.
    let limit = tolerance / values.len() as f64;
    largest.is_finite()
        && (0..len).all(|at| {
            let [x, same, scaled] = [1, 2, 3].map(|column| products[column * len + at]);
            let value = values[at / (len / values.len())];
            (same - x).abs() <= limit && (scaled - value * x).abs() <= limit * largest
        })
}

/// Decomposes `a` with the CPU's code, and says whether that converged.
fn on_host<T: Scalar>(
    a: &HostMatrix<'_, T>,
    uplo: Option<Uplo>,
    values: &mut [T::Real],
    mut vectors: [Option<HostMatrixMut<'_, T>>; 2],
) -> bool {
    let (rows, cols, is_upper) = (a.rows(), a.cols(), uplo == Some(Uplo::Upper));
    let places = (0..cols).flat_map(|j| (0..rows).map(move |i| (i, j)));
    let mut matrix: Vec<T> =
        places.map(|(i, j)| a[if is_upper { (j, i) } else { (i, j) }]).collect();
    let room =
        |to: &Option<HostMatrixMut<'_, T>>| to.as_ref().map_or(0, |to| to.rows() * to.cols());
    let mut found = vectors.each_ref().map(|to| vec![T::ZERO; room(to)]);
    let decompose = match T::TYPE {
        ElementType::F32 => decompose::<f32>,
        ElementType::F64 => decompose::<f64>,
        ElementType::C32 => decompose::<Complex32>,
        _ => decompose::<Complex64>,
    };
    let (bytes, outputs) =
        (cast_slice_mut(&mut matrix), found.each_mut().map(|it| cast_slice_mut(it)));
    let values = cast_slice_mut(values);
    let run = move || decompose(uplo, bytes, values, outputs);
    let converged =
        if rows * cols < SHARED_ELEMENTS { run() } else { enq_cpu::on_compute_pool(run) };
    for (to, found) in vectors.iter_mut().zip(found) {
        let Some(to) = to else { continue };
        for (j, column) in found.chunks_exact(to.rows()).enumerate() {
            to.line_mut(j).into_iter().for_each(|to| to.copy_from_slice(column));
        }
    }
    converged
}

/// The arguments are packed columns of `N`, or of its real type. An upper triangle is transposed.
fn decompose<N: Entry + Pod + Spectral<Magnitude: Pod>>(
    uplo: Option<Uplo>,
    a: &mut [u8],
    values: &mut [u8],
    [left, right]: [&mut [u8]; 2],
) -> bool {
    // An empty vector's address is aligned for its own type, which is laid out as `N`.
    let [a, left, right] = [a, left, right].map(cast_slice_mut::<u8, N>);
    let Some(uplo) = uplo else { return N::gesvd(a, cast_slice_mut(values), left, right) };
    if uplo == Uplo::Upper {
        a.iter_mut().for_each(|value| *value = value.conj());
    }
    let converged = N::heevd(a, cast_slice_mut(values), !left.is_empty());
    left.copy_from_slice(&a[..left.len()]);
    converged
}

/// The CPU device stands in for a GPU, and each test for a vendor that has gone wrong.
#[cfg(all(test, feature = "cpu"))]
mod tests {
    use enq_core::{AsView, Queue};

    use super::*;
    use crate::compose::packed::Change;

    /// Checks a vendor's eigenvalues and vectors of [[2, −i], [i, 2]], and gives what is left.
    fn checked(
        info: i32,
        values: [f64; 2],
        vectors: [Complex64; 4],
    ) -> Result<(Vec<f64>, Vec<Complex64>)> {
        let q = Queue::new(&enq_cpu::device()?)?;
        let (encoder, two) = (Encoder { q: &q, name: "test" }, Complex64::new(2.0, f64::NAN));
        let upper = q.upload(&[two, f64::NAN.into(), -Complex64::I, two])?;
        let (mut info, mut values) = (q.upload(&[info])?, q.upload(&values)?);
        let mut z = q.upload(&vectors)?;
        let retry = Retry::of_eigen(encoder, upper.matrix(2, 2)?, Uplo::Upper, z.matrix(2, 2)?)?;
        retry.enqueue(info.view_mut(), values.view_mut(), [Some(z.matrix_mut(2, 2)?), None])?;
        assert_eq!(q.download(&info)?.wait()?, [0]);
        Ok((q.download(&values)?.wait()?, q.download(&z)?.wait()?))
    }

    /// The same for the singular values of [[2, 1], [1, 2]].
    fn checked_singular_values(info: i32, values: [f64; 2]) -> Result<Vec<f64>> {
        let q = Queue::new(&enq_cpu::device()?)?;
        let (encoder, a) = (Encoder { q: &q, name: "test" }, q.upload(&[2.0, 1.0, 1.0, 2.0])?);
        let copy = Packed::copy_of(encoder, a.matrix(2, 2)?, Change::NONE)?;
        let (mut info, mut values) = (q.upload(&[info])?, q.upload(&values)?);
        let retry = Retry::of_svd(encoder, a.matrix(2, 2)?, &copy)?;
        retry.enqueue(info.view_mut(), values.view_mut(), [None, None])?;
        assert_eq!(q.download(&info)?.wait()?, [0]);
        q.download(&values)?.wait()
    }

    #[test]
    fn right_eigenvectors_are_kept_and_wrong_ones_are_replaced() -> Result<()> {
        // The phase is one that the CPU's code would not choose.
        let (one, i) = (Complex64::from_polar(0.5_f64.sqrt(), 1.0), Complex64::I);
        let right = [one, -i * one, one, i * one];
        assert_eq!(checked(0, [1.0, 3.0], right)?, (vec![1.0, 3.0], right.to_vec()));

        let (long, nan) = (right.map(|value| value * (1.0 + 1e-12)), [f64::NAN.into(); 4]);
        let exchanged = [right[2], right[3], right[0], right[1]];
        assert_ne!(checked(0, [3.0, 1.0], exchanged)?.1, exchanged);
        let wrong = [(1, right), (0, long), (0, exchanged), (0, nan)];
        for (info, vectors) in wrong {
            let (w, z) = checked(info, [1.0, 3.0], vectors)?;
            let errors =
                [w[0] - 1.0, w[1] - 3.0, z[0].norm() - one.norm(), z[2].norm() - one.norm()];
            let errors =
                errors.into_iter().chain([z[1] + i * z[0], z[3] - i * z[2]].map(|e| e.norm()));
            assert!(z != vectors && errors.map(f64::abs).sum::<f64>() < 1e-14, "{w:?} {z:?}");
        }
        Ok(())
    }

    #[test]
    fn right_singular_values_are_kept_and_wrong_ones_are_replaced() -> Result<()> {
        let nearly = [3.0, 1.0 + 16.0 * f64::EPSILON];
        assert_eq!(checked_singular_values(0, nearly)?, nearly);
        assert_eq!(checked_singular_values(0, [nearly[1], nearly[0]])?, nearly);
        for (info, values) in [(2, nearly), (0, [3.0 + 1e-12, 1.0]), (0, [3.0, f64::NAN])] {
            let s = checked_singular_values(info, values)?;
            assert!((s[0] - 3.0).abs() + (s[1] - 1.0).abs() < 2e-15, "{s:?}");
        }
        Ok(())
    }

    #[test]
    fn singular_vectors_are_replaced_unless_the_matrix_is_not_finite() -> Result<()> {
        let q = Queue::new(&enq_cpu::device()?)?;
        let encoder = Encoder { q: &q, name: "test" };
        for (element, failed) in [(4.0_f32, 0), (f32::NAN, 1)] {
            let rows = q.upload(&[3.0, element])?;
            let a = rows.matrix(1, 2)?.into_transposed();
            let copy = Packed::copy_of(encoder, a, Change::NONE)?;
            let (mut info, mut s) = (q.zeros(1)?, q.filled(1, 5.0_f32)?);
            let (mut u, mut vt) = (q.filled(2, f32::NAN)?, q.filled(1, 1.0_f32)?);
            let vectors = [Some(u.matrix_mut(2, 1)?), Some(vt.matrix_mut(1, 1)?)];
            Retry::of_svd(encoder, a, &copy)?.enqueue(info.view_mut(), s.view_mut(), vectors)?;
            assert_eq!(q.download(&info)?.wait()?, [failed]);
            let (u, vt) = (q.download(&u)?.wait()?, q.download(&vt)?.wait()?[0]);
            assert!(failed == 1 || (u[0] * vt - 0.6).abs() + (u[1] * vt - 0.8).abs() < 1e-6);
        }
        Ok(())
    }
}
