//! The forward pass, for every backend and both precisions.

use enq::prelude::*;
use enq::{Result, View};

use super::kernels::{Input, MOST_MOVES, MOVES_LEFT, SUMMERS, attend, conclude, expand, pick};
use super::layers::{Convolution, Ending, Stored, Weights};
use crate::network::{self, Activation, Layer, Network};
use crate::planes::PLANES;
use crate::policy::{LOGITS, MOVE_PLANES};

/// A [`Model`] of either precision.
pub(super) trait Pass: Send {
    fn enqueue(
        &mut self,
        q: &Queue,
        inputs: View<'_, Input>,
        results: &mut PinnedBuffer<f32>,
    ) -> Result<()>;
}

pub(super) struct Model<T> {
    /// The input layer, and two layers for each block.
    tower: Vec<Convolution<T>>,
    policy: Policy<T>,
    /// With the place of each head's first result.
    heads: Vec<(Head<T>, usize)>,
    activation: Activation,
    /// The output of the latest block.
    trunk: Buffer<T>,
    /// Tiles and their products, which the heads use as they like.
    scratch: [Buffer<T>; 2],
}

#[expect(clippy::large_enum_variant, reason = "a model has one")]
enum Policy<T> {
    Classical { squares: Weights<T>, logits: Weights<T> },
    Convolution { hidden: Convolution<T>, logits: Convolution<T>, planes: Buffer<T> },
    Attention { embedding: Weights<T>, query_and_key: Weights<T>, promotions: Buffer<f32> },
}

struct Head<T> {
    squares: Weights<T>,
    hidden: Weights<T>,
    last: [Buffer<f32>; 2],
}

impl<T: Stored> Pass for Model<T> {
    fn enqueue(
        &mut self,
        q: &Queue,
        inputs: View<'_, Input>,
        results: &mut PinnedBuffer<f32>,
    ) -> Result<()> {
        let (trunk, [a, b], activation) = (&mut self.trunk, &mut self.scratch, self.activation);
        let (positions, moves) = (inputs.len(), [MOST_MOVES, inputs.len()]);

        q.launch(NdRange::groups([1, positions], [PLANES, 4]), expand(&inputs, a))?;
        for (depth, layer) in self.tower.iter().enumerate() {
            let planes = (depth % 2 == 0).then_some(&mut *trunk);
            let skips = depth > 0 && planes.is_some();
            let feeds =
                depth + 1 < self.tower.len() || matches!(self.policy, Policy::Convolution { .. });
            layer.apply(q, positions, [a, b], Ending { activation, planes, skips, feeds })?;
        }

        match &mut self.policy {
            Policy::Classical { squares, logits } => {
                squares.apply(q, 64 * positions, activation, trunk, a)?;
                logits.apply(q, positions, Activation::None, a, b)?;
                q.launch(moves, pick(&inputs, b, LOGITS, results))?;
            }
            Policy::Convolution { hidden, logits, planes } => {
                let passed_on = Ending { activation, planes: None, skips: false, feeds: true };
                hidden.apply(q, positions, [a, b], passed_on)?;
                let kept = Ending {
                    activation: Activation::None,
                    planes: Some(planes),
                    skips: false,
                    feeds: false,
                };
                logits.apply(q, positions, [a, b], kept)?;
                q.launch(moves, pick(&inputs, planes, 64 * MOVE_PLANES, results))?;
            }
            Policy::Attention { embedding, query_and_key, promotions } => {
                embedding.apply(q, 64 * positions, Activation::Selu, trunk, a)?;
                query_and_key.apply(q, 64 * positions, Activation::None, a, b)?;
                q.launch(moves, attend::<T>(&inputs, &b.cast()?, &promotions.cast()?, results))?;
            }
        }

        for (Head { squares, hidden, last: [weights, biases] }, first) in &self.heads {
            squares.apply(q, 64 * positions, activation, trunk, a)?;
            hidden.multiply(q, positions, a, b)?;
            let outputs = NdRange::groups([biases.len(), positions], SUMMERS);
            q.launch(
                outputs,
                conclude(b, &hidden.biases, activation, weights, biases, *first, results),
            )?;
        }
        Ok(())
    }
}

