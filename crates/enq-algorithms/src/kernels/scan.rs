//! A scan on a GPU. Each work-group scans a tile, and adds the total of the tiles before it.

use enq_core::op::Outputs;
use enq_core::{AsView, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::kernel::raw::unchecked;
use enq_kit::kernel::reduction::{finish, identity, lift, merge};

use super::board::{Stage, Tiling, claim_tile, exchange_totals, is_staged, run_stages};
use super::collectives::{GROUP, group_scan, load_spaced};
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
        launch::<T, R, 17>(q, is_inclusive, x, out)
    } else if const { size_of::<T>() <= 16 } {
        launch::<T, R, 7>(q, is_inclusive, x, out)
    } else {
        launch::<T, R, 1>(q, is_inclusive, x, out)
    })
}

fn launch<T: KernelElement, R: Operation<T>, const ROWS: usize>(
    q: &Queue,
    is_inclusive: bool,
    x: Option<View<'_, T>>,
    mut out: ViewMut<'_, T>,
) -> Result<()> {
    // SAFETY: it has no elements.
    let nothing = x.is_none().then(|| unsafe { q.uninit::<T>(0) }).transpose()?;
    let Some(x) = x.or(nothing.as_ref().map(AsView::view)) else { return Ok(()) };
    let Tiling { tiles, rounds, staged } = Tiling::new::<T>(q, out.len(), ROWS);
    run_stages::<T, R>(q, tiles, true, |config, stage, mut board| {
        let kernel =
            scan::<T, R, ROWS>(stage, is_inclusive, rounds, &x, &mut out, &mut board, staged);
        q.launch(config, kernel)
    })
}

/// If `x` is empty, it scans `out` in place.
///
/// Neighbouring work-items load and store neighbouring elements, but each scans a run of its own. So the tile
/// goes through local memory, unless a run is one large element.
#[kernel(gpu_only, group_size = GROUP)]
fn scan<T: KernelElement, R: Operation<T>, const ROWS: usize>(
    g: Group,
    stage: Stage,
    is_inclusive: bool,
    rounds: u32,
    x: &[T],
    out: Cells<T>,
    board: Atomics<u64>,
    staged: Local<T>,
) {
    let (id, tile) = (g.local_id(0), claim_tile(g, stage, board));
    let (run, is_staged) = (rounds as usize * ROWS, const { is_staged::<T>() });
    let first = tile as usize * run * GROUP;
    let end = ((out.len() - first).min(run * GROUP) as u32).saturating_sub(id as u32);
    // Only the last tile is padded, and nothing that is stored comes after that.
    let padding = finish::<T, R>(identity::<T, R>());
    let mut own = [padding; ROWS];
    #[unroll(1)]
    for round in 0..rounds {
        let (done, step) = (round * (ROWS * GROUP) as u32, GROUP as u32);
        let (start, end) = (id + done as usize, end.saturating_sub(done));
        // SAFETY: there is one work-group for each tile of `out`, and `x` is as long or unused. No index
        // reaches `end`. Local memory is used only if it holds a whole tile.
        let (x_part, out_part, rows) = unsafe {
            (unchecked(x, first + start), unchecked(out, first + start), unchecked(staged, start))
        };
        own = if x.is_empty() {
            load_spaced::<T, ROWS, _>(out_part, false, end, step, padding)
        } else {
            load_spaced::<T, ROWS, _>(x_part, false, end, step, padding)
        };
        #[unroll]
        for k in 0..ROWS as u32 {
            if is_staged {
                rows[k * step] = own[k];
            }
        }
    }
    g.barrier();

    let mut total = identity::<T, R>();
    #[unroll(1)]
    for round in 0..rounds {
        // SAFETY: as above.
        let part = unsafe { unchecked(staged, id * run + round as usize * ROWS) };
        #[unroll]
        for k in 0..ROWS as u32 {
            total = merge::<T, R>(total, lift::<T, R>(if is_staged { part[k] } else { own[k] }));
        }
    }
    let (earlier_runs, of_tile) = group_scan::<T, R>(g, total);
    let earlier_tiles = exchange_totals::<T, R>(g, stage, board, tile, of_tile);
    if stage == Stage::Totals {
        return;
    }

    let mut running = merge::<T, R>(earlier_tiles, earlier_runs);
    #[unroll(1)]
    for round in 0..rounds {
        // SAFETY: as above.
        let part = unsafe { unchecked(staged, id * run + round as usize * ROWS) };
        if is_staged {
            own = load_spaced::<T, ROWS, _>(part, false, u32::MAX, 1, padding);
        }
        #[unroll]
        for k in 0..ROWS as u32 {
            let next = merge::<T, R>(running, lift::<T, R>(own[k]));
            own[k] = finish::<T, R>(if is_inclusive { next } else { running });
            running = next;
            if is_staged {
                part[k] = own[k];
            }
        }
    }
    g.barrier();

    #[unroll(1)]
    for round in 0..rounds {
        let (done, step) = (round * (ROWS * GROUP) as u32, GROUP as u32);
        let (start, end) = (id + done as usize, end.saturating_sub(done));
        // SAFETY: as above.
        let (part, rows) = unsafe { (unchecked(out, first + start), unchecked(staged, start)) };
        if is_staged {
            own = load_spaced::<T, ROWS, _>(rows, false, u32::MAX, step, padding);
        }
        #[unroll]
        for k in 0..ROWS as u32 {
            if k * step < end {
                part[k * step] = own[k];
            }
        }
    }
}
