//! Batches that the planner rewrites, against hand-captured graphs of the same programs as written.

mod chain;
mod independent;
mod on_cpu;
mod products;
mod shallow_water;
mod sparse_cg;

use super::Row;

/// The kernels of the chains' and the shallow water's baselines.
pub(crate) const SOURCE: &str = include_str!("baselines.cu");

const GRAPH: &str = "a graph with dependent launch";

pub(super) fn rows() -> Vec<Row> {
    let mut rows = chain::rows();
    rows.extend(shallow_water::rows());
    rows.extend(independent::rows());
    rows.extend(sparse_cg::rows());
    rows.extend(products::rows());
    rows.extend(on_cpu::rows());
    rows
}
