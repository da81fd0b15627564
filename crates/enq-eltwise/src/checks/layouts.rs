//! Lengths, alignments, strides and blocks. The values are small integers, so results are exact.

use enq_conformance::operators::{Checked, FAR, FarCall, check_far_columns};
use enq_conformance::{Target, skip};
use enq_core::prelude::*;
use fastrand::Rng;

use super::number::{Number, download, same, upload};
use crate::{
    self as eltwise, Alg, Binary, Block, Eltwise, PostOp, Tensor, TensorLayout, TensorMut, f16,
};

/// The value that fills the memory between and around the elements.
const UNTOUCHED: f64 = 99.0;

/// A layout that computes its own offsets, as a reference that is independent of [`TensorLayout`].
#[derive(Clone, Debug)]
struct Placement {
    dims: Vec<usize>,
    order: Vec<usize>,
    blocks: Vec<Block>,
    /// The distance between neighbours, if there are no blocks; and the first element's place.
    spread: usize,
    start: usize,
}

impl Placement {
    fn new(dims: &[usize], order: &[usize], blocks: &[(usize, usize)]) -> Self {
        let blocks = blocks.iter().map(|&(dim, size)| Block { dim, size }).collect();
        Self { dims: dims.into(), order: order.into(), blocks, spread: 1, start: 0 }
    }

    fn random(rng: &mut Rng, dims: &[usize]) -> Self {
        let mut order: Vec<_> = (0..dims.len()).collect();
        rng.shuffle(&mut order);
        let blocks: Vec<_> = (0..rng.usize(..3))
            .map(|_| (rng.usize(..dims.len().min(3)), 1 << rng.u32(..3)))
            .collect();
        let spread = if blocks.is_empty() { rng.usize(1..3) } else { 1 };
        Self { spread, start: rng.usize(..3), ..Self::new(dims, &order, &blocks) }
    }

    fn layout(&self) -> Checked<TensorLayout> {
        let packed = TensorLayout::blocked(&self.dims, &self.order, &self.blocks)?;
        let strides: Vec<_> = packed.strides().iter().map(|stride| stride * self.spread).collect();
        Ok(if self.spread == 1 { packed } else { TensorLayout::strided(&self.dims, &strides)? })
    }

    /// All memory, with `element` of each index, `padding` in the padding, and a margin after.
    fn memory(&self, padding: f64, element: &dyn Fn(&[usize]) -> f64) -> Vec<f64> {
        let block = |dim| {
            self.blocks.iter().filter(|block| block.dim == dim).map(|block| block.size).product()
        };
        let outer =
            self.order.iter().map(|&dim| Block { dim, size: self.dims[dim].div_ceil(block(dim)) });
        let digits: Vec<_> = outer.chain(self.blocks.iter().copied()).collect();
        let count: usize = digits.iter().map(|digit| digit.size).product();
        let mut memory = vec![UNTOUCHED; self.start + count * self.spread + 40];
        for place in 0..count {
            let (mut index, mut weights, mut rest) = ([0; 8], [1; 8], place);
            for &Block { dim, size } in digits.iter().rev() {
                index[dim] += rest % size * weights[dim];
                (weights[dim], rest) = (weights[dim] * size, rest / size);
            }
            let inside = index.iter().zip(&self.dims).all(|(i, n)| i < n);
            let value = if inside { element(&index[..self.dims.len()]) } else { padding };
            memory[self.start + place * self.spread] = value;
        }
        memory
    }

    /// A value from −8 to 8 that depends on each index along which it does not repeat.
    fn value(&self, salt: usize, index: &[usize]) -> f64 {
        let mixed =
            index.iter().zip(&self.dims).fold(salt, |sum, (i, n)| (sum * 31 + i % n) % 1009);
        (mixed % 17) as f64 - 8.0
    }

    fn upload<T: Number>(&self, q: &Queue, salt: usize) -> Checked<Buffer<T>> {
        upload(q, &self.memory(f64::NAN, &|index| self.value(salt, index)))
    }

    fn tensor<'a, T: Number>(&self, buffer: &'a Buffer<T>) -> Checked<Tensor<'a, T>> {
        Ok(Tensor::from_view(buffer.slice(self.start..)?, &self.layout()?)?)
    }
}

