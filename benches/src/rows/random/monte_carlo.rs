//! The price of a European call option, as the mean payoff of 2²⁷ normal values.

use std::rc::Rc;

use anyhow::{Result, ensure};
use enq::prelude::*;
use enq::random::Generator;
use enq_programs::bench::MICROS;

use super::LEN;
use crate::contender::{Output, on_array};
use crate::harness::Contest;
use crate::raw::curand::Philox;
use crate::raw::{Cub, Kernel, params};
use crate::rows::{Bench, Row};

/// The price today, which is also the strike. There is no interest.
const SPOT: f32 = 100.0;
/// The standard deviation of the logarithm of the price at expiry.
const VOLATILITY: f32 = 0.25;

const SOURCE: &str = r#"
extern "C" __global__ void payoff(float spot, float volatility, float4* x) {
    float4* own = x + blockIdx.x * blockDim.x + threadIdx.x;
    auto of = [=](float z) { return fmaxf(spot * expf(volatility * (z - 0.5f * volatility)) - spot, 0); };
    float4 z = *own;
    *own = {of(z.x), of(z.y), of(z.z), of(z.w)};
}"#;

pub(super) fn row() -> Row {
    Row::cuda("random/monte-carlo", MICROS, "cuRAND, the kernel in place and CUB's sum", contest)
        .unless(Cub::lacks)
}

#[kernel]
fn payoff(spot: f32, volatility: f32, x: &mut f32) {
    *x = (spot * (volatility * (*x - 0.5 * volatility)).exp() - spot).max(0.0);
}

fn contest(bench: &Bench) -> Result<Contest> {
    let (q, spoiled, mut rng) = (bench.queue()?, Rc::from([f32::NAN]), Generator::new(0));
    let enq = on_array(&q, &spoiled, move |q, total| {
        Ok(q.batch(|q| {
            let mut x = q.zeros(LEN)?;
            random::normal(q, &mut rng, 0.0, 1.0, &mut x)?;
            q.launch(LEN, payoff(SPOT, VOLATILITY, &mut x))?;
            Ok(algorithms::sum(q, &x, total)?)
        })?)
    })?;

    // A graph would draw the same numbers each time, and these calls are too long to gain from one.
    let stream = bench.stream()?;
    let (philox, payoff) = (Philox::new(&stream)?, Kernel::compile(&stream, SOURCE, "payoff")?);
    let (mut x, sum) = (stream.allocate(LEN)?, Cub::open(&stream, "sum_f32", LEN)?);
    let raw = on_array(&stream, &spoiled, move |_, total| {
        philox.normal(&mut x)?;
        // SAFETY: these are the kernel's parameters, and `x` has four elements for each thread.
        unsafe {
            payoff.launch(LEN as u32 / 4 / 256, 256, params![SPOT, VOLATILITY, x.ptr()])?;
            sum.run(x.ptr(), total.ptr())
        }
    })?;

    // This is the formula of Black and Scholes. The estimate's standard error is 0.0015.
    let want = f64::from(SPOT) * libm::erf(f64::from(VOLATILITY) / 8_f64.sqrt());
    Ok(Contest::new(20, enq, raw, move |got: &Output<f32>| {
        let price = f64::from(got.array[0]) / LEN as f64;
        ensure!((price - want).abs() < 0.01, "the price is {price}, not {want}");
        Ok(())
    }))
}
