//! The block-diagonal preconditioner.

use enq_core::{Buffer, Error, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::Status;

use super::Operator;
use super::factors::{Factors, Failure, bad_pivot};
use super::number::{Field, instance, reciprocal, widen};
use crate::{AsSparse, Scalar, Structure};

const NAME: &str = "sparse::BlockJacobi";
const MAX_BLOCK: usize = 256;

/// Multiplies by the inverses of the blocks on a matrix's diagonal.
#[derive(Debug)]
pub struct BlockJacobi<T: Scalar> {
    /// The inverses, one below the other, as a column-major matrix with a column for each of a block's.
    inverses: Factors<T>,
    block: usize,
    multiply: Multiply<T>,
}

type Multiply<T> = fn(&Queue, usize, &Buffer<T>, &View<'_, T>, &mut ViewMut<'_, T>) -> Result<()>;

impl<T: Scalar> BlockJacobi<T> {
    /// Enqueues a host task that inverts the blocks of `block` rows, from the values that `a` has now.
    /// The last block may be smaller.
    ///
    /// # Errors
    /// If `a` is not square, or `block` is not 1 to 256.
    pub fn new(q: &Queue, a: &impl AsSparse<T>, block: usize) -> Result<Self> {
        if !(1..=MAX_BLOCK).contains(&block) {
            let problem = format!("it is {block}, and must be 1 to {MAX_BLOCK}");
            return Err(Error::invalid_argument(NAME, "block", problem));
        }
        let task =
            move |a: &Structure, given: &[T], all: &mut [T]| invert_blocks(a, given, block, all);
        let inverses = Factors::enqueue(q, NAME, a.as_sparse(), |a| Ok((a.rows() * block, task)))?;
        Ok(Self { inverses, block, multiply: instance!(multiply as Multiply<T>) })
    }

    /// Whether every block has an inverse. If not, a solve that uses this breaks down at once.
    pub fn status(&self) -> &Status {
        &self.inverses.status
    }
}

impl<T: Scalar> Operator<T> for BlockJacobi<T> {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        let order = self.inverses.structure.rows();
        if [x.len(), y.len()] != [order; 2] {
            let problem = format!(
                "it has {} elements and `y` {}, and both must have {order}",
                x.len(),
                y.len()
            );
            return Err(Error::invalid_argument(NAME, "x", problem));
        }
        (self.multiply)(q, self.block, &self.inverses.values, x, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        Some([self.inverses.structure.rows(); 2])
    }
}

fn multiply<T: Field>(
    q: &Queue,
    block: usize,
    inverses: &Buffer<T>,
    x: &View<'_, T>,
    y: &mut ViewMut<'_, T>,
) -> Result<()> {
    q.launch(x.len(), block_jacobi_apply::<T>(block as u32, inverses, x, y))
}

#[kernel]
fn block_jacobi_apply<T: ComplexField>(it: Item, block: u32, inverses: &[T], x: &[T], y: &mut T) {
    let (row, order) = (it.global_index(), x.len());
    let first = row - (row as u32 % block) as usize;
    let mut sum = T::ZERO;
    for k in 0..(block as usize).min(order - first) {
        sum = sum + inverses[k * order + row] * x[first + k];
    }
    *y = sum;
}

fn invert_blocks<T: Scalar>(
    a: &Structure,
    given: &[T],
    block: usize,
    all: &mut [T],
) -> Result<(), Failure> {
    let (order, starts, columns, mut work) = (a.rows(), a.starts(), a.columns(), Vec::new());
    for first in (0..order).step_by(block) {
        let size = block.min(order - first);
        work.clear();
        work.resize(2 * size * size, T::ZERO);
        for (i, row) in work.chunks_exact_mut(2 * size).enumerate() {
            for at in starts[first + i] as usize..starts[first + i + 1] as usize {
                if let Some(j) = (columns[at] as usize).checked_sub(first).filter(|&j| j < size) {
                    row[j] = given[at];
                }
            }
            row[size + i] = T::ONE;
        }
        eliminate(&mut work, size).map_err(|(pivot, step)| bad_pivot(pivot, first + step))?;
        for (i, row) in work.chunks_exact(2 * size).enumerate() {
            (0..size).for_each(|j| all[j * order + first + i] = row[size + j]);
        }
    }
    Ok(())
}

/// Turns the rows of `[B, I]` into those of `[I, B⁻¹]`, by Gauss and Jordan with partial pivoting. It
/// fails with a pivot that has no reciprocal, and its step.
fn eliminate<T: Scalar>(rows: &mut [T], size: usize) -> Result<(), (T, usize)> {
    let width = 2 * size;
    for step in 0..size {
        let magnitude = |row: usize| widen(rows[row * width + step]).l1_norm();
        let best =
            (step..size).max_by(|&i, &j| magnitude(i).total_cmp(&magnitude(j))).unwrap_or(step);
        let pivot = rows[best * width + step];
        let inverse = reciprocal(pivot).ok_or((pivot, step))?;
        for col in step..width {
            rows.swap(step * width + col, best * width + col);
            rows[step * width + col] = inverse * rows[step * width + col];
        }
        for row in (0..size).filter(|&row| row != step) {
            let factor = rows[row * width + step];
            for col in step..width {
                rows[row * width + col] =
                    rows[row * width + col] - factor * rows[step * width + col];
            }
        }
    }
    Ok(())
}