/// Forward with a binary post-op and backward, each in place and not. Padding starts as NaN.
fn all_passes<T: Number>(
    q: &Queue,
    input: &Placement,
    output: &Placement,
    operand: &Placement,
) -> Checked {
    let (x, dy, factors) =
        (input.upload::<T>(q, 1)?, input.upload::<T>(q, 2)?, operand.upload::<f32>(q, 3)?);
    let (x, dy, factors) = (input.tensor(&x)?, input.tensor(&dy)?, operand.tensor(&factors)?);
    let (then, line) = ([PostOp::binary(Binary::Mul, &factors)], Alg::Linear.with(2.0, 1.0));
    let (fused, leaky) = (Eltwise::new(line).post_ops(&then), Alg::Relu.with(3.0, 0.0));
    for pass in ["forward", "forward in place", "backward", "backward in place"] {
        let mut buffer = output.upload::<T>(q, 4)?;
        let y = &mut TensorMut::from_view(buffer.slice_mut(output.start..)?, &output.layout()?)?;
        match pass {
            "forward" => eltwise::forward(q, fused, &x, y)?,
            "forward in place" => eltwise::forward_in_place(q, line, y)?,
            "backward" => eltwise::backward(q, leaky, &x, &dy, y)?,
            _ => eltwise::backward_in_place(q, leaky, &x, y)?,
        }
        let slope = |at: &[usize]| if input.value(1, at) > 0.0 { 1.0 } else { 3.0 };
        let want = output.memory(0.0, &|at| match pass {
            "forward" => (2.0 * input.value(1, at) + 1.0) * operand.value(3, at),
            "forward in place" => 2.0 * output.value(4, at) + 1.0,
            "backward" => slope(at) * input.value(2, at),
            _ => slope(at) * output.value(4, at),
        });
        same(
            format!("{pass}, from {input:?} to {output:?} with {operand:?}"),
            &download(q, &buffer)?,
            &want,
        )?;
    }
    Ok(())
}

pub(super) fn random_layouts(target: &Target) -> Checked {
    let (q, rng) = (target.queue()?, &mut Rng::with_seed(1));
    for _ in 0..150 {
        let dims: Vec<_> = (0..rng.usize(1..6)).map(|_| rng.usize(1..6)).collect();
        let repeating: Vec<_> =
            dims.iter().map(|&size| if rng.bool() { size } else { 1 }).collect();
        let output = Placement::random(rng, &dims);
        let input = if rng.bool() { output.clone() } else { Placement::random(rng, &dims) };
        all_passes::<f32>(&q, &input, &output, &Placement::random(rng, &repeating))?;
    }
    Ok(())
}

/// These tensors are large enough for a GPU's vector loads, and for several cores of the CPU.
pub(super) fn large_padded_layouts(target: &Target) -> Checked {
    let q = target.queue()?;
    let per_channel = |channels| Placement::new(&[1, channels, 1], &[0, 1, 2], &[]);
    let blocked = Placement::new(&[3, 19, 700], &[0, 1, 2], &[(1, 16)]);
    all_passes::<f16>(&q, &blocked, &blocked, &per_channel(19))?;
    let twice = Placement::new(&[17, 5, 130], &[0, 1, 2], &[(0, 16), (1, 16)]);
    all_passes::<f32>(&q, &twice, &twice, &twice)?;
    let first = Placement::new(&[3, 19, 1200], &[0, 1, 2], &[]);
    all_passes::<f32>(&q, &first, &first, &per_channel(19))?;
    all_passes::<f32>(&q, &blocked, &Placement::new(&[3, 19, 700], &[0, 2, 1], &[]), &blocked)
}

/// No row of these is a whole number of packs, and all are large enough for a GPU to unroll.
pub(super) fn large_odd_layouts(target: &Target) -> Checked {
    let q = target.queue()?;
    let planes = |start| Placement { start, ..Placement::new(&[41, 33, 49], &[0, 1, 2], &[]) };
    let bias = Placement::new(&[1, 33, 1], &[0, 1, 2], &[]);
    all_passes::<f16>(&q, &planes(3), &planes(3), &bias)?;
    let spread = Placement { spread: 2, ..Placement::new(&[41, 33, 49], &[2, 0, 1], &[]) };
    all_passes::<f32>(&q, &planes(1), &spread, &bias)
}

