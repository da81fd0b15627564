//! Tensors: memory with a layout.

#[cfg(feature = "kernel")]
mod elements;
mod layout;
mod tag;

use enq_core::view::{Access, Contiguous, ErasedSpan, Read, Span, Strided, Write};
use enq_core::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, AsView, AsViewMut, Buffer, Element, Error,
    MatrixShape, PinnedBuffer, Result, View, ViewMut,
};

pub use self::layout::{Axis, Block, TensorLayout};
use crate::{ElementType, TypedElement};

/// A view with a [`TensorLayout`]. Programs use its aliases, [`Tensor`] and [`TensorMut`].
#[derive(Debug)]
pub struct TensorSpan<'a, T, A: Access> {
    /// It has the layout's `storage_len`.
    span: Span<'a, T, Contiguous, A>,
    layout: TensorLayout,
}

/// A tensor that a command reads.
pub type Tensor<'a, T> = TensorSpan<'a, T, Read>;
/// A tensor that a command reads and writes.
pub type TensorMut<'a, T> = TensorSpan<'a, T, Write>;

impl<'a, T: Element> Tensor<'a, T> {
    /// The tensor that starts at the first element of `data`. Fails if it does not fit.
    #[inline]
    pub fn new(data: &'a impl AsView<T>, layout: &TensorLayout) -> Result<Self> {
        Self::from_view(data.view(), layout)
    }
}

impl<'a, T: Element> TensorMut<'a, T> {
    /// The tensor that starts at the first element of `data`. Fails if it does not fit, or if its
    /// strides interleave or let elements share memory.
    #[inline]
    pub fn new(data: &'a mut impl AsViewMut<T>, layout: &TensorLayout) -> Result<Self> {
        Self::from_view(data.view_mut(), layout)
    }

    /// Its memory, with padding and gaps, for writing.
    #[inline]
    pub fn storage_mut(&mut self) -> ViewMut<'_, T> {
        self.span.view_mut()
    }
}

impl<'a, T: Element, A: Access> TensorSpan<'a, T, A> {
    /// As `new`, for a view that is given up, such as a slice of a buffer.
    #[inline]
    pub fn from_view(view: Span<'a, T, Contiguous, A>, layout: &TensorLayout) -> Result<Self> {
        let (has, needs) = (view.len(), layout.storage_len());
        let problem = if has < needs {
            format!("{layout:?} needs {needs} elements, and the view has {has}")
        } else if A::WRITES && layout.may_overlap() {
            format!(
                "a stride of {layout:?} does not clear the smaller ones, so it can only be read"
            )
        } else {
            return Ok(Self { span: view.into_slice(..needs)?, layout: *layout });
        };
        Err(Error::invalid_argument("Tensor::new", "layout", problem))
    }

    /// Its layout.
    #[inline]
    pub fn layout(&self) -> &TensorLayout {
        &self.layout
    }

    /// Its memory, with padding and gaps.
    #[inline]
    pub fn storage(&self) -> View<'_, T> {
        self.span.view()
    }
}

impl<T: Element> Clone for Tensor<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Element> Copy for Tensor<'_, T> {}

/// Something to read as a tensor.
///
/// A buffer, a view or a vector has one dimension. A matrix has its rows and its columns, after its
/// batch if that is not 1. A [`Tensor`] or a [`TensorMut`] has those of its layout.
pub trait AsTensor<T: TypedElement>: enq_core::view::Sealed {
    /// The tensor without its Rust type, for an operator.
    fn tensor_arg(&self) -> TensorArg<'_, Read>;
}

/// As [`AsTensor`], for writing.
pub trait AsTensorMut<T: TypedElement>: AsTensor<T> {
    /// The tensor without its Rust type, for an operator that writes it.
    fn tensor_arg_mut(&mut self) -> TensorArg<'_, Write>;
}

/// A tensor as an operator's argument, with its element type as a value.
///
/// Every place of its layout lies in memory that it borrows with the access `A`. If that access
/// writes, no two places coincide.
#[derive(Debug)]
pub struct TensorArg<'a, A: Access> {
    memory: ErasedSpan<'a, u8, A>,
    ty: ElementType,
    shape: Shape<'a>,
}

/// It borrows a [`TensorLayout`], because copying one would dominate the cost of a short call.
#[derive(Clone, Copy, Debug)]
enum Shape<'a> {
    Vector { len: usize, stride: isize },
    Matrix(MatrixShape),
    Layout(&'a TensorLayout),
}

impl Clone for TensorArg<'_, Read> {
    fn clone(&self) -> Self {
        *self
    }
}

impl Copy for TensorArg<'_, Read> {}

impl<'a> TensorArg<'a, Read> {
    /// Its borrow, as the argument of a command.
    #[inline]
    pub fn memory(&self) -> ErasedSpan<'a, u8, Read> {
        self.memory
    }
}

impl TensorArg<'_, Write> {
    /// Its borrow, as the argument of a command.
    #[inline]
    pub fn memory_mut(&mut self) -> ErasedSpan<'_, u8, Write> {
        self.memory.reborrow()
    }
}

