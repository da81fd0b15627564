//! Chains of elementwise kernels, `y ← factor·y + x`. Integers wrap, so the check is exact.

use std::rc::Rc;

use anyhow::Result;
use enq::prelude::*;

use super::{GRAPH, SOURCE};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::Contest;
use crate::raw::{Kernel, Replay, params};
use crate::rows::{Bench, Row, micros_each};
use crate::{check, random};

#[derive(Clone, Copy)]
struct Chain {
    len: usize,
    kernels: u32,
    /// The batches of a round.
    batches: u32,
}

pub(super) fn rows() -> Vec<Row> {
    let row = |name, chain: Chain| {
        let unit = micros_each("us/command", chain.kernels);
        Row::cuda(name, unit, GRAPH, move |bench| contest(bench, chain))
    };
    vec![
        row("fuse/chain-200", Chain { len: 1024, kernels: 200, batches: 20 }),
        row("fuse/chain-8-large", Chain { len: 1 << 26, kernels: 8, batches: 8 }),
    ]
}

#[kernel]
fn scale_and_add(factor: u32, x: &u32, y: &mut u32) {
    *y = factor * *y + *x;
}

/// The factor of a round's launch. It is odd, so no launch loses what came before it.
fn factor(launch: u32) -> u32 {
    launch.wrapping_mul(0x9E37_79B9) | 1
}

/// enq's factors change with each batch. The graph keeps those of its first, and so is not patched.
fn contest(bench: &Bench, chain: Chain) -> Result<Contest> {
    let Chain { len, kernels, batches } = chain;
    let (x, start) = (random::u32s("x", len), random::u32s("y", len));

    let (q, mut numbers) = (bench.queue()?, (0..kernels * batches).cycle());
    let on_queue = q.upload(&x)?;
    let enq = on_array(&q, &start, move |q, y| {
        let mut factors = numbers.by_ref().take(kernels as usize).map(factor);
        Ok(q.batch(|q| {
            Ok(factors.try_for_each(|f| q.launch(len, scale_and_add(f, &on_queue, y)))?)
        })?)
    })?;

    let (stream, mut graph) = (bench.stream()?, Replay::Uncaptured);
    let kernel = Kernel::compile_dependent(&stream, SOURCE, "scale_and_add")?;
    let (on_stream, vectors) = (stream.upload(&x)?, len as u32 / 4);
    let raw = on_array(&stream, &start, move |stream, y| {
        let (x, y) = (on_stream.ptr(), y.ptr());
        // SAFETY: these are the kernel's parameters, and both arrays have that many vectors.
        let launch =
            |f: u32| unsafe { kernel.launch(vectors / 256, 256, params![f, x, y, vectors]) };
        graph.run(stream, || (0..kernels).map(factor).try_for_each(launch))
    })?;

    let launches = 0..kernels * batches;
    let changing = judge(&x, &start, launches.clone().map(factor));
    let fixed = judge(&x, &start, launches.map(move |launch| factor(launch % kernels)));
    Ok(Contest::unlike(batches, (enq, changing), (raw, fixed)))
}

fn judge<F: Iterator<Item = u32>>(
    x: &Rc<[u32]>,
    start: &Rc<[u32]>,
    factors: F,
) -> impl Fn(&Output<u32>) -> Result<()> + use<F> {
    // The whole chain is `y ← a·y + b·x`.
    let compose =
        |(a, b): (u32, u32), f: u32| (f.wrapping_mul(a), f.wrapping_mul(b).wrapping_add(1));
    let (a, b) = factors.fold((1, 0), compose);
    let end = |(x, y): (&u32, &u32)| a.wrapping_mul(*y).wrapping_add(b.wrapping_mul(*x));
    let want: Vec<_> = x.iter().zip(start.iter()).map(end).collect();
    move |got| check::equal(&got.array, &want)
}
