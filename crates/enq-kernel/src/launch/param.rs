//! Each kind of kernel parameter, from the launcher's argument to what a work-item is given.
#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;

use bytemuck::NoUninit;
use enq_core::view::{RawView, RawViewMut};
pub use enq_core::view::{Read, Write};
use enq_core::{Args, Element as Pod, RawArgs, Result, Value, View, ViewMut};

use super::LOCAL_ALIGNMENT;
use super::arguments::GivenScalar;
pub use super::binding::{Binding, InRow, Position};
pub use super::element::{Element, Optional, Overwritten};
pub use super::reducer::Reducer;
use super::walk::ShapeVisitor;
use crate::KernelType;
use crate::cpu::{HostReduction, TOTAL_LANES};
pub use crate::emit::ParamForm;

/// One parameter, or a list of them as nested pairs.
///
/// # Safety
/// - [`Param::Args`] are the values that [`Param::describe`] tells the emitter of.
/// - What [`Param::bind`] accepts keeps every work-item inside those arguments.
pub unsafe trait Param: 'static {
    /// What the launcher was given.
    type Given<'a>;
    type Args<'a>: Args<Raw = Self::Raw>;
    type Raw: RawArgs + Sync;
    /// What is the same for every work-item on the CPU.
    type Resolved: Copy + Sync;
    /// What the body takes.
    type Item;
    /// The size of the largest own element; [`NOT_WIDE`] if a thread should not take several.
    const WIDEST: usize = NOT_WIDE;
    /// The size of the largest own element, whatever else there is; [`NOT_WIDE`] if one is optional.
    const LARGEST: usize = 0;
    const HAS_ITEM: bool = false;
    /// The size of a partial result of each `Reducer`, added up.
    const TOTAL_BYTES: usize = 0;
    /// Whether a reduction's bits depend on the order of the work-items.
    const IS_ORDERED: bool = false;

    fn describe(forms: &mut Vec<ParamForm>);

    /// Visits the shape of each argument that gives own elements.
    #[inline(always)]
    fn own_shapes(_given: &mut Self::Given<'_>, _visit: &mut ShapeVisitor<'_>) {}

    /// Adds the functions of each `Reducer` to the program that is being traced.
    fn trace_reductions() {}

    fn host_reductions(_resolved: Self::Resolved, _list: &mut Vec<HostReduction>) {}

    fn bind<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>>;

    /// # Safety
    /// - `raw` are the arguments of the command that is running on the CPU.
    unsafe fn resolve(raw: Self::Raw) -> Self::Resolved;

    /// # Safety
    /// - `position` is in the range that was bound, and nothing else is given the same one.
    /// - The result does not outlive the command. `DENSE` is set only if the binding says so.
    unsafe fn item<const DENSE: bool>(resolved: Self::Resolved, position: Position) -> Self::Item;

    /// [`Param::item`], for a plain range.
    ///
    /// # Safety
    /// - As for that. `row` has the totals of [`Param::host_reductions`], and its lane is set and this thread's.
    #[inline(always)]
    unsafe fn item_in_row<const DENSE: bool>(
        resolved: Self::Resolved,
        position: Position,
        _row: InRow,
    ) -> Self::Item {
        // SAFETY: the caller's promise.
        unsafe { Self::item::<DENSE>(resolved, position) }
    }
}

pub const NOT_WIDE: usize = usize::MAX;

/// It is not inlined, as every kernel of a program would have to compile the growth of a `Vec`.
#[inline(never)]
pub(super) fn push(forms: &mut Vec<ParamForm>, more: &[ParamForm]) {
    forms.extend(more);
}

