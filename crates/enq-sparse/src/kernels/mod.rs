//! The kernels, for every GPU. The order of each sum depends on the structure and the device alone.

mod blocks;
mod conversions;
mod operands;
mod short_rows;
mod split_rows;
#[cfg(all(test, feature = "cuda", feature = "hip"))]
mod tests;
mod tiles;
mod triangular;

use enq_core::view::Strided;
use enq_core::{Queue, Result};

pub(crate) use self::conversions::{gather, to_dense, update};
pub(crate) use self::tiles::spmm;
pub(crate) use self::triangular::spsv;
#[cfg(all(feature = "checks", not(test)))]
pub(crate) use self::triangular::spsv_with_patience;
use crate::analysis::Part;
use crate::field::Field;
use crate::problem::Product;

/// The most work-groups of one unchecked launch.
const MAX_GROUPS: usize = 1 << 23;

pub(crate) fn spmv<T: Field>(q: &Queue, product: Product<T, Strided>) -> Result<()> {
    match product.a.indices.table.len(Part::Blocks) {
        0 => short_rows::spmv(q, product),
        _ => blocks::spmv(q, product),
    }
}
