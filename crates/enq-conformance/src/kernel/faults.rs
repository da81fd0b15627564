//! A bad index or a zero divisor fails the queue, names the kernel, and harms nothing.

use enq_core::prelude::*;
use enq_kernel::Kernel;
use enq_kernel::MemoryOrder::Relaxed;
use enq_kernel::prelude::*;

use super::ranges::add;
use crate::check::{Checked, each, ensure, holds, mentions, refused};
use crate::{Gate, Target};

cases![
    a_bad_index_names_the_kernel_and_touches_nothing,
    a_bad_index_names_its_line_argument_value_and_length,
    a_zero_divisor_names_the_kernel,
    work_items_that_fault_still_reach_their_barriers,
    a_search_that_runs_off_its_slice_ends,
    the_first_fault_is_kept_and_earlier_events_stay_good,
    faults_still_in_flight_at_take_error_neither_count_nor_hide_later_ones,
    a_fault_belongs_to_its_own_queue,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![misstep::kernel(), stray::kernel(), divide::kernel(), stumble::kernel(), search::kernel()]
}

const LEN: usize = 300;
pub(super) const BAD_INDEX: &str = "out of bounds";
pub(super) const ZERO_DIVISOR: &str = "divided by zero";

/// Checks that the queue has failed with this fault, and that it works again once the error is
/// taken.
#[track_caller]
pub(super) fn faulted(q: &Queue, kernel: &str, cause: &str) -> Checked {
    let error = refused!(q.wait(), KernelFault);
    mentions(&error, kernel).and_then(|()| mentions(&error, cause))?;
    mentions(q.take_error().ok_or("there is no error to take")?, kernel)?;
    works(q)
}

fn works(q: &Queue) -> Checked {
    let mut y = q.filled(3, 1)?;
    q.launch(3, add(2_u8, &mut y))?;
    holds(q, &y, &[3; 3])
}

#[device_fn]
fn increment(value: &mut u32) {
    *value += 1;
}

/// One work-item of many uses `index` on something of `LEN` elements.
#[kernel]
fn misstep(it: Item, kind: u32, index: i64, x: &[u32], cells: Cells<u32>, atomics: Atomics<u32>) {
    if it.global_id(0) != 777 {
        return;
    }
    let mut list = [0; LEN];
    match kind {
        0 => cells[0] = x[index],
        1 => cells[0] = x[index as u64],
        2 => cells[0] = cells[index],
        3 => cells[index] = 1,
        4 => cells[index as usize] += 1,
        5 => cells[0] = atomics[index].fetch_add(1, Relaxed),
        6 => cells.atomic(index).store(1, Relaxed),
        7 => cells[0] = list[index],
        8 => list[index] = 1,
        9 => increment(&mut list[index]),
        10 => cells[0] = Vec4::splat(1)[index - (LEN as i64 - 4)],
        11 => cells[0] = x[index.clamp(-1, 1000) as u32],
        _ => cells[0] = x[(index == LEN as i64 - 1) as i8 - 1],
    }
}

fn a_bad_index_names_the_kernel_and_touches_nothing(target: &Target) -> Checked {
    let (q, len) = (target.queue()?, LEN as i64);
    let x = q.zeros(LEN)?;
    each(
        (0..13_u32)
            .flat_map(|kind| [len - 1, len, -1, (1 << 32) + len - 1].map(|index| (kind, index))),
        |(kind, index)| {
            // Each view has an element on either side that must not change.
            let (mut cells, mut atomics) = (q.filled(LEN + 2, 9)?, q.filled(LEN + 2, 9)?);
            q.launch(
                1000,
                misstep(
                    kind,
                    index,
                    &x,
                    &mut cells.slice_mut(1..=LEN)?,
                    &mut atomics.slice_mut(1..=LEN)?,
                ),
            )?;
            if index == len - 1 {
                return Ok(q.wait()?);
            }
            faulted(&q, "misstep", BAD_INDEX)?;
            q.accept((&mut cells, &mut atomics))?;
            holds(&q, &cells.slice(..1)?, &[9])?;
            holds(&q, &cells.slice(2..)?, &[9; LEN])?;
            holds(&q, &atomics, &[9; LEN + 2])
        },
    )
}

const STRAY_LINE: u32 = line!();

#[device_fn]
fn pick(list: &[u32], index: i64) -> u32 {
    list[index]
}

#[device_fn]
fn pick_again(either: &[u32], index: i64) -> u32 {
    either[index]
}

