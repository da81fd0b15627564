//! Ordering a tile of keys by one digit, in local memory; and the sort of a single tile.
//!
//! Each sub-group has a run of the tile, in rows of one key for each lane. Past the last key, a tile is
//! padded with the greatest code, which a stable sort leaves at the end.

use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use crate::kernels::collectives::{GROUP, SUB_GROUPS};
use crate::key::{Coding, decode, encode};

/// The values of a digit. Each is looked after by one work-item.
pub(super) const RADIX: usize = GROUP;
/// The most keys of a work-item.
pub(super) const ROWS: usize = 32;
/// A counter for each sub-group and digit.
pub(super) const COUNTERS: usize = SUB_GROUPS * RADIX;

/// A bound on the local memory of a kernel with such a tile.
pub(super) const fn local_bytes<K, V>(tile: usize) -> usize {
    tile * (size_of::<K>() + size_of::<V>()) + 4 * COUNTERS + 8 * RADIX + 512
}

/// The addresses of a launch's inputs and outputs.
#[derive(Clone, Copy, KernelType, bytemuck::NoUninit)]
#[repr(C)]
pub(super) struct Arrays {
    pub(super) keys_from: u64,
    /// If it is 0, the keys are not stored.
    pub(super) keys_to: u64,
    /// If it is 0, each key's value is its index.
    pub(super) values_from: u64,
    pub(super) values_to: u64,
}

/// The keys of a tile that are one work-item's: those at `start`, `start + step` and so on.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Share {
    /// The index of the tile's first key.
    pub(super) first: u64,
    /// The keys of the tile, without padding.
    pub(super) len: u32,
    pub(super) start: u32,
    pub(super) step: u32,
    pub(super) rows: u32,
}

#[device_fn]
pub(super) fn share_of(g: Group, first: u64, len: u32, rows: u32) -> Share {
    let step = g.sub_group_size() as u32;
    Share { first, len, start: g.sub_group_id() as u32 * step * rows + g.lane() as u32, step, rows }
}

#[device_fn]
pub(super) fn digit_of<K: Int>(code: K, shift: u32) -> u32 {
    (code >> shift) as u32 % RADIX as u32
}

/// Loads a work-item's share of the array at `address`.
#[device_fn]
fn load_share<T: Int, const TILE: usize>(address: u64, share: Share, padding: T) -> [T; ROWS] {
    let from = ptr::offset(Ptr::<T>::new(address), (share.first + share.start as u64) as i64);
    let mut own = [padding; ROWS];
    if share.len == TILE as u32 {
        #[unroll]
        for k in 0..(TILE / GROUP) as u32 {
            own[k] = from[k * share.step];
        }
    } else {
        #[unroll]
        for k in 0..(TILE / GROUP) as u32 {
            if k < share.rows && share.start + k * share.step < share.len {
                own[k] = from[k * share.step];
            }
        }
    }
    own
}

#[device_fn]
pub(super) fn load_codes<K: Int, const TILE: usize>(
    address: u64,
    share: Share,
    coding: Coding,
) -> [K; ROWS] {
    let mut own = load_share::<K, TILE>(address, share, decode(coding, K::MAX));
    if coding.always | coding.if_negative != 0 {
        #[unroll]
        for k in 0..TILE / GROUP {
            own[k] = encode(coding, own[k]);
        }
    }
    own
}

#[device_fn]
pub(super) fn load_values<V: Int, const TILE: usize>(address: u64, share: Share) -> [V; ROWS] {
    if address != 0 {
        return load_share::<V, TILE>(address, share, V::ZERO);
    }
    let mut own = [V::ZERO; ROWS];
    #[unroll]
    for k in 0..(TILE / GROUP) as u32 {
        own[k] = (share.first + (share.start + k * share.step) as u64) as V;
    }
    own
}

/// Sets this work-item's digit's counters to zero.
#[device_fn]
pub(super) fn clear_counters(g: Group, counters: Local<u32>) {
    #[unroll]
    for sub_group in 0..SUB_GROUPS {
        counters[sub_group * RADIX + g.local_id(0)] = 0;
    }
}

/// Counts each sub-group's digits in `counters`, which are zeros. Returns the tile's count of this work-item's digit.
#[device_fn]
pub(super) fn count_tile<K: Int, const TILE: usize>(
    g: Group,
    counters: Local<u32>,
    codes: [K; ROWS],
    rows: u32,
    shift: u32,
) -> u32 {
    let own = (g.sub_group_id() * RADIX) as u32;
    #[unroll]
    for k in 0..(TILE / GROUP) as u32 {
        if k < rows {
            counters.atomic(own + digit_of(codes[k], shift)).fetch_add(1, MemoryOrder::Relaxed);
        }
    }
    g.barrier();
    let mut count = 0_u32;
    #[unroll]
    for sub_group in 0..SUB_GROUPS {
        count += counters[sub_group * RADIX + g.local_id(0)];
    }
    count
}

