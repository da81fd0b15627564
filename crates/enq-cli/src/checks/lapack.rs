//! Each LAPACK routine, by reconstruction or by its residual.
//!
//! Factors are multiplied with two random vectors, not with each other: that shows a wrong element
//! as surely, and keeps matrices that reach a library's blocked code quick.

use enq::blas::Complex64;
use enq::lapack::{Op, Pivots, Side, Status, Uplo};
use enq::prelude::*;
use enq_conformance::Case;

use super::blas::{OPS, SIDES, UPLOS};
use super::dense::{Dense, NAN, Number, ONE, ZERO};
use super::rig::{GUARD, Rig, pairs, within};
use super::{Checked, ensure, list};

pub(super) fn cases() -> Vec<Case> {
    [CASES, super::outcomes::CASES, super::arguments::LAPACK_CASES, super::chain::CASES].concat()
}

const CASES: &[Case] = list!("lapack", for_each_type:
    getrf_factors_any_shape, getrs_solves_its_system, laswp_applies_given_pivots,
    potrf_factors_one_triangle, potrs_solves_its_system, geqrf_factors_any_shape_and_rank,
    ormqr_applies_given_reflectors; once:);

const SHAPES: [(usize, usize); 12] = [
    (0, 0),
    (0, 3),
    (3, 0),
    (1, 1),
    (1, 4),
    (4, 1),
    (2, 2),
    (9, 9),
    (40, 17),
    (17, 40),
    (70, 131),
    (170, 150),
];
/// The order of a system, and its right-hand sides.
const SYSTEMS: [(usize, usize); 6] = [(0, 2), (3, 0), (1, 1), (8, 1), (37, 5), (100, 2)];

fn getrf_factors_any_shape<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(m, n)", SHAPES, |rig, (m, n)| {
        let a = rig.random(m, n);
        Ok(check_getrf(rig, &a)?.wait()?)
    })
}

/// Factors `a`, checks the factors and the pivots, and leaves the status to the caller.
pub(super) fn check_getrf<T: Number>(rig: &mut Rig<T>, a: &Dense) -> Checked<Status> {
    let (mut stored, count) = (rig.col_major("a", a)?, a.rows.min(a.cols));
    let (pivots, status) = lapack::getrf(&rig.q, &mut stored.matrix_mut()?)?.into_parts();
    let (factors, pivots) = (stored.read(&rig.q)?, valid_pivots(&rig.q, &pivots, a.rows, count)?);
    let l = factors.top_left(a.rows, count).triangle(Uplo::Lower, ZERO).with_diagonal(ONE);
    let u = factors.top_left(count, a.cols).triangle(Uplo::Upper, ZERO);
    // Complex pivots are chosen by |re| + |im|.
    ensure!(l.largest() <= 1.415, "L holds {}, so a pivot was not the largest", l.largest());
    let x = rig.random(a.cols, 2);
    let want = a.times(&x).exchanged(&pivots);
    rig.close("L·U·x against P·A·x", &l.times(&u.times(&x)), &want, count as f64)?;
    Ok(status)
}

/// Downloads pivots, which must be `count` that each name their own row or a later one.
pub(super) fn valid_pivots(
    q: &Queue,
    pivots: &Pivots,
    rows: usize,
    count: usize,
) -> Checked<Vec<i32>> {
    let values = q.download(pivots)?.wait()?;
    let sizes = (values.len(), pivots.len(), pivots.rows());
    ensure!(sizes == (count, count, rows), "(downloaded, len, rows) of the pivots is {sizes:?}");
    let wrong = values.iter().zip(1..).find(|&(&other, row)| other < row || other > rows as i32);
    ensure!(wrong.is_none(), "(pivot, its row) is {wrong:?}, of {rows} rows");
    Ok(values)
}

fn getrs_solves_its_system<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("((n, columns), op)", pairs(&SYSTEMS, &OPS), |rig, ((n, columns), op)| {
        let (a, b) = (rig.random(n, n), rig.random(n, columns));
        let (mut factors, mut output) = (rig.col_major("a", &a)?, rig.col_major("b", &b)?);
        let lu = lapack::getrf(&rig.q, &mut factors.matrix_mut()?)?;
        lapack::getrs(&rig.q, op, &factors.matrix()?, lu.pivots(), &mut output.matrix_mut()?)?;
        let x = output.read(&rig.q)?;
        lu.status().wait()?;
        ensure!(x.largest() < 1e4, "the solution holds {:e}", x.largest());
        rig.close("op(A)·x", &a.op(op).times(&x), &b, 2.0 * n as f64 * x.largest().max(1.0))
    })
}

