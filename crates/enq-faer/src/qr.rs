//! Householder QR, in LAPACK's form.
//!
//! faer skips a column that nearly depends on earlier ones, and moves the later reflectors up,
//! where LAPACK has one reflector for each column. So faer gets one panel at a time, of which a
//! copy is kept: a panel in which it skipped a column is restored and reduced column by column.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::make_householder_in_place;
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{from_real, neg, one, real, recip, zero};
use faer::{ColMut, ColRef, Mat, MatMut, MatRef};

use crate::blas::{gemm, trsm};
use crate::{Diag, Field, Op, Side, Uplo, parallel};

/// The most reflectors that are made, or applied, at once.
const PANEL: usize = 48;

pub(crate) fn geqrf<T: Field>(a: MatMut<'_, T>, tau: ColMut<'_, T>) {
    reduce(a, tau, PANEL);
}

pub(crate) fn unmqr<T: Field>(
    side: Side,
    adjoint: bool,
    qr: MatRef<'_, T>,
    tau: ColRef<'_, T>,
    mut c: MatMut<'_, T>,
) {
    let count = tau.nrows();
    let others = if side == Side::Left { c.ncols() } else { c.nrows() };
    // Joining reflectors costs about as much as applying them to as many vectors.
    let width = others.clamp(1, PANEL);
    let blocks = count.div_ceil(width);
    for step in 0..blocks {
        let block = if adjoint == (side == Side::Left) { step } else { blocks - 1 - step };
        let (start, end) = (block * width, count.min((block + 1) * width));
        let c = match side {
            Side::Left => c.rb_mut().get_mut(start.., ..),
            Side::Right => c.rb_mut().get_mut(.., start..),
        };
        apply_block(side, adjoint, qr.get(start.., start..end), tau.get(start..end), c);
    }
}

/// Factors `a` in panels of `width` columns.
fn reduce<T: Field>(mut a: MatMut<'_, T>, mut tau: ColMut<'_, T>, width: usize) {
    let count = tau.nrows();
    for start in (0..count).step_by(width) {
        let end = count.min(start + width);
        let (mut panel, rest) = a.rb_mut().get_mut(start.., start..).split_at_col_mut(end - start);
        let mut tau = tau.rb_mut().get_mut(start..end);
        if width == 1 {
            let (mut head, tail) = panel.rb_mut().col_mut(0).split_at_row_mut(1);
            tau[0] = lapack_tau(make_householder_in_place(&mut head[0], tail).tau);
        } else if !try_panel(panel.rb_mut(), tau.rb_mut()) {
            reduce(panel.rb_mut(), tau.rb_mut(), 1);
        }
        apply_block(Side::Left, true, panel.rb(), tau.rb(), rest);
    }
}

/// Has faer factor `a`. If it skipped a column, restores `a` and returns `false`.
fn try_panel<T: Field>(mut a: MatMut<'_, T>, mut tau: ColMut<'_, T>) -> bool {
    let (rows, cols) = a.shape();
    let saved = a.rb().cloned();
    let par = parallel::for_size(rows, cols, cols);
    let mut factor = Mat::zeros(cols, cols);
    let scratch = qr_in_place_scratch::<T>(rows, cols, cols, par, Default::default());
    let mut scratch = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut scratch);
    if qr_in_place(a.rb_mut(), factor.as_mut(), par, stack, Default::default()).rank < cols {
        a.copy_from(saved.as_ref());
        return false;
    }
    for i in 0..cols {
        tau[i] = lapack_tau(real(&factor[(i, i)]));
    }
    true
}

/// faer divides by its `tau`, where LAPACK multiplies.
fn lapack_tau<T: Field>(tau: T::Real) -> T {
    from_real(&recip(&tau))
}

/// Applies a product of reflectors, `I - V·T⁻¹·Vᴴ`, where `T` is the upper triangle of `Vᴴ·V` with
/// `1/tau` on its diagonal. faer's own form of this takes only a real `tau`.
fn apply_block<T: Field>(
    side: Side,
    adjoint: bool,
    reflectors: MatRef<'_, T>,
    tau: ColRef<'_, T>,
    c: MatMut<'_, T>,
) {
    if c.nrows() == 0 || c.ncols() == 0 {
        return;
    }
    let count = tau.nrows();
    let mut v = reflectors.cloned();
    for j in 0..count {
        if tau[j] == zero() {
            v.col_mut(j).fill(zero());
        } else {
            v.col_mut(j).get_mut(..j).fill(zero());
            v[(j, j)] = one();
        }
    }
    let (v, v_adjoint) = (Op::None.of(v.as_ref()), Op::Adjoint.of(v.as_ref()));
    let mut t = Mat::zeros(count, count);
    gemm(one(), v_adjoint, v, zero(), t.as_mut());
    for j in 0..count {
        t[(j, j)] = if tau[j] == zero() { one() } else { recip(&tau[j]) };
    }

    let op = if adjoint { Op::Adjoint } else { Op::None };
    let solve = |w: MatMut<'_, T>| trsm(side, Uplo::Upper, Diag::NonUnit, one(), op, t.as_ref(), w);
    match side {
        Side::Left => {
            let mut w = Mat::zeros(count, c.ncols());
            gemm(one(), v_adjoint, Op::None.of(c.rb()), zero(), w.as_mut());
            solve(w.as_mut());
            gemm(neg(&one::<T>()), v, Op::None.of(w.as_ref()), one(), c);
        }
        Side::Right => {
            let mut w = Mat::zeros(c.nrows(), count);
            gemm(one(), Op::None.of(c.rb()), v, zero(), w.as_mut());
            solve(w.as_mut());
            gemm(neg(&one::<T>()), Op::None.of(w.as_ref()), v_adjoint, one(), c);
        }
    }
}
