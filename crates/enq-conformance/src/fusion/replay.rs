//! What may change from one compiled batch to the next, and what then needs a new plan.

use enq_core::prelude::*;
use enq_core::{BatchCause, BatchReport, BoxError, Element};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::RUNS_TO_PLAN;
use crate::check::{Checked, each, ensure, holds, need, noise};
use crate::fixture::{Mix, Via};
use crate::{Gate, Target};

cases![
    new_scalars_buffers_and_sizes_patch_a_compiled_batch,
    a_changed_overlap_gets_a_plan_of_its_own,
    a_repeated_step_is_compiled_once_and_its_buffers_may_swap,
    fills_and_copies_are_patched_once_their_batch_is_compiled,
    a_changing_vendor_call_splits_a_batch_into_fused_parts_with_advice_that_fits,
    a_dropped_buffer_is_still_stored_if_another_queue_reads_it,
    a_queue_that_may_not_fuse_makes_no_plan,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![replay_affine::kernel(), replay_add::kernel(), replay_neighbour::kernel()]
}

const LEN: usize = 300;

#[kernel]
fn replay_affine(offset: u32, x: &mut u32) {
    *x = *x * 3 + offset;
}

#[kernel]
fn replay_add(x: &u32, y: &mut u32) {
    *y = *y * 5 + *x;
}

#[kernel]
fn replay_neighbour(it: Item, x: &[u32], y: &mut u32) {
    *y += x[(it.global_id(0) + 1) % x.len()];
}

/// A buffer, and what it must hold once its commands have run.
struct Tracked {
    buffer: Buffer<u32>,
    model: Vec<u32>,
}

impl Tracked {
    fn new(q: &Queue, seed: u64) -> enq_core::Result<Self> {
        let model = noise(seed, LEN);
        Ok(Self { buffer: q.upload(&model)?, model })
    }

    /// Launches [`replay_affine`] over the first `len` elements.
    fn affine(&mut self, q: &Queue, offset: u32, len: usize) -> enq_core::Result<()> {
        Mix::new(3, offset).run(None, &mut self.model[..len]);
        q.launch(len, replay_affine(offset, &mut self.buffer.slice_mut(..len)?))
    }

    /// Launches [`replay_add`] over the first `len` elements, with those of `x` from `start` on.
    fn add(&mut self, q: &Queue, x: &Self, start: usize, len: usize) -> enq_core::Result<()> {
        Mix::new(5, 0).run(Some(&x.model[start..]), &mut self.model[..len]);
        let x = x.buffer.slice(start..start + len)?;
        q.launch(len, replay_add(&x, &mut self.buffer.slice_mut(..len)?))
    }

    #[track_caller]
    fn check(&self, q: &Queue) -> Checked {
        holds(q, &self.buffer, &self.model)
    }
}

fn compiling_queue(target: &Target) -> Checked<Queue> {
    need(target.device().info().graphs, "graphs")?;
    Ok(target.fusing_queue()?)
}

/// Runs `batch` until it has been captured under its plan, and returns the report then.
fn warm_up(
    q: &Queue,
    mut batch: impl FnMut(&Queue) -> Result<(), BoxError>,
) -> Checked<BatchReport> {
    (0..RUNS_TO_PLAN).try_for_each(|_| q.batch(&mut batch))?;
    q.wait_for_compilation()?;
    q.batch(batch)?;
    Ok(q.batch_report())
}

/// Checks that `graphs` cached graphs were launched since the `warm` report, and nothing else.
/// Returns how many commands they have fused.
#[track_caller]
fn only_hits(q: &Queue, warm: &BatchReport, graphs: u64) -> Checked<u64> {
    let now = q.batch_report();
    let costs = |r: &BatchReport| (r.plans, r.compilations, r.captures, r.direct_commands);
    ensure!(costs(&now) == costs(warm) && now.hits == warm.hits + graphs, "from {warm} to {now}");
    Ok(now.rewrites.fused - warm.rewrites.fused)
}

