//! Vectors and masks, against the same arithmetic on single numbers in plain Rust.

use enq_kernel::prelude::*;
use enq_kernel::{Kernel, Mask, Vec16, W4};

use super::table::Rounded;
use crate::Target;
use crate::check::{Checked, ensure};

cases![
    integer_vectors_combine_with_numbers_masks_and_each_other,
    float_vectors_combine_with_numbers_masks_and_each_other,
    vectors_of_three_lie_in_buffers_and_structs_without_padding,
    a_zero_divisor_in_one_lane_is_a_fault,
];

pub(super) fn kernels() -> Vec<Kernel> {
    [integers::kernels(), floats::kernels(), vec![spin::kernel(), divide::kernel()]].concat()
}

fn integer_vectors_combine_with_numbers_masks_and_each_other(target: &Target) -> Checked {
    integers::check(target)
}

fn float_vectors_combine_with_numbers_masks_and_each_other(target: &Target) -> Checked {
    floats::check(target)
}

table! {
    integers<T: Int> for u8, i32;
    [a, b, c, d] {
        let (v, w) = (Vec4::new(a, b, c, d), Vec4::new(b, c, d, a));
        let (odd, p, q) = (b | 1 as T, Vec3::new(a, b, c), Vec3::new(d, a, b));
    }
    integers {
        (v + b)[0] => a.wrapping_add(b);
        (v - b)[2] => c.wrapping_sub(b);
        (b - v)[2] => b.wrapping_sub(c);
        (b * v)[3] => b.wrapping_mul(d);
        (v / odd)[0] => a.wrapping_div(odd);
        (a / (v | T::ONE))[1] => a.wrapping_div(odd);
        (v % odd)[2] => c.wrapping_rem(odd);
        (a % (T::ONE | v))[1] => a.wrapping_rem(odd);
        (v % (w | T::ONE))[0] => a.wrapping_rem(odd);
        (v & w)[1] => b & c;
        (!v ^ d)[0] => !a ^ d;
        (v << 3)[1] => b << 3;
        (v >> w)[0] => a.wrapping_shr(b as u32);
        (a << w.cast::<u64>())[1] => a.wrapping_shl(c as u32);
        { let mut u = v; u += a; u *= w; u -= d; u ^= c; u >>= 1_u8; u %= odd; u[1] } =>
            ((b.wrapping_add(a).wrapping_mul(c).wrapping_sub(d) ^ c) >> 1).wrapping_rem(odd);
        v.mul_add(b, w)[2] => c.wrapping_mul(b).wrapping_add(d);
        v.min(w)[0] => a.min(b);
        v.max(b)[3] => d.max(b);
        v.clamp(a.min(b), Vec4::splat(a.max(b)))[2] => c.clamp(a.min(b), a.max(b));
        v.abs()[1] => (b as i64).abs() as T;
        v.rem_euclid(odd)[0] => a.wrapping_rem_euclid(odd);
        v.div_euclid(w | T::ONE)[0] => a.wrapping_div_euclid(odd);
        v.saturating_add(w)[0] => a.saturating_add(b);
        v.count_ones()[2] => c.count_ones();
        v.rotate_left(b as u32)[3] => d.rotate_left(b as u32);
        v.cast::<i16>()[1] => b as i16;
        v.product() => a.wrapping_mul(b).wrapping_mul(c).wrapping_mul(d);
        v.min_element() => a.min(b).min(c).min(d);
        Vec16::splat(a).max_element() => a;
        p.dot(q) => a.wrapping_mul(d).wrapping_add(b.wrapping_mul(a)).wrapping_add(c.wrapping_mul(b));
        p.cross(q)[1] => c.wrapping_mul(d).wrapping_sub(a.wrapping_mul(b));
        v.swizzle([3, 0])[0] => d;
        p.swizzle([0, 0, 0, 0, 0, 0, 0, d as usize])[7] => [a, b, c][d as usize % 3];
        p.concat_swizzle(q, [0, 1, c as usize])[2] => [a, b, c, d, a, b][c as usize % 6];
        v.simd_lt(w).any() => a < b || b < c || c < d || d < a;
        v.simd_ge(b).all() => a >= b && c >= b && d >= b;
        (v.simd_le(w) & !v.simd_eq(d) | v.simd_gt(c) ^ Mask::splat(true)).to_array()[0] => a <= b && a != d || a <= c;
        v.simd_ne(w) == Mask::from_array([true, true, c != d, true]) => a != b && b != c && d != a;
        v.simd_lt(w).select(c, w)[0] => if a < b { c } else { b };
    }
    floats {
        v.cast::<f16>()[3] => f16::from_f32(d as f32);
        v.simd_lt(w).select(0.5_f32, -1.0)[1] => if b < c { 0.5 } else { -1.0 };
    }
}

/// Rounds the result of a function to a grid on which every device agrees.
#[device_fn]
fn coarse<T: Float>(x: T) -> T {
    (x * 8.0 as T).round()
}

