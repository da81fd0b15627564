//! Submitting while a trace, a profiler or a DOT graph observes the queue.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Queue;
use super::dot::DotGraph;
use crate::memory::ResourceAccess;
use crate::scheduler::{Request, Scheduler, Work};
use crate::sync::Mutex;
use crate::timeline::SyncPoint;
use crate::trace::{self, Id, Tracer};
use crate::{BoxError, Result};

/// Set in [`Observers::reasons`] if the queue is out of order or synchronous.
const NEVER_DIRECT: usize = 1;
/// Added to [`Observers::reasons`] for each observer.
const OBSERVER: usize = 2;

pub(super) struct Observers {
    /// Nonzero if commands must not take the direct path. All reasons share one word, so the direct
    /// path pays nothing extra for the possibility of an observer.
    reasons: AtomicUsize,
    dot_graphs: Mutex<Vec<Arc<Mutex<DotGraph>>>>,
}

impl Observers {
    pub(super) fn new(may_be_direct: bool) -> Self {
        let reasons = AtomicUsize::new(if may_be_direct { 0 } else { NEVER_DIRECT });
        Self { reasons, dot_graphs: Mutex::default() }
    }

    #[inline(always)]
    pub(super) fn allows_direct(&self) -> bool {
        self.reasons.load(Relaxed) == 0
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.reasons.load(Relaxed) >= OBSERVER
    }
}

/// Adds a queue's commands to a DOT graph, and has their plans kept, for as long as this guard lives.
struct DotGuard<'q>(&'q Queue, Arc<Mutex<DotGraph>>);

impl<'q> DotGuard<'q> {
    fn new(q: &'q Queue) -> Self {
        let (guard, observers) = (Self(q, Arc::default()), &q.handle.observers);
        q.batch_scheduler().batches.lock().plans.begin_picture();
        observers.dot_graphs.lock().push(guard.1.clone());
        observers.reasons.fetch_add(OBSERVER, Relaxed);
        guard
    }
}

impl Drop for DotGuard<'_> {
    fn drop(&mut self) {
        let observers = &self.0.handle.observers;
        observers.reasons.fetch_sub(OBSERVER, Relaxed);
        observers.dot_graphs.lock().retain(|graph| !Arc::ptr_eq(graph, &self.1));
        self.0.batch_scheduler().batches.lock().plans.end_picture();
    }
}

impl Queue {
    /// Runs `commands` as a [batch](Self::batch), and returns its picture in Graphviz's DOT language.
    ///
    /// Each command is a box, with arrows from the last commands that wrote what it uses or read
    /// what it writes. One that splits the batch is dashed, and says why.
    ///
    /// The batch is planned at once, even if it has not repeated. A frame surrounds the commands that
    /// then share a launch, and a box says why it is not fused with the one before it.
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
        let guard = DotGuard::new(self);
        self.batch(commands)?;
        let scheduler = self.batch_scheduler();
        let plans = scheduler.batches.lock().plans.pictured().to_vec();
        let mut graph = guard.1.lock();
        for (first, outline) in plans {
            graph.add_plan(Id(scheduler.timeline().id(), first), outline);
        }
        Ok(graph.to_string())
    }

    /// Gives each scheduler of a new queue a tracer, if a trace or a profiler is active.
    pub(super) fn attach_tracers(&self) -> Result<()> {
        for scheduler in self.schedulers() {
            let (id, queue) = (scheduler.timeline().id(), self.timeline().id());
            if let Some(tracer) = Tracer::new(self.device(), id, scheduler.raw_stream, queue)? {
                scheduler.tracer.get_or_init(|| tracer);
                self.handle.observers.reasons.fetch_add(OBSERVER, Relaxed);
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn submit_observed(
        &self,
        scheduler: &Arc<Scheduler>,
        request: Request<'_>,
        accesses: &[ResourceAccess<'_>],
        work: &mut dyn Work,
    ) -> Result<Option<SyncPoint>> {
        let Request { label, mode, needs_marker, after, .. } = request;
        let (dot_graphs, split_cause) = (
            self.handle.observers.dot_graphs.lock().clone(),
            scheduler.split_cause(mode, needs_marker, work),
        );
        let observer = |seq| {
            let (id, sources) =
                (Id(scheduler.timeline().id(), seq), trace::sources(accesses, &after));
            for graph in &dot_graphs {
                graph.lock().add(id, label, &sources, split_cause.clone());
            }
            scheduler.tracer.get().inspect(|tracer| tracer.submitted(seq, label, sources));
        };
        scheduler.submit(Request { observer: Some(&observer), ..request }, accesses, work)
    }
}
