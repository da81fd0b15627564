//! Level 2: a matrix and vectors.

use enq_core::Layout;

use crate::problem::Operation;
use crate::{Diag, Mixed, Numeric, Op, Scalar, Uplo};

enq_kit::routines! {
    { family: "blas", runner: run, notes: [&str; 2] }

    /// Enqueues `y ← alpha·op(A)·x + beta·y`.
    fn gemv / gemv_batch / gemv_group [T: Scalar] (
        op: mode<Op>, alpha: scalar<T>, a: matrix<T> = After(op, M, N), x: vector<T> = Len(N),
        beta: scalar<T>, y: vector_mut<T> = Len(M),
    ) => { Gemv { alpha, a: a.op(op), b: x, beta, c: y } or_own }
    on ["faer; loops for a large real one", "[a kernel](#small-and-thin-products-on-a-gpu), or `gemv`"];

    /// Enqueues [`gemv`] from `I` to `O`, computed in the type `S` of the factors.
    ///
    /// It takes the combinations of [`Mixed`] whose factors are [`Scalar`]s. So the sums of `f16` and
    /// `bf16` are in `f32`.
    #[doc(alias("hgemv", "gemv_ex"))]
    fn gemv_mixed / gemv_mixed_batch / gemv_mixed_group [I: Mixed<O, S>, O: Numeric, S: Scalar] (
        op: mode<Op>, alpha: scalar<S>, a: matrix<I> = After(op, M, N), x: vector<I> = Len(N),
        beta: scalar<S>, y: vector_mut<O> = Len(M),
    ) => { Gemv {
        operation: if a.ty.is_classic() { Operation::Gemv } else { Operation::Mixed },
        alpha, a: a.op(op), b: x.column_if(!a.ty.is_classic()), beta, c: y.column_if(!a.ty.is_classic()),
    } or_own } on ["as `gemm_mixed`", "[a kernel](#small-and-thin-products-on-a-gpu), or `GemmEx`"];

    /// Enqueues `y ← alpha·op(A)·x + beta·y`, for a [band](crate#bands-and-packed-triangles).
    ///
    /// It has `kl` diagonals below the main one, and `ku` above.
    fn gbmv [T: Scalar] (
        op: mode<Op>, kl: mode<usize>, ku: mode<usize>, alpha: scalar<T>,
        a: matrix<T> = Band([kl, ku], op, M, N), x: vector<T> = Len(N),
        beta: scalar<T>, y: vector_mut<T> = Len(M),
    ) => { Gemv { alpha, a: a.op(op).sized(y.rows, x.rows), b: x, beta, c: y } }
    on ["faer, by lines", "`gbmv`"];

    /// Enqueues `y ← alpha·A·x + beta·y`, for a symmetric `A`.
    fn symv [T: Scalar<Real = T>] (
        uplo: mode<Uplo>, alpha: scalar<T>, a: matrix<T> = Square(N),
        x: vector<T> = Len(N), beta: scalar<T>, y: vector_mut<T> = Len(N),
    ) => { Hemv { alpha, a: a.triangle(uplo), b: x, beta, c: y } } on ["faer, by lines", "a kernel, or `symv`"];

    /// Enqueues `y ← alpha·A·x + beta·y`, for a symmetric [band](crate#bands-and-packed-triangles).
    fn sbmv [T: Scalar<Real = T>] (
        uplo: mode<Uplo>, alpha: scalar<T>, a: matrix<T> = HalfBand(uplo, N),
        x: vector<T> = Len(N), beta: scalar<T>, y: vector_mut<T> = Len(N),
    ) => { Hemv { alpha, a, b: x, beta, c: y } } on ["faer, by lines", "`sbmv`"];

    /// Enqueues `y ← alpha·A·x + beta·y`, for a [packed](crate#bands-and-packed-triangles) symmetric `A`.
    fn spmv [T: Scalar<Real = T>] (
        layout: mode<Layout>, uplo: mode<Uplo>, alpha: scalar<T>, a: view<T> = Packed(layout, uplo, N),
        x: vector<T> = Len(N), beta: scalar<T>, y: vector_mut<T> = Len(N),
    ) => { Hemv { alpha, a, b: x, beta, c: y } } on ["faer, by lines", "a kernel, or `spmv`"];

    /// Enqueues `y ← alpha·A·x + beta·y`, for a Hermitian `A`.
    fn hemv [T: Scalar] (
        uplo: mode<Uplo>, alpha: scalar<T>, a: matrix<T> = Square(N),
        x: vector<T> = Len(N), beta: scalar<T>, y: vector_mut<T> = Len(N),
    ) => { Hemv { alpha, a: a.triangle(uplo), b: x, beta, c: y } } on ["faer, by lines", "a kernel, or `hemv`"];

    /// Enqueues `y ← alpha·A·x + beta·y`, for a Hermitian [band](crate#bands-and-packed-triangles).
    fn hbmv [T: Scalar] (
        uplo: mode<Uplo>, alpha: scalar<T>, a: matrix<T> = HalfBand(uplo, N),
        x: vector<T> = Len(N), beta: scalar<T>, y: vector_mut<T> = Len(N),
    ) => { Hemv { alpha, a, b: x, beta, c: y } } on ["faer, by lines", "`hbmv`"];

    /// Enqueues `y ← alpha·A·x + beta·y`, for a [packed](crate#bands-and-packed-triangles) Hermitian `A`.
    fn hpmv [T: Scalar] (
        layout: mode<Layout>, uplo: mode<Uplo>, alpha: scalar<T>, a: view<T> = Packed(layout, uplo, N),
        x: vector<T> = Len(N), beta: scalar<T>, y: vector_mut<T> = Len(N),
    ) => { Hemv { alpha, a, b: x, beta, c: y } } on ["faer, by lines", "a kernel, or `hpmv`"];

    /// Enqueues `x ← op(A)·x`, for a triangular `A`.
    fn trmv [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>,
        a: matrix<T> = Square(N), x: vector_mut<T> = Len(N),
    ) => { Trmv { a: a.triangle(uplo).with_diag(diag).op(op), c: x } }
    on ["faer, by lines", "a kernel, or `trmv`"];

    /// Enqueues `x ← op(A)·x`, for a triangular [band](crate#bands-and-packed-triangles).
    fn tbmv [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>,
        a: matrix<T> = HalfBand(uplo, N), x: vector_mut<T> = Len(N),
    ) => { Trmv { a: a.with_diag(diag).op(op), c: x } } on ["faer, by lines", "`tbmv`"];

    /// Enqueues `x ← op(A)·x`, for a [packed](crate#bands-and-packed-triangles) triangular `A`.
    fn tpmv [T: Scalar] (
        layout: mode<Layout>, uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>,
        a: view<T> = Packed(layout, uplo, N), x: vector_mut<T> = Len(N),
    ) => { Trmv { a: a.with_diag(diag).op(op), c: x } } on ["faer, by lines", "a kernel, or `tpmv`"];

    /// Enqueues `x ← op(A)⁻¹·x`, for a triangular `A`.
    fn trsv [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>,
        a: matrix<T> = Square(N), x: vector_mut<T> = Len(N),
    ) => { Trsv { a: a.triangle(uplo).with_diag(diag).op(op), c: x } } on ["faer", "a kernel up to order 32, or `trsv`"];

    /// Enqueues `x ← op(A)⁻¹·x`, for a triangular [band](crate#bands-and-packed-triangles).
    fn tbsv [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>,
        a: matrix<T> = HalfBand(uplo, N), x: vector_mut<T> = Len(N),
    ) => { Trsv { a: a.with_diag(diag).op(op), c: x } } on ["faer, by lines", "`tbsv`"];

    /// Enqueues `x ← op(A)⁻¹·x`, for a [packed](crate#bands-and-packed-triangles) triangular `A`.
    fn tpsv [T: Scalar] (
        layout: mode<Layout>, uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>,
        a: view<T> = Packed(layout, uplo, N), x: vector_mut<T> = Len(N),
    ) => { Trsv { a: a.with_diag(diag).op(op), c: x } } on ["faer, by lines", "`tpsv`"];

    /// Enqueues `A ← alpha·x·yᵀ + A`.
    fn ger [T: Scalar<Real = T>] (
        alpha: scalar<T>, x: vector<T> = Len(M), y: vector<T> = Len(N), a: matrix_mut<T> = Dims(M, N),
    ) => { Ger { alpha, a: x, b: y, c: a } } on ["faer", "a kernel, or `ger`"];

    /// Enqueues `A ← alpha·x·yᵀ + A`.
    fn geru [T: Scalar] (
        alpha: scalar<T>, x: vector<T> = Len(M), y: vector<T> = Len(N), a: matrix_mut<T> = Dims(M, N),
    ) => { Ger { alpha, a: x, b: y, c: a } } on ["faer", "a kernel, or `geru`"];

    /// Enqueues `A ← alpha·x·yᴴ + A`.
    fn gerc [T: Scalar] (
        alpha: scalar<T>, x: vector<T> = Len(M), y: vector<T> = Len(N), a: matrix_mut<T> = Dims(M, N),
    ) => { Ger { alpha, a: x, b: y.conj_if(true), c: a } } on ["faer", "a kernel, or `gerc`"];

    /// Enqueues `A ← alpha·x·xᵀ + A`, for a symmetric `A`.
    fn syr [T: Scalar<Real = T>] (
        uplo: mode<Uplo>, alpha: scalar<T>, x: vector<T> = Len(N),
        a: matrix_mut<T> = Square(N),
    ) => { Her { alpha, a: x, c: a.triangle(uplo) } } on ["faer, by lines", "a kernel, or `syr`"];

    /// Enqueues `A ← alpha·(x·yᵀ + y·xᵀ) + A`, for a symmetric `A`.
    fn syr2 [T: Scalar<Real = T>] (
        uplo: mode<Uplo>, alpha: scalar<T>, x: vector<T> = Len(N),
        y: vector<T> = Len(N), a: matrix_mut<T> = Square(N),
    ) => { Her2 { alpha, a: x, b: y, c: a.triangle(uplo) } } on ["faer, by lines", "a kernel, or `syr2`"];

    /// Enqueues `A ← alpha·x·xᵀ + A`, for a [packed](crate#bands-and-packed-triangles) symmetric `A`.
    fn spr [T: Scalar<Real = T>] (
        layout: mode<Layout>, uplo: mode<Uplo>, alpha: scalar<T>, x: vector<T> = Len(N),
        a: view_mut<T> = Packed(layout, uplo, N),
    ) => { Her { alpha, a: x, c: a } } on ["faer, by lines", "a kernel, or `spr`"];

    /// Enqueues `A ← alpha·(x·yᵀ + y·xᵀ) + A`, for a [packed](crate#bands-and-packed-triangles) symmetric `A`.
    fn spr2 [T: Scalar<Real = T>] (
        layout: mode<Layout>, uplo: mode<Uplo>, alpha: scalar<T>, x: vector<T> = Len(N),
        y: vector<T> = Len(N), a: view_mut<T> = Packed(layout, uplo, N),
    ) => { Her2 { alpha, a: x, b: y, c: a } } on ["faer, by lines", "a kernel, or `spr2`"];

    /// Enqueues `A ← alpha·x·xᴴ + A`, for a Hermitian `A`.
    fn her [T: Scalar] (
        uplo: mode<Uplo>, alpha: scalar<T::Real>, x: vector<T> = Len(N),
        a: matrix_mut<T> = Square(N),
    ) => { Her { alpha, a: x, c: a.triangle(uplo) } } on ["faer, by lines", "a kernel, or `her`"];

    /// Enqueues `A ← alpha·x·yᴴ + conj(alpha)·y·xᴴ + A`, for a Hermitian `A`.
    fn her2 [T: Scalar] (
        uplo: mode<Uplo>, alpha: scalar<T>, x: vector<T> = Len(N),
        y: vector<T> = Len(N), a: matrix_mut<T> = Square(N),
    ) => { Her2 { alpha, a: x, b: y, c: a.triangle(uplo) } } on ["faer, by lines", "a kernel, or `her2`"];

    /// Enqueues `A ← alpha·x·xᴴ + A`, for a [packed](crate#bands-and-packed-triangles) Hermitian `A`.
    fn hpr [T: Scalar] (
        layout: mode<Layout>, uplo: mode<Uplo>, alpha: scalar<T::Real>, x: vector<T> = Len(N),
        a: view_mut<T> = Packed(layout, uplo, N),
    ) => { Her { alpha, a: x, c: a } } on ["faer, by lines", "a kernel, or `hpr`"];

    /// Enqueues `A ← alpha·x·yᴴ + conj(alpha)·y·xᴴ + A`, for a [packed](crate#bands-and-packed-triangles) Hermitian `A`.
    fn hpr2 [T: Scalar] (
        layout: mode<Layout>, uplo: mode<Uplo>, alpha: scalar<T>, x: vector<T> = Len(N),
        y: vector<T> = Len(N), a: view_mut<T> = Packed(layout, uplo, N),
    ) => { Her2 { alpha, a: x, b: y, c: a } } on ["faer, by lines", "a kernel, or `hpr2`"];
}
