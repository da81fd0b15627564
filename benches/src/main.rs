//! The benchmarks of enq, each beside its raw baseline.

fn main() {}
