//! Batches of small matrices in either layout, with flawed, singular and badly scaled ones among structured ones.
//!
//! A batch repeats a list of problems. The first copy of each is checked, and the others must have its bits.

use enq_blas::checks::dense::{Dense, NAN, Number, ONE, ZERO};
use enq_blas::checks::rig::{GUARD, Rig, Stored, list, within};
use enq_conformance::operators::{Checked, all, ensure};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;

use super::linear::{check_cholesky, check_lu, inverts, solves, valid_pivots};
use super::not_finite::is_all_nan;
use super::orthogonal::{check_formed, check_qr, reflected};
use super::structured::matrices::STRUCTURES;
use super::{OPS, SIDES, UPLOS, unitary_ops};
use crate::NumericalError::{self, NotFinite, NotPositiveDefinite, RankDeficient, Singular};
use crate::{self as lapack, Complex32, Complex64, Diag, Op, Side, Status, Uplo};

pub(super) const CASES: &[Case] = list!("lapack", for_each_type:
    mixed_batches_are_solved_by_lu, mixed_batches_are_solved_by_cholesky, mixed_batches_are_solved_by_qr,
    triangles_of_either_layout_are_factored_and_inverted;
    once: larger_mixed_batches_are_solved, small_factors_need_no_library_for_lu, small_factors_need_no_library_for_cholesky,
    small_factors_need_no_library_for_qr);

/// The rows and the columns of the matrices of a batch, and their count.
type Sizes = [usize; 3];

/// A GPU has one form of each kernel for the first count, and compiles others for the second. For the third, it
/// also summarises the statuses.
const COUNTS: [usize; 3] = [19, 301, 4100];

struct Problem {
    /// Its largest elements are about 1.
    a: Dense,
    /// The power of two that the routine gets it multiplied by.
    scale: f64,
    flaw: Option<Flaw>,
}

/// What is wrong with the row and the column of this number.
#[derive(Clone, Copy)]
enum Flaw {
    Zero(usize),
    NotFinite(usize),
}

/// One problem of each structure, which `draw` makes, and then the bad ones.
fn problems<T: Number>(
    rig: &mut Rig<T>,
    draw: impl Fn(&mut Rig<T>, usize) -> Dense,
) -> Vec<Problem> {
    let huge = 2_f64.powi(if size_of::<T::Real>() == 4 { 70 } else { 600 });
    let mut list: Vec<_> = (0..COUNTS[0])
        .map(|at| Problem { a: draw(rig, at % STRUCTURES.len()), scale: 1.0, flaw: None })
        .collect();
    (list[14].scale, list[16].scale) = (huge, 1.0 / huge);
    for (index, value) in [(15, ZERO), (17, NAN), (18, ONE * f64::INFINITY)] {
        let Problem { a, flaw, .. } = &mut list[index];
        let (at, is_wide) = (rig.rng.usize(..a.rows.min(a.cols)), a.rows < a.cols);
        if value == ZERO {
            *a = a.map(|i, j, own| if j == at || is_wide && i == at { ZERO } else { own });
        }
        a[(at, at)] = value;
        *flaw = Some(if value == ZERO { Flaw::Zero(at + 1) } else { Flaw::NotFinite(at + 1) });
    }
    list
}

/// A batch on the device that repeats some matrices.
struct Repeated<T> {
    stored: Stored<T>,
    sizes: Sizes,
    period: usize,
}

impl<T: Number> Repeated<T> {
    /// It is dense and aligned, or else has gaps.
    fn new(rig: &mut Rig<T>, items: impl Iterator<Item = Dense>, count: usize) -> Checked<Self> {
        let (items, layout) =
            (Vec::from_iter(items), rig.pick("layout", &[Layout::ColMajor, Layout::RowMajor]));
        let (rows, cols, gap) = (items[0].rows, items[0].cols, rig.pick("gap", &[0, 0, 1, 4]));
        let tight = MatrixShape::new(rows, cols, layout);
        let shape = tight.with_leading_dimension(tight.leading_dimension() + gap);
        let stride = rows * cols / tight.leading_dimension() * shape.leading_dimension();
        let repeated = Vec::from_iter(items.iter().cycle().take(count).cloned());
        let stored =
            Stored::of_batch(&rig.q, "batch", &repeated, gap, shape.with_batch(count, stride))?;
        Ok(Self { stored, sizes: [rows, cols, count], period: items.len() })
    }

