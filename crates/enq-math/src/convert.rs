//! Conversions between `f32` and the bits of the 16-bit formats.

/// The difference between the exponent biases of `f32` and binary16, as `f32` bits.
const REBIAS: u32 = (127 - 15) << 23;
/// The smallest normal binary16 number, as `f32` bits.
const F16_MIN_NORMAL: u32 = REBIAS + (1 << 23);
const INFINITY: u32 = 0x7f80_0000;

/// Widens IEEE binary16 bits, exactly. A NaN keeps its payload and becomes quiet.
#[inline(always)]
pub fn f16_to_f32(bits: u16) -> f32 {
    let bits = u32::from(bits);
    let abs = bits & 0x7fff;
    let normal = (abs << 13) + REBIAS;
    // The last place of 0.5 is 2^-24, the spacing of binary16 subnormals.
    let subnormal = (f32::from_bits(0.5_f32.to_bits() | abs) - 0.5).to_bits();
    let finite = if abs < 0x400 { subnormal } else { normal };
    let special = (abs << 13) | INFINITY | (u32::from(abs > 0x7c00) << 22);
    f32::from_bits(if abs < 0x7c00 { finite } else { special } | ((bits & 0x8000) << 16))
}

/// Rounds to the nearest IEEE binary16, ties to even. A NaN becomes a quiet NaN.
#[inline(always)]
pub fn f32_to_f16(x: f32) -> u16 {
    let abs = x.abs().to_bits();
    let normal = round_off(abs.wrapping_sub(REBIAS), 13).min(0x7c00);
    // The last place of 0.5 is 2^-24, so the addition does the rounding.
    let subnormal = (x.abs() + 0.5).to_bits() & 0x7ff;
    let number = if abs < F16_MIN_NORMAL { subnormal } else { normal };
    let nan = 0x7e00 | ((abs >> 13) & 0x3ff);
    (if abs > INFINITY { nan } else { number } | ((x.to_bits() >> 16) & 0x8000)) as u16
}

/// Widens bfloat16 bits, exactly. A NaN keeps all its bits.
#[inline(always)]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// Rounds to the nearest bfloat16, ties to even. A NaN becomes a quiet NaN.
#[inline(always)]
pub fn f32_to_bf16(x: f32) -> u16 {
    let bits = x.to_bits();
    (if x.is_nan() { (bits >> 16) | 0x40 } else { round_off(bits, 16) }) as u16
}

/// `bits / 2^count`, to nearest, ties to even.
#[inline(always)]
fn round_off(bits: u32, count: u32) -> u32 {
    let odd = (bits >> count) & 1;
    bits.wrapping_add((1 << (count - 1)) - 1 + odd) >> count
}
