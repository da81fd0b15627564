//! The scaling of one run of elements. Each work-item has its own, so a batch fuses it with the
//! program's kernels on either side.

use enq_core::{IfSome, Overwritten, Queue, Result, Value, View};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::assembly::{self, Assembly, Parameter, Range, parameter, traced};

use super::{Scaling, with_type};
use crate::problem::{INPUT, OUTPUT};

struct Dense {
    ty: ElementType,
    is_in_place: bool,
}

/// # Safety
/// - As for [`scale`](super::scale), with at most one dimension.
pub(super) unsafe fn launch(q: &Queue, scaling: Scaling<'_>) -> Result<()> {
    let Scaling { ty, mut dims, scale, input, output, overwrites } = scaling;
    let dim = dims.pop();
    let (mut range, strides) = (Range::new([dim.len, 1, 1]), dim.strides.map(|by| [by, 0, 0]));
    range.add_elements(output.as_ptr().addr(), strides[OUTPUT]);
    input.inspect(|x| range.add_elements(x.as_ptr().addr(), strides[INPUT]));
    let kernel = Dense { ty, is_in_place: input.is_none() };
    let input = IfSome(input.map(|x| (x, Value(strides[INPUT]))));
    let output = Overwritten::when(overwrites, output);
    let args = ((output, Value(strides[OUTPUT])), (None::<View<u8>>, scale), input);
    // SAFETY: these are the parameters that `body` declares, and the rest is the caller's promise.
    unsafe { assembly::launch(q, &kernel, &range, args) }
}

impl Assembly for Dense {
    fn name(&self) -> &'static str {
        "fft_scale"
    }

    fn variant(&self) -> usize {
        2 * self.ty as usize + usize::from(self.is_in_place)
    }

    fn parameters(&self) -> Vec<Parameter> {
        let input = (!self.is_in_place).then_some(Parameter::Own);
        [Parameter::OwnMut, Parameter::Scalar].into_iter().chain(input).collect()
    }

    fn body(&self) {
        with_type!(self.ty, T => {
            let (y, scale) = (parameter::<&mut T>("y"), parameter::<f64>("scale"));
            match self.is_in_place {
                true => traced!(update)(y, scale),
                false => traced!(assign)(y, scale, parameter::<&T>("x")),
            };
        });
    }
}

#[device_fn]
fn update<T: ComplexField>(y: &mut T, scale: f64) {
    *y = (*y).scale(scale as T::Part);
}

#[device_fn]
fn assign<T: ComplexField>(y: &mut T, scale: f64, x: &T) {
    *y = (*x).scale(scale as T::Part);
}
