//! Checks that a method call in kernel code means in Rust what the language takes it for.
//!
//! `x.erf()` is the language's function, unless the program has a method of that name: from a trait in
//! scope, a bound, or a type of its own. So generated code that never runs makes the call as it was
//! written, with [`KernelLanguage`] in scope, whose methods rustc tries last. If rustc finds another
//! method first, the receiver's type must have one of that name even here, where no such trait is.
//! The call is repeated on what the receiver refers to, since rustc would go on to look there.
#![allow(unstable_name_collisions, reason = "the table records which methods are stable")]
#![expect(missing_docs, reason = "only generated code uses it")]
#![expect(non_camel_case_types, reason = "each marker is named as its method")]

use std::ops::Neg;

#[cfg(feature = "f16")]
use half::{bf16, f16};
use num_complex::Complex;
use num_traits::Num;

#[cfg(not(feature = "f16"))]
use self::absent::{bf16, f16};
use super::ops::Real;
use super::{Mask, Owned, VecN, Width};
use crate::__private::phantom;
use crate::{Atomic, Atomics, Cells, Item, Local};

/// Without the feature `f16`, these take the place of the 16-bit floats in the tables below.
#[cfg(not(feature = "f16"))]
#[expect(dead_code, unreachable_pub, reason = "they are only named, in impls of public traits")]
mod absent {
    pub struct f16;
    pub struct bf16;
}

/// What a method of [`KernelLanguage`] returns.
pub struct Builtin;

/// A type whose methods are those of `Like`.
#[diagnostic::on_unimplemented(
    message = "for `{Self}`, this is a method of the program's own, which kernel code cannot call",
    note = "write it as a `#[device_fn]`, and call that as a function. For the language's method on a reference, dereference it first: `(*x).abs()`"
)]
pub trait Receiver {
    type Like;
}

macro_rules! receivers {
    ($($like:ty: $([$($generic:tt)*] $ty:ty),*;)*) => {$($(
        impl<$($generic)*> Receiver for $ty {
            type Like = $like;
        }
    )*)*};
}

receivers! {
    i32: [] i8, [] i16, [] i32, [] i64, [] isize;
    u32: [] u8, [] u16, [] u32, [] u64, [] usize;
    f32: [] f32, [] f64;
    f16: [] f16, [] bf16;
    Complex<f32>: [T: num_traits::Float] Complex<T>;
    &'static Complex<f32>: [T: Clone + Num + Neg<Output = T>] &Complex<T>;
    &'static [u8]: [T] &[T], [T] &Cells<T>, [T] &Local<T>, [T] &Atomics<T>;
    Item: [] Item;
    Atomic<u32>: [T] Atomic<T>;
    Cells<u32>: [T] Cells<T>, [T] Local<T>, [T] Atomics<T>, [T] crate::lang::Ptr<T>;
}

/// Implemented by a method's marker: whether the type `T` has that method by itself.
#[diagnostic::on_unimplemented(
    message = "this is a method of the program's own, which kernel code cannot call",
    note = "write it as a `#[device_fn]`, and call that as a function"
)]
pub trait Method<T> {
    type Exists;
}

pub struct Exists<const EXISTS: bool>;

#[diagnostic::on_unimplemented(
    message = "a trait in scope has a method of this name, which kernel code cannot call",
    note = "write it as a `#[device_fn]`, and call that as a function. For the language's method, take the trait out of scope"
)]
pub trait Inherent {}

impl Inherent for Exists<true> {}

/// Implemented by what the call of the method `M` on a `T` returns, if it is the language's method.
/// rustc infers `How`, which only keeps the cases apart.
#[diagnostic::on_unimplemented(
    message = "this is a method of the program's own, which kernel code cannot call",
    note = "write it as a `#[device_fn]`, and call that as a function"
)]
pub trait Resolved<M, T, How> {}

impl<M, T> Resolved<M, T, ()> for Builtin {}
impl<M: Method<T::Like, Exists: Inherent>, T: Receiver, R: Owned> Resolved<M, T, u8> for R {}

pub fn check<M, T, How>(_method: M, _receiver: &T, _result: impl Resolved<M, T, How>) {}

/// One step of rustc's search for a method: from a receiver to what it refers to.
pub struct Step<T>(pub T);

macro_rules! steps {
    ($($reference:ty),*) => {$(
        impl<'a, T> Step<$reference> {
            pub fn __reference(self) -> $reference {
                self.0
            }

            pub fn __referent(self) -> T {
                phantom()
            }
        }
    )*};
}

steps!(&'a T, &'a mut T);

