//! The cost of a barrier across a whole launch.

use anyhow::Result;
use enq::prelude::*;

use super::{Bench, Unit};
use crate::contender::on_array;
use crate::examples::persistent::{GROUP, in_turn, pass_round};
use crate::harness::Contest;
use crate::raw::{Kernel, params};
use crate::{check, random};

const SOURCE: &str = r#"
#include <cooperative_groups.h>

extern "C" __global__ void __launch_bounds__(256) pass_round(int steps, unsigned* ring) {
    const auto grid = cooperative_groups::this_grid();
    const int own = blockIdx.x * 256 + threadIdx.x, len = gridDim.x * 256;
    const int neighbour = (own + 256) % len;
    for (int step = 0, from = 0, to = len; step < steps; ++step, from = to, to = len - to) {
        ring[to + own] = ring[from + neighbour] * 5 + own;
        grid.sync();
    }
}"#;

const STEPS: u32 = 2000;

pub(super) const MICROS_A_STEP: Unit = Unit { name: "us", per_second: 1e6 / STEPS as f64 };

/// One work-group for each multiprocessor.
pub(super) fn root_barrier(bench: &Bench) -> Result<Contest> {
    let (q, stream, groups) = (bench.queue()?, bench.stream()?, bench.device.info().compute_units);
    let len = groups as usize * GROUP;
    let start = random::u32s("ring", 2 * len);
    let enq = on_array(&q, &start, move |q, ring| {
        Ok(q.launch(NdRange::new(len, GROUP), pass_round(STEPS, ring))?)
    })?;
    let kernel = Kernel::compile_with_headers(&stream, SOURCE, "pass_round")?;
    let raw = on_array(&stream, &start, move |_, ring| {
        // SAFETY: these are its parameters, and the ring has two elements for each thread.
        unsafe { kernel.launch_cooperative(groups, GROUP as u32, params![STEPS, ring.ptr()]) }
    })?;
    let want = in_turn(&start[..len], STEPS);
    Ok(Contest::new(1, enq, raw, move |got| check::equal(&got.array[..len], &want)))
}
