//! Own elements: the parameters of which each work-item is given one element.
#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;

use enq_core::view::{Access, Contiguous, ErasedSpan, RawSpan, Read, Write};
use enq_core::{Element as Pod, RawArgs, Result, Value};

use super::arguments::Elements;
use super::param::{Binding, NOT_WIDE, Param, ParamForm, Position, param, push};
use crate::KernelType;

pub struct Element<T, A>(PhantomData<(T, A)>);
pub struct Optional<E>(PhantomData<E>);
/// Own elements, perhaps optional, that every work-item stores before any other use.
pub struct Overwritten<E>(PhantomData<E>);

impl Binding {
    /// The strides and the sizes, over the range, of elements whose own shape is not the range's.
    #[inline(never)]
    fn lay_out(
        &self,
        strides: [isize; 3],
        sizes: [usize; 3],
        is_matrix: bool,
        optional: bool,
    ) -> Result<([isize; 3], [usize; 3])> {
        let (range @ [width, height, _], count) =
            (self.range, |sizes| crate::Extent(sizes).count());
        if !is_matrix && count(range) == Some(sizes[0]) {
            let stride = |items: usize| strides[0].wrapping_mul(items.cast_signed());
            return Ok(([1, width, width.wrapping_mul(height)].map(stride), range));
        }
        let is_covered = optional && (0..3).all(|axis| sizes[axis] <= range[axis]);
        if is_covered || count(sizes) == Some(0) && (optional || count(range) == Some(0)) {
            return Ok((strides, sizes));
        }
        let remedy = if optional {
            "The range must cover it"
        } else {
            "Make them equal; for a larger range, take an `Option`"
        };
        Err(self.refuse(format!("its shape is {sizes:?}, and the range is {range:?}. {remedy}")))
    }
}

/// The reference that an access gives.
pub trait Borrow<T>: Access {
    type Reference;
    const WRITES: bool;

    /// # Safety
    /// - The element may be used as the access says, for as long as the reference is.
    unsafe fn borrow(element: *const T) -> Self::Reference;
}

impl<T: 'static> Borrow<T> for Read {
    type Reference = &'static T;
    const WRITES: bool = false;

    #[inline(always)]
    unsafe fn borrow(element: *const T) -> &'static T {
        // SAFETY: the caller's promise.
        unsafe { &*element }
    }
}

impl<T: 'static> Borrow<T> for Write {
    type Reference = &'static mut T;
    const WRITES: bool = true;

    #[inline(always)]
    unsafe fn borrow(element: *const T) -> &'static mut T {
        // SAFETY: the caller's promise.
        unsafe { &mut *element.cast_mut() }
    }
}

/// What an erased span passes: the address of the first element.
type First<T, A> = RawSpan<T, Contiguous, A>;
type Triple<T> = Value<[T; 3]>;
/// An erased span, its strides and its sizes.
type Bound<'a, T, A> = (ErasedSpan<'a, T, A>, Triple<isize>, Triple<usize>);

impl<'a, T: Pod, A: Access> Elements<'a, T, A>
where
    First<T, A>: RawArgs,
{
    /// Lays the elements over the range, which is as large, or if `optional` may be larger.
    #[inline(always)]
    fn bind(mut self, binding: &mut Binding, optional: bool) -> Result<Bound<'a, T, A>> {
        let ([x, y, z], [width, height, depth]) = (self.sizes, binding.range);
        // Comparing the arrays themselves would force them from registers into memory.
        if (x, y, z) != (width, height, depth) {
            (self.strides, self.sizes) =
                binding.lay_out(self.strides, self.sizes, self.is_matrix, optional)?;
        }
        binding.dense &= self.strides[0] == 1 || self.sizes[0] <= 1;
        binding.aligned &= self.span.as_ptr().addr().is_multiple_of(16);
        Ok((self.span, Value(self.strides), Value(self.sizes)))
    }
}

// SAFETY: the range has the elements' shape, so each work-item has one, and in a span that writes no
// two are the same.
unsafe impl<T: KernelType + Pod, A: Borrow<T>> Param for Element<T, A>
where
    First<T, A>: RawArgs,
{
    param!(
        [ParamForm::Element { writes: <A as Borrow<T>>::WRITES, optional: false }];
        Elements<'a, T, A> => (ErasedSpan<'a, T, A>, Triple<isize>) => (First<T, A>, Triple<isize>)
    );
    param!(resolved as raw);
    type Item = A::Reference;
    const WIDEST: usize = if size_of::<T>().is_power_of_two() { size_of::<T>() } else { NOT_WIDE };

    #[inline(always)]
    fn bind<'a>(elements: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        elements.bind(binding, false).map(|(span, strides, _)| (span, strides))
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(
        (span, Value(strides)): Self::Raw,
        position: Position,
    ) -> A::Reference {
        let [x, y, z] = position.item.id;
        let step = if DENSE { 1 } else { strides[0] };
        let offset = x as isize * step + y as isize * strides[1] + z as isize * strides[2];
        // SAFETY: this is one of the span's elements, and the caller gives it to one work-item.
        unsafe { A::borrow(span.as_ptr().offset(offset)) }
    }
}

// SAFETY: as for `Element`, for the work-items inside the shape; the others get nothing.
unsafe impl<T: KernelType + Pod, A: Borrow<T>> Param for Optional<Element<T, A>>
where
    First<T, A>: RawArgs,
{
    param!(
        [ParamForm::Element { writes: <A as Borrow<T>>::WRITES, optional: true }];
        Elements<'a, T, A> => (ErasedSpan<'a, T, A>, Triple<isize>, Triple<usize>) => (First<T, A>, Triple<isize>, Triple<usize>)
    );
    param!(resolved as raw);
    type Item = Option<A::Reference>;

    #[inline(always)]
    fn bind<'a>(elements: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        elements.bind(binding, true)
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(
        (span, strides, Value(sizes)): Self::Raw,
        position: Position,
    ) -> Self::Item {
        let [x, y, z] = position.item.id;
        // SAFETY: the caller's promise, and the position is inside the shape.
        (x < sizes[0] && y < sizes[1] && z < sizes[2])
            .then(|| unsafe { Element::<T, A>::item::<DENSE>((span, strides), position) })
    }
}

// SAFETY: it passes and accepts exactly what `E` does.
unsafe impl<E: Param> Param for Overwritten<E> {
    type Given<'a> = E::Given<'a>;
    type Args<'a> = enq_core::Overwritten<E::Args<'a>>;
    type Raw = E::Raw;
    type Resolved = E::Resolved;
    type Item = E::Item;
    const WIDEST: usize = E::WIDEST;

    fn describe(forms: &mut Vec<ParamForm>) {
        E::describe(forms);
    }

    #[inline(always)]
    fn bind<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        E::bind(given, binding).map(enq_core::Overwritten::new)
    }

    #[inline(always)]
    unsafe fn resolve(raw: Self::Raw) -> Self::Resolved {
        // SAFETY: the caller's promise.
        unsafe { E::resolve(raw) }
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(resolved: Self::Resolved, position: Position) -> Self::Item {
        // SAFETY: the caller's promise.
        unsafe { E::item::<DENSE>(resolved, position) }
    }
}
