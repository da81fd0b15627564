//! Conjugate gradients on a dense matrix, for a fixed number of iterations from zero.

use std::rc::Rc;

use anyhow::Result;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N as N;
use cudarc::cublas::sys::cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE;
use enq::prelude::*;

use super::{SOURCE, raw_kernel};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{Kernel, Replay, Stream, call, cublas, params};
use crate::rows::{Baseline, Bench};
use crate::{check, random};

const ORDER: usize = 500;
pub(super) const ITERATIONS: u32 = 100;
const SOLVES: u32 = 5;
/// One work-group does all of an iteration but its product, with a work-item for each element.
const GROUP: usize = ORDER.next_power_of_two();

/// What enq's batches are compared with.
#[derive(Clone, Copy)]
pub(super) enum Against {
    /// Raw CUDA: see [`unfused`] for the plain baseline, and [`fused`] for the expert's.
    Raw(Baseline),
    /// The same program, which shows what the batch alone gains.
    PlainCalls,
}

pub(super) fn cg(bench: &Bench, against: Against) -> Result<Contest> {
    // The random part has its eigenvalues within ±25.9, so the last iteration still has work to do.
    let noise = random::f64s("a", ORDER * ORDER);
    let entry = |(i, j): (usize, usize)| {
        noise[i.min(j) * ORDER + i.max(j)] + if i == j { 27.0 } else { 0.0 }
    };
    let a: Vec<_> = (0..ORDER * ORDER).map(|at| entry((at % ORDER, at / ORDER))).collect();
    let (b, unsolved) = (random::f64s("b", ORDER), vec![f64::NAN; ORDER].into());

    let enq = |batched: bool| {
        let q = bench.queue()?;
        let (on_a, on_b, mut squares) = (q.upload(&a)?, q.upload(&b)?, q.zeros(1)?);
        let (mut r, mut p, mut product) = (q.zeros(ORDER)?, q.zeros(ORDER)?, q.zeros(ORDER)?);
        on_array(&q, &unsolved, move |q, x| {
            let mut solve = |q: &Queue| {
                let (a, group) = (on_a.matrix(ORDER, ORDER)?, NdRange::new(GROUP, GROUP));
                q.launch(group, begin(&on_b, &mut *x, &mut r, &mut p, &mut squares))?;
                (0..ITERATIONS).try_for_each(|_| {
                    blas::gemv(q, blas::Op::NoTrans, 1.0, &a, &p, 0.0, &mut product)?;
                    q.launch(group, advance(&product, &mut *x, &mut r, &mut p, &mut squares))
                })
            };
            Ok(if batched { q.batch(|q| Ok(solve(q)?)) } else { solve(q) }?)
        })
    };
    let system = (a.clone(), b.clone());
    let check = move |got: &Output<f64>| {
        let dot = |row: &[f64]| row.iter().zip(&got.array).map(|(a, x)| a * x).sum();
        check::close(&system.0.chunks(ORDER).map(dot).collect::<Vec<f64>>(), &system.1, 1e-8)
    };
    Ok(match against {
        Against::Raw(Baseline::Plain) => {
            Contest::new(SOLVES, enq(true)?, unfused(&bench.stream()?, &a, &b, &unsolved)?, check)
        }
        Against::Raw(Baseline::Expert) => {
            Contest::new(SOLVES, enq(true)?, fused(&bench.stream()?, &a, &b, &unsolved)?, check)
        }
        Against::PlainCalls => Contest::new(SOLVES, enq(true)?, enq(false)?, check),
    })
}

#[kernel(gpu_only, group_size = GROUP)]
fn begin(g: Group, b: &[f64], x: Cells<f64>, r: Cells<f64>, p: Cells<f64>, squares: Cells<f64>) {
    let (i, mut own) = (g.local_id(0), 0.0);
    if i < ORDER {
        own = b[i];
        x[i] = 0.0;
        r[i] = own;
        p[i] = own;
    }
    let total = g.reduce(own * own, Sum);
    if i == 0 {
        squares[0] = total;
    }
}

/// The sums are barriers too, so every work-item has read `squares` before the first one writes it.
#[kernel(gpu_only, group_size = GROUP)]
fn advance(
    g: Group,
    product: &[f64],
    x: Cells<f64>,
    r: Cells<f64>,
    p: Cells<f64>,
    squares: Cells<f64>,
) {
    let (i, before) = (g.local_id(0), squares[0]);
    let (image, solution, residual, direction) =
        if i < ORDER { (product[i], x[i], r[i], p[i]) } else { (0.0, 0.0, 0.0, 0.0) };
    let step = before / g.reduce(direction * image, Sum);
    let residual = residual - step * image;
    let after = g.reduce(residual * residual, Sum);
    if i < ORDER {
        x[i] = solution + step * direction;
        r[i] = residual;
        p[i] = residual + after / before * direction;
    }
    if i == 0 {
        squares[0] = after;
    }
}

