//! Refusals, providers and paths.

use enq_conformance::operators::{Checked, check_fuses, ensure, scale_and_shift};
use enq_conformance::{Target, skip};
use enq_core::prelude::*;
use enq_core::{BackendId, ErrorKind};
use enq_kernel::prelude::*;

use super::number::{Floating, download, pass, same, upload};
use super::reference;
use crate::{
    self as eltwise, Alg, Binary, Eltwise, PostOp, Provider, Tensor, TensorLayout, TensorMut, bf16,
    f16,
};

/// Fails unless `result` is an error that has these words.
fn refused(result: enq_core::Result<()>, words: &str) -> Checked {
    let text = result.map_or_else(|error| error.to_string(), |()| "no error".into());
    ensure!(text.contains(words), "a call should be refused with {words:?}, but gave: {text}");
    Ok(())
}

pub(super) fn bad_arguments(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, mut y, mut bytes) = (q.filled(6, 1.0_f32)?, q.filled(6, 5.0_f32)?, q.zeros::<i8>(6)?);
    for (function, words) in [
        (Alg::Clip.with(1.0, 0.0), "clip needs α ≤ β"),
        (Alg::ClipV2.with(f64::NAN, 0.0), "α ≤ β"),
        (Alg::ReluDst.with(-1.0, 0.0), "α ≥ 0"),
        (Alg::EluDst.with(-1.0, 0.0), "α ≥ 0"),
        (Alg::SoftRelu.with(1e-60, 0.0), "not 0"),
        (Alg::Linear.with(1e60, 0.0), "finite"),
    ] {
        refused(eltwise::forward(&q, function, &x, &mut y), words)?;
        refused(eltwise::backward_in_place(&q, function, &x, &mut y), words)?;
        let then = [PostOp::eltwise(function)];
        refused(
            eltwise::forward_in_place(&q, Eltwise::new(Alg::Exp).post_ops(&then), &mut y),
            words,
        )?;
    }
    let (short, exp) = (x.slice(..5)?, Eltwise::new(Alg::Exp));
    let (add, abs) = (PostOp::binary(Binary::Add, &x), PostOp::eltwise(Alg::Abs));
    refused(eltwise::forward(&q, exp, &short, &mut y), "are [5], and must be the output's, [6]")?;
    refused(eltwise::forward(&q, exp, &x.matrix(2, 3)?, &mut y), "[2, 3]")?;
    refused(eltwise::backward(&q, exp, &x, &short, &mut y), "diff_dst")?;
    refused(eltwise::backward(&q, Alg::Round, &x, &x, &mut y), "no backward pass")?;
    refused(eltwise::backward(&q, exp.post_ops(&[abs]), &x, &x, &mut y), "at most 0")?;
    refused(eltwise::forward_in_place(&q, exp.post_ops(&[abs; 17]), &mut y), "at most 16")?;
    refused(eltwise::forward_in_place(&q, exp.post_ops(&[add; 7]), &mut y), "at most 6")?;
    let then = [abs, PostOp::binary(Binary::Add, &short)];
    refused(
        eltwise::forward_in_place(&q, exp.post_ops(&then), &mut y),
        "number 1 has the dimensions [5]",
    )?;
    refused(eltwise::forward_in_place(&q, exp, &mut bytes), "integers")?;
    refused(eltwise::backward_in_place(&q, Alg::Relu, &q.zeros(6)?, &mut bytes), "integers")?;

    refused(Tensor::new(&short, &TensorLayout::row_major(&[2, 3])?).map(drop), "needs 6")?;
    refused(
        TensorMut::new(&mut y, &TensorLayout::strided(&[2, 3], &[2, 1])?).map(drop),
        "only be read",
    )?;
    let (twos, threes) =
        (TensorLayout::from_tag(&[6], "A2a")?, TensorLayout::from_tag(&[6], "A3a")?);
    refused(
        eltwise::forward(&q, exp, &Tensor::new(&x, &twos)?, &mut TensorMut::new(&mut y, &threes)?),
        "same blocks",
    )?;
    if target.device().backend() != BackendId::CUDA {
        refused(
            eltwise::forward(&q, exp.provider(Provider::Cudnn), &x, &mut y),
            "needs a CUDA device",
        )?;
    }
    same("after the refusals", &download(&q, &y)?, &[5.0; 6])
}

