//! Matrices and tensors in kernel code: elements with a size and a stride on each axis.

use std::panic::Location;

use enq_core::Element;
use enq_core::generated::IndexLimit;

use super::indexing::{__Access, __Stored, __Update, __Value, zero};
use super::memory::load_cell;
use super::{Atomic, AtomicType, Cells, Shared};
use crate::cpu::{Check, Faults};
use crate::ir::{Memory, Ty};
use crate::types::places::Indexable;
use crate::types::{handle_type, ops, owned};
use crate::{Int, KernelType};

/// Elements on `N` axes, with any strides, which every work-item may read with `x[[i, j]]`. The
/// launcher takes `&` of an [`AsElements`](crate::AsElements) that has as many axes.
///
/// Each index is checked against its own axis. Kernel code has these too:
///
/// | Written | Gives |
/// |---|---|
/// | `x.size(axis)`, `x.rows()`, `x.cols()` | the size of an axis, of axis 0, of axis 1. It is 1 for an axis that `x` lacks |
/// | `&x[(i, a..b, ..)]` | a part, with an axis for each range |
/// | `x.row(i)`, `x.column(j)`, `x.transposed()` | those of a matrix |
/// | `x[i]`, `&x[a..b]`, `x.len()`, `x.is_empty()` | as for a slice, if `N` is 1 |
#[derive(Clone, Copy, Debug)]
pub struct NdSlice<T, const N: usize> {
    /// The element whose indices are 0. All are valid while the kernel runs, and nothing writes them.
    pub(crate) ptr: *const T,
    pub(crate) axes: Axes<N>,
}

// SAFETY: it only reads, as a `&[T]` does. The proof of uniformity tells it from cells by this.
unsafe impl<T: Sync, const N: usize> Sync for NdSlice<T, N> {}

/// As [`NdSlice`], where any work-item may also write `x[[i, j]] = value`. The launcher takes `&mut`
/// of an [`AsElementsMut`](crate::AsElementsMut) that has `N` axes.
///
/// Races mean what they do for [`Cells`]. A part with one axis has `atomic(i)`, as in `x.row(i).atomic(j)`.
#[derive(Clone, Copy, Debug)]
pub struct NdCells<T, const N: usize> {
    /// The element whose indices are 0. All are valid while the kernel runs, and only kernel code has one.
    pub(crate) ptr: *mut T,
    pub(crate) axes: Axes<N>,
}

/// A matrix that every work-item may read with `a[[row, column]]`.
pub type MatrixSlice<T> = NdSlice<T, 2>;
/// A matrix that any work-item may read and write with `a[[row, column]]`.
pub type MatrixCells<T> = NdCells<T, 2>;

/// The sizes, and the distances between neighbours in elements.
#[derive(Clone, Copy, Debug)]
pub struct Axes<const N: usize> {
    pub(crate) sizes: [usize; N],
    pub(crate) strides: [isize; N],
}

impl<const N: usize> Axes<N> {
    pub(super) const EMPTY: Self = Self { sizes: [0; N], strides: [0; N] };

    /// The distance of `steps` on `axis`. It can wrap only on the way to an empty part.
    #[inline(always)]
    pub(super) fn distance(&self, axis: usize, steps: usize) -> isize {
        steps.cast_signed().wrapping_mul(self.strides[axis])
    }
}

