//! Chains of small kernels. Each is a step of a random number generator, so a launch that is lost or
//! repeated changes the result.

use std::rc::Rc;

use anyhow::Result;
use enq::prelude::*;

use super::{COMMANDS, SHORT, SOURCE, raw_kernel};
use crate::contender::{Output, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{Array, Kernel, Replay, params};
use crate::rows::launch::{LEN, step};
use crate::rows::{Baseline, Bench};
use crate::{check, random};

/// The launches of a round.
const LAUNCHES: u32 = 4000;
/// The increment of the generator in [`step()`].
const TERM: u32 = 1_013_904_223;

#[kernel]
fn step_by(term: u32, x: &mut u32) {
    *x = *x * 1_664_525 + term;
}

/// Gives the generator's increment for each launch of a round.
type Terms = fn(u32) -> u32;

pub(super) fn short(bench: &Bench) -> Result<Contest> {
    contest(bench, SHORT, |_| TERM, raw_loop(bench, SHORT, |_| TERM)?)
}

pub(super) fn changing(bench: &Bench) -> Result<Contest> {
    let terms: Terms = |launch| launch.wrapping_mul(0x9E37_79B9);
    contest(bench, COMMANDS, terms, raw_loop(bench, COMMANDS, terms)?)
}

/// Both baselines are graphs. The expert's has dependent launch.
pub(super) fn over_graph(bench: &Bench, baseline: Baseline) -> Result<Contest> {
    let (stream, mut graph) = (bench.stream()?, Replay::Uncaptured);
    let kernel = raw_kernel(&stream, "step_by", baseline)?;
    let raw = on_array(&stream, &start(), move |stream, x| {
        graph.run(stream, || (0..COMMANDS).try_for_each(|_| launch(&kernel, x.ptr(), TERM)))
    })?;
    contest(bench, COMMANDS, |_| TERM, raw)
}

/// Each launch is one of two kernels that do the same, chosen at random.
pub(super) fn never_repeats(bench: &Bench) -> Result<Contest> {
    let side = |batched: bool| {
        let mut rng = fastrand::Rng::with_seed(1);
        on_array(&bench.queue()?, &start(), move |q, x| {
            let mut launches = |q: &Queue| {
                (0..COMMANDS).try_for_each(|_| match rng.bool() {
                    true => q.launch(x.len(), step(x)),
                    false => q.launch(x.len(), step_by(TERM, x)),
                })
            };
            Ok(if batched { q.batch(|q| Ok(launches(q)?)) } else { launches(q) }?)
        })
    };
    Ok(Contest::new(LAUNCHES / COMMANDS, side(true)?, side(false)?, judge(|_| TERM)))
}

/// enq's side is not fused, so it stands for any chain that cannot be.
fn contest(
    bench: &Bench,
    commands: u32,
    terms: Terms,
    raw: impl Contender<Output = Output<u32>> + 'static,
) -> Result<Contest> {
    let mut numbers = (0..LAUNCHES).cycle();
    let q = Queue::with_options(&bench.device, bench.options().fuse(false))?;
    let enq = on_array(&q, &start(), move |q, x| {
        let mut numbers = numbers.by_ref().take(commands as usize);
        Ok(q.batch(|q| {
            Ok(numbers.try_for_each(|number| q.launch(x.len(), step_by(terms(number), x)))?)
        })?)
    })?;
    Ok(Contest::new(LAUNCHES / commands, enq, raw, judge(terms)))
}

fn raw_loop(
    bench: &Bench,
    commands: u32,
    terms: Terms,
) -> Result<impl Contender<Output = Output<u32>> + use<>> {
    let (stream, mut numbers) = (bench.stream()?, (0..LAUNCHES).cycle());
    let kernel = Kernel::compile(&stream, SOURCE, "step_by")?;
    on_array(&stream, &start(), move |_, x: &mut Array<u32>| {
        numbers
            .by_ref()
            .take(commands as usize)
            .try_for_each(|number| launch(&kernel, x.ptr(), terms(number)))
    })
}

fn launch(kernel: &Kernel, x: *mut u32, term: u32) -> Result<()> {
    // SAFETY: these are the parameters of `step_by`, and `x` is an array of its stream, of that length.
    unsafe { kernel.launch(LEN / 256, 256, params![x, LEN, term]) }
}

fn start() -> Rc<[u32]> {
    random::u32s("x", LEN as usize)
}

fn judge(terms: Terms) -> impl Fn(&Output<u32>) -> Result<()> {
    let end = |&x: &u32| {
        (0..LAUNCHES).fold(x, |x, launch| x.wrapping_mul(1_664_525).wrapping_add(terms(launch)))
    };
    let want: Vec<_> = start().iter().map(end).collect();
    move |got| check::equal(&got.array, &want)
}
