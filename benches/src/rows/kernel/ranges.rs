//! Kernels over plain ranges, as one would first write them: a sum, and own elements of awkward shapes.

use std::fmt::Debug;
use std::rc::Rc;

use anyhow::Result;
use enq::prelude::*;
use enq::{Element, Layout};
use enq_programs::bench::MICROS;

use super::memory::against_copy;
use super::{pick, sample, unwritten};
use crate::contender::{Output, on_array};
use crate::harness::{Contender, Contest};
use crate::rows::{Bench, COPY, Row};
use crate::{check, random};

#[rustfmt::skip]
pub(crate) fn rows() -> Vec<Row> {
    vec![
        Row::cuda("kernel/reduction", MICROS, COPY, reduction),
        Row::cuda("kernel/row-major", MICROS, COPY, |bench| floats(bench, Shape([4096, 8192, 1], Layout::RowMajor))),
        Row::cuda("kernel/narrow", MICROS, COPY, |bench| floats(bench, Shape([3, 3, 4 << 20], Layout::ColMajor))),
        Row::cuda("kernel/2d-u8", MICROS, COPY, bytes),
        Row::cuda("kernel/struct-elements", MICROS, COPY, structs),
    ]
}

#[kernel]
fn add_up(x: &f32, total: Reducer<f32, Sum>) {
    total.combine(*x);
}

#[kernel]
fn scale(x: &f32, y: &mut f32) {
    *y = FACTOR * x;
}

#[kernel]
fn brighten(x: &u8, y: &mut u8) {
    *y = (*x).saturating_add(40);
}

#[kernel]
fn transpose(x: &[[f32; 4]; 4], y: &mut [[f32; 4]; 4]) {
    for row in 0..4 {
        for col in 0..4 {
            y[row][col] = x[col][row];
        }
    }
}

pub(crate) const FACTOR: f32 = 0.37;

/// The rows, the columns and the batch of dense matrices.
#[derive(Clone, Copy)]
pub(crate) struct Shape(pub(crate) [usize; 3], pub(crate) Layout);

impl Shape {
    pub(crate) fn count(self) -> usize {
        self.0.iter().product()
    }

    fn matrix(self) -> MatrixShape {
        let Self([rows, cols, batch], layout) = self;
        MatrixShape::new(rows, cols, layout).with_batch(batch, rows * cols)
    }
}

/// Positive numbers, so that a term that is lost shows in their sum.
pub(crate) fn terms(len: usize) -> Rc<[f32]> {
    random::f32s("x", len).iter().map(|x| x.abs()).collect()
}

pub(crate) fn summing(
    q: &Queue,
    x: &[f32],
) -> Result<impl Contender<Output = Output<f32>> + use<>> {
    let x = q.upload(x)?;
    on_array(q, &unwritten(1, f32::NAN), move |q, total| Ok(q.launch(x.len(), add_up(&x, total))?))
}

pub(crate) fn check_sum(x: &[f32]) -> impl Fn(&Output<f32>) -> Result<()> + use<> {
    let want = x.iter().copied().map(f64::from).sum::<f64>();
    move |got| check::close(&[f64::from(got.array[0]) / want], &[1.0], 1e-6)
}

pub(crate) fn scaling(
    q: &Queue,
    shape: Shape,
    x: &[f32],
) -> Result<impl Contender<Output = Output<f32>> + use<>> {
    let (unwritten, x, matrix) = (unwritten(x.len(), f32::NAN), q.upload(x)?, shape.matrix());
    on_array(q, &unwritten, move |q, y| {
        Ok(q.launch(shape.0, scale(&x.matrix_with(matrix)?, &mut y.matrix_with_mut(matrix)?))?)
    })
}

/// Checks that a sample of the output is `map` of `x`.
pub(crate) fn check_map<T: Element + PartialEq + Debug>(
    x: &[T],
    map: fn(T) -> T,
) -> impl Fn(&Output<T>) -> Result<()> + use<T> {
    let at = sample(x.len(), 1 << 16);
    let want: Vec<_> = at.iter().map(|&i| map(x[i])).collect();
    move |got| check::equal(&pick(&got.array, &at), &want)
}

fn reduction(bench: &Bench) -> Result<Contest> {
    let x = terms(1 << 27);
    against_copy((summing(&bench.queue()?, &x)?, check_sum(&x)), &bench.stream()?, x.len())
}

fn floats(bench: &Bench, shape: Shape) -> Result<Contest> {
    let x = random::f32s("x", shape.count());
    let enq = (scaling(&bench.queue()?, shape, &x)?, check_map(&x, |x| FACTOR * x));
    against_copy(enq, &bench.stream()?, 2 * x.len())
}

fn bytes(bench: &Bench) -> Result<Contest> {
    const RANGE: [usize; 2] = [16_384, 8192];
    let (q, words) = (bench.queue()?, random::u32s("x", RANGE[0] * RANGE[1] / 4));
    let values = &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let x = q.upload(values)?;
    let enq =
        on_array(&q, &unwritten(x.len(), 0), move |q, y| Ok(q.launch(RANGE, brighten(&x, y))?))?;
    against_copy(
        (enq, check_map(values, |x| x.saturating_add(40))),
        &bench.stream()?,
        2 * words.len(),
    )
}

fn structs(bench: &Bench) -> Result<Contest> {
    let (q, numbers) = (bench.queue()?, random::f32s("x", 16 << 21));
    let (values, _) = numbers.as_chunks::<4>().0.as_chunks::<4>();
    let (x, unwritten) = (q.upload(values)?, unwritten(values.len(), [[f32::NAN; 4]; 4]));
    let enq = on_array(&q, &unwritten, move |q, y| Ok(q.launch(x.len(), transpose(&x, y))?))?;
    let check = check_map(values, |x| [0, 1, 2, 3].map(|col| x.map(|row| row[col])));
    against_copy((enq, check), &bench.stream()?, 2 * numbers.len())
}
