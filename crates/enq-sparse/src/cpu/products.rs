//! Products with a vector and with a dense matrix.

use std::ops::Range;

use enq_core::op::{self, Call, Host};
use enq_core::view::{RawScalar, RawView, RawViewMut, Read, Span, Write};
use enq_core::{Queue, Result, Value};
use enq_kit::host::{inlined, vectorized};

use super::{Elements, TASK, on_cores_for, share_rows, value_at};
use crate::analysis::Part;
use crate::field::Field;
use crate::formulas::{conjugate_if, updated};
use crate::problem::{Dense, Product, Strides};

/// A row of more entries than this is summed in halves, which other cores may take.
const LONG_ROW: usize = 2 * TASK;

type Arguments<T> = (
    [RawView<u32>; 3],
    (RawView<T>, u32),
    [RawScalar<T>; 2],
    (RawView<T>, Value<Strides>, bool),
    (RawViewMut<T>, Value<Strides>, usize),
);

pub(crate) fn multiply<'a, T: Field, S>(q: &Queue, product: Product<'a, T, S>) -> Result<()>
where
    Span<'a, T, S, Read>: Into<Dense<'a, T, Read>>,
    Span<'a, T, S, Write>: Into<Dense<'a, T, Write>>,
{
    let Product { name, alpha, a, b, conjugates_b, beta, c } = product;
    let (b, c): (Dense<_, _>, Dense<_, _>) = (b.into(), c.into());
    let call = Call::<Host, Arguments<T>>::new(name, |cx| {
        let (.., (b, Value(b_strides), conjugates_b), (c, Value(c_strides), cols)) = cx.args();
        Ok(cx.enqueue(
            move |([starts, columns, places], (values, reading), [alpha, beta], ..)| {
                let b = Elements { first: b.as_ptr().cast_mut(), strides: b_strides };
                let c = Elements { first: c.as_mut_ptr(), strides: c_strides };
                let job = Job {
                    starts,
                    columns,
                    places,
                    values,
                    reading,
                    alpha,
                    beta,
                    b,
                    conjugates_b,
                    c,
                    cols,
                    is_shared: false,
                };
                let rows = 0..starts.len() - 1;
                let work = (rows.end + columns.len()).saturating_mul(cols);
                on_cores_for(work, |is_shared| match job.on_pool(is_shared) {
                    job if is_shared => share_rows(starts, rows, cols, &|rows| job.run(rows)),
                    job => job.run(rows),
                });
                Ok(())
            },
        )?)
    });
    let arguments = (
        [Part::Starts, Part::Columns, Part::Places].map(|part| a.indices.table.part(part)),
        (a.values, a.reading),
        [alpha, beta],
        (b.first, Value(b.strides), conjugates_b),
        (c.first, Value(c.strides), c.cols),
    );
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe { op::submit(q, call.self_contained(), arguments) }
}

/// A product whose sizes agree, over indices that have been checked.
#[derive(Clone, Copy)]
struct Job<'a, T> {
    starts: &'a [u32],
    columns: &'a [u32],
    /// Empty if the entries are the stored ones.
    places: &'a [u32],
    values: &'a [T],
    reading: u32,
    alpha: T,
    beta: T,
    b: Elements<T>,
    conjugates_b: bool,
    c: Elements<T>,
    cols: usize,
    /// Whether it runs on the compute pool.
    is_shared: bool,
}

