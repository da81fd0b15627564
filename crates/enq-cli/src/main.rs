//! The `enq` program.

mod dense;
mod market;

fn main() {}
