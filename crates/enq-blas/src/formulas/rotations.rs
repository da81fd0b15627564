//! Finding plane rotations. That is done in `f64`, whatever the type.

#[cfg(feature = "gpu")]
use enq_kernel::{KernelType, device_fn};
use num_complex::Complex64;

/// What `rotg` gives.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "gpu", derive(KernelType))]
#[repr(C)]
pub(crate) struct PlaneRotation {
    pub(crate) cosine: f64,
    pub(crate) sine: Complex64,
    /// What the rotation makes of the first number.
    pub(crate) r: Complex64,
    /// The one number from which a real rotation can be found again.
    pub(crate) z: f64,
}

/// The rotation that turns `(f, g)` into `(r, 0)`.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn plane_rotation(f: Complex64, g: Complex64, is_complex: bool) -> PlaneRotation {
    let zero = Complex64::new(0.0, 0.0);
    if g == zero {
        return PlaneRotation { cosine: 1.0, sine: zero, r: f, z: 0.0 };
    }
    // A real `r` has the sign of the larger number, and a complex one the direction of the first.
    let f_is_larger = f.re.abs() > g.re.abs();
    let leader = if is_complex || f_is_larger { f } else { g };
    let direction = if leader == zero { Complex64::new(1.0, 0.0) } else { unit(leader) };
    // Both are scaled, so that the length overflows only where `r` does.
    let scale = largest_part(f).max(largest_part(g)).max(f64::MIN_POSITIVE);
    let (f, g) = (f.unscale(scale), g.unscale(scale));
    let length = (f.norm_sqr() + g.norm_sqr()).sqrt();
    let cosine = (f * direction.conj()).re / length;
    let sine = (direction * g.conj()).unscale(length);
    let z = if f_is_larger {
        sine.re
    } else if cosine != 0.0 {
        1.0 / cosine
    } else {
        1.0
    };
    PlaneRotation { cosine, sine, r: direction.scale(length).scale(scale), z }
}

#[cfg_attr(feature = "gpu", device_fn)]
fn largest_part(z: Complex64) -> f64 {
    z.re.abs().max(z.im.abs())
}

/// The direction of a `z` that is not 0.
#[cfg_attr(feature = "gpu", device_fn)]
fn unit(z: Complex64) -> Complex64 {
    let z = z.unscale(largest_part(z));
    z.unscale(z.norm_sqr().sqrt())
}

/// What `rotmg` gives.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "gpu", derive(KernelType))]
#[repr(C)]
pub(crate) struct ModifiedRotation {
    /// The new `d1` and `d2`.
    pub(crate) scales: [f64; 2],
    /// The new `x1`.
    pub(crate) x1: f64,
    /// The form of the matrix.
    pub(crate) flag: f64,
    /// The matrix, by columns.
    pub(crate) h: [f64; 4],
}

/// The transformation that zeroes the second element of `(√d1·x1, √d2·y1)`.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn modified_rotation(d1: f64, d2: f64, x1: f64, y1: f64) -> ModifiedRotation {
    let (p1, p2) = (d1 * x1, d2 * y1);
    if p1.is_nan() || p2.is_nan() {
        return filled_with(f64::NAN);
    }
    if d1 >= 0.0 && p2 == 0.0 {
        return ModifiedRotation { scales: [d1, d2], x1, flag: -2.0, h: [0.0; 4] };
    }
    let (u, rotation) = if (p1 * x1).abs() > (p2 * y1).abs() {
        let h = [1.0, -y1 / x1, p2 / p1, 1.0];
        let u = 1.0 - h[1] * h[2];
        (u, ModifiedRotation { scales: [d1 / u, d2 / u], x1: x1 * u, flag: 0.0, h })
    } else {
        let h = [p1 / p2, -1.0, 1.0, x1 / y1];
        let u = if d2 < 0.0 { 0.0 } else { 1.0 + h[0] * h[3] };
        (u, ModifiedRotation { scales: [d2 / u, d1 / u], x1: y1 * u, flag: 1.0, h })
    };
    if d1 < 0.0 || u <= 0.0 { filled_with(0.0) } else { rescaled::<1>(rescaled::<0>(rotation)) }
}

/// A full matrix, with `value` for every number.
#[cfg_attr(feature = "gpu", device_fn)]
fn filled_with(value: f64) -> ModifiedRotation {
    ModifiedRotation { scales: [value; 2], x1: value, flag: -1.0, h: [value; 4] }
}

/// The same transformation, with the scale of `ROW` between `1/γ²` and `γ²`.
#[cfg_attr(feature = "gpu", device_fn)]
fn rescaled<const ROW: usize>(mut rotation: ModifiedRotation) -> ModifiedRotation {
    const GAMMA: f64 = 4096.0;
    while rotation.scales[ROW].is_finite() && rotation.scales[ROW] != 0.0 {
        let by = match rotation.scales[ROW].abs() {
            size if size <= 1.0 / (GAMMA * GAMMA) => 1.0 / GAMMA,
            size if size >= GAMMA * GAMMA => GAMMA,
            _ => break,
        };
        rotation.flag = -1.0;
        rotation.scales[ROW] /= by * by;
        rotation.x1 *= if ROW == 0 { by } else { 1.0 };
        rotation.h[ROW] *= by;
        rotation.h[ROW + 2] *= by;
    }
    rotation
}

/// Whether `rotmg` stores this element of the matrix. It leaves out what the flag implies.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn is_stored(flag: f64, index: usize) -> bool {
    let is_on_diagonal = index == 0 || index == 3;
    flag == -1.0 || flag == if is_on_diagonal { 1.0 } else { 0.0 }
}
