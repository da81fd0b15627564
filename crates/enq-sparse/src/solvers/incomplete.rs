//! Incomplete factorizations with no fill: their factors have the structure of the matrix.

use std::sync::{Mutex, PoisonError};

use enq_core::{Buffer, Error, Queue, Result, View, ViewMut};
use enq_kit::Status;
use enq_kit::host::fallible;

use super::Operator;
use super::factors::{Factors, Failure, bad_pivot};
use super::number::{epsilon, narrow, reciprocal, widen};
use crate::{AsSparse, Diag, Op, Scalar, SparseView, Structure, Uplo, spsv};

/// Incomplete Cholesky, `A ≈ L·Lᴴ`, for a symmetric or Hermitian positive definite matrix.
///
/// Even such a matrix may give a pivot that is not positive. The factorization then starts again with
/// the diagonal times 1.001, 1.002, 1.004 and so on.
#[derive(Debug)]
pub struct Ic0<T: Scalar>(Triangles<T>);

/// Incomplete LU, `A ≈ L·U`, with no pivoting.
#[derive(Debug)]
pub struct Ilu0<T: Scalar>(Triangles<T>);

/// Two triangular factors in one structure.
#[derive(Debug)]
struct Triangles<T: Scalar> {
    factors: Factors<T>,
    /// The vector between the two substitutions.
    between: Mutex<Buffer<T>>,
}

/// A matrix on the host, and the position of each diagonal entry.
struct Rows<'a, T> {
    starts: &'a [u32],
    columns: &'a [u32],
    diagonal: &'a [u32],
    given: &'a [T],
}

impl<T: Scalar> Ic0<T> {
    /// Enqueues a host task that factors the lower triangle of `a`, with the values that it has now.
    ///
    /// # Errors
    /// If `a` is not square, or its structure lacks an entry on the diagonal.
    pub fn new(q: &Queue, a: &impl AsSparse<T>) -> Result<Self> {
        Triangles::new(q, "sparse::Ic0", a.as_sparse(), shifted_cholesky).map(Self)
    }

    /// Whether it could be factored. If not, a solve that uses this breaks down at once.
    pub fn status(&self) -> &Status {
        &self.0.factors.status
    }
}

impl<T: Scalar> Ilu0<T> {
    /// Enqueues a host task that factors `a`, with the values that it has now.
    ///
    /// # Errors
    /// If `a` is not square, or its structure lacks an entry on the diagonal.
    pub fn new(q: &Queue, a: &impl AsSparse<T>) -> Result<Self> {
        Triangles::new(q, "sparse::Ilu0", a.as_sparse(), lu).map(Self)
    }

    /// Whether no pivot was zero. If one was, a solve that uses this breaks down at once.
    pub fn status(&self) -> &Status {
        &self.0.factors.status
    }
}

impl<T: Scalar> Operator<T> for Ic0<T> {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        self.0.substitute(q, Diag::NonUnit, (Op::ConjTrans, Uplo::Lower), x, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        Some([self.0.factors.structure.rows(); 2])
    }
}

impl<T: Scalar> Operator<T> for Ilu0<T> {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        self.0.substitute(q, Diag::Unit, (Op::NoTrans, Uplo::Upper), x, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        Some([self.0.factors.structure.rows(); 2])
    }
}

impl<T: Scalar> Triangles<T> {
    fn new(
        q: &Queue,
        name: &'static str,
        a: SparseView<'_, T>,
        factor: fn(&Rows<'_, T>, &mut [T]) -> Result<(), Failure>,
    ) -> Result<Self> {
        let factors = Factors::enqueue(q, name, a, |structure| {
            let diagonal = diagonal_positions(name, structure)?;
            Ok((structure.entries(), move |a: &Structure, given: &[T], values: &mut [T]| {
                let (starts, columns) = (a.starts(), a.columns());
                factor(&Rows { starts, columns, diagonal: &diagonal, given }, values)
            }))
        })?;
        Ok(Self { between: Mutex::new(q.zeros(a.rows())?), factors })
    }

    /// Solves with the lower triangle, whose diagonal is `lower`, and then with `op` of the triangle `uplo`.
    fn substitute(
        &self,
        q: &Queue,
        lower: Diag,
        (op, uplo): (Op, Uplo),
        x: &View<'_, T>,
        y: &mut ViewMut<'_, T>,
    ) -> Result<()> {
        let both = self.factors.structure.with_values(&self.factors.values)?;
        let between = &mut *self.between.lock().unwrap_or_else(PoisonError::into_inner);
        spsv(q, Op::NoTrans, T::ONE, &both.triangular(Uplo::Lower, lower), x, between)?;
        spsv(q, op, T::ONE, &both.triangular(uplo, Diag::NonUnit), &*between, y)
    }
}

fn diagonal_positions(name: &str, a: &Structure) -> Result<Vec<u32>> {
    let mut positions = fallible::zeros(a.rows())?;
    for (row, (position, ends)) in positions.iter_mut().zip(a.starts().windows(2)).enumerate() {
        let Ok(at) = a.columns()[ends[0] as usize..ends[1] as usize].binary_search(&(row as u32))
        else {
            let problem = format!(
                "row {row}, counted from 0, has no entry on the diagonal. Reorder the rows, or store one there"
            );
            return Err(Error::invalid_argument(name, "a", problem));
        };
        *position = ends[0] + at as u32;
    }
    Ok(positions)
}

impl<T> Rows<'_, T> {
    /// The positions of a row's entries before its diagonal, of the diagonal, and after it.
    fn parts(&self, row: usize) -> (std::ops::Range<usize>, usize, std::ops::Range<usize>) {
        let middle = self.diagonal[row] as usize;
        (self.starts[row] as usize..middle, middle, middle + 1..self.starts[row + 1] as usize)
    }