/// An index into `N` axes: an array or a tuple of integers, or for one axis an integer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index into {N} axes",
    note = "write an integer for each axis, as in `a[[i, j]]`. `a.row(i)` gives a row of a matrix"
)]
pub trait Coordinates<const N: usize>: Copy {
    /// The distance of the element from the first. It is `None`, and a fault, outside the sizes.
    fn offset(self, axes: &Axes<N>, access: &__Access<'_>) -> Option<isize>;
}

impl<I: Int> Coordinates<1> for I {
    #[inline(always)]
    fn offset(self, axes: &Axes<1>, access: &__Access<'_>) -> Option<isize> {
        (self,).offset(axes, access)
    }
}

macro_rules! coordinates {
    ($($rank:literal: ($($index:ident $axis:tt)*))*) => {$(
        impl<$($index: Int),*> Coordinates<$rank> for ($($index,)*) {
            #[inline(always)]
            fn offset(self, axes: &Axes<$rank>, access: &__Access<'_>) -> Option<isize> {
                let is_inside = true $(& (ops::cast::<_, usize>(self.$axis) < axes.sizes[$axis]))*;
                if !is_inside {
                    // One record of a fault for all axes keeps a loop simple enough to vectorise.
                    let mut bad = (0, Check::default());
                    // The first axis needs no test: it is the bad one unless another is.
                    $(if $axis == 0 || ops::cast::<_, usize>(self.$axis) >= axes.sizes[$axis] {
                        let limit = IndexLimit::of_axis($axis, $rank);
                        bad = (ops::cast(self.$axis), Check::of_element::<$index>(axes.sizes[$axis], limit));
                    })*
                    access.fail(bad.0, bad.1);
                }
                let offset = 0_isize $(.wrapping_add(axes.distance($axis, ops::cast(self.$axis))))*;
                is_inside.then_some(offset)
            }
        }

        impl<I: Int> Coordinates<$rank> for [I; $rank] {
            #[inline(always)]
            fn offset(self, axes: &Axes<$rank>, access: &__Access<'_>) -> Option<isize> {
                ($(self[$axis],)*).offset(axes, access)
            }
        }
    )*};
}

/// Calls the macro `$each` with every number of axes, and a name and a number for each axis.
macro_rules! for_each_rank {
    ($each:ident) => {
        $each! {
            1: (A 0) 2: (A 0 B 1) 3: (A 0 B 1 C 2) 4: (A 0 B 1 C 2 D 3) 5: (A 0 B 1 C 2 D 3 E 4)
            6: (A 0 B 1 C 2 D 3 E 4 F 5) 7: (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
            8: (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
        }
    };
}
pub(crate) use for_each_rank;

for_each_rank!(coordinates);

/// What has axes: an [`NdSlice`] or an [`NdCells`], through any references.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a matrix or a tensor with the axes that this needs",
    note = "`row`, `column` and `transposed` need two axes, and a part an index or a range for each axis. A slice has `len()`"
)]
pub trait Shaped<const N: usize> {
    /// The same kind of memory, with `M` axes.
    type Part<const M: usize>;

    /// Its sizes and its strides.
    fn __axes(&self) -> Axes<N>;

    /// # Safety
    /// - From the element at `offset`, every index into `axes` leads to one of its elements.
    unsafe fn __part<const M: usize>(&self, offset: isize, axes: Axes<M>) -> Self::Part<M>;
}

macro_rules! strided {
    ($($name:ident = $memory:ident),*) => {$(
        handle_type!([T: KernelType, const N: usize] $name<T, N> = Ty::strided(T::ty(), Memory::$memory, N););
        owned!([T: KernelType, const N: usize] $name<T, N> = Self { ptr: std::ptr::null_mut(), axes: Axes::EMPTY });

        impl<T, const N: usize> Indexable for $name<T, N> {}

        impl<T> crate::__private::Length for $name<T, 1> {
            #[inline(always)]
            fn length(&self) -> usize {
                self.axes.sizes[0]
            }
        }

        impl<T, const N: usize> Shaped<N> for $name<T, N> {
            type Part<const M: usize> = $name<T, M>;

            #[inline(always)]
            fn __axes(&self) -> Axes<N> {
                self.axes
            }

            #[inline(always)]
            unsafe fn __part<const M: usize>(&self, offset: isize, axes: Axes<M>) -> $name<T, M> {
                $name { ptr: self.ptr.wrapping_offset(offset), axes }
            }
        }
    )*};
}

strided!(NdSlice = ReadOnly, NdCells = Global);

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<S: Shaped<N>, const N: usize> Shaped<N> for $reference {
            type Part<const M: usize> = S::Part<M>;

            #[inline(always)]
            fn __axes(&self) -> Axes<N> {
                S::__axes(self)
            }

            #[inline(always)]
            unsafe fn __part<const M: usize>(&self, offset: isize, axes: Axes<M>) -> S::Part<M> {
                // SAFETY: the caller's promise.
                unsafe { S::__part(self, offset, axes) }
            }
        }
    )*};
}

