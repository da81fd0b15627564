//! The steps that faer does in place.
//!
//! Each `unsafe` block gives faer the operands of an [`Item`], in the shapes that were validated.

use enq_blas::internal::host;
use enq_faer::{self as faer, Matrix, Side, Vector};

use super::{Item, Number};
use crate::host::Grid;
use crate::step::Step;
use crate::{Op, indefinite};

pub(super) fn getrf<T: Number>(item: &Item) {
    // Not in place: midway they are relative to a block, and a panic would leave them so.
    let pivots = item.slice(1);
    let mut found = vec![0; pivots.len()];
    // SAFETY: see the module.
    item.set_info(2, unsafe { T::getrf(matrix(item.grid(0)), &mut found) });
    pivots.copy_from_slice(&found);
}

pub(super) fn getrs<T: Number>(item: &Item) {
    let (op, lu, b) = (host::op(item.modes().op), matrix(item.grid(0)), matrix(item.grid(2)));
    // SAFETY: see the module.
    unsafe { T::getrs(op, lu, item.pivots(1), b) }
}

pub(super) fn laswp<T: Number>(item: &Item) {
    // SAFETY: see the module.
    unsafe { T::laswp(matrix(item.grid(0)), item.pivots(1)) }
}

pub(super) fn potrf<T: Number>(item: &Item) {
    // SAFETY: see the module.
    item.set_info(1, unsafe { T::potrf(host::uplo(item.modes().uplo), matrix(item.grid(0))) });
}

pub(super) fn potrs<T: Number>(item: &Item) {
    // SAFETY: see the module.
    unsafe { T::potrs(host::uplo(item.modes().uplo), matrix(item.grid(0)), matrix(item.grid(1))) }
}

pub(super) fn sytrf<T: Number>(item: &Item) {
    let hermitian = item.0.job.step == Step::Hetrf;
    let factor = |a: &mut [T], pivots: &mut [i32]| indefinite::factor(a, pivots, hermitian, update);
    let info = indefinite::in_triangle(item.modes().uplo, item.grid(0), item.slice(1), factor);
    item.set_info(2, info as usize);
}

/// See [`indefinite::Update`].
fn update<T: Number>(n: usize, l: &[T], w: &[T], hermitian: bool, rest: &mut [T]) {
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

pub(super) fn geqrf<T: Number>(item: &Item) {
    // SAFETY: see the module.
    unsafe { T::geqrf(matrix(item.grid(0)), vector(item.grid(1))) }
}

pub(super) fn ormqr<T: Number>(item: &Item) {
    let (side, adjoint) = (host::side(item.modes().side), item.modes().op != Op::NoTrans);
    let (qr, tau, c) = (matrix(item.grid(0)), vector(item.grid(1)), matrix(item.grid(2)));
    // SAFETY: see the module.
    unsafe { T::unmqr(side, adjoint, qr, tau, c) }
}

/// Applies blocks of reflectors to the identity, the last first, and each only where it acts.
pub(super) fn orgqr<T: Number>(item: &Item) {
    const BLOCK: usize = 96;
    let (a, tau) = (item.grid::<T>(0), item.grid::<T>(1));
    let mut kept = Grid { cols: tau.rows, ..a }.lower_to_vec(T::zero());
    let reflectors = Grid { origin: kept.as_mut_ptr(), down: 1, across: a.rows as isize, ..a };
    for j in 0..a.cols {
        (0..a.rows).for_each(|i| a.set(i, j, if i == j { T::one() } else { T::zero() }));
    }
    for start in (0..tau.rows).step_by(BLOCK).rev() {
        let count = BLOCK.min(tau.rows - start);
        let from = |grid: Grid<T>, cols| Grid {
            origin: grid.origin.wrapping_offset(start as isize * (grid.down + grid.across)),
            rows: a.rows - start,
            cols,
            ..grid
        };
        let tau = Grid { origin: tau.origin.wrapping_add(start), rows: count, ..tau };
        let (qr, rest) = (matrix(from(reflectors, count)), matrix(from(a, a.cols - start)));
        // SAFETY: see the module; `qr` is a block of `kept`.
        unsafe { T::unmqr(Side::Left, false, qr, vector(tau), rest) }
    }
}

pub(super) fn matrix<T>(Grid { origin, rows, cols, down, across }: Grid<T>) -> Matrix<T> {
    Matrix { ptr: origin, rows, cols, row_stride: down, col_stride: across }
}

fn vector<T>(column: Grid<T>) -> Vector<T> {
    Vector { ptr: column.origin, len: column.rows, stride: column.down }
}