/// Each work-item uses `index` plus its position. All of them fault in the last kinds.
#[kernel]
fn stray(it: Item, kind: u32, index: i64, x: &[u32], y: &[u32], sums: Cells<u32>, out: &mut u32) {
    let (index, grid) = (index.wrapping_add(it.global_id(0) as i64), [[1_u32; 5]; 7]);
    match kind {
        0 => *out = y[0] + x[index],
        1 => *out = x[0] + y[index as u64],
        2 => sums[index as u32] += x[0],
        3 => sums.atomic(index as i32).store(1, Relaxed),
        4 => *out = grid[index][0],
        5 => *out = grid[0][index],
        6 => *out = pick(y, index),
        7 => *out = pick_again(x, 0) + pick_again(y, index),
        _ => *out = x[index] + y[index],
    }
}

fn a_bad_index_names_its_line_argument_value_and_length(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, y) = (q.zeros(LEN)?, q.zeros(20)?);
    let message = |kind: u32, index: i64, items: usize| -> Checked<String> {
        let (mut sums, mut out) = (q.zeros(40)?, q.zeros(items)?);
        q.launch(items, stray(kind, index, &x, &y, &mut sums, &mut out))?;
        let error = refused!(q.wait(), KernelFault);
        q.take_error();
        Ok(error.to_string())
    };
    let text = |index: i128, name: &str, len: usize, line: u32| {
        let place = format!("{}:{}", file!(), STRAY_LINE + line);
        format!("index {index} was out of bounds for {name}, whose length is {len}, at {place} ")
    };
    each([1000, -1, i64::MIN + 77_777, 0x1234_5678_9abc_def0], |index| {
        let expected = [
            text(index.into(), "`x`", LEN, 17),
            text((index as u64).into(), "`y`", 20, 18),
            text((index as u32).into(), "`sums`", 40, 19),
            text((index as i32).into(), "`sums`", 40, 20),
            text(index.into(), "`grid`", 7, 21),
            text(index.into(), "`grid`", 5, 22),
            text(index.into(), "`list` (the argument `y`)", 20, 4),
            text(index.into(), "`either`", 20, 9),
        ];
        each(0..8, |kind| mentions(message(kind, index, 1)?, &expected[kind as usize]))
    })?;
    // Of many faults one is named, and its parts belong together.
    let many = message(8, 0, 5000)?;
    let is_named =
        |(name, len)| (len..5000).any(|i| many.contains(&text(i as i128, name, len, 25)));
    ensure!([("`x`", LEN), ("`y`", 20)].into_iter().any(is_named), "no work-item did this: {many}");
    Ok(())
}

#[kernel]
fn divide(kind: u32, y: &mut i32) {
    match kind {
        0 => *y = 7 / *y,
        1 => *y = (7 % *y as u8) as i32,
        2 => *y = 7_u64.div_ceil(*y as u64) as i32,
        3 => *y = 7_i64.div_euclid(*y as i64) as i32,
        4 => *y = 7_i16.rem_euclid(*y as i16) as i32,
        5 => *y = (Vec2::splat(7) / Vec2::new(1, *y))[0],
        6 => *y /= *y,
        _ => {
            for i in (0..7).step_by(*y as usize) {
                *y = i;
            }
        }
    }
}

/// Launches `divide` on `len` ones, of which the last is a zero.
fn divide_by_zero(q: &Queue, kind: u32, len: usize) -> Checked {
    let mut y = q.filled(len, 1)?;
    q.fill(&mut y.slice_mut(len - 1..)?, 0)?;
    Ok(q.launch(len, divide(kind, &mut y))?)
}

fn a_zero_divisor_names_the_kernel(target: &Target) -> Checked {
    let q = target.queue()?;
    // The range is long enough for a GPU's wide form. The zero is in the last pack, and then in the
    // tail.
    let long = target.device().info().compute_units as usize * 4096;
    each((0..8).flat_map(|kind| [1, long, long + 1].map(|len| (kind, len))), |(kind, len)| {
        q.launch(len, divide(kind, &mut q.filled(len, 1)?))?;
        q.wait()?;
        divide_by_zero(&q, kind, len)?;
        faulted(&q, "divide", ZERO_DIVISOR)
    })
}

