//! The queue that programs hold, with its events, batches and command groups. Its copies, fills,
//! host tasks and launches are in [`crate::command`].

mod barrier;
mod batch;
mod dot;
mod group;
mod observers;
mod options;
mod out_of_order;
mod provider;
mod ready;
mod submit;

use std::fmt;
use std::sync::Arc;

pub use self::group::CommandGroup;
use self::group::Group;
use self::observers::Observers;
pub use self::options::QueueOptions;
use self::out_of_order::StreamSet;
pub use self::provider::Provider;
pub(crate) use self::submit::with_accesses;
use crate::batch::new_replayer;
use crate::failure::Failure;
use crate::pool::Reuse;
use crate::scheduler::{BatchOwner, Scheduler, Stream};
use crate::scope::refuse_in_native;
use crate::sync::Ordering;
use crate::timeline::Timeline;
use crate::{Args, Device, Error, Path, Priority, Result};

/// A queue of commands for one device. They run in order, unless it is made
/// [out of order](QueueOptions::out_of_order). Clones are the same queue, for any thread.
///
/// Submitting never waits for earlier commands, except at [`HELD_COMMANDS`](crate::HELD_COMMANDS), at [`STAGED_BYTES`](crate::STAGED_BYTES)
/// and at the driver's own limit; and an allocation that does not fit waits for the commands of dropped
/// buffers. Dropping a queue does not wait either: its commands still run, and the process does not
/// end before they have.
///
/// # Errors
/// A bad argument fails at the call, with nothing enqueued. When a command fails later, device
/// commands behind it may still run, but every event, download and host task behind it gets the
/// first cause. The queue stays failed until [`take_error`](Self::take_error).
///
/// The elements that those commands should have written keep the cause, and fail any command of any
/// queue that may read them, until they are overwritten or [accepted](Self::accept). A failure that
/// the program never sees is [reported](crate::set_unseen_error_handler).
pub struct Queue {
    handle: Arc<Handle>,
    /// Set only inside [`Queue::submit`].
    group: Option<Arc<Group>>,
    provider: Provider,
}

/// What the clones of a queue share. A scheduler outlives it while it has work.
struct Handle {
    scheduler: Arc<Scheduler>,
    stream_set: Option<StreamSet>,
    observers: Observers,
    path: Path,
    priority: Priority,
    synchronous: bool,
}

/// Counts of what a queue has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueStats {
    /// Commands of all kinds that were submitted.
    pub commands: u64,
    /// Those that the runtime holds now, behind a host task or a user event, or in a batch.
    pub held: u64,
    /// The program's and operators' closures that have run, or been replayed, as native commands.
    pub native_commands: u64,
    /// The program's and operators' closures that have run as host tasks.
    pub host_tasks: u64,
}

