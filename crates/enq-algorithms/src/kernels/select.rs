//! Selection on a GPU. Each work-group counts what it keeps of a tile, and learns what the tiles before it keep.

use enq_core::op::Outputs;
use enq_core::{AsViewMut, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::kernel::raw::unchecked;

use super::board::{Stage, Tiling, claim_tile, exchange_totals, is_staged, look_back, run_stages};
use super::collectives::{GROUP, load_spaced, scan_sub_groups};
use crate::routines::select::Selection;
use crate::{BinaryFunction, Function, KernelElement};

/// A value whose bytes are all zero, for the arrays of kernel code.
const fn zeroed<T: KernelElement>() -> T {
    // SAFETY: any bytes are an `Element`.
    unsafe { std::mem::zeroed() }
}

/// What every selection works on.
#[derive(Clone, Copy, KernelParam)]
struct Arrays<'a, T> {
    x: &'a [T],
    out: Cells<T>,
    count: Cells<usize>,
    board: Atomics<u64>,
}

type Given<'a, T> = ArraysArgs<View<'a, T>, ViewMut<'a, T>, ViewMut<'a, usize>, ViewMut<'a, u64>>;

/// Launches `$kernel` for each stage, with as many rows in a round as a work-item's registers hold. Each row
/// takes `$bytes` of those.
macro_rules! launch {
    ($call:ident, $bytes:expr, $($kernel:tt)*) => {
        if const { $bytes <= 4 } {
            launch!(@ 17, $call, $($kernel)*)
        } else if const { $bytes <= 8 } {
            launch!(@ 7, $call, $($kernel)*)
        } else if const { $bytes <= 32 } {
            launch!(@ 3, $call, $($kernel)*)
        } else {
            launch!(@ 1, $call, $($kernel)*)
        }
    };
    (@ $rows:literal, $call:ident, $kernel:ident::<$($generic:ty),*; $($inferred:ty)?>($($test:expr),*)) => {{
        let q = $call.q;
        run($call, $rows, |config, stage, tiling, arrays| {
            q.launch(config, $kernel::<$($generic),*, $rows, IS_PARTITION $(, $inferred)?>(
                $($test),*, stage, tiling.rounds, arrays, tiling.staged,
            ))
        })
    }};
}

pub(crate) fn by_function<T: KernelElement, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    keep: impl Function<T, bool>,
) -> Result<()> {
    launch!(call, size_of::<T>(), select::<T; _>(keep))
}

pub(crate) fn by_parameter<T: KernelElement, P: KernelElement, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    keep: impl BinaryFunction<T, P, bool>,
    parameter: P,
) -> Result<()> {
    launch!(call, size_of::<T>(), select_with::<T, P; _>(keep, parameter))
}

pub(crate) fn by_flags<T: KernelElement, F: Int, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    flags: View<'_, F>,
) -> Result<()> {
    launch!(call, size_of::<T>() + size_of::<F>(), select_flagged::<T, F;>(&flags))
}

pub(crate) fn by_runs<T: KernelElement, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    same: impl BinaryFunction<T, T, bool>,
) -> Result<()> {
    launch!(call, 2 * size_of::<T>(), unique::<T; _>(same))
}

