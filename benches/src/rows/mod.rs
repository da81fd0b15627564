//! The list of rows. Each file here sets up the contests of one area.

mod algorithms;
pub(crate) mod batch;
mod benchdnn;
mod blas;
mod bnorm;
pub(crate) mod compile;
mod copy;
mod cpu;
mod cpu_groups;
mod cpu_ranges;
mod eltwise;
mod fft;
pub(crate) mod fuse;
pub(crate) mod kernel;
mod lapack;
pub(crate) mod launch;
mod progress;
mod random;
pub(crate) mod scale;
mod small;
mod sparse;

use anyhow::Result;
use enq::{Device, Path, Queue, QueueOptions};
use enq_programs::bench::{MICROS, MILLIS, Unit};

use self::kernel::{arithmetic, memory};
use crate::harness::Contest;
use crate::raw::{Replay, Stream};

/// The calls in a round of small operations: enough to hide the wait at the end, and too few for
/// the driver to hold the caller back.
const SMALL_CALLS: u32 = 500;

const SAME: &str = "the same algorithm in CUDA C++";
const COPY: &str = "a device copy of the same bytes";
const SIMD: &str = "a rayon loop over pulp";

pub(crate) fn all() -> Vec<Row> {
    let areas = [
        basic,
        kernel::tensor::rows,
        copy::rows,
        batch::rows,
        fuse::rows,
        blas::rows,
        lapack::rows,
        small::rows,
        eltwise::rows,
        benchdnn::rows,
        bnorm::rows,
        scale::rows,
        cpu_groups::rows,
        cpu_ranges::rows,
        kernel::ranges::rows,
        sparse::rows,
        fft::rows,
        random::rows,
        algorithms::rows,
    ];
    areas.into_iter().flat_map(|rows| rows()).collect()
}

#[rustfmt::skip]
fn basic() -> Vec<Row> {
    vec![
        Row::cuda("launch/raw-source", MICROS, "cuLaunchKernel", launch::raw_source),
        Row::cuda("launch/kernel", MICROS, "cuLaunchKernel", launch::kernel),
        Row::cuda("launch/single-task", MICROS, "cuLaunchKernel", launch::single_task),
        Row::cuda("launch/handler", MICROS, "cuLaunchKernel", launch::handler),
        Row::cuda("native/axpy", MICROS, "cublasSaxpy", blas::native_axpy),
        Row::cuda("native/gemm64", MICROS, "cublasSgemm", blas::native_gemm64),
        Row::cuda("host-task/axpy", MICROS, "cublasSaxpy and a stream sync", blas::host_task_axpy),
        Row::new("native-over-host-task/axpy", MICROS, "enq's host-task path", blas::both_paths),
        Row::cuda("latency/await", MICROS, "a launch, a copy and a stream sync", launch::await_latency),
        Row::cuda("solve/lu-4096", MILLIS, "cusolverDnDgetrf and Dgetrs", lapack::lu_4096),
        Row::cuda("kernel/saxpy", MICROS, SAME, memory::saxpy),
        Row::cuda("kernel/reduce", MICROS, SAME, memory::reduce),
        Row::cuda("kernel/stencil", MICROS, SAME, memory::stencil),
        Row::cuda("kernel/nbody", MILLIS, SAME, arithmetic::nbody),
        Row::cuda("kernel/matmul", MILLIS, SAME, arithmetic::matmul),
        Row::cuda("kernel/scan", MICROS, SAME, memory::scan),
        Row::cuda("kernel/gemv-f16", MICROS, SAME, kernel::gemv::gemv_f16),
        Row::cuda("kernel/saxpy-bandwidth", MICROS, COPY, memory::saxpy_bandwidth),
        Row::cuda("kernel/reduce-bandwidth", MICROS, COPY, memory::reduce_bandwidth),
        Row::cuda("kernel/matmul-over-cublas", MILLIS, "cublasSgemm", arithmetic::matmul_over_cublas),
        Row::cuda("progress/root-barrier", progress::MICROS_A_STEP, "cooperative groups' grid sync", progress::root_barrier),
        Row::cuda("compile/first-launch", MILLIS, "NVRTC, a module load and a launch", compile::first_launch),
        Row::cuda("compile/from-cache", MILLIS, "a module load from a file and a launch", compile::from_cache),
        Row::new("cpu/kernel-saxpy", MILLIS, SIMD, |bench| cpu::saxpy(bench, cpu::LEN)),
        Row::new("cpu/kernel-tanh", MILLIS, SIMD, |bench| cpu::tanh(bench, cpu::LEN)),
        Row::new("cpu/gemm-1024", MILLIS, "faer's matmul on all cores", blas::cpu_gemm_1024),
    ]
}

pub(crate) type Row = enq_programs::bench::Row<Bench>;

/// Microseconds for each of the `count` things that a call does.
const fn micros_each(name: &'static str, count: u32) -> Unit {
    Unit { name, per_second: 1e6 / count as f64 }
}

/// What a twin adds to the name of its original.
pub(crate) const TWIN_SUFFIX: &str = "/expert";

/// How the baseline of a row with a twin is written. enq's side is the same in both rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Baseline {
    /// As most CUDA programs are.
    Plain,
    /// The best that raw CUDA can do with the same calls: one wait, device scalars, pinned memory,
    /// and a hand-captured graph with dependent launch where it is allowed.
    Expert,
}

impl Baseline {
    /// How it enqueues work that repeats.
    fn replay(self) -> Replay {
        match self {
            Self::Plain => Replay::Calls,
            Self::Expert => Replay::Uncaptured,
        }
    }
}

/// A row against the plain baseline, and its twin against the expert's.
fn twins(
    name: &str,
    unit: Unit,
    [plain, expert]: [&'static str; 2],
    set_up: fn(&Bench, Baseline) -> Result<Contest>,
) -> [Row; 2] {
    let twin = format!("{name}{TWIN_SUFFIX}");
    [
        Row::cuda(name, unit, plain, move |bench| set_up(bench, Baseline::Plain)),
        Row::cuda(&twin, unit, expert, move |bench| set_up(bench, Baseline::Expert)),
    ]
}

/// The device of a run, and the path of the rows that do not choose their own.
#[derive(Clone)]
pub(crate) struct Bench {
    pub(crate) device: Device,
    pub(crate) path: Path,
}

impl Bench {
    pub(crate) fn like(queue: &Queue) -> Self {
        Self { device: queue.device().clone(), path: queue.path() }
    }

    #[cfg(test)]
    pub(crate) fn on_cpu() -> Result<Self> {
        Ok(Self::like(&Queue::new(&enq::device("cpu")?)?))
    }

    /// A new queue, so that a row's failure stays its own.
    fn queue(&self) -> Result<Queue> {
        self.queue_with(self.path)
    }

    fn queue_with(&self, path: Path) -> Result<Queue> {
        Ok(Queue::with_options(&self.device, self.options().path(path))?)
    }

    fn options(&self) -> QueueOptions {
        // `ENQ_SYNC` is overridden, because a row that holds commands behind a host task would hang.
        QueueOptions::new().path(self.path).synchronous(false)
    }

    /// A queue on the CPU, whatever the device of the run.
    fn cpu_queue(&self) -> Result<Queue> {
        Self { device: enq::device("cpu")?, path: self.path }.queue()
    }

    fn stream(&self) -> Result<Stream> {
        Stream::open(&self.device)
    }
}
