//! Running sums, and scans with a program's own operations.

use enq_conformance::Target;
use enq_conformance::operators::Checked;
use enq_core::prelude::*;
use enq_kernel::prelude::*;

use super::inputs::{Affine, UNCHANGED, compose, draw, goes_far, holds, lengths, start};
use crate as algorithms;

/// The exclusive scan, followed by the total.
fn in_turn<T: Copy>(values: &[T], identity: T, combine: impl Fn(T, T) -> T) -> Vec<T> {
    let mut totals = vec![identity];
    values.iter().for_each(|&value| totals.push(combine(totals[totals.len() - 1], value)));
    totals
}

pub(super) fn sums(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    // These have more than 32 tiles, and more than 32².
    for len in [lengths(target)?, vec![if goes_far()? { 24_000_001 } else { 150_001 }]].concat() {
        let values = draw::<u32>(&mut rng, len);
        let want = in_turn(&values, 0, u32::wrapping_add);
        // The output starts at an odd address, between two guards.
        let (mut x, mut out) = (q.upload(&values)?, q.filled(len + 2, 7)?);
        algorithms::inclusive_sum(&q, &x, &mut out.slice_mut(1..=len)?)?;
        holds(&q, "the inclusive sum", &out, &[&[7], &want[1..], &[7]].concat())?;
        if len < 100_000 {
            algorithms::exclusive_scan_in_place::<Sum, _>(&q, &mut x)?;
            holds(&q, "the exclusive sum in place", &x, &want[..len])?;
        }
    }
    // In `f16` itself, a sum of ones would stop at 2,048.
    let (ones, mut out) = (q.filled(9001, f16::ONE)?, q.zeros(9001)?);
    algorithms::exclusive_sum(&q, &ones, &mut out)?;
    let want: Vec<_> = (0..9001).map(|i| f16::from_f32(i as f32)).collect();
    holds(&q, "the running sum of f16", &out, &want)
}

/// Keeps the later value, unless it starts with 0. It is too large to go through local memory.
#[reduction(identity = [0; 17])]
fn latest(a: [u64; 17], b: [u64; 17]) -> [u64; 17] {
    if b[0] == 0 { a } else { b }
}

pub(super) fn own_operations(target: &Target) -> Checked {
    let (q, mut rng) = start(target)?;
    for len in lengths(target)? {
        // Odd factors never multiply to zero, so every term matters to the end.
        let odd = |it: Affine| Affine { factor: it.factor | 1, ..it };
        let values: Vec<_> = draw(&mut rng, len).into_iter().map(odd).collect();
        let want = in_turn(&values, UNCHANGED, compose);
        let (mut x, mut out) = (q.upload(&values)?, q.zeros(len)?);
        algorithms::exclusive_scan::<compose, _>(&q, &x, &mut out)?;
        holds(&q, "the exclusive scan", &out, &want[..len])?;
        algorithms::inclusive_scan_in_place::<compose, _>(&q, &mut x)?;
        holds(&q, "the inclusive scan in place", &x, &want[1..])?;
    }
    let rare = |i: u64| if i % 1500 == 3 { [i; 17] } else { [0; 17] };
    let values: Vec<_> = (0..8461).map(rare).collect();
    let mut out = q.zeros(values.len())?;
    algorithms::inclusive_scan::<latest, _>(&q, &q.upload(&values)?, &mut out)?;
    holds(&q, "the scan of large elements", &out, &in_turn(&values, [0; 17], latest)[1..])
}
