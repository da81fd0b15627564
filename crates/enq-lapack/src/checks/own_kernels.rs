//! Details of enq's kernels that factor and solve on a GPU.
//!
//! The routines around those for larger matrices refuse a GPU that has no vendor's library. So these cases call
//! them directly, which lets a fake device run them. On a real GPU, the ordinary cases do.

use enq_blas::checks::dense::{Dense, Number, ONE, ZERO};
use enq_blas::checks::rig::{Rig, list};
use enq_conformance::operators::{Checked, ensure};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;
use enq_kit::ElementType;

use super::batches::{Batch, random, share};
use super::linear::{check_lu, valid_pivots};
use super::orthogonal::{check_formed, check_qr, new_tau};
use super::outcomes::{bad_minor, ended_as};
use super::store_triangle;
use crate::step::{Encoder, Job, Modes, Operand, Step};
use crate::{self as lapack, Complex32, Pivots, Uplo, kernels};

/// They need a device that runs kernels, and has no host memory.
pub const CASES: &[Case] = list!("lapack", for_each_type: own_kernel_repeats_only_the_lu_that_failed;
    once: own_kernels_of_independent_solves_are_merged_and_keep_their_statuses,
    own_kernels_take_the_first_of_the_largest_pivots, own_kernel_factors_a_batch_by_qr_in_panels,
    own_kernel_exchanges_the_rows_of_a_batch);

const ORDERS: [usize; 6] = [2, 8, 9, 17, 31, 32];
/// The matrices of a batch.
const COUNT: usize = 3;

fn encoder(q: &Queue) -> Encoder<'_> {
    Encoder { q, name: "lapack's kernel" }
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
                    let status = lapack::potrf(q, Uplo::Lower, &mut a.matrix_mut()?)?;
                    statuses.extend(bad.and(Some(status)));
                    lapack::potrs(q, Uplo::Lower, &a.matrix()?, &mut x.matrix_mut()?)?;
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

/// The last row is the first pivot's, by a few roundings. After that exchange, all the candidates in each
/// column are equally large, and the arithmetic is exact.
fn own_kernels_take_the_first_of_the_largest_pivots(target: &Target) -> Checked {
    Rig::run(target, takes_the_first_of_the_largest_pivots::<f64>)
}

fn takes_the_first_of_the_largest_pivots<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, count)", [(2, 2), (17, 2), (32, 2), (40, 2), (5, 300)], |rig, (n, count)| {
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
        let mut stored = Batch::new(rig, (n, n), &vec![a; count])?;
        let lu = lapack::getrf_batch(&rig.q, &mut stored.matrix_mut()?)?;
        lu.status().wait()?;
        let got = valid_pivots(&rig.q, lu.pivots(), n, n)?;
        let want = Vec::from_iter([n as i32].into_iter().chain(2..=n as i32)).repeat(count);
        ensure!(got == want, "the pivots are {got:?}");
        Ok(())
    })
}

fn own_kernel_factors_a_batch_by_qr_in_panels(target: &Target) -> Checked {
    Rig::<Complex32>::run(target, |rig| {
        rig.sweep("(m, n)", [(1, 1), (9, 4), (18, 37), (45, 35)], |rig, (m, n)| {
            let ((a, mut stored), p) = (random(rig, (m, n), COUNT)?, m.min(n));
            let (mut taus, encoder) = (new_tau(rig, p * COUNT)?, encoder(&rig.q));
            let mut results = Vec::new();
            for (step, cols) in [(Step::Geqrf, n), (Step::Orgqr, p)] {
                let a = stored.matrix_mut()?.into_block(.., ..cols)?;
                let operands = [a.into(), Operand::from(taus.view_mut()?).shared_by(COUNT)];
                let args =
                    Job::args(step, ElementType::C32, Modes::NONE, &mut operands.into_iter());
                let plan =
                    kernels::small::panels::plan(encoder, &args.0.0).ok_or("it has no plan")?;
                kernels::small::panels::submit(encoder, args, plan)?;
                results.push(stored.read(&rig.q)?);
            }
            let taus = taus.read(&rig.q)?;
            (0..COUNT).try_for_each(|item| {
                let (qr, tau) = (&results[0][item], share(&taus, item, p));
                check_qr(rig, qr, &tau, &a[item])?;
                check_formed(rig, &results[1][item].top_left(m, p), qr, &tau)
            })
        })
    })
}

fn own_kernel_exchanges_the_rows_of_a_batch(target: &Target) -> Checked {
    Rig::<f32>::run(target, |rig| {
        rig.sweep("(n, columns)", [(1, 1), (7, 40), (300, 2)], |rig, (n, columns)| {
            let rows = (1..=n as i32).cycle().take(n * COUNT);
            let exchanges = Vec::from_iter(rows.map(|row| rig.rng.i32(row..=n as i32)));
            let pivots = Pivots::new_batch(&rig.q, &exchanges, n, COUNT)?;
            let (b, mut stored) = random(rig, (n, columns), COUNT)?;
            let exchanged = b
                .iter()
                .zip(exchanges.chunks(n))
                .map(|(b, pivots)| b.clone().exchanged(pivots))
                .collect();
            for (undoes, want) in [(false, &exchanged), (true, &b)] {
                let operands = [stored.matrix_mut()?.into(), pivots.view().into()];
                kernels::permute(encoder(&rig.q), ElementType::F32, operands, undoes)?;
                let got = stored.read(&rig.q)?;
                ensure!(
                    got.iter().zip(want).all(|(got, want)| got.values == want.values),
                    "the rows are wrong"
                );
            }
            Ok(())
        })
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
