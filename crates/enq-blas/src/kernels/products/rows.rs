//! Thin products in which `A` is read along its rows.

use enq_kernel::prelude::*;
use enq_kernel::{VecN, Width};
use enq_kit::kernel::{ptr, wait_for_inputs, wait_unless_early};

use super::output::{mixed_output_of, store_mixed};
use super::packs::{columns_of, gather, load, load_each};
use super::{Product, line, place_of_group};
use crate::kernels::operands::Field;
use crate::problem::method::{GROUP, ROW_PACKS, SHARED_COLUMNS};

/// The dot product of two packs.
#[device_fn]
fn dot<T: Float, S: Float, W: Width>(a: VecN<T, W>, b: VecN<T, W>) -> S {
    let (a, b, mut sum) = (a.cast::<S>(), b.cast::<S>(), S::ZERO);
    #[unroll]
    for i in 0..const { W::LANES } {
        sum = a[i].mul_add(b[i], sum);
    }
    sum
}

/// The sums that a work-group can leave in local memory for one column: one for each of its smallest teams.
const PARTS: usize = GROUP / SHARED_COLUMNS;

/// Adds up the sums of each team. The first work-items get the totals in order: down the work-group's
/// rows, and then across its columns.
#[device_fn]
fn total<S: Float, const N: usize>(g: Group, #[uniform] team_bits: u32, mut sums: [S; N]) -> S {
    // A shuffle reaches 32 work-items on every device. Each such part of a team leaves one sum.
    let (own, part_bits) = (g.local_id(0) as u32, team_bits.min(5));
    #[unroll]
    for bit in 0..5_u32 {
        #[unroll]
        for j in 0..N {
            let other = g.shuffle_xor(sums[j], 1 << bit);
            if bit < part_bits {
                sums[j] += other;
            }
        }
    }
    let parts = g.local::<S, { PARTS * SHARED_COLUMNS }>();
    if own & ((1 << part_bits) - 1) == 0 {
        #[unroll]
        for j in 0..N {
            parts[(j * PARTS) as u32 + (own >> part_bits)] = sums[j];
        }
    }
    g.barrier();
    let (rows, count, mut sum) =
        (GROUP as u32 >> team_bits, 1_u32 << (team_bits - part_bits), S::ZERO);
    if own < rows * N as u32 {
        let first = (own << team_bits) / GROUP as u32 * PARTS as u32 + (own & (rows - 1)) * count;
        #[unroll]
        for part in 0..const { GROUP as u32 / 32 } {
            sum += if part < count { parts[first + part] } else { S::ZERO };
        }
    }
    sum
}

/// A team takes one row of `A` and `N` columns of `B`. Its work-items take the row's packs in turn. The
/// inputs are `T`s, `W` to a pack, and the sums are `S`s.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_product_rows<T: Float, S: Field + Float, W: Width, const N: usize>(
    g: Group,
    p: Product,
) {
    let (own, team) = (g.local_id(0) as u32, 1_u32 << p.team_bits);
    let ((block, pass), member) = (place_of_group(g, &p), own & (team - 1));
    let (row, per_pack) = ((block * GROUP as u32 + own) >> p.team_bits, const { W::LANES as u32 });
    let (weights, packs) = (line::<T>(&p.a, row), if p.is_packed { p.depth / per_pack } else { 0 });
    let packed = ptr::cast::<T, VecN<T, W>>(weights);
    wait_unless_early(packed.address ^ packs as u64);
    let mut a = load::<VecN<T, W>, ROW_PACKS>(packed, 1, member, team, packs);

    let columns = columns_of::<T, N>(&p, pass);
    wait_for_inputs(columns[0].address);

    let mut b = load_each::<T, VecN<T, W>, ROW_PACKS, N>(columns, 1, member, team, packs);
    let (rows, col) = (GROUP as u32 >> p.team_bits, (own << p.team_bits) / GROUP as u32);
    let (row, is_owner) = (block * rows + (own & (rows - 1)), col < N as u32);
    let output = mixed_output_of::<T, S>(&p, row, pass * N as u32 + col, is_owner);
    let (mut sums, mut first) = ([S::ZERO; N], member);
    if p.is_packed {
        #[unroll(1)]
        loop {
            #[unroll]
            for i in 0..ROW_PACKS {
                // Rows of three packs for each work-item are common.
                if i + 1 < ROW_PACKS || first + i as u32 * team < packs {
                    #[unroll]
                    for j in 0..N {
                        sums[j] += dot::<T, S, W>(a[i], b[j][i]);
                    }
                }
            }
            first += ROW_PACKS as u32 * team;
            if first >= packs {
                break;
            }
            a = load::<VecN<T, W>, ROW_PACKS>(packed, 1, first, team, packs);
            b = load_each::<T, VecN<T, W>, ROW_PACKS, N>(columns, 1, first, team, packs);
        }
    } else {
        #[unroll(1)]
        while first * per_pack < p.depth {
            let a = gather::<T, W>(weights, p.a.step, first * per_pack, p.depth);
            #[unroll]
            for j in 0..N {
                let b = gather::<T, W>(columns[j], p.b.step, first * per_pack, p.depth);
                sums[j] += dot::<T, S, W>(a, b);
            }
            first += team;
        }
    }
    let sum = total::<S, N>(g, p.team_bits, sums);
    store_mixed::<T, S>(&p, output, sum);
}
