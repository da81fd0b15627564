//! Views with any number of axes and any strides, as the arguments of kernels.

use enq_core::view::{Access, Contiguous, ErasedSpan, Read, Sealed, Span, Write};
use enq_core::{AsView, AsViewMut, Element, Error, Result};

use super::arguments::{AsElements, AsElementsMut, Elements};

/// Elements with a size and a stride on each of `N` axes. Programs use its aliases, [`NdView`] and
/// [`NdViewMut`].
#[derive(Debug)]
pub struct NdSpan<'a, T, A: Access, const N: usize> {
    /// Every index leads from its first element to another. If `A` writes, no two lead to the same.
    span: ErasedSpan<'a, T, A>,
    sizes: [usize; N],
    strides: [isize; N],
    /// Whether the span also borrows memory between the elements.
    has_gaps: bool,
}

/// Elements with any strides, which a kernel reads: as an `NdSlice`, or as its own elements.
///
/// ```
/// use enq_cpu::prelude::*;
/// use enq_kernel::prelude::*;
///
/// #[kernel]
/// fn copy(from: &u8, to: &mut u8) {
///     *to = *from;
/// }
///
/// let q = Queue::new(&enq_cpu::device()?)?;
/// let (image, mut flipped) = (q.upload(&[1_u8, 2, 3, 4, 5, 6])?, q.zeros(6)?);
/// // Two lines of three pixels, from the last line to the first.
/// q.launch([3, 2], copy(&NdView::new(&image, [3, 2], [1, -3])?, &mut flipped))?;
/// assert_eq!(q.download(&flipped)?.wait()?, [4, 5, 6, 1, 2, 3]);
/// # Ok::<(), enq_cpu::Error>(())
/// ```
pub type NdView<'a, T, const N: usize> = NdSpan<'a, T, Read, N>;
/// Elements with any strides, which a kernel writes: as `NdCells`, or as its own elements.
pub type NdViewMut<'a, T, const N: usize> = NdSpan<'a, T, Write, N>;

impl<'a, T: Element, const N: usize> NdView<'a, T, N> {
    /// The view whose lowest address is that of `data`. Strides count elements, and may be negative or 0.
    ///
    /// # Errors
    /// Fails if it reaches past the end of `data`.
    pub fn new(data: &'a impl AsView<T>, sizes: [usize; N], strides: [isize; N]) -> Result<Self> {
        Self::from_view(data.view(), sizes, strides)
    }

    /// The elements of a vector, a matrix or a tensor. Fails unless it has `N` axes.
    pub fn of(elements: &'a impl AsElements<T>) -> Result<Self> {
        Self::from_elements(elements.elements())
    }
}

impl<'a, T: Element, const N: usize> NdViewMut<'a, T, N> {
    /// The view whose lowest address is that of `data`. Strides count elements, and may be negative.
    ///
    /// # Errors
    /// Fails if it reaches past the end of `data`, or if its strides interleave or let elements share memory.
    pub fn new(
        data: &'a mut impl AsViewMut<T>,
        sizes: [usize; N],
        strides: [isize; N],
    ) -> Result<Self> {
        Self::from_view(data.view_mut(), sizes, strides)
    }

    /// The elements of a vector, a matrix or a tensor. Fails unless it has `N` axes.
    pub fn of(elements: &'a mut impl AsElementsMut<T>) -> Result<Self> {
        Self::from_elements(elements.elements_mut())
    }
}

impl<'a, T: Element, A: Access, const N: usize> NdSpan<'a, T, A, N> {
    /// As `new`, for a view that is given up, such as a slice of a buffer.
    pub fn from_view(
        view: Span<'a, T, Contiguous, A>,
        sizes: [usize; N],
        strides: [isize; N],
    ) -> Result<Self> {
        let refuse = |problem: String| {
            let problem =
                format!("with the sizes {sizes:?} and the strides {strides:?}, {problem}");
            Err(Error::invalid_argument("NdView::new", "strides", problem))
        };
        let Some(reach) = Reach::of(sizes, strides).filter(|reach| reach.len <= view.len()) else {
            return refuse(format!("it reaches past the view's {} elements", view.len()));
        };
        if A::WRITES && reach.may_overlap {
            return refuse(
                "a stride does not clear the smaller ones, so it can only be read".into(),
            );
        }
        let span = view.into_slice(..reach.len)?.erase_shape();
        // SAFETY: the first element is one of those that it reaches, or there are none and this is 0.
        let span = unsafe { span.offset(reach.first.cast_signed()) };
        Ok(Self { span, sizes, strides, has_gaps: reach.has_gaps })
    }

