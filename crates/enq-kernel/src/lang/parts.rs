//! Parts of slices, matrices and tensors, as the CPU takes them. `ir::parts` has the GPU's twins.
//!
//! A part whose range or index is out of bounds is a fault, and is empty.
#![expect(missing_docs, reason = "only generated code calls these")]

use std::ops::Range;
use std::panic::Location;

use enq_core::generated::IndexLimit;

use super::indexing::__Access;
use super::strided::{Axes, Shaped, for_each_rank};
use super::{Atomics, Cells, Local, NdCells, NdSlice};
use crate::Int;
use crate::cpu::Faults;
use crate::types::ops;

type Site = &'static Location<'static>;

/// What a part keeps of one axis. The macro writes a range as a tuple, whose type the IR can read:
/// `a..` as `(a,)`, `a..b` as `(a, b)`, and `a..=b` as `(a, [b])`. An integer drops the axis.
#[diagnostic::on_unimplemented(
    message = "an index and the ends of a range must be integers",
    note = "cast them with `as`"
)]
pub trait Cut: Copy {
    const KEEPS_AXIS: bool = true;

    /// It is `None`, and a fault, unless it lies within `len`, which `limit` describes.
    fn within(self, len: usize, limit: IndexLimit, access: &__Access<'_>) -> Option<Range<usize>>;
}

/// Checks an end of a range, which unlike an index may equal `len`.
#[inline(always)]
fn up_to(end: impl Int, len: usize, limit: IndexLimit, access: &__Access<'_>) -> Option<usize> {
    if ops::cast::<_, u64>(end) == len as u64 {
        Some(len)
    } else {
        access.check_part(end, len, limit)
    }
}

impl<I: Int> Cut for I {
    const KEEPS_AXIS: bool = false;

    #[inline(always)]
    fn within(self, len: usize, limit: IndexLimit, access: &__Access<'_>) -> Option<Range<usize>> {
        let index = access.check_part(self, len, limit)?;
        Some(index..index + 1)
    }
}

impl<A: Int> Cut for (A,) {
    #[inline(always)]
    fn within(self, len: usize, limit: IndexLimit, access: &__Access<'_>) -> Option<Range<usize>> {
        Some(up_to(self.0, len, limit, access)?..len)
    }
}

impl<A: Int, B: Int> Cut for (A, B) {
    #[inline(always)]
    fn within(self, len: usize, limit: IndexLimit, access: &__Access<'_>) -> Option<Range<usize>> {
        (self.0,).within(up_to(self.1, len, limit, access)?, IndexLimit::RangeEnd, access)
    }
}

impl<A: Int, B: Int> Cut for (A, [B; 1]) {
    #[inline(always)]
    fn within(self, len: usize, limit: IndexLimit, access: &__Access<'_>) -> Option<Range<usize>> {
        (self.0,).within(
            access.check_part(self.1[0], len, limit)? + 1,
            IndexLimit::RangeEnd,
            access,
        )
    }
}

/// A [`Cut`] for each of `N` axes.
#[diagnostic::on_unimplemented(
    message = "a part of {N} axes needs an integer or a range for each of them",
    note = "write `..` for an axis that stays whole"
)]
pub trait Cuts<const N: usize>: Copy {
    /// The offset of the part and its axes, of which there are as many as ranges.
    fn of<const M: usize>(self, whole: &Axes<N>, access: &__Access<'_>)
    -> Option<(isize, Axes<M>)>;
}

macro_rules! cuts {
    ($($rank:literal: ($($cut:ident $axis:tt)*))*) => {$(
        impl<$($cut: Cut),*> Cuts<$rank> for ($($cut,)*) {
            #[inline(always)]
            fn of<const M: usize>(
                self,
                whole: &Axes<$rank>,
                access: &__Access<'_>,
            ) -> Option<(isize, Axes<M>)> {
                const {
                    assert!(0 $(+ $cut::KEEPS_AXIS as usize)* == M, "write a range as `a..b`, not as a tuple")
                };
                let (mut offset, mut part, mut kept) = (0_isize, Axes::EMPTY, 0);
                $(
                    let limit = IndexLimit::of_axis($axis, $rank);
                    let range = self.$axis.within(whole.sizes[$axis], limit, access)?;
                    offset = offset.wrapping_add(whole.distance($axis, range.start));
                    if $cut::KEEPS_AXIS {
                        (part.sizes[kept], part.strides[kept]) = (range.end - range.start, whole.strides[$axis]);
                        kept += 1;
                    }
                )*
                (kept == M).then_some((offset, part))
            }
        }
    )*};
}

for_each_rank!(cuts);

/// What `&x[a..b]` works on, through any references.
#[diagnostic::on_unimplemented(
    message = "kernel code cannot take a range of `{Self}`",
    note = "it can of arrays, slices, `Cells`, `Local` and `Atomics`. A matrix needs both axes: `&a[(i..j, ..)]`"
)]
pub trait Sliceable {
    type Part;

