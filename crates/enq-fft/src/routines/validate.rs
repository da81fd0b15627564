//! Checking a call's axes and shapes, and describing it as a [`Problem`].

use enq_core::view::{Access, Read, Write};
use enq_core::{Error, Queue, Result};
use enq_kit::ElementType;
use enq_kit::rules::{Checker, Form};
use enq_kit::tensor::{TensorArg, TensorLayout};

use super::{Fft, Norm};
use crate::problem::{
    Call, Dim, Dims, INPUT, Kind, MAX_RANK, OUTPUT, Precision, Problem, by_falling_stride,
};

/// Where a call's input is.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Tensor(TensorArg<'a, Read>),
    /// It is the output.
    InPlace,
    /// The call is real and in place, and its last axis has this length.
    Padded(usize),
}

impl Fft {
    /// Gives `None` if there is nothing to do.
    pub(crate) fn validate<'a>(
        &self,
        q: &Queue,
        kind: Kind,
        source: Source<'a>,
        y: &'a mut TensorArg<'_, Write>,
    ) -> Result<Option<Call<'a>>> {
        let input = if let Source::Tensor(x) = source { Some(x) } else { None };
        let name = name(kind, input.is_none());
        let check = Checker::new(name, q.device(), Form::Single);
        check.same_device(y.memory_mut().device())?;
        let layout = plain_layout(name, if input.is_some() { "y" } else { "x" }, y)?;
        let mut dims: Dims = strided(y, &layout).collect();
        let axes = self.axes_of(name, dims.len())?;
        let axes = &axes[..self.rank];
        let last = axes[axes.len() - 1];

        match source {
            Source::InPlace => {}
            Source::Padded(len) => pad(name, kind, len, &mut dims, last)?,
            Source::Tensor(x) => {
                check.same_device(x.memory().device())?;
                let of_x = plain_layout(name, "x", &x)?;
                check_shapes(name, kind, [of_x.dims(), layout.dims()], last)?;
                for (dim, own) in dims.iter_mut().zip(strided(&x, &of_x)) {
                    dim.strides[INPUT] = own.strides[INPUT];
                    dim.len = if kind == Kind::RealForward { own.len } else { dim.len };
                }
            }
        }
        if layout.is_empty() {
            return Ok(None);
        }
        let is_double = y.element_type().real() == ElementType::F64;
        let precision = if is_double { Precision::Double } else { Precision::Single };
        let problem = self.problem(kind, precision, &dims, axes);
        let overwrites = input.is_some() && y.has_no_gaps();
        let (input, output) = (input.map(|x| x.memory()), y.memory_mut());
        Ok(Some(Call { name, problem, input, output, overwrites }))
    }

    /// Its axes in a tensor of `dims` dimensions. The first `self.rank` count.
    fn axes_of(&self, name: &str, dims: usize) -> Result<[usize; MAX_RANK]> {
        let (rank, refuse) =
            (self.rank, |problem| Err(Error::invalid_argument(name, "axes", problem)));
        if !(1..=MAX_RANK).contains(&rank) {
            return refuse(format!("there are {rank}, and a transform has 1 to {MAX_RANK}"));
        } else if rank > dims {
            return refuse(format!(
                "there are {rank}, and the tensor has only {dims} dimensions. Give a buffer its shape \
                 with `Tensor::new`"
            ));
        }
        let axes = self.axes.unwrap_or(std::array::from_fn(|index| dims - rank + index));
        let own = &axes[..rank];
        if (0..rank).any(|index| own[index] >= dims || own[..index].contains(&own[index])) {
            return refuse(format!("they are {own:?}, and must be distinct and less than {dims}"));
        }
        Ok(axes)
    }

    fn problem(&self, kind: Kind, precision: Precision, dims: &[Dim], axes: &[usize]) -> Problem {
        let others = (0..dims.len()).filter(|index| !axes.contains(index));
        let batch = others.map(|index| dims[index]).collect::<Dims>().merged();
        let mut all: Dims = axes.iter().map(|&axis| dims[axis]).collect();
        let len = all.positions() as f64;
        let halved = kind.is_real().then(|| all.pop());
        let mut axes: Dims = all.iter().copied().filter(|dim| dim.len > 1).collect();
        by_falling_stride(&mut axes);
        // The strides of an axis of one element mean nothing, so it gets those that suit every library.
        let lone = Dim { len: 1, strides: [1; 2] };
        let halved = halved.map(|dim| if dim.len == 1 { lone } else { dim });
        let last = halved.or(axes.is_empty().then_some(lone));
        axes.extend(last);
        let scale = match (self.norm, kind.is_forward()) {
            (Norm::Ortho, _) => len.sqrt().recip(),
            (Norm::Backward, false) | (Norm::Forward, true) => len.recip(),
            _ => 1.0,
        };
        Problem { kind, precision, scale, axes, batch }
    }
}

