//! A blocked Cholesky factorization over the blocks of one buffer, with no wait between its steps.
//!
//! `cargo run -p enq-lapack --example blocked_cholesky`

use anyhow::{Result, ensure};
use enq_blas::{self as blas, Diag};
use enq_cpu::MatrixMut;
use enq_cpu::prelude::*;
use enq_lapack::{self as lapack, Op, Scalar, Side, Status, Uplo};

/// Enqueues `A = L·Lᴴ` into the lower triangle of `a`, and returns each diagonal block's status.
/// It overwrites the rest of those blocks too.
fn cholesky<T: Scalar>(q: &Queue, mut a: MatrixMut<'_, T>, block: usize) -> Result<Vec<Status>> {
    let mut statuses = Vec::new();
    for start in (0..a.rows()).step_by(block) {
        let width = block.min(a.rows() - start);
        let [_, _, done, rest] = a.split_mut(start, start)?;
        let mut panel = rest.into_block(.., ..width)?;

        // Bring the panel up to date with the columns of L to its left.
        let beside = done.block(..width, ..)?;
        blas::gemm(q, Op::NoTrans, Op::ConjTrans, -T::ONE, &done, &beside, T::ONE, &mut panel)?;

        let [mut diagonal, _, mut below, _] = panel.into_split(width, width)?;
        statuses.push(lapack::potrf(q, Uplo::Lower, &mut diagonal)?);
        let (side, op) = (Side::Right, Op::ConjTrans);
        blas::trsm(q, side, Uplo::Lower, op, Diag::NonUnit, T::ONE, &diagonal, &mut below)?;
    }
    Ok(statuses)
}

fn main() -> Result<()> {
    const N: usize = 300;
    let q = Queue::new(&enq_cpu::device()?)?;

    // The matrix of min(i, j), counting from 1, has a triangle of ones for its factor.
    let values: Vec<f64> = (0..N * N).map(|at| (at % N).min(at / N) as f64 + 1.0).collect();
    let mut a = q.upload(&values)?;

    // Nothing runs until this event completes, so a wait inside `cholesky` would never end.
    let start = enq_cpu::UserEvent::new();
    q.barrier_after(&[start.event()])?;
    let statuses = cholesky(&q, a.matrix_mut(N, N)?, 64)?;
    println!("enqueued {} commands with no wait", q.stats().commands);
    start.complete();

    let factor = q.download(&a)?.wait()?;
    statuses.iter().try_for_each(Status::wait)?;
    let mut lower = (0..N * N).filter(|at| at % N >= at / N);
    ensure!(lower.all(|at| (factor[at] - 1.0).abs() < 1e-12), "the factor is wrong");
    println!("the factor of order {N} is right");
    Ok(())
}

#[test]
fn it_gives_the_factor_and_never_waits() -> Result<()> {
    main()
}
