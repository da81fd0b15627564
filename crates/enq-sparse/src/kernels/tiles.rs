//! A product with a dense matrix.
//!
//! A team takes one row of `A`. Its work-items lie *across* the columns of `B`, of which each has `N`, and
//! *along* the row's entries. A piece of a long row has a whole work-group as its team.

use enq_core::{AsView, AsViewMut, Error, Layout, MatrixShape, Queue, Result, Value};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;
use enq_kit::kernel::{self, Ptr, ptr, wait_for_inputs, wait_unless_early};

use super::MAX_GROUPS;
use super::operands::{
    entries, factor, factor_arguments, factors, locate, multiply_add, stored, team_sum, update,
    value_of,
};
use super::split_rows::SplitRows;
use crate::Structure;
use crate::analysis::{GROUP, Offsets, Part};
use crate::field::Field;
use crate::formulas::conjugate_if;
use crate::problem::{Dense, Product, Strides};

/// The bits of a work-group's size.
const GROUP_BITS: u32 = GROUP.ilog2();

/// How one launch shares out the work. Its work-groups are numbered by pass, and then by piece or run of rows.
#[derive(Clone, Copy, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Tiling {
    rows: u32,
    cols: u32,
    across_bits: u32,
    /// The bits of the size of a team that has a whole row.
    team_bits: u32,
    /// The teams that it takes to cover the columns.
    passes: u32,
    pieces: u32,
    /// The pieces that leave partial sums.
    split: u32,
    /// A row of more entries is left to the pieces.
    long_row: u32,
    /// What the launch's first work-group does.
    first_pass: u32,
    first_run: u32,
}

/// The kernel, and the columns of each of its work-items.
pub(super) fn kernel_for<T: Field>(is_direct: bool, is_row_major: bool) -> (Kernel, usize) {
    match (is_direct, is_row_major) {
        (true, true) => (sparse_spmm::kernel::<T, true, 2, 4>(), 2),
        (true, false) => (sparse_spmm::kernel::<T, true, 4, 4>(), 4),
        (false, _) => (sparse_spmm::kernel::<T, false, 4, 2>(), 4),
    }
}

pub(crate) fn spmm<T: Field>(q: &Queue, product: Product<T, MatrixShape>) -> Result<()> {
    let (rows, b) = (product.a.indices, product.b);
    if b.cols() > Structure::MAX_SIZE {
        let reason = format!("it takes up to {} dense columns. Split them", Structure::MAX_SIZE);
        return Err(Error::unsupported(product.name, reason));
    }
    // Scattered entries would use one element of each piece of a column that they load.
    let is_reused = rows.entries >= (1 << 16).max(4 * b.rows());
    if !(rows.is_scattered && is_reused && b.layout() == Layout::ColMajor && b.cols() >= 4) {
        return launch(q, product);
    }
    let (shape, mut copy) =
        (MatrixShape::row_major(b.rows(), b.cols()), q.zeros(b.rows() * b.cols())?);
    let mut to = copy.view_mut().into_matrix_with(shape)?;
    super::update(q, [b.rows(), b.cols()], T::ONE.into(), false, &b, T::ZERO.into(), &mut to)?;
    launch(q, Product { b: copy.view().into_matrix_with(shape)?, ..product })
}

fn launch<T: Field>(q: &Queue, product: Product<T, MatrixShape>) -> Result<()> {
    let Product { alpha, a, b, conjugates_b, beta, c, .. } = product;
    let (rows, b, mut c) = (a.indices, Dense::from(b), Dense::from(c));
    let (kernel, each) = kernel_for::<T>(rows.is_direct, b.strides.across == 1);
    let loaded = kernel::load(q.device(), kernel)?;
    let splits = rows.table.part(Part::SplitPieces);
    let mut split = SplitRows::new(q, splits, rows.split_pieces, c.cols)?;

    // Neighbouring work-items take what is neighbours in memory.
    let bits = |count: usize| count.next_power_of_two().ilog2().min(5);
    let across_bits = if b.strides.across == 1 { bits(c.cols.div_ceil(each)) } else { 0 };
    let (pieces, passes) = (rows.table.len(Part::Pieces) / 4, c.cols.div_ceil(each << across_bits));
    // Teams are small, unless larger ones are needed to fill the device.
    let (mean, room) = (rows.entries / rows.rows, 1024 * q.device().info().compute_units as usize);
    let filling = bits(room / (rows.rows * passes)).min(across_bits + bits(mean / 4));
    let team_bits = across_bits.max(bits(mean / 16)).max(filling);
    let groups = (pieces + rows.rows.div_ceil(GROUP >> team_bits)) * passes;
    for first in (0..groups).step_by(MAX_GROUPS) {
        let tiling = Tiling {
            rows: rows.rows as u32,
            cols: c.cols as u32,
            across_bits,
            team_bits,
            passes: passes as u32,
            pieces: pieces as u32,
            split: rows.split_pieces as u32,
            long_row: rows.long_row() as u32,
            first_pass: (first % passes) as u32,
            first_run: (first / passes) as u32,
        };
        let arguments = (
            (rows.table.whole(), Value(rows.table.offsets()), Value(tiling), a.values, a.reading),
            (b.first, Value(b.strides), conjugates_b),
            (factor_arguments(alpha), factor_arguments(beta), c.first.reborrow(), Value(c.strides)),
            split.as_mut().map(|own| own.partials.view_mut()),
        );
        // SAFETY: these are its parameters. The indices are those of a checked structure, with which the
        // matrices agree, and each element or partial sum is one work-item's.
        unsafe { loaded.launch(q, MAX_GROUPS.min(groups - first), arguments) }?;
    }
    split.map_or(Ok(()), |split| split.finish(q, alpha, beta, c))
}

