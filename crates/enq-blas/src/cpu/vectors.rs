//! Level 1, but for rotations and copies.

use std::ops::Range;

use enq_core::bytemuck::cast_slice;
use enq_faer::Vector;
use enq_kit::ElementType;

use super::combine::{copy_times, zip};
use super::matrix::{Field, Item, Matrix};
use super::pool::Parts;
use super::rotations::update_pairs;
use super::simd::vectorized;
use crate::Scalar;
use crate::problem::Operation;

/// The elements that a reduction takes at once. The norms add up such blocks in `f64`.
const BLOCK: usize = 1024;
/// The accumulators of a reduction, so that no operation waits for the one before.
const LANES: usize = 32;

pub(super) fn axpy<T: Field>(item: &Item) {
    let alpha = item.alpha::<T>();
    if alpha == T::ONE {
        zip(item.c::<T>(), [item.a(), item.c()], |x, y| y + x);
    } else if alpha != T::ZERO {
        zip(item.c(), [item.a(), item.c()], |x, y| y + alpha * x);
    }
}

pub(super) fn scal<T: Field>(item: &Item) {
    let (x, alpha) = (item.c::<T>(), item.alpha::<T>());
    match item.real_alpha().filter(|_| T::IS_COMPLEX) {
        _ if alpha == T::ONE => {}
        Some(alpha) => zip(x, [x, x], |x, _| x.scaled(alpha)),
        None => copy_times(alpha, x, x),
    }
}

pub(super) fn swap<T: Field>(item: &Item) {
    update_pairs::<T>(item, |x, y| (y, x));
}

pub(super) fn dot<T: Field>(item: &Item) {
    let (x, y) = (item.a::<T>(), item.b::<T>());
    let sums = in_parts(x, 2, &|rows| {
        let [mut room_x, mut room_y] = [Vec::new(), Vec::new()];
        // faer has vector code only for neighbouring elements.
        blocks(rows).fold(T::ZERO, |sum, rows| {
            let pair = [block(x, rows.clone(), &mut room_x), block(y, rows, &mut room_y)];
            let [own_x, own_y] = pair.map(|values| Vector {
                ptr: values.as_ptr().cast_mut(),
                len: values.len(),
                stride: 1,
            });
            // SAFETY: they are as long, and are only read.
            sum + unsafe { T::dot(x.conj, own_x, own_y) }
        })
    });
    item.c().at(0, 0).set(sums.reduce(|sum, next| sum + next).unwrap_or(T::ZERO));
}

/// `T` is always `f32`.
pub(super) fn wide_dot<T: Field>(item: &Item) {
    let (x, y) = (item.a::<f32>(), item.b::<f32>());
    let sums = in_parts(x, 2, &|rows| {
        let (mut rooms, mut sums) = ([Vec::new(), Vec::new()], [0.0; LANES / 2]);
        for rows in blocks(rows) {
            let [room_x, room_y] = &mut rooms;
            let (x, y) = (block(x, rows.clone(), room_x), block(y, rows, room_y));
            vectorized(
                #[inline(always)]
                || {
                    for (x, y) in x.chunks(sums.len()).zip(y.chunks(sums.len())) {
                        for (sum, (&x, &y)) in sums.iter_mut().zip(x.iter().zip(y)) {
                            *sum += f64::from(x) * f64::from(y);
                        }
                    }
                },
            );
        }
        sums.iter().sum::<f64>()
    });
    set_real(item, sums.sum::<f64>() + item.real_alpha().unwrap_or(0.0));
}

pub(super) fn nrm2<T: Field>(item: &Item) {
    let squares = sum_of_parts(item.a::<T>(), |part| part * part);
    // Above this, the squares that have underflowed do not count.
    let least = if size_of::<T::Part>() == 4 { 1e-24 } else { 1e-270 };
    if squares.is_finite() && squares > least {
        return set_real(item, squares.sqrt());
    }
    // SAFETY: it is the item's input.
    set_real(item, unsafe { T::nrm2(item.a().raw_vector()) }.into());
}

pub(super) fn asum<T: Field>(item: &Item) {
    set_real(item, sum_of_parts(item.a::<T>(), T::Part::magnitude));
}

/// `iamax` and `iamin`. They find the first block with the best rank, and then search that.
pub(super) fn extreme<T: Field>(item: &Item) {
    let (x, is_max) = (item.a::<T>(), item.operation() == Operation::Iamax);
    let rank = |order: Option<u64>| {
        order.map_or(u64::MAX, |order| if is_max { order } else { u64::MAX - 1 - order })
    };
    let rank_of = |x: &T| rank(magnitude_order(*x));
    let bests = in_parts(x, 1, &|rows| {
        let mut room = Vec::new();
        first_best(blocks(rows).map(|rows| {
            let values = block(x, rows.clone(), &mut room);
            let best = match finite_extreme(values, is_max) {
                Some(size) => rank(Some(size.to_bits())),
                None => values.iter().map(rank_of).max().unwrap_or(0),
            };
            (best, rows)
        }))
    });
    let index = first_best(bests.flatten()).and_then(|(best, rows)| {
        let (first, mut room) = (rows.start, Vec::new());
        block(x, rows, &mut room).iter().position(|x| rank_of(x) == best).map(|index| first + index)
    });
    item.c::<u64>().at(0, 0).set(index.unwrap_or(0) as u64);
}

