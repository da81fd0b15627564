//! A timeline records how far a stream's commands have come, and which of them failed.
//!
//! Commands are numbered from 1. Each is *submitted*, then *issued* (it is on the stream, or it is
//! a host task that has ended), then *settled* (it has finished, and its outcome is known). A
//! timeline outlives its scheduler, because buffers and events refer to it.
//!
//! On a lost device a command may be settled while it still runs, because a wait for it could not
//! be enqueued. So code that destroys what a settled command used must first check that the device
//! is not lost.

mod drops;
mod epoch;
mod fault;
mod future;
mod held;
mod outcome;
mod point;
mod task_wait;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Instant;

use enq_backend::RawStream;

pub(crate) use drops::DroppedBuffer;
pub(crate) use epoch::Epoch;
pub(crate) use fault::{FAULT_RECORD_BYTES, FAULT_SLOTS, failure_rank};
pub use fault::{Fault, IndexLimit, IndexSite};
pub(crate) use future::TimelineFuture;
pub(crate) use point::SyncPoint;
pub(crate) use task_wait::TaskWait;

use crate::driver::{Driver, Marker, Object};
use crate::failure::Failure;
use crate::scope::ThreadId;
use crate::sync::{AtomicBool, AtomicU64, Mutex, Ordering, fence};
use crate::{Result, worker};
use future::Wakers;
use outcome::Outcomes;

/// Beyond this many pending markers, recording one also retires those that were reached.
const PENDING_MARKERS: usize = 8;

/// Every submission writes to a timeline, so it is aligned to share no cache line with another
/// thread's.
#[repr(align(128))]
pub(crate) struct Timeline {
    id: u64,
    /// `None` for a user event. The stream may be used only while a command is unsettled, because
    /// after that it may be given to another scheduler.
    stream: Option<(Arc<Driver>, RawStream)>,
    submitted: AtomicU64,
    issued: AtomicU64,
    settled: AtomicU64,
    /// The id of the epoch that new commands join. It changes only under the scheduler's lock.
    epoch_id: AtomicU64,
    /// Whether any future may be waiting for a command to be issued. While none is, the direct path
    /// does not lock `progress`.
    issue_awaited: AtomicBool,
    progress: Mutex<Progress>,
    /// Whether the scheduler has a batch open, so that a waiter may have to flush it.
    gathering: AtomicBool,
    drops: Mutex<Vec<DroppedBuffer>>,
    /// `None` for a user event.
    scheduler: Option<Weak<dyn Flush>>,
    /// The thread that created the timeline. For a user event, that is likely to be the one that
    /// completes it.
    creator: ThreadId,
}

/// The callback from a timeline to its scheduler, for a waiter whose command is in an open batch.
pub(crate) trait Flush: Send + Sync {
    /// Sends off the commands through `seq` that an open batch has gathered.
    fn flush_through(self: Arc<Self>, seq: u64);
}

struct Progress {
    /// The markers that are not known to be reached, in stream order, each with the last command
    /// before it.
    markers: VecDeque<RecordedMarker>,
    outcomes: Outcomes,
    wakers: Wakers,
}

/// A marker on the stream behind command `seq`.
#[derive(Clone)]
pub(crate) struct RecordedMarker {
    seq: u64,
    /// The marker is recorded once, before it is shared.
    marker: Arc<Marker>,
}

impl Timeline {
    pub(crate) fn of_stream(
        scheduler: Weak<dyn Flush>,
        driver: Arc<Driver>,
        stream: RawStream,
    ) -> Arc<Self> {
        driver.objects.add(Object::Timeline);
        Self::new(Some(scheduler), Some((driver, stream)), Epoch::after(0))
    }

    pub(crate) fn of_user_event() -> Arc<Self> {
        Self::new(None, None, Epoch::detached())
    }

