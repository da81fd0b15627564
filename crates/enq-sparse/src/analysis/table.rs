//! The arrays of indices that one analysis leaves on the device.

use std::ops::Range;

use enq_core::{AsView, AsViewMut, Buffer, Device, Queue, Result, View};
use enq_kernel::KernelType;

/// One array of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    /// The index of each row's first entry, and then the number of entries.
    Starts,
    /// The column of each entry.
    Columns,
    /// The column of each entry less its row, or less the first row of its block, as `i16`s.
    Distances,
    /// The [place](crate::formulas) of each entry.
    Places,
    /// What each work-group does.
    Blocks,
    /// The rows that several of the `Blocks` share.
    SplitBlocks,
    /// The long rows of a product with a dense matrix.
    Pieces,
    /// The rows that several of the `Pieces` share.
    SplitPieces,
    /// The matrix's row for each of the table's.
    Order,
    /// The place of each row's entry on the diagonal.
    Pivots,
}

const PARTS: usize = Part::Pivots as usize + 1;

/// Where each [`Part`] of a table starts.
#[derive(Clone, Copy, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Offsets {
    pub(crate) starts: i64,
    pub(crate) columns: i64,
    pub(crate) distances: i64,
    pub(crate) places: i64,
    pub(crate) blocks: i64,
    pub(crate) pieces: i64,
    pub(crate) order: i64,
    pub(crate) pivots: i64,
}

/// Arrays that never change. They share one buffer, so that a kernel may load from all of them while the
/// kernel ahead of it is still running.
#[derive(Debug)]
pub(crate) struct Table {
    buffer: Buffer<u32>,
    ranges: [Range<usize>; PARTS],
}

impl Table {
    /// A part that is not among `parts` is empty.
    ///
    /// It is sent on a queue of its own. So it is good whatever becomes of the queue of the call that
    /// first needs it, and it splits no batch.
    pub(super) fn upload(device: &Device, parts: &[(Part, &[u32])]) -> Result<Self> {
        /// The indices of a cache line.
        const ALIGNMENT: usize = 32;
        let (mut ranges, mut len) = ([const { 0..0 }; PARTS], 0);
        for &(part, indices) in parts {
            ranges[part as usize] = len..len + indices.len();
            len += indices.len().next_multiple_of(ALIGNMENT);
        }
        let q = Queue::new(device)?;
        let mut buffer = q.zeros(len)?;
        for &(part, indices) in parts.iter().filter(|(_, indices)| !indices.is_empty()) {
            q.write(&mut buffer.view_mut().into_slice(ranges[part as usize].clone())?, indices)?;
        }
        Ok(Self { buffer, ranges })
    }

    pub(crate) fn whole(&self) -> View<'_, u32> {
        self.buffer.view()
    }

    #[inline]
    pub(crate) fn part(&self, part: Part) -> View<'_, u32> {
        // Every range lies in the buffer.
        self.whole().into_slice(self.ranges[part as usize].clone()).unwrap_or_else(|_| self.whole())
    }

    #[inline]
    pub(crate) fn len(&self, part: Part) -> usize {
        self.ranges[part as usize].len()
    }

    #[inline]
    pub(crate) fn offsets(&self) -> Offsets {
        let of = |part: Part| self.ranges[part as usize].start as i64;
        Offsets {
            starts: of(Part::Starts),
            columns: of(Part::Columns),
            distances: of(Part::Distances),
            places: of(Part::Places),
            blocks: of(Part::Blocks),
            pieces: of(Part::Pieces),
            order: of(Part::Order),
            pivots: of(Part::Pivots),
        }
    }
}
