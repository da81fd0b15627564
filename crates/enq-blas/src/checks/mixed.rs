//! Products of narrow types. The inputs are small integers, so every result is known exactly.

use enq_conformance::operators::{Checked, all, ensure, sized};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;
use enq_core::view::{Access, Span, Strided};
use enq_core::{Matrix, MatrixMut, ScalarArg};
use enq_kit::Vendor;

use super::forms::Form;
use super::rig::{Rig, list};
use super::{LAYOUTS, OPS, sizes};
use crate::{self as blas, Byte, Mixed, Numeric, Op, Tf32, bf16, f16};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:; once:
    gemm_of_16_bit_floats_is_exact_on_integers, gemm_of_bytes_is_exact, gemm_bias_is_exact,
    factors_of_f32_make_the_sums_f32, gemv_of_narrow_types_is_exact_on_integers,
    factors_of_tf32_round_the_inputs_at_most);

/// Sizes that are multiples of 16 reach a library without a copy, and use its widest kernels.
const LARGE: [[usize; 3]; 5] = [[16, 32, 16], [32, 16, 48], [35, 19, 41], [530, 3, 2], [2, 530, 3]];

/// An element type, with its conversions to and from `f64`.
pub(super) trait Narrow: Numeric {
    /// The inputs that keep every sum exact.
    const RANGE: std::ops::RangeInclusive<i32>;

    /// Rounds to nearest, with ties to even, and saturates.
    fn rounded(value: f64) -> Self;
    fn wide(self) -> f64;
}

macro_rules! narrow {
    ($($ty:ty: $range:expr, |$value:ident| $rounded:expr;)*) => {$(
        impl Narrow for $ty {
            const RANGE: std::ops::RangeInclusive<i32> = $range;

            fn rounded($value: f64) -> Self {
                $rounded
            }

            fn wide(self) -> f64 {
                self.into()
            }
        }
    )*};
}

narrow! {
    f16: -2..=2, |x| f16::from_f64(x);
    bf16: -1..=1, |x| bf16::from_f64(x);
    f32: -9..=9, |x| x as f32;
    i8: -128..=127, |x| x as i8;
    u8: 0..=255, |x| x as u8;
    i32: -999..=999, |x| x.round_ties_even() as i32;
}

/// Random matrices in one buffer, whose gaps are random too.
struct Grid<E> {
    buffer: Buffer<E>,
    values: Vec<f64>,
    offset: usize,
    shape: MatrixShape,
    op: Op,
}

impl<E: Narrow> Grid<E> {
    /// Matrices that have these sizes after `op`.
    fn new(
        rig: &mut Rig<f32>,
        name: &str,
        op: Op,
        [rows, cols, count]: [usize; 3],
    ) -> Checked<Self> {
        let (rows, cols) = if op == Op::NoTrans { (rows, cols) } else { (cols, rows) };
        let tight = MatrixShape::new(rows, cols, rig.pick(name, &LAYOUTS));
        let (gap, offset) =
            rig.pick("with (gap, offset)", &[(0, 0), (0, 0), (0, 0), (16, 16), (1, 0), (3, 1)]);
        let one = tight.with_leading_dimension(tight.leading_dimension() + gap);
        let stride = one.extent().unwrap_or(0).next_multiple_of(16) + offset;
        let values: Vec<_> =
            (0..offset + count * stride + 8).map(|_| f64::from(rig.rng.i32(E::RANGE))).collect();
        let buffer =
            rig.q.upload(&values.iter().map(|&value| E::rounded(value)).collect::<Vec<_>>())?;
        Ok(Self { buffer, values, offset, shape: one.with_batch(count, stride), op })
    }

    fn place(&self, item: usize, i: usize, j: usize) -> usize {
        let ((i, j), (down, across)) =
            (if self.op == Op::NoTrans { (i, j) } else { (j, i) }, self.shape.strides());
        self.offset + item * self.shape.batch_stride() + i * down + j * across
    }

    fn at(&self, item: usize, i: usize, j: usize) -> f64 {
        self.values[self.place(item, i, j)]
    }

