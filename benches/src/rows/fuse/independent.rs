//! Many small problems that do not depend on each other, each in buffers of its own.

use std::rc::Rc;

use anyhow::Result;
use enq::Element;
use enq::blas::Op::NoTrans;
use enq::lapack::{Status, Uplo};
use enq::prelude::*;

use crate::contender::Runtime;
use crate::harness::{Contender, Contest};
use crate::raw::solver::{Routine, Solver, check_info};
use crate::raw::{Replay, cublas, sgemm};
use crate::rows::{Bench, Row, micros_each};
use crate::{check, random};

/// The problems of one batch.
const COUNT: u32 = 200;

pub(super) fn rows() -> Vec<Row> {
    let unit = micros_each("us/problem", COUNT);
    vec![
        Row::cuda("fuse/independent-gemms", unit, "cublasSgemm in a graph", gemms),
        Row::cuda(
            "fuse/independent-solves",
            unit,
            "cusolverDnDpotrf and Dpotrs in a graph",
            solves,
        ),
    ]
}

/// Products of order 64, each with its own three matrices.
fn gemms(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 64;
    const LEN: usize = ORDER * ORDER;
    const BATCHES: u32 = 20;
    let (q, stream) = (bench.queue()?, bench.stream()?);
    let [a, b] = ["a", "b"].map(|name| random::f32s(name, COUNT as usize * LEN));
    let zeros: Rc<[f32]> = vec![0.0; COUNT as usize * LEN].into();

    let (own_a, own_b) = (upload_each(&q, &a)?, upload_each(&q, &b)?);
    let mut enq = OnArrays::new(&q, &zeros, move |q, outputs| {
        Ok(q.batch(|q| {
            for ((a, b), c) in own_a.iter().zip(&own_b).zip(outputs) {
                let (a, b) = (a.matrix(ORDER, ORDER)?, b.matrix(ORDER, ORDER)?);
                blas::gemm(
                    q,
                    NoTrans,
                    NoTrans,
                    1.0,
                    &a,
                    &b,
                    0.0,
                    &mut c.matrix_mut(ORDER, ORDER)?,
                )?;
            }
            Ok(())
        })?)
    })?;
    warm_up(&q, &mut enq)?;

    let (raw_a, raw_b) = (upload_each(&stream, &a)?, upload_each(&stream, &b)?);
    let (handle, mut graph) = (cublas(&stream)?, Replay::Uncaptured);
    let raw = OnArrays::new(&stream, &zeros, move |stream, outputs| {
        // SAFETY: the arrays and the handle are the stream's.
        let product =
            |i: usize| unsafe { sgemm(handle, ORDER, [&raw_a[i], &raw_b[i], &outputs[i]]) };
        graph.run(stream, || (0..outputs.len()).try_for_each(product))
    })?;
    Ok(Contest::new(BATCHES, enq, raw, move |got: &Vec<Vec<f32>>| {
        let mut problems = a.chunks(LEN).zip(b.chunks(LEN)).zip(got);
        problems.try_for_each(|((a, b), c)| check::product(ORDER, [a, b, c], 2e-4))
    }))
}

