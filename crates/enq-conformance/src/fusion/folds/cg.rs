//! A solver that is written as plain calls.

use enq_core::Result;
use enq_core::prelude::*;
use enq_kernel::prelude::*;

use super::{RUNS_TO_PLAN, add_multiple, inner_product, quotient};
use crate::Target;
use crate::check::{Checked, ensure, same};
use crate::fixture::terms;

#[kernel]
pub(super) fn csr_product(
    it: Item,
    starts: &[u32],
    columns: &[u32],
    values: &[f64],
    x: &[f64],
    y: &mut f64,
) {
    let (row, mut sum) = (it.global_index(), 0.0);
    for at in starts[row]..starts[row + 1] {
        sum += values[at] * x[columns[at]];
    }
    *y = sum;
}

#[kernel]
pub(super) fn multiply_and_add(factor: f64, x: &f64, y: &mut f64) {
    *y = factor * *y + *x;
}

/// Solves a tridiagonal system whose right side is `b`, with two iterations of 8 commands in each batch.
fn conjugate_gradients(q: &Queue, b: &[f64], batches: usize) -> Result<Vec<f64>> {
    let (n, mut starts, mut columns, mut values) = (b.len(), vec![0], Vec::new(), Vec::new());
    for row in 0..n {
        for column in row.saturating_sub(1)..n.min(row + 2) {
            columns.push(column as u32);
            values.push(if column == row { 4.0 } else { -1.0 });
        }
        starts.push(columns.len() as u32);
    }
    let (starts, columns, values) = (q.upload(&starts)?, q.upload(&columns)?, q.upload(&values)?);
    let (mut x, mut r, mut p, mut ap) = (q.zeros(n)?, q.upload(b)?, q.upload(b)?, q.zeros(n)?);
    let (mut pap, mut alpha, mut beta) = (q.zeros(1)?, q.zeros(1)?, q.zeros(1)?);
    let (mut rr, mut next) = (q.zeros(1)?, q.zeros(1)?);
    q.launch(n, inner_product::<f64>(&r, &r, &mut rr))?;
    for _ in 0..batches {
        q.batch(|q| {
            for _ in 0..2 {
                q.launch(n, csr_product(&starts, &columns, &values, &p, &mut ap))?;
                q.launch(n, inner_product::<f64>(&p, &ap, &mut pap))?;
                q.single_task(quotient::<f64>(&rr, &pap, &mut alpha))?;
                q.launch(n, add_multiple::<f64>(&alpha, 1.0, &p, &mut x))?;
                q.launch(n, add_multiple::<f64>(&alpha, -1.0, &ap, &mut r))?;
                q.launch(n, inner_product::<f64>(&r, &r, &mut next))?;
                q.single_task(quotient::<f64>(&next, &rr, &mut beta))?;
                q.launch(n, multiply_and_add(&beta, &r, &mut p))?;
                std::mem::swap(&mut rr, &mut next);
            }
            Ok(())
        })?;
        q.wait_for_compilation()?;
    }
    q.download(&x)?.wait()
}

pub(super) fn an_iteration_of_conjugate_gradients_is_three_steps(target: &Target) -> Checked {
    let solution: Vec<_> = terms(600)?.into_iter().map(f64::from).collect();
    let at = |i: usize| solution.get(i).copied().unwrap_or(0.0);
    let b: Vec<_> = (0..600).map(|i| 4.0 * at(i) - at(i.wrapping_sub(1)) - at(i + 1)).collect();
    let (q, plain) = (target.fusing_queue()?, target.unbatched_options().fuse(false));
    let x = conjugate_gradients(&q, &b, RUNS_TO_PLAN + 7)?;
    // Each iteration divides the error by about 3.7.
    let error = x.iter().zip(&solution).map(|(x, exact)| (x - exact).abs()).fold(0.0, f64::max);
    ensure!(error < 1e-6 && x.iter().all(|x| x.is_finite()), "the error is {error}");
    let plain = Queue::with_options(target.device(), plain)?;
    same(&x, &conjugate_gradients(&plain, &b, RUNS_TO_PLAN + 7)?)?;
    if q.device().info().graphs {
        let steps = q.batch_report().steps;
        let steps: Vec<_> =
            steps.iter().map(|step| (step.commands.join(" "), step.count)).collect();
        same(steps.iter().map(|(_, count)| count).sum::<u64>(), 2 * 3)
            .map_err(|stop| stop.during(format!("{steps:?}")))?;
    }
    Ok(())
}
