//! Issuing a run on a device with host memory. It has no graphs, and nothing is compiled: the members of
//! each fused step take turns over pieces that fit a core's cache, and short steps share one job.

mod job;
mod transfer;

use self::job::{Job, Member};
use self::transfer::HostTransfer;
use super::keys::RunKeys;
use super::plan::{Plan, Unit};
use super::plans::{Planned, Plans};
use super::policy::Policy;
use crate::driver::Cores;
use crate::fusion::HostKernel;
use crate::scheduler::{HeldCommand, IssueContext, Replay, Replayer, Run, Scheduler, Stream};
use crate::scope::Scope;
use crate::{Path, Result, worker};

pub(super) struct HostReplayer {
    /// The keys of the current run. The list is kept for its capacity.
    list: RunKeys,
    plans: Plans,
    policy: Policy,
}

impl HostReplayer {
    pub(super) fn new() -> Self {
        Self { list: RunKeys::for_host(), plans: Plans::new(), policy: Policy::new() }
    }

    /// The plan of `run`, if it gains from one.
    fn plan(&mut self, scheduler: &Scheduler, run: &Run) -> Option<&Planned> {
        let Self { list, plans, policy } = self;
        policy.earn_by_issuing(run.commands.len());
        let has_two_of =
            |least| run.commands.iter().filter(|held| held.work.host_items() >= least).nth(1);
        has_two_of(scheduler.fewest_fused_items.max(1))?;
        // Commands that fill all cores take far longer than planning them does, so they need not repeat first.
        let at_once =
            scheduler.batch_options.is_eager || has_two_of(Cores::ALWAYS_PARALLEL_ITEMS).is_some();
        list.describe(run, 0, true);
        let segment = list.segment(run.commands.first()?.seq, &run.borrows, &run.drops);
        let found = plans.find(scheduler, policy, (segment.planned_digest(), segment), at_once)?;
        let planned: &Planned = found.planned;
        scheduler.batches.lock().plans.note(&planned.outline, &run.commands);
        (planned.changes_anything() && planned.check_ready().is_ok()).then_some(planned)
    }
}

impl Replayer for HostReplayer {
    fn issue(&mut self, scheduler: &Scheduler, stream: &mut Stream, run: &mut Run) {
        let planned = self.plan(scheduler, run);
        let plan = planned.map(|planned| &planned.plan);
        let commands = &mut run.commands[..];
        let mut stats = scheduler.batches.lock();
        match plan {
            Some(plan) => stats.counts.rewrites += plan.rewrites,
            None => stats.counts.direct_commands += commands.len() as u64,
        }
        drop(stats);
        // A trace shows each command by itself, unless a plan has merged them.
        if plan.is_none() && (commands.len() == 1 || scheduler.tracer.get().is_some()) {
            return commands.iter_mut().for_each(|held| scheduler.issue(held, stream));
        }
        let (Some(last), count, raw) = (commands.last(), commands.len(), stream.raw()) else {
            return;
        };
        let (last, job) = (last.seq, Job::with_capacity(count));
        let enqueue =
            || Scope::Native.run(|| Issuer { scheduler, stream, commands, job }.enqueue(plan));
        let outcome = match scheduler.tracer.get() {
            None => enqueue(),
            Some(tracer) => {
                let name = (&*format!("plan of {count}"), planned.map(|planned| &*planned.outline));
                tracer.trace((raw, Path::Batch), (last, count), name, enqueue)
            }
        };
        if let (Err(mut error), Some(first)) = (outcome, run.commands.first()) {
            // A transfer that has not run loses the device, as it does outside a batch.
            if run.commands.iter().any(|held| matches!(held.work.replay(), Replay::Call(_))) {
                error = scheduler.device().driver().lose(error);
            }
            scheduler.timeline().report(first.seq, error.in_command(&first.label));
        }
        scheduler.finish_run(&run.commands);
    }

    fn reset(&mut self) {
        *self = Self::new();
    }
}

