//! Arithmetic on single numbers that the host's loops and the kernels share.
//!
//! These are device functions only where the kernels are built, so that a build for the CPU alone does
//! not need the kernel language.

#[cfg(feature = "gpu")]
use enq_kernel::device_fn;

/// The exponent that the largest element of a small eigenvalue or singular value problem is scaled to. Fourth
/// powers of its norm then fit an `f32`, and so do the least squares that the QR iteration needs.
pub(crate) const WORKING_EXPONENT: i32 = 16;
/// The QR iteration gives up after this many sweeps for each value, as LAPACK's does. It needs about two.
pub(crate) const SWEEPS_EACH: u32 = 30;

/// A square that counts as zero beside a matrix at the [`WORKING_EXPONENT`], for reals of so many bytes. Its
/// own square is a normal number.
pub(crate) const fn negligible(bytes: usize) -> f64 {
    f64::from_bits((1023 - if bytes == 4 { 60 } else { 400 }) << 52)
}

/// `⌊log₂ size⌋`, or 0 unless `size` is positive and finite.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn exponent_of(size: f64) -> i32 {
    let bits = size.to_bits();
    if size >= f64::MIN_POSITIVE && size.is_finite() {
        (bits >> 52) as i32 - 1023
    } else if size > 0.0 && size.is_finite() {
        // The bits of a subnormal number count multiples of 2⁻¹⁰⁷⁴.
        63 - bits.leading_zeros() as i32 - 1074
    } else {
        0
    }
}

/// Two factors whose product is `2^exponent`, which itself may be beyond the range of numbers.
///
/// The exponent is limited to ±2044, so that both are normal.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn power_of_two(exponent: i32) -> [f64; 2] {
    let exponent = exponent.clamp(-2044, 2044);
    let (first, second) = (exponent / 2, exponent - exponent / 2);
    [f64::from_bits(((first + 1023) as u64) << 52), f64::from_bits(((second + 1023) as u64) << 52)]
}

/// An element of a condition estimate's irregular starting vector. Signs alternate, as in LAPACK's, but
/// the magnitudes, from ½ to 1, follow no pattern to which a null vector of small integers could be orthogonal.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn irregular(index: u32) -> f64 {
    let mixed = (index + 1).wrapping_mul(2_654_435_761);
    let fraction = (mixed ^ mixed >> 15).wrapping_mul(2_246_822_519) >> 12;
    let size = 0.5 + fraction as f64 / 2_097_152.0;
    if index & 1 == 0 { size } else { -size }
}

/// What an estimate reports for the `condition` number of a matrix whose norm is `a_norm`.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn reciprocal_condition(condition: f64, a_norm: f64) -> f64 {
    if a_norm == 0.0 {
        0.0
    } else if a_norm > 0.0 && a_norm.is_finite() {
        condition.recip()
    } else {
        f64::NAN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_power_of_two_and_its_neighbour_has_its_exponent() {
        let mut power = f64::from_bits(1);
        for exponent in -1074..=1023 {
            let [first, second] = power_of_two(exponent);
            assert_eq!((exponent_of(power), first * second), (exponent, power));
            power *= 2.0;
            assert_eq!(exponent_of(power.next_down()), exponent);
        }
        assert_eq!([0.0, -4.0, f64::INFINITY, f64::NAN].map(exponent_of), [0; 4]);
    }
}
