//! The operators whose operands may differ in type, as a vector and one of its lanes do.
//!
//! Each trait has one `impl` for every pair of equal types. So a literal on either side still takes its
//! type from the other operand, and an operation on two numbers needs no further step. The result is a
//! parameter: rustc would report a mistake once more for an associated type.
#![expect(missing_docs, reason = "the manual defines them")]

use super::ops::{Bits, Int, Number, Real, inlined};
use super::{VecN, Width};
use crate::cpu::Faults;

/// A value of the type `V`, or a number that stands for every lane of the vector `V`.
#[diagnostic::on_unimplemented(
    message = "this is a `{Self}`, and not a `{V}`",
    note = "cast a number with `as`, and a vector with `.cast::<T>()`"
)]
pub trait IntoLanes<V> {
    #[doc(hidden)]
    fn into_lanes(value: Self) -> V;
}

#[diagnostic::do_not_recommend]
impl<A, V: Takes<A>> IntoLanes<V> for A {
    inlined!(fn into_lanes(value: A) -> V = V::take(value););
}

/// [`IntoLanes`] from the receiver's side. rustc looks for no `impl` on a type that it does not know yet,
/// so only this way round does it infer the argument of `x.max(n as _)`, as it does in plain Rust.
#[diagnostic::on_unimplemented(
    message = "this is a `{A}`, and not a `{Self}`",
    note = "cast a number with `as`, and a vector with `.cast::<T>()`"
)]
pub trait Takes<A> {
    fn take(value: A) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Number> Takes<T> for T {
    inlined!(fn take(value: T) -> T = value;);
}

#[diagnostic::do_not_recommend]
impl<T: Real, W: Width> Takes<T> for VecN<T, W> {
    inlined!(fn take(value: T) -> Self = Self::splat(value););
}

#[inline(always)]
pub fn mul_add<T: Number + Takes<B> + Takes<C>, B, C>(a: T, b: B, c: C) -> T {
    T::mul_add(a, T::take(b), T::take(c))
}

/// The operators as the methods `wrapping_*`, whose result has the receiver's type, whatever the argument's is.
pub mod wrapping {
    use super::{Faults, Number, Remainder, Takes};

    macro_rules! methods {
        ($($name:ident($($faults:ident)?))*) => {$(
            #[inline(always)]
            pub fn $name<T: Number + Takes<B>, B>(a: T, b: B $(, $faults: &Faults)?) -> T {
                T::$name(a, T::take(b) $(, $faults)?)
            }
        )*};
    }

    methods!(add() sub() mul() div(faults));

    #[inline(always)]
    pub fn rem<T: Remainder<T, T> + Takes<B>, B>(a: T, b: B, faults: &Faults) -> T {
        T::rem(a, T::take(b), faults)
    }
}

/// Defines a trait of operators, for two values of a type with the bound `$same`, whose functions these
/// are, and for a vector and a `$lane` in either order.
macro_rules! operators {
    ($(#[$note:meta])* $name:ident: $same:ident, $lane:ident; $($function:ident($($faults:ident)?))*) => {
        $(#[$note])*
        pub trait $name<Other, Output> {
            $(fn $function(a: Self, b: Other $(, $faults: &Faults)?) -> Output;)*
        }

        #[diagnostic::do_not_recommend]
        impl<T: $same> $name<T, T> for T {
            inlined!($(fn $function(a: T, b: T $(, $faults: &Faults)?) -> T = <T as $same>::$function(a, b $(, $faults)?);)*);
        }

        #[diagnostic::do_not_recommend]
        impl<T: $lane, W: Width> $name<T, Self> for VecN<T, W> {
            inlined!($(fn $function(a: Self, b: T $(, $faults: &Faults)?) -> Self =
                $name::$function(a, Self::splat(b) $(, $faults)?);)*);
        }

        #[diagnostic::do_not_recommend]
        impl<T: $lane, W: Width> $name<VecN<T, W>, VecN<T, W>> for T {
            inlined!($(fn $function(a: T, b: VecN<T, W> $(, $faults: &Faults)?) -> VecN<T, W> =
                $name::$function(VecN::<T, W>::splat(a), b $(, $faults)?);)*);
        }
    };
}

operators! {
    #[diagnostic::on_unimplemented(
        message = "kernel code has no arithmetic between `{Self}` and `{Other}`",
        note = "both must be numbers of one type, or a vector or a complex number and one of its parts. Cast with `as`, and bound a generic type by `Number`, `Real`, `Int` or `Float`"
    )]
    Arithmetic: Number, Real; add() sub() mul() div(faults)
}

operators! {
    #[diagnostic::on_unimplemented(
        message = "kernel code has no `%` between `{Self}` and `{Other}`",
        note = "both must be integers or floats of one type, or vectors of it. Cast with `as`, and bound a generic type by `Real`"
    )]
    Remainder: Real, Real; rem(faults)
}

#[diagnostic::do_not_recommend]
impl<T: Real, W: Width> Remainder<Self, Self> for VecN<T, W> {
    inlined!(fn rem(a: Self, b: Self, faults: &Faults) -> Self = Self::from_fn(#[inline(always)] |i| Real::rem(a[i], b[i], faults)););
}

operators! {
    #[diagnostic::on_unimplemented(
        message = "kernel code has no bit operators between `{Self}` and `{Other}`",
        note = "both must be `bool`s, masks, or integers of one type or vectors of it. Cast with `as`, and bound a generic type by `Int`"
    )]
    Bitwise: Bits, Int; and() or() xor()
}

#[diagnostic::on_unimplemented(
    message = "kernel code cannot shift `{Self}` by `{By}`",
    note = "both must be integers or vectors of them. Cast with `as`, and bound a generic type by `Int`"
)]
pub trait Shift<By, Output> {
    fn shl(a: Self, by: By) -> Output;
    fn shr(a: Self, by: By) -> Output;
}

#[diagnostic::do_not_recommend]
impl<T: Int, By: Int> Shift<By, T> for T {
    inlined! {
        fn shl(a: T, by: By) -> T = Int::shl(a, by);
        fn shr(a: T, by: By) -> T = Int::shr(a, by);
    }
}

macro_rules! shifts {
    ($($left:ty, $right:ty, |$a:ident, $by:ident, $i:ident| $lane:expr, $count:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Int, By: Int, W: Width> Shift<$right, VecN<T, W>> for $left {
            inlined! {
                fn shl($a: Self, $by: $right) -> VecN<T, W> = VecN::from_fn(#[inline(always)] |$i| Int::shl($lane, $count));
                fn shr($a: Self, $by: $right) -> VecN<T, W> = VecN::from_fn(#[inline(always)] |$i| Int::shr($lane, $count));
            }
        }
    )*};
}

shifts! {
    VecN<T, W>, VecN<By, W>, |a, by, i| a[i], by[i];
    VecN<T, W>, By, |a, by, i| a[i], by;
    T, VecN<By, W>, |a, by, i| a, by[i];
}
