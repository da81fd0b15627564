//! The promises of batches, one function to a case.
//!
//! On a device without graphs a case checks its results, and leaves out what it expects of the
//! counters. Those whose names have `generated` need generated kernels.

mod capture;
mod flush;
mod generated;
mod replay;

use enq_core::{BatchCause, BatchReport, Buffer, Path, Queue, QueueOptions, Result};
use enq_kernel::Kernel;

use crate::area::run_with_kernels as run;
use crate::check::{Checked, Stop, ensure, holds, need, noise};
use crate::fixture::{Mix, Via, generated_mix};
use crate::program::{Style, check_programs};
use crate::{Case, Target};

const AREA: &str = "batch/";

pub(crate) const CASES: &[&[Case]] = &[
    &[
        Case::new("batch/random-programs-give-what-a-sequential-model-gives", |target| {
            random_programs(target, Style::Batches).map_err(Stop::into_error)
        }),
        Case::new(
            "batch/random-programs-of-generated-kernels-give-what-a-sequential-model-gives",
            |target| {
                let checked = need(target.has_kernels(), "kernels")
                    .and_then(|()| random_programs(target, Style::GeneratedKernels));
                checked.map_err(Stop::into_error)
            },
        ),
    ],
    replay::CASES,
    flush::CASES,
    capture::CASES,
    generated::CASES,
];

pub(crate) fn kernels() -> Vec<Kernel> {
    [vec![generated_mix::kernel()], generated::kernels()].concat()
}

fn random_programs(target: &Target, style: Style) -> Checked {
    let replays = check_programs(target, style)?;
    let idle = target.device().info().graphs && replays.contains(&0);
    ensure!(!idle, "the programs tried too little: hits, patches and splits were {replays:?}");
    Ok(())
}

impl Target {
    /// The options of a queue that captures as it would in a program, and only inside `batch`. It
    /// does not fuse, since its counters would then depend on when a compilation ends.
    fn batch_options(&self) -> QueueOptions {
        self.options().path(Path::Native).eager_capture(false).fuse(false)
    }

    fn batch_queue(&self, eager: bool) -> Result<Queue> {
        Queue::with_options(self.device(), self.batch_options().eager_capture(eager))
    }
}

/// A buffer, and what it must hold once its commands have run.
struct Tracked {
    buffer: Buffer<u32>,
    model: Vec<u32>,
}

impl Tracked {
    fn new(q: &Queue, seed: u64) -> Result<Self> {
        let model = noise(seed, 300);
        Ok(Self { buffer: q.upload(&model)?, model })
    }

    /// Submits a step that commutes with no other.
    fn step(&mut self, q: &Queue, via: Via, number: u32) -> Result<()> {
        self.step_within(q, via, number, 0..self.model.len())
    }

    fn step_within(
        &mut self,
        q: &Queue,
        via: Via,
        number: u32,
        range: std::ops::Range<usize>,
    ) -> Result<()> {
        use enq_core::AsViewMut;
        let mix = Mix::new(3, number);
        mix.run(None, &mut self.model[range.clone()]);
        mix.submit(q, via, None, self.buffer.slice_mut(range)?)
    }

    /// Submits `count` kernels.
    fn kernels(&mut self, q: &Queue, count: u32) -> Result<()> {
        (0..count).try_for_each(|number| self.step(q, Via::Kernel, number))
    }

    #[track_caller]
    fn check(&self, q: &Queue) -> Checked {
        holds(q, &self.buffer, &self.model)
    }
}

/// On a device with graphs, checks the queue's report.
#[track_caller]
fn reports(q: &Queue, expected: impl FnOnce(&BatchReport) -> bool) -> Checked {
    let report = q.batch_report();
    ensure!(
        !q.device().info().graphs || expected(&report),
        "this is not the report expected: {report}"
    );
    Ok(())
}

/// Whether `report` has a note on `command` with a cause that the predicate accepts.
fn notes(report: &BatchReport, command: &str, cause: impl Fn(&BatchCause) -> bool) -> bool {
    report.notes.iter().any(|note| note.command.contains(command) && cause(&note.cause))
}
