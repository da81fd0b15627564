//! Evaluates positions on a queue, without waiting for it.
//!
//! A [`Batch`] is pinned memory. The first kernel of a pass reads the positions from it, as masks, and
//! the last ones write to it only the values and the logits of the legal moves. So a pass has no copy.

mod excitation;
mod kernels;
mod layers;
mod model;
mod winograd;

use std::fmt;

use anyhow::{Context, Result, ensure};
use cozy_chess::{Board, Move};
use enq::prelude::*;

pub use self::kernels::all as all_kernels;
use self::kernels::{FIRST_LOGIT, MOST_MOVES, MOVES_LEFT, RESULTS};
use self::model::{Model, Pass};
use crate::game::{Game, START, list_moves};
use crate::network::Network;
use crate::planes::{self, PLANES};
use crate::policy;

/// The most positions of a batch. The kernels' indices then fit 32 bits.
pub const MOST_POSITIONS: usize = 1024;

/// A GPU takes as long for these as for one.
const FEW_POSITIONS: usize = 4;

/// The type of the weights and of what lies between the layers. Sums are in `f32`, though a GPU may
/// round partial ones.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    F32,
    F16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::F32 { "f32" } else { "f16" })
    }
}

/// A network on a device.
pub struct Evaluator {
    q: Queue,
    model: Box<dyn Pass>,
    places: Vec<u16>,
    has_draws: bool,
    capacity: usize,
}

/// Positions, and once they are [submitted](Evaluator::submit), their outputs.
pub struct Batch {
    boards: Vec<Board>,
    inputs: PinnedBuffer<u64>,
    places: PinnedBuffer<u16>,
    results: PinnedBuffer<f32>,
    /// The legal moves of all positions, and where those of each end.
    moves: Vec<Move>,
    ends: Vec<usize>,
    done: Option<Event>,
    has_draws: bool,
}

/// What the network says of a position, for the side to move.
pub struct Output<'a> {
    /// The chance of a win, less that of a loss.
    pub q: f32,
    /// The chance of a draw, or 0 if the network does not give one.
    pub d: f32,
    /// The plies until the game ends, or 0 if the network does not give them.
    pub m: f32,
    pub moves: &'a [Move],
    pub logits: &'a [f32],
}

impl Evaluator {
    /// For batches of up to `capacity` positions. It makes a first pass, which compiles the kernels.
    pub fn new(
        q: &Queue,
        network: &Network,
        precision: Precision,
        capacity: usize,
    ) -> Result<Self> {
        ensure!(
            (1..=MOST_POSITIONS).contains(&capacity),
            "a batch has 1 to {MOST_POSITIONS} positions"
        );
        let model: Box<dyn Pass> = match precision {
            Precision::F32 => Box::new(Model::<f32>::new(q, network, padded(q, capacity))?),
            Precision::F16 => Box::new(Model::<f16>::new(q, network, padded(q, capacity))?),
        };
        let (places, has_draws) =
            (policy::places(&network.policy), network.value.last.outputs() == 3);
        let mut evaluator = Self { q: q.clone(), model, places, has_draws, capacity };
        let mut batch = evaluator.batch()?;
        batch.push(&Game::new(START, [""; 0])?)?;
        evaluator.submit(&mut batch)?;
        q.wait()?;
        Ok(evaluator)
    }

