//! The routines on a GPU, written once for every [`Vendor`].
//!
//! Each `unsafe` block here is sound for the same reasons. Its closure only enqueues, on the stream
//! of its handle, and sets the one mode that calls change. The library is given the command's own
//! arguments, as they are borrowed and in validated shapes, or its scratch. It reads host scalars
//! before it returns.

mod operand;
mod staging;
mod table;

use enq_core::op::{self, Call, EnqueueFn, ScratchFn};
use enq_core::view::{RawMatrix, RawMatrixMut};
use enq_core::{Args, Layout, Queue, Result, Value};

use self::operand::Operand;
use self::staging::{Staging, bytes_for, factors_len, place_of};
use self::table::{Handle, Scalars};
pub(crate) use self::table::{Table, Vendor};
use crate::internal::Checked;
use crate::validate::{Axpy, Dot, Gemm, Gemv, Nrm2, Scal, Trsm};
use crate::{Op, Scalar, Side, Uplo};

#[inline(always)]
pub(crate) fn axpy<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Axpy<'_, T>>) -> Result<()> {
    require::<V>(call.name, |table| table.axpy.of::<T>().require())?;
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, None, |cx| {
            let ((alpha, x, y), state) = (cx.args(), cx.state());
            let handle = state.with(place_of(&alpha))?;
            let (n, incx, incy) = (x.len() as i64, x.stride() as i64, y.stride() as i64);
            let (alpha, x, y) = (alpha.as_ptr().cast(), x.lowest_ptr().cast(), y.lowest_ptr());
            let axpy = state.table.axpy.of::<T>();
            Ok(axpy.call(|axpy| axpy(handle, n, alpha, x, incx, y.cast_mut().cast(), incy))?)
        })
    }
}

#[inline(always)]
pub(crate) fn scal<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Scal<'_, T>>) -> Result<()> {
    require::<V>(call.name, |table| table.scal.of::<T>().require())?;
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, None, |cx| {
            let ((alpha, x), state) = (cx.args(), cx.state());
            let handle = state.with(place_of(&alpha))?;
            // The library does nothing for a negative increment, and here the order is no matter.
            let (n, incx) = (x.len() as i64, x.stride().abs() as i64);
            let (alpha, x) = (alpha.as_ptr().cast(), x.lowest_ptr().cast_mut().cast());
            Ok(state.table.scal.of::<T>().call(|scal| scal(handle, n, alpha, x, incx))?)
        })
    }
}

pub(crate) fn dot<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Dot<'_, T>>) -> Result<()> {
    require::<V>(call.name, |table| table.dot(call.args.0).of::<T>().require())?;
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, None, |cx| {
            let ((conjugate, x, y, result), state) = (cx.args(), cx.state());
            let (handle, result) = (state.with(Scalars::OnDevice)?, result.as_mut_ptr().cast());
            let (n, incx, incy) = (x.len() as i64, x.stride() as i64, y.stride() as i64);
            let (x, y) = (x.lowest_ptr().cast(), y.lowest_ptr().cast());
            let dot = state.table.dot(conjugate).of::<T>();
            Ok(dot.call(|dot| dot(handle, n, x, incx, y, incy, result))?)
        })
    }
}

pub(crate) fn nrm2<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Nrm2<'_, T>>) -> Result<()> {
    require::<V>(call.name, |table| table.nrm2.of::<T>().require())?;
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, None, |cx| {
            let ((x, result), state) = (cx.args(), cx.state());
            let (handle, result) = (state.with(Scalars::OnDevice)?, result.as_mut_ptr().cast());
            // The library gives 0 for a negative increment.
            let (n, incx, x) = (x.len() as i64, x.stride().abs() as i64, x.lowest_ptr().cast());
            Ok(state.table.nrm2.of::<T>().call(|nrm2| nrm2(handle, n, x, incx, result))?)
        })
    }
}

pub(crate) fn gemv<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Gemv<'_, T>>) -> Result<()> {
    let (_, (Value(op), _), ..) = call.args;
    require::<V>(call.name, |table| table.with_copies::<T, _>(&table.gemv, &[op]))?;
    let scratch: Scratch<V, Gemv<'_, T>> = |_, (alpha, (Value(op), a), x, beta, y)| {
        let matrix = if x.is_empty() { y.len() } else { Operand::new(*op, *a).copy_len() };
        Ok(bytes_for::<T>(&[matrix, factors_len(alpha, beta)]))
    };
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, Some(scratch), |cx| {
            let ((alpha, (Value(op), a), x, beta, y), table) = (cx.args(), cx.state().table);
            let mut staging = Staging::<V, _>::new(cx);
            let (alpha, a, x, incx) = if x.is_empty() {
                // The library would not scale `y`. It gets a column of zeros, and for `alpha`,
                // which could turn those into NaN, a factor that matters anyway.
                let zeros = staging.filled(y.len(), T::ZERO)?;
                (beta, Operand::dense(zeros, y.len() as i64, 1), zeros, 1)
            } else {
                (alpha, staging.operand(Operand::new(op, a))?, x.lowest_ptr(), x.stride() as i64)
            };
            let (handle, alpha, beta) = staging.factors(&alpha, &beta)?;
            let (op, m, n, lda, a) = (V::CODES.op::<T>(a.op()), a.rows, a.cols, a.ld, a.ptr.cast());
            let (x, incy, y) = (x.cast(), y.stride() as i64, y.lowest_ptr().cast_mut().cast());
            let gemv = table.gemv.of::<T>();
            Ok(gemv.call(|gemv| gemv(handle, op, m, n, alpha, a, lda, x, incx, beta, y, incy))?)
        })
    }
}

