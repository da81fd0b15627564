//! QR factors, and products with their reflectors.

use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, tiles};

use super::super::arithmetic::{largest_part, minus_product, shifted};
use super::super::reflector::{reflector, shift_for, vector_element};
use super::GROUP;
use super::frame::{Operands, begin, block, finish, has, lanes, reads, sizes};
use super::lines::{Block, Line, Share, along, at, column, conj_if, minus_dot, subtract_multiple};
use super::team::{
    WIDEST, fill_with_nan, is_finite, lane, lanes_for, largest_over, meet, set_identity, split,
    sum_over,
};
use crate::small::task::{A, B, C, CONJUGATED, CONJUGATED_TAU, FORWARD};

/// `I − tau·v·vᴴ`, where `v` is 1 in the row `head`, and stored from there to the row before `end`.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Reflection<T> {
    tau: T,
    v: Line,
    head: i32,
    end: i32,
    /// Whether the stored elements stand for their conjugates.
    is_conjugated: bool,
}

/// Multiplies the columns of `c` from `first` to the one before `cols` by `h`. It ends with a [`meet`].
#[device_fn]
fn reflect<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    h: Reflection<T>,
    c: Block,
    #[uniform] first: i32,
    #[uniform] cols: i32,
) {
    let height = (lanes() / lanes_for(cols)).min(WIDEST);
    let (own_row, own_column) = split(g, height);
    let below = Share { start: h.head + 1 + own_row, end: h.end, step: height };
    #[unroll(1)]
    for start in (first..cols).step_by(lanes() / height) {
        let (j, mut negated) = (start + own_column, T::ZERO);
        if j < cols {
            let head = if own_row == 0 { -memory[at(c, h.head, j)] } else { T::ZERO };
            negated = minus_dot(memory, below, head, column(c, j), h.v, !h.is_conjugated);
        }
        let weight = minus_product(T::ZERO, sum_over(g, height, negated), h.tau);
        if j < cols {
            if own_row == 0 {
                memory[at(c, h.head, j)] -= weight;
            }
            subtract_multiple(memory, below, column(c, j), weight, h.v, h.is_conjugated);
        }
    }
    meet(g);
}

/// Factors an `m × n` matrix. It ends with a [`meet`].
#[device_fn]
pub(super) fn factor<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    a: Block,
    taus: Line,
    #[uniform] m: i32,
    #[uniform] n: i32,
) {
    let width = lanes_for(m).min(WIDEST);
    let own = split(g, width).0;
    #[unroll(1)]
    for j in 0..m.min(n) {
        let (head, mut tail, mut squares) = (memory[at(a, j, j)], 0.0 as T::Part, 0.0 as T::Part);
        #[unroll(1)]
        for i in (j + 1 + own..m).step_by(width) {
            tail = tail.max(largest_part(memory[at(a, i, j)]));
        }
        let tail = largest_over(g, width, tail);
        let shift = shift_for(head, tail);
        #[unroll(1)]
        for i in (j + 1 + own..m).step_by(width) {
            squares += shifted(memory[at(a, i, j)], shift).norm_sqr();
        }
        let h = reflector(head, tail > 0.0 as T::Part, sum_over(g, width, squares), shift);
        meet(g);
        #[unroll(1)]
        for i in (j + 1 + lane(g)..m).step_by(lanes()) {
            memory[at(a, i, j)] = vector_element(&h, memory[at(a, i, j)]);
        }
        if lane(g) == 0 {
            memory[at(a, j, j)] = h.beta;
            memory[along(taus, j)] = h.tau;
        }
        meet(g);
        let adjoint = Reflection {
            tau: h.tau.conj(),
            v: column(a, j),
            head: j,
            end: m,
            is_conjugated: false,
        };
        reflect(g, memory, adjoint, a, j + 1, n);
    }
}

/// The reflectors that [`factor`] has left, and how to apply them.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Reflectors {
    pub(super) qr: Block,
    pub(super) taus: Line,
    pub(super) rows: i32,
    /// Whether the first is applied first.
    pub(super) is_forward: bool,
    pub(super) conjugates_vectors: bool,
    pub(super) conjugates_taus: bool,
}

/// Multiplies the `cols` columns of `c` by `count` reflectors. If `c` starts as the identity, the columns that a
/// reflector would leave as they are can be skipped.
#[device_fn]
pub(super) fn apply<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    q: Reflectors,
    #[uniform] count: i32,
    c: Block,
    #[uniform] cols: i32,
    #[uniform] is_identity: bool,
) {
    #[unroll(1)]
    for turn in 0..count {
        let head = if q.is_forward { turn } else { count - 1 - turn };
        let tau = conj_if(q.conjugates_taus, memory[along(q.taus, head)]);
        let h = Reflection {
            tau,
            v: column(q.qr, head),
            head,
            end: q.rows,
            is_conjugated: q.conjugates_vectors,
        };
        reflect(g, memory, h, c, if is_identity { count - 1 - turn } else { 0 }, cols);
    }
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_geqrf<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, (m, n)) = (tiles::memory::<T>(g), sizes::<A>(&operands));
    let (a, taus) = (block::<A>(g, &operands), block::<C>(g, &operands));
    let is_good = is_finite(g, memory, a, m, n);
    factor(g, memory, a, column(taus, 0), m, n);
    if !is_good {
        fill_with_nan(g, memory, a, m, n, false);
        fill_with_nan(g, memory, taus, m.min(n), 1, false);
    }
    finish::<T>(g, &operands, 0, verdicts, summaries);
}

/// `ormqr`. If it is given no `B`, it is `orgqr`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_ormqr<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, c, (rows, cols)) =
        (tiles::memory::<T>(g), block::<B>(g, &operands), sizes::<B>(&operands));
    if !reads(B) {
        set_identity(g, memory, c, rows, cols);
        meet(g);
    }
    let q = Reflectors {
        qr: block::<A>(g, &operands),
        taus: column(block::<C>(g, &operands), 0),
        rows,
        is_forward: has(FORWARD),
        conjugates_vectors: has(CONJUGATED),
        conjugates_taus: has(CONJUGATED_TAU),
    };
    apply(g, memory, q, sizes::<C>(&operands).0, c, cols, !reads(B));
    finish::<T>(g, &operands, 0, verdicts, summaries);
}
