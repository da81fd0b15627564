//! The kernels, for every GPU. The order of each sum depends on the structure and the device alone.

mod blocks;
mod conversions;
mod operands;
mod short_rows;
mod split_rows;
mod tiles;
mod triangular;

use enq_core::view::Strided;
use enq_core::{Queue, Result};

#[cfg(feature = "cuda")]
pub(crate) use self::conversions::update;
pub(crate) use self::conversions::{gather, to_dense};
pub(crate) use self::tiles::spmm;
pub(crate) use self::triangular::{spsv, spsv_with_patience};
use crate::analysis::Part;
use crate::field::Field;
use crate::problem::Product;

/// The most work-groups of one unchecked launch.
const MAX_GROUPS: usize = 1 << 23;

pub(crate) fn spmv<T: Field>(q: &Queue, product: Product<T, Strided>) -> Result<()> {
    match (product.a.indices.table.len(Part::Blocks), product.a.indices.is_direct) {
        (0, _) => short_rows::spmv(q, product),
        (_, true) => match crate::analysis::tuning("BLOCK", 1024) {
            1024 => blocks::spmv::<T, true, 4, 1024>(q, product),
            _ => blocks::spmv::<T, true, 8, 2048>(q, product),
        },
        (_, false) => blocks::spmv::<T, false, 4, 1024>(q, product),
    }
}
