//! The rows of `enq::sparse`.

mod cg;
mod matrices;
pub(super) mod poisson;
mod routines;

use super::Row;

pub(super) fn rows() -> Vec<Row> {
    routines::rows().into_iter().chain(cg::rows()).collect()
}