/// The parts of an `impl Param` that most kinds have alike.
macro_rules! param {
    ($form:expr; $given:ty => $args:ty => $raw:ty) => {
        type Given<'a> = $given;
        type Args<'a> = $args;
        type Raw = $raw;

        fn describe(forms: &mut Vec<ParamForm>) {
            push(forms, &$form);
        }
    };
    (resolved as raw) => {
        type Resolved = Self::Raw;

        #[inline(always)]
        unsafe fn resolve(raw: Self::Raw) -> Self::Raw {
            raw
        }
    };
    (@unit $form:expr; $item:ty, |$position:ident| $get:expr) => {
        param!($form; () => () => ());
        param!(resolved as raw);
        type Item = $item;
        const WIDEST: usize = 0;

        fn bind<'a>((): Self::Given<'a>, _: &mut Binding) -> Result<Self::Args<'a>> {
            Ok(())
        }

        #[inline(always)]
        unsafe fn item<const DENSE: bool>((): (), $position: Position) -> $item {
            $get
        }
    };
}
pub(super) use param;

// SAFETY: it passes nothing.
unsafe impl Param for () {
    param!(@unit []; (), |_position| ());
}

// SAFETY: each part keeps the promises for itself, and both lists are in the same order.
unsafe impl<P: Param, Rest: Param> Param for (P, Rest) {
    type Given<'a> = (P::Given<'a>, Rest::Given<'a>);
    type Args<'a> = (P::Args<'a>, Rest::Args<'a>);
    type Raw = (P::Raw, Rest::Raw);
    type Resolved = (P::Resolved, Rest::Resolved);
    type Item = (P::Item, Rest::Item);
    const WIDEST: usize = if P::WIDEST > Rest::WIDEST { P::WIDEST } else { Rest::WIDEST };
    const LARGEST: usize = if P::LARGEST > Rest::LARGEST { P::LARGEST } else { Rest::LARGEST };
    const HAS_ITEM: bool = P::HAS_ITEM || Rest::HAS_ITEM;
    const TOTAL_BYTES: usize = P::TOTAL_BYTES + Rest::TOTAL_BYTES;
    const IS_ORDERED: bool = P::IS_ORDERED || Rest::IS_ORDERED;

    fn describe(forms: &mut Vec<ParamForm>) {
        P::describe(forms);
        Rest::describe(forms);
    }

    #[inline(always)]
    fn own_shapes((first, rest): &mut Self::Given<'_>, visit: &mut ShapeVisitor<'_>) {
        P::own_shapes(first, visit);
        Rest::own_shapes(rest, visit);
    }

    fn trace_reductions() {
        P::trace_reductions();
        Rest::trace_reductions();
    }

    fn host_reductions((first, rest): Self::Resolved, list: &mut Vec<HostReduction>) {
        P::host_reductions(first, list);
        Rest::host_reductions(rest, list);
    }

    #[inline(always)]
    fn bind<'a>((first, rest): Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        let first = P::bind(first, binding)?;
        binding.position += 1;
        Ok((first, Rest::bind(rest, binding)?))
    }

    #[inline(always)]
    unsafe fn resolve((first, rest): Self::Raw) -> Self::Resolved {
        // SAFETY: the caller's promise.
        unsafe { (P::resolve(first), Rest::resolve(rest)) }
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(
        (first, rest): Self::Resolved,
        position: Position,
    ) -> Self::Item {
        // SAFETY: the caller's promise.
        unsafe { (P::item::<DENSE>(first, position), Rest::item::<DENSE>(rest, position)) }
    }

    #[inline(always)]
    unsafe fn item_in_row<const DENSE: bool>(
        (first, rest): Self::Resolved,
        position: Position,
        row: InRow,
    ) -> Self::Item {
        let later = InRow { totals: row.totals.wrapping_add(P::TOTAL_BYTES * TOTAL_LANES), ..row };
        // SAFETY: the caller's promise. The totals lie in the order of the parameters.
        unsafe {
            (
                P::item_in_row::<DENSE>(first, position, row),
                Rest::item_in_row::<DENSE>(rest, position, later),
            )
        }
    }
}

pub enum Item {}
pub enum Group {}
pub struct Scalar<T>(PhantomData<T>);
pub struct Slice<T>(PhantomData<T>);
pub struct Cells<T>(PhantomData<T>);
pub struct Atomics<T>(PhantomData<T>);
pub struct Local<T>(PhantomData<T>);

// SAFETY: it passes nothing.
unsafe impl Param for Item {
    param!(@unit [ParamForm::Item]; crate::Item, |position| position.item);
    const HAS_ITEM: bool = true;