impl Queue {
    /// A queue with the default options.
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_options(device, QueueOptions::new())
    }

    /// A queue with `options`. Fails if the device cannot honour one of them.
    pub fn with_options(device: &Device, options: QueueOptions) -> Result<Self> {
        Self::open(device, options, None)
    }

    /// Creates a queue. Its first scheduler takes the `adopted` stream, if there is one.
    pub(crate) fn open(
        device: &Device,
        options: QueueOptions,
        adopted: Option<Stream>,
    ) -> Result<Self> {
        let (path, priority, synchronous) = options.resolve(device.info())?;
        let adopted = std::cell::Cell::new(adopted);
        let new_scheduler = || {
            Scheduler::new(device, adopted.take(), priority, options.for_batches(), new_replayer)
        };
        let observers = Observers::new(!synchronous && !options.out_of_order);
        let mut handle = Handle {
            scheduler: new_scheduler()?,
            stream_set: None,
            observers,
            path,
            priority,
            synchronous,
        };
        if options.out_of_order {
            handle.stream_set = Some(StreamSet::new(&handle.scheduler, new_scheduler)?);
        }
        let queue = Self { handle: Arc::new(handle), group: None, provider: Provider::Enq };
        queue.attach_tracers()?;
        if path == Path::Batch && queue.batch_scheduler().gathers() {
            queue.batch_scheduler().open_batch(BatchOwner::Queue);
        }
        queue
            .schedulers()
            .iter()
            .for_each(|scheduler| scheduler.start_after(options.after_commands.into()));
        Ok(queue)
    }

    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        self.scheduler().device()
    }

    /// How operators submit their vendor calls to it.
    #[inline]
    pub fn path(&self) -> Path {
        self.handle.path
    }

    /// Its priority.
    pub fn priority(&self) -> Priority {
        self.handle.priority
    }

    /// Counts of what it has been given.
    pub fn stats(&self) -> QueueStats {
        let mut stats = QueueStats { commands: 0, held: 0, native_commands: 0, host_tasks: 0 };
        for (scheduler, timeline) in
            self.schedulers().iter().map(|scheduler| (scheduler, scheduler.timeline()))
        {
            let (issued, commands) =
                (timeline.issued().max(timeline.settled()), timeline.submitted());
            stats.commands += commands;
            stats.held += commands - issued;
            stats.native_commands += scheduler.native_commands.load(Ordering::Relaxed);
            stats.host_tasks += scheduler.host_tasks.load(Ordering::Relaxed);
        }
        stats
    }

    /// Blocks until the commands submitted so far are complete, and returns the first failure.
    pub fn wait(&self) -> Result<()> {
        refuse_in_native("waiting")?;
        self.event()?.wait()
    }

    /// If the queue is known to have failed, returns the first cause and makes it usable again.
    ///
    /// It does not wait, so call it after a wait has failed. The commands from the failed one up to
    /// now stay failed: their events keep the error, and so do the elements that they should have
    /// written. A lost device is returned every time, and inside a native closure the call returns
    /// an error of its own.
    pub fn take_error(&self) -> Option<Error> {
        if let Err(refusal) = refuse_in_native("taking an error") {
            return Some(refusal);
        }
        let timelines = || self.schedulers().iter().map(|scheduler| scheduler.timeline());
        let poll = |timeline: &Arc<Timeline>| {
            timeline.settle_reached().and_then(|()| timeline.poll(timeline.issued()))
        };
        let polled = timelines().map(poll).fold(Ok(true), Result::and);
        let taken = match &self.handle.stream_set {
            Some(stream_set) => stream_set.take_error(),
            None => self.scheduler().take_error().map(|failure| failure.mark_seen()),
        };
        taken.or(self.device().driver().check().and(polled).err())
    }

    /// Declares the elements of `args` to be good data, whatever became of the commands so far that
    /// should have written them. It submits nothing, and does not wait.
    ///
    /// A failed command leaves its elements with any values, and they fail their readers until a
    /// command [overwrites](crate::Overwritten) them. This is for a program that can use them as
    /// they are, or will rewrite them in a way that enq cannot tell.
    ///
    /// ```
    /// # fn example(q: &enq_core::Queue, x: &mut enq_core::Buffer<f32>) -> enq_core::Result<()> {
    /// if q.wait().is_err() {
    ///     q.take_error();
    ///     q.accept(&mut *x)?;
    /// }
    /// let whatever_there_is = q.download(x)?.wait()?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If an argument is not borrowed for writing.
    pub fn accept(&self, args: impl Args) -> Result<()> {
        crate::worker::refuse_if_forked()?;
        let mut are_written = true;
        args.for_each_access(&mut |access| are_written &= access.writes);
        if !are_written {
            let problem = "one is borrowed only for reading. Pass it with `&mut`";
            return Err(Error::invalid_argument("accept", "args", problem));
        }
        args.for_each_access(&mut |access| access.declare(self.timeline(), None));
        Ok(())
    }

    /// Returns the `outcome` of a call that writes `args` with several commands, some of which have
    /// been submitted. If it is an error, the elements of `args` are marked as failed with it.
    pub(crate) fn after_partial_write<R>(&self, args: &impl Args, outcome: Result<R>) -> Result<R> {
        outcome.inspect_err(|error| {
            let failure = Failure::seen(error);
            args.for_each_access(&mut |access| access.declare(self.timeline(), Some(&failure)));
        })
    }

    /// Which pooled blocks a new buffer of this queue may take, although earlier commands still use
    /// them.
    pub(crate) fn reuse(&self) -> Reuse<'_> {
        match self.batch_scheduler().timeline() {
            timeline if timeline.is_gathering() => Reuse::Batching(timeline),
            _ => Reuse::Submitting(self.timeline()),
        }
    }

    /// The only scheduler of an in-order queue. On an out-of-order queue, the one that joins the
    /// others for events.
    #[inline]
    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.handle.scheduler
    }

    #[inline]
    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        self.scheduler().timeline()
    }

    fn with_group(&self, group: Group) -> Self {
        Self { handle: self.handle.clone(), group: Some(Arc::new(group)), provider: self.provider }
    }

    /// Whether its commands wait for the events of a command group.
    fn is_grouped(&self) -> bool {
        self.group.as_ref().is_some_and(|group| !group.after.is_empty())
    }

    fn group_mut(&mut self) -> &mut Group {
        Arc::make_mut(self.group.get_or_insert_default())
    }
}

impl Clone for Queue {
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), group: None, provider: self.provider }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("id", &self.timeline().id())
            .field("device", &self.device().id())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.scheduler.close();
    }
}
