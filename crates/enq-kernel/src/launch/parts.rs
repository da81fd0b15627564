//! The parameters that are passed in parts: matrices and tensors; and structs, tuples and arrays of
//! other parameters. Each buffer reaches the scheduler as it would as a parameter of its own.
#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;

use enq_core::view::{Contiguous, ErasedSpan, RawSpan, Read, Write};
use enq_core::{Element as Pod, Result, Value};

use super::arguments::Elements;
use super::param::{Binding, Param, ParamForm, Position, param, push};
use crate::KernelType;
use crate::ir::Ty;
use crate::lang::Axes;

pub struct NdSlice<T, const N: usize>(PhantomData<T>);
pub struct NdCells<T, const N: usize>(PhantomData<T>);

macro_rules! strided {
    ($($name:ident: $access:ty, |$span:ident| $ptr:expr;)*) => {$(
        // SAFETY: the sizes and the strides are those of the span, and every index is checked.
        unsafe impl<T: KernelType + Pod, const N: usize> Param for $name<T, N> {
            param!(
                [ParamForm::Parts];
                Elements<'a, T, $access, N>
                    => (ErasedSpan<'a, T, $access>, Value<[usize; N]>, Value<[isize; N]>)
                    => (RawSpan<T, Contiguous, $access>, Value<[usize; N]>, Value<[isize; N]>)
            );
            param!(resolved as raw);
            type Item = crate::$name<T, N>;

            #[inline(always)]
            fn bind<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
                const { assert!(0 < N && N <= Ty::MAX_RANK, "a tensor in kernel code has 1 to 8 axes") };
                given.check_rank(N).map_err(|problem| binding.refuse(problem))?;
                Ok((given.span, Value(given.sizes), Value(given.strides)))
            }

            #[inline(always)]
            unsafe fn item<const DENSE: bool>(
                ($span, Value(sizes), Value(strides)): Self::Raw,
                _: Position,
            ) -> Self::Item {
                crate::$name { ptr: $ptr, axes: Axes { sizes, strides } }
            }
        }
    )*};
}

strided! {
    NdSlice: Read, |span| span.as_ptr();
    NdCells: Write, |span| span.as_mut_ptr();
}

/// A struct or a tuple, whose fields are the parameters `List`, as nested pairs.
///
/// # Safety
/// - In the IR, `Whole` is a loose struct with the fields of `List`, in that order.
pub unsafe trait Fields: 'static {
    type List: FieldList;
    /// The struct or the tuple itself.
    type Whole;

    fn assemble(fields: <Self::List as Param>::Item) -> Self::Whole;
}

/// Parameters as nested pairs, which are all parts of one that the kernel names.
pub trait FieldList: Param {
    /// [`Param::bind`], which stays at the present parameter.
    fn bind_fields<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>>;
}

impl FieldList for () {
    #[inline(always)]
    fn bind_fields<'a>((): Self::Given<'a>, _: &mut Binding) -> Result<Self::Args<'a>> {
        Ok(())
    }
}

impl<P: Param, Rest: FieldList> FieldList for (P, Rest) {
    #[inline(always)]
    fn bind_fields<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        Ok((P::bind(given.0, binding)?, Rest::bind_fields(given.1, binding)?))
    }
}

pub struct Struct<F>(PhantomData<F>);

// SAFETY: each field keeps the promises for itself, and the emitter takes them in the same order.
unsafe impl<F: Fields> Param for Struct<F> {
    param!(
        [ParamForm::Parts];
        <F::List as Param>::Given<'a> => <F::List as Param>::Args<'a> => <F::List as Param>::Raw
    );
    type Resolved = <F::List as Param>::Resolved;
    type Item = F::Whole;
    const WIDEST: usize = F::List::WIDEST;

    #[inline(always)]
    fn bind<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        F::List::bind_fields(given, binding)
    }

    #[inline(always)]
    unsafe fn resolve(raw: Self::Raw) -> Self::Resolved {
        // SAFETY: the caller's promise.
        unsafe { F::List::resolve(raw) }
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(resolved: Self::Resolved, position: Position) -> Self::Item {
        // SAFETY: the caller's promise.
        F::assemble(unsafe { F::List::item::<DENSE>(resolved, position) })
    }
}

/// An array of parameters that are not plain data.
pub struct Array<P, const N: usize>(PhantomData<P>);

// SAFETY: each element keeps the promises for itself, and the emitter takes them in the same order.
unsafe impl<P: Param, const N: usize> Param for Array<P, N> {
    param!([ParamForm::Parts]; [P::Given<'a>; N] => [P::Args<'a>; N] => [P::Raw; N]);
    type Resolved = [P::Resolved; N];
    type Item = [P::Item; N];
    const WIDEST: usize = P::WIDEST;

    #[inline(always)]
    fn bind<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        let mut failure = None;
        let bound =
            given.map(|own| P::bind(own, binding).map_err(|e| _ = failure.get_or_insert(e)));
        match failure {
            Some(error) => Err(error),
            None => Ok(bound.map(|own| own.unwrap_or_else(|()| unreachable!("none has failed")))),
        }
    }

    #[inline(always)]
    unsafe fn resolve(raw: Self::Raw) -> Self::Resolved {
        // SAFETY: the caller's promise.
        raw.map(|own| unsafe { P::resolve(own) })
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(resolved: Self::Resolved, position: Position) -> Self::Item {
        // SAFETY: the caller's promise.
        std::array::from_fn(|index| unsafe { P::item::<DENSE>(resolved[index], position) })
    }
}
