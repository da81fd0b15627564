//! The kernel of every fill. A work-item makes one element, so that a batch can fuse it with its consumer.
//!
//! A block of Philox serves up to four elements. A large launch gives each thread the work-items of
//! 16 bytes, and the compiler sees that they compute the same block, so it does that once.

#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use enq_core::{AsView, Element, Overwritten, Queue, Result, Value, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::kernel::assembly::{self, Assembly, Parameter, Range, constant, parameter, traced};

use crate::blocks::block_of;
use crate::distributions::{Distribution, Start, element, words_of};

/// Shorter fills take one kernel wherever they start, so that a batch of them is always the same graph.
const LARGE: usize = 1 << 18;
/// The alignment that a launch needs to give a thread several work-items.
const PACK: usize = 16;

/// It is assembled, because a `#[kernel]` must allow for scalars on the device. Each thread would then copy
/// the keys into its own registers, and a fill would be a fifth slower.
struct Fill<T, D> {
    /// Whether the first element's words are the first of their block.
    is_at_block: bool,
    types: PhantomData<(T, D)>,
}

impl<T: KernelType, D: Distribution<T>> Assembly for Fill<T, D> {
    fn name(&self) -> &'static str {
        "random"
    }

    fn variant(&self) -> usize {
        self.is_at_block.into()
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::Item, Parameter::Value, Parameter::Value, Parameter::OwnMut]
    }

    fn body(&self) {
        let (item, start) = (parameter::<Item>("item"), parameter::<Start>("start"));
        let (distribution, x) = (parameter::<D>("distribution"), parameter::<&mut T>("x"));
        traced!(random)(constant(self.is_at_block), item, start, distribution, x);
    }
}

#[device_fn]
fn random<T: KernelType, D: Distribution<T>>(
    is_at_block: bool,
    item: Item,
    start: Start,
    distribution: D,
    x: &mut T,
) {
    let index = item.global_index() as u64;
    let ahead = index * const { words_of::<T>() as u64 };
    // NVRTC does not see that `(4·k + 1) >> 2` is `k`, so the place within the block is subtracted first.
    // That place goes through a table, or the subtraction would be simplified away before it is a constant.
    let shift = const { 3 - words_of::<T>() as u32 };
    let within = 0x3210_u32 >> (4 * (index as u32 & ((1 << shift) - 1))) & 3;
    let number = start.block + ((index - within as u64) >> shift);
    let mut block = block_of(start.keys, start.stream, number);
    let mut word = ahead as u32 & 3;
    if !is_at_block {
        // Both blocks are the same for all neighbours, which one block that is chosen first would not be.
        let next = block_of(start.keys, start.stream, number + 1);
        word += start.streams.first as u32 & 3;
        block = if word < 4 { block } else { next };
    }
    *x = element::<T, D>(distribution, start, ahead, block, word & 3);
}

/// `x` is not empty, and the queue's device runs kernels and has no host memory.
pub(crate) fn fill<T: KernelType + Element, D: Distribution<T>>(
    q: &Queue,
    mut start: Start,
    distribution: D,
    mut x: ViewMut<'_, T>,
) -> Result<()> {
    let unaligned = address(&x).wrapping_neg() % PACK / size_of::<T>();
    if x.len() >= LARGE && unaligned > 0 {
        let (head, rest) = x.into_split_at(unaligned)?;
        fill(q, start, distribution, head)?;
        (start, x) = (start.after(unaligned * words_of::<T>()), rest);
    }
    let is_at_block = x.len() >= LARGE && start.word() == 0;
    let (mut range, strides) = (Range::new([x.len(), 1, 1]), [isize::from(x.len() > 1), 0, 0]);
    range.add_elements(address(&x), strides);
    let values = ((None::<View<u8>>, Value(start)), (None::<View<u8>>, Value(distribution)));
    let args = (values, Overwritten::new(x.erase_shape()), Value(strides));
    // SAFETY: these are the parameters that `body` declares, and each work-item has one element of `x`.
    unsafe { assembly::launch(q, &Fill::<T, D> { is_at_block, types: PhantomData }, &range, args) }
}

fn address<T: Element>(x: &ViewMut<'_, T>) -> usize {
    x.view().erase_shape().as_ptr().addr()
}
