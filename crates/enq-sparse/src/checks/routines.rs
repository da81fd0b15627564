//! `spmv`, `spmm` and `spsv`, over shapes, views, ops, strides and factors.

use enq_conformance::operators::Checked;
use enq_conformance::{Case, Target, skip};
use enq_core::prelude::*;
use enq_core::{Layout, MatrixShape, Provider, Result, ScalarArg, VectorMut};
use enq_kit::Vendor;
use num_complex::{Complex32, Complex64};

use super::reference::{
    C, Draw, Entries, NAN, Number, ONE, OPS, Shape, ZERO, for_each_matrix, is_fake, narrow, same,
};
use crate::{AsSparse, Diag, Kind, Op, Uplo, spmm, spmv, spsv};

macro_rules! cases {
    ($($name:literal => $check:ident;)*) => {
        &[$(
            Case::new(concat!("sparse/", $name, "-f32"), $check::<f32>),
            Case::new(concat!("sparse/", $name, "-f64"), $check::<f64>),
            Case::new(concat!("sparse/", $name, "-c32"), $check::<Complex32>),
            Case::new(concat!("sparse/", $name, "-c64"), $check::<Complex64>),
        )*
            Case::new("sparse/cusparse-spmv", |on| with_cusparse(on, [spmv_matches::<f32>, spmv_matches::<Complex64>])),
            Case::new("sparse/cusparse-spmm-real", |on| with_cusparse(on, [spmm_matches::<f32>, spmm_matches::<f64>])),
            Case::new("sparse/cusparse-spmm-complex", |on| with_cusparse(on, [spmm_matches::<Complex32>, spmm_matches::<Complex64>])),
            Case::new("sparse/cusparse-spsv", |on| with_cusparse(on, [spsv_matches::<f64>, spsv_matches::<Complex32>])),
            Case::new("sparse/large-matrices-match-plain-loops", large_matrices),
            Case::new("sparse/wide-levels-and-long-chains-are-solved", wide_levels_and_long_chains),
            Case::new("sparse/a-solve-ends-whatever-its-numbers-are", a_solve_ends),
            #[cfg(feature = "gpu")]
            Case::new("sparse/a-solve-that-gives-up-waiting-is-made-up-for", giving_up),
        ]
    };
}

pub(super) const CASES: &[Case] = cases! {
    "spmv-matches-dense-loops" => spmv_matches;
    "spmm-matches-dense-loops" => spmm_matches;
    "spsv-undoes-a-dense-product" => spsv_matches;
};

/// A factor, on the host or on the device.
struct Factor<T: Number> {
    value: C,
    buffer: Option<Buffer<T>>,
}

impl<T: Number> Factor<T> {
    fn new(q: &Queue, draw: &mut Draw, choices: &[C]) -> Result<Self> {
        let value = T::narrow(draw.pick(choices));
        let buffer = draw.rng.bool().then(|| q.upload(&[value])).transpose()?;
        Ok(Self { value: value.widen(), buffer })
    }

    fn arg(&self) -> ScalarArg<'_, T> {
        self.buffer.as_ref().map_or(T::narrow(self.value).into(), Into::into)
    }
}

const ALPHAS: [C; 3] = [ONE, C::new(-2.0, 0.0), C::new(2.0, 1.0)];
const BETAS: [C; 4] = [ZERO, ZERO, ONE, C::new(-1.0, 2.0)];

/// A vector with some stride. There are NaNs between its elements.
struct Spread<T: Number> {
    buffer: Buffer<T>,
    stride: isize,
}

impl<T: Number> Spread<T> {
    fn new(q: &Queue, draw: &mut Draw, elements: &[C]) -> Result<Self> {
        let stride = draw.pick(&[1, 1, 2, -1, -3]);
        Ok(Self { buffer: q.upload(&narrow(&spread(elements, stride)))?, stride })
    }

    fn vector(&mut self) -> Result<VectorMut<'_, T>> {
        let vector = self.buffer.view_mut().into_step_by(self.stride.unsigned_abs())?;
        Ok(if self.stride < 0 { vector.into_reversed() } else { vector })
    }

    fn holds(&self, q: &Queue, want: &[C]) -> Checked {
        same(&q.download(&self.buffer)?.wait()?, &spread(want, self.stride))
    }
}

