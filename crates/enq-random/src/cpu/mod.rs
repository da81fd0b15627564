//! Fills on the host. One vectorised loop makes a tile of Philox's blocks, and another makes elements of them.

use enq_core::op::{self, Call, Host};
use enq_core::view::RawViewMut;
use enq_core::{Element, Overwritten, Queue, Result, Value, ViewMut};
use enq_kernel::KernelType;
use enq_kit::host::{inlined, vectorized};
use rayon::prelude::*;

use crate::blocks::block_of;
use crate::distributions::{Distribution, Start, element, words_of};

/// The blocks of a tile, which stays in the first-level cache.
const TILE: usize = 256;
/// The elements that a core takes at a time. Fewer are not worth waking it for.
const CHUNK: usize = 1 << 14;

pub(crate) fn fill<T: KernelType + Element, D: Distribution<T>>(
    q: &Queue,
    name: &'static str,
    start: Start,
    distribution: D,
    x: ViewMut<'_, T>,
) -> Result<()> {
    let call = Call::<Host, (Value<Start>, Value<D>, RawViewMut<T>)>::new(name, |cx| {
        Ok(cx.enqueue(|(Value(start), Value(distribution), x)| {
            let chunk = |(number, x): (usize, &mut [T])| {
                fill_chunk(start.after(number * CHUNK * words_of::<T>()), distribution, x);
            };
            if x.len() <= 2 * CHUNK {
                chunk((0, x));
            } else {
                enq_cpu::on_compute_pool(|| x.par_chunks_mut(CHUNK).enumerate().for_each(chunk));
            }
            Ok(())
        })?)
    });
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe {
        op::submit(
            q,
            call.self_contained(),
            (Value(start), Value(distribution), Overwritten::new(x)),
        )
    }
}

fn fill_chunk<T: KernelType + Element, D: Distribution<T>>(
    mut start: Start,
    distribution: D,
    mut x: &mut [T],
) {
    let (words, mut tile) = (words_of::<T>(), [[0; 4]; TILE]);
    while !x.is_empty() {
        let is_whole = start.word() == 0 && x.len() * words >= 4;
        let blocks = &mut tile[..if is_whole { TILE.min(x.len() * words / 4) } else { 1 }];
        generate(start, blocks);
        let len = if is_whole { blocks.len() * 4 } else { 4 - start.word() } / words;
        let (now, later) = x.split_at_mut(len.min(x.len()));
        if is_whole {
            transform(start, distribution, blocks, now);
        } else {
            // The block is made whole, so that the formula is compiled only once.
            let (skipped, mut all) = (start.word(), [T::zeroed(); 4]);
            let mut earlier = start;
            earlier.streams.first -= skipped as u64;
            transform(earlier, distribution, blocks, &mut all);
            now.copy_from_slice(&all[skipped / words..][..now.len()]);
        }
        (start, x) = (start.after(now.len() * words), later);
    }
}

fn generate(start: Start, blocks: &mut [[u32; 4]]) {
    vectorized(
        #[inline(always)]
        || {
            for (ahead, block) in blocks.iter_mut().enumerate() {
                *block = inlined!(block_of(start.keys, start.stream, start.block + ahead as u64));
            }
        },
    );
}

/// Gives `x` the elements of whole blocks.
#[inline(never)]
fn transform<T: KernelType + Element, D: Distribution<T>>(
    start: Start,
    distribution: D,
    blocks: &[[u32; 4]],
    x: &mut [T],
) {
    vectorized(
        #[inline(always)]
        || {
            let groups = x.chunks_exact_mut(const { 4 / words_of::<T>() });
            for (number, (group, &block)) in groups.zip(blocks).enumerate() {
                let made = std::convert::identity(
                    #[inline(always)]
                    |word: u32| {
                        let ahead = 4 * number as u64 + u64::from(word);
                        inlined!(element(distribution, start, ahead, block, word))
                    },
                );
                // A loop this long would not be unrolled, and its parent then not vectorised.
                if const { words_of::<T>() == 1 } {
                    [group[0], group[1], group[2], group[3]] = [made(0), made(1), made(2), made(3)];
                } else {
                    [group[0], group[1]] = [made(0), made(2)];
                }
            }
        },
    );
}
