//! The routines on a device with host memory.
//!
//! Each `unsafe` block here is sound for the same two reasons. Its closure only enqueues host code.
//! That code gives faer the command's own arguments, as they are borrowed, in validated shapes.

use enq_core::{Queue, Result, Value};
use enq_faer::Routines;

use crate::Scalar;
use crate::internal::Checked;
use crate::internal::host::{self, Faer, compute, matrix, submit, value, vector};
use crate::validate::{Axpy, Dot, Gemm, Gemv, Nrm2, Scal, Trsm};

pub(crate) fn axpy<T: Scalar>(q: &Queue, call: Checked<Axpy<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(alpha, x, y)| {
                Faer::<T>::axpy(value(alpha), vector(&x), vector(&y));
                Ok(())
            })?)
        })
    }
}

pub(crate) fn scal<T: Scalar>(q: &Queue, call: Checked<Scal<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(alpha, x)| {
                Faer::<T>::scal(value(alpha), vector(&x));
                Ok(())
            })?)
        })
    }
}

pub(crate) fn dot<T: Scalar>(q: &Queue, call: Checked<Dot<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(conjugate, x, y, result)| {
                let dot = Faer::<T>::dot(conjugate, vector(&x), vector(&y));
                result[0] = enq_core::bytemuck::cast(dot);
                Ok(())
            })?)
        })
    }
}

pub(crate) fn nrm2<T: Scalar>(q: &Queue, call: Checked<Nrm2<'_, T>>) -> Result<()> {
    // SAFETY: see the module. Both crates have the same real type for `T`.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(x, result)| {
                let result = result.as_mut_ptr().cast::<<Faer<T> as Routines>::Real>();
                result.write(Faer::<T>::nrm2(vector(&x)));
                Ok(())
            })?)
        })
    }
}

pub(crate) fn gemv<T: Scalar>(q: &Queue, call: Checked<Gemv<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(alpha, (Value(op), a), x, beta, y)| {
                let (alpha, beta) = (value(alpha), value(beta));
                compute(y.len(), 1, x.len(), || {
                    Faer::<T>::gemv(alpha, host::op(op), matrix(&a), vector(&x), beta, vector(&y));
                })
            })?)
        })
    }
}

pub(crate) fn gemm<T: Scalar>(q: &Queue, call: Checked<Gemm<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(alpha, (Value(op_a), a), (Value(op_b), b), beta, c)| {
                let (alpha, beta) = (value(alpha), value(beta));
                let (op_a, op_b) = (host::op(op_a), host::op(op_b));
                compute(a.rows(), a.cols(), c.cols(), || {
                    Faer::<T>::gemm(alpha, op_a, matrix(&a), op_b, matrix(&b), beta, matrix(&c));
                })
            })?)
        })
    }
}

pub(crate) fn trsm<T: Scalar>(q: &Queue, call: Checked<Trsm<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(
                |(Value(side), Value(uplo), Value(diag), alpha, (Value(op), a), b)| {
                    let (side, uplo, diag) = (host::side(side), host::uplo(uplo), host::diag(diag));
                    let (alpha, op) = (value(alpha), host::op(op));
                    compute(b.rows(), b.cols(), a.rows(), || {
                        Faer::<T>::trsm(side, uplo, diag, alpha, op, matrix(&a), matrix(&b));
                    })
                },
            )?)
        })
    }
}
