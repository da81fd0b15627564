//! The matrices that are being worked on, with one of several in each element of a [`Pack`].

use std::cell::Cell;

use super::pack::{Pack, Part, Reals, WIDTH, vectorized};
use crate::report::NOT_FINITE;
use crate::step::Dims;

/// The verdict of each of those matrices.
pub(super) type Verdicts = [i32; WIDTH];

/// A view of packs, which may be transposed or reversed.
#[derive(Clone, Copy)]
pub(super) struct Block<'m, R, const PARTS: usize> {
    memory: &'m [Cell<Pack<R, PARTS>>],
    first: usize,
    down: isize,
    across: isize,
    pub(super) rows: usize,
    pub(super) cols: usize,
}

/// Where each of the matrices of an operand starts. If there are too few, the last is repeated.
pub(super) struct Origins<E> {
    pub(super) each: [*mut E; WIDTH],
    pub(super) dims: Dims,
}

impl<E> Origins<E> {
    /// For the matrices from `first` on, of the operand at `address`.
    #[inline(always)]
    pub(super) fn new(address: u64, dims: Dims, first: usize) -> Self {
        let start = std::ptr::with_exposed_provenance_mut::<E>(address as usize);
        let offset = |lane| ((first + lane) as i64).min(dims.count - 1) * dims.stride;
        Self {
            each: std::array::from_fn(|lane| start.wrapping_offset(offset(lane) as isize)),
            dims,
        }
    }

    #[inline(always)]
    pub(super) fn place(&self, lane: usize, i: usize, j: usize) -> *mut E {
        self.each[lane]
            .wrapping_offset((i as i64 * self.dims.down + j as i64 * self.dims.across) as isize)
    }
}

impl<'m, R: Part, const PARTS: usize> Block<'m, R, PARTS> {
    /// A column-major matrix at the start of `memory`, which is moved past it.
    pub(super) fn take(memory: &mut &'m [Cell<Pack<R, PARTS>>], [rows, cols]: [usize; 2]) -> Self {
        let own;
        (own, *memory) = memory.split_at(rows * cols);
        Self { memory: own, first: 0, down: 1, across: rows as isize, rows, cols }
    }

    #[inline(always)]
    fn index(&self, i: usize, j: usize) -> usize {
        self.first.wrapping_add_signed(i as isize * self.down + j as isize * self.across)
    }

    #[inline(always)]
    pub(super) fn get(&self, i: usize, j: usize) -> Pack<R, PARTS> {
        self.memory[self.index(i, j)].get()
    }

    #[inline(always)]
    pub(super) fn set(&self, i: usize, j: usize, value: Pack<R, PARTS>) {
        self.memory[self.index(i, j)].set(value);
    }

    pub(super) fn transposed_if(self, condition: bool) -> Self {
        let Self { down, across, rows, cols, .. } = self;
        if condition {
            Self { down: across, across: down, rows: cols, cols: rows, ..self }
        } else {
            self
        }
    }

    pub(super) fn upside_down_if(self, condition: bool) -> Self {
        if condition {
            Self { first: self.index(self.rows - 1, 0), down: -self.down, ..self }
        } else {
            self
        }
    }

    /// Its first rows.
    pub(super) fn top(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// Its columns from `first` on.
    pub(super) fn right(self, first: usize) -> Self {
        Self { first: self.index(0, first), cols: self.cols - first, ..self }
    }

    /// Sets each element to what `value` makes of its row and its column.
    #[inline(always)]
    pub(super) fn fill(self, value: impl Fn(usize, usize) -> Pack<R, PARTS>) {
        for j in 0..self.cols {
            for i in 0..self.rows {
                self.set(i, j, value(i, j));
            }
        }
    }

    /// # Safety
    /// - The operand has its sizes, and may be read.
    pub(super) unsafe fn gather(self, from: &Origins<[R; PARTS]>) {
        vectorized(
            #[inline(always)]
            || {
                // SAFETY: the caller's promise.
                self.fill(
                    #[inline(always)]
                    |i, j| Pack::from_fn(|part, lane| unsafe { (*from.place(lane, i, j))[part] }),
                );
            },
        );
    }

    /// # Safety
    /// - The operand has its sizes, and may be written.
    pub(super) unsafe fn scatter(self, to: &Origins<[R; PARTS]>) {
        for j in 0..self.cols {
            for i in 0..self.rows {
                let values = self.get(i, j);
                for lane in 0..WIDTH {
                    // SAFETY: the caller's promise. A matrix that is repeated gets the same values each time.
                    unsafe { to.place(lane, i, j).write(values.0.map(|part| part[lane])) };
                }
            }
        }
    }

    /// [`NOT_FINITE`] for each matrix that has NaN or an infinity, and otherwise 0.
    pub(super) fn verdicts(self) -> Verdicts {
        vectorized(
            #[inline(always)]
            || {
                let mut flaws = Reals::<R>::splat(0.0);
                for j in 0..self.cols {
                    for i in 0..self.rows {
                        flaws = flaws + self.get(i, j).flaws();
                    }
                }
                std::array::from_fn(|lane| if flaws.get(lane).is_nan() { NOT_FINITE } else { 0 })
            },
        )
    }

    /// The same for a diagonal that is divided by, and else the place of its first zero.
    pub(super) fn verdicts_of_diagonal(self) -> Verdicts {
        vectorized(
            #[inline(always)]
            || {
                // This is the place of the first zero, or NaN.
                let (mut found, mut flaws) = (Reals::<R>::splat(0.0), Reals::<R>::splat(0.0));
                for i in (0..self.rows.min(self.cols)).rev() {
                    let size = self.get(i, i).l1_norm();
                    found = Reals::splat((i + 1) as f64)
                        .where_else(|lane| size.get(lane).is_zero(), found);
                    flaws = flaws + self.get(i, i).flaws();
                }
                let found = found + flaws;
                std::array::from_fn(|lane| found.get(lane).to_i32().unwrap_or(NOT_FINITE))
            },
        )
    }

    /// Fills each matrix whose verdict is a failure with NaN, or only its lower triangle.
    pub(super) fn fill_with_nan(self, verdicts: Verdicts, only_lower: bool) {
        if verdicts != [0; WIDTH] {
            let nan = Pack::from_fn(|_, _| R::nan());
            self.fill(|i, j| {
                nan.where_else(
                    |lane| verdicts[lane] != 0 && (i >= j || !only_lower),
                    self.get(i, j),
                )
            });
        }
    }

    /// The verdicts of these solutions, given those of their matrices. Where the matrix has failed, the solution
    /// is filled with NaN. Otherwise a column that is not finite leaves the others as they are.
    pub(super) fn conclude(self, of_matrices: Verdicts) -> Verdicts {
        self.fill_with_nan(of_matrices, false);
        or(of_matrices, self.verdicts())
    }
}

/// The `first` verdict of each matrix if that is a failure, and otherwise the `second`.
pub(super) fn or(first: Verdicts, second: Verdicts) -> Verdicts {
    std::array::from_fn(|lane| if first[lane] != 0 { first[lane] } else { second[lane] })
}
