//! Pearson's test of each distribution against its textbook formula. Each sample must pass it, and must
//! fail it once the formula is perturbed, so a test that is too weak fails too.

use enq_conformance::operators::{Checked, all, ensure};
use enq_conformance::{Target, first_seed};
use enq_core::prelude::*;
use enq_core::{Element, Result};

use crate::{self as random, Generator, RandomFloat};

/// The probability of a value below `x`, with one parameter multiplied by `factor`.
type Cdf<'a> = &'a dyn Fn(f64, f64) -> f64;

struct Rig {
    q: Queue,
    rng: Generator,
    len: usize,
}

impl Rig {
    fn new(target: &Target) -> Checked<Self> {
        let info = target.device().info();
        let len = if info.host_memory || info.architecture == "fake" { 20_000 } else { 400_000 };
        Ok(Self { q: target.queue()?, rng: Generator::new(first_seed()?), len })
    }

    fn sample<T: Element>(
        &mut self,
        fill: impl FnOnce(&Queue, &mut Generator, &mut Buffer<T>) -> Result<()>,
        widen: fn(T) -> f64,
    ) -> Result<Vec<f64>> {
        let mut x = self.q.zeros(self.len)?;
        fill(&self.q, &mut self.rng, &mut x)?;
        Ok(self.q.download(&x)?.wait()?.into_iter().map(widen).collect())
    }
}

/// `bins` lie between `low` and `high`, with one more for each tail. `sensitivity` is about the relative
/// change of the parameter that moves the distribution by its own width.
fn fits(
    name: &str,
    sample: &[f64],
    (low, high, bins): (f64, f64, usize),
    sensitivity: f64,
    cdf: Cdf,
) -> Checked {
    ensure!(sample.iter().all(|value| value.is_finite()), "{name} has a value that is not finite");
    let (step, len) = ((high - low) / bins as f64, sample.len() as f64);
    let mut counts = vec![0.0; bins + 2];
    sample
        .iter()
        .for_each(|value| counts[(((value - low) / step + 1.0) as usize).min(bins + 1)] += 1.0);
    let statistic = |factor: f64| {
        let inner = (0..=bins).map(|edge| cdf(low + edge as f64 * step, factor));
        let below = Vec::from_iter([0.0].into_iter().chain(inner).chain([1.0]));
        let term = |(count, edges): (&f64, &[f64])| {
            let expected = len * (edges[1] - edges[0]);
            (count - expected).powi(2) / expected.max(1e-3)
        };
        counts.iter().zip(below.windows(2)).map(term).sum::<f64>()
    };
    // A true sample passes this less often than once in 10⁵ times.
    let limit = bins as f64 + 6.0 * (2.0 * bins as f64).sqrt() + 12.0;
    let (exact, perturbed) = (statistic(1.0), statistic(1.0 + 16.0 * sensitivity / len.sqrt()));
    ensure!(exact < limit, "{name} has χ² = {exact:.0}, and the limit is {limit:.0}");
    ensure!(perturbed > limit, "{name} also fits a perturbed formula, with χ² = {perturbed:.0}");
    Ok(())
}

/// The regularised incomplete gamma function by its series, for a multiple of ½.
fn gamma_cdf(shape: f64, x: f64) -> f64 {
    let start = if shape.fract() == 0.0 { 1.0 } else { std::f64::consts::PI.sqrt() };
    let factorial =
        (0..shape.ceil() as usize).fold(start, |product, k| product * (shape - k as f64));
    let mut term = x.max(0.0).powf(shape) * (-x).exp() / factorial;
    (1..300).fold(0.0, |sum, k| {
        let next = term * x / (shape + f64::from(k));
        sum + std::mem::replace(&mut term, next)
    })
}

fn normal_cdf(x: f64) -> f64 {
    0.5 + 0.5 * gamma_cdf(0.5, x * x / 2.0).copysign(x)
}

fn poisson_cdf(mean: f64, x: f64) -> f64 {
    let (mut ln_term, mut sum) = (-mean, 0.0);
    for k in 0..x.ceil() as usize {
        sum += ln_term.exp();
        ln_term += (mean / (k + 1) as f64).ln();
    }
    sum
}

