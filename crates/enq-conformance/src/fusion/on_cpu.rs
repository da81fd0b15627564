//! On a device with host memory, the members of a fused step take turns over pieces of their range.

use std::sync::mpsc::channel;

use enq_core::op::Host;
use enq_core::prelude::*;
use enq_core::{BoxError, Event, Path};
use enq_kernel::prelude::*;
use enq_kernel::{Kernel, NdView, NdViewMut};

use super::RUNS_TO_PLAN;
use crate::Target;
use crate::check::{
    Checked, HANG_LIMIT, each, ensure, eventually, holds, mentions, need, noise, refused, same,
};

cases![
    pieces_give_the_bits_of_plain_calls_at_any_length,
    pieces_follow_ranges_of_several_axes_and_strided_elements,
    pieces_never_read_a_neighbour_that_is_not_ready,
    a_fault_in_a_piece_belongs_to_the_earliest_command_and_earlier_results_are_whole,
    a_member_that_has_no_cpu_code_fails_only_from_its_command_on,
    a_short_batch_on_the_cpu_is_not_gathered_and_a_long_one_is_planned_once,
    a_batch_on_the_cpu_holds_no_host_code_and_nothing_without_fusion,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        blend::kernel(),
        spread_and_sum::kernel(),
        stamp::kernel(),
        look_up::kernel(),
        count_up_to::kernel(),
        only_on_gpus::kernel(),
    ]
}

/// Enough work-items for all cores and many pieces, and a multiple of neither.
const LONG: usize = 150_001;

#[kernel]
fn blend(term: u32, x: &u32, y: &mut u32) {
    *y = *y * 3 + *x + term;
}

fn blended(term: u32, x: u32, y: u32) -> u32 {
    y.wrapping_mul(3).wrapping_add(x).wrapping_add(term)
}

fn blend_all(term: u32, x: &[u32], y: &mut [u32]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = blended(term, x, *y));
}

/// Its terms have many sizes, so the sum shows any change of order.
#[kernel]
fn spread_and_sum(x: &u32, sum: Reducer<f32, Sum>, most: Reducer<u32, Max>) {
    sum.combine((*x >> (*x & 31)) as f32 - 1e8);
    most.combine(*x);
}

#[kernel]
fn stamp(it: Item, y: &mut u32) {
    *y = *y * 5 + (it.global_id(0) + 1000 * it.global_id(1) + 77 * it.global_id(2)) as u32;
}

const LOOK_UP_LINE: u32 = line!() + 3;
#[kernel]
fn look_up(table: &[u32], index: &u32, y: &mut u32) {
    *y += table[*index];
}

/// It never ends for an odd `end`.
#[kernel]
fn count_up_to(end: &u32, steps: &mut u32) {
    let mut at = 0_u32;
    while at != *end {
        at += 2;
        *steps += 1;
    }
}

#[kernel(gpu_only)]
fn only_on_gpus(y: &mut u32) {
    *y += 1;
}

/// A queue that plans every batch at once, however short it is.
fn eager_queue(target: &Target) -> Checked<Queue> {
    need(target.device().has_host_memory(), "host memory")?;
    let options = target.options().path(Path::Native).eager_capture(true).fuse(true);
    Ok(Queue::with_options(target.device(), options.synchronous(false))?)
}

/// Runs a batch, and returns how many of its commands have joined another's step.
fn fused_in(q: &Queue, batch: impl FnOnce(&Queue) -> Result<(), BoxError>) -> Checked<u64> {
    let before = q.batch_report().rewrites.fused;
    q.batch(batch)?;
    eventually("the batch is issued", || q.stats().held == 0)?;
    Ok(q.batch_report().rewrites.fused - before)
}

fn pieces_give_the_bits_of_plain_calls_at_any_length(target: &Target) -> Checked {
    let q = eager_queue(target)?;
    each([2, 127, 513, 4097, 8191, 40_000, LONG, 600_011], |len| {
        let (x_model, x) = (noise::<u32>(1, len), q.upload(&noise::<u32>(1, len))?);
        let outputs = || Ok::<_, enq_core::Error>((q.zeros(len)?, q.zeros(1)?, q.zeros(1)?));
        let chain = |q: &Queue, (y, sum, most): &mut (Buffer<u32>, Buffer<f32>, Buffer<u32>)| {
            let mut temporary = q.filled(len, 0x0102_0304)?;
            q.launch(len, blend(1, &x, &mut temporary))?;
            q.copy(&temporary, y)?;
            q.launch(len, blend(2, &temporary, &mut *y))?;
            q.launch(len, spread_and_sum(&*y, sum, most))?;
            Ok(q.launch(len, blend(3, &x, y))?)
        };
        let (mut plain, mut fused) = (outputs()?, outputs()?);
        chain(&q, &mut plain).map_err(|error: BoxError| error.to_string())?;
        let count = fused_in(&q, |q| chain(q, &mut fused))?;
        ensure!(count >= 5, "{count} commands were fused: {}", q.batch_report());

        let temporary = x_model.iter().map(|&x| blended(1, x, 0x0102_0304));
        let mut y: Vec<_> = temporary.map(|own| blended(2, own, own)).collect();
        holds(&q, &fused.2, &[y.iter().copied().fold(0, u32::max)])?;
        blend_all(3, &x_model, &mut y);
        holds(&q, &fused.0, &y)?;
        holds(&q, &fused.1.cast::<u32>()?, &q.download(&plain.1.cast::<u32>()?)?.wait()?)
    })
}

