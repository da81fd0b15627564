//! Closures in the IR. As in Rust, a closure is a struct of what it captures, and a function that
//! takes the address of that struct.

use std::any::{Any, TypeId};
use std::marker::PhantomData;

use super::builder::{self, Builder, with};
use super::{Exit, Expr, Id, Op, Path, Place, Rvalue, Step, Structure, Ty, Typed, untyped};

/// What stands for `Fn`, `FnMut` and `FnOnce` in the code that builds the IR.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be called in kernel code",
    note = "call a closure, a `#[device_fn]`, or a parameter that is bounded by `Fn`"
)]
pub trait Callable: Typed {
    /// A function pointer with its parameters and its result.
    type Signature;

    /// Adds a call of the value at the place with the index `callee`.
    #[doc(hidden)]
    fn call(callee: usize, args: &[Id], output: fn() -> Ty) -> Id;
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<F: Callable> Callable for $reference {
            type Signature = F::Signature;

            fn call(callee: usize, args: &[Id], output: fn() -> Ty) -> Id {
                F::call(untyped::deref(callee), args, output)
            }
        }
    )*};
}

references!(&F, &mut F);

impl<F: Callable> Place<F> {
    pub fn call<R: Typed>(self, args: &[Id]) -> Expr<R> {
        Expr::of(F::call(self.path(), args, R::ty))
    }

    /// Only for code that never runs.
    pub fn signature(self) -> F::Signature {
        crate::__private::phantom()
    }
}

impl<T> Exit<T> {
    pub fn is(self, _: T) {}
}

/// How a closure uses a variable from outside it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Use {
    /// It is a `move` closure, and has a copy.
    Moved,
    /// It cannot change the variable.
    Read,
    /// It may change the variable, or what that refers to.
    Written,
    /// It may replace the whole variable, even if that is a reference.
    Replaced,
}

/// A value of at most so many bytes that is only read is copied into the closure.
const COPIED_BYTES: usize = 16;

/// The name of each field of a closure's struct. No program can write it.
pub(super) const CAPTURE: &str = "(capture)";

impl Ty {
    /// Whether it is the struct of a closure that captures something.
    pub(super) fn is_closure(&self) -> bool {
        matches!(self, Self::Struct(own) if own.fields.iter().any(|(name, _)| *name == CAPTURE))
    }
}

/// Whether a closure holds the address of a variable of type `ty`, and not its value.
///
/// Where a closure only goes through a reference, Rust borrows the referent, and the program may then
/// point the variable elsewhere. So references are copied.
fn is_borrowed(ty: &Ty, used: u8) -> bool {
    used == Use::Replaced as u8
        || used == Use::Written as u8 && !is_reference(ty)
        || used == Use::Read as u8 && ty.size() > COPIED_BYTES && !holds_reference(ty)
}

fn is_reference(ty: &Ty) -> bool {
    matches!(ty, Ty::Pointer(_) | Ty::Slice(..))
}

/// Whether a program can name a reference in a value of this type.
fn holds_reference(ty: &Ty) -> bool {
    match ty {
        Ty::Array(element, _) => holds_reference(element),
        Ty::Struct(structure) => {
            structure.fields.iter().any(|(name, ty)| *name != CAPTURE && holds_reference(ty))
        }
        _ => is_reference(ty),
    }
}

/// A variable that a closure captures. `USE` is a [`Use`].
pub struct Capture<T, const USE: u8>(pub Place<T>);

/// A list of [`Capture`]s, as nested pairs.
pub trait Captures {
    /// The variables, as the closure's body sees them.
    type Places;

