//! PUCT search. Nothing in it depends on time, so a count of nodes always gives the same tree.
//!
//! Two batches take turns: while the device evaluates one, the search fills the other.

use std::ops::Range;

use anyhow::Result;
use cozy_chess::{Move, Square};

use crate::forward::{Batch, Evaluator, Output};
use crate::game::Game;
use crate::policy;

/// The most playouts of a search. Each takes about a kilobyte.
pub const MOST_NODES: u32 = 2_000_000;

const TEMPERATURE: f32 = 1.359;
/// A batch is sent unfilled after this many descents for each of its places.
const DESCENTS: usize = 8;

/// The nodes of a search. The first is the root, and a node's children are neighbours.
pub struct Tree {
    nodes: Vec<Node>,
    /// The plies of the longest playout.
    pub depth: usize,
    /// The batches that were evaluated.
    pub passes: u32,
}

/// A position, and the move to it. One that has visits and no children ends the game.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub played: Move,
    pub prior: f32,
    pub visits: u32,
    /// Playouts through it that have no value yet.
    pending: u32,
    /// The sum of its visits' values, for the side that played the move.
    sum: f64,
    parent: u32,
    first_child: u32,
    children: u8,
}

/// Searches until the root has `nodes` visits, or `go_on` says no. If `only` has any moves, the root
/// has no others. An evaluator of one position gives plain PUCT, with nothing in flight beside it.
pub fn search(
    evaluator: &mut Evaluator,
    game: &Game,
    only: &[Move],
    nodes: u32,
    go_on: &mut dyn FnMut(&Tree) -> bool,
) -> Result<Tree> {
    let (mut game, nodes, capacity) =
        (game.clone(), nodes.clamp(1, MOST_NODES), evaluator.capacity());
    let root = Node::new(Move { from: Square::A1, to: Square::A1, promotion: None }, 1.0, 0);
    let mut tree = Tree { nodes: vec![root], depth: 0, passes: 0 };
    let mut flights = [(evaluator.batch()?, Vec::new()), (evaluator.batch()?, Vec::new())];
    let mut is_wanted = !game.moves().is_empty();
    for turn in (0..capacity.min(2)).cycle() {
        let (batch, leaves) = &mut flights[turn];
        for (leaf, output) in leaves.drain(..).zip(batch.outputs()?) {
            tree.expand(leaf, &output, if leaf == 0 { only } else { &[] });
        }
        batch.clear();
        is_wanted =
            is_wanted && tree.started() < nodes && (tree.root().visits == 0 || go_on(&tree));
        if is_wanted {
            tree.gather(&mut game, nodes, capacity, batch, leaves)?;
            tree.passes += u32::from(!leaves.is_empty());
            evaluator.submit(batch)?;
        } else if tree.root().pending == 0 {
            break;
        }
    }
    Ok(tree)
}

impl Node {
    fn new(played: Move, prior: f32, parent: usize) -> Self {
        Self {
            played,
            prior,
            visits: 0,
            pending: 0,
            sum: 0.0,
            parent: parent as u32,
            first_child: 0,
            children: 0,
        }
    }

    /// Its mean value for the side that played the move; 0 if it has no visits.
    pub fn q(&self) -> f32 {
        (self.sum / f64::from(self.visits.max(1))) as f32
    }

    fn children(&self) -> Range<usize> {
        self.first_child as usize..self.first_child as usize + usize::from(self.children)
    }
}

impl Tree {
    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    /// The highest prior first.
    pub fn children(&self, node: &Node) -> &[Node] {
        &self.nodes[node.children()]
    }

    /// The moves that both sides would play: a mate in one, or else the most visited. It is empty if
    /// the root of `game` has no move.
    pub fn line(&self, game: &Game) -> Vec<&Node> {
        let mut game = game.clone();
        let mate = self.children(self.root()).iter().find(|child| {
            game.play(child.played);
            let mates = game.outcome() == Some(-1.0);
            game.take_back(1);
            mates
        });
        let best = |node: &Node| {
            let children = self.children(node).iter().rev();
            children.max_by(|a, b| a.visits.cmp(&b.visits).then(a.q().total_cmp(&b.q())))
        };
        let next = |node: &&Node| best(node).filter(|child| child.visits > 0);
        std::iter::successors(mate.or_else(|| best(self.root())), next).collect()
    }