    fn of(rig: &mut Rig<T>, problems: &[Problem], count: usize) -> Checked<Self> {
        Self::new(rig, problems.iter().map(|it| it.a.map(|_, _, value| value * it.scale)), count)
    }

    /// One matrix for each problem.
    fn like(rig: &mut Rig<T>, a: &Dense, count: usize) -> Checked<Self> {
        Self::new(rig, std::iter::repeat_n(a.clone(), COUNTS[0]), count)
    }

    fn read(&self, q: &Queue) -> Checked<Vec<Dense>> {
        first_copies(&self.stored.read(q)?.values, self.sizes, self.period)
    }
}

/// The first `period` matrices of `values`, which the others must repeat.
fn first_copies(
    values: &[Complex64],
    [rows, cols, _]: Sizes,
    period: usize,
) -> Checked<Vec<Dense>> {
    let each = rows * cols;
    let is_same = |(x, y): (&Complex64, &Complex64)| x == y || x.is_nan() && y.is_nan();
    let differing =
        values.iter().zip(values.iter().skip(period * each)).position(|pair| !is_same(pair));
    ensure!(differing.is_none(), "the copy of the element {differing:?} has another value");
    Ok(values
        .chunks(each)
        .take(period)
        .map(|a| Dense::from_fn(rows, cols, |i, j| a[i + j * rows]))
        .collect())
}

/// Checks each matrix's outcome, and that the status's error names the first failure.
fn ended(status: &Status, problems: &[Problem], want: impl Fn(Flaw) -> NumericalError) -> Checked {
    let each = status.wait_each()?;
    let wanted = problems.iter().cycle().map(|it| it.flaw.map(&want));
    let wrong = each.iter().zip(wanted).enumerate().find(|(_, (got, want))| got.err() != *want);
    ensure!(wrong.is_none(), "(item, (its outcome, the right one)) is {wrong:?}");
    let said = status
        .wait()
        .err()
        .map(|error| (error.to_string().contains("item 15 of"), error.downcast_ref().copied()));
    ensure!(said == each.get(15).map(|it| (true, it.err())), "the status is {:?}", status.wait());
    Ok(())
}

fn of_lu(flaw: Flaw) -> NumericalError {
    if let Flaw::Zero(pivot) = flaw { Singular { pivot } } else { NotFinite }
}

/// Checks the result of each good problem, multiplied by its scale. That of a bad one must be NaN.
fn solutions(
    what: &str,
    results: &[Dense],
    problems: &[Problem],
    mut check: impl FnMut(&Dense, &Dense) -> Checked,
) -> Checked {
    all(results.iter().zip(problems).enumerate().map(|(item, (x, problem))| {
        let outcome = match problem.flaw {
            Some(_) => is_all_nan("the result", x),
            None => check(&problem.a, &x.map(|_, _, value| value * problem.scale)),
        };
        outcome.map_err(|error| format!("{what}, item {item}: {error}").into())
    }))
}

/// Factors with their upper triangle divided by `scale`.
fn unscaled(factors: &Dense, scale: f64) -> Dense {
    factors.map(|i, j, value| if i <= j { value / scale } else { value })
}

