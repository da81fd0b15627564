//! What must hold on every device. Those that are ignored take too long for an everyday run on the CPU.

mod formulas;
mod recorded;
mod same_bits;

use enq::Queue;
use enq_lc0::forward::{Batch, Evaluator};
use enq_lc0::game::Game;

fn queue() -> Queue {
    Queue::new(&enq::default_device().unwrap()).unwrap()
}

fn submitted(evaluator: &mut Evaluator, games: &[Game]) -> Batch {
    let mut batch = evaluator.batch().unwrap();
    games.iter().for_each(|game| batch.push(game).unwrap());
    evaluator.submit(&mut batch).unwrap();
    batch
}
