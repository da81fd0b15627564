//! Random programs, which must give the same bits in a planned batch as on a synchronous queue.
//!
//! A program is a few dozen steps over a few buffers. Most steps use what a recent one has used, or a
//! view that differs from it a little, so most pairs are either fusable or nearly so. Once a program
//! has been planned, it is run again with other scalars, with its buffers swapped, with other overlaps,
//! with a panic halfway and with faults.

mod generate;
mod kernels;
mod run;

use enq_core::{BatchReport, Queue, Rewrites};

use self::generate::Generator;
pub(super) use self::kernels::kernels;
use self::run::Machine;
use super::RUNS_TO_PLAN;
use crate::check::{
    Checked, Stop, bounded, ensure, is_large, mentions, need, one_in, same_elements,
};
use crate::program::seeds;
use crate::{Case, Target};

pub(super) const CASES: &[Case] =
    &[Case::new("fusion/random-programs-give-the-bits-of-a-synchronous-queue", |target| {
        check_programs(target).map_err(Stop::into_error)
    })];

/// More programs than usual are run until every rewrite has been applied, but no more than this.
const MOST_PROGRAMS: usize = 60;
/// How many times a planned program is changed.
const MUTATIONS: usize = 2;

#[derive(Clone, Debug)]
struct Program {
    /// The length of each buffer, in `u32`s.
    slots: Vec<usize>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Run(Command),
    /// The same, on a second queue.
    RunElsewhere(Command),
    /// Drops this buffer. Its next use makes a new one of zeros, often at the same address.
    Drop(usize),
    /// Downloads this buffer, and waits for it.
    Peek(usize),
}

/// A command that reads `from` and `scalar` if its operation has them, and writes `to`.
#[derive(Clone, Copy, Debug)]
struct Command {
    operation: Operation,
    range: [usize; 2],
    /// One element on the device, or else a value.
    scalar: Option<Place>,
    from: Place,
    to: Place,
    is_faulty: bool,
}

/// Each is the kernel of its name in [`kernels`], or the queue's method.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Fill,
    Copy,
    Map,
    Update,
    Sometimes,
    Number,
    Divide,
    Iterate,
    Stencil,
    Scatter,
    Count,
    Halves,
    Product,
    Shift,
    Sum,
    FloatSum,
}

/// Elements of a buffer, for a range.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Place {
    slot: usize,
    offset: usize,
    order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    Dense,
    Reversed,
    EveryOther,
    RowMajor,
}

impl Step {
    /// The buffer whose contents it changes.
    fn output(&self) -> Option<usize> {
        match *self {
            Self::Run(command) | Self::RunElsewhere(command) => Some(command.to.slot),
            Self::Drop(slot) => Some(slot),
            Self::Peek(_) => None,
        }
    }
}

fn check_programs(target: &Target) -> Checked {
    need(target.has_kernels(), "kernels")?;
    // A GPU compiles several kernels for each program.
    let usual = if is_large()? { MOST_PROGRAMS } else { target.sized(20, 2) } / one_in()?;
    let mut applied = Rewrites::default();
    for (count, seed) in seeds()?.take(MOST_PROGRAMS).enumerate() {
        if count >= usual && missing_rewrites(target, applied).is_empty() {
            break;
        }
        let own = target.clone();
        let report = bounded(move || check_program(&own, seed));
        applied +=
            report.map_err(|stop| stop.during(format_args!("ENQ_CHECK_SEED={seed}")))?.rewrites;
    }
    let missing = missing_rewrites(target, applied);
    ensure!(missing.is_empty(), "no program had anything {missing:?}; in all, {applied}");
    Ok(())
}

/// The rewrites that the device has, and that have not been applied.
fn missing_rewrites(target: &Target, applied: Rewrites) -> Vec<&'static str> {
    let (device, mut counts) = (target.device(), Vec::new());
    if device.info().graphs || device.has_host_memory() {
        counts.push(("fused", applied.fused));
    }
    if device.info().graphs {
        counts.push(("dropped", applied.dropped_stores));
        counts.push(("recomputed", applied.recomputed));
        counts.push(("folded", applied.folded));
        counts.push(("merged", applied.merged));
        counts.push(("branched", applied.branched));
    }
    counts.into_iter().filter(|&(_, count)| count == 0).map(|(name, _)| name).collect()
}

