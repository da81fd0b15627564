//! A chess engine that runs Leela Chess Zero's networks on enq. Start reading at [`forward`].
//!
//! This is the inside of the `enq-lc0` program, and no stable API.
#![doc(hidden)]
#![forbid(unsafe_code)]

pub mod forward;
pub mod game;
pub mod network;
pub mod planes;
pub mod policy;
pub mod search;
pub mod uci;
