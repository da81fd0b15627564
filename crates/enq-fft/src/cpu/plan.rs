//! The plans of rustfft and realfft, which a stream keeps for the lengths that it has transformed.

use std::sync::Arc;

use enq_core::op::{InitContext, State};
use enq_core::{BoxError, Element};
use enq_kit::host::fallible;
use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{FftDirection, FftNum, FftPlanner};

use super::split::{self, Roots};
use crate::problem::{Kind, MAX_RANK, Problem};

/// `f32` or `f64`.
pub(super) trait Real: FftNum + Element {
    fn of(value: f64) -> Self {
        Self::from_f64(value).unwrap_or_else(Self::one)
    }
}

impl Real for f32 {}
impl Real for f64 {}

type Keeping<L, T> =
    fn(&L, &[<L as Line<T>>::Input], &mut [<L as Line<T>>::Output], &mut [Complex<T>]);

/// The transform of lines of one length.
pub(super) trait Line<T: Real>: Sync + Sized {
    type Input: Element;
    type Output: Element;

    /// Transforms equally many whole lines without changing the input, if the library can.
    const KEEPING: Option<Keeping<Self, T>> = None;

    /// The elements of a line of the input and of the output, and of the scratch.
    fn lens(&self) -> [usize; 3];

    /// Transforms equally many whole lines, and leaves anything in `input`.
    fn process(
        &self,
        input: &mut [Self::Input],
        output: &mut [Self::Output],
        scratch: &mut [Complex<T>],
    );
}

impl<T: Real> Line<T> for Arc<dyn rustfft::Fft<T>> {
    type Input = Complex<T>;
    type Output = Complex<T>;

    const KEEPING: Option<Keeping<Self, T>> = Some(|fft, input, output, scratch| {
        fft.process_immutable_with_scratch(input, output, scratch)
    });

    fn lens(&self) -> [usize; 3] {
        let scratch = self.get_outofplace_scratch_len().max(self.get_immutable_scratch_len());
        [self.len(), self.len(), scratch]
    }

    fn process(
        &self,
        input: &mut [Complex<T>],
        output: &mut [Complex<T>],
        scratch: &mut [Complex<T>],
    ) {
        self.process_outofplace_with_scratch(input, output, scratch);
    }
}

impl<T: Real> Line<T> for Arc<dyn RealToComplex<T>> {
    type Input = T;
    type Output = Complex<T>;

    fn lens(&self) -> [usize; 3] {
        [self.len(), self.complex_len(), self.get_scratch_len()]
    }

    fn process(&self, input: &mut [T], output: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let outputs = output.chunks_exact_mut(self.complex_len());
        for (input, output) in input.chunks_exact_mut(self.len()).zip(outputs) {
            // It fails only for slices of other lengths.
            let _ = self.process_with_scratch(input, output, scratch);
        }
    }
}

impl<T: Real> Line<T> for Arc<dyn ComplexToReal<T>> {
    type Input = Complex<T>;
    type Output = T;

    fn lens(&self) -> [usize; 3] {
        [self.complex_len(), self.len(), self.get_scratch_len()]
    }

    fn process(&self, input: &mut [Complex<T>], output: &mut [T], scratch: &mut [Complex<T>]) {
        let outputs = output.chunks_exact_mut(self.len());
        for (input, output) in input.chunks_exact_mut(self.complex_len()).zip(outputs) {
            input[0].im = T::zero();
            if self.len().is_multiple_of(2) {
                input[self.len() / 2].im = T::zero();
            }
            // It fails only for slices of other lengths, or if those two parts are not zero.
            let _ = self.process_with_scratch(input, output, scratch);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    kind: Kind,
    /// The lengths of the axes, and then zeros.
    lens: [usize; MAX_RANK],
    /// The lengths of the passes, if one long line is split.
    factors: Option<[usize; 2]>,
}

impl Key {
    pub(super) fn of(problem: &Problem) -> Self {
        let lens = std::array::from_fn(|axis| problem.axes.get(axis).map_or(0, |dim| dim.len));
        Self { kind: problem.kind, lens, factors: split::factors(problem) }
    }
}

pub(super) struct Plan<T> {
    /// One for each axis, but for the last of a real transform.
    pub(super) complex: Vec<Arc<dyn rustfft::Fft<T>>>,
    pub(super) real_forward: Option<Arc<dyn RealToComplex<T>>>,
    pub(super) real_inverse: Option<Arc<dyn ComplexToReal<T>>>,
    /// If it has these, `complex` has the two passes of a split line.
    pub(super) roots: Option<Roots>,
}

/// A stream's state. A command that is running shares it.
pub(super) struct Plans<T>(pub(super) Arc<Plan<T>>);

impl<T: Real> State for Plans<T> {
    type Key = Key;

    fn init(_: &mut InitContext<'_>, &Key { kind, lens, factors }: &Key) -> Result<Self, BoxError> {
        let roots = factors.map(|_| Roots::new(lens[0], kind.is_forward()));
        let mut lens = factors.map_or(lens.to_vec(), Vec::from);
        lens.retain(|&len| len > 0);
        // The planners end the process if they find no room for their tables, which are at least this large.
        fallible::check_room::<Complex<T>>(lens.iter().copied().max().unwrap_or(0))?;
        let real = lens.pop_if(|_| kind.is_real());
        let direction =
            if kind.is_forward() { FftDirection::Forward } else { FftDirection::Inverse };
        let (mut planner, mut real_planner) = (FftPlanner::new(), RealFftPlanner::new());
        let (forward, inverse) = if kind.is_forward() { (real, None) } else { (None, real) };
        Ok(Self(Arc::new(Plan {
            complex: lens.into_iter().map(|len| planner.plan_fft(len, direction)).collect(),
            real_forward: forward.map(|len| real_planner.plan_fft_forward(len)),
            real_inverse: inverse.map(|len| real_planner.plan_fft_inverse(len)),
            roots,
        })))
    }
}
