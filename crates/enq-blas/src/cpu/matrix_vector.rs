//! The product of a vector and a matrix of any storage, which is read once and along its lines.
//!
//! A matrix that stands for its conjugate is used as it is stored, on conjugated vectors.

use std::borrow::Cow;
use std::ops::Range;

use enq_core::Result;
use enq_kit::host::fallible;

use super::combine::{accumulated, times};
use super::matrix::{Field, Matrix};
use super::pool::Parts;
use super::simd::{Pass, Stored};
use crate::problem::Operation;

/// The lines that are read together. A core needs several streams to get its share of memory.
const STREAMS: usize = 4;
/// The elements of each line that are converted from a narrow type at once.
const CONVERTED: usize = 512;

/// The fewest bytes of each column that a part takes, if the parts divide the rows.
const LEAST_STRIP: usize = if cfg!(debug_assertions) { 256 } else { 4096 };

/// The elements of a vector as `T`, conjugated if `conj`. They are copied only if they must be.
pub(super) fn gather<'a, T: Field, S: Stored<T>>(
    x: Matrix<'a, S>,
    conj: bool,
) -> Result<Cow<'a, [T]>> {
    let conj = x.conj != (conj && T::IS_COMPLEX);
    match x.line(0) {
        Some((_, values)) if S::TYPE == T::TYPE && !conj => Ok(S::widened(values, &mut []).into()),
        _ => {
            Ok(fallible::collect((0..x.rows).map(|i| x.at(i, 0).get().load().conj_if(conj)))?
                .into())
        }
    }
}

/// `y ← alpha·a·x + beta·y`, where `x` may be `y`. The `operation` says what `a` stands for: `Hemv` for a Hermitian
/// matrix, `Trmv` for a triangle, and any other for just what is stored.
pub(super) fn multiply<T: Field, S: Stored<T>, O: Stored<T>>(
    operation: Operation,
    [alpha, beta]: [T; 2],
    [a, x]: [Matrix<'_, S>; 2],
    y: Matrix<'_, O>,
) -> Result<()> {
    let (shares, conj) = shares(operation, a, x)?;
    let len = shares.iter().map(|share| share.sums.len()).sum::<usize>();
    let parts = Parts::new(len * 4 * size_of::<T>(), y.rows.div_ceil(64));
    parts.for_each(&|part| {
        let (rows, mut room) = (parts.range(part, y.rows), [T::ZERO; 64]);
        for first in rows.clone().step_by(room.len()) {
            let block = first..rows.end.min(first + room.len());
            room.fill(T::ZERO);
            for share in &shares {
                let both = common(&block, &(share.first..share.first + share.sums.len()));
                let sums = share.sums.iter().skip(both.start - share.first).take(both.len());
                room.iter_mut()
                    .skip(both.start - first)
                    .zip(sums)
                    .for_each(|(to, &sum)| *to = *to + sum);
            }
            let y = y.strided();
            for (i, sum) in block.zip(room) {
                // SAFETY: it is one of the rows of `y`, and only this part has it.
                let cell = unsafe { y.at(i, 0) };
                cell.set(O::store(accumulated(
                    times(alpha, sum.conj_if(conj)),
                    beta,
                    cell.get().load(),
                )));
            }
        }
    });
    Ok(())
}

/// What one part adds to the rows of the product from `first` on.
struct Share<T> {
    first: usize,
    sums: Vec<T>,
}

/// The shares of `a·x`, and whether their sum must be conjugated.
fn shares<T: Field, S: Stored<T>>(
    operation: Operation,
    a: Matrix<'_, S>,
    x: Matrix<'_, S>,
) -> Result<(Vec<Share<T>>, bool)> {
    // The transpose of a Hermitian matrix is its conjugate.
    let conj = a.conj != (operation == Operation::Hemv && a.row_major);
    let (x, stored) = (gather::<T, S>(x, conj)?, a.t_if(a.row_major));
    let has_diagonal = matches!(operation, Operation::Hemv | Operation::Trmv);
    let parts = Parts::new(stored.stored_bytes() + 32 * stored.cols, stored.rows.max(stored.cols));
    // A part that has some of each line needs no sums but its own, or only a few.
    let splits_lines = stored.is_full()
        && (stored.cols < 2 * STREAMS * parts.count
            || (!a.row_major && stored.rows * size_of::<S>() >= LEAST_STRIP * parts.count));
    let share = |part| {
        let (rows, cols) = match splits_lines {
            true => (parts.range(part, stored.rows), 0..stored.cols),
            false => (0..stored.rows, stored.share_of_columns(parts, part)),
        };
        let block = Block { stored, rows, cols, x: &x, has_diagonal };
        match operation {
            Operation::Hemv => block.share::<true, true>(),
            _ if a.row_major => block.share::<false, true>(),
            _ => block.share::<true, false>(),
        }
    };
    Ok((parts.map(&share).into_iter().collect::<Result<_>>()?, conj))
}

/// Some rows and columns of a column-major matrix.
struct Block<'a, T, S> {
    stored: Matrix<'a, S>,
    rows: Range<usize>,
    cols: Range<usize>,
    x: &'a [T],
    /// Whether the diagonal is apart: real, or perhaps not stored.
    has_diagonal: bool,
}

