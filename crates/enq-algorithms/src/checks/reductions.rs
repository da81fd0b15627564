//! Reductions of buffers, along axes and by segments.

use enq_conformance::Target;
use enq_conformance::operators::{Checked, sized};
use enq_core::prelude::*;
use enq_kernel::prelude::*;
use fastrand::Rng;

use super::inputs::{draw, goes_far, has_failed, holds, lengths, need_kernels, start};
use crate::{self as algorithms, Tensor, TensorLayout};

/// The least and the greatest of some values.
#[reduction(identity = [i32::MAX, i32::MIN])]
fn span(a: [i32; 2], b: [i32; 2]) -> [i32; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

#[device_fn]
fn twice(x: i32) -> [i32; 2] {
    [x, x]
}

fn span_of(values: impl Iterator<Item = [i32; 2]>) -> [i32; 2] {
    values.fold([i32::MAX, i32::MIN], |a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

fn sum_of(values: &[i32]) -> i32 {
    values.iter().fold(0, |sum, &x| sum.wrapping_add(x))
}

fn first_greatest(values: &[i32]) -> usize {
    let greatest = values.iter().max();
    values.iter().position(|x| Some(x) == greatest).unwrap_or(usize::MAX)
}

pub(super) fn buffers(target: &Target) -> Checked {
    need_kernels(target)?;
    let (q, mut rng) = start(target)?;
    let (mut value, mut index, mut ends) = (q.zeros(1)?, q.zeros(1)?, q.zeros(1)?);
    for len in lengths(target)? {
        let values = draw::<i32>(&mut rng, len);
        let x = q.upload(&values)?;
        algorithms::sum(&q, &x, &mut value)?;
        holds(&q, &format!("the sum of {len}"), &value, &[sum_of(&values)])?;
        algorithms::argmax(&q, &x, &mut index)?;
        holds(&q, &format!("the argmax of {len}"), &index, &[first_greatest(&values)])?;
        algorithms::map_reduce::<span, _, _>(&q, twice::function(), &x, &mut ends)?;
        holds(
            &q,
            &format!("the span of {len}"),
            &ends,
            &[span_of(values.iter().map(|&x| [x, x]))],
        )?;
    }
    let x = q.upload(&[4, -7, 9, -7])?;
    algorithms::min(&q, &x, &mut value)?;
    algorithms::argmin(&q, &x, &mut index)?;
    holds(&q, "the minimum", &value, &[-7])?;
    holds(&q, "its index", &index, &[1])
}

/// A layout with its axes in a random order, and perhaps with gaps or an axis that repeats.
fn scrambled(rng: &mut Rng, dims: &[usize]) -> enq_core::Result<TensorLayout> {
    let mut order: Vec<_> = (0..dims.len()).collect();
    rng.shuffle(&mut order);
    let (mut strides, mut next) = (vec![0; dims.len()], 1);
    for dim in order {
        strides[dim] = next * [1, 1, 1, 1, 1, 2, 0][rng.usize(..7)];
        next = next.max(strides[dim] * dims[dim]);
    }
    TensorLayout::strided(dims, &strides)
}

/// The elements that make up each result, in row-major order.
fn groups(layout: &TensorLayout, axes: &[usize], values: &[i32]) -> Vec<Vec<i32>> {
    let (dims, strides) = (layout.dims(), layout.strides());
    let kept = |dim: &usize| !axes.contains(dim);
    let mut groups = vec![Vec::new(); (0..dims.len()).filter(kept).map(|dim| dims[dim]).product()];
    for number in 0..layout.len() {
        let (mut rest, mut offset, mut result, mut weight) = (number, 0, 0, 1);
        for dim in (0..dims.len()).rev() {
            offset += rest % dims[dim] * strides[dim];
            if kept(&dim) {
                (result, weight) = (result + rest % dims[dim] * weight, weight * dims[dim]);
            }
            rest /= dims[dim];
        }
        groups[result].push(values[offset]);
    }
    groups
}

pub(super) fn axes(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    let long = sized(target, 33_013, 9001);
    let mut shapes =
        vec![vec![long, 2], vec![0, 3], vec![3, 1, 0], vec![1], vec![9, 1301], vec![67, 61]];
    if goes_far()? {
        shapes.extend([vec![1009, 1013], vec![300_007, 3], vec![32, 16, 28, 28]]);
    }
    for _ in 0..12 {
        shapes.push((0..rng.usize(2..=5)).map(|_| rng.usize(1..=6)).collect());
    }
    for (dims, turn) in shapes.iter().flat_map(|dims| [(dims, 0), (dims, 1)]) {
        let layout = scrambled(&mut rng, dims)?;
        let values = draw::<i32>(&mut rng, layout.storage_len());
        let (data, axis) = (q.upload(&values)?, turn % dims.len());
        let x = Tensor::new(&data, &layout)?;

        let lines = groups(&layout, &[axis], &values);
        let mut indices = q.filled(lines.len(), 7)?;
        algorithms::argmax_axis(&q, &x, axis, &mut indices)?;
        let want: Vec<_> = lines.iter().map(|line| first_greatest(line)).collect();
        holds(&q, &format!("the argmax of {layout:?} on {axis}"), &indices, &want)?;

        let axes: Vec<_> = (0..dims.len()).filter(|_| rng.bool()).collect();
        let want: Vec<_> = groups(&layout, &axes, &values).iter().map(|it| sum_of(it)).collect();
        let mut sums = q.filled(want.len(), 7)?;
        algorithms::sum_axes(&q, &x, &axes, &mut sums)?;
        holds(&q, &format!("the sum of {layout:?} over {axes:?}"), &sums, &want)?;
    }
    Ok(())
}

pub(super) fn segments(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    let long = if goes_far()? { 1_000_003 } else { sized(target, 70_001, 20_011) };
    // Each has segments of up to some length, and a few long ones among them.
    for (count, most, outliers) in
        [(0, 0, 0), (5, 0, 0), (601, 9, 0), (53, 300, 0), (1, 0, 1), (1999, 3, 2)]
    {
        let mut lens: Vec<usize> = (0..count).map(|_| rng.usize(..=most)).collect();
        lens.iter_mut().step_by(7).take(outliers).for_each(|len| *len = long);
        let mut offsets = vec![3_u32];
        lens.iter().for_each(|&len| offsets.push(offsets[offsets.len() - 1] + len as u32));
        let values = draw::<[i32; 2]>(&mut rng, 5 + lens.iter().sum::<usize>());
        let parts = || offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        let (x, on_device) = (q.upload(&values)?, q.upload(&offsets)?);

        let mut ends = q.zeros(count)?;
        algorithms::reduce_segments::<span, _, _>(&q, &x, &on_device, &mut ends)?;
        let want: Vec<_> = parts().map(|part| span_of(values[part].iter().copied())).collect();
        holds(&q, "the segments' spans", &ends, &want)?;

        let mut indices = q.zeros(count)?;
        algorithms::argmax_segments(&q, &x.cast::<i32>()?, &on_device, &mut indices)?;
        let want: Vec<_> =
            parts().map(|part| first_greatest(&values.as_flattened()[part])).collect();
        holds(&q, "the segments' argmax", &indices, &want)?;
    }
    for offsets in [[0_u32, 3, 2], [0, 2, 5]] {
        let (x, offsets) = (q.zeros::<i32>(4)?, q.upload(&offsets)?);
        algorithms::argmax_segments(&q, &x, &offsets, &mut q.zeros(2)?)?;
        has_failed(&q, "`x`")?;
    }
    Ok(())
}
