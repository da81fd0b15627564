//! A checked call without its Rust types, as the code of every device takes it.

use std::cmp::Reverse;
use std::ops::{Deref, DerefMut};

use bytemuck::{NoUninit, Pod, Zeroable};
use enq_core::view::{ErasedSpan, Read, Write};
use enq_kit::ElementType;
use enq_kit::tensor::TensorLayout;

/// The most dimensions that are transformed.
pub(crate) const MAX_RANK: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, NoUninit)]
#[repr(u32)]
pub(crate) enum Kind {
    Forward,
    Inverse,
    RealForward,
    RealInverse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, NoUninit)]
#[repr(u32)]
pub(crate) enum Precision {
    Single,
    Double,
}

/// The input or the output. It indexes [`Dim::strides`].
pub(crate) type Side = usize;
pub(crate) const INPUT: Side = 0;
pub(crate) const OUTPUT: Side = 1;

/// One dimension of both sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Dim {
    pub(crate) len: usize,
    /// In the elements of each side.
    pub(crate) strides: [isize; 2],
}

/// A short list of dimensions, the outermost first.
#[derive(Clone, Copy, Debug, Default, NoUninit)]
#[repr(C)]
pub(crate) struct Dims {
    dims: [Dim; TensorLayout::MAX_RANK],
    count: usize,
}

/// It has at least one element.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub(crate) struct Problem {
    pub(crate) kind: Kind,
    pub(crate) precision: Precision,
    /// The factor of the result.
    pub(crate) scale: f64,
    /// The 1 to 3 dimensions that are transformed. In a real transform the last has the real length,
    /// and is halved on the complex side. No other has the length 1.
    pub(crate) axes: Dims,
    /// The other dimensions, by falling stride in the output.
    pub(crate) batch: Dims,
}

/// A problem with its memory, which holds every position of it. Those of the output are distinct.
pub(crate) struct Call<'a> {
    pub(crate) name: &'static str,
    pub(crate) problem: Problem,
    /// `None` if it is the output.
    pub(crate) input: Option<ErasedSpan<'a, u8, Read>>,
    pub(crate) output: ErasedSpan<'a, u8, Write>,
    /// Whether the call reads nothing of `output`, and gives all of it a value.
    pub(crate) overwrites: bool,
}

impl Kind {
    pub(crate) fn is_real(self) -> bool {
        matches!(self, Self::RealForward | Self::RealInverse)
    }

    pub(crate) fn is_forward(self) -> bool {
        matches!(self, Self::Forward | Self::RealForward)
    }

    /// Whether this side has real elements.
    pub(crate) fn is_real_on(self, side: Side) -> bool {
        self == [Self::RealForward, Self::RealInverse][side]
    }

    /// The length on this side of the last axis, whose transform has the length `len`.
    pub(crate) fn last_len(self, side: Side, len: usize) -> usize {
        if self.is_real() && !self.is_real_on(side) && len > 0 { len / 2 + 1 } else { len }
    }
}

impl Problem {
    pub(crate) fn element_type(&self, side: Side) -> ElementType {
        let complex = [ElementType::C32, ElementType::C64][self.precision as usize];
        if self.kind.is_real_on(side) { complex.real() } else { complex }
    }

    /// The axes, with the lengths that they have on this side.
    pub(crate) fn axes_on(&self, side: Side) -> Dims {
        let mut axes = self.axes;
        if let Some(last) = axes.last_mut() {
            last.len = self.kind.last_len(side, last.len);
        }
        axes
    }

    /// The batch and then the axes, with the lengths and on both sides the strides of this side.
    pub(crate) fn dims_on(&self, side: Side) -> Dims {
        let axes = self.axes_on(side);
        let own = |dim: &Dim| Dim { strides: [dim.strides[side]; 2], ..*dim };
        self.batch.iter().chain(axes.iter()).map(own).collect()
    }

    /// Gives one side a layout with no gaps, in which either the batch or the axes are innermost.
    /// Returns its number of elements.
    pub(crate) fn make_dense(&mut self, side: Side, batch_is_inner: bool) -> usize {
        let (mut axes, mut stride) = (self.axes_on(side), 1);
        let groups = match batch_is_inner {
            true => [&mut self.batch, &mut axes],
            false => [&mut axes, &mut self.batch],
        };
        for dim in groups.into_iter().flat_map(|dims| dims.iter_mut().rev()) {
            dim.strides[side] = stride as isize;
            stride *= dim.len;
        }
        self.axes.iter_mut().zip(axes.iter()).for_each(|(own, dense)| own.strides = dense.strides);
        stride
    }
}

impl Dims {
    /// The number of positions.
    pub(crate) fn positions(&self) -> usize {
        self.iter().map(|dim| dim.len).product()
    }

    /// The offsets on both sides of the position with this number.
    pub(crate) fn offsets(&self, mut position: usize) -> [isize; 2] {
        self.iter().rev().fold([0; 2], |offsets, dim| {
            let index = (position % dim.len) as isize;
            position /= dim.len;
            [INPUT, OUTPUT].map(|side| offsets[side] + index * dim.strides[side])
        })
    }

    /// The same positions in as few dimensions as possible, by falling stride in the output.
    pub(crate) fn merged(mut self) -> Self {
        by_falling_stride(&mut self);
        let mut merged = Self::default();
        for &dim in self.iter().filter(|dim| dim.len > 1) {
            let span = dim.strides.map(|stride| stride.wrapping_mul(dim.len as isize));
            match merged.last_mut() {
                Some(outer) if outer.strides == span => {
                    *outer = Dim { len: outer.len * dim.len, ..dim }
                }
                _ => merged.extend([dim]),
            }
        }
        merged
    }

    /// Takes the innermost dimension off. If there is none, that is one of length 1.
    pub(crate) fn pop(&mut self) -> Dim {
        let last = self.last().copied().unwrap_or(Dim { len: 1, strides: [0; 2] });
        self.count = self.count.saturating_sub(1);
        last
    }
}

/// Sorts by the strides in the output.
pub(crate) fn by_falling_stride(dims: &mut [Dim]) {
    dims.sort_unstable_by_key(|dim| Reverse(dim.strides[OUTPUT].unsigned_abs()));
}

impl Deref for Dims {
    type Target = [Dim];

    fn deref(&self) -> &[Dim] {
        &self.dims[..self.count]
    }
}

impl DerefMut for Dims {
    fn deref_mut(&mut self) -> &mut [Dim] {
        &mut self.dims[..self.count]
    }
}

/// All lists are made of one tensor's dimensions, so there is always room.
impl Extend<Dim> for Dims {
    fn extend<I: IntoIterator<Item = Dim>>(&mut self, dims: I) {
        for (slot, dim) in self.dims[self.count..].iter_mut().zip(dims) {
            (*slot, self.count) = (dim, self.count + 1);
        }
    }
}

impl FromIterator<Dim> for Dims {
    fn from_iter<I: IntoIterator<Item = Dim>>(dims: I) -> Self {
        let mut list = Self::default();
        list.extend(dims);
        list
    }
}
