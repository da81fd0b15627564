//! The commands of UCI, from a line of text.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use cozy_chess::Color;

use crate::game::{Game, START};
use crate::search::MOST_NODES;

const LIMITS: [&str; 9] =
    ["nodes", "depth", "mate", "movetime", "wtime", "btime", "winc", "binc", "movestogo"];

pub enum Command {
    Uci,
    IsReady,
    NewGame,
    Position(Result<Game>),
    Go(Result<Go>),
    Stop,
    Quit,
    /// One that does nothing here, with the reason if the sender should know it.
    Ignored(Option<String>),
}

/// The limits of a search.
#[derive(Debug, Default)]
pub struct Go {
    /// As in [`LIMITS`].
    limits: [Option<u64>; 9],
    infinite: bool,
    pub(super) only: Vec<String>,
}

impl Command {
    /// Words before the first known one are skipped, as the protocol asks.
    pub fn read(line: &str) -> Self {
        let mut words = line.split_whitespace();
        while let Some(word) = words.next() {
            return match word {
                "uci" => Self::Uci,
                "isready" => Self::IsReady,
                "ucinewgame" => Self::NewGame,
                "position" => Self::Position(position(&words.collect::<Vec<_>>())),
                "go" => Self::Go(Go::read(words)),
                "stop" | "ponderhit" => Self::Stop,
                "quit" => Self::Quit,
                "debug" | "register" => Self::Ignored(None),
                "setoption" => {
                    Self::Ignored(Some("the options are those of the command line".into()))
                }
                _ => continue,
            };
        }
        Self::Ignored(
            line.split_whitespace().next().map(|word| format!("unknown command {word:?}")),
        )
    }
}

fn position(words: &[&str]) -> Result<Game> {
    let (start, moves) =
        words.split_at(words.iter().position(|&word| word == "moves").unwrap_or(words.len()));
    let moves = moves.iter().skip(1);
    match start {
        ["startpos"] => Game::new(START, moves),
        ["fen", fen @ ..] => Game::new(&fen.join(" "), moves),
        _ => bail!(
            "a position is `startpos` or `fen FEN`, and then `moves`: not {:?}",
            start.join(" ")
        ),
    }
}

impl Go {
    fn read<'a>(mut words: impl Iterator<Item = &'a str>) -> Result<Self> {
        let (mut go, mut lists_moves) = (Self::default(), false);
        while let Some(word) = words.next() {
            match (word, LIMITS.iter().position(|&name| name == word)) {
                (_, Some(index)) => {
                    let text = words.next().unwrap_or_default();
                    let number: i64 = text
                        .parse()
                        .with_context(|| format!("`go {word}` needs a number, not {text:?}"))?;
                    // A clock may have run out.
                    go.limits[index] = Some(number.max(0).cast_unsigned());
                }
                ("infinite" | "ponder", _) => go.infinite = true,
                ("searchmoves", _) => lists_moves = true,
                _ if lists_moves => go.only.push(word.into()),
                _ => bail!("`go` has no limit {word:?}"),
            }
        }
        Ok(go)
    }

    /// Whether only `stop` ends it.
    pub fn is_infinite(&self, mover: Color) -> bool {
        self.infinite || (self.limits[..3] == [None; 3] && self.time(mover).is_none())
    }

    pub fn nodes(&self) -> u32 {
        self.limits[0].and_then(|nodes| nodes.try_into().ok()).unwrap_or(MOST_NODES)
    }

    /// The plies of the longest playout.
    pub fn depth(&self) -> u64 {
        let [_, depth, mate, ..] = self.limits;
        depth.or(mate.map(|moves| 2 * moves)).unwrap_or(u64::MAX)
    }

    /// An even share of the clock and the increment, and never over half of what is left.
    pub fn time(&self, mover: Color) -> Option<Duration> {
        let [.., fixed, white, black, white_gain, black_gain, moves] = self.limits;
        let (left, gain) =
            if mover == Color::White { (white, white_gain) } else { (black, black_gain) };
        let share = left
            .map(|left| (left / moves.unwrap_or(30).max(1) + gain.unwrap_or(0) / 2).min(left / 2));
        fixed.into_iter().chain(share).min().map(Duration::from_millis)
    }
}
