//! A product with a vector, in which each work-group has about equally many entries.
//!
//! A work-group multiplies its run of entries with no regard to rows, so that all loads of the matrix are
//! dense. The products meet in local memory, where teams of work-items add up the rows.

use enq_core::view::Strided;
use enq_core::{AsViewMut, Queue, Result, Value};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;
use enq_kit::kernel::{self, Ptr, ptr, wait_for_inputs, wait_unless_early};

use super::MAX_GROUPS;
use super::operands::{
    entries, factor, factor_arguments, factors, locate, multiply_add, stored, team_sum, update,
    value_of,
};
use super::split_rows::SplitRows;
use crate::analysis::{BLOCK, GROUP, Offsets, Part};
use crate::field::Field;
use crate::problem::{Dense, Product};

/// A row with more products than this for each member of its team is added up by a whole sub-group.
const TEAM_SHARE: u32 = 16;

/// The entries of a block that each work-item has.
const EACH: usize = BLOCK / GROUP;

/// Each thing that the kernel knows saves it registers.
pub(super) fn kernel_for<T: Field>(is_direct: bool, is_x_dense: bool, is_narrow: bool) -> Kernel {
    match (is_direct, is_x_dense, is_narrow) {
        (true, true, true) => sparse_spmv_blocks::kernel::<T, true, true, true>(),
        (true, true, false) => sparse_spmv_blocks::kernel::<T, true, true, false>(),
        (true, false, _) => sparse_spmv_blocks::kernel::<T, true, false, false>(),
        (false, ..) => sparse_spmv_blocks::kernel::<T, false, false, false>(),
    }
}

pub(super) fn spmv<T: Field>(q: &Queue, product: Product<T, Strided>) -> Result<()> {
    let Product { alpha, a, b: x, beta, c: y, .. } = product;
    let (rows, mut y) = (a.indices, Dense::from(y));
    let kernel =
        kernel_for::<T>(rows.is_direct, x.stride() == 1, rows.table.len(Part::Distances) > 0);
    let loaded = kernel::load(q.device(), kernel)?;
    let mut split = SplitRows::new(q, rows.table.part(Part::SplitBlocks), rows.split_blocks, 1)?;
    let blocks = rows.table.len(Part::Blocks) / 4;
    for first in (0..blocks).step_by(MAX_GROUPS) {
        let arguments = (
            (
                rows.table.whole(),
                Value(rows.table.offsets()),
                first as u32,
                rows.split_blocks as u32,
            ),
            (a.values, a.reading, x, x.stride() as i64),
            (factor_arguments(alpha), factor_arguments(beta)),
            (y.first.reborrow(), y.strides.down, split.as_mut().map(|own| own.partials.view_mut())),
        );
        // SAFETY: these are its parameters. The indices are those of a checked structure, with which the
        // vectors agree, and each row or partial sum is one block's.
        unsafe { loaded.launch(q, MAX_GROUPS.min(blocks - first), arguments) }?;
    }
    split.map_or(Ok(()), |split| split.finish(q, alpha, beta, y))
}

