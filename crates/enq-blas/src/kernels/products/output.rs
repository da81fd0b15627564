//! How the sum for one element of `C` becomes that element.

use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

use super::Product;
use crate::kernels::operands::{Field, accumulated, value_of};

/// A work-item's element of `C`.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Output {
    pub(super) address: u64,
    /// Whether it has one.
    pub(super) exists: bool,
}

/// All that an element needs beside its sum. It is loaded together with the sum's terms.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Update<S> {
    alpha: S,
    beta: S,
    /// The element's value so far, or 0 if that must not be read.
    old: S,
}

/// An element of the type `S`, or of 16 bits if `C` is narrow.
#[device_fn]
pub(super) fn output_of<S: Field>(p: &Product, row: u32, col: u32) -> Output {
    let size = if p.is_narrow { 2 } else { const { size_of::<S>() as i64 } };
    Output {
        address: p.c + ((row as i64 * p.down + col as i64 * p.across) * size) as u64,
        exists: (row < p.a.count) & (col < p.b.count),
    }
}

#[device_fn]
pub(super) fn update_of<S: Field>(p: &Product, output: Output) -> Update<S> {
    let (alpha, beta) = (value_of::<S>(&p.alpha), value_of::<S>(&p.beta));
    let is_read = output.exists & (beta != S::ZERO) & !p.is_narrow;
    Update { alpha, beta, old: if is_read { Ptr::<S>::new(output.address)[0] } else { S::ZERO } }
}

/// If `alpha` is 0, the sum is left out, and any NaN with it.
#[device_fn]
pub(super) fn updated<S: Field>(update: Update<S>, sum: S) -> S {
    accumulated(update.alpha, sum, update.beta, update.old)
}

/// An element of a `C` that may be narrow, and then has the type `T`.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct MixedOutput<T, S> {
    output: Output,
    update: Update<S>,
    /// What stands for the `old` of `update` if `C` is narrow.
    narrow: T,
}

/// Finds and loads an element. Most sub-groups have no `owner` of one, and skip all that.
#[device_fn]
pub(super) fn mixed_output_of<T: Float, S: Field + Float>(
    p: &Product,
    row: u32,
    col: u32,
    owner: bool,
) -> MixedOutput<T, S> {
    if !owner {
        let update = Update { alpha: S::ZERO, beta: S::ZERO, old: S::ZERO };
        return MixedOutput {
            output: Output { address: 0, exists: false },
            update,
            narrow: T::ZERO,
        };
    }
    let output = output_of::<S>(p, row, col);
    let update = update_of::<S>(p, output);
    let is_read = output.exists & (update.beta != S::ZERO) & p.is_narrow;
    let narrow = if is_read { Ptr::<T>::new(output.address)[0] } else { T::ZERO };
    MixedOutput { output, update, narrow }
}

/// Stores the element, if the work-item has one.
#[device_fn]
pub(super) fn store_mixed<T: Float, S: Field + Float>(p: &Product, to: MixedOutput<T, S>, sum: S) {
    let (output, mut update) = (to.output, to.update);
    if output.exists && p.is_narrow {
        update.old = to.narrow as S;
        let element = Ptr::<T>::new(output.address);
        element[0] = updated(update, sum) as T;
    } else if output.exists {
        let element = Ptr::<S>::new(output.address);
        element[0] = updated(update, sum);
    }
}
