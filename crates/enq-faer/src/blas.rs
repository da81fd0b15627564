//! BLAS on faer's kernels.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::matmul::{dot::inner_prod, matmul_with_conj};
use faer::linalg::triangular_solve as solve;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{eps, is_finite, min_positive, mul, mul_real, one, recip, zero};
use faer::{Accum, Col, ColMut, ColRef, Conj, MatMut, MatRef, Par, unzip, zip};

use crate::operand::Factor;
use crate::{Diag, Field, Op, Side, Uplo, parallel};

pub(crate) fn axpy<T: Field>(alpha: T, x: ColRef<'_, T>, y: ColMut<'_, T>) {
    if alpha == zero() {
        return;
    }
    if x.row_stride() == 1 && y.row_stride() == 1 {
        // As a matrix-vector product it runs on the widest vectors that the processor has.
        let unit = [one::<T>()];
        let unit = MatRef::from_column_major_slice(&unit, 1, 1);
        let (x, y) = (x.as_mat(), y.as_mat_mut());
        matmul_with_conj(y, Accum::Add, x, Conj::No, unit, Conj::No, alpha, Par::Seq);
    } else {
        zip!(y, x).for_each(|unzip!(y, x)| *y += mul(&alpha, x));
    }
}

pub(crate) fn scale<T: Field>(alpha: T, a: MatMut<'_, T>) {
    if alpha != one() {
        zip!(a).for_each(|unzip!(a)| *a = mul(&alpha, a));
    }
}

/// Like [`scale`], but a zero factor also clears NaN and infinity.
fn scale_or_clear<T: Field>(alpha: T, mut a: MatMut<'_, T>) {
    if alpha == zero() { a.fill(zero()) } else { scale(alpha, a) }
}

pub(crate) fn dot<T: Field>(conjugate: bool, x: ColRef<'_, T>, y: ColRef<'_, T>) -> T {
    let conj = if conjugate { Conj::Yes } else { Conj::No };
    inner_prod(x.transpose(), conj, y, Conj::No)
}

/// faer's norm keeps its range only for contiguous data, and not at the very ends of the range.
pub(crate) fn nrm2<T: Field>(x: ColRef<'_, T>) -> T::Real {
    let scaled = |by: T::Real| {
        let copy = Col::from_fn(x.nrows(), |i| mul_real(&x[i], &by));
        mul(&copy.norm_l2(), &recip(&by))
    };
    let norm = if x.row_stride().unsigned_abs() == 1 { x.norm_l2() } else { scaled(one()) };
    // A power of two, so scaling by it is exact.
    let small = mul(&eps::<T::Real>(), &eps());
    if !is_finite(&norm) {
        scaled(small)
    } else if norm < min_positive() {
        scaled(recip(&small))
    } else {
        norm
    }
}

/// faer's matrix-vector kernels want contiguous vectors, and copying those is cheap beside `A`.
pub(crate) fn gemv<T: Field>(
    alpha: T,
    a: Factor<'_, T>,
    x: ColRef<'_, T>,
    beta: T,
    mut y: ColMut<'_, T>,
) {
    if x.row_stride() != 1 {
        gemv(alpha, a, x.cloned().as_ref(), beta, y);
    } else if y.row_stride() != 1 {
        let mut packed = y.rb().cloned();
        gemv(alpha, a, x, beta, packed.as_mut());
        y.copy_from(packed.as_ref());
    } else {
        gemm(alpha, a, Op::None.of(x.as_mat()), beta, y.as_mat_mut());
    }
}

pub(crate) fn gemm<T: Field>(
    alpha: T,
    (a, conj_a): Factor<'_, T>,
    (b, conj_b): Factor<'_, T>,
    beta: T,
    mut c: MatMut<'_, T>,
) {
    if alpha == zero() {
        return scale_or_clear(beta, c);
    }
    let accumulate = if beta == zero() {
        Accum::Replace
    } else {
        scale(beta, c.rb_mut());
        Accum::Add
    };
    let par = parallel::for_size(c.nrows(), c.ncols(), a.ncols());
    matmul_with_conj(c, accumulate, a, conj_a, b, conj_b, alpha, par);
}

