//! Row exchanges that are valid from their creation, and the LU factorization that makes them.

use enq_core::{AsView, AsViewMut, Buffer, Device, Error, Queue, Result, View};

use crate::Status;
use crate::routines::rules::MAX_ORDER;
use crate::step::Operand;

/// What [`getrf`](crate::getrf) gives besides the factors.
#[derive(Debug)]
#[must_use = "its status says whether the matrix was singular"]
pub struct Lu {
    pivots: Pivots,
    status: Status,
}

/// Row exchanges on a device, in LAPACK's form: row `i` is exchanged with row `p[i]`, for each `i`
/// in turn, with rows counted from 1. Those of a batch follow one another.
///
/// Vendors' libraries trust these numbers as addresses, so safe code can only read them:
/// `q.download(&pivots)` gives them, and [`laswp`](crate::laswp) applies them to a matrix.
#[derive(Debug)]
pub struct Pivots {
    /// At all times, each matrix's element at `i` is within `i + 1..=rows`.
    exchanges: Buffer<i32>,
    rows: usize,
    matrices: usize,
}

impl Lu {
    /// The row exchanges.
    pub fn pivots(&self) -> &Pivots {
        &self.pivots
    }

    /// Whether the matrix was singular.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Both parts, to keep apart.
    pub fn into_parts(self) -> (Pivots, Status) {
        (self.pivots, self.status)
    }

    pub(crate) fn new(pivots: Pivots, status: Status) -> Self {
        Self { pivots, status }
    }
}

impl Pivots {
    /// Uploads exchanges for a matrix of `rows` rows.
    ///
    /// # Errors
    /// Unless each names its own row or a later one, as those of an LU factorization do.
    pub fn new(q: &Queue, exchanges: &[i32], rows: usize) -> Result<Self> {
        Self::new_batch(q, exchanges, rows, 1)
    }

    /// Uploads equally many exchanges for each of `matrices`, and fails as [`new`](Self::new) does.
    pub fn new_batch(q: &Queue, exchanges: &[i32], rows: usize, matrices: usize) -> Result<Self> {
        let refuse =
            |name, problem: String| Err(Error::invalid_argument("lapack::Pivots", name, problem));
        if rows > MAX_ORDER {
            return refuse("rows", format!("it is {rows}, and may not pass {MAX_ORDER}"));
        }
        let (len, each) = (exchanges.len(), exchanges.len().checked_div(matrices).unwrap_or(0));
        if each > rows || each * matrices != len {
            let most = format!("equally many for each of {matrices} matrices, and at most {rows}");
            return refuse("exchanges", format!("there are {len}, and must be {most}"));
        }
        for (&other, row) in exchanges.iter().zip((1..=each as i32).cycle()) {
            if !(row..=rows as i32).contains(&other) {
                let problem =
                    format!("that of row {row} is {other}, and must be from {row} to {rows}");
                return refuse("exchanges", problem);
            }
        }
        Ok(Self { exchanges: q.upload(exchanges)?, rows, matrices })
    }

    /// Pivots for `getrf` to write. They are valid from the start, because after a failure of the queue
    /// the factorization may never run.
    pub(crate) fn valid(q: &Queue, rows: usize, each: usize, matrices: usize) -> Result<Self> {
        Ok(Self { exchanges: q.filled(each * matrices, rows as i32)?, rows, matrices })
    }

    /// The same with no command that fills them, which would take a sixth of the time for tiny matrices.
    ///
    /// # Safety
    /// - They are dropped unless a command that cannot be skipped writes valid ones first.
    pub(crate) unsafe fn uninit(
        q: &Queue,
        rows: usize,
        each: usize,
        matrices: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { exchanges: unsafe { q.uninit(each * matrices) }?, rows, matrices })
    }

    /// For the code of `getrf`, which alone is trusted to write them.
    pub(crate) fn for_getrf(&mut self) -> Operand<'_> {
        Operand::from(self.exchanges.view_mut()).shared_by(self.matrices)
    }

    pub(crate) fn device(&self) -> &Device {
        self.exchanges.device()
    }

    /// The number of matrices that they are for.
    pub fn batch_count(&self) -> usize {
        self.matrices
    }

    /// The number of exchanges for each matrix.
    pub fn len(&self) -> usize {
        self.exchanges.len().checked_div(self.matrices).unwrap_or(0)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.exchanges.is_empty()
    }

    /// The rows of the matrices that they apply to.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

// SAFETY: it always gives all of its buffer.
unsafe impl enq_core::view::Sealed for Pivots {}

impl AsView<i32> for Pivots {
    fn view(&self) -> View<'_, i32> {
        self.exchanges.view()
    }
}

impl AsRef<Pivots> for Pivots {
    fn as_ref(&self) -> &Pivots {
        self
    }
}

impl AsRef<Pivots> for Lu {
    fn as_ref(&self) -> &Pivots {
        &self.pivots
    }
}
