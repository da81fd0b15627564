//! Seeded matrices of every awkward shape, and what their views stand for.

use enq_conformance::operators::{Checked, ensure};
use enq_conformance::{Target, first_seed, one_in};
use enq_core::{Queue, Result};
use enq_kit::TypedElement;
use fastrand::Rng;
use num_complex::{Complex32, Complex64};

use crate::{Base, Diag, Kind, Op, Scalar, SparseMatrix, Uplo};

pub(super) type C = Complex64;
pub(super) const ZERO: C = C::new(0.0, 0.0);
pub(super) const ONE: C = C::new(1.0, 0.0);
pub(super) const NAN: C = C::new(f64::NAN, f64::NAN);
pub(super) const OPS: [Op; 3] = [Op::NoTrans, Op::Trans, Op::ConjTrans];

/// An element type, beside the one of the reference.
pub(super) trait Number: Scalar + TypedElement {
    fn narrow(z: C) -> Self;
    fn widen(self) -> C;
}

macro_rules! numbers {
    ($($ty:ty: |$z:ident| $narrow:expr, $widen:expr;)*) => {$(
        impl Number for $ty {
            fn narrow($z: C) -> Self {
                $narrow
            }

            fn widen(self) -> C {
                let $z = self;
                $widen
            }
        }
    )*};
}

numbers! {
    f32: |z| z.re as f32, C::new(z.into(), 0.0);
    f64: |z| z.re, C::new(z, 0.0);
    Complex32: |z| Complex32::new(z.re as f32, z.im as f32), C::new(z.re.into(), z.im.into());
    Complex64: |z| z, z;
}

pub(super) fn narrow<T: Number>(values: &[C]) -> Vec<T> {
    values.iter().map(|&z| T::narrow(z)).collect()
}

/// Fails unless the two are equal. A NaN is wanted where nothing may be written.
pub(super) fn same<T: Number>(got: &[T], want: &[C]) -> Checked {
    ensure!(got.len() == want.len(), "there are {} elements, not {}", got.len(), want.len());
    let differs = |&at: &usize| {
        got[at].widen() != want[at] && !(got[at].widen().is_nan() && want[at].is_nan())
    };
    match (0..got.len()).find(differs) {
        Some(at) => Err(format!("element {at} is {:?}, not {}", got[at], want[at]).into()),
        None => Ok(()),
    }
}

/// The source of a case's random input.
pub(super) struct Draw {
    pub(super) rng: Rng,
    pub(super) is_complex: bool,
}

/// Which entries a matrix has.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// Up to so many in each row, anywhere. A third of the rows are empty.
    Scattered(usize),
    /// All within this distance of the diagonal.
    Band(usize),
    /// The diagonal, and so many rows and columns that are full.
    Arrow(usize),
    /// Rows of every length, most of them short.
    PowerLaw,
}

/// The rows, the columns and the shape of matrices that reach every way of sharing out the work.
const SHAPES: [(usize, usize, Shape); 20] = {
    use Shape::*;
    [
        (0, 0, Band(0)),
        (0, 3, Band(0)),
        (3, 0, Band(0)),
        (4, 4, Scattered(0)),
        (1, 1, Band(0)),
        (1, 37, Arrow(1)),
        (37, 1, Arrow(1)),
        (5, 7, Scattered(4)),
        (9, 6, Scattered(9)),
        (6, 6, Scattered(5)),
        (13, 13, Scattered(7)),
        (8, 8, Band(8)),
        (40, 40, Arrow(1)),
        (45, 45, Band(20)),
        (300, 300, Band(1)),
        (150, 150, Band(150)),
        (500, 500, PowerLaw),
        (2, 1500, Arrow(2)),
        (1, 70_000, Arrow(1)),
        (2200, 2200, Arrow(2)),
    ]
};
/// Those before this are small, and come up several times.
const SMALL_SHAPES: usize = 14;

pub(super) fn is_fake(target: &Target) -> bool {
    target.device().info().architecture == "fake"
}

/// Runs `trial` on matrices of all shapes. Each has unsorted entries and repeats.
pub(super) fn for_each_matrix<T: Number>(
    target: &Target,
    trial: &dyn Fn(&Queue, &mut Draw, Entries) -> Checked,
) -> Checked {
    let (q, first) = (target.queue()?, first_seed()?);
    // The fake takes most of a second to compile each variant of a kernel.
    let rounds = if is_fake(target) { 1 } else { 5 };
    let shapes = SHAPES[..SMALL_SHAPES]
        .iter()
        .cycle()
        .take(rounds * SMALL_SHAPES)
        .chain(&SHAPES[SMALL_SHAPES..]);
    for (&(rows, cols, shape), number) in shapes.zip(0..).step_by(one_in()?) {
        let seed = (first << 16) + ((T::TYPE as u64) << 8) + number;
        let mut draw = Draw { rng: Rng::with_seed(seed), is_complex: T::IS_COMPLEX };
        let entries = draw.matrix(rows, cols, shape);
        trial(&q, &mut draw, entries).map_err(|error| {
            format!("{rows} × {cols}, {shape:?}, with the seed {seed}: {error}")
        })?;
    }
    Ok(())
}

impl Draw {
    pub(super) fn number(&mut self) -> C {
        let im = if self.is_complex { self.rng.i8(-2..=2) } else { 0 };
        C::new(self.rng.i8(-3..=3).into(), im.into())
    }

