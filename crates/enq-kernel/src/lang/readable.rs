//! The bounds of device functions that read any kind of memory.

use enq_core::Element;

use super::indexing::{__Access, __Indexed, __Loaded, __Value};
use super::parts::Sliceable;
use super::strided::{Coordinates, Shaped};
use super::{Cells, Local, NdCells, NdSlice};
use crate::__private::Length;
use crate::types::Owned;
use crate::types::places::Indexable;
use crate::{Int, KernelType};

/// Elements on one axis that a device function only reads: a `&[T]`, [`Cells`], [`Local`] memory, or a
/// row or a column of a matrix. Pass an array as `&array[..]`.
///
/// The function has `x[i]`, `&x[a..b]`, `x.len()` and `x.is_empty()`. It is compiled for each kind
/// of memory, so it costs what a function for that kind alone would.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a slice, `Cells`, `Local` or row of `{T}`",
    note = "pass an array as `&array[..]`, and cells without `&`"
)]
pub trait Readable<T>: sealed::Reads<T> + Sliceable<Part = Self> + Length {}

/// An [`NdSlice`] or an [`NdCells`] that a device function only reads. It has all that an `NdSlice` has.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `NdSlice` or `NdCells` of `{T}` with {N} axes"
)]
pub trait NdReadable<T, const N: usize>:
    sealed::ReadsAxes<T, N> + Shaped<N, Part<N> = Self> + Shaped<N, Part<1>: Readable<T> + 'static>
{
}

mod sealed {
    use super::{__Access, __Value, Coordinates, Indexable, Int, Owned};

    pub trait Reads<T>: Owned + Indexable {
        #[inline(always)]
        fn __at(&self, index: impl Int, access: &__Access<'_>) -> __Value<T> {
            __Value(self.__get(index, access))
        }

        fn __get(&self, index: impl Int, access: &__Access<'_>) -> T;
    }

    pub trait ReadsAxes<T, const N: usize>: Owned + Indexable {
        #[inline(always)]
        fn __at(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> __Value<T> {
            __Value(self.__get(index, access))
        }

        fn __get(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> T;
    }
}

macro_rules! readable {
    ($($ty:ty: $get:expr;)*) => {$(
        impl<T: KernelType + Element> Readable<T> for $ty {}

        impl<T: KernelType + Element> sealed::Reads<T> for $ty {
            #[inline(always)]
            fn __get(&self, index: impl Int, access: &__Access<'_>) -> T {
                $get(self, index, access)
            }
        }
    )*};
}

readable! {
    &[T]: <[T] as __Indexed<T>>::__get;
    Cells<T>: __Loaded::__get;
    Local<T>: __Loaded::__get;
    NdSlice<T, 1>: NdSlice::__get;
    NdCells<T, 1>: NdCells::__get;
}

macro_rules! strided {
    ($($name:ident),*) => {$(
        impl<T: KernelType + Element, const N: usize> NdReadable<T, N> for $name<T, N> {}

        impl<T: KernelType + Element, const N: usize> sealed::ReadsAxes<T, N> for $name<T, N> {
            #[inline(always)]
            fn __get(&self, index: impl Coordinates<N>, access: &__Access<'_>) -> T {
                $name::__get(self, index, access)
            }
        }
    )*};
}

strided!(NdSlice, NdCells);
