//! Short vectors, which a GPU loads and stores with one wide access.

use std::fmt;
use std::ops::{Index, IndexMut};

use bytemuck::{Pod, Zeroable};
use enq_core::Element;

use super::kernel_type;
use super::ops::{Bits, Comparable, Int, Number, Real, inlined, sealed::Sealed};
use crate::cpu::Faults;
use crate::ir::{Constant, Ty};

/// A few numbers, aligned to their size, or to 16 bytes. Use the aliases, such as [`Vec4`]. A [`Vec3`]
/// has no padding, and is aligned as one lane is.
///
/// The operators and the methods of numbers work lane by lane, and `v[i]` is one lane. A number may
/// stand for a vector on either side of an operator, and as the argument of such a method. `cast` a
/// buffer of numbers to one of vectors to load it wide.
///
/// The host computes what the CPU does in a kernel: integers wrap. There a zero divisor or a bad index
/// panics.
#[repr(C)]
pub struct VecN<T: Real, W: Width> {
    align: [W::Align<T>; 0],
    lanes: W::Lanes<T>,
}

/// The number of lanes of a [`VecN`].
pub trait Width: Sealed + Send + Sync + 'static {
    /// The number.
    const LANES: usize;
    /// An array of that many.
    type Lanes<T: Real>: Element + AsRef<[T]> + AsMut<[T]>;
    /// An array of that many `bool`s.
    type Tests: Copy + AsRef<[bool]>;
    #[doc(hidden)]
    fn tests(lane: impl FnMut(usize) -> bool) -> Self::Tests;
    #[doc(hidden)]
    type Align<T: Real>: Element;
    #[doc(hidden)]
    fn from_fn<T: Real>(lane: impl FnMut(usize) -> T) -> Self::Lanes<T>;
    #[doc(hidden)]
    type Filled<T: Real>: Filled<Self::Lanes<T>>;
}

/// An array of as many indices as a vector of the width `W` has lanes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of lanes",
    note = "write an array of 1, 2, 3, 4, 8 or 16 `usize`s"
)]
pub trait Indices<W>: AsRef<[usize]> {}

/// The constants of an array of lanes, which generic code cannot otherwise spell.
pub trait Filled<Lanes> {
    const ZERO: Lanes;
    const ONE: Lanes;
}

impl<T: Real, const N: usize> Filled<Self> for [T; N] {
    const ZERO: Self = [T::ZERO; N];
    const ONE: Self = [T::ONE; N];
}

#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Align16([u8; 16]);

// SAFETY: it is 16 bytes, and no padding.
unsafe impl Zeroable for Align16 {}
// SAFETY: as above.
unsafe impl Pod for Align16 {}

macro_rules! widths {
    ($($alias:ident $width:ident $lanes:literal $align:ty;)*) => {$(
        #[doc = concat!("A vector of ", $lanes, " numbers.")]
        pub type $alias<T> = VecN<T, $width>;

        #[doc = concat!("The [`Width`] of [`", stringify!($alias), "`].")]
        #[derive(Debug)]
        pub enum $width {}

        impl Sealed for $width {}

        impl Indices<$width> for [usize; $lanes] {}

        impl Width for $width {
            const LANES: usize = $lanes;
            type Lanes<T: Real> = [T; $lanes];
            type Tests = [bool; $lanes];
            type Align<T: Real> = $align;
            type Filled<T: Real> = [T; $lanes];
            inlined! {
                fn tests(lane: impl FnMut(usize) -> bool) -> [bool; $lanes] = std::array::from_fn(lane);
                fn from_fn<T: Real>(lane: impl FnMut(usize) -> T) -> [T; $lanes] = std::array::from_fn(lane);
            }
        }
    )*};
}

widths! {
    Vec1 W1 1 T;
    Vec2 W2 2 T::Align2;
    Vec3 W3 3 T;
    Vec4 W4 4 T::Align4;
    Vec8 W8 8 T::Align8;
    Vec16 W16 16 Align16;
}

impl<T: Real> Vec2<T> {
    /// The vector of these lanes.
    #[inline(always)]
    pub const fn new(x: T, y: T) -> Self {
        Self::from_array([x, y])
    }
}

