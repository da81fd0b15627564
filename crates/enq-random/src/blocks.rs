//! Philox4x32-10, from "Parallel random numbers: as easy as 1, 2, 3" by Salmon, Moraes, Dror and Shaw.

use enq_kernel::prelude::*;

/// The four words of Philox4x32-10 for this counter and this key.
///
/// ```
/// assert_eq!(enq_random::philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
/// ```
#[device_fn]
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    rounds(counter, schedule(key))
}

/// The key of each round. A fill works them out once, on the host.
pub(crate) type Schedule = [[u32; 2]; 10];

#[device_fn]
pub(crate) fn schedule(key: [u32; 2]) -> Schedule {
    let [low, high] = key;
    let of = |round: u32| {
        [
            low.wrapping_add(round.wrapping_mul(0x9E37_79B9)),
            high.wrapping_add(round.wrapping_mul(0xBB67_AE85)),
        ]
    };
    [of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7), of(8), of(9)]
}

/// It has no index, so that a batch knows that it cannot fault.
#[device_fn]
fn rounds(counter: [u32; 4], keys: Schedule) -> [u32; 4] {
    let [k0, k1, k2, k3, k4, k5, k6, k7, k8, k9] = keys;
    let halfway = round(round(round(round(round(counter, k0), k1), k2), k3), k4);
    round(round(round(round(round(halfway, k5), k6), k7), k8), k9)
}

#[device_fn]
fn round(state: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let ([a, b, c, d], [low, high]) = (state, key);
    let (first, second) = (a as u64 * 0xD251_1F53, c as u64 * 0xCD9E_8D57);
    [(second >> 32) as u32 ^ b ^ low, second as u32, (first >> 32) as u32 ^ d ^ high, first as u32]
}

// A stream has 2⁶² blocks, so the top two bits of a block's number are free to name a *region*.

/// The region of a stream's own words.
pub(crate) const WORDS: u64 = 0;
/// The regions from which fills make normal values of 32 and of 64 bits. Two neighbours share their
/// words, and a fill may start between them. In the stream's own region it would then use a word
/// that another distribution has already had.
pub(crate) const NORMAL_PAIRS: [u64; 2] = [1 << 62, 2 << 62];
/// The block that gives the seed of a stream's [`Streams`](crate::Streams).
pub(crate) const CHILD_SEED: u64 = 3 << 62;

/// A seed as a key, which is how it is kept. Given the halves of a `u64`, NVRTC would do every round in
/// 64 bits, with a third more instructions.
#[device_fn]
pub(crate) fn key_of(seed: u64) -> [u32; 2] {
    [seed as u32, (seed >> 32) as u32]
}

/// The block with this number in a stream.
#[device_fn]
pub(crate) fn block_of(keys: Schedule, stream: u64, number: u64) -> [u32; 4] {
    let counter = [number as u32, (number >> 32) as u32, stream as u32, (stream >> 32) as u32];
    rounds(counter, keys)
}

/// The first or the second 64 bits of a block. The earlier word is the low half.
#[device_fn]
pub(crate) fn half_of(block: [u32; 4], is_second: bool) -> u64 {
    let [a, b, c, d] = block;
    let (low, high) = if is_second { (c, d) } else { (a, b) };
    low as u64 | (high as u64) << 32
}

/// The word of a block that the lowest two bits of `word` name. It has no index that could fault.
#[device_fn]
pub(crate) fn word_of(block: [u32; 4], word: u32) -> u32 {
    let [a, b, c, d] = block;
    let (even, odd) = if word & 2 == 0 { (a, b) } else { (c, d) };
    if word & 1 == 0 { even } else { odd }
}
