//! What libraries have added to the BLAS.

use enq_core::MatrixShape;

#[cfg(feature = "gpu")]
use crate::kernels::level1::Level1;
use crate::problem::Operand;
use crate::{Byte, Op, Scalar, Side, Uplo};

enq_kit::routines! {
    { family: "blas", runner: run, notes: [&str; 2] }

    /// Enqueues `y ← alpha·x + beta·y`.
    fn axpby [T: Scalar]
        (alpha: scalar<T>, x: vector<T> = Len(N), beta: scalar<T>, y: vector_mut<T> = Len(N))
    => { Combine { alpha, a: x, beta, b: y, c: y } launch (T::Kernels::axpby) }
    on ["loops", "a kernel"];

    /// Enqueues [`gemm`](crate::gemm) on one triangle of `C`.
    fn gemmt [T: Scalar] (
        uplo: mode<Uplo>, op_a: mode<Op>, op_b: mode<Op>, alpha: scalar<T>,
        a: matrix<T> = After(op_a, N, K), b: matrix<T> = After(op_b, K, N),
        beta: scalar<T>, c: matrix_mut<T> = Square(N),
    ) => { Gemm { alpha, a: a.op(op_a), b: b.op(op_b), beta, c: c.triangle(uplo) } }
    on ["faer", "a kernel for short sums, or `gemm` by blocks and a kernel"];

    /// Enqueues `C ← alpha·(op_a(A) − a_offset)·(op_b(B) − b_offset) + beta·C + c_offset`.
    ///
    /// `c_offset` is one element, one row or one column, which is repeated, or has the sizes of `C`.
    /// The product is exact, however large. The result is rounded to the nearest integer, ties to
    /// even, and saturates.
    fn gemm_bias [A: Byte, B: Byte] (
        op_a: mode<Op>, op_b: mode<Op>, alpha: scalar<f32>,
        a: matrix<A> = After(op_a, M, K), a_offset: mode<A>,
        b: matrix<B> = After(op_b, K, N), b_offset: mode<B>,
        beta: scalar<f32>, c: matrix_mut<i32> = Dims(M, N), c_offset: matrix<i32> = Repeats(M, N),
    ) => { Mixed {
        alpha, a: a.op(op_a), b: b.op(op_b), beta, c, d: c_offset.broadcast_to(c),
        offsets: [a_offset.into(), b_offset.into()],
    } } on ["faer, on wider copies", "a kernel for small products, or `GemmEx` with kernels around it"];

    /// Enqueues `C ← diag(x)·A`, or `A·diag(x)` on the right.
    fn dgmm / dgmm_batch / dgmm_group [T: Scalar] (
        side: mode<Side>, a: matrix<T> = Dims(M, N), x: vector<T> = Len(order_on(side)),
        c: matrix_mut<T> = Dims(M, N),
    ) => { Hadamard { a, b: x.on(side).broadcast_to(c), c } } on ["loops", "a kernel"];

    /// Enqueues `B ← alpha·op(A)`.
    fn omatcopy / omatcopy_batch / omatcopy_group [T: Scalar]
        (op: mode<Op>, alpha: scalar<T>, a: matrix<T> = After(op, M, N), b: matrix_mut<T> = Dims(M, N))
    => { Combine { alpha, a: a.op(op), c: b } } on ["loops", "a kernel"];

    /// Enqueues `B ← alpha·op(A)`, for matrices with gaps in both directions.
    ///
    /// `A` is every `a_step`th element, from the first, of each column of `a`; of each row, if that
    /// is row-major. `B` is taken from `b` likewise.
    fn omatcopy2 [T: Scalar] (
        op: mode<Op>, alpha: scalar<T>, a: matrix<T> = Spaced(a_step, op, M, N), a_step: mode<usize>,
        b: matrix_mut<T> = Spaced(b_step, Op::NoTrans, M, N), b_step: mode<usize>,
    ) => { Combine { alpha, a: a.op(op), c: b } } on ["loops", "a kernel"];

    /// Enqueues `B ← alpha·op(A)` in place.
    ///
    /// `A` is `ab` in the shape `from`, and `B` is `ab` in the shape `to`. Elements outside `B`
    /// stay as they are. Unless each element keeps its place, it goes through a copy.
    fn imatcopy / imatcopy_batch / imatcopy_group [T: Scalar] (
        op: mode<Op>, alpha: scalar<T>, ab: view_mut<T> = Reshaped(from, op, to),
        from: mode<MatrixShape>, to: mode<MatrixShape>,
    ) => { Rearrange {
        alpha, a: Operand::matrix(ab.ty, ab.address, from).op(op), c: Operand::matrix(ab.ty, ab.address, to),
    } } on ["loops", "kernels"];

    /// Enqueues `C ← alpha·op_a(A) + beta·op_b(B)`.
    #[doc(alias = "geam")]
    fn omatadd / omatadd_batch / omatadd_group [T: Scalar] (
        op_a: mode<Op>, op_b: mode<Op>, alpha: scalar<T>, a: matrix<T> = After(op_a, M, N),
        beta: scalar<T>, b: matrix<T> = After(op_b, M, N), c: matrix_mut<T> = Dims(M, N),
    ) => { Combine { alpha, a: a.op(op_a), beta, b: b.op(op_b), c } } on ["loops", "a kernel"];
}
