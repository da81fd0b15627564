//! How each kernel for small matrices starts and ends, and the constants that it is compiled for.
//!
//! For many matrices, those constants include the sizes. A few matrices would not repay that compilation, so they
//! share one form of each kernel, which has a work-group for each matrix and gets the sizes as arguments.

use enq_core::bytemuck::NoUninit;
use enq_kernel::prelude::*;
use enq_kit::kernel::tiles::{self, Literal, Strides, Tile};
use enq_kit::kernel::{Ptr, ptr};

use super::lines::{Block, at, packed_block, tiled_block};
use crate::small::task::{A, B, C, CONJUGATED, CONJUGATED_TAU, PIVOTS, SLOTS};

/// The index of the tile that stands for no operand. The others have those of the task's slots.
pub(super) const SCRATCH: usize = SLOTS;
/// The flags that mean nothing for a real type.
pub(super) const CONJUGATIONS: u32 = CONJUGATED | CONJUGATED_TAU;

// The flags that a kernel has beside its task's.
/// This and the next say how a team shares a triangular solve.
pub(super) const BY_ELEMENTS: u32 = 1 << 16;
pub(super) const BY_COLUMNS: u32 = 1 << 17;
/// The inner loops have no form for four elements at a time, with which the kernel would take too long to compile.
pub(super) const COMPACT: u32 = 1 << 18;

// The indices of the kernel's numbers.
const LANES: usize = 0;
pub(super) const FLAGS: usize = 1;
/// This and the next have a bit for each slot.
pub(super) const READS: usize = 2;
pub(super) const WRITES: usize = 3;
/// Whether the kernel has tiles, and so knows its sizes.
const IS_SIZED: usize = 4;

/// The numbers of a kernel.
pub(super) fn numbers(
    lanes: usize,
    flags: u32,
    (reads, writes): (u32, u32),
    is_sized: bool,
) -> [u32; 5] {
    [lanes as u32, flags, reads, writes, is_sized.into()]
}

/// Where the operands of a task are.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Operands {
    pub(super) addresses: [u64; SLOTS],
    pub(super) strides: [Strides; SLOTS],
    pub(super) count: i64,
    /// For a kernel with no tiles: the rows, the columns and the first index of what stands for each.
    pub(super) blocks: [[i32; 3]; SLOTS + 1],
    /// The reciprocal condition number at or below which least squares finds the rank deficient.
    pub(super) tolerance: f32,
}

// SAFETY: numbers of eight bytes, and then an even count of four.
unsafe impl NoUninit for Operands {}

/// The work-items of a team, which is a power of two.
#[device_fn]
pub(super) fn lanes() -> i32 {
    (const { Literal::<LANES> } as i32)
}

/// Whether the task has this flag.
#[device_fn]
pub(super) fn has(flag: u32) -> bool {
    (const { Literal::<FLAGS> } as u32) & flag != 0
}

/// Whether the operand in this slot is loaded.
#[device_fn]
pub(super) fn reads(slot: usize) -> bool {
    (const { Literal::<READS> } as u32) >> slot & 1 == 1
}

/// The place of this work-item's matrix among those of its group.
#[device_fn]
pub(super) fn own_slot(g: Group) -> u32 {
    g.local_id(0) as u32 / lanes() as u32
}

/// The rows and the columns of the matrices in a slot.
#[device_fn]
pub(super) fn sizes<const SLOT: usize>(operands: &Operands) -> (i32, i32) {
    if const { Literal::<IS_SIZED> } as u32 == 1 {
        let tile = tiles::tile::<SLOT>();
        (tile.rows as i32, tile.cols as i32)
    } else {
        (operands.blocks[SLOT][0], operands.blocks[SLOT][1])
    }
}

/// The team's matrix in a slot.
#[device_fn]
pub(super) fn block<const SLOT: usize>(g: Group, operands: &Operands) -> Block {
    if const { Literal::<IS_SIZED> } as u32 == 1 {
        tiled_block(tiles::tile::<SLOT>(), own_slot(g))
    } else {
        packed_block(operands.blocks[SLOT][2], operands.blocks[SLOT][0])
    }
}

