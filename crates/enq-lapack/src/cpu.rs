//! The routines on a device with host memory.
//!
//! Each `unsafe` block here is sound for the same two reasons. Its closure only enqueues host code.
//! That code gives faer the command's own arguments, as they are borrowed, in validated shapes.

use enq_blas::internal::host::{self, Faer, compute, matrix, submit, vector};
use enq_blas::internal::{Checked, Rules};
use enq_core::{Queue, Result, Value};
use enq_faer::Routines;

use crate::validate::{Geqrf, Getrf, Getrs, Laswp, Ormqr, Potrf, Potrs};
use crate::{Lu, Op, Scalar, Status};

pub(crate) fn getrf<T: Scalar>(q: &Queue, call: Checked<Getrf<'_, T>>) -> Result<Lu> {
    let (rules, a) = (Rules(call.name), call.args);
    // SAFETY: see the module.
    Lu::produce(q, a.rows(), a.rows().min(a.cols()), |pivots, info| unsafe {
        submit(q, rules.passed((a, pivots, info)), |cx| {
            Ok(cx.enqueue(|(a, pivots, info)| {
                compute(a.rows(), a.cols(), pivots.len(), || {
                    // Not in place: midway they are relative to a block, and a panic would leave them so.
                    let mut found = vec![0; pivots.len()];
                    info[0] = Faer::<T>::getrf(matrix(&a), &mut found) as i32;
                    pivots.copy_from_slice(&found);
                })
            })?)
        })
    })
}

pub(crate) fn getrs<T: Scalar>(q: &Queue, call: Checked<Getrs<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(Value(op), lu, pivots, b)| {
                compute(b.rows(), b.cols(), b.rows(), || {
                    Faer::<T>::getrs(host::op(op), matrix(&lu), pivots, matrix(&b));
                })
            })?)
        })
    }
}

pub(crate) fn laswp<T: Scalar>(q: &Queue, call: Checked<Laswp<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(pivots, a)| {
                Faer::<T>::laswp(matrix(&a), pivots);
                Ok(())
            })?)
        })
    }
}

pub(crate) fn potrf<T: Scalar>(q: &Queue, call: Checked<Potrf<'_, T>>) -> Result<Status> {
    let (rules, (uplo, a)) = (Rules(call.name), call.args);
    // SAFETY: see the module.
    Status::of_cholesky::<T>(q, 0, |info, _| unsafe {
        submit(q, rules.passed((uplo, a, info)), |cx| {
            Ok(cx.enqueue(|(Value(uplo), a, info)| {
                compute(a.rows(), a.rows(), a.rows() / 3, || {
                    info[0] = Faer::<T>::potrf(host::uplo(uplo), matrix(&a)) as i32;
                })
            })?)
        })
    })
}

pub(crate) fn potrs<T: Scalar>(q: &Queue, call: Checked<Potrs<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit(q, call, |cx| {
            Ok(cx.enqueue(|(Value(uplo), factor, b)| {
                compute(b.rows(), b.cols(), b.rows(), || {
                    Faer::<T>::potrs(host::uplo(uplo), matrix(&factor), matrix(&b));
                })
            })?)
        })
    }
}

pub(crate) fn geqrf<T: Scalar>(q: &Queue, call: Checked<Geqrf<'_, T>>) -> Result<()> {
    let (rules, (a, tau)) = (Rules(call.name), call.args);
    // SAFETY: see the module.
    unsafe {
        submit(q, rules.passed((a, tau.into_vector())), |cx| {
            Ok(cx.enqueue(|(a, tau)| {
                compute(a.rows(), a.cols(), tau.len(), || {
                    Faer::<T>::geqrf(matrix(&a), vector(&tau));
                })
            })?)
        })
    }
}

pub(crate) fn ormqr<T: Scalar>(q: &Queue, call: Checked<Ormqr<'_, T>>) -> Result<()> {
    let (rules, (side, op, qr, tau, c)) = (Rules(call.name), call.args);
    // SAFETY: see the module.
    unsafe {
        submit(q, rules.passed((side, op, qr, tau.into_vector(), c)), |cx| {
            Ok(cx.enqueue(|(Value(side), Value(op), qr, tau, c)| {
                let (side, adjoint) = (host::side(side), op != Op::NoTrans);
                compute(c.rows(), c.cols(), tau.len(), || {
                    Faer::<T>::unmqr(side, adjoint, matrix(&qr), vector(&tau), matrix(&c));
                })
            })?)
        })
    }
}
