//! Cholesky, in LAPACK's form.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    LltError, LltParams, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::reborrow::ReborrowMut;
use faer::traits::math_utils::as_real;
use faer::{Auto, MatMut, MatRef};

use crate::blas::solve_left;
use crate::{Diag, Field, Op, Uplo, parallel};

pub(crate) fn potrf<T: Field>(uplo: Uplo, a: MatMut<'_, T>) -> usize {
    // A = Uᴴ·U is Aᵀ = L·Lᴴ with L = Uᵀ.
    let mut a = if uplo == Uplo::Lower { a } else { a.transpose_mut() };
    let n = a.nrows();
    let params = <LltParams as Auto<T>>::auto();

    // faer's innermost step writes whole vectors, which reach across the diagonal of its block.
    let reach = params.recursion_threshold;
    let band = || (0..n).flat_map(move |j| (j.saturating_sub(reach)..j).map(move |i| (i, j)));
    let saved: Vec<T> = band().map(|at| a[at]).collect();

    make_diagonal_real(a.rb_mut());
    let par = parallel::for_size(n, n, n / 3);
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<T>(n, par, params.into()));
    let stack = MemStack::new(&mut scratch);
    let outcome = cholesky_in_place(a.rb_mut(), Default::default(), par, stack, params.into());
    make_diagonal_real(a.rb_mut());

    band().zip(saved).for_each(|(at, value)| a[at] = value);
    match outcome {
        Ok(_) => 0,
        Err(LltError::NonPositivePivot { index }) => index + 1,
    }
}

pub(crate) fn potrs<T: Field>(uplo: Uplo, factor: MatRef<'_, T>, mut b: MatMut<'_, T>) {
    let steps = match uplo {
        Uplo::Lower => [Op::None, Op::Adjoint],
        Uplo::Upper => [Op::Adjoint, Op::None],
    };
    for op in steps {
        solve_left(uplo, Diag::NonUnit, op, factor, b.rb_mut());
    }
}

/// LAPACK ignores the imaginary part of the diagonal, and returns zeros there. faer does neither.
fn make_diagonal_real<T: Field>(mut a: MatMut<'_, T>) {
    for i in 0..a.nrows() {
        a[(i, i)] = as_real(&a[(i, i)]);
    }
}
