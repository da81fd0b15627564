//! Batches. A call of a contest is one batch, and a round has enough of them to hide its last wait.

mod cg;
mod decode;
pub(super) mod gemm;
mod kernels;
mod step_and_read;

use anyhow::Result;

use super::{Baseline, Row, micros_each, twins};
use crate::raw::{Kernel, Stream};

/// The kernels of the baselines.
pub(crate) const SOURCE: &str = include_str!("baselines.cu");

pub(super) const COMMANDS: u32 = 200;
const SHORT: u32 = 8;

const LAUNCHES: &str = "a cuLaunchKernel loop";
const PLAIN: &str = "enq without the batch";
const SAME: &str = "the same raw calls";
const DEPENDENT: &str = "the same calls in a graph with dependent launch";

/// Compiles one of the kernels of [`SOURCE`]. An expert uses dependent launch.
fn raw_kernel(stream: &Stream, name: &str, baseline: Baseline) -> Result<Kernel> {
    match baseline {
        Baseline::Plain => Kernel::compile(stream, SOURCE, name),
        Baseline::Expert => Kernel::compile_dependent(stream, SOURCE, name),
    }
}

#[rustfmt::skip]
pub(super) fn rows() -> Vec<Row> {
    let (long, short) = (micros_each("us/command", COMMANDS), micros_each("us/command", SHORT));
    let iteration = micros_each("us/iteration", cg::ITERATIONS);
    let mut rows = vec![
        Row::cuda("batch/changing", long, LAUNCHES, kernels::changing),
        Row::cuda("batch/short", short, LAUNCHES, kernels::short),
        Row::cuda("batch/never-repeats", long, PLAIN, kernels::never_repeats),
        Row::cuda("batch/step-and-read", micros_each("us/batch", 1), "a graph with dependent launch, a copy and a stream sync", step_and_read::step_and_read),
    ];
    rows.extend(twins("batch/over-plain-graph", long, ["a hand-captured CUDA graph", DEPENDENT], kernels::over_graph));
    rows.extend(twins("batch/temporaries", long, [SAME, DEPENDENT], gemm::temporaries));
    rows.extend(twins("batch/decode", micros_each("us/step", 1), [SAME, DEPENDENT], decode::decode));
    rows.extend(twins("batch/cg", iteration, ["cuBLAS with device scalars", DEPENDENT], |bench, baseline| cg::cg(bench, cg::Against::Raw(baseline))));
    rows.push(Row::cuda("batch/cg-over-plain-calls", iteration, PLAIN, |bench| cg::cg(bench, cg::Against::PlainCalls)));
    rows
}
