//! A histogram of bytes. Each work-group counts in its own local memory, where atomics are cheap,
//! and adds its counts to the total at the end.

use anyhow::{Result, ensure};
use enq::prelude::*;

const BINS: usize = 256;

#[kernel(group_size = BINS)]
fn histogram(g: Group, bytes: &[u8], total: Atomics<u32>) {
    let counts = g.local::<u32, BINS>();
    for i in (g.global_id(0)..bytes.len()).step_by(g.global_size(0)) {
        counts.atomic(bytes[i]).fetch_add(1, MemoryOrder::Relaxed);
    }
    g.barrier();
    let bin = g.local_id(0);
    total[bin].fetch_add(counts[bin], MemoryOrder::Relaxed);
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let bytes: Vec<_> = (0..200_001).map(|_| rng.u8(..).min(rng.u8(..))).collect();

    let mut total = q.zeros(BINS)?;
    let groups = 4 * q.device().info().compute_units as usize;
    q.launch(NdRange::groups(groups, BINS), histogram(&q.upload(&bytes)?, &mut total))?;

    let mut want = [0; BINS];
    bytes.iter().for_each(|&byte| want[usize::from(byte)] += 1);
    ensure!(q.download(&total)?.wait()? == want, "the counts are wrong");
    Ok(())
}
