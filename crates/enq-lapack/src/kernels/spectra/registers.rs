//! The QR iteration for a tridiagonal matrix of a low order that is a constant. Each lane keeps the whole band and
//! its rows of the vectors in registers, so a sweep touches no memory and the lanes never wait for each other.

use enq_kernel::prelude::*;

use super::iterate::{
    mixed, own_of_column, rotation, rounding_error, set_own_of_column, shift_below,
};
use super::plan::Plan;
use super::team::{MOST_EACH, Tile, lane_of};
use super::{DIAGONAL, OFF_DIAGONAL};
use crate::scalar::SWEEPS_EACH;

/// The highest order. A sweep is unrolled, and a longer one would take too long to compile.
pub(super) const MOST_IN_REGISTERS: usize = 8;

/// Makes the band diagonal, rotates the vectors with it if they are wanted, and says whether that converged.
#[device_fn]
pub(super) fn diagonalize<T: ComplexField>(
    g: Group,
    plan: Plan,
    band: Tile<T>,
    vectors: Tile<T>,
) -> bool {
    let (lane, n, zero) = (lane_of(g, plan), plan.cols, 0.0 as T::Part);
    let (mut d, mut e, mut norm) = ([zero; MOST_IN_REGISTERS], [zero; MOST_IN_REGISTERS], zero);
    let mut z = [[T::ZERO; MOST_EACH]; MOST_IN_REGISTERS];
    #[unroll]
    for i in 0..n {
        d[i] = band.get_real(i, DIAGONAL);
        e[i] = if i + 1 < n { band.get_real(i, OFF_DIAGONAL) } else { zero };
        z[i] = own_of_column(plan, lane, vectors, plan.left, i);
        norm = norm.max(d[i].abs() + e[i].abs());
    }
    let (small, mut converged) = (rounding_error::<T::Part>(norm), false);
    #[unroll(1)]
    for _ in 0..SWEEPS_EACH * n {
        // The last block with no negligible element beside the diagonal, and its last two rows.
        let (mut joined, mut before, mut joint, mut corner) = (0_u32, zero, zero, zero);
        #[unroll]
        for i in 0..n - 1 {
            let is_joined = e[i].abs() > small;
            joined |= (is_joined as u32) << i;
            before = if is_joined { d[i] } else { before };
            joint = if is_joined { e[i] } else { joint };
            corner = if is_joined { d[i + 1] } else { corner };
        }
        if joined == 0 {
            converged = true;
            break;
        }
        let last = 32 - joined.leading_zeros();
        let first = 32 - (!joined & ((1_u32 << last) - 1)).leading_zeros();
        let (below, mut bulge) = (shift_below::<T::Part>(before - corner, joint), zero);
        #[unroll]
        for i in 0..n - 1 {
            if i - first < last - first {
                let above = e[i.max(1) - 1];
                let (x, y) =
                    if i == first { (d[i] - corner + below, e[i]) } else { (above, bulge) };
                let (c, s) = rotation::<T::Part>(x, y);
                if i > 0 {
                    e[i.max(1) - 1] = c.mul_add(above, s * bulge);
                }
                let h = s.mul_add(d[i + 1] - d[i], (e[i] + e[i]) * c);
                d[i] = s.mul_add(h, d[i]);
                d[i + 1] = (-s).mul_add(h, d[i + 1]);
                e[i] = c.mul_add(h, -e[i]);
                bulge = s * e[i + 1];
                e[i + 1] *= c;
                #[unroll]
                for own in 0..plan.each {
                    let (left, right) = (z[i][own], z[i + 1][own]);
                    z[i][own] = mixed(c, left, s, right);
                    z[i + 1][own] = mixed(c, right, -s, left);
                }
            }
        }
    }
    g.sub_group_barrier();
    #[unroll]
    for i in 0..n {
        set_own_of_column(plan, lane, vectors, plan.left, i, z[i]);
        if lane == 0 {
            band.set_real(i, DIAGONAL, d[i]);
        }
    }
    g.sub_group_barrier();
    converged
}
