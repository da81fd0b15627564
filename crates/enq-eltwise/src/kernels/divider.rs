//! Division by a multiplication and a shift.

/// `[m, s]` with `n / size = ⌊2n·m / 2^bits⌋ >> s` for every `n` below `2^(bits − 1)`. `m` has `bits` bits.
pub(super) fn divider(size: u64, bits: u32) -> [u64; 2] {
    let shift = size.next_power_of_two().ilog2();
    [(1_u128 << (bits - 1 + shift)).div_ceil(size.into()) as u64, shift.into()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_divider_divides_every_position_exactly() {
        for bits in [32, 64] {
            let most = u64::MAX >> (65 - bits);
            let near_powers =
                (0..bits - 1).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
            let numbers: Vec<_> = near_powers.chain([7, 1000, 1_000_003, most]).collect();
            for &size in numbers.iter().filter(|&&size| size > 0) {
                let [factor, shift] = super::divider(size, bits);
                assert!(factor.ilog2() < bits, "{size}");
                let multiple = most / size * size;
                for &n in numbers.iter().chain(&[multiple, multiple - 1]) {
                    let quotient =
                        (u128::from(2 * n) * u128::from(factor)) >> (bits + shift as u32);
                    assert_eq!(quotient, u128::from(n / size), "{n} / {size}");
                }
            }
        }
    }
}
