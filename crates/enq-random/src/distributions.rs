//! What a fill makes of the words at an element's position. Kernels and host code share these formulas.
#![cfg_attr(not(any(feature = "cpu", feature = "gpu")), allow(dead_code))]

use bytemuck::{NoUninit, Pod, Zeroable};
use enq_kernel::prelude::*;

use crate::blocks::{Schedule, half_of, word_of};
use crate::transforms::{box_muller, is_wide, scale_down, standard_exponential, unit};
use crate::{Generator, RandomFloat, Streams};

/// Where a fill starts.
#[derive(Clone, Copy, KernelType, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Start {
    pub(crate) keys: Schedule,
    pub(crate) stream: u64,
    /// The number of the block that has the first element's words, with its region.
    pub(crate) block: u64,
    /// The generators of the words from the first element's on. `first` is that element's position.
    pub(crate) streams: Streams,
}

/// The random input of one element.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(crate) struct Draw {
    pub(crate) block: [u32; 4],
    /// The element's first word in the block.
    pub(crate) word: u32,
    /// Its first generator is the element's own, for a method that may need any number of words.
    pub(crate) streams: Streams,
}

#[device_fn]
impl Draw {
    fn bits<T: Real>(&self) -> u64 {
        if const { is_wide::<T>() } {
            half_of(self.block, self.word != 0)
        } else {
            word_of(self.block, self.word) as u64
        }
    }

    fn generator(&self) -> Generator {
        self.streams.get(0)
    }

    /// The element's part of a pair. The compiler computes a pair once for a thread that has both.
    fn normal<T: Float>(&self) -> T {
        if const { is_wide::<T>() } {
            let (x, y) = box_muller::<T>(half_of(self.block, false), half_of(self.block, true));
            if self.word == 0 { x } else { y }
        } else {
            let bits = half_of(self.block, self.word & 2 != 0);
            let (x, y) = box_muller::<T>(bits, bits >> 32);
            if self.word & 1 == 0 { x } else { y }
        }
    }
}

/// A distribution of `T`s, with its parameters.
#[device_fn]
pub(crate) trait Distribution<T: KernelType>: KernelType + NoUninit {
    fn sample(&self, draw: Draw) -> T;
}

/// Declares distributions whose parameters all have one type.
macro_rules! parameters {
    ($($(#[$doc:meta])* $name:ident { $($field:ident),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, KernelType)]
        #[repr(C)]
        pub(crate) struct $name<P> {
            $(pub(crate) $field: P),*
        }

        // SAFETY: fields of one type leave no padding between them.
        unsafe impl<P: NoUninit> NoUninit for $name<P> {}
    )*};
}

parameters! {
    /// The words themselves. A kernel's argument cannot be empty.
    Bits { unused }
    /// `threshold` is the `rejected_below` of `span`.
    Integers { low, span, threshold }
    /// `last` is the greatest value, which rounding must not pass.
    Uniform { low, width, last }
    Normal { mean, std_dev }
    Lognormal { mean, std_dev }
    Exponential { scale }
    Gamma { shape, scale }
    /// For a large mean.
    Poisson { mean }
    /// For a small mean. Entry `k` is the greatest word that gives at most `k`.
    PoissonTable { limits }
    Bernoulli { threshold }
}

#[device_fn]
impl<T: Int> Distribution<T> for Bits<u32> {
    fn sample(&self, draw: Draw) -> T {
        draw.bits::<T>() as T
    }
}

#[device_fn]
impl<T: Int> Distribution<T> for Integers<u64> {
    fn sample(&self, draw: Draw) -> T {
        let (mut offset, rest) = scale_down::<T>(draw.bits::<T>(), self.span);
        if rest < self.threshold {
            let mut own = draw.generator();
            offset = own.offset_below::<T>(self.span, self.threshold);
        }
        self.low.wrapping_add(offset) as T
    }
}

#[device_fn]
impl<T: RandomFloat> Distribution<T> for Uniform<T> {
    fn sample(&self, draw: Draw) -> T {
        unit::<T>(draw.bits::<T>()).mul_add(self.width, self.low).min(self.last)
    }
}

#[device_fn]
impl<T: RandomFloat> Distribution<T> for Normal<T> {
    fn sample(&self, draw: Draw) -> T {
        draw.normal::<T>().mul_add(self.std_dev, self.mean)
    }
}

#[device_fn]
impl<T: RandomFloat> Distribution<T> for Lognormal<T> {
    fn sample(&self, draw: Draw) -> T {
        draw.normal::<T>().mul_add(self.std_dev, self.mean).exp()
    }
}

#[device_fn]
impl<T: RandomFloat> Distribution<T> for Exponential<T> {
    fn sample(&self, draw: Draw) -> T {
        standard_exponential::<T>(draw.bits::<T>()) * self.scale
    }
}

#[device_fn]
impl<T: RandomFloat> Distribution<T> for Gamma<T> {
    fn sample(&self, draw: Draw) -> T {
        let mut own = draw.generator();
        own.gamma::<T>(self.shape) * self.scale
    }
}

#[device_fn]
impl<T: Real> Distribution<T> for Poisson<f64> {
    fn sample(&self, draw: Draw) -> T {
        let mut own = draw.generator();
        own.poisson_by_rejection(self.mean) as T
    }
}

/// With a mean below 10, a greater value has a probability below 2⁻³².
const POISSON_LIMITS: usize = 36;

impl PoissonTable<[u32; POISSON_LIMITS]> {
    pub(crate) fn new(mean: f64) -> Self {
        let (mut term, mut sum) = ((-mean).exp(), 0.0);
        let limits = std::array::from_fn(|k| {
            sum += term;
            term *= mean / (k + 1) as f64;
            (sum * 4_294_967_296.0 - 0.5) as u32
        });
        Self { limits }
    }
}

#[device_fn]
impl<T: Real> Distribution<T> for PoissonTable<[u32; POISSON_LIMITS]> {
    fn sample(&self, draw: Draw) -> T {
        let (word, mut count) = (draw.bits::<T>() as u32, 0_u32);
        #[unroll]
        for k in 0..POISSON_LIMITS {
            count += (word > self.limits[k]) as u32;
        }
        count as T
    }
}

#[device_fn]
impl<T: Real> Distribution<T> for Bernoulli<u64> {
    fn sample(&self, draw: Draw) -> T {
        if (draw.bits::<T>() as u32 as u64) < self.threshold { T::ONE } else { T::ZERO }
    }
}

/// The element whose words start at `word` of `block`, and `ahead` words after those of the fill's first.
#[device_fn]
pub(crate) fn element<T: KernelType, D: Distribution<T>>(
    distribution: D,
    start: Start,
    ahead: u64,
    block: [u32; 4],
    word: u32,
) -> T {
    let first = start.streams.first.wrapping_add(ahead);
    distribution.sample(Draw { block, word, streams: Streams { key: start.streams.key, first } })
}

/// The words that an element takes.
pub(crate) const fn words_of<T>() -> usize {
    if is_wide::<T>() { 2 } else { 1 }
}

impl Start {
    /// The start of what follows the first `words` words.
    pub(crate) fn after(self, words: usize) -> Self {
        let (words, first) = (words as u64, self.streams.first);
        let streams = Streams { first: first + words, ..self.streams };
        Self { block: self.block + ((first & 3) + words) / 4, streams, ..self }
    }

    /// The first element's first word in its block.
    pub(crate) fn word(self) -> usize {
        self.streams.first as usize & 3
    }
}
