//! A slice that is recomputed reads as the stored one would, wherever the kernel passes it.

use enq_core::prelude::*;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::Fired::Recomputed;
use super::forms::{locate, located, mix, mixed};
use super::{check, noises, run_planned};
use crate::Target;
use crate::check::{Checked, mentions, refused};

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        stage::kernel(),
        flux::kernel(),
        stencil::kernel(),
        invert::kernel(),
        add_bits::kernel(),
        pair_up::kernel(),
        choose::kernel(),
        shift::kernel(),
    ]
}

#[kernel]
pub(super) fn stage(c: f64, dt: f64, u: &f64, k: &f64, y: &mut f64) {
    *y = *u + c * dt * *k;
}

#[kernel]
pub(super) fn flux(y: &f64, f: &mut f64, g: &mut f64) {
    let inverse = 1.0 / *y;
    *f = inverse + *y;
    *g = inverse * inverse;
}

#[device_fn]
fn across(field: &[f64], ends: [usize; 2]) -> f64 {
    field[ends[1]] - field[ends[0]]
}

#[kernel]
pub(super) fn stencil(it: Item, y: &[f64], f: &[f64], g: &[f64], d: &mut f64) {
    let (i, width, len) = (it.global_index(), it.global_size(0), y.len());
    let row = [if i == 0 { len - 1 } else { i - 1 }, if i + 1 == len { 0 } else { i + 1 }];
    let column = [if i < width { i } else { i - width }, i];
    *d = y[i] + across(f, row) * across(g, column);
}

pub(super) fn a_stencil_recomputes_two_producers_with_their_device_scalar(
    target: &Target,
) -> Checked {
    const LEN: usize = 70 * 33;
    let wave = |phase: f64| (0..LEN).map(|i| 2.0 + (i as f64 + phase).sin()).collect();
    let batch = |q: &Queue, [dt, u, k, d]: &mut [Buffer<f64>; 4]| {
        let (mut y, mut f, mut g) = (q.zeros(LEN)?, q.zeros(LEN)?, q.zeros(LEN)?);
        q.launch(LEN, stage(0.5, &*dt, &*u, &*k, &mut y))?;
        q.launch(LEN, flux(&y, &mut f, &mut g))?;
        q.launch([70, 33], stencil(&y, &f, &g, d))
    };
    let inputs = [vec![0.3], wave(0.0), wave(1.0), wave(2.0)];
    check(target, inputs, &[Recomputed(2)], &batch, &|[dt, u, k, d]| {
        let y: Vec<_> = (0..LEN).map(|i| u[i] + 0.5 * dt[0] * k[i]).collect();
        let (f, g) = (|i: usize| 1.0 / y[i] + y[i], |i: usize| (1.0 / y[i]) * (1.0 / y[i]));
        for i in 0..LEN {
            let above = i.checked_sub(70).unwrap_or(i);
            d[i] = y[i] + (f((i + 1) % LEN) - f((i + LEN - 1) % LEN)) * (g(i) - g(above));
        }
    })
}

#[kernel]
fn invert(bits: &u64, inverse: &mut f64) {
    *inverse = 1.0 / f64::from_bits(*bits);
}

#[kernel]
fn add_bits(it: Item, from: &[f64], sum: &mut u64) {
    *sum += from[it.global_index() + 1].to_bits();
}

/// A quick pass has its own way to a reciprocal, and leaves the rare operands to the exact one.
pub(super) fn a_recomputed_reciprocal_is_exact_for_every_operand(target: &Target) -> Checked {
    const LEN: usize = 8192;
    const FRACTION: u64 = (1 << 52) - 1;
    let [mut x, sum] = noises::<u64, 2>(LEN);
    // Both signs and every exponent, with a fraction that is zero or random.
    for (i, x) in x.iter_mut().enumerate() {
        let (top, is_finite) = (i as u64 / 2, i / 2 % 2048 != 2047);
        *x = top << 52 | if i % 2 == 1 && is_finite { *x & FRACTION } else { 0 };
    }
    let batch = |q: &Queue, [x, sum]: &mut [Buffer<u64>; 2]| {
        let mut inverses = q.zeros(LEN)?;
        q.launch(LEN, invert(&*x, &mut inverses))?;
        q.launch(LEN - 1, add_bits(&inverses, &mut sum.slice_mut(..LEN - 1)?))
    };
    check(target, [x, sum], &[Recomputed(1)], &batch, &|[x, sum]| {
        for (sum, &x) in sum.iter_mut().zip(&x[1..]) {
            *sum = sum.wrapping_add((1.0 / f64::from_bits(x)).to_bits());
        }
    })
}

