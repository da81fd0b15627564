//! Batches of matrices so small that choosing code for each would take longer than its arithmetic.

use std::ops::Range;

use enq_kit::ElementType;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::combine::{accumulated, times};
use super::lines::divide;
use super::matrix::{Field, Item, Strided};
use super::simd::{Stored, vectorized};
use crate::problem::{Operand, Operation, Problem, Storage};

/// The most rows of a product or a solve, and the most terms of a sum.
const ORDER: usize = 8;
/// The most elements of a matrix that is copied, scaled or added.
const ELEMENTS: usize = 256;

/// Code for some items of a batch. The caller promises what [`Item::new`] asks for each.
pub(super) type Code = unsafe fn(&Problem, Range<usize>);

/// The code for the items of `problem`, if they are small.
pub(super) fn code(problem: &Problem) -> Option<Code> {
    use ElementType::*;
    let Problem { a, c, operation, .. } = problem;
    let is_small =
        c.rows.max(c.cols).max(a.cols) <= ORDER && a.storage == Storage::Dense && !a.is_empty();
    macro_rules! classic {
        ($function:ident: $($same:tt)*) => {
            match c.ty {
                F32 => Some($function::<f32, $(classic!(@ $same f32)),*> as Code),
                F64 => Some($function::<f64, $(classic!(@ $same f64)),*>),
                C32 => Some($function::<Complex32, $(classic!(@ $same Complex32)),*>),
                C64 => Some($function::<Complex64, $(classic!(@ $same Complex64)),*>),
                _ => None,
            }
        };
        (@ $same:tt $ty:ty) => { $ty };
    }
    match (operation, a.ty, c.ty) {
        (Operation::Mixed, F16, F16) if is_small => Some(products::<f32, f16, f16>),
        (Operation::Mixed, F16, F32) if is_small => Some(products::<f32, f16, f32>),
        (Operation::Mixed, Bf16, Bf16) if is_small => Some(products::<f32, bf16, bf16>),
        (Operation::Mixed, Bf16, F32) if is_small => Some(products::<f32, bf16, f32>),
        (Operation::Gemm | Operation::Gemv | Operation::Syrk, ..) if is_small => {
            classic!(products: _ _)
        }
        (Operation::Trsm, ..) if is_small => classic!(solves:),
        (
            Operation::Axpy
            | Operation::Copy
            | Operation::Combine
            | Operation::Rearrange
            | Operation::Hadamard,
            ..,
        ) if c.rows * c.cols <= ELEMENTS && c.is_full() && !a.is_absent() => classic!(elementwise:),
        _ => None,
    }
}

/// The factors of all items.
///
/// # Safety
/// - As for [`Code`].
unsafe fn factors<T: Field>(problem: &Problem) -> [T; 2] {
    // SAFETY: the caller's promise. This reads no matrix.
    let item = unsafe { Item::new(problem, 0) };
    [item.alpha(), item.beta()]
}

/// Products of matrices of `S` into matrices of `O`.
///
/// # Safety
/// - As for [`Code`].
unsafe fn products<T: Field, S: Stored<T>, O: Stored<T>>(problem: &Problem, items: Range<usize>) {
    let Problem { a, b, c, .. } = *problem;
    let b = if problem.operation == Operation::Syrk { a.t() } else { b };
    // SAFETY: the caller's promise, and these are the sizes of the operands.
    unsafe {
        let batch = Products { operands: [a, b, c], factors: factors::<T>(problem), items };
        // The commonest sizes are constants, so that their loops unroll.
        let is_common = !T::IS_COMPLEX && S::TYPE == T::TYPE && c.is_full();
        vectorized(
            #[inline(always)]
            || match [c.rows, c.cols, a.cols] {
                [2, 2, 2] if is_common => batch.run::<S, O, 2>([2, 2, 2], true),
                [3, 3, 3] if is_common => batch.run::<S, O, 3>([3, 3, 3], true),
                [3, 1, 3] if is_common => batch.run::<S, O, 3>([3, 1, 3], true),
                [4, 4, 4] if is_common => batch.run::<S, O, 4>([4, 4, 4], true),
                [4, 1, 4] if is_common => batch.run::<S, O, 4>([4, 1, 4], true),
                sizes @ [..=4, ..] => batch.run::<S, O, 4>(sizes, c.is_full()),
                sizes => batch.run::<S, O, ORDER>(sizes, c.is_full()),
            },
        );
    }
}

struct Products<T> {
    operands: [Operand; 3],
    factors: [T; 2],
    items: Range<usize>,
}

