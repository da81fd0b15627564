//! Own elements: the parameters of which each work-item is given one element.
#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;

use enq_core::view::{Access, Contiguous, ErasedSpan, RawSpan, Read, Write};
use enq_core::{Element as Pod, RawArgs, Result, Value};

use super::arguments::Elements;
use super::param::{Binding, NOT_WIDE, Param, ParamForm, Position, param, push};
use super::walk::{self, OwnShape, ShapeVisitor};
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
        let range = self.range;
        walk::lay_out(range, (strides, sizes), is_matrix, optional).ok_or_else(|| {
            let remedy = if optional {
                "The range must cover it"
            } else {
                "Make them equal; for a larger range, take an `Option`"
            };
            self.refuse(format!("its shape is {sizes:?}, and the range is {range:?}. {remedy}"))
        })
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
        self.check_rank(1).map_err(|problem| binding.refuse(problem))?;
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

    #[inline(always)]
    fn shape(&mut self, optional: bool, writes: bool) -> OwnShape<'_> {
        let Self { sizes, strides, is_matrix, .. } = self;
        // A scattered store costs more than a scattered load, which the nearest cache absorbs.
        let weight = size_of::<T>().min(32) * if writes { 3 } else { 1 };
        OwnShape { sizes, strides, is_matrix, optional, weight }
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
    const WIDEST: usize = size_of::<T>();
    const LARGEST: usize = size_of::<T>();

    #[inline(always)]
    fn own_shapes(elements: &mut Self::Given<'_>, visit: &mut ShapeVisitor<'_>) {
        visit(elements.shape(false, <A as Borrow<T>>::WRITES));
    }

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
    const LARGEST: usize = NOT_WIDE;

    #[inline(always)]
    fn own_shapes(elements: &mut Self::Given<'_>, visit: &mut ShapeVisitor<'_>) {
        visit(elements.shape(true, <A as Borrow<T>>::WRITES));
    }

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

/// An argument that may borrow more than its elements.
pub trait Gaps {
    fn has_gaps(&self) -> bool;
}

impl<T, A: Access> Gaps for Elements<'_, T, A> {
    #[inline(always)]
    fn has_gaps(&self) -> bool {
        self.has_gaps
    }
}

// SAFETY: it passes and accepts exactly what `E` does.
unsafe impl<E: for<'a> Param<Given<'a>: Gaps>> Param for Overwritten<E> {
    type Given<'a> = E::Given<'a>;
    type Args<'a> = enq_core::Overwritten<E::Args<'a>>;
    type Raw = E::Raw;
    type Resolved = E::Resolved;
    type Item = E::Item;
    const WIDEST: usize = E::WIDEST;
    const LARGEST: usize = E::LARGEST;

    #[inline(always)]
    fn own_shapes(given: &mut Self::Given<'_>, visit: &mut ShapeVisitor<'_>) {
        E::own_shapes(given, visit);
    }

    fn describe(forms: &mut Vec<ParamForm>) {
        E::describe(forms);
    }

    #[inline(always)]
    fn bind<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        let stores_all = !given.has_gaps();
        E::bind(given, binding).map(|args| enq_core::Overwritten::when(stores_all, args))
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
