//! The whole problem of a group of matrices: gathering them into lanes, solving, and scattering the results.

use super::iterate::{Band, diagonalize};
use super::lanes::{Entry, Lanes, Mask, Real};
use super::reduce::{bidiagonalize, form, tridiagonalize};
use crate::Uplo;
use crate::report::{NO_CONVERGENCE, NOT_FINITE};
use crate::scalar::{WORKING_EXPONENT, exponent_of, power_of_two};
use crate::step::{Call, Dims, Step};

/// The memory for `W` matrices of one call.
pub(super) struct Workspace<'c, R, const W: usize, E> {
    call: &'c Call,
    is_svd: bool,
    rows: usize,
    cols: usize,
    /// The matrices, and then their eigenvectors or left vectors. A Hermitian one starts in the second column, so
    /// that each reflector is made where the eigenvectors need it.
    left: Vec<E>,
    right: Vec<E>,
    /// The factors of the left and the right reflectors, and a column to work in.
    columns: Vec<E>,
    band: Band<R, W>,
    /// Each value's place in the order.
    places: Vec<Lanes<R, W>>,
}

/// The first element of one matrix of an operand, as real numbers, and their distances down and across.
struct Parts<R>(*mut R, usize, usize);

impl<'c, R: Real, const W: usize, E: Entry<R, W>> Workspace<'c, R, W, E> {
    pub(super) fn new(call: &'c Call) -> Self {
        let ([a, _, left, ..], is_svd) = (call.job.dims, call.job.step == Step::Gesvd);
        let (rows, cols) = (a.rows as usize, a.cols as usize);
        let (zeros, reals) = (|len| vec![E::real(0.0); len], || vec![Lanes::splat(0.0); cols]);
        Self {
            call,
            is_svd,
            rows,
            cols,
            left: zeros(rows * (cols + 1).max(left.cols as usize)),
            right: zeros(if is_svd { cols * cols } else { 0 }),
            columns: zeros(2 * cols + rows),
            band: Band { diagonal: reals(), beside: reals() },
            places: reals(),
        }
    }

    /// Solves the `len` problems from `first` on, at most `W`.
    ///
    /// # Safety
    /// - The call's command is running, its elements are those of `E`, and no other thread has these problems.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn solve(&mut self, first: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.gather(first, len) };
        let (exponents, not_finite) = self.bring_into_range();
        let stuck = self.decompose();
        self.find_places();
        for (lane, &exponent) in exponents.iter().enumerate().take(len) {
            // SAFETY: as above.
            unsafe {
                self.scatter(first + lane, lane, exponent, (not_finite | stuck).holds_in(lane))
            };
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn operand(&self, slot: usize, item: usize) -> Parts<R> {
        let Dims { down, across, stride, .. } = self.call.job.dims[slot];
        let [down, across, stride] = [down, across, stride].map(|step| step as usize * E::PARTS);
        Parts(self.call.addresses[slot].cast::<R>().wrapping_add(item * stride), down, across)
    }

    /// A Hermitian matrix gets its lower triangle and zeros. Spare lanes repeat the last matrix.
    ///
    /// # Safety
    /// - As for [`solve`](Self::solve).
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather(&mut self, first: usize, len: usize) {
        let slot = if self.call.addresses[0].is_null() { 2 } else { 0 };
        let Parts(origin, down, across) = self.operand(slot, first);
        let stride = self.call.job.dims[slot].stride as usize * E::PARTS;
        let origins: [*mut R; W] =
            std::array::from_fn(|lane| origin.wrapping_add(lane.min(len - 1) * stride));
        let is_upper = !self.is_svd && self.call.job.modes.uplo == Uplo::Upper;
        let (down, across) = if is_upper { (across, down) } else { (down, across) };
        for j in 0..self.cols {
            let column = &mut self.left[(j + usize::from(!self.is_svd)) * self.rows..][..self.rows];
            for (i, to) in column.iter_mut().enumerate() {
                let mut value = E::real(0.0);
                let parts = if self.is_svd || i > j { E::PARTS } else { usize::from(i == j) };
                for part in 0..parts {
                    for (to, origin) in value.part_mut(part).0.iter_mut().zip(origins) {
                        // SAFETY: it is part of an element of one of the caller's matrices.
                        *to = unsafe { origin.add(i * down + j * across + part).read() };
                    }
                }
                *to = if is_upper { value.conj() } else { value };
            }
        }
    }

    /// Scales each matrix by a power of two, whose exponent it gives, and clears those that are not finite.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bring_into_range(&mut self) -> ([i32; W], Mask<R, W>) {
        let matrix =
            &mut self.left[usize::from(!self.is_svd) * self.rows..][..self.rows * self.cols];
        let (zero, mut size, mut is_finite) = (Lanes::splat(0.0), Lanes::splat(0.0), !Mask::NONE);
        for value in matrix.iter_mut() {
            for part in 0..E::PARTS {
                let part = value.part_mut(part).abs();
                (size, is_finite) =
                    (size.max(part), is_finite & Lanes::splat(f64::INFINITY).exceeds(part));
            }
        }
        let (mut exponents, mut factors) = ([0; W], [zero; 2]);
        for (lane, exponent) in exponents.iter_mut().enumerate() {
            *exponent = WORKING_EXPONENT - exponent_of(size.0[lane].into());
            [factors[0].0[lane], factors[1].0[lane]] = power_of_two(*exponent).map(R::of);
        }
        for value in matrix {
            for part in 0..E::PARTS {
                let part = value.part_mut(part);
                *part = is_finite.select(*part * factors[0] * factors[1], zero);
            }
        }
        (exponents, !is_finite)
    }