    /// Calls `visit` with each two positions, one of each range, that have the same column. It goes
    /// through the shorter range and searches the longer, so that a dense row costs little.
    fn for_matches(
        &self,
        ranges: [std::ops::Range<usize>; 2],
        mut visit: impl FnMut(usize, usize),
    ) {
        let [first, second] = ranges;
        let is_swapped = first.len() > second.len();
        let (short, long) = if is_swapped { (second, first) } else { (first, second) };
        for at in short {
            if let Ok(found) = self.columns[long.clone()].binary_search(&self.columns[at]) {
                let found = long.start + found;
                if is_swapped { visit(found, at) } else { visit(at, found) }
            }
        }
    }
}

fn lu<T: Scalar>(a: &Rows<'_, T>, values: &mut [T]) -> Result<(), Failure> {
    values.copy_from_slice(a.given);
    let mut inverses = Vec::with_capacity(a.diagonal.len());
    for row in 0..a.diagonal.len() {
        let (before, middle, after) = a.parts(row);
        for at in before {
            let above = a.columns[at] as usize;
            let factor = values[at] * inverses[above];
            values[at] = factor;
            a.for_matches([at + 1..after.end, a.parts(above).2], |own, other| {
                values[own] = values[own] - factor * values[other];
            });
        }
        inverses.push(reciprocal(values[middle]).ok_or_else(|| bad_pivot(values[middle], row))?);
    }
    Ok(())
}

/// Manteuffel's method. It ends once the shift has made the matrix diagonally dominant, at the latest.
fn shifted_cholesky<T: Scalar>(a: &Rows<'_, T>, values: &mut [T]) -> Result<(), Failure> {
    let mut lower = a.starts.iter().zip(a.diagonal).flat_map(|(&start, &middle)| start..=middle);
    if !lower.all(|at| widen(a.given[at as usize]).is_finite()) {
        return Err(Failure::NotFinite);
    }
    if let Some(row) = a.diagonal.iter().position(|&at| widen(a.given[at as usize]).re <= 0.0) {
        return Err(Failure::NotPositive(row));
    }
    // In a positive definite matrix, no entry exceeds the geometric mean of its two diagonal ones.
    let longest = a.starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0);
    let mut shift = 0.0;
    loop {
        match cholesky(a, 1.0 + shift, values) {
            Err(_) if shift <= longest.into() => shift = f64::max(2.0 * shift, 1e-3),
            outcome => return outcome,
        }
    }
}

/// Factors the lower triangle, with its diagonal times `weight`.
fn cholesky<T: Scalar>(a: &Rows<'_, T>, weight: f64, values: &mut [T]) -> Result<(), Failure> {
    for row in 0..a.diagonal.len() {
        let (before, middle, _) = a.parts(row);
        let whole = weight * widen(a.given[middle]).re;
        let mut rest = whole;
        for at in before.clone() {
            let (earlier, pivot, _) = a.parts(a.columns[at] as usize);
            let mut sum = widen(a.given[at]);
            a.for_matches([before.start..at, earlier], |own, other| {
                sum -= widen(values[own]) * widen(values[other]).conj();
            });
            let element = sum / widen(values[pivot]).re;
            (values[at], rest) = (narrow(element), rest - element.norm_sqr());
        }
        if rest.is_nan() || rest <= 16.0 * epsilon::<T>() * whole {
            return Err(Failure::NotPositive(row));
        }
        values[middle] = narrow(rest.sqrt().into());
    }
    Ok(())
}
