//! A sum. Each work-group reduces one tile, and adds its part to the total atomically.

use anyhow::{Result, ensure};
use enq::prelude::*;

pub(crate) const GROUP: usize = 256;
/// The vectors of a work-item. All of their loads are in flight at once.
pub(crate) const LOADS: usize = 8;

#[kernel(group_size = GROUP)]
pub(crate) fn sum(g: Group, x: &[Vec4<u32>], total: Atomics<u32>) {
    let first = g.group_id(0) * GROUP * LOADS + g.local_id(0);
    let mut loaded = [Vec4::splat(0_u32); LOADS];
    #[unroll]
    for k in 0..LOADS {
        if first + k * GROUP < x.len() {
            loaded[k] = x[first + k * GROUP];
        }
    }
    let mut own = 0;
    #[unroll]
    for k in 0..LOADS {
        own += loaded[k].sum();
    }
    let part = g.reduce(own, Sum);
    if g.local_id(0) == 0 {
        total[0].fetch_add(part, MemoryOrder::Relaxed);
    }
}

/// Adds the elements of `x`, whose number is a multiple of 4, to `total`.
pub(crate) fn add_up(q: &Queue, x: &Buffer<u32>, total: &mut Buffer<u32>) -> Result<()> {
    let x = x.cast::<Vec4<u32>>()?;
    Ok(q.launch(NdRange::covering(x.len().div_ceil(LOADS), GROUP), sum(&x, total))?)
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let x: Vec<_> = (0..100_004).map(|_| rng.u32(..1000)).collect();

    let mut total = q.zeros(1)?;
    add_up(q, &q.upload(&x)?, &mut total)?;

    let (got, want) = (q.download(&total)?.wait()?[0], x.iter().sum::<u32>());
    ensure!(got == want, "the sum is {got}, not {want}");
    Ok(())
}
