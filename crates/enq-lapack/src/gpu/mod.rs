//! The routines on a GPU, written once for every [`Vendor`].
//!
//! Each `unsafe` block here is sound for the same reasons. Its closure only enqueues, on the stream
//! of its handle. The library is given the command's own arguments, as they are borrowed, in
//! validated shapes whose sizes [`admit`] has found to fit, and the scratch that it asked for.

mod table;
#[cfg(all(test, feature = "cuda"))]
mod tests;

use std::ffi::c_int;

use enq_blas::internal::vendor::{Function, In, Out, Typed};
use enq_blas::internal::{Checked, Rules, tightened};
use enq_core::op::{self, Call, EnqueueFn, ScratchFn};
use enq_core::view::{Access, RawSpan};
use enq_core::{
    Args, AsMatrixMut, AsView, AsViewMut, BoxError, Error, MatrixShape, Queue, Result, Value,
};

use self::table::Handle;
pub(crate) use self::table::{Table, Vendor};
use crate::validate::{Geqrf, Getrf, Getrs, Laswp, MAX_ORDER, Ormqr, Potrf, Potrs, on_device_of};
use crate::{Lu, Scalar, Status};

pub(crate) fn getrf<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Getrf<'_, T>>) -> Result<Lu> {
    let (rules, a) = (Rules(call.name), call.args);
    admit::<V>(rules, &[("a", a.shape())], |table| {
        both::<T, _, _>(&table.getrf_size, &table.getrf)
    })?;
    // SAFETY: see the module.
    Lu::produce(q, a.rows(), a.rows().min(a.cols()), |pivots, info| unsafe {
        submit::<V, _>(
            q,
            rules.passed((a, pivots, info)),
            |handle, &(a, ..)| {
                let (m, n, a, lda) = parts(a);
                let size = handle.table.getrf_size.of::<T>();
                scratch_bytes::<T, _>(size, |size, len| size(handle.raw, m, n, a, lda, len))
            },
            |cx| {
                let ((a, pivots, info), (work, _)) = (cx.args(), work::<T>(cx.scratch()));
                let ((m, n, a, lda), handle) = (parts(a), cx.state());
                let (pivots, info) = (pivots.as_mut_ptr(), info.as_mut_ptr());
                let getrf = handle.table.getrf.of::<T>();
                Ok(getrf.call(|getrf| getrf(handle.raw, m, n, a, lda, work, pivots, info))?)
            },
        )
    })
}

pub(crate) fn getrs<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Getrs<'_, T>>) -> Result<()> {
    let (_, lu, _, b) = &call.args;
    let matrices = [("lu", lu.shape()), ("b", b.shape())];
    admit::<V>(Rules(call.name), &matrices, |table| table.getrs.of::<T>().require())?;
    // SAFETY: see the module. `Pivots` keeps every pivot within the matrix.
    unsafe {
        submit::<V, _>(q, call, no_scratch, |cx| {
            let ((Value(op), lu, pivots, b), handle) = (cx.args(), cx.state());
            let ((.., lu, lda), (n, nrhs, b, ldb)) = (parts(lu), parts(b));
            let (op, pivots, info) =
                (V::CODES.op::<T>(op), pivots.as_ptr().cast(), handle.unused_info);
            let getrs = handle.table.getrs.of::<T>();
            Ok(getrs.call(|getrs| getrs(handle.raw, op, n, nrhs, lu, lda, pivots, b, ldb, info))?)
        })
    }
}

pub(crate) fn laswp<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Laswp<'_, T>>) -> Result<()> {
    let matrices = [("a", call.args.1.shape())];
    admit::<V>(Rules(call.name), &matrices, |table| table.laswp.of::<T>().require())?;
    // SAFETY: see the module. `Pivots` keeps every pivot within the matrix.
    unsafe {
        submit::<V, _>(q, call, no_scratch, |cx| {
            let ((pivots, a), handle) = (cx.args(), cx.state());
            let ((_, n, a, lda), last, pivots) = (parts(a), pivots.len() as c_int, pivots.as_ptr());
            let laswp = handle.table.laswp.of::<T>();
            Ok(laswp.call(|laswp| laswp(handle.raw, n, a, lda, 1, last, pivots.cast(), 1))?)
        })
    }
}

