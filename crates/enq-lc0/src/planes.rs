//! A network's input: 112 planes, each as a mask of 64 squares.

use std::sync::LazyLock;

use cozy_chess::{BitBoard, Board, Color, Piece, Rank, Square};

use crate::game::Game;

pub const PLANES: usize = 112;
/// This plane is not given as a mask, but as the value of all its squares.
pub const CLOCK: usize = 109;

/// Six kinds of piece for each side, and whether the position is a repetition.
const OF_A_POSITION: usize = 13;
const HISTORY: usize = 8;

static START: LazyLock<u64> = LazyLock::new(|| Board::default().hash());

/// The planes of the latest position and the seven before it, as the side to move sees the board.
pub fn encode(game: &Game, planes: &mut [u64; PLANES]) {
    let (now, first) = (game.now(), &game.positions()[0].board);
    let us = now.board.side_to_move();
    let all_if = |holds: bool| if holds { u64::MAX } else { 0 };
    // Before the FEN, its own board stands in, with a double push taken back.
    let pushed = first.en_passant().map_or(BitBoard::EMPTY, |file| {
        let on = |rank: Rank| Square::new(file, rank.relative_to(!first.side_to_move())).bitboard();
        on(Rank::Second) | on(Rank::Fourth)
    });

    let (history, rest) = planes.split_at_mut(HISTORY * OF_A_POSITION);
    let mut positions = game.positions().iter().rev();
    for planes in history.as_chunks_mut::<OF_A_POSITION>().0 {
        let (board, moved, is_repeated) = match positions.next() {
            Some(position) => (&position.board, BitBoard::EMPTY, position.repetitions > 0),
            None if first.hash() != *START => (first, pushed, false),
            None => {
                planes.fill(0);
                continue;
            }
        };
        for (planes, color) in planes.as_chunks_mut::<6>().0.iter_mut().zip([us, !us]) {
            let mut masks = Piece::ALL.map(|piece| board.colored_pieces(color, piece));
            if color != board.side_to_move() {
                masks[Piece::Pawn as usize] ^= moved;
            }
            *planes =
                masks.map(|mask| if us == Color::Black { mask.flip_ranks().0 } else { mask.0 });
        }
        planes[12] = all_if(is_repeated);
    }
    let [ours, theirs] = [us, !us].map(|color| now.board.castle_rights(color));
    let rights = [ours.long, ours.short, theirs.long, theirs.short];
    rest[..4].copy_from_slice(&rights.map(|right| all_if(right.is_some())));
    rest[4..].copy_from_slice(&[all_if(us == Color::Black), now.clock.into(), 0, u64::MAX]);
}
