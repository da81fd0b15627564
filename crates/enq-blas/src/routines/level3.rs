//! Level 3: matrices.

use crate::problem::Operation;
use crate::{Diag, Mixed, Numeric, Op, Scalar, Side, Uplo};

enq_kit::routines! {
    { family: "blas", runner: run, notes: [&str; 2] }

    /// Enqueues `C ← alpha·op_a(A)·op_b(B) + beta·C`.
    ///
    /// It computes in the full precision of `T`.
    fn gemm / gemm_batch / gemm_group [T: Scalar] (
        op_a: mode<Op>, op_b: mode<Op>, alpha: scalar<T>, a: matrix<T> = After(op_a, M, K),
        b: matrix<T> = After(op_b, K, N), beta: scalar<T>, c: matrix_mut<T> = Dims(M, N),
    ) => { Gemm { alpha, a: a.op(op_a), b: b.op(op_b), beta, c } or_own or gemm }
    on ["faer", "[a kernel](#small-and-thin-products-on-a-gpu), or `gemm`, `GemmEx`"];

    /// Enqueues [`gemm`] from `I` to `O`, computed in the type `S` of the factors.
    ///
    /// [`Mixed`] lists the combinations.
    ///
    /// ```
    /// # #[cfg(feature = "cpu")] {
    /// use enq_blas::{self as blas, Op::NoTrans, f16};
    /// use enq_cpu::prelude::*;
    ///
    /// let q = Queue::new(&enq_cpu::device()?)?;
    /// let (a, mut c) = (q.filled(4, f16::from_f32(1.5))?, q.zeros::<f16>(4)?);
    /// let a = a.matrix(2, 2)?;
    /// blas::gemm_mixed(&q, NoTrans, NoTrans, 1.0_f32, &a, &a, 0.0, &mut c.matrix_mut(2, 2)?)?;
    /// assert_eq!(q.download(&c)?.wait()?, [f16::from_f32(4.5); 4]);
    /// # }
    /// # Ok::<(), enq_cpu::Error>(())
    /// ```
    #[doc(alias("hgemm", "gemm_ex"))]
    fn gemm_mixed / gemm_mixed_batch / gemm_mixed_group [I: Mixed<O, S>, O: Numeric, S: Numeric] (
        op_a: mode<Op>, op_b: mode<Op>, alpha: scalar<S>, a: matrix<I> = After(op_a, M, K),
        b: matrix<I> = After(op_b, K, N), beta: scalar<S>, c: matrix_mut<O> = Dims(M, N),
    ) => { Mixed {
        operation: Operation::product_of(a.ty), alpha, a: a.op(op_a), b: b.op(op_b), beta, c,
    } or_own } on ["faer, on wider copies", "[a kernel](#small-and-thin-products-on-a-gpu), or `GemmEx`; kernels around it for integers"];

    /// Enqueues `C ← alpha·A·B + beta·C`, or `B·A` on the right, for a symmetric `A`.
    fn symm [T: Scalar] (
        side: mode<Side>, uplo: mode<Uplo>, alpha: scalar<T>, a: matrix<T> = Square(order_on(side)),
        b: matrix<T> = Dims(M, N), beta: scalar<T>, c: matrix_mut<T> = Dims(M, N),
    ) => { Symm { alpha, a: a.triangle(uplo).on(side), b: b.on(side), beta, c: c.on(side) } }
    on ["faer, on a full copy", "`symm`, or `gemm` on a full copy"];

    /// Enqueues `C ← alpha·A·B + beta·C`, or `B·A` on the right, for a Hermitian `A`.
    fn hemm [T: Scalar] (
        side: mode<Side>, uplo: mode<Uplo>, alpha: scalar<T>, a: matrix<T> = Square(order_on(side)),
        b: matrix<T> = Dims(M, N), beta: scalar<T>, c: matrix_mut<T> = Dims(M, N),
    ) => { Hemm { alpha, a: a.triangle(uplo).on(side), b: b.on(side), beta, c: c.on(side) } }
    on ["faer, on a full copy", "`hemm`, or `gemm` on a full copy"];

    /// Enqueues `C ← alpha·op(A)·op(A)ᵀ + beta·C`, on one triangle.
    fn syrk / syrk_batch / syrk_group [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, alpha: scalar<T>, a: matrix<T> = After(op, N, K),
        beta: scalar<T>, c: matrix_mut<T> = Square(N),
    ) => { Syrk { alpha, a: a.op(op), beta, c: c.triangle(uplo) } }
    on ["faer", "a kernel for short sums, `syrk`, or `GemmEx` and a kernel"];

    /// Enqueues `C ← alpha·op(A)·op(A)ᴴ + beta·C`, on one triangle.
    fn herk [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, alpha: scalar<T::Real>, a: matrix<T> = After(op, N, K),
        beta: scalar<T::Real>, c: matrix_mut<T> = Square(N),
    ) => { Herk { alpha, a: a.op(op), beta, c: c.triangle(uplo) } } on ["faer", "`herk`, or `gemm` and a kernel"];

    /// Enqueues `C ← alpha·(op(A)·op(B)ᵀ + op(B)·op(A)ᵀ) + beta·C`, on one triangle.
    fn syr2k [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, alpha: scalar<T>, a: matrix<T> = After(op, N, K),
        b: matrix<T> = After(op, N, K), beta: scalar<T>, c: matrix_mut<T> = Square(N),
    ) => { Syr2k { alpha, a: a.op(op), b: b.op(op), beta, c: c.triangle(uplo) } }
    on ["faer", "`syr2k`, or `gemm` and kernels"];

    /// Enqueues `C ← alpha·op(A)·op(B)ᴴ + conj(alpha)·op(B)·op(A)ᴴ + beta·C`, on one triangle.
    fn her2k [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, alpha: scalar<T>, a: matrix<T> = After(op, N, K),
        b: matrix<T> = After(op, N, K), beta: scalar<T::Real>, c: matrix_mut<T> = Square(N),
    ) => { Her2k { alpha, a: a.op(op), b: b.op(op), beta, c: c.triangle(uplo) } }
    on ["faer", "`her2k`, or `gemm` and kernels"];

    /// Enqueues `B ← alpha·op(A)·B`, or `B·op(A)` on the right, for a triangular `A`.
    fn trmm [T: Scalar] (
        side: mode<Side>, uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>, alpha: scalar<T>,
        a: matrix<T> = Square(order_on(side)), b: matrix_mut<T> = Dims(M, N),
    ) => { Trmm { alpha, a: a.triangle(uplo).with_diag(diag).op(op).on(side), c: b.on(side) } }
    on ["faer", "`trmm`"];

    /// Enqueues `B ← alpha·op(A)⁻¹·B`, or `B·op(A)⁻¹` on the right, for a triangular `A`.
    ///
    /// A zero on the diagonal is not reported: it gives infinities or NaN.
    fn trsm / trsm_batch / trsm_group [T: Scalar] (
        side: mode<Side>, uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>, alpha: scalar<T>,
        a: matrix<T> = Square(order_on(side)), b: matrix_mut<T> = Dims(M, N),
    ) => { Trsm { alpha, a: a.triangle(uplo).with_diag(diag).op(op).on(side), c: b.on(side) } }
    on ["faer", "a kernel up to order 32, or `trsm`"];
}
