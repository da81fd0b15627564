//! Memory-bound kernels. Each moves at least 384 MiB, several times the largest cache.

use std::rc::Rc;

use anyhow::Result;
use enq::prelude::*;

use super::{GROUP, baseline, pick, sample, unwritten};
use crate::contender::{Output, Runtime, on_array};
use crate::examples::{reduce, saxpy, scan, stencil};
use crate::harness::{Contender, Contest};
use crate::raw::{Stream, params};
use crate::rows::Bench;
use crate::{check, random};

const CALLS: u32 = 10;
const SAXPY_LEN: usize = 32 << 20;
const REDUCE_LEN: usize = 128 << 20;

/// `y ← A·x + y`, [`CALLS`] times.
pub(crate) struct Saxpy {
    pub(crate) x: Rc<[f32]>,
    pub(crate) y: Rc<[f32]>,
}

impl Saxpy {
    pub(crate) const A: f32 = 0.37;

    pub(crate) fn new(len: usize) -> Self {
        Self { x: random::f32s("x", len), y: random::f32s("y", len) }
    }

    /// enq against `baseline`, which does the same.
    pub(crate) fn contest(
        &self,
        q: &Queue,
        baseline: impl Contender<Output = Output<f32>> + 'static,
    ) -> Result<Contest> {
        Ok(Contest::new(CALLS, self.enq(q)?, baseline, self.check()))
    }

    fn enq(&self, q: &Queue) -> Result<impl Contender<Output = Output<f32>> + use<>> {
        let x = q.upload(&self.x)?;
        on_array(q, &self.y, move |q, y| Ok(q.launch(x.len(), saxpy::saxpy(Self::A, &x, y))?))
    }

    fn check(&self) -> impl Fn(&Output<f32>) -> Result<()> + use<> {
        let at = sample(self.x.len(), 1 << 16);
        let after = |&i: &usize| (0..CALLS).fold(self.y[i], |y, _| Self::A.mul_add(self.x[i], y));
        let want: Vec<_> = at.iter().map(after).collect();
        move |got| check::equal(&pick(&got.array, &at), &want)
    }
}

pub(crate) fn saxpy(bench: &Bench) -> Result<Contest> {
    let (problem, stream) = (Saxpy::new(SAXPY_LEN), bench.stream()?);
    let (kernel, x) = (baseline(&stream, "saxpy")?, stream.upload(&problem.x)?);
    let raw = on_array(&stream, &problem.y, move |_, y| {
        let n = SAXPY_LEN as u32 / 4;
        // SAFETY: these are its parameters, and both arrays have `n` vectors.
        unsafe { kernel.launch(n / GROUP, GROUP, params![n, Saxpy::A, x.ptr(), y.ptr()]) }
    })?;
    problem.contest(&bench.queue()?, raw)
}

pub(crate) fn saxpy_bandwidth(bench: &Bench) -> Result<Contest> {
    let problem = Saxpy::new(SAXPY_LEN);
    let enq = (problem.enq(&bench.queue()?)?, problem.check());
    against_copy(enq, &bench.stream()?, 3 * SAXPY_LEN)
}

pub(crate) fn reduce(bench: &Bench) -> Result<Contest> {
    let (values, stream) = (random::u32s("x", REDUCE_LEN), bench.stream()?);
    let (kernel, x) = (baseline(&stream, "reduce")?, stream.upload(&values)?);
    let raw = on_array(&stream, &Rc::from([0_u32]), move |_, total| {
        let n = REDUCE_LEN as u32 / 4;
        let groups = n.div_ceil(GROUP * reduce::LOADS as u32);
        // SAFETY: these are its parameters, and `x` has `n` vectors.
        unsafe { kernel.launch(groups, GROUP, params![n, x.ptr(), total.ptr()]) }
    })?;
    Ok(Contest::new(CALLS, enq_reduce(bench, &values)?, raw, check_total(&values)))
}

