//! A million factorizations, solves or inverses, with their statuses, against a copy of the bytes that they move.

use anyhow::{Result, ensure};
use enq::lapack::{Pivots, Status, Uplo};
use enq::prelude::*;

use super::{CALLS, MANY, against_copy};
use crate::harness::{Contender, Contest};
use crate::rows::{Bench, COPY, MICROS, Row};
use crate::{check, random};

/// A batch repeats this many problems. It is a prime, so that no work-group gets the same ones as the next.
const DISTINCT: usize = 1009;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Routine {
    Getrf,
    Potrf,
    Solve,
    Inverse,
}

pub(super) fn rows() -> Vec<Row> {
    let of_routine = |routine: Routine| {
        [3, 4, 8].map(|n| {
            let name = format!("small/{routine:?}-{n}").to_lowercase();
            Row::cuda(&name, MICROS, COPY, move |bench| contest(bench, routine, n))
        })
    };
    [Routine::Getrf, Routine::Potrf, Routine::Solve, Routine::Inverse]
        .into_iter()
        .flat_map(of_routine)
        .collect()
}

fn contest(bench: &Bench, routine: Routine, n: usize) -> Result<Contest> {
    let (a, b) = (matrices(routine, n), random::f32s("b", DISTINCT * n));
    let q = bench.queue()?;
    let repeated = |values: &[f32]| {
        q.upload(&values.repeat(MANY.div_ceil(DISTINCT))[..values.len() / DISTINCT * MANY])
    };
    let inputs = [repeated(&a)?, repeated(&b)?];
    let set = |_| Ok([q.zeros(MANY * n * n)?, q.zeros(MANY * n)?]);
    let sets = (0..CALLS).map(set).collect::<Result<_>>()?;
    let enq = Calls { q, routine, n, inputs, sets, statuses: Vec::new(), pivots: Vec::new() };
    let words = match routine {
        Routine::Getrf => 2 * n * n + n,
        Routine::Potrf | Routine::Inverse => 2 * n * n,
        Routine::Solve => n * n + 2 * n,
    };
    let check = move |got: &Outputs| {
        (0..DISTINCT).try_for_each(|at| {
            let problem = (MANY - DISTINCT + at) % DISTINCT;
            let (a, b) = (&a[problem * n * n..][..n * n], &b[problem * n..][..n]);
            check_one(routine, a, b, got, at)
                .map_err(|error| error.context(format!("in problem {problem}")))
        })
    };
    against_copy((enq, check), &bench.stream()?, MANY * words * size_of::<f32>())
}

/// Random matrices, or for Cholesky their products with their transposes, plus the identity.
fn matrices(routine: Routine, n: usize) -> Vec<f32> {
    let values = random::f32s("a", DISTINCT * n * n);
    let element = |at: usize| {
        let (a, i, j) = (&values[at - at % (n * n)..], at % n, at / n % n);
        let product = (0..n).map(|k| a[i + k * n] * a[j + k * n]).sum::<f32>() + f32::from(i == j);
        if routine == Routine::Potrf { product } else { values[at] }
    };
    (0..values.len()).map(element).collect()
}

/// The last [`DISTINCT`] results of the last call.
struct Outputs {
    a: Vec<f32>,
    b: Vec<f32>,
    pivots: Vec<i32>,
}

