//! The eigenvalues or singular values of small matrices on the host, each whole problem in one command.
//!
//! The method is that of the GPU's kernels. A batch is solved in groups, with one matrix in each lane of a vector.
//! The functions are inlined in an optimised build, so that they are compiled for the processor's instructions.

mod group;
mod iterate;
mod lanes;
mod reduce;

use std::ops::Range;

use enq_core::Result;
use enq_core::op::{self, Host};
use enq_kit::ElementType;
use rayon::prelude::*;

use self::group::Workspace;
use self::lanes::{ComplexLanes, Entry, Lanes, Real};
use crate::step::{Args, Call, Encoder, Job, RawArgs, Step};

/// The matrices of a group.
const WIDTH: usize = 8;
/// Fewer matrices than this are quicker one by one than in a group with spare lanes.
const LEAST_GROUP: usize = 3;
/// About the [`cost`] of 30 µs, which is the least that is worth a thread's while.
const TASK_COST: usize = 1 << 16;
/// A command with so few bytes [may run](op::Call::self_contained) on the thread that submits it, which must not
/// wait for other queues' work in the compute pool.
const SHORT_BYTES: usize = 16 << 10;

/// Whether this code is quicker for `job` than the code for large matrices. The operands are the matrices, which
/// are not empty or wide, their values, the left vectors, the transposes of `Vᴴ`, and the verdicts.
pub(crate) fn takes(job: &Job) -> bool {
    let [a, _, left, ..] = job.dims;
    let (order, elements) = if a.count < 2 * WIDTH as i64 { (32, 2048) } else { (64, 8192) };
    a.cols <= order && a.rows * a.cols.max(left.cols) <= elements
}

/// Enqueues a job that it [`takes`].
pub(crate) fn submit(encoder: Encoder<'_>, args: Args<'_>) -> Result<()> {
    let call = op::Call::<Host, RawArgs>::new(encoder.name, |cx| {
        let call = Call::new(&cx.args());
        Ok(cx.enqueue(move |_| {
            // SAFETY: this is the call's command.
            unsafe { run(&call) };
            Ok(())
        })?)
    });
    // SAFETY: the closure only enqueues host code, which touches only the command's operands.
    unsafe { op::submit(encoder.q, call.self_contained(), args) }
}

/// A measure of the time of one matrix in a group.
fn cost(job: &Job) -> usize {
    let [rows, cols] = [job.dims[0].rows, job.dims[0].cols].map(|size| size as usize);
    let sides = if job.step == Step::Gesvd { 2 } else { 1 };
    (rows + 24) * cols * cols * sides * job.ty.size() / 8
}

/// # Safety
/// - The call's command is running.
unsafe fn run(call: &Call) {
    let solve = match call.job.ty {
        ElementType::F32 => solve::<f32, Lanes<f32, WIDTH>, Lanes<f32, 1>>,
        ElementType::F64 => solve::<f64, Lanes<f64, WIDTH>, Lanes<f64, 1>>,
        ElementType::C32 => solve::<f32, ComplexLanes<f32, WIDTH>, ComplexLanes<f32, 1>>,
        _ => solve::<f64, ComplexLanes<f64, WIDTH>, ComplexLanes<f64, 1>>,
    };
    let (count, each) =
        (call.count() as usize, TASK_COST.div_ceil(cost(&call.job)).next_multiple_of(WIDTH));
    // SAFETY: the caller's promise, the type is the call's, and the tasks' matrices are apart.
    let task = |task: usize| unsafe { solve(call, task * each..count.min((task + 1) * each)) };
    let (tasks, a) = (0..count.div_ceil(each), call.job.dims[0]);
    let bytes = count.saturating_mul((a.rows * a.cols) as usize * call.job.ty.size());
    if tasks.len() == 1 || bytes <= SHORT_BYTES {
        return tasks.for_each(task);
    }
    enq_cpu::on_compute_pool(|| tasks.into_par_iter().for_each(task));
}

/// Solves the problems `items`, in groups of `Wide` elements and then alone.
///
/// # Safety
/// - As for [`Workspace::solve`].
unsafe fn solve<R: Real, Wide: Entry<R, WIDTH>, Single: Entry<R, 1>>(
    call: &Call,
    items: Range<usize>,
) {
    let rest = items.len() % WIDTH;
    let grouped = items.start..items.end - if rest < LEAST_GROUP { rest } else { 0 };
    if grouped.end < items.end {
        let mut workspace = Workspace::<R, 1, Single>::new(call);
        // SAFETY: the caller's promise.
        (grouped.end..items.end).for_each(|item| unsafe { workspace.solve(item, 1) });
    }
    if !grouped.is_empty() {
        let mut workspace = Workspace::<R, WIDTH, Wide>::new(call);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for first in grouped.clone().step_by(WIDTH) {
                    // SAFETY: the caller's promise.
                    unsafe { workspace.solve(first, WIDTH.min(grouped.end - first)) };
                }
            },
        );
    }
}