// Vectors and masks have the language's methods themselves, by value, so rustc finds no other. Some take
// generic arguments, for which the check has no types. So it goes on with a stand-in.
impl<T: Real, W: Width> Step<VecN<T, W>> {
    pub fn __unless_vector(self) -> &'static Builtin {
        &Builtin
    }
}

impl<W: Width> Step<Mask<W>> {
    pub fn __unless_vector(self) -> &'static Builtin {
        &Builtin
    }
}

/// rustc turns to this method for any other receiver.
pub trait NotVector<T>: Sized {
    fn __unless_vector(self) -> T {
        phantom()
    }
}

impl<T> NotVector<T> for Step<T> {}

/// rustc turns to these methods if the receiver is no reference, and there is no step to take.
pub trait NotReference<T>: Sized {
    /// A stand-in, on which any call passes the check.
    fn __reference(self) -> &'static Builtin {
        &Builtin
    }

    fn __referent(self) -> T {
        phantom()
    }
}

impl<T> NotReference<T> for Step<T> {}

/// A receiver behind which rustc has no further step to look at.
#[diagnostic::on_unimplemented(
    message = "kernel code calls a method through at most two references",
    note = "dereference it with `*`"
)]
pub trait Innermost {}

#[diagnostic::do_not_recommend]
impl<T: Owned> Innermost for T {}
impl<T> Innermost for Option<T> {}
#[diagnostic::do_not_recommend]
impl Innermost for Builtin {}

pub fn innermost(_: impl Innermost) {}

/// The two paths name one function.
pub fn same<F>(written: F, _expected: &F) -> F {
    written
}

const fn exists<T, R>(_call: &impl Fn(T) -> R) -> bool {
    size_of::<R>() > 0
}

