//! One pass of a sort of many tiles, which moves every key by one digit.
//!
//! A work-group orders its tile in local memory. It then needs, for each digit, the place of its first key
//! with that digit. In a chained pass it finds that on a board, where each tile publishes first its own
//! counts, and then the places that follow its keys. Tiles go by ticket, so it waits only for work-groups
//! that have started.

use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::tile::{
    Arrays, COUNTERS, RADIX, ROWS, clear_counters, count_tile, digit_of, load_codes, load_values,
    place_digits, rank, share_of,
};
use crate::Counter;
use crate::kernels::collectives::GROUP;
use crate::key::{Coding, decode, encode};

/// The tiles whose words a work-item loads from the board at a time.
const WINDOW: usize = 8;
/// The keys that a work-group of [`count_digits`] loads at a time.
pub(super) const COUNTED: usize = 16 * GROUP;
/// The counters in its local memory: several copies for each byte and digit, which use different banks.
const TABLE: usize = 8192;

#[derive(Clone, Copy, PartialEq, KernelType)]
#[repr(u32)]
pub(super) enum Mode {
    /// The whole pass. The board has a row for each tile, and starts as zeros.
    Chained,
    /// It only stores each tile's counts on the board, which has a row for each digit.
    Count,
    /// The rest of the pass, with the exclusive scan of those counts.
    Place,
}

/// The last four addresses are of counters. Only a chained pass uses any but `board`.
#[derive(Clone, Copy, KernelType, bytemuck::NoUninit)]
#[repr(C)]
pub(super) struct Pass {
    pub(super) arrays: Arrays,
    /// Between the passes, the arrays hold the keys' codes.
    pub(super) encoding: Coding,
    pub(super) decoding: Coding,
    pub(super) len: u64,
    /// The number of the next tile, which starts as 0.
    pub(super) ticket: u64,
    /// The count of each digit among all keys.
    pub(super) totals: u64,
    pub(super) board: u64,
    /// The board of the next pass, or 0 if that needs no clearing.
    pub(super) board_to_clear: u64,
    pub(super) shift: u32,
    pub(super) mode: Mode,
}