fn by_lu<T: Number>(rig: &mut Rig<T>, [m, n, count]: Sizes) -> Checked {
    let (q, p) = (rig.q.clone(), m.min(n));
    let problems = problems(rig, |rig, at| STRUCTURES[at].regular(rig, m, n));
    let mut a = Repeated::of(rig, &problems, count)?;
    let lu = lapack::getrf_batch(&q, &mut a.stored.matrix_mut()?)?;
    let pivots = valid_pivots(&q, lu.pivots(), m, p)?;
    for ((factors, pivots), problem) in a.read(&q)?.iter().zip(pivots.chunks(p)).zip(&problems) {
        match problem.flaw {
            Some(Flaw::NotFinite(_)) => is_all_nan("the factors", factors)?,
            _ => check_lu(rig, &unscaled(factors, problem.scale), pivots, &problem.a)?,
        }
    }
    if m < n {
        // The first columns of a wide matrix may depend on each other.
        return Ok(lu.status().wait_each().map(drop)?);
    }
    ended(lu.status(), &problems, of_lu)?;
    if m > n {
        return Ok(());
    }
    let (op, sides) = (rig.pick("op", &OPS), rig.pick("right-hand sides", &[1, 3, 9]));
    let b = rig.random(n, sides);
    let mut x = Repeated::like(rig, &b, count)?;
    lapack::getrs_batch(&q, op, &a.stored.matrix()?, lu.pivots(), &mut x.stored.matrix_mut()?)?;
    solutions("getrs", &x.read(&q)?, &problems, |a, x| solves(rig, &a.op(op), x, &b))?;
    let status = lapack::getri_batch(&q, &mut a.stored.matrix_mut()?, lu.pivots())?;
    ended(&status, &problems, of_lu)?;
    solutions("getri", &a.read(&q)?, &problems, |a, x| inverts(rig, a, x))?;

    let b = rig.random(n, sides.min(2));
    let (mut a, mut x) = (Repeated::of(rig, &problems, count)?, Repeated::like(rig, &b, count)?);
    ended(
        &lapack::solve_batch(&q, &a.stored.matrix()?, &mut x.stored.matrix_mut()?)?,
        &problems,
        of_lu,
    )?;
    solutions("solve", &x.read(&q)?, &problems, |a, x| solves(rig, a, x, &b))?;
    ended(&lapack::inverse_batch(&q, &mut a.stored.matrix_mut()?)?, &problems, of_lu)?;
    solutions("inverse", &a.read(&q)?, &problems, |a, x| inverts(rig, a, x))
}

fn by_cholesky<T: Number>(rig: &mut Rig<T>, [n, _, count]: Sizes) -> Checked {
    let (q, uplo) = (rig.q.clone(), rig.pick("uplo", &UPLOS));
    let problems = problems(rig, |rig, at| STRUCTURES[at].definite(rig, n));
    let halves =
        problems.iter().map(|it| it.a.map(|_, _, value| value * it.scale).triangle(uplo, GUARD));
    let mut a = Repeated::new(rig, halves, count)?;
    let status = lapack::potrf_batch(&q, uplo, &mut a.stored.matrix_mut()?)?;
    ended(&status, &problems, |(Flaw::Zero(minor) | Flaw::NotFinite(minor))| {
        NotPositiveDefinite { minor }
    })?;
    for (factor, problem) in a.read(&q)?.iter().zip(&problems) {
        match problem.flaw {
            Some(_) => is_all_nan("the triangle", &factor.triangle(uplo, NAN))?,
            None => check_cholesky(
                rig,
                uplo,
                &factor.map(|_, _, value| value / problem.scale.sqrt()),
                &problem.a,
            )?,
        }
        let other = factor.triangle(uplo, T::narrow(GUARD).widen());
        let finite = |a: &Dense| a.map(|_, _, value| if value.is_nan() { ZERO } else { value });
        within("the other triangle", &finite(factor), &finite(&other), 0.0)?;
    }
    let b = rig.random(n, 2);
    let mut x = Repeated::like(rig, &b, count)?;
    lapack::potrs_batch(&q, uplo, &a.stored.matrix()?, &mut x.stored.matrix_mut()?)?;
    solutions("potrs", &x.read(&q)?, &problems, |a, x| solves(rig, a, x, &b))
}

