//! Typed handles into the builder, so that rustc infers the type of everything that is built.

use std::any::TypeId;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::atomic::AtomicBool;

use super::builder::Builder;
use super::{Id, Op, Rvalue, Stmt, Typed, Unroll, untyped};
use crate::types::Owned;
use crate::types::ops::{Comparable, Operand};
use crate::types::places::{Indexable, Reference};
use crate::{KernelType, Local};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        pub struct $name<T>($inner, PhantomData<fn() -> T>);

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}
    )*};
}

handles! {
    /// A value.
    Expr(Id);
    /// A variable, or a part of one, or of a slice.
    Place(usize);
    /// An `if`, with the variable that takes its result.
    Branch(Id);
    /// A loop, with the variable that takes its result.
    Loop(Id);
    /// What a function's `return`s are given to.
    Exit(());
}

fn expr<T>(id: Id) -> Expr<T> {
    Expr(id, PhantomData)
}

fn place<T>(path: usize) -> Place<T> {
    Place(path, PhantomData)
}

pub fn constant<T: KernelType>(value: T) -> Expr<T> {
    literal(&value)
}

/// [`constant`], for a value that may be too large for the stack.
#[inline(never)]
pub fn literal<T: KernelType>(value: &T) -> Expr<T> {
    expr(untyped::define(T::ty, Rvalue::Constant(value.constant())))
}

/// A placeholder for an expression that gives no value, such as a `break`.
pub fn never<T: Typed>() -> Expr<T> {
    expr(untyped::never(T::ty))
}

pub fn op<T: Typed>(op: Op, args: &[Id]) -> Expr<T> {
    expr(untyped::op(T::ty, op, args))
}

/// `slice.atomic(index)`.
pub fn atomic_at<T: Typed>(slice: Id, index: Id, site: &'static Location<'static>) -> Expr<T> {
    untyped::locate(site);
    expr(untyped::atomic_at(T::ty, slice, index))
}

/// `==` or `!=`.
pub fn equality<T: Comparable>(test: Op, a: Expr<T>, b: Expr<T>) -> Expr<bool> {
    if !T::__is_by_value() {
        untyped::refuse_equality(std::any::type_name::<T>());
    }
    op(test, &[a.0, b.0])
}

/// Refuses a call whose path means another function than the device function `name`.
pub fn confirm_callee(name: &str, written: TypeId, expected: TypeId) {
    if written != expected {
        let problem = format!(
            "another function hides the device function `{name}`: mark it `#[device_fn]`, or rename it"
        );
        super::builder::with(|builder| builder.problem(&problem));
    }
}

/// `op`, with a vector of `lanes` numbers as its result.
pub(crate) fn vector_op<T: Typed>(op: Op, args: &[Id], lanes: usize) -> Id {
    let ty = super::Ty::Vector(T::ty().into(), lanes);
    super::builder::with(|builder| builder.define(ty, Rvalue::Op(op, args.to_vec())))
}

pub fn variable<T: Typed>(name: &'static str, value: Expr<T>) -> Place<T> {
    place(untyped::variable(T::ty, name, Some(value.0)))
}

/// A variable that has no value yet.
pub fn declare<T: Typed>(name: &'static str) -> Place<T> {
    place(untyped::variable(T::ty, name, None))
}

pub fn parameter<T: Typed>(name: &'static str) -> Place<T> {
    place(untyped::parameter(T::ty, name))
}

pub fn local<T: KernelType, const N: usize>(site: &'static AtomicBool) -> Expr<Local<T>> {
    let (site, array) = (std::ptr::from_ref(site).addr(), TypeId::of::<[T; N]>());
    expr(untyped::local(Local::<T>::ty, site, array, size_of::<[T; N]>(), N))
}

/// Calls the function that `body` traces. Each instance of a generic one has a type of its own.
pub fn call<T: Typed, F: Fn() + 'static>(name: &'static str, body: F, args: &[Id]) -> Expr<T> {
    expr(untyped::call(T::ty, name, TypeId::of::<F>(), &body, args))
}

impl<T> Expr<T> {
    pub(super) fn of(id: Id) -> Self {
        expr(id)
    }

    pub fn id(self) -> Id {
        self.0
    }

    /// Only for code that never runs.
    pub fn phantom(self) -> T {
        crate::__private::phantom()
    }

    pub fn is(self, _: T) {}
}

