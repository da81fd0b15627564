//! Whole problems in one call, for matrices of either layout.

use crate::{PerGroup, Scalar, Status};

enq_kit::routines! {
    { family: "lapack", runner: run, notes: super::Steps }

    /// `B ← A⁻¹·B`, by LU with partial pivoting.
    ///
    /// The status fails if a pivot is exactly zero, or if `A`, its factors or the solution are not
    /// finite. Each column of `B` that is affected then holds NaN or an infinity. A matrix that is
    /// singular but for rounding passes: [`gecon`](crate::gecon) finds it.
    fn solve / solve_batch / solve_group [T: Scalar] (a: matrix<T> = any_layout(N, N), b: matrix_mut<T> = any_layout(N, Any))
    -> Status, PerGroup<Status> => (small or solve) on steps![Rearrange, Getrf, Getrs];

    /// The `X` that minimizes `‖A·X − B‖`, by QR; if `A` is wide, the solution of least norm.
    ///
    /// `A` must have full rank to working precision. Otherwise the status says
    /// [`RankDeficient`](crate::NumericalError::RankDeficient), or `Singular` for an exact zero on the
    /// diagonal of `R`, and `X` is NaN; [`svd`] then gives the rank. The status also fails if `A`, `B`
    /// or `X` is not finite.
    ///
    /// The scale of the columns does not matter, nor that of the rows of a square `A`. If the weights of
    /// a tall `A`'s rows span more than the precision, put the heavy rows first, and the columns in which
    /// they are large: QR loses the light rows otherwise, and the status says `RankDeficient`. For a wide
    /// `A`, read rows for columns.
    fn least_squares / least_squares_batch / least_squares_group [T: Scalar] (
        a: matrix<T> = any_layout(M, N), b: matrix<T> = any_layout(M, K),
        x: matrix_out<T> = any_layout(N, K),
    ) -> Status, PerGroup<Status> => (small or least_squares) on steps![Rearrange, Geqrf, Ormqr, Estimate; trsm];

    /// `A ← A⁻¹`, by LU with partial pivoting.
    ///
    /// It fails as [`solve`] does for the identity.
    fn inverse / inverse_batch / inverse_group [T: Scalar] (a: matrix_mut<T> = any_layout(N, N))
    -> Status, PerGroup<Status> => (small or inverse) on steps![Rearrange, Getrf, Getrs];
}
