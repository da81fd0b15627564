//! Vectors and masks on the host. The conformance cases cover them in kernels.

use enq_kernel::{Mask, Vec2, Vec3, Vec4, W4};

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

#[test]
#[should_panic(expected = "zero")]
fn a_zero_divisor_panics() {
    let _ = 1 / Vec2::new(1_i32, 0);
}