/// The machine under test, and the one that it must agree with.
struct Pair {
    fused: Machine,
    reference: Machine,
    /// The number of the next run, from which its scalars come.
    runs: u32,
}

fn check_program(target: &Target, seed: u64) -> Checked<BatchReport> {
    let mut generator = Generator::new(seed, is_large()?);
    let program = generator.program();
    let synchronous = || Queue::with_options(target.device(), target.options().synchronous(true));
    let mut pair = Pair {
        fused: Machine::new([target.fusing_queue()?, target.fusing_queue()?], &program.slots)?,
        reference: Machine::new([synchronous()?, synchronous()?], &program.slots)?,
        runs: 0,
    };
    pair.check_until_planned(&program.steps)?;

    let (first, second) = generator.equal_slots();
    pair.fused.swap(first, second);
    pair.reference.swap(first, second);
    pair.check(&program.steps, None)?;
    for _ in 0..MUTATIONS {
        pair.check(&generator.mutate(&program.steps), None)?;
    }
    pair.check(&program.steps, Some(generator.place_in(&program.steps)))?;

    pair.check_until_planned(&program.steps)?;
    pair.check_faults(&generator.with_faults(&program.steps))?;
    Ok(pair.fused.queue().batch_report())
}

impl Pair {
    /// Runs `steps` once on both, or those before `panic_at`, and compares all that can be seen.
    fn check(&mut self, steps: &[Step], panic_at: Option<usize>) -> Checked {
        self.runs += 1;
        let mut compare = || {
            let expected = self.reference.batch(steps, self.runs, panic_at)?;
            same_elements(&self.fused.batch(steps, self.runs, panic_at)?, &expected)?;
            (0..self.fused.slots()).try_for_each(|slot| self.compare(slot))
        };
        compare().map_err(|stop| self.locate(stop, steps))
    }

    fn check_until_planned(&mut self, steps: &[Step]) -> Checked {
        // The first run may have more commands than the later ones, as its buffers start otherwise.
        (0..=RUNS_TO_PLAN).try_for_each(|_| self.check(steps, None))?;
        self.fused.queue().wait_for_compilation()?;
        (0..2).try_for_each(|_| self.check(steps, None))
    }

    /// The first fault is the one reported, and all before it have their whole results.
    fn check_faults(&mut self, steps: &[Step]) -> Checked {
        let faulty = |(number, step): (usize, &Step)| match *step {
            Step::Run(command) if command.is_faulty => Some((number, command)),
            _ => None,
        };
        let Some((first, command)) = steps.iter().enumerate().find_map(faulty) else {
            return Ok(());
        };
        let mut compare = || {
            self.reference.batch(&steps[..first], 0, None)?;
            // A download inside the batch may meet the fault first.
            let outcome = self.fused.batch(steps, 0, None).map(drop);
            ensure!(outcome.and(self.fused.queue().wait()).is_err(), "the fault was lost");
            let error = self.fused.take_error().ok_or("the queue has not failed")?;
            run::fault_words(command, first)
                .iter()
                .try_for_each(|words| mentions(&error, words))?;

            let is_spoiled = |slot| steps[first..].iter().any(|step| step.output() == Some(slot));
            let is_kept = |&slot: &usize| !is_spoiled(slot) && self.reference.has(slot);
            (0..self.fused.slots()).filter(is_kept).try_for_each(|slot| self.compare(slot))
        };
        compare().map_err(|stop| self.locate(stop, steps))
    }

    fn compare(&self, slot: usize) -> Checked {
        same_elements(&self.fused.contents(slot)?, &self.reference.contents(slot)?)
            .map_err(|stop| stop.during(format_args!("slot {slot}")))
    }

    fn locate(&self, stop: Stop, steps: &[Step]) -> Stop {
        let lines = steps.iter().enumerate().map(|(number, step)| format!("{number}: {step:?}\n"));
        let report = self.fused.queue().batch_report();
        stop.during(format_args!("run {} of\n{}{report}", self.runs, String::from_iter(lines)))
    }
}