    /// Says which matrices have not converged.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decompose(&mut self) -> Mask<R, W> {
        let (m, n, [.., left, right, _]) = (self.rows, self.cols, self.call.job.dims);
        let (left_taus, rest) = self.columns.split_at_mut(n);
        let (right_taus, work) = rest.split_at_mut(n);
        if self.is_svd {
            bidiagonalize(
                [&mut self.left, &mut self.right],
                &mut self.band,
                [left_taus, right_taus],
                work,
            );
        } else {
            tridiagonalize(&mut self.left[n..], &mut self.band, left_taus, work);
        }
        let (left, right) = (left.cols as usize, right.cols as usize);
        let mut vectors = [(&mut self.left[..m * left], m), (&mut self.right[..n * right], n)];
        let reflectors = [(left, usize::from(!self.is_svd), &*left_taus), (right, 1, &*right_taus)];
        for ((vectors, rows), (cols, first, taus)) in vectors.iter_mut().zip(reflectors) {
            form(vectors, [*rows, cols], first, taus);
        }
        diagonalize(&mut self.band, self.is_svd, vectors)
    }

    /// Eigenvalues ascend, and the magnitudes of singular values descend.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find_places(&mut self) {
        let (values, one, zero) = (&self.band.diagonal, Lanes::splat(1.0), Lanes::splat(0.0));
        self.places.fill(zero);
        for i in 1..values.len() {
            let mut own = zero;
            for (&earlier, place) in values[..i].iter().zip(&mut self.places) {
                let passes = if self.is_svd {
                    values[i].abs().exceeds(earlier.abs())
                } else {
                    earlier.exceeds(values[i])
                };
                (*place, own) = (*place + passes.select(one, zero), own + passes.select(zero, one));
            }
            self.places[i] = own;
        }
    }

    /// Writes the results of matrix `item` from its `lane`, or NaN and a verdict.
    ///
    /// # Safety
    /// - As for [`solve`](Self::solve).
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn scatter(&self, item: usize, lane: usize, exponent: i32, is_unsolved: bool) {
        let (n, [first, second]) = (self.cols, power_of_two(-exponent).map(R::of));
        let value = |j: usize| self.band.diagonal[j].0[lane] * first * second;
        let place =
            |j: usize| self.places.get(j).map_or(j, |place| place.0[lane].into() as u32 as usize);
        // The largest value of a finite matrix may be too large for its type.
        let has_failed = is_unsolved || (0..n).any(|j| !value(j).is_finite());
        let unit = if has_failed { R::nan() } else { R::one() };
        let [_, values, .., verdicts] = self.call.addresses;
        // SAFETY: these are the matrix's verdict and outputs. A place counts other values, so it is below `n`.
        unsafe {
            let verdict = verdicts.cast::<i32>().add(item);
            if has_failed && verdict.read() == 0 {
                verdict.write(if is_unsolved { NO_CONVERGENCE } else { NOT_FINITE });
            }
            for j in 0..n {
                let value = if self.is_svd { value(j).abs() } else { value(j) };
                values.cast::<R>().add(item * n + place(j)).write(value * unit);
            }
            for (slot, vectors, rows) in [(2, &self.left, self.rows), (3, &self.right, n)] {
                let Parts(origin, down, across) = self.operand(slot, item);
                for j in 0..self.call.job.dims[slot].cols as usize {
                    let is_negated = slot == 3 && self.band.diagonal[j].0[lane] < R::zero();
                    let (factor, to) =
                        (if is_negated { -unit } else { unit }, origin.add(place(j) * across));
                    for (i, element) in vectors[j * rows..][..rows].iter().enumerate() {
                        for part in 0..E::PARTS {
                            to.add(i * down + part).write(element.part(part).0[lane] * factor);
                        }
                    }
                }
            }
        }
    }
}
