//! LU with partial pivoting, in LAPACK's form.
//!
//! faer multiplies by each pivot's reciprocal, so a zero or subnormal pivot fills the rest of the
//! matrix with NaN, where LAPACK carries on. So faer gets a copy of one panel at a time: a panel
//! that broke down is halved, until the bad column stands alone.

use std::sync::OnceLock;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{
    PartialPivLuParams, lu_in_place, lu_in_place_scratch,
};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place_with_conj as solve_unit_lower;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{abs1, eps, min_positive, mul, mul_real, neg, one, recip, zero};
use faer::{Accum, Auto, Conj, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::blas::{gemm, solve_left};
use crate::{Diag, Field, Op, Uplo, panels, parallel};

/// The most columns that faer factors at once.
const PANEL: usize = 64;

pub(crate) fn getrf<T: Field>(a: MatMut<'_, T>, pivots: &mut [i32]) -> usize {
    if pivots.is_empty() {
        return 0;
    }
    let (mut tall, mut rest) = a.split_at_col_mut(pivots.len());
    match panels::width(pivots.len()) {
        Some(width) => factor_in_panels(tall.rb_mut(), width, pivots),
        None => factor_tall(tall.rb_mut(), pivots),
    }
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

/// [`factor_tall`] for several threads.
fn factor_in_panels<T: Field>(mut a: MatMut<'_, T>, width: usize, pivots: &mut [i32]) {
    let found = Panels { width, pivots: pivots.chunks(width).map(|_| OnceLock::new()).collect() };
    panels::factor(a.rb_mut(), width, &found);
    let found = found.pivots.into_iter().map(|pivots| pivots.into_inner().unwrap_or_default());
    let found: Vec<_> = found.collect();
    // Only now, as the panels were being read.
    a.par_col_chunks_mut(width).enumerate().for_each(|(index, block)| {
        for mut column in block.col_iter_mut() {
            for (later, pivots) in found.iter().enumerate().skip(index + 1) {
                swap_rows(column.rb_mut().get_mut(later * width..).as_mat_mut(), pivots, false);
            }
        }
    });
    for (index, (pivots, found)) in pivots.chunks_mut(width).zip(found).enumerate() {
        pivots.iter_mut().zip(found).for_each(|(pivot, own)| *pivot = own + (index * width) as i32);
    }
}

/// The pivots of each panel, counted from its first row.
struct Panels {
    width: usize,
    pivots: Vec<OnceLock<Vec<i32>>>,
}

impl<T: Field> panels::Steps<T> for Panels {
    fn factor(&self, start: usize, block: MatMut<'_, T>) {
        let mut pivots = vec![0; block.ncols()];
        factor_tall(block.get_mut(start.., ..), &mut pivots);
        self.pivots[start / self.width].get_or_init(|| pivots);
    }

    fn update(&self, start: usize, panel: MatRef<'_, T>, block: MatMut<'_, T>) {
        let Some(pivots) = self.pivots[start / self.width].get() else { return };
        let mut block = block.get_mut(start.., ..);
        swap_rows(block.rb_mut(), pivots, false);
        let (l00, l10) = panel.get(start.., ..).split_at_row(self.width);
        let (mut u01, a11) = block.split_at_row_mut(self.width);
        solve_unit_lower(l00, Conj::No, u01.rb_mut(), Par::Seq);
        matmul_with_conj(
            a11,
            Accum::Add,
            l10,
            Conj::No,
            u01.rb(),
            Conj::No,
            neg(&one::<T>()),
            Par::Seq,
        );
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

/// Has faer factor `a`. If a pivot was too small to invert, leaves `a` and returns `false`.
fn try_panel<T: Field>(mut a: MatMut<'_, T>, pivots: &mut [i32]) -> bool {
    let ((rows, cols), mut copy) = (a.shape(), a.rb().cloned());
    // Sharing pays only for a very tall panel.
    let par = parallel::for_size(rows / 32, cols, cols);
    let mut params = <PartialPivLuParams as Auto<T>>::auto();
    params.recursion_threshold = 8;
    let scratch = lu_in_place_scratch::<usize, T>(rows, cols, par, params.into());
    let (mut source, mut target) = (vec![0_usize; rows], vec![0_usize; rows]);
    let mut scratch = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut scratch);
    lu_in_place(copy.as_mut(), &mut source, &mut target, par, stack, params.into());

    if (0..cols).any(|i| abs1(&copy[(i, i)]) < min_positive()) {
        return false;
    }
    a.copy_from(copy.as_ref());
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
