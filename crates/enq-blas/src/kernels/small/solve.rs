//! Many small triangular solves.

use enq_core::Result;
use enq_kernel::prelude::*;
use enq_kit::kernel::tiles::{self, Lanes, Specialization, Tile};

use super::{Batch, GROUP, GROUP_BYTES, at, load, slots_for, store};
use crate::encoder::Encoder;
use crate::kernels::Kernel;
use crate::kernels::operands::{Field, value_of};
use crate::kernels::solves::{Staged, substitute};
use crate::problem::Problem;

impl Encoder<'_> {
    /// `None` unless the solves of `p`, whose triangles are small, are many and have few right-hand sides.
    pub(in crate::kernels) fn solve_many(&mut self, p: &Problem) -> Option<Result<()>> {
        let Problem { a, c, .. } = Some(p)
            .filter(|p| p.is_many(1) && p.c.cols <= GROUP && p.c.slot_bytes() <= GROUP_BYTES)?;
        let slots = slots_for(a.slot_bytes() + c.slot_bytes(), GROUP / c.cols);
        let mut plan = Specialization::new(GROUP, slots, [a.triangle_code()]);
        a.add_to(&mut plan, 0, Lanes::Rows(1), 0);
        c.add_to(&mut plan, 2, Lanes::Columns(c.cols), 0);
        // SAFETY: the plan is the kernel's, which has no more parameters.
        unsafe { self.launch_many(Kernel::SmallSolve(c.ty), &plan, p, 1, ()) }
    }
}

/// The matrix in `slot`, from the column `col` on.
#[device_fn]
fn staged(tile: Tile, slot: u32, col: u32) -> Staged {
    let distance = |row: u32, col: u32| (at(tile, 0, row, col) - at(tile, 0, 0, 0)) as i32;
    Staged { first: at(tile, slot, 0, col) as i32, down: distance(1, 0), across: distance(0, 1) }
}

/// A work-item takes one right-hand side.
#[kernel(gpu_only, group_size = GROUP)]
pub(in crate::kernels) fn blas_small_solve<T: Field>(g: Group, p: Batch) {
    let (a, x, alpha) = (tiles::tile::<0>(), tiles::tile::<2>(), value_of::<T>(&p.alpha));
    load::<T>(g, a, &p.a, p.count);
    load::<T>(g, x, &p.c, p.count);
    g.barrier();
    let (slot, col) = (g.local_id(0) as u32 / x.cols, g.local_id(0) as u32 % x.cols);
    if slot < x.slots {
        let (memory, code) = (tiles::memory::<T>(g), tiles::numbers()[0]);
        substitute(memory, x.rows as i32, code, alpha, staged(a, slot, 0), staged(x, slot, col));
    }
    g.barrier();
    store::<T>(g, x, &p.c, p.count);
}
