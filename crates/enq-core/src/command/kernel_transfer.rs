//! The copies and fills that a kernel does, because a GPU's driver would be slow at them.
//!
//! The core has no kernels, so `enq-kernel` gives each device a [`TransferLauncher`]. A device that has
//! none, or cannot compile, leaves all transfers to its driver.

use std::any::TypeId;

use crate::memory::ResourceAccess;
use crate::queue::with_accesses;
use crate::raw::Footprint;
use crate::{Args, Borrowed, Queue, Result};

/// One call of the driver copies so many bytes of rows about as quickly as a kernel, and needs no compiler.
const MOST_BYTES_FOR_THE_DRIVER: usize = 4096;

/// Launches the kernel of a transfer. `None` says that it has done nothing, since it cannot compile that.
///
/// # Safety
/// - The queue's device is a GPU, whose memory has all words of the transfer. Each is aligned, and is
///   covered by the borrows. No word that is written is written twice, or is read.
pub type TransferLauncher =
    unsafe fn(&Queue, &KernelTransfer, TransferBorrows<'_, '_>) -> Option<Result<()>>;

/// What orders a [`KernelTransfer`], as arguments that pass nothing.
pub type TransferBorrows<'a, 'b> = Borrowed<'a, ResourceAccess<'b>>;

/// A transfer in which each work-item of a range stores one word.
#[derive(Clone, Copy, Debug)]
pub struct KernelTransfer {
    /// The command's name.
    pub name: &'static str,
    /// The range, which is not empty.
    pub sizes: [usize; 3],
    /// The size of a word: 1, 2, 4 or 8 in a copy, and 8 or 16 in a fill.
    pub word_bytes: usize,
    /// Where the words come from.
    pub source: WordSource,
    /// Where they go.
    pub to: Words,
}

/// What a [`KernelTransfer`] stores.
#[derive(Clone, Copy, Debug)]
pub enum WordSource {
    /// The same word everywhere, of which a short one is the first half.
    Value([u64; 2]),
    /// Other words in memory.
    Memory(Words),
}

/// One word for each work-item.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    /// The address of the first.
    pub address: usize,
    /// Their strides, in words. An axis of one work-item has the stride 0.
    pub strides: [isize; 3],
}

impl KernelTransfer {
    /// The copy between two footprints with equally many planes, rows and bytes. `None` if the driver
    /// does it as well.
    pub(super) fn copy(name: &'static str, from: Footprint, to: Footprint) -> Option<Self> {
        // The other sizes of an empty matrix may be too large to multiply.
        if to.is_empty() {
            return None;
        }
        let bytes = to.region.size();
        let [from_pitches, to_pitches] = [from, to].map(|side| side.region.pitches());
        // Each axis is its size and its two pitches. One that continues the one before it joins that.
        let mut axes = smallvec::SmallVec::<[[usize; 3]; 3]>::new();
        for (axis, size) in to.region.sizes().into_iter().enumerate() {
            let pitches = [from_pitches[axis], to_pitches[axis]];
            match axes.last_mut() {
                Some(_) if size == 1 => {}
                Some([last, from, to]) if [*last * *from, *last * *to] == pitches => *last *= size,
                _ => axes.push([size, pitches[0], pitches[1]]),
            }
        }
        let is_one_small_call = axes.len() == 2 && axes[1][1] >= axes[0][0];
        if axes.len() == 1 || is_one_small_call && bytes <= MOST_BYTES_FOR_THE_DRIVER {
            return None;
        }
        let pitch_bits = axes[1..].iter().fold(0, |bits, [_, from, to]| bits | from | to);
        let word_bytes =
            1 << (from.start | to.start | axes[0][0] | pitch_bits | 8).trailing_zeros();
        axes[0] = [axes[0][0] / word_bytes, word_bytes, word_bytes];
        axes.retain(|[size, ..]| *size > 1);
        axes.resize(3, [1, 0, 0]);
        let words = |address, side: usize| Words {
            address,
            strides: [0, 1, 2].map(|axis| (axes[axis][side] / word_bytes).cast_signed()),
        };
        let (source, to) = (WordSource::Memory(words(from.start, 1)), words(to.start, 2));
        Some(Self { name, sizes: [0, 1, 2].map(|axis| axes[axis][0]), word_bytes, source, to })
    }

    /// The fill of `len` elements from `address` on, if `pattern` is one aligned word of a kernel.
    pub(super) fn fill(address: usize, len: usize, pattern: &[u8]) -> Option<Self> {
        let (word_bytes, mut value) = (pattern.len(), [0_u64; 2]);
        (matches!(word_bytes, 8 | 16) && address.is_multiple_of(8)).then_some(())?;
        bytemuck::bytes_of_mut(&mut value)[..word_bytes].copy_from_slice(pattern);
        let (source, to) = (WordSource::Value(value), Words { address, strides: [1, 0, 0] });
        Some(Self { name: "fill", sizes: [len, 1, 1], word_bytes, source, to })
    }

    /// Submits it and returns `true`, unless the queue's device has no kernel for it.
    ///
    /// # Safety
    /// - It was made of the footprints of `args`, which are in the memory of a GPU.
    pub(super) unsafe fn submit(&self, queue: &Queue, args: &impl Args) -> Result<bool> {
        let stored = queue.device().kernels().get(launcher_key());
        let Some(launcher) = stored.and_then(|own| own.downcast_ref::<TransferLauncher>()) else {
            return Ok(false);
        };
        with_accesses(self.name, args, |accesses| {
            // SAFETY: the caller's promise. Borrowing rules out an overlap, and a word divides all addresses.
            let outcome = unsafe { launcher(queue, self, Borrowed(accesses)) };
            Ok(outcome.transpose()?.is_some())
        })
    }
}

/// The key of a device's [`TransferLauncher`] among its kernels.
pub(crate) fn launcher_key() -> (TypeId, usize) {
    (TypeId::of::<TransferLauncher>(), 0)
}