/// Loads or else stores the group's matrices of the operand in `slot`, whose tile this is if the kernel has any.
#[device_fn]
fn transfer<T: Number, const IS_LOAD: bool>(
    g: Group,
    operands: &Operands,
    slot: usize,
    tile: Tile,
) {
    let (first, strides) = (Ptr::<T>::new(operands.addresses[slot]), operands.strides[slot]);
    if const { Literal::<IS_SIZED> } as u32 == 0 {
        let [rows, cols, start] = operands.blocks[slot];
        let (memory, own) = (tiles::memory::<T>(g), packed_block(start, rows));
        let first = ptr::offset(first, g.group_id(0) as i64 * strides.batch);
        #[unroll(2)]
        for index in (g.local_id(0) as u32..(rows * cols) as u32).step_by(lanes()) {
            let (i, j) = ((index % rows as u32) as i32, (index / rows as u32) as i32);
            let offset = i as i64 * strides.down + j as i64 * strides.across;
            if IS_LOAD {
                memory[at(own, i, j)] = first[offset];
            } else {
                first[offset] = memory[at(own, i, j)];
            }
        }
    } else if IS_LOAD {
        tiles::load(g, tile, first, strides, operands.count);
    } else {
        tiles::store(g, tile, first, strides, operands.count);
    }
}

/// Loads what the routine reads.
#[device_fn]
pub(super) fn begin<T: Number>(g: Group, operands: &Operands) {
    if const { Literal::<READS> } as u32 & 1 << A != 0 {
        transfer::<T, true>(g, operands, A, tiles::tile::<A>());
    }
    if const { Literal::<READS> } as u32 & 1 << B != 0 {
        transfer::<T, true>(g, operands, B, tiles::tile::<B>());
    }
    if const { Literal::<READS> } as u32 & 1 << C != 0 {
        transfer::<T, true>(g, operands, C, tiles::tile::<C>());
    }
    if const { Literal::<READS> } as u32 & 1 << PIVOTS != 0 {
        transfer::<i32, true>(g, operands, PIVOTS, tiles::tile::<PIVOTS>());
    }
    g.barrier();
}

/// Stores what the routine writes, and the `verdict` of the team's matrix if that is a failure.
///
/// With `summaries`, it writes what [`Status::summarized`](crate::Status::summarized) reads.
#[device_fn]
pub(super) fn finish<T: Number>(
    g: Group,
    operands: &Operands,
    verdict: i32,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    let slots = g.group_len() / lanes() as usize;
    let (slot, is_first_lane) = (own_slot(g), g.local_id(0) as i32 & (lanes() - 1) == 0);
    let item = g.group_id(0) * slots + slot as usize;
    let speaks = is_first_lane && (item as i64) < operands.count;
    let has_failed = speaks && verdict != 0;
    g.barrier();
    if const { Literal::<WRITES> } as u32 & 1 << A != 0 {
        transfer::<T, false>(g, operands, A, tiles::tile::<A>());
    }
    if const { Literal::<WRITES> } as u32 & 1 << B != 0 {
        transfer::<T, false>(g, operands, B, tiles::tile::<B>());
    }
    if const { Literal::<WRITES> } as u32 & 1 << C != 0 {
        transfer::<T, false>(g, operands, C, tiles::tile::<C>());
    }
    if const { Literal::<WRITES> } as u32 & 1 << PIVOTS != 0 {
        transfer::<i32, false>(g, operands, PIVOTS, tiles::tile::<PIVOTS>());
    }
    if g.any(has_failed && !ptr::is_null(verdicts)) {
        let has_summary = !ptr::is_null(summaries);
        if has_failed || speaks && has_summary {
            verdicts[item] = verdict;
        }
        let first = g.reduce(if has_failed { slot } else { u32::MAX }, Min);
        if has_failed && has_summary && slot == first {
            summaries[g.group_id(0)] = verdict.rotate_left(8) | slot as i32;
        }
    }
}