    pub fn queue(&self) -> &Queue {
        &self.q
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// An empty batch. Several can be in flight at once.
    pub fn batch(&self) -> Result<Batch> {
        let (device, room) = (self.q.device(), padded(&self.q, self.capacity));
        Ok(Batch {
            boards: Vec::new(),
            inputs: PinnedBuffer::zeros(device, room * PLANES)?,
            places: PinnedBuffer::zeros(device, room * MOST_MOVES)?,
            results: PinnedBuffer::zeros(device, room * RESULTS)?,
            moves: Vec::new(),
            ends: Vec::new(),
            done: None,
            has_draws: self.has_draws,
        })
    }

    /// Starts a pass over `batch`. It waits for nothing but an earlier pass over that batch.
    pub fn submit(&mut self, batch: &mut Batch) -> Result<()> {
        if batch.boards.is_empty() {
            return Ok(());
        }
        let (q, positions) = (&self.q, padded(&self.q, batch.boards.len()));
        self.model.begin(q, batch.inputs.slice(..positions * PLANES)?, &mut batch.results)?;
        // On `Path::Batch` the later layers have only been gathered, and now become one launch, which
        // runs while the moves are listed. For a few positions that would not repay a further launch.
        if positions > FEW_POSITIONS {
            q.flush()?;
        }
        batch.list_moves(&self.places)?;
        let places = batch.places.slice(..batch.boards.len() * MOST_MOVES)?;
        self.model.end(q, places, &mut batch.results)?;
        // Without an event here, the wait for this pass could cover the next one too.
        batch.done = Some(q.event()?);
        Ok(q.flush()?)
    }
}

/// A graph is for products of one size, so a device with graphs gets few sizes. It gets them on
/// every path, because the size may change the bits.
fn padded(q: &Queue, positions: usize) -> usize {
    match q.device().info().graphs {
        true => positions.next_power_of_two().clamp(FEW_POSITIONS, positions.next_multiple_of(32)),
        false => positions,
    }
}

impl Batch {
    pub fn clear(&mut self) {
        self.boards.clear();
        self.ends.clear();
        self.done = None;
    }

    /// Adds the latest position of `game`.
    pub fn push(&mut self, game: &Game) -> Result<()> {
        let input = self.inputs.write()?.as_chunks_mut().0.get_mut(self.boards.len());
        planes::encode(game, input.context("the batch is full")?);
        self.boards.push(game.now().board.clone());
        self.done = None;
        Ok(())
    }

    /// Lists the legal moves, and tells the device the place of each one's logit.
    fn list_moves(&mut self, by_key: &[u16]) -> Result<()> {
        self.moves.clear();
        self.ends.clear();
        for (board, places) in self.boards.iter().zip(self.places.write()?.chunks_mut(MOST_MOVES)) {
            let first = self.moves.len();
            list_moves(board, &mut self.moves);
            let moves = &self.moves[first..];
            ensure!(moves.len() <= MOST_MOVES, "{board} has more legal moves than any game allows");
            places.fill(0);
            for (place, &legal) in places.iter_mut().zip(moves) {
                *place = 1 + by_key[policy::key(legal, board.side_to_move())];
            }
            self.ends.push(self.moves.len());
        }
        Ok(())
    }

    /// Waits for the batch's pass.
    pub fn outputs(&self) -> Result<Vec<Output<'_>>> {
        ensure!(self.done.is_some() || self.boards.is_empty(), "the batch has not been submitted");
        self.done.iter().try_for_each(Event::wait)?;
        let mut first = 0;
        let outputs =
            self.ends.iter().zip(self.results.read()?.chunks(RESULTS)).map(|(&end, results)| {
                let moves = &self.moves[std::mem::replace(&mut first, end)..end];
                let results = &results[..FIRST_LOGIT + moves.len()];
                let is_finite = results.iter().fold(true, |so_far, x| so_far & x.is_finite());
                ensure!(is_finite, "the network's numbers overflow. In f16, try --precision f32");
                let (q, d) = if self.has_draws {
                    let mut chances = [results[0], results[1], results[2]];
                    policy::softmax(&mut chances, 1.0);
                    (chances[0] - chances[2], chances[1])
                } else {
                    (results[0].tanh(), 0.0)
                };
                Ok(Output {
                    q,
                    d,
                    m: results[MOVES_LEFT].max(0.0),
                    moves,
                    logits: &results[FIRST_LOGIT..],
                })
            });
        outputs.collect()
    }
}
