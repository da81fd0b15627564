//! Finishing the rows that several work-groups have shared.

use enq_core::view::Write;
use enq_core::{Buffer, Queue, Result, ScalarArg, Value, View};
use enq_kernel::prelude::*;
use enq_kit::kernel::{self, LoadedKernel, Ptr, ptr, wait_for_inputs};

use super::MAX_GROUPS;
use super::operands::{factor, factor_arguments, update};
use crate::analysis::GROUP;
use crate::field::Field;
use crate::problem::{Dense, Strides};

/// The partial sums that a work-item loads at once.
const STEP: usize = 8;

/// The second launch of a product, and the memory between the two.
pub(super) struct SplitRows<'a, T: Field> {
    loaded: LoadedKernel,
    /// See [`Rows`](crate::analysis::Rows).
    splits: View<'a, u32>,
    /// For each share of a row, a sum for each column of the output.
    pub(super) partials: Buffer<T>,
}

impl<'a, T: Field> SplitRows<'a, T> {
    /// For so many `shares` and `cols`; or `None` if no row is split.
    pub(super) fn new(
        q: &Queue,
        splits: View<'a, u32>,
        shares: usize,
        cols: usize,
    ) -> Result<Option<Self>> {
        if shares == 0 {
            return Ok(None);
        }
        let loaded = kernel::load(q.device(), sparse_split_rows::kernel::<T>())?;
        Ok(Some(Self { loaded, splits, partials: q.zeros(shares.saturating_mul(cols))? }))
    }

    pub(super) fn finish(
        self,
        q: &Queue,
        alpha: ScalarArg<T>,
        beta: ScalarArg<T>,
        c: Dense<T, Write>,
    ) -> Result<()> {
        let count = self.splits.len() / 3 * c.cols;
        let arguments = (
            (self.splits, &self.partials, count, c.cols),
            (factor_arguments(alpha), factor_arguments(beta), c.first, Value(c.strides)),
        );
        // SAFETY: these are its parameters. Each element of a split row is one sub-group's.
        unsafe { self.loaded.launch(q, count.div_ceil(GROUP / 32).min(MAX_GROUPS), arguments) }
    }
}

/// A sub-group adds up the partial sums of one element. There are `count` elements.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn sparse_split_rows<T: Field>(
    g: Group,
    splits: Ptr<[u32; 3]>,
    partials: Ptr<T>,
    count: usize,
    cols: usize,
    alpha: T,
    alpha_address: Ptr<T>,
    beta: T,
    beta_address: Ptr<T>,
    c: Ptr<T>,
    strides: Strides,
) {
    wait_for_inputs(0);
    let (alpha, beta) = (factor(alpha, alpha_address), factor(beta, beta_address));
    let first = g.group_id(0) * g.sub_group_count() + g.sub_group_id();
    for element in (first..count).step_by(g.group_count(0) * g.sub_group_count()) {
        let ([row, start, end], col, mut part) = (splits[element / cols], element % cols, T::ZERO);
        let lanes = g.sub_group_size();
        #[unroll(1)]
        for first in (start as usize + g.lane()..end as usize).step_by(STEP * lanes) {
            let mut sums = [T::ZERO; STEP];
            #[unroll]
            for j in 0..STEP {
                if first + j * lanes < end as usize {
                    sums[j] = partials[(first + j * lanes) * cols + col];
                }
            }
            #[unroll]
            for j in 0..STEP {
                part += sums[j];
            }
        }
        let sum = g.sub_group_reduce(part, Sum);
        if g.lane() == 0 {
            let place = row as i64 * strides.down + col as i64 * strides.across;
            update(ptr::offset(c, place), alpha, sum, beta);
        }
    }
}
