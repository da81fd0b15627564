//! enq's side of the elementwise functions and of batch normalization.

use anyhow::Result;
use enq::dnn::bnorm::{Backward, FloatData, Forward};
use enq::eltwise::{self, Alg, Binary, Eltwise, Function, PostOp, Scalar, TensorMut, bf16, f16};

use super::arguments::{Arguments, Outcome};
use super::routines::Entry;

const EPSILON: f32 = 1e-5;

pub(super) fn entry(name: &str, element: &str) -> Option<Entry> {
    match element {
        "f32" => elementwise::<f32>(name).or(bnorm::<f32>(name)),
        "f16" => elementwise::<f16>(name).or(bnorm::<f16>(name)),
        "bf16" => elementwise::<bf16>(name).or(bnorm::<bf16>(name)),
        "f64" => elementwise::<f64>(name),
        "i8" => elementwise::<i8>(name),
        "u8" => elementwise::<u8>(name),
        "i32" => elementwise::<i32>(name),
        _ => None,
    }
}

fn elementwise<T: Scalar>(name: &str) -> Option<Entry> {
    Some(match name.strip_prefix("eltwise/")? {
        "forward" => |a| forward::<T>(a, false),
        "forward_in_place" => |a| forward::<T>(a, true),
        "backward" => |a| {
            eltwise::backward::<T>(a.q, function(a)?, &a.tensor()?, &a.tensor()?, &mut a.tensor()?)?
                .finish(a)
        },
        "backward_in_place" => |a| {
            eltwise::backward_in_place::<T>(a.q, function(a)?, &a.tensor()?, &mut a.tensor()?)?
                .finish(a)
        },
        _ => return None,
    })
}

fn function(a: &mut Arguments) -> Result<Function> {
    let alg: Alg = a.plain::<String>()?.parse()?;
    Ok(if alg == Alg::Pow { alg.with(1.0, 1.5) } else { alg.into() })
}

/// The operand of a post-op has the output's type, or is `f32`.
enum Operand<'a, T: Scalar> {
    Same(TensorMut<'a, T>),
    Single(TensorMut<'a, f32>),
}

fn forward<T: Scalar>(a: &mut Arguments, is_in_place: bool) -> Result<()> {
    let function = function(a)?;
    let src = if is_in_place { None } else { Some(a.tensor::<T>()?) };
    let (mut dst, mut operands) = (a.tensor::<T>()?, Vec::new());
    for _ in 0..a.plain::<usize>()? {
        let (op, is_single) = (a.plain::<Binary>()?, a.plain::<String>()? == "f32");
        let operand =
            if is_single { Operand::Single(a.tensor()?) } else { Operand::<T>::Same(a.tensor()?) };
        operands.push((op, operand));
    }
    let post_ops = operands.iter().map(|(op, operand)| match operand {
        Operand::Same(operand) => PostOp::binary(*op, operand),
        Operand::Single(operand) => PostOp::binary(*op, operand),
    });
    let post_ops: Vec<_> = post_ops.collect();
    let op = Eltwise::new(function).post_ops(&post_ops);
    match src {
        Some(src) => eltwise::forward(a.q, op, &src, &mut dst)?,
        None => eltwise::forward_in_place(a.q, op, &mut dst)?,
    }
    a.stop()
}

fn bnorm<T: FloatData>(name: &str) -> Option<Entry> {
    Some(match name.strip_prefix("bnorm/")? {
        "training" => |a| normalize::<T>(a, true),
        "inference" => |a| normalize::<T>(a, false),
        "backward" => |a| {
            let ((layout, x), dy, mut dx) = (a.laid_out::<T>()?, a.view()?, a.view()?);
            Backward::new(&layout, EPSILON, &a.view()?, &a.view()?)
                .scale(&a.view()?)
                .scale_gradient(&mut a.view()?)
                .shift_gradient(&mut a.view()?)
                .run(a.q, &x, &dy, &mut dx)?
                .finish(a)
        },
        _ => return None,
    })
}

fn normalize<T: FloatData>(a: &mut Arguments, is_training: bool) -> Result<()> {
    let (has_relu, (layout, x), mut y) = (a.plain()?, a.laid_out::<T>()?, a.view()?);
    let (mut mean, mut variance, scale, shift) = (a.view()?, a.view()?, a.view()?, a.view()?);
    let pass = match is_training {
        true => Forward::training(&layout, EPSILON, &mut mean, &mut variance),
        false => Forward::inference(&layout, EPSILON, &mean, &variance),
    };
    let pass = pass.scale(&scale).shift(&shift);
    if has_relu { pass.relu() } else { pass }.run(a.q, &x, &mut y)?.finish(a)
}
