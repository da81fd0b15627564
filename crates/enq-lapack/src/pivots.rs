//! Row exchanges that are valid from their creation, and the LU factorization that makes them.

use enq_blas::internal::Rules;
use enq_core::{AsView, AsViewMut, Buffer, Queue, Result, View, ViewMut};

use crate::Status;
use crate::validate::MAX_ORDER;

/// What [`getrf`](crate::getrf) gives besides the factors.
#[derive(Debug)]
#[must_use = "its status says whether the matrix was singular"]
pub struct Lu {
    pivots: Pivots,
    status: Status,
}

/// Row exchanges on a device, in LAPACK's form: row `i` is exchanged with row `p[i]`, for each `i`
/// in turn, with rows counted from 1.
///
/// Vendors' libraries trust these numbers as addresses, so safe code can only read them:
/// `q.download(&pivots)` gives them, and [`laswp`](crate::laswp) applies them to a matrix.
#[derive(Debug)]
pub struct Pivots {
    /// At all times, the element at `i` is within `i + 1..=rows`.
    exchanges: Buffer<i32>,
    rows: usize,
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

    /// Has `factor` enqueue a command that writes `count` pivots among `rows` rows, and `info`.
    pub(crate) fn produce(
        q: &Queue,
        rows: usize,
        count: usize,
        factor: impl FnOnce(ViewMut<'_, i32>, ViewMut<'_, i32>) -> Result<()>,
    ) -> Result<Self> {
        // Valid already, because behind a failure the factorization may never run.
        let mut exchanges = q.filled(count, rows as i32)?;
        let status = Status::of_lu(q, |info| factor(exchanges.view_mut(), info))?;
        Ok(Self { pivots: Pivots { exchanges, rows }, status })
    }
}

impl Pivots {
    /// Uploads exchanges for a matrix of `rows` rows.
    ///
    /// # Errors
    /// Unless each names its own row or a later one, as those of an LU factorization do.
    pub fn new(q: &Queue, exchanges: &[i32], rows: usize) -> Result<Self> {
        let rules = Rules("lapack::Pivots::new");
        if rows > MAX_ORDER {
            return Err(rules.broken("rows", format!("it is {rows}, and may not pass {MAX_ORDER}")));
        }
        if exchanges.len() > rows {
            let problem =
                format!("there are {}, and may be {rows}, one for each row", exchanges.len());
            return Err(rules.broken("exchanges", problem));
        }
        for (&other, row) in exchanges.iter().zip(1..=rows as i32) {
            if !(row..=rows as i32).contains(&other) {
                let problem =
                    format!("that of row {row} is {other}, and must be from {row} to {rows}");
                return Err(rules.broken("exchanges", problem));
            }
        }
        Ok(Self { exchanges: q.upload(exchanges)?, rows })
    }

    /// The number of exchanges.
    pub fn len(&self) -> usize {
        self.exchanges.len()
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

impl AsView<i32> for Pivots {
    fn view(&self) -> View<'_, i32> {
        self.exchanges.view()
    }
}
