//! The numerical outcome of a routine, on its way to the host.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use enq_core::{
    AsView, BoxError, Buffer, Completion, Error, Event, PinnedBuffer, Queue, Result, op,
};

/// Whether a routine succeeded, for each of its matrices. [`wait`](Self::wait) for it or `.await`
/// it, as often as you like. A failure that is dropped unread is
/// [reported](enq_core::set_unseen_error_handler).
///
/// A bad matrix is reported here alone: the queue does not fail, and later commands run.
#[derive(Clone)]
#[must_use = "nothing else says whether the routine succeeded"]
pub struct Status(Arc<Shared>);

/// What the clones of a status share.
struct Shared {
    reported: Arc<Reported>,
    is_read: AtomicBool,
}

struct Reported {
    name: &'static str,
    /// Complete when `infos` has been written.
    event: Event,
    /// The code of each matrix, or the summary of each run of `details`.
    infos: PinnedBuffer<i32>,
    details: Option<Details>,
    decode: fn(i32) -> Option<NumericalError>,
}

/// The codes that [`Status::summarized`] leaves on the device.
struct Details {
    codes: Buffer<i32>,
    run: usize,
}

/// The bits of a summary that say which matrix of its run has failed.
const PLACE: i32 = 127;

/// What was wrong with a matrix. [`Error::downcast_ref`] finds it in the error of a [`Status`],
/// which tells it from a failure of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NumericalError {
    /// A triangular or block-diagonal factor has a zero on its diagonal.
    Singular {
        /// The position of the first zero that was met, counted from 1.
        pivot: usize,
    },
    /// A leading minor is not positive, or is not finite.
    NotPositiveDefinite {
        /// The order of the first such minor.
        minor: usize,
    },
    /// The eigenvalues or singular values were not found, as the matrix holds NaN or an infinity.
    NoConvergence,
    /// An input holds NaN or an infinity, or a factor or the result has overflowed.
    NotFinite,
    /// The columns of a least-squares problem, or the rows of a wide one, depend on each other to
    /// working precision.
    RankDeficient,
}

impl Status {
    /// For an operator: the status of the routine `name`, all of whose commands are on `q` by now.
    ///
    /// Those commands write a code for each matrix into `infos`, which kernels can do directly. A code of
    /// 0 is success. `decode` gives the meaning of any other, or `None` for one by which a vendor's
    /// library has refused an argument.
    pub fn new(
        q: &Queue,
        name: &'static str,
        infos: PinnedBuffer<i32>,
        decode: fn(i32) -> Option<NumericalError>,
    ) -> Result<Self> {
        Ok(Self::of(Reported { name, event: q.event()?, infos, details: None, decode }))
    }

    /// The same for so many matrices that the host would take longer to clear and to search their codes
    /// than the device takes for its work.
    ///
    /// Each `run` consecutive matrices, at most 128, share one of the `summaries`, which start as zeros. If any
    /// of them fails, the commands write the `codes` of the whole run, and the summary
    /// `code.rotate_left(8) | place` of the first that has. Bits 24 to 30 of a code must be 0. The codes of other
    /// runs are never read.
    pub fn summarized(
        q: &Queue,
        name: &'static str,
        summaries: PinnedBuffer<i32>,
        (codes, run): (Buffer<i32>, usize),
        decode: fn(i32) -> Option<NumericalError>,
    ) -> Result<Self> {
        if !(1..=PLACE as usize + 1).contains(&run) || summaries.len() != codes.len().div_ceil(run)
        {
            let problem = "there must be one for each run of 1 to 128 codes";
            return Err(Error::invalid_argument("Status::summarized", "summaries", problem));
        }
        let details = Some(Details { codes, run });
        Ok(Self::of(Reported { name, event: q.event()?, infos: summaries, details, decode }))
    }

    fn of(reported: Reported) -> Self {
        Self(Arc::new(Shared { reported: Arc::new(reported), is_read: AtomicBool::new(false) }))
    }

    /// Blocks until the outcome is known.
    ///
    /// # Errors
    /// The [`NumericalError`] of the first matrix that has one, or whatever [`Event::wait`] gives.
    pub fn wait(&self) -> Result<()> {
        self.event().wait()?;
        self.read().first_failure()
    }

    /// Blocks until the outcome is known, and gives that of each matrix of a batch.
    ///
    /// # Errors
    /// Whatever [`Event::wait`] gives.
    pub fn wait_each(&self) -> Result<Vec<Result<(), NumericalError>>> {
        self.event().wait()?;
        let reported = self.read();
        let infos = reported.infos.read()?;
        let fetched = reported.details.as_ref().map(|details| details.fetch(infos)).transpose()?;
        fetched.as_deref().unwrap_or(infos).iter().map(|&info| reported.decode(info)).collect()
    }

