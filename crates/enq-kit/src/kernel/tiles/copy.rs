//! The device functions that reach a tile, and that copy it from and to its operand.

use enq_core::Element;
use enq_kernel::prelude::*;

use super::layout::WIDE;
use super::{Strides, Tile};
use crate::kernel::{Ptr, ptr};

/// All the local memory of the work-group, for the indices that [`at`] gives for tiles of `T`.
#[device_fn]
pub fn memory<T: KernelType + Element>(g: Group) -> Local<T> {
    // Arrays of no elements all start at the first byte, and the launch decides how many bytes follow.
    g.local::<T, 0>()
}

/// The index in `memory` of the element `(i, j)` of the matrix in `slot`.
#[device_fn]
pub fn at(tile: Tile, slot: u32, i: u32, j: u32) -> usize {
    let within = if tile.is_row_major { i * tile.line_pitch + j } else { j * tile.line_pitch + i };
    tile.offset as usize + (slot * tile.slot_pitch) as usize + within as usize
}

/// The slots of this work-group that stand for one of the `count` matrices. The first stands for the matrix
/// `g.group_id(0) * tile.slots`.
#[device_fn]
pub fn live_slots(g: Group, tile: Tile, count: i64) -> u32 {
    (count - g.group_id(0) as i64 * tile.slots as i64).min(tile.slots as i64) as u32
}

/// Copies the work-group's share of the `count` matrices from `first` on into the tile. Every work-item calls
/// it, and a barrier must follow. Slots that are not [live](live_slots) get some of the operand's numbers.
#[device_fn]
pub fn load<T: KernelType + Element>(
    g: Group,
    tile: Tile,
    first: Ptr<T>,
    strides: Strides,
    count: i64,
) {
    let (share, live) = (share(g, tile, first, strides), live_slots(g, tile, count));
    if tile.is_wide {
        load_units::<Vec4<u32>>(
            g,
            tile,
            const { (WIDE / size_of::<T>()) as u32 },
            ptr::cast(share),
            strides,
            live,
        );
    } else {
        load_units::<T>(g, tile, 1, share, strides, live);
    }
}

/// The reverse of [`load`], which writes only the live slots. A barrier must come before it.
#[device_fn]
pub fn store<T: KernelType + Element>(
    g: Group,
    tile: Tile,
    first: Ptr<T>,
    strides: Strides,
    count: i64,
) {
    let (share, live) = (share(g, tile, first, strides), live_slots(g, tile, count));
    if tile.is_wide {
        store_units::<Vec4<u32>>(
            g,
            tile,
            const { (WIDE / size_of::<T>()) as u32 },
            ptr::cast(share),
            strides,
            live,
        );
    } else {
        store_units::<T>(g, tile, 1, share, strides, live);
    }
}

/// The address of the work-group's first matrix.
#[device_fn]
fn share<T: KernelType>(g: Group, tile: Tile, first: Ptr<T>, strides: Strides) -> Ptr<T> {
    let stride = if tile.is_dense { (tile.rows * tile.cols) as i64 } else { strides.batch };
    ptr::offset(first, g.group_id(0) as i64 * tile.slots as i64 * stride)
}

/// Copies units of `width` elements. It has no branch, so that all its loads can be in flight at once, with
/// those of the next operand.
#[device_fn]
fn load_units<U: KernelType + Element>(
    g: Group,
    tile: Tile,
    width: u32,
    share: Ptr<U>,
    strides: Strides,
    live: u32,
) {
    let (memory, size, step) = (memory::<U>(g), tile.rows * tile.cols, g.group_len() as u32);
    let last = live * size / width - 1;
    #[unroll(16)]
    for turn in 0..(tile.slots * size / width).div_ceil(step) {
        let unit = turn * step + g.local_id(0) as u32;
        memory[in_tile(tile, width, unit)] =
            share[in_operand(tile, width, strides, unit.min(last))];
    }
}

#[device_fn]
fn store_units<U: KernelType + Element>(
    g: Group,
    tile: Tile,
    width: u32,
    share: Ptr<U>,
    strides: Strides,
    live: u32,
) {
    let (memory, size, step) = (memory::<U>(g), tile.rows * tile.cols, g.group_len() as u32);
    #[unroll(4)]
    for turn in 0..(tile.slots * size / width).div_ceil(step) {
        let unit = turn * step + g.local_id(0) as u32;
        if unit < live * size / width {
            share[in_operand(tile, width, strides, unit)] = memory[in_tile(tile, width, unit)];
        }
    }
}

/// Where a unit of `width` elements is in local memory, in such units. Units are numbered line by line.
#[device_fn]
fn in_tile(tile: Tile, width: u32, unit: u32) -> u32 {
    let (len, lines) =
        if tile.is_row_major { (tile.cols, tile.rows) } else { (tile.rows, tile.cols) };
    let after_lines = unit * width / len * ((tile.line_pitch - len) / width);
    let after_slots =
        unit * width / (len * lines) * ((tile.slot_pitch - lines * tile.line_pitch) / width);
    tile.offset / width + unit + after_lines + after_slots
}

/// Where it is in the operand, from the work-group's first matrix on.
#[device_fn]
fn in_operand(tile: Tile, width: u32, strides: Strides, unit: u32) -> i64 {
    if tile.is_dense {
        return unit as i64;
    }
    let (len, step, line_stride) = if tile.is_row_major {
        (tile.cols, strides.across, strides.down)
    } else {
        (tile.rows, strides.down, strides.across)
    };
    let (size, step) = (tile.rows * tile.cols, if tile.has_dense_lines { 1 } else { step });
    let (slot, within) = (unit * width / size, unit * width % size);
    let element = slot as i64 * strides.batch
        + (within / len) as i64 * line_stride
        + (within % len) as i64 * step;
    element >> width.trailing_zeros()
}
