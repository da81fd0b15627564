//! Running sums in a single pass. Each work-group scans a tile, publishes its total, and looks back
//! at what the tiles before it have published.
//!
//! So work-groups wait for each other. That is safe for two reasons. Tiles go by ticket, so a group
//! only waits for groups that have started. And the launch asks for parallel progress, which says
//! that a group that has started will go on.

use anyhow::{Result, ensure};
use enq::prelude::*;

pub(crate) const GROUP: usize = 256;
/// The vectors of a work-item.
pub(crate) const LOADS: usize = 8;
/// The numbers of a work-group.
pub(crate) const TILE: usize = 4 * LOADS * GROUP;

/// A tile's word on the board is 0, then the sum of the tile `ALONE`, then that of all tiles
/// `SO_FAR`. The mark and the sum are one word, so relaxed order is enough.
const ALONE: u64 = 1 << 32;
const SO_FAR: u64 = 2 << 32;

/// `board` starts as zeros: the next ticket, and then a word for each tile.
#[kernel(group_size = GROUP)]
pub(crate) fn scan(g: Group, x: &[Vec4<u32>], sums: Cells<Vec4<u32>>, board: Atomics<u64>) {
    let ticket = if g.local_id(0) == 0 { board[0].fetch_add(1, MemoryOrder::Relaxed) } else { 0 };
    let tile = g.broadcast(ticket as u32, 0);

    // Each sub-group scans a run of the tile, with neighbouring lanes on neighbouring vectors.
    let (lane, lanes) = (g.lane() as u32, g.sub_group_size() as u32);
    let first = (tile * GROUP as u32 + g.sub_group_id() as u32 * lanes) * LOADS as u32 + lane;
    let mut own = [Vec4::splat(0_u32); LOADS];
    #[unroll]
    for k in 0..LOADS as u32 {
        own[k] = x[first + k * lanes];
    }
    let mut run = 0;
    #[unroll]
    for k in 0..LOADS {
        let v = own[k];
        let end = run + g.sub_group_inclusive_scan(v.sum(), Sum);
        own[k] = Vec4::new(end - v[3] - v[2] - v[1], end - v[3] - v[2], end - v[3], end);
        run = g.sub_group_broadcast(end, g.sub_group_size() - 1);
    }
    let earlier_runs = g.exclusive_scan(if lane == lanes - 1 { run } else { 0 }, Sum);

    let is_last = g.sub_group_id() == g.sub_group_count() - 1;
    let earlier_tiles = if is_last { look_back(g, board, tile, earlier_runs + run) } else { 0 };
    let earlier = Vec4::splat(g.broadcast(earlier_tiles, GROUP - 1) + earlier_runs);
    #[unroll]
    for k in 0..LOADS as u32 {
        sums[first + k * lanes] = own[k] + earlier;
    }
}

/// The sum of all tiles before `tile`, whose own is `total`. Each lane watches one of them.
#[device_fn]
fn look_back(g: Group, board: Atomics<u64>, tile: u32, total: u32) -> u32 {
    let lane = g.lane() as u32;
    if lane == 0 {
        board[1 + tile].store(ALONE | total as u64, MemoryOrder::Relaxed);
    }
    let (mut sum, mut left) = (0, tile);
    loop {
        let word = if lane < left { board[left - lane].load(MemoryOrder::Relaxed) } else { SO_FAR };
        if g.sub_group_any(word == 0) {
            continue;
        }
        let complete = g.ballot(word >= SO_FAR);
        let counts = lane <= complete.trailing_zeros();
        sum += g.sub_group_reduce(if counts { word as u32 } else { 0 }, Sum);
        if complete != 0 {
            break;
        }
        left -= g.sub_group_size() as u32;
    }
    if lane == 0 {
        board[1 + tile].store(SO_FAR | (sum + total) as u64, MemoryOrder::Relaxed);
    }
    sum
}

/// The running sums of `x`, whose length is a multiple of [`TILE`].
pub(crate) fn running_sums(q: &Queue, x: &Buffer<u32>, sums: &mut Buffer<u32>) -> Result<()> {
    let tiles = x.len() / TILE;
    let config = NdRange::groups(tiles, GROUP).progress(
        ExecutionScope::WorkGroup,
        Guarantee::Parallel,
        ExecutionScope::Root,
    );
    Ok(q.launch(config, scan(&x.cast()?, &mut sums.cast_mut()?, &mut q.zeros(1 + tiles)?))?)
}

/// The same, in plain Rust.
pub(crate) fn in_turn(x: &[u32]) -> Vec<u32> {
    let add = |sum: &mut u32, x: &u32| {
        *sum = sum.wrapping_add(*x);
        Some(*sum)
    };
    x.iter().scan(0, add).collect()
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let x: Vec<_> = (0..70 * TILE).map(|_| rng.u32(..)).collect();

    let mut sums = q.zeros(x.len())?;
    running_sums(q, &q.upload(&x)?, &mut sums)?;

    ensure!(q.download(&sums)?.wait()? == in_turn(&x), "the running sums are wrong");
    Ok(())
}
