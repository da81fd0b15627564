//! Selection on a GPU. Each work-group counts what it keeps of a tile, and learns what the tiles before it keep.

use enq_core::op::Outputs;
use enq_core::{AsViewMut, Result, View, ViewMut};
use enq_kernel::prelude::*;

use super::board::{Stage, claim_tile, exchange_totals, look_back, run_stages};
use super::collectives::{GROUP, group_scan, load_spaced};
use crate::routines::select::Selection;
use crate::{BinaryFunction, Function, KernelElement};

/// What every selection works on.
#[derive(Clone, Copy, KernelParam)]
struct Arrays<'a, T> {
    x: &'a [T],
    out: Cells<T>,
    count: Cells<usize>,
    board: Atomics<u64>,
}

type Given<'a, T> = ArraysArgs<View<'a, T>, ViewMut<'a, T>, ViewMut<'a, usize>, ViewMut<'a, u64>>;

/// Launches `$kernel` for each stage, with as many elements for each work-item as its registers hold. Each
/// element takes `$bytes` of those.
macro_rules! launch {
    ($call:ident, $bytes:expr, $kernel:ident::<$($generic:ty),*; $($inferred:ty)?>($($test:expr),*)) => {
        if const { $bytes <= 4 } {
            launch!(@ 24, $call, $kernel::<$($generic),*; $($inferred)?>($($test),*))
        } else if const { $bytes <= 8 } {
            launch!(@ 16, $call, $kernel::<$($generic),*; $($inferred)?>($($test),*))
        } else if const { $bytes <= 32 } {
            launch!(@ 8, $call, $kernel::<$($generic),*; $($inferred)?>($($test),*))
        } else {
            launch!(@ 1, $call, $kernel::<$($generic),*; $($inferred)?>($($test),*))
        }
    };
    (@ $items:literal, $call:ident, $kernel:ident::<$($generic:ty),*; $($inferred:ty)?>($($test:expr),*)) => {{
        let (q, is_partition) = ($call.q, $call.is_partition);
        run($call, $items, |config, stage, arrays| {
            q.launch(config, $kernel::<$($generic),*, $items $(, $inferred)?>($($test),*, stage, is_partition, arrays))
        })
    }};
}

pub(crate) fn by_function<T: KernelElement>(
    call: Selection<'_, T>,
    keep: impl Function<T, bool>,
) -> Result<()> {
    launch!(call, size_of::<T>(), select::<T; _>(keep))
}

pub(crate) fn by_parameter<T: KernelElement, P: KernelElement>(
    call: Selection<'_, T>,
    keep: impl BinaryFunction<T, P, bool>,
    parameter: P,
) -> Result<()> {
    launch!(call, size_of::<T>(), select_with::<T, P; _>(keep, parameter))
}

pub(crate) fn by_flags<T: KernelElement, F: Int>(
    call: Selection<'_, T>,
    flags: View<'_, F>,
) -> Result<()> {
    launch!(call, size_of::<T>() + size_of::<F>(), select_flagged::<T, F;>(&flags))
}

pub(crate) fn by_runs<T: KernelElement>(
    call: Selection<'_, T>,
    same: impl BinaryFunction<T, T, bool>,
) -> Result<()> {
    launch!(call, 2 * size_of::<T>(), unique::<T; _>(same))
}