    pub(super) fn numbers(&mut self, len: usize) -> Vec<C> {
        (0..len).map(|_| self.number()).collect()
    }

    pub(super) fn pick<A: Copy>(&mut self, choices: &[A]) -> A {
        choices[self.rng.usize(..choices.len())]
    }

    pub(super) fn triangular(&mut self) -> Kind {
        Kind::Triangular(
            self.pick(&[Uplo::Lower, Uplo::Upper]),
            self.pick(&[Diag::Unit, Diag::NonUnit]),
        )
    }

    /// A view that `a` can have.
    pub(super) fn kind(&mut self, a: &Entries) -> Kind {
        let (uplo, triangular) = (self.pick(&[Uplo::Lower, Uplo::Upper]), self.triangular());
        let kinds = [Kind::General, Kind::Symmetric(uplo), Kind::Hermitian(uplo), triangular];
        self.pick(if a.rows == a.cols { &kinds } else { &kinds[..1] })
    }

    pub(super) fn matrix(&mut self, rows: usize, cols: usize, shape: Shape) -> Entries {
        let mut list = Vec::new();
        for row in (0..rows).filter(|_| cols > 0) {
            let mut anywhere = |count| Vec::from_iter((0..count).map(|_| self.rng.usize(..cols)));
            let columns = match shape {
                Shape::Scattered(most) => {
                    anywhere(if row % 3 == 1 { 0 } else { (row * 7 + most) % (most + 1) })
                }
                Shape::PowerLaw => anywhere(cols / (1 + row * 37 % rows)),
                Shape::Band(width) => {
                    (row.saturating_sub(width)..cols.min(row + width + 1)).collect()
                }
                Shape::Arrow(full) if row + full >= rows => (0..cols).collect(),
                Shape::Arrow(full) => (0..full).chain([row]).filter(|&col| col < cols).collect(),
            };
            list.extend(columns.into_iter().map(|col| (row, col, self.number())));
        }
        if self.rng.u8(..4) > 0 {
            self.rng.shuffle(&mut list);
        }
        Entries { rows, cols, list }
    }
}

/// A matrix as the sum of its entries, each a row, a column and a value.
#[derive(Clone, Debug)]
pub(super) struct Entries {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) list: Vec<(usize, usize, C)>,
}

impl Entries {
    pub(super) fn values(&self) -> Vec<C> {
        self.list.iter().map(|entry| entry.2).collect()
    }

    pub(super) fn upload<T: Number>(&self, q: &Queue) -> Result<SparseMatrix<T>> {
        let (rows, columns): (Vec<_>, Vec<_>) =
            self.list.iter().map(|&(row, col, _)| (row, col)).unzip();
        SparseMatrix::from_coo(
            q,
            [self.rows, self.cols],
            Base::Zero,
            &rows,
            &columns,
            &narrow(&self.values()),
        )
    }

    /// The general matrix that `op` of this view is, by the definitions.
    pub(super) fn viewed(&self, kind: Kind, op: Op) -> Self {
        let is_inside = |uplo, row, col| if uplo == Uplo::Lower { row > col } else { row < col };
        let mut list = Vec::new();
        for &(row, col, value) in &self.list {
            match kind {
                Kind::Hermitian(_) if row == col => list.push((row, col, value.re.into())),
                Kind::Triangular(_, Diag::Unit) if row == col => {}
                Kind::Symmetric(uplo) if is_inside(uplo, row, col) => {
                    list.extend([(row, col, value), (col, row, value)])
                }
                Kind::Hermitian(uplo) if is_inside(uplo, row, col) => {
                    list.extend([(row, col, value), (col, row, value.conj())])
                }
                Kind::Triangular(uplo, _) if is_inside(uplo, row, col) => {
                    list.push((row, col, value))
                }
                _ if row == col || kind == Kind::General => list.push((row, col, value)),
                _ => {}
            }
        }
        if let Kind::Triangular(_, Diag::Unit) = kind {
            list.extend((0..self.rows).map(|row| (row, row, ONE)));
        }
        if op == Op::NoTrans {
            return Self { list, ..*self };
        }
        let flip = |(row, col, value): (_, _, C)| {
            (col, row, if op == Op::Trans { value } else { value.conj() })
        };
        Self { rows: self.cols, cols: self.rows, list: list.into_iter().map(flip).collect() }
    }

    /// Whether it is cheap to write out.
    pub(super) fn is_small(&self) -> bool {
        self.rows * self.cols < 10_000
    }

    /// Its elements, row by row.
    pub(super) fn dense(&self) -> Vec<C> {
        let mut dense = vec![ZERO; self.rows * self.cols];
        self.list.iter().for_each(|&(row, col, value)| dense[row * self.cols + col] += value);
        dense
    }

    /// Its product with `x`, by dense loops if it is small.
    pub(super) fn times(&self, x: &[C]) -> Vec<C> {
        let mut y = vec![ZERO; self.rows];
        if self.is_small() {
            self.dense()
                .iter()
                .zip(0..)
                .for_each(|(a, at)| y[at / self.cols] += a * x[at % self.cols]);
        } else {
            self.list.iter().for_each(|&(row, col, value)| y[row] += value * x[col]);
        }
        y
    }
}
