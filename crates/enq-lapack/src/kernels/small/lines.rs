//! Matrices in local memory, and what one work-item does along their rows and columns.

use enq_kernel::prelude::*;
use enq_kit::kernel::tiles::{self, Literal, Tile};

use super::super::arithmetic::{exponent, largest_part, minus_product, shifted};
use super::frame::{COMPACT, FLAGS};

/// Where the elements of a matrix are in local memory.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Block {
    first: i32,
    down: i32,
    across: i32,
}

/// Where those of a row or a column are.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Line {
    first: i32,
    step: i32,
}

/// The indices from `start` on that are `step` apart, and less than `end`.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Share {
    pub(super) start: i32,
    pub(super) end: i32,
    pub(super) step: i32,
}

/// The matrix in a slot of a tile.
#[device_fn]
pub(super) fn tiled_block(tile: Tile, slot: u32) -> Block {
    let origin = tiles::at(tile, 0, 0, 0);
    Block {
        first: tiles::at(tile, slot, 0, 0) as i32,
        down: (tiles::at(tile, 0, 1, 0) - origin) as i32,
        across: (tiles::at(tile, 0, 0, 1) - origin) as i32,
    }
}

/// A column-major matrix. Its columns are an odd distance apart, so that a row's elements are in different banks.
#[device_fn]
pub(super) fn packed_block(first: i32, rows: i32) -> Block {
    Block { first, down: 1, across: rows | 1 }
}

#[device_fn]
pub(super) fn at(a: Block, i: i32, j: i32) -> i32 {
    a.first + i * a.down + j * a.across
}

#[device_fn]
pub(super) fn along(line: Line, i: i32) -> i32 {
    line.first + i * line.step
}

#[device_fn]
pub(super) fn row(a: Block, i: i32) -> Line {
    Line { first: at(a, i, 0), step: a.across }
}

#[device_fn]
pub(super) fn column(a: Block, j: i32) -> Line {
    Line { first: at(a, 0, j), step: a.down }
}

/// Its rows from `top` on.
#[device_fn]
pub(super) fn below(a: Block, top: i32) -> Block {
    Block { first: at(a, top, 0), down: a.down, across: a.across }
}

#[device_fn]
pub(super) fn transposed_if(condition: bool, a: Block) -> Block {
    if condition { Block { first: a.first, down: a.across, across: a.down } } else { a }
}

/// With its first `n` rows in reverse, if `condition` holds.
#[device_fn]
pub(super) fn upside_down_if(condition: bool, a: Block, n: i32) -> Block {
    if condition { Block { first: at(a, n - 1, 0), down: -a.down, across: a.across } } else { a }
}

#[device_fn]
pub(super) fn conj_if<T: ComplexField>(condition: bool, value: T) -> T {
    if condition { value.conj() } else { value }
}

/// `y ← y − factor·x` for a share of two lines, with the conjugate of `x` if asked.
#[device_fn]
pub(super) fn subtract_multiple<T: ComplexField>(
    memory: Local<T>,
    share: Share,
    y: Line,
    factor: T,
    x: Line,
    conjugate: bool,
) {
    let updated = |i: i32| {
        minus_product(memory[along(y, i)], factor, conj_if(conjugate, memory[along(x, i)]))
    };
    let mut i = share.start;
    // The compiler cannot tell that the lines are apart, and would make each load wait for the last store.
    if const { Literal::<FLAGS> } as u32 & COMPACT == 0 {
        #[unroll(1)]
        while i + 3 * share.step < share.end {
            let [second, third, fourth] = [i + share.step, i + 2 * share.step, i + 3 * share.step];
            let values = [updated(i), updated(second), updated(third), updated(fourth)];
            memory[along(y, i)] = values[0];
            memory[along(y, second)] = values[1];
            memory[along(y, third)] = values[2];
            memory[along(y, fourth)] = values[3];
            i += 4 * share.step;
        }
    }
    #[unroll(1)]
    while i < share.end {
        memory[along(y, i)] = updated(i);
        i += share.step;
    }
}

/// `start − Σ y·x` for a share of two lines, with the conjugate of `x` if asked.
#[device_fn]
pub(super) fn minus_dot<T: ComplexField>(
    memory: Local<T>,
    share: Share,
    start: T,
    y: Line,
    x: Line,
    conjugate: bool,
) -> T {
    let less = |sum: T, i: i32| {
        minus_product(sum, memory[along(y, i)], conj_if(conjugate, memory[along(x, i)]))
    };
    let (mut sum, mut i) = (start, share.start);
    if const { Literal::<FLAGS> } as u32 & COMPACT == 0 {
        #[unroll(1)]
        while i + 3 * share.step < share.end {
            sum = less(
                less(less(less(sum, i), i + share.step), i + 2 * share.step),
                i + 3 * share.step,
            );
            i += 4 * share.step;
        }
    }
    #[unroll(1)]
    while i < share.end {
        sum = less(sum, i);
        i += share.step;
    }
    sum
}

#[device_fn]
pub(super) fn exchange<T: ComplexField>(memory: Local<T>, first: i32, second: i32) {
    let (x, y) = (memory[first], memory[second]);
    memory[first] = y;
    memory[second] = x;
}

/// The exponent of the length of a vector of `len` elements, or 0 if that is zero or not finite.
#[device_fn]
pub(super) fn exponent_of_length<T: ComplexField>(len: i32, element: impl Fn(i32) -> T) -> i32 {
    let (mut largest, mut squares) = (0.0 as T::Part, 0.0 as T::Part);
    #[unroll(1)]
    for i in 0..len {
        largest = largest.max(largest_part(element(i)));
    }
    let rough = exponent(largest);
    #[unroll(1)]
    for i in 0..len {
        squares += shifted(element(i), -rough).norm_sqr();
    }
    rough + exponent(squares) / 2
}