impl<T: Field> Products<T> {
    /// Keeps each column of `C`, with zeros up to `ROWS`, in registers.
    ///
    /// # Safety
    /// - As for [`Code`]. The `sizes` are the rows and the columns of `C`, and the terms of each sum.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn run<S: Stored<T>, O: Stored<T>, const ROWS: usize>(
        &self,
        sizes: [usize; 3],
        is_full: bool,
    ) {
        let ([a, b, c], [alpha, beta], [m, n, k]) = (&self.operands, self.factors, sizes);
        // If alpha is 0, the inputs are not read.
        let (mut columns, reads) = ([[T::ZERO; ROWS]; ORDER], alpha != T::ZERO);
        for index in self.items.clone() {
            // SAFETY: the caller's promise, and each index is within its operand.
            unsafe {
                let (of_a, of_b) = (Strided::<S>::item(a, index), Strided::<S>::item(b, index));
                let of_c = Strided::<O>::item(c, index);
                for (l, column) in columns[..k].iter_mut().enumerate() {
                    for (i, to) in column[..m].iter_mut().enumerate() {
                        *to = of_a.at(i, l).get().load().conj_if(a.conj);
                    }
                }
                for j in 0..n {
                    let mut sums = [T::ZERO; ROWS];
                    for (l, column) in columns[..k].iter().enumerate().filter(|_| reads) {
                        let factor = of_b.at(l, j).get().load().conj_if(b.conj);
                        for i in 0..ROWS {
                            sums[i] = sums[i] + column[i] * factor;
                        }
                    }
                    for (i, &sum) in sums[..m].iter().enumerate() {
                        if is_full
                            || (i.saturating_sub(j) <= c.below && j.saturating_sub(i) <= c.above)
                        {
                            let cell = of_c.at(i, j);
                            cell.set(O::store(accumulated(
                                times(alpha, sum),
                                beta,
                                cell.get().load(),
                            )));
                        }
                    }
                }
            }
        }
    }
}

/// Triangular solves, by substitution.
///
/// # Safety
/// - As for [`Code`].
unsafe fn solves<T: Field>(problem: &Problem, items: Range<usize>) {
    let Problem { a, c, .. } = problem;
    // SAFETY: the caller's promise, and each index is within its operand and its triangle.
    unsafe {
        let [alpha, _] = factors::<T>(problem);
        // An upper triangle is a lower one, if rows and columns are counted from the end.
        let place = |step: usize| if a.above == 0 { step } else { a.rows - 1 - step };
        for index in items {
            let (of_a, of_c) = (Strided::<T>::item(a, index), Strided::<T>::item(c, index));
            // The columns take turns, so that their divisions overlap.
            for step in 0..a.rows {
                let i = place(step);
                for j in 0..c.cols {
                    let mut x = times(alpha, of_c.at(i, j).get());
                    for l in (0..step).map(place) {
                        x = x - of_a.at(i, l).get().conj_if(a.conj) * of_c.at(l, j).get();
                    }
                    if !a.unit {
                        x = divide(x, of_a.at(i, i).get().conj_if(a.conj));
                    }
                    of_c.at(i, j).set(if alpha == T::ZERO { T::ZERO } else { x });
                }
            }
        }
    }
}

/// Copies, transposes, sums and products, element by element.
///
/// # Safety
/// - As for [`Code`].
unsafe fn elementwise<T: Field>(problem: &Problem, items: Range<usize>) {
    let Problem { a, b, c, operation, .. } = *problem;
    // SAFETY: the caller's promise.
    let [alpha, beta] = unsafe { factors::<T>(problem) };
    let b = if operation == Operation::Axpy { c } else { b };
    let term = |factor: T, x: T| if factor == T::ZERO { T::ZERO } else { times(factor, x) };
    // SAFETY: the caller's promise.
    unsafe {
        if operation == Operation::Hadamard {
            zip_items([a, b, c], items, |a: T, b| a * b);
        } else if b.is_absent() || beta == T::ZERO {
            zip_items([a, a, c], items, |a, _| term(alpha, a));
        } else if alpha == T::ZERO {
            zip_items([b, b, c], items, |b, _| times(beta, b));
        } else {
            zip_items([a, b, c], items, |a, b| times(alpha, a) + times(beta, b));
        }
    }
}

/// `c ← f(a, b)`
///
/// # Safety
/// - As for [`Code`], and the operands have one shape.
unsafe fn zip_items<T: Field>(operands: [Operand; 3], items: Range<usize>, f: impl Fn(T, T) -> T) {
    let across = operands[2].cols > 1 && (operands[2].row_major || operands[2].rows == 1);
    let [a, b, c] = operands.map(|operand| operand.t_if(across));
    for index in items {
        // SAFETY: the caller's promise.
        unsafe {
            let (of_a, of_b) = (Strided::<T>::item(&a, index), Strided::<T>::item(&b, index));
            let of_c = Strided::<T>::item(&c, index);
            for j in 0..c.cols {
                for i in 0..c.rows {
                    let (x, y) =
                        (of_a.at(i, j).get().conj_if(a.conj), of_b.at(i, j).get().conj_if(b.conj));
                    of_c.at(i, j).set(f(x, y));
                }
            }
        }
    }
}