fn spread(elements: &[C], stride: isize) -> Vec<C> {
    let (len, step) = (elements.len(), stride.unsigned_abs());
    let mut all = vec![NAN; len * step];
    (0..len).for_each(|at| all[step * if stride < 0 { len - 1 - at } else { at }] = elements[at]);
    all
}

/// The output before and after an update with `product`. What must not be read is NaN.
fn update(draw: &mut Draw, alpha: C, product: Vec<C>, beta: C) -> [Vec<C>; 2] {
    let old = draw.numbers(product.len());
    let new = product.iter().zip(&old).map(|(product, old)| alpha * product + beta * old).collect();
    [if beta == ZERO { vec![NAN; old.len()] } else { old }, new]
}

/// Runs `trial` with the matrix as it is stored, and with another view or op.
fn in_two_ways(
    draw: &mut Draw,
    a: &Entries,
    mut trial: impl FnMut(&mut Draw, Kind, Op) -> Checked,
) -> Checked {
    let other = (draw.kind(a), draw.pick(&OPS));
    [(Kind::General, Op::NoTrans), other].into_iter().try_for_each(|(kind, op)| {
        trial(draw, kind, op).map_err(|error| format!("{kind:?}, {op:?}: {error}").into())
    })
}

fn spmv_matches<T: Number>(target: &Target) -> Checked {
    for_each_matrix::<T>(target, &|q, draw, entries| {
        let a = entries.upload::<T>(q)?;
        in_two_ways(draw, &entries, |draw, kind, op| {
            let (viewed, a) = (entries.viewed(kind, op), a.as_sparse().with_kind(kind));
            let (alpha, beta) = (Factor::new(q, draw, &ALPHAS)?, Factor::new(q, draw, &BETAS)?);
            let x = draw.numbers(viewed.cols);
            let [old, new] = update(draw, alpha.value, viewed.times(&x), beta.value);
            let (mut x, mut y) = (Spread::new(q, draw, &x)?, Spread::new(q, draw, &old)?);
            spmv(q, op, alpha.arg(), &a, &x.vector()?, beta.arg(), &mut y.vector()?)?;
            y.holds(q, &new)?;

            // With a factor of 0, not even a NaN comes through.
            q.fill(&mut x.buffer, T::narrow(NAN))?;
            spmv(q, op, T::ZERO, &a, &x.vector()?, T::ONE, &mut y.vector()?)?;
            y.holds(q, &new)
        })
    })
}

/// A padded shape in either layout.
fn any_shape(draw: &mut Draw, rows: usize, cols: usize) -> MatrixShape {
    let shape = MatrixShape::new(rows, cols, draw.pick(&[Layout::ColMajor, Layout::RowMajor]));
    shape.with_leading_dimension(shape.leading_dimension() + draw.rng.usize(..3))
}

/// The memory of a matrix whose columns are `elements`, in turn. There are NaNs in its gaps.
fn laid_out(elements: &[C], shape: MatrixShape) -> Vec<C> {
    let (mut all, (down, across)) = (vec![NAN; shape.extent().unwrap_or(0)], shape.strides());
    for (at, &element) in elements.iter().enumerate() {
        all[at % shape.rows() * down + at / shape.rows() * across] = element;
    }
    all
}