fn run<T: KernelElement>(
    Selection { q, is_partition, x, mut out, mut count, .. }: Selection<'_, T>,
    items: usize,
    launch: impl Fn(LaunchConfig, Stage, Given<'_, T>) -> Result<()>,
) -> Result<()> {
    let mut outputs = Outputs::new(q);
    outputs.overwrites(&count);
    match is_partition {
        true => outputs.overwrites(&out),
        false => outputs.updates(&out),
    }
    // A partition needs the count of all tiles before it can place an element that is not kept.
    let tiles = x.len().div_ceil(items * GROUP);
    outputs.finish(run_stages::<usize, Sum>(q, tiles, !is_partition, |config, stage, board| {
        launch(config, stage, ArraysArgs { x, out: out.view_mut(), count: count.view_mut(), board })
    }))
}

#[kernel(gpu_only, group_size = GROUP)]
fn select<T: KernelElement, const ITEMS: usize>(
    g: Group,
    keep: impl Fn(T) -> bool,
    stage: Stage,
    is_partition: bool,
    arrays: Arrays<'_, T>,
) {
    let test = |value: T, _: T, _: usize| keep(value);
    compact::<T, T, ITEMS>(g, stage, is_partition, arrays, (arrays.x, 0), test);
}

#[kernel(gpu_only, group_size = GROUP)]
fn select_with<T: KernelElement, P: KernelElement, const ITEMS: usize>(
    g: Group,
    keep: impl Fn(T, P) -> bool,
    parameter: P,
    stage: Stage,
    is_partition: bool,
    arrays: Arrays<'_, T>,
) {
    let test = |value: T, _: T, _: usize| keep(value, parameter);
    compact::<T, T, ITEMS>(g, stage, is_partition, arrays, (arrays.x, 0), test);
}

#[kernel(gpu_only, group_size = GROUP)]
fn select_flagged<T: KernelElement, F: Int, const ITEMS: usize>(
    g: Group,
    flags: &[F],
    stage: Stage,
    is_partition: bool,
    arrays: Arrays<'_, T>,
) {
    let test = |_: T, flag: F, _: usize| flag != F::ZERO;
    compact::<T, F, ITEMS>(g, stage, is_partition, arrays, (flags, 0), test);
}

#[kernel(gpu_only, group_size = GROUP)]
fn unique<T: KernelElement, const ITEMS: usize>(
    g: Group,
    same: impl Fn(T, T) -> bool,
    stage: Stage,
    is_partition: bool,
    arrays: Arrays<'_, T>,
) {
    let test = |value: T, previous: T, index: usize| index == 0 || !same(previous, value);
    compact::<T, T, ITEMS>(g, stage, is_partition, arrays, (arrays.x, 1), test);
}

/// Keeps `x[i]` if `keep(x[i], beside.0[i - beside.1], i)`.
///
/// Each sub-group takes a run of the tile, with neighbouring lanes on neighbouring elements. So a ballot
/// gives the places of a row of elements, and their stores are neighbours too.
#[device_fn]
fn compact<T: KernelElement, U: KernelElement, const ITEMS: usize>(
    g: Group,
    #[uniform] stage: Stage,
    #[uniform] is_partition: bool,
    arrays: Arrays<'_, T>,
    beside: (&[U], usize),
    keep: impl Fn(T, U, usize) -> bool,
) {
    let tile = claim_tile(g, stage, arrays.board);
    let first = tile as usize * ITEMS * GROUP;
    let part = &arrays.x[first..arrays.x.len().min(first + ITEMS * GROUP)];
    let (lane, lanes, len) = (g.lane() as u32, g.sub_group_size() as u32, part.len() as u32);
    let start = g.sub_group_id() as u32 * lanes * ITEMS as u32 + lane;
    let own = load_spaced::<T, u32, ITEMS, _>(part, start, lanes);
    let from = first + start as usize;
    let others = load_spaced::<U, usize, ITEMS, _>(beside.0, from - beside.1, lanes as usize);
    let mut kept = 0_u32;
    #[unroll]
    for k in 0..ITEMS as u32 {
        if start + k * lanes < len && keep(own[k], others[k], from + (k * lanes) as usize) {
            kept |= 1 << k;
        }
    }

    let (earlier_items, of_tile) = group_scan::<u32, Sum>(g, kept.count_ones());
    let of_tile = of_tile as usize;
    let earlier = exchange_totals::<usize, Sum>(g, stage, arrays.board, tile, of_tile);
    if stage == Stage::Totals {
        return;
    }
    let tiles = g.group_count(0) as u32;
    if tile + 1 == tiles && g.local_id(0) == 0 {
        arrays.count[0] = earlier + of_tile;
    }
    let mut of_all = of_tile;
    if is_partition && stage == Stage::Finish {
        g.barrier();
        of_all = look_back::<usize, Sum>(g, false, arrays.board, tiles, 0);
    }

    let front = &arrays.out[earlier..earlier + of_tile];
    let back = &arrays.out[if is_partition { of_all + first - earlier } else { 0 }..];
    let (mut next, lower_lanes) = (g.sub_group_broadcast(earlier_items, 0), (1_u64 << lane) - 1);
    #[unroll]
    for k in 0..ITEMS as u32 {
        let is_kept = kept >> k & 1 != 0;
        let votes = g.ballot(is_kept);
        let (index, rank) = (start + k * lanes, next + (votes & lower_lanes).count_ones());
        if is_kept {
            front[rank] = own[k];
        }
        if is_partition && !is_kept && index < len {
            back[index - rank] = own[k];
        }
        next += votes.count_ones();
    }
}
