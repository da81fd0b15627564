//! The kernel of every fill. A work-item makes one element, so that a batch can fuse it with its consumer.
//!
//! A block of Philox serves up to four elements. A large launch gives each thread the work-items of
//! 16 bytes, and the compiler sees that they compute the same block, so it does that once.

#[cfg(test)]
mod tests;

use enq_core::{AsView, Element, Queue, Result, ViewMut};
use enq_kernel::prelude::*;

use crate::blocks::block_of;
use crate::distributions::{Distribution, Start, element, words_of};

/// Shorter fills take one kernel wherever they start, so that a batch of them is always the same graph.
const LARGE: usize = 1 << 18;
/// The alignment that a launch needs to give a thread several work-items.
const PACK: usize = 16;

/// `AT_BLOCK` says that the first element's words are the first of their block.
#[kernel(gpu_only)]
fn random<T: KernelType + Element, D: Distribution<T>, const AT_BLOCK: bool>(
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
    let mut block = block_of(start.key, start.stream, number);
    let mut word = ahead as u32 & 3;
    if !AT_BLOCK {
        // Both blocks are the same for all neighbours, which one block that is chosen first would not be.
        let next = block_of(start.key, start.stream, number + 1);
        word += start.streams.first as u32 & 3;
        block = if word < 4 { block } else { next };
    }
    *x = element::<T, D>(distribution, start, ahead, block, word & 3);
}

pub(crate) fn fill<T: KernelType + Element, D: Distribution<T>>(
    q: &Queue,
    mut start: Start,
    distribution: D,
    mut x: ViewMut<'_, T>,
) -> Result<()> {
    if x.len() < LARGE {
        return q.launch(x.len(), random::<T, D, false>(start, distribution, &mut x));
    }
    let unaligned = x.view().erase_shape().as_ptr().addr().wrapping_neg() % PACK / size_of::<T>();
    if unaligned > 0 {
        let (head, rest) = x.into_split_at(unaligned)?;
        fill(q, start, distribution, head)?;
        (start, x) = (start.after(unaligned * words_of::<T>()), rest);
    }
    match start.word() {
        0 => q.launch(x.len(), random::<T, D, true>(start, distribution, &mut x)),
        _ => q.launch(x.len(), random::<T, D, false>(start, distribution, &mut x)),
    }
}