impl<T: Field> Job<'_, T> {
    fn on_pool(&self, is_shared: bool) -> Self {
        Self { is_shared, ..*self }
    }

    /// Computes these rows of `c`, which no other thread has.
    fn run(&self, rows: Range<usize>) {
        /// The rows that go through all columns before the next do, so that their entries stay in the cache.
        const BAND: usize = 256;
        let Strides { down, across } = self.b.strides;
        if self.cols == 1 {
            return match (self.places.is_empty(), down == 1 && !self.conjugates_b) {
                (true, true) => self.tile::<1, true, true>(rows, 0),
                (true, false) => self.tile::<1, true, false>(rows, 0),
                (false, _) => self.tile::<1, false, false>(rows, 0),
            };
        }
        for first in rows.clone().step_by(BAND) {
            let mut col = 0;
            while col < self.cols {
                let (band, left) = (first..rows.end.min(first + BAND), self.cols - col);
                let (tile, width): (fn(&Self, _, _), _) = match left {
                    16.. if across == 1 && !self.conjugates_b => {
                        (Self::tile::<16, false, true>, 16)
                    }
                    4.. => (Self::tile::<4, false, false>, 4),
                    _ => (Self::tile::<1, false, false>, 1),
                };
                tile(self, band, col);
                col += width;
            }
        }
    }

    /// Computes `N` columns of `rows`, from `col` on.
    ///
    /// With `DIRECT` there are no places. With `PLAIN`, `b` is not conjugated, and is dense along its rows, or
    /// down its column if `N` is 1.
    #[inline(never)]
    fn tile<const N: usize, const DIRECT: bool, const PLAIN: bool>(
        &self,
        rows: Range<usize>,
        col: usize,
    ) {
        // The vector instructions that gather are slower than single loads.
        if N > 1 && PLAIN {
            vectorized(
                #[inline(always)]
                || self.each_row::<N, DIRECT, PLAIN>(rows, col),
            );
        } else {
            self.each_row::<N, DIRECT, PLAIN>(rows, col);
        }
    }

    #[inline(always)]
    fn each_row<const N: usize, const DIRECT: bool, const PLAIN: bool>(
        &self,
        rows: Range<usize>,
        col: usize,
    ) {
        // The fields of a copy can stay in registers while `c` is written.
        let job = *self;
        // This is most calls, and it is worth a loop with no tests of the factors.
        let only_scales =
            DIRECT && PLAIN && !T::IS_COMPLEX && job.beta == T::ZERO && job.alpha != T::ZERO;
        if only_scales {
            job.store_rows::<N, DIRECT, PLAIN>(self, rows, col, |sum, _| job.alpha * sum);
        } else {
            job.store_rows::<N, DIRECT, PLAIN>(
                self,
                rows,
                col,
                #[inline(always)]
                |sum, old| inlined!(updated(job.alpha, sum, job.beta, old)),
            );
        }
    }

    /// `original` is the same job, at an address that calls may be given.
    #[inline(always)]
    fn store_rows<const N: usize, const DIRECT: bool, const PLAIN: bool>(
        &self,
        original: &Self,
        rows: Range<usize>,
        col: usize,
        update: impl Fn(T, T) -> T,
    ) {
        let mut start = self.starts[rows.start] as usize;
        for (&end, row) in self.starts[rows.start + 1..=rows.end].iter().zip(rows) {
            let entries = std::mem::replace(&mut start, end as usize)..end as usize;
            let sums = match entries.end - entries.start {
                ..=LONG_ROW => self.sums::<N, DIRECT, PLAIN>(entries, col),
                _ => original.long_sums::<N, DIRECT, PLAIN>(entries, col),
            };
            for (j, sum) in sums.into_iter().enumerate() {
                let to = self.c.at(row, col + j);
                // SAFETY: this is an element of `c`, in a row that only this thread has.
                unsafe { *to = update(sum, *to) };
            }
        }
    }

    /// The products of `LEN` entries with one column of `b`.
    #[inline(always)]
    fn few<const DIRECT: bool, const PLAIN: bool, const LEN: usize>(
        &self,
        first: usize,
        col: usize,
    ) -> T {
        let [mut sum] = self.terms::<1, DIRECT, PLAIN>(first, col);
        for k in 1..LEN {
            sum = sum + self.terms::<1, DIRECT, PLAIN>(first + k, col)[0];
        }
        sum
    }

    #[cold]
    fn long_sums<const N: usize, const DIRECT: bool, const PLAIN: bool>(
        &self,
        entries: Range<usize>,
        col: usize,
    ) -> [T; N] {
        if entries.len() <= LONG_ROW {
            return self.sums::<N, DIRECT, PLAIN>(entries, col);
        }
        let middle = entries.start.midpoint(entries.end);
        let first = || self.long_sums::<N, DIRECT, PLAIN>(entries.start..middle, col);
        let second = || self.long_sums::<N, DIRECT, PLAIN>(middle..entries.end, col);
        let (first, second) =
            if self.is_shared { rayon::join(first, second) } else { (first(), second()) };
        std::array::from_fn(|j| first[j] + second[j])
    }

    /// The products of a run of entries with `N` columns of `b`.
    #[inline(always)]
    fn sums<const N: usize, const DIRECT: bool, const PLAIN: bool>(
        &self,
        Range { start: mut k, end }: Range<usize>,
        col: usize,
    ) -> [T; N] {
        let mut sums = [T::ZERO; N];
        if N > 1 {
            for k in k..end {
                let terms = self.terms::<N, DIRECT, PLAIN>(k, col);
                for j in 0..N {
                    sums[j] = sums[j] + terms[j];
                }
            }
            return sums;
        }
        // Terms are added among themselves first, so that the sum is no bottleneck.
        while end - k >= 8 {
            sums[0] = sums[0] + self.few::<DIRECT, PLAIN, 8>(k, col);
            k += 8;
        }
        // The rest costs one jump, and has no loop.
        let rest = match end - k {
            0 => return sums,
            1 => self.few::<DIRECT, PLAIN, 1>(k, col),
            2 => self.few::<DIRECT, PLAIN, 2>(k, col),
            3 => self.few::<DIRECT, PLAIN, 3>(k, col),
            4 => self.few::<DIRECT, PLAIN, 4>(k, col),
            5 => self.few::<DIRECT, PLAIN, 5>(k, col),
            6 => self.few::<DIRECT, PLAIN, 6>(k, col),
            _ => self.few::<DIRECT, PLAIN, 7>(k, col),
        };
        [sums[0] + rest; N]
    }

    /// The products of entry `k` with `N` columns of `b`.
    #[inline(always)]
    fn terms<const N: usize, const DIRECT: bool, const PLAIN: bool>(
        &self,
        k: usize,
        col: usize,
    ) -> [T; N] {
        let (mut b, mut terms) = (self.b, [T::ZERO; N]);
        if PLAIN {
            *if N == 1 { &mut b.strides.down } else { &mut b.strides.across } = 1;
        }
        // SAFETY: `k` is an entry, whose column is a row of `b`.
        unsafe {
            let value = match DIRECT || self.places.is_empty() {
                true => *self.values.get_unchecked(k),
                false => value_at(self.values, *self.places.get_unchecked(k), self.reading),
            };
            let row = *self.columns.get_unchecked(k) as usize;
            for (j, term) in terms.iter_mut().enumerate() {
                let factor = *b.at(row, col + j);
                *term = value * inlined!(conjugate_if(!PLAIN && self.conjugates_b, factor));
            }
        }
        terms
    }
}
