//! How the work-items of a team exchange matrices on the CPU.
//!
//! They run in turn on one thread, each up to the next collective. So each leaves its share in the
//! thread's scratch space and pauses. The first to resume does the whole team's work, and all then
//! collect their results. Shares and results lie apart, as a work-item may leave its next share before
//! the others have collected. If a fault has ended a work-item, results are stale, and no worse.

use std::array::from_fn;
use std::cell::RefCell;

use super::{CooperativeMatrix, HalfFloat, MatrixA, MatrixB, TEAM_SIZE, position};
use crate::Group;
use crate::types::ops;

/// The rows of a matrix.
type Square = [[f32; 16]; 16];

struct Scratch {
    left: Square,
    right: Square,
    product: Square,
    offered: [u64; TEAM_SIZE],
    shared: [u64; TEAM_SIZE],
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = const {
        let (square, indices) = ([[0.0; 16]; 16], [0; TEAM_SIZE]);
        RefCell::new(Scratch { left: square, right: square, product: square, offered: indices, shared: indices })
    };
}

/// This work-item's elements of `a·b`.
#[inline(always)]
pub(super) async fn product<T: HalfFloat>(g: Group, a: MatrixA<T>, b: MatrixB<T>) -> [f32; 8] {
    offer_operands(g.member(), a, g.transpose_operand(b));
    g.sub_group_barrier().await;
    collect_product(g.member())
}

#[inline(never)]
fn offer_operands<T: HalfFloat>(member: usize, a: MatrixA<T>, b_transposed: MatrixA<T>) {
    let widen = |matrix: MatrixA<T>| matrix.elements().map(ops::cast::<T, f32>);
    let (a, b) = (widen(a), widen(b_transposed));
    SCRATCH.with_borrow_mut(|scratch| {
        for element in 0..8 {
            let (row, column) = position(member % TEAM_SIZE, element);
            (scratch.left[row][column], scratch.right[column][row]) = (a[element], b[element]);
        }
    });
}

fn collect_product(member: usize) -> [f32; 8] {
    SCRATCH.with_borrow_mut(|Scratch { left, right, product, .. }| {
        if member == 0 {
            *product = from_fn(|row| times(&left[row], right));
        }
        from_fn(|element| {
            let (row, column) = position(member % TEAM_SIZE, element);
            product[row][column]
        })
    })
}

#[inline(always)]
fn times(row: &[f32; 16], matrix: &Square) -> [f32; 16] {
    let mut sums = [0.0; 16];
    for (factor, terms) in row.iter().zip(matrix) {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
    }
    sums
}

/// Lets [`index_of`] give every work-item's `index`, until this work-item's next collective.
#[inline(always)]
pub(super) async fn share_index(g: Group, index: u64) {
    SCRATCH.with_borrow_mut(|scratch| scratch.offered[g.member()] = index);
    g.sub_group_barrier().await;
    if g.member() == 0 {
        SCRATCH.with_borrow_mut(|scratch| scratch.shared = scratch.offered);
    }
}

#[inline]
pub(super) fn index_of(member: usize) -> u64 {
    SCRATCH.with_borrow(|scratch| scratch.shared[member % TEAM_SIZE])
}