    fn matrix(&self) -> enq_core::Result<Matrix<'_, E>> {
        self.buffer.slice(self.offset..)?.into_matrix_with(self.shape)
    }

    fn matrix_mut(&mut self) -> enq_core::Result<MatrixMut<'_, E>> {
        self.buffer.slice_mut(self.offset..)?.into_matrix_with(self.shape)
    }

    fn items(&self) -> enq_core::Result<Vec<Matrix<'_, E>>> {
        (0..self.shape.batch_count()).map(|index| self.matrix()?.into_item(index)).collect()
    }

    fn items_mut(&mut self) -> enq_core::Result<Vec<MatrixMut<'_, E>>> {
        let (mut rest, mut items) = (self.buffer.slice_mut(self.offset..)?, Vec::new());
        for _ in 0..self.shape.batch_count() {
            let (item, after) = rest.into_split_at(self.shape.batch_stride())?;
            items.push(item.into_matrix_with(self.shape.with_batch(1, 0))?);
            rest = after;
        }
        Ok(items)
    }

    /// Fails unless each element is `want` of its item, row and column, and the gaps are as they were.
    fn holds(&self, q: &Queue, want: impl Fn(usize, usize, usize) -> f64) -> Checked {
        let (mut all, (rows, cols)) = (self.values.clone(), (self.shape.rows(), self.shape.cols()));
        for (item, i, j) in (0..rows * cols * self.shape.batch_count())
            .map(|at| (at / rows / cols, at % rows, at / rows % cols))
        {
            all[self.place(item, i, j)] = E::rounded(want(item, i, j)).wide();
        }
        let got = q.download(&self.buffer)?.wait()?;
        for (at, (got, want)) in got.into_iter().map(E::wide).zip(all).enumerate() {
            ensure!(got == want, "element {at} of the buffer is {got}, not {want}");
        }
        Ok(())
    }
}

/// A factor, and a buffer if it is on the device.
pub(super) struct Factor<S>(pub(super) f64, Option<Buffer<S>>);

impl<S: Narrow> Factor<S> {
    pub(super) fn new(rig: &mut Rig<f32>, name: &str, choices: &[f64]) -> Checked<Self> {
        let value = S::rounded(rig.pick(name, choices));
        let on_device = rig.pick("on the device", &[false, false, true]);
        Ok(Self(value.wide(), on_device.then(|| rig.q.upload(&[value])).transpose()?))
    }

    pub(super) fn arg(&self) -> ScalarArg<'_, S> {
        self.1.as_ref().map_or_else(|| S::rounded(self.0).into(), Into::into)
    }
}

fn products<I: Narrow + Mixed<O, S>, O: Narrow, S: Narrow>(rig: &mut Rig<f32>) -> Checked {
    products_of::<I, O, S>(rig, &sizes(48, &LARGE.repeat(5)), Form::draw)
}

/// Products of these sizes, in the forms that `form` picks.
pub(super) fn products_of<I: Narrow + Mixed<O, S>, O: Narrow, S: Narrow>(
    rig: &mut Rig<f32>,
    sizes: &[[usize; 3]],
    form: fn(&mut Rig<f32>, [usize; 3]) -> Form,
) -> Checked {
    let what = format!("for {}, [m, n, k]", std::any::type_name::<(I, O, S)>());
    rig.sweep(&what, sizes.iter().copied(), |rig, size @ [m, n, k]| {
        let (form, op_a, op_b) = (form(rig, size), rig.pick("op_a", &OPS), rig.pick("op_b", &OPS));
        let (alpha, beta) = (
            Factor::<S>::new(rig, "alpha", &[1.0, 1.0, -2.0, 0.5])?,
            Factor::<S>::new(rig, "beta", &[0.0, 0.0, 1.0, -2.0])?,
        );
        let count = form.count();
        let (a, b) = (
            Grid::<I>::new(rig, "a", op_a, [m, k, count])?,
            Grid::new(rig, "b", op_b, [k, n, count])?,
        );
        let (mut c, q) = (Grid::<O>::new(rig, "c", Op::NoTrans, [m, n, count])?, &rig.q);
        match form {
            Form::Single => blas::gemm_mixed(
                q,
                op_a,
                op_b,
                alpha.arg(),
                &a.matrix()?,
                &b.matrix()?,
                beta.arg(),
                &mut c.matrix_mut()?,
            ),
            Form::Strided(_) => blas::gemm_mixed_batch(
                q,
                op_a,
                op_b,
                alpha.arg(),
                &a.matrix()?,
                &b.matrix()?,
                beta.arg(),
                &mut c.matrix_mut()?,
            ),
            Form::Group(_) => blas::gemm_mixed_group(
                q,
                op_a,
                op_b,
                alpha.arg(),
                &a.items()?,
                &b.items()?,
                beta.arg(),
                &mut c.items_mut()?,
            ),
        }?;
        c.holds(q, |t, i, j| {
            alpha.0 * (0..k).map(|l| a.at(t, i, l) * b.at(t, l, j)).sum::<f64>()
                + beta.0 * c.at(t, i, j)
        })
    })
}

fn gemm_of_16_bit_floats_is_exact_on_integers(target: &Target) -> Checked {
    let of_f16 = [products::<f16, f16, f32>, products::<f16, f32, f32>, products::<f16, f16, f16>];
    let others =
        [products::<bf16, bf16, f32>, products::<bf16, f32, f32>, products::<f32, f32, f32>];
    all([of_f16, others].concat().into_iter().map(|case| Rig::run(target, case)))
}

