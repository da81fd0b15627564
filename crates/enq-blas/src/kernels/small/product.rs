//! Many small products. A team takes a matrix, and each of its work-items a *patch* of up to 4 × 4 elements.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::tiles::{self, Lanes, Specialization};

use super::{Batch, GROUP, at, load, slots_for, store};
use crate::encoder::Encoder;
use crate::kernels::Kernel;
use crate::kernels::operands::{
    Field, Matrix, accumulated, conj_if, converted, multiply_add, value_of,
};
use crate::problem::method::PACK_BYTES;
use crate::problem::nest::Level;
use crate::problem::{Operand, Problem, SMALL};

/// The most rows and columns of a patch.
const PATCH: usize = 4;
/// From so many multiply-adds on, the loads from local memory limit a product. A work-group then takes more
/// matrices, which makes the patches larger.
const HEAVY: usize = 8000;

impl Encoder<'_> {
    /// The small products of `p` at each place of the `outer` level. `None` unless they are many.
    pub(crate) fn multiply_many(&mut self, p: &Problem, outer: Level) -> Option<Result<()>> {
        if !p.is_many(outer.count) || p.a.cols == 0 {
            return None;
        }
        let [of_a, of_b, of_c] = outer.strides;
        let (p, apart) = match p.c.row_major && p.c.cols > 1 {
            true => (Problem { a: p.b.t(), b: p.a.t(), c: p.c.t(), ..*p }, [of_b, of_a, of_c]),
            false => (*p, outer.strides),
        };
        let Problem { a, b, c, .. } = p;
        let reads_c = !p.overwrites();
        let inputs = a.slot_bytes() + b.slot_bytes();
        let bytes = if reads_c { inputs + c.slot_bytes() } else { inputs.max(c.slot_bytes()) };
        let most = GROUP / (c.rows.div_ceil(PATCH) * c.cols.div_ceil(PATCH));
        // The runs of a nested batch end with each of its batches.
        let most = if outer.count > 1 { most.min(c.count.next_power_of_two()) } else { most };
        let is_heavy = c.rows * c.cols * a.cols >= HEAVY;
        let slots = slots_for(if is_heavy { bytes / 2 } else { bytes }, most);
        let [down, across] = team_of(c.rows, c.cols, GROUP / slots);

        let adjacent =
            |x: Operand, team: usize| if x.strides().0 == 1 { adjacent_lines(x, team) } else { 1 };
        let [by_rows, by_cols] = [adjacent(a, down), adjacent(b.t(), across)];
        let flags = [reads_c, a.conj, b.conj, outer.count > 1].map(u32::from);
        let [below, above] = [c.below, c.above].map(|diagonals| diagonals.min(SMALL) as u32);
        let teams = [down, across, by_rows, by_cols].map(|number| number as u32);
        let numbers = [
            teams[0], teams[1], teams[2], teams[3], below, above, flags[0], flags[1], flags[2],
            flags[3],
        ];
        let mut plan = Specialization::new(GROUP, slots, numbers);
        let rows = Lanes::Rows(if down > 1 { down * by_rows } else { 1 });
        a.add_to(&mut plan, 0, rows, apart[0]);
        b.add_to(
            &mut plan,
            1,
            Lanes::Columns(if across > 1 { across * by_cols } else { 1 }),
            apart[1],
        );
        if !reads_c {
            plan.rewind();
        }
        c.add_to(&mut plan, 2, if across > 1 { Lanes::Columns(across) } else { rows }, apart[2]);
        let apart = Value(apart.map(|stride| stride as i64));
        // SAFETY: the plan is the kernel's, and this is its other parameter.
        unsafe {
            self.launch_many(Kernel::SmallProduct([a.ty, c.ty]), &plan, &p, outer.count, apart)
        }
    }
}

/// The work-items of a team down a matrix and across it, which are `most` in all at most. The patches of
/// [`PATCH`] rows and columns need no more than that.
fn team_of(rows: usize, cols: usize, most: usize) -> [usize; 2] {
    let mut patch = [PATCH.min(rows), PATCH.min(cols)];
    let team = |[height, width]: [usize; 2]| [rows.div_ceil(height), cols.div_ceil(width)];
    loop {
        // The longer side is halved first, which keeps the loads for each product few.
        let smaller = match patch {
            [height, width] if width >= height => [height, width.div_ceil(2)],
            [height, width] => [height.div_ceil(2), width],
        };
        if smaller == patch || team(smaller).iter().product::<usize>() > most {
            return team(patch);
        }
        patch = smaller;
    }
}

/// How many rows of `x`, whose columns are contiguous, one load fetches for a member of `team`.
fn adjacent_lines(x: Operand, team: usize) -> usize {
    1 << (x.rows | x.rows.div_ceil(team) | (PACK_BYTES / x.ty.size())).trailing_zeros()
}

