//! BLAS calls: small ones, whose time is all submission, and a large one on the CPU.

use std::rc::Rc;

use anyhow::Result;
use enq::Path;
use enq::blas::Op;
use enq::prelude::*;
use faer::{Accum, MatMut, MatRef, Par};

use super::{Bench, SMALL_CALLS};
use crate::contender::{Host, Output, Site, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{self, Stream, call};
use crate::{check, random};

pub(super) fn native_axpy(bench: &Bench) -> Result<Contest> {
    let axpy = Axpy::new();
    let enq = axpy.enq(&bench.queue_with(Path::Native)?)?;
    Ok(axpy.contest(enq, axpy.raw(&bench.stream()?, |_| Ok(()))?))
}

pub(super) fn host_task_axpy(bench: &Bench) -> Result<Contest> {
    let axpy = Axpy::new();
    let enq = axpy.enq(&bench.queue_with(Path::HostTask)?)?;
    Ok(axpy.contest(enq, axpy.raw(&bench.stream()?, Stream::wait)?))
}

pub(super) fn both_paths(bench: &Bench) -> Result<Contest> {
    let axpy = Axpy::new();
    let on = |path| axpy.enq(&bench.queue_with(path)?);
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
        // Each call may round. One call too few is still thirty times further off.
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
    let enq = enq_gemm(&bench.queue_with(Path::Native)?, ORDER, [&a, &b], &unwritten)?;

    let stream = bench.stream()?;
    let (handle, raw_a, raw_b) = (raw::cublas(&stream)?, stream.upload(&a)?, stream.upload(&b)?);
    let raw = on_array(&stream, &unwritten, move |_, c| {
        // SAFETY: the handle is the stream's, and the matrices are of that order.
        unsafe { raw::sgemm(handle, ORDER, [&raw_a, &raw_b, c]) }
    })?;
    // TF32 would not pass.
    Ok(Contest::new(SMALL_CALLS, enq, raw, move |c| {
        check::product(ORDER, [&a, &b, &c.array], 1e-5)
    }))
}

pub(super) fn cpu_gemm_1024(bench: &Bench) -> Result<Contest> {
    cpu_gemm(bench, 1024)
}

fn cpu_gemm(bench: &Bench, n: usize) -> Result<Contest> {
    let [a, b] = ["a", "b"].map(|name| random::f64s(name, n * n));
    let unwritten = Rc::from(vec![f64::NAN; n * n]);
    let enq = enq_gemm(&bench.cpu_queue()?, n, [&a, &b], &unwritten)?;

    // faer's own matrices, which it aligns to suit its kernels.
    let [faer_a, faer_b] =
        [&a, &b].map(|values| MatRef::from_column_major_slice(values, n, n).to_owned());
    let faer = on_array(&Host, &unwritten, move |_, c| {
        let c = MatMut::from_column_major_slice_mut(c, n, n);
        faer::linalg::matmul::matmul(c, Accum::Replace, &faer_a, &faer_b, 1.0, Par::rayon(0));
        Ok(())
    })?;
    Ok(Contest::new(4, enq, faer, move |c| check::product(n, [&a, &b, &c.array], 1e-12)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enq_and_faer_both_pass_the_check_of_the_product() -> Result<()> {
        cpu_gemm(&Bench::on_cpu()?, 20)?.measure().map(drop)
    }
}

pub(super) fn rows() -> Vec<super::Row> {
    Vec::new()
}
