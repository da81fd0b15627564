//! A loop whose host code needs a result of each batch before it submits the next.
//!
//! The batch is a chain of stencils on a periodic grid, which no rewrite shortens. They mix integers, so a
//! launch that is lost or repeated changes the result.

use std::rc::Rc;

use anyhow::{Context, Result};
use enq::prelude::*;

use super::raw_kernel;
use crate::contender::on_array;
use crate::harness::Contest;
use crate::raw::{Replay, params};
use crate::rows::{Baseline, Bench};
use crate::{check, random};

/// The cells along each axis. `baselines.cu` has the same number.
const SIDE: usize = 128;
const CELLS: usize = SIDE * SIDE;
/// The launches of a batch. The number is even, so the grid ends in the array in which it started.
const STEPS: usize = 100;
/// The batches of a round.
const CALLS: usize = 20;

#[kernel]
fn mix_neighbours(item: Item, from: &[u32], to: &mut u32) {
    let cell = item.global_index();
    let (x, row) = (cell % SIDE, cell - cell % SIDE);
    let across = from[row + (x + 1) % SIDE] + 3 * from[row + (x + SIDE - 1) % SIDE];
    let down = 5 * from[(cell + SIDE) % CELLS] + 7 * from[(cell + CELLS - SIDE) % CELLS];
    *to = from[cell] * 1_664_525 + (across ^ down);
}

pub(super) fn step_and_read(bench: &Bench) -> Result<Contest> {
    let (q, stream, start) = (bench.queue()?, bench.stream()?, random::u32s("x", CELLS));
    let mut other = q.zeros::<u32>(CELLS)?;
    let enq = on_array(&q, &start, move |q, grid| {
        q.batch(|q| {
            for _ in 0..STEPS / 2 {
                q.launch(CELLS, mix_neighbours(&*grid, &mut other))?;
                q.launch(CELLS, mix_neighbours(&other, &mut *grid))?;
            }
            Ok(())
        })?;
        let first = q.download(&grid.slice(..1)?)?.wait()?;
        first.first().copied().context("the download is empty")
    })?;

    let kernel = raw_kernel(&stream, "mix_neighbours", Baseline::Expert)?;
    let (other, mut on_host) = (stream.allocate::<u32>(CELLS)?, stream.pinned(1)?);
    let mut graph = Replay::Uncaptured;
    let raw = on_array(&stream, &start, move |stream, grid| {
        let turns = [(grid.ptr(), other.ptr()), (other.ptr(), grid.ptr())];
        graph.run(stream, || {
            // SAFETY: these are the kernel's parameters, and both are arrays of its stream, of `CELLS` elements.
            turns.iter().cycle().take(STEPS).try_for_each(|&(from, to)| unsafe {
                kernel.launch(CELLS as u32 / 256, 256, params![from, to])
            })
        })?;
        on_host.fetch(grid)
    })?;

    let (end, firsts) = reference(&start);
    Ok(Contest::new(CALLS as u32, enq, raw, move |got| {
        check::equal(&got.returned, &firsts).and(check::equal(&got.array, &end))
    }))
}

/// The grid after a round, and its first cell after each batch.
fn reference(start: &Rc<[u32]>) -> (Vec<u32>, Vec<u32>) {
    let (mut grid, mut firsts) = (start.to_vec(), Vec::new());
    for step in 1..=CALLS * STEPS {
        let at = |x: usize, y: usize, factor| grid[y % SIDE * SIDE + x % SIDE].wrapping_mul(factor);
        let next = |(x, y)| {
            let across = at(x + 1, y, 1).wrapping_add(at(x + SIDE - 1, y, 3));
            let down = at(x, y + 1, 5).wrapping_add(at(x, y + SIDE - 1, 7));
            at(x, y, 1_664_525).wrapping_add(across ^ down)
        };
        grid = (0..CELLS).map(|cell| (cell % SIDE, cell / SIDE)).map(next).collect();
        firsts.extend((step % STEPS == 0).then_some(grid[0]));
    }
    (grid, firsts)
}