    fn started(&self) -> u32 {
        self.root().visits + self.root().pending
    }

    /// Starts playouts until the batch is full. One that meets a pending leaf steers the next ones
    /// away from it, and is then taken back.
    fn gather(
        &mut self,
        game: &mut Game,
        nodes: u32,
        capacity: usize,
        batch: &mut Batch,
        leaves: &mut Vec<usize>,
    ) -> Result<()> {
        let (mut collisions, mut moves) = (Vec::new(), Vec::new());
        for _ in 0..DESCENTS * capacity {
            if leaves.len() == capacity || self.started() - collisions.len() as u32 == nodes {
                break;
            }
            let leaf = self.descend(&mut moves);
            let node = &self.nodes[leaf];
            if node.visits > 0 {
                self.back_up(leaf, Some(-node.q()));
            } else if node.pending > 1 {
                collisions.push(leaf);
            } else {
                moves.iter().for_each(|&legal| game.play(legal));
                match game.outcome().filter(|_| leaf != 0) {
                    Some(value) => self.back_up(leaf, Some(value)),
                    None => batch.push(game).map(|()| leaves.push(leaf))?,
                }
                game.take_back(moves.len());
            }
        }
        collisions.into_iter().for_each(|leaf| self.back_up(leaf, None));
        Ok(())
    }

    /// Follows the highest scores to a leaf, and leaves a pending playout on the way.
    fn descend(&mut self, moves: &mut Vec<Move>) -> usize {
        moves.clear();
        let mut at = 0;
        loop {
            self.nodes[at].pending += 1;
            let Some(next) = self.choose(&self.nodes[at]) else {
                self.depth = self.depth.max(moves.len());
                return at;
            };
            moves.push(self.nodes[next].played);
            at = next;
        }
    }

    fn choose(&self, node: &Node) -> Option<usize> {
        let (children, visits) = (self.children(node), node.visits as f32);
        let weight = (1.745 + 3.894 * (visits / 38739.0).ln_1p()) * (visits - 1.0).max(1.0).sqrt();
        let visited: f32 =
            children.iter().filter(|child| child.visits > 0).map(|child| child.prior).sum();
        let unvisited = -node.q() - 0.33 * visited.sqrt();
        let mut best = (f32::NEG_INFINITY, None);
        for (child, index) in children.iter().zip(node.children()) {
            let (q, started) = (
                if child.visits > 0 { child.q() } else { unvisited },
                child.visits + child.pending,
            );
            let score = q + weight * child.prior / (1 + started) as f32;
            if score > best.0 {
                best = (score, Some(index));
            }
            // The later ones are untried too, and have no higher prior.
            if started == 0 {
                break;
            }
        }
        best.1
    }

    fn expand(&mut self, leaf: usize, output: &Output<'_>, only: &[Move]) {
        let first = self.nodes.len();
        let moves = output.moves.iter().zip(policy::priors(output.logits, TEMPERATURE));
        let allowed = moves.filter(|(legal, _)| only.is_empty() || only.contains(legal));
        self.nodes.extend(allowed.map(|(&legal, prior)| Node::new(legal, prior, leaf)));
        self.nodes[first..].sort_by(|a, b| b.prior.total_cmp(&a.prior));
        self.nodes[leaf].children = (self.nodes.len() - first) as u8;
        self.nodes[leaf].first_child = first as u32;
        self.back_up(leaf, Some(output.q));
    }

    /// Ends a playout with its value for the side to move at its leaf, or takes it back.
    fn back_up(&mut self, mut at: usize, mut value: Option<f32>) {
        loop {
            let node = &mut self.nodes[at];
            value = value.map(|value| -value);
            node.pending -= 1;
            node.visits += u32::from(value.is_some());
            node.sum += f64::from(value.unwrap_or(0.0));
            if at == 0 {
                return;
            }
            at = node.parent as usize;
        }
    }
}