fn pieces_follow_ranges_of_several_axes_and_strided_elements(target: &Target) -> Checked {
    let q = eager_queue(target)?;
    // The sizes, and the strides of `x` and of `y`: with gaps, with moved axes, and crossed.
    let shapes = [
        ([37, 41, 13], [1, 40, 1700], [2, 75, 3100]),
        ([300, 70, 1], [70, 1, 0], [71, 1, 0]),
        ([400, 350, 1], [350, 1, 0], [1, 400, 0]),
    ];
    each(shapes, |(sizes, x_strides, y_strides): ([usize; 3], [isize; 3], [isize; 3])| {
        let offset = |id: [usize; 3], strides: [isize; 3]| {
            (0..3).map(|axis| id[axis] * strides[axis].unsigned_abs()).sum::<usize>()
        };
        let model = |seed, strides| noise::<u32>(seed, offset(sizes.map(|n| n - 1), strides) + 1);
        let (x_model, mut y_model) = (model(1, x_strides), model(2, y_strides));
        let (x, mut y) = (q.upload(&x_model)?, q.upload(&y_model)?);
        let count = fused_in(&q, |q| {
            let x = NdView::new(&x, sizes, x_strides)?;
            let mut y = NdViewMut::new(&mut y, sizes, y_strides)?;
            q.launch(sizes, blend(1, &x, &mut y))?;
            q.launch(sizes, blend(2, &x, &mut y))?;
            q.launch(sizes, stamp(&mut y))?;
            Ok(q.launch(sizes, stamp(&mut y))?)
        })?;
        ensure!(count >= 2, "too little was fused: {}", q.batch_report());

        for index in 0..sizes.iter().product() {
            let id = [index % sizes[0], index / sizes[0] % sizes[1], index / sizes[0] / sizes[1]];
            let (x, y) = (x_model[offset(id, x_strides)], &mut y_model[offset(id, y_strides)]);
            let place = (id[0] + 1000 * id[1] + 77 * id[2]) as u32;
            let stamped = |y: u32| y.wrapping_mul(5).wrapping_add(place);
            *y = stamped(stamped(blended(2, x, blended(1, x, *y))));
        }
        holds(&q, &y, &y_model)
    })
}

fn pieces_never_read_a_neighbour_that_is_not_ready(target: &Target) -> Checked {
    let q = eager_queue(target)?;
    let (x_model, mut y_model) = (noise::<u32>(1, LONG), noise::<u32>(2, LONG + 1));
    let indices: Vec<_> = (0..LONG as u32).rev().collect();
    let (x, mut y, backwards) = (q.upload(&x_model)?, q.upload(&y_model)?, q.upload(&indices)?);
    let mut z = q.zeros::<u32>(LONG)?;
    q.batch(|q| {
        q.launch(LONG, blend(1, &x, &mut y.slice_mut(..LONG)?))?;
        q.launch(LONG, blend(2, &x, &mut y.slice_mut(1..)?))?;
        q.launch(LONG, look_up(&y, &backwards, &mut z))?;
        Ok(q.launch(LONG, blend(3, &z, &mut y.slice_mut(1..)?))?)
    })?;
    blend_all(1, &x_model, &mut y_model[..LONG]);
    blend_all(2, &x_model, &mut y_model[1..]);
    let z_model: Vec<_> = y_model[..LONG].iter().rev().copied().collect();
    blend_all(3, &z_model, &mut y_model[1..]);
    holds(&q, &y, &y_model)
}

