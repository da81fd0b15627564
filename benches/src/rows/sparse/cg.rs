//! `Solver::cg` on the 2-D Poisson matrix, for a fixed number of iterations from zero.
//!
//! enq's time is that of a whole solve, with its allocations, its looks at the residual, and the true
//! residual at both ends. The baseline is one graph, which never looks.

use std::rc::Rc;

use anyhow::{Result, ensure};
use cudarc::cublas::sys::cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE;
use enq::sparse::solvers::{Identity, Solver};
use enq::sparse::{Base, SparseMatrix};

use super::poisson::System;
use crate::check;
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::cusparse::Csr;
use crate::raw::{Kernel, Replay, Stream, call, cublas, params};
use crate::rows::{Bench, Row, micros_each};

/// The smaller system needs about 350 to converge.
const ITERATIONS: u32 = 256;
const SOLVES: u32 = 2;

const RATIO: &str = r#"extern "C" __global__ void ratio(double* a, double* b, double* both_signs) {
    both_signs[0] = *a / *b, both_signs[1] = -both_signs[0];
}"#;

pub(super) fn rows() -> Vec<Row> {
    let row = |name, side| {
        let (unit, baseline) =
            (micros_each("us/iteration", ITERATIONS), "cuSPARSE and cuBLAS in a graph");
        Row::cuda(name, unit, baseline, move |bench| contest(bench, side))
    };
    vec![row("sparse/cg-10k", 100), row("sparse/cg-1m", 1000)]
}

fn contest(bench: &Bench, side: usize) -> Result<Contest> {
    let (system, q) = (System::poisson(side), bench.queue()?);
    let System { starts, columns, values, b } = &system;
    let a = SparseMatrix::from_csr(&q, [b.len(); 2], Base::Zero, starts, columns, values)?;
    let (unsolved, b) = (vec![f64::NAN; b.len()].into(), q.upload(b)?);
    let solver = Solver::cg().max_iterations(ITERATIONS.into());
    let enq = on_array(&q, &unsolved, move |q, x| {
        q.fill(x, 0.0)?;
        let report = solver.solve(q, &a, &Identity, &b, x)?;
        ensure!(report.iterations == u64::from(ITERATIONS), "{report}");
        Ok(())
    })?;
    let raw = by_libraries(&bench.stream()?, &system, &unsolved)?;
    let want = system.iterate_on_host(ITERATIONS);
    Ok(Contest::new(SOLVES, enq, raw, move |got: &Output<f64>| {
        check::close(&got.array, &want, 1e-8)
    }))
}

/// A product, six calls of cuBLAS and two kernels of one thread an iteration, with the scalars on the device.
fn by_libraries(
    stream: &Stream,
    system: &System,
    unsolved: &Rc<[f64]>,
) -> Result<impl Contender<Output = Output<f64>> + use<>> {
    let a = Csr::upload(stream, &system.starts, &system.columns, &system.values)?;
    let (b, handle, len) = (stream.upload(&system.b)?, cublas(stream)?, system.b.len());
    let vector = || stream.allocate::<f64>(len);
    let (mut r, mut p, product) = (vector()?, vector()?, vector()?);
    let (scalars, ratio) = (stream.upload(&[1.0; 6])?, Kernel::compile(stream, RATIO, "ratio")?);
    // SAFETY: both are vectors of the stream, and the handle lives as long as that.
    let multiply = unsafe {
        call!(cublas::cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE))?;
        a.spmv(0, 1.0, p.ptr(), product.ptr())?
    };
    let mut graph = Replay::Uncaptured;
    on_array(stream, unsolved, move |stream, x| {
        graph.run(stream, || {
            stream.clear(x).and(stream.copy(&b, &mut r)).and(stream.copy(&b, &mut p))?;
            let [one, even, odd, curvature, factor, negated] =
                std::array::from_fn(|place| scalars.ptr().wrapping_add(place));
            let (n, [x, r, p, product]) = (len as i32, [&*x, &r, &p, &product].map(|it| it.ptr()));
            // SAFETY: all are arrays of the stream, of these sizes, and the kernel takes three pointers.
            unsafe {
                call!(cublas::cublasDdot_v2(handle, n, r, 1, r, 1, even))?;
                (0..ITERATIONS).try_for_each(|iteration| {
                    let (squares, next) =
                        if iteration % 2 == 0 { (even, odd) } else { (odd, even) };
                    multiply.enqueue()?;
                    call!(cublas::cublasDdot_v2(handle, n, p, 1, product, 1, curvature))?;
                    ratio.launch(1, 1, params![squares, curvature, factor])?;
                    call!(cublas::cublasDaxpy_v2(handle, n, factor, p, 1, x, 1))?;
                    call!(cublas::cublasDaxpy_v2(handle, n, negated, product, 1, r, 1))?;
                    call!(cublas::cublasDdot_v2(handle, n, r, 1, r, 1, next))?;
                    ratio.launch(1, 1, params![next, squares, factor])?;
                    call!(cublas::cublasDscal_v2(handle, n, factor, p, 1))?;
                    call!(cublas::cublasDaxpy_v2(handle, n, one, r, 1, p, 1))
                })
            }
        })
    })
}