/// See [`Rows`](crate::analysis::Rows) for the blocks. The first `split` of them leave `partials`.
#[kernel(gpu_only, group_size = GROUP)]
fn sparse_spmv_blocks<T: Field, const DIRECT: bool, const DENSE: bool, const NARROW: bool>(
    g: Group,
    indices: Ptr<u32>,
    offsets: Offsets,
    first_block: u32,
    split: u32,
    values: Ptr<T>,
    reading: u32,
    x: Ptr<T>,
    x_step: i64,
    alpha: T,
    alpha_address: Ptr<T>,
    beta: T,
    beta_address: Ptr<T>,
    y: Ptr<T>,
    y_step: i64,
    partials: Ptr<T>,
) {
    let (own, number) = (g.local_id(0) as u32, first_block + g.group_id(0) as u32);
    let blocks = ptr::cast::<u32, Vec4<u32>>(ptr::offset(indices, offsets.blocks));
    wait_unless_early(blocks.address);
    let block = blocks[number];
    let (count, start, end) = (block[1], block[2], block[3]);
    let mut a = entries(indices, &offsets, values, reading, DIRECT);
    if NARROW {
        a.columns = ptr::offset(indices, offsets.distances);
        a.is_narrow = true;
    }
    let (x, x_step) =
        (if NARROW { ptr::offset(x, block[0] as i64) } else { x }, if DENSE { 1 } else { x_step });
    let mut run = locate::<T, EACH>(&a, EACH as u32, start + own, GROUP as u32, end);

    // Teams are as large as the rows leave room for. If there are more rows than teams, they take several turns.
    let team_bits = (count - 1).leading_zeros().clamp(24, 29) - 24;
    let (mut slot, member) = (own >> team_bits, own & ((1 << team_bits) - 1));
    let starts = ptr::offset(indices, offsets.starts + block[0] as i64);
    let mut next = ends_of(starts, slot, count);
    wait_for_inputs(0);

    // Only a block of one row has several rounds.
    let (mut sums, mut at) = ([T::ZERO; EACH], start + own);
    #[unroll(1)]
    loop {
        let (left, right) = (stored::<T, EACH>(&a, &run), factors::<T, EACH>(x, x_step, &run));
        #[unroll]
        for j in 0..EACH {
            sums[j] = multiply_add(value_of(&a, left[j], run.places[j]), right[j], sums[j]);
        }
        at += BLOCK as u32;
        if at >= end {
            break;
        }
        run = locate::<T, EACH>(&a, EACH as u32, at, GROUP as u32, end);
    }
    let (alpha, beta) = (factor(alpha, alpha_address), factor(beta, beta_address));
    let products = g.local::<T, BLOCK>();
    #[unroll]
    for j in 0..EACH {
        products[(j * GROUP) as u32 + own] = sums[j];
    }
    g.barrier();

    #[unroll(1)]
    for _ in 0..count.div_ceil(GROUP as u32) {
        // A block of one row may have only a part of it, and has added its rounds together.
        let (from, to) =
            (next.0.max(start) - start, (next.1.clamp(start, end) - start).min(BLOCK as u32));
        next = ends_of(starts, slot + GROUP as u32, count);
        // SAFETY: the whole work-group has one block.
        let sum = unsafe { row_sum(g, products, team_bits, from, to) };
        if own == 0 && number < split {
            partials[number] = sum;
        } else if slot < count && member == 0 {
            update(ptr::offset(y, (block[0] + slot) as i64 * y_step), alpha, sum, beta);
        }
        slot += GROUP as u32;
    }
}

/// The start and the end of one of `count` rows, or zeros.
#[device_fn]
fn ends_of(starts: Ptr<u32>, row: u32, count: u32) -> (u32, u32) {
    let (own, mut start, mut end) = (ptr::offset(starts, row as i64), 0, 0);
    if row < count {
        start = own[0];
        end = own[1];
    }
    (start, end)
}

/// Gives the first work-item of each team the sum of its products `from..to`.
#[device_fn]
fn row_sum<T: Field>(
    g: Group,
    products: Local<T>,
    #[uniform] team_bits: u32,
    from: u32,
    to: u32,
) -> T {
    let (member, is_long) =
        (g.lane() as u32 & ((1 << team_bits) - 1), to - from > TEAM_SHARE << team_bits);
    let short = sum_between(products, from + member, if is_long { 0 } else { to }, 1 << team_bits);
    let mut sum = team_sum(g, 0, team_bits, short);
    let mut long_rows = g.ballot(is_long && member == 0);
    while long_rows != 0 {
        let lane = long_rows.trailing_zeros() as usize;
        let (first, last) = (g.shuffle(from, lane), g.shuffle(to, lane));
        let part = sum_between(products, first + g.lane() as u32, last, g.sub_group_size() as u32);
        let total = g.sub_group_reduce(part, Sum);
        if g.lane() == lane {
            sum = total;
        }
        long_rows &= long_rows - 1;
    }
    sum
}

/// The sum of every `step`th product from `first` to just before `end`.
#[device_fn]
fn sum_between<T: Field>(products: Local<T>, first: u32, end: u32, step: u32) -> T {
    let (mut sum, mut at) = (T::ZERO, first);
    #[unroll(1)]
    while at < end {
        let mut terms = [T::ZERO; 4];
        #[unroll]
        for j in 0..4_u32 {
            if at + j * step < end {
                terms[j] = products[at + j * step];
            }
        }
        sum += (terms[0] + terms[1]) + (terms[2] + terms[3]);
        at += 4 * step;
    }
    sum
}
