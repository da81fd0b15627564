//! The generator, which host code and kernel code share.

use bytemuck::{Pod, Zeroable};
use enq_kernel::prelude::*;

use crate::RandomFloat;
use crate::blocks::{CHILD_SEED, block_of, half_of, key_of, schedule, word_of};
use crate::transforms::{
    box_muller, is_wide, ln_factorial, positive_unit, rejected_below, scale_down,
    standard_exponential, unit,
};

/// The most attempts of a rejection method. Each fails less often than one time in three, so this
/// only ends the loop for parameters that are not valid.
const ATTEMPTS: u32 = 100;
/// The least mean for which Poisson values are drawn by rejection.
pub(crate) const LARGE_POISSON_MEAN: f64 = 10.0;

/// A position in one of the 2⁶⁴ streams of a seed. A stream is a sequence of 2⁶⁴ words of 32 bits.
///
/// Word `4·n + i` is word `i` of [`philox`](fn@crate::philox) with the seed as its key, and `n` and the
/// stream as its counter, each low half first. Every method works on the host and in kernel code.
/// A copy repeats the numbers of its original.
#[derive(Clone, Copy, Debug, KernelType, Pod, Zeroable)]
#[repr(C)]
pub struct Generator {
    pub(crate) key: [u32; 2],
    pub(crate) stream: u64,
    position: u64,
    /// The block that `position` lies in, unless that is its first word.
    block: [u32; 4],
}

/// Independent generators, one for each work-item of a kernel: see [`Generator::streams`].
#[derive(Clone, Copy, Debug, KernelType, Pod, Zeroable)]
#[repr(C)]
pub struct Streams {
    pub(crate) key: [u32; 2],
    pub(crate) first: u64,
}

#[device_fn]
impl Streams {
    /// The generator with this number, which must be less than the count that was asked for.
    /// Any other may repeat the numbers of a later call.
    pub fn get(&self, number: usize) -> Generator {
        let stream = self.first.wrapping_add(number as u64);
        Generator { key: self.key, stream, position: 0, block: [0; 4] }
    }
}

#[device_fn]
impl Generator {
    /// The start of stream 0 of `seed`.
    pub fn new(seed: u64) -> Self {
        Self { key: key_of(seed), stream: 0, position: 0, block: [0; 4] }
    }

    /// The start of another stream of the same seed, such as one for each rank or thread.
    #[must_use]
    pub fn with_stream(&self, stream: u64) -> Self {
        Self { key: self.key, stream, position: 0, block: [0; 4] }
    }

    /// The number of words that lie behind it. To resume a run, [`skip`](Self::skip) as many.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Moves ahead by this many words, in constant time.
    pub fn skip(&mut self, words: u64) {
        self.position = self.position.wrapping_add(words);
        if self.position & 3 != 0 {
            self.block = block_of(schedule(self.key), self.stream, self.position >> 2);
        }
    }

    /// Takes `count` generators for the work-items of a kernel, and moves ahead by as many words.
    ///
    /// Each may draw any amount. They are independent of each other, of this generator's own words,
    /// and of those that later calls give. Two calls give what one would for the sum of their counts.
    pub fn streams(&mut self, count: usize) -> Streams {
        let [low, high, _, _] = block_of(schedule(self.key), self.stream, CHILD_SEED);
        let first = self.position;
        self.skip(count as u64);
        Streams { key: [low, high], first }
    }

    /// The next word.
    pub fn next_u32(&mut self) -> u32 {
        let word = self.advance(1);
        word_of(self.block, word)
    }

    /// The next two words that start at an even position. The first is the low half.
    pub fn next_u64(&mut self) -> u64 {
        let word = self.advance(2);
        half_of(self.block, word != 0)
    }

    /// A uniform integer in `low..high`, with no bias. It is `low` if that range is empty.
    pub fn integer<T: Int>(&mut self, low: T, high: T) -> T {
        let span = if low < high { (high as u64).wrapping_sub(low as u64) } else { 1 };
        (low as u64).wrapping_add(self.offset_below::<T>(span, rejected_below::<T>(span))) as T
    }

    /// A uniform value in `[0, 1)`: a multiple of 2⁻²⁴ in `f32`, and of 2⁻⁵³ in `f64`.
    pub fn uniform<T: RandomFloat>(&mut self) -> T {
        unit::<T>(self.next_bits::<T>())
    }

    /// A normal value with the mean 0 and the standard deviation 1.
    pub fn normal<T: RandomFloat>(&mut self) -> T {
        self.normal_pair::<T>().0
    }

    /// Two independent ones, for the price of one.
    pub fn normal_pair<T: RandomFloat>(&mut self) -> (T, T) {
        if const { is_wide::<T>() } {
            let (radius, angle) = self.next_block();
            box_muller::<T>(radius, angle)
        } else {
            let bits = self.next_u64();
            box_muller::<T>(bits, bits >> 32)
        }
    }

    /// The exponential of a normal value with this mean and this standard deviation.
    pub fn lognormal<T: RandomFloat>(&mut self, mean: T, std_dev: T) -> T {
        self.normal::<T>().mul_add(std_dev, mean).exp()
    }

