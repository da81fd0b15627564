//! Dense solvers.

use std::rc::Rc;

use anyhow::{Result, ensure};
use cudarc::cusolver::sys::cublasOperation_t::CUBLAS_OP_N as N;
use enq::prelude::*;

use super::Bench;
use crate::contender::{Output, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{self, Stream, call};
use crate::{check, random};

pub(super) fn lu_4096(bench: &Bench) -> Result<Contest> {
    let system = System::new(4096);
    let (enq, raw) = (system.enq(&bench.queue()?)?, system.raw(&bench.stream()?)?);
    Ok(Contest::new(1, enq, raw, move |got| system.check(got)))
}

/// `A·x = b`, solved in place. Each side factors, solves, and then learns whether `A` was singular.
struct System {
    n: usize,
    /// The columns of `A`, and then `b`.
    columns: Rc<[f64]>,
}

impl System {
    fn new(n: usize) -> Self {
        Self { n, columns: random::f64s("system", n * (n + 1)) }
    }

    fn enq(&self, q: &Queue) -> Result<impl Contender<Output = Output<f64>> + use<>> {
        let n = self.n;
        on_array(q, &self.columns, move |q, columns| {
            let (a, b) = columns.split_at_mut(n * n)?;
            let (mut a, mut b) = (a.into_matrix(n, n)?, b.into_matrix(n, 1)?);
            let lu = lapack::getrf(q, &mut a)?;
            lapack::getrs(q, lapack::Op::NoTrans, &a, lu.pivots(), &mut b)?;
            Ok(lu.status().wait()?)
        })
    }

    fn raw(&self, stream: &Stream) -> Result<impl Contender<Output = Output<f64>> + use<>> {
        let (handle, n, b_offset) = (raw::cusolver(stream)?, self.n.try_into()?, self.n * self.n);
        let (a, mut len) = (stream.allocate::<f64>(b_offset)?.ptr(), 0);
        // SAFETY: the handle is the stream's, `a` has n·n elements, and `len` is a local.
        unsafe { call!(cusolver::cusolverDnDgetrf_bufferSize(handle, n, n, a, n, &raw mut len)) }?;
        let (work, pivots) = (stream.allocate(len.try_into()?)?, stream.allocate(self.n)?);
        let (infos, mut landing) = (stream.allocate::<i32>(2)?, stream.pinned()?);
        on_array(stream, &self.columns, move |_, columns| {
            let (a, b) = (columns.ptr(), columns.ptr().wrapping_add(b_offset));
            let (work, pivots, info) = (work.ptr(), pivots.ptr(), infos.ptr());
            // SAFETY: the handle is the stream's, and each array has the size that cuSOLVER wants.
            unsafe {
                call!(cusolver::cusolverDnDgetrf(handle, n, n, a, n, work, pivots, info))?;
                let info = info.wrapping_add(1);
                call!(cusolver::cusolverDnDgetrs(handle, N, n, 1, a, n, pivots, b, n, info))?;
            }
            let info = landing.fetch(&infos)?;
            ensure!(info == 0, "cusolverDnDgetrf set info to {info}");
            Ok(())
        })
    }

    fn check(&self, got: &Output<f64>) -> Result<()> {
        let (a, b) = self.columns.split_at(self.n * self.n);
        check::solution(a, &got.array[a.len()..], b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_round_solves_the_system_afresh() -> Result<()> {
        let (system, q) = (System::new(20), Bench::on_cpu()?.queue()?);
        let (first, second) = (system.enq(&q)?, system.enq(&q)?);
        Contest::new(1, first, second, move |got| system.check(got)).measure().map(drop)
    }
}

pub(super) fn rows() -> Vec<super::Row> {
    Vec::new()
}
