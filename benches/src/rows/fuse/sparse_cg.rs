//! Conjugate gradients on the 2-D Poisson matrix, for a fixed number of iterations from zero.

use std::rc::Rc;

use anyhow::Result;
use enq::prelude::*;

use crate::check;
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{Kernel, Replay, Stream, params};
use crate::rows::sparse::poisson::System;
use crate::rows::{Bench, Row, micros_each};

const ITERATIONS: u32 = 50;
const SOLVES: u32 = 4;

pub(super) fn rows() -> Vec<Row> {
    let row = |name, side| {
        let (unit, baseline) =
            (micros_each("us/iteration", ITERATIONS), "three kernels, fused by hand, in a graph");
        Row::cuda(name, unit, baseline, move |bench| contest(bench, side))
    };
    vec![row("fuse/sparse-cg-small", 100), row("fuse/sparse-cg-large", 1000)]
}

fn contest(bench: &Bench, side: usize) -> Result<Contest> {
    let (system, unsolved) = (System::poisson(side), vec![f64::NAN; side * side].into());
    let enq = batches(&bench.queue()?, &system, &unsolved)?;
    let (raw, want) =
        (by_hand(&bench.stream()?, &system, &unsolved)?, system.iterate_on_host(ITERATIONS));
    Ok(Contest::new(SOLVES, enq, raw, move |got: &Output<f64>| {
        check::close(&got.array, &want, 1e-8)
    }))
}

#[kernel]
fn csr_product(it: Item, starts: &[u32], columns: &[u32], values: &[f64], x: &[f64], y: &mut f64) {
    let (row, mut sum) = (it.global_index(), 0.0);
    for at in starts[row]..starts[row + 1] {
        sum += values[at] * x[columns[at]];
    }
    *y = sum;
}

#[kernel]
fn inner_product(x: &f64, y: &f64, sum: Reducer<f64, Sum>) {
    sum.combine(x * y);
}

#[kernel]
fn quotient(a: f64, b: f64, result: &mut f64) {
    *result = a / b;
}

#[kernel]
fn add_multiple(sign: f64, factor: f64, x: &f64, y: &mut f64) {
    *y += sign * factor * x;
}

#[kernel]
fn multiply_and_add(factor: f64, x: &f64, y: &mut f64) {
    *y = factor * *y + x;
}

/// Eight commands an iteration, as a textbook has them.
fn batches(
    q: &Queue,
    system: &System,
    unsolved: &Rc<[f64]>,
) -> Result<impl Contender<Output = Output<f64>> + use<>> {
    let (starts, columns) = (q.upload(&system.starts)?, q.upload(&system.columns)?);
    let (values, b, n) = (q.upload(&system.values)?, q.upload(&system.b)?, system.b.len());
    let (mut r, mut p, mut product) = (q.zeros(n)?, q.zeros(n)?, q.zeros(n)?);
    let (mut squares, mut next, mut curvature) = (q.zeros(1)?, q.zeros(1)?, q.zeros(1)?);
    let (mut step, mut turn) = (q.zeros(1)?, q.zeros(1)?);
    on_array(q, unsolved, move |q, x| {
        Ok(q.batch(|q| {
            q.fill(x, 0.0)?;
            q.copy(&b, &mut r)?;
            q.copy(&b, &mut p)?;
            q.launch(n, inner_product(&r, &r, &mut squares))?;
            for _ in 0..ITERATIONS {
                q.launch(n, csr_product(&starts, &columns, &values, &p, &mut product))?;
                q.launch(n, inner_product(&p, &product, &mut curvature))?;
                q.single_task(quotient(&squares, &curvature, &mut step))?;
                q.launch(n, add_multiple(1.0, &step, &p, &mut *x))?;
                q.launch(n, add_multiple(-1.0, &step, &product, &mut r))?;
                q.launch(n, inner_product(&r, &r, &mut next))?;
                q.single_task(quotient(&next, &squares, &mut turn))?;
                q.launch(n, multiply_and_add(&turn, &r, &mut p))?;
                std::mem::swap(&mut squares, &mut next);
            }
            Ok(())
        })?)
    })
}

fn by_hand(
    stream: &Stream,
    system: &System,
    unsolved: &Rc<[f64]>,
) -> Result<impl Contender<Output = Output<f64>> + use<>> {
    /// Two for each multiprocessor of an H100.
    const MOST_BLOCKS: usize = 264;
    let source = [super::SOURCE, include_str!("sparse_cg.cu")].concat();
    let kernel = |name| Kernel::compile_dependent(stream, &source, name);
    let (begin, multiply) = (kernel("cg_begin")?, kernel("cg_product")?);
    let (residual, direction) = (kernel("cg_residual")?, kernel("cg_direction")?);
    let (starts, columns) = (stream.upload(&system.starts)?, stream.upload(&system.columns)?);
    let (values, b, len) =
        (stream.upload(&system.values)?, stream.upload(&system.b)?, system.b.len());
    let (vectors, sums) =
        (stream.allocate::<f64>(3 * len)?, stream.allocate::<f64>(3 * MOST_BLOCKS)?);
    let (n, mut graph) = (len as u32, Replay::Uncaptured);
    let threads = if n > 50_000 { 1024 } else { 256 };
    let blocks = n.div_ceil(threads).min(MOST_BLOCKS as u32);
    on_array(stream, unsolved, move |stream, x| {
        let (starts, columns, values, b, x) =
            (starts.ptr(), columns.ptr(), values.ptr(), b.ptr(), x.ptr());
        let [r, p, product] = [0, 1, 2].map(|part| vectors.ptr().wrapping_add(part * len));
        let [even, odd, curvature] =
            [0, 1, 2].map(|part| sums.ptr().wrapping_add(part * MOST_BLOCKS));
        // SAFETY: these are the kernels' parameters. Each vector has `n` elements, and each sum one for a block.
        graph.run(stream, || unsafe {
            begin.launch(blocks, threads, params![b, x, r, p, even, n])?;
            (0..ITERATIONS).try_for_each(|iteration| {
                let (squares, next) = if iteration % 2 == 0 { (even, odd) } else { (odd, even) };
                multiply.launch(
                    blocks,
                    threads,
                    params![starts, columns, values, p, product, curvature, n],
                )?;
                residual.launch(
                    blocks,
                    threads,
                    params![squares, curvature, product, r, next, n],
                )?;
                direction.launch(blocks, threads, params![squares, curvature, next, r, x, p, n])
            })
        })
    })
}