    /// An exponential value with the rate 1.
    pub fn exponential<T: RandomFloat>(&mut self) -> T {
        standard_exponential::<T>(self.next_bits::<T>())
    }

    /// A gamma value with this shape and the scale 1. It is NaN unless the shape is positive and finite.
    pub fn gamma<T: RandomFloat>(&mut self, shape: T) -> T {
        if !(shape > T::ZERO && shape < T::INFINITY) {
            return T::NAN;
        }
        // This is the method of Marsaglia and Tsang. It reaches a shape below 1 from the shape above.
        let d = if shape < T::ONE { shape + T::ONE } else { shape } - (1.0_f64 / 3.0) as T;
        let c = T::ONE / (3.0 as T * d.sqrt());
        for _ in 0..ATTEMPTS {
            let (first, second) = self.next_block();
            let (angle, test, boost) = if const { is_wide::<T>() } {
                let (third, fourth) = self.next_block();
                (second, third, fourth)
            } else {
                (first >> 32, second, second >> 32)
            };
            let (x, u) = (box_muller::<T>(first, angle).0, positive_unit::<T>(test));
            let (t, square) = (c * x, x * x);
            // The last test has `1 − v + ln v` for `v = (1 + t)³`, in a form that does not cancel.
            if t > -T::ONE
                && (u < T::ONE - 0.0331 as T * square * square
                    || u.ln()
                        < 0.5 as T * square
                            + d * (3.0 as T * (t.ln_1p() - t) - t * t * (3.0 as T + t)))
            {
                let value = d * ((T::ONE + t) * (T::ONE + t) * (T::ONE + t));
                return if shape < T::ONE {
                    value * (positive_unit::<T>(boost).ln() / shape).exp()
                } else {
                    value
                };
            }
        }
        T::NAN
    }

    /// A Poisson value with this mean, which should be at most 10⁹. It is 0 unless the mean is positive.
    pub fn poisson(&mut self, mean: f64) -> u32 {
        if mean >= LARGE_POISSON_MEAN {
            self.poisson_by_rejection(mean)
        } else {
            self.poisson_by_inversion(mean)
        }
    }

    /// `true` with this probability, rounded down to a multiple of 2⁻³².
    pub fn bernoulli(&mut self, probability: f64) -> bool {
        (self.next_u32() as u64) < bernoulli_threshold(probability)
    }

    /// Moves past the next 1, 2 or 4 words that start at a multiple of their count. They are then
    /// in `block`, from the word that this returns.
    fn advance(&mut self, words: u64) -> u32 {
        let start = self.position.wrapping_add(words - 1) & !(words - 1);
        if start & 3 == 0 {
            self.block = block_of(schedule(self.key), self.stream, start >> 2);
        }
        self.position = start.wrapping_add(words);
        start as u32 & 3
    }

    /// The halves of the next whole block.
    fn next_block(&mut self) -> (u64, u64) {
        self.advance(4);
        (half_of(self.block, false), half_of(self.block, true))
    }

    fn next_bits<T: Real>(&mut self) -> u64 {
        if const { is_wide::<T>() } { self.next_u64() } else { self.next_u32() as u64 }
    }

    /// A uniform number below `span`, whose [`rejected_below`] is `threshold`.
    pub(crate) fn offset_below<T: Int>(&mut self, span: u64, threshold: u64) -> u64 {
        loop {
            let (offset, rest) = scale_down::<T>(self.next_bits::<T>(), span);
            if rest >= threshold {
                return offset;
            }
        }
    }

    /// Walks up the cumulative distribution. Both sides are scaled by `k!`, which saves the divisions.
    fn poisson_by_inversion(&mut self, mean: f64) -> u32 {
        let (mut rest, mut term) = (self.uniform::<f64>(), (-mean).exp());
        let mut k = 0_u32;
        // Rounding can leave a rest that no term reaches, with a probability of about 10⁻¹⁶.
        while rest >= term && k < 50 {
            k += 1;
            rest = (rest - term) * k as f64;
            term *= mean;
        }
        k
    }

    /// Hörmann's transformed rejection with a squeeze (PTRS).
    pub(crate) fn poisson_by_rejection(&mut self, mean: f64) -> u32 {
        let b = 0.931 + 2.53 * mean.sqrt();
        let (a, squeeze) = (0.02483 * b - 0.059, 0.9277 - 3.6224 / (b - 2.0));
        for _ in 0..ATTEMPTS {
            let (first, second) = self.next_block();
            let (u, v) = (unit::<f64>(first) - 0.5, positive_unit::<f64>(second));
            let edge = 0.5 - u.abs();
            let k = ((2.0 * a / edge + b) * u + mean + 0.43).floor();
            if edge >= 0.07 && v <= squeeze {
                return k as u32;
            }
            if k >= 0.0 && (edge >= 0.013 || v <= edge) {
                let hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
                if (v * hat).ln() <= k * mean.ln() - mean - ln_factorial(k) {
                    return k as u32;
                }
            }
        }
        u32::MAX
    }
}

/// The number of words that count as a success.
#[device_fn]
pub(crate) fn bernoulli_threshold(probability: f64) -> u64 {
    (probability * 4_294_967_296.0) as u64
}
