//! Where each kind of policy head keeps the logit of a move, and the priors that logits give.

use cozy_chess::{Color, Move, Piece};

use crate::network::Policy;

/// The outputs of a classical head.
pub const LOGITS: usize = 1858;
/// The outputs of a convolutional head for each square that a move starts from.
pub const MOVE_PLANES: usize = 80;

const DIRECTIONS: [(i32, i32); 8] =
    [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)];
const JUMPS: [(i32, i32); 8] =
    [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)];

/// A move as its mover sees the board: 6 bits for its target, 6 for its origin, and then 1, 2 or 3
/// for a promotion to a queen, a rook or a bishop. One to a knight counts as a plain move.
#[inline]
pub fn key(legal: Move, mover: Color) -> usize {
    let promotion = match legal.promotion {
        Some(Piece::Queen) => 1,
        Some(Piece::Rook) => 2,
        Some(Piece::Bishop) => 3,
        _ => 0,
    };
    promotion << 12
        | (legal.from.relative_to(mover) as usize) << 6
        | legal.to.relative_to(mover) as usize
}

/// The keys of all moves that a piece could make, in the order of a classical head's outputs.
pub fn keys() -> impl Iterator<Item = usize> {
    let promotions =
        (48 << 6..56 << 6).flat_map(|plain| [1, 2, 3].map(|piece| piece << 12 | plain));
    (0..64 << 6).chain(promotions).filter(|&key| plane(key).is_some())
}

/// By key, the place of a move's logit among the outputs of `head`. An attention head takes the key itself.
pub(crate) fn places(head: &Policy) -> Vec<u16> {
    let mut places = vec![0; 4 << 12];
    for (index, key) in keys().enumerate() {
        places[key] = match head {
            Policy::Classical { .. } => index,
            Policy::Convolution { .. } => key / 64 % 64 * MOVE_PLANES + plane(key).unwrap_or(0),
            Policy::Attention { .. } => key,
        } as u16;
    }
    places
}

/// The plane of a convolutional head, if any piece can move so.
fn plane(key: usize) -> Option<usize> {
    let (from, to) = ((key / 64 % 64) as i32, (key % 64) as i32);
    let (files, ranks) = (to % 8 - from % 8, to / 8 - from / 8);
    if let promotion @ 1.. = key >> 12 {
        // Here the order is rook, bishop, queen.
        return (ranks == 1 && files.abs() <= 1)
            .then(|| 64 + 3 * (files + 1) as usize + (promotion + 1) % 3);
    }
    let distance = files.abs().max(ranks.abs());
    let along = |&(right, up): &(i32, i32)| {
        distance > 0 && (right * distance, up * distance) == (files, ranks)
    };
    let line =
        DIRECTIONS.iter().position(along).map(|direction| 7 * direction + distance as usize - 1);
    line.or_else(|| JUMPS.iter().position(|&jump| jump == (files, ranks)).map(|jump| 56 + jump))
}

/// The softmax of the legal moves' logits.
pub fn priors(logits: &[f32], temperature: f32) -> Vec<f32> {
    let mut priors = logits.to_vec();
    softmax(&mut priors, temperature);
    priors
}

pub(crate) fn softmax(x: &mut [f32], temperature: f32) {
    let most = x.iter().copied().fold(f32::MIN, f32::max);
    x.iter_mut().for_each(|x| *x = ((*x - most) / temperature).exp());
    let sum: f32 = x.iter().sum();
    x.iter_mut().for_each(|x| *x /= sum);
}
