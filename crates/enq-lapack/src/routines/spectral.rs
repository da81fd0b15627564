//! Eigenvalues and singular values, and the reductions that lead to them.

use crate::{Factor, Op, PerGroup, Problem, Scalar, Side, Status, Uplo, Vectors};

enq_kit::routines! {
    { family: "lapack", runner: run, notes: super::Steps }

    /// The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors if asked.
    ///
    /// Only the triangle `uplo` is used. `vectors` gets one orthonormal eigenvector to a column.
    fn symmetric_eigen / symmetric_eigen_batch / symmetric_eigen_group [T: Scalar] (
        uplo: group_mode<Uplo>, a: matrix<T> = any_layout(N, N).decomposed(),
        values: view_out<T::Real> = Len(N), vectors: optional_out<T> = any_layout(N, N),
    ) -> Status, PerGroup<Status> => symmetric_eigen on steps![Rearrange, Syevd; if large];

    /// `A = U·diag(s)·Vᴴ` with `s` descending, for any shape of `A`.
    ///
    /// The shapes of `u` and `vt` say which vectors are wanted: all, one for each singular value,
    /// or none.
    fn svd / svd_batch / svd_group [T: Scalar] (
        a: matrix<T> = any_layout(M, N).decomposed(), s: view_out<T::Real> = Len(Min),
        u: optional_out<T> = any_layout(M, OrMin(&M)),
        vt: optional_out<T> = any_layout(OrMin(&N), N),
    ) -> Status, PerGroup<Status> => svd on steps![Rearrange, Gesvd; if large];

    /// The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors if asked.
    ///
    /// Only the triangle `uplo` is read. The orthonormal eigenvectors replace `A`, one to a column;
    /// without them, `A` is not changed. Finite input always converges. NaN or an infinity fails the
    /// status, and makes all outputs NaN.
    fn syevd / syevd_batch / syevd_group (or heevd if T::IS_COMPLEX) [T: Scalar] (
        vectors: group_mode<Vectors>, uplo: group_mode<Uplo>,
        a: matrix_mut<T> = any_layout(N, N).decomposed(), w: view_out<T::Real> = Len(N),
    ) -> Status, PerGroup<Status> => syevd on steps![Syevd; if large];

    /// The same for a generalized problem with a positive definite `B`.
    ///
    /// As [`syevd`], and the triangle `uplo` of `B` is replaced with its Cholesky factor. The
    /// eigenvectors `Z` have `Zᴴ·B·Z = I`, or `Zᴴ·B⁻¹·Z = I` for
    /// [`BaxIsLambdaX`](crate::Problem::BaxIsLambdaX).
    fn sygvd (or hegvd if T::IS_COMPLEX) [T: Scalar] (
        problem: mode<Problem>, vectors: mode<Vectors>, uplo: mode<Uplo>,
        a: matrix_mut<T> = col_major(N, N).decomposed(), b: matrix_mut<T> = col_major(N, N),
        w: view_out<T::Real> = Len(N),
    ) -> Status => sygvd on steps![Potrf, Syevd; trsm];

    /// `A = U·diag(s)·Vᴴ` with `s` descending, for any shape of `A`.
    ///
    /// The shapes of `u` and `vt` say which vectors are wanted: all, one for each singular value,
    /// or none. `A` is not changed. It converges or fails as [`syevd`] does.
    fn gesvd / gesvd_batch / gesvd_group [T: Scalar] (
        a: matrix_mut<T> = any_layout(M, N).decomposed(), s: view_out<T::Real> = Len(Min),
        u: optional_out<T> = any_layout(M, OrMin(&M)),
        vt: optional_out<T> = any_layout(OrMin(&N), N),
    ) -> Status, PerGroup<Status> => gesvd on steps![Rearrange, Gesvd; if large];

    /// `A = Q·T·Qᴴ` for a Hermitian `A` and a real tridiagonal `T`, in place.
    ///
    /// `d` gets the diagonal of `T`, and `e` what is beside it. The triangle `uplo` and `tau` hold
    /// the reflectors of `Q`, as LAPACK stores them. If `A` is not finite, all outputs are NaN.
    fn sytrd (or hetrd if T::IS_COMPLEX) [T: Scalar] (
        uplo: mode<Uplo>, a: matrix_mut<T> = col_major(N, N), d: view_out<T::Real> = Len(N),
        e: view_out<T::Real> = Len(MinLessOne), tau: view_out<T> = Len(MinLessOne),
    ) => sytrd on steps![Sytrd; if large];

    /// Replaces [`sytrd`]'s output with `Q`.
    fn orgtr (or ungtr if T::IS_COMPLEX) [T: Scalar] (
        uplo: mode<Uplo>, a: matrix_mut<T> = col_major(N, N), tau: view<T> = Len(MinLessOne),
    ) => orgtr on steps![Rearrange, Orgqr];

    /// `C ← op(Q)·C` or `C ← C·op(Q)`, from [`sytrd`]'s output.
    ///
    /// For complex types, `op` may not be `Trans`.
    fn ormtr (or unmtr if T::IS_COMPLEX) [T: Scalar] (
        side: mode<Side>, uplo: mode<Uplo>, op: mode<Op> = Unitary(T::TYPE),
        a: matrix<T> = col_major(N, N), tau: view<T> = Len(MinLessOne),
        c: matrix_mut<T> = col_major(if_left(side, N), if_right(side, N)),
    ) => ormtr on steps![Rearrange, Ormqr];

    /// `A = Q·B·Pᴴ` for a real bidiagonal `B`, in place, for any shape of `A`.
    ///
    /// `d` gets the diagonal of `B`, and `e` what is above it, or below it if `A` has fewer rows
    /// than columns. `A`, `tauq` and `taup` hold the reflectors, as LAPACK stores them. If `A` is not
    /// finite, all outputs are NaN.
    fn gebrd [T: Scalar] (
        a: matrix_mut<T> = col_major(M, N), d: view_out<T::Real> = Len(Min),
        e: view_out<T::Real> = Len(MinLessOne), tauq: view_out<T> = Len(Min),
        taup: view_out<T> = Len(Min),
    ) => gebrd on steps![Rearrange, Gebrd; if large];

    /// Replaces [`gebrd`]'s output with the first columns of `Q`, or the first rows of `Pᴴ`.
    ///
    /// For `Q`, `k` is the columns of the matrix that was reduced, and `a` has its rows. For `Pᴴ`,
    /// `k` is its rows, and `a` has its columns. `a` holds at least one vector for each of `tau`.
    fn orgbr (or ungbr if T::IS_COMPLEX) [T: Scalar] (
        factor: mode<Factor>, k: mode<usize>, a: matrix_mut<T> = col_major(M, N),
        tau: view<T> = Reflectors(factor, k),
    ) => orgbr on steps![Rearrange, Orgqr];
}
