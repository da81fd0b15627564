//! The numerical outcome of a factorization, on its way to the host.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use enq_core::{
    AsViewMut, BoxError, Completion, Download, Error, Event, Queue, Result, ViewMut, bytemuck,
};

use crate::Scalar;

/// Whether a factorization succeeded. [`wait`](Self::wait) for it or `.await` it, as often as you
/// like, or drop it.
///
/// A bad matrix is reported here alone: the queue does not fail, and later commands run.
#[derive(Clone)]
#[must_use = "nothing else says whether the factorization succeeded"]
pub struct Status {
    event: Event,
    report: Arc<Mutex<Report>>,
}

/// Why a matrix could not be factored. [`Error::downcast_ref`] finds it in the error of a
/// [`Status`], which tells it from a failure of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NumericalError {
    /// `U` has a zero on its diagonal.
    Singular {
        /// The position of the first zero, counted from 1.
        pivot: usize,
    },
    /// A leading minor is not positive, or is NaN.
    NotPositiveDefinite {
        /// The order of the first such minor.
        minor: usize,
    },
}

#[allow(clippy::large_enum_variant, reason = "it is on the heap already")]
enum Report {
    /// Whatever else the routine reports, and last LAPACK's `info`.
    Travelling(Download<i32>, Decode),
    Arrived(Result<()>),
}

/// Reads a report whose `info` is not negative.
type Decode = fn(info: usize, rest: &[i32]) -> Option<NumericalError>;

impl Status {
    /// Blocks until the factorization is complete.
    ///
    /// # Errors
    /// A [`NumericalError`], or whatever [`Event::wait`] gives.
    pub fn wait(&self) -> Result<()> {
        self.event.wait()?;
        self.outcome()
    }

    /// Waits for at most `timeout`, and says whether [`wait`](Self::wait) would now return at once.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.event.wait_timeout(timeout)
    }

    /// Whether [`wait`](Self::wait) would return at once, with success or failure.
    pub fn is_complete(&self) -> bool {
        self.event.is_complete()
    }

    /// Has `factor` enqueue a command that writes the `info` of `getrf`.
    pub(crate) fn of_lu(
        q: &Queue,
        factor: impl FnOnce(ViewMut<'_, i32>) -> Result<()>,
    ) -> Result<Self> {
        let mut info = q.zeros(1)?;
        factor(info.view_mut())?;
        let decode = |pivot, _: &[i32]| (pivot > 0).then_some(NumericalError::Singular { pivot });
        Ok(Self::new(q.download(&info)?, decode))
    }

    /// Has `factor` enqueue a command that writes the `info` of `potrf`, and the first `checked`
    /// elements of the factor's diagonal: a library may overlook NaN, but cannot keep it off there.
    pub(crate) fn of_cholesky<T: Scalar>(
        q: &Queue,
        checked: usize,
        factor: impl FnOnce(ViewMut<'_, i32>, ViewMut<'_, T>) -> Result<()>,
    ) -> Result<Self> {
        let words = checked * size_of::<T>() / size_of::<i32>();
        let mut report = q.zeros(words + 1)?;
        let (diagonal, info) = report.split_at_mut(words)?;
        factor(info, diagonal.into_cast()?)?;
        Ok(Self::new(q.download(&report)?, |info, diagonal| {
            let elements = bytemuck::cast_slice(diagonal).chunks_exact(size_of::<T>());
            let mut elements = elements.map(bytemuck::pod_read_unaligned::<T>);
            let is_nan = |element: T| element.ne(&element);
            let minor = if info > 0 { info } else { elements.position(is_nan)? + 1 };
            Some(NumericalError::NotPositiveDefinite { minor })
        }))
    }

    fn new(download: Download<i32>, decode: Decode) -> Self {
        let event = download.event().clone();
        Self { event, report: Arc::new(Mutex::new(Report::Travelling(download, decode))) }
    }

    /// Only once the event has succeeded, so that nothing waits under the lock.
    fn outcome(&self) -> Result<()> {
        let mut report = self.report.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = match std::mem::replace(&mut *report, Report::Arrived(Ok(()))) {
            Report::Travelling(download, decode) => {
                download.wait().and_then(|words| read(&words, decode))
            }
            Report::Arrived(outcome) => outcome,
        };
        *report = Report::Arrived(outcome.clone());
        outcome
    }
}

fn read(report: &[i32], decode: Decode) -> Result<()> {
    let (&info, rest) = report.split_last().unwrap_or((&0, &[]));
    let refused = |_| Error::vendor("the factorization", info, "the library refused an argument");
    let failure = decode(info.try_into().map_err(refused)?, rest);
    failure.map_or(Ok(()), |failure| Err(BoxError::from(failure).into()))
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Status").field(&self.event).finish()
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
        StatusFuture { completion: (&self.event).into_future(), status: self }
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
        Poll::Ready(self.status.outcome())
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
        }
    }
}

impl std::error::Error for NumericalError {}
