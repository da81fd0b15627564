//! The promises of `#[kernel]` functions and their launches, one function to a case.
//!
//! A kernel that only computes takes a `Group` that it does not use, since it then has one form to
//! compile, not three. The cases on launching cover the others.

#[macro_use]
mod table;

mod control;
mod data;
mod maths;
mod operators;

use enq_kernel::{Kernel, NdRange};

use crate::Case;
use crate::area::run_with_kernels as run;

const AREA: &str = "kernel/";

pub(crate) const CASES: &[&[Case]] = &[operators::CASES, maths::CASES, control::CASES, data::CASES];

pub(crate) fn kernels() -> Vec<Kernel> {
    [operators::kernels(), maths::kernels(), control::kernels(), data::kernels()].concat()
}

/// A work-item for each of `len` inputs, which is a multiple of 64.
fn over(len: usize) -> NdRange {
    NdRange::new(len, 64)
}
