//! Transposes of many small matrices, and the other formulas that go element by element.

use enq_core::Result;
use enq_kernel::prelude::*;
use enq_kit::kernel::tiles::{self, Lanes, Specialization};

use super::{Batch, GROUP, at, load, slots_for, store};
use crate::encoder::Encoder;
use crate::kernels::Kernel;
use crate::kernels::combine::{Formula, apply, term};
use crate::kernels::operands::Field;
use crate::problem::{Problem, SMALL};

/// The largest matrix that is transposed whole, although it is not small.
const MOST_BYTES: usize = 16 << 10;

impl Encoder<'_> {
    /// `None` unless `p` is many small matrices. Its `c` is column-major, and an input is not if it `transposes`.
    pub(in crate::kernels) fn combine_many(
        &mut self,
        p: &Problem,
        transposes: bool,
    ) -> Option<Result<()>> {
        let Problem { a, b, c, .. } = p;
        let fits = c.rows.max(c.cols) <= if transposes && c.cols > 1 { 1024 } else { SMALL };
        if !(p.is_many(1) && fits && c.is_full() && c.slot_bytes() <= MOST_BYTES) {
            return None;
        }
        let slots = slots_for(a.slot_bytes() + b.slot_bytes() + c.slot_bytes(), 8 * GROUP);
        let mut plan =
            Specialization::new(GROUP, slots, [u32::from(Formula::of(p) == Formula::Product)]);
        for (index, x) in [a, b, c].into_iter().enumerate().filter(|(_, x)| !x.is_absent()) {
            x.add_to(&mut plan, index, Lanes::Rows(c.rows.max(SMALL)), 0);
        }
        // SAFETY: the plan is the kernel's, which has no more parameters.
        unsafe { self.launch_many(Kernel::SmallCombine(c.ty), &plan, p, 1, ()) }
    }
}

/// The work-items take the elements of all slots in turn.
#[kernel(gpu_only, group_size = GROUP)]
pub(in crate::kernels) fn blas_small_combine<T: Field>(g: Group, p: Batch) {
    let (a, b, c) = (tiles::tile::<0>(), tiles::tile::<1>(), tiles::tile::<2>());
    let formula = if tiles::numbers()[0] != 0 { Formula::Product } else { Formula::Sum };
    // The operands say the same, but only the tiles are constants.
    let (mut of_a, mut of_b) = (p.a, p.b);
    of_a.is_present = a.rows > 0;
    of_b.is_present = b.rows > 0;
    let terms = [term::<T>(&p.alpha, &of_a), term::<T>(&p.beta, &of_b)];
    if a.rows > 0 {
        load::<T>(g, a, &p.a, p.count);
    }
    if b.rows > 0 {
        load::<T>(g, b, &p.b, p.count);
    }
    g.barrier();
    let (memory, len) = (tiles::memory::<T>(g), c.slots * c.rows * c.cols);
    #[unroll(4)]
    for turn in 0..len.div_ceil(GROUP as u32) {
        let index = turn * GROUP as u32 + g.local_id(0) as u32;
        let (slot, col, row) = (index / (c.rows * c.cols), index / c.rows % c.cols, index % c.rows);
        if index < len {
            let x = if a.rows > 0 { memory[at(a, slot, row, col)] } else { T::ZERO };
            let y = if b.rows > 0 { memory[at(b, slot, row, col)] } else { T::ZERO };
            memory[at(c, slot, row, col)] = apply(formula, terms, x, y, false);
        }
    }
    g.barrier();
    store::<T>(g, c, &p.c, p.count);
}
