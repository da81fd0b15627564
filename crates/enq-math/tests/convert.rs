//! The 16-bit conversions, against the `half` crate.

use enq_math::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16};
use half::{bf16, f16};

#[test]
fn every_16_bit_value_widens_exactly() {
    for bits in 0..=u16::MAX {
        assert_eq!(f16_to_f32(bits).to_bits(), f16::from_bits(bits).to_f32().to_bits());
        let (got, want) = (bf16_to_f32(bits), bf16::from_bits(bits).to_f32());
        assert!(got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan(), "{bits:#x}");
    }
}

#[test]
fn narrowing_rounds_to_nearest_even_on_and_beside_every_tie() {
    // Every value of either format, and every tie between two, is a multiple of 2^12 as bits.
    for step in (0..=u32::MAX).step_by(1 << 12) {
        for x in [step.wrapping_sub(1), step, step + 1].map(f32::from_bits) {
            assert_eq!(f32_to_f16(x), f16::from_f32(x).to_bits(), "{x:e}");
            assert_eq!(f32_to_bf16(x), bf16::from_f32(x).to_bits(), "{x:e}");
        }
    }
}