/// The `index`th of the rows, or the columns, that a `member` of `team` has. The members take turns, each
/// with so many `adjacent` ones.
#[device_fn]
fn line_of(member: u32, index: u32, team: u32, adjacent: u32) -> u32 {
    (index / adjacent * team + member) * adjacent + index % adjacent
}

/// That line, or the last if there is no such one.
#[device_fn]
fn clamped(line: u32, team: u32, len: u32) -> u32 {
    if len % team == 0 { line } else { line.min(len - 1) }
}

/// `x`, such that its matrix `skipped` is the first of the batch `outer`. Batches are `apart` elements apart.
#[device_fn]
fn moved<T: Field>(mut x: Matrix, outer: i64, apart: i64, skipped: i64) -> Matrix {
    x.address += ((outer * apart - skipped * x.stride) * const { size_of::<T>() as i64 }) as u64;
    x
}

/// The inputs are `I`s, the output is `O`s, and the sums are `S`s. If the batch is nested, its repeats are so
/// many elements `apart`.
#[kernel(gpu_only, group_size = GROUP)]
pub(in crate::kernels) fn blas_small_product<I: Field, O: Field, S: Field>(
    g: Group,
    batch: Batch,
    apart: [i64; 3],
) {
    let [down, across, by_rows, by_cols, below, above, reads_c, conj_a, conj_b, is_nested, ..] =
        tiles::numbers();
    let (a, b, c, mut p) = (tiles::tile::<0>(), tiles::tile::<1>(), tiles::tile::<2>(), batch);
    if is_nested != 0 {
        // The tiles count matrices by the work-group's id, so the earlier batches count as whole runs.
        let runs = (p.count as u32).div_ceil(c.slots);
        let outer = (g.group_id(0) as u32 / runs) as i64;
        let skipped = outer * (runs * c.slots) as i64;
        p.a = moved::<I>(p.a, outer, apart[0], skipped);
        p.b = moved::<I>(p.b, outer, apart[1], skipped);
        p.c = moved::<O>(p.c, outer, apart[2], skipped);
        p.count += skipped;
    }
    let (alpha, beta) =
        (value_of::<S>(&p.alpha), if reads_c != 0 { value_of::<S>(&p.beta) } else { S::ZERO });
    load::<I>(g, a, &p.a, p.count);
    load::<I>(g, b, &p.b, p.count);
    if reads_c != 0 {
        load::<O>(g, c, &p.c, p.count);
    }
    g.barrier();

    let (own, inputs, outputs) =
        (g.local_id(0) as u32, tiles::memory::<I>(g), tiles::memory::<O>(g));
    let (slot, row, col) = (own / (down * across), own % down, own / down % across);
    let (height, width) = (c.rows.div_ceil(down), c.cols.div_ceil(across));
    let mut sums = [[S::ZERO; PATCH]; PATCH];
    if slot < c.slots {
        #[unroll(8)]
        for term in 0..a.cols {
            #[unroll]
            for j in 0..PATCH as u32 {
                let col = clamped(line_of(col, j, across, by_cols), across, c.cols);
                #[unroll]
                for i in 0..PATCH as u32 {
                    if i < height && j < width {
                        let row = clamped(line_of(row, i, down, by_rows), down, c.rows);
                        let x =
                            conj_if(converted::<I, S>(inputs[at(a, slot, row, term)]), conj_a != 0);
                        let y =
                            conj_if(converted::<I, S>(inputs[at(b, slot, term, col)]), conj_b != 0);
                        sums[j][i] = multiply_add(x, y, sums[j][i]);
                    }
                }
            }
        }
    }
    if reads_c == 0 {
        // The output takes the inputs' memory.
        g.barrier();
    }
    #[unroll]
    for j in 0..PATCH as u32 {
        #[unroll]
        for i in 0..PATCH as u32 {
            let (row, col) = (line_of(row, i, down, by_rows), line_of(col, j, across, by_cols));
            let is_inside =
                (c.rows % down == 0 || row < c.rows) && (c.cols % across == 0 || col < c.cols);
            let is_in_triangle = (below > 0 || row <= col) && (above > 0 || col <= row);
            if i < height && j < width && slot < c.slots && is_inside && is_in_triangle {
                let place = at(c, slot, row, col);
                let old = if reads_c != 0 { converted::<O, S>(outputs[place]) } else { S::ZERO };
                outputs[place] = converted::<S, O>(accumulated(alpha, sums[j][i], beta, old));
            }
        }
    }
    g.barrier();
    store::<O>(g, c, &p.c, p.count);
}
