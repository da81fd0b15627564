//! The options, the output, the benchmark harness and the matrix files that enq's own programs share.
//!
//! This is no stable API: anything here may change in any release.
#![doc(hidden)]

pub mod bench;
pub mod dense;
pub mod market;
mod memory;
mod options;
mod output;
pub mod sparse;
mod table;

pub use memory::{Allocator, exit_when_out_of_memory};
pub use options::{Options, paths};
pub use output::{
    Usage, bytes, count, exit, note, print, print_json, print_report, progress, time,
};
pub use table::Table;
