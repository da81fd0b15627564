//! Running faer on the stream of a device with host memory.

use enq_core::op::{self, Call, EnqueueFn, Host};
use enq_core::view::{Access, HostSpan, Strided};
use enq_core::{Args, BoxError, MatrixShape, Queue, Result};
use enq_faer as faer;

use super::Checked;
use crate::{Diag, Op, Scalar, Side, Uplo};

/// The type that has the routines of `T`, which is `T` itself.
pub type Faer<T> = <T as crate::scalar::sealed::Classic>::Faer;

/// Submits a call whose closure enqueues host code.
///
/// # Safety
/// - `enqueue` does nothing but call [`Context::enqueue`](op::Context::enqueue).
pub unsafe fn submit<A: Args>(
    q: &Queue,
    call: Checked<A>,
    enqueue: EnqueueFn<Host, A::Raw, ()>,
) -> Result<()> {
    // SAFETY: the caller's promise; such code has only the arguments to depend on.
    unsafe { op::submit(q, Call::new(call.name, enqueue), call.args) }
}

/// Runs `work`, which is at most `m·n·k` multiply-adds, on the compute pool if that pays.
pub fn compute(m: usize, n: usize, k: usize, work: impl FnOnce() + Send) -> Result<(), BoxError> {
    if faer::is_worth_sharing(m, n, k) {
        enq_cpu::on_compute_pool(work)
    } else {
        work()
    }
    Ok(())
}

/// A number, for faer.
pub fn value<T: Scalar>(value: T) -> Faer<T> {
    enq_core::bytemuck::cast(value)
}

/// A vector, for faer.
pub fn vector<T: Scalar, A: Access>(x: &HostSpan<'_, T, Strided, A>) -> faer::Vector<Faer<T>> {
    let x = x.as_raw();
    faer::Vector { ptr: x.as_ptr().cast_mut().cast(), len: x.len(), stride: x.stride() }
}

/// A matrix, for faer.
pub fn matrix<T: Scalar, A: Access>(a: &HostSpan<'_, T, MatrixShape, A>) -> faer::Matrix<Faer<T>> {
    let (row_stride, col_stride) = super::tightened(a.shape()).strides();
    faer::Matrix {
        ptr: a.as_raw().as_ptr().cast_mut().cast(),
        rows: a.rows(),
        cols: a.cols(),
        row_stride: row_stride as isize,
        col_stride: col_stride as isize,
    }
}

/// A mode, for faer.
pub fn op(op: Op) -> faer::Op {
    match op {
        Op::NoTrans => faer::Op::None,
        Op::Trans => faer::Op::Transpose,
        Op::ConjTrans => faer::Op::Adjoint,
    }
}

/// A mode, for faer.
pub fn side(side: Side) -> faer::Side {
    if side == Side::Left { faer::Side::Left } else { faer::Side::Right }
}

/// A mode, for faer.
pub fn uplo(uplo: Uplo) -> faer::Uplo {
    if uplo == Uplo::Upper { faer::Uplo::Upper } else { faer::Uplo::Lower }
}

/// A mode, for faer.
pub fn diag(diag: Diag) -> faer::Diag {
    if diag == Diag::Unit { faer::Diag::Unit } else { faer::Diag::NonUnit }
}