table! {
    floats<T: Float> for f16, bf16, f32, f64;
    [a, b, c, d] {
        let (v, w) = (Vec4::new(a, b, c, d), Vec4::new(b, c, d, a));
        let (p, q) = (Vec3::new(a, b, c), Vec3::new(d, a, b));
    }
    integers {
        v.simd_eq(w).to_array()[0] => a == b;
        v.simd_ne(b).to_array()[2] => c != b;
        v.simd_le(w).all() => a <= b && b <= c && c <= d && d <= a;
        v.is_nan().any() => [a, b, c, d].iter().any(|x| x.is_nan());
        v.is_sign_negative().to_array()[1] => b.is_sign_negative();
        v.to_bits()[3] => d.to_bits();
        v.cast::<i8>()[1] => b.wide() as i8;
        p.cast::<u32>()[2] => c.wide() as u32;
    }
    floats {
        a.rem_euclid(b) => T::narrow(a.wide().rem_euclid(b.wide()));
        a.div_euclid(b) => T::narrow(a.wide().div_euclid(b.wide()));
        v.rem_euclid(b)[3] => T::narrow(d.wide().rem_euclid(b.wide()));
        (v * b + w)[2] => c * b + d;
        (b - v)[0] => b - a;
        (a / v)[1] => a / b;
        (p / b)[0] => a / b;
        (v % b)[0] => a % b;
        { let mut u = v; u *= a; u -= w; u[2] += a; u /= d; u[2] } => (c * a - d + a) / d;
        v.mul_add(b, c)[3] => T::narrow(d.wide().mul_add(b.wide(), c.wide()));
        v.clamp(-T::ONE, T::ONE)[1] => b.wide().clamp(-1.0, 1.0);
        v.sqrt()[1] => T::narrow(b.wide().sqrt());
        v.floor()[2] => c.wide().floor();
        v.powi(2)[3] => d * d;
        Vec4::<T>::from_bits(v.to_bits())[1] => b;
        v.cast::<f64>()[1] => b;
        v.cast::<bf16>()[3] => bf16::from_f32(d.wide() as f32);
        v.dot(w) => a * b + b * c + c * d + d * a;
        v.product() => a * b * c * d;
        v.max_element().abs() => a.wide().max(b.wide()).max(c.wide()).max(d.wide()).abs();
        p.cross(q)[0] => b * b - c * a;
        p.cross(q)[2] => a * a - b * d;
        p.length() => T::narrow((a * a + b * b + c * c).wide().sqrt());
        p.normalize()[1] => b / T::narrow((a * a + b * b + c * c).wide().sqrt());
        v.swizzle([1, 2, 3, 0])[2] => d;
        v.concat_swizzle(w, [6, (a < b) as usize])[1] => if a < b { b } else { a };
        v.simd_gt(w).select(v, d)[1] => if b > c { b } else { d };
        coarse((Vec2::new(0.0, 1.0).cast::<T>()).exp()[1]) => 22.0;
        coarse((Vec2::new(9.0, 4.0).cast::<T>()).powf(1.5 as T)[1]) => 64.0;
        coarse((Vec2::new(1.0, 2.0).cast::<T>()).sin_cos().0[1]) => 7.0;
        coarse((Vec2::new(1.0, 2.0).cast::<T>()).sin_cos().1[1]) => -3.0;
        coarse((Vec2::new(1.0, -1.0).cast::<T>()).atan2(-T::ONE)[1]) => -19.0;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Particle {
    mass: f32,
    position: Vec3<f32>,
    colour: Vec3<u8>,
    kind: u8,
}

const AXES: [Vec3<f32>; 2] = [Vec3::new(0.0, 0.0, 1.0), Vec3::new(2.0, 0.0, 0.0)];

/// Turns each particle about an axis, and counts it if it then lies outside a box.
#[kernel]
fn spin(g: Group, shift: Vec3<f32>, particle: &mut Particle, velocities: Cells<Vec3<f32>>) {
    let i = g.global_id(0);
    let velocity = 0.5 * AXES[i % 2].cross(particle.position) * particle.mass;
    velocities[i] += velocity;
    particle.position += velocity + shift;
    particle.colour = 255 - particle.colour.swizzle([2, 1, 0]);
    let outside: Mask<W4> = particle.position.swizzle([0, 1, 2, 2]).abs().simd_gt(40.0);
    particle.kind += outside.any() as u8;
}

fn vectors_of_three_lie_in_buffers_and_structs_without_padding(target: &Target) -> Checked {
    const { assert!(size_of::<Vec3<f32>>() == 12 && align_of::<Vec3<f32>>() == 4) };
    let particle = |i: u8| Particle {
        mass: 2.0,
        position: Vec3::new(f32::from(i), 1.0, -3.0),
        colour: Vec3::new(i, 0, 10),
        kind: 7,
    };
    let q = target.queue()?;
    let mut particles = q.upload(&(0..64).map(particle).collect::<Vec<_>>())?;
    let mut velocities = q.filled(64, Vec3::splat(100.0_f32))?;
    q.launch(super::over(64), spin(Vec3::new(1.0, 2.0, 3.0), &mut particles, &mut velocities))?;
    let (particles, velocities) =
        (q.download(&particles)?.wait()?, q.download(&velocities)?.wait()?);
    for i in 0..64_u8 {
        let [x, y, z] = if i % 2 == 0 { [-1.0, f32::from(i), 0.0] } else { [0.0, 6.0, 2.0] };
        let position = [f32::from(i) + x + 1.0, y + 3.0, z];
        let expected = Particle {
            mass: 2.0,
            position: Vec3::from_array(position),
            colour: Vec3::new(245, 255, 255 - i),
            kind: 7 + u8::from(position.iter().any(|own| own.abs() > 40.0)),
        };
        let (got, velocity) = (particles[usize::from(i)], velocities[usize::from(i)]);
        ensure!(got == expected, "{got:?} is not {expected:?}");
        ensure!(velocity.to_array() == [100.0 + x, 100.0 + y, 100.0 + z], "{i}: {velocity:?}");
    }
    Ok(())
}

#[kernel]
fn divide(_g: Group, x: &mut Vec4<i32>) {
    *x = 12 / *x;
}

fn a_zero_divisor_in_one_lane_is_a_fault(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut x = q.upload(&[Vec4::new(1, 2, 0, 4)])?;
    q.launch(NdRange::new(1, 1), divide(&mut x))?;
    let error = q.wait().err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(error.contains("divide") && error.contains("zero"), "the error is `{error}`");
    q.take_error();
    Ok(())
}