    /// Waits for at most `timeout`, and says whether [`wait`](Self::wait) would now return at once.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.event().wait_timeout(timeout)
    }

    /// Whether [`wait`](Self::wait) would return at once, with success or failure.
    pub fn is_complete(&self) -> bool {
        self.event().is_complete()
    }

    fn event(&self) -> &Event {
        &self.0.reported.event
    }

    /// The outcome, which from now on counts as read.
    fn read(&self) -> &Reported {
        self.0.is_read.store(true, Ordering::Relaxed);
        &self.0.reported
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !*self.is_read.get_mut() {
            let reported = self.reported.clone();
            op::check_unread(&self.reported.event, move || {
                reported.first_failure().map_err(|error| error.in_command(reported.name))
            });
        }
    }
}

impl Reported {
    /// Call it only once the event has succeeded.
    fn first_failure(&self) -> Result<()> {
        let infos = self.infos.read()?;
        // A search with no early exit is vectorised, and mostly there is nothing to find.
        let has_failure = infos.iter().fold(0, |bits, info| bits | info) != 0;
        let first = has_failure.then(|| infos.iter().position(|&info| info != 0)).flatten();
        let Some((at, info)) = first.map(|at| (at, infos[at])) else { return Ok(()) };
        let (index, code, count) = match &self.details {
            Some(Details { codes, run }) => {
                (at * run + (info & PLACE) as usize, (info & !PLACE).rotate_right(8), codes.len())
            }
            None => (at, info, infos.len()),
        };
        self.decode(code)?.map_err(|failure| {
            let error = Error::from(BoxError::from(failure));
            match count {
                1 => error,
                _ => error.in_command(format_args!("item {index} of {}", self.name)),
            }
        })
    }

    fn decode(&self, info: i32) -> Result<Result<(), NumericalError>> {
        if info == 0 {
            return Ok(Ok(()));
        }
        let refused = || Error::vendor(self.name, info, "the library refused an argument");
        (self.decode)(info).map(Err).ok_or_else(refused)
    }
}

impl Details {
    /// The code of each matrix. Call it only once the commands that write them have succeeded.
    fn fetch(&self, summaries: &[i32]) -> Result<Vec<i32>> {
        let mut codes = enq_core::fallible::zeros(self.codes.len())?;
        if summaries.iter().all(|&summary| summary == 0) {
            return Ok(codes);
        }
        // On the routine's own queue, a download would wait for all that was submitted since.
        let q = Queue::new(self.codes.device())?;
        let (mut start, mut downloads) = (0, Vec::new());
        for alike in summaries.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
            let end = codes.len().min(start + alike.len() * self.run);
            if alike[0] != 0 {
                downloads
                    .push((start..end, q.download(&self.codes.view().into_slice(start..end)?)?));
            }
            start = end;
        }
        for (range, download) in downloads {
            codes[range].copy_from_slice(&download.wait()?);
        }
        Ok(codes)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Status").field(self.event()).finish()
    }
}

/// The future of a [`Status`]. It works on any executor, and can be dropped at any time.
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct StatusFuture {
    completion: Completion,
    status: Status,
}

impl IntoFuture for Status {
    type Output = Result<()>;
    type IntoFuture = StatusFuture;

    fn into_future(self) -> StatusFuture {
        StatusFuture { completion: self.event().into_future(), status: self }
    }
}

impl IntoFuture for &Status {
    type Output = Result<()>;
    type IntoFuture = StatusFuture;

    fn into_future(self) -> StatusFuture {
        self.clone().into_future()
    }
}

impl Future for StatusFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(Pin::new(&mut self.completion).poll(cx))?;
        Poll::Ready(self.status.read().first_failure())
    }
}

impl fmt::Display for NumericalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Singular { pivot } => write!(f, "the matrix is singular: pivot {pivot} is zero"),
            Self::NotPositiveDefinite { minor } => write!(
                f,
                "the matrix is not positive definite: its leading minor of order {minor} is not \
                 positive"
            ),
            Self::NoConvergence => {
                f.write_str("the iteration did not converge. Check the matrix for NaN and infinity")
            }
            Self::NotFinite => f.write_str(
                "a factor or the result is not finite. Check the input for NaN and infinity, and \
                 scale it if its elements are very large or very small",
            ),
            Self::RankDeficient => f.write_str(
                "the matrix is rank-deficient to working precision, so the solution is not \
                 determined. Drop the columns that depend on others, or use `svd`",
            ),
        }
    }
}

impl std::error::Error for NumericalError {}