/// Products with vectors of any increment, alone, in a batch and in a group.
fn vector_products<I: Narrow + Mixed<O, f32>, O: Narrow>(rig: &mut Rig<f32>) -> Checked {
    let what = format!("for {}, [m, _, n]", std::any::type_name::<(I, O)>());
    rig.sweep(&what, sizes(24, &[[48, 0, 64], [35, 0, 41]].repeat(8)), |rig, size @ [m, _, n]| {
        let (form, op) = (Form::draw(rig, size), rig.pick("op", &OPS));
        let alpha = Factor::<f32>::new(rig, "alpha", &[1.0, -2.0])?;
        let beta = Factor::<f32>::new(rig, "beta", &[0.0, 1.0])?;
        let a = Grid::<I>::new(rig, "a", op, [m, n, form.count()])?;
        let x = Grid::<I>::new(rig, "x", Op::NoTrans, [n, 1, form.count()])?;
        let mut y = Grid::<O>::new(rig, "y", Op::NoTrans, [m, 1, form.count()])?;
        let reversed =
            !matches!(form, Form::Strided(_)) && rig.pick("reversed", &[false, false, true]);
        let (q, factors) = (&rig.q, (alpha.arg(), beta.arg()));
        if let Form::Strided(_) = form {
            blas::gemv_mixed_batch(
                q,
                op,
                factors.0,
                &a.matrix()?,
                &x.matrix()?,
                factors.1,
                &mut y.matrix_mut()?,
            )?;
        } else {
            let (x, mut y) = (columns(x.items()?, reversed)?, columns(y.items_mut()?, reversed)?);
            match form {
                Form::Single => {
                    blas::gemv_mixed(q, op, factors.0, &a.matrix()?, &x[0], factors.1, &mut y[0])
                }
                _ => blas::gemv_mixed_group(q, op, factors.0, &a.items()?, &x, factors.1, &mut y),
            }?;
        }
        let from = |index: usize, len: usize| if reversed { len - 1 - index } else { index };
        y.holds(q, |t, i, _| {
            let term = |l| a.at(t, from(i, m), l) * x.at(t, from(l, n), 0);
            alpha.0 * (0..n).map(term).sum::<f64>() + beta.0 * y.at(t, i, 0)
        })
    })
}

/// The first column of each matrix.
fn columns<E: Narrow, A: Access>(
    matrices: Vec<Span<'_, E, MatrixShape, A>>,
    reversed: bool,
) -> enq_core::Result<Vec<Span<'_, E, Strided, A>>> {
    let columns = matrices.into_iter().map(|matrix| matrix.into_column(0));
    columns.map(|column| column.map(|x| if reversed { x.into_reversed() } else { x })).collect()
}

fn gemv_of_narrow_types_is_exact_on_integers(target: &Target) -> Checked {
    let cases =
        [vector_products::<f16, f16>, vector_products::<bf16, f32>, vector_products::<i8, i32>];
    all(cases.map(|case| Rig::run(target, case)))
}

/// The diagonal of 1024.25 needs more bits than TF32 has. Tensor cores of NVIDIA's must then lose some.
fn factors_of_tf32_round_the_inputs_at_most(target: &Target) -> Checked {
    let (q, n, info) = (target.queue()?, sized(target, 40, 1024), target.device().info());
    let diagonal =
        |value| Vec::from_iter((0..n * n).map(|at| if at % (n + 1) == 0 { value } else { 0.0 }));
    let (a, one, mut c) =
        (q.upload(&diagonal(1024.25))?, q.upload(&diagonal(1.0))?, q.zeros::<f32>(n * n)?);
    let (a, one, alpha, op) =
        (a.matrix(n, n)?, one.matrix(n, n)?, q.upload(&[Tf32(2.0)])?, Op::NoTrans);
    blas::gemm_mixed(&q, op, op, &alpha, &a, &one, Tf32(0.0), &mut c.matrix_mut(n, n)?)?;
    let has_tf32 = info.tensor_cores && Vendor::of(info) == Some(Vendor::Nvidia);
    let got = q.download(&c)?.wait()?;
    let is_right = got == diagonal(2048.0) || (!has_tf32 && got == diagonal(2048.5));
    ensure!(is_right, "the product starts with {:?}", &got[..2]);
    // The request ends with its call.
    blas::gemm_mixed(&q, op, op, 2.0, &a, &one, 0.0, &mut c.matrix_mut(n, n)?)?;
    ensure!(q.download(&c)?.wait()? == diagonal(2048.5), "the next product lost bits too");
    Ok(())
}

