//! The planner: a pure function from commands, with their accesses, to steps and their dependences.

mod program;
mod steps;

pub(crate) use program::Program;
