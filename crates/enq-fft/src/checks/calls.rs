//! The kinds of argument, refusals, paths and batches.

use enq_conformance::Target;
use enq_conformance::operators::{Checked, OutputCall, check_outputs, ensure, refused};
use enq_core::prelude::*;
use enq_core::{MatrixShape, Path, op};
use num_complex::{Complex32, Complex64};

use super::queue;
use super::reference::transform;
use crate::problem::Kind;
use crate::{Fft, Norm, Tensor, TensorLayout, TensorMut};

fn noise(len: usize) -> Vec<Complex64> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| Complex64::new(rng.f64() - 0.5, rng.f64() - 0.5)).collect()
}

fn holds(q: &Queue, what: &str, got: &Buffer<Complex64>, want: &[Complex64]) -> Checked {
    let got = q.download(got)?.wait()?;
    let is_close = got.iter().zip(want).all(|(got, want)| (got - want).norm() < 1e-11);
    ensure!(is_close && got.len() == want.len(), "{what} gave {got:?}, not {want:?}");
    Ok(())
}

pub(super) fn vectors_and_matrices(target: &Target) -> Checked {
    let (q, values) = (queue(target)?, noise(24));
    let (x, mut y) = (q.upload(&values)?, q.zeros(24)?);
    let forward =
        |shape: &[usize], axes: &[usize], x: &[_]| transform(Kind::Forward, shape, axes, x);

    let backwards = Vec::from_iter(values.iter().rev().copied());
    Fft::last(1).forward(&q, &x.step_by(1)?.into_reversed(), &mut y)?;
    holds(&q, "a reversed input", &y, &forward(&[24], &[0], &backwards))?;
    Fft::last(1).forward(&q, &x, &mut y.step_by_mut(1)?.into_reversed())?;
    holds(
        &q,
        "a reversed output",
        &y,
        &Vec::from_iter(forward(&[24], &[0], &values).into_iter().rev()),
    )?;

    Fft::along(&[0]).forward(&q, &x.matrix(4, 6)?, &mut y.matrix_mut(4, 6)?)?;
    holds(&q, "the columns of a matrix", &y, &forward(&[6, 4], &[1], &values))?;
    let batch = MatrixShape::row_major(3, 4).with_batch(2, 12);
    Fft::last(2).forward(&q, &x.matrix_with(batch)?, &mut y.matrix_with_mut(batch)?)?;
    holds(&q, "a batch of matrices", &y, &forward(&[2, 3, 4], &[1, 2], &values))
}

pub(super) fn bad_arguments(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, mut y) = (q.zeros::<Complex32>(32)?, q.zeros::<Complex32>(32)?);
    let (mut real, line) = (q.zeros::<f32>(32)?, Fft::last(1));
    let blocked = TensorLayout::from_tag(&[2, 16], "aB16b")?;
    let four = TensorLayout::row_major(&[2; 4])?;
    refused! { q:
        Fft::last(0).forward(&q, &x, &mut y) => "axes", "1 to 3";
        Fft::along(&[0, 1, 2, 3]).forward_in_place(&q, &mut TensorMut::new(&mut y, &four)?) => "axes", "there are 4";
        Fft::last(2).inverse(&q, &x, &mut y) => "axes", "only 1";
        Fft::along(&[1]).forward(&q, &x, &mut y) => "axes", "less than 1";
        Fft::along(&[1, 1]).forward_in_place(&q, &mut y.matrix_mut(4, 8)?) => "axes", "distinct";
        line.forward(&q, &x.slice(..31)?, &mut y) => "y", "must be [31]";
        line.forward(&q, &x.matrix(4, 8)?, &mut y) => "y", "must be [4, 8]";
        line.forward_real(&q, &real, &mut y) => "y", "must be [17]";
        line.inverse_real(&q, &x, &mut real) => "x", "must be [17]";
        line.forward_real_in_place(&q, 32, &mut y) => "x", "must have 17";
        line.forward_real_in_place(&q, usize::MAX, &mut y) => "x", "must have";
        line.inverse_real_in_place(&q, 14, &mut y.matrix_mut(4, 8)?) => "x", "must be 1";
        line.forward(&q, &Tensor::new(&x, &blocked)?, &mut y) => "x", "blocked";
        line.forward_in_place(&q, &mut real.slice_mut(1..5)?.into_cast::<Complex32>()?) => "x", "multiple";
    }
    let before = q.stats().commands;
    line.forward(&q, &x.slice(..0)?, &mut y.slice_mut(..0)?)?;
    line.inverse_real(&q, &x.slice(..0)?, &mut real.slice_mut(..0)?)?;
    line.forward_in_place(&q, &mut y.slice_mut(..0)?.into_matrix(0, 8)?)?;
    ensure!(q.stats().commands == before, "an empty transform has enqueued a command");
    Ok(())
}