fn laswp_applies_given_pivots<T: Number>(rig: &mut Rig<T>) -> Checked {
    let sizes = [(0, 2, 0), (4, 0, 4), (4, 3, 0), (1, 1, 1), (5, 1, 5), (9, 4, 3), (140, 70, 140)];
    rig.sweep("(m, n, exchanges)", sizes, |rig, (m, n, count)| {
        let exchanges: Vec<i32> = (1..=count).map(|row| rig.rng.i32(row..=m as i32)).collect();
        let (a, pivots) = (rig.random(m, n), Pivots::new(&rig.q, &exchanges, m)?);
        let mut stored = rig.col_major("a", &a)?;
        lapack::laswp(&rig.q, &pivots, &mut stored.matrix_mut()?)?;
        let back = rig.q.download(&pivots)?.wait()?;
        ensure!(back == exchanges, "the pivots {exchanges:?} came back as {back:?}");
        within("P·A", &stored.read(&rig.q)?, &a.exchanged(&exchanges), 0.0)
    })
}

fn potrf_factors_one_triangle<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, uplo)", pairs(&[0, 1, 2, 9, 33, 70, 150], &UPLOS), |rig, (n, uplo)| {
        let a = rig.definite(n);
        let guard = T::narrow(GUARD).widen();
        let mut stored = rig.col_major("a", &a.triangle(uplo, guard))?;
        lapack::potrf(&rig.q, uplo, &mut stored.matrix_mut()?)?.wait()?;
        let factor = stored.read(&rig.q)?;
        within("the other triangle", &factor, &factor.triangle(uplo, guard), 0.0)?;
        check_cholesky(rig, uplo, &factor, &a)
    })
}

/// Checks that the triangle `uplo` of `factor` is the Cholesky factor of `a`.
pub(super) fn check_cholesky<T: Number>(
    rig: &mut Rig<T>,
    uplo: Uplo,
    factor: &Dense,
    a: &Dense,
) -> Checked {
    let positive = factor.map(|i, j, value| if i == j { value.re.abs().into() } else { value });
    rig.close(
        "the diagonal against a positive one",
        &factor.triangle(uplo, ZERO),
        &positive.triangle(uplo, ZERO),
        1.0,
    )?;
    let to_lower = if uplo == Uplo::Lower { Op::NoTrans } else { Op::ConjTrans };
    let (l, x) = (factor.triangle(uplo, ZERO).op(to_lower), rig.random(a.rows, 2));
    let got = l.times(&l.op(Op::ConjTrans).times(&x));
    rig.close("L·Lᴴ·x against A·x", &got, &a.times(&x), (a.rows as f64).sqrt())
}

fn potrs_solves_its_system<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("((n, columns), uplo)", pairs(&SYSTEMS, &UPLOS), |rig, ((n, columns), uplo)| {
        let (a, b) = (rig.definite(n), rig.random(n, columns));
        let mut factor = rig.col_major("a", &a.triangle(uplo, GUARD))?;
        let mut output = rig.col_major("b", &b)?;
        let status = lapack::potrf(&rig.q, uplo, &mut factor.matrix_mut()?)?;
        lapack::potrs(&rig.q, uplo, &factor.matrix()?, &mut output.matrix_mut()?)?;
        let x = output.read(&rig.q)?;
        status.wait()?;
        rig.close("A·x", &a.times(&x), &b, n as f64)
    })
}

