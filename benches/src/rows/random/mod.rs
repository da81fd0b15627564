//! The rows of `enq::random`.

use super::Row;

pub(super) fn rows() -> Vec<Row> {
    Vec::new()
}