    #[inline(always)]
    unsafe fn item_in_row<const DENSE: bool>((): (), _: Position, row: InRow) -> crate::Item {
        row.item
    }
}

// SAFETY: it passes nothing.
unsafe impl Param for Group {
    param!(@unit [ParamForm::Group]; crate::Group, |position| position.group());
}

// SAFETY: the view, if there is one, is exactly one `T`.
unsafe impl<T: KernelType + NoUninit> Param for Scalar<T> {
    param!([ParamForm::Scalar]; GivenScalar<'a, T> => (Option<View<'a, u8>>, Value<T>) => (Option<RawView<u8>>, Value<T>));
    type Resolved = T;
    type Item = T;
    const WIDEST: usize = 0;

    #[inline(always)]
    fn bind<'a>(
        GivenScalar { value, bytes }: Self::Given<'a>,
        binding: &mut Binding,
    ) -> Result<Self::Args<'a>> {
        const { assert!(size_of::<T>() > 0, "a kernel's argument cannot be empty") };
        match bytes.map(|bytes| bytes.len() / size_of::<T>()) {
            None | Some(1) => Ok((bytes, Value(value))),
            Some(len) => {
                Err(binding.refuse(format!("it has {len} elements, and a scalar must have 1")))
            }
        }
    }

    #[inline(always)]
    unsafe fn resolve((bytes, Value(value)): Self::Raw) -> T {
        // SAFETY: the command may read the view, which was made from one of `T`s.
        bytes.map_or(value, |bytes| unsafe { bytes.as_ptr().cast::<T>().read() })
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(value: T, _: Position) -> T {
        value
    }
}

macro_rules! slices {
    ($($name:ident: $view:ident, $raw:ident, $item:ty, |$span:ident| $get:expr;)*) => {$(
        // SAFETY: the length is the view's, and every index is checked against it.
        unsafe impl<T: KernelType + Pod> Param for $name<T> {
            param!([ParamForm::Slice]; $view<'a, T> => ($view<'a, T>, usize) => ($raw<T>, usize));
            param!(resolved as raw);
            type Item = $item;

            #[inline(always)]
            fn bind<'a>(view: Self::Given<'a>, _: &mut Binding) -> Result<Self::Args<'a>> {
                let len = view.len();
                Ok((view, len))
            }

            #[inline(always)]
            unsafe fn item<const DENSE: bool>(($span, _): Self::Raw, _: Position) -> $item {
                $get
            }
        }
    )*};
}

slices! {
    // SAFETY: the command may read the view, and the caller keeps the slice within the command.
    Slice: View, RawView, &'static [T], |view| unsafe { view.into_host() };
    Cells: ViewMut, RawViewMut, crate::Cells<T>, |view| crate::Cells { ptr: view.as_mut_ptr(), len: view.len() };
    Atomics: ViewMut, RawViewMut, crate::Atomics<T>, |view| crate::Atomics { ptr: view.as_mut_ptr(), len: view.len() };
}

// SAFETY: the launch has as much local memory as the binding has counted, or it is refused.
unsafe impl<T: KernelType + Pod> Param for Local<T> {
    param!([ParamForm::Local]; usize => (u32, u32) => (u32, u32));
    param!(resolved as raw);
    type Item = crate::Local<T>;

    fn bind<'a>(len: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        const {
            assert!(
                align_of::<T>() <= LOCAL_ALIGNMENT && size_of::<T>() > 0,
                "local memory's elements have a size, and are aligned to at most 16 bytes"
            )
        };
        let offset = binding.local_bytes;
        let bytes = len.saturating_mul(size_of::<T>()).checked_next_multiple_of(LOCAL_ALIGNMENT);
        binding.local_bytes = offset.saturating_add(bytes.unwrap_or(usize::MAX));
        // What does not fit these is refused by the total.
        Ok((offset as u32, len as u32))
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>((offset, len): (u32, u32), position: Position) -> Self::Item {
        crate::Local {
            ptr: position.group().shared().local(offset as usize).cast(),
            len: len as usize,
        }
    }
}
