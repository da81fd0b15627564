//! Seeded matrices with the structures that dense random ones never have.

use enq_blas::checks::dense::{Dense, Number, ONE, ZERO};
use enq_blas::checks::rig::Rig;

use crate::Complex64;
use Structure::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Structure {
    /// Zeros, with a 1 somewhere in each row.
    OneInEachRow,
    /// Zeros and ones, with fewer ones than rows: the graph of a forest, more or less.
    SparseOnes,
    /// Zeros, with a single 1.
    LoneOne,
    /// Ones, after empty rows and columns. Eliminating it leaves rounding errors that shrink until
    /// they underflow.
    BlockOfOnes,
    /// Random, with about half of the rows and columns empty.
    EmptyRowsAndColumns,
    /// Of a rank from 1 to 4, but for rounding.
    LowRank,
    /// Of a rank up to 7, with each row and column repeated exactly.
    RepeatedRowsAndColumns,
    /// Dense, with only three distinct singular values.
    RepeatedValues,
    /// Dense, with singular values that differ by a few rounding errors.
    ClusteredValues,
    /// Dense, with singular values that fall geometrically to far below a rounding error.
    GradedValues,
    /// Random, with rows and columns that grow or shrink until the elements' squares underflow.
    GradedElements,
    /// Random, with a mean of a hundred times the spread.
    FarFromCentred,
    /// Wilkinson's tridiagonal matrices, whose eigenvalues come in close pairs, joined weakly.
    GluedWilkinson,
    /// Already bidiagonal or tridiagonal, with zeros, ones and tiny elements.
    Banded,
}

pub(crate) const STRUCTURES: [Structure; 14] = [
    OneInEachRow,
    SparseOnes,
    LoneOne,
    BlockOfOnes,
    EmptyRowsAndColumns,
    LowRank,
    RepeatedRowsAndColumns,
    RepeatedValues,
    ClusteredValues,
    GradedValues,
    GradedElements,
    FarFromCentred,
    GluedWilkinson,
    Banded,
];

impl Structure {
    /// A matrix whose largest element is about 1.
    pub(crate) fn general<T: Number>(self, rig: &mut Rig<T>, rows: usize, cols: usize) -> Dense {
        let a = self.draw(rig, rows, cols, false);
        rounded::<T>(&a)
    }

    /// A Hermitian matrix whose largest element is about 1.
    pub(crate) fn hermitian<T: Number>(self, rig: &mut Rig<T>, order: usize) -> Dense {
        let a = self.draw(rig, order, order, true);
        rounded::<T>(&super::super::mirrored(&a))
    }

    /// A Hermitian matrix with its diagonal raised, so that its condition number is 3 or less.
    pub(crate) fn definite<T: Number>(self, rig: &mut Rig<T>, order: usize) -> Dense {
        let a = self.hermitian(rig, order);
        let shift = 2.0 * norm_bound(&a).max(1.0);
        rounded::<T>(&a.map(|i, j, value| if i == j { value + shift } else { value }))
    }

    /// A matrix of full rank with a condition number of 3 or less, whose largest elements are off
    /// the diagonal.
    pub(crate) fn regular<T: Number>(self, rig: &mut Rig<T>, rows: usize, cols: usize) -> Dense {
        let (mut a, mut places) =
            (self.general(rig, rows, cols), Vec::from_iter(0..rows.max(cols)));
        let shift = 2.0 * norm_bound(&a).max(1.0);
        rig.rng.shuffle(&mut places);
        for (k, &place) in places[..rows.min(cols)].iter().enumerate() {
            a[if rows < cols { (k, place) } else { (place, k) }] += shift;
        }
        rounded::<T>(&a)
    }