fn a_fault_in_a_piece_belongs_to_the_earliest_command_and_earlier_results_are_whole(
    target: &Target,
) -> Checked {
    let (q, reader) = (eager_queue(target)?, eager_queue(target)?);
    // A work-item with a bad index adds nothing, so it leaves an odd number, on which the count would spin.
    let (x_model, table) = (noise::<u32>(1, LONG), q.filled(4, 1_u32)?);
    let with_bad_index = |at: usize, index| {
        q.upload(&Vec::from_iter((0..LONG).map(|item| if item == at { index } else { 3 })))
    };
    // The later command's fault is met long before the earlier one's.
    let (late, early) = (with_bad_index(LONG - 1, 41)?, with_bad_index(0, 52)?);
    let (x, mut y) = (q.upload(&x_model)?, q.zeros::<u32>(LONG)?);
    let ones = || q.filled(LONG, 1_u32);
    let (ends, other, steps) = (&mut ones()?, &mut ones()?, &mut ones()?);
    let mut before: Option<Event> = None;
    let count = fused_in(&q, |q| {
        q.launch(LONG, blend(1, &x, &mut y))?;
        before = Some(q.event()?);
        q.submit(|first| first.name("first").launch(LONG, look_up(&table, &late, &mut *ends)))?;
        q.launch(LONG, look_up(&table, &early, other))?;
        Ok(q.launch(LONG, count_up_to(&*ends, steps))?)
    })?;
    ensure!(count >= 1, "nothing was fused: {}", q.batch_report());

    let error = refused!(q.wait(), KernelFault);
    let place = format!("on_cpu.rs:{LOOK_UP_LINE}");
    ["first (look_up)", "41", &place].into_iter().try_for_each(|words| mentions(&error, words))?;
    before.ok_or("there is no event")?.wait()?;
    holds(&reader, &y, &Vec::from_iter(x_model.iter().map(|&x| blended(1, x, 0))))
}

fn a_member_that_has_no_cpu_code_fails_only_from_its_command_on(target: &Target) -> Checked {
    let (q, reader) = (eager_queue(target)?, eager_queue(target)?);
    let (x, mut y, mut z) = (q.filled(LONG, 5)?, q.zeros::<u32>(LONG)?, q.zeros::<u32>(LONG)?);
    let count = fused_in(&q, |q| {
        q.launch(LONG, blend(1, &x, &mut y))?;
        q.launch(LONG, blend(1, &y, &mut z))?;
        q.launch(LONG, only_on_gpus(&mut z))?;
        Ok(q.launch(LONG, blend(1, &y, &mut z))?)
    })?;
    ensure!(count >= 3, "too little was fused: {}", q.batch_report());
    mentions(refused!(q.wait(), Unsupported), "only_on_gpus")?;
    holds(&reader, &y, &vec![6; LONG])?;
    refused!(reader.download(&z)?.wait(), Unsupported);
    Ok(())
}

fn a_short_batch_on_the_cpu_is_not_gathered_and_a_long_one_is_planned_once(
    target: &Target,
) -> Checked {
    need(target.device().has_host_memory(), "host memory")?;
    each([(60_000, 0), (70_000, 1), (LONG, 1)], |(len, plans)| {
        let options = target.options().path(Path::Native).eager_capture(false).synchronous(false);
        let q = Queue::with_options(target.device(), options)?;
        let (x, mut y, mut model) = (q.filled(len, 7)?, q.zeros::<u32>(len)?, 0);
        for round in 0..2 * RUNS_TO_PLAN as u32 {
            let held = q.batch(|q| {
                (0..4).try_for_each(|_| q.launch(len, blend(round, &x, &mut y)))?;
                // A short command between long ones is gathered too, so that it does not cut their chain.
                drop(q.zeros::<u32>(1)?);
                Ok(q.stats().held)
            })?;
            same(held, 5 * plans)?;
            (0..4).for_each(|_| model = blended(round, 7, model));
        }
        holds(&q, &y, &vec![model; len])?;
        let report = q.batch_report();
        same((report.plans, report.rewrites.fused > 0), (plans, plans > 0))
    })
}

fn a_batch_on_the_cpu_holds_no_host_code_and_nothing_without_fusion(target: &Target) -> Checked {
    let fusing = eager_queue(target)?;
    let options = target.options().path(Path::Native).fuse(false);
    each([(fusing, 2), (Queue::with_options(target.device(), options)?, 0)], |(q, held)| {
        let x = q.filled(LONG, 5)?;
        let (seen, first) = channel();
        let (counted, first) = q.batch(|q| {
            let mut y = q.zeros::<u32>(LONG)?;
            q.launch(LONG, blend(1, &x, &mut y))?;
            let counted = q.stats().held;
            // SAFETY: the closure only enqueues.
            unsafe {
                q.native::<Host, _>(&y, move |cx| Ok(cx.enqueue(move |y| Ok(seen.send(y[0])?))?))
            }?;
            Ok((counted, first.recv_timeout(HANG_LIMIT)?))
        })?;
        same((counted, first), (held, 6))
    })
}