    fn fields(fields: &mut Vec<(&'static str, Ty)>);
    fn values(self, values: &mut Vec<Id>);
    /// They start at the field `first` of the struct at the place `whole`.
    fn places(whole: usize, first: usize) -> Self::Places;
}

impl Captures for () {
    type Places = ();

    fn fields(_: &mut Vec<(&'static str, Ty)>) {}
    fn values(self, _: &mut Vec<Id>) {}
    fn places(_: usize, _: usize) {}
}

impl<T: Typed, const USE: u8, Rest: Captures> Captures for (Capture<T, USE>, Rest) {
    type Places = (Place<T>, Rest::Places);

    fn fields(fields: &mut Vec<(&'static str, Ty)>) {
        add_field(T::ty, USE, fields);
        Rest::fields(fields);
    }

    fn values(self, values: &mut Vec<Id>) {
        add_value(self.0.0.path(), USE, values);
        self.1.values(values);
    }

    fn places(whole: usize, first: usize) -> Self::Places {
        (Place::at(captured(whole, first, T::ty, USE)), Rest::places(whole, first + 1))
    }
}

fn add_field(ty: fn() -> Ty, used: u8, fields: &mut Vec<(&'static str, Ty)>) {
    fields.push((CAPTURE, if is_borrowed(&ty(), used) { Ty::Pointer(ty().into()) } else { ty() }));
}

fn add_value(variable: usize, used: u8, values: &mut Vec<Id>) {
    with(|builder| {
        let path = builder.paths[variable].clone();
        if used == Use::Written as u8 && !is_reference(&path.ty) && holds_reference(&path.ty) {
            builder.problem(
                "a closure changes a `mut` variable that has references among its fields: \
                 give the closure those fields as variables of their own",
            );
        }
        values.push(match is_borrowed(&path.ty, used) {
            false => builder.load(path),
            true if used == Use::Read as u8 => builder.address(path),
            true => builder.address_mut(path),
        });
    });
}

fn name_captures(names: &'static [&'static str]) {
    with(|builder| {
        let parameter = builder.open.last().and_then(|function| function.params.first());
        builder.captures.extend(parameter.map(|parameter| (*parameter, names)));
    });
}

fn captured(whole: usize, index: usize, ty: fn() -> Ty, used: u8) -> usize {
    untyped::place(|builder| {
        let whole: Path = builder.paths[whole].clone();
        if is_borrowed(&ty(), used) {
            builder.deref(whole.step(Step::Field(index), Ty::Pointer(ty().into())))
        } else {
            whole.step(Step::Field(index), ty())
        }
    })
}

/// What is known of a closure before its body, and what that body may use.
pub struct Head<List, Signature>(
    PhantomData<fn(List) -> List>,
    PhantomData<fn(Signature) -> Signature>,
);

/// The type of a closure. `Body` is a Rust closure without data, which builds its function.
pub struct Closure<List, Signature, Body>(pub Head<List, Signature>, PhantomData<fn() -> Body>);

macro_rules! always_copy {
    ($($name:ident<$($generic:ident),*>)*) => {$(
        impl<$($generic),*> Clone for $name<$($generic),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($generic),*> Copy for $name<$($generic),*> {}
    )*};
}
pub(crate) use always_copy;

always_copy!(Head<List, Signature> Closure<List, Signature, Body>);

impl<List: Captures, Signature, Body: Fn() + Copy> Closure<List, Signature, Body> {
    pub const NEW: Self = Self(Head(PhantomData, PhantomData), PhantomData);

    pub fn capture(self, captures: List) -> Expr<Self> {
        let mut values = Vec::new();
        captures.values(&mut values);
        super::op(Op::Make, &values)
    }

    /// Tells rustc the type of the body. It may come after a call that is given the closure, from
    /// which rustc then knows the types of the parameters.
    pub fn define(self, _: Body) {}
}

impl<List: Captures, Signature> Head<List, Signature> {
    /// Declares the first parameter of the closure's function, and gives the variables in it, which the
    /// source calls `names`.
    pub fn captured(self, names: &'static [&'static str]) -> List::Places {
        let parameter = untyped::parameter(<&Closure<List, (), ()>>::ty, "captured");
        name_captures(names);
        List::places(untyped::deref(parameter), 0)
    }

    /// Only for code that never runs.
    pub fn signature(self) -> Signature {
        crate::__private::phantom()
    }
}

// SAFETY: it never lies in memory that a GPU shares.
unsafe impl<List: Captures, Signature, Body> Typed for Closure<List, Signature, Body> {
    fn ty() -> Ty {
        let mut fields = Vec::new();
        List::fields(&mut fields);
        Ty::Struct(Box::new(Structure { name: Structure::TUPLE, align: 1, fields }))
    }
}

impl<List: Captures, Signature, Body: Fn() + Copy> Callable for Closure<List, Signature, Body> {
    type Signature = Signature;

    fn call(callee: usize, args: &[Id], output: fn() -> Ty) -> Id {
        let captures = untyped::value_at(callee, Builder::address_mut);
        call_with_receiver(
            "closure",
            key::<Body>(),
            &stateless::<Body>(),
            Some(captures),
            args,
            output,
        )
    }
}

/// Calls the function that `body` builds, with `receiver` before the other arguments.
pub(super) fn call_with_receiver(
    name: &'static str,
    key: TypeId,
    body: &dyn Fn(),
    receiver: Option<Id>,
    args: &[Id],
    output: fn() -> Ty,
) -> Id {
    let args = receiver.into_iter().chain(args.iter().copied()).collect();
    untyped::define(output, Rvalue::Call(builder::function(name, key, body), args))
}

/// A different key for each type, even for one with lifetimes, which have no part in it.
pub(super) fn key<T>() -> TypeId {
    (|| PhantomData::<T>).type_id()
}

/// The only value of a closure that holds no data.
#[inline(always)]
pub(crate) fn stateless<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: it has no bytes. Generated code has made a closure of this type, and it is `Copy`.
    unsafe { std::mem::zeroed() }
}