impl<T: Real> Vec3<T> {
    /// The vector of these lanes.
    #[inline(always)]
    pub const fn new(x: T, y: T, z: T) -> Self {
        Self::from_array([x, y, z])
    }
}

impl<T: Real> Vec4<T> {
    /// The vector of these lanes.
    #[inline(always)]
    pub const fn new(x: T, y: T, z: T, w: T) -> Self {
        Self::from_array([x, y, z, w])
    }
}

impl<T: Real, W: Width> VecN<T, W> {
    /// The vector of these lanes.
    #[inline(always)]
    pub const fn from_array(lanes: W::Lanes<T>) -> Self {
        Self { align: [], lanes }
    }

    /// The vector with `value` in every lane.
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self::from_fn(|_| value)
    }

    /// Its lanes.
    #[inline(always)]
    pub const fn to_array(self) -> W::Lanes<T> {
        self.lanes
    }

    #[inline(always)]
    pub(crate) fn from_fn(lane: impl FnMut(usize) -> T) -> Self {
        Self::from_array(W::from_fn(lane))
    }

    #[inline(always)]
    pub(crate) fn lanes(&self) -> &[T] {
        self.lanes.as_ref()
    }

    #[inline(always)]
    pub(crate) fn lanes_mut(&mut self) -> &mut [T] {
        self.lanes.as_mut()
    }
}

impl<T: Real, W: Width> Index<usize> for VecN<T, W> {
    type Output = T;

    #[inline(always)]
    fn index(&self, lane: usize) -> &T {
        &self.lanes()[lane]
    }
}

impl<T: Real, W: Width> IndexMut<usize> for VecN<T, W> {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut T {
        &mut self.lanes_mut()[lane]
    }
}

impl<T: Real, W: Width> Clone for VecN<T, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Real, W: Width> Copy for VecN<T, W> {}

impl<T: Real, W: Width> Default for VecN<T, W> {
    fn default() -> Self {
        Number::ZERO
    }
}

impl<T: Real, W: Width> PartialEq for VecN<T, W> {
    fn eq(&self, other: &Self) -> bool {
        self.lanes() == other.lanes()
    }
}

impl<T: Real, W: Width> fmt::Debug for VecN<T, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lanes().fmt(f)
    }
}

// SAFETY: it is only its lanes, whose size is a multiple of the alignment, so there is no padding.
unsafe impl<T: Real, W: Width> Zeroable for VecN<T, W> {}
// SAFETY: as above.
unsafe impl<T: Real, W: Width> Pod for VecN<T, W> {}

kernel_type!([T: Real, W: Width] VecN<T, W> = Ty::Vector(T::ty().into(), W::LANES), Number::ZERO, |vector| Constant::parts(vector.lanes()));

impl<T: Real, W: Width> Sealed for VecN<T, W> {}

impl<T: Real, W: Width> Comparable for VecN<T, W> {
    inlined!(fn equal(a: Self, b: Self) -> bool = a == b;);
}

impl<T: Real, W: Width> Number for VecN<T, W> {
    const ZERO: Self = Self::from_array(<W::Filled<T> as Filled<_>>::ZERO);
    const ONE: Self = Self::from_array(<W::Filled<T> as Filled<_>>::ONE);
    inlined! {
        fn add(a: Self, b: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::add(a[i], b[i]));
        fn sub(a: Self, b: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::sub(a[i], b[i]));
        fn mul(a: Self, b: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::mul(a[i], b[i]));
        fn div(a: Self, b: Self, faults: &Faults) -> Self = Self::from_fn(#[inline(always)] |i| T::div(a[i], b[i], faults));
        fn neg(a: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::neg(a[i]));
        fn mul_add(a: Self, b: Self, c: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::mul_add(a[i], b[i], c[i]));
    }
}

impl<T: Int, W: Width> Bits for VecN<T, W> {
    inlined! {
        fn and(a: Self, b: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::and(a[i], b[i]));
        fn or(a: Self, b: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::or(a[i], b[i]));
        fn xor(a: Self, b: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::xor(a[i], b[i]));
        fn not(a: Self) -> Self = Self::from_fn(#[inline(always)] |i| T::not(a[i]));
    }
}
