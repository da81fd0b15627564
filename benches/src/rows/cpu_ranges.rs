//! A sum and ranges of several axes on the CPU, beside rayon loops over flat arrays.

use anyhow::Result;
use enq::Layout;
use enq_programs::bench::MICROS;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::cpu::{Update, by_hand};
use super::kernel::ranges::{FACTOR, Shape, check_map, check_sum, scaling, summing, terms};
use super::kernel::unwritten;
use super::{Bench, Row, SIMD};
use crate::contender::{Host, Runtime, on_array};
use crate::harness::Contest;
use crate::random;

const CALLS: u32 = 10;

#[rustfmt::skip]
pub(super) fn rows() -> Vec<Row> {
    vec![
        Row::new("cpu/reduction", MICROS, SIMD, |bench| reduction(bench, super::cpu::LEN)),
        Row::new("cpu/row-major", MICROS, SIMD, |bench| scale(bench, Shape([4096, 2048, 1], Layout::RowMajor))),
        Row::new("cpu/narrow", MICROS, SIMD, |bench| scale(bench, Shape([3, 3, 1 << 20], Layout::ColMajor))),
    ]
}

fn reduction(bench: &Bench, len: usize) -> Result<Contest> {
    let values = terms(len);
    let (arch, x) = (Arch::new(), Host.upload(&values)?);
    let by_hand = on_array(&Host, &unwritten(1, f32::NAN), move |_, total| {
        let sums = x.par_chunks(16_384).map(|x| f64::from(arch.dispatch(Terms(x))));
        total[0] = sums.sum::<f64>() as f32;
        Ok(())
    })?;
    Ok(Contest::new(CALLS, summing(&bench.cpu_queue()?, &values)?, by_hand, check_sum(&values)))
}

/// A multiple of four vectors, which are summed in four chains.
struct Terms<'a>(&'a [f32]);

impl WithSimd for Terms<'_> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, s: S) -> f32 {
        let mut sums = [s.splat_f32s(0.0); 4];
        for terms in S::as_simd_f32s(self.0).0.as_chunks::<4>().0 {
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum = s.add_f32s(*sum, *term);
            }
        }
        s.reduce_sum_f32s(s.add_f32s(s.add_f32s(sums[0], sums[1]), s.add_f32s(sums[2], sums[3])))
    }
}

#[derive(Clone, Copy)]
struct Scale;

impl Update for Scale {
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, x: S::f32s, _: S::f32s) -> S::f32s {
        simd.mul_f32s(simd.splat_f32s(FACTOR), x)
    }
}

fn scale(bench: &Bench, shape: Shape) -> Result<Contest> {
    let x = random::f32s("x", shape.count());
    let flat = by_hand(Scale, &x, &unwritten(x.len(), f32::NAN))?;
    Ok(Contest::new(
        CALLS,
        scaling(&bench.cpu_queue()?, shape, &x)?,
        flat,
        check_map(&x, |x| FACTOR * x),
    ))
}
