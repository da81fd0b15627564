//! Each BLAS routine against plain loops, over sizes, modes, layouts, strides and scalars.

use enq::Layout::{ColMajor, RowMajor};
use enq::blas::{self, Diag, Op, Side, Uplo};
use enq::{Layout, MatrixShape};
use enq_conformance::Case;

use super::dense::{Dense, NAN, Number, ONE, ZERO};
use super::rig::{GUARD, Rig, Stored, pairs};
use super::{Checked, list};

pub(super) fn cases() -> Vec<Case> {
    [CASES, super::edges::CASES, super::arguments::BLAS_CASES].concat()
}

const CASES: &[Case] = list!("blas", for_each_type:
    axpy_matches_plain_loops, scal_matches_plain_loops, dot_matches_plain_loops,
    nrm2_matches_plain_loops, gemv_matches_plain_loops, gemm_matches_plain_loops,
    trsm_solves_its_system; once:);

pub(super) const OPS: [Op; 3] = [Op::NoTrans, Op::Trans, Op::ConjTrans];
pub(super) const SIDES: [Side; 2] = [Side::Left, Side::Right];
pub(super) const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];
pub(super) const LAYOUTS: [Layout; 2] = [ColMajor, RowMajor];
const LENGTHS: [usize; 5] = [0, 1, 2, 67, 1031];
const STRIDES: [isize; 4] = [1, 3, -1, -2];

/// Every length with every pair of strides.
fn two_vectors() -> Vec<(usize, (isize, isize))> {
    pairs(&LENGTHS, &pairs(&STRIDES, &STRIDES))
}

fn axpy_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, strides)", two_vectors(), |rig, (n, strides)| {
        let (alpha, x, y) = (rig.any_factor("alpha")?, rig.random(n, 1), rig.random(n, 1));
        let (input, mut output) =
            (rig.vector("x", &x, strides.0)?, rig.vector("y", &y, strides.1)?);
        blas::axpy(&rig.q, alpha.arg(), &input.vector()?, &mut output.vector_mut()?)?;
        rig.close("y", &output.read(&rig.q)?, &x.combined(alpha.value, ONE, &y), 1.0)
    })
}

fn scal_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, stride)", pairs(&LENGTHS, &STRIDES).repeat(2), |rig, (n, stride)| {
        let (alpha, x) = (rig.any_factor("alpha")?, rig.random(n, 1));
        let mut output = rig.vector("x", &x, stride)?;
        blas::scal(&rig.q, alpha.arg(), &mut output.vector_mut()?)?;
        rig.close("x", &output.read(&rig.q)?, &x.combined(alpha.value, ZERO, &x), 1.0)
    })
}

fn dot_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let trials = pairs(&[Op::Trans, Op::ConjTrans], &two_vectors());
    rig.sweep("(op of x, (n, strides))", trials, |rig, (op, (n, strides))| {
        let (x, y) = (rig.random(n, 1), rig.random(n, 1));
        let (first, second) = (rig.vector("x", &x, strides.0)?, rig.vector("y", &y, strides.1)?);
        let mut result = rig.vector("result", &Dense::filled(1, 1, NAN), 1)?;
        let dot = if op == Op::Trans { blas::dot } else { blas::dotc };
        dot(&rig.q, &first.vector()?, &second.vector()?, &mut result.view_mut()?)?;
        rig.close("result", &result.read(&rig.q)?, &x.op(op).times(&y), n as f64)
    })
}

fn nrm2_matches_plain_loops<T: Number<Real: Number>>(rig: &mut Rig<T>) -> Checked {
    // The squares of the outer two overflow and underflow.
    let far = 2_f64.powi(if T::EPSILON > f64::EPSILON { 100 } else { 900 });
    let trials = pairs(&[1.0, far, far.recip()], &pairs(&LENGTHS, &STRIDES));
    rig.sweep("(scale, (n, stride))", trials, |rig, (scale, (n, stride))| {
        let x = rig.random(n, 1);
        let input = rig.vector("x", &x.map(|_, _, value| value * scale), stride)?;
        let (unset, shape) = (Dense::filled(1, 1, NAN), MatrixShape::col_major(1, 1));
        let mut result = Stored::<T::Real>::new(&rig.q, "result", &unset, 1, shape, false)?;
        blas::nrm2(&rig.q, &input.vector()?, &mut result.view_mut()?)?;
        let got = result.read(&rig.q)?.map(|_, _, norm| norm / scale);
        let want = x.op(Op::ConjTrans).times(&x).map(|_, _, square| square.re.sqrt().into());
        rig.close("result / scale", &got, &want, (n as f64).sqrt())
    })
}

