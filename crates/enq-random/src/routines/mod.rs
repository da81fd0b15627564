//! The fills. Each checks its parameters, and hands its distribution to [`fill`].

mod fill;

use std::ops::{Bound, RangeBounds};

use enq_core::{AsViewMut, Element, Error, Queue, Result};
use enq_kernel::{Int, Real};

use self::fill::fill;
use crate::blocks::{NORMAL_PAIRS, WORDS};
use crate::distributions::{
    Bernoulli, Bits, Exponential, Gamma, Integers, Lognormal, Normal, Poisson, PoissonTable,
    Uniform,
};
use crate::generator::{LARGE_POISSON_MEAN, bernoulli_threshold};
use crate::transforms::{is_wide, rejected_below};
use crate::{Generator, RandomFloat};

/// The greatest mean of a Poisson distribution, whose values then fit an `i32`.
const MAX_POISSON_MEAN: f64 = 1e9;

/// Enqueues filling `x` with the generator's words. An integer of under 32 bits is the low part of one.
pub fn bits<T: Int + Element>(
    q: &Queue,
    rng: &mut Generator,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    fill(q, "random::bits", rng, WORDS, Bits { unused: 0_u32 }, x.view_mut())
}

/// Enqueues filling `x` with uniform integers from `range`, with no bias. Fails if the range is empty.
pub fn integers<T: Int + Element + TryInto<i128>>(
    q: &Queue,
    rng: &mut Generator,
    range: impl RangeBounds<T>,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::integers";
    let widen = |value: T| value.try_into().unwrap_or(0);
    let inclusive = |bound: Bound<&T>, inwards: i128, limit: T| match bound {
        Bound::Included(&value) => widen(value),
        Bound::Excluded(&value) => widen(value) + inwards,
        Bound::Unbounded => widen(limit),
    };
    let low = inclusive(range.start_bound(), 1, T::MIN);
    let high = inclusive(range.end_bound(), -1, T::MAX);
    if low > high {
        let problem = format!("it is {low}..={high}, and must not be empty");
        return Err(Error::invalid_argument(NAME, "range", problem));
    }
    let span = high - low + 1;
    if span == 1 << if is_wide::<T>() { 64 } else { 32 } {
        return fill(q, NAME, rng, WORDS, Bits { unused: 0_u32 }, x.view_mut());
    }
    let (low, span) = (low as u64, span as u64);
    let distribution = Integers { low, span, threshold: rejected_below::<T>(span) };
    fill(q, NAME, rng, WORDS, distribution, x.view_mut())
}

/// Enqueues filling `x` with uniform values in `[low, high)`: `low + u·(high − low)` with one
/// rounding, where `u` is [`Generator::uniform`]. Fails unless `high − low` is positive and finite.
pub fn uniform<T: RandomFloat>(
    q: &Queue,
    rng: &mut Generator,
    low: T,
    high: T,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::uniform";
    let width = T::from_f64(high.into() - low.into());
    require(NAME, "low", low, FINITE)?;
    require(NAME, "high", high, (&|_| POSITIVE.0(width.into()), "above `low` by a finite amount"))?;
    fill(q, NAME, rng, WORDS, Uniform { low, width, last: high.below() }, x.view_mut())
}

/// Enqueues filling `x` with normal values. Both parameters must be finite, and `std_dev` not negative.
pub fn normal<T: RandomFloat>(
    q: &Queue,
    rng: &mut Generator,
    mean: T,
    std_dev: T,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::normal";
    let region = normal_region(NAME, mean, std_dev)?;
    fill(q, NAME, rng, region, Normal { mean, std_dev }, x.view_mut())
}

/// Enqueues filling `x` with the exponentials of what [`normal`] gives for these parameters.
pub fn lognormal<T: RandomFloat>(
    q: &Queue,
    rng: &mut Generator,
    mean: T,
    std_dev: T,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::lognormal";
    let region = normal_region(NAME, mean, std_dev)?;
    fill(q, NAME, rng, region, Lognormal { mean, std_dev }, x.view_mut())
}

/// Enqueues filling `x` with exponential values whose mean is `1 / rate`. Both must be positive and finite.
pub fn exponential<T: RandomFloat>(
    q: &Queue,
    rng: &mut Generator,
    rate: T,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::exponential";
    let scale = T::from_f64(1.0 / rate.into());
    let rule = "positive and finite, and so must its reciprocal";
    require(NAME, "rate", rate, (&|_| POSITIVE.0(scale.into()), rule))?;
    fill(q, NAME, rng, WORDS, Exponential { scale }, x.view_mut())
}

/// Enqueues filling `x` with gamma values, whose mean is `shape·scale`. Both must be positive and finite.
pub fn gamma<T: RandomFloat>(
    q: &Queue,
    rng: &mut Generator,
    shape: T,
    scale: T,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::gamma";
    require(NAME, "shape", shape, POSITIVE)?;
    require(NAME, "scale", scale, POSITIVE)?;
    fill(q, NAME, rng, WORDS, Gamma { shape, scale }, x.view_mut())
}

/// Enqueues filling `x`, whose integers have 32 or 64 bits, with Poisson values. `mean` is 0 to 10⁹.
pub fn poisson<T: Int + Element>(
    q: &Queue,
    rng: &mut Generator,
    mean: f64,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::poisson";
    require(NAME, "mean", mean, (&|mean| (0.0..=MAX_POISSON_MEAN).contains(&mean), "0 to 10⁹"))?;
    if size_of::<T>() < 4 {
        let problem = "a value might not fit its elements. Use integers of 32 or 64 bits";
        return Err(Error::invalid_argument(NAME, "x", problem));
    }
    if mean < LARGE_POISSON_MEAN {
        return fill(q, NAME, rng, WORDS, PoissonTable::new(mean), x.view_mut());
    }
    fill(q, NAME, rng, WORDS, Poisson { mean }, x.view_mut())
}

/// Enqueues setting each element of `x` to 1 with this probability, and otherwise to 0. The
/// probability is 0 to 1, and is rounded down to a multiple of 2⁻³².
pub fn bernoulli<T: Real + Element>(
    q: &Queue,
    rng: &mut Generator,
    probability: f64,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    const NAME: &str = "random::bernoulli";
    require(NAME, "probability", probability, (&|p| (0.0..=1.0).contains(&p), "0 to 1"))?;
    let threshold = bernoulli_threshold(probability);
    fill(q, NAME, rng, WORDS, Bernoulli { threshold }, x.view_mut())
}

/// Checks the parameters of a normal distribution, and gives the region that its pairs come from.
fn normal_region<T: RandomFloat>(name: &str, mean: T, std_dev: T) -> Result<u64> {
    require(name, "mean", mean, FINITE)?;
    let is_valid = |value: f64| value >= 0.0 && value.is_finite();
    require(name, "std_dev", std_dev, (&is_valid, "finite and not negative"))?;
    Ok(NORMAL_PAIRS[usize::from(is_wide::<T>())])
}

/// A test of a parameter, and what it asks for in words.
type Rule<'a> = (&'a dyn Fn(f64) -> bool, &'a str);

const FINITE: Rule<'_> = (&f64::is_finite, "finite");
const POSITIVE: Rule<'_> = (&|value| value > 0.0 && value.is_finite(), "positive and finite");

fn require(name: &str, argument: &str, value: impl Into<f64>, (holds, rule): Rule) -> Result<()> {
    match value.into() {
        value if holds(value) => Ok(()),
        value => {
            let problem = format!("it is {value:?}, and must be {rule}");
            Err(Error::invalid_argument(name, argument, problem))
        }
    }
}