fn gemm_of_bytes_is_exact(target: &Target) -> Checked {
    let cases = [products::<i8, i32, i32>, products::<i8, i32, f32>, products::<i8, f32, f32>];
    all(cases.map(|case| Rig::run(target, case)))?;
    // This is the one kind of call that goes to a GPU's library unchanged.
    let (q, order) = (target.queue()?, 32);
    let (a, mut c) = (q.filled(order * order, -128_i8)?, q.filled(order * order, 7_i32)?);
    let a = a.matrix(order, order)?;
    blas::gemm_mixed(&q, Op::Trans, Op::NoTrans, 1, &a, &a, 0, &mut c.matrix_mut(order, order)?)?;
    let got = q.download(&c)?.wait()?;
    ensure!(got.iter().all(|&sum| sum == 32 << 14), "32 squares of -128 gave {got:?}");
    let mut c = q.filled(order * order, f32::NAN)?;
    let mut into = c.matrix_mut(order, order)?;
    blas::gemm_mixed(&q, Op::Trans, Op::NoTrans, 1.0_f32, &a, &a, 0.0, &mut into)?;
    let got = q.download(&c)?.wait()?;
    ensure!(got.iter().all(|&sum| sum == 524_288.0), "over NaN, they gave {got:?}");
    Ok(())
}

fn gemm_bias_is_exact(target: &Target) -> Checked {
    fn of<A: Narrow + Byte, B: Narrow + Byte>(rig: &mut Rig<f32>) -> Checked {
        let what = format!("for {}, [m, n, k]", std::any::type_name::<(A, B)>());
        rig.sweep(&what, sizes(48, &LARGE.repeat(2)), |rig, [m, n, k]| {
            let (op_a, op_b) = (rig.pick("op_a", &OPS), rig.pick("op_b", &OPS));
            // The largest `alpha` makes the result saturate.
            let alpha = Factor::<f32>::new(rig, "alpha", &[1.0, 0.5, -0.25, 1048576.0])?;
            let beta = Factor::<f32>::new(rig, "beta", &[0.0, 1.0, 1.5])?;
            let (a, b) = (
                Grid::<A>::new(rig, "a", op_a, [m, k, 1])?,
                Grid::<B>::new(rig, "b", op_b, [k, n, 1])?,
            );
            let [of_a, of_b] = [A::RANGE, B::RANGE].map(|range| f64::from(rig.rng.i32(range)));
            let [rows, cols] = rig.pick("sizes of c_offset", &[[1, 1], [m, 1], [1, n], [m, n]]);
            let offset = Grid::<i32>::new(rig, "c_offset", Op::NoTrans, [rows, cols, 1])?;
            let (mut c, q) = (Grid::<i32>::new(rig, "c", Op::NoTrans, [m, n, 1])?, &rig.q);
            let (left, right, (less_a, less_b)) =
                (a.matrix()?, b.matrix()?, (A::rounded(of_a), B::rounded(of_b)));
            blas::gemm_bias(
                q,
                op_a,
                op_b,
                alpha.arg(),
                &left,
                less_a,
                &right,
                less_b,
                beta.arg(),
                &mut c.matrix_mut()?,
                &offset.matrix()?,
            )?;
            c.holds(q, |_, i, j| {
                let product: f64 =
                    (0..k).map(|l| (a.at(0, i, l) - of_a) * (b.at(0, l, j) - of_b)).sum();
                alpha.0 * product + beta.0 * c.at(0, i, j) + offset.at(0, i % rows, j % cols)
            })
        })
    }
    all([of::<i8, i8>, of::<i8, u8>, of::<u8, i8>, of::<u8, u8>].map(|case| Rig::run(target, case)))
}

/// A sum that is kept in `f16` can never be 2049, or pass 65504, so these results show the
/// precision of the sums. The old output must not be read.
fn factors_of_f32_make_the_sums_f32(target: &Target) -> Checked {
    let (q, n) = (target.queue()?, Op::NoTrans);
    let (x, y) = (
        q.upload(&[2048.0, 1.0].map(f16::from_f32))?,
        q.upload(&[1.0, 1.0, 64.0, 64.0].map(f16::from_f32))?,
    );
    let (x, y, mut wide, mut narrow) =
        (x.matrix(1, 2)?, y.matrix(2, 2)?, q.filled(2, f32::NAN)?, q.filled(2, f16::NAN)?);
    blas::gemm_mixed(&q, n, n, 1.0_f32, &x, &y, 0.0, &mut wide.matrix_mut(1, 2)?)?;
    blas::gemm_mixed(&q, n, n, 0.125_f32, &x, &y, 0.0, &mut narrow.matrix_mut(1, 2)?)?;
    let (wide, narrow) = (q.download(&wide)?.wait()?, q.download(&narrow)?.wait()?);
    let is_right = wide == [2049.0, 131_136.0] && narrow == [256.0, 16384.0].map(f16::from_f32);
    ensure!(is_right, "the products are {wide:?} and {narrow:?}");
    Ok(())
}