pub(crate) fn gemmt<T: Field>(
    uplo: Uplo,
    alpha: T,
    a: Factor<'_, T>,
    b: Factor<'_, T>,
    c: MatMut<'_, T>,
) {
    let triangle = structure(uplo == Uplo::Lower, Diag::NonUnit);
    structured_product(alpha, (a, BlockStructure::Rectangular), b, Accum::Add, (c, triangle));
}

pub(crate) fn trmm<T: Field>(
    uplo: Uplo,
    diag: Diag,
    alpha: T,
    op: Op,
    a: MatRef<'_, T>,
    mut b: MatMut<'_, T>,
) {
    if alpha == zero() {
        return b.fill(zero());
    }
    let a = (op.of(a), structure((uplo == Uplo::Lower) == (op == Op::None), diag));
    let old = b.rb().cloned();
    let b = (b, BlockStructure::Rectangular);
    structured_product(alpha, a, Op::None.of(old.as_ref()), Accum::Replace, b);
}

fn structure(lower: bool, diag: Diag) -> BlockStructure {
    match (lower, diag) {
        (true, Diag::NonUnit) => BlockStructure::TriangularLower,
        (false, Diag::NonUnit) => BlockStructure::TriangularUpper,
        (true, Diag::Unit) => BlockStructure::UnitTriangularLower,
        (false, Diag::Unit) => BlockStructure::UnitTriangularUpper,
    }
}

fn structured_product<T: Field>(
    alpha: T,
    ((a, conj_a), of_a): (Factor<'_, T>, BlockStructure),
    (b, conj_b): Factor<'_, T>,
    accumulate: Accum,
    (c, of_c): (MatMut<'_, T>, BlockStructure),
) {
    let (of_b, par) =
        (BlockStructure::Rectangular, parallel::for_size(c.nrows(), c.ncols(), a.ncols()));
    triangular::matmul_with_conj(c, of_c, accumulate, a, of_a, conj_a, b, of_b, conj_b, alpha, par);
}

pub(crate) fn trsm<T: Field>(
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: T,
    op: Op,
    a: MatRef<'_, T>,
    mut b: MatMut<'_, T>,
) {
    scale_or_clear(alpha, b.rb_mut());
    if alpha == zero() || b.nrows() == 0 || b.ncols() == 0 {
        return;
    }
    let (a, conj) = op.of(a);
    let lower = (uplo == Uplo::Lower) == (op == Op::None);
    // X·A = B is Aᵀ·Xᵀ = Bᵀ.
    let (a, lower, b) = match side {
        Side::Left => (a, lower, b),
        Side::Right => (a.transpose(), !lower, b.transpose_mut()),
    };
    let par = parallel::for_size(a.nrows(), a.nrows(), b.ncols());
    match (lower, diag) {
        (true, Diag::NonUnit) => solve::solve_lower_triangular_in_place_with_conj(a, conj, b, par),
        (false, Diag::NonUnit) => solve::solve_upper_triangular_in_place_with_conj(a, conj, b, par),
        (true, Diag::Unit) => {
            solve::solve_unit_lower_triangular_in_place_with_conj(a, conj, b, par);
        }
        (false, Diag::Unit) => {
            solve::solve_unit_upper_triangular_in_place_with_conj(a, conj, b, par);
        }
    }
}

/// `B ← op(A)⁻¹·B` for a triangular `A`.
pub(crate) fn solve_left<T: Field>(
    uplo: Uplo,
    diag: Diag,
    op: Op,
    a: MatRef<'_, T>,
    b: MatMut<'_, T>,
) {
    trsm(Side::Left, uplo, diag, one(), op, a, b);
}
