//! Products and solves with dense matrices, which faer has. Bands and packed triangles go on to `lines`.
//!
//! Each `unsafe` block gives faer operands of the item or copies of them, in the roles and the
//! shapes that its formula has for them.

use enq_core::Result;
use enq_faer::{self as faer, Diag, Op, Side, Uplo};
use enq_kit::host::fallible;

use super::combine::{accumulated, copy_times, make_diagonal_real, scale, zip};
use super::matrix::{Field, Item, Matrix};
use super::{lines, matrix_vector};
use crate::problem::{Operand, Operation};

/// The elements of a [long](is_long) matrix. There are fewer in a debug build, so that its tests meet many.
const LONG: usize = if cfg!(debug_assertions) { 1 << 9 } else { 1 << 14 };

pub(super) fn gemv<T: Field>(item: &Item) -> Result<()> {
    if !item.a::<T>().is_dense() || is_long(&item.a::<T>()) {
        return lines::multiply::<T>(item);
    }
    let ((op, a), x, y) = (factor(item.a::<T>()), item.b().raw_vector(), item.c().raw_vector());
    // SAFETY: see the module.
    unsafe { T::gemv(item.alpha(), op, a, x, item.beta(), y) };
    Ok(())
}

pub(super) fn trsv<T: Field>(item: &Item) -> Result<()> {
    if !item.a::<T>().is_dense() {
        return lines::solve::<T>(item);
    }
    trsm::<T>(item);
    Ok(())
}

pub(super) fn ger<T: Field>(item: &Item) -> Result<()> {
    if is_long(&item.c::<T>()) {
        return lines::update::<T>(item);
    }
    multiply(item.alpha(), item.a(), item.b().t(), T::ONE, item.c())
}

/// Whether a pass over the matrix repays the set-up of enq's own code, which shares it between the cores sooner
/// than faer does. Its lines must have no gaps.
pub(super) fn is_long(a: &Operand) -> bool {
    a.rows.saturating_mul(a.cols) >= LONG && a.step == 1
}

/// Whether a product is that of a [long](is_long) matrix and a vector, or its transpose is.
pub(super) fn is_matrix_vector(a: &Operand, b: &Operand, c: &Operand) -> bool {
    c.is_full() && ((c.cols == 1 && is_long(a)) || (c.rows == 1 && is_long(b)))
}

pub(super) fn gemm<T: Field>(item: &Item) -> Result<()> {
    let (alpha, a, b, c) = (item.alpha::<T>(), item.a(), item.b(), item.c());
    if alpha != T::ZERO && is_matrix_vector(&a, &b, &c) {
        let (inputs, y) =
            if c.cols == 1 && is_long(&a) { ([a, b], c) } else { ([b.t(), a.t()], c.t()) };
        return matrix_vector::multiply(Operation::Gemv, [alpha, item.beta()], inputs, y);
    }
    multiply(alpha, a, b, item.beta(), c)
}

pub(super) fn symm<T: Field>(item: &Item) -> Result<()> {
    let (a, hermitian) = (item.a::<T>(), item.operation() == Operation::Hemm);
    let mut full = fallible::zeros(a.rows * a.rows)?;
    let full = Matrix::over(&mut full, [a.rows; 2]);
    copy_times(T::ONE, a, full.triangle_of(a));
    copy_times(T::ONE, a.conj_if(hermitian), full.t().triangle_of(a));
    if hermitian {
        make_diagonal_real(full);
    }
    multiply(item.alpha(), full, item.b(), item.beta(), item.c())
}

/// The updates of rank k and 2k.
pub(super) fn update<T: Field>(item: &Item) -> Result<()> {
    let hermitian = matches!(item.operation(), Operation::Herk | Operation::Her2k);
    let (alpha, a, b, c) = (item.alpha::<T>(), item.a(), item.b(), item.c());
    scale(c, item.beta(), hermitian);
    if alpha == T::ZERO {
        return Ok(());
    }
    if b.is_absent() {
        multiply(alpha, a, a.t().conj_if(hermitian), T::ONE, c)?;
    } else {
        multiply(alpha, a, b.t().conj_if(hermitian), T::ONE, c)?;
        multiply(alpha.conj_if(hermitian), b, a.t().conj_if(hermitian), T::ONE, c)?;
    }
    if hermitian {
        make_diagonal_real(c);
    }
    Ok(())
}

pub(super) fn trmm<T: Field>(item: &Item) {
    let (uplo, diag, (op, a)) = triangle(item.a::<T>());
    // SAFETY: see the module.
    unsafe { T::trmm(uplo, diag, item.alpha(), op, a, item.c().raw()) }
}

pub(super) fn trsm<T: Field>(item: &Item) {
    let (uplo, diag, (op, a)) = triangle(item.a::<T>());
    // SAFETY: see the module.
    unsafe { T::trsm(Side::Left, uplo, diag, item.alpha(), op, a, item.c().raw()) }
}

/// `c ← alpha·a·b + beta·c`, where `c` may be a triangle, and is neither `a` nor `b`.
pub(super) fn multiply<T: Field>(
    alpha: T,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    beta: T,
    c: Matrix<'_, T>,
) -> Result<()> {
    assert_eq!((a.rows, a.cols, b.cols), (c.rows, b.rows, c.cols));
    let ((op_a, a), (op_b, b)) = (factor(a), factor(b));
    if c.is_full() {
        // SAFETY: see the module.
        unsafe { T::gemm(alpha, op_a, a, op_b, b, beta, c.raw()) };
        return Ok(());
    }
    if alpha == T::ZERO {
        scale(c, beta, false);
        return Ok(());
    }
    // Near the diagonal faer also adds to the other triangle, for `Complex64` at least.
    let mut product = fallible::zeros(c.rows * c.rows)?;
    let product = Matrix::over(&mut product, [c.rows; 2]).t_if(c.row_major).triangle_of(c);
    // SAFETY: see the module.
    unsafe { T::gemmt(faer_uplo(c.uplo()), alpha, op_a, a, op_b, b, product.raw()) };
    zip(c, [product, c], |product, c| accumulated(product, beta, c));
    Ok(())
}

fn faer_uplo(uplo: crate::Uplo) -> Uplo {
    if uplo == crate::Uplo::Upper { Uplo::Upper } else { Uplo::Lower }
}

/// `a` as an op and a matrix for faer, which has no plain conjugate: that is the adjoint of the transpose.
fn factor<T: Field>(a: Matrix<'_, T>) -> (Op, faer::Matrix<T>) {
    (if a.conj { Op::Adjoint } else { Op::None }, a.t_if(a.conj).raw())
}

fn triangle<T: Field>(a: Matrix<'_, T>) -> (Uplo, Diag, (Op, faer::Matrix<T>)) {
    let uplo = faer_uplo(a.t_if(a.conj).uplo());
    (uplo, if a.unit { Diag::Unit } else { Diag::NonUnit }, factor(a))
}
