//! Loads and stores of cooperative matrices, and asynchronous copies into local memory.
//!
//! In memory a matrix is 16 *lines*, its rows or its columns, of two *pieces* of 8 adjacent numbers.
//! There is a piece for each work-item of the team: numbers `8 * block` to `8 * block + 7` make up a block.

use std::array::from_fn;
use std::ops::Range;
use std::panic::Location;

use enq_core::Element;

use super::{CooperativeMatrix, team};
use crate::cpu::Faults;
use crate::lang::indexing::__Access;
use crate::lang::memory::{load_cell, store_part_of_cell};
use crate::types::ops::{self, sealed::Sealed};
use crate::{Cells, Group, Int, KernelType, Local, Real, Vec2, Vec4, Vec8, Vec16};

/// An element of memory that holds matrices: `f16`, `bf16` or `f32`, or a vector of one of those.
#[diagnostic::on_unimplemented(
    message = "memory of `{Self}` cannot hold a cooperative matrix",
    note = "use `f16`, `bf16` or `f32`, or a `Vec2`, `Vec4`, `Vec8` or `Vec16` of one"
)]
pub trait MatrixElement: KernelType + Element + Sealed {
    /// The type of its numbers.
    type Number: Real;
}

macro_rules! elements {
    ($($(#[$when:meta])* [$($generic:tt)*] $element:ty: $number:ty;)*) => {$(
        $(#[$when])*
        impl<$($generic)*> MatrixElement for $element {
            type Number = $number;
        }
    )*};
}

elements! {
    [] f32: f32;
    #[cfg(feature = "f16")] [] half::f16: Self;
    #[cfg(feature = "f16")] [] half::bf16: Self;
    [T: Real] Vec2<T>: T;
    [T: Real] Vec4<T>: T;
    [T: Real] Vec8<T>: T;
    [T: Real] Vec16<T>: T;
}

/// Memory that matrices and asynchronous copies are read from: a slice, [`Cells`] or [`Local`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not memory that this can read",
    note = "pass a slice, `Cells` or `Local`"
)]
pub trait MatrixSource: Copy + sealed::Memory {
    /// The type of its elements.
    type Element: Element;
    /// The element at `index`; or a fault, and zeros.
    #[doc(hidden)]
    fn __read(self, index: impl Int, access: &__Access<'_>) -> Self::Element;
}

/// Memory that matrices are stored in: [`Cells`] or [`Local`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not memory that this can write",
    note = "pass `Cells` or `Local`"
)]
pub trait MatrixTarget: MatrixSource {
    /// Stores these bytes of `value` in the element at `index`; or faults.
    #[doc(hidden)]
    fn __write_part(
        self,
        index: impl Int,
        value: Self::Element,
        bytes: Range<usize>,
        access: &__Access<'_>,
    );
}

mod sealed {
    /// The emitter knows only these kinds of memory, and no program's code may be given a `Cells`.
    pub trait Memory {}

    impl<T> Memory for &[T] {}
    impl<T> Memory for crate::Cells<T> {}
    impl<T> Memory for crate::Local<T> {}
}

impl<T: Element> MatrixSource for &[T] {
    type Element = T;

    #[inline(always)]
    fn __read(self, index: impl Int, access: &__Access<'_>) -> T {
        access.check(index, self.len()).map_or(T::zeroed(), |index| self[index])
    }
}

macro_rules! cells {
    ($($name:ident: $load:path, $store:path;)*) => {$(
        impl<T: Element> MatrixSource for $name<T> {
            type Element = T;

            #[inline(always)]
            fn __read(self, index: impl Int, access: &__Access<'_>) -> T {
                // SAFETY: the index was checked. Other threads only reach it as a cell or an atomic.
                self.place(index, access).map_or(T::zeroed(), |ptr| unsafe { $load(ptr) })
            }
        }

        impl<T: Element> MatrixTarget for $name<T> {
            #[inline(always)]
            fn __write_part(self, index: impl Int, value: T, bytes: Range<usize>, access: &__Access<'_>) {
                if let Some(ptr) = self.place(index, access) {
                    // SAFETY: as for the read.
                    unsafe { $store(ptr, value, bytes) };
                }
            }
        }
    )*};
}

cells! {
    Cells: load_cell, store_part_of_cell;
    Local: std::ptr::read, store_part;
}

/// # Safety
/// - `ptr` is valid, and no other thread uses it.
#[inline(always)]
unsafe fn store_part<T: Element>(ptr: *mut T, value: T, bytes: Range<usize>) {
    // SAFETY: the caller's promise.
    let target = bytemuck::bytes_of_mut(unsafe { &mut *ptr });
    target[bytes.clone()].copy_from_slice(&bytemuck::bytes_of(&value)[bytes]);
}

