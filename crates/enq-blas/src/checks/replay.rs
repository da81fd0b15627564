//! A library's calls in batches that are captured, replayed, evicted and left behind.

use std::thread;

use enq_conformance::operators::{Checked, ensure, holds_each, sized};
use enq_conformance::{Case, Target};
use enq_core::live_objects::{self, Object};
use enq_core::prelude::*;
use enq_core::{Path, Provider};

use super::rig::list;
use crate as blas;
use crate::Op::{self, NoTrans as N, Trans};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:; once:
    a_batch_on_the_same_buffers_follows_new_sizes_factors_and_modes,
    a_graph_keeps_its_workspace_when_its_neighbours_and_its_thread_have_gone,
    captures_go_on_while_another_thread_makes_and_destroys_handles,
    a_buffer_outlives_the_queue_that_captured_it, empty_calls_succeed_in_a_batch_too,
    a_thousand_queues_with_a_product_each_leave_no_handle_behind);

/// A queue whose calls go to the vendor's library.
fn plain_queue(target: &Target) -> enq_core::Result<Queue> {
    target.with_provider(Provider::Vendor).queue()
}

/// Such a queue that captures each batch the first time that it runs.
fn eager_queue(target: &Target) -> enq_core::Result<Queue> {
    // Without a plan, a fill of another value is another graph.
    let options = target.options().eager_capture(true).fuse(false);
    target.with_provider(Provider::Vendor).queue_with_options(options)
}

/// On a device and a path that use graphs, this fails unless the queue has captured at least
/// `captures` graphs, and replayed at least `hits`.
fn used_graphs(q: &Queue, captures: u64, hits: u64) -> Checked {
    let (report, should) = (q.batch_report(), q.device().info().graphs && q.path() == Path::Native);
    ensure!(!should || (report.captures >= captures && report.hits >= hits), "only {report}");
    Ok(())
}

/// Enqueues `c ← alpha·a·aᵀ` as a batch, for a matrix of `rows` rows.
fn gram(q: &Queue, alpha: f32, a: &Buffer<f32>, rows: usize, c: &mut Buffer<f32>) -> Checked {
    let a = a.matrix_with(MatrixShape::col_major(rows, a.len() / rows))?;
    let mut c = c.matrix_with_mut(MatrixShape::col_major(rows, rows))?;
    Ok(q.batch(|q| Ok(blas::gemm(q, N, Trans, alpha, &a, &a, 0.0, &mut c)?))?)
}

fn a_batch_on_the_same_buffers_follows_new_sizes_factors_and_modes(target: &Target) -> Checked {
    let q = eager_queue(target)?;
    // Row `i` of `a` is all `i + 1`, so a transposition shows.
    let a = q.upload(&(0..8 * 64).map(|at| (at % 8 + 1) as f32).collect::<Vec<_>>())?;
    let (b, mut c) = (q.filled(64 * 8, 1.0)?, q.zeros(8 * 8)?);
    let trials: [(usize, f32, f32, Op); 7] = [
        (32, 1.0, 0.0, N),
        (64, 1.0, 0.0, N),
        (64, 0.5, 0.0, N),
        (32, 3.0, 0.0, N),
        (32, 3.0, 2.0, N),
        (8, 3.0, 2.0, N),
        (8, 3.0, 2.0, Trans),
    ];
    for trial @ (k, alpha, beta, op) in trials.into_iter().flat_map(|trial| [trial; 5]) {
        let a = a.matrix_with(MatrixShape::col_major(8, k))?;
        let b = b.matrix_with(MatrixShape::col_major(k, 8).with_leading_dimension(64))?;
        q.batch(|q| {
            q.fill(&mut c, 1.0)?;
            Ok(blas::gemm(q, op, N, alpha, &a, &b, beta, &mut c.matrix_mut(8, 8)?)?)
        })?;
        let sum = |at: usize| if op == N { k * (at % 8 + 1) } else { (1..=8).sum() };
        holds_each(&q, &format!("{trial:?}"), &c, |at| alpha * sum(at) as f32 + beta)?;
    }
    used_graphs(&q, 7, 7)
}

