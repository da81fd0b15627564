//! benchdnn's problems beside cuDNN.

pub(super) fn rows() -> Vec<super::Row> {
    Vec::new()
}
