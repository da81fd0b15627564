//! Householder reductions of several matrices at once, and forming their unitary factors.
//!
//! Matrices are column-major with no gaps. A reflector is `I − tau·v·vᴴ`, and `v` is not normalized.

use super::iterate::Band;
use super::lanes::{Entry, Lanes, Real};
use crate::scalar::negligible;

/// Makes the reflector whose adjoint turns `x` into a real number and zeros. It gives that number and `tau`, and
/// leaves `v` in `x`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn make_reflector<R: Real, const W: usize, E: Entry<R, W>>(x: &mut [E]) -> (Lanes<R, W>, E) {
    let (head, mut rest) = (x[0], x[0].im() * x[0].im());
    for value in &x[1..] {
        rest = rest + value.norm_sqr();
    }
    let is_needed = rest.exceeds(Lanes::splat(negligible(size_of::<R>())));
    if !is_needed.any() {
        return (head.re(), E::real(0.0));
    }
    let beta = -(head.re() * head.re() + rest).sqrt().signed_as(head.re());
    x[0] = E::from_parts(head.re() - beta, head.im());
    let factor = Lanes::splat(-1.0) / (beta * x[0].norm_sqr());
    (is_needed.select(beta, head.re()), x[0].scale(is_needed.select(factor, Lanes::splat(0.0))))
}

/// `xᴴ·y`, in two sums so that their latencies overlap.
#[cfg_attr(not(debug_assertions), inline(always))]
fn dot<R: Real, const W: usize, E: Entry<R, W>>(x: &[E], y: &[E]) -> E {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<2>(), y.as_chunks::<2>());
    let (mut even, mut odd) = (E::real(0.0), E::real(0.0));
    for (x, y) in x.iter().zip(y) {
        (even, odd) = (even + x[0].conj() * y[0], odd + x[1].conj() * y[1]);
    }
    if let ([x], [y]) = (x_rest, y_rest) {
        even = even + x.conj() * *y;
    }
    even + odd
}

/// `y ← y − factor·x`
#[cfg_attr(not(debug_assertions), inline(always))]
fn subtract<R: Real, const W: usize, E: Entry<R, W>>(y: &mut [E], factor: E, x: &[E]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = *y - x * factor;
    }
}

/// Applies a reflector from the left to the ends of `columns`, which have so many `rows`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn reflect<R: Real, const W: usize, E: Entry<R, W>>(
    v: &[E],
    tau: E,
    columns: &mut [E],
    rows: usize,
) {
    let mut rest = columns;
    while let Some((column, later)) = rest.split_at_mut_checked(rows) {
        let end = &mut column[rows - v.len()..];
        subtract(end, tau * dot(v, end), v);
        rest = later;
    }
}

/// Reduces the lower triangle of a Hermitian matrix. Reflector `k + 1` is left below the diagonal in column `k`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn tridiagonalize<R: Real, const W: usize, E: Entry<R, W>>(
    a: &mut [E],
    band: &mut Band<R, W>,
    taus: &mut [E],
    work: &mut [E],
) {
    let n = band.diagonal.len();
    for k in 0..n - 1 {
        let (column, rest) = a[k * n..].split_at_mut(n);
        band.diagonal[k] = column[k].re();
        let (v, len) = (&mut column[k + 1..], n - k - 1);
        let (beta, tau) = make_reflector(v);
        (band.beside[k], taus[k + 1]) = (beta, tau);
        // w = tau·A·v − ½·|tau|²·(vᴴ·A·v)·v
        let w = &mut work[..len];
        w.fill(E::real(0.0));
        for j in 0..len {
            let column = &rest[j * n + k + 1 + j..(j + 1) * n];
            w[j] = w[j] + v[j].scale(column[0].re()) + dot(&column[1..], &v[j + 1..]);
            subtract(&mut w[j + 1..], E::real(0.0) - v[j], &column[1..]);
        }
        for w in w.iter_mut() {
            *w = *w * tau;
        }
        let weight = (dot(w, v) * tau).re() * Lanes::splat(0.5);
        subtract(w, E::real(1.0).scale(weight), v);
        for j in 0..len {
            let (column, v_j, w_j) =
                (&mut rest[j * n + k + 1 + j..(j + 1) * n], v[j].conj(), w[j].conj());
            for ((value, &v), &w) in column.iter_mut().zip(&v[j..]).zip(&w[j..]) {
                *value = *value - v * w_j - w * v_j;
            }
        }
    }
    band.diagonal[n - 1] = a[n * n - 1].re();
}

/// Reduces a matrix with as many rows as `work` to an upper bidiagonal one. Left reflector `k` is left in
/// column `k`. Right reflector `k`, which is one of the transpose, goes to that column of `right`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn bidiagonalize<R: Real, const W: usize, E: Entry<R, W>>(
    [a, right]: [&mut [E]; 2],
    band: &mut Band<R, W>,
    [left_taus, right_taus]: [&mut [E]; 2],
    work: &mut [E],
) {
    let (m, n) = (work.len(), band.diagonal.len());
    for k in 0..n {
        let (column, rest) = a[k * m..n * m].split_at_mut(m);
        (band.diagonal[k], left_taus[k]) = make_reflector(&mut column[k..]);
        reflect(&column[k..], left_taus[k].conj(), rest, m);
        if k + 1 == n {
            break;
        }
        let v = &mut right[(k + 1) * n..][k + 1..n];
        for (j, v) in v.iter_mut().enumerate() {
            *v = rest[j * m + k];
        }
        (band.beside[k], right_taus[k + 1]) = make_reflector(v);
        // A ← A − conj(tau)·(A·conj(v))·vᵀ, and `w` is minus that product in brackets.
        let (w, factor) = (&mut work[k + 1..], E::real(0.0) - right_taus[k + 1].conj());
        w.fill(E::real(0.0));
        for (j, v) in v.iter().enumerate() {
            subtract(w, v.conj(), &rest[j * m..][k + 1..m]);
        }
        for (j, &v) in v.iter().enumerate() {
            subtract(&mut rest[j * m..][k + 1..m], factor * v, w);
        }
    }
}

/// Replaces the `cols` columns of `q` with those of the product of its reflectors from `first` on, of which
/// `taus` has the last. Reflector `k` is in column `k` from the diagonal down.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn form<R: Real, const W: usize, E: Entry<R, W>>(
    q: &mut [E],
    [rows, cols]: [usize; 2],
    first: usize,
    taus: &[E],
) {
    for k in (0..cols).rev() {
        let (column, later) = q[k * rows..cols * rows].split_at_mut(rows);
        if let Some(&tau) = taus.get(k).filter(|_| k >= first) {
            reflect(&column[k..], tau, later, rows);
            let factor = E::real(0.0) - tau * column[k].conj();
            for value in &mut column[k..] {
                *value = *value * factor;
            }
            column[..k].fill(E::real(0.0));
        } else {
            column.fill(E::real(0.0));
        }
        column[k] = column[k] + E::real(1.0);
    }
}