macro_rules! methods {
    ($($types:tt: $($name:ident $params:tt)*;)*) => {
        pub trait KernelLanguage {
            $($(methods!(@fallback $name $params);)*)*
            fn from_f32() {}
            fn from_f64() {}
            fn from_bits() {}
            fn from_parts() {}
            fn from_real() {}
        }

        $($(
            pub struct $name;
            methods!(@table $name $params $types);
        )*)*
    };
    (@fallback $name:ident($($param:tt)*)) => {
        fn $name(&mut self $(, $param: usize)*) -> Builtin {
            Builtin
        }
    };
    (@table $name:ident $params:tt [$($ty:ty),*]) => {$(
        impl Method<$ty> for $name {
            type Exists = Exists<{ exists(&|#[allow(unused_mut)] mut own: $ty| methods!(@call own $name $params)) }>;
        }
    )*};
    (@call $own:ident $name:ident($($param:tt)*)) => {
        $own.$name($(methods!(@any $param)),*)
    };
    (@any $param:tt) => { phantom() };
}

methods! {
    [i32, u32, f32, f16]: abs() signum() mul_add(_ _) div_euclid(_) rem_euclid(_) to_f32() to_f64();
    [i32, u32]: count_ones() leading_zeros() trailing_zeros() reverse_bits() swap_bytes()
        rotate_left(_) rotate_right(_) pow(_) div_ceil(_)
        saturating_add(_) saturating_sub(_) mul_high(_) wrapping_add(_) wrapping_sub(_) wrapping_mul(_)
        wrapping_div(_) wrapping_rem(_) wrapping_neg() wrapping_shl(_) wrapping_shr(_) wrapping_abs()
        wrapping_pow(_);
    [f32, f16]: recip() floor() ceil() round() round_ties_even() trunc() fract() copysign(_)
        is_sign_negative() to_bits() exp2() exp_m1() log2() log10() ln_1p() sin_cos() asin() acos() atan()
        atan2(_) asinh() acosh() atanh() cbrt() hypot(_) erf() erfc();
    [f32, f16, Complex<f32>]: sqrt() exp() ln() powf(_) sin() cos() tan() sinh() cosh() tanh()
        is_nan() is_finite() is_infinite();
    [f32, f16, &'static Complex<f32>]: powi(_);
    []: exp_approx() ln_approx() tanh_approx() recip_approx() rsqrt_approx() sqrt_approx()
        exp2_native() log2_native() recip_native();
    [Complex<f32>]: norm() arg() to_polar();
    []: re() im();
    [&'static Complex<f32>]: conj() inv() norm_sqr() l1_norm() scale(_) unscale(_);
    [&'static [u8]]: len() is_empty();
    []: cast() to_array() sum() product() min_element() max_element() dot(_) cross(_) length()
        length_squared() normalize() swizzle(_) concat_swizzle(_ _) simd_eq(_) simd_ne(_) simd_lt(_)
        simd_le(_) simd_gt(_) simd_ge(_) select(_ _) any() all();
    [Item]: global_id(_) global_size(_) global_index();
    [Atomic<u32>]: scoped(_) load(_) swap(_ _) compare_and_swap(_ _ _) fetch_add(_ _) fetch_sub(_ _)
        fetch_min(_ _) fetch_max(_ _) fetch_and(_ _) fetch_or(_ _) fetch_xor(_ _);
    []: size(_) rows() cols() row(_) column(_) transposed();
    []: is_some() is_none() store(_ _) atomic(_);
}

impl<T: ?Sized> KernelLanguage for T {}

// The table cannot probe these: one returns nothing, and the other's argument needs a type.
impl Method<Atomic<u32>> for store {
    type Exists = Exists<true>;
}

impl Method<Cells<u32>> for atomic {
    type Exists = Exists<true>;
}

macro_rules! by_value {
    ($($name:ident($($param:tt)*))*) => {
        /// The methods that their types take by `&self`, so that rustc would prefer a trait's that takes
        /// `self`. These take `self` too: beside such a trait the call is ambiguous, and rustc's error
        /// shows the name of this one.
        #[expect(clippy::wrong_self_convention, reason = "taking `self` is their purpose")]
        pub trait KernelCodeCannotCallATraitsMethod: Sized {$(
            fn $name(self $(, $param: usize)*) -> Builtin {
                Builtin
            }
        )*}
    };
}

by_value!(len() is_empty() is_some() is_none() conj() inv() norm_sqr() l1_norm() scale(_) unscale(_) powi(_));

impl<T> KernelCodeCannotCallATraitsMethod for Option<T> {}
impl<T> KernelCodeCannotCallATraitsMethod for Cells<T> {}
impl<T> KernelCodeCannotCallATraitsMethod for Local<T> {}
impl<T> KernelCodeCannotCallATraitsMethod for Atomics<T> {}
impl<T: Clone + Num + Neg<Output = T>> KernelCodeCannotCallATraitsMethod for Complex<T> {}

macro_rules! orderings {
    ($($(#[$doc:meta])* $name:ident: $($ty:ty),*;)*) => {$(
        $(#[$doc])*
        pub trait $name {
            methods!(@fallback min(_));
            methods!(@fallback max(_));
            methods!(@fallback clamp(_ _));
        }

        $(impl<T> $name for $ty {})*
    )*};
}

orderings! {
    /// As [`KernelLanguage`], for the methods that `Ord` has too.
    Ordering: T;
    /// The same for a reference. On a `&mut u32`, [`Ordering`]'s methods would tie with those of `Ord`.
    ReferenceOrdering: &T, &mut T;
}

/// The marker of [`Ordering`]'s methods. Floats have their own, and those of `Ord` mean the same.
pub struct Ordered;

impl Method<f32> for Ordered {
    type Exists = Exists<true>;
}

impl Method<f16> for Ordered {
    type Exists = Exists<true>;
}

impl<T: Ord + Owned> Resolved<Ordered, T, u16> for T {}
impl<T: Ord> Resolved<Ordered, &T, u32> for &T {}
impl<T: Ord> Resolved<Ordered, &mut T, u32> for &mut T {}

#[diagnostic::on_unimplemented(
    message = "for `{Self}`, Rust evaluates this index before the right side, and one changes what the other uses",
    note = "compute the index in a `let` first"
)]
pub trait Primitive {}

macro_rules! primitives {
    ($($ty:ty)*) => {$(impl Primitive for $ty {})*};
}

primitives!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

pub fn primitive(_: impl Primitive) {}

/// A variable that one side of a compound assignment passes to a function, and that the other uses.
pub struct Passed<T>(pub T);

impl<T> Passed<&mut T> {
    pub fn __beside(self, _target: impl Primitive) {}
}

/// rustc turns to this method when the variable is not a `&mut`.
pub trait NotMutable: Sized {
    fn __beside(self, _target: impl Sized) {}
}

impl<T> NotMutable for Passed<T> {}

/// Every variant of an enum.
pub struct Variants<'a, T>(pub &'a [T]);

impl<T: PartialEq> Variants<'_, T> {
    /// Whether each is equal to itself and to no other, as with a derived `PartialEq`.
    pub fn are_distinct(&self) -> bool {
        let variants = || self.0.iter().enumerate();
        let mut pairs = variants().flat_map(|a| variants().map(move |b| (a, b)));
        // `KernelLanguage` has an `all` too.
        Iterator::all(&mut pairs, |((i, a), (j, b))| a.eq(b) == (i == j) && a.ne(b) == (i != j))
    }
}

/// rustc turns to this for an enum that has no `PartialEq`.
pub trait NoEquality {
    fn are_distinct(&self) -> bool {
        true
    }
}

impl<T> NoEquality for Variants<'_, T> {}
