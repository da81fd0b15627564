//! The members of a fused step hand values on as memory would, whatever else they take and do.

use enq_core::bytemuck::{self, Pod, Zeroable};
use enq_core::prelude::*;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::Fired::{DroppedStores, EarlyLoads, Fused};
use super::forms::{mix, mixed};
use super::{LARGE, check, noises, run_planned};
use crate::Target;
use crate::check::{Checked, each, holds, mentions, refused};

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        square::kernel(),
        less_one::kernel(),
        halve::kernel(),
        turn::kernel(),
        tally::kernel(),
        look_up::kernel(),
        gather::kernel(),
        search::kernel(),
        set_constant::kernel(),
        logarithm::kernel(),
    ]
}

#[kernel]
fn square(x: &mut f32) {
    *x = *x * *x;
}

#[kernel]
pub(super) fn less_one(x: &mut f32) {
    *x -= 1.0;
}

#[kernel]
pub(super) fn halve(x: &mut [f16; 2]) {
    x[1] = x[1] / f16::from_f32(3.0);
}

#[kernel]
pub(super) fn set_constant(x: &mut f32) {
    *x = 0.37;
}

#[kernel]
pub(super) fn logarithm(x: &mut f32) {
    *x = x.ln_approx();
}

/// A compiler that saw the constant would take its logarithm more exactly than the hardware does.
pub(super) fn a_function_of_another_members_constant_has_its_unfused_bits(
    target: &Target,
) -> Checked {
    let batch = |q: &Queue, [x]: &mut [Buffer<f32>; 1]| {
        q.launch(x.len(), set_constant(&mut *x))?;
        q.launch(x.len(), logarithm(x))
    };
    let q = target.fusing_queue()?;
    let mut unfused = [q.zeros(100)?];
    batch(&q, &mut unfused)?;
    let unfused = q.download(&unfused[0])?.wait()?;
    check(target, [vec![0.0; 100]], &[Fused(1)], &batch, &|[x]| x.copy_from_slice(&unfused))
}

pub(super) fn a_value_that_is_handed_on_is_rounded_and_reinterpreted_as_if_stored(
    target: &Target,
) -> Checked {
    each([1000, LARGE], |len| {
        // Near 1, the square less one shows whether the square was rounded.
        let x = (0..len).map(|i| (1.0 + (1 + i % 977) as f32 / 8192.0).to_bits()).collect();
        let batch = |q: &Queue, [x, y]: &mut [Buffer<u32>; 2]| {
            q.launch(len, square(&mut x.slice_mut(..)?.into_cast()?))?;
            q.launch(len, less_one(&mut x.slice_mut(..)?.into_cast()?))?;
            q.launch(len, halve(&mut x.slice_mut(..)?.into_cast()?))?;
            q.launch(len, mix(1, &*x, y))
        };
        check(target, [x, vec![2; len]], &[Fused(3)], &batch, &|[x, y]| {
            for (x, y) in x.iter_mut().zip(y) {
                let wide = f32::from_bits(*x);
                let [low, high]: [f16; 2] = bytemuck::cast(wide * wide - 1.0);
                *x = bytemuck::cast([low, f16::from_f32(high.to_f32() / 3.0)]);
                *y = mixed(1, *x, *y);
            }
        })
    })
}

/// It is large enough to be stored through local memory.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, KernelType)]
#[repr(C)]
pub(super) struct Record {
    counts: [u32; 6],
    tags: [u8; 4],
}

#[kernel]
pub(super) fn turn(by: u32, from: &Record, to: &mut Record) {
    to.counts[by % 6] += from.counts[0];
    to.tags = [from.tags[1], from.tags[2], to.tags[3], to.tags[0]];
}

pub(super) fn fused_structs_are_handed_on_whole(target: &Target) -> Checked {
    let turned = |by: usize, from: Record, to: &mut Record| {
        to.counts[by] = to.counts[by].wrapping_add(from.counts[0]);
        to.tags = [from.tags[1], from.tags[2], to.tags[3], to.tags[0]];
    };
    each([0, 1], |start| {
        let batch = |q: &Queue, [x, y]: &mut [Buffer<Record>; 2]| {
            let (mut x, mut y) = (x.slice_mut(start..)?, y.slice_mut(start..)?);
            q.launch(x.len(), turn(0, &x, &mut y))?;
            q.launch(x.len(), turn(4, &y, &mut x))
        };
        check(target, noises(1003), &[Fused(1)], &batch, &|[x, y]| {
            for (x, y) in x.iter_mut().zip(y).skip(start) {
                turned(0, *x, y);
                turned(4, *y, x);
            }
        })
    })
}

const LOOK_UP_LINE: u32 = line!() + 3;
#[kernel]
pub(super) fn look_up(table: &[u32], index: u32, y: &mut u32) {
    *y += table[index];
}

#[kernel]
pub(super) fn tally(
    parts: (MatrixSlice<u32>, u32),
    edge: Option<&mut u32>,
    counts: Atomics<u32>,
    y: &mut u32,
) {
    let (table, step) = parts;
    *y += table[[1, *y % 3]] * step;
    counts[*y % 4].fetch_add(1, MemoryOrder::Relaxed);
    if let Some(edge) = edge {
        *edge = *y;
    }
}

