//! AdamW's update of a small transformer: 74 tensors of f32 with 13.8 million elements, and four kernels
//! for each tensor.

use anyhow::Result;
use enq::prelude::*;

use super::{Program, pattern};

const STEPS: u32 = 50;
const RATE: f32 = 1e-3;
const DECAY: f32 = 0.1;
const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;

const WIDTH: usize = 384;
const LAYERS: usize = 6;
/// The rows of the two embeddings, and of each tensor of a layer. A row has [`WIDTH`] elements.
const EMBEDDINGS: [usize; 2] = [8000, 256];
const LAYER: [usize; 12] = [1, 1, 3 * WIDTH, 3, WIDTH, 1, 1, 1, 4 * WIDTH, 4, 4 * WIDTH, 1];

#[kernel]
fn scale(factor: f32, weight: &mut f32) {
    *weight *= factor;
}

#[kernel]
fn follow(beta: f32, gradient: &f32, mean: &mut f32) {
    *mean = beta * *mean + (1.0 - beta) * *gradient;
}

#[kernel]
fn follow_square(beta: f32, gradient: &f32, square: &mut f32) {
    *square = beta * *square + (1.0 - beta) * *gradient * *gradient;
}

#[kernel]
fn descend(rate: f32, correction: f32, mean: &f32, square: &f32, weight: &mut f32) {
    *weight -= rate * *mean / (square.sqrt() * correction + EPSILON);
}

struct Tensor {
    gradient: Buffer<f32>,
    weight: Buffer<f32>,
    mean: Buffer<f32>,
    square: Buffer<f32>,
}

pub(super) struct AdamW(Vec<Tensor>);

impl AdamW {
    pub(super) fn new(q: &Queue) -> Result<Self> {
        let tensor = |rows: usize| {
            let (gradient, zeros) = (q.upload(&pattern(rows * WIDTH))?, || q.zeros(rows * WIDTH));
            Ok(Tensor { gradient, weight: zeros()?, mean: zeros()?, square: zeros()? })
        };
        EMBEDDINGS
            .into_iter()
            .chain(LAYER.repeat(LAYERS))
            .map(tensor)
            .collect::<Result<_>>()
            .map(Self)
    }
}

impl Program for AdamW {
    fn reset(&mut self, q: &Queue) -> Result<()> {
        for Tensor { gradient, weight, mean, square } in &mut self.0 {
            q.copy(gradient, weight)?;
            q.fill(mean, 0.0)?;
            q.fill(square, 0.0)?;
        }
        Ok(())
    }

    fn run(&mut self, q: &Queue) -> Result<u32> {
        for step in 1..=STEPS {
            let [first, second] = BETAS.map(|beta| 1.0 - beta.powi(step.cast_signed()));
            q.batch(|q| {
                for Tensor { gradient, weight, mean, square } in &mut self.0 {
                    let len = gradient.len();
                    q.launch(len, scale(1.0 - RATE * DECAY, weight))?;
                    q.launch(len, follow(BETAS[0], gradient, mean))?;
                    q.launch(len, follow_square(BETAS[1], gradient, square))?;
                    q.launch(
                        len,
                        descend(RATE / first, 1.0 / second.sqrt(), mean, square, weight),
                    )?;
                }
                Ok(())
            })?;
        }
        Ok(STEPS)
    }

    fn output(&self, q: &Queue) -> Result<Vec<f64>> {
        let mut weights = Vec::new();
        for tensor in &self.0 {
            weights.extend(q.download(&tensor.weight)?.wait()?.into_iter().map(f64::from));
        }
        Ok(weights)
    }
}
