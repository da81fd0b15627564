//! The bits of arguments, without their padding, for comparing one call with another.

use std::hash::Hasher;

/// A growing list of words. As a [`Hasher`] it keeps all that it is given.
#[derive(Default)]
pub struct Words(pub(crate) Vec<u64>);

impl Words {
    #[inline]
    pub(crate) fn push(&mut self, word: u64) {
        self.0.push(word);
    }

    #[inline]
    pub(crate) fn address<T>(&mut self, ptr: *const T) {
        self.push(ptr.addr() as u64);
    }

    /// Different words may give one digest, so it only ever finds what is then compared.
    #[inline]
    pub(crate) fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
        words.into_iter().fold(1, |digest: u64, word| {
            (digest.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        })
    }
}

impl Hasher for Words {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.chunks(8).map(|chunk| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            u64::from_le_bytes(word)
        }));
    }

    fn finish(&self) -> u64 {
        Self::digest(self.0.iter().copied())
    }
}