impl<T: Stored> Model<T> {
    /// Uploads `network`, with memory for `positions` at a time.
    pub(super) fn new(q: &Queue, network: &Network, positions: usize) -> Result<Self> {
        let mut tower = vec![Convolution::new(q, &network.input, None)?];
        for block in &network.blocks {
            tower.push(Convolution::new(q, &block.first, None)?);
            tower.push(Convolution::new(q, &block.second, block.squeeze_excitation.as_ref())?);
        }

        // The most channels of any layer. Its tiles have 144 numbers for each, and its planes 64.
        let filters = network.input.outputs();
        let mut widest = PLANES.max(filters);
        let mut dense = |layer: &Layer| {
            widest = widest.max((64 * layer.outputs()).div_ceil(144));
            Weights::dense(q, layer)
        };
        let mut heads = Vec::new();
        for (head, first) in [(Some(&network.value), 0), (network.moves_left.as_ref(), MOVES_LEFT)]
        {
            let Some(network::Head { squares, hidden, last }) = head else { continue };
            let last = [q.upload(&last.weights)?, q.upload(&last.biases)?];
            let (squares, hidden) = (dense(squares)?, Weights::dense(q, &by_square(hidden))?);
            heads.push((Head { squares, hidden, last }, first));
        }
        let policy = match &network.policy {
            network::Policy::Classical { squares, logits } => Policy::Classical {
                squares: dense(squares)?,
                logits: Weights::dense(q, &by_square(logits))?,
            },
            network::Policy::Convolution { hidden, logits } => {
                widest = widest.max(hidden.outputs());
                let (hidden, logits) =
                    (Convolution::new(q, hidden, None)?, Convolution::new(q, logits, None)?);
                Policy::Convolution {
                    hidden,
                    logits,
                    planes: q.zeros(positions * 64 * MOVE_PLANES)?,
                }
            }
            network::Policy::Attention { embedding, query, key, promotions } => Policy::Attention {
                embedding: dense(embedding)?,
                query_and_key: dense(&side_by_side(query, key))?,
                promotions: q.upload(&by_promotion(promotions))?,
            },
        };
        let trunk = q.zeros(positions * 64 * filters)?;
        let scratch = [q.zeros(positions * 144 * widest)?, q.zeros(positions * 144 * widest)?];
        Ok(Self { tower, policy, heads, activation: network.activation, trunk, scratch })
    }
}

/// A file has a board channel by channel, and the device has it square by square.
fn by_square(layer: &Layer) -> Layer {
    let (inputs, channels) = (layer.inputs(), layer.inputs() / 64);
    let rows = layer.weights.chunks(inputs);
    let weights =
        rows.flat_map(|row| (0..inputs).map(move |at| row[at % channels * 64 + at / channels]));
    Layer { weights: weights.collect(), biases: layer.biases.clone() }
}

/// One layer for both, with the queries scaled. Each is padded to whole vectors of four.
fn side_by_side(query: &Layer, key: &Layer) -> Layer {
    let (depth, mut both) = (query.outputs(), Layer { weights: Vec::new(), biases: Vec::new() });
    for (layer, scale) in [(query, (depth as f32).sqrt().recip()), (key, 1.0)] {
        both.weights.extend(layer.weights.iter().map(|weight| weight * scale));
        both.biases.extend(layer.biases.iter().map(|bias| bias * scale));
        both.biases.resize(both.outputs().next_multiple_of(4), 0.0);
        both.weights.resize(both.outputs() * query.inputs(), 0.0);
    }
    both
}

/// What a query gains from no promotion, and from one to a queen, a rook and a bishop; padded too.
fn by_promotion(rows: &[f32]) -> Vec<f32> {
    let depth = rows.len() / 4;
    let (pieces, shared) = rows.split_at(3 * depth);
    let mut table = vec![0.0; depth.next_multiple_of(4)];
    for row in pieces.chunks(depth) {
        table.extend(row.iter().zip(shared).map(|(own, shared)| own + shared));
        table.resize(table.len().next_multiple_of(4), 0.0);
    }
    table
}