    fn new(
        scheduler: Option<Weak<dyn Flush>>,
        stream: Option<(Arc<Driver>, RawStream)>,
        epoch: Arc<Epoch>,
    ) -> Arc<Self> {
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            stream,
            submitted: AtomicU64::new(0),
            issued: AtomicU64::new(0),
            settled: AtomicU64::new(0),
            epoch_id: AtomicU64::new(epoch.id()),
            issue_awaited: AtomicBool::new(false),
            progress: Mutex::new(Progress {
                markers: VecDeque::new(),
                outcomes: Outcomes::new(epoch),
                wakers: Wakers::default(),
            }),
            gathering: AtomicBool::new(false),
            drops: Mutex::default(),
            scheduler,
            creator: ThreadId::current(),
        })
    }

    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    #[inline]
    pub(crate) fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn issued(&self) -> u64 {
        self.issued.load(Ordering::Acquire)
    }

    pub(crate) fn settled(&self) -> u64 {
        self.settled.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn epoch_id(&self) -> u64 {
        self.epoch_id.load(Ordering::Acquire)
    }

    pub(crate) fn is_made_by_this_thread(&self) -> bool {
        self.creator == ThreadId::current()
    }

    /// Whether a stream of `driver` can wait for this timeline's markers.
    pub(crate) fn runs_on(&self, driver: &Arc<Driver>) -> bool {
        self.stream.as_ref().is_some_and(|(own, _)| Arc::ptr_eq(own, driver))
    }

    pub(crate) fn is_user_event(&self) -> bool {
        self.stream.is_none()
    }

    /// Why its device was lost, if it was.
    fn loss(&self) -> Option<&Failure> {
        self.stream.as_ref()?.0.loss()
    }

    fn check(&self) -> Result<()> {
        self.stream.as_ref().map_or(Ok(()), |(driver, _)| driver.check_quietly())
    }

    /// Marks the loss of the device as seen. Call this when the program is given the error of a
    /// wait.
    pub(crate) fn mark_loss_seen(&self) {
        self.loss().map(Failure::mark_seen);
    }

    #[inline]
    pub(crate) fn is_gathering(&self) -> bool {
        self.gathering.load(Ordering::Acquire)
    }

    /// Only the holder of the scheduler's lock calls this.
    pub(crate) fn set_gathering(&self, gathering: bool) {
        self.gathering.store(gathering, Ordering::Release);
    }

    /// Makes an open batch release command `seq`. This thread may then issue the command itself, so
    /// the caller must hold no lock, unless it is inside a native closure.
    pub(crate) fn flush_through(&self, seq: u64) {
        if self.is_gathering()
            && self.issued() < seq
            && let Some(scheduler) = self.scheduler.as_ref().and_then(Weak::upgrade)
        {
            scheduler.flush_through(seq);
        }
    }

    /// Only the holder of the scheduler's lock calls this, before the command can run.
    #[inline]
    pub(crate) fn set_submitted(&self, seq: u64) {
        self.submitted.store(seq, Ordering::Release);
    }

    #[inline]
    pub(crate) fn set_issued(self: &Arc<Self>, seq: u64) {
        self.issued.store(seq, Ordering::Release);
        // This pairs with the fence in `TimelineFuture::poll`: either we see the waiter's flag, or
        // the waiter sees the new number.
        fence(Ordering::SeqCst);
        if self.issue_awaited.load(Ordering::Relaxed) {
            self.wake_issue_waiters(seq);
        }
    }

    #[inline(never)]
    fn wake_issue_waiters(self: &Arc<Self>, seq: u64) {
        let mut progress = self.progress.lock();
        let waiters = progress.wakers.take_issued(seq);
        self.issue_awaited.store(progress.wakers.await_issue(), Ordering::Relaxed);
        drop(progress);
        if !waiters.is_empty() {
            // The marker is recorded now, because a later one would make the waiters wait for later
            // commands too. If it fails, they find that the device is lost.
            let _ = self.marker_after(seq);
            future::wake(waiters);
        }
    }

    /// A marker at or behind the issued command `seq`, recorded now if there is none. `None` if
    /// the command is settled.
    pub(crate) fn marker_after(self: &Arc<Self>, seq: u64) -> Result<Option<RecordedMarker>> {
        let Some((driver, stream)) = &self.stream else {
            return Ok(None);
        };
        let mut progress = self.progress.lock();
        if self.settled() >= seq {
            return Ok(None);
        }
        self.check()?;
        let markers = &mut progress.markers;
        if let Some(mark) = markers.get(markers.partition_point(|mark| mark.seq < seq)) {
            return Ok(Some(mark.clone()));
        }

        // The number is read before the marker is recorded, so the marker is behind at least that
        // command.
        let seq = self.issued();
        let marker = Marker::new(driver, false).map_err(|error| driver.lose(error))?;
        // SAFETY: no other thread has the marker. The stream still belongs to this timeline: it is
        // given up only after the last command has been settled, which takes the lock that we hold.
        unsafe { driver.backend().record(marker.raw(), *stream) }.map_err(|e| driver.lose(e))?;
        let mark = RecordedMarker { seq, marker: Arc::new(marker) };
        markers.push_back(mark.clone());
        let crowded = markers.len() > PENDING_MARKERS;
        drop(progress);
        if crowded {
            self.settle_reached()?;
        }
        Ok(Some(mark))
    }

    /// Settles the commands before each marker that the stream has reached. It records no new
    /// marker.
    pub(crate) fn settle_reached(self: &Arc<Self>) -> Result<()> {
        while let Some(mark) = self.oldest_marker() {
            if !mark.is_reached()? {
                break;
            }
            self.settle(mark.seq);
        }
        Ok(())
    }

    fn oldest_marker(&self) -> Option<RecordedMarker> {
        self.progress.lock().markers.front().cloned()
    }

    /// Whether command `seq` is settled, after asking the device. Fails if the device is lost.
    pub(crate) fn poll(self: &Arc<Self>, seq: u64) -> Result<bool> {
        if self.settled() >= seq {
            return Ok(true);
        }
        worker::refuse_if_forked()?;
        self.flush_through(seq);
        if self.issued() < seq {
            return self.check().map(|()| false);
        }
        if let Some(mark) = self.marker_after(seq)? {
            if !mark.is_reached()? {
                return Ok(false);
            }
            self.settle(mark.seq);
        }
        Ok(true)
    }

    /// Blocks until command `seq` is settled. Fails if the device is lost.
    pub(crate) fn wait(self: &Arc<Self>, seq: u64) -> Result<()> {
        if self.settled() >= seq {
            return Ok(());
        }
        self.flush_through(seq);
        if self.issued() < seq {
            self.wait_for_issue(seq, None)?;
        }
        if let Some(mark) = self.marker_after(seq)? {
            mark.wait()?;
            self.settle(mark.seq);
        }
        Ok(())
    }

    /// Blocks until command `seq` is issued, and says whether that was before `deadline`.
    pub(crate) fn wait_for_issue(
        self: &Arc<Self>,
        seq: u64,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let mut issued = TimelineFuture::issued(self, seq);
        let wait = std::future::poll_fn(|cx| match std::pin::Pin::new(&mut issued).poll(cx) {
            Poll::Pending => {
                self.check_can_issue(seq).map_or_else(|e| Poll::Ready(Err(e)), |()| Poll::Pending)
            }
            ready => ready,
        });
        worker::block_on(wait, deadline).transpose().map(|reached| reached.is_some())
    }

    /// Fails if command `seq` is held, and the end of the process has stopped the threads that would issue it.
    fn check_can_issue(&self, seq: u64) -> Result<()> {
        if worker::has_stopped() {
            self.flush_through(seq);
            if self.issued().max(self.settled()) < seq {
                return worker::refuse_if_stopped();
            }
        }
        Ok(())
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        self.stream.iter().for_each(|(driver, _)| driver.objects.remove(Object::Timeline));
    }
}

impl RecordedMarker {
    fn is_reached(&self) -> Result<bool> {
        let driver = self.marker.driver();
        // SAFETY: the marker is this driver's, and was recorded.
        unsafe { driver.backend().is_reached(self.marker.raw()) }.map_err(|e| driver.lose(e))
    }

    fn wait(&self) -> Result<()> {
        let driver = self.marker.driver();
        // SAFETY: the marker is this driver's, and was recorded.
        unsafe { driver.backend().wait(self.marker.raw()) }.map_err(|e| driver.lose(e))
    }

    /// Makes `stream` wait for the marker.
    ///
    /// # Safety
    /// - `stream` is a live stream of the marker's device.
    pub(crate) unsafe fn enqueue_wait(&self, stream: RawStream) -> Result<()> {
        let driver = self.marker.driver();
        // SAFETY: the caller's promise, and the marker was recorded.
        unsafe { driver.backend().enqueue_wait(stream, self.marker.raw()) }
            .map_err(|e| driver.lose(e))
    }
}
