//! One transform with any axes and layouts, and the cases that draw them.

use enq_conformance::operators::{Checked, ensure};
use enq_conformance::{Target, first_seed, one_in};
use enq_core::prelude::*;
use enq_core::{Result, View, ViewMut};
use enq_kit::TypedElement;
use fastrand::Rng;
use num_complex::{Complex, Complex64};

use super::reference::{halved, indices, transform};
use super::{is_fake, queue};
use crate::problem::{INPUT, Kind, OUTPUT, Side};
use crate::{Fft, Norm, Tensor, TensorLayout, TensorMut};

const KINDS: [Kind; 4] = [Kind::Forward, Kind::Inverse, Kind::RealForward, Kind::RealInverse];

#[derive(Debug)]
struct Trial {
    kind: Kind,
    is_double: bool,
    is_in_place: bool,
    norm: Norm,
    /// With the transform's own lengths.
    shape: Vec<usize>,
    axes: Vec<usize>,
    /// Each side's layout, and the element of its buffer at which that starts.
    sides: [(TensorLayout, usize); 2],
}

/// Lengths of each of the libraries' algorithms: tiny, powers of two, smooth, and primes small and large.
pub(super) fn lengths(target: &Target) -> Checked {
    let lens = [1, 2, 3, 4, 7, 12, 17, 64, 90, 131, 243, 359];
    let trial = |rng: &mut Rng, number: usize| {
        Trial::new(rng, KINDS[number % 4], vec![lens[number / 4]], vec![0], false)
    };
    run_trials(target, 4 * lens.len(), &trial)
}

pub(super) fn random_layouts(target: &Target) -> Checked {
    let trial = |rng: &mut Rng, number: usize| {
        let rank = rng.usize(1..=5);
        let lens = &[1, 2, 3, 4, 5, 8, 6, 9, 16, 37][..[10, 10, 9, 6, 4][rank - 1]];
        let shape = Vec::from_iter((0..rank).map(|_| lens[rng.usize(..lens.len())]));
        let mut axes = Vec::from_iter(0..rank);
        if rng.bool() {
            rng.shuffle(&mut axes);
        }
        let axes = axes.split_off(rank - rng.usize(1..=rank.min(3)));
        Trial::new(rng, KINDS[number % 4], shape, axes, true)
    };
    run_trials(target, 240 / one_in()?, &trial)
}

fn run_trials(target: &Target, count: usize, trial: &dyn Fn(&mut Rng, usize) -> Trial) -> Checked {
    let q = target.queue()?;
    let (q, seed) = (if is_fake(&q) { q } else { queue(target)? }, first_seed()?);
    let mut rng = Rng::with_seed(seed);
    enq_conformance::operators::all((0..count).map(|number| {
        let trial = trial(&mut rng, number);
        let outcome = match trial.is_double {
            true => trial.check::<f64>(&q, &mut rng, |value| value, 1e-13),
            false => trial.check::<f32>(&q, &mut rng, |value| value as f32, 1e-5),
        };
        outcome.map_err(|error| format!("{error}, in {trial:?} of seed {seed}").into())
    }))
}

impl Trial {
    fn new(
        rng: &mut Rng,
        kind: Kind,
        shape: Vec<usize>,
        axes: Vec<usize>,
        is_strided: bool,
    ) -> Self {
        let (is_in_place, last) = (rng.u8(..3) == 0, axes[axes.len() - 1]);
        let mut order = Vec::from_iter(0..shape.len());
        let mut sides = [INPUT, OUTPUT].map(|side| {
            let is_halved = kind.is_real() && (is_in_place || !kind.is_real_on(side));
            let shape = if is_halved { halved(&shape, &axes) } else { shape.clone() };
            match rng.u8(..4) {
                0 => rng.shuffle(&mut order),
                1 => order.reverse(),
                _ => {}
            }
            let is_padded = is_in_place && kind.is_real();
            order.sort_by_key(|&axis| is_padded && axis == last);
            let has_gaps = is_strided && rng.u8(..3) == 0;
            let (mut strides, mut reach) = (vec![0; shape.len()], 1);
            for &axis in order.iter().rev() {
                let may_gap = has_gaps && !(is_padded && axis == last);
                strides[axis] = reach + if may_gap { rng.usize(..3) } else { 0 };
                reach = strides[axis] * shape[axis];
            }
            // An input may repeat its elements, or have windows that overlap.
            if is_strided && side == INPUT && rng.u8(..8) == 0 {
                strides[rng.usize(..shape.len())] = rng.usize(..3);
            }
            let layout = TensorLayout::strided(&shape, &strides).expect("it is small");
            (layout, rng.usize(..4).saturating_sub(2))
        });
        if is_in_place {
            sides[INPUT] = sides[OUTPUT];
        }
        let norm = [Norm::Backward, Norm::Ortho, Norm::Forward][rng.usize(..3)];
        Self { kind, is_double: rng.bool(), is_in_place, norm, shape, axes, sides }
    }

    /// The real numbers of an element of the tensor of this side.
    fn parts(&self, side: Side) -> usize {
        if self.kind.is_real_on(side) && !self.is_in_place { 1 } else { 2 }
    }

    /// Where each element of a side starts among the real numbers of its buffer.
    fn places(&self, side: Side) -> Vec<usize> {
        let ((layout, start), last) = (self.sides[side], self.axes[self.axes.len() - 1]);
        let is_padded = self.kind.is_real_on(side) && self.is_in_place;
        let place = |mut index: Vec<usize>| {
            let along = if is_padded { std::mem::take(&mut index[last]) } else { 0 };
            (start + layout.offset(&index).expect("it is inside")) * self.parts(side) + along
        };
        indices(if is_padded { &self.shape } else { layout.dims() }).map(place).collect()
    }

