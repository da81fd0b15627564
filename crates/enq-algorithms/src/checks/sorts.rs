//! Sorts, against the standard library's stable sort.

use std::cmp::Ordering;
use std::fmt::Debug;

use enq_conformance::Target;
use enq_conformance::operators::{Checked, sized};
use enq_core::prelude::*;
use enq_kernel::prelude::*;
use fastrand::Rng;

use super::inputs::{Affine, draw, goes_far, holds, lengths, need_kernels, start};
use crate::{self as algorithms, KernelElement, Key, Order};

/// Keys, a direction, and the indices of the keys in that order.
struct Problem<K> {
    keys: Vec<K>,
    order: Order,
    ranked: Vec<usize>,
}

impl<K: Key> Problem<K> {
    fn new(rng: &mut Rng, keys: Vec<K>, compare: fn(&K, &K) -> Ordering) -> Self {
        let order = if rng.bool() { Order::Ascending } else { Order::Descending };
        let mut ranked: Vec<_> = (0..keys.len()).collect();
        let mut by =
            |compare: &dyn Fn(usize, usize) -> Ordering| ranked.sort_by(|&a, &b| compare(a, b));
        match order {
            Order::Ascending => by(&|a, b| compare(&keys[a], &keys[b])),
            Order::Descending => by(&|a, b| compare(&keys[b], &keys[a])),
        }
        Self { keys, order, ranked }
    }

    fn drawn(rng: &mut Rng, len: usize, compare: fn(&K, &K) -> Ordering) -> Self {
        let keys = draw(rng, len);
        Self::new(rng, keys, compare)
    }

    /// Fails unless `got` is `values` in the keys' order.
    fn has_moved<V: KernelElement + Debug>(
        &self,
        q: &Queue,
        what: &str,
        got: &Buffer<V>,
        values: &[V],
    ) -> Checked {
        let want: Vec<_> = self.ranked.iter().map(|&index| values[index]).collect();
        holds(q, &format!("{what} by {}, {:?}", std::any::type_name::<K>(), self.order), got, &want)
    }

    fn check_keys(&self, q: &Queue) -> Checked {
        let (mut keys, mut out) = (q.upload(&self.keys)?, q.zeros(self.keys.len())?);
        algorithms::sort(q, self.order, &keys, &mut out)?;
        self.has_moved(q, "the sort", &out, &self.keys)?;
        holds(q, "the sort's input", &keys, &self.keys)?;
        algorithms::sort_in_place(q, self.order, &mut keys)?;
        self.has_moved(q, "the sort in place", &keys, &self.keys)
    }

    fn check_pairs<V: KernelElement + Debug>(&self, q: &Queue, rng: &mut Rng) -> Checked {
        let (len, initial) = (self.keys.len(), draw::<V>(rng, self.keys.len()));
        let (mut keys, mut values) = (q.upload(&self.keys)?, q.upload(&initial)?);
        let (mut keys_out, mut values_out) = (q.zeros(len)?, q.zeros(len)?);
        algorithms::sort_pairs(q, self.order, &keys, &values, &mut keys_out, &mut values_out)?;
        algorithms::sort_pairs_in_place(q, self.order, &mut keys, &mut values)?;
        self.has_moved(q, "the keys of pairs", &keys_out, &self.keys)?;
        self.has_moved(q, "the values", &values_out, &initial)?;
        self.has_moved(q, "the keys of pairs in place", &keys, &self.keys)?;
        self.has_moved(q, "the values in place", &values, &initial)
    }
}

pub(super) fn keys(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    let special = [0.0, f32::NAN, f32::INFINITY, f32::from_bits(1), f32::from_bits(u32::MAX >> 1)];
    for len in lengths(target)? {
        let mut keys = draw::<f32>(&mut rng, len);
        keys.iter_mut().zip(special.iter().flat_map(|&x| [x, -x])).for_each(|(key, x)| *key = x);
        Problem::new(&mut rng, keys, f32::total_cmp).check_keys(&q)?;
    }
    // The extremes have the code that pads a tile.
    let extremes = (0..4099).map(|_| [i32::MIN, -1, 0, i32::MAX][rng.usize(..4)]).collect();
    Problem::new(&mut rng, extremes, i32::cmp).check_keys(&q)
}

#[device_fn]
fn term_of(x: Affine) -> u32 {
    x.term
}

pub(super) fn pairs(target: &Target) -> Checked {
    need_kernels(target)?;
    let (q, mut rng) = start(target)?;
    for len in lengths(target)? {
        // Even the longest has equal keys.
        let keys = draw::<u32>(&mut rng, len).iter().map(|key| key & 0xf1c3_870f).collect();
        let problem = Problem::new(&mut rng, keys, u32::cmp);
        let mut indices = q.zeros::<u32>(len)?;
        algorithms::argsort(&q, problem.order, &q.upload(&problem.keys)?, &mut indices)?;
        problem.has_moved(&q, "the argsort", &indices, &Vec::from_iter(0..len as u32))?;
        if len != sized(target, 70_001, 14_009) {
            problem.check_pairs::<u32>(&q, &mut rng)?;
        }
    }
    Problem::drawn(&mut rng, 4099, u32::cmp).check_pairs::<Affine>(&q, &mut rng)?;

    let (mut keys, mut nothing) = (q.upload(&[3_u32, 1, 2])?, q.zeros::<[u32; 0]>(3)?);
    algorithms::sort_pairs_in_place(&q, Order::Ascending, &mut keys, &mut nothing)?;
    holds(&q, "the keys of values that have no bytes", &keys, &[1, 2, 3])?;

    let values = draw::<Affine>(&mut rng, 257);
    let problem = Problem::new(&mut rng, values.iter().map(|x| x.term).collect(), u32::cmp);
    let mut out = q.zeros(values.len())?;
    algorithms::sort_by_key(&q, problem.order, term_of::function(), &q.upload(&values)?, &mut out)?;
    problem.has_moved(&q, "the sort of structs", &out, &values)
}

#[device_fn]
fn has_lower_term(a: Affine, b: Affine) -> bool {
    a.term % 100 < b.term % 100
}

pub(super) fn comparisons(target: &Target) -> Checked {
    need_kernels(target)?;
    let (q, mut rng) = start(target)?;
    let far: &[usize] = if goes_far()? { &[300_007] } else { &[] };
    for &len in [0, 1, 33, 521, 1031].iter().chain(far) {
        let mut values = draw::<Affine>(&mut rng, len);
        let mut out = q.zeros(len)?;
        algorithms::sort_by(&q, has_lower_term::function(), &q.upload(&values)?, &mut out)?;
        values.sort_by_key(|x| x.term % 100);
        holds(&q, "the sort by a comparison", &out, &values)?;
    }
    Ok(())
}

/// A key of one byte has one pass, which cannot work in place.
pub(super) fn other_widths(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    let far: &[usize] = if goes_far()? { &[1009, 1_200_007] } else { &[] };
    for &len in [4099].iter().chain(far) {
        Problem::drawn(&mut rng, len, i8::cmp).check_pairs::<u16>(&q, &mut rng)?;
        Problem::drawn(&mut rng, len, f64::total_cmp).check_pairs::<u64>(&q, &mut rng)?;
    }
    Problem::drawn(&mut rng, 1009, f16::total_cmp).check_keys(&q)
}
