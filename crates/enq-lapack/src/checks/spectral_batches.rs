//! Eigenvalues and singular values of batches that mix every structure with badly scaled and failing matrices.

use enq_blas::checks::dense::{Dense, NAN, Number, ONE};
use enq_blas::checks::rig::{GUARD, Rig, list};
use enq_conformance::operators::{Checked, ensure};
use enq_conformance::{Case, Target};
use enq_core::MatrixMut;
use enq_core::prelude::*;

use super::batches::Batch;
use super::spectral::{check_eigen, check_gebrd, check_svd, check_sytrd, same_values};
use super::structured::matrices::{STRUCTURES, least_normal};
use super::{Reals, UPLOS, hermitian};
use crate::NumericalError::{self, NoConvergence, NotFinite};
use crate::{self as lapack, Complex32, Op, Status, Uplo, Vectors};

pub(super) const CASES: &[Case] = list!("lapack", for_each_type:
    a_batch_has_its_eigenvectors_beside_bad_matrices,
    a_batch_has_its_singular_vectors_beside_bad_matrices;
    once: groups_of_spectra_differ_in_sizes_and_modes, spectra_need_no_library_if_they_are_small);

/// One matrix of a batch.
struct Problem {
    /// Its largest element is about 1.
    a: Dense,
    /// The power of two that the routine gets it multiplied by.
    scale: f64,
    outcome: Result<(), NumericalError>,
}

/// The rows, the columns and the count of each batch. A GPU compiles its kernel for the sizes of a long batch,
/// and leaves the last matrices to the vendor.
fn shapes<T: Number>(rig: &Rig<T>, is_square: bool) -> Checked<Vec<[usize; 3]>> {
    let is_host = rig.q.device().has_host_memory();
    let many = if is_host { 27 } else { 600 };
    let mut shapes = vec![
        [3, 3, 0],
        [0, 0, 2],
        [1, 1, 21],
        [2, 2, 25],
        [3, 3, many],
        [8, 8, many],
        [13, 13, 21],
    ];
    if !is_square {
        shapes.extend([[3, 0, 2], [5, 1, 21], [4, 9, many], [150, 3, 21]]);
    }
    if !is_host || enq_conformance::is_large()? {
        shapes.extend([[32, 32, many], [48, 48, 21], [150, 150, 21], [260, 260, 5]]);
        shapes.extend((!is_square).then_some([17, 31, many]));
    } else if !T::IS_COMPLEX {
        shapes.push([66, 66, 5]);
    }
    if enq_conformance::is_large()? {
        shapes.extend([2, 3, 4, 5, 6, 7, 10, 16].map(|order| [order, order, 20_000 / order]));
    }
    Ok(shapes)
}

fn problems<T: Number>(
    rig: &mut Rig<T>,
    [m, n, count]: [usize; 3],
    is_hermitian: bool,
) -> Vec<Problem> {
    let (least, greatest) = (least_normal::<T>(), 2.0 / least_normal::<T>());
    let problem = |index: usize| {
        let structure = STRUCTURES.get((index % 21).wrapping_sub(7)).filter(|_| m * n > 0);
        let mut a = match (structure, is_hermitian) {
            (Some(structure), true) => structure.hermitian(rig, n),
            (Some(structure), false) => structure.general(rig, m, n),
            (None, true) => hermitian(rig, n),
            (None, false) => rig.random(m, n),
        };
        let (scale, outcome) = match index % 21 {
            _ if m * n == 0 => (1.0, Ok(())),
            kind @ (1 | 3) => {
                let (i, j) = (rig.rng.usize(..m), rig.rng.usize(..n));
                for place in [(i, j)].into_iter().chain(is_hermitian.then_some((j, i))) {
                    a[place] = if kind == 1 { f64::NAN } else { f64::NEG_INFINITY }.into();
                }
                (1.0, Err(NoConvergence))
            }
            2 => (least / T::EPSILON, Ok(())),
            4 => (greatest / 1024.0, Ok(())),
            // Its elements are finite, and its largest value is not.
            5 if m * n >= 4 => {
                a = Dense::filled(m, n, ONE * 1.5);
                (greatest, Err(NotFinite))
            }
            _ => (1.0, Ok(())),
        };
        Problem { a, scale, outcome }
    };
    (0..count).map(problem).collect()
}

/// A batch in either layout.
struct Laid<T> {
    batch: Batch<T>,
    op: Op,
}