impl<'a, A: Access> TensorArg<'a, A> {
    #[inline]
    fn new<T: TypedElement>(memory: ErasedSpan<'a, T, A>, shape: Shape<'a>) -> Self {
        Self { memory: memory.into_bytes(), ty: T::TYPE, shape }
    }

    #[inline]
    fn of_vector<T: TypedElement>(vector: Span<'a, T, Strided, A>) -> Self {
        let shape = Shape::Vector { len: vector.len(), stride: vector.stride() };
        Self::new(vector.erase_shape(), shape)
    }

    fn of_matrix<T: TypedElement>(matrix: Span<'a, T, MatrixShape, A>) -> Self {
        let shape = Shape::Matrix(matrix.shape());
        Self::new(matrix.erase_shape(), shape)
    }

    /// The type of its elements.
    #[inline]
    pub fn element_type(&self) -> ElementType {
        self.ty
    }

    /// Its layout. That of a vector or a matrix is worked out on each call.
    pub fn layout(&self) -> TensorLayout {
        match self.shape {
            Shape::Vector { len, stride } => {
                TensorLayout::of_span(&[len], &[stride.unsigned_abs()])
            }
            Shape::Matrix(shape) => {
                let (dims, (down, across)) =
                    ([shape.batch_count(), shape.rows(), shape.cols()], shape.strides());
                let (strides, first) =
                    ([shape.batch_stride(), down, across], usize::from(dims[0] == 1));
                TensorLayout::of_span(&dims[first..], &strides[first..])
            }
            Shape::Layout(layout) => *layout,
        }
    }

    /// Whether the offsets of its layout count down from the first element.
    pub fn is_reversed(&self) -> bool {
        matches!(self.shape, Shape::Vector { stride: ..0, .. })
    }

    /// Its length, if both tensors are dense and have each element at the same offset.
    #[inline]
    pub fn dense_len_with<B: Access>(&self, other: &TensorArg<'_, B>) -> Option<usize> {
        let alike = |a: &TensorLayout, b| (a.is_dense() && a.is_like(b)).then_some(a.len());
        match (&self.shape, &other.shape) {
            (&Shape::Vector { len, stride: 1 }, &Shape::Vector { len: other, stride: 1 }) => {
                (len == other).then_some(len)
            }
            (Shape::Layout(a), Shape::Layout(b)) => alike(a, b),
            _ if self.is_reversed() || other.is_reversed() => None,
            _ => alike(&self.layout(), &other.layout()),
        }
    }

    /// The address of the first element.
    #[inline]
    pub fn address(&self) -> usize {
        self.memory.as_ptr().addr()
    }

    /// Whether all the memory that it borrows is elements or padding, so that writing those overwrites it.
    #[inline]
    pub fn has_no_gaps(&self) -> bool {
        !matches!(self.shape, Shape::Layout(layout) if layout.has_gaps())
    }
}

// SAFETY: its span and its layout never change.
unsafe impl<T, A: Access> enq_core::view::Sealed for TensorSpan<'_, T, A> {}

impl<T: TypedElement, A: Access> AsTensor<T> for TensorSpan<'_, T, A> {
    #[inline]
    fn tensor_arg(&self) -> TensorArg<'_, Read> {
        TensorArg::new(self.span.view().erase_shape(), Shape::Layout(&self.layout))
    }
}

impl<T: TypedElement> AsTensorMut<T> for TensorMut<'_, T> {
    #[inline]
    fn tensor_arg_mut(&mut self) -> TensorArg<'_, Write> {
        TensorArg::new(self.span.view_mut().erase_shape(), Shape::Layout(&self.layout))
    }
}

macro_rules! tensors {
    ($([$($generic:tt)*] $read:ty, $write:ty: $of:ident, $shared:ident, $exclusive:ident;)*) => {$(
        impl<T: TypedElement, $($generic)*> AsTensor<T> for $read {
            #[inline]
            fn tensor_arg(&self) -> TensorArg<'_, Read> {
                TensorArg::$of(self.$shared())
            }
        }

        impl<T: TypedElement> AsTensorMut<T> for $write {
            #[inline]
            fn tensor_arg_mut(&mut self) -> TensorArg<'_, Write> {
                TensorArg::$of(self.$exclusive())
            }
        }
    )*};
}

tensors! {
    [] Buffer<T>, Buffer<T>: of_vector, vector, vector_mut;
    [] PinnedBuffer<T>, PinnedBuffer<T>: of_vector, vector, vector_mut;
    [A: Access] Span<'_, T, Contiguous, A>, Span<'_, T, Contiguous, Write>: of_vector, vector, vector_mut;
    [A: Access] Span<'_, T, Strided, A>, Span<'_, T, Strided, Write>: of_vector, vector, vector_mut;
    [A: Access] Span<'_, T, MatrixShape, A>, Span<'_, T, MatrixShape, Write>: of_matrix, as_matrix, as_matrix_mut;
}
