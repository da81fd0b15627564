//! The methods of vectors that combine, move or convert their lanes.

use super::ops::{self, Float, Number, Real};
use super::vector::Indices;
use super::{Vec3, VecN, Width};

impl<T: Real, W: Width> VecN<T, W> {
    /// Each lane as a `U`, as `as` gives it.
    #[inline(always)]
    pub fn cast<U: Real>(self) -> VecN<U, W> {
        VecN::from_fn(
            #[inline(always)]
            |i| ops::cast(self[i]),
        )
    }

    /// The sum of its lanes, added from the first to the last.
    #[inline(always)]
    pub fn sum(self) -> T {
        self.fold(T::add)
    }

    /// The product of its lanes, multiplied from the first to the last.
    #[inline(always)]
    pub fn product(self) -> T {
        self.fold(T::mul)
    }

    /// Its least lane. A NaN is ignored, unless all are.
    #[inline(always)]
    pub fn min_element(self) -> T {
        self.fold(T::min)
    }

    /// Its greatest lane. A NaN is ignored, unless all are.
    #[inline(always)]
    pub fn max_element(self) -> T {
        self.fold(T::max)
    }

    /// `(self * other).sum()`. Nothing is fused, and everything is rounded to `T`.
    #[inline(always)]
    pub fn dot(self, other: Self) -> T {
        Number::mul(self, other).sum()
    }

    /// `self.dot(self)`.
    #[inline(always)]
    pub fn length_squared(self) -> T {
        self.dot(self)
    }

    /// The lanes at these indices, which are taken modulo the number of lanes. The result has as many
    /// lanes as there are indices.
    #[inline(always)]
    pub fn swizzle<V: Width>(self, indices: impl Indices<V>) -> VecN<T, V> {
        self.concat_swizzle(self, indices)
    }

    /// As [`swizzle`](Self::swizzle), from the lanes of `self` followed by those of `other`.
    #[inline(always)]
    pub fn concat_swizzle<V: Width>(self, other: Self, indices: impl Indices<V>) -> VecN<T, V> {
        VecN::from_fn(
            #[inline(always)]
            |i| {
                let index = indices.as_ref()[i] % (2 * W::LANES);
                if index < W::LANES { self[index] } else { other[index - W::LANES] }
            },
        )
    }

    #[inline(always)]
    fn fold(self, combine: impl Fn(T, T) -> T) -> T {
        self.lanes()[1..].iter().fold(self[0], |so_far, lane| combine(so_far, *lane))
    }
}

impl<T: Float, W: Width> VecN<T, W> {
    /// `self.dot(self).sqrt()`, whose squares may overflow.
    #[inline(always)]
    pub fn length(self) -> T {
        T::sqrt(self.length_squared())
    }

    /// `self / self.length()`, which is NaN for a vector of zeros.
    #[inline(always)]
    pub fn normalize(self) -> Self {
        let length = self.length();
        Self::from_fn(
            #[inline(always)]
            |i| T::quotient(self[i], length),
        )
    }
}

impl<T: Real> Vec3<T> {
    /// The cross product, in a right-handed system.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        let minor =
            |j: usize, k: usize| T::sub(T::mul(self[j], other[k]), T::mul(self[k], other[j]));
        Self::new(minor(1, 2), minor(2, 0), minor(0, 1))
    }
}
