//! The rows of `enq::algorithms`.

use super::Row;

pub(super) fn rows() -> Vec<Row> {
    Vec::new()
}
