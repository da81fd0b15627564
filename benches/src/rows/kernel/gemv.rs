//! A matrix of `f16` times a vector: the last layer of a step of GPT-2, whose 77 MB exceed the cache.

use anyhow::Result;
use enq::prelude::*;

use super::{GROUP, pick, sample, unwritten};
use crate::contender::{Runtime, on_array};
use crate::harness::Contest;
use crate::raw::{Kernel, params};
use crate::rows::Bench;
use crate::{check, random};

const SOURCE: &str = include_str!("gemv.cu");
const CALLS: u32 = 50;
const ROWS: usize = 50_257;
const COLUMNS: usize = 768;
/// The work-items that share a row.
const TEAM: usize = 32;

/// Its length is a constant here as in the baseline, so one test covers all the indices of a row.
type Row = [Vec8<f16>; COLUMNS / 8];

#[kernel(group_size = 256)]
fn gemv(g: Group, matrix: &[Row], x: &[Row], y: Cells<f16>) {
    let (row, lane) = (g.global_id(0) / TEAM, g.global_id(0) % TEAM);
    let mut sums = Vec8::splat(0.0_f32);
    if row < matrix.len() && !x.is_empty() {
        #[unroll]
        for k in 0..COLUMNS / 8 / TEAM {
            let column = TEAM * k + lane;
            sums = matrix[row][column].cast::<f32>().mul_add(x[0][column].cast::<f32>(), sums);
        }
    }
    let mut sum = sums.sum();
    #[unroll]
    for step in 0..5 {
        sum += g.shuffle_xor(sum, 16 >> step);
    }
    if lane == 0 && row < y.len() {
        y[row] = sum as f16;
    }
}

pub(crate) fn gemv_f16(bench: &Bench) -> Result<Contest> {
    let halves = |name, len| -> Vec<_> {
        random::f32s(name, len).iter().map(|value| f16::from_f32(*value)).collect()
    };
    let (matrix, x) = (halves("matrix", ROWS * COLUMNS), halves("x", COLUMNS));
    let (q, stream, unwritten) = (bench.queue()?, bench.stream()?, unwritten(ROWS, f16::NAN));
    let range = NdRange::covering(ROWS * TEAM, GROUP as usize);
    let (weights, input) = (q.upload(&matrix)?, q.upload(&x)?);
    let enq = on_array(&q, &unwritten, move |q, y| {
        Ok(q.nd_launch(range, gemv(&weights.cast()?, &input.cast()?, y))?)
    })?;

    let kernel = Kernel::compile_dependent(&stream, SOURCE, "gemv")?;
    let (weights, input) = (stream.upload(&matrix)?, stream.upload(&x)?);
    let raw = on_array(&stream, &unwritten, move |_, y| {
        let groups = ((ROWS * TEAM) as u32).div_ceil(GROUP);
        // SAFETY: these are its parameters, and the arrays have that many rows and its columns.
        unsafe {
            kernel.launch(groups, GROUP, params![ROWS as u32, weights.ptr(), input.ptr(), y.ptr()])
        }
    })?;

    let at = sample(ROWS, 1024);
    let product = |row: &usize| {
        let terms = matrix[row * COLUMNS..].iter().zip(&x);
        terms.map(|(a, b)| a.to_f64() * b.to_f64()).sum()
    };
    let want: Vec<_> = at.iter().map(product).collect();
    // The results are rounded to 11 bits.
    Ok(Contest::new(CALLS, enq, raw, move |got| check::close(&pick(&got.array, &at), &want, 1e-3)))
}
