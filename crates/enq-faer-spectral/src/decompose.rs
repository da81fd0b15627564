//! Eigenvalues and singular values.
//!
//! faer squares elements, so each matrix is first scaled to a largest magnitude of about 1.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place_with_conj as solve_lower,
    solve_upper_triangular_in_place_with_conj as solve_upper,
};
use faer::traits::math_utils::{
    absmax, as_real, conj, is_finite, min_positive, mul, mul_real, one, real, recip, zero,
};
use faer::{Accum, Conj, Mat, MatRef};

use crate::{Field, load, parallelism, store};

pub(crate) fn heevd<T: Field>(a: &mut [T], values: &mut [T::Real], vectors: bool) -> bool {
    let Some(found) = eigen(completed(a, values.len()), values, vectors) else { return false };
    if vectors {
        store(found.as_ref(), a);
    }
    true
}

pub(crate) fn hegvd<T: Field>(
    problem: u8,
    a: &mut [T],
    l: &[T],
    values: &mut [T::Real],
    vectors: bool,
) -> bool {
    let (n, par) = (values.len(), parallelism());
    let l = Mat::from_fn(n, n, |i, j| if i >= j { l[i + j * n] } else { zero() });
    let (l, mut standard) = (l.as_ref(), completed(a, n));
    if problem == 1 {
        solve_lower(l, Conj::No, standard.as_mut(), par);
        solve_lower(l, Conj::Yes, standard.as_mut().transpose_mut(), par);
    } else {
        let right = product(standard.as_ref(), Conj::No, l);
        standard = product(l.transpose(), Conj::Yes, right.as_ref());
    }
    let Some(mut found) = eigen(standard, values, vectors) else { return false };
    if vectors {
        if problem == 3 {
            found = product(l, Conj::No, found.as_ref());
        } else {
            solve_upper(l.transpose(), Conj::Yes, found.as_mut(), par);
        }
        store(found.as_ref(), a);
    }
    true
}

pub(crate) fn gesvd<T: Field>(a: &[T], values: &mut [T::Real], u: &mut [T], vt: &mut [T]) -> bool {
    let (n, par) = (values.len(), parallelism());
    let m = a.len() / n;
    let mut a = load(a, m);
    let Some(scale) = normalize(&mut a) else { return false };
    let (mut left, mut right) = (Mat::zeros(m, u.len() / m), Mat::zeros(n, vt.len() / n));
    let wanted = |vectors: &Mat<T>| match vectors.ncols() {
        0 => ComputeSvdVectors::No,
        cols if cols == n => ComputeSvdVectors::Thin,
        _ => ComputeSvdVectors::Full,
    };
    let scratch = svd_scratch::<T>(m, n, wanted(&left), wanted(&right), par, Default::default());
    let mut found = Diag::zeros(n);
    let outcome = svd(
        a.as_ref(),
        found.as_mut(),
        (!u.is_empty()).then(|| left.as_mut()),
        (!vt.is_empty()).then(|| right.as_mut()),
        par,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    );
    if outcome.is_err() || !unscale(&found, scale, values) {
        return false;
    }
    let source = sort(values, |first, second| first > second);
    for (j, column) in u.chunks_exact_mut(m).enumerate() {
        column.copy_from_slice(left.col_as_slice(*source.get(j).unwrap_or(&j)));
    }
    for (at, value) in vt.iter_mut().enumerate() {
        *value = conj(&right[(at / n, source[at % n])]);
    }
    true
}

/// Writes the eigenvalues. Returns the eigenvectors, or no columns, if it converged.
fn eigen<T: Field>(mut a: Mat<T>, values: &mut [T::Real], vectors: bool) -> Option<Mat<T>> {
    let (n, par, scale) = (values.len(), parallelism(), normalize(&mut a)?);
    let wanted = if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let scratch = self_adjoint_evd_scratch::<T>(n, wanted, par, Default::default());
    let (mut found, mut basis) = (Diag::zeros(n), Mat::zeros(n, if vectors { n } else { 0 }));
    self_adjoint_evd(
        a.as_ref(),
        found.as_mut(),
        vectors.then(|| basis.as_mut()),
        par,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .ok()?;
    unscale(&found, scale, values).then(|| {
        let source = sort(values, |first, second| first < second);
        Mat::from_fn(n, basis.ncols(), |i, j| basis[(i, source[j])])
    })
}

/// Sorts `values`, and says where each came from. faer can leave those that are only rounding
/// errors out of order.
fn sort<R: Copy>(values: &mut [R], precedes: fn(R, R) -> bool) -> Vec<usize> {
    let mut source: Vec<_> = (0..values.len()).collect();
    for next in 1..values.len() {
        let place = values[..next].partition_point(|&value| !precedes(values[next], value));
        values[place..=next].rotate_right(1);
        source[place..=next].rotate_right(1);
    }
    source
}

/// The whole Hermitian matrix whose lower triangle is in `a`.
pub(crate) fn completed<T: Field>(a: &[T], n: usize) -> Mat<T> {
    Mat::from_fn(n, n, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Greater => a[i + j * n],
        std::cmp::Ordering::Equal => as_real(&a[i + j * n]),
        std::cmp::Ordering::Less => conj(&a[j + i * n]),
    })
}

/// Divides `a` by about its largest magnitude, and returns that. `None` unless it is finite.
pub(crate) fn normalize<T: Field>(a: &mut Mat<T>) -> Option<T::Real> {
    let mut largest = min_positive::<T::Real>();
    for j in 0..a.ncols() {
        for value in a.col_as_slice(j) {
            let magnitude = is_finite(value).then(|| absmax(value))?;
            largest = if magnitude > largest { magnitude } else { largest };
        }
    }
    let inverse = recip(&largest);
    for j in 0..a.ncols() {
        a.col_as_slice_mut(j).iter_mut().for_each(|value| *value = mul_real(value, &inverse));
    }
    Some(largest)
}

/// Says whether all that was found is a number.
fn unscale<T: Field>(found: &Diag<T>, scale: T::Real, values: &mut [T::Real]) -> bool {
    values.iter_mut().enumerate().for_each(|(i, value)| *value = mul(&real(&found[i]), &scale));
    (0..values.len()).all(|i| is_finite(&found[i]))
}

fn product<T: Field>(a: MatRef<'_, T>, conj_a: Conj, b: MatRef<'_, T>) -> Mat<T> {
    let mut c = Mat::zeros(a.nrows(), b.ncols());
    matmul_with_conj(c.as_mut(), Accum::Replace, a, conj_a, b, Conj::No, one(), parallelism());
    c
}
