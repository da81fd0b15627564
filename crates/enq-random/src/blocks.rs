//! Philox4x32-10, from "Parallel random numbers: as easy as 1, 2, 3" by Salmon, Moraes, Dror and Shaw.

use enq_kernel::prelude::*;

/// The four words of Philox4x32-10 for this counter and this key.
///
/// ```
/// assert_eq!(enq_random::philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
/// ```
#[device_fn]
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = counter;
    let [mut low_key, mut high_key] = key;
    #[unroll]
    for _ in 0..10 {
        let (first, second) = (a as u64 * 0xD251_1F53, c as u64 * 0xCD9E_8D57);
        a = (second >> 32) as u32 ^ b ^ low_key;
        b = second as u32;
        c = (first >> 32) as u32 ^ d ^ high_key;
        d = first as u32;
        low_key = low_key.wrapping_add(0x9E37_79B9);
        high_key = high_key.wrapping_add(0xBB67_AE85);
    }
    [a, b, c, d]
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
pub(crate) fn block_of(key: [u32; 2], stream: u64, number: u64) -> [u32; 4] {
    let counter = [number as u32, (number >> 32) as u32, stream as u32, (stream >> 32) as u32];
    philox(counter, key)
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
