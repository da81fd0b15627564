//! Products of narrow types, as faer's products of wider copies: `f32` for 16-bit floats, and
//! `f64`, which is exact, for integers.

use enq_core::Result;
use enq_kit::host::fallible;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::matrix::{Field, Item, Matrix};
use super::products::multiply;
use crate::Numeric;
use crate::formulas::scaled_sum;
use enq_kit::ElementType;

pub(super) fn gemm(item: &Item) -> Result<()> {
    match item.types() {
        [ElementType::F16, ..] => of_floats::<f16>(item),
        [ElementType::Bf16, ..] => of_floats::<bf16>(item),
        _ => of_integers(item),
    }
}

fn of_floats<H: Numeric>(item: &Item) -> Result<()>
where
    [H]: HalfFloatSliceExt,
{
    let widened = |x| Wide::new(x, <[H]>::convert_to_f32_slice);
    let (mut a, mut b) = (widened(item.a::<H>())?, widened(item.b())?);
    let (alpha, beta) = (item.alpha::<f32>(), item.beta());
    if item.types()[2] == ElementType::F32 {
        return multiply(alpha, a.matrix(), b.matrix(), beta, item.c());
    }
    let mut sums = widened(item.c())?;
    multiply(alpha, a.matrix(), b.matrix(), beta, sums.matrix())?;
    let c = item.c::<H>().t_if(sums.row_major);
    let mut narrow = fallible::zeros::<H>(c.rows)?;
    for (col, sums) in sums.values.chunks(c.rows).enumerate() {
        narrow.convert_from_f32_slice(sums);
        narrow.iter().enumerate().for_each(|(row, &value)| c.at(row, col).set(value));
    }
    Ok(())
}

fn of_integers(item: &Item) -> Result<()> {
    fn less<B: Numeric + Into<f64>>(x: Matrix<'_, B>, offset: i32) -> Result<Wide<f64>> {
        Wide::new(x, |from, to| {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into() - f64::from(offset));
        })
    }
    let ([of_a, of_b, of_c, _], [from_a, from_b]) = (item.types(), item.offsets());
    let mut a = if of_a == ElementType::I8 {
        less(item.a::<i8>(), from_a)
    } else {
        less(item.a::<u8>(), from_a)
    }?;
    let mut b = if of_b == ElementType::I8 {
        less(item.b::<i8>(), from_b)
    } else {
        less(item.b::<u8>(), from_b)
    }?;
    let (a, b) = (a.matrix(), b.matrix());
    let mut sums = fallible::zeros(a.rows * b.cols)?;
    let sums = Matrix::over(&mut sums, [a.rows, b.cols]);
    multiply(1.0, a, b, 0.0, sums)?;

    let (alpha, beta, d) = (item.alpha::<f64>(), item.beta::<f64>(), item.d::<i32>());
    let result = |i, j, old: f64| {
        let offset = if d.is_absent() { 0 } else { d.at(i, j).get() };
        scaled_sum(alpha, sums.get(i, j), beta, old) + f64::from(offset)
    };
    let places = (0..sums.cols).flat_map(|j| (0..sums.rows).map(move |i| (i, j)));
    if of_c == ElementType::F32 {
        let c = item.c::<f32>();
        places.for_each(|(i, j)| c.at(i, j).update(|old| result(i, j, old.into()) as f32));
    } else {
        let c = item.c::<i32>();
        places.for_each(|(i, j)| {
            c.at(i, j).update(|old| result(i, j, old.into()).round_ties_even() as i32)
        });
    }
    Ok(())
}

/// A wider copy of a matrix, in its layout.
struct Wide<T> {
    values: Vec<T>,
    sizes: [usize; 2],
    row_major: bool,
}

impl<T: Field> Wide<T> {
    fn new<N: Numeric>(x: Matrix<'_, N>, widen: impl Fn(&[N], &mut [T])) -> Result<Self> {
        let stored = x.t_if(x.row_major);
        let (mut values, mut line) =
            (fallible::zeros(x.rows * x.cols)?, fallible::with_capacity(stored.rows)?);
        for (col, wide) in values.chunks_mut(stored.rows.max(1)).enumerate() {
            line.clear();
            line.extend(
                stored
                    .column(col)
                    .map_or(&[][..], |(_, cells)| cells)
                    .iter()
                    .map(|cell| cell.get()),
            );
            widen(&line, wide);
        }
        Ok(Self { values, sizes: [stored.rows, stored.cols], row_major: x.row_major })
    }

    fn matrix(&mut self) -> Matrix<'_, T> {
        Matrix::over(&mut self.values, self.sizes).t_if(self.row_major)
    }
}