/// The chain has a scale, a staged copy, a work area and two plans that are independent.
pub(super) fn same_bits_on_every_path(target: &Target) -> Checked {
    queue(target)?;
    let (values, whole, half) =
        (noise(4 * 131), TensorLayout::row_major(&[4, 131])?, TensorLayout::row_major(&[4, 66])?);
    let got = op::check_same_bits(target.device(), &values, |q, x| {
        let (fft, mut spectrum) = (Fft::last(2).norm(Norm::Ortho), q.zeros::<Complex64>(4 * 66)?);
        fft.forward_in_place(q, &mut TensorMut::new(x, &whole)?)?;
        let mut parts = x.cast_mut::<f64>()?;
        fft.forward_real(
            q,
            &Tensor::new(&parts, &whole)?,
            &mut TensorMut::new(&mut spectrum, &half)?,
        )?;
        fft.inverse_real(
            q,
            &Tensor::new(&spectrum, &half)?,
            &mut TensorMut::new(&mut parts, &whole)?,
        )?;
        Ok(fft.inverse_in_place(q, &mut TensorMut::new(x, &whole)?)?)
    })?;
    ensure!(
        got.iter().zip(values).all(|(got, want)| (got - want).norm() < 1e-12),
        "it did not return"
    );
    Ok(())
}

/// A stream keeps 64 plans, so the graph's would be gone if it did not hold them.
pub(super) fn graphs_keep_plans(target: &Target) -> Checked {
    queue(target)?;
    if !target.device().info().native_commands {
        return Err(enq_conformance::skip("the device has no native commands"));
    }
    let q = target.queue_with_options(target.options().path(Path::Native).eager_capture(true))?;
    let values = noise(262);
    let (x, mut y, mut other) = (q.upload(&values)?, q.zeros(262)?, q.zeros::<Complex32>(200)?);
    let (fft, want) = (Fft::last(1), transform(Kind::Forward, &[262], &[0], &values));
    for round in 0..4 {
        q.fill(&mut y, Complex64::ZERO)?;
        q.batch(|q| {
            fft.forward(q, &x, &mut y)?;
            fft.inverse_in_place(q, &mut y)?;
            Ok(fft.forward_in_place(q, &mut y)?)
        })?;
        holds(&q, "a batch", &y, &want)?;
        // Each of these batches has a plan of its own on the stream that captures.
        for count in (1..=70).filter(|_| round == 1) {
            let layout = TensorLayout::row_major(&[count, 2])?;
            q.batch(|q| Ok(fft.inverse_in_place(q, &mut TensorMut::new(&mut other, &layout)?)?))?;
        }
    }
    let report = q.batch_report();
    ensure!(report.hits > 0 || !q.device().info().graphs, "the batch was no graph: {report}");
    Ok(())
}

pub(super) fn outputs(target: &Target) -> Checked {
    const CALLS: &[OutputCall] = &[
        (
            "forward",
            |q, x, y| Fft::last(1).forward(q, &x.cast::<Complex32>()?, &mut y.cast_mut()?),
            Some(&[4.0, 1.0, 4.0, -1.0]),
        ),
        (
            "inverse",
            |q, x, y| Fft::last(1).inverse(q, &x.cast::<Complex32>()?, &mut y.cast_mut()?),
            Some(&[2.0, 0.5, 2.0, -0.5]),
        ),
        (
            "in place",
            |q, _, y| Fft::last(1).forward_in_place(q, &mut y.cast_mut::<Complex32>()?),
            None,
        ),
        (
            "a tensor with gaps",
            |q, x, y| {
                let mut y = TensorMut::new(y, &TensorLayout::strided(&[2], &[3])?)?;
                Fft::last(1).inverse_real(q, &x.cast::<Complex32>()?, &mut y)
            },
            None,
        ),
    ];
    queue(target)?;
    check_outputs(target, CALLS)
}
