//! Submitting while a trace, a profiler or a drawing looks on.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::gather::obstacle;
use super::{Lane, Queue, Request, Stream};
use crate::args::Touch;
use crate::command::Work;
use crate::sync::Mutex;
use crate::timeline::Point;
use crate::trace::{self, Drawing, Id, Probe};
use crate::{BoxError, Result};

/// Set in [`Watch::reasons`] if the queue is out of order or synchronous.
const NEVER_DIRECT: usize = 1;
/// Added to it for each thing that looks on.
const WATCHER: usize = 2;

pub(super) struct Watch {
    /// To keep commands off the direct path. One word, so that being able to watch costs that path nothing.
    reasons: AtomicUsize,
    drawings: Mutex<Vec<Arc<Mutex<Drawing>>>>,
}

impl Watch {
    pub(super) fn new(may_be_direct: bool) -> Self {
        let reasons = AtomicUsize::new(if may_be_direct { 0 } else { NEVER_DIRECT });
        Self { reasons, drawings: Mutex::default() }
    }

    #[inline(always)]
    pub(super) fn allows_direct(&self) -> bool {
        self.reasons.load(Relaxed) == 0
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.reasons.load(Relaxed) >= WATCHER
    }
}

/// A drawing that gets a queue's commands for as long as this lives.
struct Sitting<'q>(&'q Watch, Arc<Mutex<Drawing>>);

impl<'q> Sitting<'q> {
    fn new(watch: &'q Watch) -> Self {
        let sitting = Self(watch, Arc::default());
        watch.drawings.lock().push(sitting.1.clone());
        watch.reasons.fetch_add(WATCHER, Relaxed);
        sitting
    }
}

impl Drop for Sitting<'_> {
    fn drop(&mut self) {
        self.0.reasons.fetch_sub(WATCHER, Relaxed);
        self.0.drawings.lock().retain(|drawing| !Arc::ptr_eq(drawing, &self.1));
    }
}

impl Queue {
    /// Runs `commands` as a [batch](Self::batch), and returns its picture in Graphviz's DOT language.
    ///
    /// Each command is a box, with arrows from the last commands that wrote what it uses or read
    /// what it writes. One that splits the batch is dashed, and says why.
    ///
    /// ```
    /// # use enq_core::prelude::*;
    /// # fn example(q: &Queue, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<(), enq_core::BoxError> {
    /// let dot = q.batch_to_dot(|q| Ok(q.copy(x, y)?))?;
    /// std::fs::write("batch.dot", dot)?;
    /// # Ok(())
    /// # }
    /// ```
    #[track_caller]
    pub fn batch_to_dot(
        &self,
        commands: impl FnOnce(&Self) -> Result<(), BoxError>,
    ) -> Result<String> {
        let sitting = Sitting::new(&self.handle.watch);
        self.batch(commands)?;
        let dot = sitting.1.lock().to_string();
        Ok(dot)
    }

    /// For a new queue: gives its lanes their probes, if anything watches.
    pub(super) fn attach_probes(&self) -> Result<()> {
        for lane in self.lanes() {
            let Some(stream) = lane.gate.lock().stream.as_ref().map(Stream::raw) else { continue };
            if let Some(probe) = Probe::new(lane, stream, self.timeline().id())? {
                lane.probe.get_or_init(|| probe);
                self.handle.watch.reasons.fetch_add(WATCHER, Relaxed);
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn submit_watched(
        &self,
        lane: &Arc<Lane>,
        request: Request<'_>,
        touches: &[Touch<'_>],
        work: &mut dyn Work,
    ) -> Result<Option<Point>> {
        let Request { label, mode, marked, after, .. } = request;
        let (drawings, obstacle) =
            (self.handle.watch.drawings.lock().clone(), obstacle(mode, marked, work));
        let watcher = |seq| {
            let (id, sources) = (Id(lane.timeline().id(), seq), trace::sources(touches, &after));
            for drawing in &drawings {
                drawing.lock().add(id, label, &sources, obstacle.clone());
            }
            lane.probe.get().inspect(|probe| probe.submitted(seq, label, sources));
        };
        lane.submit(Request { watcher: Some(&watcher), ..request }, touches, work)
    }
}
