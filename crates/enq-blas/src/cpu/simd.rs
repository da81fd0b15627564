//! The inner loops of level 2, and what compiles other loops for the processor's vectors.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use pulp::{Simd, WithSimd};

use super::matrix::Field;
use crate::Numeric;

/// Runs `code`, which must be `#[inline(always)]` with all that its loops call, compiled for wide vectors.
#[inline(always)]
pub(super) fn vectorized<R>(code: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(code)
}

/// A type's vector instructions.
pub(super) trait Packed: Sized {
    type Pack<S: Simd>: Copy;

    fn split<S: Simd>(values: &[Self]) -> &[Self::Pack<S>];
    fn split_mut<S: Simd>(values: &mut [Self]) -> &mut [Self::Pack<S>];
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Pack<S>;
    /// `a·b + c`, with the conjugate of `a` if `conj`.
    fn mul_add<S: Simd>(simd: S, conj: bool, terms: [Self::Pack<S>; 3]) -> Self::Pack<S>;
    fn total<S: Simd>(simd: S, pack: Self::Pack<S>) -> Self;
}

macro_rules! packed {
    ($($ty:ty: $pack:ident $split:ident $split_mut:ident $splat:ident $mul_add:ident $conj_mul_add:ident $total:ident;)*) => {$(
        impl Packed for $ty {
            type Pack<S: Simd> = S::$pack;

            #[inline(always)]
            fn split<S: Simd>(values: &[Self]) -> &[S::$pack] {
                S::$split(values).0
            }

            #[inline(always)]
            fn split_mut<S: Simd>(values: &mut [Self]) -> &mut [S::$pack] {
                S::$split_mut(values).0
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$pack {
                simd.$splat(value)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, conj: bool, [a, b, c]: [S::$pack; 3]) -> S::$pack {
                if conj { simd.$conj_mul_add(a, b, c) } else { simd.$mul_add(a, b, c) }
            }

            #[inline(always)]
            fn total<S: Simd>(simd: S, pack: S::$pack) -> Self {
                simd.$total(pack)
            }
        }
    )*};
}

packed! {
    f32: f32s as_simd_f32s as_mut_simd_f32s splat_f32s mul_add_e_f32s mul_add_e_f32s reduce_sum_f32s;
    f64: f64s as_simd_f64s as_mut_simd_f64s splat_f64s mul_add_e_f64s mul_add_e_f64s reduce_sum_f64s;
    Complex32: c32s as_simd_c32s as_mut_simd_c32s splat_c32s mul_add_e_c32s conj_mul_add_e_c32s reduce_sum_c32s;
    Complex64: c64s as_simd_c64s as_mut_simd_c64s splat_c64s mul_add_e_c64s conj_mul_add_e_c64s reduce_sum_c64s;
}

/// One pass over `K` columns of one length. If it `ADDS`, it adds them to `sums`, each times its factor. If it
/// `DOTS`, it gives their products with `x`; and if it does both, those of their conjugates.
pub(super) struct Pass<'a, T, const K: usize, const ADDS: bool, const DOTS: bool> {
    pub(super) columns: [&'a [T]; K],
    pub(super) factors: [T; K],
    pub(super) sums: &'a mut [T],
    pub(super) x: &'a [T],
}

impl<T: Field, const K: usize, const ADDS: bool, const DOTS: bool> Pass<'_, T, K, ADDS, DOTS> {
    #[inline]
    pub(super) fn run(self) -> [T; K] {
        if size_of_val(self.columns[0]) < 32 {
            self.finish(0, [T::ZERO; K])
        } else {
            pulp::Arch::new().dispatch(self)
        }
    }

    /// Takes the elements from `first` on one by one.
    #[inline(always)]
    fn finish(self, first: usize, mut dots: [T; K]) -> [T; K] {
        for i in first..self.columns[0].len() {
            for (k, dot) in dots.iter_mut().enumerate() {
                if ADDS {
                    self.sums[i] = self.sums[i] + self.columns[k][i] * self.factors[k];
                }
                if DOTS {
                    *dot = *dot + self.columns[k][i].conj_if(ADDS) * self.x[i];
                }
            }
        }
        dots
    }
}

