//! cuDNN's activations, with everything set beforehand. enq's table only finds the functions.

use std::ffi::c_int;

use anyhow::{Result, bail};
use enq::eltwise::cudnn_functions;
use enq::eltwise::internal::DataType;
use enq::eltwise::internal::cudnn::{In, Opaque, Out, Owned, TensorDescriptor, one_and_zero};

use super::Stream;
use crate::dnn::{Dt, Function, Kind};

cudnn_functions!(unsafe {
    fn cudnnCreate(*mut Opaque);
    fn cudnnDestroy(Opaque);
    fn cudnnSetStream(Opaque, Opaque);
    fn cudnnCreateActivationDescriptor(*mut Opaque);
    fn cudnnDestroyActivationDescriptor(Opaque);
    fn cudnnSetActivationDescriptor(Opaque, c_int, c_int, f64);
    fn cudnnActivationForward(Opaque, Opaque, In, Opaque, In, In, Opaque, Out);
    fn cudnnActivationBackward(Opaque, Opaque, In, Opaque, In, Opaque, In, Opaque, In, In, Opaque, Out);
});

/// One function over one run of elements.
pub(crate) struct Activation {
    handle: Owned,
    how: Owned,
    tensor: TensorDescriptor,
    /// Null until it is set.
    shape: Opaque,
    _stream: Stream,
}

impl Activation {
    pub(crate) fn new(stream: &Stream) -> Result<Self> {
        // SAFETY: each pair belongs together, and the stream outlives the handle.
        unsafe {
            let handle = Owned::new(&cudnnCreate, &cudnnDestroy)?;
            cudnnSetStream.call(|set| set(handle.raw(), stream.raw.cast()))?;
            let how =
                Owned::new(&cudnnCreateActivationDescriptor, &cudnnDestroyActivationDescriptor)?;
            let (tensor, shape) = (TensorDescriptor::new()?, std::ptr::null_mut());
            Ok(Self { handle, how, tensor, shape, _stream: stream.clone() })
        }
    }

    pub(crate) fn set(&mut self, function: Function, dt: Dt, len: usize) -> Result<()> {
        const PROPAGATE_NAN: c_int = 1;
        let mode = match function.alg.kind {
            Kind::Logistic => 0,
            Kind::Relu => 1,
            Kind::Tanh => 2,
            Kind::Elu => 4,
            other => bail!("cuDNN has no {other:?}"),
        };
        let ty = match dt {
            Dt::F32 => DataType::F32,
            Dt::F16 => DataType::F16,
            Dt::Bf16 => DataType::Bf16,
            Dt::S8 => DataType::I8,
            other => bail!("cuDNN has no activations of {other:?}"),
        };
        let (n, how, alpha) = (len.try_into()?, self.how.raw(), function.alpha.into());
        self.shape = self.tensor.set(ty, &[1, 1, 1, n], &[n, n, n, 1])?;
        // SAFETY: the descriptor is this one's own.
        Ok(cudnnSetActivationDescriptor
            .call(|set| unsafe { set(how, mode, PROPAGATE_NAN, alpha) })?)
    }

    /// Enqueues the forward pass, or with a `gradient` the backward pass of relu.
    ///
    /// # Safety
    /// - It is set, and the addresses are of the stream's arrays, with that many elements.
    pub(crate) unsafe fn call(&self, x: In, gradient: Option<In>, out: Out) -> enq::Result<()> {
        let (handle, how, shape) = (self.handle.raw(), self.how.raw(), self.shape);
        let (one, zero) = one_and_zero(DataType::F32);
        // SAFETY: the caller's promise. relu's output has the sign of its input, so `x` serves as both.
        unsafe {
            match gradient {
                None => cudnnActivationForward
                    .call(|run| run(handle, how, one, shape, x, zero, shape, out)),
                Some(dy) => cudnnActivationBackward.call(|run| {
                    run(handle, how, one, shape, x, shape, dy, shape, x, zero, shape, out)
                }),
            }
        }
    }
}