impl<T> Place<T> {
    pub(super) fn at(path: usize) -> Self {
        place(path)
    }

    pub(super) fn path(self) -> usize {
        self.0
    }

    pub fn load(self) -> Expr<T> {
        expr(untyped::value_at(self.0, Builder::load))
    }

    pub fn store(self, value: Expr<T>) -> Expr<()> {
        untyped::store(self.0, value.0);
        never()
    }

    pub fn borrow<'a>(self) -> Expr<&'a T> {
        expr(untyped::value_at(self.0, Builder::address))
    }

    pub fn borrow_mut<'a>(self) -> Expr<&'a mut T> {
        expr(untyped::value_at(self.0, Builder::address_mut))
    }

    pub fn deref<U>(self) -> Place<U>
    where
        T: Reference,
    {
        place(untyped::deref(self.0))
    }

    /// What it refers to through any number of references, or itself.
    pub fn referent<U, How>(self) -> Place<U>
    where
        T: Operand<U, How>,
    {
        place(untyped::referent(self.0))
    }

    pub fn field<U>(self, name: &str) -> Place<U> {
        place(untyped::field(self.0, name))
    }

    #[track_caller]
    pub fn index<U>(self, index: Id) -> Place<U>
    where
        T: Indexable,
    {
        untyped::locate(Location::caller());
        place(untyped::index(self.0, index))
    }

    /// Only for code that never runs.
    pub fn phantom(self) -> T {
        crate::__private::phantom()
    }

    pub fn is(self, _: &T) {}
}

impl<T: Typed> Branch<T> {
    pub fn open(condition: Expr<bool>) -> Self {
        Self(untyped::open(T::ty, Stmt::If(condition.0)), PhantomData)
    }

    pub fn then(self, value: Expr<T>) -> Self {
        untyped::assign_before(self.0, value.0, Stmt::Else);
        self
    }

    pub fn otherwise(self, value: Expr<T>) -> Expr<T> {
        untyped::assign_before(self.0, value.0, Stmt::EndIf);
        expr(untyped::result(self.0))
    }
}

impl<T: Typed> Loop<T> {
    pub fn open(unroll: Unroll) -> Self {
        Self(untyped::open(T::ty, Stmt::Loop(unroll)), PhantomData)
    }

    pub fn body(self, _: Expr<()>) -> Self {
        untyped::push(Stmt::Latch(self.0));
        self
    }

    pub fn latch(self, _: Expr<()>) -> Expr<T> {
        untyped::push(Stmt::EndLoop(self.0));
        expr(untyped::result(self.0))
    }

    pub fn leave<U: Typed>(self, value: Expr<T>) -> Expr<U> {
        untyped::assign_before(self.0, value.0, Stmt::Break(self.0));
        never()
    }

    pub fn again<U: Typed>(self) -> Expr<U> {
        untyped::push(Stmt::Continue(self.0));
        never()
    }
}

impl<T: Owned> Exit<T> {
    #[expect(clippy::new_without_default, reason = "it is a step in building the function")]
    pub fn new() -> Self {
        untyped::output(T::ty);
        Self((), PhantomData)
    }

    pub fn with<U: Typed>(self, value: Expr<T>) -> Expr<U> {
        untyped::push(Stmt::Return(value.0));
        never()
    }
}

/// A value as a call passes it.
pub trait Argument: Sized {
    fn passed(self) -> Id;
}

/// What rustc lets stand for a `&T`.
pub trait ReferenceArgument<T>: Argument {}

/// What rustc lets stand for a `&[T]`.
#[diagnostic::on_unimplemented(
    message = "this function takes a `&[{T}]`, which nothing may write while it runs",
    note = "to accept `Cells`, `Local` and rows of matrices too, give the parameter the type `impl Readable<{T}>`"
)]
pub trait SliceArgument<T>: Argument {}

impl<T> Argument for Expr<T> {
    fn passed(self) -> Id {
        self.0
    }
}

impl<T> ReferenceArgument<T> for Expr<&T> {}
impl<T> ReferenceArgument<T> for Expr<&mut T> {}
impl<T> SliceArgument<T> for Expr<&[T]> {}
impl<T, const N: usize> SliceArgument<T> for Expr<&[T; N]> {}
impl<T, const N: usize> SliceArgument<T> for Expr<&mut [T; N]> {}
