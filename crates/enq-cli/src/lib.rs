//! The options and the output that enq's own programs share.
//!
//! This is no stable API: anything here may change in any release.
#![doc(hidden)]

mod options;
mod output;
mod table;

pub use options::{Options, paths};
pub use output::{Usage, bytes, count, exit, note, print, print_json, progress, time};
pub use table::Table;
