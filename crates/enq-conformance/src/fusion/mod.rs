//! The promises of the planner's rewrites, one function to a case.

mod branches;
mod code;
mod explained;
mod faults;
mod folds;
mod merged;
mod on_cpu;
mod prefix;
mod random;
mod replay;

use enq_core::{Path, Queue, Result};
use enq_kernel::Kernel;

pub use self::code::samples::{fused_sources, merged_source};
use crate::area::run_with_kernels as run;
use crate::{Case, Target};

const AREA: &str = "fusion/";

/// A batch is planned when it has come this many times.
const RUNS_TO_PLAN: usize = 3;

#[rustfmt::skip]
pub(crate) const CASES: &[&[Case]] = &[
    faults::CASES,
    folds::CASES,
    explained::CASES,
    random::CASES,
    code::CASES,
    merged::CASES,
    branches::CASES,
    on_cpu::CASES,
    replay::CASES,
    prefix::CASES,
];

pub(crate) fn kernels() -> Vec<Kernel> {
    let mut kernels = Vec::new();
    kernels.extend(explained::kernels());
    kernels.extend(random::kernels());
    kernels.extend(faults::kernels());
    kernels.extend(folds::kernels());
    kernels.extend(code::kernels());
    kernels.extend(merged::kernels());
    kernels.extend(branches::kernels());
    kernels.extend(on_cpu::kernels());
    kernels.extend(replay::kernels());
    kernels.extend(prefix::kernels());
    kernels
}

impl Target {
    /// A queue that plans as it would in a program, and only inside `batch`. The CPU would leave
    /// commands as short as most of these alone, so there it is eager.
    fn fusing_queue(&self) -> Result<Queue> {
        let is_eager = self.device().has_host_memory();
        Queue::with_options(
            self.device(),
            self.options().path(Path::Native).eager_capture(is_eager),
        )
    }
}
