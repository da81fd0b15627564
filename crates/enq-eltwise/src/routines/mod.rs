//! The public calls. Each checks its arguments, and hands the call to the code for its device.

pub(crate) mod alg;
pub(crate) mod operation;

use enq_core::view::{ErasedSpan, Read, Write};
use enq_core::{Error, Overwritten, Queue, Result};
use enq_kit::tensor::TensorArg;
use enq_kit::{Implementations, Route};

use self::operation::PostOpKind;
use crate::element::needs_f64;
use crate::program::{Direction, Program, UnaryStep, first_step};
use crate::{AsTensor, AsTensorMut, Eltwise, Provider, Scalar};

const IMPLEMENTATIONS: Implementations =
    Implementations::NONE.host().kernel().provider(Provider::Cudnn);

/// Enqueues `dst ← f(src)`, for tensors of the same dimensions and of any two layouts.
///
/// `op` is an [`Alg`](crate::Alg), a [`Function`](crate::Function) or an [`Eltwise`]. Integers have
/// relu, linear and clip, with any post-ops.
#[inline]
pub fn forward<'a, T: Scalar>(
    q: &Queue,
    op: impl Into<Eltwise<'a>>,
    src: &impl AsTensor<T>,
    dst: &mut impl AsTensorMut<T>,
) -> Result<()> {
    let inputs = [Some(&src.tensor_arg()), None];
    run(q, "eltwise::forward", Direction::Forward, &op.into(), inputs, &mut dst.tensor_arg_mut())
}

/// Enqueues `data ← f(data)`. See [`forward`].
#[inline]
pub fn forward_in_place<'a, T: Scalar>(
    q: &Queue,
    op: impl Into<Eltwise<'a>>,
    data: &mut impl AsTensorMut<T>,
) -> Result<()> {
    let name = "eltwise::forward_in_place";
    run(q, name, Direction::Forward, &op.into(), [None, None], &mut data.tensor_arg_mut())
}

/// Enqueues `diff_src ← diff_dst·f′`, for float tensors of the same dimensions and of any layouts.
///
/// `data` is the forward pass's input, or its output if the algorithm
/// [uses that](crate::Alg::uses_dst).
#[inline]
pub fn backward<'a, T: Scalar>(
    q: &Queue,
    op: impl Into<Eltwise<'a>>,
    data: &impl AsTensor<T>,
    diff_dst: &impl AsTensor<T>,
    diff_src: &mut impl AsTensorMut<T>,
) -> Result<()> {
    let inputs = [Some(&data.tensor_arg()), Some(&diff_dst.tensor_arg())];
    run(
        q,
        "eltwise::backward",
        Direction::Backward,
        &op.into(),
        inputs,
        &mut diff_src.tensor_arg_mut(),
    )
}

/// Enqueues `diff ← diff·f′`. See [`backward`].
#[inline]
pub fn backward_in_place<'a, T: Scalar>(
    q: &Queue,
    op: impl Into<Eltwise<'a>>,
    data: &impl AsTensor<T>,
    diff: &mut impl AsTensorMut<T>,
) -> Result<()> {
    let (name, inputs) = ("eltwise::backward_in_place", [Some(&data.tensor_arg()), None]);
    run(q, name, Direction::Backward, &op.into(), inputs, &mut diff.tensor_arg_mut())
}

/// The most tensors that a call reads: the function's argument, and a second one for each binary step.
pub(crate) const INPUTS: usize = 1 + Eltwise::MAX_BINARY_POST_OPS;

/// A call that has passed the rules, and is not empty. Backends check nothing again.
pub(crate) struct Call<'c, 'o> {
    pub(crate) name: &'static str,
    pub(crate) program: &'c Program,
    pub(crate) output: &'c mut TensorArg<'o, Write>,
    /// One for the program's argument, and one for each binary step. `None` is the output itself.
    pub(crate) inputs: &'c [Option<&'c TensorArg<'c, Read>>],
}

impl Call<'_, '_> {
    pub(crate) fn borrows(&mut self) -> Borrows<'_, INPUTS> {
        borrows(self.output, self.inputs)
    }

    /// The address and the type of the output, and then of each input.
    #[cfg(feature = "gpu")]
    pub(crate) fn places(&self) -> impl Iterator<Item = (usize, enq_kit::ElementType)> {
        let output = (self.output.address(), self.output.element_type());
        let place = move |input: &Option<&TensorArg<'_, Read>>| {
            input.map_or(output, |input| (input.address(), input.element_type()))
        };
        [output].into_iter().chain(self.inputs.iter().map(place))
    }
}

/// A valid call with no post-ops, whose tensors are dense and have each element at the same offset.
pub(crate) struct FlatCall<'c, 'o> {
    pub(crate) name: &'static str,
    pub(crate) direction: Direction,
    pub(crate) step: UnaryStep,
    pub(crate) len: usize,
    pub(crate) output: &'c mut TensorArg<'o, Write>,
    pub(crate) inputs: [Option<&'c TensorArg<'c, Read>>; 2],
}