pub(crate) fn reduce_bandwidth(bench: &Bench) -> Result<Contest> {
    let values = random::u32s("x", REDUCE_LEN);
    against_copy((enq_reduce(bench, &values)?, check_total(&values)), &bench.stream()?, REDUCE_LEN)
}

fn enq_reduce(bench: &Bench, x: &[u32]) -> Result<impl Contender<Output = Output<u32>> + use<>> {
    let q = bench.queue()?;
    let x = q.upload(x)?;
    on_array(&q, &Rc::from([0]), move |q, total| reduce::add_up(q, &x, total))
}

fn check_total(x: &[u32]) -> impl Fn(&Output<u32>) -> Result<()> + use<> {
    let want = x.iter().fold(0_u32, |sum, &x| sum.wrapping_add(x)).wrapping_mul(CALLS);
    move |got| check::equal(&got.array, &[want])
}

/// The copy moves as many `words` as the kernel does: it reads half of them, and writes half.
pub(super) fn against_copy<C: Contender + 'static>(
    enq: (C, impl Fn(&C::Output) -> Result<()> + 'static),
    stream: &Stream,
    words: usize,
) -> Result<Contest> {
    let values = random::u32s("copied", words / 2);
    let from = stream.upload(&values)?;
    let copy =
        on_array(stream, &unwritten(words / 2, 0), move |stream, to| stream.copy(&from, to))?;
    let check = move |got: &Output<u32>| check::equal(&got.array, &values);
    Ok(Contest::unlike(CALLS, enq, (copy, check)))
}

pub(crate) fn stencil(bench: &Bench) -> Result<Contest> {
    const SIDE: usize = 8192;
    let (q, stream) = (bench.queue()?, bench.stream()?);
    let (grid, unwritten) = (random::f32s("grid", SIDE * SIDE), unwritten(SIDE * SIDE, f32::NAN));
    let old = q.upload(&grid)?;
    let enq = on_array(&q, &unwritten, move |q, new| stencil::step(q, SIDE, &old, new))?;

    let (kernel, old) = (baseline(&stream, "stencil")?, stream.upload(&grid)?);
    let raw = on_array(&stream, &unwritten, move |_, new| {
        let (width, height) = (SIDE as u32 / 4, SIDE as u32);
        let groups = [width / 64, height / 4];
        // SAFETY: these are its parameters and its group size, and both grids are that large.
        unsafe { kernel.launch_2d(groups, [64, 4], params![width, height, old.ptr(), new.ptr()]) }
    })?;
    let at = sample(grid.len(), 1 << 16);
    let want: Vec<_> = at.iter().map(|&i| stencil::point(&grid, SIDE, i)).collect();
    Ok(Contest::new(CALLS, enq, raw, move |got| check::equal(&pick(&got.array, &at), &want)))
}

/// A single-pass scan. Each call of either side first clears the work-groups' status words.
pub(crate) fn scan(bench: &Bench) -> Result<Contest> {
    const LEN: usize = 64 << 20;
    let (q, stream) = (bench.queue()?, bench.stream()?);
    let (values, unwritten) = (random::u32s("x", LEN), unwritten(LEN, 0));
    let x = q.upload(&values)?;
    let enq = on_array(&q, &unwritten, move |q, sums| scan::running_sums(q, &x, sums))?;

    let (kernel, x, tiles) =
        (baseline(&stream, "scan")?, stream.upload(&values)?, LEN / scan::TILE);
    let mut board = stream.allocate::<u64>(1 + tiles)?;
    let raw = on_array(&stream, &unwritten, move |stream, sums| {
        stream.clear(&mut board)?;
        // SAFETY: these are its parameters, and each array has that many tiles.
        unsafe { kernel.launch(tiles as u32, GROUP, params![x.ptr(), sums.ptr(), board.ptr()]) }
    })?;
    let want = scan::in_turn(&values);
    Ok(Contest::new(CALLS, enq, raw, move |got| check::equal(&got.array, &want)))
}
