//! Histograms of integers and of floats.

use enq_conformance::Target;
use enq_conformance::operators::Checked;
use enq_core::prelude::*;
use enq_kernel::prelude::*;
use fastrand::Rng;

use super::inputs::{draw, holds, lengths, need_kernels, start};
use crate::{self as algorithms, Key};

fn counted(bins: usize, found: impl Iterator<Item = Option<usize>>) -> Vec<u32> {
    let mut counts = vec![0; bins];
    found.flatten().filter(|&bin| bin < bins).for_each(|bin| counts[bin] += 1);
    counts
}

/// Half of the values lie just beside an edge. The input starts at an odd address.
fn even<T>(q: &Queue, rng: &mut Rng, len: usize, [low, high]: [T; 2], bins: usize) -> Checked
where
    T: Key + Into<i128> + TryFrom<i128>,
{
    let (first, width) = (low.into(), high.into() - low.into() + 1);
    let mut values = draw::<T>(rng, len + 1);
    for value in values.iter_mut().step_by(2) {
        let edge = first + rng.i128(0..=bins as i128) * width / bins as i128;
        *value = T::try_from(edge + rng.i128(-1..=1)).unwrap_or(low);
    }
    let mut counts = q.filled(bins, 7)?;
    algorithms::histogram(q, &q.upload(&values)?.slice(1..)?, low..=high, &mut counts)?;
    let bin = |&x: &T| usize::try_from(((x.into() - first) * bins as i128).div_euclid(width)).ok();
    let what = format!("the histogram of {len} in {low:?}..={high:?}");
    holds(q, &what, &counts, &counted(bins, values[1..].iter().map(bin)))
}

#[device_fn]
fn difference(x: [i16; 2]) -> i16 {
    x[0] % 90 - x[1] % 9
}

pub(super) fn integers(target: &Target) -> Checked {
    need_kernels(target)?;
    let (q, mut rng) = start(target)?;
    for len in lengths(target)? {
        // The last has more bins than local memory holds.
        for bins in [1, 256, rng.usize(2..3000), 70_001] {
            let mut ends = [rng.i16(..), rng.i16(..)];
            ends.sort_unstable();
            even(&q, &mut rng, len.min(if bins == 256 { len } else { 20_000 }), ends, bins)?;
        }
    }
    for ends in [[i64::MIN, i64::MAX], [-5, 3], [rng.i64(..0), rng.i64(0..)], [9, 9]] {
        even(&q, &mut rng, 1009, ends, 37)?;
    }
    even(&q, &mut rng, 20_011, [-100_i8, 127], 7)?;
    let (values, mut counts) = (draw::<[i16; 2]>(&mut rng, 9001), q.filled(50, 7)?);
    algorithms::histogram_by(&q, difference::function(), &q.upload(&values)?, &mut counts)?;
    let found = values.iter().map(|x| usize::try_from(x[0] % 90 - x[1] % 9).ok());
    holds(&q, "the histogram by a function", &counts, &counted(50, found))
}

pub(super) fn floats(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    // These values and edges are exact, so no rounding decides a bin.
    let mut values: Vec<_> = (0..9001).map(|_| rng.i32(-80..=80) as f32 / 16.0).collect();
    values.extend([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, 4.0, -4.0]);
    let (x, mut counts) = (q.upload(&values)?, q.filled(32, 7)?);
    let between = |edges: &[f32], is_closed: bool| {
        let bin = |x: f32| match edges.windows(2).position(|it| it[0] <= x && x < it[1]) {
            None if is_closed && x == edges[32] => Some(31),
            found => found,
        };
        counted(32, values.iter().map(|&x| bin(x)))
    };
    let mut edges: Vec<_> = (-16..=16).map(|i| i as f32 / 4.0).collect();
    algorithms::histogram(&q, &x, -4.0..4.0, &mut counts)?;
    holds(&q, "the half-open histogram", &counts, &between(&edges, false))?;
    algorithms::histogram(&q, &x, -4.0..=4.0, &mut counts)?;
    holds(&q, "the closed histogram", &counts, &between(&edges, true))?;
    edges.iter_mut().for_each(|edge| *edge = (*edge * edge.abs()).round() / 4.0);
    algorithms::histogram_edges(&q, &x, &q.upload(&edges)?, &mut counts)?;
    holds(&q, "the histogram with uneven edges", &counts, &between(&edges, true))
}
