//! BLAS calls. Those in this file are small, so their time is all submission.

mod large;
mod level1;
mod on_cpu;

use std::rc::Rc;

use anyhow::Result;
use cudarc::cublas::sys::cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE;
use enq::blas::Op;
use enq::prelude::*;
use enq::{Path, Provider};

pub(super) use self::on_cpu::cpu_gemm_1024;
use super::{Baseline, Bench, MICROS, MILLIS, Row, SMALL_CALLS, twins};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{self, Stream, call, openblas};
use crate::{check, random};

#[rustfmt::skip]
pub(super) fn rows() -> Vec<Row> {
    use Layout::{ColMajor, RowMajor};
    let beside_openblas = |row: Row| row.unless(openblas::skip_reason);
    let [dot_chain, expert_dot_chain] = twins("blas/dot-chain", MICROS, ["cublasSdot with a host result, and cublasSaxpy", "the same calls in a graph, with a device scalar"], dot_chain);
    vec![
        Row::cuda("blas/gemm-f32-4096", MILLIS, "cublasSgemm", |bench| large::gemm(bench, ColMajor)),
        Row::cuda("blas/gemm-f16-8192", MILLIS, "cublasGemmEx", large::gemm_f16),
        Row::cuda("blas/gemm-row-major", MILLIS, "cublasSgemm", |bench| large::gemm(bench, RowMajor)),
        Row::cuda("blas/gemv-batch", MICROS, "cublasSgemvStridedBatched", large::gemv_batch),
        Row::cuda("blas/gemm-batch", MICROS, "cublasSgemmStridedBatched", large::gemm_batch),
        Row::cuda("blas/transpose", MICROS, "cublasSgeam", large::transpose),
        Row::cuda("blas/axpy-small", MICROS, "cublasSaxpy", kernel_axpy),
        Row::cuda("blas/axpy-large", MICROS, "cublasSaxpy", level1::axpy),
        Row::cuda("blas/dot-large", MICROS, "cublasSdot", level1::dot),
        Row::cuda("blas/nrm2-large", MICROS, "cublasSnrm2", level1::nrm2),
        Row::cuda("blas/iamax-large", MICROS, "cublasIsamax", level1::iamax),
        dot_chain,
        expert_dot_chain,
        beside_openblas(Row::new("cpu/gemm-over-openblas", MILLIS, "OpenBLAS's dgemm", |bench| on_cpu::gemm(bench, 2048))),
        beside_openblas(Row::new("cpu/gemv-over-openblas", MILLIS, "OpenBLAS's dgemv", |bench| on_cpu::gemv(bench, 4096))),
    ]
}

/// A queue whose BLAS calls go to the vendor's library, as only those take a path.
fn on_vendor(bench: &Bench, path: Path) -> Result<Queue> {
    Ok(bench.queue_with(path)?.with_provider(Provider::Vendor))
}

pub(super) fn native_axpy(bench: &Bench) -> Result<Contest> {
    let axpy = Axpy::new();
    let enq = axpy.enq(&on_vendor(bench, Path::Native)?)?;
    Ok(axpy.contest(enq, axpy.raw(&bench.stream()?, |_| Ok(()))?))
}

/// The same calls as enq's own kernel.
fn kernel_axpy(bench: &Bench) -> Result<Contest> {
    let axpy = Axpy::new();
    Ok(axpy.contest(axpy.enq(&bench.queue()?)?, axpy.raw(&bench.stream()?, |_| Ok(()))?))
}

pub(super) fn host_task_axpy(bench: &Bench) -> Result<Contest> {
    let axpy = Axpy::new();
    let enq = axpy.enq(&on_vendor(bench, Path::HostTask)?)?;
    Ok(axpy.contest(enq, axpy.raw(&bench.stream()?, Stream::wait)?))
}

pub(super) fn both_paths(bench: &Bench) -> Result<Contest> {
    let axpy = Axpy::new();
    let on = |path| axpy.enq(&on_vendor(bench, path)?);
    Ok(axpy.contest(on(Path::Native)?, on(Path::HostTask)?))
}

/// `y ← alpha·x + y`, again and again.
struct Axpy {
    x: Rc<[f32]>,
    y: Rc<[f32]>,
}

impl Axpy {
    const LEN: usize = 1024;
    const ALPHA: f32 = 0.37;

    fn new() -> Self {
        Self { x: random::f32s("x", Self::LEN), y: random::f32s("y", Self::LEN) }
    }

    fn enq(&self, q: &Queue) -> Result<impl Contender<Output = Output<f32>> + use<>> {
        let x = q.upload(&self.x)?;
        on_array(q, &self.y, move |q, y| Ok(blas::axpy(q, Self::ALPHA, &x, y)?))
    }

    /// `then` follows each call.
    fn raw<F: Fn(&Stream) -> Result<()>>(
        &self,
        stream: &Stream,
        then: F,
    ) -> Result<impl Contender<Output = Output<f32>> + use<F>> {
        let (handle, x, n) = (raw::cublas(stream)?, stream.upload(&self.x)?, Self::LEN as i32);
        on_array(stream, &self.y, move |stream, y| {
            // SAFETY: the handle is the stream's, and both arrays have `n` elements.
            unsafe {
                call!(cublas::cublasSaxpy_v2(handle, n, &Self::ALPHA, x.ptr(), 1, y.ptr(), 1))
            }?;
            then(stream)
        })
    }

