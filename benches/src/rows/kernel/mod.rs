//! The examples' kernels at full size: beside the same algorithms in CUDA C++, and beside the limits
//! of the device.

pub(super) mod arithmetic;
pub(super) mod gemv;
pub(super) mod memory;
pub(super) mod ranges;
pub(crate) mod tensor;

use std::rc::Rc;

use anyhow::Result;

use crate::raw::{Kernel, Stream};

pub(crate) const SOURCE: &str = include_str!("baselines.cu");

/// The block size of every baseline.
const GROUP: u32 = 256;

fn baseline(stream: &Stream, name: &str) -> Result<Kernel> {
    Kernel::compile(stream, SOURCE, name)
}

/// `count` indices below `len`, with the first and the last, for outputs that are slow to predict.
pub(super) fn sample(len: usize, count: usize) -> Vec<usize> {
    let drawn = crate::random::u32s("sample", count);
    drawn.iter().map(|&index| index as usize % len).chain([0, len - 1]).collect()
}

pub(super) fn pick<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| values[index]).collect()
}

/// What an output holds at the start of a round.
pub(super) fn unwritten<T: Clone>(len: usize, mark: T) -> Rc<[T]> {
    std::iter::repeat_n(mark, len).collect()
}