fn spmm_matches<T: Number>(target: &Target) -> Checked {
    for_each_matrix::<T>(target, &|q, draw, entries| {
        let a = entries.upload::<T>(q)?;
        in_two_ways(draw, &entries, |draw, kind, op_a| {
            let (viewed, a) = (entries.viewed(kind, op_a), a.as_sparse().with_kind(kind));
            let (alpha, beta) = (Factor::new(q, draw, &ALPHAS)?, Factor::new(q, draw, &BETAS)?);
            let widths: &[usize] = match entries.list.len() {
                ..100 => &[0, 1, 2, 5, 19, 135],
                100..10_000 => &[3, 9, 17],
                _ => &[2],
            };
            let (cols, op_b) = (draw.pick(widths), draw.pick(&OPS));
            let columns: Vec<_> = (0..cols).map(|_| draw.numbers(viewed.cols)).collect();
            let product = columns.iter().flat_map(|column| viewed.times(column)).collect();
            let [old, new] = update(draw, alpha.value, product, beta.value);

            let (b_shape, c_shape) =
                (any_shape(draw, viewed.cols, cols), any_shape(draw, viewed.rows, cols));
            let mut b = laid_out(&columns.concat(), b_shape);
            b.iter_mut().filter(|_| op_b == Op::ConjTrans).for_each(|z| *z = z.conj());
            let (b, mut c) =
                (q.upload(&narrow::<T>(&b))?, q.upload(&narrow(&laid_out(&old, c_shape)))?);
            let b =
                b.matrix_with(if op_b == Op::NoTrans { b_shape } else { b_shape.transposed() })?;
            spmm(
                q,
                op_a,
                op_b,
                alpha.arg(),
                &a,
                &b,
                beta.arg(),
                &mut c.view_mut().into_matrix_with(c_shape)?,
            )?;
            same(&q.download(&c)?.wait()?, &laid_out(&new, c_shape)).map_err(|error| {
                format!("{op_b:?} of {b_shape:?} into {c_shape:?}: {error}").into()
            })
        })
    })
}

/// The square matrix that has the other entries of `a`, and a diagonal that divides exactly.
fn solvable(draw: &mut Draw, mut a: Entries) -> Entries {
    a.rows = a.rows.min(a.cols);
    a.cols = a.rows;
    a.list.retain(|&(row, col, _)| row != col && row.max(col) < a.rows);
    let pivots = [ONE, -ONE, C::new(2.0, 0.0), C::new(0.0, -2.0), C::new(1.0, 1.0)];
    let pivots = &pivots[..if draw.is_complex { 5 } else { 3 }];
    a.list.extend((0..a.rows).map(|row| (row, row, draw.pick(pivots))));
    a
}

fn solves<T: Number>(q: &Queue, draw: &mut Draw, entries: &Entries, kind: Kind, op: Op) -> Checked {
    let (a, alpha) = (entries.upload::<T>(q)?, Factor::new(q, draw, &ALPHAS)?);
    let solution = draw.numbers(entries.rows);
    let mut x = Spread::new(q, draw, &entries.viewed(kind, op).times(&solution))?;
    let mut y = Spread::new(q, draw, &vec![NAN; entries.rows])?;
    spsv(q, op, alpha.arg(), &a.as_sparse().with_kind(kind), &x.vector()?, &mut y.vector()?)?;
    y.holds(q, &Vec::from_iter(solution.iter().map(|z| alpha.value * z)))
        .map_err(|error| format!("{kind:?}, {op:?}: {error}").into())
}

fn spsv_matches<T: Number>(target: &Target) -> Checked {
    for_each_matrix::<T>(target, &|q, draw, entries| {
        let (kind, op) = (draw.triangular(), draw.pick(&OPS));
        let mut entries = solvable(draw, entries);
        if matches!(kind, Kind::Triangular(_, Diag::Unit)) {
            entries.list.retain(|&(row, col, _)| row != col || row % 2 == 0);
        }
        solves::<T>(q, draw, &entries, kind, op)
    })
}

fn with_cusparse(target: &Target, checks: [fn(&Target) -> Checked; 2]) -> Checked {
    if Vendor::of(target.device().info()) != Some(Vendor::Nvidia) || is_fake(target) {
        return Err(skip("the device has no cuSPARSE"));
    }
    checks.iter().try_for_each(|check| check(&target.with_provider(Provider::Vendor)))
}

