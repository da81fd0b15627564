//! A persistent kernel: many steps in one launch, with a root barrier between them. In each step,
//! every work-item takes a number from the next work-group, and passes on another.

use anyhow::{Result, ensure};
use enq::prelude::*;

pub(crate) const GROUP: usize = 256;

/// The two halves of `ring` take turns to be read and written.
#[kernel(group_size = GROUP)]
pub(crate) fn pass_round(g: Group, steps: u32, ring: Cells<u32>) {
    let (own, len) = (g.global_id(0) as u32, g.global_size(0) as u32);
    let neighbour = (own + GROUP as u32) % len;
    let (mut from, mut to) = (0, len);
    for _ in 0..steps {
        ring[to + own] = ring[from + neighbour] * 5 + own;
        from = to;
        to = len - to;
        g.root_barrier();
    }
}

/// What the first half of the ring holds after an even number of steps, in plain Rust.
pub(crate) fn in_turn(start: &[u32], steps: u32) -> Vec<u32> {
    (0..steps).fold(start.to_vec(), |mut ring, _| {
        ring.rotate_left(GROUP);
        ring.iter().zip(0..).map(|(x, own)| x.wrapping_mul(5).wrapping_add(own)).collect()
    })
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    // A barrier needs all work-groups on the device at once. The launch refuses more than fit.
    let groups = pass_round::kernel().max_groups(q.device(), NdRange::groups(1, GROUP), 0)?;
    let (len, steps, mut rng) = (groups * GROUP, 20, fastrand::Rng::with_seed(1));
    let start: Vec<_> = (0..2 * len).map(|_| rng.u32(..)).collect();

    let mut ring = q.upload(&start)?;
    q.launch(NdRange::groups(groups, GROUP), pass_round(steps, &mut ring))?;

    let want = in_turn(&start[..len], steps);
    ensure!(q.download(&ring)?.wait()?[..len] == want, "the ring is wrong");
    Ok(())
}