pub(crate) fn potrf<V: Vendor, T: Scalar>(
    q: &Queue,
    call: Checked<Potrf<'_, T>>,
) -> Result<Status> {
    let (rules, (uplo, a)) = (Rules(call.name), call.args);
    admit::<V>(rules, &[("a", a.shape())], |table| {
        both::<T, _, _>(&table.potrf_size, &table.potrf)
    })?;
    // SAFETY: see the module. `diagonal` is device memory of its own.
    Status::of_cholesky::<T>(q, a.rows(), |info, diagonal| unsafe {
        submit::<V, _>(
            q,
            rules.passed((uplo, a, info, diagonal)),
            |handle, &(Value(uplo), a, ..)| {
                let ((n, _, a, lda), uplo) = (parts(a), V::CODES.uplo(uplo));
                let size = handle.table.potrf_size.of::<T>();
                scratch_bytes::<T, _>(size, |size, len| size(handle.raw, uplo, n, a, lda, len))
            },
            |cx| {
                let (Value(uplo), factor, info, diagonal) = cx.args();
                let ((n, _, a, lda), (work, len)) = (parts(factor), work::<T>(cx.scratch()));
                let (uplo, info, handle) = (V::CODES.uplo(uplo), info.as_mut_ptr(), cx.state());
                let potrf = handle.table.potrf.of::<T>();
                potrf.call(|potrf| potrf(handle.raw, uplo, n, a, lda, work, len, info))?;
                Ok(cx.copy(factor.into_diagonal(), diagonal.into_vector())?)
            },
        )
    })
}

pub(crate) fn potrs<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Potrs<'_, T>>) -> Result<()> {
    let (_, factor, b) = &call.args;
    let matrices = [("factor", factor.shape()), ("b", b.shape())];
    admit::<V>(Rules(call.name), &matrices, |table| table.potrs.of::<T>().require())?;
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(q, call, no_scratch, |cx| {
            let ((Value(uplo), factor, b), handle) = (cx.args(), cx.state());
            let ((.., a, lda), (n, nrhs, b, ldb)) = (parts(factor), parts(b));
            let (uplo, info) = (V::CODES.uplo(uplo), handle.unused_info);
            let potrs = handle.table.potrs.of::<T>();
            Ok(potrs.call(|potrs| potrs(handle.raw, uplo, n, nrhs, a, lda, b, ldb, info))?)
        })
    }
}

pub(crate) fn geqrf<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Geqrf<'_, T>>) -> Result<()> {
    let (rules, matrices) = (Rules(call.name), [("a", call.args.0.shape())]);
    admit::<V>(rules, &matrices, |table| both::<T, _, _>(&table.geqrf_size, &table.geqrf))?;
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(
            q,
            call,
            |handle, &(a, _)| {
                let (m, n, a, lda) = parts(a);
                let size = handle.table.geqrf_size.of::<T>();
                scratch_bytes::<T, _>(size, |size, len| size(handle.raw, m, n, a, lda, len))
            },
            |cx| {
                let ((a, tau), (work, len)) = (cx.args(), work::<T>(cx.scratch()));
                let ((m, n, a, lda), tau, handle) = (parts(a), tau.as_mut_ptr().cast(), cx.state());
                let (geqrf, info) = (handle.table.geqrf.of::<T>(), handle.unused_info);
                Ok(geqrf.call(|geqrf| geqrf(handle.raw, m, n, a, lda, tau, work, len, info))?)
            },
        )
    }
}

pub(crate) fn ormqr<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Ormqr<'_, T>>) -> Result<()> {
    let (.., qr, _, c) = &call.args;
    let (rules, matrices) = (Rules(call.name), [("qr", qr.shape()), ("c", c.shape())]);
    admit::<V>(rules, &matrices, |table| both::<T, _, _>(&table.ormqr_size, &table.ormqr))?;
    if !V::WRITES_REFLECTORS {
        return reflect::<V, T>(q, call);
    }
    // They are only lent for reading, which other queues may be doing too.
    let (side, op, qr, tau, mut c) = call.args;
    for device in [qr.device(), tau.device(), c.device()] {
        on_device_of(q, rules, device)?;
    }
    let (rows, count) = (qr.rows(), tau.len());
    // SAFETY: the copies write all of both.
    let (mut own_qr, mut own_tau) = unsafe { (q.uninit(rows * count)?, q.uninit(count)?) };
    q.copy_matrix(&qr.into_block(.., ..count)?, &mut own_qr.matrix_mut(rows, count)?)?;
    q.copy(&tau, &mut own_tau)?;
    let args = (side, op, own_qr.matrix(rows, count)?, own_tau.view(), c.as_matrix_mut());
    reflect::<V, T>(q, rules.passed(args))
}

