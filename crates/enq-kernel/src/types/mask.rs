//! The results of comparing vectors lane by lane.

use std::fmt;

use super::mixed::IntoLanes;
use super::ops::{self, Bits, Comparable, Number, Real, inlined};
use super::{VecN, Width, kernel_type};
use crate::ir::{Constant, Ty};

/// A `bool` for each lane of a vector, as [`VecN::simd_lt`] and its kin give.
///
/// `&`, `|`, `^` and `!` work lane by lane. `Mask<W4>` belongs to every [`Vec4`](crate::Vec4).
#[repr(transparent)]
pub struct Mask<W: Width>(
    /// Each lane is 0 or 1, which is how a GPU keeps a `bool`.
    VecN<u8, W>,
);

impl<W: Width> Mask<W> {
    /// The mask with `value` in every lane.
    #[inline(always)]
    pub fn splat(value: bool) -> Self {
        Self(VecN::splat(value.into()))
    }

    /// The mask of these lanes.
    #[inline(always)]
    pub fn from_array(lanes: W::Tests) -> Self {
        Self::from_fn(|i| lanes.as_ref()[i])
    }

    /// Its lanes.
    #[inline(always)]
    pub fn to_array(self) -> W::Tests {
        W::tests(|i| self.holds(i))
    }

    /// Whether some lane is true.
    #[inline(always)]
    pub fn any(self) -> bool {
        self.0.max_element() != 0
    }

    /// Whether every lane is true.
    #[inline(always)]
    pub fn all(self) -> bool {
        self.0.min_element() != 0
    }

    /// For each lane, that of `then` where the mask is true, and that of `otherwise` elsewhere. Either
    /// may be one number for all lanes.
    #[inline(always)]
    pub fn select<T: Real>(
        self,
        then: impl IntoLanes<VecN<T, W>>,
        otherwise: impl IntoLanes<VecN<T, W>>,
    ) -> VecN<T, W> {
        let (then, otherwise) = (IntoLanes::into_lanes(then), IntoLanes::into_lanes(otherwise));
        VecN::from_fn(
            #[inline(always)]
            |i| if self.holds(i) { then[i] } else { otherwise[i] },
        )
    }

    #[inline(always)]
    pub(super) fn from_fn(mut lane: impl FnMut(usize) -> bool) -> Self {
        Self(VecN::from_fn(
            #[inline(always)]
            |i| lane(i).into(),
        ))
    }

    #[inline(always)]
    fn holds(self, lane: usize) -> bool {
        self.0[lane] != 0
    }
}

macro_rules! comparisons {
    ($($name:ident $relation:ident $symbol:literal;)*) => {
        impl<T: Real, W: Width> VecN<T, W> {$(
            #[doc = concat!("`", $symbol, "` for each lane, against a vector or one number.")]
            #[inline(always)]
            pub fn $name(self, other: impl IntoLanes<Self>) -> Mask<W> {
                let other: Self = IntoLanes::into_lanes(other);
                Mask::from_fn(#[inline(always)] |i| ops::$relation(self[i], other[i]))
            }
        )*}
    };
}

comparisons! {
    simd_eq eq "==";
    simd_ne ne "!=";
    simd_lt lt "<";
    simd_le le "<=";
    simd_gt gt ">";
    simd_ge ge ">=";
}

impl<W: Width> Clone for Mask<W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: Width> Copy for Mask<W> {}

impl<W: Width> PartialEq for Mask<W> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<W: Width> Eq for Mask<W> {}

impl<W: Width> fmt::Debug for Mask<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_array().as_ref().fmt(f)
    }
}

kernel_type!([W: Width] Mask<W> = Ty::Vector(Ty::Bool.into(), W::LANES), Self(Number::ZERO), |mask| Constant::parts(mask.0.lanes()));

impl<W: Width> Comparable for Mask<W> {
    inlined!(fn equal(a: Self, b: Self) -> bool = a == b;);
}

impl<W: Width> Bits for Mask<W> {
    inlined! {
        fn and(a: Self, b: Self) -> Self = Self(Bits::and(a.0, b.0));
        fn or(a: Self, b: Self) -> Self = Self(Bits::or(a.0, b.0));
        fn xor(a: Self, b: Self) -> Self = Self(Bits::xor(a.0, b.0));
        fn not(a: Self) -> Self = Self(Bits::xor(a.0, Number::ONE));
    }
}
