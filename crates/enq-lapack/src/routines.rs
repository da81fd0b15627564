//! The public routines: each validates, and then hands the call to its queue's backend.

use enq_core::{AsMatrix, AsMatrixMut, AsView, AsViewMut, Error, Queue, Result};

use crate::{Lu, Op, Pivots, Scalar, Side, Status, Uplo, validate};

/// Hands a validated call to the backend's routine of that name.
macro_rules! dispatch {
    ($q:ident, $routine:ident, $call:ident) => {{
        enq_core::op::check_aligned($call.name, &$call.args)?;
        match $q.device().backend() {
            #[cfg(feature = "cpu")]
            _ if $q.device().has_host_memory() => crate::cpu::$routine($q, $call),
            #[cfg(feature = "cuda")]
            enq_core::BackendId::CUDA => {
                crate::gpu::$routine::<crate::cuda::Cusolver, T>($q, $call)
            }
            #[cfg(feature = "hip")]
            enq_core::BackendId::HIP => crate::gpu::$routine::<crate::hip::Hipsolver, T>($q, $call),
            other => Err(Error::not_built_for($call.name, other)),
        }
    }};
}

/// Enqueues the factorization `P·A = L·U` with partial pivoting, in place, for any shape of `A`.
///
/// `U` takes the diagonal and what is above it; `L`, without its unit diagonal, takes the rest. If
/// a pivot is exactly zero, the factorization is still completed, and the status says so.
pub fn getrf<T: Scalar>(q: &Queue, a: &mut impl AsMatrixMut<T>) -> Result<Lu> {
    let rows = a.as_matrix().rows();
    match validate::getrf(q, a.as_matrix_mut())? {
        Some(call) => dispatch!(q, getrf, call),
        None => Lu::produce(q, rows, 0, |_, _| Ok(())),
    }
}

/// Enqueues `B ← op(A)⁻¹·B`, where `lu` and `pivots` are [`getrf`]'s output for a square `A`.
///
/// A singular `A` gives infinities or NaN.
pub fn getrs<T: Scalar>(
    q: &Queue,
    op: Op,
    lu: &impl AsMatrix<T>,
    pivots: &Pivots,
    b: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let call = validate::getrs(op, lu.as_matrix(), pivots, b.as_matrix_mut())?;
    call.map_or(Ok(()), |call| dispatch!(q, getrs, call))
}

/// Enqueues `A ← P·A`: the row exchanges of `pivots`, from the first to the last.
pub fn laswp<T: Scalar>(q: &Queue, pivots: &Pivots, a: &mut impl AsMatrixMut<T>) -> Result<()> {
    let call = validate::laswp(pivots, a.as_matrix_mut())?;
    call.map_or(Ok(()), |call| dispatch!(q, laswp, call))
}

/// Enqueues the Cholesky factorization `A = L·Lᴴ` or `A = Uᴴ·U` of a Hermitian matrix, in place.
///
/// Only the triangle `uplo` is used and changed. If `A` is not positive definite or holds NaN, the
/// status says so, and that triangle is unspecified.
pub fn potrf<T: Scalar>(q: &Queue, uplo: Uplo, a: &mut impl AsMatrixMut<T>) -> Result<Status> {
    match validate::potrf(q, uplo, a.as_matrix_mut())? {
        Some(call) => dispatch!(q, potrf, call),
        None => Status::of_cholesky::<T>(q, 0, |_, _| Ok(())),
    }
}

/// Enqueues `B ← A⁻¹·B`, where `factor` is [`potrf`]'s output for `A` and the same `uplo`.
pub fn potrs<T: Scalar>(
    q: &Queue,
    uplo: Uplo,
    factor: &impl AsMatrix<T>,
    b: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let call = validate::potrs(uplo, factor.as_matrix(), b.as_matrix_mut())?;
    call.map_or(Ok(()), |call| dispatch!(q, potrs, call))
}

/// Enqueues the factorization `A = Q·R`, in place, for any shape and rank of `A`.
///
/// `R` takes the diagonal and what is above it. `Q` is the product of one reflector
/// `I − tau[j]·v·vᴴ` for each element of that diagonal, where `v` is 1 in row `j`, zero above, and
/// column `j` of the result below. Backends may differ by a factor of modulus 1 in each row of `R`.
pub fn geqrf<T: Scalar>(
    q: &Queue,
    a: &mut impl AsMatrixMut<T>,
    tau: &mut impl AsViewMut<T>,
) -> Result<()> {
    let call = validate::geqrf(a.as_matrix_mut(), tau.view_mut())?;
    call.map_or(Ok(()), |call| dispatch!(q, geqrf, call))
}

/// Enqueues `C ← op(Q)·C` on the left or `C ← C·op(Q)` on the right, where `qr` and `tau` are
/// [`geqrf`]'s output. `ormqr` and `unmqr` are one function, for real and complex types alike.
///
/// `Q` is square, with as many rows as `qr`, and is made of the first `tau.len()` reflectors. For
/// complex types, `op` may not be [`Op::Trans`].
pub fn ormqr<T: Scalar>(
    q: &Queue,
    side: Side,
    op: Op,
    qr: &impl AsMatrix<T>,
    tau: &impl AsView<T>,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let call = validate::ormqr(side, op, qr.as_matrix(), tau.view(), c.as_matrix_mut())?;
    call.map_or(Ok(()), |call| dispatch!(q, ormqr, call))
}
