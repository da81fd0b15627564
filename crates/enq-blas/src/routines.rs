//! The public routines: each validates, and then hands the call to its queue's backend.

use enq_core::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, AsViewMut, Error, Queue, Result, ScalarArg,
};

use crate::{Diag, Op, Scalar, Side, Uplo, validate};

/// Hands a validated call to the backend's routine of that name. `None` has nothing to do.
macro_rules! dispatch {
    ($q:ident, $routine:ident, $validated:expr) => {{
        let Some(call) = $validated else { return Ok(()) };
        enq_core::op::check_aligned(call.name, &call.args)?;
        match $q.device().backend() {
            #[cfg(feature = "cpu")]
            _ if $q.device().has_host_memory() => crate::cpu::$routine($q, call),
            #[cfg(feature = "cuda")]
            enq_core::BackendId::CUDA => crate::gpu::$routine::<crate::cuda::Cublas, T>($q, call),
            #[cfg(feature = "hip")]
            enq_core::BackendId::HIP => crate::gpu::$routine::<crate::hip::Hipblas, T>($q, call),
            other => Err(Error::not_built_for(call.name, other)),
        }
    }};
}

/// Enqueues `y ← alpha·x + y`.
pub fn axpy<'a, T: Scalar>(
    q: &Queue,
    alpha: impl Into<ScalarArg<'a, T>>,
    x: &impl AsVector<T>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    dispatch!(q, axpy, validate::axpy(alpha.into(), x.vector(), y.vector_mut())?)
}

/// Enqueues `x ← alpha·x`. To clear a vector that may hold NaN, use [`Queue::fill`].
pub fn scal<'a, T: Scalar>(
    q: &Queue,
    alpha: impl Into<ScalarArg<'a, T>>,
    x: &mut impl AsVectorMut<T>,
) -> Result<()> {
    dispatch!(q, scal, validate::scal(alpha.into(), x.vector_mut())?)
}

/// Enqueues `result ← xᵀ·y`, with no conjugation. `result` is one element; empty vectors give 0.
#[doc(alias = "dotu")]
pub fn dot<T: Scalar>(
    q: &Queue,
    x: &impl AsVector<T>,
    y: &impl AsVector<T>,
    result: &mut impl AsViewMut<T>,
) -> Result<()> {
    inner_product(q, false, x, y, result)
}

/// Enqueues `result ← xᴴ·y`. For real numbers it is [`dot`].
pub fn dotc<T: Scalar>(
    q: &Queue,
    x: &impl AsVector<T>,
    y: &impl AsVector<T>,
    result: &mut impl AsViewMut<T>,
) -> Result<()> {
    inner_product(q, true, x, y, result)
}

fn inner_product<T: Scalar>(
    q: &Queue,
    conjugate: bool,
    x: &impl AsVector<T>,
    y: &impl AsVector<T>,
    result: &mut impl AsViewMut<T>,
) -> Result<()> {
    match validate::dot(conjugate, x.vector(), y.vector(), result.view_mut())? {
        None => q.fill(result, T::ZERO),
        call => dispatch!(q, dot, call),
    }
}

/// Enqueues `result ← ‖x‖₂`, with no overflow or underflow on the way. `result` is one element.
pub fn nrm2<T: Scalar>(
    q: &Queue,
    x: &impl AsVector<T>,
    result: &mut impl AsViewMut<T::Real>,
) -> Result<()> {
    match validate::nrm2(x.vector(), result.view_mut())? {
        None => q.fill(result, T::Real::ZERO),
        call => dispatch!(q, nrm2, call),
    }
}

/// Enqueues `y ← alpha·op(A)·x + beta·y`.
///
/// If `beta` is 0, `y` is not read. If `x` is empty, `y` is still scaled.
pub fn gemv<'a, T: Scalar>(
    q: &Queue,
    op: Op,
    alpha: impl Into<ScalarArg<'a, T>>,
    a: &impl AsMatrix<T>,
    x: &impl AsVector<T>,
    beta: impl Into<ScalarArg<'a, T>>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    let (alpha, beta) = (alpha.into(), beta.into());
    dispatch!(q, gemv, validate::gemv(op, alpha, a.as_matrix(), x.vector(), beta, y.vector_mut())?)
}

/// Enqueues `C ← alpha·op_a(A)·op_b(B) + beta·C`, in the full precision of `T`.
///
/// If `beta` is 0, `C` is not read. If `op_a(A)` has no columns, `C` is still scaled.
#[expect(clippy::too_many_arguments, reason = "they are the BLAS's, in its order")]
pub fn gemm<'a, T: Scalar>(
    q: &Queue,
    op_a: Op,
    op_b: Op,
    alpha: impl Into<ScalarArg<'a, T>>,
    a: &impl AsMatrix<T>,
    b: &impl AsMatrix<T>,
    beta: impl Into<ScalarArg<'a, T>>,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let (a, b, c) = (a.as_matrix(), b.as_matrix(), c.as_matrix_mut());
    dispatch!(q, gemm, validate::gemm(alpha.into(), (op_a, a), (op_b, b), beta.into(), c)?)
}

/// Enqueues `B ← alpha·op(A)⁻¹·B` on the left, or `B ← alpha·B·op(A)⁻¹` on the right, where `A` is
/// triangular.
///
/// A zero on the diagonal is not reported: it gives infinities or NaN.
#[expect(clippy::too_many_arguments, reason = "they are the BLAS's, in its order")]
pub fn trsm<'a, T: Scalar>(
    q: &Queue,
    side: Side,
    uplo: Uplo,
    op: Op,
    diag: Diag,
    alpha: impl Into<ScalarArg<'a, T>>,
    a: &impl AsMatrix<T>,
    b: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let (a, b) = (a.as_matrix(), b.as_matrix_mut());
    dispatch!(q, trsm, validate::trsm(side, uplo, op, diag, alpha.into(), a, b)?)
}
