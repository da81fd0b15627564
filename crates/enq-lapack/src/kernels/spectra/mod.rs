//! The eigenvalues or singular values of matrices that fit in local memory, each problem in one kernel.
//!
//! A [team](team) of lanes reduces its matrix with reflectors and then runs the QR iteration, as LAPACK's `syev`
//! and `gesvd` do. So the vectors are orthonormal whatever the rank. The loops over a matrix are not unrolled,
//! and so compile quickly at any order.

mod iterate;
mod plan;
mod reduce;
mod reflectors;
mod registers;
mod team;
mod transfer;

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr, tiles};

use self::iterate::diagonalize;
pub(crate) use self::plan::Launch;
use self::plan::{Plan, specialized};
use self::reduce::{bidiagonalize, form, reflectors_end, tridiagonalize};
pub(crate) use self::reflectors::reduce;
use self::team::{LANES, first_tile, lane_of, team_of};
use self::transfer::{load, store_values, store_vectors};
use crate::step::{Args, Dims, Encoder};

/// The *band* is a tile of four columns. This one is the diagonal of the reduced matrix.
const DIAGONAL: u32 = 0;
/// The elements beside that diagonal.
const OFF_DIAGONAL: u32 = 1;
/// The factors of the left reflectors. Those of the right ones follow.
const TAU: u32 = 2;
const BAND_COLUMNS: u32 = 4;

/// A square that counts as zero beside a matrix at its working scale. Its own square is a normal number.
#[device_fn]
fn negligible<R: Float>() -> R {
    let square = const { crate::scalar::negligible(size_of::<R>()) };
    square as R
}

/// If `a` is null, the eigenvectors replace the matrix.
#[kernel(gpu_only, group_size = LANES)]
pub(super) fn small_eigen<T: ComplexField, const IN_REGISTERS: bool>(
    g: Group,
    given: Plan,
    a: Ptr<T>,
    values: Ptr<T::Part>,
    vectors: Ptr<T>,
    _right: Ptr<T>,
    of_a: Dims,
    of_left: Dims,
    _of_right: Dims,
    verdicts: Ptr<i32>,
) {
    let plan = specialized(given);
    let (lane, n) = (lane_of(g, plan), plan.cols);
    // Each reflector is made in the column of the matrix that it has in the vectors.
    let z = first_tile(g, plan, tiles::memory::<T>(g));
    let (matrix, band) = (z.part(0, 1), z.after(n + 1, n));
    let item = g.group_id(0) as i64 * plan.teams as i64 + team_of(g, plan) as i64;
    let (from, is_present) = (if ptr::is_null(a) { vectors } else { a }, item < of_a.count);
    let (by, is_finite) = load(g, plan, (from, of_a, item), matrix);
    tridiagonalize(g, plan, matrix, band);
    g.sub_group_barrier();
    if plan.left > 0 {
        form(g, plan, z, n, n, [1, reflectors_end::<T>(n)], band.part(0, TAU));
    }
    let converged = if IN_REGISTERS {
        registers::diagonalize(g, plan, band, z)
    } else {
        diagonalize::<T, false>(g, plan, band, z, z)
    };
    let is_solved = converged & is_finite;
    let outputs = (values, verdicts, item, is_present);
    let has_failed = store_values::<T, false>(g, plan, band, (by, is_solved), outputs);
    if is_present {
        let modes = [plan.left_by_rows != 0, false, has_failed];
        store_vectors((plan, lane), z, [n, plan.left], band, modes, (vectors, of_left, item));
    }
}

/// `right` gets the transpose of `Vᴴ`.
#[kernel(gpu_only, group_size = LANES)]
pub(super) fn small_svd<T: ComplexField>(
    g: Group,
    given: Plan,
    a: Ptr<T>,
    values: Ptr<T::Part>,
    left: Ptr<T>,
    right: Ptr<T>,
    of_a: Dims,
    of_left: Dims,
    of_right: Dims,
    verdicts: Ptr<i32>,
) {
    let plan = specialized(given);
    let (lane, m, n) = (lane_of(g, plan), plan.rows, plan.cols);
    let u = first_tile(g, plan, tiles::memory::<T>(g));
    let v = u.after(n.max(plan.left), n);
    let band = v.part(0, plan.right);
    let item = g.group_id(0) as i64 * plan.teams as i64 + team_of(g, plan) as i64;
    let is_present = item < of_a.count;
    let (by, is_finite) = load(g, plan, (a, of_a, item), u);
    bidiagonalize(g, plan, u, band);
    #[unroll(1)]
    for k in 1..plan.right {
        #[unroll(1)]
        for i in (k + lane..n).step_by(plan.lanes as usize) {
            v.set(i, k, u.get(k - 1, i));
        }
    }
    g.sub_group_barrier();
    #[unroll(1)]
    for side in 0..2_u32 {
        let (q, rows) = if side == 0 { (u, m) } else { (v, n) };
        let cols = if side == 0 { plan.left } else { plan.right };
        form(g, plan, q, rows, cols, [side, n], band.part(0, TAU + side));
    }
    let is_solved = diagonalize::<T, true>(g, plan, band, u, v) & is_finite;
    let outputs = (values, verdicts, item, is_present);
    let has_failed = store_values::<T, true>(g, plan, band, (by, is_solved), outputs);
    if is_present {
        let modes = [plan.left_by_rows != 0, false, has_failed];
        store_vectors((plan, lane), u, [m, plan.left], band, modes, (left, of_left, item));
        let modes = [plan.right_by_rows != 0, true, has_failed];
        store_vectors((plan, lane), v, [n, plan.right], band, modes, (right, of_right, item));
    }
}

/// Enqueues a whole problem, with the operands that [`Launch::new`] was given.
pub(crate) fn submit(encoder: Encoder<'_>, launch: Launch, args: Args<'_>) -> Result<()> {
    let (Value(job), [a, ..], [_, values, left, right, verdicts]) = args;
    let loaded = launch.specialization().load(encoder.q.device(), launch.kernel)?;
    let dims = (Value(job.dims[0]), Value(job.dims[2]), Value(job.dims[3]));
    let args = (Value(launch.plan), a, values, left, right, dims, verdicts);
    // SAFETY: these are the kernel's parameters. The plan and its local memory were made for these operands,
    // and the groups have a team for each matrix.
    unsafe { loaded.launch(encoder.q, launch.groups, args) }
}
