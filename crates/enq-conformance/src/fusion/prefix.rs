//! In a loop that waits for each batch, the first commands go ahead of the rest, under a plan of their own.

use enq_core::{BatchCause, BatchReport};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use crate::Target;
use crate::check::{Checked, ensure, holds, need, noise, same};

cases![
    a_prefix_keeps_the_stores_that_the_rest_of_its_batch_reads,
    a_batch_that_fuses_into_one_kernel_has_no_prefix,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![add_next::kernel(), scramble::kernel()]
}

const LEN: usize = 64;
/// Enough for a batch to be planned and cut, and for its parts to be captured.
const ROUNDS: usize = 12;

#[kernel]
fn add_next(it: Item, from: &[u32], to: &mut u32) {
    *to = from[it.global_index()] + 3 * from[(it.global_index() + 1) % LEN];
}

#[kernel]
fn scramble(x: &mut u32) {
    *x = *x * 5 + 1;
}

fn scrambled(x: u32) -> u32 {
    x.wrapping_mul(5).wrapping_add(1)
}

fn prefixes(report: &BatchReport) -> u64 {
    let notes = report.notes.iter().filter(|note| matches!(note.cause, BatchCause::SentEarly));
    notes.map(|note| note.count).sum()
}

/// Each step makes a new buffer and drops the old one, so whatever crosses the cut is a temporary.
fn a_prefix_keeps_the_stores_that_the_rest_of_its_batch_reads(target: &Target) -> Checked {
    need(target.device().info().graphs, "graphs")?;
    let (q, mut model) = (target.fusing_queue()?, noise::<u32>(1, LEN));
    let (mut x, mut last) = (q.upload(&model)?, q.batch_report());
    for _ in 0..ROUNDS {
        last = q.batch_report();
        q.batch(|q| {
            let mut old = None;
            for _ in 0..30 {
                let mut new = q.zeros::<u32>(LEN)?;
                q.launch(LEN, add_next(old.as_ref().unwrap_or(&x), &mut new))?;
                q.launch(LEN, scramble(&mut new))?;
                old = Some(new);
            }
            Ok(old.map_or(Ok(()), |end| q.copy(&end, &mut x))?)
        })?;
        for _ in 0..30 {
            let next = |i: usize| model[i].wrapping_add(model[(i + 1) % LEN].wrapping_mul(3));
            model = (0..LEN).map(next).map(scrambled).collect();
        }
        holds(&q, &x, &model)?;
        q.wait_for_compilation()?;
    }
    let report = q.batch_report();
    // The last round was a cached graph for each part, in which nearly all steps are as fused as they were.
    let change = |count: fn(&BatchReport) -> u64| count(&report) - count(&last);
    ensure!(
        change(prefixes) >= 1
            && (change(|own| own.hits), change(|own| own.captures)) == (change(prefixes) + 1, 0)
            && change(|own| own.rewrites.fused) >= 29,
        "before the last round: {last}\nafter it: {report}"
    );
    Ok(())
}

fn a_batch_that_fuses_into_one_kernel_has_no_prefix(target: &Target) -> Checked {
    need(target.device().info().graphs, "graphs")?;
    let (q, mut model) = (target.fusing_queue()?, 7);
    let mut x = q.filled(LEN, model)?;
    for _ in 0..ROUNDS {
        q.batch(|q| Ok((0..60).try_for_each(|_| q.launch(LEN, scramble(&mut x)))?))?;
        (0..60).for_each(|_| model = scrambled(model));
        holds(&q, &x, &[model; LEN])?;
        q.wait_for_compilation()?;
    }
    let report = q.batch_report();
    same((prefixes(&report), report.plans, report.rewrites.fused > 0), (0, 1, true))
}