/// Checks the result with the index `at` by its residual, which may grow with the size of a solution.
fn check_one(routine: Routine, a: &[f32], b: &[f32], got: &Outputs, at: usize) -> Result<()> {
    let n = b.len();
    let (result, x) = (&got.a[at * n * n..][..n * n], &got.b[at * n..][..n]);
    let probe = Vec::from_iter(b.iter().map(|&value| f64::from(value + value.signum())));
    let part = |element: &dyn Fn(usize, usize) -> f32| {
        Vec::from_iter((0..n * n).map(|k| element(k % n, k / n)))
    };
    let lower = |i: usize, j: usize| if i >= j { result[i + j * n] } else { 0.0 };
    let largest = |values: &[f32]| {
        f64::from(values.iter().fold(1.0_f32, |most, value| most.max(value.abs())))
    };
    let (product, want, growth) = match routine {
        Routine::Getrf => {
            let l = part(&|i, j| if i == j { 1.0 } else { lower(i, j) });
            let u = part(&|i, j| if i <= j { result[i + j * n] } else { 0.0 });
            ensure!(largest(&l) <= 1.0, "a pivot was not the largest");
            let mut want = check::times(a, &probe);
            (0..n).for_each(|i| want.swap(i, got.pivots[at * n + i] as usize - 1));
            (check::times(&l, &check::times(&u, &probe)), want, largest(&u))
        }
        Routine::Potrf => {
            let half = check::times(&part(&|i, j| lower(j, i)), &probe);
            (check::times(&part(&lower), &half), check::times(a, &probe), largest(a))
        }
        Routine::Solve => {
            let widened = |values: &[f32]| Vec::from_iter(values.iter().copied().map(f64::from));
            (check::times(a, &widened(x)), widened(b), largest(x))
        }
        Routine::Inverse => {
            (check::times(a, &check::times(result, &probe)), probe, largest(result))
        }
    };
    let limit = 4.0 * (n * n) as f64 * f64::from(f32::EPSILON) * growth;
    let is_close = product.iter().zip(&want).all(|(got, want)| (got - want).abs() <= limit);
    ensure!(is_close && growth.is_finite(), "{product:?} is not {want:?}");
    Ok(())
}

struct Calls {
    q: Queue,
    routine: Routine,
    n: usize,
    /// The matrices and the right-hand sides.
    inputs: [Buffer<f32>; 2],
    /// A copy of those for each call.
    sets: Vec<[Buffer<f32>; 2]>,
    statuses: Vec<Status>,
    pivots: Vec<Pivots>,
}

impl Contender for Calls {
    type Output = Outputs;

    fn reset(&mut self) -> Result<()> {
        self.statuses.clear();
        self.pivots.clear();
        for (to, from) in self.sets.iter_mut().flatten().zip(self.inputs.iter().cycle()) {
            self.q.copy(from, to)?;
        }
        Ok(self.q.wait()?)
    }

    fn call(&mut self) -> Result<()> {
        let (q, n, [a, b]) = (&self.q, self.n, &mut self.sets[self.statuses.len()]);
        let shape = |cols: usize| MatrixShape::col_major(n, cols).with_batch(MANY, n * cols);
        let a = &mut a.matrix_with_mut(shape(n))?;
        self.statuses.push(match self.routine {
            Routine::Getrf => {
                let (pivots, status) = lapack::getrf_batch(q, a)?.into_parts();
                self.pivots.push(pivots);
                status
            }
            Routine::Potrf => lapack::potrf_batch(q, Uplo::Lower, a)?,
            Routine::Solve => lapack::solve_batch(q, a, &mut b.matrix_with_mut(shape(1))?)?,
            Routine::Inverse => lapack::inverse_batch(q, a)?,
        });
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.statuses.iter().try_for_each(Status::wait)?)
    }

    fn output(&mut self) -> Result<Outputs> {
        fn last<T: enq::Element>(q: &Queue, all: enq::View<'_, T>) -> Result<Vec<T>> {
            let start = all.len() / MANY * (MANY - DISTINCT);
            Ok(q.download(&all.into_slice(start..)?)?.wait()?)
        }
        let (q, [a, b]) = (&self.q, &self.sets[CALLS - 1]);
        let pivots = self.pivots.last().map(|pivots| last(q, pivots.view())).transpose()?;
        Ok(Outputs {
            a: last(q, a.view())?,
            b: last(q, b.view())?,
            pivots: pivots.unwrap_or_default(),
        })
    }
}
