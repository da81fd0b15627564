//! The code for devices with host memory: vectorised loops on all cores. A pass is one command.

mod apply;
mod lines;
mod sums;
mod tensor;

use enq_core::op::{self, Call, Host};
use enq_core::{Queue, Result, Value};
use enq_kit::ElementType;
use enq_kit::host::fallible;

use self::apply::{InputGradient, Normalize};
use self::lines::on_pool;
use self::sums::{Weight, sums};
use self::tensor::{Input, Output};
use crate::bnorm::formulas::{
    Scalars, coefficients, gradient_coefficients, inverse_deviation, is_out_of_range, or_else,
    running, statistics,
};
use crate::bnorm::geometry::Geometry;
use crate::bnorm::{backward, forward};

type Shape = (Value<Geometry>, Value<Scalars>, Value<ElementType>);
type Read<'a, T, const N: usize> = [Option<&'a [T]>; N];
type Written<'a, T, const N: usize> = [Option<&'a mut [T]>; N];

/// The given statistics, the scale and the shift; then the saved statistics and the averages.
type ForwardVectors<'a> = ([Read<'a, f32, 2>; 2], [Written<'a, f32, 2>; 2]);
/// The statistics and the scale; then the gradients of the shift and of the scale.
type BackwardVectors<'a> = ([&'a [f32]; 2], Option<&'a [f32]>, Written<'a, f32, 2>);
/// The inputs that may be left out, the main output, and the other.
type Tensors<'a> = (Read<'a, u8, 2>, &'a mut [u8], Option<&'a mut [u8]>);

pub(crate) fn forward(q: &Queue, pass: forward::Pass) -> Result<()> {
    let forward::Pass { options, geometry, scalars, ty, x, addend, y } = pass;
    let forward::Options { given, saved, running, scale, shift, slope, mask, .. } = options;
    let shape = (Value(geometry), Value(scalars), Value(ty));
    let vectors = ([each(given), [scale, shift]], [each(saved), each(running)]);
    let args = (shape, slope, vectors, ([x, addend], y, mask));
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe {
        submit(q, forward::NAME, args, |cx| {
            Ok(cx.enqueue(|(shape, slope, vectors, tensors)| {
                Ok(on_pool(shape.0.0, || run_forward(shape, slope, vectors, tensors))?)
            })?)
        })
    }
}

fn run_forward(shape: Shape, slope: f32, vectors: ForwardVectors, tensors: Tensors) -> Result<()> {
    let ((Value(geometry), _, Value(ty)), (inputs @ [x, _], y, mask)) = (shape, tensors);
    let table = forward_table(shape, Input { ty, bytes: x.unwrap_or(y) }, vectors)?;
    let [x, addend] = inputs.map(|bytes| bytes.map(|bytes| Input { ty, bytes }));
    let (y, mask) = (Output::new(ty, y), mask.map(|mask| Output::new(ElementType::I8, mask)));
    Normalize { x, addend, slope, y, mask }.run(geometry, &table)
}

pub(crate) fn backward(q: &Queue, pass: backward::Pass) -> Result<()> {
    let backward::Pass { options, geometry, scalars, ty, x, dy, dx, of_addend } = pass;
    let needs_sums = options.needs_sums();
    let backward::Options { statistics, global, scale, mask, of_scale, of_shift, .. } = options;
    let shape = (Value(geometry), Value(scalars), Value(ty));
    let vectors = (statistics, scale, [of_shift, of_scale]);
    let args = (shape, [needs_sums, global], vectors, x, ([dy, mask], dx, of_addend));
    // SAFETY: the closure only enqueues, and the work touches only its arguments.
    unsafe {
        submit(q, backward::NAME, args, |cx| {
            Ok(cx.enqueue(|(shape, modes, vectors, x, tensors)| {
                Ok(on_pool(shape.0.0, || run_backward(shape, modes, vectors, x, tensors))?)
            })?)
        })
    }
}

