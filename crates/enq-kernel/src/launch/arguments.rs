//! What a kernel's launcher accepts for scalars and for elements with a shape.

use bytemuck::NoUninit;
use enq_core::view::{Access, Contiguous, ErasedSpan, Read, Sealed, Span, Strided, Write};
use enq_core::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, AsView, Buffer, Element, MatrixShape,
    PinnedBuffer, ScalarArg, View,
};

use crate::KernelType;

/// A kernel's argument of type `T`: a value, or `&` of a buffer or a view of one element, which is
/// read on the device when the kernel runs; or an operator's [`ScalarArg`], which is either.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's argument of type `{T}`",
    note = "pass a `{T}`, or a reference to a buffer or a view of one. A struct must derive `KernelType` and `bytemuck::NoUninit` or `Pod`"
)]
pub trait IntoScalar<'a, T>: sealed::Scalar {
    #[doc(hidden)]
    fn into_scalar(self) -> GivenScalar<'a, T>;
}

pub(super) mod sealed {
    use super::{Buffer, Element, KernelType, ScalarArg, Span};

    pub trait Scalar {}

    impl<T: KernelType> Scalar for T {}
    impl<T, S, A> Scalar for Span<'_, T, S, A> {}
    impl<T, S, A> Scalar for &Span<'_, T, S, A> {}
    impl<T> Scalar for &Buffer<T> {}
    impl<T: Element> Scalar for ScalarArg<'_, T> {}
}

#[derive(Debug)]
pub struct GivenScalar<'a, T> {
    pub(crate) value: T,
    /// Only ever of a type whose every bit pattern is a value.
    pub(crate) bytes: Option<View<'a, u8>>,
}

impl<'a, T: KernelType + NoUninit> IntoScalar<'a, T> for T {
    fn into_scalar(self) -> GivenScalar<'a, T> {
        GivenScalar { value: self, bytes: None }
    }
}

impl<'a, T: KernelType + Element> IntoScalar<'a, T> for View<'a, T> {
    fn into_scalar(self) -> GivenScalar<'a, T> {
        // Anything can be seen as bytes.
        GivenScalar { value: T::zeroed(), bytes: self.into_cast().ok() }
    }
}

impl<'a, T: KernelType + Element> IntoScalar<'a, T> for &'a Buffer<T> {
    fn into_scalar(self) -> GivenScalar<'a, T> {
        self.view().into_scalar()
    }
}

impl<'a, T: KernelType + Element, A: Access> IntoScalar<'a, T> for &'a Span<'_, T, Contiguous, A> {
    fn into_scalar(self) -> GivenScalar<'a, T> {
        self.view().into_scalar()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: KernelType + Element> IntoScalar<'a, T> for ScalarArg<'a, T> {
    #[inline(always)]
    fn into_scalar(self) -> GivenScalar<'a, T> {
        let bytes = self.on_device().and_then(|view| view.into_cast().ok());
        GivenScalar { value: self.on_host().unwrap_or_else(T::zeroed), bytes }
    }
}

/// Elements with a shape: a buffer, a view, a vector, a matrix, an [`NdView`](crate::NdView) or a
/// tensor of the operator kit. A kernel reads them as own elements, `&T`, or as an `NdSlice`.
///
/// A matrix has its rows on axis 0, its columns on axis 1 and its batch on axis 2, whatever its
/// layout, and a tensor has dimension `d` on axis `d`. As own elements they must have the shape of
/// the range. What has one axis may also be spread over all of the range's, the first varying fastest.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer, a view, a matrix or a tensor of `{T}`",
    note = "`upload` the host's data first"
)]
pub trait AsElements<T: Element>: Sealed {
    #[doc(hidden)]
    fn elements<const N: usize>(&self) -> Elements<'_, T, Read, N>;
}

/// As [`AsElements`], for a kernel that writes them as `&mut T` or as `NdCells`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer, view, matrix or tensor of `{T}`",
    note = "pass a buffer, or a view from a method that ends in `_mut`, such as `matrix_mut`"
)]
pub trait AsElementsMut<T: Element>: AsElements<T> {
    #[doc(hidden)]
    fn elements_mut<const N: usize>(&mut self) -> Elements<'_, T, Write, N>;
}

/// An argument's first `N` axes. Those that it lacks have a size of 1.
#[derive(Debug)]
pub struct Elements<'a, T, A: Access, const N: usize = 3> {
    /// Every index below `sizes` leads to one of its elements. If `A` writes, no two lead to the same.
    pub(crate) span: ErasedSpan<'a, T, A>,
    pub(crate) sizes: [usize; N],
    pub(crate) strides: [isize; N],
    /// Whether it keeps its shape, and cannot be spread over the axes of a range.
    pub(crate) is_matrix: bool,
    /// Whether the span also borrows memory between the elements.
    pub(crate) has_gaps: bool,
    /// The number of axes that the argument has; `None` if strides cannot describe its layout.
    pub(crate) rank: Option<usize>,
}

