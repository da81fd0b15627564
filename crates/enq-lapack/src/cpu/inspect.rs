//! Finding NaN, infinities and zero divisors, and filling a failed matrix's outputs with NaN.

use num_complex::ComplexFloat;

use super::{Item, Number};
use crate::host::StridedMatrix;
use crate::report::{NO_CONVERGENCE, NOT_FINITE};
use crate::step::{Modes, Search};

pub(super) fn scan<T: Number>(item: &Item) {
    if !is_finite(item.operand::<T>(0), item.modes()) {
        item.fail(1, item.modes().search.verdict_of_scan());
    }
}

/// The host's `potrf` and `sytrf` overlook nothing, so they leave nothing to search for.
pub(super) fn conclude<T: Number>(item: &Item) {
    let (modes, info) = (item.modes(), item.single::<i32>(2).unwrap_or(0));
    let found = match modes.search {
        Search::Convergence if info > 0 => NO_CONVERGENCE,
        Search::Divisors if info == 0 => bad_divisor(item.operand::<T>(1)),
        _ => info,
    };
    item.fail(3, found);
    let verdict = item.single(3).unwrap_or(found);
    if verdict < 0 || (verdict > 0 && !modes.keeps_singular) {
        fill_with_nan(item.operand::<T>(0), modes);
    }
}

/// Whether the band of `a` has neither NaN nor an infinity.
pub(super) fn is_finite<T: Number>(a: StridedMatrix<T>, modes: Modes) -> bool {
    (0..a.cols).all(|j| {
        let mut rows = a.rows_in_band(j, modes);
        let is_good = |i| {
            let value = a.get(i, j);
            T::is_finite(if modes.hermitian && i == j { value.re().into() } else { value })
        };
        a.holds_for(rows.clone(), j, T::is_finite) || rows.all(is_good)
    })
}

/// The verdict of a column of divisors: see [`Search::Divisors`].
pub(super) fn bad_divisor<T: Number>(divisors: StridedMatrix<T>) -> i32 {
    // The reciprocal of a complex number in the top half of the range comes out as 0.
    let is_huge = |z: T| size_of::<T>() > size_of::<T::Magnitude>() && !(z + z).abs().is_finite();
    if !is_finite(divisors, Modes::NONE) || (0..divisors.rows).any(|i| is_huge(divisors.get(i, 0)))
    {
        return NOT_FINITE;
    }
    (0..divisors.rows).position(|i| divisors.get(i, 0).is_zero()).map_or(0, |i| i as i32 + 1)
}

/// Fills the band of `a` with NaN.
pub(super) fn fill_with_nan<T: Number>(a: StridedMatrix<T>, modes: Modes) {
    let nan = T::zero() / T::zero();
    for j in 0..a.cols {
        a.rows_in_band(j, modes).for_each(|i| a.set(i, j, nan));
    }
}