/// Cholesky solves of order 32. Each buffer holds a matrix and then a right-hand side. Both sides
/// read every status once all solves are enqueued.
fn solves(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 32;
    const LEN: usize = ORDER * ORDER;
    let (q, stream, count) = (bench.queue()?, bench.stream()?, COUNT as usize);
    let mut problems = random::f64s("problems", count * (LEN + ORDER)).to_vec();
    for a in problems.chunks_mut(LEN + ORDER) {
        for j in 0..ORDER {
            (0..j).for_each(|i| a[i + j * ORDER] = a[j + i * ORDER]);
            a[j + j * ORDER] += ORDER as f64;
        }
    }
    let problems: Rc<[f64]> = problems.into();

    let mut enq = OnArrays::new(&q, &problems, move |q, arrays| {
        let solve = |q: &Queue, array: &mut Buffer<f64>| {
            let (a, b) = array.split_at_mut(LEN)?;
            let mut a = a.into_matrix(ORDER, ORDER)?;
            let status = lapack::potrf(q, Uplo::Lower, &mut a)?;
            lapack::potrs(q, Uplo::Lower, &a, &mut b.into_matrix(ORDER, 1)?).map(|()| status)
        };
        let statuses = q.batch(|q| {
            Ok(arrays.iter_mut().map(|array| solve(q, array)).collect::<enq::Result<Vec<_>>>()?)
        })?;
        Ok(statuses.iter().try_for_each(Status::wait)?)
    })?;
    warm_up(&q, &mut enq)?;

    let solver = Solver::new(&stream, Routine::Potrf, (ORDER, ORDER))?;
    // One `info` for each `potrf`, and a last one for `potrs`, which no matrix fails.
    let (infos, mut on_host) = (stream.upload(&vec![0; count + 1])?, stream.pinned(count + 1)?);
    let mut graph = Replay::Uncaptured;
    let raw = OnArrays::new(&stream, &problems, move |stream, arrays| {
        // SAFETY: the arrays are the stream's, and a column follows each matrix.
        let solve = |index: usize| unsafe {
            solver.factor(arrays[index].ptr(), infos.ptr().wrapping_add(index))?;
            solver.potrs(arrays[index].ptr(), infos.ptr().wrapping_add(count))
        };
        graph.run(stream, || (0..count).try_for_each(solve))?;
        on_host.copy_from(&infos)?;
        on_host.wait()?.iter().copied().try_for_each(check_info)
    })?;
    Ok(Contest::new(1, enq, raw, move |got: &Vec<Vec<f64>>| {
        let mut pairs = problems.chunks(LEN + ORDER).zip(got);
        pairs
            .try_for_each(|(given, got)| check::solution(&given[..LEN], &got[LEN..], &given[LEN..]))
    }))
}

/// Runs enq's side until its plan is in use.
fn warm_up(q: &Queue, enq: &mut impl Contender) -> Result<()> {
    for _ in 0..6 {
        enq.reset()?;
        enq.call()?;
        q.wait_for_compilation()?;
    }
    enq.wait()
}

/// Uploads each of the [`COUNT`] equal parts of `values` to an array of its own.
fn upload_each<S: Runtime, T: Element>(runtime: &S, values: &[T]) -> Result<Vec<S::Array<T>>> {
    values.chunks(values.len() / COUNT as usize).map(|part| runtime.upload(part)).collect()
}

/// A contender whose work changes [`COUNT`] arrays. They hold the parts of `initial` at the start of a round.
struct OnArrays<S: Runtime, T: Element, F> {
    runtime: S,
    initial: Rc<[T]>,
    arrays: Vec<S::Array<T>>,
    work: F,
}

impl<S: Runtime, T: Element, F: FnMut(&S, &mut [S::Array<T>]) -> Result<()>> OnArrays<S, T, F> {
    fn new(runtime: &S, initial: &Rc<[T]>, work: F) -> Result<Self> {
        let arrays = upload_each(runtime, initial)?;
        Ok(Self { runtime: runtime.clone(), initial: initial.clone(), arrays, work })
    }
}

impl<S: Runtime, T: Element, F: FnMut(&S, &mut [S::Array<T>]) -> Result<()>> Contender
    for OnArrays<S, T, F>
{
    type Output = Vec<Vec<T>>;

    fn reset(&mut self) -> Result<()> {
        let parts = self.initial.chunks(self.initial.len() / COUNT as usize);
        for (array, part) in self.arrays.iter_mut().zip(parts) {
            self.runtime.write(array, part)?;
        }
        self.runtime.wait()
    }

    fn call(&mut self) -> Result<()> {
        (self.work)(&self.runtime, &mut self.arrays)
    }

    fn wait(&mut self) -> Result<()> {
        self.runtime.wait()
    }

    fn output(&mut self) -> Result<Self::Output> {
        self.arrays.iter().map(|array| self.runtime.download(array)).collect()
    }
}