/// These have indices of 16 bits on a GPU, or only just not; or are shared between the CPU's cores.
fn large_matrices(target: &Target) -> Checked {
    let (q, mut draw) = (target.queue()?, real_draw());
    for (order, shape, reach) in [
        (55_000, Shape::Band(2), 32_767),
        (55_000, Shape::Band(2), 32_768),
        (11_000, Shape::Band(12), 10_000),
        (8_000, Shape::PowerLaw, 0),
    ] {
        let mut entries = draw.matrix(order, order, shape);
        entries.list.extend([(0, reach, ONE), (reach, 0, ONE)]);
        let (a, x) = (entries.upload::<f32>(&q)?, draw.numbers(order));
        let (want, cols) = (entries.times(&x), if reach == 0 { 4 } else { 1 });
        let (b, mut c) = (q.upload(&narrow(&x.repeat(cols)))?, q.zeros(order * cols)?);
        let (b, mut to) = (b.matrix(order, cols)?, c.matrix_mut(order, cols)?);
        spmm(&q, Op::NoTrans, Op::NoTrans, 1.0, &a, &b, 0.0, &mut to)?;
        same(&q.download(&c)?.wait()?, &want.repeat(cols))
            .map_err(|error| format!("{shape:?}, {reach}: {error}"))?;
    }
    Ok(())
}

const LOWER: Kind = Kind::Triangular(Uplo::Lower, Diag::NonUnit);

fn real_draw() -> Draw {
    Draw { rng: fastrand::Rng::with_seed(1), is_complex: false }
}

/// The CPU shares wide levels between its cores, and on a GPU they keep many work-groups waiting.
fn wide_levels_and_long_chains(target: &Target) -> Checked {
    let (q, mut draw) = (target.queue()?, real_draw());
    let [wide, long] = if is_fake(target) { [1_000, 600] } else { [20_000, 20_000] };
    for (order, distance) in [(3 * wide, wide), (long, 1), (long, 70)] {
        let list = (distance..order)
            .flat_map(|row| [(row, row - distance, -ONE), (row, row % distance, ONE)]);
        let entries =
            solvable(&mut draw, Entries { rows: order, cols: order, list: list.collect() });
        solves::<f64>(&q, &mut draw, &entries, LOWER, Op::NoTrans)?;
    }
    Ok(())
}

/// A GPU marks the unknowns that it waits for with a NaN of all ones.
fn a_solve_ends(target: &Target) -> Checked {
    let (q, marked) = (target.queue()?, f64::from_bits(u64::MAX));
    let list = vec![(0, 0, ZERO), (1, 0, ONE), (1, 1, ONE), (2, 2, ONE), (3, 2, ONE), (3, 3, ONE)];
    let a = Entries { rows: 4, cols: 4, list }.upload::<f64>(&q)?;
    let (x, mut y) = (q.upload(&[1.0, 0.0, marked, 0.0])?, q.zeros(4)?);
    for (diag, first) in [(Diag::NonUnit, f64::INFINITY), (Diag::Unit, 1.0)] {
        spsv(&q, Op::NoTrans, 1.0, &a.triangular(Uplo::Lower, diag), &x, &mut y)?;
        same(&q.download(&y)?.wait()?, &[first.into(), (-first).into(), NAN, NAN])?;
    }
    Ok(())
}

/// What a device that promises no fairness does if a wait lasts too long.
#[cfg(feature = "gpu")]
fn giving_up(target: &Target) -> Checked {
    use crate::analysis::Selection;
    use crate::problem::{Operand, Solve};

    let (q, mut draw) = (target.queue()?, real_draw());
    if q.device().has_host_memory() {
        return Err(skip("host code does not wait"));
    }
    let entries = draw.matrix(600, 600, Shape::Band(5));
    let (entries, solution) = (solvable(&mut draw, entries), draw.numbers(600));
    let (name, a, (selection, reading)) =
        ("spsv", entries.upload::<f64>(&q)?, Selection::of(LOWER, Op::NoTrans));
    let x = q.upload(&narrow(&entries.viewed(LOWER, Op::NoTrans).times(&solution)))?;
    let mut y = q.zeros(600)?;
    let a = Operand {
        indices: a.structure().sweep_of(name, selection)?,
        values: a.values().view(),
        reading,
    };
    let solve = Solve { name, alpha: 1.0.into(), a, x: x.vector(), y: y.vector_mut() };
    crate::kernels::spsv_with_patience(&q, solve, 1)?;
    same(&q.download(&y)?.wait()?, &solution)
}
