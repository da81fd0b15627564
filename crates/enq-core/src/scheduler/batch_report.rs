//! What became of a queue's batches, and why.

use std::fmt;
use std::mem::discriminant;
use std::sync::{Arc, Weak};

use super::plan_log::{BatchStep, PlanLog};
use super::repeats::Repeats;
use crate::device::Compilation;
use crate::label::Label;
use crate::{Error, Rewrites};

/// The most notes that are kept. The least recently counted one is evicted first.
const MAX_NOTES: usize = 64;
/// The most distinct steps that a report prints.
const MAX_PRINTED_STEPS: usize = 32;

/// What became of a queue's [batches](crate::Queue::batch) since it was made. It prints as a summary.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BatchReport {
    /// Launches of a graph that was in the cache.
    pub hits: u64,
    /// Graphs that were captured, and then launched.
    pub captures: u64,
    /// Kernels of cached graphs that were given other arguments or another range.
    pub patches: u64,
    /// Places at which a batch was cut in two.
    pub splits: u64,
    /// Commands that ran in a graph.
    pub replayed_commands: u64,
    /// Commands that a batch gathered, and that ran one by one after all.
    pub direct_commands: u64,
    /// Plans that were made. A run of commands is planned when it has come three times, and again
    /// if what overlaps or what is aligned has changed.
    pub plans: u64,
    /// Fused kernels that this queue's plans were the first to ask for. Each is compiled on a
    /// runtime thread, or read from the disk cache.
    pub compilations: u64,
    /// What the plans changed, added up over the runs that were launched under one.
    pub rewrites: Rewrites,
    /// The distinct steps of the last four plans that runs have had, whether or not their kernels were
    /// ready: what was fused, and why the rest was not.
    pub steps: Vec<BatchStep>,
    /// Why batches were split or not captured: up to 64 causes, the most recent last.
    pub notes: Vec<BatchNote>,
}

/// A command at which a batch was split, or the first command of a part that was not captured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BatchNote {
    /// The command's name, as errors give it.
    pub command: String,
    /// The reason.
    pub cause: BatchCause,
    /// How often.
    pub count: u64,
}

/// Why a batch was split, or a part of it was not captured. It prints as a sentence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum BatchCause {
    /// The command is a host task.
    HostTask,
    /// It is a native closure, which must run exactly once.
    NotReplayable,
    /// It is an upload, which is staged in different pinned memory each time.
    Upload,
    /// It can be waited for: it is a download or a timed event, or the queue is synchronous.
    HasEvent,
    /// Something waited for it, polled it, flushed it or depended on it while the batch was open.
    Awaited,
    /// It depends on a user event, on another device, or on a command that another queue holds.
    WaitsForHost,
    /// It is a vendor call, and a scalar or an option differs from the last time.
    ArgumentsChanged,
    /// It is a vendor call, and an operand of the same size lies elsewhere than the last time.
    AddressChanged,
    /// It is a vendor call, and an operand has another size or stride than the last time.
    ShapeChanged,
    /// It is a copy or a fill that the driver makes, and its arguments differ from the last time.
    TransferChanged,
    /// The fused kernels of these commands are still being compiled, so they ran unfused.
    Compiling,
    /// Planning these commands or compiling one of their fused kernels failed, so they ran unfused.
    CompilationFailed(Error),
    /// The batch had grown to the most commands of one graph.
    TooLong,
    /// The device is usually idle when this batch starts, so the commands up to here were sent ahead of
    /// the rest.
    SentEarly,
    /// The latest batches from this place never repeated, so this one ran as its plain calls.
    NeverRepeats,
    /// There are too few commands for a graph to gain anything.
    TooShort,
    /// These commands have not yet occurred often enough for a capture to pay off.
    NotRepeated,
    /// Too many recent captures did not pay off.
    BackedOff,
    /// Capturing, patching or launching the graph failed. It will be tried again, ever more rarely if
    /// the commands may be to blame.
    CaptureFailed(Error),
    /// The device has no graphs. On the CPU, the command is host code, which a batch does not hold back.
    NoGraphs,
}

/// The counts behind a [`BatchReport`], as a scheduler keeps them.
#[derive(Default)]
pub(crate) struct BatchStats {
    /// Its `notes` and `steps` stay empty.
    pub(crate) counts: BatchReport,
    pub(crate) plans: PlanLog,
    pub(crate) repeats: Repeats,
    notes: Vec<(Label, BatchCause, u64)>,
    /// The compilations that its plans have asked for, and that may not have ended.
    compilations: Vec<Weak<Compilation>>,
}