fn fits_normal(name: &str, sample: &[f64], mean: f64, std_dev: f64) -> Checked {
    let bins = (mean - 3.3 * std_dev, mean + 3.3 * std_dev, 30);
    fits(name, sample, bins, 1.0, &|x, factor| normal_cdf((x - mean) / (std_dev * factor)))
}

fn fits_gamma(name: &str, sample: &[f64], shape: f64, scale: f64) -> Checked {
    let (low, high) = ((shape - 2.5 * shape.sqrt()).max(0.0), shape + 4.0 * shape.sqrt());
    let cdf = |x: f64, factor: f64| gamma_cdf(shape, x / (scale * factor));
    fits(
        &format!("{name}({shape})"),
        sample,
        (low * scale, high * scale, 30),
        1.0 / shape.sqrt(),
        &cdf,
    )
}

fn fits_uniform(name: &str, sample: &[f64], low: f64, high: f64, bins: usize) -> Checked {
    let cdf = |x: f64, factor: f64| ((x - low) / (high - low)).powf(factor);
    fits(name, sample, (low, high, bins), 1.5, &cdf)
}

pub(super) fn in_f32(target: &Target) -> Checked {
    continuous::<f32>(target)
}

pub(super) fn in_f64(target: &Target) -> Checked {
    continuous::<f64>(target)
}

fn continuous<T: RandomFloat + From<f32>>(target: &Target) -> Checked {
    let (mut rig, [one, two, three]) = (Rig::new(target)?, [1.0, 2.0, 3.0].map(T::from));
    let sample = rig.sample(|q, rng, x| random::uniform(q, rng, one, three, x), T::into)?;
    fits_uniform("uniform", &sample, 1.0, 3.0, 32)?;
    let sample = rig.sample(|q, rng, x| random::normal(q, rng, three, two, x), T::into)?;
    fits_normal("normal", &sample, 3.0, 2.0)?;
    let sample =
        rig.sample(|q, rng, x| random::lognormal(q, rng, one, two, x), |x| x.into().ln())?;
    fits_normal("lognormal", &sample, 1.0, 2.0)?;
    let sample = rig.sample(|q, rng, x| random::exponential(q, rng, two, x), T::into)?;
    fits_gamma("exponential", &sample, 1.0, 0.5)?;
    all([0.5, 1.0, 30.5].map(|shape| {
        let sample =
            rig.sample(|q, rng, x| random::gamma(q, rng, T::from(shape), three, x), T::into)?;
        fits_gamma("gamma", &sample, shape.into(), 3.0)
    }))
}

pub(super) fn discrete(target: &Target) -> Checked {
    let mut rig = Rig::new(target)?;
    // These ranges have three numbers for every four words. With no rejection, one in three would be
    // twice as likely as the others.
    let sample =
        rig.sample(|q, rng, x| random::integers(q, rng, 0..3 << 30, x), |x: u32| x.into())?;
    fits_uniform("integers", &sample, 0.0, f64::from(3_u32 << 30), 32)?;
    fits_uniform(
        "integers modulo 3",
        &Vec::from_iter(sample.iter().map(|x| x % 3.0)),
        0.0,
        3.0,
        3,
    )?;
    let rest = |x: i64| x.rem_euclid(3) as f64;
    let sample = rig.sample(|q, rng, x| random::integers(q, rng, -(1 << 62).., x), rest)?;
    fits_uniform("wide integers modulo 3", &sample, 0.0, 3.0, 3)?;

    let sample = rig.sample(|q, rng, x| random::bernoulli(q, rng, 0.3, x), |x: u8| x.into())?;
    fits("bernoulli", &sample, (0.0, 2.0, 2), 1.0, &|x, factor| {
        [0.0, 1.0 - 0.3 * factor, 1.0][x as usize]
    })?;
    let means = [
        (0.4, 0.0, 4.0, 4),
        (9.9, 2.0, 21.0, 19),
        (10.0, 2.0, 21.0, 19),
        (5000.0, 4790.0, 5210.0, 30),
    ];
    all(means.map(|(mean, low, high, bins)| {
        let sample = rig.sample(|q, rng, x| random::poisson(q, rng, mean, x), |x: i32| x.into())?;
        let cdf = |x: f64, factor: f64| poisson_cdf(mean * factor, x);
        fits(&format!("poisson({mean})"), &sample, (low, high, bins), 1.0 / mean.sqrt(), &cdf)
    }))
}