    /// If `is_hermitian`, only the lower triangle counts.
    fn draw<T: Number>(self, rig: &mut Rig<T>, m: usize, n: usize, is_hermitian: bool) -> Dense {
        let (mut a, p) = (Dense::filled(m, n, ZERO), m.min(n));
        let stored = |i: usize, j: usize| if is_hermitian { (i.max(j), i.min(j)) } else { (i, j) };
        // A property of each row and of each column.
        let sides = |rig: &mut Rig<T>, of: &dyn Fn(&mut Rig<T>, usize) -> Complex64| {
            let left: Vec<_> = (0..m).map(|i| of(rig, i)).collect();
            let right = (0..n).map(|j| if is_hermitian { left[j] } else { of(rig, j) });
            let right: Vec<_> = right.collect();
            (left, right)
        };
        let fraction = |k: usize, of: usize| k as f64 / (of.max(2) - 1) as f64;
        match self {
            OneInEachRow => (0..m).for_each(|i| a[stored(i, rig.rng.usize(..n))] = ONE),
            SparseOnes | LoneOne => {
                for _ in 0..if self == LoneOne { 1 } else { rig.rng.usize(m.div_ceil(3)..=m) } {
                    a[stored(rig.rng.usize(..m), rig.rng.usize(..n))] = ONE;
                }
            }
            BlockOfOnes => {
                let empty = [0, p / 2, rig.rng.usize(..p)][rig.rng.usize(..3)];
                a = a.map(|i, j, _| if i.min(j) < empty { ZERO } else { ONE });
            }
            EmptyRowsAndColumns => {
                let (left, right) = sides(rig, &|rig, _| f64::from(rig.rng.bool()).into());
                a = a.map(|i, j, _| rig.number() * left[i].re * right[j].re);
            }
            LowRank => {
                for _ in 0..rig.rng.usize(1..=4) {
                    let (left, right) = sides(rig, &|rig, _| rig.number());
                    a = a.map(|i, j, value| value + left[i] * right[j].conj());
                }
            }
            RepeatedRowsAndColumns => {
                let distinct = rig.rng.usize(2..=7);
                let tile = super::super::hermitian(rig, distinct);
                a = a.map(|i, j, _| tile[(i % distinct, j % distinct)]);
            }
            RepeatedValues | ClusteredValues | GradedValues => {
                for k in 0..p {
                    let size = match self {
                        RepeatedValues => [0.0, 0.5, 1.0][rig.rng.usize(..3)],
                        ClusteredValues => 1.0 + T::EPSILON * rig.rng.usize(..4 * p) as f64,
                        _ => T::EPSILON.powf(2.0 * fraction(k, p)),
                    };
                    a[(k, k)] = if rig.rng.bool() { size } else { -size }.into();
                }
                for _ in 0..2 {
                    let (left, right) = sides(rig, &|rig, _| rig.number());
                    reflect(&mut a, &left, &right);
                }
            }
            GradedElements => {
                let (least, grows) = (least_normal::<T>().powf(0.45), rig.rng.bool());
                let size = |k, of| least.powf(fraction(if grows { of - 1 - k } else { k }, of));
                let [left, right] = [m, n].map(|of| Vec::from_iter((0..of).map(|k| size(k, of))));
                a = a.map(|i, j, _| rig.number() * (left[i] * right[j]));
            }
            FarFromCentred => a = a.map(|_, _, _| rig.number() + 100.0),
            GluedWilkinson => {
                let glue = [T::EPSILON, T::EPSILON.sqrt(), 1e-2][rig.rng.usize(..3)];
                for k in 0..p {
                    a[(k, k)] = ((k % 21).abs_diff(10) as f64).into();
                    if k > 0 {
                        let beside = if k % 21 == 0 { glue.into() } else { ONE };
                        (a[(k, k - 1)], a[(k - 1, k)]) = (beside, beside);
                    }
                }
            }
            Banded => {
                let sizes = [0.0, 1.0, 1.0, 1.0, T::EPSILON, least_normal::<T>().sqrt()];
                for at in (0..p).flat_map(|k| [(k, k), stored(k.saturating_sub(1), k)]) {
                    a[at] = sizes[rig.rng.usize(..sizes.len())].into();
                }
            }
        }
        if !T::IS_COMPLEX || rig.rng.bool() {
            return a;
        }
        // Powers of i keep every structure exactly.
        let (left, right) = sides(rig, &|rig, _| Complex64::I.powu(rig.rng.u32(..4)));
        a.map(|i, j, value| left[i] * value * right[j].conj())
    }
}

pub(crate) fn least_normal<T: Number>() -> f64 {
    if size_of::<T::Real>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
}

/// The Frobenius norm, or the largest sum along a row or a column if that is less. Neither is less
/// than the largest singular value.
pub(super) fn norm_bound(a: &Dense) -> f64 {
    let (mut sums, mut squares) = (vec![0.0; a.rows + a.cols], 0.0);
    for (at, value) in a.values.iter().enumerate() {
        let size = value.l1_norm();
        sums[at % a.rows] += size;
        sums[a.rows + at / a.rows] += size;
        squares += size * size;
    }
    sums.into_iter().fold(0.0, f64::max).min(f64::sqrt(squares))
}

/// `a`, scaled by a power of two to a largest element of about 1, as `T` holds it.
fn rounded<T: Number>(a: &Dense) -> Dense {
    let largest = a.largest();
    let scale = if largest == 0.0 { 1.0 } else { (-largest.log2().round()).exp2() };
    a.map(|_, _, value| T::narrow(value * scale).widen())
}

/// Reflects the columns of `a` along `left`, and its rows along `right`.
fn reflect(a: &mut Dense, left: &[Complex64], right: &[Complex64]) {
    let factor = |v: &[Complex64]| 2.0 / v.iter().map(|v| v.norm_sqr()).sum::<f64>();
    let (for_left, for_right, mut along_rows) = (factor(left), factor(right), vec![ZERO; a.rows]);
    for (column, weight) in a.values.chunks_mut(a.rows).zip(right) {
        let along: Complex64 = left.iter().zip(&*column).map(|(v, a)| v.conj() * a).sum();
        for ((a, v), sum) in column.iter_mut().zip(left).zip(&mut along_rows) {
            *a -= v * along * for_left;
            *sum += *a * weight;
        }
    }
    *a = a.map(|i, j, value| value - along_rows[i] * right[j].conj() * for_right);
}
