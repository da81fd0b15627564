//! Small matrix products. One that is lost or repeated changes the result.

use anyhow::{Result, ensure};
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N as N;
use enq::blas::Op::NoTrans;
use enq::prelude::*;

use super::{COMMANDS, raw_kernel};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::Contest;
use crate::raw::{Replay, call, cublas, params, sgemm};
use crate::rows::{Baseline, Bench};
use crate::{check, random};

const ORDER: usize = 64;
const LEN: usize = ORDER * ORDER;
const BATCHES: u32 = 5;

#[kernel]
fn twice(a: &f32, t: &mut f32) {
    *t = 2.0 * *a;
}

/// A chain of `c ← a·b`, for a rotation `a`, between two matrices.
pub(crate) fn gemm64(bench: &Bench) -> Result<Contest> {
    let (q, stream, start, rotation) =
        (bench.queue()?, bench.stream()?, random::f32s("b", LEN), rotation());
    let (a, mut other) = (q.upload(&rotation)?, q.zeros(LEN)?);
    let enq = on_array(&q, &start, move |q, b| {
        let mut pair = |q: &Queue| {
            product(q, &a, b, 0.0, &mut other).and_then(|()| product(q, &a, &other, 0.0, b))
        };
        Ok(q.batch(|q| Ok((0..COMMANDS / 2).try_for_each(|_| pair(q))?))?)
    })?;
    let (a, other, handle) = (stream.upload(&rotation)?, stream.allocate(LEN)?, cublas(&stream)?);
    let mut replay = Replay::Uncaptured;
    let raw = on_array(&stream, &start, move |stream, b| {
        // SAFETY: the arrays and the handle are the stream's.
        let pair = |_| unsafe {
            sgemm(handle, ORDER, [&a, b, &other])
                .and_then(|()| sgemm(handle, ORDER, [&a, &other, b]))
        };
        replay.run(stream, || (0..COMMANDS / 2).try_for_each(pair))
    })?;
    let rotate = |b: Vec<f64>, _| {
        let entry = |at: usize| {
            (0..ORDER)
                .map(|k| f64::from(rotation[k * ORDER + at % ORDER]) * b[at / ORDER * ORDER + k])
                .sum()
        };
        (0..LEN).map(entry).collect()
    };
    let want = (0..BATCHES * COMMANDS).fold(start.iter().map(|&b| b.into()).collect(), rotate);
    Ok(Contest::new(BATCHES, enq, raw, move |got| check::close(&got.array, &want, 1e-3)))
}

/// A random reflection, with its columns shifted by one so that it is not its own inverse.
fn rotation() -> Vec<f32> {
    let v = random::f64s("mirror", ORDER);
    let square: f64 = v.iter().map(|v| v * v).sum();
    let entry = |i: usize, j: usize| f64::from(i == j) - 2.0 * v[i] * v[j] / square;
    (0..LEN).map(|at| entry(at % ORDER, (at / ORDER + 1) % ORDER) as f32).collect()
}

/// A sum of products, each of a temporary that holds twice the first matrix.
pub(super) fn temporaries(bench: &Bench, baseline: Baseline) -> Result<Contest> {
    let (q, stream, zeros) = (bench.queue()?, bench.stream()?, vec![0.0; LEN].into());
    let ([a, b], mut batches, mut warm) = (inputs(&q)?, 0, 0);
    let enq = on_array(&q, &zeros, move |q, c| {
        q.batch(|q| {
            for _ in 0..COMMANDS / 2 {
                // SAFETY: the kernel writes all of it first. The baseline does not clear it either.
                let mut t = unsafe { q.uninit(LEN) }?;
                q.launch(LEN, twice(&a, &mut t))?;
                product(q, &t, &b, 1.0, c)?;
            }
            Ok(())
        })?;
        batches += 1;
        if batches % BATCHES == 0 {
            let report = q.batch_report();
            // The second round captures the plan, whose kernels are compiled after the first.
            warm = if batches <= 2 * BATCHES { report.captures } else { warm };
            ensure!(report.captures == warm, "it captured after its second round: {report}");
        }
        Ok(())
    })?;

    stream.keep_pooled_memory()?;
    let ([a, b], handle, kernel) =
        (inputs(&stream)?, cublas(&stream)?, raw_kernel(&stream, "twice", baseline)?);
    let (kept, mut replay) = (stream.allocate::<f32>(LEN)?, baseline.replay());
    let raw = on_array(&stream, &zeros, move |stream, c| {
        // SAFETY: these are the kernel's parameters, and all belong to the stream and have `LEN` elements.
        let step = |t: *mut f32| unsafe {
            kernel.launch(LEN as u32 / 256, 256, params![a.ptr(), t])?;
            raw_add_product(handle, t, b.ptr(), c.ptr())
        };
        let with_temporary = |_| match baseline {
            Baseline::Plain => stream.with_temporary(LEN, step),
            // An expert allocates once, and uses that array for every temporary.
            Baseline::Expert => step(kept.ptr()),
        };
        replay.run(stream, || (0..COMMANDS / 2).try_for_each(with_temporary))
    })?;
    Ok(Contest::new(BATCHES, enq, raw, judge))
}

fn inputs<S: Runtime>(runtime: &S) -> Result<[S::Array<f32>; 2]> {
    Ok([runtime.upload(&random::f32s("a", LEN))?, runtime.upload(&random::f32s("b", LEN))?])
}

fn product(
    q: &Queue,
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    beta: f32,
    c: &mut Buffer<f32>,
) -> enq::Result<()> {
    let (a, b, mut c) =
        (a.matrix(ORDER, ORDER)?, b.matrix(ORDER, ORDER)?, c.matrix_mut(ORDER, ORDER)?);
    blas::gemm(q, NoTrans, NoTrans, 1.0, &a, &b, beta, &mut c)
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
