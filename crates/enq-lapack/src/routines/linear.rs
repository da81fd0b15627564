//! Factorizations for linear equations, and what is solved with them.

use crate::{Diag, Lu, Op, PerGroup, Pivots, Scalar, Status, Uplo};

enq_kit::routines! {
    { family: "lapack", runner: run, notes: super::Steps }

    /// `P·A = L·U` with partial pivoting, in place, for any shape of `A`.
    ///
    /// `U` takes the diagonal and what is above it; `L`, without its unit diagonal, takes the rest.
    /// If a pivot is exactly zero, the factorization is still completed, and the status says so.
    /// If `A` or its factors are not finite, the status says so, and all of `a` is NaN.
    fn getrf / getrf_batch / getrf_group [T: Scalar] (a: matrix_mut<T> = any_layout(M, N))
    -> Lu, PerGroup<Lu> => (small or getrf) on steps![Getrf];

    /// `B ← op(A)⁻¹·B`, from [`getrf`]'s output.
    ///
    /// If `getrf` failed, all of `B` is NaN.
    fn getrs / getrs_batch / getrs_group [T: Scalar] (
        op: group_mode<Op>, lu: matrix<T> = any_layout(N, N),
        pivots: object<Pivots> = Exchanges(N, N), b: matrix_mut<T> = any_layout(N, Any),
    ) => (small or getrs) on steps![Getrs];

    /// Replaces [`getrf`]'s output with `A⁻¹`.
    ///
    /// If `getrf` failed, so does this status, and all of `lu` is NaN. It also fails if the inverse
    /// is not finite.
    fn getri / getri_batch / getri_group [T: Scalar] (
        lu: matrix_mut<T> = any_layout(N, N), pivots: object<Pivots> = Exchanges(N, N),
    ) -> Status, PerGroup<Status> => (small or getri) on steps![Rearrange, Getrs];

    /// `A ← P·A`: the row exchanges of `pivots`, from the first to the last.
    fn laswp [T: Scalar] (
        pivots: object<Pivots> = Exchanges(Any, M), a: matrix_mut<T> = any_layout(M, Any),
    ) => laswp on steps![Laswp];

    /// `A = L·Lᴴ` or `A = Uᴴ·U` for a Hermitian matrix, in place.
    ///
    /// Only the triangle `uplo` is used and changed. If `A` is not positive definite or not finite,
    /// the status says so, and all of that triangle is NaN.
    fn potrf / potrf_batch / potrf_group [T: Scalar] (
        uplo: group_mode<Uplo>, a: matrix_mut<T> = any_layout(N, N),
    ) -> Status, PerGroup<Status> => (small or potrf) on steps![Potrf];

    /// `B ← A⁻¹·B`, from [`potrf`]'s output for the same `uplo`.
    ///
    /// If `potrf` failed, all of `B` is NaN.
    fn potrs / potrs_batch / potrs_group [T: Scalar] (
        uplo: group_mode<Uplo>, factor: matrix<T> = any_layout(N, N),
        b: matrix_mut<T> = any_layout(N, Any),
    ) => (small or potrs) on steps![Potrs];

    /// Replaces [`potrf`]'s output with that triangle of `A⁻¹`.
    ///
    /// If `potrf` failed, or the factor has a zero on its diagonal, the status fails, and all of the
    /// triangle is NaN. It also fails if the inverse is not finite.
    fn potri [T: Scalar] (uplo: mode<Uplo>, factor: matrix_mut<T> = any_layout(N, N))
    -> Status => (small or potri) on steps![Rearrange, Potri];

    /// `B ← op(A)⁻¹·B` for a triangular `A`.
    ///
    /// If `A` has a zero on its diagonal, the status says so, and all of `B` is NaN. It also fails
    /// if that diagonal or the solution is not finite.
    fn trtrs [T: Scalar] (
        uplo: mode<Uplo>, op: mode<Op>, diag: mode<Diag>, a: matrix<T> = any_layout(N, N),
        b: matrix_mut<T> = any_layout(N, Any),
    ) -> Status => (small or trtrs) on steps![Conclude; trsm];

    /// `A = L·D·Lᵀ` or `A = U·D·Uᵀ` for a symmetric matrix, in place.
    ///
    /// It is Bunch and Kaufman's factorization, as LAPACK stores it. `D` has blocks of order 1 and
    /// 2. A positive element of `pivots` is the row, counted from 1, that was exchanged for a block
    /// of order 1; a block of order 2 has the negative of its row twice. If `D` is singular, the
    /// factorization is still completed, and the status says so. If `A` or its factors are not
    /// finite, the status says so, and all of the triangle is NaN. Complex matrices are symmetric
    /// here, not Hermitian: see [`hetrf`].
    fn sytrf [T: Scalar] (
        uplo: mode<Uplo>, a: matrix_mut<T> = any_layout(N, N), pivots: view_out<i32> = Len(N),
    ) -> Status => sytrf on steps![Sytrf];

    /// `A = L·D·Lᴴ` or `A = U·D·Uᴴ` for a Hermitian matrix, in place.
    ///
    /// The result is stored as that of [`sytrf`], which for real types it is.
    fn hetrf [T: Scalar] (
        uplo: mode<Uplo>, a: matrix_mut<T> = any_layout(N, N), pivots: view_out<i32> = Len(N),
    ) -> Status => hetrf on steps![Hetrf];
}