#[kernel]
fn negate(x: &mut f32) {
    *x = -*x;
}

pub(super) fn empty_calls(target: &Target) -> Checked {
    let q = Queue::with_options(target.device(), target.options().eager_capture(true))?;
    let (mut count, add_one) = (q.zeros::<f32>(1)?, Alg::Linear.with(1.0, 1.0));
    let layout = TensorLayout::from_tag(&[2, 0, 3], "aBx16b")?;
    let mut round = |q: &Queue| -> Checked<enq_core::Download<f32>> {
        let (mut x, other) = (q.zeros::<f32>(0)?, q.zeros::<f32>(0)?);
        eltwise::forward_in_place(q, add_one, &mut x)?;
        eltwise::backward_in_place(q, Alg::Tanh, &other, &mut x)?;
        let then = [PostOp::binary(Binary::Add, &count)];
        let fused = Eltwise::new(Alg::Exp).post_ops(&then);
        eltwise::forward_in_place(q, fused, &mut TensorMut::new(&mut x, &layout)?)?;
        if q.device().info().launch_limits.is_some() {
            q.launch(0, negate(&mut x))?;
        }
        eltwise::forward_in_place(q, add_one, &mut count)?;
        Ok(q.download(&x)?)
    };
    for in_a_batch in [false, true, true, true, true, true] {
        let got = if in_a_batch { q.batch(&mut round)? } else { round(&q)? }.wait()?;
        ensure!(got.is_empty(), "an empty buffer came back as {got:?}");
    }
    same("the calls between the empty ones", &download(&q, &count)?, &[6.0])
}

/// Whether the device has cuDNN.
fn has_cudnn(target: &Target) -> Checked<bool> {
    if target.device().backend() != BackendId::CUDA {
        return Ok(false);
    }
    let (q, relu) = (target.queue()?, Eltwise::new(Alg::Relu).provider(Provider::Cudnn));
    match eltwise::forward_in_place(&q, relu, &mut q.zeros::<f32>(1)?) {
        Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => Ok(false),
        other => Ok(other.map(|()| true)?),
    }
}

pub(super) fn cudnn(target: &Target) -> Checked {
    if !has_cudnn(target)? {
        return Err(skip("it needs a CUDA device and cuDNN 9"));
    }
    let q = target.queue()?;
    cudnn_of::<f64>(&q)?;
    cudnn_of::<f32>(&q)?;
    cudnn_of::<f16>(&q)?;
    cudnn_of::<bf16>(&q)?;
    let (x, mut y) = (q.zeros::<f32>(6)?, q.zeros::<f32>(6)?);
    let on_cudnn = |alg: Alg| Eltwise::new(alg).provider(Provider::Cudnn);
    refused(eltwise::forward(&q, on_cudnn(Alg::Mish), &x, &mut y), "Provider::Enq")?;
    refused(eltwise::backward(&q, on_cudnn(Alg::Tanh), &x, &x, &mut y), "tanh_dst")?;
    refused(eltwise::forward_in_place(&q, on_cudnn(Alg::Relu), &mut y.step_by_mut(2)?), "no gaps")
}

fn cudnn_of<T: Floating>(q: &Queue) -> Checked {
    let values: Vec<_> = (0..1001).map(|i| f64::from(i % 255 - 127) / 128.0).collect();
    let (x, dy) = (upload::<T>(q, &values)?, q.filled(values.len(), T::of(-2.0))?);
    let forward =
        [Alg::Relu.into(), Alg::Elu.with(0.5, 0.0), Alg::Tanh.into(), Alg::Logistic.into()];
    let backward = [Alg::Relu, Alg::ReluDst, Alg::TanhDst, Alg::LogisticDst]
        .map(|alg| (alg.into(), Some(&dy)));
    for (function, gradient) in forward.map(|function| (function, None)).into_iter().chain(backward)
    {
        let (op, what) = (
            Eltwise::new(function).provider(Provider::Cudnn),
            format!("{function:?} in {}", T::FORMAT.name),
        );
        let got = pass(q, op, &x, gradient)?;
        for (&s, &got) in values.iter().zip(&got) {
            let want = gradient.map_or_else(
                || reference::value(function, s),
                |_| -2.0 * reference::slope(function, s),
            );
            let error = T::FORMAT.distance(got, want) / T::FORMAT.ulp(want.abs().max(1.0));
            ensure!(
                error <= 2.0,
                "{what}, backward: {}, is {got} at {s}, not {want}",
                gradient.is_some()
            );
        }
        let mut own = q.zeros::<T>(values.len())?;
        q.copy(gradient.unwrap_or(&x), &mut own)?;
        match gradient {
            None => eltwise::forward_in_place(q, op, &mut own)?,
            Some(_) => eltwise::backward_in_place(q, op, &x, &mut own)?,
        }
        same(what + ", in place", &download(q, &own)?, &got)?;
    }
    Ok(())
}