impl<T: Number> Laid<T> {
    fn new(rig: &mut Rig<T>, (rows, cols): (usize, usize), items: &[Dense]) -> Checked<Self> {
        let op = rig.pick("stored as", &[Op::NoTrans, Op::Trans]);
        let sizes = if op == Op::Trans { (cols, rows) } else { (rows, cols) };
        Ok(Self {
            batch: Batch::new(rig, sizes, &Vec::from_iter(items.iter().map(|a| a.op(op))))?,
            op,
        })
    }

    fn unwritten(rig: &mut Rig<T>, [rows, cols, count]: [usize; 3]) -> Checked<Self> {
        Self::new(rig, (rows, cols), &vec![Dense::filled(rows, cols, GUARD); count])
    }

    fn matrix_mut(&mut self) -> enq_core::Result<MatrixMut<'_, T>> {
        self.batch.matrix_mut().map(|a| if self.op == Op::Trans { a.into_transposed() } else { a })
    }

    fn read(&self, q: &Queue) -> Checked<Vec<Dense>> {
        Ok(self.batch.read(q)?.iter().map(|a| a.op(self.op)).collect())
    }
}

/// Checks the status of each matrix, and that a failed one has only NaN. Calls `check` with the index and the
/// unscaled values of each other matrix, or of the first and the last of a long batch.
fn check_each<T: Number>(
    rig: &mut Rig<T>,
    problems: &[Problem],
    (status, values): (Status, &Reals<T>),
    vectors: &[&[Dense]],
    mut check: impl FnMut(&mut Rig<T>, usize, Vec<f64>) -> Checked,
) -> Checked {
    let (outcomes, values) = (status.wait_each()?, values.read(&rig.q)?);
    ensure!(outcomes.len() == problems.len(), "there are {} outcomes", outcomes.len());
    let (len, checks_all) = (values.len() / problems.len().max(1), enq_conformance::is_large()?);
    for (item, problem) in problems.iter().enumerate() {
        let own = &values[item * len..][..len];
        ensure!(outcomes[item] == problem.outcome, "matrix {item} ended as {:?}", outcomes[item]);
        if problem.outcome.is_err() {
            let elements = vectors.iter().flat_map(|all| &all[item].values).map(|value| value.re);
            ensure!(
                elements.chain(own.iter().copied()).all(f64::is_nan),
                "failed matrix {item} is not NaN"
            );
        } else if checks_all || item < 42 || item + 21 > problems.len() {
            check(rig, item, own.iter().map(|value| value / problem.scale).collect())
                .map_err(|error| format!("matrix {item}: {error}"))?;
        }
    }
    Ok(())
}

fn scaled(problem: &Problem) -> Dense {
    problem.a.map(|_, _, value| value.scale(problem.scale))
}

/// Finds the eigenvectors in place or beside the matrices, and then the values alone if `also_alone`.
fn eigen_trial<T: Number>(rig: &mut Rig<T>, shape: [usize; 3], also_alone: bool) -> Checked {
    let ([n, _, count], problems, q) = (shape, problems(rig, shape, true), rig.q.clone());
    let (uplo, in_place) = (rig.pick("uplo", &UPLOS), rig.pick("in place", &[true, false]));
    // The imaginary parts of the diagonal are ignored.
    let spoiled = |i, j, value: crate::Complex64| {
        if i == j { crate::Complex64::new(value.re, NAN.re) } else { value }
    };
    let stored =
        Vec::from_iter(problems.iter().map(|it| scaled(it).map(spoiled).triangle(uplo, NAN)));
    let (mut a, mut w) = (Laid::new(rig, (n, n), &stored)?, Reals::<T>::new(&q, n * count)?);
    let mut z =
        if in_place { Laid::new(rig, (n, n), &stored) } else { Laid::unwritten(rig, shape) }?;
    let (a, to, mut vectors) = (a.matrix_mut()?, &mut w.view_mut()?, z.matrix_mut()?);
    let status = match in_place {
        true => lapack::syevd_batch(&q, Vectors::Yes, uplo, &mut vectors, to),
        false => lapack::symmetric_eigen_batch(&q, uplo, &a, to, Some(vectors)),
    }?;
    let (z, mut found) = (z.read(&q)?, vec![Vec::new(); count]);
    check_each(rig, &problems, (status, &w), &[&z], |rig, item, values| {
        found[item] = values;
        check_eigen(rig, &problems[item].a, &z[item], &found[item])
    })?;
    if !also_alone {
        return Ok(());
    }
    let status = lapack::symmetric_eigen_batch(&q, uplo, &a, &mut w.view_mut()?, None)?;
    check_each(rig, &problems, (status, &w), &[], |rig, item, values| {
        same_values(rig, &values, &found[item])
    })
}