/// Given the first pass, adds the counts of every pass to `totals`, which has a row for each.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn count_digits<K: Int, C: Counter>(g: Group, pass: Pass) {
    let (table, id) = (g.local::<u32, TABLE>(), g.local_id(0) as u32);
    let bytes = const { size_of::<K>() as u32 };
    let copies = (TABLE / RADIX) as u32 / bytes;
    for slot in (id..TABLE as u32).step_by(GROUP) {
        table[slot] = 0;
    }
    g.barrier();
    for first in (g.group_id(0) * COUNTED..pass.len as usize).step_by(g.group_count(0) * COUNTED) {
        let from = ptr::offset(Ptr::<K>::new(pass.arrays.keys_from), first as i64 + id as i64);
        let len = ((pass.len as usize - first).min(COUNTED) as u32).saturating_sub(id);
        let mut own = [K::ZERO; COUNTED / GROUP];
        #[unroll]
        for k in 0..COUNTED / GROUP {
            if ((k * GROUP) as u32) < len {
                own[k] = from[k * GROUP];
            }
        }
        #[unroll]
        for k in 0..COUNTED / GROUP {
            if ((k * GROUP) as u32) < len {
                let code = encode(pass.encoding, own[k]);
                #[unroll]
                for byte in 0..bytes {
                    let slot =
                        (byte * RADIX as u32 + digit_of(code, 8 * byte)) * copies + id % copies;
                    table.atomic(slot).fetch_add(1, MemoryOrder::Relaxed);
                }
            }
        }
    }
    g.barrier();
    for byte in 0..bytes {
        let (bin, mut count) = (byte * RADIX as u32 + id, 0_u32);
        for turn in 0..copies {
            count += table[bin * copies + (id + turn) % copies];
        }
        if count != 0 {
            Ptr::<C>::new(pass.totals).atomic(bin).fetch_add(count as C, MemoryOrder::Relaxed);
        }
    }
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn sort_pass<K: Int, V: Int, C: Counter, const TILE: usize, const HAS_VALUES: bool>(
    g: Group,
    pass: Pass,
) {
    let (staged, staged_values) = (g.local::<K, TILE>(), g.local::<V, TILE>());
    let (counters, moves) = (g.local::<u32, COUNTERS>(), g.local::<C, RADIX>());
    let (id, rows) = (g.local_id(0) as u32, (TILE / GROUP) as u32);
    let mut ticket = g.group_id(0) as u32;
    if pass.mode == Mode::Chained && id == 0 {
        ticket =
            Ptr::<C>::new(pass.ticket).atomic(0).fetch_add(C::ONE, MemoryOrder::Relaxed) as u32;
    }
    clear_counters(g, counters);
    let tile = g.broadcast(ticket, 0);
    g.barrier();
    let first = tile as u64 * TILE as u64;
    let share = share_of(g, first, (pass.len - first).min(TILE as u64) as u32, rows);
    let codes = load_codes::<K, TILE>(pass.arrays.keys_from, share, pass.encoding);
    let count = count_tile::<K, TILE>(g, counters, codes, rows, pass.shift);

    // The place among all keys of the tile's first with this work-item's digit.
    let mut target = C::ZERO;
    let (board, row) = (Ptr::<C>::new(pass.board), tile as u64 * RADIX as u64);
    let by_digit = id as u64 * g.group_count(0) as u64 + tile as u64;
    if pass.mode == Mode::Count {
        board[by_digit] = count as C;
        return;
    } else if pass.mode == Mode::Place {
        target = board[by_digit];
    } else if tile == 0 {
        target = g.exclusive_scan(Ptr::<C>::new(pass.totals)[id], Sum);
        board.atomic(id).store(so_far::<C>() | (target + count as C), MemoryOrder::Relaxed);
    } else {
        board.atomic(row + id as u64).store(alone::<C>() | count as C, MemoryOrder::Relaxed);
    }
    if pass.board_to_clear != 0 {
        Ptr::<C>::new(pass.board_to_clear)[row + id as u64] = C::ZERO;
    }

    let source = place_digits(g, counters, count);
    let places = rank::<K, TILE>(g, counters, staged, codes, rows, pass.shift);
    let mut values = [V::ZERO; ROWS];
    if HAS_VALUES {
        values = load_values::<V, TILE>(pass.arrays.values_from, share);
    }
    if pass.mode == Mode::Chained && tile != 0 {
        target = look_back(ptr::offset(board, id as i64), tile);
        board
            .atomic(row + id as u64)
            .store(so_far::<C>() | (target + count as C), MemoryOrder::Relaxed);
    }
    moves[id] = target - source as C;
    #[unroll]
    for k in 0..rows {
        if HAS_VALUES {
            staged_values[places[k]] = values[k];
        }
    }
    g.barrier();

    let (keys_to, values_to) =
        (Ptr::<K>::new(pass.arrays.keys_to), Ptr::<V>::new(pass.arrays.values_to));
    let stores_keys = !HAS_VALUES || !ptr::is_null(keys_to);
    let store = |index: u32| {
        let code = staged[index];
        let place = moves[digit_of(code, pass.shift)] + index as C;
        if stores_keys {
            keys_to[place] = decode(pass.decoding, code);
        }
        if HAS_VALUES {
            values_to[place] = staged_values[index];
        }
    };
    if share.len == TILE as u32 {
        #[unroll]
        for k in 0..rows {
            store(id + k * GROUP as u32);
        }
    } else {
        #[unroll(1)]
        for index in (id..share.len).step_by(GROUP) {
            store(index);
        }
    }
}

/// The mark of a word that has a tile's own count.
#[device_fn]
fn alone<C: Counter>() -> C {
    (C::MAX >> 2) + C::ONE
}

/// The mark of a word that has the place after a tile's last key. The first tile publishes only that.
#[device_fn]
fn so_far<C: Counter>() -> C {
    (C::MAX >> 1) + C::ONE
}

/// The place after the keys of the tiles before `tile`, for the digit whose `column` of the board this is.
#[device_fn]
fn look_back<C: Counter>(column: Ptr<C>, tile: u32) -> C {
    let (mut sum, mut left) = (C::ZERO, tile);
    loop {
        let mut words = [C::ZERO; WINDOW];
        #[unroll]
        for k in 0..WINDOW as u32 {
            if k < left {
                words[k] = column.atomic((left - 1 - k) * RADIX as u32).load(MemoryOrder::Relaxed);
            }
        }
        let (mut goes_on, mut is_done) = (true, false);
        #[unroll]
        for k in 0..WINDOW {
            if goes_on & (words[k] != C::ZERO) {
                sum += words[k] & (C::MAX >> 2);
                left -= 1;
                is_done = words[k] >= so_far::<C>();
            }
            goes_on &= (words[k] != C::ZERO) & !is_done;
        }
        if is_done {
            return sum;
        }
    }
}
