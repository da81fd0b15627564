//! The rows of `enq::sparse`.

mod matrices;
mod routines;

use super::Row;

pub(super) fn rows() -> Vec<Row> {
    routines::rows()
}