fn new_scalars_buffers_and_sizes_patch_a_compiled_batch(target: &Target) -> Checked {
    let q = compiling_queue(target)?;
    let mut all = (0..7).map(|seed| Tracked::new(&q, seed)).collect::<Result<Vec<_>, _>>()?;
    let mut round = |q: &Queue, number: usize| {
        let [x, y] = all.get_disjoint_mut([number % 7, (number + 3) % 7])?;
        let len = LEN - 13 * number;
        x.affine(q, number as u32, len)?;
        y.add(q, x, 0, len)?;
        Ok(y.affine(q, 1000 - number as u32, len)?)
    };
    let warm = warm_up(&q, |q| round(q, 0))?;
    (1..=20).try_for_each(|number| q.batch(|q| round(q, number)))?;
    ensure!(only_hits(&q, &warm, 20)? == 40 && warm.plans == 1, "{}", q.batch_report());
    all.iter().try_for_each(|x| x.check(&q))
}

/// The second kernel reads what the first has written: each work-item its own element, or another's.
fn a_changed_overlap_gets_a_plan_of_its_own(target: &Target) -> Checked {
    let q = compiling_queue(target)?;
    let (mut x, mut y) = (Tracked::new(&q, 1)?, Tracked::new(&q, 2)?);
    let mut round = |q: &Queue, shift: usize| {
        x.affine(q, 7, 280)?;
        Ok(y.add(q, &x, shift, 280)?)
    };
    let warm = warm_up(&q, |q| round(q, 0))?;
    for shift in [4, 0, 8, 0, 0, 12] {
        let before = q.batch_report().rewrites.fused;
        q.batch(|q| round(q, shift))?;
        let fused = q.batch_report().rewrites.fused - before;
        ensure!(fused == u64::from(shift == 0), "{fused} were fused with a shift of {shift}");
    }
    ensure!((warm.plans, q.batch_report().plans) == (1, 2), "{}", q.batch_report());
    y.check(&q)
}

/// An odd number of steps leaves the two buffers in each other's roles for the next batch.
fn a_repeated_step_is_compiled_once_and_its_buffers_may_swap(target: &Target) -> Checked {
    const STEPS: u32 = 21;
    let q = compiling_queue(target)?;
    let (mut x, mut y) = (Tracked::new(&q, 1)?, Tracked::new(&q, 2)?);
    let mut steps = |q: &Queue| {
        for step in 0..STEPS {
            q.launch(LEN, replay_neighbour(&x.buffer, &mut y.buffer))?;
            for (index, own) in y.model.iter_mut().enumerate() {
                *own = own.wrapping_add(x.model[(index + 1) % LEN]);
            }
            y.affine(q, step, LEN)?;
            std::mem::swap(&mut x, &mut y);
        }
        Ok(())
    };
    let warm = warm_up(&q, &mut steps)?;
    // The first and the last step may differ from those between them.
    ensure!(warm.plans == 1 && warm.compilations <= 3, "{warm}");
    (0..3).try_for_each(|_| q.batch(&mut steps))?;
    ensure!(only_hits(&q, &warm, 3)? >= 3 * u64::from(STEPS), "{}", q.batch_report());
    x.check(&q).and(y.check(&q))
}

fn fills_and_copies_are_patched_once_their_batch_is_compiled(target: &Target) -> Checked {
    fn check<T: Element + PartialEq + std::fmt::Debug>(target: &Target) -> Checked {
        let q = compiling_queue(target)?;
        let (mut x, mut y, values) = (noise::<T>(1, LEN), noise::<T>(2, LEN), noise::<T>(3, 9));
        let (mut on_x, mut on_y) = (q.upload(&x)?, q.upload(&y)?);
        // The parts move by multiples of 16 bytes, so they stay as they are aligned.
        let mut round = |q: &Queue, number: usize| {
            let (part, to) = (1 + 16 * number..150 + 2 * number, 16 * (8 - number));
            let (source, destination) = (0..165 + number, to..to + 165 + number);
            x[part.clone()].fill(values[number]);
            y[destination.clone()].copy_from_slice(&x[source.clone()]);
            q.fill(&mut on_x.slice_mut(part)?, values[number])?;
            Ok(q.copy(&on_x.slice(source)?, &mut on_y.slice_mut(destination)?)?)
        };
        let warm = warm_up(&q, |q| round(q, 0))?;
        (1..=8).try_for_each(|number| q.batch(|q| round(q, number)))?;
        if size_of::<T>().is_power_of_two() {
            only_hits(&q, &warm, 8)?;
        } else {
            let report = q.batch_report();
            let mut causes = report.notes.iter().map(|note| &note.cause);
            ensure!(causes.any(|cause| matches!(cause, BatchCause::TransferChanged)), "{report}");
        }
        holds(&q, &on_x, &x).and(holds(&q, &on_y, &y))
    }
    // A device that the facade has not opened gets its fuser with its first kernel.
    replay_affine::kernel().info(target.device())?;
    check::<u8>(target).and(check::<[u64; 2]>(target)).and(check::<[u32; 3]>(target))
}

