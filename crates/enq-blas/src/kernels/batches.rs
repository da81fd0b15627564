//! Arrays of pointers, for the vendors' functions that take no strided batch.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::Ptr;

use super::operands::{Matrix, Place, at};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::Operand;
use crate::problem::nest::{LEVELS, Nest};

impl Encoder<'_> {
    /// The two batches as arrays of pointers.
    pub(crate) fn listed(&mut self, batches: [Operand; 2]) -> Result<[Operand; 2]> {
        let [a, b] = batches;
        if a.listed && b.listed {
            return Ok(batches);
        }
        let lists = self.temporary(ElementType::U64, [a.count, 2, 1])?;
        let bytes = |x: Operand| Operand { stride: x.stride * x.ty.size(), ..x }.elements();
        let args = (bytes(a), bytes(b), a.count, lists.first());
        // SAFETY: these are its parameters. Both batches have that count, and `lists` has twice as many words.
        unsafe { self.launch(self.load(Kernel::ListAddresses)?, a.count.div_ceil(GROUP), args) }?;
        let list = |col| lists.block((0, col), a.count, 1).address;
        Ok([(a, 0), (b, 1)].map(|(x, col)| Operand { address: list(col), listed: true, ..x }))
    }

    /// The address of three arrays of pointers, one after another, to the matrices of `nest`.
    pub(crate) fn list_nest(&mut self, nest: &Nest, first: [usize; 3]) -> Result<usize> {
        let (kernel, count) = (self.load(Kernel::ListNest)?, nest.count());
        let lists = self.temporary(ElementType::U64, [count, 3, 1])?;
        let levels = nest.levels_in_bytes();
        let args = (Value(first), Value(levels), count, lists.first());
        // SAFETY: these are its parameters. No level is empty, and `lists` has three words for each item.
        unsafe { self.launch(kernel, count.div_ceil(GROUP), args) }.map(|()| lists.address)
    }

    /// `x` as an array of pointers if `other` is one, and otherwise as it is.
    #[inline]
    pub(crate) fn listed_like(&mut self, x: Operand, other: Operand) -> Result<Operand> {
        if other.listed { Ok(self.listed([x, x])?[0]) } else { Ok(x) }
    }
}

/// Writes the address of each matrix of `a`, and then of `b`. Their strides count bytes.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_list_addresses(
    g: Group,
    a: Matrix,
    b: Matrix,
    count: usize,
    lists: Ptr<Ptr<u8>>,
) {
    for item in (g.global_id(0)..count).step_by(g.global_size(0)) {
        let first = Place { row: 0, col: 0, item };
        lists[item] = at::<u8>(&a, first);
        lists[count + item] = at::<u8>(&b, first);
    }
}

/// Writes the addresses of three operands' matrices. Each level is its count, and then each operand's
/// stride in bytes. The first level varies fastest.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_list_nest(
    g: Group,
    first: [usize; 3],
    levels: [[usize; 4]; LEVELS],
    count: usize,
    lists: Ptr<usize>,
) {
    for item in (g.global_id(0)..count).step_by(g.global_size(0)) {
        let (mut addresses, mut rest) = (first, item);
        #[unroll]
        for level in 0..LEVELS {
            if rest > 0 {
                let index = rest % levels[level][0];
                rest /= levels[level][0];
                #[unroll]
                for operand in 0..3 {
                    addresses[operand] += index * levels[level][operand + 1];
                }
            }
        }
        #[unroll]
        for operand in 0..3 {
            lists[operand * count + item] = addresses[operand];
        }
    }
}
