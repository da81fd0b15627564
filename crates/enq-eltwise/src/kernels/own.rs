//! The kernel of a call whose tensors have strides on up to three axes. Each work-item takes its own
//! element of each, as in a program's kernels, so a batch fuses it with those.

use enq_core::view::{ErasedSpan, Read, Write};
use enq_core::{IfSome, Overwritten, Queue, Result, Value, View};
use enq_kernel::prelude::*;
use enq_kit::kernel::assembly::{self, Assembly, Parameter, Range, parameter};
use enq_kit::tensor::TensorArg;

use super::{lanes, number_of, steps};
use crate::formula::Formula;
use crate::nest::Nest;
use crate::program::{Direction, STEPS, Signature};
use crate::routines::{Call, FlatCall, INPUTS};

#[derive(Clone, Copy)]
pub(super) struct Own {
    pub(super) signature: Signature,
    /// A bit for each input that is the output.
    pub(super) in_place: u8,
    /// A bit for each input that has one element for all work-items, and is passed as a scalar.
    pub(super) scalars: u8,
}

/// Whether a large call whose work-items could take packs gets wide accesses from this kernel too.
pub(super) fn is_wide(nest: &Nest, call: &Call<'_, '_>) -> bool {
    let (ty, inner) = (call.output.element_type(), &nest.loops[0]);
    let suits = |(input, column): (&Option<&TensorArg<'_, Read>>, usize)| {
        input.is_none_or(|input| {
            let is_packed = inner.step[column] == 1 && input.address().is_multiple_of(super::PACK);
            strides(nest, column) == [0; 3] || is_packed && input.element_type().size() <= ty.size()
        })
    };
    call.output.address().is_multiple_of(super::PACK)
        && (nest.depth == 1 || inner.size.is_multiple_of(lanes(ty) as u64))
        && call.inputs.iter().zip(1..).all(suits)
}

/// The strides of a tensor on the three innermost loops.
fn strides(nest: &Nest, column: usize) -> [isize; 3] {
    std::array::from_fn(|axis| nest.loops().get(axis).map_or(0, |own| own.step[column] as isize))
}

#[inline]
pub(crate) fn submit_flat(q: &Queue, call: FlatCall<'_, '_>) -> Result<()> {
    let FlatCall { direction, len, step: (formula, constants), inputs, output, .. } = call;
    let (ty, is_backward) = (output.element_type(), direction == Direction::Backward);
    let mut signature = Signature::new(ty, direction);
    signature.push(formula, ty);
    if is_backward {
        signature.push(Formula::Mul, ty);
    }
    let inputs = &inputs[..1 + usize::from(is_backward)];
    // SAFETY: all tensors have `len` elements with no gaps.
    unsafe {
        launch::<2, 1>(q, signature, &[constants], [len, 1, 1], output, inputs, |_| [1, 0, 0])
    }
}

/// `nest` has at most three loops, and no bounds.
pub(super) fn submit(q: &Queue, call: Call<'_, '_>, nest: &Nest) -> Result<()> {
    let Call { program, output, inputs, .. } = call;
    let sizes =
        std::array::from_fn(|axis| nest.loops().get(axis).map_or(1, |own| own.size as usize));
    let (signature, strides) = (program.signature, |column| strides(nest, column));
    // SAFETY: each position of such a nest is an element of every tensor, and another one of the output.
    unsafe {
        launch::<INPUTS, STEPS>(q, signature, &program.constants, sizes, output, inputs, strides)
    }
}

