//! Scaling a system by powers of two, which changes no digit of it.
//!
//! A matrix can look singular only because of the units of its equations and unknowns. No one
//! scaling cures every such matrix, so a few are tried in turn.

use anyhow::Result;

use super::method::Method;
use super::stored::Stored;
use super::system::System;
use enq_programs::dense::{Dense, Value};

/// The powers of two that scale the rows (at index 0) and the columns (at index 1).
type Exponents = [Vec<i32>; 2];

/// How a system is changed before it is solved.
pub(super) struct Balance {
    exponents: Exponents,
    /// The permutations of the rows and of the columns: the original index at each new position.
    order: [Vec<usize>; 2],
    /// The exponent of the size of each row of a tall matrix, or each column of a wide one, in their
    /// new order. Scaling those would change the solution, so they are only sorted, largest first.
    pub(super) weights: Option<Vec<i32>>,
}

impl Balance {
    /// The scalings that are worth trying for `method`. A scaling is left out if it is close to an
    /// earlier one, or to the identity. Each is computed only when the iterator reaches it.
    pub(super) fn candidates<T: Value>(
        a: &Stored<T>,
        method: Method,
    ) -> impl Iterator<Item = Self> {
        let (rows, cols) = a.shape();
        let none = move || [vec![0; rows], vec![0; cols]];
        let mut tried = vec![none()];
        let (is_square, short) = (rows == cols, usize::from(rows > cols));
        let exponents = move |attempt| match (method, attempt) {
            (Method::Cholesky, 0) => {
                let halves =
                    Vec::from_iter(a.diagonal().map(|it| exponent(it).map_or(0, |it| -it / 2)));
                Some([halves.clone(), halves])
            }
            (Method::Cholesky, _) => None,
            (_, 0) => (!is_square).then(|| by_largest(a, none(), &[short])),
            (_, 1) => Some(by_largest(a, none(), &[0, 1])),
            (_, 2) => Some(by_largest(a, none(), &[1, 0])),
            _ => Some(by_largest(a, by_geometric_means(a), &[0, 1])),
        };
        (0..4).filter_map(exponents).filter_map(move |exponents| {
            let is_new = tried.iter().all(|earlier| distance(earlier, &exponents) > 2);
            tried.push(exponents.clone());
            is_new.then(|| Self::new(exponents, (!is_square).then_some(1 - short)))
        })
    }

    /// `long` is the longer dimension of a rectangular matrix (0 for rows, 1 for columns), which is
    /// sorted and not scaled.
    fn new(mut exponents: Exponents, long: Option<usize>) -> Self {
        let mut order = exponents.each_ref().map(|side| Vec::from_iter(0..side.len()));
        let weights = long.map(|long| {
            let factors = &mut exponents[long];
            order[long].sort_by_key(|&index| factors[index]);
            let least = factors[order[long][0]];
            let weights = order[long].iter().map(|&index| least - factors[index]).collect();
            factors.fill(least);
            weights
        });
        Self { exponents, order, weights }
    }

    pub(super) fn apply<T: Value>(&self, System { a, b }: &System<T>) -> Result<System<T>> {
        let ([of_row, of_col], rows) = (&self.exponents, &self.order[0]);
        let [to_row, to_col] = self.order.each_ref().map(|order| {
            let mut positions = vec![0; order.len()];
            order.iter().enumerate().for_each(|(position, &index)| positions[index] = position);
            positions
        });
        Ok(System {
            a: a.map(|i, j, value| (to_row[i], to_col[j], scaled(value, of_row[i] + of_col[j])))?,
            b: Dense::from_fn(b.rows(), b.cols(), |i, j| scaled(b[(rows[i], j)], of_row[rows[i]]))?,
        })
    }

    /// The solution of the original system, from that of the changed one.
    pub(super) fn undo<T: Value>(&self, x: &Dense<T>) -> Result<Dense<T>> {
        let mut original = Dense::zeros(x.rows(), x.cols())?;
        for side in 0..x.cols() {
            for (&value, &col) in x.column(side).iter().zip(&self.order[1]) {
                original[(col, side)] = scaled(value, self.exponents[1][col]);
            }
        }
        Ok(original)
    }
}