/// Each round has other parameters, which a batch that replays must not miss.
pub(super) fn same_bits_on_every_path(target: &Target) -> Checked {
    let provider = if has_cudnn(target)? { Provider::Cudnn } else { Provider::Enq };
    let values: Vec<_> = (0..5 * 16 * 41).map(|i| f64::from(i).sin() * 3.0).collect();
    let (blocked, plain) =
        (TensorLayout::from_tag(&[5, 11, 41], "aBx16b")?, TensorLayout::row_major(&[1, 11, 1])?);
    let run = |q: &Queue, batched: bool| -> Checked<Vec<f64>> {
        let (x, mut y, mut dx) =
            (upload::<f32>(q, &values)?, q.zeros::<f32>(values.len())?, upload::<f32>(q, &values)?);
        for round in 0..12 {
            let mut chain = |q: &Queue| -> Checked {
                let (bias, swish) =
                    (Tensor::new(&x, &plain)?, Alg::Swish.with(1.0 + f64::from(round), 0.0));
                let then = [PostOp::binary(Binary::Add, &bias), PostOp::eltwise(swish)];
                let fused = Eltwise::new(Alg::GeluErf).post_ops(&then);
                eltwise::forward(
                    q,
                    fused,
                    &Tensor::new(&dx, &blocked)?,
                    &mut TensorMut::new(&mut y, &blocked)?,
                )?;
                eltwise::forward_in_place(q, Eltwise::new(Alg::Tanh).provider(provider), &mut y)?;
                Ok(eltwise::backward_in_place(q, swish, &y, &mut dx)?)
            };
            if batched { q.batch(chain)? } else { chain(q)? }
        }
        Ok([download(q, &y)?, download(q, &dx)?].concat())
    };
    let first = run(&target.queue()?, false)?;
    ensure!(first.iter().all(|value| value.is_finite()), "the chain gives {first:?}");
    for (path, q) in target.queue_on_each_path()? {
        same(path, &run(&q, false)?, &first)?;
        same(format!("{path}, in batches"), &run(&q, true)?, &first)?;
    }
    Ok(())
}

pub(super) fn fusion(target: &Target) -> Checked {
    // The eight commands make one kernel.
    check_fuses(target, 7, |q, factor, [x, y, number]| {
        let alpha = f64::from(factor);
        eltwise::forward(q, Alg::Swish.with(alpha, 0.0), x, y)?;
        scale_and_shift(q, factor, -0.25, y)?;
        eltwise::forward_in_place(q, Alg::Tanh, x)?;
        let then = [
            PostOp::binary(Binary::Mul, &*number),
            PostOp::eltwise(Alg::Linear.with(alpha, 1.0)),
            PostOp::binary(Binary::Add, &*x),
        ];
        eltwise::forward_in_place(q, Eltwise::new(Alg::Elu.with(alpha, 0.0)).post_ops(&then), y)?;
        eltwise::backward_in_place(q, Alg::Relu.with(alpha, 0.0), x, y)?;
        scale_and_shift(q, 0.5, factor, y)?;
        eltwise::backward(q, Alg::GeluErf, y, y, x)?;
        scale_and_shift(q, factor, 1.0, x)
    })?;
    // Padded tensors have no own elements. Two kernels still fuse past a call on another buffer, and
    // two independent calls are patched too.
    check_fuses(target, 1, |q, factor, [x, y, number]| {
        let layout = TensorLayout::from_tag(&[3, x.len() / 4], "Ab4a")?;
        let function = Alg::Elu.with(factor.into(), 0.0);
        scale_and_shift(q, factor, 1.0, number)?;
        eltwise::forward_in_place(q, function, &mut TensorMut::new(x, &layout)?)?;
        eltwise::forward_in_place(q, function, &mut TensorMut::new(y, &layout)?)?;
        scale_and_shift(q, 0.5, factor, number)
    })
}
