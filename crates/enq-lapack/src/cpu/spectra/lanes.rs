//! One number of each of several matrices, with arithmetic that the compiler turns into vector instructions.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use enq_core::bytemuck::{Pod, cast};
use num_traits::Float;

/// `f32` or `f64`.
pub(super) trait Real: Float + Pod + Into<f64> {
    /// The integer of its size.
    type Bits: Pod
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + Not<Output = Self::Bits>
        + PartialEq;
    const NO_BITS: Self::Bits;

    fn of(value: f64) -> Self;
}

/// A real number for each of `W` matrices.
#[derive(Clone, Copy)]
pub(super) struct Lanes<R, const W: usize>(pub(super) [R; W]);

/// A truth for each of `W` matrices, as all bits or none.
#[derive(Clone, Copy)]
pub(super) struct Mask<R: Real, const W: usize>([R::Bits; W]);

/// A complex number for each of `W` matrices.
#[derive(Clone, Copy)]
pub(super) struct ComplexLanes<R, const W: usize>(Lanes<R, W>, Lanes<R, W>);

/// An element of each of `W` matrices.
pub(super) trait Entry<R: Real, const W: usize>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// The real numbers in an element.
    const PARTS: usize;

    /// A real type drops `im`.
    fn from_parts(re: Lanes<R, W>, im: Lanes<R, W>) -> Self;
    fn re(self) -> Lanes<R, W>;
    fn im(self) -> Lanes<R, W>;
    /// The real part for 0, and else the imaginary one.
    fn part(&self, part: usize) -> &Lanes<R, W>;
    fn part_mut(&mut self, part: usize) -> &mut Lanes<R, W>;
    fn norm_sqr(self) -> Lanes<R, W>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn real(value: f64) -> Self {
        Self::from_parts(Lanes::splat(value), Lanes::splat(0.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn conj(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scale(self, by: Lanes<R, W>) -> Self {
        Self::from_parts(self.re() * by, if Self::PARTS == 2 { self.im() * by } else { by })
    }
}

macro_rules! reals {
    ($($real:ty: $bits:ty),*) => {$(
        impl Real for $real {
            type Bits = $bits;
            const NO_BITS: $bits = 0;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $real
            }
        }
    )*};
}

reals!(f32: u32, f64: u64);

/// The array of `$value` for each `$lane`. Unlike `array::from_fn`, a plain loop is quick without optimisation too.
macro_rules! each_lane {
    ($start:expr, |$lane:ident| $value:expr) => {{
        let (mut all, mut $lane) = ($start, 0);
        while $lane < W {
            all[$lane] = $value;
            $lane += 1;
        }
        all
    }};
}

macro_rules! operators {
    ($($name:ident $method:ident $op:tt for $type:ident),*) => {$(
        impl<R: Real, const W: usize> $name for $type<R, W> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, other: Self) -> Self {
                Self(each_lane!(self.0, |lane| self.0[lane] $op other.0[lane]))
            }
        }
    )*};
}

operators! {
    Add add + for Lanes, Sub sub - for Lanes, Mul mul * for Lanes, Div div / for Lanes,
    BitAnd bitand & for Mask, BitOr bitor | for Mask
}

impl<R: Real, const W: usize> Neg for Lanes<R, W> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg(self) -> Self {
        Self(each_lane!(self.0, |lane| -self.0[lane]))
    }
}

impl<R: Real, const W: usize> Not for Mask<R, W> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn not(self) -> Self {
        Self(each_lane!(self.0, |lane| !self.0[lane]))
    }
}

impl<R: Real, const W: usize> Lanes<R, W> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn splat(value: f64) -> Self {
        Self([R::of(value); W])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn abs(self) -> Self {
        Self(each_lane!(self.0, |lane| self.0[lane].abs()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn sqrt(self) -> Self {
        Self(each_lane!(self.0, |lane| self.0[lane].sqrt()))
    }

    /// With the sign of `sign`. It must have none of its own.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn signed_as(self, sign: Self) -> Self {
        let bit: R::Bits = cast(R::neg_zero());
        Self(each_lane!(self.0, |lane| cast(
            cast::<R, R::Bits>(self.0[lane]) | (cast::<R, R::Bits>(sign.0[lane]) & bit)
        )))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn max(self, other: Self) -> Self {
        self.exceeds(other).select(self, other)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn exceeds(self, other: Self) -> Mask<R, W> {
        let none = R::NO_BITS;
        Mask(each_lane!([none; W], |lane| if self.0[lane] > other.0[lane] { !none } else { none }))
    }
}

impl<R: Real, const W: usize> Mask<R, W> {
    pub(super) const NONE: Self = Self([R::NO_BITS; W]);

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn select(self, then: Lanes<R, W>, otherwise: Lanes<R, W>) -> Lanes<R, W> {
        Lanes(each_lane!(then.0, |lane| if self.0[lane] == R::NO_BITS {
            otherwise.0[lane]
        } else {
            then.0[lane]
        }))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn any(self) -> bool {
        self.0.iter().fold(R::NO_BITS, |any, &bits| any | bits) != R::NO_BITS
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn holds_in(self, lane: usize) -> bool {
        self.0[lane] != R::NO_BITS
    }
}

impl<R: Real, const W: usize> Entry<R, W> for Lanes<R, W> {
    const PARTS: usize = 1;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn from_parts(re: Self, _: Self) -> Self {
        re
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn re(self) -> Self {
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn im(self) -> Self {
        Self::splat(0.0)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn part(&self, _: usize) -> &Self {
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn part_mut(&mut self, _: usize) -> &mut Self {
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn norm_sqr(self) -> Self {
        self * self
    }
}

impl<R: Real, const W: usize> Entry<R, W> for ComplexLanes<R, W> {
    const PARTS: usize = 2;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn from_parts(re: Lanes<R, W>, im: Lanes<R, W>) -> Self {
        Self(re, im)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn re(self) -> Lanes<R, W> {
        self.0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn im(self) -> Lanes<R, W> {
        self.1
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn part(&self, part: usize) -> &Lanes<R, W> {
        if part == 0 { &self.0 } else { &self.1 }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn part_mut(&mut self, part: usize) -> &mut Lanes<R, W> {
        if part == 0 { &mut self.0 } else { &mut self.1 }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn norm_sqr(self) -> Lanes<R, W> {
        self.0 * self.0 + self.1 * self.1
    }
}

macro_rules! complex_operators {
    ($($name:ident $method:ident |$x:ident, $y:ident| $re:expr, $im:expr;)*) => {$(
        impl<R: Real, const W: usize> $name for ComplexLanes<R, W> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, $y: Self) -> Self {
                let $x = self;
                Self($re, $im)
            }
        }
    )*};
}

complex_operators! {
    Add add |x, y| x.0 + y.0, x.1 + y.1;
    Sub sub |x, y| x.0 - y.0, x.1 - y.1;
    Mul mul |x, y| x.0 * y.0 - x.1 * y.1, x.0 * y.1 + x.1 * y.0;
}
