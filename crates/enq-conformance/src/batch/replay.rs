//! What is captured, patched and split, and what a user is told of it.

use enq_core::prelude::*;
use enq_core::{BatchCause, Path};
use fastrand::Rng;

use super::{Tracked, notes, reports};
use crate::Target;
use crate::check::{Checked, ensure, holds};
use crate::fixture::{Mix, Via};

cases![
    a_repeated_batch_is_captured_once_and_then_replayed,
    new_scalars_buffers_and_ranges_are_patched_into_kernels,
    a_call_whose_arguments_change_splits_the_batch_and_the_rest_stays_cached,
    batches_that_take_turns_each_get_a_graph,
    temporaries_get_the_same_addresses_each_time,
    a_long_batch_becomes_several_graphs,
    the_report_names_what_split_a_batch,
    the_batch_path_replays_the_commands_between_two_waits,
    ever_changing_batches_back_off_and_leave_memory_flat,
];

fn a_repeated_batch_is_captured_once_and_then_replayed(target: &Target) -> Checked {
    let q = target.batch_queue(false)?;
    let (mut x, mut y) = (Tracked::new(&q, 1)?, q.zeros::<u32>(400)?);
    for _ in 0..10 {
        q.batch(|q| {
            x.kernels(q, 3)?;
            x.step(q, Via::Vendor, 7)?;
            drop(q.event()?);
            q.fill(&mut y, 5)?;
            Ok(q.copy(&x.buffer, &mut y.slice_mut(..300)?)?)
        })?;
    }
    reports(&q, |r| (r.captures, r.hits, r.patches, r.splits) == (1, 7, 0, 0))?;
    ensure!(q.stats().native_commands == 10, "replayed calls do not count: {:?}", q.stats());
    holds(&q, &y, &[&x.model[..], &[5; 100]].concat())
}

fn new_scalars_buffers_and_ranges_are_patched_into_kernels(target: &Target) -> Checked {
    let q = target.batch_queue(true)?;
    let mut all = [Tracked::new(&q, 1)?, Tracked::new(&q, 2)?, Tracked::new(&q, 3)?];
    for round in 0..21 {
        q.batch(|q| {
            all[0].step(q, Via::Kernel, round as u32)?;
            all[round % 3].step(q, Via::Kernel, 1)?;
            all[1].step(q, Via::Kernel, 2)?;
            Ok(all[2].step_within(q, Via::Kernel, 3, round..100 + 10 * round)?)
        })?;
    }
    reports(&q, |r| (r.captures, r.hits, r.patches) == (1, 20, 60))?;
    all.iter().try_for_each(|x| x.check(&q))
}

fn a_call_whose_arguments_change_splits_the_batch_and_the_rest_stays_cached(
    target: &Target,
) -> Checked {
    let q = target.batch_queue(false)?;
    let mut x = Tracked::new(&q, 1)?;
    for round in 0..24 {
        q.batch(|q| {
            x.kernels(q, 4)?;
            q.submit(|group| x.step(group.name("restless"), Via::Vendor, round))?;
            x.step(q, Via::Vendor, 1000)?;
            Ok(x.kernels(q, 2)?)
        })?;
    }
    reports(&q, |r| {
        (r.captures, r.hits, r.splits) == (2, 40, 23)
            && notes(r, "restless", |cause| matches!(cause, BatchCause::ArgumentsChanged))
    })?;
    x.check(&q)
}

fn batches_that_take_turns_each_get_a_graph(target: &Target) -> Checked {
    let q = target.batch_queue(false)?;
    let mut all = (0..8).map(|seed| Tracked::new(&q, seed)).collect::<Result<Vec<_>, _>>()?;
    let mut turns = |count: usize| {
        (0..8 * count).try_for_each(|turn| {
            q.batch(|q| {
                Ok((0..5).try_for_each(|number| all[turn % 8].step(q, Via::Vendor, number))?)
            })
        })
    };
    turns(3)?;
    let warm = q.batch_report();
    turns(2)?;
    reports(&q, |r| (r.captures, r.hits, r.splits) == (8, 16, warm.splits))?;
    all.iter().try_for_each(|x| x.check(&q))
}

fn temporaries_get_the_same_addresses_each_time(target: &Target) -> Checked {
    let q = target.batch_queue(false)?;
    let mut x = Tracked::new(&q, 1)?;
    let mut rng = Rng::with_seed(1);
    let mut round = || {
        q.batch(|q| {
            let mut copies = (0..7).map(|_| q.zeros(300)).collect::<Result<Vec<_>, _>>()?;
            for copy in &mut copies {
                q.copy(&x.buffer, copy)?;
                let (mix, old) = (Mix::new(2, 1), x.model.clone());
                mix.run(Some(&old), &mut x.model);
                mix.submit(q, Via::Vendor, Some(copy.view()), x.buffer.view_mut())?;
            }
            rng.shuffle(&mut copies);
            Ok(())
        })
    };
    (0..6).try_for_each(|_| round())?;
    let warm = q.batch_report();
    (0..20).try_for_each(|_| round())?;
    reports(&q, |r| (r.captures, r.hits) == (warm.captures, warm.hits + 20))?;
    x.check(&q)
}

