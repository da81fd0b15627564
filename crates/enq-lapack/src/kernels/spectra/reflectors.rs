//! `sytrd` and `gebrd` of one small matrix: the reduction alone, stored as LAPACK stores it.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, tiles};

use super::super::arithmetic::{nan, shifted};
use super::plan::{ALL, Launch, Plan, REVERSED, specialized};
use super::reduce::{bidiagonalize, reflectors_end, tridiagonalize};
use super::team::{LANES, Tile, first_tile, lane_of};
use super::transfer::load;
use super::{DIAGONAL, OFF_DIAGONAL, TAU};
use crate::step::{Args, Dims, Encoder};

/// The first element of reflector `k` of a `side`, and its `tau`. A reflector that does not exist has a `tau` of 0.
#[device_fn]
fn reflector<T: ComplexField>(plan: Plan, a: Tile<T>, band: Tile<T>, side: u32, k: u32) -> (T, T) {
    let is_bidiagonal = plan.stored == ALL;
    let place = k + if is_bidiagonal { side } else { 1 };
    if place >= if is_bidiagonal { plan.cols } else { reflectors_end::<T>(plan.cols) } {
        return (T::ONE, T::ZERO);
    }
    (a.transposed_if(side == 1).get(place, k), band.get(place, TAU + side))
}

/// The matrix is column-major. An upper triangle is reduced from its end.
#[kernel(gpu_only, group_size = LANES)]
pub(super) fn small_reduction<T: ComplexField>(
    g: Group,
    given: Plan,
    a: Ptr<T>,
    of_a: Dims,
    diagonal: Ptr<T::Part>,
    beside: Ptr<T::Part>,
    left_taus: Ptr<T>,
    right_taus: Ptr<T>,
) {
    let plan = specialized(given);
    let (lane, n, is_bidiagonal) = (lane_of(g, plan), plan.cols, plan.stored == ALL);
    let tile = first_tile(g, plan, tiles::memory::<T>(g));
    let band = tile.after(n, n);
    let (by, is_finite) = load(g, plan, (a, of_a, 0), tile);
    if given.stored == ALL {
        bidiagonalize(g, plan, tile, band);
    } else {
        tridiagonalize(g, plan, tile, band);
    }
    g.sub_group_barrier();
    let (is_reversed, unit) =
        (plan.stored == REVERSED, if is_finite { 1.0 as T::Part } else { nan() });
    #[unroll(1)]
    for j in 0..n {
        #[unroll(1)]
        for i in (lane + if is_bidiagonal { 0 } else { j }..plan.rows).step_by(LANES) {
            let (side, k) = ((i < j) as u32, i.min(j));
            let (head, tau) = reflector(plan, tile, band, side, k);
            let mut value = if tau == T::ZERO { T::ZERO } else { tile.get(i, j) / head };
            if i == j || if is_bidiagonal { j == i + 1 } else { i == j + 1 } {
                let real =
                    shifted(band.get_real(k, if i == j { DIAGONAL } else { OFF_DIAGONAL }), -by)
                        * unit;
                let to = if i == j { diagonal } else { beside };
                to[if is_reversed { n - 1 - i } else { k }] = real;
                value = T::from_real(real);
            }
            let (row, col) = if is_reversed { (n - 1 - i, n - 1 - j) } else { (i, j) };
            a[row as i64 + col as i64 * of_a.across] = value.scale(unit);
        }
    }
    #[unroll(1)]
    for index in (lane..if is_bidiagonal { 2 * n } else { n - 1 }).step_by(LANES) {
        let (side, k) = if index < n { (0, index) } else { (1, index - n) };
        let (head, tau) = reflector(plan, tile, band, side, k);
        let (to, tau) = if side == 0 { (left_taus, tau) } else { (right_taus, tau.conj()) };
        to[if is_reversed { n - 2 - k } else { k }] = tau.scale(head.norm_sqr() * unit);
    }
}

/// Enqueues a reduction, whose operands are in LAPACK's order.
pub(crate) fn reduce(encoder: Encoder<'_>, launch: Launch, args: Args<'_>) -> Result<()> {
    let (Value(job), _, [a, diagonal, beside, left_taus, right_taus]) = args;
    let loaded = launch.specialization().load(encoder.q.device(), launch.kernel)?;
    let args = (Value(launch.plan), a, Value(job.dims[0]), diagonal, beside, left_taus, right_taus);
    // SAFETY: these are the kernel's parameters, and the plan and its local memory were made for this one matrix.
    unsafe { loaded.launch(encoder.q, 1, args) }
}
