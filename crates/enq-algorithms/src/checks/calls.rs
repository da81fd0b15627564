//! Refusals, failed outputs, paths and batches.

use enq_conformance::Target;
use enq_conformance::operators::{
    Checked, OutputCall, check_fuses, check_outputs, ensure, refused, scale_and_shift, sized,
};
use enq_core::op::check_same_bits;
use enq_core::prelude::*;

use super::inputs::{need_kernels, start};
use crate::{self as algorithms, Order, Tensor, TensorLayout};

pub(super) fn bad_arguments(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, mut y, mut short) = (q.zeros::<f32>(6)?, q.zeros::<f32>(6)?, q.zeros::<f32>(5)?);
    let (mut indices, mut none, mut count) = (q.zeros::<u32>(5)?, q.zeros::<u32>(0)?, q.zeros(1)?);
    let (tensor, order) = (Tensor::new(&x, &TensorLayout::row_major(&[2, 3])?)?, Order::Ascending);
    let (flags, ints) = (q.zeros::<u8>(5)?, x.cast::<i32>()?);
    refused! { q:
        algorithms::sum(&q, &x, &mut y) => "result", "must have 1";
        algorithms::sum_axes(&q, &tensor, &[2], &mut y) => "axes", "0..2";
        algorithms::sum_axes(&q, &tensor, &[1, 1], &mut y) => "axes", "twice";
        algorithms::sum_axes(&q, &tensor, &[0], &mut y) => "out", "must have 3";
        algorithms::argmax_segments(&q, &ints, &indices, &mut count) => "offsets", "must have 2";
        algorithms::inclusive_sum(&q, &x, &mut short) => "out", "must have 6";
        algorithms::unique(&q, &x, &mut short, &mut count) => "out", "all 6";
        algorithms::select_flagged(&q, &flags, &x, &mut y, &mut count) => "flags", "must have 6";
        algorithms::histogram(&q, &x, 1.0..1.0, &mut indices) => "range", "below its end";
        algorithms::histogram(&q, &x, f32::NAN..1.0, &mut indices) => "range", "below its end";
        algorithms::histogram(&q, &x, f32::MIN..f32::MAX, &mut indices) => "range", "finite";
        algorithms::histogram(&q, &x, 0.0.., &mut indices) => "range", "no end";
        algorithms::histogram(&q, &x, 0.0..1.0, &mut none) => "counts", "1 to";
        algorithms::histogram_edges(&q, &x, &short, &mut indices) => "edges", "must have 6";
        algorithms::sort(&q, order, &x, &mut short) => "out", "must have 6";
        algorithms::sort_pairs_in_place(&q, order, &mut y, &mut indices) => "values", "must have 6";
        algorithms::argsort(&q, order, &x, &mut indices) => "indices", "must have 6";
        algorithms::gather(&q, &x, &indices, &mut y) => "out", "must have 5";
        algorithms::scatter(&q, &x, &indices, &mut y) => "indices", "must have 6";
    }
    Ok(())
}

pub(super) fn outputs(target: &Target) -> Checked {
    const CALLS: &[OutputCall] = &[
        ("a scan", |q, x, y| algorithms::inclusive_sum(q, x, y), Some(&[4.0, 4.0, 4.0, 5.0])),
        (
            "a sort",
            |q, x, y| algorithms::sort(q, Order::Ascending, x, y),
            Some(&[0.0, 0.0, 1.0, 4.0]),
        ),
        ("a sort in place", |q, _, y| algorithms::sort_in_place(q, Order::Ascending, y), None),
        ("unique", |q, x, y| algorithms::unique(q, x, y, &mut q.zeros(1)?), None),
    ];
    // The last needs a kernel.
    check_outputs(target, &CALLS[..CALLS.len() - usize::from(need_kernels(target).is_err())])
}

/// The sums of floats round, so any change of their order would show.
pub(super) fn same_bits(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    let len = sized(target, 40_000, 7000);
    let values: Vec<_> = (0..len).map(|_| rng.f32()).collect();
    let (x, layout) = (q.upload(&values)?, TensorLayout::row_major(&[len / 2, 2])?);
    q.wait()?;
    let got = check_same_bits(target.device(), &vec![0.0; len + 2], |q, out| {
        let (mut sums, mut running) = out.split_at_mut(2)?;
        algorithms::sum_axes(q, &Tensor::new(&x, &layout)?, &[0], &mut sums)?;
        Ok(algorithms::inclusive_sum(q, &x, &mut running)?)
    })?;
    let want: f64 = values.iter().map(|&x| f64::from(x)).sum();
    for sum in [got[0] + got[1], got[len + 1]] {
        ensure!((f64::from(sum) / want - 1.0).abs() < 2e-5, "a sum is {sum}, not {want}");
    }
    Ok(())
}

pub(super) fn fusion(target: &Target) -> Checked {
    need_kernels(target)?;
    check_fuses(target, 1, |q, factor, [x, _, total]| {
        scale_and_shift(q, factor, 0.5, x)?;
        algorithms::sum(q, x, total)
    })
}