/// Launches a program of up to `N` inputs, whose first `S` steps hold all its unary ones.
///
/// # Safety
/// - The queue's device is a GPU.
/// - Over `sizes`, the `strides` of the output and then of each input lead to that tensor's elements.
///   Those of the output lead to each once.
#[inline(always)]
unsafe fn launch<const N: usize, const S: usize>(
    q: &Queue,
    signature: Signature,
    constants: &[[u64; 3]; S],
    sizes: [usize; 3],
    output: &mut TensorArg<'_, Write>,
    inputs: &[Option<&TensorArg<'_, Read>>],
    strides: impl Fn(usize) -> [isize; 3],
) -> Result<()> {
    let (mut kernel, mut range) = (Own { signature, in_place: 0, scalars: 0 }, Range::new(sizes));
    let mut own = [IfSome::<(ErasedSpan<u8, Read>, Value<[isize; 3]>)>(None); N];
    let mut scalars = [IfSome::<(ErasedSpan<u8, Read>, u64)>(None); N];
    range.add_elements(output.address(), strides(0));
    for (index, input) in inputs.iter().enumerate().take(N) {
        match (input, strides(1 + index)) {
            (None, _) => kernel.in_place |= 1 << index,
            (Some(input), [0, 0, 0]) => {
                kernel.scalars |= 1 << index;
                scalars[index] = IfSome(Some((input.memory(), 0)));
            }
            (Some(input), strides) => {
                range.add_elements(input.address(), strides);
                own[index] = IfSome(Some((input.memory(), Value(strides))));
            }
        }
    }
    let constants: [_; S] = std::array::from_fn(|index| {
        let is_unary = signature.steps().get(index).is_some_and(|step| !step.is_binary());
        IfSome(is_unary.then_some((None::<View<u8>>, Value(constants[index]))))
    });
    let overwrites = kernel.in_place == 0 && output.has_no_gaps();
    let output = (Overwritten::when(overwrites, output.memory_mut()), Value(strides(0)));
    // SAFETY: these are the parameters that `build` declares, and the rest is the caller's promise.
    unsafe { assembly::launch(q, &kernel, &range, (output, own, scalars, constants)) }
}

impl Assembly for Own {
    fn name(&self) -> &'static str {
        "eltwise"
    }

    #[inline]
    fn variant(&self) -> usize {
        let Self { signature, in_place, scalars } = *self;
        // A call with no post-ops needs no lookup. Its number is odd, and all others are even.
        match signature.steps() {
            [first, rest @ ..] if rest.is_empty() || signature.direction == Direction::Backward => {
                let flags = 1 | (signature.direction as u8) << 1 | in_place << 2 | scalars << 4;
                u32::from_le_bytes([flags, signature.ty as u8, first.formula as u8, 0]) as usize
            }
            _ => 2 * number_of(signature, [in_place, scalars]),
        }
    }

    fn parameters(&self) -> Vec<Parameter> {
        let unary = self.signature.steps().iter().filter(|step| !step.is_binary()).count();
        let scalars = self.scalars.count_ones() as usize;
        let own =
            self.signature.input_types().count() - scalars - self.in_place.count_ones() as usize;
        let inputs =
            [(Parameter::Own, own), (Parameter::Scalar, scalars), (Parameter::Scalar, unary)];
        let inputs = inputs.into_iter().flat_map(|(kind, count)| vec![kind; count]);
        [Parameter::OwnMut].into_iter().chain(inputs).collect()
    }

    fn body(&self) {
        if self.signature.in_f64 { self.build::<f64>() } else { self.build::<f32>() }
    }
}

impl Own {
    fn build<F: Float>(&self) {
        let output = steps::output::<F>(self.signature.ty);
        let (has, mut inputs) = (|bits: u8, index: usize| bits >> index & 1 != 0, [None; INPUTS]);
        for is_scalar in [false, true] {
            for (index, ty) in self.signature.input_types().enumerate() {
                if !has(self.in_place, index) && has(self.scalars, index) == is_scalar {
                    inputs[index] = Some(steps::input::<F>(ty, is_scalar));
                }
            }
        }
        let steps = self.signature.steps().iter();
        let constants: Vec<_> =
            steps.map(|step| (!step.is_binary()).then(|| parameter("constants"))).collect();
        let constants = |step: usize| constants[step].unwrap_or_else(|| assembly::constant([0; 3]));
        let fetch = |input: usize, _| vec![inputs[input].unwrap_or_else(&output.load)];
        steps::compute(&self.signature, &constants, &fetch).into_iter().for_each(&output.store);
    }
}
