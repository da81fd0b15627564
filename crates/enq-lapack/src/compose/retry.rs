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
use enq_core::{
    AsMatrix, AsMatrixMut, AsView, AsViewMut, Matrix, MatrixMut, MatrixShape, Result, ViewMut,
};
use enq_faer_spectral::Spectral;
use enq_kit::ElementType;
use num_complex::{Complex32, Complex64};

use super::packed::Packed;
use crate::host::Entry;
use crate::step::{Encoder, Modes, Operand, Step, epsilon};
use crate::{Scalar, Uplo};

/// Smaller matrices are decomposed on the task's own thread.
const SHARED_ELEMENTS: usize = 1 << 14;

/// What is needed to check the decompositions of a batch, and to repeat them.
pub(super) struct Retry<'a, T: Scalar> {
    encoder: Encoder<'a>,
    a: Matrix<'a, T>,
    /// The triangle of an eigenvalue problem.
    uplo: Option<Uplo>,
    /// The Frobenius norm of each matrix, which must be the length of its singular values.
    norms: Option<Packed<T::Real>>,
    /// Columns, of which the second is an irregular `x`. Then come [`PRODUCTS`] for each matrix, with its left
    /// vectors `U` and its right ones `V`: `Uᴴ·A·V·x`, which must be `x` times the values, and `Uᴴ·U·x` and `Vᴴ·V·x`,
    /// which must be `x`. Eigenvectors are both `U` and `V`, and have no third product.
    products: Option<Packed<T>>,
}

const PRODUCTS: usize = 3;

/// What the host needs to compare values with their evidence.
#[derive(Clone, Copy)]
struct Judge {
    /// The triangle of an eigenvalue problem.
    uplo: Option<Uplo>,
    /// The values of each matrix.
    len: usize,
    tolerance: f64,
}

impl<'a, T: Scalar> Retry<'a, T> {
    /// For the eigenvalues of the triangle `uplo` of `a`, after the vendor has written the eigenvectors `z`.
    pub(super) fn of_eigen(
        encoder: Encoder<'a>,
        a: Matrix<'a, T>,
        uplo: Uplo,
        z: Matrix<'_, T>,
    ) -> Result<Self> {
        let whole = Packed::hermitian(encoder, uplo, a)?;
        let products = Some(products(encoder, whole.matrix()?, z, None)?);
        Ok(Self { encoder, a, uplo: Some(uplo), norms: None, products })
    }

    /// Also checks the singular vectors that the vendor has written.
    pub(super) fn with_vectors(self, u: Matrix<'_, T>, vt: Matrix<'_, T>) -> Result<Self> {
        let u = u.into_block(.., ..self.a.cols())?;
        Ok(Self { products: Some(products(self.encoder, self.a, u, Some(vt))?), ..self })
    }

    /// For the singular values of matrices with no fewer rows than columns, before the vendor gets `copy`.
    pub(super) fn of_svd(encoder: Encoder<'a>, a: Matrix<'a, T>, copy: &Packed<T>) -> Result<Self> {
        let (each, count) = (a.rows() * a.cols(), a.shape().batch_count());
        let mut norms = Packed::new(encoder, 1, 1, count)?;
        for item in 0..count {
            let elements = copy.view().into_slice(item * each..(item + 1) * each)?;
            enq_blas::nrm2(encoder.q, &elements, &mut norms.view_mut().into_slice(item..=item)?)?;
        }
        Ok(Self { encoder, a, uplo: None, norms: Some(norms), products: None })
    }

    /// Enqueues the check of what the vendor wrote, and the host task that replaces what is bad.
    /// `vectors` are the eigenvectors, or `U` and `Vᴴ`, and are column-major.
    pub(super) fn enqueue(
        self,
        mut info: ViewMut<'_, i32>,
        values: ViewMut<'_, T::Real>,
        [left, right]: [Option<MatrixMut<'_, T>>; 2],
    ) -> Result<()> {
        let (&Self { encoder, a, uplo, .. }, count) = (&self, info.len());
        let (norms, products) =
            (self.norms.as_ref().map(Packed::view), self.products.as_ref().map(Packed::view));
        if uplo.is_none() {
            for matrix in left.iter().chain(&right).map(|it| it.as_matrix()).chain([a]) {
                let operands = [matrix.into(), Operand::from(info.view_mut()).shared_by(count)];
                encoder.run::<T, 2>(Step::Scan, Modes::NONE, operands)?;
            }
        }
        // A stable method stays several times below this relative error.
        let tolerance = 4.0 * (a.cols() + a.rows().isqrt() + 8) as f64 * epsilon(T::TYPE);
        let judge = Judge { uplo, len: a.cols(), tolerance };
        encoder.q.host_task_if(
            (info, values, norms, products),
            move |(info, values, norms, products)| {
                values.chunks(judge.len).enumerate().any(|(item, values)| {
                    let is_sorted = values.is_sorted_by(|a, b| judge.order(a, b).is_le());
                    info[item] != 0
                        || !is_sorted
                        || !judge.accepts::<T>(item, values, norms, products)
                })
            },
            (a, left, right),
            move |(info, values, norms, products), (a, mut left, mut right)| {
                for (item, values) in values.chunks_mut(judge.len).enumerate() {
                    // Values that pass the check are not NaN, so they can be sorted. They must pass it again once sorted.
                    let is_kept =
                        info[item] == 0 && judge.accepts::<T>(item, values, norms, products) && {
                            values.sort_by(|a, b| judge.order(a, b));
                            judge.accepts::<T>(item, values, norms, products)
                        };
                    let vectors = [
                        left.as_mut().and_then(|it| it.item_mut(item)),
                        right.as_mut().and_then(|it| it.item_mut(item)),
                    ];
                    let is_found =
                        is_kept || a.item(item).is_some_and(|a| on_host(&a, uplo, values, vectors));
                    info[item] = i32::from(!is_found);
                }
                Ok(())
            },
        )
    }
}

impl Judge {
    /// cuSOLVER can leave values that differ only by rounding out of this order.
    fn order<R: PartialOrd>(self, a: &R, b: &R) -> Ordering {
        let order = if self.uplo.is_some() { a.partial_cmp(b) } else { b.partial_cmp(a) };
        order.unwrap_or(Ordering::Equal)
    }

