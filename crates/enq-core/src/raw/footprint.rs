//! The bytes that a span's elements take up.

use std::ops::Range;

use super::Region;

/// The most runs of consecutive bytes that a footprint lists separately.
const MAX_RUNS: usize = 1 << 20;

/// Bytes of one allocation, by their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Footprint {
    pub(crate) start: usize,
    pub(crate) region: Region,
}

impl Footprint {
    /// The footprint of an empty span, or of a resource that is not memory.
    pub(crate) const NONE: Self = Self::of(0..0);

    pub(crate) const fn of(range: Range<usize>) -> Self {
        Self { start: range.start, region: Region::contiguous(range.end - range.start) }
    }

    /// An empty span always has a `width` of 0, whichever of its sizes is 0.
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.region.width == 0
    }

    /// Makes its one plane `count` planes that are `pitch` bytes apart, and gives the bytes in them all.
    pub(crate) fn repeat(&mut self, count: usize, pitch: usize) -> usize {
        (self.region.planes, self.region.plane_pitch) = (count, pitch);
        self.region.size()
    }

    /// The addresses from the first byte to the last, gaps included.
    #[inline]
    pub(crate) fn hull(&self) -> Range<usize> {
        let Region { width, rows, pitch, planes, plane_pitch } = self.region;
        if self.is_empty() {
            return 0..0;
        }
        self.start..self.start + (planes - 1) * plane_pitch + (rows - 1) * pitch + width
    }

    /// Whether it is one run of consecutive bytes, with none of them twice.
    #[inline(always)]
    pub(crate) fn is_contiguous(&self) -> bool {
        if self.region.rows == 1 && self.region.planes == 1 {
            return !self.is_empty();
        }
        let Region { width, rows, planes, .. } = self.merged();
        width > 0 && rows == 1 && planes == 1 && width == self.region.size()
    }

    /// Whether the two may share a byte.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let (own, other) = (self.hull(), other.hull());
        own.start < other.end && other.start < own.end
    }

    /// Whether `self` certainly includes every byte of `other`. No two elements of `self` may share
    /// a byte.
    #[inline]
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self == other || {
            let (own, theirs) = (self.hull(), other.hull());
            own.start <= theirs.start && theirs.end <= own.end && own.len() == self.region.size()
        }
    }

    /// Its runs of consecutive bytes, none of them empty; `None` if there are too many to list.
    pub(crate) fn runs(&self) -> Option<impl Iterator<Item = Range<usize>> + use<>> {
        let (start, Region { width, rows, pitch, planes, plane_pitch }) =
            (self.start, self.merged());
        let count = if width == 0 { 0 } else { rows.saturating_mul(planes) };
        let starts =
            (0..count).map(move |run| start + run / rows * plane_pitch + run % rows * pitch);
        (count <= MAX_RUNS).then(|| starts.map(move |start| start..start + width))
    }

    /// The runs of consecutive bytes or, if there are too many, the [hull](Self::hull).
    pub(crate) fn runs_or_hull(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let runs = self.runs();
        let hull = runs.is_none().then(|| self.hull());
        runs.into_iter().flatten().chain(hull)
    }

    /// The same bytes, with neighbouring rows and planes joined, and a repeated plane taken once.
    fn merged(&self) -> Region {
        let mut region = self.region;
        if region.plane_pitch == 0 {
            region.planes = region.planes.min(1);
        }
        if region.pitch == region.width {
            (region.width, region.rows) = (region.width * region.rows, 1);
        }
        if region.rows == 1 && region.plane_pitch == region.width {
            (region.width, region.planes) = (region.width * region.planes, 1);
        }
        region
    }
}