#[inline(always)]
pub(crate) fn gemm<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Gemm<'_, T>>) -> Result<()> {
    let (_, (Value(op_a), _), (Value(op_b), _), ..) = call.args;
    require::<V>(call.name, |table| table.with_copies::<T, _>(&table.gemm, &[op_a, op_b]))?;
    let scratch: Scratch<V, Gemm<'_, T>> = |_, (alpha, a, b, beta, c)| {
        let [a, b, c] = column_major_product(*a, *b, *c);
        let zeros = if a.op_cols() == 0 { c.rows.max(c.cols) as usize } else { 0 };
        Ok(bytes_for::<T>(&[zeros, a.copy_len(), b.copy_len(), factors_len(alpha, beta)]))
    };
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, Some(scratch), |cx| {
            let ((alpha, a, b, beta, c), table) = (cx.args(), cx.state().table);
            let [a, b, c] = column_major_product(a, b, c);
            let (m, n, ldc, c) = (c.rows, c.cols, c.ld, c.ptr.cast_mut().cast());
            let mut staging = Staging::<V, _>::new(cx);
            let (alpha, a, b) = if a.op_cols() == 0 {
                // As in `gemv`: libraries have differed on whether an empty product scales `C`.
                let zeros = staging.filled(m.max(n) as usize, T::ZERO)?;
                (beta, Operand::dense(zeros, m, 1), Operand::dense(zeros, 1, n))
            } else {
                (alpha, staging.operand(a)?, staging.operand(b)?)
            };
            let (handle, alpha, beta) = staging.factors(&alpha, &beta)?;
            let (op_a, op_b) = (V::CODES.op::<T>(a.op()), V::CODES.op::<T>(b.op()));
            let (k, lda, a, ldb, b) = (a.op_cols(), a.ld, a.ptr.cast(), b.ld, b.ptr.cast());
            Ok(table.gemm.of::<T>().call(|gemm| {
                gemm(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
            })?)
        })
    }
}

/// The operands of a product into a column-major `C`: a row-major one holds `Cᵀ = Bᵀ·Aᵀ`.
fn column_major_product<T: Scalar>(
    (Value(op_a), a): (Value<Op>, RawMatrix<T>),
    (Value(op_b), b): (Value<Op>, RawMatrix<T>),
    c: RawMatrixMut<T>,
) -> [Operand<T>; 3] {
    let (a, b, c) = (Operand::new(op_a, a), Operand::new(op_b, b), Operand::new(Op::NoTrans, c));
    let (a, b) = if c.mirrored { (b, a) } else { (a, b) };
    [a.transposed_if(c.mirrored), b.transposed_if(c.mirrored), c]
}

pub(crate) fn trsm<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Trsm<'_, T>>) -> Result<()> {
    let (.., (Value(op), _), _) = call.args;
    require::<V>(call.name, |table| table.with_copies::<T, _>(&table.trsm, &[op]))?;
    let scratch: Scratch<V, Trsm<'_, T>> =
        |_, (.., a, b)| Ok(bytes_for::<T>(&[triangle(*a, *b).copy_len()]));
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, Some(scratch), |cx| {
            let (Value(side), Value(uplo), Value(diag), alpha, a, b) = cx.args();
            let a = Staging::<V, _>::new(cx).operand(triangle(a, b))?;
            let (b, state, codes) = (Operand::new(Op::NoTrans, b), cx.state(), V::CODES);
            let side = if (side == Side::Left) != b.mirrored { Side::Left } else { Side::Right };
            let uplo = if (uplo == Uplo::Upper) != a.mirrored { Uplo::Upper } else { Uplo::Lower };
            let (side, uplo, diag) = (codes.side(side), codes.uplo(uplo), codes.diag(diag));
            let (handle, alpha) = (state.with(place_of(&alpha))?, alpha.as_ptr().cast());
            let (op, lda, a) = (codes.op::<T>(a.op()), a.ld, a.ptr.cast());
            let (m, n, ldb, b) = (b.rows, b.cols, b.ld, b.ptr.cast_mut().cast());
            let trsm = state.table.trsm.of::<T>();
            Ok(trsm.call(|trsm| trsm(handle, side, uplo, op, diag, m, n, alpha, a, lda, b, ldb))?)
        })
    }
}

/// The matrix of a solve. For a row-major `B`, `A·X = B` is solved as `Xᵀ·Aᵀ = Bᵀ`.
fn triangle<T: Scalar>((op, a): (Value<Op>, RawMatrix<T>), b: RawMatrixMut<T>) -> Operand<T> {
    Operand::new(op.0, a).transposed_if(b.shape().layout() == Layout::RowMajor)
}

type Scratch<V, A> = ScratchFn<<A as Args>::Raw, Handle<V>>;

/// Finds a routine's functions now, so that a missing one fails the call and not the queue.
#[inline(always)]
fn require<V: Vendor>(name: &str, functions: impl FnOnce(&Table) -> Result<()>) -> Result<()> {
    V::table().and_then(functions).map_err(|error| error.in_command(name))
}

/// # Safety
/// - As for [`op::submit`].
#[inline(always)]
unsafe fn submit<V: Vendor, A: Args>(
    q: &Queue,
    Checked { name, args }: Checked<A>,
    scratch: Option<Scratch<V, A>>,
    enqueue: EnqueueFn<V::Backend, A::Raw, Handle<V>>,
) -> Result<()> {
    let call = Call::new(name, enqueue);
    let call = if let Some(bytes) = scratch { call.scratch(bytes) } else { call };
    // SAFETY: the caller's promise.
    unsafe { op::submit(q, call, args) }
}
