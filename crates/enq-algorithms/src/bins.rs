//! The rules that put a value into one of a histogram's bins, for every device.

use std::ops::Bound;

use enq_kernel::prelude::*;

use crate::Key;

/// The bin of a value that is in none.
pub(crate) const OUTSIDE: u32 = u32::MAX;

/// Bins of equal width. Floats use the first three fields, and integers the others.
#[derive(Clone, Copy, Default, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct EvenBins {
    low: f64,
    /// The greatest value that is counted.
    high: f64,
    /// The bins for each unit.
    scale: f64,
    first: u64,
    /// The distance from `first` to the greatest value that is counted.
    reach: u64,
    /// The bins for each unit, rounded up to 128 bits after the point, which makes every bin exact.
    whole: u64,
    fraction: [u64; 2],
    last_bin: u64,
}

impl EvenBins {
    /// `bins`, which is at least 1, from `low` on. The error says what is wrong with the range.
    pub(crate) fn new<T: Key>(low: T, high: Bound<T>, bins: u32) -> Result<Self, &'static str> {
        let (high, is_closed) = match high {
            Bound::Included(high) => (high, true),
            Bound::Excluded(high) => (high, false),
            Bound::Unbounded => return Err("it has no end"),
        };
        if !(low < high || low == high && is_closed && !T::IS_FLOAT) {
            return Err("its start must be below its end");
        }
        let last_bin = u64::from(bins - 1);
        if !T::IS_FLOAT {
            let first = cast::<T, u64>(low);
            let reach = cast::<T, u64>(high).wrapping_sub(first) - u64::from(!is_closed);
            let (width, bins) = (u128::from(reach) + 1, u128::from(bins));
            let shifted = (bins % width) << 64;
            let (upper, lower) = (shifted / width, ((shifted % width) << 64).div_ceil(width));
            let (whole, fraction) = ((bins / width) as u64, [upper as u64, lower as u64]);
            return Ok(Self { first, reach, whole, fraction, last_bin, ..Self::default() });
        }
        let (low, end) = (cast::<T, f64>(low), cast::<T, f64>(high));
        let (is_wide, scale) = (size_of::<T>() == 8, f64::from(bins) / (end - low));
        let most = if is_wide { f64::MAX } else { f32::MAX.into() };
        if !(end - low <= most && scale <= most) {
            return Err("its width, and the number of bins divided by that, must be finite");
        }
        let below_end = if is_wide { end.next_down() } else { (end as f32).next_down().into() };
        let high = if is_closed { end } else { below_end };
        Ok(Self { low, high, scale, last_bin, ..Self::default() })
    }
}

/// `value as U`.
#[device_fn]
pub(crate) fn cast<T: Real, U: Real>(value: T) -> U {
    value as U
}

#[device_fn]
pub(crate) fn even_bin<T: Key>(bins: EvenBins, value: T) -> u32 {
    if const { T::IS_FLOAT && size_of::<T>() == 8 } {
        return float_bin(bins, value as f64);
    } else if const { T::IS_FLOAT } {
        return float_bin(bins, value as f32);
    }
    let [upper, lower] = bins.fraction;
    if const { size_of::<T>() <= 4 } {
        // A distance of 32 bits needs only 64 bits of the fraction.
        let distance = value as u32 - bins.first as u32;
        let part = (distance as u64).mul_high(upper + (lower != 0) as u64);
        let bin = distance * bins.whole as u32 + part as u32;
        return if distance <= bins.reach as u32 { bin } else { OUTSIDE };
    }
    let distance = value as u64 - bins.first;
    let middle = distance * upper;
    let carry = middle + distance.mul_high(lower) < middle;
    let bin = distance * bins.whole + distance.mul_high(upper) + carry as u64;
    if distance <= bins.reach { bin as u32 } else { OUTSIDE }
}

#[device_fn]
fn float_bin<F: Float>(bins: EvenBins, value: F) -> u32 {
    let bin = (((value - bins.low as F) * bins.scale as F) as u32).min(bins.last_bin as u32);
    if (value >= bins.low as F) & (value <= bins.high as F) { bin } else { OUTSIDE }
}

/// The bin whose number is `value`. A negative value has none.
#[device_fn]
pub(crate) fn numbered_bin<T: Real>(value: T) -> u32 {
    (value as u64).min(OUTSIDE as u64) as u32
}

/// The last bin whose lower edge is at most `value`. There are at least two `edges`.
#[device_fn]
pub(crate) fn bin_between<T: Real>(edges: &[T], value: T) -> u32 {
    let bins = edges.len() as u32 - 1;
    let (mut first, mut len) = (0_u32, bins);
    while len > 1 {
        let half = len / 2;
        first += if edges[first + half] <= value { half } else { 0 };
        len -= half;
    }
    if (edges[0] <= value) & (value <= edges[bins]) { first } else { OUTSIDE }
}
