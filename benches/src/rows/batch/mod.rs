//! Batches. A call of a contest is one batch, and a round has enough of them to hide its last wait.

mod cg;
mod decode;
mod gemm;
mod kernels;

use super::{Row, Unit};

/// The kernels of the baselines.
pub(crate) const SOURCE: &str = include_str!("baselines.cu");

const COMMANDS: u32 = 200;
const SHORT: u32 = 8;

const LAUNCHES: &str = "a cuLaunchKernel loop";
const PLAIN: &str = "enq without the batch";
const SAME: &str = "the same raw calls";

const fn micros_each(name: &'static str, count: u32) -> Unit {
    Unit { name, per_second: 1e6 / count as f64 }
}

#[rustfmt::skip]
pub(super) fn rows() -> Vec<Row> {
    let (long, short) = (micros_each("us/command", COMMANDS), micros_each("us/command", SHORT));
    let iteration = micros_each("us/iteration", cg::ITERATIONS);
    vec![
        Row::cuda("batch/kernels", long, LAUNCHES, |bench| kernels::same(bench, COMMANDS)),
        Row::cuda("batch/changing", long, LAUNCHES, kernels::changing),
        Row::cuda("batch/short", short, LAUNCHES, |bench| kernels::same(bench, SHORT)),
        Row::cuda("batch/over-plain-graph", long, "a hand-captured CUDA graph", kernels::over_plain_graph),
        Row::cuda("batch/gemm64", long, "a cublasSgemm loop", gemm::gemm64),
        Row::cuda("batch/temporaries", long, SAME, gemm::temporaries),
        Row::cuda("batch/decode", micros_each("us/step", 1), SAME, decode::decode),
        Row::cuda("batch/never-repeats", long, PLAIN, kernels::never_repeats),
        Row::cuda("batch/cg", iteration, "cuBLAS with device scalars", |bench| cg::cg(bench, cg::Against::Cublas)),
        Row::cuda("batch/cg-over-plain-calls", iteration, PLAIN, |bench| cg::cg(bench, cg::Against::PlainCalls)),
    ]
}