/// Where the pieces of a matrix lie.
#[derive(Clone, Copy)]
enum Pieces<I> {
    /// The index of the first line, and the distance between lines.
    Strided(I, I),
    /// Each work-item has shared the index of its own piece.
    Shared,
}

/// A work-item's part in a load or a store.
#[derive(Clone, Copy)]
struct Transfer<I> {
    member: usize,
    is_row_major: bool,
    pieces: Pieces<I>,
}

/// The line that a piece is in, and which half of that it is.
#[inline(always)]
fn line_and_half(piece: usize, is_row_major: bool) -> (usize, usize) {
    let (down, across) = (piece / 8 % 2, piece / 16);
    if is_row_major { (down * 8 + piece % 8, across) } else { (across * 8 + piece % 8, down) }
}

impl<I: Int> Transfer<I> {
    /// A fault shows an index as the program's type would.
    #[inline(always)]
    fn is_signed() -> bool {
        I::MIN < I::ZERO
    }

    /// Which element of memory, and which number in that, is the work-item's `element` of an `M`.
    #[inline(always)]
    fn locate<M: CooperativeMatrix, E>(self, element: usize) -> (u64, usize) {
        let (quad, paired) = (self.member / 4, self.member % 4 * 2 + element % 2);
        let is_across = M::IS_RIGHT == self.is_row_major;
        let (piece, offset) = if is_across { (paired, quad) } else { (quad, paired) };
        let piece = element / 2 * 8 + piece;
        let (first, offset) = match self.pieces {
            Pieces::Shared => (team::index_of(piece), offset),
            Pieces::Strided(at, stride) => {
                let (line, half) = line_and_half(piece, self.is_row_major);
                (ops::cast(I::add(at, I::mul(ops::cast(line), stride))), half * 8 + offset)
            }
        };
        let width = size_of::<E>() / size_of::<M::Number>();
        (first.saturating_add((offset / width) as u64), offset % width)
    }

    fn load<M: CooperativeMatrix, S: MatrixSource>(self, memory: S, access: &__Access<'_>) -> M {
        M::from_elements(from_fn(|element| {
            let (index, number) = self.locate::<M, S::Element>(element);
            let whole = match Self::is_signed() {
                true => memory.__read(index.cast_signed(), access),
                false => memory.__read(index, access),
            };
            bytemuck::cast_slice(&[whole])[number]
        }))
    }

    fn store<M: CooperativeMatrix, S: MatrixTarget>(
        self,
        memory: S,
        matrix: M,
        access: &__Access<'_>,
    ) {
        for (element, value) in matrix.elements().into_iter().enumerate() {
            let (index, number) = self.locate::<M, S::Element>(element);
            let (mut whole, size) = ([bytemuck::Zeroable::zeroed()], size_of::<M::Number>());
            bytemuck::cast_slice_mut::<S::Element, _>(&mut whole)[number] = value;
            let bytes = number * size..(number + 1) * size;
            match Self::is_signed() {
                true => memory.__write_part(index.cast_signed(), whole[0], bytes, access),
                false => memory.__write_part(index, whole[0], bytes, access),
            }
        }
    }
}

