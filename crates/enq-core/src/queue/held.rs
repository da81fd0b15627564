//! Working off a lane's held commands, in order, on the runtime's threads.

use std::sync::Arc;

use super::{Issue, Lane, Stream};
use crate::command::{Label, Mode, Work};
use crate::order::Waits;
use crate::scope::Scope;
use crate::timeline::{Point, Reach};
use crate::{Result, worker};

/// The room that an empty list keeps.
const KEPT_CAPACITY: usize = 256;

pub(super) struct Held {
    pub(super) seq: u64,
    pub(super) label: Label,
    pub(super) mode: Mode,
    pub(super) marked: bool,
    /// There for every host task.
    pub(super) point: Option<Point>,
    pub(super) waits: Waits,
    pub(super) work: Box<dyn Work>,
}

impl Lane {
    /// Has the stream until the list is empty. While it waits for another lane it takes no thread.
    pub(super) async fn work_off(self: Arc<Self>, mut stream: Stream) {
        loop {
            let held;
            (held, stream) = match self.next(stream) {
                Some(next) => next,
                None => return,
            };
            for wait in &held.waits {
                // Neither failure is ours to report: it comes back when this command is settled.
                let _ = Reach::issued(&wait.timeline, wait.seq).await;
                if !wait.timeline.runs_on(self.device().driver()) && wait.settled().await.is_err() {
                    wait.timeline.settle(wait.seq);
                }
            }
            worker::stop_if_exiting();
            self.issue(held, &mut stream);
        }
    }

    /// The next command. If there is none, hands the stream back to the submitters.
    fn next(self: &Arc<Self>, stream: Stream) -> Option<(Held, Stream)> {
        let mut gate = self.gate.lock();
        if let Some(held) = gate.held.pop_front() {
            return Some((held, stream));
        }
        gate.held.shrink_to(KEPT_CAPACITY);
        if gate.closed {
            drop(gate);
            self.retire(stream);
        } else {
            gate.stream = Some(stream);
        }
        None
    }

    fn issue(&self, held: Held, stream: &mut Stream) {
        let Held { seq, label, mode, marked, point, waits, mut work } = held;
        let (timeline, driver) = (self.timeline(), self.device().driver());
        let issue = Issue { lane: self, stream: stream.raw(), seq, label: &label };
        let outcome =
            driver.check().and_then(|()| issue.enqueue_waits(&waits)).and_then(|()| match mode {
                Mode::Native => issue.run(Scope::Native, stream, &mut *work),
                // A buffer would be left with contents that nobody chose, such as bad pivots.
                Mode::Transfer => {
                    issue.run(Scope::Native, stream, &mut *work).map_err(|e| driver.lose(e))
                }
                Mode::HostTask => issue.run_host_task(point.as_ref(), &waits, stream, &mut *work),
            });
        if let Err(error) = outcome {
            timeline.report(seq, error.in_command(&label));
        }
        // A closure that did not run may own anything of the program's.
        let scope = Scope::HostTask { timeline: timeline.id(), seq };
        let _ = scope.run(|| {
            drop(work);
            Ok(())
        });
        if mode == Mode::HostTask && driver.check().is_ok() {
            timeline.settle(seq);
        }
        timeline.set_issued(seq);
        self.mark(seq, marked, &waits);
    }
}

impl Issue<'_> {
    /// Unless the device is lost, the stream has run dry when this returns.
    fn run_host_task(
        &self,
        own: Option<&Point>,
        waits: &Waits,
        stream: &mut Stream,
        work: &mut dyn Work,
    ) -> Result<()> {
        let timeline = self.lane.timeline();
        if !waits.is_empty() || timeline.settled() < self.seq - 1 {
            self.synchronize()?;
            timeline.settle(self.seq - 1);
            waits.iter().for_each(|wait| wait.timeline.settle(wait.seq));
        }
        // Its inputs may be garbage, so it does not run. Its waiters get that first cause.
        if own.into_iter().chain(waits).any(|point| point.failure().is_some()) {
            return Ok(());
        }
        let scope = Scope::HostTask { timeline: timeline.id(), seq: self.seq };
        let outcome = self.run(scope, stream, work);
        outcome.and(self.synchronize())
    }
}
