//! One element of each of several matrices, with arithmetic that the compiler turns into vector instructions.

use std::ops::{Add, Div, Mul, Neg, Sub};

use num_traits::Float;

/// The matrices that are worked on together.
pub(super) const WIDTH: usize = 8;

/// `f32` or `f64`.
pub(super) trait Part: Float + Into<f64> + 'static {
    fn of(value: f64) -> Self;
}

impl Part for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Part for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

/// The real parts, and then the imaginary ones if there are two `PARTS`.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Pack<R, const PARTS: usize>(pub(super) [[R; WIDTH]; PARTS]);

pub(super) type Reals<R> = Pack<R, 1>;

/// Runs `code`, which must be `#[inline(always)]`, compiled for the vectors that this processor has.
#[inline(always)]
pub(super) fn vectorized<T>(code: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(code)
}

impl<R: Part, const PARTS: usize> Pack<R, PARTS> {
    /// `value` takes the number of a part and that of a matrix.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn from_fn(value: impl Fn(usize, usize) -> R) -> Self {
        let mut parts = [[R::zero(); WIDTH]; PARTS];
        for (part, lanes) in parts.iter_mut().enumerate() {
            for (lane, place) in lanes.iter_mut().enumerate() {
                *place = value(part, lane);
            }
        }
        Self(parts)
    }

    /// The same real number for each matrix.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn splat(value: f64) -> Self {
        Self::from_fn(|part, _| R::of(if part == 0 { value } else { 0.0 }))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn from_real(re: Reals<R>) -> Self {
        Self::from_fn(|part, lane| if part == 0 { re.get(lane) } else { R::zero() })
    }

    /// The real part for one matrix.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn get(&self, lane: usize) -> R {
        self.0[0][lane]
    }

    /// The imaginary part for one matrix.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn im(&self, lane: usize) -> R {
        if PARTS == 2 { self.0[PARTS - 1][lane] } else { R::zero() }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn re(self) -> Reals<R> {
        Pack([self.0[0]])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn conj_if(self, condition: bool) -> Self {
        let sign = if condition { -R::one() } else { R::one() };
        Self::from_fn(|part, lane| if part == 0 { self.get(lane) } else { sign * self.im(lane) })
    }

    /// `of_part` for each part, and `combine` of those if there are two.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn over_parts(self, of_part: impl Fn(R) -> R, combine: impl Fn(R, R) -> R) -> Reals<R> {
        Pack::from_fn(|_, lane| match PARTS {
            1 => of_part(self.get(lane)),
            _ => combine(of_part(self.get(lane)), of_part(self.im(lane))),
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn l1_norm(self) -> Reals<R> {
        self.over_parts(R::abs, R::add)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn norm_sqr(self) -> Reals<R> {
        self.over_parts(|x| x * x, R::add)
    }

    /// The larger magnitude of the two parts.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn largest_part(self) -> Reals<R> {
        self.over_parts(R::abs, |x, y| if y > x { y } else { x })
    }

    /// Zero where it is finite, and NaN elsewhere.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn flaws(self) -> Reals<R> {
        self.over_parts(|x| x * R::zero(), R::add)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn scale(self, by: Reals<R>) -> Self {
        Self::from_fn(|part, lane| self.0[part][lane] * by.get(lane))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn unscale(self, by: Reals<R>) -> Self {
        Self::from_fn(|part, lane| self.0[part][lane] / by.get(lane))
    }

    /// `self` for the matrices for which `condition` holds, and `other` for the rest.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn where_else(self, condition: impl Fn(usize) -> bool, other: Self) -> Self {
        Self::from_fn(|part, lane| {
            let (own, other) = (self.0[part][lane], other.0[part][lane]);
            if condition(lane) { own } else { other }
        })
    }
}

impl<R: Part> Reals<R> {
    /// It keeps its own value where `other` is NaN.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn max(self, other: Self) -> Self {
        other.where_else(|lane| other.get(lane) > self.get(lane), self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn map(self, function: impl Fn(R) -> R) -> Self {
        Self::from_fn(|_, lane| function(self.get(lane)))
    }
}

/// Implements an operator from its value for the part and the matrix of these names.
macro_rules! operators {
    ($($trait:ident::$method:ident($x:ident $(, $y:ident)?) = |$part:ident, $lane:ident| $value:expr;)*) => {$(
        impl<R: Part, const PARTS: usize> $trait for Pack<R, PARTS> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self $(, $y: Self)?) -> Self {
                let $x = self;
                Self::from_fn(|$part, $lane| $value)
            }
        }
    )*};
}

operators! {
    Add::add(x, y) = |part, lane| x.0[part][lane] + y.0[part][lane];
    Sub::sub(x, y) = |part, lane| x.0[part][lane] - y.0[part][lane];
    Neg::neg(x) = |part, lane| -x.0[part][lane];
    Mul::mul(x, y) = |part, lane| match (PARTS, part) {
        (1, _) => x.get(lane) * y.get(lane),
        (_, 0) => x.get(lane) * y.get(lane) - x.im(lane) * y.im(lane),
        _ => x.get(lane) * y.im(lane) + x.im(lane) * y.get(lane),
    };
}

impl<R: Part, const PARTS: usize> Div for Pack<R, PARTS> {
    type Output = Self;

    /// It does not square the divisor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn div(self, y: Self) -> Self {
        if PARTS == 1 {
            return self.unscale(y.re());
        }
        let size = y.largest_part();
        let near_one = y.unscale(size);
        self.unscale(size) * near_one.conj_if(true).unscale(near_one.norm_sqr())
    }
}