fn a_changing_vendor_call_splits_a_batch_into_fused_parts_with_advice_that_fits(
    target: &Target,
) -> Checked {
    each(["a scalar", "address", "shape"], |change| {
        let q = compiling_queue(target)?;
        let (mut x, mut number) = (Tracked::new(&q, 1)?, 0);
        let mut round = |q: &Queue| {
            number += 1;
            let (mix, part) = match change {
                "a scalar" => (Mix::add(number as u32), 0..100),
                "address" => (Mix::add(1), number..100 + number),
                _ => (Mix::add(1), 0..100 + number),
            };
            (0..2).try_for_each(|offset| x.affine(q, offset, LEN))?;
            mix.run(None, &mut x.model[part.clone()]);
            mix.submit(q, Via::Vendor, None, x.buffer.slice_mut(part)?)?;
            Ok((2..4).try_for_each(|offset| x.affine(q, offset, LEN))?)
        };
        // The parts are counted from the second batch on, which shows that the call changes.
        q.batch(&mut round)?;
        let warm = warm_up(&q, &mut round)?;
        (0..5).try_for_each(|_| q.batch(&mut round))?;
        let now = q.batch_report();
        let gains = (now.rewrites.fused - warm.rewrites.fused, now.splits - warm.splits);
        let advice = now.notes.last().map(|note| note.cause.to_string()).unwrap_or_default();
        ensure!(gains == (10, 5) && advice.contains(&format!("{change} ")), "{now}");
        x.check(&q)
    })
}

/// The other queue is held, so nothing has asked for the temporary's commands when it is dropped.
fn a_dropped_buffer_is_still_stored_if_another_queue_reads_it(target: &Target) -> Checked {
    let (q, other) = (compiling_queue(target)?, target.queue()?);
    let (x, mut y, mut copy) = (Tracked::new(&q, 1)?, Tracked::new(&q, 2)?, other.zeros(LEN)?);
    let mut round = |q: &Queue, value: u32, reader: Option<&Queue>| {
        let mut temporary = Tracked { buffer: q.filled(LEN, value)?, model: vec![value; LEN] };
        temporary.add(q, &x, 0, LEN)?;
        y.add(q, &temporary, 0, LEN)?;
        reader.map_or(Ok(()), |reader| reader.copy(&temporary.buffer, &mut copy))?;
        Ok(temporary.model)
    };
    let warm = warm_up(&q, |q| round(q, 1, None).map(drop))?;
    ensure!(warm.rewrites.dropped_stores > 0, "{warm}");

    let mut expected = Vec::new();
    for value in [2, 3] {
        let gate = Gate::hold_in_host_task(&other)?;
        expected = q.batch(|q| round(q, value, Some(&other)))?;
        gate.open()?;
        other.wait().and_then(|()| q.wait_for_compilation())?;
    }
    holds(&other, &copy, &expected).and(y.check(&q))
}

fn a_queue_that_may_not_fuse_makes_no_plan(target: &Target) -> Checked {
    let q = Queue::with_options(target.device(), target.options().fuse(false))?;
    let mut x = Tracked::new(&q, 1)?;
    let report = warm_up(&q, |q| Ok((0..3).try_for_each(|offset| x.affine(q, offset, LEN))?))?;
    ensure!(report.plans == 0 && report.rewrites == Default::default(), "{report}");
    x.check(&q)
}