fn run<T: KernelElement, const IS_PARTITION: bool>(
    Selection { q, x, mut out, mut count, .. }: Selection<'_, T, IS_PARTITION>,
    rows: usize,
    launch: impl Fn(LaunchConfig, Stage, &Tiling, Given<'_, T>) -> Result<()>,
) -> Result<()> {
    let mut outputs = Outputs::new(q);
    outputs.overwrites(&count);
    match IS_PARTITION {
        true => outputs.overwrites(&out),
        false => outputs.updates(&out),
    }
    // A partition needs the count of all tiles before it can place an element that is not kept.
    let tiling = Tiling::new::<T>(q, x.len(), rows);
    outputs.finish(run_stages::<usize, Sum>(
        q,
        tiling.tiles,
        !IS_PARTITION,
        |config, stage, board| {
            launch(
                config,
                stage,
                &tiling,
                ArraysArgs { x, out: out.view_mut(), count: count.view_mut(), board },
            )
        },
    ))
}

#[kernel(gpu_only, group_size = GROUP)]
fn select<T: KernelElement, const ROWS: usize, const IS_PARTITION: bool>(
    g: Group,
    keep: impl Fn(T) -> bool,
    stage: Stage,
    rounds: u32,
    arrays: Arrays<'_, T>,
    staged: Local<T>,
) {
    let test = |value: T, _: T, _: usize| keep(value);
    compact::<T, T, ROWS, IS_PARTITION>(g, stage, rounds, arrays, staged, (arrays.x, 0), test);
}

#[kernel(gpu_only, group_size = GROUP)]
fn select_with<T: KernelElement, P: KernelElement, const ROWS: usize, const IS_PARTITION: bool>(
    g: Group,
    keep: impl Fn(T, P) -> bool,
    parameter: P,
    stage: Stage,
    rounds: u32,
    arrays: Arrays<'_, T>,
    staged: Local<T>,
) {
    let test = |value: T, _: T, _: usize| keep(value, parameter);
    compact::<T, T, ROWS, IS_PARTITION>(g, stage, rounds, arrays, staged, (arrays.x, 0), test);
}

#[kernel(gpu_only, group_size = GROUP)]
fn select_flagged<T: KernelElement, F: Int, const ROWS: usize, const IS_PARTITION: bool>(
    g: Group,
    flags: &[F],
    stage: Stage,
    rounds: u32,
    arrays: Arrays<'_, T>,
    staged: Local<T>,
) {
    let test = |_: T, flag: F, _: usize| flag != F::ZERO;
    compact::<T, F, ROWS, IS_PARTITION>(g, stage, rounds, arrays, staged, (flags, 0), test);
}

#[kernel(gpu_only, group_size = GROUP)]
fn unique<T: KernelElement, const ROWS: usize, const IS_PARTITION: bool>(
    g: Group,
    same: impl Fn(T, T) -> bool,
    stage: Stage,
    rounds: u32,
    arrays: Arrays<'_, T>,
    staged: Local<T>,
) {
    let test = |value: T, previous: T, index: usize| index == 0 || !same(previous, value);
    compact::<T, T, ROWS, IS_PARTITION>(g, stage, rounds, arrays, staged, (arrays.x, 1), test);
}

/// Keeps `x[i]` if `keep(x[i], beside.0[i - beside.1], i)`.
///
/// Each sub-group takes a run of the tile, in rows of one element for each lane, so a ballot gives the places
/// of a row. It packs what it keeps at the start of its part of local memory, and the rest from the end
/// backwards. A single row of large elements stays in registers.
#[device_fn]
fn compact<T: KernelElement, U: KernelElement, const ROWS: usize, const IS_PARTITION: bool>(
    g: Group,
    #[uniform] stage: Stage,
    #[uniform] rounds: u32,
    arrays: Arrays<'_, T>,
    staged: Local<T>,
    beside: (&[U], usize),
    keep: impl Fn(T, U, usize) -> bool,
) {
    let tile = claim_tile(g, stage, arrays.board);
    let (lane, lanes) = (g.lane() as u32, g.sub_group_size() as u32);
    let (run, is_staged) = (rounds * ROWS as u32 * lanes, const { is_staged::<T>() });
    let start = g.sub_group_id() * run as usize;
    let first = tile as usize * rounds as usize * ROWS * GROUP + start;
    let len = arrays.x.len().saturating_sub(first).min(run as usize) as u32;
    // SAFETY: local memory is used only if it holds a whole tile, and within this run.
    let staged = unsafe { unchecked(staged, start) };
    let (mut own, mut kept, mut place) = ([const { zeroed::<T>() }; ROWS], 0_u32, 0_u32);
    #[unroll(1)]
    for round in 0..rounds {
        let index = round * ROWS as u32 * lanes + lane;
        let (from, end) = (first + index as usize, len.saturating_sub(index));
        // SAFETY: `beside` is as long as `x`. No index reaches `end`, and the element before the first is skipped.
        let (x, shifted) =
            unsafe { (unchecked(arrays.x, from), unchecked(beside.0, from - beside.1)) };
        own = load_spaced::<T, ROWS, _>(x, false, end, lanes, const { zeroed::<T>() });
        let others = load_spaced::<U, ROWS, _>(
            shifted,
            from < beside.1,
            end,
            lanes,
            const { zeroed::<U>() },
        );
        #[unroll]
        for k in 0..ROWS as u32 {
            let is_kept = k * lanes < end && keep(own[k], others[k], from + (k * lanes) as usize);
            let votes = g.ballot(is_kept);
            let rank = kept + (votes & ((1_u64 << lane) - 1)).count_ones();
            place = if is_kept { rank } else { run - 1 - (index + k * lanes - rank) };
            if is_staged && (is_kept || IS_PARTITION) {
                staged[if IS_PARTITION { place } else { rank }] = own[k];
            }
            kept += votes.count_ones();
        }
    }

    let (earlier_runs, of_tile) = scan_sub_groups::<u32, Sum>(g, kept);
    let earlier_tiles =
        exchange_totals::<usize, Sum>(g, stage, arrays.board, tile, of_tile as usize);
    if stage == Stage::Totals {
        return;
    }
    let (tiles, mut of_all) = (g.group_count(0) as u32, earlier_tiles + of_tile as usize);
    if tile + 1 == tiles && g.local_id(0) == 0 {
        // SAFETY: it has one element.
        let count = unsafe { unchecked(arrays.count, 0) };
        count[0_u32] = of_all;
    }
    if IS_PARTITION && stage == Stage::Finish {
        g.barrier();
        of_all = look_back::<usize, Sum>(g, false, arrays.board, tiles, 0);
    }

    // The limit changes a place only if a fault has stopped some work-items halfway.
    let (earlier, room) = (earlier_tiles + earlier_runs as usize, arrays.out.len());
    let front = earlier.min(room - kept as usize);
    let back = (of_all + first - earlier).min(room - (len - kept) as usize);
    // SAFETY: `out` is as long as `x`, and these limits leave room for all that is stored.
    let (front, back) = unsafe { (unchecked(arrays.out, front), unchecked(arrays.out, back)) };
    if !is_staged {
        if place < kept {
            front[place] = own[0];
        } else if IS_PARTITION && lane < len {
            back[run - 1 - place] = own[0];
        }
        return;
    }
    copy_out(g, kept, front, |index: u32| staged[index]);
    if IS_PARTITION {
        copy_out(g, len - kept, back, |index: u32| staged[run - 1 - index]);
    }
}

/// The sub-group sets the first `len` elements of `to`. It gets several at a time, so that those loads overlap.
#[device_fn]
fn copy_out<T: KernelElement>(g: Group, len: u32, to: Cells<T>, get: impl Fn(u32) -> T) {
    let lanes = g.sub_group_size() as u32;
    #[unroll(1)]
    for first in (g.lane() as u32..len).step_by(4 * lanes) {
        let mut own = [const { zeroed::<T>() }; 4];
        #[unroll]
        for k in 0..4_u32 {
            if first + k * lanes < len {
                own[k] = get(first + k * lanes);
            }
        }
        #[unroll]
        for k in 0..4_u32 {
            if first + k * lanes < len {
                to[first + k * lanes] = own[k];
            }
        }
    }
}
