//! The definitions, as plain sums over dense row-major arrays.

use std::f64::consts::TAU;

use num_complex::Complex64;

use crate::problem::Kind;

/// Every index of an array of this shape, in row-major order.
pub(super) fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        let mut index = vec![0; shape.len()];
        for (own, len) in index.iter_mut().zip(shape).rev() {
            (*own, rest) = (rest % len, rest / len);
        }
        index
    })
}

fn place(shape: &[usize], index: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |place, (own, len)| place * len + own)
}

/// `shape` with the last of `axes` halved.
pub(super) fn halved(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    let own = |(axis, &len)| if Some(&axis) == axes.last() { len / 2 + 1 } else { len };
    shape.iter().enumerate().map(own).collect()
}

/// The transform with no scale, for the transform's own `shape`. The result of a real inverse has an
/// imaginary part if no real signal has that spectrum.
pub(super) fn transform(
    kind: Kind,
    shape: &[usize],
    axes: &[usize],
    x: &[Complex64],
) -> Vec<Complex64> {
    let half = halved(shape, axes);
    let mut values = x.to_vec();
    if kind == Kind::RealInverse {
        let extended = |mut index: Vec<usize>| {
            if index.iter().zip(&half).all(|(own, len)| own < len) {
                return x[place(&half, &index)];
            }
            axes.iter().for_each(|&axis| index[axis] = (shape[axis] - index[axis]) % shape[axis]);
            x[place(&half, &index)].conj()
        };
        values = indices(shape).map(extended).collect();
    }
    for &axis in axes {
        let (len, step) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let turn = if kind.is_forward() { -TAU } else { TAU } / len as f64;
        let roots = Vec::from_iter((0..len).map(|k| Complex64::cis(turn * k as f64)));
        let sum = |at: usize| {
            let k = at / step % len;
            (0..len).map(|j| values[at - k * step + j * step] * roots[j * k % len]).sum()
        };
        values = (0..values.len()).map(sum).collect();
    }
    match kind {
        Kind::RealForward => indices(&half).map(|index| values[place(shape, &index)]).collect(),
        _ => values,
    }
}