fn reflect<V: Vendor, T: Scalar>(q: &Queue, call: Checked<Ormqr<'_, T>>) -> Result<()> {
    // SAFETY: see the module.
    unsafe {
        submit::<V, _>(
            q,
            call,
            |handle, &(Value(side), Value(op), qr, tau, c)| {
                let (side, op) = (V::CODES.side(side), V::CODES.op::<T>(op));
                let ((.., a, lda), (m, n, c, ldc)) = (parts(qr), parts(c));
                let (k, tau): (_, In) = (tau.len() as c_int, tau.as_ptr().cast());
                scratch_bytes::<T, _>(handle.table.ormqr_size.of::<T>(), |size, len| {
                    size(handle.raw, side, op, m, n, k, a, lda, tau, c, ldc, len)
                })
            },
            |cx| {
                let (Value(side), Value(op), qr, tau, c) = cx.args();
                let ((work, len), handle) = (work::<T>(cx.scratch()), cx.state());
                let (side, op) = (V::CODES.side(side), V::CODES.op::<T>(op));
                let ((.., a, lda), (m, n, c, ldc)) = (parts(qr), parts(c));
                let (k, tau, info) = (tau.len() as c_int, tau.as_ptr().cast(), handle.unused_info);
                Ok(handle.table.ormqr.of::<T>().call(|ormqr| {
                    ormqr(handle.raw, side, op, m, n, k, a, lda, tau, c, ldc, work, len, info)
                })?)
            },
        )
    }
}

/// Fails the call, and not later the queue, if a function is missing or a matrix is too large for
/// the library's 32-bit sizes and offsets.
fn admit<V: Vendor>(
    rules: Rules,
    matrices: &[(&str, MatrixShape)],
    functions: impl FnOnce(&Table) -> Result<()>,
) -> Result<()> {
    for (name, shape) in matrices {
        let span = tightened(*shape).leading_dimension().saturating_mul(shape.cols());
        if span > MAX_ORDER {
            let problem =
                format!("its columns span {span} elements, and on a GPU may span {MAX_ORDER}");
            return Err(rules.broken(name, problem));
        }
    }
    V::table().and_then(functions).map_err(|error| error.in_command(rules.0))
}

fn both<T: Scalar, S: Copy, F: Copy>(size: &Typed<S>, routine: &Typed<F>) -> Result<()> {
    routine.of::<T>().require().and_then(|()| size.of::<T>().require())
}

/// The rows, columns, address and leading dimension of an admitted matrix.
fn parts<T: Scalar, A: Access>(a: RawSpan<T, MatrixShape, A>) -> (c_int, c_int, Out, c_int) {
    let shape = tightened(a.shape());
    let [rows, cols, ld] = [shape.rows(), shape.cols(), shape.leading_dimension()];
    (rows as c_int, cols as c_int, a.as_ptr().cast_mut().cast(), ld as c_int)
}

/// The bytes of the elements that a `_bufferSize` function asks for. Never 0, which has no address.
fn scratch_bytes<T, F: Copy>(
    function: &Function<F>,
    ask: impl FnOnce(F, *mut c_int) -> c_int,
) -> Result<usize, BoxError> {
    let mut len: c_int = 0;
    function.call(|function| ask(function, &raw mut len))?;
    let too_large = |_| Error::unsupported("a matrix of this size", "its scratch passes 32 bits");
    Ok(usize::try_from(len).map_err(too_large)?.max(1) * size_of::<T>())
}

fn no_scratch<S, R>(_: &mut S, _: &R) -> Result<usize, BoxError> {
    Ok(0)
}

/// The address and the length of what [`scratch_bytes`] asked for.
fn work<T>(scratch: *mut [u8]) -> (Out, c_int) {
    (scratch.cast(), (scratch.len() / size_of::<T>()) as c_int)
}

/// # Safety
/// - As for [`op::submit`].
unsafe fn submit<V: Vendor, A: Args>(
    q: &Queue,
    call: Checked<A>,
    scratch: ScratchFn<A::Raw, Handle<V>>,
    enqueue: EnqueueFn<V::Backend, A::Raw, Handle<V>>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { op::submit(q, Call::new(call.name, enqueue).scratch(scratch), call.args) }
}
