//! Strided batches of many small matrices, as kernels that are compiled for their sizes and layouts.
//!
//! A work-group brings a run of matrices into the kit's [`tiles`], whose numbers 0, 1 and 2 are `a`, `b` and `c`.

mod combine;
mod product;
mod solve;

use enq_core::bytemuck::NoUninit;
use enq_core::{Args, Element, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::tiles::{self, Lanes, Specialization, Strides, Tile};
use enq_kit::kernel::{LoadedKernel, Ptr};

pub(super) use self::combine::blas_small_combine;
pub(super) use self::product::blas_small_product;
pub(super) use self::solve::blas_small_solve;
use super::Kernel;
use super::operands::{Coefficient, Matrix};
use crate::encoder::Encoder;
use crate::problem::{MANY, Operand, Problem};

/// The work-items of a work-group.
const GROUP: usize = 128;
/// The bytes of matrices that a work-group aims to hold. A multiprocessor then keeps enough loads in flight
/// while some of its work-groups compute.
const GROUP_BYTES: usize = 18 << 10;
/// The most work-groups of a launch.
const MOST_GROUPS: usize = 1 << 23;

/// The operands of a launch.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Batch {
    alpha: Coefficient,
    beta: Coefficient,
    a: Matrix,
    b: Matrix,
    c: Matrix,
    count: i64,
}

const _: () = assert!(size_of::<Batch>() == 5 * 40 + 8);

// SAFETY: its size is the sum of its fields', none of which has padding.
unsafe impl NoUninit for Batch {}

impl Problem {
    /// Whether it is a strided batch that, repeated so many times, is worth a kernel for its sizes.
    fn is_many(&self, repeats: usize) -> bool {
        self.c.count * repeats >= MANY && !(self.a.listed || self.b.listed || self.c.listed)
    }
}

impl Operand {
    /// Whether all items of the batch have the same matrix.
    fn is_shared(&self) -> bool {
        self.stride == 0
    }

    /// The bytes that it takes in each slot of a tile.
    fn slot_bytes(&self) -> usize {
        if self.is_shared() { 0 } else { self.rows * self.cols * self.ty.size() }
    }

    /// Adds its tile to `plan`. Its batch may also start at multiples of `apart` elements from its address.
    fn add_to(&self, plan: &mut Specialization, index: usize, lanes: Lanes, apart: usize) {
        let ((down, across), element_bytes) = (self.strides(), self.ty.size());
        let operand = tiles::Operand {
            element_bytes,
            rows: self.rows,
            cols: self.cols,
            count: self.count,
            strides: Strides {
                down: down as i64,
                across: across as i64,
                batch: self.stride as i64,
            },
            address: self.address | (apart * element_bytes),
        };
        match self.is_shared() {
            true => plan.add_shared_tile(index, &operand, lanes),
            false => plan.add_tile(index, &operand, lanes),
        }
    }
}

/// The matrices of a work-group, if each takes so many `bytes` and it has work-items for `most`.
fn slots_for(bytes: usize, most: usize) -> usize {
    let slots = (GROUP_BYTES / bytes.max(1)).clamp(1, most);
    // With whole multiples, matrices of odd sizes still get wide copies.
    [8, 4].into_iter().find(|&unit| slots >= unit).map_or(slots, |unit| slots / unit * unit)
}

impl Encoder<'_> {
    /// Runs the batch `p` so many times over. `None` if the device has no room for a work-group, or if the grid is too large.
    ///
    /// # Safety
    /// - `plan` has the numbers and the tiles that `kernel` needs for `p`, and `more` are its other parameters.
    unsafe fn launch_many(
        &mut self,
        kernel: Kernel,
        plan: &Specialization,
        p: &Problem,
        repeats: usize,
        more: impl Args,
    ) -> Option<Result<()>> {
        let (q, name) = (self.q, self.name);
        let has_room = plan.local_bytes() <= q.device().info().launch_limits?.local_bytes as usize;
        let groups = plan
            .groups(p.c.count)?
            .checked_mul(repeats)
            .filter(|&groups| has_room && groups <= MOST_GROUPS)?;
        let [a, b, c] = [p.a, p.b, p.c].map(|x| x.elements().0);
        let (alpha, beta) = (p.alpha.coefficient().0, p.beta.coefficient().0);
        let batch = Value(Batch { alpha, beta, a, b, c, count: p.c.count as i64 });
        let loaded =
            plan.load(q.device(), kernel.instance()).map_err(|error| error.in_command(name));
        // SAFETY: the caller's promise. A work-group reads all that it needs of its own matrices before it
        // writes them, and the command borrows them all.
        let launch = |loaded: LoadedKernel| unsafe {
            self.with_borrows(|borrows| loaded.launch(q, groups, (borrows, batch, more)))
        };
        Some(loaded.and_then(launch))
    }
}

/// Brings the work-group's matrices of `x`, which has `count`, into `tile`.
#[device_fn]
fn load<T: KernelType + Element>(g: Group, tile: Tile, x: &Matrix, count: i64) {
    tiles::load(
        g,
        tile,
        Ptr::<T>::new(x.address),
        Strides { down: x.down, across: x.across, batch: x.stride },
        count,
    );
}

/// The reverse of [`load`].
#[device_fn]
fn store<T: KernelType + Element>(g: Group, tile: Tile, x: &Matrix, count: i64) {
    tiles::store(
        g,
        tile,
        Ptr::<T>::new(x.address),
        Strides { down: x.down, across: x.across, batch: x.stride },
        count,
    );
}

/// As [`tiles::at`], where the tile may hold one matrix for all slots.
#[device_fn]
fn at(tile: Tile, slot: u32, row: u32, col: u32) -> usize {
    tiles::at(tile, if tile.slots == 1 { 0 } else { slot }, row, col)
}