/// `value·2^exponent`, where the factor alone may be out of range.
pub(super) fn scaled<T: Value>(mut value: T, mut exponent: i32) -> T {
    while exponent != 0 {
        let step = exponent.clamp(-1000, 1000);
        let factor = f64::from_bits(((1023 + step) as u64) << 52);
        (value, exponent) = (T::new(value.re() * factor, value.im() * factor), exponent - step);
    }
    value
}

/// The logarithm to base 2 of the larger of the real and imaginary parts, or `None` for zero.
fn logarithm<T: Value>(value: T) -> Option<f64> {
    (!value.is_zero()).then(|| value.re().abs().max(value.im().abs()).log2())
}

fn exponent<T: Value>(value: T) -> Option<i32> {
    logarithm(value).map(|logarithm| logarithm.floor() as i32)
}

/// Gives `take` the row, the column and the logarithm of each element that is not zero.
fn for_each_logarithm<T: Value>(a: &Stored<T>, mut take: impl FnMut([usize; 2], f64)) {
    a.for_each(|i, j, value| logarithm(value).into_iter().for_each(|found| take([i, j], found)));
}

/// How much two scalings differ: the largest change, in bits, of the ratio of any two elements.
fn distance(first: &Exponents, second: &Exponents) -> i32 {
    let spread = |side: usize| {
        let differences = first[side].iter().zip(&second[side]).map(|(a, b)| a - b);
        differences.clone().max().unwrap_or(0) - differences.min().unwrap_or(0)
    };
    spread(0) + spread(1)
}

/// Equilibrates the matrix, starting from `exponents`. For each of `sides` in turn (0 for rows, 1
/// for columns), it scales the largest element of each row or column to about 1.
fn by_largest<T: Value>(a: &Stored<T>, mut exponents: Exponents, sides: &[usize]) -> Exponents {
    for &side in sides {
        let mut largest = vec![None; exponents[side].len()];
        for_each_logarithm(a, |place, logarithm| {
            let size = logarithm.floor() as i32 + exponents[1 - side][place[1 - side]];
            largest[place[side]] = largest[place[side]].max(Some(size));
        });
        // A row or column of zeros gets the largest factor, so that it is sorted last.
        let least = largest.iter().flatten().min().copied().unwrap_or(0);
        exponents[side] = largest.into_iter().map(|size| -size.unwrap_or(least)).collect();
    }
    exponents
}

/// Curtis and Reid's scaling, which brings the logarithms of the elements as near to 0 as it can, in
/// the sense of least squares. Its result does not depend on how the matrix was scaled before.
fn by_geometric_means<T: Value>(a: &Stored<T>) -> Exponents {
    // The unknowns are the exponents of the rows, and then those of the columns.
    let (rows, len) = (a.shape().0, a.shape().0 + a.shape().1);
    let (mut counts, mut residual) = (vec![0.0_f64; len], vec![0.0; len]);
    let mut pattern = vec![Vec::new(); len - rows];
    for_each_logarithm(a, |[i, j], logarithm| {
        pattern[j].push(i as u32);
        for unknown in [i, rows + j] {
            counts[unknown] += 1.0;
            residual[unknown] -= logarithm;
        }
    });
    // Conjugate gradients on the normal equations, whose diagonal is `counts`.
    let (mut found, mut direction, mut before) = (vec![0.0; len], vec![0.0; len], 1.0);
    // A large matrix gets as many as take a few seconds, which leaves only smooth errors.
    let work = len + pattern.iter().map(Vec::len).sum::<usize>();
    for _ in 0..len.min((500_000_000 / work).max(100)) {
        let mean = |k: usize| residual[k] / counts[k].max(1.0);
        let size: f64 = (0..len).map(|k| residual[k] * mean(k)).sum();
        if size < 1e-10 {
            break;
        }
        (0..len).for_each(|k| direction[k] = mean(k) + size / before * direction[k]);
        let mut image = vec![0.0; len];
        for (j, column) in (rows..).zip(&pattern) {
            for &i in column {
                let sum = direction[i as usize] + direction[j];
                image[i as usize] += sum;
                image[j] += sum;
            }
        }
        let step = size / (0..len).map(|k| direction[k] * image[k]).sum::<f64>();
        for k in 0..len {
            found[k] += step * direction[k];
            residual[k] -= step * image[k];
        }
        before = size;
    }
    let rounded = |part: &[f64]| part.iter().map(|it| it.round().clamp(-1e6, 1e6) as i32).collect();
    [rounded(&found[..rows]), rounded(&found[rows..])]
}
