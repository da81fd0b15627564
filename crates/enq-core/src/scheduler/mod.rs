//! The scheduler of one stream. It issues commands to the stream in order, and holds back those
//! that cannot be issued yet. An in-order queue has one scheduler, and an out-of-order queue five.

mod batch_report;
mod command;
mod erased_launch;
mod exit;
mod gather;
mod held;
mod host_launch;
mod issue;
mod kernel_scratch;
mod kernel_words;
mod launch;
mod plan_log;
mod pressure;
mod repeats;
mod run;
mod spare_boxes;
mod states;
mod stream;
mod submit;
mod transfer;
mod work;

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use enq_backend::{MemoryKind, RawStream};

use self::batch_report::BatchStats;
pub use self::batch_report::{BatchCause, BatchNote, BatchReport};
pub(crate) use self::command::{Command, Mode};
pub(crate) use self::erased_launch::{ErasedLaunch, Params};
pub(crate) use self::gather::{
    BatchOptions, BatchOwner, MAX_RUN_LENGTH, MIN_PREFIX_LENGTH, NewReplayer, Replayer,
};
pub(crate) use self::held::HeldCommand;
use self::held::RunPosition;
pub(crate) use self::host_launch::HostLaunch;
pub(crate) use self::issue::IssueContext;
pub(crate) use self::kernel_words::{BRANCHES, KernelMemory};
pub(crate) use self::launch::{
    Addresses, CommandNumber, KernelLaunch, KernelOrigin, Launch, LaunchDesc, LaunchFlags,
};
pub use self::plan_log::BatchStep;
use self::pressure::Staged;
pub use self::pressure::{HELD_COMMANDS, STAGED_BYTES};
use self::run::BorrowLog;
pub(crate) use self::run::{Borrow, Run};
use self::spare_boxes::SpareBoxes;
pub(crate) use self::states::{CreateState, StatePin, States};
pub(crate) use self::stream::{Scratch, Stream};
pub(crate) use self::submit::Request;
pub(crate) use self::transfer::{DenseTransfer, TransferSource, TransferTask};
pub(crate) use self::work::{DirectWork, NoWork, OnceTask, Replay, ReplayableCall, Task, Work};
use crate::failure::Failure;
use crate::label::Label;
use crate::sync::{AtomicBool, AtomicU64, Mutex, MutexGuard, Ordering};
use crate::timeline::{SyncPoint, Timeline};
use crate::trace::Tracer;
use crate::{Device, Event, Priority, Result, worker};

/// Issues commands to one stream.
///
/// Every submission writes to a scheduler, so it is aligned to share no cache line with another
/// thread's.
#[repr(align(128))]
pub(crate) struct Scheduler {
    device: Device,
    timeline: Arc<Timeline>,
    pub(crate) raw_stream: RawStream,
    /// Whether the stream was adopted from the program, and so may have work that enq did not
    /// submit.
    pub(crate) is_adopted: bool,
    state: Mutex<SubmitState>,
    staged: Mutex<Staged>,
    pub(crate) native_commands: AtomicU64,
    pub(crate) host_tasks: AtomicU64,
    pub(crate) batches: Mutex<BatchStats>,
    pub(crate) batch_options: BatchOptions,
    has_graphs: bool,
    /// The fewest work-items for which the CPU fuses commands. It is 0 on a GPU, and on an eager queue.
    pub(crate) fewest_fused_items: usize,
    /// Whether the replayer has ever wanted the first commands of a run early.
    expects_prefixes: AtomicBool,
    new_replayer: NewReplayer,
    pub(crate) tracer: OnceLock<Tracer>,
    /// The last command that failed after it may have enqueued some of its work.
    failed_midway: AtomicU64,
    /// The last held command that waited for the host or ran on it. The messages at the exit name
    /// it.
    current: Mutex<Option<(u64, Label)>>,
    /// Whether the queue has been dropped, and not by a panic.
    was_dropped_normally: AtomicBool,
}

/// What a scheduler's one lock guards.
///
/// Whoever has the [`Stream`] issues commands. While nothing is held it stays here, and each
/// submitter uses it under the lock. Otherwise one task or thread takes it out to issue the held
/// commands, so nothing can overtake them. While the stream is here, `held` has only the commands
/// of an open batch.
struct SubmitState {
    stream: Option<Stream>,
    /// The commands that have not been issued. They are consecutive, and end with the last one
    /// submitted.
    held: VecDeque<HeldCommand>,
    borrows: BorrowLog,
    /// An entry for each open batch.
    batch_owners: Vec<BatchOwner>,
    /// Held commands up to this number may be issued. Later ones belong to an open batch.
    released: u64,
    /// The length at which the open run is looked at: to ask for its prefix, to send that, or to end it.
    run_limit: u64,
    /// The lengths of the parts of a cut run that are still to be sent early, after the open one.
    early_parts: std::vec::IntoIter<usize>,
    /// Whether the last handle to the queue has been dropped.
    closed: bool,
}

type Locked<'a> = MutexGuard<'a, SubmitState>;

impl SubmitState {
    fn held_mut(&mut self, seq: u64) -> Option<&mut HeldCommand> {
        let index = seq.checked_sub(self.held.front()?.seq)?;
        self.held.get_mut(index as usize)
    }

    /// Makes command `seq` the last of its run, if it is held in one. That does not release it.
    fn end_run_at(&mut self, seq: u64) {
        if let Some(HeldCommand { position: position @ RunPosition::InRun, .. }) =
            self.held_mut(seq)
        {
            *position = RunPosition::EndsRun;
        }
    }
}