impl<T: Field, S: Stored<T>> Block<'_, T, S> {
    /// Multiplies by the block if it `ADDS`, by its transpose if it `DOTS`, and by the Hermitian matrix if both.
    fn share<const ADDS: bool, const DOTS: bool>(&self) -> Result<Share<T>> {
        let Self { stored, cols, .. } = self;
        let ends = [cols.start, cols.end.saturating_sub(1)].map(|j| stored.rows_of(j));
        let rows =
            if ADDS { common(&self.rows, &(ends[0].start..ends[1].end)) } else { cols.clone() };
        let mut share = Share { first: rows.start, sums: fallible::zeros(rows.len())? };
        let mut room = fallible::zeros(if S::TYPE == T::TYPE {
            0
        } else {
            STREAMS * CONVERTED.min(stored.rows)
        })?;
        for first in cols.clone().step_by(STREAMS) {
            let count = STREAMS.min(cols.end - first);
            let lines: [_; STREAMS] = std::array::from_fn(|k| self.line(first + k.min(count - 1)));
            let mut shared = common(&lines[0].0, &lines[STREAMS - 1].0);
            if count < STREAMS || shared.is_empty() {
                shared = 0..0;
            } else {
                let columns = lines
                    .each_ref()
                    .map(|(rows, line)| &line[shared.start - rows.start..][..shared.len()]);
                self.pass::<STREAMS, ADDS, DOTS>(
                    (shared.start, first),
                    columns,
                    &mut share,
                    &mut room,
                );
            }
            for (j, (rows, line)) in (first..first + count).zip(&lines) {
                let [before, after] = [shared.start, shared.end]
                    .map(|row| row.clamp(rows.start, rows.end) - rows.start);
                for fringe in
                    [0..before, after..line.len()].into_iter().filter(|fringe| !fringe.is_empty())
                {
                    self.pass::<1, ADDS, DOTS>(
                        (rows.start + fringe.start, j),
                        [&line[fringe]],
                        &mut share,
                        &mut room,
                    );
                }
                if let Some((rows, line)) = stored.line(j).filter(|_| self.has_diagonal) {
                    let diagonal = line[j - rows.start].load();
                    let diagonal = if ADDS && DOTS { diagonal.real_part() } else { diagonal };
                    let sum = &mut share.sums[j - share.first];
                    *sum = *sum + if stored.unit { self.x[j] } else { diagonal * self.x[j] };
                }
            }
        }
        Ok(share)
    }

    /// The block's rows of column `j`, less a diagonal that is apart, and their elements.
    #[inline]
    fn line(&self, j: usize) -> (Range<usize>, &[S]) {
        let (all, line) = self.stored.line(j).unwrap_or_default();
        let rows = match self.has_diagonal {
            true if self.stored.above == 0 => j + 1..all.end,
            true => all.start..j,
            false => common(&all, &self.rows),
        };
        (rows.clone(), line.get(rows.start - all.start..rows.end - all.start).unwrap_or_default())
    }

    /// Takes `K` columns whose first element is at `(row, col)`.
    #[inline]
    fn pass<const K: usize, const ADDS: bool, const DOTS: bool>(
        &self,
        (row, col): (usize, usize),
        columns: [&[S]; K],
        share: &mut Share<T>,
        room: &mut [T],
    ) {
        let (len, each) = (columns[0].len(), room.len() / STREAMS);
        let factors = std::array::from_fn(|k| if ADDS { self.x[col + k] } else { T::ZERO });
        let mut done = 0;
        while done < len {
            let count = if S::TYPE == T::TYPE { len } else { each.min(len - done) };
            let (mut wide, mut rest) = ([&[][..]; K], &mut *room);
            for k in 0..K {
                let own;
                (own, rest) = rest.split_at_mut(each);
                wide[k] = S::widened(&columns[k][done..][..count], own);
            }
            let sums =
                if ADDS { &mut share.sums[row + done - share.first..][..count] } else { &mut [] };
            let x = if DOTS { &self.x[row + done..][..count] } else { &[] };
            let dots = Pass::<T, K, ADDS, DOTS> { columns: wide, factors, sums, x }.run();
            for (k, dot) in dots.into_iter().enumerate().filter(|_| DOTS) {
                let sum = &mut share.sums[col + k - share.first];
                *sum = *sum + dot;
            }
            done += count;
        }
    }
}

/// What both have. If that is nothing, it is an empty range that starts before neither.
#[inline]
fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}
