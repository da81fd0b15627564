//! Small products that add up in one matrix, so one that is lost or repeated shows.

use anyhow::{Result, ensure};
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N as N;
use enq::blas::Op::NoTrans;
use enq::prelude::*;

use super::{COMMANDS, SOURCE};
use crate::contender::{Output, Site, on_array};
use crate::harness::Contest;
use crate::raw::{Kernel, call, cublas, params};
use crate::rows::Bench;
use crate::{check, random};

const ORDER: usize = 64;
const LEN: usize = ORDER * ORDER;
const BATCHES: u32 = 5;

#[kernel]
fn twice(a: &f32, t: &mut f32) {
    *t = 2.0 * *a;
}

pub(super) fn gemm64(bench: &Bench) -> Result<Contest> {
    let (q, stream, zeros) = (bench.queue()?, bench.stream()?, vec![0.0; LEN].into());
    let [a, b] = inputs(&q)?;
    let enq = on_array(&q, &zeros, move |q, c| {
        Ok(q.batch(|q| Ok((0..COMMANDS).try_for_each(|_| add_product(q, &a, &b, c))?))?)
    })?;
    let ([a, b], handle) = (inputs(&stream)?, cublas(&stream)?);
    let raw = on_array(&stream, &zeros, move |_, c| {
        // SAFETY: the arrays and the handle are the stream's.
        (0..COMMANDS)
            .try_for_each(|_| unsafe { raw_add_product(handle, a.ptr(), b.ptr(), c.ptr()) })
    })?;
    Ok(Contest::new(BATCHES, enq, raw, judge))
}

/// Half as many products, each of a temporary that holds twice the first matrix.
pub(super) fn temporaries(bench: &Bench) -> Result<Contest> {
    let (q, stream, zeros) = (bench.queue()?, bench.stream()?, vec![0.0; LEN].into());
    let ([a, b], mut batches, mut warm) = (inputs(&q)?, 0, 0);
    let enq = on_array(&q, &zeros, move |q, c| {
        q.batch(|q| {
            for _ in 0..COMMANDS / 2 {
                // SAFETY: the kernel writes all of it first. The baseline does not clear it either.
                let mut t = unsafe { q.uninit(LEN) }?;
                q.launch(LEN, twice(&a, &mut t))?;
                add_product(q, &t, &b, c)?;
            }
            Ok(())
        })?;
        batches += 1;
        if batches % BATCHES == 0 {
            let report = q.batch_report();
            warm = if batches == BATCHES { report.captures } else { warm };
            ensure!(report.captures == warm, "it captured after its first round: {report}");
        }
        Ok(())
    })?;

    stream.keep_pooled_memory()?;
    let ([a, b], handle, kernel) =
        (inputs(&stream)?, cublas(&stream)?, Kernel::compile(&stream, SOURCE, "twice")?);
    let raw = on_array(&stream, &zeros, move |stream, c| {
        // SAFETY: these are the kernel's parameters, and all belong to the stream and have `LEN` elements.
        let step = |t: *mut f32| unsafe {
            kernel.launch(LEN as u32 / 256, 256, params![a.ptr(), t])?;
            raw_add_product(handle, t, b.ptr(), c.ptr())
        };
        (0..COMMANDS / 2).try_for_each(|_| stream.with_temporary(LEN, step))
    })?;
    Ok(Contest::new(BATCHES, enq, raw, judge))
}

fn inputs<S: Site>(site: &S) -> Result<[S::Array<f32>; 2]> {
    Ok([site.upload(&random::f32s("a", LEN))?, site.upload(&random::f32s("b", LEN))?])
}

fn add_product(
    q: &Queue,
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    c: &mut Buffer<f32>,
) -> enq::Result<()> {
    let (a, b, mut c) =
        (a.matrix(ORDER, ORDER)?, b.matrix(ORDER, ORDER)?, c.matrix_mut(ORDER, ORDER)?);
    blas::gemm(q, NoTrans, NoTrans, 1.0, &a, &b, 1.0, &mut c)
}

/// # Safety
/// - Each is an array of `LEN` elements on the handle's stream.
unsafe fn raw_add_product(
    handle: cublasHandle_t,
    a: *const f32,
    b: *const f32,
    c: *mut f32,
) -> Result<()> {
    let n = ORDER as i32;
    // SAFETY: the caller's promise.
    unsafe { call!(cublas::cublasSgemm_v2(handle, N, N, n, n, n, &1.0, a, n, b, n, &1.0, c, n)) }
}

fn judge(got: &Output<f32>) -> Result<()> {
    let c: Vec<_> = got.array.iter().map(|c| c / (BATCHES * COMMANDS) as f32).collect();
    check::product(ORDER, [&random::f32s("a", LEN), &random::f32s("b", LEN), &c], 2e-4)
}
