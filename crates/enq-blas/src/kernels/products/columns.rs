//! Thin products in which `A` is read along its columns.

use enq_kernel::prelude::*;
use enq_kernel::{VecN, Width};
use enq_kit::kernel::{Ptr, ptr, wait_for_inputs, wait_unless_early};

use super::output::{mixed_output_of, store_mixed};
use super::packs::{columns_of, gather, load, load_each};
use super::{Product, place_of_group};
use crate::kernels::operands::Field;
use crate::problem::method::{COLUMN_PACKS, GROUP, SHARED_COLUMNS, WIDEST_STRIP};

/// The packs of sums that 32 work-items leave in local memory.
const PART: usize = WIDEST_STRIP * SHARED_COLUMNS;

/// Adds up the sums of all teams. The work-items get the totals in order: down the strip, and then
/// across its columns.
#[device_fn]
fn total<S: Float, W: Width, const N: usize>(
    g: Group,
    #[uniform] team: u32,
    mut sums: [VecN<S, W>; N],
) -> S {
    let (own, per_pack) = (g.local_id(0) as u32, const { W::LANES as u32 });
    let mut distance = team;
    #[unroll(1)]
    while distance < 32 {
        #[unroll]
        for j in 0..N {
            sums[j] += g.shuffle_xor(sums[j], distance as usize);
        }
        distance *= 2;
    }
    let parts = g.local::<VecN<S, W>, { GROUP / 32 * PART }>();
    if own % 32 < team {
        #[unroll]
        for j in 0..N {
            parts[own / 32 * PART as u32 + j as u32 * team + own % 32] = sums[j];
        }
    }
    g.barrier();
    let mut sum = S::ZERO;
    if own < N as u32 * team * per_pack {
        #[unroll]
        for part in 0..const { GROUP as u32 / 32 } {
            sum += parts[part * PART as u32 + own / per_pack][own % per_pack];
        }
    }
    sum
}

/// A work-group takes a *strip* of rows of `A`, with a pack for each work-item of a team, and `N` columns
/// of `B`. Its teams take the columns of `A` in turn. The types are as for `blas_product_rows`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_product_columns<T: Float, S: Field + Float, W: Width, const N: usize>(
    g: Group,
    p: Product,
) {
    let (own, team, per_pack) =
        (g.local_id(0) as u32, 1_u32 << p.team_bits, const { W::LANES as u32 });
    let ((block, pass), strip) = (place_of_group(g, &p), team * per_pack);
    let (mut first, teams) = (own >> p.team_bits, GROUP as u32 >> p.team_bits);
    let top = block * strip + (own & (team - 1)) * per_pack;
    let packed = ptr::offset(Ptr::<VecN<T, W>>::new(p.a.address), (top / per_pack) as i64);
    let (step, end) =
        (p.a.step / per_pack as i64, if p.is_packed && top < p.a.count { p.depth } else { 0 });
    wait_unless_early(packed.address ^ end as u64);
    let mut a = load::<VecN<T, W>, COLUMN_PACKS>(packed, step, first, teams, end);

    let columns = columns_of::<T, N>(&p, pass);
    wait_for_inputs(columns[0].address);

    let mut b = load_each::<T, T, COLUMN_PACKS, N>(columns, p.b.step, first, teams, end);
    let (row, col) = (block * strip + (own & (strip - 1)), (own / per_pack) >> p.team_bits);
    let output = mixed_output_of::<T, S>(&p, row, pass * N as u32 + col, col < N as u32);
    let mut sums = [VecN::<S, W>::splat(S::ZERO); N];
    if p.is_packed {
        #[unroll(1)]
        loop {
            #[unroll]
            for i in 0..COLUMN_PACKS {
                // A short product skips the later packs.
                if i % 2 == 0 && i > 0 && first + i as u32 * teams >= end {
                    break;
                }
                #[unroll]
                for j in 0..N {
                    sums[j] = a[i].cast::<S>().mul_add(VecN::<S, W>::splat(b[j][i] as S), sums[j]);
                }
            }
            first += COLUMN_PACKS as u32 * teams;
            if first >= end {
                break;
            }
            a = load::<VecN<T, W>, COLUMN_PACKS>(packed, step, first, teams, end);
            b = load_each::<T, T, COLUMN_PACKS, N>(columns, p.b.step, first, teams, end);
        }
    } else {
        #[unroll(1)]
        while first < p.depth {
            let start = ptr::offset(Ptr::<T>::new(p.a.address), first as i64 * p.a.step);
            let a = gather::<T, W>(start, 1, top, p.a.count).cast::<S>();
            #[unroll]
            for j in 0..N {
                let b = columns[j][first as i64 * p.b.step];
                sums[j] = a.mul_add(VecN::<S, W>::splat(b as S), sums[j]);
            }
            first += teams;
        }
    }
    let sum = total::<S, W, N>(g, team, sums);
    store_mixed::<T, S>(&p, output, sum);
}
