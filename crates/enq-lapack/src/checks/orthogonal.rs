//! QR and RQ, against reflectors that are applied one at a time.

use enq_blas::checks::dense::{Dense, NAN, Number, ONE, ZERO};
use enq_blas::checks::rig::{GUARD, Rig, Stored, list, within};
use enq_conformance::Case;
use enq_conformance::operators::{Checked, pairs};
use enq_core::MatrixMut;
use enq_core::prelude::*;

use super::{SHAPES, SIDES, identity, is_near, terms, unitary_ops};
use crate::{self as lapack, Complex64, Op, Side, Uplo};

pub(super) const CASES: &[Case] = list!("lapack", for_each_type:
    geqrf_factors_any_shape_and_rank, orgqr_forms_given_reflectors, ormqr_applies_given_reflectors,
    gerqf_factors_any_shape_and_ormrq_applies_it; once:);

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
        check_geqrf(rig, &a)
    })
}

pub(super) fn check_geqrf<T: Number>(rig: &mut Rig<T>, a: &Dense) -> Checked {
    let (mut stored, mut tau) = (rig.col_major("a", a)?, new_tau(rig, a.rows.min(a.cols))?);
    lapack::geqrf(&rig.q, &mut stored.matrix_mut()?, &mut tau.view_mut()?)?;
    let (qr, tau) = (stored.read(&rig.q)?, tau.read(&rig.q)?);
    check_qr(rig, &qr, &tau, a)
}

pub(super) fn check_qr<T: Number>(rig: &mut Rig<T>, qr: &Dense, tau: &Dense, a: &Dense) -> Checked {
    let (x, y) = (rig.random(a.cols, 2), rig.random(a.rows, 2));
    let got = reflected(qr, tau, false, qr.triangle(Uplo::Upper, ZERO).times(&x));
    is_near(rig, "Q·R·x against A·x", &got, &a.times(&x), terms(a.rows, a.rows.min(a.cols)))?;
    let back = reflected(qr, tau, true, reflected(qr, tau, false, y.clone()));
    rig.close("Qᴴ·Q·y against y", &back, &y, a.rows as f64)
}

/// A buffer for `tau`, the scalar factors of `count` reflectors.
pub(super) fn new_tau<T: Number>(rig: &mut Rig<T>, count: usize) -> Checked<Stored<T>> {
    rig.vector("tau", &Dense::filled(count, 1, NAN), 1)
}

/// Makes `count` reflectors of this order in `cols` columns, and their `tau`. The elements that
/// belong to no reflector hold guards.
pub(super) fn reflectors<T: Number>(
    rig: &mut Rig<T>,
    order: usize,
    cols: usize,
    count: usize,
) -> (Dense, Dense) {
    let guard = T::narrow(GUARD).widen();
    let qr =
        rig.random(order, cols).map(|i, j, value| if i > j && j < count { value } else { guard });
    let tau = Dense::from_fn(count, 1, |j, _| {
        // The reflector turns its vector by this angle, which makes it unitary.
        let angle = if T::IS_COMPLEX { 3.0 + rig.number().re } else { std::f64::consts::PI };
        let squares = 1.0 + (j + 1..order).map(|i| qr[(i, j)].norm_sqr()).sum::<f64>();
        if j == 2 { ZERO } else { T::narrow((ONE - Complex64::cis(angle)) / squares).widen() }
    });
    (qr, tau)
}

fn orgqr_forms_given_reflectors<T: Number>(rig: &mut Rig<T>) -> Checked {
    let sizes = [(0, 0, 0), (3, 0, 0), (4, 3, 0), (1, 1, 1), (6, 6, 6), (9, 7, 3), (150, 120, 110)];
    rig.sweep("(m, n, reflectors)", sizes, |rig, (m, n, count)| {
        let (qr, tau) = reflectors(rig, m, n, count);
        let (mut stored, mut factors) = (rig.col_major("a", &qr)?, rig.vector("tau", &tau, 1)?);
        lapack::orgqr(&rig.q, &mut stored.matrix_mut()?, &factors.view_mut()?)?;
        let got = stored.read(&rig.q)?;
        check_formed(rig, &got, &qr, &tau)
    })
}

/// Checks that `got` is the first columns of the product of the reflectors.
pub(super) fn check_formed<T: Number>(
    rig: &mut Rig<T>,
    got: &Dense,
    qr: &Dense,
    tau: &Dense,
) -> Checked {
    let x = rig.random(got.cols, 2);
    let want = reflected(qr, tau, false, identity(got.rows, got.cols).times(&x));
    rig.close("Q·x", &got.times(&x), &want, got.rows as f64)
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
    let trials = pairs(&sizes, &pairs(&SIDES, unitary_ops::<T>()));
    rig.sweep("((order, reflectors, vectors), modes)", trials, |rig, (sizes, (side, op))| {
        let (order, count, others) = sizes;
        let (qr, tau) = reflectors(rig, order, count + 1, count);
        let (stored, mut factors) = (rig.col_major("qr", &qr)?, rig.vector("tau", &tau, 1)?);
        let apply = |q: &Queue, c: &mut MatrixMut<'_, T>| {
            lapack::ormqr(q, side, op, &stored.matrix()?, &factors.view_mut()?, c)
        };
        check_applied(rig, (side, op), (order, others), apply, |adjoint, c| {
            reflected(&qr, &tau, adjoint, c)
        })?;
        within("qr", &stored.read(&rig.q)?, &qr, 0.0)
    })
}