pub(super) fn fused_members_keep_their_slices_options_atomics_and_device_scalars(
    target: &Target,
) -> Checked {
    let batch = |q: &Queue, [table, edge, counts, y]: &mut [Buffer<u32>; 4]| {
        q.launch(600, mix(table.slice(9..10)?, &*table, &mut *y))?;
        q.launch(600, look_up(&table.slice(5..)?, 2, &mut *y))?;
        let mut edge = edge.slice_mut(..35)?.into_matrix(7, 5)?;
        let matrix = table.slice(..6)?.into_matrix(2, 3)?;
        q.launch([20, 30], tally((&matrix, 11), &mut edge, counts, y))
    };
    check(target, noises(600), &[Fused(2)], &batch, &|[table, edge, counts, y]| {
        for (i, y) in y.iter_mut().enumerate() {
            *y = mixed(table[9], table[i], *y).wrapping_add(table[7]);
            *y = y.wrapping_add(table[1 + 2 * (*y % 3) as usize].wrapping_mul(11));
            counts[*y as usize % 4] = counts[*y as usize % 4].wrapping_add(1);
            if i % 20 < 7 && i / 20 < 5 {
                edge[i % 20 + 7 * (i / 20)] = *y;
            }
        }
    })
}

pub(super) fn a_dropped_temporary_is_handed_on_in_registers(target: &Target) -> Checked {
    let batch = |q: &Queue, [x, y]: &mut [Buffer<u32>; 2]| {
        let mut temporary = q.filled(1000, 17)?;
        q.launch(1000, mix(1, &*x, &mut temporary))?;
        q.launch(1000, mix(2, &temporary, y))
    };
    check(target, noises(1000), &[Fused(2), DroppedStores(1)], &batch, &|[x, y]| {
        x.iter().zip(y).for_each(|(x, y)| *y = mixed(2, mixed(1, *x, 17), *y));
    })
}

pub(super) fn a_view_that_is_loaded_early_is_not_stale(target: &Target) -> Checked {
    // The shift keeps the two pairs apart. The second may load `x` early, and not `y`.
    let batch = |q: &Queue, [x, y, z]: &mut [Buffer<u32>; 3]| {
        q.launch(1000, mix(1, &*x, &mut *y))?;
        q.launch(1000, mix(2, &*x, &mut *y))?;
        let mut z = z.slice_mut(..999)?;
        q.launch(999, mix(3, &y.slice(1..)?, &mut z))?;
        q.launch(999, mix(4, &x.slice(1..)?, &mut z))
    };
    let early = EarlyLoads(crate::operators::has_dependent_launch(target).into());
    check(target, noises(1000), &[Fused(2), early], &batch, &|[x, y, z]| {
        x.iter().zip(&mut *y).for_each(|(x, y)| *y = mixed(2, *x, mixed(1, *x, *y)));
        (0..999).for_each(|i| z[i] = mixed(4, x[i + 1], mixed(3, y[i + 1], z[i])));
    })
}

/// It reads enough to get a quick pass, and changes the element that its indices come from.
#[kernel]
pub(super) fn gather(x: &[u32], spare: &[u32], y: &mut u32) {
    let at = *y;
    *y = if spare.is_empty() { 0 } else { spare[0] };
    *y += x[at] + 2 * x[at + 1] + 3 * x[at + 2];
}

pub(super) fn a_quick_pass_gives_way_to_an_empty_slice_and_to_a_fault(target: &Target) -> Checked {
    let gathered = |x: &[u32], at: usize| {
        x[at].wrapping_add(x[at + 1].wrapping_mul(2)).wrapping_add(x[at + 2].wrapping_mul(3))
    };
    let [x] = noises::<u32, 1>(600);
    let indices = Vec::from_iter((0..598).rev());
    let batch = |q: &Queue, [x, indices, y]: &mut [Buffer<u32>; 3], spare: usize, len: usize| {
        q.copy(&*indices, y)?;
        q.launch(598, gather(&x.slice(..len)?, &x.slice(..spare)?, y))
    };
    each([0, 1], |spare| {
        let inputs = [x.clone(), indices.clone(), vec![0; 598]];
        check(target, inputs, &[Fused(1)], &|q, own| batch(q, own, spare, 600), &|[x, _, y]| {
            let first = if spare == 0 { 0 } else { x[0] };
            (0..598).for_each(|i| y[i] = gathered(x, 597 - i).wrapping_add(first));
        })
    })?;
    let q = target.fusing_queue()?;
    let run = |q: &Queue, own: &mut _, is_last: bool| batch(q, own, 1, 600 - usize::from(is_last));
    run_planned(&q, [&x, &indices, &indices], &[Fused(1)], &run)?;
    mentions(
        refused!(q.wait(), KernelFault),
        "the index 599 was out of bounds for `x`, whose length is 599",
    )
}

#[device_fn]
fn steps_to(wanted: u32) -> u32 {
    let mut at = 0_u32;
    while at | 1 != wanted {
        at += 2;
    }
    at
}

/// It never ends for an even value.
#[kernel]
pub(super) fn search(y: &mut u32) {
    *y = steps_to(*y);
}

pub(super) fn a_member_that_stops_lets_the_earlier_ones_finish(target: &Target) -> Checked {
    each([1000, LARGE], |len| {
        let (q, [x, y]) = (target.fusing_queue()?, noises::<u32, 2>(len));
        let table = q.upload(&[1_u32])?;
        // The bad index gives 0, for which the search is endless.
        let batch = |q: &Queue, [x, y, z]: &mut [Buffer<u32>; 3], is_last: bool| {
            q.launch(len, mix(1, &*x, y))?;
            q.fill(z, 0)?;
            q.launch(len, look_up(&table, u32::from(is_last), &mut *z))?;
            q.launch(len, search(z))
        };
        let [_, on_y, _] = run_planned(&q, [&x, &y, &y], &[Fused(3)], &batch)?;
        let error = refused!(q.wait(), KernelFault);
        mentions(&error, "look_up")?;
        mentions(&error, &format!("members.rs:{LOOK_UP_LINE}"))?;
        q.take_error();
        holds(&q, &on_y, &x.iter().zip(&y).map(|(x, y)| mixed(1, *x, *y)).collect::<Vec<_>>())
    })
}
