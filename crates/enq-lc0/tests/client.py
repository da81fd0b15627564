"""Plays against a UCI engine through python-chess, which judges every move.

usage: client.py ENGINE [ARGUMENT...]
"""

import random
import sys

import chess
import chess.engine

MATES_IN_ONE = [
    "6k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 30",
    "rnbqkbnr/pppp1ppp/8/4p3/6P1/5P2/PPPPP2P/RNBQKBNR b KQkq g3 0 2",
    # Only a knight mates.
    "6nb/5Ppk/6pp/8/8/8/8/K7 w - - 0 50",
]


def play_a_game(engine: chess.engine.SimpleEngine) -> None:
    """The engine has Black, against seeded random moves."""
    board, rng = chess.Board(), random.Random(1)
    while (outcome := board.outcome()) is None:
        if board.turn == chess.WHITE:
            board.push(rng.choice(sorted(board.legal_moves, key=str)))
            continue
        played = engine.play(board, chess.engine.Limit(nodes=16), info=chess.engine.INFO_ALL)
        assert played.move is not None and played.move in board.legal_moves, board.fen()
        assert played.info["nodes"] == 16 and played.info["pv"][0] == played.move, played
        board.push(played.move)
    verdict = "won" if outcome.winner == chess.BLACK else "did not win"
    print(f"the engine {verdict} in {board.ply()} plies: {outcome.termination.name}")


def find_mates(engine: chess.engine.SimpleEngine) -> None:
    clock = chess.engine.Limit(white_clock=1, black_clock=1)
    for fen in MATES_IN_ONE:
        board = chess.Board(fen)
        played = engine.play(board, clock, game=fen, info=chess.engine.INFO_SCORE)
        assert played.move is not None and played.info["score"].relative.mate() == 1, played
        board.push(played.move)
        assert board.is_checkmate(), board.fen()


if __name__ == "__main__":
    with chess.engine.SimpleEngine.popen_uci(sys.argv[1:], timeout=120) as opened:
        play_a_game(opened)
        find_mates(opened)
        opened.quit()
