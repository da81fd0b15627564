//! The functions of the language that are called on a type, such as `Vec4::new` and `T::from_f64`.
//!
//! Each takes that type as a [`PhantomData`]. So rustc resolves the path that the program wrote, through
//! any alias, and the program's own type of a similar name is refused.
#![expect(missing_docs, reason = "only generated code calls these")]

use std::marker::PhantomData;

use num_complex::Complex;

use super::ops::{ComplexField, Float, Real, inlined};
use super::{Mask, Vec2, Vec3, Vec4, VecN, Width, complex};

/// `Vec4::__TYPE` names a type and leaves its generic arguments to be inferred, as `Vec4::new` does.
pub trait __Type {
    const __TYPE: PhantomData<Self> = PhantomData;
}

impl<T> __Type for T {}

#[diagnostic::on_unimplemented(
    message = "kernel code has no `{Self}::new` for these arguments",
    note = "`Complex`, `Vec2`, `Vec3` and `Vec4` have one. For a type of your own, write a `#[device_fn]`, or `const {{ .. }}` if it is a `const fn`"
)]
pub trait New<Parts> {
    fn of(parts: Parts) -> Self;
}

macro_rules! constructors {
    ($($name:ident<$bound:ident>($($part:ident: $ty:ty),*);)*) => {$(
        impl<T: $bound> New<($($ty,)*)> for $name<T> {
            #[inline(always)]
            fn of(($($part,)*): ($($ty,)*)) -> Self {
                Self::new($($part),*)
            }
        }
    )*};
}

constructors! {
    Complex<Float>(re: T, im: T);
    Vec2<Real>(x: T, y: T);
    Vec3<Real>(x: T, y: T, z: T);
    Vec4<Real>(x: T, y: T, z: T, w: T);
}

#[inline(always)]
pub fn new<T: New<Parts>, Parts>(_: PhantomData<T>, parts: Parts) -> T {
    T::of(parts)
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a vector or a mask",
    note = "for a type of your own, write a `#[device_fn]`, or `const {{ .. }}` if it is a `const fn`"
)]
pub trait FromLanes {
    type Lane;
    type Array;
    fn splat(value: Self::Lane) -> Self;
    fn from_array(lanes: Self::Array) -> Self;
    fn to_array(whole: Self) -> Self::Array;
}

macro_rules! from_lanes {
    ($([$($generic:tt)*] $own:ty: $lane:ty, $array:ty;)*) => {$(
        impl<$($generic)*> FromLanes for $own {
            type Lane = $lane;
            type Array = $array;
            inlined! {
                fn splat(value: $lane) -> Self = Self::splat(value);
                fn from_array(lanes: $array) -> Self = Self::from_array(lanes);
                fn to_array(whole: Self) -> $array = whole.to_array();
            }
        }
    )*};
}

from_lanes! {
    [T: Real, W: Width] VecN<T, W>: T, W::Lanes<T>;
    [W: Width] Mask<W>: bool, W::Tests;
}

#[inline(always)]
pub fn splat<V: FromLanes>(_: PhantomData<V>, value: V::Lane) -> V {
    V::splat(value)
}

#[inline(always)]
pub fn from_array<V: FromLanes>(_: PhantomData<V>, lanes: V::Array) -> V {
    V::from_array(lanes)
}

#[inline(always)]
pub fn cis<T: Float>(_: PhantomData<Complex<T>>, angle: T) -> Complex<T> {
    complex::cis(angle)
}

#[inline(always)]
pub fn from_polar<T: Float>(_: PhantomData<Complex<T>>, radius: T, angle: T) -> Complex<T> {
    complex::from_polar(radius, angle)
}

#[inline(always)]
pub fn from_parts<T: ComplexField>(_: PhantomData<T>, re: T::Part, im: T::Part) -> T {
    T::from_parts(re, im)
}

#[inline(always)]
pub fn from_real<T: ComplexField>(_: PhantomData<T>, re: T::Part) -> T {
    T::from_real(re)
}

#[inline(always)]
pub fn from_f32<T: Real>(_: PhantomData<T>, value: f32) -> T {
    T::from_f32(value)
}

#[inline(always)]
pub fn from_f64<T: Real>(_: PhantomData<T>, value: f64) -> T {
    T::from_f64(value)
}

#[diagnostic::on_unimplemented(message = "`{Self}` is not a float or a vector of floats")]
pub trait FromBits {
    type Bits;
    fn from_bits(bits: Self::Bits) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Float> FromBits for T {
    type Bits = <T as Float>::Bits;
    inlined!(fn from_bits(bits: <T as Float>::Bits) -> T = Float::from_bits(bits););
}

impl<T: Float, W: Width> FromBits for VecN<T, W> {
    type Bits = VecN<<T as Float>::Bits, W>;
    inlined!(fn from_bits(bits: Self::Bits) -> Self = Self::from_bits(bits););
}

#[inline(always)]
pub fn from_bits<T: FromBits>(_: PhantomData<T>, bits: T::Bits) -> T {
    T::from_bits(bits)
}

/// The first argument of a method that is called on its type, such as the 2 of `u64::pow(2, 40)`.
#[inline(always)]
pub fn receiver<T>(_: PhantomData<T>, value: T) -> T {
    value
}

/// A float literal that is cast to `T`. Rust rounds it only once if that is `f32`.
pub const fn float_literal<T: Real>(single: f32, double: f64) -> f64 {
    if T::IS_F32 { single as f64 } else { double }
}