    /// Whether the `values` of matrix `item` agree with the evidence of the whole batch.
    fn accepts<T: Scalar>(
        self,
        item: usize,
        values: &[T::Real],
        norms: Option<&[T::Real]>,
        products: Option<&[T]>,
    ) -> bool {
        let (values, Self { len, tolerance, .. }) = (widened(values), self);
        norms.is_none_or(|norms| has_length(&values, widened(&norms[item..=item])[0], tolerance))
            && products.is_none_or(|columns| {
                let first = 2 + PRODUCTS * item;
                (first + 1..first + if self.uplo.is_some() { 2 } else { 3 }).all(|same| {
                    let columns = [1, same, first].map(|j| widened(&columns[j * len..][..len]));
                    agree(&values, &columns, tolerance)
                })
            })
    }
}

/// Enqueues making [`Retry::products`]. Without `vt`, the vectors `u` are eigenvectors.
fn products<T: Scalar>(
    encoder: Encoder<'_>,
    a: Matrix<'_, T>,
    u: Matrix<'_, T>,
    vt: Option<Matrix<'_, T>>,
) -> Result<Packed<T>> {
    let (m, n, count) = (a.rows(), a.cols(), a.shape().batch_count());
    let mut columns = Packed::zeros(encoder, n * (2 + PRODUCTS * count))?;
    let (mut start, products) = columns.view_mut().into_split_at(2 * n)?;
    encoder.run::<T, 1>(Step::Estimate, Modes::NONE, [start.matrix_mut(n, 2)?.into()])?;
    let x =
        start.slice(n..)?.into_matrix_with(MatrixShape::col_major(n, 1).with_batch(count, 0))?;
    let shape = MatrixShape::col_major(n, PRODUCTS).with_batch(count, PRODUCTS * n);
    let mut products = products.into_matrix_with(shape)?;
    let times = |op, a: &Matrix<'_, T>, x: &Matrix<'_, T>, mut y: MatrixMut<'_, T>| {
        enq_blas::gemv_batch(encoder.q, op, T::ONE, a, x, T::ZERO, &mut y)
    };
    let [mut ux, mut avx, mut vx] = [
        Packed::new(encoder, m, 1, count)?,
        Packed::new(encoder, m, 1, count)?,
        Packed::new(encoder, n, 1, count)?,
    ];
    times(Op::NoTrans, &u, &x, ux.matrix_mut()?)?;
    times(Op::ConjTrans, &u, &ux.matrix()?, products.block_mut(.., 1..2)?)?;
    if let Some(vt) = &vt {
        times(Op::ConjTrans, vt, &x, vx.matrix_mut()?)?;
        times(Op::NoTrans, vt, &vx.matrix()?, products.block_mut(.., 2..)?)?;
    }
    times(Op::NoTrans, &a, &if vt.is_some() { &vx } else { &ux }.matrix()?, avx.matrix_mut()?)?;
    times(Op::ConjTrans, &u, &avx.matrix()?, products.block_mut(.., ..1)?)?;
    Ok(columns)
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

/// Whether the columns of [`Retry::products`] have their expected values. It is false if there is a NaN.
fn agree(values: &[f64], [x, same, scaled]: &[Vec<f64>; 3], tolerance: f64) -> bool {
    let (len, largest) = (x.len(), values.iter().fold(0.0, |a: f64, b| a.max(b.abs())));
    // The elements of `x` are of the size of 1 / n.
    let limit = tolerance / values.len() as f64;
    largest.is_finite()
        && (0..len).all(|at| {
            let [x, same, scaled] = [x[at], same[at], scaled[at]];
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
