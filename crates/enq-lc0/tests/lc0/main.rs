//! The tests of `enq-lc0`. Those in `device` run on `ENQ_DEVICE`, else on the first GPU, else on the CPU.

mod chess;
mod compilers;
mod device;
mod loader;
mod program;

use std::path::PathBuf;

use enq::Queue;
use enq_lc0::game::{Game, START};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Says that the running test is skipped.
fn skip(reason: &str) {
    println!("skipped: {}: {reason}", std::thread::current().name().unwrap_or("lc0"));
}

/// A file of lc0's networks and outputs. Without them the test is reported as skipped.
fn data(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("ENQ_TEST_DATA").map(|data| PathBuf::from(data).join("lc0"));
    let folder = folder.filter(|folder| folder.is_dir());
    if folder.is_none() {
        skip("no data: ENQ_TEST_DATA does not name a folder with lc0/");
    }
    Some(folder?.join(name))
}

fn recorded<T: DeserializeOwned>(name: &str) -> Option<T> {
    Some(serde_json::from_slice(&std::fs::read(data(&format!("{name}.json"))?).unwrap()).unwrap())
}

/// What lc0 gave for one network.
#[derive(Deserialize)]
struct Record {
    positions: Vec<Case<Evaluated>>,
    #[serde(default)]
    searches: Vec<Case<Searched>>,
}

#[derive(Deserialize)]
struct Case<T> {
    name: String,
    fen: String,
    moves: Vec<String>,
    #[serde(flatten)]
    want: T,
}

#[derive(Deserialize)]
struct Evaluated {
    q: f32,
    d: f32,
    m: f32,
    /// The move, its index, its logit, its prior and lc0's own percentage.
    policy: Vec<(String, usize, f32, f32, f32)>,
}

#[derive(Deserialize)]
struct Searched {
    nodes: u32,
    q: f32,
    bestmove: String,
    visits: Vec<(String, u32, f32)>,
}

impl<T> Case<T> {
    fn game(&self) -> Game {
        Game::new(&self.fen, &self.moves).unwrap()
    }
}

fn after(moves: &str) -> Game {
    Game::new(START, moves.split_whitespace()).unwrap()
}

fn at(fen: &str) -> Game {
    Game::new(fen, [""; 0]).unwrap()
}

fn cpu() -> Queue {
    Queue::new(&enq::device("cpu").unwrap()).unwrap()
}
