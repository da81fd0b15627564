//! The rows of `enq::fft`.

use super::Row;

pub(super) fn rows() -> Vec<Row> {
    Vec::new()
}
