//! The bits of arguments, without their padding, for comparing one call with another.

use std::hash::Hasher;

/// The bits of some arguments, as a list of 64-bit words. It implements [`Hasher`] only so that
/// `Hash` can fill it: every byte that it is given is kept.
#[derive(Default)]
pub struct ArgBits(pub(crate) Vec<u64>);

impl ArgBits {
    #[inline]
    pub(crate) fn push(&mut self, word: u64) {
        self.0.push(word);
    }

    #[inline]
    pub(crate) fn address<T>(&mut self, ptr: *const T) {
        self.push(ptr.addr() as u64);
    }

    /// A hash of `words`. Different lists can have the same hash, so callers use it only to find a
    /// candidate, and then compare the words.
    #[inline]
    pub(crate) fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
        words.into_iter().fold(1, |digest: u64, word| {
            (digest.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        })
    }
}

impl Hasher for ArgBits {
    /// Inlined into a caller that knows the length, this is one move for each word instead of a
    /// call of `memcpy`.
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (whole, rest) = bytes.as_chunks();
        self.0.extend(whole.iter().map(|&word| u64::from_le_bytes(word)));
        if !rest.is_empty() {
            let mut word = [0; 8];
            word[..rest.len()].copy_from_slice(rest);
            self.push(u64::from_le_bytes(word));
        }
    }

    fn finish(&self) -> u64 {
        Self::digest(self.0.iter().copied())
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn bytes_of_any_length_are_all_kept_and_padded_with_zeros() {
        for len in 0..=25_u8 {
            let (mut bytes, mut words) = (Vec::from_iter(1..=len), ArgBits::default());
            words.write(&bytes);
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            assert_eq!(Vec::from_iter(words.0.iter().flat_map(|word| word.to_le_bytes())), bytes);
        }
    }
}
