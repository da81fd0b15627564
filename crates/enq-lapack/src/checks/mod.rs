//! The checks of this crate, for any device. Each routine is checked by reconstruction or by its residual.
//!
//! Factors are multiplied with two random vectors, not with each other: that shows a wrong element
//! as surely, and keeps matrices that reach a library's blocked code quick.

mod arguments;
mod batches;
mod chain;
mod condition;
mod convergence;
mod drivers;
mod given;
mod indefinite;
mod linear;
mod not_finite;
mod orthogonal;
mod outcomes;
mod outputs;
#[cfg(any(feature = "cuda", feature = "hip"))]
#[doc(hidden)]
pub mod own_kernels;
mod range;
mod sizes;
mod small;
mod spectral;
mod spectral_batches;
mod structured;

use enq_blas::checks::dense::{Dense, Number, ONE, ZERO};
use enq_blas::checks::rig::{GUARD, Rig, Stored, within};
use enq_conformance::Case;
use enq_conformance::operators::{Checked, ensure};
use enq_core::bytemuck::{cast_slice, cast_slice_mut};
use enq_core::prelude::*;

use crate::{Op, Side, Uplo};

pub use given::check_matrix;

/// The cases that `enq check lapack/` runs.
pub fn cases() -> Vec<Case> {
    let routines = [linear::CASES, indefinite::CASES, orthogonal::CASES, spectral::CASES];
    let composed = [batches::CASES, drivers::CASES, small::CASES];
    let accuracy = [not_finite::CASES, convergence::CASES, condition::CASES];
    let limits = [outcomes::CASES, range::CASES, sizes::CASES, arguments::CASES];
    let on_a_queue = [chain::CASES, &[outputs::CASE]];
    [
        routines.concat(),
        composed.concat(),
        accuracy.concat(),
        limits.concat(),
        on_a_queue.concat(),
        spectral_batches::CASES.into(),
        structured::cases(),
    ]
    .concat()
}

const OPS: [Op; 3] = [Op::NoTrans, Op::Trans, Op::ConjTrans];
const SIDES: [Side; 2] = [Side::Left, Side::Right];
const UPLOS: [Uplo; 2] = [Uplo::Upper, Uplo::Lower];
const ORDERS: [usize; 7] = [0, 1, 2, 9, 33, 70, 150];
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
/// The order of each system, and its number of right-hand sides.
const SYSTEMS: [(usize, usize); 6] = [(0, 2), (3, 0), (1, 1), (8, 1), (37, 5), (100, 2)];

/// The ways in which a unitary factor may be applied.
fn unitary_ops<T: Number>() -> &'static [Op] {
    if T::IS_COMPLEX { &[Op::NoTrans, Op::ConjTrans] } else { &OPS }
}

/// A Hermitian matrix with eigenvalues of both signs.
fn hermitian<T: Number>(rig: &mut Rig<T>, order: usize) -> Dense {
    mirrored(&rig.random(order, order))
}

/// The Hermitian matrix that has the lower triangle of `a`.
fn mirrored(a: &Dense) -> Dense {
    a.map(|i, j, value| match i.cmp(&j) {
        std::cmp::Ordering::Less => a[(j, i)].conj(),
        std::cmp::Ordering::Equal => value.re.into(),
        std::cmp::Ordering::Greater => value,
    })
}

/// Puts the triangle `uplo` on the device, with guards in the other.
fn store_triangle<T: Number>(rig: &mut Rig<T>, a: &Dense, uplo: Uplo) -> Checked<Stored<T>> {
    rig.col_major("a", &a.triangle(uplo, GUARD))
}

/// Downloads what [`store_triangle`] stored. Fails if the other triangle has changed.
fn read_triangle<T: Number>(rig: &Rig<T>, stored: &Stored<T>, uplo: Uplo) -> Checked<Dense> {
    let got = stored.read(&rig.q)?;
    within("the other triangle", &got, &got.triangle(uplo, T::narrow(GUARD).widen()), 0.0)?;
    Ok(got)
}

/// Checks that the product of `factors` is `a`.
fn is_product<T: Number>(rig: &mut Rig<T>, what: &str, factors: &[&Dense], a: &Dense) -> Checked {
    let x = rig.random(a.cols, 2);
    let got = factors.iter().rev().fold(x.clone(), |x, factor| factor.times(&x));
    is_near(rig, what, &got, &a.times(&x), 2.0 * terms(a.rows, a.cols))
}

/// [`Rig::close`], but long columns are compared by their norms: a reflector gathers the rounding
/// errors of a whole column in one element.
fn is_near<T: Number>(rig: &Rig<T>, what: &str, got: &Dense, want: &Dense, terms: f64) -> Checked {
    if want.rows <= 1000 {
        return rig.close(what, got, want, terms);
    }
    let norm = |a: &Dense| a.values.iter().map(|value| value.norm_sqr()).sum::<f64>().sqrt();
    let error = norm(&got.combined(ONE, -ONE, want)) / norm(want).max(1.0);
    ensure!(error <= 2.0 * terms * T::EPSILON, "{what}: the relative error is {error:.1e}");
    Ok(())
}

/// The rounding errors that may add up in an element of a factorization. Those of a long sum mostly
/// cancel, and a bound for the worst case would hide a lost column of a very tall matrix.
fn terms(rows: usize, cols: usize) -> f64 {
    let (short, long) = (rows.min(cols) as f64, rows.max(cols) as f64);
    long.min(short + 4.0 * long.sqrt())
}

fn has_orthonormal_columns<T: Number>(rig: &mut Rig<T>, what: &str, q: &Dense) -> Checked {
    let x = rig.random(q.cols, 2);
    let back = q.op(Op::ConjTrans).times(&q.times(&x));
    rig.close(&format!("{what}ᴴ·{what}·x against x"), &back, &x, 2.0 * terms(q.rows, q.cols))
}

fn identity(rows: usize, cols: usize) -> Dense {
    Dense::filled(rows, cols, ZERO).with_diagonal(ONE)
}

/// A matrix with `values` on its diagonal.
fn diagonal(rows: usize, cols: usize, values: &[f64]) -> Dense {
    Dense::from_fn(rows, cols, |i, j| if i == j { values[i].into() } else { ZERO })
}

/// Real numbers that a routine writes, between two guards.
struct Reals<T: Number>(Buffer<T::Real>);

impl<T: Number> Reals<T> {
    const GUARD: u8 = 0x7b;

    fn new(q: &Queue, len: usize) -> Checked<Self> {
        let mut values = vec![<T::Real as crate::Scalar>::ZERO; len + 2];
        cast_slice_mut::<_, u8>(&mut values).fill(Self::GUARD);
        Ok(Self(q.upload(&values)?))
    }

    fn view_mut(&mut self) -> enq_core::Result<enq_core::ViewMut<'_, T::Real>> {
        self.0.slice_mut(1..self.0.len() - 1)
    }

    fn read(&self, q: &Queue) -> Checked<Vec<f64>> {
        let values = q.download(&self.0)?.wait()?;
        let (inside, guards) =
            (&values[1..values.len() - 1], [values[0], values[values.len() - 1]]);
        let is_kept = cast_slice::<_, u8>(&guards).iter().all(|&byte| byte == Self::GUARD);
        ensure!(is_kept, "the guards of a real output became {guards:?}");
        Ok(match size_of::<T::Real>() {
            4 => cast_slice::<_, f32>(inside).iter().map(|&value| value.into()).collect(),
            _ => cast_slice(inside).to_vec(),
        })
    }
}