impl<T: Field, const K: usize, const ADDS: bool, const DOTS: bool> WithSimd
    for Pass<'_, T, K, ADDS, DOTS>
{
    type Output = [T; K];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> [T; K] {
        // Every slice is cut to one known length, so that the loop has no bounds checks.
        let (zero, len) = (T::splat(simd, T::ZERO), T::split::<S>(self.columns[0]).len());
        let (mut columns, mut factors, mut dots) = ([&[][..]; K], [zero; K], [zero; K]);
        for k in 0..K {
            (columns[k], factors[k]) =
                (&T::split::<S>(self.columns[k])[..len], T::splat(simd, self.factors[k]));
        }
        let sums = &mut T::split_mut::<S>(self.sums)[..if ADDS { len } else { 0 }];
        let x = &T::split::<S>(self.x)[..if DOTS { len } else { 0 }];
        for i in 0..len {
            let mut sum = if ADDS { sums[i] } else { zero };
            for k in 0..K {
                if ADDS {
                    sum = T::mul_add(simd, false, [columns[k][i], factors[k], sum]);
                }
                if DOTS {
                    dots[k] = T::mul_add(simd, ADDS, [columns[k][i], x[i], dots[k]]);
                }
            }
            if ADDS {
                sums[i] = sum;
            }
        }
        let mut totals = [T::ZERO; K];
        for k in 0..if DOTS { K } else { 0 } {
            totals[k] = T::total(simd, dots[k]);
        }
        self.finish(size_of_val(columns[0]) / size_of::<T>(), totals)
    }
}

/// `y ← alpha·x + y`, for slices of one length. A factor of 0 keeps the NaN of `x`.
#[inline]
pub(super) fn axpy<T: Field>(alpha: T, x: &[T], y: &mut [T]) {
    Pass::<T, 1, true, false> { columns: [x], factors: [alpha], sums: y, x: &[] }.run();
}

/// `xᵀ·y`, for slices of one length.
#[inline]
pub(super) fn dot<T: Field>(x: &[T], y: &[T]) -> T {
    Pass::<T, 1, false, true> { columns: [x], factors: [T::ZERO], sums: &mut [], x: y }.run()[0]
}

/// A type whose numbers are computed with as `T`.
pub(super) trait Stored<T>: Numeric {
    fn load(self) -> T;
    /// Rounds `value`.
    fn store(value: T) -> Self;
    /// The `values` as `T`. If they must be converted, that happens at the start of `room`.
    fn widened<'a>(values: &'a [Self], room: &'a mut [T]) -> &'a [T];
}

impl<T: Field> Stored<T> for T {
    #[inline(always)]
    fn load(self) -> T {
        self
    }

    #[inline(always)]
    fn store(value: T) -> T {
        value
    }

    #[inline(always)]
    fn widened<'a>(values: &'a [T], _: &'a mut [T]) -> &'a [T] {
        values
    }
}

impl Stored<f32> for bf16 {
    #[inline(always)]
    fn load(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn store(value: f32) -> Self {
        Self::from_f32(value)
    }

    fn widened<'a>(values: &'a [Self], room: &'a mut [f32]) -> &'a [f32] {
        vectorized(
            #[inline(always)]
            || room.iter_mut().zip(values).for_each(|(to, from)| *to = from.load()),
        );
        &room[..values.len()]
    }
}

impl Stored<f32> for f16 {
    #[inline(always)]
    fn load(self) -> f32 {
        self.to_f32()
    }

    #[inline(always)]
    fn store(value: f32) -> Self {
        Self::from_f32(value)
    }

    fn widened<'a>(values: &'a [Self], room: &'a mut [f32]) -> &'a [f32] {
        let (room, done) = (&mut room[..values.len()], 0);
        #[cfg(target_arch = "x86_64")]
        let done = if is_x86_feature_detected!("f16c") {
            // SAFETY: the processor has the feature.
            unsafe { widen_eights(values, room) }
        } else {
            done
        };
        values[done..].convert_to_f32_slice(&mut room[done..]);
        room
    }
}

/// Converts all whole groups of eight, and gives their elements' count. `half` makes a call for each group.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "f16c")]
fn widen_eights(values: &[f16], room: &mut [f32]) -> usize {
    use enq_core::bytemuck::cast;
    for (to, &from) in room.as_chunks_mut::<8>().0.iter_mut().zip(values.as_chunks::<8>().0) {
        *to = cast(std::arch::x86_64::_mm256_cvtph_ps(cast(from)));
    }
    values.len() / 8 * 8
}
