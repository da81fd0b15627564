//! Random matrices for each factorization, and the checks of their factors.

use std::rc::Rc;

use anyhow::Result;

use crate::raw::solver::Routine;
use crate::{check, random};

/// Square matrices of one order, each followed by some more elements.
#[derive(Clone)]
pub(super) struct Problem {
    pub(super) routine: Routine,
    pub(super) n: usize,
    /// The distance from one matrix to the next.
    pub(super) stride: usize,
    pub(super) values: Rc<[f64]>,
}

impl Problem {
    /// Each matrix has a column after it, for a right-hand side or a vector that is computed.
    pub(super) fn with_columns(routine: Routine, n: usize, count: usize) -> Self {
        Self::new(routine, n, n * (n + 1), count)
    }

    pub(super) fn new(routine: Routine, n: usize, stride: usize, count: usize) -> Self {
        let mut values = random::f64s("matrices", stride * count).to_vec();
        if matches!(routine, Routine::Potrf | Routine::Syevd) {
            for a in values.chunks_mut(stride) {
                for j in 0..n {
                    (0..j).for_each(|i| a[i + j * n] = a[j + i * n]);
                    a[j + j * n] += if routine == Routine::Potrf { n as f64 } else { 0.0 };
                }
            }
        }
        Self { routine, n, stride, values: values.into() }
    }

    /// Each matrix, and what became of it and of the elements after it.
    pub(super) fn pairs<'a>(
        &'a self,
        got: &'a [f64],
    ) -> impl Iterator<Item = (&'a [f64], &'a [f64])> {
        self.values.chunks(self.stride).zip(got.chunks(self.stride))
    }

    /// Compares the factors' product with a random vector to the matrix's.
    pub(super) fn check(&self, got: &[f64]) -> Result<()> {
        let (n, x) = (self.n, random::f64s("probe", self.n));
        let times = |a: &[f64], part: fn(usize, usize) -> bool, transposed: bool, x: &[f64]| {
            let mut y = vec![0.0; n];
            for j in 0..n {
                for i in (0..n).filter(|&i| part(i, j)) {
                    let (to, from) = if transposed { (j, i) } else { (i, j) };
                    y[to] += a[i + j * n] * x[from];
                }
            }
            y
        };
        let (all, upper, lower) = (|_, _| true, |i, j| i <= j, |i, j| i >= j);
        self.pairs(got).try_for_each(|(a, got)| {
            let mut want = times(a, all, false, &x);
            let product = match self.routine {
                Routine::Getrf => {
                    let y = times(got, upper, false, &x);
                    let below = times(got, |i, j| i > j, false, &y);
                    let mut product: Vec<_> =
                        y.iter().zip(below).map(|(y, below)| y + below).collect();
                    // The pivots only change the order.
                    product.sort_by(f64::total_cmp);
                    want.sort_by(f64::total_cmp);
                    product
                }
                Routine::Potrf => times(got, lower, false, &times(got, lower, true, &x)),
                Routine::Geqrf => {
                    // Rᵀ·R is Aᵀ·A.
                    want = times(a, all, true, &want);
                    times(got, upper, true, &times(got, upper, false, &x))
                }
                Routine::Syevd => {
                    let along = times(got, all, true, &x);
                    let scaled: Vec<_> =
                        along.iter().zip(&got[n * n..]).map(|(y, w)| y * w).collect();
                    times(got, all, false, &scaled)
                }
            };
            check::close(&product, &want, 1e-10)
        })
    }
}
