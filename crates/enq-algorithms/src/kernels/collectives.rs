//! What the work-items of a group do together, for values of any type.

use enq_kernel::Vec1;
use enq_kernel::prelude::*;
use enq_kit::kernel::raw::{byte, set_byte};
use enq_kit::kernel::reduction::{Partial, identity, merge};

use crate::{KernelElement, Operation};

/// The work-items of a work-group.
pub(super) const GROUP: usize = 256;
/// The most sub-groups that it can have.
pub(super) const SUB_GROUPS: usize = GROUP / 32;

/// The 32-bit words that hold a `V`.
pub(super) const fn words_of<V>() -> usize {
    size_of::<V>().div_ceil(4)
}

/// Calls `put` with the number and the bits of each word of `value`.
#[device_fn]
pub(super) fn to_words<V: KernelType>(value: V, put: impl Fn(u32, u32)) {
    for number in 0..const { words_of::<V>() as u32 } {
        put(number, word(&value, number));
    }
}

#[device_fn]
fn word<V: KernelType>(value: &V, number: u32) -> u32 {
    let mut bits = 0_u32;
    #[unroll]
    for i in 0..4_u32 {
        if 4 * number + i < const { size_of::<V>() as u32 } {
            // SAFETY: it is one of the value's bytes.
            let byte = unsafe { byte::<V>(value, 4 * number + i) };
            bits |= (byte[0] as u32) << (8 * i);
        }
    }
    bits
}

#[device_fn]
pub(super) fn set_word<V: KernelType>(value: &mut V, number: u32, bits: u32) {
    #[unroll]
    for i in 0..4_u32 {
        if 4 * number + i < const { size_of::<V>() as u32 } {
            // SAFETY: it is one of the value's bytes. Callers set every word, to those of another `V`.
            unsafe { set_byte::<V>(value, 4 * number + i, Vec1::splat((bits >> (8 * i)) as u8)) };
        }
    }
}

/// The inverse of [`to_words`]. `value` is any value, which is overwritten.
#[device_fn]
pub(super) fn from_words<V: KernelType>(mut value: V, get: impl Fn(u32) -> u32) -> V {
    for number in 0..const { words_of::<V>() as u32 } {
        set_word::<V>(&mut value, number, get(number));
    }
    value
}

/// `Group::shuffle_up`, for any type.
#[device_fn]
fn shuffle_up<V: KernelType>(g: Group, value: V, distance: usize) -> V {
    let mut below = value;
    for number in 0..const { words_of::<V>() as u32 } {
        let bits = g.shuffle_up(word(&value, number), distance);
        set_word::<V>(&mut below, number, bits);
    }
    below
}

/// The values of the sub-group up to this work-item's, combined in their order.
#[device_fn]
pub(super) fn sub_group_scan<T: KernelElement, R: Operation<T>>(
    g: Group,
    mut value: Partial<T, R>,
) -> Partial<T, R> {
    #[unroll]
    for step in 0..6_u32 {
        let distance = 1_usize << step;
        if distance < g.sub_group_size() {
            let below = shuffle_up(g, value, distance);
            if g.lane() >= distance {
                value = merge::<T, R>(below, value);
            }
        }
    }
    value
}

/// The values of the work-group before this work-item's, and all of them, combined in their order. It has
/// a barrier, and may be called once.
#[device_fn]
pub(super) fn group_scan<T: KernelElement, R: Operation<T>>(
    g: Group,
    value: Partial<T, R>,
) -> (Partial<T, R>, Partial<T, R>) {
    let scanned = sub_group_scan::<T, R>(g, value);
    let below = shuffle_up(g, scanned, 1);
    let (before, all) = scan_sub_groups::<T, R>(g, scanned);
    (if g.lane() == 0 { before } else { merge::<T, R>(before, below) }, all)
}

/// As [`group_scan`], for one value of each sub-group: that of its last lane.
#[device_fn]
pub(super) fn scan_sub_groups<T: KernelElement, R: Operation<T>>(
    g: Group,
    value: Partial<T, R>,
) -> (Partial<T, R>, Partial<T, R>) {
    let totals = g.local::<Partial<T, R>, SUB_GROUPS>();
    if g.lane() == g.sub_group_size() - 1 {
        totals[g.sub_group_id()] = value;
    }
    g.barrier();
    let (mut before, mut all) = (identity::<T, R>(), totals[0]);
    for sub_group in 1..SUB_GROUPS {
        if sub_group == g.sub_group_id() {
            before = all;
        }
        if sub_group < g.sub_group_count() {
            all = merge::<T, R>(all, totals[sub_group]);
        }
    }
    (before, all)
}

/// The elements at 0, `step` and so on, with `padding` for those from `end` on, and for the first if
/// `skips_first`. All are loaded before any is used, so that the loads overlap.
#[device_fn]
pub(super) fn load_spaced<T: KernelElement, const ITEMS: usize>(
    from: impl Readable<T>,
    skips_first: bool,
    end: u32,
    step: u32,
    padding: T,
) -> [T; ITEMS] {
    let mut own = [padding; ITEMS];
    #[unroll]
    for k in 0..ITEMS as u32 {
        if (k > 0 || !skips_first) && k * step < end {
            own[k] = from[k * step];
        }
    }
    own
}