/// Checks that `apply` does to `others` vectors what `reference` does: `Q·c`, or `Qᴴ·c` if told.
pub(super) fn check_applied<T: Number>(
    rig: &mut Rig<T>,
    (side, op): (Side, Op),
    (order, others): (usize, usize),
    apply: impl FnOnce(&Queue, &mut MatrixMut<'_, T>) -> enq_core::Result<()>,
    reference: impl FnOnce(bool, Dense) -> Dense,
) -> Checked {
    // C·op(Q) is the adjoint of op(Q)ᴴ·Cᴴ.
    let turn = if side == Side::Left { Op::NoTrans } else { Op::ConjTrans };
    let c = rig.random(order, others);
    let mut output = rig.col_major("c", &c.op(turn))?;
    apply(&rig.q, &mut output.matrix_mut()?)?;
    let want = reference((op != Op::NoTrans) == (side == Side::Left), c);
    rig.close("c", &output.read(&rig.q)?, &want.op(turn), order as f64)
}

fn gerqf_factors_any_shape_and_ormrq_applies_it<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(m, n)", SHAPES, |rig, (m, n)| {
        let a = rig.random(m, n);
        check_gerqf(rig, &a)
    })
}

pub(super) fn check_gerqf<T: Number>(rig: &mut Rig<T>, a: &Dense) -> Checked {
    let (m, n, count) = (a.rows, a.cols, a.rows.min(a.cols));
    let (mut stored, mut factors) = (rig.col_major("a", a)?, new_tau(rig, count)?);
    lapack::gerqf(&rig.q, &mut stored.matrix_mut()?, &mut factors.view_mut()?)?;
    let (rq, tau) = (stored.read(&rig.q)?, factors.read(&rig.q)?);

    // Q = H(0)ᴴ·H(1)ᴴ·…, where H(i) has its 1 in column n − count + i, and zeros after it.
    let reflector = |i: usize| {
        let v = |j: usize| match j.cmp(&(n - count + i)) {
            std::cmp::Ordering::Less => rq[(m - count + i, j)].conj(),
            std::cmp::Ordering::Equal => ONE,
            std::cmp::Ordering::Greater => ZERO,
        };
        (tau[(i, 0)].conj(), (0..n).map(v).collect())
    };
    let q = Product((0..count).map(reflector).collect());
    let (r, x) =
        (rq.map(|i, j, value| if i + n <= j + m { value } else { ZERO }), rig.random(n, 2));
    rig.close("R·Q·x against A·x", &r.times(&q.times(false, x.clone())), &a.times(&x), n as f64)?;

    pairs(&SIDES, unitary_ops::<T>()).into_iter().try_for_each(|(side, op)| {
        let apply = |q: &Queue, c: &mut MatrixMut<'_, T>| {
            lapack::ormrq(q, side, op, &stored.matrix()?, &factors.view_mut()?, c)
        };
        check_applied(rig, (side, op), (n, 3), apply, |adjoint, c| q.times(adjoint, c))
    })
}

/// A product of reflectors `I − tau·v·vᴴ`, each as `tau` and all of `v`.
pub(super) struct Product(pub(super) Vec<(Complex64, Vec<Complex64>)>);

impl Product {
    /// The reflectors whose vectors start `shift` rows below the diagonal of `qr`.
    pub(super) fn below(qr: &Dense, tau: &Dense, shift: usize) -> Self {
        let reflector = |j: usize| {
            let v = |i| if i > j + shift { qr[(i, j)] } else { f64::from(i == j + shift).into() };
            (tau[(j, 0)], (0..qr.rows).map(v).collect())
        };
        Self((0..tau.rows).map(reflector).collect())
    }

    /// `Q·c` or `Qᴴ·c`, one reflector at a time.
    pub(super) fn times(&self, adjoint: bool, mut c: Dense) -> Dense {
        for step in 0..self.0.len() {
            let (tau, v) = &self.0[if adjoint { step } else { self.0.len() - 1 - step }];
            let tau = if adjoint { tau.conj() } else { *tau };
            for column in c.values.chunks_mut(v.len()) {
                // The sum is taken in blocks. A plain sum over a long column would be less accurate
                // than the routine that it checks.
                let part = |(v, c): (&[Complex64], &[Complex64])| -> Complex64 {
                    v.iter().zip(c).map(|(v, c)| v.conj() * c).sum()
                };
                let along: Complex64 = v.chunks(128).zip(column.chunks(128)).map(part).sum();
                let scaled = tau * along;
                column.iter_mut().zip(v).for_each(|(c, v)| *c -= v * scaled);
            }
        }
        c
    }
}

pub(super) fn reflected(qr: &Dense, tau: &Dense, adjoint: bool, c: Dense) -> Dense {
    Product::below(qr, tau, 0).times(adjoint, c)
}
