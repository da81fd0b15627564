//! Reductions to tridiagonal and bidiagonal form, as LAPACK stores them.
//!
//! faer's reflectors are Hermitian, so they leave complex numbers where LAPACK leaves real ones.
//! Complex matrices therefore get LAPACK's reflectors, one at a time, on faer's products.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::svd::bidiag::{bidiag_in_place, bidiag_in_place_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::{
    abs, conj, from_real, hypot, imag, min_positive, mul, mul_real, neg, one, real, recip, sub,
    zero,
};
use faer::{Accum, Col, ColMut, ColRef, Conj, Mat, MatMut, Par};

use crate::decompose::{completed, normalize};
use crate::{Field, load, parallelism, store};

pub(crate) fn hetrd<T: Field>(n: usize, a: &mut [T], tau: &mut [T]) {
    let mut work = completed(a, n);
    if const { T::IS_REAL } {
        let (par, mut taus) = (parallelism(), Mat::zeros(1, n - 1));
        let mut scratch = MemBuffer::new(tridiag_in_place_scratch::<T>(n, par, Default::default()));
        let stack = MemStack::new(&mut scratch);
        tridiag_in_place(work.as_mut(), taus.as_mut(), par, stack, Default::default());
        to_lapack(&taus, tau);
    } else {
        for (j, tau) in tau.iter_mut().enumerate() {
            let (column, mut rest) = work.as_mut().get_mut(j + 1.., j..).split_at_col_mut(1);
            let v;
            (*tau, v) = reflector(column.col_mut(0));
            reflect(conj(tau), v.as_ref(), Conj::No, rest.rb_mut());
            reflect(*tau, v.as_ref(), Conj::Yes, rest.transpose_mut());
        }
        (0..n).for_each(|i| work[(i, i)] = from_real(&real(&work[(i, i)])));
    }
    store(work.as_ref(), a);
}

pub(crate) fn gebrd<T: Field>(a: &mut [T], tauq: &mut [T], taup: &mut [T]) {
    let (m, n) = (a.len() / tauq.len(), tauq.len());
    let mut work = load(a, m);
    taup.fill(zero());
    if const { T::IS_REAL } {
        let (par, mut left, mut right) = (parallelism(), Mat::zeros(1, n), Mat::zeros(1, n - 1));
        // faer multiplies elements with each other here. The reflectors do not depend on the scale.
        let scale = normalize(&mut work).unwrap_or(one());
        let scratch = bidiag_in_place_scratch::<T>(m, n, par, Default::default());
        let mut scratch = MemBuffer::new(scratch);
        let (stack, params) = (MemStack::new(&mut scratch), Default::default());
        bidiag_in_place(work.as_mut(), left.as_mut(), right.as_mut(), par, stack, params);
        for at in (0..n).flat_map(|j| (j.saturating_sub(1)..=j).map(move |i| (i, j))) {
            work[at] = mul_real(&work[at], &scale);
        }
        to_lapack(&left, tauq);
        to_lapack(&right, taup);
    } else {
        for j in 0..n {
            let (column, mut rest) = work.as_mut().get_mut(j.., j..).split_at_col_mut(1);
            let (tau, v) = reflector(column.col_mut(0));
            tauq[j] = tau;
            if j + 1 < n {
                reflect(conj(&tau), v.as_ref(), Conj::No, rest.rb_mut());
                // In the transpose, where the vector is the conjugate of P's, as LAPACK stores it.
                let (row, rest) = rest.transpose_mut().split_at_col_mut(1);
                let (tau, v) = reflector(row.col_mut(0));
                taup[j] = conj(&tau);
                reflect(taup[j], v.as_ref(), Conj::No, rest);
            }
        }
    }
    store(work.as_ref(), a);
}

/// faer divides by its `tau`, where LAPACK multiplies.
fn to_lapack<T: Field>(taus: &Mat<T>, tau: &mut [T]) {
    (0..taus.ncols()).for_each(|j| tau[j] = from_real(&recip(&real(&taus[(0, j)]))));
}

/// `tau` and `v` such that `(I − tau·v·vᴴ)ᴴ·x` is real in its first element and zero below. That
/// element and the rest of `v` replace `x`.
fn reflector<T: Field>(mut x: ColMut<'_, T>) -> (T, Col<T>) {
    let mut v = x.rb().cloned();
    let (head, tail) = (x[0], v.get(1..).norm_l2());
    let norm = hypot(&abs(&head), &tail);
    v[0] = one();
    if (tail == zero() && imag(&head) == zero()) || norm < min_positive() {
        x[0] = from_real(&real(&head));
        return (zero(), v);
    }
    let beta = if real(&head) < zero() { norm } else { neg(&norm) };
    let tau = sub(&one::<T>(), &mul_real(&head, &recip(&beta)));
    let shrink = neg(&mul_real(&recip(&tau), &recip(&beta)));
    for i in 1..x.nrows() {
        v[i] = mul(&v[i], &shrink);
        x[i] = v[i];
    }
    x[0] = from_real(&beta);
    (tau, v)
}

/// `C ← (I − tau·u·uᴴ)·C`, where `u` is `v` or its conjugate.
fn reflect<T: Field>(tau: T, v: ColRef<'_, T>, conj: Conj, c: MatMut<'_, T>) {
    let par = if c.nrows() * c.ncols() < 1 << 16 { Par::Seq } else { parallelism() };
    let (v, mut along) = (v.as_mat(), Mat::zeros(1, c.ncols()));
    let (to, adjoint) = (along.as_mut(), conj.compose(Conj::Yes));
    matmul_with_conj(to, Accum::Replace, v.transpose(), adjoint, c.rb(), Conj::No, one(), par);
    matmul_with_conj(c, Accum::Add, v, conj, along.as_ref(), Conj::No, neg(&tau), par);
}
