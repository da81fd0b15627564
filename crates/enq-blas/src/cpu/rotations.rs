//! Plane rotations.

use super::matrix::{Field, Item};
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
    let (xs, ys) = (item.c::<T>(), item.d::<T>());
    for i in 0..xs.rows {
        let (x, y) = (xs.get(i, 0), ys.get(i, 0));
        xs.at(i, 0).set(x.scaled(h11) + y.scaled(h12));
        ys.at(i, 0).set(x.scaled(h21) + y.scaled(h22));
    }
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
