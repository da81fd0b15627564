//! The rules of each routine's arguments, and the form in which backends get them.
//!
//! Each function returns `None` if the vendor has nothing to compute, so no backend sees an empty
//! output.

use enq_core::{Matrix, MatrixMut, Result, ScalarArg, Value, Vector, VectorMut, ViewMut};

use crate::internal::{Checked, Rules};
use crate::{Diag, Op, Scalar, Side, Uplo};

pub(crate) type Axpy<'a, T> = (ScalarArg<'a, T>, Vector<'a, T>, VectorMut<'a, T>);
pub(crate) type Scal<'a, T> = (ScalarArg<'a, T>, VectorMut<'a, T>);
pub(crate) type Dot<'a, T> = (bool, Vector<'a, T>, Vector<'a, T>, ViewMut<'a, T>);
pub(crate) type Nrm2<'a, T> = (Vector<'a, T>, ViewMut<'a, <T as Scalar>::Real>);
pub(crate) type Gemv<'a, T> =
    (ScalarArg<'a, T>, Factor<'a, T>, Vector<'a, T>, ScalarArg<'a, T>, VectorMut<'a, T>);
pub(crate) type Gemm<'a, T> =
    (ScalarArg<'a, T>, Factor<'a, T>, Factor<'a, T>, ScalarArg<'a, T>, MatrixMut<'a, T>);
pub(crate) type Trsm<'a, T> =
    (Value<Side>, Value<Uplo>, Value<Diag>, ScalarArg<'a, T>, Factor<'a, T>, MatrixMut<'a, T>);

/// `op(A)`.
type Factor<'a, T> = (Value<Op>, Matrix<'a, T>);

#[inline(always)]
pub(crate) fn axpy<'a, T: Scalar>(
    alpha: ScalarArg<'a, T>,
    x: Vector<'a, T>,
    y: VectorMut<'a, T>,
) -> Result<Option<Checked<Axpy<'a, T>>>> {
    let rules = Rules("blas::axpy");
    alpha.check(rules.0, "alpha")?;
    rules.agree("y", (y.len(), "elements"), (x.len(), "the length of `x`"))?;
    Ok(rules.unless(y.is_empty(), (alpha, x, y)))
}

#[inline(always)]
pub(crate) fn scal<'a, T: Scalar>(
    alpha: ScalarArg<'a, T>,
    x: VectorMut<'a, T>,
) -> Result<Option<Checked<Scal<'a, T>>>> {
    let rules = Rules("blas::scal");
    alpha.check(rules.0, "alpha")?;
    Ok(rules.unless(x.is_empty(), (alpha, x)))
}

#[inline(always)]
pub(crate) fn dot<'a, T: Scalar>(
    conjugate: bool,
    x: Vector<'a, T>,
    y: Vector<'a, T>,
    result: ViewMut<'a, T>,
) -> Result<Option<Checked<Dot<'a, T>>>> {
    let rules = Rules(if conjugate { "blas::dotc" } else { "blas::dot" });
    rules.agree("y", (y.len(), "elements"), (x.len(), "the length of `x`"))?;
    rules.agree("result", (result.len(), "elements"), (1, "a single number"))?;
    Ok(rules.unless(x.is_empty(), (conjugate, x, y, result)))
}

#[inline(always)]
pub(crate) fn nrm2<'a, T: Scalar>(
    x: Vector<'a, T>,
    result: ViewMut<'a, T::Real>,
) -> Result<Option<Checked<Nrm2<'a, T>>>> {
    let rules = Rules("blas::nrm2");
    rules.agree("result", (result.len(), "elements"), (1, "a single number"))?;
    Ok(rules.unless(x.is_empty(), (x, result)))
}

#[inline(always)]
pub(crate) fn gemv<'a, T: Scalar>(
    op: Op,
    alpha: ScalarArg<'a, T>,
    a: Matrix<'a, T>,
    x: Vector<'a, T>,
    beta: ScalarArg<'a, T>,
    y: VectorMut<'a, T>,
) -> Result<Option<Checked<Gemv<'a, T>>>> {
    let rules = Rules("blas::gemv");
    alpha.check(rules.0, "alpha")?;
    beta.check(rules.0, "beta")?;
    let (rows, cols) = after(op, rules.single("a", a.shape())?);
    rules.agree("x", (x.len(), "elements"), (cols, "the columns of op(`a`)"))?;
    rules.agree("y", (y.len(), "elements"), (rows, "the rows of op(`a`)"))?;
    Ok(rules.unless(y.is_empty(), (alpha, (Value(op), a), x, beta, y)))
}

#[inline(always)]
pub(crate) fn gemm<'a, T: Scalar>(
    alpha: ScalarArg<'a, T>,
    (op_a, a): (Op, Matrix<'a, T>),
    (op_b, b): (Op, Matrix<'a, T>),
    beta: ScalarArg<'a, T>,
    c: MatrixMut<'a, T>,
) -> Result<Option<Checked<Gemm<'a, T>>>> {
    let rules = Rules("blas::gemm");
    alpha.check(rules.0, "alpha")?;
    beta.check(rules.0, "beta")?;
    let (m, k) = after(op_a, rules.single("a", a.shape())?);
    let (inner, n) = after(op_b, rules.single("b", b.shape())?);
    let (rows, cols) = rules.single("c", c.shape())?;
    rules.agree("b", (inner, "rows after `op_b`"), (k, "the columns of op_a(`a`)"))?;
    rules.agree("c", (rows, "rows"), (m, "the rows of op_a(`a`)"))?;
    rules.agree("c", (cols, "columns"), (n, "the columns of op_b(`b`)"))?;
    Ok(rules.unless(m == 0 || n == 0, (alpha, (Value(op_a), a), (Value(op_b), b), beta, c)))
}

pub(crate) fn trsm<'a, T: Scalar>(
    side: Side,
    uplo: Uplo,
    op: Op,
    diag: Diag,
    alpha: ScalarArg<'a, T>,
    a: Matrix<'a, T>,
    b: MatrixMut<'a, T>,
) -> Result<Option<Checked<Trsm<'a, T>>>> {
    let rules = Rules("blas::trsm");
    alpha.check(rules.0, "alpha")?;
    let order = rules.square("a", a.shape())?;
    let (rows, cols) = rules.single("b", b.shape())?;
    let touching = if side == Side::Left { (rows, "rows") } else { (cols, "columns") };
    rules.agree("b", touching, (order, "the order of `a`"))?;
    let args = (Value(side), Value(uplo), Value(diag), alpha, (Value(op), a), b);
    Ok(rules.unless(rows == 0 || cols == 0, args))
}

fn after(op: Op, (rows, cols): (usize, usize)) -> (usize, usize) {
    if op == Op::NoTrans { (rows, cols) } else { (cols, rows) }
}
