//! Calls of a program's own methods, in the IR.
//!
//! A method's twin for GPUs never runs. Code behind `if false` calls it, so that rustc resolves the call,
//! and the type of its result says how to pass the receiver and how to build the function.

use std::marker::PhantomData;

use super::builder::{Builder, with};
use super::closure::{call_with_receiver, key, stateless};
use super::{Expr, Id, Place, Ty, Typed, untyped};
use crate::__private::phantom;
use crate::cpu::Faults;
use crate::lang::method::{Builtin, ByMutableReference, ByReference, ByValue, Pending};
use crate::types::methods::Builtin as StandIn;

/// How a method takes its receiver.
pub trait Receiver {
    /// The receivers that rustc tries before this one, for a method of `T` that is called on a
    /// `Reference`. It is a stand-in if the call is not on a reference.
    type Earlier<T, Reference>;

    fn pass(place: usize) -> Id;
}

macro_rules! receivers {
    ($($name:ident: $pass:ident, $earlier:ty;)*) => {$(
        impl Receiver for $name {
            type Earlier<T, Reference> = $earlier;

            fn pass(place: usize) -> Id {
                untyped::value_at(untyped::referent(place), Builder::$pass)
            }
        }
    )*};
}

receivers! {
    ByValue: load, (Reference, StandIn);
    ByReference: address, (T, StandIn);
    ByMutableReference: address_mut, (T, Shared<T>);
}

/// It stands for `&T`, which would need a lifetime.
#[derive(Debug)]
pub struct Shared<T>(PhantomData<T>);

impl<T> Shared<T> {
    pub fn __receiver<'a>(self) -> &'a T {
        phantom()
    }
}

impl StandIn {
    pub fn __receiver(self) -> Self {
        self
    }
}

/// What the twin of a method of `Owner` returns. `Body` is a closure without data that builds it.
#[derive(Debug)]
pub struct Traced<Owner, How, Output, Body>(PhantomData<fn(Owner, How, Body) -> Output>);

impl<Owner, How, Output, Body: Fn() + Copy> Traced<Owner, How, Output, Body> {
    pub fn new(_: Body) -> Self {
        Self(PhantomData)
    }

    /// Only for code that never runs.
    pub fn pending(self) -> Pending<How, fn(&Faults) -> Output> {
        phantom()
    }
}

impl<How, Operands> Builtin<How, Operands> {
    /// Only for code that never runs.
    pub fn pending(self) -> Self {
        self
    }
}

/// What a method call has turned out to be.
pub trait Callee {
    type How: Receiver;
    /// The receivers on which no trait may have a method of the same name.
    type Earlier<Reference>;
    /// `T` if this is the language's method, and otherwise a stand-in.
    type IfBuiltin<T>;
    /// `T` if this is the program's method, and otherwise nothing.
    type IfOwn<T>;

    /// `None` for the language's method.
    fn call(receiver: Option<Id>, args: &[Id], output: fn() -> Ty) -> Option<Id>;
}

impl<Owner, How: Receiver, Output, Body: Fn() + Copy> Callee for Traced<Owner, How, Output, Body> {
    type How = How;
    type Earlier<Reference> = How::Earlier<Owner, Reference>;
    type IfBuiltin<T> = &'static StandIn;
    type IfOwn<T> = T;

    fn call(receiver: Option<Id>, args: &[Id], output: fn() -> Ty) -> Option<Id> {
        Some(call_with_receiver("", key::<Body>(), &stateless::<Body>(), receiver, args, output))
    }
}

impl<How: Receiver, Operands> Callee for Builtin<How, Operands> {
    type How = How;
    type Earlier<Reference> = (StandIn, StandIn);
    type IfBuiltin<T> = T;
    type IfOwn<T> = ();

    fn call(_: Option<Id>, _: &[Id], _: fn() -> Ty) -> Option<Id> {
        None
    }
}

/// One call of a method, or of an associated function.
#[derive(Debug)]
pub struct Method<C>(PhantomData<fn(C) -> C>);

impl<C: Callee> Method<C> {
    pub const NEW: Self = Self(PhantomData);

    pub fn receiver<T>(&self, place: Place<T>) -> Option<Id> {
        Some(C::How::pass(place.path()))
    }

    /// `builtin` applies the language's operation of that name to its operands.
    pub fn call<R: Typed>(
        &self,
        receiver: Option<Id>,
        args: &[Id],
        builtin: fn(&[Id]) -> Expr<R>,
    ) -> Expr<R> {
        match C::call(receiver, args, R::ty) {
            Some(result) => Expr::of(result),
            None => builtin(&operands(receiver, args)),
        }
    }

    /// Only for code that never runs, as are those below.
    pub fn is(&self, twin: C) -> C {
        twin
    }

    pub fn earlier<Reference>(&self, _: Reference) -> C::Earlier<Reference> {
        phantom()
    }

    pub fn if_builtin<T>(&self, _: T) -> C::IfBuiltin<T> {
        phantom()
    }

    pub fn if_own<T>(&self, _: T) -> Expr<C::IfOwn<T>> {
        phantom()
    }
}

/// The language's operations look through references among their arguments.
fn operands(receiver: Option<Id>, args: &[Id]) -> Vec<Id> {
    let operand = |&arg: &Id| {
        with(|builder| match builder.program.ty(arg).clone() {
            ty @ Ty::Pointer(_) => {
                let variable = builder.declare(ty, "", Some(arg));
                let path = builder.referent(builder.whole(variable));
                builder.load(path)
            }
            _ => arg,
        })
    };
    receiver.into_iter().chain(args.iter().map(operand)).collect()
}

/// Notes that `result` is that of a call by the name of one of the language's methods.
pub fn note_namesake(result: Id) {
    with(|builder| builder.program.namesakes.push(result));
}

/// Names the function that is being built.
pub fn name_function(name: &'static str) {
    with(|builder| builder.current(|function| function.name = name));
}

/// Has the type of a parameter that was written with `impl`.
#[derive(Debug)]
pub struct TypeOf<T>(PhantomData<fn(T) -> T>);

impl<T> TypeOf<T> {
    pub fn new(_: &T) -> Self {
        Self(PhantomData)
    }

    pub fn parameter(self, name: &'static str) -> Place<T>
    where
        T: Typed,
    {
        super::parameter(name)
    }

    /// Only for code that never runs.
    pub fn phantom(self) -> T {
        phantom()
    }
}

crate::ir::always_copy!(TypeOf<T>);