    fn contest(
        &self,
        enq: impl Contender<Output = Output<f32>> + 'static,
        baseline: impl Contender<Output = Output<f32>> + 'static,
    ) -> Contest {
        let calls = f64::from(SMALL_CALLS);
        let sum = |(&x, &y)| calls * f64::from(Self::ALPHA) * f64::from(x) + f64::from(y);
        let want: Vec<_> = self.x.iter().zip(self.y.iter()).map(sum).collect();
        // Each call may round. A missing call would still give an error of thirty times the tolerance.
        let tolerance = calls * f64::from(f32::EPSILON);
        Contest::new(SMALL_CALLS, enq, baseline, move |got| {
            check::close(&got.array, &want, tolerance)
        })
    }
}

pub(super) fn native_gemm64(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 64;
    let [a, b] = ["a", "b"].map(|name| random::f32s(name, ORDER * ORDER));
    let unwritten = Rc::from([f32::NAN; ORDER * ORDER]);
    let enq = enq_gemm(&on_vendor(bench, Path::Native)?, ORDER, [&a, &b], &unwritten)?;

    let stream = bench.stream()?;
    let (handle, raw_a, raw_b) = (raw::cublas(&stream)?, stream.upload(&a)?, stream.upload(&b)?);
    let raw = on_array(&stream, &unwritten, move |_, c| {
        // SAFETY: the handle is the stream's, and the matrices are of that order.
        unsafe { raw::sgemm(handle, ORDER, [&raw_a, &raw_b, c]) }
    })?;
    // The tolerance is too tight for TF32, so neither side can gain by using it.
    Ok(Contest::new(SMALL_CALLS, enq, raw, move |c| {
        check::product(ORDER, [&a, &b, &c.array], 1e-5)
    }))
}

/// `y ← (x·y)·z + y`, so that each call needs the one before.
fn dot_chain(bench: &Bench, baseline: Baseline) -> Result<Contest> {
    const LEN: usize = 1024;
    const PAIRS: usize = 200;
    const CALLS: u32 = 5;
    let x = random::f32s("x", LEN);
    // Each pair of calls shrinks the component of `y` along `x` by one part in 500.
    let norm: f32 = x.iter().map(|x| x * x).sum();
    let z: Vec<_> = x.iter().map(|x| -0.002 * x / norm).collect();
    let y: Rc<[f32]> = random::f32s("y", LEN).iter().zip(&*x).map(|(y, x)| y + 4.0 * x).collect();

    let q = bench.queue()?;
    let (our_x, our_z, mut dot) = (q.upload(&x)?, q.upload(&z)?, q.zeros(1)?);
    let enq = on_array(&q, &y, move |q, y| {
        Ok(q.batch(|q| {
            for _ in 0..PAIRS {
                blas::dot(q, &our_x, y, &mut dot)?;
                blas::axpy(q, &dot, &our_z, y)?;
            }
            Ok(())
        })?)
    })?;

    let stream = bench.stream()?;
    let (handle, raw_x, raw_z) = (raw::cublas(&stream)?, stream.upload(&x)?, stream.upload(&z)?);
    let (on_device, mut replay) = (stream.allocate::<f32>(1)?, baseline.replay());
    if baseline == Baseline::Expert {
        // SAFETY: the handle lives as long as the stream.
        unsafe { call!(cublas::cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE)) }?;
    }
    let raw = on_array(&stream, &y, move |stream, y| {
        let (n, mut on_host) = (LEN as i32, 0.0_f32);
        let dot = if baseline == Baseline::Expert { on_device.ptr() } else { &raw mut on_host };
        // SAFETY: the handle is the stream's, the arrays have `n` elements, and `dot` is where the
        // handle's pointer mode says.
        let pair = |_| unsafe {
            call!(cublas::cublasSdot_v2(handle, n, raw_x.ptr(), 1, y.ptr(), 1, dot))?;
            call!(cublas::cublasSaxpy_v2(handle, n, dot, raw_z.ptr(), 1, y.ptr(), 1))
        };
        replay.run(stream, || (0..PAIRS).try_for_each(pair))
    })?;

    let mut want: Vec<f64> = y.iter().map(|&y| y.into()).collect();
    for _ in 0..PAIRS * CALLS as usize {
        let dot: f64 = want.iter().zip(&*x).map(|(y, &x)| y * f64::from(x)).sum();
        want.iter_mut().zip(&z).for_each(|(y, &z)| *y += dot * f64::from(z));
    }
    // A missing pair of calls would give an error of seven times the tolerance.
    Ok(Contest::new(CALLS, enq, raw, move |got| check::close(&got.array, &want, 1e-4)))
}

/// `c ← a·b`, for matrices of order `n`.
fn enq_gemm<T: blas::Scalar>(
    q: &Queue,
    n: usize,
    [a, b]: [&[T]; 2],
    c: &Rc<[T]>,
) -> Result<impl Contender<Output = Output<T>> + use<T>> {
    let (a, b) = (q.upload(a)?, q.upload(b)?);
    on_array(q, c, move |q, c| {
        let (a, b, mut c) = (a.matrix(n, n)?, b.matrix(n, n)?, c.matrix_mut(n, n)?);
        Ok(blas::gemm(q, Op::NoTrans, Op::NoTrans, T::ONE, &a, &b, T::ZERO, &mut c)?)
    })
}