pub(super) fn lengths_and_alignments(target: &Target) -> Checked {
    let q = target.queue()?;
    let at = |len, start| Placement { start, ..Placement::new(&[len], &[0], &[]) };
    for len in [0, 1, 7, 33, 1025] {
        all_passes::<f64>(&q, &at(len, 1), &at(len, 0), &at(len, 3))?;
    }
    let len = 70_003;
    all_passes::<f16>(&q, &at(len, 0), &at(len, 0), &at(len, 0))?;
    all_passes::<f16>(&q, &at(len, 3), &at(len, 3), &at(1, 0))?;
    all_passes::<f32>(&q, &at(len, 3), &at(len, 3), &at(len, 3))?;
    let rows = |start| Placement { start, ..Placement::new(&[600, 120], &[0, 1], &[]) };
    for start in [0, 1] {
        let row = Placement { start, ..Placement::new(&[1, 120], &[0, 1], &[]) };
        all_passes::<f32>(&q, &rows(start), &rows(start), &row)?;
    }
    all_passes::<f32>(&q, &at(len, 1), &at(len, 2), &at(len, 0))
}

pub(super) fn vectors_and_matrices(target: &Target) -> Checked {
    let (q, double) = (target.queue()?, Alg::Linear.with(2.0, 0.0));
    let (x, mut y) = (upload::<f32>(&q, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?, q.zeros(8)?);
    eltwise::forward(&q, double, &x.step_by(2)?.into_reversed(), &mut y.step_by_mut(3)?)?;
    same("a reversed input", &download(&q, &y)?, &[10.0, 0.0, 0.0, 6.0, 0.0, 0.0, 2.0, 0.0])?;
    eltwise::forward(&q, double, &x, &mut y.slice_mut(1..7)?.into_vector().into_reversed())?;
    same("a reversed output", &download(&q, &y)?, &[10.0, 12.0, 10.0, 8.0, 6.0, 4.0, 2.0, 0.0])?;
    let padded = MatrixShape::row_major(2, 3).with_leading_dimension(4);
    eltwise::forward(&q, double, &x.matrix(2, 3)?, &mut y.matrix_with_mut(padded)?)?;
    same("matrices", &download(&q, &y)?, &[2.0, 6.0, 10.0, 8.0, 4.0, 8.0, 12.0, 0.0])
}

pub(super) fn past_32_bits(target: &Target) -> Checked {
    if target.device().has_host_memory() {
        return Err(skip("it takes 4 GiB of a GPU's memory"));
    }
    let (q, len, add_one) = (target.queue()?, (1 << 32) + 5, Alg::Linear.with(1.0, 1.0));
    let mut x = match q.zeros::<u8>(len) {
        Err(error) if matches!(error.kind(), enq_core::ErrorKind::OutOfMemory { .. }) => {
            return Err(skip("the device has less than 4 GiB free"));
        }
        other => other?,
    };
    let two = q.upload(&[2.0_f32])?;
    eltwise::forward_in_place(&q, add_one, &mut x)?;
    eltwise::forward_in_place(
        &q,
        Eltwise::new(add_one).post_ops(&[PostOp::binary(Binary::Mul, &two)]),
        &mut x,
    )?;
    eltwise::forward_in_place(&q, add_one, &mut x.vector_mut().into_reversed())?;
    for start in [0, (1 << 31) - 5000, len - 10_000] {
        let got = q.download(&x.slice(start..start + 10_000)?)?.wait()?;
        same(
            format!("from {start} on"),
            &got.into_iter().map(f64::from).collect::<Vec<_>>(),
            &[5.0; 10_000],
        )?;
    }
    drop(x);
    q.wait()?;
    Ok(target.device().trim()?)
}

pub(super) fn far_columns(target: &Target) -> Checked {
    let square: FarCall = (
        "forward",
        |q, far, mut near| eltwise::forward(q, Alg::Square, &far, &mut near),
        [FAR, [16.0, 4.0, 4.0, 25.0]],
    );
    check_far_columns(target, &[square])
}