fn run_backward(
    (Value(geometry), Value(scalars), Value(ty)): Shape,
    [needs_sums, global]: [bool; 2],
    vectors: BackwardVectors,
    x: &[u8],
    ([dy, mask], dx, of_addend): Tensors,
) -> Result<()> {
    let (x, [mean, variance]) = (Input { ty, bytes: x }, vectors.0);
    let weight = Weight::Gradient(Input { ty, bytes: dy.unwrap_or(dx) }, mask);
    let totals =
        if needs_sums { sums(geometry, x, mean, weight) } else { fallible::zeros(mean.len()) }?;
    let measures = !global && variance.iter().any(|&variance| is_out_of_range(variance, scalars));
    let moments = measures.then(|| sums(geometry, x, mean, Weight::Distance)).transpose()?;
    let table = backward_table(scalars, &totals, moments.as_deref(), vectors)?;
    let (x, dy) = (Some(x).filter(|_| !global), dy.map(|bytes| Input { ty, bytes }));
    let (dx, of_addend) = (Output::new(ty, dx), of_addend.map(|bytes| Output::new(ty, bytes)));
    InputGradient { x, dy, mask, dx, of_addend }.run(geometry, &table)
}

/// [`op::submit`] with the arguments before the closure, so that rustc infers its types from them.
///
/// # Safety
/// - As for [`op::submit`].
unsafe fn submit<A: enq_core::Args>(
    q: &Queue,
    name: &'static str,
    args: A,
    enqueue: op::EnqueueFn<Host, A::Raw, ()>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { op::submit(q, Call::new(name, enqueue).self_contained(), args) }
}

fn each<V>(pair: Option<[V; 2]>) -> [Option<V>; 2] {
    pair.map_or([None, None], |pair| pair.map(Some))
}

/// Each channel's coefficients. It writes the statistics that were asked for.
fn forward_table(
    (Value(geometry), Value(scalars), _): Shape,
    x: Input,
    ([given, [scale, shift]], [mut saved, mut averages]): ForwardVectors,
) -> Result<Vec<[f32; 4]>> {
    let all: Vec<(f64, f64)> = if let [Some(mean), Some(variance)] = given {
        fallible::collect(
            mean.iter().zip(variance).map(|(&mean, &variance)| (mean.into(), variance.into())),
        )?
    } else {
        let pivots =
            fallible::collect((0..geometry.channels).map(|c| x.element(geometry.first_of(c))))?;
        let totals = sums(geometry, x, &pivots, Weight::Distance)?.into_iter().zip(&pivots);
        fallible::collect(
            totals.map(|([sum, squares], &pivot)| statistics(pivot, sum, squares, scalars)),
        )?
    };
    let entry = |(c, (mean, variance)): (usize, (f64, f64))| {
        if let [Some(means), Some(variances)] = &mut saved {
            (means[c], variances[c]) = (mean as f32, variance as f32);
        }
        if let [Some(means), Some(variances)] = &mut averages {
            (means[c], variances[c]) = running((means[c], variances[c]), mean, variance, scalars);
        }
        let [scale, shift] = [scale, shift].map(Option::unwrap_or_default);
        let inverse = inverse_deviation(variance, scalars);
        coefficients(mean, inverse, or_else(scale, c, 1.0), or_else(shift, c, 0.0), true)
    };
    fallible::collect(all.into_iter().enumerate().map(entry))
}

/// Each channel's coefficients. It writes the gradients of the shift and the scale on request.
/// `moments` are the sums of `x − μ` and of its square, if some variance had to be measured again.
fn backward_table(
    scalars: Scalars,
    totals: &[[f64; 2]],
    moments: Option<&[[f64; 2]]>,
    ([mean, variance], scale, mut results): BackwardVectors,
) -> Result<Vec<[f32; 6]>> {
    let entry = |(c, &[of_shift, weighted]): (usize, &[f64; 2])| {
        let variance = match moments.filter(|_| is_out_of_range(variance[c], scalars)) {
            Some(moments) => moments[c][1] / scalars.count,
            None => variance[c].into(),
        };
        let inverse = inverse_deviation(variance, scalars);
        let (scale, of_scale) = (or_else(scale.unwrap_or_default(), c, 1.0), weighted * inverse);
        for (result, gradient) in results.iter_mut().zip([of_shift, of_scale]) {
            result.iter_mut().for_each(|result| result[c] = gradient as f32);
        }
        gradient_coefficients(mean[c], inverse, scale, of_shift, of_scale, scalars, true)
    };
    fallible::collect(totals.iter().enumerate().map(entry))
}
