//! The kernels that factor and solve small matrices on a GPU, called without the routines around them.
//!
//! Those routines refuse a GPU that has no vendor's library, whatever the size. So these cases let a
//! fake device run the kernels. On a real GPU, the ordinary cases do.

use enq_blas::checks::dense::{Dense, Number, ONE, ZERO};
use enq_blas::checks::rig::{Rig, list};
use enq_conformance::operators::{Checked, ensure, pairs};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;

use super::batches::{Batch, random, share};
use super::linear::{check_cholesky, check_lu, valid_pivots};
use super::orthogonal::{check_qr, new_tau};
use super::outcomes::{bad_minor, ended_as};
use super::{UPLOS, read_triangle, store_triangle};
use crate::step::{Encoder, Job, Modes, Operand, Step};
use crate::{NumericalError, Pivots, Uplo, compose, kernels};

/// They need a device that runs kernels, and has no host memory.
pub const CASES: &[Case] = list!("lapack", for_each_type:
    own_kernels_factor_and_solve_by_cholesky, own_kernel_names_the_minor_that_is_not_definite,
    own_kernel_factors_a_batch_by_lu_and_names_a_zero_pivot, own_kernel_factors_a_batch_by_qr,
    own_kernel_repeats_only_the_lu_that_failed, own_kernel_takes_the_first_of_the_largest_pivots,
    own_kernel_fails_only_the_lu_that_is_not_finite;
    once: own_kernels_of_independent_solves_are_merged_and_keep_their_statuses);

/// Up to the largest that the kernels for one sub-group take. They have a loop for each 8 columns.
const ORDERS: [usize; 6] = [2, 8, 9, 17, 31, 32];
/// The matrices of a batch.
const COUNT: usize = 3;

fn encoder(q: &Queue) -> Encoder<'_> {
    Encoder { q, name: "lapack's kernel" }
}

fn own_kernels_factor_and_solve_by_cholesky<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, uplo)", pairs(&ORDERS, &UPLOS), |rig, (n, uplo)| {
        let (a, b) = (rig.definite(n), rig.random(n, 3));
        let (mut factor, mut x) = (store_triangle(rig, &a, uplo)?, rig.col_major("b", &b)?);
        compose::potrf(encoder(&rig.q), uplo, factor.matrix_mut()?)?.wait()?;
        compose::potrs(encoder(&rig.q), uplo, factor.matrix()?, x.matrix_mut()?)?;
        let factor = read_triangle(rig, &factor, uplo)?;
        check_cholesky(rig, uplo, &factor, &a)?;
        rig.close("A·x", &a.times(&x.read(&rig.q)?), &b, n as f64)
    })
}

fn own_kernel_names_the_minor_that_is_not_definite<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, uplo)", pairs(&ORDERS, &UPLOS), |rig, (n, uplo)| {
        let (mut a, at) = (rig.definite(n), rig.rng.usize(..n));
        a[(at, at)] = -a[(at, at)];
        let mut stored = store_triangle(rig, &a, uplo)?;
        let status = compose::potrf(encoder(&rig.q), uplo, stored.matrix_mut()?)?;
        ended_as(status.wait(), bad_minor(at + 1))
    })
}

/// In every other round one matrix is not definite, and in the rest the statuses are dropped unread.
fn own_kernels_of_independent_solves_are_merged_and_keep_their_statuses(
    target: &Target,
) -> Checked {
    const SOLVES: usize = 7;
    Rig::<f64>::run(target, |rig| {
        for round in 0..6 {
            let bad = (round % 2 == 1).then_some(round);
            let (mut problems, mut stored, mut statuses) = (Vec::new(), Vec::new(), Vec::new());
            for number in 0..SOLVES {
                let n = ORDERS[number % ORDERS.len()];
                let (mut a, b) = (rig.definite(n), rig.random(n, 1 + number % 3));
                a[(1, 1)] *= if bad == Some(number) { -1.0 } else { 1.0 };
                stored.push((store_triangle(rig, &a, Uplo::Lower)?, rig.col_major("b", &b)?));
                problems.push((a, b));
            }
            let before = rig.q.batch_report().rewrites.merged;
            rig.q.batch(|q| {
                for (a, x) in &mut stored {
                    let status = compose::potrf(encoder(q), Uplo::Lower, a.matrix_mut()?)?;
                    statuses.extend(bad.and(Some(status)));
                    compose::potrs(encoder(q), Uplo::Lower, a.matrix()?, x.matrix_mut()?)?;
                }
                Ok(())
            })?;
            for (number, status) in statuses.iter().enumerate() {
                ended_as(status.wait(), bad_minor(2).filter(|_| bad == Some(number)))?;
            }
            for number in (0..SOLVES).filter(|&number| bad != Some(number)) {
                let ((a, b), x) = (&problems[number], stored[number].1.read(&rig.q)?);
                rig.close("A·x", &a.times(&x), b, a.rows as f64)?;
            }
            rig.q.wait_for_compilation()?;
            let report = rig.q.batch_report();
            let merged = (report.rewrites.merged - before) as usize;
            ensure!(round < 4 || merged == 2 * (SOLVES - 1), "in round {round}: {report}");
        }
        Ok(())
    })
}