impl Scheduler {
    pub(crate) fn new(
        device: &Device,
        adopted: Option<Stream>,
        priority: Priority,
        batch_options: BatchOptions,
        new_replayer: NewReplayer,
    ) -> Result<Arc<Self>> {
        let stream = adopted.map_or_else(|| Stream::take_from_pool(device, priority), Ok)?;
        let has_graphs = device.info().graphs;
        let scheduler = Arc::new_cyclic(|scheduler: &Weak<Self>| Self {
            device: device.clone(),
            timeline: Timeline::of_stream(scheduler.clone(), device.driver().clone(), stream.raw()),
            raw_stream: stream.raw(),
            is_adopted: stream.is_adopted(),
            state: Mutex::new(SubmitState {
                stream: Some(stream),
                held: VecDeque::new(),
                borrows: BorrowLog::default(),
                batch_owners: Vec::new(),
                released: 0,
                run_limit: MAX_RUN_LENGTH,
                early_parts: Default::default(),
                closed: false,
            }),
            staged: Mutex::default(),
            native_commands: AtomicU64::new(0),
            host_tasks: AtomicU64::new(0),
            batches: Mutex::default(),
            batch_options,
            has_graphs,
            fewest_fused_items: if has_graphs || batch_options.is_eager {
                0
            } else {
                gather::MIN_ITEMS_TO_FUSE
            },
            expects_prefixes: AtomicBool::new(false),
            new_replayer,
            tracer: OnceLock::new(),
            failed_midway: AtomicU64::new(0),
            current: Mutex::default(),
            was_dropped_normally: AtomicBool::new(false),
        });
        scheduler.register();
        Ok(scheduler)
    }

    /// Makes the numbers of commands start after `seq`. Call it before the first command.
    pub(crate) fn start_after(&self, seq: u64) {
        self.state.lock().released = seq;
        self.timeline.set_submitted(seq);
        self.timeline.set_issued(seq);
        self.timeline.settle(seq);
    }

    /// Whether all submitted commands have finished. It asks the device.
    pub(crate) fn is_idle(&self) -> bool {
        let last = self.timeline.submitted();
        self.timeline.issued().max(self.timeline.settled()) >= last
            && self.timeline.poll(last).unwrap_or(false)
    }

    /// Whether the commands before `seq` are known to have finished, but for a few small uploads. It does not
    /// ask the device, so it is true only after the program has waited.
    pub(crate) fn is_known_idle_before(&self, seq: u64) -> bool {
        let unsettled = self.timeline.settled() + 1..seq;
        unsettled.is_empty() || self.are_small_uploads(unsettled)
    }

    #[inline]
    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    /// An event for the last command that has been submitted so far.
    pub(crate) fn tail(&self) -> Event {
        let timeline = self.timeline();
        let (epoch, last) = (timeline.epoch(), timeline.submitted());
        Event::new(SyncPoint::in_epoch(timeline, last, epoch))
    }

    /// Counts closures of the program or of operators, for the queue's statistics. Only the holder
    /// of the stream calls it, so a load and a store are enough.
    #[inline]
    pub(crate) fn count(&self, mode: Mode, closures: u64) {
        let counter = if mode == Mode::HostTask { &self.host_tasks } else { &self.native_commands };
        counter.store(counter.load(Ordering::Relaxed) + closures, Ordering::Relaxed);
    }

    /// Called when the last handle to the queue is dropped. The remaining commands still run.
    pub(crate) fn close(self: &Arc<Self>) {
        if worker::is_forked() {
            return std::mem::forget(self.clone());
        }
        self.was_dropped_normally.store(!std::thread::panicking(), Ordering::Release);
        if !cfg!(loom) && self.timeline.settled() < self.timeline.submitted() {
            crate::exit::run_before_library_teardown::<Self>();
        }
        self.close_batch(BatchOwner::Queue);
        let mut state = self.state.lock();
        state.closed = true;
        let stream = state.stream.take();
        drop(state);
        if let Some(stream) = stream {
            self.retire(stream);
        }
    }

    /// Gives the stream back to the device once its work has finished. Every command has been
    /// issued.
    fn retire(self: &Arc<Self>, stream: Stream) {
        let last = self.timeline.point(self.timeline.submitted());
        if matches!(self.timeline.poll(last.seq), Ok(true)) && !self.device.driver().is_lost() {
            return self.release_stream(stream);
        }
        let scheduler = self.clone();
        worker::spawn_future(async move {
            if last.settled().await.is_err() || scheduler.device.driver().is_lost() {
                // The device is lost. Settling anyway drops this timeline's references to other
                // timelines.
                stream.synchronize_ignoring_errors();
                scheduler.timeline.settle(last.seq);
            }
            scheduler.release_stream(stream);
        });
    }

    /// Returns the stream, once every command is settled. Pooled blocks keep the timeline alive, so
    /// the timeline and the blocks must let go of any failure, or it would never be reported.
    fn release_stream(&self, stream: Stream) {
        // Under loom the blocks are left alone, because the model would branch at each block of a
        // slab.
        if self.timeline.release_failure() && !cfg!(loom) {
            let device = self.device.clone();
            let kinds = [MemoryKind::Device, MemoryKind::Pinned];
            worker::destroy(move || {
                kinds.into_iter().for_each(|kind| device.pool(kind).forget_failures())
            });
        }
        stream.return_to_pool(&self.device);
    }

    /// Starts a new epoch if the current one has failed, and returns that failure.
    pub(crate) fn take_error(&self) -> Option<Failure> {
        self.timeline.known_failure()?;
        let mut state = self.state.lock();
        // A plan lets a member's failure stop later ones, so no run may span two epochs.
        state.end_run_at(self.timeline.submitted());
        self.timeline.take_error()
    }
}
