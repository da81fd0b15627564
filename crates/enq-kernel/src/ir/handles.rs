//! Typed handles into the builder, so that rustc infers the type of everything that is built.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;

use super::builder::{self, Builder, with};
use super::{Constant, Id, Path, Rvalue, Stmt, Typed, Unroll};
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
    /// A loop, likewise.
    Loop(Id);
    /// The way out of a function.
    Exit(());
}

fn expr<T>(id: Id) -> Expr<T> {
    Expr(id, PhantomData)
}

fn place<T>(find: impl FnOnce(&mut Builder) -> Path) -> Place<T> {
    with(|builder| {
        let path = find(builder);
        builder.paths.push(path);
        Place(builder.paths.len() - 1, PhantomData)
    })
}

fn define<T: Typed>(rvalue: Rvalue) -> Expr<T> {
    expr(with(|builder| builder.define(T::ty(), rvalue)))
}

fn push(stmt: Stmt) {
    with(|builder| builder.push(stmt));
}

fn assign(variable: Id, value: Id) {
    with(|builder| builder.push(Stmt::Store(builder.whole(variable), value)));
}

fn result<T>(variable: Id) -> Expr<T> {
    expr(with(|builder| builder.load(builder.whole(variable))))
}

pub fn constant<T: KernelType>(value: T) -> Expr<T> {
    define(Rvalue::Constant(value.constant()))
}

/// The value of something that gives none, or that has none yet.
pub fn never<T: Typed>() -> Expr<T> {
    define(Rvalue::Constant(Constant::Parts(Vec::new())))
}

pub fn op<T: Typed>(name: &'static str, args: &[Id]) -> Expr<T> {
    define(Rvalue::Op(name, args.to_vec()))
}

pub fn variable<T: Typed>(name: &'static str, value: Expr<T>) -> Place<T> {
    place(|builder| {
        let variable = builder.declare(T::ty(), name, Some(value.0));
        builder.whole(variable)
    })
}

pub fn parameter<T: Typed>(name: &'static str) -> Place<T> {
    place(|builder| {
        let param = builder.value(T::ty(), name);
        builder.current(|function| function.params.push(param));
        builder.whole(param)
    })
}

pub fn local<T: KernelType, const N: usize>(site: &'static AtomicBool) -> Expr<Local<T>> {
    let site = std::ptr::from_ref(site).addr();
    define(Rvalue::Local(
        with(|builder| builder.local_array(site, TypeId::of::<[T; N]>(), size_of::<[T; N]>())),
        N,
    ))
}

/// Calls the function that `body` traces. Each instance of a generic one has a type of its own.
pub fn call<T: Typed, F: Fn() + 'static>(name: &'static str, body: F, args: &[Id]) -> Expr<T> {
    define(Rvalue::Call(builder::function(name, TypeId::of::<F>(), &body), args.to_vec()))
}

impl<T> Expr<T> {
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
    fn then<U>(self, go: impl FnOnce(&mut Builder, Path) -> U) -> U {
        with(|builder| go(builder, builder.paths[self.0].clone()))
    }

    fn part<U>(self, go: impl FnOnce(&mut Builder, Path) -> Path) -> Place<U> {
        let path = self.then(go);
        place(|_| path)
    }

    pub fn load(self) -> Expr<T> {
        expr(self.then(Builder::load))
    }

    pub fn store(self, value: Expr<T>) -> Expr<()> {
        self.then(|builder, path| builder.push(Stmt::Store(path, value.0)));
        never()
    }

    pub fn borrow<'a>(self) -> Expr<&'a T> {
        expr(self.then(Builder::address))
    }

    pub fn borrow_mut<'a>(self) -> Expr<&'a mut T> {
        expr(self.then(Builder::address))
    }

    pub fn deref<U>(self) -> Place<U> {
        self.part(Builder::deref)
    }

    pub fn field<U>(self, name: &str) -> Place<U> {
        self.part(|builder, path| builder.field(path, name))
    }

    pub fn index<U>(self, index: Id) -> Place<U> {
        self.part(|builder, path| builder.index(path, index))
    }

    /// Only for code that never runs.
    pub fn phantom(self) -> T {
        crate::__private::phantom()
    }

    pub fn is(self, _: &T) {}
}

impl<T: Typed> Branch<T> {
    pub fn open(condition: Expr<bool>) -> Self {
        let variable = with(|builder| builder.declare(T::ty(), "", None));
        push(Stmt::If(condition.0));
        Self(variable, PhantomData)
    }

    pub fn then(self, value: Expr<T>) -> Self {
        assign(self.0, value.0);
        push(Stmt::Else);
        self
    }

    pub fn otherwise(self, value: Expr<T>) -> Expr<T> {
        assign(self.0, value.0);
        push(Stmt::EndIf);
        result(self.0)
    }
}

impl<T: Typed> Loop<T> {
    pub fn open(unroll: Unroll) -> Self {
        let variable = with(|builder| builder.declare(T::ty(), "", None));
        push(Stmt::Loop(unroll));
        Self(variable, PhantomData)
    }

    pub fn body(self, _: Expr<()>) -> Self {
        push(Stmt::Latch(self.0));
        self
    }

    pub fn latch(self, _: Expr<()>) -> Expr<T> {
        push(Stmt::EndLoop(self.0));
        result(self.0)
    }

    pub fn leave<U: Typed>(self, value: Expr<T>) -> Expr<U> {
        assign(self.0, value.0);
        push(Stmt::Break(self.0));
        never()
    }

    pub fn again<U: Typed>(self) -> Expr<U> {
        push(Stmt::Continue(self.0));
        never()
    }
}

impl<T: Typed> Exit<T> {
    #[expect(clippy::new_without_default, reason = "it is a step in building the function")]
    pub fn new() -> Self {
        with(|builder| builder.current(|function| function.output = T::ty()));
        Self((), PhantomData)
    }

    pub fn with<U: Typed>(self, value: Expr<T>) -> Expr<U> {
        push(Stmt::Return(value.0));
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