/// The upper half of each work-group goes past the end of an array.
#[kernel]
fn stumble(g: Group, kind: u32, sized: Local<u32>, y: &mut u32) {
    let (fixed, own) = (g.local::<u32, 50>(), g.local_id(0));
    for _ in 0..3 {
        match kind {
            0 => fixed[own] = 1,
            1 => *y += fixed[own],
            2 => sized[own] += 1,
            3 => *y += sized.atomic(own).fetch_add(1, Relaxed),
            _ => *y += 1 / (own < 50) as u32,
        }
        g.barrier();
        *y = g.reduce(*y, Sum) + g.shuffle_xor(*y, 1);
    }
}

fn work_items_that_fault_still_reach_their_barriers(target: &Target) -> Checked {
    let q = target.queue()?;
    each(0..5_u32, |kind| {
        q.launch(NdRange::new(1000, 50), stumble(kind, 50, &mut q.zeros(1000)?))?;
        q.wait()?;
        q.launch(NdRange::new(1000, 100), stumble(kind, 50, &mut q.zeros(1000)?))?;
        faulted(&q, "stumble", if kind == 4 { ZERO_DIVISOR } else { BAD_INDEX })
    })
}

#[kernel]
fn search(wanted: u32, x: &[u32], at: &mut u32) {
    while x[*at] != wanted {
        *at += 1;
    }
}

fn a_search_that_runs_off_its_slice_ends(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, mut at) = (q.upload(&[4, 5, 6])?, q.zeros(40)?);
    q.launch(40, search(6_u32, &x, &mut at))?;
    holds(&q, &at, &[2; 40])?;
    q.launch(40, search(7_u32, &x, &mut at))?;
    faulted(&q, "search", BAD_INDEX)
}

/// Loads the kernels now, because loading would wait for a gate.
fn prepare(q: &Queue) -> Checked {
    Ok([add::kernel(), divide::kernel(), search::kernel()]
        .iter()
        .try_for_each(|kernel| kernel.prepare(q.device()))?)
}

fn search_in_vain(q: &Queue) -> Checked {
    Ok(q.single_task(search(7_u32, &q.zeros(1)?, &mut q.zeros(1)?))?)
}

fn the_first_fault_is_kept_and_earlier_events_stay_good(target: &Target) -> Checked {
    let q = target.queue()?;
    prepare(&q)?;
    let (mut y, gate) = (q.zeros(3)?, Gate::hold(&q)?);
    q.launch(3, add(4_u8, &mut y))?;
    let (early, before) = (q.download(&y)?, q.event()?);
    search_in_vain(&q)?;
    let between = q.event()?;
    divide_by_zero(&q, 0, 1)?;
    let late = q.download(&y)?;
    gate.open()?;

    // The fault is seen first, and only then are the earlier results asked for.
    mentions(refused!(late.wait(), KernelFault), "search")?;
    before.wait()?;
    faulted(&q, "search", BAD_INDEX)?;
    refused!(between.wait(), KernelFault);
    ensure!(early.wait()? == [4; 3]);
    divide_by_zero(&q, 0, 1)?;
    faulted(&q, "divide", ZERO_DIVISOR)
}

fn faults_still_in_flight_at_take_error_neither_count_nor_hide_later_ones(
    target: &Target,
) -> Checked {
    let q = target.queue()?;
    prepare(&q)?;
    each([false, true], |faults_again| {
        let (x, mut at, mut zero) = (q.zeros(1)?, q.zeros(1)?, q.zeros(1)?);
        let first = Gate::hold(&q)?;
        q.single_task(search(7_u32, &x, &mut at))?;
        let (failed, second) = (q.event()?, Gate::hold(&q)?);
        for _ in 0..3 {
            q.single_task(search(7_u32, &x, &mut at))?;
        }
        first.open()?;
        refused!(failed.wait(), KernelFault);
        ensure!(q.take_error().is_some());
        if faults_again {
            q.fill(&mut zero, 0)?;
            q.single_task(divide(0_u32, &mut zero))?;
        }
        second.open()?;
        if faults_again { faulted(&q, "divide", ZERO_DIVISOR) } else { works(&q) }
    })
}

fn a_fault_belongs_to_its_own_queue(target: &Target) -> Checked {
    let other = target.queue()?;
    // Each new queue may get the last one's stream and memory, and fails at the same command.
    each(0..6, |_| {
        let q = target.queue()?;
        works(&q)?;
        divide_by_zero(&q, 0, 1)?;
        works(&other)?;
        faulted(&q, "divide", ZERO_DIVISOR)
    })
}
