//! Seeded random networks: they cannot play, but cost what real ones do.

use std::cell::RefCell;

use super::{Activation, Block, Head, Layer, Network, Policy};
use crate::planes::{CLOCK, PLANES};
use crate::policy::MOVE_PLANES;

const SEED: u64 = 0x1c0;

impl Network {
    /// With squeeze-excitation, attention policy, WDL and moves left, as lc0's last residual networks.
    pub fn random(blocks: usize, filters: usize) -> Self {
        let draw = Draw::new();
        let on_squares = || draw.layer(filters, filters, 1.0);
        let (embedding, query, key) = (on_squares(), on_squares(), on_squares());
        let promotions = draw.layer(filters, 4, 1.0).weights;
        let policy = Policy::Attention { embedding, query, key, promotions };
        let moves_left = Some(draw.head(filters, 8, 1));
        Self { moves_left, ..draw.network(blocks, filters, filters.div_ceil(6), policy) }
    }

    /// With the shape of Maia's networks.
    pub fn random_like_maia() -> Self {
        let draw = Draw::new();
        let [hidden, logits] = [64, MOVE_PLANES].map(|outputs| draw.layer(9 * 64, outputs, 1.4));
        draw.network(6, 64, 8, Policy::Convolution { hidden, logits })
    }
}

struct Draw(RefCell<fastrand::Rng>);

impl Draw {
    fn new() -> Self {
        Self(RefCell::new(fastrand::Rng::with_seed(SEED)))
    }

    /// Its outputs are about `gain` times as large as its inputs.
    fn layer(&self, inputs: usize, outputs: usize, gain: f32) -> Layer {
        let mut rng = self.0.borrow_mut();
        let mut within =
            |len, bound: f32| (0..len).map(|_| bound * (2.0 * rng.f32() - 1.0)).collect();
        let weights = within(inputs * outputs, gain * (3.0 / inputs as f32).sqrt());
        Layer { weights, biases: within(outputs, 0.1) }
    }

    fn head(&self, filters: usize, channels: usize, outputs: usize) -> Head {
        Head {
            squares: self.layer(filters, channels, 1.4),
            hidden: self.layer(64 * channels, 128, 1.4),
            last: self.layer(128, outputs, 0.5),
        }
    }

    fn network(&self, blocks: usize, filters: usize, squeezed: usize, policy: Policy) -> Network {
        let mut input = self.layer(9 * PLANES, filters, 3.0);
        // That plane counts to 100, where the others are 0 or 1.
        for weights in input.weights.chunks_mut(9 * PLANES) {
            weights[9 * CLOCK..][..9].iter_mut().for_each(|weight| *weight /= 100.0);
        }
        // However many blocks there are, together they add about as much as they are given.
        let gain = (blocks as f32).sqrt().recip();
        let block = |_| Block {
            first: self.layer(9 * filters, filters, 1.4),
            second: self.layer(9 * filters, filters, gain),
            squeeze_excitation: Some([
                self.layer(filters, squeezed, 1.4),
                self.layer(squeezed, 2 * filters, 1.0),
            ]),
        };
        let (blocks, value) = ((0..blocks).map(block).collect(), self.head(filters, 32, 3));
        Network { input, blocks, policy, value, moves_left: None, activation: Activation::Relu }
    }
}
