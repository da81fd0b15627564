//! Splits, limits, refusals, paths and batches.

use enq_conformance::operators::{
    Checked, OutputCall, all, check_fuses, check_outputs, ensure, refused,
};
use enq_conformance::{Target, skip};
use enq_core::bytemuck::cast_slice;
use enq_core::prelude::*;
use enq_core::{Element, Result, ViewMut, op};
use enq_kernel::prelude::*;

use super::words::LARGE;
use crate::{self as random, Generator};

type Fill<T> = fn(&Queue, &mut Generator, &mut ViewMut<'_, T>) -> Result<()>;

/// The distributions whose values are not just a function of their own words.
pub(super) fn splits(target: &Target) -> Checked {
    let q = target.queue()?;
    let large = if q.device().has_host_memory() { 40_001 } else { LARGE };
    all([
        split::<f32>(&q, "normal in f32", large, |q, rng, x| random::normal(q, rng, 1.0, 2.0, x)),
        split::<f64>(&q, "normal in f64", 1001, |q, rng, x| random::normal(q, rng, 1.0, 2.0, x)),
        split::<f64>(&q, "gamma", 1001, |q, rng, x| random::gamma(q, rng, 0.5, 2.0, x)),
        split::<u32>(&q, "integers", large, |q, rng, x| random::integers(q, rng, 0..3 << 30, x)),
    ])
}

/// Fills a buffer at once, and in pieces from the last to the first, each of which skips ahead.
fn split<T: Element>(q: &Queue, name: &str, len: usize, fill: Fill<T>) -> Checked {
    let (mut whole, mut pieces) = (q.zeros::<T>(len)?, q.zeros::<T>(len)?);
    fill(q, &mut Generator::new(5), &mut whole.view_mut())?;
    for ends in [0, 1, 3, 3, 10, len / 2 + 1, len].windows(2).rev() {
        let mut rng = Generator::new(5);
        rng.skip((ends[0] * size_of::<T>() / 4) as u64);
        fill(q, &mut rng, &mut pieces.slice_mut(ends[0]..ends[1])?)?;
    }
    let (whole, pieces) = (q.download(&whole)?.wait()?, q.download(&pieces)?.wait()?);
    ensure!(
        cast_slice::<T, u8>(&whole) == cast_slice::<T, u8>(&pieces),
        "the pieces of {name} differ"
    );
    Ok(())
}

pub(super) fn extremes(target: &Target) -> Checked {
    fn within<T: Element + PartialOrd + std::fmt::Debug>(
        q: &Queue,
        low: T,
        high: T,
        fill: Fill<T>,
    ) -> Checked {
        let mut x = q.zeros(500)?;
        fill(q, &mut Generator::new(1), &mut x.view_mut())?;
        let outside = q.download(&x)?.wait()?.into_iter().find(|x| !(low..=high).contains(x));
        ensure!(outside.is_none(), "{outside:?} is outside {low:?}..={high:?}");
        Ok(())
    }
    let q = target.queue()?;
    within::<f32>(&q, 1.0, 1.0, |q, rng, x| random::uniform(q, rng, 1.0, 1_f32.next_up(), x))?;
    within::<f32>(&q, 3.0, 3.0, |q, rng, x| random::normal(q, rng, 3.0, 0.0, x))?;
    within::<f32>(&q, 0.0, 1e-9, |q, rng, x| random::gamma(q, rng, 1e-30, 1.0, x))?;
    within::<f32>(&q, 0.999e12, 1.001e12, |q, rng, x| random::gamma(q, rng, 1e12, 1.0, x))?;
    within::<u8>(&q, 0, 0, |q, rng, x| random::bernoulli(q, rng, 0.0, x))?;
    within::<u8>(&q, 1, 1, |q, rng, x| random::bernoulli(q, rng, 1.0, x))?;
    within::<i32>(&q, 0, 0, |q, rng, x| random::poisson(q, rng, 0.0, x))?;
    within::<i32>(&q, 999_800_000, 1_000_200_000, |q, rng, x| random::poisson(q, rng, 1e9, x))?;
    within::<i64>(&q, i64::MAX, i64::MAX, |q, rng, x| random::integers(q, rng, i64::MAX.., x))?;
    within::<u32>(&q, 1, u32::MAX, |q, rng, x| random::integers(q, rng, .., x))?;

    let mut rng = Generator::new(1);
    let is_nan =
        [0.0, -1.0, f32::NAN, f32::INFINITY].into_iter().all(|shape| rng.gamma(shape).is_nan());
    let is_zero = [0.0, -1.0, f64::NAN].into_iter().all(|mean| rng.poisson(mean) == 0);
    let ends = rng.poisson(f64::INFINITY) == u32::MAX || rng.poisson(f64::MAX) == u32::MAX;
    ensure!(
        is_nan && is_zero && ends && rng.integer(5, 5) == 5,
        "a bad parameter gave another value"
    );
    Ok(())
}

pub(super) fn bad_arguments(target: &Target) -> Checked {
    let (q, rng) = (target.queue()?, &mut Generator::new(0));
    let (x, counts, bytes) =
        (&mut q.zeros::<f32>(8)?, &mut q.zeros::<i32>(8)?, &mut q.zeros::<i8>(8)?);
    let mut ending = Generator::new(0);
    ending.skip(u64::MAX - 7);
    refused! { q:
        random::uniform(&q, rng, 1.0, 1.0, x) => "high", "above `low`";
        random::uniform(&q, rng, f32::MIN, f32::MAX, x) => "high", "finite";
        random::uniform(&q, rng, f32::NAN, 1.0, x) => "low", "finite";
        random::normal(&q, rng, f32::INFINITY, 1.0, x) => "mean", "finite";
        random::lognormal(&q, rng, 0.0, -1.0, x) => "std_dev", "not negative";
        random::exponential(&q, rng, 0.0, x) => "rate", "positive";
        random::gamma(&q, rng, 0.0, 1.0, x) => "shape", "positive";
        random::gamma(&q, rng, 1.0, f32::NAN, x) => "scale", "positive";
        random::poisson(&q, rng, 2e9, counts) => "mean", "10⁹";
        random::poisson(&q, rng, 1.0, bytes) => "x", "32 or 64 bits";
        random::bernoulli(&q, rng, 1.5, x) => "probability", "0 to 1";
        random::integers(&q, rng, ..i8::MIN, bytes) => "range", "empty";
        random::normal(&q, &mut ending, 0.0, 1.0, x) => "rng", "another stream";
    }
    ensure!(rng.position() == 0, "a refused call has moved the generator");
    Ok(())
}

pub(super) fn same_bits_on_every_path(target: &Target) -> Checked {
    let got = op::check_same_bits(target.device(), &[0.0_f32; 301], |q, x| {
        let (mut rng, (mut first, mut second)) = (Generator::new(9), x.split_at_mut(101)?);
        random::uniform(q, &mut rng, 1.0, 2.0, &mut first)?;
        Ok(random::normal(q, &mut rng, 20.0, 1.0, &mut second)?)
    })?;
    ensure!(got.iter().all(|value| *value >= 1.0), "an element was not filled");
    Ok(())
}

#[kernel]
fn sum_of_squares(x: &f32, total: Reducer<f32, Sum>) {
    total.combine(*x * *x);
}

pub(super) fn fusion(target: &Target) -> Checked {
    if target.device().info().launch_limits.is_none() {
        return Err(skip("the device has no kernels"));
    }
    check_fuses(target, 1, |q, factor, [x, _, total]| {
        random::normal(q, &mut Generator::new(factor.to_bits().into()), 0.0, factor, x)?;
        q.launch(x.len(), sum_of_squares(&*x, total))
    })?;

    // Here the numbers never reach memory, and each thread has a pack of them.
    let len = if target.device().has_host_memory() { 1000 } else { LARGE - 1 };
    let q = target
        .queue_with_options(target.options().path(enq_core::Path::Native).eager_capture(true))?;
    let estimate = |q: &Queue, rng: &mut Generator, total: &mut Buffer<f32>| {
        let mut x = q.zeros(len)?;
        random::normal(q, rng, 0.0, 1.0, &mut x)?;
        q.launch(len, sum_of_squares(&x, total))
    };
    let (mut rng, mut total, mut seen) = (Generator::new(3), q.zeros(1)?, Vec::new());
    for round in 0..4 {
        estimate(&q, &mut { rng }, &mut total)?;
        let want = q.download(&total)?.wait()?[0];
        q.batch(|q| Ok(estimate(q, &mut rng, &mut total)?))?;
        let got = q.download(&total)?.wait()?[0];
        ensure!(
            got == want && !seen.contains(&got),
            "batch {round} gave {got}, not {want}, after {seen:?}"
        );
        seen.push(got);
        q.wait_for_compilation()?;
    }
    let report = q.batch_report();
    ensure!(
        report.rewrites.dropped_stores > 0 || !q.device().info().graphs,
        "it was stored: {report}"
    );
    Ok(())
}

pub(super) fn outputs(target: &Target) -> Checked {
    const CALLS: &[OutputCall] = &[
        (
            "a fill",
            |q, _, y| random::normal(q, &mut Generator::new(0), 2.0, 0.0, y),
            Some(&[2.0; 4]),
        ),
        (
            "a part",
            |q, _, y| random::normal(q, &mut Generator::new(0), 2.0, 0.0, &mut y.slice_mut(..2)?),
            None,
        ),
    ];
    check_outputs(target, CALLS)
}