fn by_qr<T: Number>(rig: &mut Rig<T>, [m, n, count]: Sizes) -> Checked {
    let (q, p) = (rig.q.clone(), m.min(n));
    let mut problems = problems(rig, |rig, at| STRUCTURES[at].regular(rig, m, n));
    let (mut a, mut tau) = (Repeated::of(rig, &problems, count)?, q.zeros::<T>(p * count)?);
    lapack::geqrf_batch(&q, &mut a.stored.matrix_mut()?, &mut tau)?;
    let taus = Vec::from_iter(q.download(&tau)?.wait()?.into_iter().map(T::widen));
    let (qr, taus) = (a.read(&q)?, first_copies(&taus, [p, 1, count], problems.len())?);

    // `C·op(Q)` is the adjoint of `op(Q)ᴴ·Cᴴ`.
    let (side, op, c) =
        (rig.pick("side", &SIDES), rig.pick("op", unitary_ops::<T>()), rig.random(m, 3));
    let turn = if side == Side::Left { Op::NoTrans } else { Op::ConjTrans };
    let mut product = Repeated::like(rig, &c.op(turn), count)?;
    lapack::ormqr_batch(
        &q,
        side,
        op,
        &a.stored.matrix()?,
        &tau,
        &mut product.stored.matrix_mut()?,
    )?;
    lapack::orgqr_batch(&q, &mut a.stored.matrix_mut()?.into_block(.., ..p)?, &tau)?;
    let (products, formed) = (product.read(&q)?, a.read(&q)?);
    for (item, problem) in problems.iter().enumerate().take(count) {
        let (qr, tau) = (&qr[item], &taus[item]);
        if let Some(Flaw::NotFinite(_)) = problem.flaw {
            all([qr, tau, &products[item], &formed[item]]
                .map(|output| is_all_nan("an output", output)))?;
            continue;
        }
        check_qr(rig, &unscaled(qr, problem.scale), tau, &problem.a)?;
        check_formed(rig, &formed[item].top_left(m, p), qr, tau)?;
        let want = reflected(qr, tau, (op != Op::NoTrans) == (side == Side::Left), c.clone());
        rig.close("ormqr", &products[item], &want.op(turn), m as f64)?;
    }

    // Here the zeros become a multiple of another column, or row, which leaves no exact zero in `R`.
    if let (Some(Flaw::Zero(at)), true) = (problems[15].flaw, p > 1) {
        let (source, noise) = (at % p, rig.random(m, n));
        problems[15].a = noise.map(|i, j, value| match m < n {
            true if i == at - 1 => noise[(source, j)] * 0.3,
            false if j == at - 1 => noise[(i, source)] * 0.3,
            _ => value,
        });
    }
    let b = rig.random(m, 2);
    let (a, sides) = (Repeated::of(rig, &problems, count)?, Repeated::like(rig, &b, count)?);
    let mut x = Repeated::like(rig, &Dense::filled(n, 2, NAN), count)?;
    let (a, sides) = (a.stored.matrix()?, sides.stored.matrix()?);
    let status = lapack::least_squares_batch(&q, &a, &sides, &mut x.stored.matrix_mut()?)?;
    let deficient = match status.wait_each()?.get(15) {
        Some(&Err(exactly @ Singular { .. })) => exactly,
        _ => RankDeficient,
    };
    ended(&status, &problems, |flaw| if let Flaw::Zero(_) = flaw { deficient } else { NotFinite })?;
    solutions("least_squares", &x.read(&q)?, &problems, |a, x| {
        let (adjoint, terms) = (a.op(Op::ConjTrans), 2.0 * m.max(n) as f64 * a.largest());
        rig.close("Aᴴ·A·x against Aᴴ·b", &adjoint.times(&a.times(x)), &adjoint.times(&b), terms)
    })
}

/// Sizes that reach a work-item's registers, teams of several widths, and the code for larger matrices.
fn trials<T: Number>(rig: &Rig<T>, is_square: bool) -> Checked<Vec<Sizes>> {
    let [few, many, most] = if rig.q.device().has_host_memory() { [19, 21, 43] } else { COUNTS };
    let mut trials = vec![[1, 1, few], [3, 3, most], [6, 6, 1], [13, 13, many]];
    trials.extend([[7, 2, many], [3, 10, few]].into_iter().filter(|_| !is_square));
    if !cfg!(debug_assertions) || enq_conformance::is_large()? {
        trials.extend([[8, 8, many], [32, 32, many], [40, 40, few]]);
        trials.extend([[300, 5, few], [24, 31, many]].into_iter().filter(|_| !is_square));
    } else {
        trials.push([34, 34, 2]);
    }
    Ok(trials)
}