#[kernel(gpu_only, group_size = GROUP)]
fn sparse_spmm<T: Field, const DIRECT: bool, const N: usize, const STEP: usize>(
    g: Group,
    indices: Ptr<u32>,
    offsets: Offsets,
    tiling: Tiling,
    values: Ptr<T>,
    reading: u32,
    b: Ptr<T>,
    b_strides: Strides,
    conjugates_b: bool,
    alpha: T,
    alpha_address: Ptr<T>,
    beta: T,
    beta_address: Ptr<T>,
    c: Ptr<T>,
    c_strides: Strides,
    partials: Ptr<T>,
) {
    let (own, number) = (g.local_id(0) as u32, tiling.first_pass + g.group_id(0) as u32);
    let (run, pass) = (tiling.first_run + number / tiling.passes, number % tiling.passes);
    let (is_piece, across_bits) = (run < tiling.pieces, tiling.across_bits);
    let team_bits = if is_piece { GROUP_BITS } else { tiling.team_bits };
    let member = own & ((1 << team_bits) - 1);
    let mut row = ((run - tiling.pieces) << (GROUP_BITS - team_bits)) + (own >> team_bits);
    let (mut start, mut end, mut has_row) = (0, 0, true);
    wait_unless_early(row as u64);
    if is_piece {
        let piece = ptr::cast::<u32, Vec4<u32>>(ptr::offset(indices, offsets.pieces))[run];
        row = piece[0];
        start = piece[2];
        end = piece[3];
    } else {
        if row < tiling.rows {
            start = indices[offsets.starts + row as i64];
            end = indices[offsets.starts + row as i64 + 1];
        }
        has_row = row < tiling.rows && end - start <= tiling.long_row;
        end = if has_row { end } else { start };
    }
    wait_for_inputs(0);

    // The work-item's columns lie a team's width apart. Past the last, that one is read again.
    let first_col = ((pass * N as u32) << across_bits) + (own & ((1 << across_bits) - 1));
    let mut lines = [b; N];
    #[unroll]
    for j in 0..N {
        let col = (first_col + ((j as u32) << across_bits)).min(tiling.cols - 1);
        lines[j] = ptr::offset(b, col as i64 * b_strides.across);
    }
    let (along, mut at) = (1_u32 << (team_bits - across_bits), start + (member >> across_bits));
    let (a, mut sums) = (entries(indices, &offsets, values, reading, DIRECT), [T::ZERO; N]);
    #[unroll(1)]
    while at < end {
        let run = locate::<T, STEP>(&a, STEP as u32, at, along, end);
        let (left, mut right) = (stored::<T, STEP>(&a, &run), [[T::ZERO; STEP]; N]);
        #[unroll]
        for j in 0..N {
            right[j] = factors::<T, STEP>(lines[j], b_strides.down, &run);
        }
        #[unroll]
        for i in 0..STEP {
            let value = value_of(&a, left[i], run.places[i]);
            #[unroll]
            for j in 0..N {
                sums[j] = multiply_add(value, conjugate_if(conjugates_b, right[j][i]), sums[j]);
            }
        }
        at += STEP as u32 * along;
    }

    #[unroll]
    for j in 0..N {
        sums[j] = team_sum(g, across_bits, team_bits.min(5), sums[j]);
    }
    if is_piece {
        // Each run of 32 work-items has left its sums in its first ones.
        let parts = g.local::<T, GROUP>();
        #[unroll]
        for j in 0..N {
            parts[own] = sums[j];
            g.barrier();
            if own < 32 {
                #[unroll]
                for part in 1..const { GROUP as u32 / 32 } {
                    sums[j] += parts[32 * part + own];
                }
            }
            g.barrier();
        }
    }
    if has_row && member >> across_bits == 0 {
        let (alpha, beta) = (factor(alpha, alpha_address), factor(beta, beta_address));
        #[unroll]
        for j in 0..N {
            let col = first_col + ((j as u32) << across_bits);
            if col < tiling.cols && run < tiling.split {
                partials[run as i64 * tiling.cols as i64 + col as i64] = sums[j];
            } else if col < tiling.cols {
                let place = row as i64 * c_strides.down + col as i64 * c_strides.across;
                update(ptr::offset(c, place), alpha, sums[j], beta);
            }
        }
    }
}