    fn __subslice(self, cut: impl Cut, access: &__Access<'_>) -> Self::Part;
}

/// What `&mut x[a..b]` works on.
#[diagnostic::on_unimplemented(
    message = "kernel code has no `&mut [T]`, and cannot write through a part of `{Self}`",
    note = "add an offset to the index. Parts of `Cells`, `Local` and `NdCells` can be written"
)]
pub trait Writable {}

impl<T, const N: usize> Writable for NdCells<T, N> {}

impl<'a, T> Sliceable for &'a [T] {
    type Part = &'a [T];

    #[inline(always)]
    fn __subslice(self, cut: impl Cut, access: &__Access<'_>) -> &'a [T] {
        match cut.within(self.len(), IndexLimit::Length, access) {
            Some(range) => self.get(range).unwrap_or_default(),
            None => &[],
        }
    }
}

macro_rules! delegated {
    ($([$($generic:tt)*] $ty:ty => $part:ty, |$this:ident| $whole:expr;)*) => {$(
        impl<$($generic)*> Sliceable for $ty {
            type Part = $part;

            #[inline(always)]
            fn __subslice(self, cut: impl Cut, access: &__Access<'_>) -> $part {
                let $this = self;
                $whole.__subslice(cut, access)
            }
        }
    )*};
}

delegated! {
    ['a, T, const N: usize] &'a [T; N] => &'a [T], |array| array.as_slice();
    ['a, T, const N: usize] &'a &mut [T; N] => &'a [T], |array| array.as_slice();
    [S: Sliceable + Copy] &S => S::Part, |reference| (*reference);
}

macro_rules! handles {
    ($($name:ident),*; $($strided:ident),*) => {
        $(impl<T> Writable for $name<T> {}

        impl<T> Sliceable for $name<T> {
            type Part = Self;

            #[inline(always)]
            fn __subslice(self, cut: impl Cut, access: &__Access<'_>) -> Self {
                let Range { start, end } = cut.within(self.len, IndexLimit::Length, access).unwrap_or(0..0);
                Self { ptr: self.ptr.wrapping_add(start), len: end - start }
            }
        })*

        $(impl<T> Sliceable for $strided<T, 1> {
            type Part = Self;

            #[inline(always)]
            fn __subslice(self, cut: impl Cut, access: &__Access<'_>) -> Self {
                part_of(&self, (cut,), access)
            }
        })*
    };
}

handles!(Cells, Local, Atomics; NdSlice, NdCells);

#[inline(always)]
fn part_of<S: Shaped<N>, const N: usize, const M: usize>(
    whole: &S,
    cuts: impl Cuts<N>,
    access: &__Access<'_>,
) -> S::Part<M> {
    let (offset, axes) = cuts.of(&whole.__axes(), access).unwrap_or((0, Axes::EMPTY));
    // SAFETY: each range and each index was checked against its axis, or the part has no elements.
    unsafe { whole.__part(offset, axes) }
}

#[inline(always)]
pub fn subslice<S: Sliceable>(whole: S, cut: impl Cut, site: Site, faults: &Faults) -> S::Part {
    whole.__subslice(cut, &__Access::new(faults, site))
}

#[inline(always)]
pub fn part<const M: usize, const N: usize, S: Shaped<N>, C: Cuts<N>>(
    whole: S,
    cuts: C,
    site: Site,
    faults: &Faults,
) -> S::Part<M> {
    part_of(&whole, cuts, &__Access::new(faults, site))
}

/// Gives back a part that the program has taken with `&mut`.
#[inline(always)]
pub fn writable<W: Writable>(part: W) -> W {
    part
}

#[inline(always)]
pub fn row<S: Shaped<2>>(matrix: S, row: impl Int, site: Site, faults: &Faults) -> S::Part<1> {
    part(matrix, (row, (0_usize,)), site, faults)
}

#[inline(always)]
pub fn column<S: Shaped<2>>(matrix: S, col: impl Int, site: Site, faults: &Faults) -> S::Part<1> {
    part(matrix, ((0_usize,), col), site, faults)
}

#[inline(always)]
pub fn transposed<S: Shaped<2>>(matrix: S) -> S::Part<2> {
    let Axes { sizes: [rows, cols], strides: [down, across] } = matrix.__axes();
    // SAFETY: these are the same elements.
    unsafe { matrix.__part(0, Axes { sizes: [cols, rows], strides: [across, down] }) }
}

#[inline(always)]
pub fn size<const N: usize>(whole: impl Shaped<N>, axis: usize) -> usize {
    if axis < N { whole.__axes().sizes[axis] } else { 1 }
}

#[inline(always)]
pub fn rows<const N: usize>(whole: impl Shaped<N>) -> usize {
    size(whole, 0)
}

#[inline(always)]
pub fn cols<const N: usize>(whole: impl Shaped<N>) -> usize {
    size(whole, 1)
}