/// The methods that no fill calls. They run on the host, as the code that a kernel would have.
pub(super) fn own_draws(_: &Target) -> Checked {
    let mut rng = Generator::new(first_seed()?);
    let mut sample =
        |draw: fn(&mut Generator) -> f64| Vec::from_iter((0..20_000).map(|_| draw(&mut rng)));
    let sum = |rng: &mut Generator| <[f32; 2]>::from(rng.normal_pair()).iter().sum::<f32>().into();
    fits_normal("the sum of a pair", &sample(sum), 0.0, 2_f64.sqrt())?;
    fits_normal("lognormal", &sample(|rng| rng.lognormal(1.0_f64, 2.0).ln()), 1.0, 2.0)?;
    fits_gamma("exponential", &sample(|rng| rng.exponential::<f32>().into()), 1.0, 1.0)?;
    let cdf = |x: f64, factor: f64| poisson_cdf(4.0 * factor, x);
    fits("poisson", &sample(|rng| rng.poisson(4.0).into()), (0.0, 11.0, 11), 0.5, &cdf)?;
    fits_uniform("integer", &sample(|rng| rng.integer(-4_i16, 3).into()), -4.0, 3.0, 7)?;
    fits_uniform("bernoulli", &sample(|rng| rng.bernoulli(0.5).into()), 0.0, 2.0, 2)
}

/// Pairs of values that share a block or a word must fall evenly on a grid of their probabilities.
pub(super) fn independence(target: &Target) -> Checked {
    let Rig { q, mut rng, .. } = Rig::new(target)?;
    let quartile = |value: f64| {
        [-0.674_489_75, 0.0, 0.674_489_75].iter().filter(|edge| value >= **edge).count()
    };
    let on_grid = |name: &str, cells: Vec<(usize, usize)>| {
        let cells =
            Vec::from_iter(cells.into_iter().map(|(row, column)| (4 * row + column) as f64));
        fits_uniform(name, &cells, 0.0, 16.0, 16)
    };
    // The three fills start from the same generator, so each can be compared with its neighbours in the others.
    let (mut uniform, mut single, mut double) =
        (q.zeros(40_000)?, q.zeros(40_000)?, q.zeros(20_000)?);
    random::uniform(&q, &mut { rng }, 0.0_f32, 4.0, &mut uniform)?;
    random::normal(&q, &mut { rng }, 0.0_f32, 1.0, &mut single)?;
    random::normal(&q, &mut rng, 0.0_f64, 1.0, &mut double)?;
    let uniform = Vec::from_iter(q.download(&uniform)?.wait()?.into_iter().map(|x| x as usize));
    let single =
        Vec::from_iter(q.download(&single)?.wait()?.into_iter().map(|x| quartile(x.into())));
    let double = Vec::from_iter(q.download(&double)?.wait()?.into_iter().map(quartile));
    let pairs = |pair: &dyn Fn(usize) -> (usize, usize)| (0..40_000).step_by(4).map(pair).collect();
    all([
        on_grid("a pair in f32", pairs(&|at| (single[at], single[at + 1]))),
        on_grid("two pairs in f32", pairs(&|at| (single[at], single[at + 2]))),
        on_grid("a pair in f64", pairs(&|at| (double[at / 2], double[at / 2 + 1]))),
        on_grid("a uniform and a normal", pairs(&|at| (uniform[at], single[at + 1]))),
        on_grid("normals of two types", pairs(&|at| (single[at + 1], double[at / 2 + 1]))),
    ])
}
