//! Vectors and masks on the host. The conformance cases cover them in kernels.

use enq_kernel::{Float, Mask, Real, Vec2, Vec3, Vec4, W4, device_fn};

#[test]
fn operators_take_a_vector_or_a_number_on_either_side() {
    let v = Vec3::new(1.0_f32, 2.0, -4.0);
    assert_eq!((2.0 * v + v / 4.0 - 1.0).to_array(), [1.25, 3.5, -10.0]);
    assert_eq!((8.0 / v - -v % 3.0).to_array(), [9.0, 6.0, -3.0]);

    let mut u = Vec2::new(200_u8, 7);
    u += 100;
    assert_eq!(u.to_array(), [44, 107]);
    u <<= Vec2::new(1_u32, 9);
    u ^= 1;
    assert_eq!(u.to_array(), [89, 215]);
    assert_eq!((0xf0 & !u | 1 << Vec2::new(0_u8, 2)).to_array(), [0xa1, 0x24]);
}

#[test]
fn methods_work_lane_by_lane_and_across_lanes() {
    let (v, w) = (Vec4::new(-7.5_f64, 0.25, 9.0, f64::NAN), Vec4::splat(1.0));
    assert_eq!(v.max(0.0).sqrt().to_array(), [0.0, 0.5, 3.0, 0.0]);
    assert_eq!(v.rem_euclid(2.0).swizzle([2, 0]).to_array(), [1.0, 0.5]);
    assert_eq!(v.cast::<i8>().to_array(), [-7, 0, 9, 0]);

    let mut small: Mask<W4> = v.simd_lt(w);
    small |= v.is_nan();
    assert_eq!((!small).to_array(), [false, false, true, false]);
    assert_eq!(small.select(w, v).sum(), 12.0);

    let (x, y) = (Vec3::new(3.0_f32, 0.0, 0.0), Vec3::new(0.0, 4.0, 0.0));
    assert_eq!((x.cross(y).to_array(), (x + y).length()), ([0.0, 0.0, 12.0], 5.0));
}

#[device_fn]
fn number<T: Real>(value: u32) -> T {
    value as T
}

#[device_fn]
fn of_floats<T: Float>(x: T) -> T {
    x.mul_add(number(2), number(3)).clamp(number(0), number(4)).hypot(number(3)).powf(number(2))
}

#[device_fn]
fn of_integers(x: u32, n: usize) -> u32 {
    x.min(n as _).wrapping_add(n as _).wrapping_rem(number(8)).div_ceil(number(4))
}

#[test]
fn the_argument_of_a_method_of_numbers_takes_its_type_from_the_receiver() {
    assert_eq!((of_floats(1.0_f64), of_integers(9, 7)), (25.0, 2));
}

#[test]
#[should_panic(expected = "zero")]
fn a_zero_divisor_panics() {
    let _ = 1 / Vec2::new(1_i32, 0);
}
