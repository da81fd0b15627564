//! The eigenvalues or singular values of 10,000 matrices, with their vectors, against cuSOLVER's batched Jacobi
//! solvers. `XsyevBatched` is two to three times slower than `syevjBatched` at these orders.

use std::rc::Rc;

use anyhow::{Result, ensure};
use enq::lapack::{Status, Uplo, Vectors};
use enq::prelude::*;

use crate::contender::{Output, on_array};
use crate::harness::Contest;
use crate::random;
use crate::raw::jacobi::Jacobi;
use crate::rows::{Bench, MICROS, Row};

const COUNT: usize = 10_000;

pub(super) fn rows() -> Vec<Row> {
    let routines = [("eigen", "cusolverDnSsyevjBatched"), ("svd", "cusolverDnSgesvdjBatched")];
    let of_routine = |(routine, against)| {
        [3, 8, 16, 32].map(|n| {
            let problem = Problem { n, is_svd: routine == "svd" };
            Row::cuda(&format!("small/{routine}-{n}"), MICROS, against, move |bench| {
                problem.contest(bench)
            })
        })
    };
    routines.into_iter().flat_map(of_routine).collect()
}

/// Each call of a round has a set of arrays of its own, since cuSOLVER overwrites the matrices. A set holds
/// the matrices, which the eigenvectors replace; for an SVD, `U` and `V`; and the values.
#[derive(Clone, Copy)]
struct Problem {
    n: usize,
    is_svd: bool,
}

impl Problem {
    /// The elements of a batch of matrices, and of a set.
    fn lens(self) -> (usize, usize) {
        let batch = COUNT * self.n * self.n;
        (batch, batch * if self.is_svd { 3 } else { 1 } + COUNT * self.n)
    }

    fn contest(self, bench: &Bench) -> Result<Contest> {
        let (Self { n, is_svd }, (batch, set)) = (self, self.lens());
        let calls = ((1 << 24) / set).clamp(1, 32);
        let a = random::f32s("matrices", batch);
        let mut first = a.to_vec();
        first.resize(set, f32::NAN);
        let initial: Rc<[f32]> = first.repeat(calls).into();

        let (shape, mut next) = (MatrixShape::col_major(n, n).with_batch(COUNT, n * n), 0);
        let enq = on_array(&bench.queue()?, &initial, move |q, array| {
            let own = array.slice_mut(next * set..(next + 1) * set)?;
            next = (next + 1) % calls;
            let (matrices, mut values) = own.into_split_at(set - COUNT * n)?;
            let (a, vectors) = matrices.into_split_at(batch)?;
            let mut a = a.into_matrix_with(shape)?;
            if !is_svd {
                return Ok(Some(lapack::syevd_batch(
                    q,
                    Vectors::Yes,
                    Uplo::Lower,
                    &mut a,
                    &mut values,
                )?));
            }
            let (u, v) = vectors.into_split_at(batch)?;
            let (u, vt) =
                (u.into_matrix_with(shape)?, v.into_matrix_with(shape)?.into_transposed());
            Ok(Some(lapack::svd_batch(q, &a, &mut values, Some(u), Some(vt))?))
        })?;

        let (stream, mut next) = (bench.stream()?, 0);
        let jacobi = Jacobi::new(&stream, is_svd, n, COUNT)?;
        let baseline = on_array(&stream, &initial, move |_, array| {
            let at = |offset: usize| array.ptr().wrapping_add(next * set + offset);
            let (matrices, values) = ([0, batch, 2 * batch].map(at), at(set - COUNT * n));
            next = (next + 1) % calls;
            // SAFETY: these are the parts of one set.
            unsafe { jacobi.enqueue(matrices, values) }.map(|()| None)
        })?;
        let check = move |got: &Output<f32, Option<Status>>| {
            got.returned.iter().flatten().try_for_each(Status::wait)?;
            self.check(&a, &got.array[(calls - 1) * set..])
        };
        Ok(Contest::new(calls as u32, enq, baseline, check).quick())
    }

    /// In every 97th problem, the values are in order, the vectors are orthonormal, and `A·V` is `U·diag(values)`.
    fn check(self, a: &[f32], set: &[f32]) -> Result<()> {
        let (Self { n, is_svd }, (batch, len)) = (self, self.lens());
        let limit = 16.0 * n as f64 * f64::from(f32::EPSILON);
        for item in (0..COUNT).rev().step_by(97) {
            let element = |all: &[f32], i: usize, j: usize| f64::from(all[(item * n + j) * n + i]);
            let a = |i: usize, j: usize| {
                if is_svd { element(a, i, j) } else { element(a, i.max(j), i.min(j)) }
            };
            let [u, v] = [1, 2].map(|index| &set[if is_svd { index * batch } else { 0 }..]);
            let values = &set[len - (COUNT - item) * n..][..n];
            let is_sorted =
                if is_svd { values.iter().rev().is_sorted() } else { values.is_sorted() };
            ensure!(is_sorted, "the values of matrix {item} are out of order");
            let norm = f64::from(values[0].abs().max(values[n - 1].abs()));
            for (i, j) in (0..n * n).map(|at| (at % n, at / n)) {
                let product: f64 = (0..n).map(|k| a(i, k) * element(v, k, j)).sum();
                let gram = |q| {
                    (0..n).map(|k| element(q, k, i) * element(q, k, j)).sum::<f64>()
                        - f64::from(i == j)
                };
                let errors =
                    [(product - element(u, i, j) * f64::from(values[j])) / norm, gram(u), gram(v)];
                ensure!(
                    errors.iter().all(|error| error.abs() <= limit),
                    "matrix {item} has the errors {errors:?}"
                );
            }
        }
        Ok(())
    }
}
