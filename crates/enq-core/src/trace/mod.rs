//! Shows what a queue does, in the file that `ENQ_TRACE` names and in a vendor's profiler.
//!
//! A queue that is being traced never takes the direct path, so that path has no tracing code.

mod clock;
mod events;
mod recorder;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use enq_backend::RawStream;

use self::clock::Timestamp;
pub(crate) use self::events::Id;
use self::events::Track;
pub(crate) use self::recorder::finish;
use self::recorder::{Recorder, Span};
use crate::driver::Driver;
use crate::fusion::{Outcome, Outline};
use crate::label::Label;
use crate::memory::ResourceAccess;
use crate::sync::Mutex;
use crate::{Device, Event, Path, Result};

/// The commands that a new one depends on. Those are the commands of the events `after`, and for
/// each argument the last write. If the new command writes the argument, each stream's last read
/// counts too.
pub(crate) fn sources(accesses: &[ResourceAccess<'_>], after: &[&[Event]]) -> Vec<Id> {
    let events = after.iter().copied().flatten();
    let mut sources: Vec<_> =
        events.map(|Event { point, .. }| Id(point.timeline.id(), point.seq)).collect();
    for access in accesses {
        access.uses.conflicts(access.writes, |timeline, seq| sources.push(Id(timeline, seq)));
    }
    sources.sort_unstable();
    sources.dedup();
    sources
}

/// Traces the commands of one stream.
pub(crate) struct Tracer {
    driver: Arc<Driver>,
    timeline: u64,
    /// `None` if there is a profiler but no trace file.
    recording: Option<(&'static Recorder, Track)>,
    /// The commands that have not been issued, in order.
    waiting: Mutex<VecDeque<Submission>>,
}

struct Submission {
    id: Id,
    label: Label,
    time: Duration,
    sources: Vec<Id>,
    /// What a plan made of it.
    outcome: Option<Outcome>,
}

impl Tracer {
    /// A tracer for `stream`, which has the timeline `timeline` and belongs to the queue `queue`.
    /// `None` if there is neither a trace file nor a profiler.
    pub(crate) fn new(
        device: &Device,
        timeline: u64,
        stream: RawStream,
        queue: u64,
    ) -> Result<Option<Self>> {
        let driver = device.driver();
        let recording = Recorder::get()?.map(|recorder| {
            (recorder, recorder.file().add_stream(device, queue, timeline, stream))
        });
        let is_watched = recording.is_some() || driver.backend().profiler().is_some();
        Ok(is_watched.then(|| Self {
            driver: driver.clone(),
            timeline,
            recording,
            waiting: Mutex::default(),
        }))
    }

    /// Notes the stream's newest command, before it can be issued.
    pub(crate) fn submitted(&self, seq: u64, label: &Label, sources: Vec<Id>) {
        let Some((recorder, track)) = &self.recording else { return };
        let id = Id(self.timeline, seq);
        let submission =
            Submission { id, label: label.clone(), time: recorder.now(), sources, outcome: None };
        recorder.file().submission(track, &submission);
        self.waiting.lock().push_back(submission);
        recorder.wake();
    }

    /// Runs `issue`, which puts the `count` commands that end with `last` on `stream`, under the
    /// plan of `outline` if there is one.
    #[cold]
    pub(crate) fn trace(
        &self,
        (stream, path): (RawStream, Path),
        (last, count): (u64, usize),
        (name, outline): (&str, Option<&Outline>),
        issue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let profiler = self.driver.backend().profiler();
        let profiled = || {
            profiler.inspect(|profiler| profiler.push(name));
            let outcome = issue();
            profiler.inspect(|profiler| profiler.pop());
            outcome
        };
        let Some((recorder, track)) = &self.recording else { return profiled() };

        let stamp = || Timestamp::record(&self.driver, stream, recorder.now());
        let host =
            recorder.file().begin_issue(track, name, Id(self.timeline, last), recorder.now());
        recorder.wake();
        let start = stamp();
        // A host task does not run on the stream, so only a wait keeps it behind its start
        // timestamp.
        start.iter().filter(|_| path == Path::HostTask).for_each(Timestamp::wait);
        let outcome = profiled();
        let stamps = start.zip(stamp());
        recorder.file().end_issue(outcome.as_ref().err(), recorder.now());

        // A graph that fails has launched nothing, and its commands are then issued and traced one
        // by one.
        if outcome.is_ok() || path != Path::Batch {
            let mut waiting = self.waiting.lock();
            let due = waiting.partition_point(|submission| submission.id.1 <= last);
            let mut commands: Vec<_> =
                waiting.drain(..due).skip(due.saturating_sub(count)).collect();
            drop(waiting);
            let outcomes = outline.iter().flat_map(|outline| &outline.commands);
            commands
                .iter_mut()
                .zip(outcomes)
                .for_each(|(own, outcome)| own.outcome = Some(outcome.clone()));
            if let Some(stamps) = stamps {
                let (track, name) = (*track, name.into());
                recorder.add(Span { track, name, path, commands, host }, stamps);
            }
        }
        outcome
    }
}