fn gemv_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let sizes =
        [(0, 0), (0, 3), (3, 0), (70, 0), (1, 1), (1, 9), (9, 1), (5, 3), (35, 67), (130, 17)];
    let trials = pairs(&sizes, &pairs(&OPS, &LAYOUTS)).repeat(2);
    rig.sweep("((len of y, len of x), (op, layout))", trials, |rig, ((m, n), (op, layout))| {
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let (a, x, y) = (rig.random(m, n), rig.random(n, 1), rig.random(m, 1));
        let (matrix, input) = (rig.matrix("a", &a.op(op), layout)?, rig.any_vector("x", &x)?);
        let mut output = rig.any_vector("y", &y)?;
        let (matrix, input, mut to) = (matrix.matrix()?, input.vector()?, output.vector_mut()?);
        blas::gemv(&rig.q, op, alpha.arg(), &matrix, &input, beta.arg(), &mut to)?;
        let want = a.times(&x).combined(alpha.value, beta.value, &y);
        rig.close("y", &output.read(&rig.q)?, &want, n as f64)
    })
}

fn gemm_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let modes = pairs(&pairs(&OPS, &OPS), &pairs(&pairs(&LAYOUTS, &LAYOUTS), &LAYOUTS));
    let mut trials = pairs(&[(4, 3, 5), (19, 17, 18)], &modes);
    let thin =
        [(0, 0, 0), (0, 3, 2), (3, 0, 2), (3, 70, 0), (1, 1, 1), (1, 9, 7), (9, 1, 7), (9, 7, 1)];
    // The last is large enough for several threads.
    for size in [&thin.repeat(8)[..], &[(67, 35, 5), (33, 2, 130), (110, 105, 101)]].concat() {
        trials.push((size, modes[rig.rng.usize(..modes.len())]));
    }
    rig.sweep("((m, n, k), (ops, layouts))", trials, |rig, ((m, n, k), ((op_a, op_b), layouts))| {
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let (a, b, c) = (rig.random(m, k), rig.random(k, n), rig.random(m, n));
        let left = rig.matrix("a", &a.op(op_a), layouts.0.0)?;
        let right = rig.matrix("b", &b.op(op_b), layouts.0.1)?;
        let mut output = rig.matrix("c", &c, layouts.1)?;
        let (left, right, mut to) = (left.matrix()?, right.matrix()?, output.matrix_mut()?);
        blas::gemm(&rig.q, op_a, op_b, alpha.arg(), &left, &right, beta.arg(), &mut to)?;
        let want = a.times(&b).combined(alpha.value, beta.value, &c);
        rig.close("c", &output.read(&rig.q)?, &want, k as f64)
    })
}

fn trsm_solves_its_system<T: Number>(rig: &mut Rig<T>) -> Checked {
    let modes = pairs(&pairs(&SIDES, &UPLOS), &pairs(&OPS, &[Diag::NonUnit, Diag::Unit]));
    let modes = pairs(&modes, &pairs(&LAYOUTS, &LAYOUTS));
    let mut trials = pairs(&[(7, 5)], &modes);
    for size in
        [&[(0, 0), (0, 3), (3, 0), (1, 1), (1, 6), (6, 1), (37, 20)].repeat(4)[..], &[(130, 70)]]
            .concat()
    {
        trials.push((size, modes[rig.rng.usize(..modes.len())]));
    }
    rig.sweep("((m, n), (modes, layouts))", trials, |rig, ((m, n), (modes, layouts))| {
        let ((side, uplo), (op, diag)) = modes;
        let order: usize = if side == Side::Left { m } else { n };
        // Small beside its diagonal, so it is well conditioned. The divisor is a power of two.
        let spread = order.next_power_of_two() as f64;
        let a = rig.random(order, order).map(|i, j, value| match i == j {
            true => T::narrow(value + 3.0).widen(),
            false => value / spread,
        });
        let (stored, meant) = match diag {
            Diag::Unit => (a.with_diagonal(GUARD), a.with_diagonal(ONE)),
            Diag::NonUnit => (a.clone(), a),
        };
        let (alpha, b) = (rig.any_factor("alpha")?, rig.random(m, n));
        let triangle = rig.matrix("a", &stored.triangle(uplo, GUARD), layouts.0)?;
        let mut output = rig.matrix("b", &b, layouts.1)?;
        let (triangle, mut to) = (triangle.matrix()?, output.matrix_mut()?);
        blas::trsm(&rig.q, side, uplo, op, diag, alpha.arg(), &triangle, &mut to)?;

        let (a, x) = (meant.triangle(uplo, ZERO).op(op), output.read(&rig.q)?);
        let product = if side == Side::Left { a.times(&x) } else { x.times(&a) };
        rig.close(
            "op(a) times the result",
            &product,
            &b.combined(alpha.value, ZERO, &b),
            order as f64,
        )
    })
}
