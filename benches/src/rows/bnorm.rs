//! Batch normalization.

pub(super) fn rows() -> Vec<super::Row> {
    Vec::new()
}
