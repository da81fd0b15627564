//! LU with partial pivoting, in LAPACK's form.
//!
//! faer multiplies by each pivot's reciprocal, so a zero or subnormal pivot fills the rest of the
//! matrix with NaN, where LAPACK carries on. So faer gets one panel at a time, of which a copy is
//! kept: a panel that broke down is restored and halved, until the bad column stands alone.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{abs1, eps, min_positive, mul, mul_real, neg, one, recip, zero};
use faer::{MatMut, MatRef};

use crate::blas::{gemm, solve_left};
use crate::{Diag, Field, Op, Uplo, parallel};

/// The most columns that faer factors at once.
const PANEL: usize = 64;

pub(crate) fn getrf<T: Field>(a: MatMut<'_, T>, pivots: &mut [i32]) -> usize {
    if pivots.is_empty() {
        return 0;
    }
    let (mut tall, mut rest) = a.split_at_col_mut(pivots.len());
    factor_tall(tall.rb_mut(), pivots);
    if rest.ncols() > 0 {
        swap_rows(rest.rb_mut(), pivots, false);
        solve_left(Uplo::Lower, Diag::Unit, Op::None, tall.rb(), rest);
    }
    (0..pivots.len()).find(|&i| tall[(i, i)] == zero()).map_or(0, |i| i + 1)
}

pub(crate) fn getrs<T: Field>(op: Op, lu: MatRef<'_, T>, pivots: &[i32], mut b: MatMut<'_, T>) {
    if op == Op::None {
        swap_rows(b.rb_mut(), pivots, false);
        solve_left(Uplo::Lower, Diag::Unit, op, lu, b.rb_mut());
        solve_left(Uplo::Upper, Diag::NonUnit, op, lu, b);
    } else {
        solve_left(Uplo::Upper, Diag::NonUnit, op, lu, b.rb_mut());
        solve_left(Uplo::Lower, Diag::Unit, op, lu, b.rb_mut());
        swap_rows(b, pivots, true);
    }
}

pub(crate) fn swap_rows<T: Field>(a: MatMut<'_, T>, pivots: &[i32], reverse: bool) {
    for mut column in a.col_iter_mut() {
        let swap = |(row, &pivot): (usize, &i32)| {
            let other = pivot as usize - 1;
            (column[row], column[other]) = (column[other], column[row]);
        };
        let swaps = pivots.iter().enumerate();
        if reverse { swaps.rev().for_each(swap) } else { swaps.for_each(swap) }
    }
}

/// Factors a matrix with at least as many rows as columns.
fn factor_tall<T: Field>(mut a: MatMut<'_, T>, pivots: &mut [i32]) {
    let cols = a.ncols();
    if cols <= PANEL && try_panel(a.rb_mut(), pivots) {
        return;
    }
    if cols == 1 {
        pivots[0] = factor_tiny_column(a);
        return;
    }
    let half = if cols > PANEL { (cols / 2).next_multiple_of(PANEL) } else { cols / 2 };
    let (mut left, mut right) = a.split_at_col_mut(half);
    let (first, second) = pivots.split_at_mut(half);

    factor_tall(left.rb_mut(), first);
    swap_rows(right.rb_mut(), first, false);
    let (l00, l10) = left.split_at_row_mut(half);
    let (mut u01, mut a11) = right.split_at_row_mut(half);
    solve_left(Uplo::Lower, Diag::Unit, Op::None, l00.rb(), u01.rb_mut());
    gemm(neg(&one::<T>()), Op::None.of(l10.rb()), Op::None.of(u01.rb()), one(), a11.rb_mut());

    factor_tall(a11, second);
    swap_rows(l10, second, false);
    second.iter_mut().for_each(|pivot| *pivot += half as i32);
}

/// Has faer factor `a`. If a pivot was too small to invert, restores `a` and returns `false`.
fn try_panel<T: Field>(mut a: MatMut<'_, T>, pivots: &mut [i32]) -> bool {
    let (rows, cols) = a.shape();
    let saved = a.rb().cloned();
    let par = parallel::for_size(rows, cols, cols);
    let scratch = lu_in_place_scratch::<usize, T>(rows, cols, par, Default::default());
    let (mut source, mut target) = (vec![0_usize; rows], vec![0_usize; rows]);
    let mut scratch = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut scratch);
    lu_in_place(a.rb_mut(), &mut source, &mut target, par, stack, Default::default());

    if (0..cols).any(|i| abs1(&a[(i, i)]) < min_positive()) {
        a.copy_from(saved.as_ref());
        return false;
    }
    // Row `i` came from row `source[i]`. Undoing the exchanges in order finds each one again:
    // the first put `source[0]` on top, and with it removed the same holds for the second.
    for (row, pivot) in pivots.iter_mut().enumerate() {
        let (other, displaced) = (source[row], target[row]);
        *pivot = other as i32 + 1;
        source[displaced] = other;
        target[other] = displaced;
    }
    true
}

/// Factors a column of zeros and subnormal numbers, and returns its pivot.
fn factor_tiny_column<T: Field>(mut a: MatMut<'_, T>) -> i32 {
    let larger = |best, i| {
        if abs1(&a[(i, 0)]) > abs1(&a[(best, 0)]) { i } else { best }
    };
    let pivot = (1..a.nrows()).fold(0, larger) as i32 + 1;
    swap_rows(a.rb_mut(), &[pivot], false);
    if a[(0, 0)] != zero() {
        let lift = recip(&eps::<T::Real>());
        let inverse = recip(&mul_real(&a[(0, 0)], &lift));
        for i in 1..a.nrows() {
            a[(i, 0)] = mul(&mul_real(&a[(i, 0)], &lift), &inverse);
        }
    }
    pivot
}
