//! Plane rotations.

use super::combine::RUN;
use super::matrix::{Field, Item};
use super::pool::Parts;
use super::simd::vectorized;
use super::vectors::set_real;
use crate::formulas::{is_stored, modified_rotation, plane_rotation};

pub(super) fn rot<T: Field>(item: &Item) {
    let (c, s) = (item.alpha::<f64>(), item.beta::<f64>());
    transform::<T>(item, [c, -s, s, c]);
}

pub(super) fn rotm<T: Field>(item: &Item) {
    let [flag, h11, h21, h12, h22] = std::array::from_fn(|i| item.a::<T>().get(i, 0).widen().re);
    match flag {
        -2.0 => {}
        ..0.0 => transform::<T>(item, [h11, h21, h12, h22]),
        0.0 => transform::<T>(item, [1.0, h21, h12, 1.0]),
        _ => transform::<T>(item, [h11, -1.0, 1.0, h22]),
    }
}

/// Multiplies each pair by a matrix that is given by columns.
fn transform<T: Field>(item: &Item, [h11, h21, h12, h22]: [f64; 4]) {
    update_pairs::<T>(item, |x, y| (x.scaled(h11) + y.scaled(h12), x.scaled(h21) + y.scaled(h22)));
}

/// Replaces each pair of elements of the vectors `c` and `d`.
pub(super) fn update_pairs<T: Field>(item: &Item, f: impl Fn(T, T) -> (T, T) + Sync) {
    let (xs, ys) = (item.c::<T>(), item.d::<T>());
    let parts = Parts::new(xs.traffic().saturating_mul(4), xs.rows);
    parts.for_each(&|part| {
        let rows = parts.range(part, xs.rows);
        let [xs, ys] = [xs, ys].map(|vector| vector.rows_in(rows.clone()).strided());
        let whole = if (xs.down, ys.down) == (1, 1) { rows.len() / RUN } else { 0 };
        vectorized(
            #[inline(always)]
            // SAFETY: these are the elements of this part's rows, in both vectors.
            || unsafe {
                for run in 0..whole {
                    let cells = (xs.run_at::<RUN>(run * RUN, 0), ys.run_at::<RUN>(run * RUN, 0));
                    let (mut x, mut y) = (cells.0.get(), cells.1.get());
                    for k in 0..RUN {
                        (x[k], y[k]) = f(x[k], y[k]);
                    }
                    cells.0.set(x);
                    cells.1.set(y);
                }
                for i in whole * RUN..rows.len() {
                    let (x, y) = f(xs.at(i, 0).get(), ys.at(i, 0).get());
                    xs.at(i, 0).set(x);
                    ys.at(i, 0).set(y);
                }
            },
        );
    });
}

pub(super) fn rotg<T: Field>(item: &Item) {
    let [a, b, s] = [item.a::<T>(), item.b(), item.d()].map(|operand| operand.at(0, 0));
    let rotation = plane_rotation(a.get().widen(), b.get().widen(), T::IS_COMPLEX);
    a.set(T::narrow(rotation.r));
    s.set(T::narrow(rotation.sine));
    set_real(item, rotation.cosine);
    if !T::IS_COMPLEX {
        b.set(T::narrow(rotation.z.into()));
    }
}

pub(super) fn rotmg<T: Field>(item: &Item) {
    let cells = [item.a::<T>(), item.b(), item.c()].map(|operand| operand.at(0, 0));
    let [d1, d2, x1] = cells.map(|cell| cell.get().widen().re);
    let rotation = modified_rotation(d1, d2, x1, item.alpha());
    let results = [rotation.scales[0], rotation.scales[1], rotation.x1];
    cells.iter().zip(results).for_each(|(cell, value)| cell.set(T::narrow(value.into())));
    let set = |index, value: f64| item.d().at(index, 0).set(T::narrow(value.into()));
    set(0, rotation.flag);
    (0..4).filter(|&i| is_stored(rotation.flag, i)).for_each(|i| set(1 + i, rotation.h[i]));
}
