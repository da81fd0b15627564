//! The steps that faer does in place.
//!
//! Each `unsafe` block gives faer the operands of an [`Item`], in the shapes that were validated.

use enq_faer::{self as faer, Matrix};

use super::inspect::{bad_divisor, fill_with_nan, is_finite};
use super::{Item, Number};
use crate::host::StridedMatrix;
use crate::report::NOT_FINITE;
use crate::step::{Modes, Step};
use crate::{Op, Uplo, indefinite};

pub(super) fn getrf<T: Number>(item: &Item) {
    // faer writes the pivots to a copy. Halfway through they are relative to a block, and a panic must
    // not leave such invalid ones in `Pivots`.
    let pivots = item.slice(1);
    let mut found = vec![0; pivots.len()];
    let a = item.operand::<T>(0);
    // SAFETY: see the module.
    let zero = unsafe { T::getrf(matrix(a), &mut found) };
    pivots.copy_from_slice(&found);
    // In a square matrix with no zero pivot, the updates carry any NaN or infinity to the diagonal.
    let is_hidden = (a.rows != a.cols || zero > 0) && !is_finite(a, Modes::NONE);
    if is_hidden || bad_divisor(a.diagonal()) == NOT_FINITE {
        item.fail(2, NOT_FINITE);
        fill_with_nan(a, Modes::NONE);
    }
    item.fail(2, zero as i32);
}

pub(super) fn getrs<T: Number>(item: &Item) {
    if bad_divisor(item.operand::<T>(0).diagonal()) != 0 {
        return fill_with_nan(item.operand::<T>(2), Modes::NONE);
    }
    let (op, lu, b) = (faer_op(item.modes().op), matrix(item.operand(0)), matrix(item.operand(2)));
    // SAFETY: see the module.
    unsafe { T::getrs(op, lu, item.pivots(1), b) }
}

pub(super) fn laswp<T: Number>(item: &Item) {
    // SAFETY: see the module.
    unsafe { T::laswp(matrix(item.operand(0)), item.pivots(1)) }
}

pub(super) fn potrf<T: Number>(item: &Item) {
    let (a, modes) = (item.operand::<T>(0), item.modes());
    // SAFETY: see the module.
    let minor = match unsafe { T::potrf(faer_uplo(modes.uplo), matrix(a)) } {
        0 => (0..a.rows).position(|i| !a.get(i, i).is_finite()).map_or(0, |i| i + 1),
        minor => minor,
    };
    if minor > 0 {
        item.fail(1, minor as i32);
        fill_with_nan(a, modes);
    }
}

pub(super) fn potrs<T: Number>(item: &Item) {
    if bad_divisor(item.operand::<T>(0).diagonal()) != 0 {
        return fill_with_nan(item.operand::<T>(1), Modes::NONE);
    }
    // SAFETY: see the module.
    unsafe {
        T::potrs(faer_uplo(item.modes().uplo), matrix(item.operand(0)), matrix(item.operand(1)))
    }
}

pub(super) fn sytrf<T: Number>(item: &Item) {
    let hermitian = item.0.job.step == Step::Hetrf;
    let factor = |a: &mut [T], pivots: &mut [i32]| indefinite::factor(a, pivots, hermitian, update);
    let info = indefinite::in_triangle(item.modes().uplo, item.operand(0), item.slice(1), factor);
    item.set_info(2, info as usize);
}

/// See [`indefinite::Update`].
pub(crate) fn update<T: Number>(n: usize, l: &[T], w: &[T], hermitian: bool, rest: &mut [T]) {
    let rows = rest.len() / n;
    let last_rows = |start: *mut T, len: usize| {
        let ptr = start.wrapping_add(n - rows);
        Matrix { ptr, rows, cols: len / n, row_stride: 1, col_stride: n as isize }
    };
    let [l, w] = [l, w].map(|columns| last_rows(columns.as_ptr().cast_mut(), columns.len()));
    let rest = last_rows(rest.as_mut_ptr(), rest.len());
    let op = if hermitian { faer::Op::Adjoint } else { faer::Op::Transpose };
    // SAFETY: each is a block of its slice, and only `rest` is written.
    unsafe { T::gemmt(faer::Uplo::Lower, -T::one(), faer::Op::None, l, op, w, rest) }
}

pub(super) fn matrix<T>(
    StridedMatrix { origin, rows, cols, down, across }: StridedMatrix<T>,
) -> Matrix<T> {
    Matrix { ptr: origin, rows, cols, row_stride: down, col_stride: across }
}

fn faer_op(op: Op) -> faer::Op {
    match op {
        Op::NoTrans => faer::Op::None,
        Op::Trans => faer::Op::Transpose,
        _ => faer::Op::Adjoint,
    }
}

fn faer_uplo(uplo: Uplo) -> faer::Uplo {
    if uplo == Uplo::Upper { faer::Uplo::Upper } else { faer::Uplo::Lower }
}
