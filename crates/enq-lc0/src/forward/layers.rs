//! Layers on a device. Each is one call of the BLAS and one kernel.

use enq::Result;
use enq::blas::{Mixed, Op::NoTrans};
use enq::prelude::*;

use super::excitation::arrange;
use super::kernels::{LANES, bias, finish};
use super::winograd::{gap, transform_filter};
use crate::network::{Activation, Layer};

/// `f32` or `f16`.
pub(super) trait Stored: Float + Mixed<Self, f32> {}

impl<T: Float + Mixed<T, f32>> Stored for T {}

/// Some matrices, each with a column for each input, and the biases of their outputs.
pub(super) struct Weights<T> {
    matrices: Buffer<T>,
    count: usize,
    inputs: usize,
    pub(super) biases: Buffer<f32>,
}

impl<T: Stored> Weights<T> {
    /// `spread` turns what lies between one input and one output into an element of each matrix.
    fn new<const TAPS: usize, const COUNT: usize>(
        q: &Queue,
        layer: &Layer,
        spread: impl Fn(&[f32; TAPS]) -> [f32; COUNT],
    ) -> Result<Self> {
        let (taps, outputs) = (layer.weights.as_chunks().0, layer.outputs());
        let (inputs, mut matrices) = (taps.len() / outputs, vec![T::ZERO; COUNT * taps.len()]);
        for at in 0..taps.len() {
            let elements = spread(&taps[at % outputs * inputs + at / outputs]);
            for (matrix, element) in elements.into_iter().enumerate() {
                matrices[matrix * taps.len() + at] = T::from_f32(element);
            }
        }
        Ok(Self {
            matrices: q.upload(&matrices)?,
            count: COUNT,
            inputs,
            biases: q.upload(&layer.biases)?,
        })
    }

    pub(super) fn dense(q: &Queue, layer: &Layer) -> Result<Self> {
        Self::new(q, layer, |&weight: &[f32; 1]| weight)
    }

    pub(super) fn outputs(&self) -> usize {
        self.biases.len()
    }

    /// Multiplies each matrix with its own `columns` of `x`.
    pub(super) fn multiply(
        &self,
        q: &Queue,
        columns: usize,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
    ) -> Result<()> {
        let shape = |rows, columns, gap| {
            MatrixShape::col_major(rows, columns).with_batch(self.count, rows * columns + gap)
        };
        let matrices = self.matrices.matrix_with(shape(self.outputs(), self.inputs, 0))?;
        let x = x.matrix_with(shape(self.inputs, columns, gap(q)))?;
        let mut y = y.matrix_with_mut(shape(self.outputs(), columns, gap(q)))?;
        blas::gemm_mixed_batch(q, NoTrans, NoTrans, 1.0_f32, &matrices, &x, 0.0, &mut y)
    }

    /// A whole dense layer.
    pub(super) fn apply(
        &self,
        q: &Queue,
        columns: usize,
        activation: Activation,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
    ) -> Result<()> {
        self.multiply(q, columns, x, y)?;
        let mut y = y.slice_mut(..self.outputs() * columns)?;
        q.launch([self.outputs(), columns], bias(&self.biases, activation, &mut y))
    }
}

/// A 3 × 3 convolution, with whatever follows it.
pub(super) struct Convolution<T> {
    weights: Weights<T>,
    squeeze: Buffer<Vec4<f32>>,
    spread: Buffer<Vec4<f32>>,
}

/// What becomes of a convolution's result.
pub(super) struct Ending<'a, T> {
    pub(super) activation: Activation,
    /// Where it is kept, if anywhere.
    pub(super) planes: Option<&'a mut Buffer<T>>,
    /// Whether what is there is added first.
    pub(super) skips: bool,
    /// Whether another convolution takes it.
    pub(super) feeds: bool,
}

impl<T: Stored> Convolution<T> {
    pub(super) fn new(
        q: &Queue,
        layer: &Layer,
        squeeze_excitation: Option<&[Layer; 2]>,
    ) -> Result<Self> {
        let [squeeze, spread] =
            squeeze_excitation.map(|both| arrange(both, &layer.biases)).unwrap_or_default();
        let weights = Weights::new(q, layer, transform_filter)?;
        Ok(Self { weights, squeeze: q.upload(&squeeze)?, spread: q.upload(&spread)? })
    }

    /// Takes its input from `tiles`, and leaves that of the next convolution there.
    pub(super) fn apply(
        &self,
        q: &Queue,
        positions: usize,
        [tiles, products]: [&mut Buffer<T>; 2],
        Ending { activation, planes, skips, feeds }: Ending<'_, T>,
    ) -> Result<()> {
        let Self { weights, squeeze, spread } = self;
        weights.multiply(q, 4 * positions, tiles, products)?;

        // Work-groups that share a position each repeat its squeeze, which pays only on idle cores.
        let shares = weights.outputs().div_ceil(LANES);
        let has_room = shares * positions <= q.device().info().compute_units as usize;
        let groups = [if squeeze.is_empty() || has_room { shares } else { 1 }, positions];
        let len = tiles.len();
        let (mut tiles, rest) = tiles.split_at_mut(if feeds { len } else { 0 })?;
        let mut planes =
            planes.map_or_else(|| rest.into_slice(..0), |planes| Ok(planes.view_mut()))?;
        let pairs = products.cast()?;
        let finish = finish(
            products,
            &pairs,
            &weights.biases,
            squeeze,
            spread,
            skips,
            activation,
            gap(q) as u32,
            &mut planes,
            &mut tiles,
        );
        q.launch(NdRange::groups(groups, [LANES, 4]), finish)
    }
}
