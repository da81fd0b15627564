//! Tensors as the arguments of kernels.

use enq_core::view::{Access, ErasedSpan, Read, Write};
use enq_core::{AsView, AsViewMut, Element};
use enq_kernel::{AsElements, AsElementsMut, Elements};

use super::{TensorLayout, TensorMut, TensorSpan};

impl<T: Element, A: Access> AsElements<T> for TensorSpan<'_, T, A> {
    fn elements<const N: usize>(&self) -> Elements<'_, T, Read, N> {
        // SAFETY: a tensor's span holds its layout.
        unsafe { elements(self.span.view().erase_shape(), &self.layout) }
    }
}

impl<T: Element> AsElementsMut<T> for TensorMut<'_, T> {
    fn elements_mut<const N: usize>(&mut self) -> Elements<'_, T, Write, N> {
        // SAFETY: as above, and a tensor whose elements may share a place cannot be written.
        unsafe { elements(self.span.view_mut().erase_shape(), &self.layout) }
    }
}

/// # Safety
/// - `storage` holds `layout`. If `A` writes, no two of the layout's elements have one place.
unsafe fn elements<'a, T: Element, A: Access, const N: usize>(
    storage: ErasedSpan<'a, T, A>,
    layout: &TensorLayout,
) -> Elements<'a, T, A, N> {
    if !layout.blocks().is_empty() {
        return Elements::blocked(storage);
    }
    let axes = layout.dims().iter().zip(layout.strides());
    let axes = axes.map(|(size, stride)| (*size, stride.cast_signed()));
    // SAFETY: the caller's promise.
    unsafe { Elements::new(storage, axes, !layout.is_dense()) }
}
