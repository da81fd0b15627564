//! Products of a sparse matrix with a vector, and with a dense matrix.

use enq_core::view::Strided;
use enq_core::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Element, MatrixShape, Queue, Result, ScalarArg,
};
use enq_kit::Route;

use super::{Rules, output, route_with_cusparse, size_of_op};
use crate::analysis::Selection;
use crate::field::{Field, Routine};
use crate::problem::{Operand, Product};
use crate::{AsSparse, Op, Scalar, SparseView};

/// Enqueues `y ← alpha·op(A)·x + beta·y`.
///
/// If `beta` is 0, `y` is not read. If `alpha` is 0, nothing in `A` or `x` reaches the result.
pub fn spmv<'a, T: Scalar>(
    q: &Queue,
    op: Op,
    alpha: impl Into<ScalarArg<'a, T>>,
    a: &impl AsSparse<T>,
    x: &impl AsVector<T>,
    beta: impl Into<ScalarArg<'a, T>>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    let (name, alpha, beta) = ("sparse::spmv", alpha.into(), beta.into());
    let (a, x, y) = (a.as_sparse(), x.vector(), y.vector_mut());
    let (rules, [rows, cols]) = (Rules::new(name, q, &a)?, size_of_op(op, &a));
    rules.scalar("alpha", &alpha)?;
    rules.vector("x", &x, cols)?;
    rules.scalar("beta", &beta)?;
    rules.vector("y", &y, rows)?;
    let (a, outputs) = (operand(name, op, a)?, output(q, beta, &y));
    outputs.finish(Spmv::run(q, Product { name, alpha, a, b: x, conjugates_b: false, beta, c: y }))
}

/// Enqueues `C ← alpha·op_a(A)·op_b(B) + beta·C`, where `B` and `C` are dense, each in either layout.
///
/// If `beta` is 0, `C` is not read. If `alpha` is 0, nothing in `A` or `B` reaches the result.
#[allow(clippy::too_many_arguments, reason = "they are the routine's, in its usual order")]
pub fn spmm<'a, T: Scalar>(
    q: &Queue,
    op_a: Op,
    op_b: Op,
    alpha: impl Into<ScalarArg<'a, T>>,
    a: &impl AsSparse<T>,
    b: &impl AsMatrix<T>,
    beta: impl Into<ScalarArg<'a, T>>,
    c: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let (name, alpha, beta) = ("sparse::spmm", alpha.into(), beta.into());
    let (a, b, c) = (a.as_sparse(), b.as_matrix(), c.as_matrix_mut());
    let (mut rules, [rows, depth]) = (Rules::new(name, q, &a)?, size_of_op(op_a, &a));
    let (b, [b_rows, b_cols]) = match op_b {
        Op::NoTrans => (b, ["rows", "the columns of `b`"]),
        _ => (b.into_transposed(), ["columns", "the rows of `b`"]),
    };
    rules.scalar("alpha", &alpha)?;
    rules.0.count("b", b.shape().batch_count())?;
    rules.0.agree("b", (b.rows(), b_rows), depth)?;
    rules.0.memory("b", &b)?;
    rules.scalar("beta", &beta)?;
    rules.0.count("c", c.shape().batch_count())?;
    rules.0.agree("c", (c.rows(), "rows"), rows)?;
    rules.0.agree("c", (c.cols(), "columns"), (b.cols(), b_cols))?;
    rules.0.memory("c", &c)?;
    let (a, outputs) = (operand(name, op_a, a)?, output(q, beta, &c));
    let conjugates_b = T::IS_COMPLEX && op_b == Op::ConjTrans;
    outputs.finish(if c.cols() == 1 && !conjugates_b {
        let (b, c) = (b.into_column(0)?, c.into_column(0)?);
        Spmv::run(q, Product { name, alpha, a, b, conjugates_b, beta, c })
    } else {
        Spmm::run(q, Product { name, alpha, a, b, conjugates_b, beta, c })
    })
}

#[inline]
pub(super) fn operand<'a, T: Element>(
    name: &str,
    op: Op,
    a: SparseView<'a, T>,
) -> Result<Operand<'a, T>> {
    let (selection, reading) = Selection::of(a.kind, op);
    Ok(Operand { indices: a.structure.rows_of(name, selection)?, values: a.values, reading })
}

struct Spmv;

impl Routine for Spmv {
    type Arguments<'a, T: Element> = Product<'a, T, Strided>;

    fn enqueue<T: Field>(q: &Queue, product: Product<T, Strided>) -> Result<()> {
        match route_with_cusparse(product.name, q)? {
            _ if product.c.is_empty() => Ok(()),
            #[cfg(feature = "cpu")]
            Route::Host => crate::cpu::multiply(q, product),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::spmv(q, product),
            #[cfg(feature = "cuda")]
            Route::Vendor(_) => crate::vendor::spmv(q, product),
            other => Err(other.not_built(product.name, q.device())),
        }
    }
}

struct Spmm;

impl Routine for Spmm {
    type Arguments<'a, T: Element> = Product<'a, T, MatrixShape>;

    fn enqueue<T: Field>(q: &Queue, product: Product<T, MatrixShape>) -> Result<()> {
        match route_with_cusparse(product.name, q)? {
            _ if product.c.rows() == 0 || product.c.cols() == 0 => Ok(()),
            #[cfg(feature = "cpu")]
            Route::Host => crate::cpu::multiply(q, product),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::spmm(q, product),
            #[cfg(feature = "cuda")]
            Route::Vendor(_) => crate::vendor::spmm(q, product),
            other => Err(other.not_built(product.name, q.device())),
        }
    }
}
