//! One long complex line as two passes of many short ones, which the cores can share.
//!
//! This is the four-step method. For a length of `n₁·n₂`, the first pass transforms the `n₂` lines whose
//! elements lie `n₂` apart, and multiplies element `k` of line `j` by the root of unity number `j·k`. The
//! second transforms across those lines.

use std::f64::consts::TAU;

use enq_core::Result;
use enq_kit::host::{fallible, vectorized};
use num_complex::{Complex, Complex64};

use super::lines::Pass;
use super::plan::{Plan, Real};
use crate::problem::{Dim, INPUT, OUTPUT, Problem};

/// Shorter lines fit a core's cache, and gain little.
const LONG: usize = 1 << 17;
/// With this many lines, the cores share those instead.
const MANY_LINES: usize = 4;
/// The least factor. A length that has no such pair of factors is not split.
const LEAST_FACTOR: usize = 32;
/// The neighbours whose roots are one root times a short table.
const RUN: usize = 32;

/// The lengths of the two passes, if `problem` is split.
pub(super) fn factors(problem: &Problem) -> Option<[usize; 2]> {
    let [Dim { len, .. }] = *problem.axes else { return None };
    (!problem.kind.is_real() && len >= LONG && problem.batch.positions() < MANY_LINES)
        .then_some(())?;
    let first = (LEAST_FACTOR..=len.isqrt()).rev().find(|&factor| len.is_multiple_of(factor))?;
    Some([first, len / first])
}

/// The roots of unity of one length. Each is the product of an entry of either table.
pub(super) struct Roots {
    fine: Vec<Complex64>,
    coarse: Vec<Complex64>,
}

impl Roots {
    pub(super) fn new(len: usize, is_forward: bool) -> Self {
        let (count, turn) = (len.isqrt() + 1, if is_forward { -TAU } else { TAU });
        let table = |step: usize| {
            (0..count).map(move |k| Complex64::cis(turn * ((k * step) as f64 / len as f64)))
        };
        Self { fine: table(1).collect(), coarse: table(count).collect() }
    }

    /// Multiplies each element of the line with this number by its root. The line has at least [`RUN`].
    pub(super) fn apply<T: Real>(&self, number: usize, line: &mut [Complex<T>]) {
        let root = |k: usize| {
            let (index, count) = (number * k, self.fine.len());
            let root = self.coarse[index / count] * self.fine[index % count];
            Complex::new(T::of(root.re), T::of(root.im))
        };
        let near: [_; RUN] = std::array::from_fn(root);
        vectorized(
            #[inline(always)]
            || {
                for (run, values) in line.chunks_mut(RUN).enumerate() {
                    let far = root(run * RUN);
                    values
                        .iter_mut()
                        .zip(near)
                        .for_each(|(value, near)| *value = *value * near * far);
                }
            },
        );
    }
}

/// # Safety
/// - As for [`transform`](super::transform), and `plan` was made for the problem's [`factors`].
pub(super) unsafe fn transform<T: Real>(
    (plan, roots): (&Plan<T>, &Roots),
    problem: &Problem,
    from: *const Complex<T>,
    to: *mut Complex<T>,
) -> Result<()> {
    let ([first, second], [axis]) = (&*plan.complex, &*problem.axes) else { return Ok(()) };
    let ([n1, n2], [step, last_step]) = ([first.len(), second.len()], axis.strides);
    // The first pass moves elements between lines, so it cannot be in place.
    let mut temporary = fallible::zeros::<Complex<T>>(if from == to { axis.len } else { 0 })?;
    let between = if from == to { 1 } else { last_step };
    let pass = |lens: [usize; 2], along: [isize; 2], across: [isize; 2], scale: f64, roots| Pass {
        axis: Dim { len: lens[0], strides: along },
        others: [Dim { len: lens[1], strides: across }].into_iter().collect(),
        scale: T::of(scale),
        roots,
        is_parallel: true,
    };
    let (rows, columns) = (n1 as isize, n2 as isize);
    let down = pass([n1, n2], [columns * step, between], [step, rows * between], 1.0, Some(roots));
    let across = pass(
        [n2, n1],
        [rows * between, rows * last_step],
        [between, last_step],
        problem.scale,
        None,
    );
    for position in 0..problem.batch.positions() {
        let offsets = problem.batch.offsets(position);
        // SAFETY: both passes visit each element of this line once, in the tensors or in the temporary.
        unsafe {
            let (input, output) = (from.offset(offsets[INPUT]), to.offset(offsets[OUTPUT]));
            let middle = if from == to { temporary.as_mut_ptr() } else { output };
            down.run(first, input, middle)?;
            across.run(second, middle, output)?;
        }
    }
    Ok(())
}