/// A long sum into a small matrix is split, and its parts go through the workspace.
fn a_graph_keeps_its_workspace_when_its_neighbours_and_its_thread_have_gone(
    target: &Target,
) -> Checked {
    let (m, k, bystanders, runs) = sized(target, (8, 64, 256, 3), (640, 32_768, 1 << 28, 100));
    let (q, plain, mut rng) =
        (eager_queue(target)?, plain_queue(target)?, fastrand::Rng::with_seed(3));
    let a = q.upload(&(0..m * k).map(|_| rng.f32() - 0.5).collect::<Vec<_>>())?;
    let (mut first, mut second, mut one) = (q.zeros(m * m)?, q.zeros(m * m)?, q.zeros::<u32>(1)?);
    let matrix = a.matrix(m, k)?;
    blas::gemm(&plain, N, Trans, 1.0, &matrix, &matrix, 0.0, &mut second.matrix_mut(m, m)?)?;
    let want = plain.download(&second)?.wait()?;

    let capture = || -> Checked {
        gram(&q, 1.0, &a, m, &mut first).and_then(|()| gram(&q, 2.0, &a, m, &mut second))?;
        Ok(q.wait()?)
    };
    thread::scope(|scope| scope.spawn(capture).join()).map_err(|_| "the thread panicked")??;
    // These batches make more graphs than the cache holds. Only the first batch is repeated.
    for value in 0..200 {
        q.batch(|q| Ok(q.fill(&mut one, value)?))?;
        if value % 50 == 0 {
            gram(&q, 1.0, &a, m, &mut first)?;
        }
        q.wait()?;
    }
    let bystander = q.filled(bystanders, 7.0)?;
    q.fill(&mut first, f32::NAN)?;
    (0..runs).try_for_each(|_| gram(&q, 1.0, &a, m, &mut first))?;
    holds_each(&q, "the product", &first, |at| want[at])?;
    holds_each(&q, "a buffer that was allocated later", &bystander, |_| 7.0)?;
    used_graphs(&q, 202, runs - 1)?;
    drop((bystander, a));
    Ok(target.device().trim()?)
}

fn captures_go_on_while_another_thread_makes_and_destroys_handles(target: &Target) -> Checked {
    let (batches, queues) = sized(target, (50, 10), (1000, 40));
    let product_of_ones = |q: &Queue, rows: usize, alpha: f32| -> Checked {
        let (a, mut c) = (q.filled(rows * 6, 1.0)?, q.zeros(rows * rows)?);
        gram(q, alpha, &a, rows, &mut c)?;
        holds_each(q, &format!("a product of {rows} rows"), &c, |_| 6.0 * alpha)
    };
    let come_and_go = || -> Checked {
        (0..queues).try_for_each(|_| {
            product_of_ones(&plain_queue(target)?, 16, 1.0)?;
            // Trimming destroys the dropped queue's library handles, which waits for the whole
            // device.
            Ok(target.device().trim()?)
        })
    };
    let q = eager_queue(target)?;
    thread::scope(|scope| {
        let (other, mut round) = (scope.spawn(come_and_go), 0);
        while round < batches || !other.is_finished() {
            // The batches repeat so rarely that each graph is evicted before it could be replayed.
            product_of_ones(&q, 1 + round % 50, (1 + round % 199) as f32)?;
            round += 1;
        }
        other.join().map_err(|_| "the thread panicked")?
    })?;
    used_graphs(&q, 50, 0)
}

fn a_buffer_outlives_the_queue_that_captured_it(target: &Target) -> Checked {
    let (q, other) = (eager_queue(target)?, plain_queue(target)?);
    let (a, mut c) = (q.filled(4 * 3, 2.0)?, q.zeros(4 * 4)?);
    (0..3).try_for_each(|_| gram(&q, 1.0, &a, 4, &mut c))?;
    used_graphs(&q, 1, 1)?;
    drop(q);
    holds_each(&other, "the product", &c, |_| 12.0)?;
    drop((a, c));
    holds_each(&other, "a new buffer", &other.filled(16, 5.0)?, |_| 5.0)
}

fn empty_calls_succeed_in_a_batch_too(target: &Target) -> Checked {
    let q = eager_queue(target)?;
    let (one, mut count) = (q.filled(1, 1.0)?, q.zeros(1)?);
    let mut round = |q: &Queue| -> Checked {
        let (mut y, x) = (q.zeros::<f32>(0)?, q.zeros(0)?);
        blas::axpy(q, 2.0, &x, &mut y)?;
        Ok(blas::axpy(q, 1.0, &one, &mut count)?)
    };
    round(&q)?;
    for _ in 0..5 {
        q.batch(&mut round)?;
    }
    holds_each(&q, "the calls between the empty ones", &count, |_| 6.0)
}

fn a_thousand_queues_with_a_product_each_leave_no_handle_behind(target: &Target) -> Checked {
    /// The counts may grow by this much, because idle streams are pooled with their handles, and
    /// others are still being destroyed.
    const SLACK: usize = 64;
    let count =
        || [Object::Stream, Object::State].map(|it| live_objects::count(target.device(), it));
    let before = count();
    for round in 0..1000 {
        let q = plain_queue(target)?;
        let (a, mut c) = (q.filled(4 * 3, 2.0)?, q.zeros(4 * 4)?);
        gram(&q, 1.0, &a, 4, &mut c)?;
        holds_each(&q, "the product", &c, |_| 12.0)?;
        let now = count();
        let is_level = now.iter().zip(before).all(|(&now, before)| now <= before + SLACK);
        ensure!(is_level, "by round {round}, streams and handles grew from {before:?} to {now:?}");
    }
    Ok(())
}
