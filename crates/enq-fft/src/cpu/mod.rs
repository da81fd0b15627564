//! Transforms on the host, as a pass along each axis. rustfft and realfft transform the lines.

mod copy;
mod lines;
mod plan;
mod split;

use std::sync::Arc;

use enq_core::op::{self, Host};
use enq_core::view::{RawView, RawViewMut};
use enq_core::{Overwritten, Queue, Result, Value};
use enq_kit::host::fallible;
use num_complex::Complex;

use self::lines::Pass;
use self::plan::{Key, Plan, Plans, Real};
use crate::problem::{Call, Dims, INPUT, Kind, OUTPUT, Precision, Problem, Side};

/// Fewer elements are not worth waking the other cores for.
const PARALLEL: usize = 1 << 15;

type Raw = (Option<RawView<u8>>, RawViewMut<u8>, Value<Problem>);

pub(crate) fn submit(q: &Queue, call: Call<'_>) -> Result<()> {
    match call.problem.precision {
        Precision::Single => submit_as::<f32>(q, call),
        Precision::Double => submit_as::<f64>(q, call),
    }
}

fn submit_as<T: Real>(q: &Queue, call: Call<'_>) -> Result<()> {
    let Call { name, problem, input, output, overwrites } = call;
    let command = op::Call::<Host, Raw, Plans<T>>::with_key(name, Key::of(&problem), |cx| {
        let (args, plan) = (cx.args(), Arc::clone(&cx.state().0));
        Ok(cx.enqueue(move |_| {
            let Problem { axes, batch, .. } = args.2.0;
            let is_parallel = axes.positions() * batch.positions() >= PARALLEL;
            // SAFETY: these are the running command's arguments, and the plan is for their problem.
            let work = || unsafe { transform(&plan, &args, is_parallel) };
            Ok(if is_parallel { enq_cpu::on_compute_pool(work) } else { work() }?)
        })?)
    });
    let args = (input, Overwritten::when(overwrites, output), Value(problem));
    // SAFETY: the closure only enqueues, the work touches only its arguments, and a plan never changes.
    unsafe { op::submit(q, command.self_contained(), args) }
}

/// # Safety
/// - The command may read each position of the problem in the input, and write each in the output.
/// - `plan` was made for the problem, whose precision is that of `T`.
unsafe fn transform<T: Real>(plan: &Plan<T>, args: &Raw, is_parallel: bool) -> Result<()> {
    let &(input, output, Value(problem)) = args;
    let output = output.as_mut_ptr();
    let (source, is_in_place) =
        (input.map_or(output.cast_const(), |x| x.as_ptr()), input.is_none());
    if let Some(roots) = &plan.roots {
        // SAFETY: the caller's promise.
        return unsafe { split::transform((plan, roots), &problem, source.cast(), output.cast()) };
    }
    let last = problem.axes.len() - 1;
    let pass = |problem: &Problem, axis: usize| {
        let others = problem.axes_on(if problem.kind.is_real_on(INPUT) { OUTPUT } else { INPUT });
        let others = others.iter().enumerate().filter(|(index, _)| *index != axis);
        let others: Dims =
            others.map(|(_, dim)| *dim).chain(problem.batch.iter().copied()).collect();
        // The pass along the last axis is the one that scales.
        let scale = T::of(if axis == last { problem.scale } else { 1.0 });
        Pass { axis: problem.axes[axis], others: others.merged(), scale, roots: None, is_parallel }
    };
    let complex = |problem: &Problem, axis: usize, from: *const u8, to: *mut u8| {
        // SAFETY: the promise of each call below.
        unsafe { pass(problem, axis).run(&plan.complex[axis], from.cast(), to.cast()) }
    };

    // SAFETY: the caller's promise. Each pass takes its strides from the memory that it is given, and the
    // temporary has room for its dense layout.
    unsafe {
        if problem.kind != Kind::RealInverse {
            match &plan.real_forward {
                Some(real) => pass(&problem, last).run(real, source.cast(), output.cast())?,
                None => complex(&problem, last, source, output)?,
            }
            let in_output = with_strides(problem, INPUT, &problem, OUTPUT);
            return (0..last).rev().try_for_each(|axis| complex(&in_output, axis, output, output));
        }
        // The complex passes come first, and may not change an input that is only borrowed.
        let (mut spectrum, mut temporary) = (problem, Vec::<Complex<T>>::new());
        let (mut at, mut from) = (output, source);
        if last > 0 && !is_in_place {
            temporary = fallible::zeros(spectrum.make_dense(INPUT, false))?;
            at = temporary.as_mut_ptr().cast();
        }
        for axis in 0..last {
            let read = if axis == 0 { problem } else { spectrum };
            complex(&with_strides(read, OUTPUT, &spectrum, INPUT), axis, from, at)?;
            from = at;
        }
        let mut real = plan.real_inverse.iter();
        let outcome =
            real.try_for_each(|real| pass(&spectrum, last).run(real, from.cast(), output.cast()));
        drop(temporary);
        outcome
    }
}

/// `problem`, with the strides on `side` that `other` has on `other_side`.
fn with_strides(mut problem: Problem, side: Side, other: &Problem, other_side: Side) -> Problem {
    let own = problem.axes.iter_mut().chain(problem.batch.iter_mut());
    for (own, other) in own.zip(other.axes.iter().chain(other.batch.iter())) {
        own.strides[side] = other.strides[other_side];
    }
    problem
}
