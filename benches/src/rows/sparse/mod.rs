//! The rows of `enq::sparse`.

use super::Row;

pub(super) fn rows() -> Vec<Row> {
    Vec::new()
}