impl FlatCall<'_, '_> {
    #[inline]
    pub(crate) fn borrows(&mut self) -> Borrows<'_, 2> {
        borrows(self.output, &self.inputs[..1 + usize::from(self.direction == Direction::Backward)])
    }
}

/// The output and `N` inputs, as a command's arguments.
type Borrows<'a, const N: usize> =
    (Overwritten<ErasedSpan<'a, u8, Write>>, [Option<ErasedSpan<'a, u8, Read>>; N]);

#[inline]
fn borrows<'a, const N: usize>(
    output: &'a mut TensorArg<'_, Write>,
    inputs: &[Option<&TensorArg<'a, Read>>],
) -> Borrows<'a, N> {
    let overwrites = inputs.iter().all(Option::is_some) && output.has_no_gaps();
    (
        Overwritten::when(overwrites, output.memory_mut()),
        std::array::from_fn(|index| Some(inputs.get(index)?.as_ref()?.memory())),
    )
}

/// `main` holds the function's argument and the incoming gradient; `None` for one that is the output.
///
/// On a GPU, the time of a small [`FlatCall`] is mostly the host's, so such a call skips the general rules.
fn run<'c>(
    q: &Queue,
    name: &'static str,
    direction: Direction,
    op: &'c Eltwise<'c>,
    main: [Option<&'c TensorArg<'c, Read>>; 2],
    output: &mut TensorArg<'_, Write>,
) -> Result<()> {
    if op.post_ops.is_empty()
        && let Some(len @ 1..) = output.dense_len_with(output)
        && main.iter().flatten().all(|input| output.dense_len_with(input).is_some())
        && let Ok(step) = first_step(
            op.function,
            output.element_type(),
            needs_f64(output.element_type()),
            direction,
        )
    {
        let call = FlatCall { name, direction, step, len, output, inputs: main };
        match IMPLEMENTATIONS.route_for(op.provider.unwrap_or(q.provider()), name, q.device()) {
            #[cfg(feature = "gpu")]
            Ok(Route::Kernel) if crate::kernels::takes_flat(&call) => {
                return crate::kernels::submit_flat(q, call);
            }
            #[cfg(feature = "cuda")]
            Ok(Route::Vendor(_)) => return crate::vendor::submit(q, op.function, call),
            _ => {}
        }
    }
    run_general(q, name, direction, op, main, output)
}

#[inline(never)]
fn run_general<'c>(
    q: &Queue,
    name: &'static str,
    direction: Direction,
    op: &'c Eltwise<'c>,
    main: [Option<&'c TensorArg<'c, Read>>; 2],
    output: &mut TensorArg<'_, Write>,
) -> Result<()> {
    let (layout, invalid) =
        (output.layout(), |argument, problem| Error::invalid_argument(name, argument, problem));
    let dims = layout.dims();
    let names = if direction == Direction::Forward { ["src", ""] } else { ["data", "diff_dst"] };
    for (input, argument) in main.into_iter().zip(names) {
        if let Some(own) = input.map(TensorArg::layout).filter(|own| own.dims() != dims) {
            let problem =
                format!("its dimensions are {:?}, and must be the output's, {dims:?}", own.dims());
            return Err(invalid(argument, problem));
        }
    }
    let program = Program::new(op, output.element_type(), direction)
        .map_err(|(argument, problem)| invalid(argument, problem))?;

    let (mut inputs, mut count) =
        ([None; INPUTS], 1 + usize::from(direction == Direction::Backward));
    inputs[..2].copy_from_slice(&main);
    for (index, post_op) in op.post_ops.iter().enumerate() {
        let PostOpKind::Binary(_, operand) = &post_op.0 else { continue };
        let own = operand.layout();
        let has = own.dims();
        let repeats =
            has.len() == dims.len() && has.iter().zip(dims).all(|(&a, &b)| a == b || a == 1);
        if !repeats && own.len() != 1 {
            let problem = format!(
                "the operand of number {index} has the dimensions {has:?}. It must have one \
                 element, or the output's {dims:?} with 1 where it repeats"
            );
            return Err(invalid("post_ops", problem));
        }
        inputs[count] = Some(operand);
        count += 1;
    }
    if layout.is_empty() {
        return Ok(());
    }

    let call = Call { name, program: &program, output, inputs: &inputs[..count] };
    match IMPLEMENTATIONS.route_for(op.provider.unwrap_or(q.provider()), name, q.device())? {
        #[cfg(feature = "cpu")]
        Route::Host => crate::cpu::submit(q, call),
        #[cfg(feature = "gpu")]
        Route::Kernel => crate::kernels::submit(q, call),
        #[cfg(feature = "cuda")]
        Route::Vendor(_) => Err(Provider::Cudnn.lacks(
            name,
            "it takes tensors of one layout, with no gaps or padding, and no post-ops",
        )),
        other => Err(other.not_built(name, q.device())),
    }
}