fn a_long_batch_becomes_several_graphs(target: &Target) -> Checked {
    let q = target.batch_queue(true)?;
    let mut x = Tracked::new(&q, 1)?;
    (0..2).try_for_each(|_| q.batch(|q| Ok(x.kernels(q, 2500)?)))?;
    reports(&q, |r| {
        (r.captures, r.replayed_commands) == (2, 5000)
            && notes(r, "kernel", |cause| matches!(cause, BatchCause::TooLong))
    })?;
    x.check(&q)
}

fn the_report_names_what_split_a_batch(target: &Target) -> Checked {
    let q = target.batch_queue(false)?;
    let mut x = Tracked::new(&q, 1)?;
    q.batch(|q| {
        x.kernels(q, 2)?;
        q.submit(|group| x.step(group.name("once"), Via::Native, 1))?;
        x.kernels(q, 1)?;
        q.write(&mut x.buffer, &x.model)?;
        x.kernels(q, 1)?;
        drop(q.download(&x.buffer)?);
        x.kernels(q, 1)?;
        Ok(x.step(q, Via::HostTask, 2)?)
    })?;
    x.check(&q)?;
    let report = q.batch_report();
    ensure!(
        target.device().info().graphs
            != notes(&report, file!(), |cause| matches!(cause, BatchCause::NoGraphs)),
        "{report}"
    );
    reports(&q, |r| {
        r.splits == 4
            && notes(r, "once", |cause| matches!(cause, BatchCause::NotReplayable))
            && notes(r, "write", |cause| matches!(cause, BatchCause::Upload))
            && notes(r, "download", |cause| matches!(cause, BatchCause::HasEvent))
            && notes(r, "host task at", |cause| matches!(cause, BatchCause::HostTask))
            && notes(r, "kernel at", |cause| matches!(cause, BatchCause::NotRepeated))
            && notes(r, "kernel at", |cause| matches!(cause, BatchCause::TooShort))
    })
}

fn the_batch_path_replays_the_commands_between_two_waits(target: &Target) -> Checked {
    let q = Queue::with_options(target.device(), target.batch_options().path(Path::Batch))?;
    let mut x = Tracked::new(&q, 1)?;
    for _ in 0..10 {
        x.kernels(&q, 5)?;
        x.check(&q)?;
    }
    reports(&q, |r| (r.captures, r.hits) == (1, 7))?;
    x.kernels(&q, 5)?;
    drop(q);
    x.check(&target.queue()?)
}

/// Runs a million batches, or fewer in an unoptimised build. Each structure occurs just often
/// enough to be captured.
fn ever_changing_batches_back_off_and_leave_memory_flat(target: &Target) -> Checked {
    const BATCHES: u32 = if cfg!(debug_assertions) { 30_000 } else { 1_000_000 };
    let q = target.batch_queue(false)?;
    let (mut x, mut sum) = (q.zeros::<u32>(1)?, 0_u32);
    let mut run = |numbers: std::ops::Range<u32>| -> Checked<_> {
        for structure in numbers.map(|number| number / 3) {
            let vias = [Via::Kernel, Via::Vendor, Via::Kernel];
            q.batch(|q| {
                for via in &vias[structure as usize % 2..][..2] {
                    Mix::add(structure).submit(q, *via, None, x.view_mut())?;
                    sum = sum.wrapping_add(structure);
                }
                Ok(())
            })?;
        }
        holds(&q, &x, &[sum])?;
        let stats = q.device().memory_stats();
        Ok((stats.device.reserved + stats.pinned.reserved, crate::process::usage()?.resident_bytes))
    };
    let (pooled, resident) = run(0..BATCHES / 5)?;
    let (pooled_after, resident_after) = run(BATCHES / 5..BATCHES)?;
    ensure!(pooled_after <= pooled, "enq's pools went from {pooled} to {pooled_after} bytes");
    // An unoptimised build runs as a test, beside others in the same process, so its memory use
    // says nothing.
    let flat = cfg!(debug_assertions) || resident_after < resident + (16 << 20);
    ensure!(flat, "the process went from {resident} to {resident_after} bytes");
    reports(&q, |r| (129..u64::from(BATCHES) / 20).contains(&r.captures))
}
