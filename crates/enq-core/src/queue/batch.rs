//! A queue's methods for batches.

use std::sync::Arc;

use super::Queue;
use crate::label::Label;
use crate::scheduler::{BatchOwner, Scheduler};
use crate::scope::{ThreadId, refuse_in_native};
use crate::{BatchCause, BatchReport, BoxError, Result};

impl Queue {
    /// Runs `commands` at once, on this thread, and launches what they submit as one device graph
    /// where that pays. Small commands then run several times faster.
    ///
    /// A batch only delays submission, so the results are those of the same calls without it. The
    /// closure runs every time, and may do anything: scalars, buffers, shapes and branches may
    /// change, and it may allocate, upload, download and wait. What has gathered, from any thread,
    /// is sent off when the closure returns, fails or panics, and as soon as anything needs it.
    /// Nested batches join. [`batch_report`](Self::batch_report) says what was captured, and why not.
    ///
    /// ```
    /// # use enq_core::prelude::*;
    /// # fn example(q: &Queue, x: &mut Buffer<f32>, y: &mut Buffer<f32>) -> enq_core::Result<()> {
    /// for _ in 0..1000 {
    ///     q.batch(|q| {
    ///         q.copy(x, y)?;
    ///         Ok(q.fill(x, 0.0)?)
    ///     })?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// Those of the closure. A bad argument still fails at its call, but a vendor's error comes too
    /// late for that, and fails the queue.
    #[track_caller]
    pub fn batch<R>(&self, commands: impl FnOnce(&Self) -> Result<R, BoxError>) -> Result<R> {
        let _open = self.open_batch()?;
        Ok(commands(self)?)
    }

    /// Sends off what a batch has gathered, without waiting for it. Any wait does that too, so this
    /// is only for a program that needs the device to start sooner.
    pub fn flush(&self) -> Result<()> {
        refuse_in_native("submitting")?;
        let timeline = self.batch_scheduler().timeline();
        timeline.flush_through(timeline.submitted());
        Ok(())
    }

    /// Blocks until the fused kernels that earlier batches have asked for are ready, or have failed
    /// to compile. The next batch then runs at its full speed.
    ///
    /// No batch waits for them by itself: it runs unfused meanwhile. So this is for the end of a
    /// warm-up, before a timing or a deadline. A batch asks when it is sent off, so one that is held
    /// behind a host task has not asked yet.
    pub fn wait_for_compilation(&self) -> Result<()> {
        refuse_in_native("waiting")?;
        let running = self.batch_scheduler().batches.lock().running_compilations();
        running.iter().for_each(|compilation| compilation.wait());
        Ok(())
    }

    /// What became of its batches, with the commands that split them or kept them out of graphs.
    pub fn batch_report(&self) -> BatchReport {
        self.batch_scheduler().batches.lock().report()
    }

    #[track_caller]
    fn open_batch(&self) -> Result<Option<OpenBatch<'_>>> {
        refuse_in_native("submitting")?;
        let scheduler = self.batch_scheduler();
        let place = std::panic::Location::caller();
        // Outside a batch, the commands of an out-of-order queue would each pay for a marker.
        let may_skip = !self.is_out_of_order() && !scheduler.timeline().is_gathering();
        let mut stats = scheduler.batches.lock();
        let cause = match scheduler.gathers() {
            true if !may_skip || stats.repeats.should_gather(place) => None,
            true => Some(BatchCause::NeverRepeats),
            false => Some(BatchCause::NoGraphs),
        };
        if let Some(cause) = cause {
            stats.note(&Label { what: "batch", at: Some(place), name: None }, cause);
            return Ok(None);
        }
        drop(stats);
        let owner = BatchOwner::Thread(ThreadId::current());
        scheduler.open_batch(owner);
        Ok(Some(OpenBatch { scheduler, owner }))
    }
}

struct OpenBatch<'q> {
    scheduler: &'q Arc<Scheduler>,
    owner: BatchOwner,
}

impl Drop for OpenBatch<'_> {
    fn drop(&mut self) {
        self.scheduler.close_batch(self.owner);
    }
}