    fn from_elements(elements: Elements<'a, T, A, N>) -> Result<Self> {
        let refuse = |problem| Error::invalid_argument("NdView::of", "elements", problem);
        elements.check_rank(N).map_err(refuse)?;
        let Elements { span, sizes, strides, has_gaps, .. } = elements;
        Ok(Self { span, sizes, strides, has_gaps })
    }

    /// The number of elements on each axis.
    pub fn sizes(&self) -> [usize; N] {
        self.sizes
    }

    /// The distance between neighbours on each axis, in elements.
    pub fn strides(&self) -> [isize; N] {
        self.strides
    }

    /// The same elements, last first on `axis`. Fails if there is no such axis.
    pub fn reversed(mut self, axis: usize) -> Result<Self> {
        if axis >= N {
            let problem = format!("it is {axis}, and the axes are 0..{N}");
            return Err(Error::invalid_argument("NdView::reversed", "axis", problem));
        }
        if !self.sizes.contains(&0) {
            let last = (self.sizes[axis] - 1).cast_signed().wrapping_mul(self.strides[axis]);
            // SAFETY: that is the last element on the axis.
            self.span = unsafe { self.span.offset(last) };
            self.strides[axis] = self.strides[axis].wrapping_neg();
        }
        Ok(self)
    }

    /// The same elements, whose axis `i` is the present `axes[i]`. Fails unless that lists each once.
    pub fn permuted(self, axes: [usize; N]) -> Result<Self> {
        if !(0..N).all(|axis| axes.contains(&axis)) {
            let problem = format!("{axes:?} must list each of 0..{N} once");
            return Err(Error::invalid_argument("NdView::permuted", "axes", problem));
        }
        let (sizes, strides) = (axes.map(|i| self.sizes[i]), axes.map(|i| self.strides[i]));
        Ok(Self { sizes, strides, ..self })
    }

    fn axes(&self) -> impl ExactSizeIterator<Item = (usize, isize)> + use<T, A, N> {
        self.sizes.into_iter().zip(self.strides)
    }
}

/// The memory that a layout takes up, in elements from its lowest address.
#[derive(Default)]
struct Reach {
    len: usize,
    /// The place of the element whose indices are all 0.
    first: usize,
    may_overlap: bool,
    has_gaps: bool,
}

impl Reach {
    /// `None` if its length overflows.
    fn of<const N: usize>(sizes: [usize; N], strides: [isize; N]) -> Option<Self> {
        if sizes.contains(&0) {
            return Some(Self::default());
        }
        let mut axes: [_; N] = std::array::from_fn(|axis| (sizes[axis], strides[axis]));
        axes.sort_unstable_by_key(|(_, stride)| stride.unsigned_abs());
        let mut reach = Self { len: 1, ..Self::default() };
        for (size, stride) in axes.into_iter().filter(|(size, _)| *size > 1) {
            let (step, len) = (stride.unsigned_abs(), reach.len);
            let further = step.checked_mul(size - 1)?;
            reach.len = len.checked_add(further)?;
            reach.first += if stride < 0 { further } else { 0 };
            reach.may_overlap |= step < len;
            reach.has_gaps |= step > len;
        }
        Some(reach)
    }
}

impl<T: Element, const N: usize> Clone for NdView<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Element, const N: usize> Copy for NdView<'_, T, N> {}

// SAFETY: its span and its layout change only when it is given up.
unsafe impl<T, A: Access, const N: usize> Sealed for NdSpan<'_, T, A, N> {}

impl<T: Element, A: Access, const N: usize> AsElements<T> for NdSpan<'_, T, A, N> {
    #[inline(always)]
    fn elements<const M: usize>(&self) -> Elements<'_, T, Read, M> {
        // SAFETY: that is the invariant of the span.
        unsafe { Elements::new(self.span.shared(), self.axes(), self.has_gaps) }
    }
}

impl<T: Element, const N: usize> AsElementsMut<T> for NdViewMut<'_, T, N> {
    #[inline(always)]
    fn elements_mut<const M: usize>(&mut self) -> Elements<'_, T, Write, M> {
        let (axes, has_gaps) = (self.axes(), self.has_gaps);
        // SAFETY: that is the invariant of the span.
        unsafe { Elements::new(self.span.reborrow(), axes, has_gaps) }
    }
}