impl<'a, T: Element, A: Access, const N: usize> Elements<'a, T, A, N> {
    /// The elements that have this size and this stride on each axis.
    ///
    /// # Safety
    /// - Every index leads from the span's first element to one of its elements. If `A` writes, no two
    ///   indices lead to the same.
    #[inline(always)]
    pub unsafe fn new(
        span: ErasedSpan<'a, T, A>,
        axes: impl ExactSizeIterator<Item = (usize, isize)>,
        has_gaps: bool,
    ) -> Self {
        let (mut sizes, mut strides, rank) = ([1; N], [0; N], axes.len());
        for (axis, own) in axes.enumerate() {
            match axis < N {
                true => (sizes[axis], strides[axis]) = own,
                // The other axes alone would lead to elements that do not exist.
                false if own.0 == 0 => sizes = [0; N],
                false => {}
            }
        }
        Self { span, sizes, strides, is_matrix: rank > 1, has_gaps, rank: Some(rank) }
    }

    /// Stands for a tensor in a blocked layout, which a launch refuses.
    pub fn blocked(span: ErasedSpan<'a, T, A>) -> Self {
        Self { span, sizes: [0; N], strides: [0; N], is_matrix: true, has_gaps: true, rank: None }
    }

    /// Fails, and says why, unless the argument has from `least` to `N` axes.
    #[inline(always)]
    pub(crate) fn check_rank(&self, least: usize) -> Result<(), String> {
        match self.rank {
            Some(rank) if least <= rank && rank <= N => Ok(()),
            rank => Err(wrong_rank(rank, least, N)),
        }
    }
}

#[cold]
fn wrong_rank(rank: Option<usize>, least: usize, most: usize) -> String {
    match rank {
        None => {
            "its layout has blocks, which strides cannot describe. Reorder it to a plain layout, \
                 or make an `NdView` of its storage with an axis for each block"
                .into()
        }
        Some(rank) if least == most => format!(
            "its number of axes is {rank}, and must be {most}. Give it a shape with `matrix` or \
             `NdView::new`, or take one matrix of a batch with `item`"
        ),
        Some(rank) => format!(
            "it has {rank} axes, and a range has at most {most}. Take it as an `NdSlice` or `NdCells`"
        ),
    }
}

#[inline(always)]
fn of_vector<T: Element, A: Access, const N: usize>(
    vector: Span<'_, T, Strided, A>,
) -> Elements<'_, T, A, N> {
    let axis = (vector.len(), vector.stride());
    // SAFETY: this is the span's own shape.
    unsafe { Elements::new(vector.erase_shape(), [axis].into_iter(), false) }
}

#[inline(always)]
fn of_matrix<T: Element, A: Access, const N: usize>(
    matrix: Span<'_, T, MatrixShape, A>,
) -> Elements<'_, T, A, N> {
    let (shape, (down, across)) = (matrix.shape(), matrix.shape().strides());
    let axes = [
        (shape.rows(), down.cast_signed()),
        (shape.cols(), across.cast_signed()),
        (shape.batch_count(), shape.batch_stride().cast_signed()),
    ];
    // SAFETY: this is the span's own shape.
    let elements = unsafe { Elements::new(matrix.erase_shape(), axes.into_iter(), false) };
    // A single matrix has two axes, and is also a batch of one.
    Elements { rank: Some(if N < 3 && shape.batch_count() == 1 { 2 } else { 3 }), ..elements }
}

macro_rules! elements {
    ($([$($generic:tt)*] $read:ty, $write:ty: $of:ident, $shared:ident, $exclusive:ident;)*) => {$(
        impl<T: Element, $($generic)*> AsElements<T> for $read {
            fn elements<const N: usize>(&self) -> Elements<'_, T, Read, N> {
                $of(self.$shared())
            }
        }

        impl<T: Element> AsElementsMut<T> for $write {
            fn elements_mut<const N: usize>(&mut self) -> Elements<'_, T, Write, N> {
                $of(self.$exclusive())
            }
        }
    )*};
}

elements! {
    [] Buffer<T>, Buffer<T>: of_vector, vector, vector_mut;
    [] PinnedBuffer<T>, PinnedBuffer<T>: of_vector, vector, vector_mut;
    [A: Access] Span<'_, T, Contiguous, A>, Span<'_, T, Contiguous, Write>: of_vector, vector, vector_mut;
    [A: Access] Span<'_, T, Strided, A>, Span<'_, T, Strided, Write>: of_vector, vector, vector_mut;
    [A: Access] Span<'_, T, MatrixShape, A>, Span<'_, T, MatrixShape, Write>: of_matrix, as_matrix, as_matrix_mut;
}
