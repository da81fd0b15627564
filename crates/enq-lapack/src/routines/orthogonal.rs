//! QR and RQ, and their unitary factors.

use crate::{Op, Scalar, Side};

enq_kit::routines! {
    { family: "lapack", runner: run, notes: super::Steps }

    /// `A = Q·R`, in place, for any shape and rank of `A`.
    ///
    /// `R` takes the diagonal and what is above it. `Q` is the product of one reflector
    /// `I − tau[j]·v·vᴴ` for each element of that diagonal, where `v` is 1 in row `j`, zero above,
    /// and column `j` of the result below. Backends may differ by a factor of modulus 1 in each row
    /// of `R`. If `A` is not finite, all of `a` and `tau` is NaN.
    fn geqrf / geqrf_batch / geqrf_group [T: Scalar] (
        a: matrix_mut<T> = any_layout(M, N), tau: view_out<T> = Len(Min),
    ) => (small or geqrf) on steps![Geqrf];

    /// Replaces [`geqrf`]'s output with the first columns of `Q`.
    ///
    /// `Q` is made of the first `tau.len()` reflectors.
    fn orgqr / orgqr_batch / orgqr_group (or ungqr if T::IS_COMPLEX) [T: Scalar] (
        a: matrix_mut<T> = any_layout(M, NUpToM), tau: view<T> = Len(UpToMin),
    ) => (small or orgqr) on steps![Rearrange, Orgqr];

    /// `C ← op(Q)·C` or `C ← C·op(Q)`, from [`geqrf`]'s output.
    ///
    /// `Q` is square, with as many rows as `qr`, and is made of the first `tau.len()` reflectors.
    /// For complex types, `op` may not be `Trans`.
    fn ormqr / ormqr_batch (or unmqr if T::IS_COMPLEX) [T: Scalar] (
        side: mode<Side>, op: mode<Op> = Unitary(T::TYPE), qr: matrix<T> = any_layout(M, N),
        tau: view<T> = Len(UpToMin),
        c: matrix_mut<T> = any_layout(if_left(side, M), if_right(side, M)),
    ) => (small or ormqr) on steps![Ormqr];

    /// `A = R·Q`, in place, for any shape and rank of `A`.
    ///
    /// `R` takes the diagonal that ends in the last element, and what is above it. The last
    /// `tau.len()` rows hold the reflectors of `Q` to its left, as LAPACK stores them.
    fn gerqf [T: Scalar] (a: matrix_mut<T> = any_layout(M, N), tau: view_out<T> = Len(Min))
    => gerqf on steps![Rearrange, Geqrf];

    /// `C ← op(Q)·C` or `C ← C·op(Q)`, from [`gerqf`]'s output.
    ///
    /// `Q` is square, with as many columns as `rq`, and is made of the reflectors in the last
    /// `tau.len()` rows. For complex types, `op` may not be `Trans`.
    fn ormrq (or unmrq if T::IS_COMPLEX) [T: Scalar] (
        side: mode<Side>, op: mode<Op> = Unitary(T::TYPE), rq: matrix<T> = any_layout(M, N),
        tau: view<T> = Len(UpToMin),
        c: matrix_mut<T> = any_layout(if_left(side, N), if_right(side, N)),
    ) => ormrq on steps![Rearrange, Ormqr];
}

pub use {orgqr_batch as ungqr_batch, orgqr_group as ungqr_group, ormqr_batch as unmqr_batch};
