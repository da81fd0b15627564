//! From a parameter's type to its kind and to the launcher's argument, wherever the macro does not
//! know the type by its spelling.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::NoUninit;
use enq_core::{AsView, AsViewMut, Element, Result, View, ViewMut};

use super::arguments::sealed::Scalar;
use super::param::{self, Binding, Param, ParamForm, Position};
use super::parts::{self, Fields};
use super::{AsElements, AsElementsMut, IntoScalar};
use crate::lang::for_each_rank;
use crate::{Atomics, Cells, KernelType, Local, NdCells, NdSlice};

/// What a kernel can take as a parameter that is the same for all work-items, and so as a field of one:
/// plain data, `&[T]`, [`Cells`], [`Atomics`], [`NdSlice`], [`NdCells`], and structs that
/// [derive](macro@crate::KernelParam) it.
///
/// # Safety
/// Do not implement it by hand: the derive describes the type's fields to the GPU's compiler.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's parameter, or a field of one",
    note = "a struct of plain data derives `KernelType`, and `bytemuck::NoUninit` or `Pod`. One with slices derives `KernelParam`",
    note = "write out a tuple or an array of slices where it is used, and not through an alias"
)]
pub unsafe trait KernelParam: Sized + 'static {
    #[doc(hidden)]
    type Kind: Param;
    /// What stands for an array of it.
    #[doc(hidden)]
    type Array<const N: usize>;
}

/// What the launcher of a kernel takes for a parameter of type `P`.
///
/// | `P` | Takes |
/// |---|---|
/// | plain data | an [`IntoScalar`] |
/// | `&[T]` | `&` of a buffer or a view, or a [`View`] |
/// | [`Cells`], [`Atomics`] | `&mut` of a buffer or a view, or a [`ViewMut`] |
/// | [`NdSlice`]; [`NdCells`] | `&` of an [`AsElements`]; `&mut` of an [`AsElementsMut`] |
/// | a tuple, an array | the same, of what its parts take |
/// | a struct `Name` that derives [`KernelParam`] | a `NameArgs`, of what its fields take |
///
/// To let a type of your own stand for a struct, implement this by making a `NameArgs`, and calling its
/// `into_argument`. Any lifetime in `P` is written `'static`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's argument of type `{P}`",
    note = "pass a value or `&` of a buffer for what the kernel reads, and `&mut` for what it writes. For a struct `Name` that derives `KernelParam`, pass a `NameArgs`",
    note = "local memory must be a parameter of its own, written `Local<T>`"
)]
pub trait IntoArgument<'a, P: KernelParam> {
    /// Borrows the buffers as the kernel uses them.
    fn into_argument(self) -> Argument<'a, P>;
}

/// What [`IntoArgument`] gives.
pub struct Argument<'a, P: KernelParam>(Given<'a, P>);

type Given<'a, P> = <<P as KernelParam>::Kind as Param>::Given<'a>;

impl<P: KernelParam> fmt::Debug for Argument<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Argument({})", std::any::type_name::<P>())
    }
}

/// What a launch binds for the argument `value`.
#[inline(always)]
pub fn given<'a, P: KernelParam>(value: impl IntoArgument<'a, P>) -> Given<'a, P> {
    value.into_argument().0
}

/// The inverse of [`given`].
#[inline(always)]
pub fn argument<P: KernelParam>(given: Given<'_, P>) -> Argument<'_, P> {
    Argument(given)
}

/// The parameter of `P`'s kind. Where `P` has none, rustc's error for this type says so, and one for the
/// associated type would name whatever plain data lacks.
#[derive(Debug)]
pub struct Of<P>(PhantomData<P>);

// SAFETY: it passes and accepts exactly what the kind does, which has no own elements or reductions.
unsafe impl<P: KernelParam> Param for Of<P> {
    type Given<'a> = Given<'a, P>;
    type Args<'a> = <P::Kind as Param>::Args<'a>;
    type Raw = <P::Kind as Param>::Raw;
    type Resolved = <P::Kind as Param>::Resolved;
    type Item = Item<P>;
    const WIDEST: usize = P::Kind::WIDEST;

    fn describe(forms: &mut Vec<ParamForm>) {
        P::Kind::describe(forms);
    }

    #[inline(always)]
    fn bind<'a>(given: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        P::Kind::bind(given, binding)
    }

    #[inline(always)]
    unsafe fn resolve(raw: Self::Raw) -> Self::Resolved {
        // SAFETY: the caller's promise.
        unsafe { P::Kind::resolve(raw) }
    }

    #[inline(always)]
    unsafe fn item<const DENSE: bool>(resolved: Self::Resolved, position: Position) -> Self::Item {
        // SAFETY: the caller's promise.
        unsafe { P::Kind::item::<DENSE>(resolved, position) }
    }
}

/// Gives `T` as `Static<fn(&'static ()) -> T>`, where every lifetime that `T` leaves out is `'static`.
pub type Static<F> = <F as Returns>::Output;

/// See [`Static`].
pub trait Returns {
    /// The function's result.
    type Output;
}

impl<T> Returns for fn(&'static ()) -> T {
    type Output = T;
}

// SAFETY: a kernel type is passed whole.
#[diagnostic::do_not_recommend]
unsafe impl<T: KernelType + NoUninit> KernelParam for T {
    type Kind = param::Scalar<T>;
    type Array<const N: usize> = [T; N];
}

#[diagnostic::do_not_recommend]
impl<'a, T: KernelType + NoUninit, S: IntoScalar<'a, T> + Scalar> IntoArgument<'a, T> for S {
    #[inline(always)]
    fn into_argument(self) -> Argument<'a, T> {
        Argument(self.into_scalar())
    }
}