#[kernel]
pub(super) fn pair_up(x: &u32, pair: &mut [u32; 2]) {
    *pair = [*x + 1, *x * 5];
}

#[kernel]
pub(super) fn choose(it: Item, a: &[[u32; 2]], b: &[[u32; 2]], y: &mut u32) {
    let either = if *y % 2 == 0 { a } else { b };
    let window = &either[it.global_index()..];
    let at = |offset: usize| window[offset][*y / 2 % 2];
    let sum = at(0) + 3 * at(2);
    *y = sum + window.len() as u32;
}

pub(super) fn a_recomputed_slice_goes_through_parts_closures_and_choices(
    target: &Target,
) -> Checked {
    // Only one of the two slices that it chooses between is recomputed.
    let batch = |q: &Queue, [x, stored, y]: &mut [Buffer<u32>; 3]| {
        let mut pairs = q.zeros(500)?;
        q.launch(500, pair_up(&x.slice(..500)?, &mut pairs))?;
        let stored = stored.slice(..)?.into_cast()?;
        q.launch(498, choose(&pairs, &stored, &mut y.slice_mut(..498)?))
    };
    check(target, noises(1200), &[Recomputed(1)], &batch, &|[x, stored, y]| {
        for (i, y) in y[..498].iter_mut().enumerate() {
            let (is_pair, part) = (*y % 2 == 0, *y as usize / 2 % 2);
            let pair = |i: usize| [x[i].wrapping_add(1), x[i].wrapping_mul(5)][part];
            let at = |i: usize| if is_pair { pair(i) } else { stored[2 * i + part] };
            let rest = if is_pair { 500 - i } else { 600 - i };
            *y = at(i).wrapping_add(at(i + 2).wrapping_mul(3)).wrapping_add(rest as u32);
        }
    })
}

const SHIFT_LINE: u32 = line!() + 3;
#[kernel]
pub(super) fn shift(it: Item, by: i32, from: &[u32], y: &mut u32) {
    *y = from[it.global_index() as i32 + by];
}

pub(super) fn a_recomputed_producer_may_be_a_fill_and_use_its_item(target: &Target) -> Checked {
    let batch = |q: &Queue, [x, y]: &mut [Buffer<u32>; 2]| {
        let mut temporary = q.filled(600, 9)?;
        q.launch(600, mix(1, &x.slice(..600)?, &mut temporary))?;
        q.launch([20, 30], locate(&mut temporary))?;
        q.launch(590, shift(10, &temporary, &mut y.slice_mut(..590)?))
    };
    check(target, noises(1200), &[Recomputed(2)], &batch, &|[x, y]| {
        (10..600).for_each(|i| y[i - 10] = located(i, [20, 30, 1], mixed(1, x[i], 9)));
    })
}

pub(super) fn a_bad_index_into_a_recomputed_slice_is_reported_with_its_length(
    target: &Target,
) -> Checked {
    let (q, [x, y]) = (target.fusing_queue()?, noises::<u32, 2>(600));
    let batch = |q: &Queue, [x, y]: &mut [Buffer<u32>; 2], is_last: bool| {
        let mut temporary = q.zeros(600)?;
        q.launch(600, mix(1, &*x, &mut temporary))?;
        q.launch(600, shift(-i32::from(is_last), &temporary, y))
    };
    run_planned(&q, [&x, &y], &[Recomputed(1)], &batch)?;
    let error = refused!(q.wait(), KernelFault);
    mentions(&error, "shift")?;
    mentions(&error, "the index -1 was out of bounds for `from`, whose length is 600")?;
    mentions(&error, &format!("recomputed.rs:{SHIFT_LINE}"))
}