fn own_kernel_factors_a_batch_by_lu_and_names_a_zero_pivot<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("n", ORDERS, |rig, n| {
        let mut a: Vec<_> = (0..COUNT).map(|_| rig.random(n, n)).collect();
        a[1] = a[1].map(|_, j, value| if j == n / 2 { ZERO } else { value });
        let mut stored = Batch::new(rig, (n, n), &a)?;
        let lu = compose::getrf(encoder(&rig.q), stored.matrix_mut()?)?;
        let (each, singular) =
            (lu.status().wait_each()?, NumericalError::Singular { pivot: n / 2 + 1 });
        ensure!(each == [Ok(()), Err(singular), Ok(())], "the status is {each:?}");
        let (factors, pivots) = (stored.read(&rig.q)?, valid_pivots(&rig.q, lu.pivots(), n, n)?);
        (0..COUNT).try_for_each(|i| check_lu(rig, &factors[i], &pivots[i * n..][..n], &a[i]))
    })
}

/// The last row is the first pivot's, by a few roundings. After that exchange, all the candidates in each
/// column are equally large, and the arithmetic is exact.
fn own_kernel_takes_the_first_of_the_largest_pivots<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("n", ORDERS, |rig, n| {
        let a = Dense::from_fn(n, n, |i, j| {
            let place = if i == 0 {
                n - 1
            } else if i == n - 1 {
                0
            } else {
                i
            };
            match (place, j) {
                (0, 0) => ONE * (1.0 + 4.0 * T::EPSILON),
                _ if place == j => ONE,
                _ if place > j => -ONE,
                _ => ZERO,
            }
        });
        let mut stored = Batch::new(rig, (n, n), &[a.clone(), a])?;
        let lu = compose::getrf(encoder(&rig.q), stored.matrix_mut()?)?;
        lu.status().wait()?;
        let got = valid_pivots(&rig.q, lu.pivots(), n, n)?;
        let want = Vec::from_iter([n as i32].into_iter().chain(2..=n as i32)).repeat(2);
        ensure!(got == want, "the pivots are {got:?}");
        Ok(())
    })
}

/// The flawed matrix is zero otherwise, so that no update spreads the flaw.
fn own_kernel_fails_only_the_lu_that_is_not_finite<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, flaw)", pairs(&ORDERS, &[f64::NAN, f64::INFINITY]), |rig, (n, flaw)| {
        let mut a: Vec<_> = (0..COUNT).map(|_| rig.random(n, n)).collect();
        let at = (rig.rng.usize(..n), rig.rng.usize(..n));
        a[1] = Dense::from_fn(n, n, |i, j| if (i, j) == at { flaw.into() } else { ZERO });
        let mut stored = Batch::new(rig, (n, n), &a)?;
        let lu = compose::getrf(encoder(&rig.q), stored.matrix_mut()?)?;
        let each = lu.status().wait_each()?;
        ensure!(each == [Ok(()), Err(NumericalError::NotFinite), Ok(())], "the status is {each:?}");
        let (factors, pivots) = (stored.read(&rig.q)?, valid_pivots(&rig.q, lu.pivots(), n, n)?);
        ensure!(factors[1].values.iter().all(|value| value.is_nan()), "a failed factor is not NaN");
        [0, 2]
            .into_iter()
            .try_for_each(|i| check_lu(rig, &factors[i], &pivots[i * n..][..n], &a[i]))
    })
}

fn own_kernel_factors_a_batch_by_qr<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(m, n)", [(1, 1), (9, 4), (4, 9), (70, 67)], |rig, (m, n)| {
        let ((a, mut stored), p) = (random(rig, (m, n), COUNT)?, m.min(n));
        let mut tau = new_tau(rig, p * COUNT)?;
        let operands =
            [stored.matrix_mut()?.into(), Operand::from(tau.view_mut()?).shared_by(COUNT)];
        let args = Job::args(Step::Geqrf, T::TYPE, Modes::NONE, &mut operands.into_iter());
        kernels::geqrf(encoder(&rig.q), args)?;
        let (qr, tau) = (stored.read(&rig.q)?, tau.read(&rig.q)?);
        (0..COUNT).try_for_each(|item| check_qr(rig, &qr[item], &share(&tau, item, p), &a[item]))
    })
}

/// `left` stands for what a vendor has made of `originals`. It has failed on the second matrix.
fn own_kernel_repeats_only_the_lu_that_failed<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("n", [1, 5, 40], |rig, n| {
        let (left, mut stored) = random(rig, (n, n), COUNT)?;
        let originals: Vec<_> = (0..COUNT).map(|_| rig.random(n, n)).collect();
        let values = originals.iter().flat_map(|a| &a.values).map(|value| T::narrow(*value));
        let packed = rig.q.upload(&Vec::from_iter(values))?;
        let (mut pivots, mut info) =
            (Pivots::valid(&rig.q, n, n, COUNT)?, rig.q.upload(&[0, 1, 0])?);
        let operands = [stored.matrix_mut()?.into(), pivots.for_getrf(), info.view_mut().into()];
        kernels::repeat_getrf(encoder(&rig.q), T::TYPE, operands, packed.view().into())?;

        let (got, info) = (stored.read(&rig.q)?, rig.q.download(&info)?.wait()?);
        ensure!(info == [0; COUNT], "info is {info:?}");
        ensure!(
            [0, 2].iter().all(|&i| got[i].values == left[i].values),
            "a good factor has changed"
        );
        let pivots = valid_pivots(&rig.q, &pivots, n, n)?;
        check_lu(rig, &got[1], &pivots[n..][..n], &originals[1])
    })
}
