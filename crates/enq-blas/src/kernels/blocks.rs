//! Products of any sizes and layouts, a square block of `C` to a work-group.

use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::GROUP;
use super::items::{Items, Member, member};
use super::operands::{
    Field, Place, accumulated, at, conj_if, converted, multiply_add, place_of, rows_of, value_of,
};

/// The side of a block.
pub(super) const BLOCK: usize = 64;
/// The work-items along each side, which is also the number of terms that pass through local memory at once.
const SIDE: u32 = 16;
/// The rows of a block that a work-item takes, and the columns. They are [`SIDE`] apart.
const EACH: usize = BLOCK / SIDE as usize;
/// The distance between terms in local memory, with some spare against bank conflicts.
const PITCH: u32 = (BLOCK + EACH) as u32;
/// The local memory for each input.
const PANEL: u32 = SIDE * PITCH;

/// What a work-item loads of the rows of `A`, or of the columns of `B`: one term of [`EACH`] such lines.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Share {
    address: u64,
    /// The distances to its next line, and to the next term.
    apart: i64,
    step: i64,
    /// The number of its term, and where that goes in a panel.
    term: u32,
    place: u32,
    /// The lines that the operand has from its first on.
    lines: i32,
}

/// For the block whose first line is `first`, of `lines`. Neighbouring work-items take neighbours in memory.
#[device_fn]
fn share_of<I: Field>(address: u64, strides: [i64; 2], first: u32, lines: u32, own: u32) -> Share {
    let [apart, step] = strides;
    let (line, term) = if step == 1 { (own / SIDE, own % SIDE) } else { (own % SIDE, own / SIDE) };
    let distance = (first + line) as i64 * apart + term as i64 * step;
    Share {
        address: ptr::offset(Ptr::<I>::new(address), distance).address,
        apart: apart * SIDE as i64,
        step,
        term,
        place: term * PITCH + line * EACH as u32,
        lines: (lines - first - line) as i32,
    }
}

/// The share of the terms from `done` on, of `depth`. What the operand lacks is zeros.
#[device_fn]
fn load<I: Field>(share: &Share, done: u32, depth: u32) -> [I; EACH] {
    let (first, mut values) =
        (ptr::offset(Ptr::<I>::new(share.address), done as i64 * share.step), [I::ZERO; EACH]);
    #[unroll]
    for i in 0..EACH {
        if (done + share.term < depth) & (i as i32 * (SIDE as i32) < share.lines) {
            values[i] = first[i as i64 * share.apart];
        }
    }
    values
}

/// The sums of the work-item `(row, col)` of the block that starts at `(top, left)`.
#[device_fn]
fn sums_of<I: Field, S: Field>(
    g: Group,
    item: &Member,
    #[uniform] depth: u32,
    corner: [u32; 2],
    own: [u32; 2],
) -> [[S; EACH]; EACH] {
    let (panels, [top, left], [row, col]) = (g.local::<S, { 2 * PANEL as usize }>(), corner, own);
    let (rows, cols, id) = (item.shape.rows as u32, item.shape.cols as u32, g.local_id(0) as u32);
    let of_a = share_of::<I>(item.a.address, [item.a.down, item.a.across], top, rows, id);
    let of_b = share_of::<I>(item.b.address, [item.b.across, item.b.down], left, cols, id);
    let (mut a, mut b) = (load::<I>(&of_a, 0, depth), load::<I>(&of_b, 0, depth));
    let mut sums = [[S::ZERO; EACH]; EACH];
    #[unroll(1)]
    for done in (0..depth).step_by(SIDE as usize) {
        g.barrier();
        #[unroll]
        for i in 0..EACH {
            panels[of_a.place as usize + i] = conj_if(converted::<I, S>(a[i]), item.a.is_conjugate);
            panels[(PANEL + of_b.place) as usize + i] =
                conj_if(converted::<I, S>(b[i]), item.b.is_conjugate);
        }
        g.barrier();
        a = load::<I>(&of_a, done + SIDE, depth);
        b = load::<I>(&of_b, done + SIDE, depth);
        if (top + row < rows) & (left + col < cols) {
            #[unroll(4)]
            for term in 0..SIDE as usize {
                let of_a = term * PITCH as usize + row as usize * EACH;
                let of_b = PANEL as usize + term * PITCH as usize + col as usize * EACH;
                #[unroll]
                for j in 0..EACH {
                    #[unroll]
                    for i in 0..EACH {
                        sums[j][i] = multiply_add(panels[of_a + i], panels[of_b + j], sums[j][i]);
                    }
                }
            }
        }
    }
    sums
}

/// Updates the work-item's elements of `C`, of which the first is at `(top, left)`.
#[device_fn]
fn store<O: Field, S: Field>(
    item: &Member,
    first: [u32; 2],
    factors: [S; 2],
    sums: [[S; EACH]; EACH],
) {
    let ([top, left], [alpha, beta]) = (first, factors);
    let mut column = at::<O>(&item.c, Place { row: top as usize, col: left as usize, item: 0 });
    #[unroll]
    for j in 0..EACH {
        let (start, end) = rows_of(&item.shape, left + j as u32 * SIDE);
        #[unroll]
        for i in 0..EACH {
            let row = top + i as u32 * SIDE;
            if (start <= row) & (row < end) {
                let element = ptr::offset(column, (i as u32 * SIDE) as i64 * item.c.down);
                let old = if beta == S::ZERO { S::ZERO } else { converted::<O, S>(element[0]) };
                element[0] = converted::<S, O>(accumulated(alpha, sums[j][i], beta, old));
            }
        }
        column = ptr::offset(column, SIDE as i64 * item.c.across);
    }
}

/// The inputs are `I`s, the output is `O`s, and the sums are `S`s. Each of an item's shares takes every so
/// many blocks.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_product_blocks<I: Field, O: Field, S: Field>(g: Group, items: Items) {
    let (alpha, beta, id) =
        (value_of::<S>(&items.alpha), value_of::<S>(&items.beta), g.local_id(0) as u32);
    for index in (g.group_id(0)..items.shape.count * items.shares).step_by(g.group_count(0)) {
        let Place { row: share, col: which, .. } = place_of(index, items.shares, items.shape.count);
        let item = member::<I, O>(&items, which);
        let (down, across) = (item.shape.rows.div_ceil(BLOCK), item.shape.cols.div_ceil(BLOCK));
        let own = if item.c.down == 1 || item.shape.cols == 1 {
            [id % SIDE, id / SIDE]
        } else {
            [id / SIDE, id % SIDE]
        };
        // An empty product only scales its output, whatever its factor is.
        let alpha = if item.depth == 0 { S::ZERO } else { alpha };
        for block in (share..down * across).step_by(items.shares) {
            let Place { row, col, .. } = place_of(block, down, across);
            let corner = [(row * BLOCK) as u32, (col * BLOCK) as u32];
            if (item.shape.below == 0 && row > col) || (item.shape.above == 0 && col > row) {
                continue;
            }
            // SAFETY: all work-items have read the same entry, which nothing writes.
            let sums = unsafe { sums_of::<I, S>(g, &item, item.depth as u32, corner, own) };
            store::<O, S>(&item, [corner[0] + own[0], corner[1] + own[1]], [alpha, beta], sums);
        }
    }
}
