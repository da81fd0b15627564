//! A sparse factorization, which faer makes in a host task.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use enq::bytemuck::{cast_slice, cast_slice_mut};
use enq::prelude::*;
use enq_faer_sparse::{self as faer, Analysis, Cost};
use enq_programs::dense::Value;
use enq_programs::sparse::{MAX_ENTRIES, Sparse};

use super::attempt::Number;
use super::method::{Failure, Method};

/// A matrix that has been ordered for a method. A complex one has become a real one of twice the order.
#[derive(Clone)]
pub(super) struct Ordered(Arc<Analysis>);

/// What a host task will find: the condition number if it was asked for, or why there is no solution.
pub(super) type Verdict = Arc<OnceLock<Result<Option<f64>, Failure>>>;

/// The real numbers in an element.
fn parts<T: Value>() -> usize {
    1 + usize::from(T::COMPLEX)
}

impl Ordered {
    pub(super) fn new<T: Value>(a: &Sparse<T>, method: Method) -> Result<Self, Failure> {
        if let Some(pivot) = obvious_bad_pivot(a, method) {
            return Err(Failure::BadPivot(pivot));
        }
        let parts = parts::<T>();
        if parts * a.rows().max(a.cols()).max(parts * a.values().len()) > MAX_ENTRIES {
            return Err(Failure::NoRoom(None));
        }
        // The element x + i·y becomes the block [x, −y; y, x].
        let real_row = |row: usize| {
            let entries = a.row(row / parts).flat_map(move |(col, z)| {
                let pair =
                    if row.is_multiple_of(parts) { [z.re(), -z.im()] } else { [z.im(), z.re()] };
                [(parts * col, pair[0]), (parts * col + 1, pair[1])]
            });
            entries.filter(|entry| entry.1 != 0.0)
        };
        let real = faer::Matrix::from_rows(parts * a.cols(), (0..parts * a.rows()).map(real_row));
        let method = match method {
            Method::Cholesky => faer::Method::Cholesky,
            Method::Lu => faer::Method::Lu,
            _ => faer::Method::Qr,
        };
        Ok(Self(Arc::new(Analysis::new(real, method).map_err(failure::<T>)?)))
    }

    pub(super) fn cost(&self) -> Cost {
        self.0.cost()
    }

    /// Enqueues the host task that factors A and solves for `x`.
    pub(super) fn enqueue<T: Number>(
        &self,
        q: &Queue,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        estimate: bool,
    ) -> enq::Result<Verdict> {
        let (analysis, verdict) = (self.0.clone(), Verdict::default());
        let for_task = verdict.clone();
        q.host_task((b, x), move |(b, x)| {
            let outcome = analysis.solve(cast_slice(b), cast_slice_mut(x), estimate);
            for_task.get_or_init(|| outcome.map_err(failure::<T>));
            Ok(())
        })?;
        Ok(verdict)
    }
}

fn failure<T: Value>(error: faer::Error) -> Failure {
    match error {
        faer::Error::BadPivot(pivot) => Failure::BadPivot(pivot / parts::<T>()),
        faer::Error::LostPivot(pivot) => Failure::LostPivot(pivot / parts::<T>()),
        faer::Error::TooLarge => Failure::NoRoom(None),
    }
}

/// A pivot that fails in any order: at an empty row or column that is not merely one of the longer
/// side, or for Cholesky, at a diagonal element that is not positive.
fn obvious_bad_pivot<T: Value>(a: &Sparse<T>, method: Method) -> Option<usize> {
    if method == Method::Cholesky {
        return (0..a.rows()).find(|&at| a.get(at, at).re() <= 0.0);
    }
    let mut is_used = vec![false; a.cols()];
    a.columns().iter().for_each(|&col| is_used[col as usize] = true);
    let col = is_used.iter().position(|is_used| !is_used).filter(|_| a.rows() >= a.cols());
    col.or((0..a.rows()).find(|&row| a.row(row).next().is_none()).filter(|_| a.rows() <= a.cols()))
}