fn first_best<V>(ranked: impl Iterator<Item = (u64, V)>) -> Option<(u64, V)> {
    ranked.reduce(|best, next| if next.0 > best.0 { next } else { best })
}

/// The greatest or the least magnitude, if all are finite.
fn finite_extreme<T: Field>(values: &[T], is_max: bool) -> Option<f64> {
    let zero = <T::Part as Scalar>::ZERO;
    let sign = T::Part::narrow(if is_max { 1.0 } else { -1.0 }.into());
    // Zero times an infinity is NaN.
    let (mut bests, mut zeros) =
        ([values.first()?.magnitude() * sign; LANES / 2], [zero; LANES / 2]);
    let (whole, rest) = values.as_chunks::<{ LANES / 2 }>();
    vectorized(
        #[inline(always)]
        || {
            let (mut own_bests, mut own_zeros) = (bests, zeros);
            for values in whole {
                for lane in 0..values.len() {
                    let key = values[lane].magnitude() * sign;
                    own_bests[lane] = if key > own_bests[lane] { key } else { own_bests[lane] };
                    own_zeros[lane] = own_zeros[lane] + key * zero;
                }
            }
            (bests, zeros) = (own_bests, own_zeros);
        },
    );
    let keys = bests.into_iter().chain(rest.iter().map(|value| value.magnitude() * sign));
    let (best, sum) = keys.fold((bests[0], zero), |(best, sum), key| {
        (if key > best { key } else { best }, sum + key * zero)
    });
    (sum == zero && zeros.iter().all(|&sum| sum == zero)).then(|| best.widen().re.abs())
}

/// A number that grows with `|re x| + |im x|`, or `None` for NaN. The sum is rounded to `T`, so that
/// ties are those of the GPUs, but it does not overflow.
#[inline(always)]
fn magnitude_order<T: Field>(x: T) -> Option<u64> {
    let size = |x: T| x.magnitude().widen().re;
    match size(x) {
        // Adding to the bits of the exponent doubles the half again.
        f64::INFINITY => Some(size(x.scaled(0.5)).to_bits() + (1 << 52)),
        size => (!size.is_nan()).then_some(size.to_bits()),
    }
}

/// Writes a result `c` of a real type.
pub(super) fn set_real(item: &Item, value: f64) {
    match item.types()[2] {
        ElementType::F32 => item.c().at(0, 0).set(value as f32),
        _ => item.c().at(0, 0).set(value),
    }
}

/// The sum of `term` over the real and imaginary parts.
fn sum_of_parts<T: Field>(x: Matrix<'_, T>, term: impl Fn(T::Part) -> T::Part + Sync) -> f64 {
    let of_block = |values: &[T::Part]| {
        let (whole, rest) = values.as_chunks::<LANES>();
        let sum = vectorized(
            #[inline(always)]
            || {
                let mut sums = [<T::Part as Scalar>::ZERO; LANES];
                for values in whole {
                    for lane in 0..LANES {
                        sums[lane] = sums[lane] + term(values[lane]);
                    }
                }
                sums
            },
        );
        let quarter = |lane: usize| (sum[lane] + sum[lane + 8]) + (sum[lane + 16] + sum[lane + 24]);
        (0..8)
            .map(quarter)
            .chain(rest.iter().map(|&part| term(part)))
            .fold(0.0, |sum, term| sum + term.widen().re)
    };
    let sums = in_parts(x, 1, &|rows| {
        let mut room = Vec::new();
        blocks(rows).fold(0.0, |sum, rows| sum + of_block(cast_slice(block(x, rows, &mut room))))
    });
    sums.fold(0.0, |sum, next| sum + next)
}

/// The results of `work` for consecutive shares of the rows of so many `vectors` like `x`.
fn in_parts<T: Field, R: Send>(
    x: Matrix<'_, T>,
    vectors: usize,
    work: &(dyn Fn(Range<usize>) -> R + Sync),
) -> impl Iterator<Item = R> + use<T, R> {
    let parts = Parts::new(x.traffic().saturating_mul(vectors), x.rows);
    parts.map(&|part| work(parts.range(part, x.rows))).into_iter()
}

fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |first| first..rows.end.min(first + BLOCK))
}

/// Some stored elements of a vector. If they are not neighbours, they are copied into `room`.
fn block<'a, T: Field>(x: Matrix<'a, T>, rows: Range<usize>, room: &'a mut Vec<T>) -> &'a [T] {
    if let Some((_, values)) = x.line(0) {
        return &values[rows];
    }
    let (len, part) = (rows.len(), x.rows_in(rows).strided());
    room.clear();
    // SAFETY: these are the part's rows.
    room.extend((0..len).map(|i| unsafe { part.at(i, 0) }.get()));
    room
}