impl BatchStats {
    pub(crate) fn note(&mut self, label: &Label, cause: BatchCause) {
        let same = |(own, own_cause, _): &(Label, BatchCause, u64)| {
            discriminant(own_cause) == discriminant(&cause) && own == label
        };
        let count = self.notes.iter().rposition(same).map_or(0, |index| self.notes.remove(index).2);
        if self.notes.len() == MAX_NOTES {
            self.notes.remove(0);
        }
        self.notes.push((label.clone(), cause, count + 1));
    }

    /// Notes that a plan needs `compilations`.
    pub(crate) fn expect<'a>(&mut self, compilations: impl Iterator<Item = &'a Arc<Compilation>>) {
        self.compilations.extend(compilations.map(Arc::downgrade));
        self.compilations = self.running_compilations().iter().map(Arc::downgrade).collect();
    }

    pub(crate) fn running_compilations(&self) -> Vec<Arc<Compilation>> {
        let live = self.compilations.iter().filter_map(Weak::upgrade);
        let mut running: Vec<_> = live.filter(|own| own.outcome().is_none()).collect();
        running.sort_by_key(Arc::as_ptr);
        running.dedup_by_key(|own| Arc::as_ptr(own));
        running
    }

    pub(crate) fn report(&self) -> BatchReport {
        let note = |(label, cause, count): &(Label, BatchCause, u64)| BatchNote {
            command: label.to_string(),
            cause: cause.clone(),
            count: *count,
        };
        let notes = self.notes.iter().map(note).collect();
        BatchReport { notes, steps: self.plans.steps(), ..self.counts.clone() }
    }
}

impl fmt::Display for BatchReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            hits, captures, patches, splits, replayed_commands, direct_commands, notes, ..
        } = self;
        write!(
            f,
            "{hits} hits, {captures} captures, {patches} patches, {splits} splits; \
             {replayed_commands} commands in graphs, {direct_commands} one by one"
        )?;
        notes.iter().try_for_each(|note| write!(f, "\n{note}"))?;
        let Self { plans, compilations, rewrites, steps, .. } = self;
        if *plans > 0 {
            write!(f, "\n{plans} plans, {compilations} compilations; {rewrites}")?;
        }
        steps.iter().take(MAX_PRINTED_STEPS).try_for_each(|step| write!(f, "\n{step}"))?;
        match steps.len().saturating_sub(MAX_PRINTED_STEPS) {
            0 => Ok(()),
            rest => write!(f, "\nand {rest} other steps"),
        }
    }
}

impl fmt::Display for BatchNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}: {}", self.count, self.command, self.cause)
    }
}

impl fmt::Display for BatchCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HostTask => "it is a host task",
            Self::NotReplayable => "it is a closure that runs exactly once. An `op::Call` can be replayed",
            Self::Upload => "it is an upload. A copy from a `PinnedBuffer` can be replayed",
            Self::HasEvent => "it can be waited for",
            Self::Awaited => "something waited for it, polled it or depended on it inside the batch",
            Self::WaitsForHost => "it depends on work that is not on the device yet",
            Self::ArgumentsChanged => {
                "a scalar or an option changed, and only a kernel's can be patched. Keep a scalar that changes on the device"
            }
            Self::AddressChanged => {
                "an operand's address changed, and only a kernel's can be patched. Use the same buffers each time, or a few in turn"
            }
            Self::ShapeChanged => {
                "an operand's shape changed, and only a kernel's can be patched. Pad the operands to a few sizes"
            }
            Self::TransferChanged => {
                "its arguments changed. A copy or a fill is patched only in dense device memory, and once its batch has been compiled"
            }
            Self::Compiling => "its batch ran unfused while it was being compiled",
            Self::CompilationFailed(error) => {
                return write!(f, "its batch ran unfused, because compiling it failed: {error}");
            }
            Self::TooLong => "the batch had grown to the most commands of one graph",
            Self::SentEarly => "the device was idle, so the commands up to here were sent ahead of the rest",
            Self::NeverRepeats => "the latest batches from here never repeated, so this one ran as its plain calls",
            Self::TooShort => "too few commands for a graph to gain anything",
            Self::NotRepeated => "these commands have not come often enough to repay a capture",
            Self::BackedOff => "too many captures of late did not repay",
            Self::CaptureFailed(error) => return write!(f, "its graph failed: {error}"),
            Self::NoGraphs => "the device has no graphs",
        })
    }
}