/// A type that every launcher takes, for naming one instance of it.
#[derive(Debug)]
pub enum Example {}

impl<'a, P: KernelParam> IntoArgument<'a, P> for Example {
    fn into_argument(self) -> Argument<'a, P> {
        match self {}
    }
}

macro_rules! kinds {
    ($([$($generic:tt)*] $ty:ty => $kind:ty;)*) => {$(
        // SAFETY: the kind gives this type.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: KernelType + Element, $($generic)*> KernelParam for $ty {
            type Kind = $kind;
            type Array<const LEN: usize> = Array<Self, LEN>;
        }
    )*};
}

kinds! {
    [] &'static [T] => param::Slice<T>;
    [] Cells<T> => param::Cells<T>;
    [] Atomics<T> => param::Atomics<T>;
    [const N: usize] NdSlice<T, N> => parts::NdSlice<T, N>;
    [const N: usize] NdCells<T, N> => parts::NdCells<T, N>;
    // A struct that only device functions take may hold it. No launcher has an argument for it.
    [] Local<T> => param::Local<T>;
}

macro_rules! arguments {
    ($([$($generic:tt)*] $from:ty => $ty:ty, |$value:ident| $given:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, T: KernelType + Element, $($generic)*> IntoArgument<'a, $ty> for $from {
            #[inline(always)]
            fn into_argument(self) -> Argument<'a, $ty> {
                let $value = self;
                Argument($given)
            }
        }
    )*};
}

arguments! {
    [V: AsView<T>] &'a V => &'static [T], |data| data.view();
    [V: AsViewMut<T>] &'a mut V => Cells<T>, |data| data.view_mut();
    [V: AsViewMut<T>] &'a mut V => Atomics<T>, |data| data.view_mut();
    [] View<'a, T> => &'static [T], |view| view;
    [] ViewMut<'a, T> => Cells<T>, |view| view;
    [] ViewMut<'a, T> => Atomics<T>, |view| view;
    [V: AsElements<T>, const N: usize] &'a V => NdSlice<T, N>, |data| data.elements();
    [V: AsElementsMut<T>, const N: usize] &'a mut V => NdCells<T, N>, |data| data.elements_mut();
}

/// Stands for `[P; N]` where `P` is not plain data. The array itself would clash with the
/// implementation for all kernel types.
#[derive(Debug)]
pub struct Array<P, const N: usize>(PhantomData<P>);

// SAFETY: the kind gives an array of what `P`'s does.
#[diagnostic::do_not_recommend]
unsafe impl<P: KernelParam, const N: usize> KernelParam for Array<P, N> {
    type Kind = parts::Array<P::Kind, N>;
    type Array<const LEN: usize> = Array<Self, LEN>;
}

#[diagnostic::do_not_recommend]
impl<'a, P: KernelParam, V: IntoArgument<'a, P>, const N: usize> IntoArgument<'a, Array<P, N>>
    for [V; N]
{
    #[inline(always)]
    fn into_argument(self) -> Argument<'a, Array<P, N>> {
        Argument(self.map(given))
    }
}

/// Stands for the tuple `T`, likewise.
#[derive(Debug)]
pub struct Tuple<T>(PhantomData<T>);

/// `(a, (b, ()))`, as a type, a value or a pattern.
macro_rules! nested {
    () => { () };
    ($first:tt $($rest:tt)*) => { ($first, nested!($($rest)*)) };
}

type Kind<P> = <P as KernelParam>::Kind;
type Item<P> = <Kind<P> as Param>::Item;

macro_rules! tuples {
    ($($len:literal: ($($part:ident $index:tt)*))*) => {$(
        // SAFETY: a tuple is a loose struct in the IR.
        #[allow(non_snake_case, unused_parens, reason = "one body for every length")]
        unsafe impl<$($part: KernelParam),*> Fields for Tuple<($($part,)*)> {
            type List = nested!($((Kind<$part>))*);
            type Whole = ($(Item<$part>,)*);

            #[inline(always)]
            fn assemble(nested!($($part)*): <Self::List as Param>::Item) -> Self::Whole {
                ($($part,)*)
            }
        }

        // SAFETY: the kind gives a tuple of what those of its parts do.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($part: KernelParam),*> KernelParam for Tuple<($($part,)*)> {
            type Kind = parts::Struct<Self>;
            type Array<const LEN: usize> = Array<Self, LEN>;
        }
    )*};
}

for_each_rank!(tuples);

macro_rules! tuple_arguments {
    ($(($($part:ident $value:ident $index:tt)*))*) => {$(
        #[allow(unused_parens, reason = "one body for every length")]
        #[diagnostic::do_not_recommend]
        impl<'a, $($part: KernelParam, $value: IntoArgument<'a, $part>),*>
            IntoArgument<'a, Tuple<($($part,)*)>> for ($($value,)*)
        {
            #[inline(always)]
            fn into_argument(self) -> Argument<'a, Tuple<($($part,)*)>> {
                Argument(nested!($((given::<$part>(self.$index)))*))
            }
        }
    )*};
}

tuple_arguments! {
    (A S 0) (A S 0 B T 1) (A S 0 B T 1 C U 2) (A S 0 B T 1 C U 2 D V 3) (A S 0 B T 1 C U 2 D V 3 E W 4)
    (A S 0 B T 1 C U 2 D V 3 E W 4 F X 5) (A S 0 B T 1 C U 2 D V 3 E W 4 F X 5 G Y 6)
    (A S 0 B T 1 C U 2 D V 3 E W 4 F X 5 G Y 6 H Z 7)
}
