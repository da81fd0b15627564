//! cuDNN's activations, as a provider.

pub mod library;

use std::ffi::c_int;

use enq_core::op::{self, Context};
use enq_core::view::{RawView, RawViewMut};
use enq_core::{BoxError, Error, Queue, Result, Value};
use enq_cuda::Cuda;

use self::library::{Handle, In, Opaque, Out, Owned, one_and_zero};
use crate::element::DataType;
use crate::program::Direction;
use crate::routines::FlatCall;
use crate::{Alg, Function};

crate::cudnn_functions!(unsafe {
    fn cudnnCreateActivationDescriptor(*mut Opaque);
    fn cudnnDestroyActivationDescriptor(Opaque);
    fn cudnnSetActivationDescriptor(Opaque, c_int, c_int, f64);
    fn cudnnActivationForward(Opaque, Opaque, In, Opaque, In, In, Opaque, Out);
    fn cudnnActivationBackward(Opaque, Opaque, In, Opaque, In, Opaque, In, Opaque, In, In, Opaque, Out);
});

const SIGMOID: c_int = 0;
const RELU: c_int = 1;
const TANH: c_int = 2;
const ELU: c_int = 4;
const PROPAGATE_NAN: c_int = 1;

/// The most elements of one of cuDNN's calls, whose sizes have 32 bits.
const MOST: usize = 1 << 30;

/// The tensors, their type and direction, their length, cuDNN's mode and its coefficient.
type Raw = ((RawViewMut<u8>, [Option<RawView<u8>>; 2]), Value<Kind>, usize, c_int, f64);

#[derive(Clone, Copy)]
#[repr(C)]
struct Kind(DataType, Direction);

// SAFETY: it is two bytes.
unsafe impl enq_core::bytemuck::NoUninit for Kind {}

pub(crate) fn submit(q: &Queue, function: Function, mut call: FlatCall<'_, '_>) -> Result<()> {
    let (name, len, kind) = (call.name, call.len, Kind(call.output.ty, call.direction));
    let mode = mode(function, kind).map_err(|why| {
        let what = format!("{name} of {} with cuDNN", function.alg);
        Error::unsupported(what, format!("{why}. Use `Provider::Enq`"))
    })?;
    require(kind.1).map_err(|error| error.in_command(name))?;
    let args = (call.anchors(), Value(kind), len, mode, function.alpha);
    // SAFETY: `enqueue` only enqueues, on its arguments, and sets every descriptor that it uses.
    unsafe { op::submit(q, op::Call::new(name, enqueue), args) }
}

fn mode(function: Function, Kind(ty, direction): Kind) -> Result<c_int, &'static str> {
    let forward = direction == Direction::Forward;
    if !matches!(ty, DataType::F64 | DataType::F32 | DataType::F16 | DataType::Bf16) {
        return Err("it takes f64, f32, f16 and bf16");
    }
    Ok(match function.alg {
        Alg::Relu | Alg::ReluDst if function.alpha == 0.0 => RELU,
        Alg::LogisticDst => SIGMOID,
        Alg::TanhDst => TANH,
        Alg::Logistic if forward => SIGMOID,
        Alg::Tanh if forward => TANH,
        Alg::Elu | Alg::EluDst if forward => ELU,
        _ if forward => return Err("its forward pass has relu with α = 0, elu, tanh and logistic"),
        _ => {
            return Err(
                "its backward pass has relu and relu_dst with α = 0, tanh_dst and logistic_dst",
            );
        }
    })
}

fn require(direction: Direction) -> Result<()> {
    library::require()?;
    cudnnCreateActivationDescriptor.require()?;
    cudnnDestroyActivationDescriptor.require()?;
    cudnnSetActivationDescriptor.require()?;
    match direction {
        Direction::Forward => cudnnActivationForward.require(),
        Direction::Backward => cudnnActivationBackward.require(),
    }
}

fn enqueue(cx: &mut Context<'_, Cuda, Raw, Handle>) -> Result<(), BoxError> {
    let (((output, inputs), Value(Kind(ty, direction)), len, mode, alpha), state) =
        (cx.args(), cx.state());
    let ((one, zero), handle) = (one_and_zero(ty), state.raw());
    let inputs = inputs.map(|input| input.map_or(output.as_ptr(), |input| input.as_ptr()));
    // SAFETY: the functions belong together. Each tensor has `len` elements, and cuDNN allows the
    // output to be the input or the incoming gradient.
    unsafe {
        let how = match &mut state.activation {
            Some(descriptor) => descriptor,
            none => none.insert(Owned::new(
                &cudnnCreateActivationDescriptor,
                &cudnnDestroyActivationDescriptor,
            )?),
        }
        .raw();
        cudnnSetActivationDescriptor.call(|set| set(how, mode, PROPAGATE_NAN, alpha))?;
        for first in (0..len).step_by(MOST) {
            let (n, skipped) = ((len - first).min(MOST) as c_int, first * ty.size());
            let shape = state.tensors[0].set(ty, &[1, 1, 1, n], &[n, n, n, 1])?;
            let [data, diff] = inputs.map(|input| input.wrapping_add(skipped).cast());
            let out = output.as_mut_ptr().wrapping_add(skipped).cast();
            match direction {
                Direction::Forward => {
                    cudnnActivationForward
                        .call(|run| run(handle, how, one, shape, data, zero, shape, out))?;
                }
                // These modes read only the output, or only the sign, which both have alike.
                Direction::Backward => cudnnActivationBackward.call(|run| {
                    run(handle, how, one, shape, data, shape, diff, shape, data, zero, shape, out)
                })?,
            }
        }
    }
    Ok(())
}
