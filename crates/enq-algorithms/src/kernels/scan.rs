//! A scan on a GPU. Each work-group scans a tile, and adds the total of the tiles before it.

use enq_core::op::Outputs;
use enq_core::{AsView, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;

use super::board::{Stage, claim_tile, exchange_totals, run_stages};
use super::collectives::{GROUP, group_scan, load_spaced};
use crate::partial::{finish, identity, lift, merge, unchecked};
use crate::{KernelElement, Operation};

/// With no `x`, it scans `out` in place.
pub(crate) fn submit<T: KernelElement, R: Operation<T>>(
    q: &Queue,
    is_inclusive: bool,
    x: Option<View<'_, T>>,
    out: ViewMut<'_, T>,
) -> Result<()> {
    let mut outputs = Outputs::new(q);
    match x {
        Some(_) => outputs.overwrites(&out),
        None => outputs.updates(&out),
    }
    // With an odd number of elements each, the work-items use different banks of local memory.
    outputs.finish(if const { size_of::<T>() <= 4 } {
        launch::<T, R, 23, { 23 * GROUP }>(q, is_inclusive, x, out)
    } else if const { size_of::<T>() <= 8 } {
        launch::<T, R, 15, { 15 * GROUP }>(q, is_inclusive, x, out)
    } else if const { size_of::<T>() <= 16 } {
        launch::<T, R, 7, { 7 * GROUP }>(q, is_inclusive, x, out)
    } else if const { size_of::<T>() <= 48 } {
        launch::<T, R, 3, { 3 * GROUP }>(q, is_inclusive, x, out)
    } else {
        launch::<T, R, 1, 1>(q, is_inclusive, x, out)
    })
}

fn launch<T: KernelElement, R: Operation<T>, const ITEMS: usize, const STAGED: usize>(
    q: &Queue,
    is_inclusive: bool,
    x: Option<View<'_, T>>,
    mut out: ViewMut<'_, T>,
) -> Result<()> {
    // SAFETY: it has no elements.
    let nothing = x.is_none().then(|| unsafe { q.uninit::<T>(0) }).transpose()?;
    let Some(x) = x.or(nothing.as_ref().map(AsView::view)) else { return Ok(()) };
    run_stages::<T, R>(q, out.len().div_ceil(ITEMS * GROUP), true, |config, stage, mut board| {
        q.launch(config, scan::<T, R, ITEMS, STAGED>(stage, is_inclusive, &x, &mut out, &mut board))
    })
}

/// If `x` is empty, it scans `out` in place.
///
/// Neighbouring work-items load and store neighbouring elements, but each scans `ITEMS` in a row. So
/// unless that is 1, the tile goes through local memory, which has `STAGED` elements.
#[kernel(gpu_only, group_size = GROUP)]
fn scan<T: KernelElement, R: Operation<T>, const ITEMS: usize, const STAGED: usize>(
    g: Group,
    stage: Stage,
    is_inclusive: bool,
    x: &[T],
    out: Cells<T>,
    board: Atomics<u64>,
) {
    let (id, tile) = (g.local_id(0) as u32, claim_tile(g, stage, board));
    let first = tile as usize * ITEMS * GROUP;
    let in_tile = (out.len() - first).min(ITEMS * GROUP) as u32;
    let (row, end) = (id * ITEMS as u32, in_tile.saturating_sub(id));
    // SAFETY: there is one work-group for each tile of `out`, and `x` is as long or unused. No index reaches
    // `end`. Local memory is used only if it holds a whole tile.
    let (from, to, staged) = unsafe {
        let start = first + id as usize;
        (unchecked(x, start), unchecked(out, start), unchecked(g.local::<T, STAGED>(), 0))
    };
    // Only the last tile is padded, and nothing that is stored comes after that.
    let padding = finish::<T, R>(identity::<T, R>());
    let mut own = if x.is_empty() {
        load_spaced::<T, ITEMS, _>(to, false, end, GROUP as u32, padding)
    } else {
        load_spaced::<T, ITEMS, _>(from, false, end, GROUP as u32, padding)
    };
    if ITEMS > 1 {
        #[unroll]
        for k in 0..ITEMS as u32 {
            staged[id + k * GROUP as u32] = own[k];
        }
        g.barrier();
        #[unroll]
        for k in 0..ITEMS as u32 {
            own[k] = staged[row + k];
        }
    }

    let mut total = identity::<T, R>();
    #[unroll]
    for k in 0..ITEMS as u32 {
        total = merge::<T, R>(total, lift::<T, R>(own[k]));
    }
    let (earlier_rows, of_tile) = group_scan::<T, R>(g, total);
    let earlier_tiles = exchange_totals::<T, R>(g, stage, board, tile, of_tile);
    if stage == Stage::Totals {
        return;
    }
    let mut running = merge::<T, R>(earlier_tiles, earlier_rows);
    #[unroll]
    for k in 0..ITEMS as u32 {
        let next = merge::<T, R>(running, lift::<T, R>(own[k]));
        own[k] = finish::<T, R>(if is_inclusive { next } else { running });
        running = next;
    }

    if ITEMS > 1 {
        #[unroll]
        for k in 0..ITEMS as u32 {
            staged[row + k] = own[k];
        }
        g.barrier();
        #[unroll]
        for k in 0..ITEMS as u32 {
            own[k] = staged[id + k * GROUP as u32];
        }
    }
    #[unroll]
    for k in 0..ITEMS as u32 {
        if k * (GROUP as u32) < end {
            to[k * GROUP as u32] = own[k];
        }
    }
}
