//! Strided blocks of bytes or elements, and the copies that move them.

use enq_backend::Transfer;

/// `planes` planes of `rows` rows of `width` consecutive units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub(super) width: usize,
    pub(super) rows: usize,
    pub(super) pitch: usize,
    pub(super) planes: usize,
    pub(super) plane_pitch: usize,
}

impl Region {
    #[inline(always)]
    pub(crate) const fn contiguous(width: usize) -> Self {
        Self { width, rows: 1, pitch: width, planes: 1, plane_pitch: 0 }
    }

    /// The same region in bytes, for elements of `unit` bytes. A pitch can overflow only if there
    /// is no second row or plane, so its value does not matter then.
    pub(super) fn scaled(self, unit: usize) -> Self {
        let [width, pitch, plane_pitch] =
            [self.width, self.pitch, self.plane_pitch].map(|n| n.saturating_mul(unit));
        Self { width, pitch, plane_pitch, ..self }
    }

    /// The units that it holds, gaps not counted.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.width.saturating_mul(self.rows).saturating_mul(self.planes)
    }

    /// Its width, rows and planes.
    pub(crate) fn sizes(&self) -> [usize; 3] {
        [self.width, self.rows, self.planes]
    }

    /// The distance from one unit, row and plane to the next.
    pub(crate) fn pitches(&self) -> [usize; 3] {
        [1, self.pitch, self.plane_pitch]
    }

    /// `count` rows of `width` units, `pitch` apart.
    pub(crate) fn rows(width: usize, count: usize, pitch: usize) -> Self {
        Self { rows: count, pitch, ..Self::contiguous(width) }
    }

    /// The same rows with no gaps.
    pub(crate) fn packed(self) -> Self {
        Self { pitch: self.width, plane_pitch: self.width.saturating_mul(self.rows), ..self }
    }

    /// Copies this region at `src` to the equally sized region `to` at `dst`.
    ///
    /// # Safety
    /// - The host may read the one and write the other, and they do not overlap.
    pub(crate) unsafe fn copy_on_host(self, src: *const u8, to: Self, dst: *mut u8) {
        for transfer in self.transfers(src, to, dst) {
            for row in (0..transfer.rows).map(|row| transfer.row(row)) {
                // SAFETY: the caller's promise covers each row.
                unsafe { crate::worker::copy_bytes(row.src, row.dst, row.width) };
            }
        }
    }

    /// The fewest copies that move this region at `src` to the equally sized region `to` at `dst`.
    /// None of them is empty.
    pub(crate) fn transfers(
        self,
        src: *const u8,
        to: Self,
        dst: *mut u8,
    ) -> impl ExactSizeIterator<Item = Transfer> {
        let Self { width, rows, planes, .. } = self;
        let dense = |side: Self| rows == 1 || side.pitch == width;
        let even = |side: Self| Some(side.plane_pitch) == side.pitch.checked_mul(rows);
        let (mut shape, mut planes) = ((width, rows, self.pitch, to.pitch), planes);
        if self.size() == 0 {
            planes = 0;
        } else if even(self) && even(to) {
            (shape.1, planes) = (rows * planes, 1);
        } else if dense(self) && dense(to) && self.plane_pitch.min(to.plane_pitch) >= width * rows {
            (shape, planes) = ((width * rows, planes, self.plane_pitch, to.plane_pitch), 1);
        }
        let (width, rows, src_pitch, dst_pitch) = shape;
        (0..planes).map(move |plane| {
            let src = src.wrapping_add(plane * self.plane_pitch);
            let dst = dst.wrapping_add(plane * to.plane_pitch);
            if rows == 1 || (src_pitch == width && dst_pitch == width) {
                return Transfer::contiguous(src, dst, width * rows);
            }
            Transfer::pitched((src, src_pitch), (dst, dst_pitch), width, rows)
        })
    }
}