/// A run whose steps are being enqueued.
struct Issuer<'a> {
    scheduler: &'a Scheduler,
    stream: &'a mut Stream,
    commands: &'a mut [HeldCommand],
    /// The steps that are not on the stream yet.
    job: Job,
}

impl Issuer<'_> {
    /// Enqueues the steps of `plan`, or else each command in turn, behind all that the commands wait for.
    fn enqueue(mut self, plan: Option<&Plan>) -> Result<()> {
        self.scheduler.device().driver().check_quietly()?;
        for held in &*self.commands {
            held.issue_on(self.scheduler, self.stream.raw()).enqueue_waits(&held.waits)?;
        }
        let Some(plan) = plan else {
            (0..self.commands.len()).try_for_each(|index| self.add_command(index))?;
            return self.flush();
        };
        let fewest = self.scheduler.fewest_fused_items;
        for unit in plan.steps.iter().flat_map(|step| &step.units) {
            match unit {
                Unit::Command(index) => self.add_command(*index as usize)?,
                Unit::Fused(_, indices)
                    if indices
                        .iter()
                        .all(|&at| self.commands[at as usize].work.host_items() < fewest) =>
                {
                    indices.iter().try_for_each(|&at| self.add_command(at as usize))?;
                }
                Unit::Fused(kernel, indices) => {
                    let bytes = kernel.views.iter().map(|view| view.element_bytes as usize).sum();
                    let commands = &mut *self.commands;
                    let members =
                        indices.iter().filter_map(|&at| member(&mut commands[at as usize]));
                    // SAFETY: the planner fuses only launches and dense transfers, and only on that condition.
                    // For a device that compiles nothing, each runs once for each work-item of the step.
                    unsafe { self.job.push(members, bytes) };
                    self.flush_if_long()?;
                }
            }
        }
        self.flush()
    }

    /// Adds a command as a step of its own.
    fn add_command(&mut self, index: usize) -> Result<()> {
        let held = &mut self.commands[index];
        // The backend makes a long transfer, which it shares among the cores, and any that is not dense.
        if matches!(held.work.replay(), Replay::Call(_))
            && !(1..Cores::ALWAYS_PARALLEL_ITEMS).contains(&held.work.host_items())
        {
            self.flush()?;
            let HeldCommand { seq, ref label, ref mut work, .. } = self.commands[index];
            let (scheduler, stream) = (self.scheduler, self.stream.raw());
            let issue = IssueContext { scheduler, stream, seq, label, captured_modules: None };
            return work.run(issue, self.stream);
        }
        // SAFETY: a single member may run once the steps before it have ended.
        unsafe { self.job.push(member(held).into_iter(), 0) };
        self.flush_if_long()
    }

    /// A long step ends its job, so that the stream can start on it, and can yield to a queue of a higher
    /// priority after it.
    fn flush_if_long(&mut self) -> Result<()> {
        if self.job.is_long() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.job.is_empty() {
            return Ok(());
        }
        let (job, driver) = (std::mem::take(&mut self.job), self.scheduler.device().driver());
        let (timeline, cores) = (self.scheduler.timeline().clone(), Cores(driver.clone()));
        // SAFETY: the stream waits for the inputs of the whole run.
        let run = move || worker::catch_panic(|| unsafe { job.run(&timeline, &cores) });
        // SAFETY: the stream is this scheduler's, and the job catches panics.
        unsafe { driver.backend().enqueue_host(self.stream.raw(), Box::new(run)) }
    }
}

/// Takes the host code out of a launch or a dense transfer.
fn member(held: &mut HeldCommand) -> Option<Member> {
    let kernel: Box<dyn HostKernel> = match held.work.replay() {
        Replay::Call(call) => Box::new(HostTransfer(call.as_dense_transfer()?)),
        _ => held.work.take_host_kernel()?,
    };
    Some(Member { seq: held.seq, label: held.label.clone(), kernel })
}