/// Turns the counts into the place in the tile of each sub-group's first key with each digit. Returns the
/// place of the first key with this work-item's digit, of which there are `count`.
#[device_fn]
pub(super) fn place_digits(g: Group, counters: Local<u32>, count: u32) -> u32 {
    let first = g.exclusive_scan(count, Sum);
    let mut counts = [0_u32; SUB_GROUPS];
    #[unroll]
    for sub_group in 0..SUB_GROUPS {
        counts[sub_group] = counters[sub_group * RADIX + g.local_id(0)];
    }
    let mut next = first;
    #[unroll]
    for sub_group in 0..SUB_GROUPS {
        counters[sub_group * RADIX + g.local_id(0)] = next;
        next += counts[sub_group];
    }
    g.barrier();
    first
}

/// Stores each code at its place in `staged`, and returns those places.
#[device_fn]
pub(super) fn rank<K: Int, const TILE: usize>(
    g: Group,
    counters: Local<u32>,
    staged: Local<K>,
    codes: [K; ROWS],
    #[uniform] rows: u32,
    shift: u32,
) -> [u32; ROWS] {
    let (own, lane) = ((g.sub_group_id() * RADIX) as u32, g.lane());
    let all_lanes = u64::MAX >> (64 - g.sub_group_size());
    let lower_lanes = ((1_u64 << lane) - 1) & all_lanes;
    let higher_lanes = (u64::MAX << lane << 1) & all_lanes;
    let mut places = [0_u32; ROWS];
    #[unroll]
    for k in 0..(TILE / GROUP) as u32 {
        if k < rows {
            // The lanes with the same digit are those that agree on each of its bits.
            let digit = digit_of(codes[k], shift);
            let mut others = 0_u64;
            // In this form, NVRTC 13.0 needs half the instructions that it does for its mirror image.
            #[unroll]
            for bit in 0..8_u32 {
                let is_clear = digit & (1 << bit) == 0;
                let mut votes = g.ballot(is_clear);
                if is_clear {
                    votes = !votes;
                }
                others |= votes;
            }
            let peers = !others;
            let place = counters[own + digit] + (peers & lower_lanes).count_ones();
            g.sub_group_barrier();
            if peers & higher_lanes == 0 {
                counters[own + digit] = place + 1;
            }
            g.sub_group_barrier();
            staged[place] = codes[k];
            places[k] = place;
        }
    }
    places
}

/// Sorts up to `TILE` keys, as one work-group. It loads all before it stores any, so it can work in place.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn sort_tile<K: Int, V: Int, const TILE: usize, const HAS_VALUES: bool>(
    g: Group,
    arrays: Arrays,
    coding: Coding,
    len: u32,
) {
    let (staged, staged_values) = (g.local::<K, TILE>(), g.local::<V, TILE>());
    let counters = g.local::<u32, COUNTERS>();
    let rows = len.div_ceil(GROUP as u32);
    let share = share_of(g, 0, len, rows);
    let mut codes = load_codes::<K, TILE>(arrays.keys_from, share, coding);
    let mut values = [V::ZERO; ROWS];
    if HAS_VALUES {
        values = load_values::<V, TILE>(arrays.values_from, share);
    }
    clear_counters(g, counters);
    let mut shift = 0_u32;
    // The bound depends on `len`, which is never 0, so that the compiler does not unroll the passes.
    while shift < len.min(1) * const { 8 * size_of::<K>() as u32 } {
        g.barrier();
        let count = count_tile::<K, TILE>(g, counters, codes, rows, shift);
        place_digits(g, counters, count);
        let places = rank::<K, TILE>(g, counters, staged, codes, rows, shift);
        #[unroll]
        for k in 0..(TILE / GROUP) as u32 {
            if HAS_VALUES && k < rows {
                staged_values[places[k]] = values[k];
            }
        }
        g.barrier();
        clear_counters(g, counters);
        #[unroll]
        for k in 0..(TILE / GROUP) as u32 {
            if k < rows {
                codes[k] = staged[share.start + k * share.step];
                if HAS_VALUES {
                    values[k] = staged_values[share.start + k * share.step];
                }
            }
        }
        shift += 8;
    }
    let (keys_to, values_to) = (Ptr::<K>::new(arrays.keys_to), Ptr::<V>::new(arrays.values_to));
    for index in (g.local_id(0) as u32..len).step_by(GROUP) {
        if !ptr::is_null(keys_to) {
            keys_to[index] = decode(coding, staged[index]);
        }
        if HAS_VALUES {
            values_to[index] = staged_values[index];
        }
    }
}
