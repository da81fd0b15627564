//! The kernels that reduce vectors. The order of their terms depends on the length alone.

use enq_core::Element;
use enq_kernel::prelude::*;

use crate::kernels::operands::Field;

#[kernel(gpu_only)]
pub(crate) fn blas_dot<T: Field>(conjugates: bool, x: &T, y: &T, result: Reducer<T, Sum>) {
    let first = if conjugates { x.conj() } else { *x };
    result.combine(first * *y);
}

#[kernel(gpu_only)]
pub(crate) fn blas_dsdot(x: &f32, y: &f32, result: Reducer<f64, Sum>) {
    result.combine(*x as f64 * *y as f64);
}

/// The first work-item adds `start`.
#[kernel(gpu_only)]
pub(crate) fn blas_sdsdot(
    item: Item,
    start: f32,
    x: &f32,
    y: &f32,
    result: Reducer<f32, wide_sum>,
) {
    let product = *x as f64 * *y as f64;
    result.combine(if item.global_index() == 0 { start as f64 + product } else { product });
}

/// A sum in `f64` that is rounded once, at its end.
#[reduction(identity = 0.0, merge = add)]
pub(crate) fn wide_sum(sum: f64) -> f32 {
    sum as f32
}

#[device_fn]
fn add(a: f64, b: f64) -> f64 {
    a + b
}

#[kernel(gpu_only)]
pub(crate) fn blas_asum<T: Field>(x: &T, result: Reducer<T::Part, Sum>) {
    result.combine(x.l1_norm());
}

/// The sums of the squares of very small, usual and very large numbers. As in Blue's method, the first
/// and the last are of numbers that were scaled, by [`GROW`] and by [`SHRINK`].
type Squares = [f64; 3];

/// 2⁶⁰⁰.
const GROW: f64 = f64::from_bits((1023 + 600) << 52);
const SHRINK: f64 = 1.0 / GROW;

/// `‖x‖₂`. The squares are summed in `f64`.
#[kernel(gpu_only)]
pub(crate) fn blas_nrm2<T: Field>(x: &T, result: Reducer<T::Part, root_of_sum>) {
    let real = square(x.re());
    result.combine(if T::IS_COMPLEX { add_squares(real, square(x.im())) } else { real });
}

/// The square of `x`, in the sum that it belongs to. The others get −0, whose addition a compiler can
/// leave out, so that an `f32` costs one sum.
#[device_fn]
fn square<R: Float>(x: R) -> Squares {
    let x = x as f64;
    if const { size_of::<R>() < 8 } {
        return [-0.0, x * x, -0.0];
    }
    // The bits of the exponent are compared, because many GPUs are slow with `f64`.
    let exponent = ((x.to_bits() >> 52) & 0x7ff) as i32 - 1023;
    let (is_small, is_large) = (exponent < -480, exponent >= 480);
    let scaled = x * if is_small {
        GROW
    } else if is_large {
        SHRINK
    } else {
        1.0
    };
    let own = scaled * scaled;
    [
        if is_small { own } else { -0.0 },
        if is_small | is_large { -0.0 } else { own },
        if is_large { own } else { -0.0 },
    ]
}

#[device_fn]
fn add_squares(x: Squares, y: Squares) -> Squares {
    [x[0] + y[0], x[1] + y[1], x[2] + y[2]]
}

/// The root of the sum of all squares. A NaN makes its own sum differ from 0, and so comes through.
#[reduction(identity = [0.0; 3], merge = add_squares)]
pub(crate) fn root_of_sum<R: Float + Element>(sums: Squares) -> R {
    let [small, usual, large] = sums;
    let root = if const { size_of::<R>() < 8 } {
        usual.sqrt()
    } else if large != 0.0 {
        (large + usual * SHRINK * SHRINK).sqrt() * GROW
    } else if usual != 0.0 {
        (usual + small * SHRINK * SHRINK).sqrt()
    } else {
        small.sqrt() * SHRINK
    };
    root as R
}

/// The index of the first element of the highest rank. `Rank` is the unsigned integer that is as wide
/// as a part of `T`.
#[kernel(gpu_only)]
pub(crate) fn blas_extreme<T: Field, Rank: Int>(
    item: Item,
    seeks_largest: bool,
    x: &T,
    result: Reducer<Rank, ArgMax>,
) {
    result.combine((rank_of::<T, Rank>(*x, seeks_largest), item.global_index()));
}

/// A number that grows with `|re z| + |im z|` if it `seeks_largest`, and otherwise shrinks. NaN has the
/// highest of all. The sum is rounded to `T`, but does not overflow.
#[device_fn]
fn rank_of<T: Field, Rank: Int>(z: T, seeks_largest: bool) -> Rank {
    let bits = |x: T::Part| x.to_bits() as Rank;
    let (re, im) = (z.re().abs(), z.im().abs());
    let sum = if T::IS_COMPLEX { re + im } else { re };
    // The bits of numbers that are not negative are in the order of those numbers.
    let (infinity, mut order) = (bits(f64::INFINITY as T::Part), bits(sum));
    if T::IS_COMPLEX && order == infinity {
        // Adding to the bits of the exponent doubles the half again.
        let half = 0.5 as T::Part;
        order = bits(re * half + im * half) + (bits(1.0 as T::Part) - bits(half));
    }
    if bits(sum) > infinity {
        Rank::MAX
    } else if seeks_largest {
        order
    } else {
        Rank::MAX - Rank::ONE - order
    }
}
