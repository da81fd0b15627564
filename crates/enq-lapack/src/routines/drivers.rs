//! Whole problems in one call, for matrices of either layout.

use crate::Status;

routines! {
    any_layout: true;

    /// `B ← A⁻¹·B`, by LU with partial pivoting.
    ///
    /// If a pivot is exactly zero, the status says so, and `B` is unspecified.
    fn solve(a: Matrix[N, N], b: MatrixMut[N, Any]) -> Status, uses [Rearrange, Getrf, Getrs];

    /// The `X` that minimizes `‖A·X − B‖`, by QR; if `A` is wide, the solution of least norm.
    ///
    /// `A` must have full rank. If `R` has an exact zero on its diagonal, the status says so, and
    /// `X` is unspecified. For a rank that is unknown, use [`svd`].
    fn least_squares(a: Matrix[M, N], b: Matrix[M, K], x: MatrixMut[N, K]) -> Status,
        uses [Rearrange, Geqrf, Ormqr, FindZero; trsm];

    /// `A ← A⁻¹`, by LU with partial pivoting.
    ///
    /// If a pivot is exactly zero, the status says so, and `A` is unspecified.
    fn inverse(a: MatrixMut[N, N]) -> Status, uses [Rearrange, Getrf, Getrs];

    /// The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors if asked.
    ///
    /// Only the triangle `uplo` is used. `vectors` gets one orthonormal eigenvector to a column.
    fn symmetric_eigen(
        uplo: Uplo, a: Matrix[N, N], values: RealsMut[N], vectors: OptionMut[N, N]
    ) -> Status, uses [Rearrange, Syevd];

    /// `A = U·diag(s)·Vᴴ` with `s` descending, for any shape of `A`.
    ///
    /// The shapes of `u` and `vt` say which vectors are wanted: all, one for each singular value,
    /// or none.
    fn svd(
        a: Matrix[M, N], s: RealsMut[Min], u: OptionMut[M, OrMin(&M)], vt: OptionMut[OrMin(&N), N]
    ) -> Status, uses [Rearrange, Gesvd];
}