/// The same for singular vectors.
fn svd_trial<T: Number>(rig: &mut Rig<T>, shape: [usize; 3], also_alone: bool) -> Checked {
    let ([m, n, count], problems, q) = (shape, problems(rig, shape, false), rig.q.clone());
    let is_full = rig.pick("all vectors", &[true, false]) && m < 100;
    let [left, right] = [m, n].map(|all| if is_full { all } else { m.min(n) });
    let mut a = Laid::new(rig, (m, n), &Vec::from_iter(problems.iter().map(scaled)))?;
    let (mut u, mut vt) =
        (Laid::unwritten(rig, [m, left, count])?, Laid::unwritten(rig, [right, n, count])?);
    let (mut a, mut s) = (a.matrix_mut()?, Reals::<T>::new(&q, m.min(n) * count)?);
    let status = lapack::svd_batch(
        &q,
        &a,
        &mut s.view_mut()?,
        Some(u.matrix_mut()?),
        Some(vt.matrix_mut()?),
    )?;
    let (u, vt, mut found) = (u.read(&q)?, vt.read(&q)?, vec![Vec::new(); count]);
    check_each(rig, &problems, (status, &s), &[&u, &vt], |rig, item, values| {
        found[item] = values;
        check_svd(rig, &problems[item].a, &u[item], &found[item], &vt[item])
    })?;
    if !also_alone {
        return Ok(());
    }
    let status = lapack::gesvd_batch(&q, &mut a, &mut s.view_mut()?, None, None)?;
    check_each(rig, &problems, (status, &s), &[], |rig, item, values| {
        same_values(rig, &values, &found[item])
    })
}

fn a_batch_has_its_eigenvectors_beside_bad_matrices<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[n, n, count]", shapes(rig, true)?, |rig, shape| eigen_trial(rig, shape, true))
}

fn a_batch_has_its_singular_vectors_beside_bad_matrices<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[m, n, count]", shapes(rig, false)?, |rig, shape| svd_trial(rig, shape, true))
}

/// It compiles few kernels, so a fake GPU can run it: one for the sizes of a long batch, and one for any sizes.
fn spectra_need_no_library_if_they_are_small(target: &Target) -> Checked {
    Rig::<Complex32>::run(target, |rig| {
        let many = 4 * rig.q.device().info().compute_units as usize + 43;
        eigen_trial(rig, [6, 6, many], false)?;
        svd_trial(rig, [5, 7, many], false)?;
        for (uplo, m, n) in [(Uplo::Upper, 6, 4), (Uplo::Lower, 3, 5), (Uplo::Upper, 1, 1)] {
            let (square, a) = (hermitian(rig, m), rig.random(m, n));
            check_sytrd(rig, uplo, &square, false)?;
            check_gebrd(rig, &a, false)?;
        }
        Ok(())
    })?;
    Rig::<f64>::run(target, |rig| {
        let many = 4 * rig.q.device().info().compute_units as usize + 43;
        eigen_trial(rig, [7, 7, many], false)?;
        eigen_trial(rig, [9, 9, 5], true)?;
        svd_trial(rig, [140, 3, 5], true)
    })
}

fn groups_of_spectra_differ_in_sizes_and_modes(target: &Target) -> Checked {
    let q = target.queue()?;
    // The triangles that are not read would give other values.
    let (first, second) = (q.upload(&[2.0, 9.0, 1.0, 2.0])?, q.upload(&[-3.0_f64, 5.0])?);
    let a =
        [first.matrix(2, 2)?, second.matrix_with(MatrixShape::col_major(1, 1).with_batch(2, 1))?];
    let (mut values, mut z) = ([q.zeros(2)?, q.zeros(2)?], q.zeros(4)?);
    let vectors = &mut [Some(z.matrix_mut(2, 2)?), None];
    let statuses =
        lapack::symmetric_eigen_group(&q, &[Uplo::Upper, Uplo::Lower], &a, &mut values, vectors)?;
    statuses.iter().try_for_each(Status::wait)?;
    let got =
        [q.download(&values[0])?.wait()?, q.download(&values[1])?.wait()?, q.download(&z)?.wait()?];
    let errors = [
        got[0][0] - 1.0,
        got[0][1] - 3.0,
        got[2][0] * got[2][1] + 0.5,
        got[2][2] * got[2][3] - 0.5,
    ];
    ensure!(
        errors.iter().all(|error| error.abs() < 1e-14) && got[1] == [-3.0, 5.0],
        "they are {got:?}"
    );
    Ok(())
}