    /// Every number of both buffers starts as noise, and only those of the output may change.
    fn check<T>(&self, q: &Queue, rng: &mut Rng, narrow: fn(f64) -> T, tolerance: f64) -> Checked
    where
        T: TypedElement + Into<f64>,
        Complex<T>: TypedElement,
    {
        let [before_x, before_y] = [INPUT, OUTPUT].map(|side| {
            let len = (self.sides[side].0.storage_len() + 3) * self.parts(side);
            Vec::from_iter((0..len).map(|_| narrow(2.0 * rng.f64() - 1.0)))
        });
        let (x, mut y) = (q.upload(&before_x)?, q.upload(&before_y)?);
        let starts = [INPUT, OUTPUT].map(|side| self.sides[side].1 * self.parts(side));
        self.enqueue(q, x.slice(starts[INPUT]..)?, y.slice_mut(starts[OUTPUT]..)?)?;
        let widen = |values: Vec<T>| Vec::from_iter(values.into_iter().map(Into::<f64>::into));
        let (after_x, got) = (widen(q.download(&x)?.wait()?), widen(q.download(&y)?.wait()?));
        let (before_x, before_y) = (widen(before_x), widen(before_y));
        ensure!(after_x == before_x, "the input has changed");
        self.compare(
            if self.is_in_place { &before_y } else { &before_x },
            &before_y,
            got,
            tolerance,
        )
    }

    fn compare(&self, x: &[f64], before: &[f64], mut got: Vec<f64>, tolerance: f64) -> Checked {
        let kind = self.kind;
        let element =
            |at: usize| Complex64::new(x[at], if kind.is_real_on(INPUT) { 0.0 } else { x[at + 1] });
        let input = Vec::from_iter(self.places(INPUT).into_iter().map(element));
        let len = self.axes.iter().map(|&axis| self.shape[axis] as f64).product::<f64>();
        let scale = match self.norm {
            Norm::Backward => {
                if kind.is_forward() {
                    1.0
                } else {
                    1.0 / len
                }
            }
            Norm::Ortho => 1.0 / len.sqrt(),
            Norm::Forward => {
                if kind.is_forward() {
                    1.0 / len
                } else {
                    1.0
                }
            }
        };
        let want = transform(kind, &self.shape, &self.axes, &input);
        let limit = tolerance * scale * want.iter().map(|value| value.norm()).fold(1.0, f64::max);
        for (place, want) in self.places(OUTPUT).into_iter().zip(want) {
            let parts =
                [want.re, want.im].into_iter().take(if kind.is_real_on(OUTPUT) { 1 } else { 2 });
            for (at, want) in (place..).zip(parts.map(|part| part * scale)) {
                ensure!((got[at] - want).abs() <= limit, "number {at} is {}, not {want}", got[at]);
                got[at] = before[at];
            }
        }
        if self.is_in_place && kind == Kind::RealInverse {
            self.places(INPUT)
                .into_iter()
                .for_each(|at| got[at..at + 2].copy_from_slice(&before[at..at + 2]));
        }
        ensure!(got == before, "a number outside the output has changed");
        Ok(())
    }

    fn enqueue<T: TypedElement>(&self, q: &Queue, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()>
    where
        Complex<T>: TypedElement,
    {
        let (fft, [(from, _), (to, _)]) = (Fft::along(&self.axes).norm(self.norm), &self.sides);
        let len = self.shape[self.axes[self.axes.len() - 1]];
        let complex_x = || Tensor::<Complex<T>>::from_view(x.into_cast()?, from);
        // Makes the public call, or on the fake driver the same call with the stand-in.
        macro_rules! call {
            ($public:expr, $source:expr, $y:expr) => {{
                #[cfg(any(feature = "cuda", feature = "hip"))]
                if is_fake(q) {
                    use crate::routines::Source::*;
                    #[allow(unused_imports, reason = "a call in place has no input")]
                    use crate::{AsTensor, AsTensorMut};
                    let y = &mut $y.tensor_arg_mut();
                    return super::stand_in::submit(q, fft.validate(q, self.kind, $source, y)?);
                }
                $public
            }};
        }
        if self.parts(OUTPUT) == 1 {
            let (x, y) = (&complex_x()?, &mut TensorMut::from_view(y, to)?);
            return call!(fft.inverse_real(q, x, y), Tensor(x.tensor_arg()), y);
        }
        let y = &mut TensorMut::<Complex<T>>::from_view(y.into_cast()?, to)?;
        match (self.kind, self.is_in_place) {
            (Kind::Forward, true) => call!(fft.forward_in_place(q, y), InPlace, y),
            (Kind::Inverse, true) => call!(fft.inverse_in_place(q, y), InPlace, y),
            (Kind::RealForward, true) => {
                call!(fft.forward_real_in_place(q, len, y), Padded(len), y)
            }
            (Kind::RealInverse, _) => call!(fft.inverse_real_in_place(q, len, y), Padded(len), y),
            (Kind::RealForward, false) => {
                let x = &Tensor::from_view(x, from)?;
                call!(fft.forward_real(q, x, y), Tensor(x.tensor_arg()), y)
            }
            (kind, false) => {
                let x = &complex_x()?;
                let public = if kind == Kind::Forward { Fft::forward } else { Fft::inverse };
                call!(public(&fft, q, x, y), Tensor(x.tensor_arg()), y)
            }
        }
    }
}
