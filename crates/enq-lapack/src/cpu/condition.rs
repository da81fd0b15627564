//! The loops of norms and condition estimates.

use num_traits::{Float, NumCast, ToPrimitive};

use super::{Item, Number, Real};
use crate::report::RANK_DEFICIENT;
use crate::scalar::{exponent_of, irregular, power_of_two, reciprocal_condition};
use crate::step::Phase;

pub(super) fn norm<T: Number>(item: &Item) {
    let (a, value, modes) = (item.operand::<T>(0), item.operand::<Real<T>>(1), item.modes());
    let mut sums = vec![if modes.unit { 1.0 } else { 0.0 }; a.cols];
    for j in 0..a.cols {
        for i in a.rows_in_band(j, modes) {
            let element = a.get(i, j);
            let size =
                magnitude(if modes.hermitian && i == j { element.re().into() } else { element });
            sums[j] += size;
            if modes.hermitian && i != j {
                sums[i] += size;
            }
        }
    }
    let larger = |most: f64, sum: f64| if sum > most || sum.is_nan() { sum } else { most };
    value.set(0, 0, narrow::<T>(sums.into_iter().fold(0.0, larger)));
}

pub(super) fn normalize<T: Number>(item: &Item) {
    let (a, other, modes) = (item.operand::<T>(0), item.operand::<T>(1), item.modes());
    let measured = if other.origin.is_null() { a } else { other };
    for j in 0..a.cols {
        let sizes = measured.rows_in_band(j, modes).map(|i| magnitude(measured.get(i, j)));
        let largest = sizes.clone().fold(0.0, f64::max);
        if largest == 0.0 || !largest.is_finite() {
            continue;
        }
        let squares: f64 = sizes.map(|size| (size / largest) * (size / largest)).sum();
        let exponent = -(largest.log2() + squares.log2() / 2.0).floor() as i32;
        a.rows_in_band(j, modes).for_each(|i| a.set(i, j, shifted(a.get(i, j), exponent)));
    }
}

pub(super) fn equilibrate<T: Number>(item: &Item) {
    let (a, sizes, modes) = (item.operand::<T>(0), item.operand::<T>(1), item.modes());
    let shift = |i| -(modes.direction as i32) * exponent_of(magnitude(sizes.get(i, 0)));
    let exponents: Vec<_> = (0..a.rows).map(shift).collect();
    for (j, &own) in exponents.iter().enumerate() {
        let of_column = if modes.hermitian { own } else { 0 };
        for (i, &of_row) in exponents.iter().enumerate() {
            a.set(i, j, shifted(a.get(i, j), of_row + of_column));
        }
    }
}

/// `value·2^exponent`
fn shifted<T: Number>(value: T, exponent: i32) -> T {
    power_of_two(exponent).into_iter().fold(value, |value, factor| value * real::<T>(factor))
}

pub(super) fn weigh<T: Number>(item: &Item) {
    let (r, below) = (item.operand::<T>(0), item.operand::<T>(1));
    let (n, size) = (r.cols, |i, j| magnitude(r.get(i, j)));
    if !(0..n).any(|i| size(i, i).powi(2) < item.modes().tolerance.into()) {
        return;
    }
    let mut errors: Vec<_> =
        (0..n).map(|i| (i..n).map(|j| size(i, j)).fold(0.0, f64::max)).collect();
    let mut errors_below = 0.0;
    for j in 0..n {
        let weight = errors[j..].iter().copied().fold(errors_below, f64::max);
        let inverse = real::<T>(weight.clamp(widen::<T>(Float::min_positive_value()), 1.0).recip());
        (j..n).for_each(|k| r.set(j, k, r.get(j, k) * inverse));
        (j + 1..n).for_each(|i| errors[i] = errors[i].max(size(i, j) * weight));
        let largest = (0..below.rows).map(|i| magnitude(below.get(i, j))).fold(0.0, f64::max);
        errors_below = errors_below.max((largest * (below.rows as f64).sqrt()).min(1.0) * weight);
    }
}

pub(super) fn estimate<T: Number>(item: &Item) {
    let (x, modes) = (item.operand::<T>(0), item.modes());
    let a_norm = item.single::<Real<T>>(2).map_or(1.0, widen::<T>);
    let (scale, real) = (a_norm.sqrt(), real::<T>);
    let mut condition = match modes.phase {
        Phase::Start => 0.0,
        _ => item.single::<Real<T>>(1).map_or(0.0, widen::<T>),
    };
    for j in 0..2 {
        // NaN comes of a division by zero, or of an overflow.
        let size =
            |i| Some(magnitude(x.get(i, j))).filter(|it| !it.is_nan()).unwrap_or(f64::INFINITY);
        let rows = 0..x.rows;
        match modes.phase {
            Phase::Start => rows.for_each(|i| {
                let element = if j == 0 { 1.0 } else { irregular(i as u32) };
                x.set(i, j, real(element * scale / x.rows as f64));
            }),
            Phase::Signs => {
                condition = condition.max(rows.clone().map(size).sum::<f64>() * scale);
                for i in rows {
                    let (value, size) = (x.get(i, j), narrow::<T>(size(i)));
                    let sign = if Float::is_normal(size) {
                        value * Float::recip(size).into()
                    } else {
                        T::one()
                    };
                    x.set(i, j, sign * real(scale));
                }
            }
            Phase::Length => {
                let length = rows.clone().map(|i| size(i) * size(i)).sum::<f64>().sqrt();
                condition = condition.max(length);
                rows.for_each(|i| x.set(i, j, x.get(i, j) * real(length.recip())));
            }
            Phase::Peak => {
                let peak =
                    rows.clone().fold(0, |best, i| if size(i) > size(best) { i } else { best });
                condition = condition.max(size(peak) * scale);
                rows.for_each(|i| x.set(i, j, real(if i == peak { scale } else { 0.0 })));
            }
        }
    }
    let result = if modes.is_last { reciprocal_condition(condition, a_norm) } else { condition };
    if !item.operand::<Real<T>>(1).origin.is_null() {
        item.operand(1).set(0, 0, narrow::<T>(result));
    }
    if modes.is_last && result <= modes.tolerance.into() {
        item.fail(3, RANK_DEFICIENT);
    }
}

/// NaN if either part is.
fn magnitude<T: Number>(value: T) -> f64 {
    if value.is_nan() { f64::NAN } else { widen::<T>(value.abs()) }
}

fn widen<T: Number>(value: Real<T>) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

fn narrow<T: Number>(value: f64) -> Real<T> {
    NumCast::from(value).unwrap_or_else(Float::nan)
}

fn real<T: Number>(value: f64) -> T {
    narrow::<T>(value).into()
}