fn name(kind: Kind, is_in_place: bool) -> &'static str {
    let names = match kind {
        Kind::Forward => ["fft::forward", "fft::forward_in_place"],
        Kind::Inverse => ["fft::inverse", "fft::inverse_in_place"],
        Kind::RealForward => ["fft::forward_real", "fft::forward_real_in_place"],
        Kind::RealInverse => ["fft::inverse_real", "fft::inverse_real_in_place"],
    };
    names[usize::from(is_in_place)]
}

fn plain_layout<A: Access>(
    name: &str,
    argument: &str,
    x: &TensorArg<'_, A>,
) -> Result<TensorLayout> {
    let layout = x.layout();
    let problem = if !layout.blocks().is_empty() {
        "its layout is blocked. Copy it to one with plain strides"
    } else if !layout.is_empty() && !x.address().is_multiple_of(x.element_type().size()) {
        "it does not start at a multiple of its elements' size. Cast from an even offset"
    } else {
        return Ok(layout);
    };
    Err(Error::invalid_argument(name, argument, problem))
}

/// A tensor's dimensions, with its strides on both sides.
fn strided<A: Access>(x: &TensorArg<'_, A>, layout: &TensorLayout) -> impl Iterator<Item = Dim> {
    let sign = if x.is_reversed() { -1 } else { 1 };
    let dim = move |(&len, &stride): (&usize, &usize)| Dim {
        len,
        strides: [stride.cast_signed().wrapping_mul(sign); 2],
    };
    layout.dims().iter().zip(layout.strides()).map(dim)
}

/// The side that has the transform's lengths decides the shape of the other.
fn check_shapes(name: &str, kind: Kind, shapes: [&[usize]; 2], last: usize) -> Result<()> {
    let (whole, other) = if kind == Kind::RealInverse { (OUTPUT, INPUT) } else { (INPUT, OUTPUT) };
    let wanted = |(axis, &len)| if axis == last { kind.last_len(other, len) } else { len };
    let wanted = shapes[whole].iter().enumerate().map(wanted);
    if wanted.clone().eq(shapes[other].iter().copied()) {
        return Ok(());
    }
    let ([of_whole, argument], wanted) =
        ([whole, other].map(|side| ["x", "y"][side]), Vec::from_iter(wanted));
    let halved =
        if kind.is_real() { format!(" with n/2 + 1 on axis {last}") } else { String::new() };
    let problem = format!(
        "its shape is {:?}, and must be {wanted:?}, that of `{of_whole}`{halved}",
        shapes[other]
    );
    Err(Error::invalid_argument(name, argument, problem))
}

/// Gives the real side of `dims`, which are those of a spectrum, lines of `len` numbers in the same memory.
fn pad(name: &str, kind: Kind, len: usize, dims: &mut [Dim], last: usize) -> Result<()> {
    let (real, complex) = if kind.is_real_on(INPUT) { (INPUT, OUTPUT) } else { (OUTPUT, INPUT) };
    let (Dim { len: has, strides: [stride, _] }, needs) = (dims[last], kind.last_len(complex, len));
    if has != needs {
        let problem =
            format!("it has {has} elements on axis {last}, and must have {needs}, len/2 + 1");
        return Err(Error::invalid_argument(name, "x", problem));
    } else if has > 1 && stride != 1 {
        let problem = format!(
            "its stride on axis {last} is {stride}, and must be 1. List the dense axis last, or \
             transform out of place"
        );
        return Err(Error::invalid_argument(name, "x", problem));
    }
    dims.iter_mut().for_each(|dim| dim.strides[real] = dim.strides[real].wrapping_mul(2));
    dims[last] = Dim { len, strides: [1; 2] };
    Ok(())
}