references!(&S, &mut S);

/// What `x[index]` becomes on the CPU, as in [`indexing`](super::indexing).
#[doc(hidden)]
impl<T: Element, const N: usize> NdSlice<T, N> {
    #[inline(always)]
    pub fn __at<'a>(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> &'a T {
        match index.offset(&self.axes, access) {
            // SAFETY: every index was checked. The reference stays in kernel code, which the elements outlast.
            Some(offset) => unsafe { &*self.ptr.offset(offset) },
            None => zero(),
        }
    }

    #[inline(always)]
    pub fn __get(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> T {
        match index.offset(&self.axes, access) {
            // SAFETY: every index was checked.
            Some(offset) => unsafe { *self.ptr.offset(offset) },
            None => T::zeroed(),
        }
    }
}

/// No type implements it, so that a write to an [`NdSlice`] has this message.
#[diagnostic::on_unimplemented(
    message = "an `NdSlice` or a `MatrixSlice` can only be read",
    label = "this writes one",
    note = "take an `NdCells` or a `MatrixCells`, or `&mut T` for the work-item's own element"
)]
pub trait WrittenIndex {}

#[doc(hidden)]
impl<T, const N: usize> NdSlice<T, N> {
    pub fn __set(&self, _index: impl WrittenIndex, _value: T, _access: &__Access<'_>) {}

    pub fn __update<'a>(&self, _index: impl WrittenIndex, _access: &__Access<'_>) -> &'a mut T {
        crate::__private::phantom()
    }
}

#[doc(hidden)]
impl<T: Element, const N: usize> NdCells<T, N> {
    /// The cell at `index` alone, or none.
    #[inline(always)]
    fn cell(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> Cells<T> {
        let offset = index.offset(&self.axes, access);
        Cells { ptr: self.ptr.wrapping_offset(offset.unwrap_or(0)), len: offset.is_some().into() }
    }

    #[inline(always)]
    pub fn __at(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> __Value<T> {
        __Value(self.__get(index, access))
    }

    #[inline(always)]
    pub fn __get(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> T {
        load(self.cell(index, access))
    }

    #[inline(always)]
    pub fn __set(&self, index: impl Coordinates<N>, value: T, access: &__Access<'_>) {
        let (cell, whole) = (self.cell(index, access), 0..size_of::<T>());
        if access.is_in_bounds() {
            cell.__write(0, value, whole);
        }
    }

    #[inline(always)]
    pub fn __update<'a>(
        &self,
        index: impl Coordinates<N>,
        access: &'a __Access<'a>,
    ) -> __Update<'a, T, Cells<T>> {
        let cells = self.cell(index, access);
        __Update { cells, index: Some(0), value: load(cells), access }
    }
}

/// The first of the cells, or zero if there is none.
#[inline(always)]
fn load<T: Element>(cells: Cells<T>) -> T {
    // SAFETY: it has that element, which other threads only reach as a cell or an atomic.
    if cells.len > 0 { unsafe { load_cell(cells.ptr) } } else { T::zeroed() }
}

impl<T: AtomicType> Shared for NdCells<T, 1> {
    type Element = T;

    #[inline(always)]
    fn checked_atomic(
        self,
        index: impl Int,
        site: &'static Location<'static>,
        faults: &Faults,
    ) -> Atomic<T> {
        let offset = index.offset(&self.axes, &__Access::new(faults, site));
        Atomic(offset.map(|offset| self.ptr.wrapping_offset(offset)))
    }
}
