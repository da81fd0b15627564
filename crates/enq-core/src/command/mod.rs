//! The commands of a queue, one kind to a file, and what they have in common.

mod barrier;
mod copy;
mod download;
mod fill;
mod group;
mod host_task;
mod launch;
mod native;
mod upload;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

pub use download::Download;
pub use group::CommandGroup;
pub(crate) use group::Group;
pub(crate) use launch::addresses;
pub use launch::{HostKernel, RawKernel};

use crate::args::Touch;
use crate::args::sealed::Args;
use crate::queue::{Issue, Stream};
use crate::sync::Ordering;
use crate::{Error, Event, Queue, Result};

/// When a command's work runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// As `Native`, but it is the runtime's own, and fails only with the device.
    Transfer,
    /// As soon as the stream can wait for its inputs. It only enqueues.
    Native,
    /// On a runtime thread, after its inputs are complete, and not if any of them has failed.
    HostTask,
}

#[derive(Clone, Copy)]
pub(crate) struct Command<'a> {
    pub(crate) what: &'static str,
    pub(crate) at: Option<&'static Location<'static>>,
    pub(crate) mode: Mode,
    pub(crate) marked: bool,
    pub(crate) after: &'a [Event],
}

impl Command<'_> {
    #[inline]
    pub(crate) fn new(what: &'static str, mode: Mode) -> Self {
        Self { what, at: None, mode, marked: false, after: &[] }
    }

    /// A command that is told from others of its kind by where the program submitted it.
    #[track_caller]
    #[inline]
    fn located(what: &'static str, mode: Mode) -> Self {
        Self { at: Some(Location::caller()), ..Self::new(what, mode) }
    }
}

/// What errors call a command.
#[derive(Clone)]
pub(crate) struct Label {
    pub(crate) what: &'static str,
    pub(crate) at: Option<&'static Location<'static>>,
    /// The program's own name for it.
    pub(crate) name: Option<Arc<str>>,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.at) {
            (Some(name), _) => write!(f, "{name} ({})", self.what),
            (None, Some(at)) => write!(f, "{} at {}:{}", self.what, at.file(), at.line()),
            (None, None) => f.write_str(self.what),
        }
    }
}

/// A command's closure. It stays on the submitter's stack unless the command must be held.
pub(crate) trait Work: Send {
    fn run(&mut self, issue: Issue<'_>, stream: &mut Stream) -> Result<()>;
    fn boxed(&mut self) -> Box<dyn Work>;
}

impl<F: FnOnce(Issue<'_>, &mut Stream) -> Result<()> + Send + 'static> Work for Option<F> {
    fn run(&mut self, issue: Issue<'_>, stream: &mut Stream) -> Result<()> {
        self.take().map_or(Ok(()), |work| work(issue, stream))
    }

    fn boxed(&mut self) -> Box<dyn Work> {
        Box::new(self.take())
    }
}

impl Queue {
    #[inline(always)]
    pub(crate) fn run(
        &self,
        command: Command<'_>,
        args: &impl Args,
        work: impl FnOnce(Issue<'_>, &mut Stream) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let work = match self.is_plain(&command) {
            true => match self.lane().submit_alone(&command, args, work) {
                Ok(outcome) => return outcome,
                Err(work) => work,
            },
            false => work,
        };
        let work = &mut Some(work);
        with_touches(command.what, args, |touches| self.enqueue(&command, touches, work)).map(drop)
    }

    /// [`Queue::run`], with an event for exactly this command.
    fn run_marked(
        &self,
        command: Command<'_>,
        args: &impl Args,
        work: impl FnOnce(Issue<'_>, &mut Stream) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        let (command, work) = (Command { marked: true, ..command }, &mut Some(work));
        let point =
            with_touches(command.what, args, |touches| self.enqueue(&command, touches, work))?;
        point.map(Event::new).ok_or_else(|| Error::panicked("a marked command has no point"))
    }
}

/// Inlined, this is a few stores, and the rest of a submission need not know the arguments' types.
#[inline(always)]
fn with_touches<R>(
    what: &str,
    args: &impl Args,
    submit: impl FnOnce(&[Touch<'_>]) -> Result<R>,
) -> Result<R> {
    args.check(what)?;
    let mut touches = SmallVec::<[Touch<'_>; 16]>::new();
    args.touches(&mut |touch| touches.push(touch));
    submit(&touches)
}

impl Issue<'_> {
    /// Counts a closure of the program or of an operator that is about to run.
    #[inline]
    pub(crate) fn count(&self, mode: Mode) {
        let lane = self.lane;
        let counter = if mode == Mode::HostTask { &lane.host_tasks } else { &lane.native_commands };
        // Only the holder of the stream counts.
        counter.store(counter.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }
}
