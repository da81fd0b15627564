//! The forward pass, for every backend and both precisions.

use enq::prelude::*;
use enq::{Result, View};

use super::kernels::{
    ATTENDED, MOST_MOVES, MOVES_LEFT, SHARERS, SUMMERS, attend, conclude, expand, pick,
};
use super::layers::{Convolution, Ending, Stored, Weights};
use super::winograd::gap;
use crate::network::{self, Activation, Layer, Network};
use crate::planes::PLANES;
use crate::policy::{LOGITS, MOVE_PLANES};

type Results = PinnedBuffer<f32>;

/// A [`Model`] of either precision.
pub(super) trait Pass: Send {
    /// All that does not depend on which moves are legal.
    fn begin(&mut self, q: &Queue, inputs: View<'_, u64>, results: &mut Results) -> Result<()>;
    fn end(&self, q: &Queue, places: View<'_, u16>, results: &mut Results) -> Result<()>;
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
    /// The output of the policy's last layer.
    choices: Buffer<T>,
    /// Tiles and their products, which the heads use as they like.
    scratch: [Buffer<T>; 2],
}

enum Policy<T> {
    Classical { squares: Weights<T>, logits: Weights<T> },
    Convolution { hidden: Convolution<T>, logits: Convolution<T> },
    Attention { embedding: Weights<T>, query_and_key: Weights<T>, promotions: Buffer<f32> },
}

struct Head<T> {
    squares: Weights<T>,
    hidden: Weights<T>,
    last: [Buffer<f32>; 2],
}

impl<T: Stored> Pass for Model<T> {
    fn begin(&mut self, q: &Queue, inputs: View<'_, u64>, results: &mut Results) -> Result<()> {
        let (trunk, [a, b], activation) = (&mut self.trunk, &mut self.scratch, self.activation);
        let (positions, choices) = (inputs.len() / PLANES, &mut self.choices);

        q.launch(NdRange::groups([1, positions], [PLANES, 4]), expand(&inputs, gap(q) as u32, a))?;
        for (depth, layer) in self.tower.iter().enumerate() {
            let planes = (depth % 2 == 0).then_some(&mut *trunk);
            let skips = depth > 0 && planes.is_some();
            let feeds =
                depth + 1 < self.tower.len() || matches!(self.policy, Policy::Convolution { .. });
            layer.apply(q, positions, [a, b], Ending { activation, planes, skips, feeds })?;
            // On `Path::Batch` the device can start on these while the rest is being gathered.
            if depth == self.tower.len() / 6 {
                q.flush()?;
            }
        }

        match &self.policy {
            Policy::Classical { squares, logits } => {
                squares.apply(q, 64 * positions, activation, trunk, a)?;
                logits.apply(q, positions, Activation::None, a, choices)?;
            }
            Policy::Convolution { hidden, logits } => {
                let passed_on = Ending { activation, planes: None, skips: false, feeds: true };
                hidden.apply(q, positions, [a, b], passed_on)?;
                let kept = Ending {
                    activation: Activation::None,
                    planes: Some(choices),
                    skips: false,
                    feeds: false,
                };
                logits.apply(q, positions, [a, b], kept)?;
            }
            Policy::Attention { embedding, query_and_key, .. } => {
                embedding.apply(q, 64 * positions, Activation::Selu, trunk, a)?;
                query_and_key.apply(q, 64 * positions, Activation::None, a, choices)?;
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

    fn end(&self, q: &Queue, places: View<'_, u16>, results: &mut Results) -> Result<()> {
        let (positions, choices) = (places.len() / MOST_MOVES, &self.choices);
        if let Policy::Attention { promotions, .. } = &self.policy {
            let moves = NdRange::groups([positions, MOST_MOVES / ATTENDED], [SHARERS, ATTENDED]);
            q.launch(moves, attend::<T>(&places, &choices.cast()?, &promotions.cast()?, results))
        } else {
            q.launch(
                [MOST_MOVES, positions],
                pick(&places, choices, self.policy.outputs(), results),
            )
        }
    }
}

impl<T: Stored> Policy<T> {
    /// Those of its last layer, for one position.
    fn outputs(&self) -> usize {
        match self {
            Self::Classical { .. } => LOGITS,
            Self::Convolution { .. } => 64 * MOVE_PLANES,
            Self::Attention { query_and_key, .. } => 64 * query_and_key.outputs(),
        }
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
                Policy::Convolution { hidden, logits }
            }
            network::Policy::Attention { embedding, query, key, promotions } => Policy::Attention {
                embedding: dense(embedding)?,
                query_and_key: dense(&side_by_side(query, key))?,
                promotions: q.upload(&by_promotion(promotions))?,
            },
        };
        let trunk = q.zeros(positions * 64 * filters)?;
        let choices = q.zeros(positions * policy.outputs())?;
        let tiles = 36 * (4 * positions * widest + gap(q));
        let scratch = [q.zeros(tiles)?, q.zeros(tiles)?];
        Ok(Self { tower, policy, heads, activation: network.activation, trunk, choices, scratch })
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