fn mixed_batches_are_solved_by_lu<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[m, n, count]", trials(rig, false)?, by_lu)
}

fn mixed_batches_are_solved_by_cholesky<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[m, n, count]", trials(rig, true)?, by_cholesky)
}

fn mixed_batches_are_solved_by_qr<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[m, n, count]", trials(rig, false)?, by_qr)
}

/// On a GPU these are too large for local memory, and enough for its batched functions and its panels of QR.
fn larger_mixed_batches_are_solved(target: &Target) -> Checked {
    let sizes = if target.device().has_host_memory() { [35, 35, 5] } else { [116, 116, COUNTS[0]] };
    Rig::<Complex64>::run(target, |rig| {
        all([by_lu(rig, sizes), by_cholesky(rig, sizes), by_qr(rig, sizes)])
    })
}

/// The routines that have no batches. Unless the device runs only `small` ones, that includes those which copy a
/// row-major matrix, and must give it the bits of a column-major one.
fn in_either_layout<T: Number>(rig: &mut Rig<T>, n: usize, small: bool) -> Checked {
    let (uplo, op, a, b) =
        (rig.pick("uplo", &UPLOS), rig.pick("op", &OPS), rig.definite(n), rig.random(n, 3));
    let mut results = Vec::new();
    for layout in [Layout::ColMajor, Layout::RowMajor] {
        let (mut factor, mut indefinite) =
            (rig.matrix("a", &a, layout)?, rig.matrix("a", &a, layout)?);
        let (mut x, q) = (rig.matrix("b", &b, layout)?, &rig.q);
        lapack::potrf(q, uplo, &mut factor.matrix_mut()?)?.wait()?;
        lapack::trtrs(q, uplo, op, Diag::NonUnit, &factor.matrix()?, &mut x.matrix_mut()?)?
            .wait()?;
        let triangle = factor.read(q)?.triangle(uplo, ZERO);
        solves(rig, &triangle.op(op), &x.read(q)?, &b)?;
        lapack::potri(q, uplo, &mut factor.matrix_mut()?)?.wait()?;
        if !small {
            lapack::hetrf(q, uplo, &mut indefinite.matrix_mut()?, &mut q.zeros(n)?)?.wait()?;
            lapack::gerqf(q, &mut indefinite.matrix_mut()?, &mut q.zeros(n)?)?;
            lapack::laswp(
                q,
                &lapack::Pivots::new(q, &[n as i32], n)?,
                &mut indefinite.matrix_mut()?,
            )?;
        }
        let (half, other) = (factor.read(q)?, indefinite.read(q)?);
        let lower = if uplo == Uplo::Lower { half } else { half.op(Op::ConjTrans) };
        inverts(rig, &a, &super::mirrored(&lower))?;
        results.push(other);
    }
    within("hetrf, gerqf and laswp of a row-major matrix", &results[1], &results[0], 0.0)
}

fn triangles_of_either_layout_are_factored_and_inverted<T: Number>(rig: &mut Rig<T>) -> Checked {
    let large = if rig.q.device().has_host_memory() { 20 } else { 140 };
    rig.sweep("n", [1, 5, 5, large], |rig, n| in_either_layout(rig, n, false))
}

// The last three cases are for a GPU with no vendor's library. Each size costs it several compilations.

fn small_factors_need_no_library_for_lu(target: &Target) -> Checked {
    Rig::<f32>::run(target, |rig| by_lu(rig, [3, 3, COUNTS[2]]))?;
    Rig::<Complex64>::run(target, |rig| by_lu(rig, [19, 19, COUNTS[0]]))
}

fn small_factors_need_no_library_for_cholesky(target: &Target) -> Checked {
    Rig::<Complex32>::run(target, |rig| by_cholesky(rig, [4, 4, COUNTS[1]]))?;
    Rig::<f64>::run(target, |rig| in_either_layout(rig, 11, true))
}

fn small_factors_need_no_library_for_qr(target: &Target) -> Checked {
    Rig::<Complex32>::run(target, |rig| {
        rig.sweep("[m, n, count]", [[3, 7, COUNTS[0]], [5, 5, COUNTS[1]]], by_qr)
    })
}
