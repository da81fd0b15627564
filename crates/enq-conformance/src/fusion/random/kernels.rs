//! The kernels of the random programs: one for each way in which a kernel can touch memory.

use enq_kernel::Kernel;
use enq_kernel::prelude::*;

pub(in crate::fusion) fn kernels() -> Vec<Kernel> {
    vec![
        map::kernel(),
        update::kernel(),
        sometimes::kernel(),
        number::kernel(),
        divide::kernel(),
        iterate::kernel(),
        stencil::kernel(),
        scatter::kernel(),
        count::kernel(),
        halves::kernel(),
        product::kernel(),
        shift::kernel(),
        sum::kernel(),
        float_sum::kernel(),
    ]
}

#[kernel]
pub(super) fn map(term: u32, from: &u32, to: &mut u32) {
    *to = *from * 3 + term;
}

#[kernel]
pub(super) fn update(term: u32, from: &u32, to: &mut u32) {
    *to = *to * 5 + (*from ^ term);
}

/// It leaves some elements as they were, without reading them.
#[kernel]
pub(super) fn sometimes(from: &u32, to: &mut u32) {
    if *from % 3 == 1 {
        *to = *from + 1;
    }
}

#[kernel]
pub(super) fn number(item: Item, term: u32, to: &mut u32) {
    *to = term + (item.global_id(0) + 1000 * item.global_id(1)) as u32;
}

#[kernel]
pub(super) fn divide(divisor: u32, from: &u32, to: &mut u32) {
    *to = *from / divisor + *from;
}

/// Its loop has no bound that a compiler knows, so a fault of an earlier kernel may end it.
#[kernel]
pub(super) fn iterate(from: &u32, to: &mut u32) {
    let mut rest = *from;
    while rest != 0 {
        *to = *to * 7 + rest;
        rest >>= 8;
    }
}

/// `stray` is 0, or a bad index.
#[kernel]
pub(super) fn stencil(item: Item, stray: u32, from: &[u32], to: &mut u32) {
    let (own, len) = (item.global_index() as u32, from.len() as u32);
    let before = if own == 0 { len - 1 } else { own - 1 };
    let after = if own + 1 == len { 0 } else { own + 1 };
    *to = from[before] + 3 * from[own] + 9 * from[after.max(stray)];
}

#[kernel]
pub(super) fn scatter(item: Item, from: &u32, to: Cells<u32>) {
    to[to.len() - 1 - item.global_index()] = *from + 1;
}

#[kernel(group_size = 32)]
pub(super) fn count(g: Group, from: &[u32], to: Atomics<u32>) {
    if g.global_id(0) < from.len() {
        to[from[g.global_id(0)] as usize % to.len()].fetch_add(1, MemoryOrder::Relaxed);
    }
}

#[kernel]
pub(super) fn halves(from: &u32, to: &mut u16) {
    *to = *to * 3 + *from as u16;
}

/// With [`shift`] behind it, a compiler would like to make one multiply-add.
#[kernel]
pub(super) fn product(from: &u32, to: &mut f32) {
    *to = (*from >> 8) as f32 * 1.37e-7;
}

/// Any bits may be seen as a float, and a NaN's payload is not promised.
#[device_fn]
fn tamed(x: f32) -> f32 {
    if x.abs() < 1e9 { x } else { 0.7 }
}

#[kernel]
pub(super) fn shift(to: &mut f32) {
    *to = tamed(*to) + 0.1;
}

#[kernel]
pub(super) fn sum(from: &u32, total: Reducer<u32, Sum>) {
    total.combine(*from);
}

#[kernel]
pub(super) fn float_sum(from: &f32, total: Reducer<f32, Sum>) {
    total.combine(tamed(*from));
}