fn geqrf_factors_any_shape_and_rank<T: Number>(rig: &mut Rig<T>) -> Checked {
    let mut trials = pairs(&SHAPES, &["random"]);
    let degenerate = ["zero", "triangular", "a zero column", "a repeated column"];
    trials.extend(pairs(&[(6, 6), (5, 8), (80, 60)], &degenerate));
    rig.sweep("((m, n), matrix)", trials, |rig, ((m, n), kind)| {
        let random = rig.random(m, n);
        let a = random.map(|i, j, value| match kind {
            "zero" => ZERO,
            "triangular" if i > j => ZERO,
            "a zero column" if j == 2 => ZERO,
            "a repeated column" if j == 2 => random[(i, 0)],
            _ => value,
        });
        let mut stored = rig.col_major("a", &a)?;
        let mut tau = rig.vector("tau", &Dense::filled(m.min(n), 1, NAN), 1)?;
        lapack::geqrf(&rig.q, &mut stored.matrix_mut()?, &mut tau.view_mut()?)?;

        let (qr, tau) = (stored.read(&rig.q)?, tau.read(&rig.q)?);
        let (x, y) = (rig.random(n, 2), rig.random(m, 2));
        let got = reflected(&qr, &tau, false, qr.triangle(Uplo::Upper, ZERO).times(&x));
        rig.close("Q·R·x against A·x", &got, &a.times(&x), m as f64)?;
        let back = reflected(&qr, &tau, true, reflected(&qr, &tau, false, y.clone()));
        rig.close("Qᴴ·Q·y against y", &back, &y, m as f64)
    })
}

fn ormqr_applies_given_reflectors<T: Number>(rig: &mut Rig<T>) -> Checked {
    let sizes = [
        (0, 0, 2),
        (3, 0, 2),
        (3, 2, 0),
        (1, 1, 1),
        (6, 6, 1),
        (9, 4, 3),
        (70, 53, 2),
        (54, 51, 50),
    ];
    let ops = if T::IS_COMPLEX { &[Op::NoTrans, Op::ConjTrans][..] } else { &OPS };
    let trials = pairs(&sizes, &pairs(&SIDES, ops));
    rig.sweep(
        "((order, reflectors, vectors), modes)",
        trials,
        |rig, ((order, count, others), (side, op))| {
            // One column more than is used. What is on and above the diagonal is no part of Q.
            let qr = rig.random(order, count + 1).triangle(Uplo::Lower, GUARD).with_diagonal(GUARD);
            let tau = Dense::from_fn(count, 1, |j, _| {
                // The reflector turns its vector by this angle, which makes it unitary.
                let angle =
                    if T::IS_COMPLEX { 3.0 + rig.number().re } else { std::f64::consts::PI };
                let squares = 1.0 + (j + 1..order).map(|i| qr[(i, j)].norm_sqr()).sum::<f64>();
                if j == 2 {
                    ZERO
                } else {
                    T::narrow((ONE - Complex64::cis(angle)) / squares).widen()
                }
            });
            // C·op(Q) is the adjoint of op(Q)ᴴ·Cᴴ.
            let turn = if side == Side::Left { Op::NoTrans } else { Op::ConjTrans };
            let c = rig.random(order, others);
            let want = reflected(&qr, &tau, (op != Op::NoTrans) == (side == Side::Left), c.clone());

            let (reflectors, mut tau) = (rig.col_major("qr", &qr)?, rig.vector("tau", &tau, 1)?);
            let mut output = rig.col_major("c", &c.op(turn))?;
            let (tau, mut to) = (tau.view_mut()?, output.matrix_mut()?);
            lapack::ormqr(&rig.q, side, op, &reflectors.matrix()?, &tau, &mut to)?;
            rig.close("c", &output.read(&rig.q)?, &want.op(turn), order as f64)?;
            within(
                "qr",
                &reflectors.read(&rig.q)?,
                &qr.map(|_, _, value| T::narrow(value).widen()),
                0.0,
            )
        },
    )
}

/// `Q·c` or `Qᴴ·c`, one reflector at a time.
fn reflected(qr: &Dense, tau: &Dense, adjoint: bool, mut c: Dense) -> Dense {
    for step in 0..tau.rows {
        let j = if adjoint { step } else { tau.rows - 1 - step };
        let tau = if adjoint { tau[(j, 0)].conj() } else { tau[(j, 0)] };
        let v: Vec<_> = (j..qr.rows).map(|i| if i == j { ONE } else { qr[(i, j)] }).collect();
        for column in c.values.chunks_mut(qr.rows) {
            let along: Complex64 = v.iter().zip(&column[j..]).map(|(v, c)| v.conj() * c).sum();
            let scaled = tau * along;
            column[j..].iter_mut().zip(&v).for_each(|(c, v)| *c -= v * scaled);
        }
    }
    c
}