/// A `gemv` and one kernel an iteration, as in enq's program, with the whole solve in one graph.
fn fused(
    stream: &Stream,
    a: &[f64],
    b: &[f64],
    unsolved: &Rc<[f64]>,
) -> Result<impl Contender<Output = Output<f64>> + use<>> {
    /// The size of the kernels' one block.
    const THREADS: u32 = 512;
    const { assert!(ORDER <= THREADS as usize) };
    let (a, b, handle) = (stream.upload(a)?, stream.upload(b)?, cublas(stream)?);
    let vector = || stream.allocate::<f64>(ORDER);
    let (r, p, product, squares) = (vector()?, vector()?, vector()?, stream.allocate::<f64>(1)?);
    let kernel = |name| raw_kernel(stream, name, Baseline::Expert);
    let (begin, advance, mut graph) =
        (kernel("cg_begin")?, kernel("cg_advance")?, Replay::Uncaptured);
    on_array(stream, unsolved, move |stream, x| {
        let (n, [a, b, x, r, p, product, squares]) =
            (ORDER as i32, [&a, &b, x, &r, &p, &product, &squares].map(|array| array.ptr()));
        // SAFETY: these are the kernels' parameters, and all are arrays of the stream, of these sizes.
        graph.run(stream, || unsafe {
            begin.launch(1, THREADS, params![n, b, x, r, p, squares])?;
            (0..ITERATIONS).try_for_each(|_| {
                call!(cublas::cublasDgemv_v2(handle, N, n, n, &1.0, a, n, p, 1, &0.0, product, 1))?;
                advance.launch(1, THREADS, params![n, product, x, r, p, squares])
            })
        })
    })
}

/// Six cuBLAS calls and two kernels of one thread an iteration, with the scalars on the device.
fn unfused(
    stream: &Stream,
    a: &[f64],
    b: &[f64],
    unsolved: &Rc<[f64]>,
) -> Result<impl Contender<Output = Output<f64>> + use<>> {
    let (a, b, handle) = (stream.upload(a)?, stream.upload(b)?, cublas(stream)?);
    let (mut r, mut p, product) =
        (stream.allocate(ORDER)?, stream.allocate(ORDER)?, stream.allocate::<f64>(ORDER)?);
    let scalars = stream.upload(&[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])?;
    let (find_step, find_turn) =
        (Kernel::compile(stream, SOURCE, "cg_step")?, Kernel::compile(stream, SOURCE, "cg_turn")?);
    // SAFETY: the handle lives as long as the stream.
    unsafe { call!(cublas::cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE)) }?;
    on_array(stream, unsolved, move |stream, x| {
        stream.clear(x).and(stream.copy(&b, &mut r)).and(stream.copy(&b, &mut p))?;
        let [one, zero, before, curvature, after, step, minus_step, turn] =
            std::array::from_fn(|place| scalars.ptr().wrapping_add(place));
        let (n, [a, x, r, p, product]) =
            (ORDER as i32, [&a, x, &r, &p, &product].map(|array| array.ptr()));
        // SAFETY: all are arrays of the stream, of these sizes, and each kernel takes the scalars.
        unsafe {
            call!(cublas::cublasDdot_v2(handle, n, r, 1, r, 1, before))?;
            (0..ITERATIONS).try_for_each(|_| {
                call!(cublas::cublasDgemv_v2(handle, N, n, n, one, a, n, p, 1, zero, product, 1))?;
                call!(cublas::cublasDdot_v2(handle, n, p, 1, product, 1, curvature))?;
                find_step.launch(1, 1, params![one])?;
                call!(cublas::cublasDaxpy_v2(handle, n, step, p, 1, x, 1))?;
                call!(cublas::cublasDaxpy_v2(handle, n, minus_step, product, 1, r, 1))?;
                call!(cublas::cublasDdot_v2(handle, n, r, 1, r, 1, after))?;
                find_turn.launch(1, 1, params![one])?;
                call!(cublas::cublasDgeam(handle, N, N, n, 1, turn, p, n, one, r, n, p, n))
            })
        }
    })
}