/// Defines a method as programs see it, and its twin that generated code calls with its place in the
/// source and its faults.
macro_rules! checked {
    (
        $(#[$doc:meta])* [$($async:tt $await:tt)?] fn $name:ident, $twin:ident [$($generic:tt)*]
        ($this:ident, $access:ident $(, $param:ident: $ty:ty)*) -> $output:ty $body:block
    ) => {
        $(#[$doc])*
        pub $($async)? fn $name<$($generic)*>(self $(, $param: $ty)*) -> $output {
            self.$twin($($param,)* Location::caller(), &Faults::default())$(.$await)?
        }

        #[doc(hidden)]
        #[inline(always)]
        pub $($async)? fn $twin<$($generic)*>(
            $this, $($param: $ty,)* site: &'static Location<'static>, faults: &Faults,
        ) -> $output {
            let $access = &__Access::new(faults, site);
            $body
        }
    };
}

/// Defines the loads and stores of one layout.
macro_rules! transfers {
    (
        $is_row_major:literal $line:literal: $load:ident $_load:ident, $store:ident $_store:ident,
        $gather:ident $_gather:ident, $scatter:ident $_scatter:ident, $piece:ident
    ) => {
        checked! {
            #[doc = concat!("The matrix whose ", $line, " `i` is the 16 numbers from `memory[at + i * stride]` on.")]
            /// The whole team passes the same arguments; otherwise the result is unspecified.
            [async await] fn $load, $_load [M: CooperativeMatrix, I: Int] (
                self, access, memory: impl MatrixSource<Element: MatrixElement<Number = M::Number>>, at: I, stride: I
            ) -> M {
                self.transfer($is_row_major, Pieces::Strided(at, stride)).load(memory, access)
            }
        }

        checked! {
            #[doc = concat!("Stores `matrix` where [`", stringify!($load), "`](Self::", stringify!($load), ") would find it.")]
            [async await] fn $store, $_store [M: CooperativeMatrix, I: Int] (
                self, access, memory: impl MatrixTarget<Element: MatrixElement<Number = M::Number>>, at: I, stride: I, matrix: M
            ) -> () {
                self.transfer($is_row_major, Pieces::Strided(at, stride)).store(memory, matrix, access);
            }
        }

        checked! {
            #[doc = concat!("The matrix of which each work-item says where one piece lies: half of a ", $line, " is the 8 numbers")]
            #[doc = concat!("from `memory[at]` on. [`", stringify!($piece), "`](Self::", stringify!($piece), ") says which half that is.")]
            [async await] fn $gather, $_gather [M: CooperativeMatrix, I: Int] (
                self, access, memory: impl MatrixSource<Element: MatrixElement<Number = M::Number>>, at: I
            ) -> M {
                team::share_index(self, ops::cast(at)).await;
                self.transfer::<I>($is_row_major, Pieces::Shared).load(memory, access)
            }
        }

        checked! {
            #[doc = concat!("Stores `matrix` where [`", stringify!($gather), "`](Self::", stringify!($gather), ") would find it.")]
            [async await] fn $scatter, $_scatter [M: CooperativeMatrix, I: Int] (
                self, access, memory: impl MatrixTarget<Element: MatrixElement<Number = M::Number>>, at: I, matrix: M
            ) -> () {
                team::share_index(self, ops::cast(at)).await;
                self.transfer::<I>($is_row_major, Pieces::Shared).store(memory, matrix, access);
            }
        }

        #[doc = concat!("The ", $line, ", and the half of it (0 or 1), whose index this work-item gives to")]
        #[doc = concat!("[`", stringify!($gather), "`](Self::", stringify!($gather), ") and [`", stringify!($scatter), "`](Self::", stringify!($scatter), ").")]
        #[inline(always)]
        pub fn $piece(self) -> (u32, u32) {
            let (line, half) = line_and_half(self.member(), $is_row_major);
            (line as u32, half as u32)
        }
    };
}

/// Loads and stores of cooperative matrices. The whole sub-group must reach the `async` ones together.
///
/// Indices count the memory's own elements, which may be vectors. A bad one is a fault, and the matrix
/// is then unspecified. Any work-item of the team may touch any of the matrix's memory, so a barrier
/// must stand between this and another access to it, if either one writes.
impl Group {
    transfers!(
        true "row": load_row_major __load_row_major, store_row_major __store_row_major,
        gather_row_major __gather_row_major, scatter_row_major __scatter_row_major, row_major_piece
    );
    transfers!(
        false "column": load_col_major __load_col_major, store_col_major __store_col_major,
        gather_col_major __gather_col_major, scatter_col_major __scatter_col_major, col_major_piece
    );

    #[inline(always)]
    fn transfer<I>(self, is_row_major: bool, pieces: Pieces<I>) -> Transfer<I> {
        Transfer { member: self.member(), is_row_major, pieces }
    }
}

/// Asynchronous copies. Each work-item has its own, so these are not collectives.
impl Group {
    checked! {
        /// Starts `to[at] = from[index]`. Until [`wait_for_copies`](Self::wait_for_copies) has covered
        /// it, `to[at]` has an unspecified value. Other work-items also need a barrier after that wait.
        /// The value stays unspecified if anything else writes either element before the wait.
        [] fn copy_async, __copy_async [T: Element] (
            self, access, to: Local<T>, at: impl Int, from: impl MatrixSource<Element = T>, index: impl Int
        ) -> () {
            let value = from.__read(index, access);
            to.__write_part(at, value, 0..size_of::<T>(), access);
        }
    }

    /// Makes one batch of the copies that this work-item has started since the last call. It may be empty.
    #[inline(always)]
    pub fn commit_copies(self) {}

    /// Waits for this work-item's committed batches of copies, except for the latest `pending`.
    #[inline(always)]
    pub fn wait_for_copies(self, pending: u32) {
        // The CPU has made each copy at once.
        let _ = pending;
    }
}
