//! The formulas that go element by element, such as `c ← alpha·a + beta·b`, in any mix of layouts.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

use super::items::{Items, member, transposed};
use super::operands::{
    Coefficient, Field, Matrix, Place, Shape, at, contains, distance, moved, place_of, scaled,
    value_of,
};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::{Operation, Problem};

/// The elements of a column that one work-item of [`blas_combine`] takes.
pub(super) const PER_ITEM: usize = 4;

/// The side of the squares of [`blas_combine_tiles`], for elements of so many bytes.
pub(super) const fn tile_side(bytes: usize) -> usize {
    if bytes == 4 { 64 } else { 32 }
}

impl Encoder<'_> {
    pub(crate) fn axpy(&mut self, p: &Problem) -> Result<()> {
        self.combine(&Problem { b: p.c, operation: Operation::Combine, ..*p })
    }

    /// Any formula that goes element by element.
    pub(crate) fn combine(&mut self, p: &Problem) -> Result<()> {
        // Neighbouring work-items take neighbouring rows.
        let across = p.c.cols > 1 && (p.c.row_major || p.c.rows == 1);
        let [a, b, c] = [p.a, p.b, p.c].map(|x| x.t_if(across));
        let transposes = [a, b].iter().any(|x| x.row_major && !x.is_absent());
        if let Some(outcome) = self.combine_many(&Problem { a, b, c, ..*p }, transposes) {
            return outcome;
        }
        let (kernel, groups) = if transposes && c.rows.min(c.cols) >= 16 {
            let side = tile_side(c.ty.size());
            (Kernel::CombineTiles(c.ty), c.rows.div_ceil(side) * c.cols.div_ceil(side) * c.count)
        } else {
            (Kernel::Combine(c.ty), (c.rows.div_ceil(PER_ITEM) * c.cols * c.count).div_ceil(GROUP))
        };
        let (formula, factors) = (Formula::of(p), (p.alpha.coefficient(), p.beta.coefficient()));
        let args = (Value(formula), factors, a.elements(), b.elements(), c.elements(), c.shape());
        // SAFETY: both kernels take these. They keep to the shape of `c`, which any `a` and `b` have too.
        // An input that is the output has its layout, so each element is one work-item's.
        unsafe { self.launch(self.load(kernel)?, groups, args) }
    }
}

#[derive(Clone, Copy, PartialEq, KernelType)]
#[repr(u32)]
pub(super) enum Formula {
    /// `alpha·a + beta·b`.
    Sum,
    /// The same, where the diagonal is taken as real unless that sum is `b` itself.
    HermitianSum,
    /// `a·b`.
    Product,
}

impl Formula {
    pub(super) fn of(p: &Problem) -> Self {
        match p.operation {
            Operation::Hadamard => Self::Product,
            Operation::ScaleHermitian => Self::HermitianSum,
            _ => Self::Sum,
        }
    }
}

/// One input of a formula, but for its elements.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Term<T> {
    factor: T,
    /// Whether it is there, and its factor is not 0. Otherwise it must not be read.
    is_used: bool,
    is_conjugate: bool,
}

#[device_fn]
pub(super) fn term<T: Field>(factor: &Coefficient, x: &Matrix) -> Term<T> {
    let factor = value_of::<T>(factor);
    Term { factor, is_used: x.is_present && factor != T::ZERO, is_conjugate: x.is_conjugate }
}

/// One element of the result.
#[device_fn]
pub(super) fn apply<T: Field>(
    formula: Formula,
    terms: [Term<T>; 2],
    a: T,
    b: T,
    on_diagonal: bool,
) -> T {
    let [first, second] = terms;
    let mut a = if first.is_conjugate { a.conj() } else { a };
    let mut b = if second.is_conjugate { b.conj() } else { b };
    if formula == Formula::Product {
        return a * b;
    }
    if formula == Formula::HermitianSum && on_diagonal && (first.is_used || second.factor != T::ONE)
    {
        a = T::from_real(a.re());
        b = T::from_real(b.re());
    }
    match (first.is_used, second.is_used) {
        (true, true) => scaled(first.factor, a) + scaled(second.factor, b),
        (true, false) => scaled(first.factor, a),
        (false, true) => scaled(second.factor, b),
        (false, false) => T::ZERO,
    }
}

/// The elements that a work-item takes at once. They start at `first`, and are so many rows and
/// columns apart.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Run {
    first: Place,
    rows: usize,
    cols: usize,
    /// Bit `i` says whether the output has the `i`th of them.
    inside: u32,
}

/// A run of `N` elements, along a row or a column.
#[device_fn]
fn run_of<const N: usize>(shape: &Shape, first: Place, rows: usize, cols: usize) -> Run {
    let mut inside = (1_u32 << N) - 1;
    let has_first = contains(shape, first);
    if has_first && contains(shape, moved(first, (N - 1) * rows, (N - 1) * cols)) {
        return Run { first, rows, cols, inside };
    } else if shape.below.min(shape.above) == usize::MAX {
        let room = if rows > 0 { shape.rows - first.row } else { shape.cols - first.col };
        inside = if has_first { (1 << room.div_ceil(rows + cols) as u32) - 1 } else { 0 };
    } else {
        inside = 0;
        #[unroll(1)]
        for i in 0..N {
            inside |= (contains(shape, moved(first, i * rows, i * cols)) as u32) << i;
        }
    }
    Run { first, rows, cols, inside }
}

#[device_fn]
fn has(run: Run, index: usize) -> bool {
    (run.inside >> index) & 1 != 0
}

/// The elements of `x` on a run, with zeros for those outside. All are loaded before any is used, so
/// that the loads overlap.
#[device_fn]
fn load<T: Field, const N: usize>(x: &Matrix, run: Run, is_used: bool) -> [T; N] {
    let first = if is_used { at::<T>(x, run.first) } else { Ptr::new(0_u64) };
    let (step, mut values) = (distance(x, run.rows, run.cols), [T::ZERO; N]);
    #[unroll]
    for i in 0..N {
        if is_used && has(run, i) {
            values[i] = first[i as i64 * step];
        }
    }
    values
}

/// Writes the result to a run of `c`, from the `inputs`' elements on that run.
#[device_fn]
fn store<T: Field, const N: usize>(
    c: &Matrix,
    run: Run,
    formula: Formula,
    terms: [Term<T>; 2],
    inputs: [[T; N]; 2],
) {
    let (first, step) = (at::<T>(c, run.first), distance(c, run.rows, run.cols));
    #[unroll]
    for i in 0..N {
        if has(run, i) {
            let Place { row, col, .. } = moved(run.first, i * run.rows, i * run.cols);
            first[i as i64 * step] = apply(formula, terms, inputs[0][i], inputs[1][i], row == col);
        }
    }
}

/// A work-item takes one element from each quarter of a column.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_combine<T: Field>(
    g: Group,
    formula: Formula,
    alpha: Coefficient,
    beta: Coefficient,
    a: Matrix,
    b: Matrix,
    c: Matrix,
    shape: Shape,
) {
    let terms = [term::<T>(&alpha, &a), term::<T>(&beta, &b)];
    combine_runs(formula, terms, [a, b, c], &shape, g.global_id(0), g.global_size(0));
}

/// [`blas_combine`] for a table of items. Each of an item's shares takes every so many runs.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_combine_items<T: Field>(g: Group, formula: Formula, items: Items) {
    let terms = [term::<T>(&items.alpha, &items.a), term::<T>(&items.beta, &items.b)];
    for index in (g.group_id(0)..items.shape.count * items.shares).step_by(g.group_count(0)) {
        let Place { row: share, col: which, .. } = place_of(index, items.shares, items.shape.count);
        let mut item = member::<T, T>(&items, which);
        if item.shape.cols > 1 && (item.c.is_row_major || item.shape.rows == 1) {
            item = transposed(item);
        }
        let first = share * GROUP + g.local_id(0);
        combine_runs(
            formula,
            terms,
            [item.a, item.b, item.c],
            &item.shape,
            first,
            items.shares * GROUP,
        );
    }
}

/// Computes the runs numbered `first`, `first + every` and so on. A run has one element from each quarter
/// of a column.
#[device_fn]
fn combine_runs<T: Field>(
    formula: Formula,
    terms: [Term<T>; 2],
    matrices: [Matrix; 3],
    shape: &Shape,
    first: usize,
    every: usize,
) {
    let ([a, b, c], quarter) = (matrices, shape.rows.div_ceil(PER_ITEM));
    for index in (first..quarter * shape.cols * shape.count).step_by(every) {
        let run = run_of::<PER_ITEM>(shape, place_of(index, quarter, shape.cols), quarter, 0);
        let inputs = [
            load::<T, PER_ITEM>(&a, run, terms[0].is_used),
            load::<T, PER_ITEM>(&b, run, terms[1].is_used),
        ];
        store(&c, run, formula, terms, inputs);
    }
}

/// A work-item's elements of a square of `x`, which are those of `own`. A row-major `x` is read along
/// its rows, and goes through `tile`, whose lines have one spare element against bank conflicts.
#[device_fn]
fn load_square<T: Field, const SIDE: usize, const N: usize>(
    g: Group,
    #[uniform] x: &Matrix,
    shape: &Shape,
    corner: Place,
    own: Run,
    tile: Local<T>,
) -> [T; N] {
    if !x.is_row_major {
        return load::<T, N>(x, own, true);
    }
    let (along, line, lines) = (g.local_id(0) % SIDE, g.local_id(0) / SIDE, GROUP / SIDE);
    let mirrored = run_of::<N>(shape, moved(corner, line, along), lines, 0);
    let mut values = load::<T, N>(x, mirrored, true);
    g.barrier();
    #[unroll]
    for i in 0..N {
        tile[(line + i * lines) * (SIDE + 1) + along] = values[i];
    }
    g.barrier();
    #[unroll]
    for i in 0..N {
        values[i] = tile[along * (SIDE + 1) + line + i * lines];
    }
    values
}

/// For a column-major output with an input that is not. A group takes a square, and a work-item `N`
/// elements of one of its rows. `TILE` is `SIDE·(SIDE + 1)`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_combine_tiles<T: Field, const SIDE: usize, const N: usize, const TILE: usize>(
    g: Group,
    formula: Formula,
    alpha: Coefficient,
    beta: Coefficient,
    a: Matrix,
    b: Matrix,
    c: Matrix,
    shape: Shape,
) {
    let tile = g.local::<T, TILE>();
    let terms = [term::<T>(&alpha, &a), term::<T>(&beta, &b)];
    let (down, across) = (shape.rows.div_ceil(SIDE), shape.cols.div_ceil(SIDE));
    for index in (g.group_id(0)..down * across * shape.count).step_by(g.group_count(0)) {
        let Place { row, col, item } = place_of(index, down, across);
        let corner = Place { row: row * SIDE, col: col * SIDE, item };
        let first = moved(corner, g.local_id(0) % SIDE, g.local_id(0) / SIDE);
        let own = run_of::<N>(&shape, first, 0, GROUP / SIDE);
        let mut inputs = [[T::ZERO; N]; 2];
        if terms[0].is_used {
            inputs[0] = load_square::<T, SIDE, N>(g, &a, &shape, corner, own, tile);
        }
        if terms[1].is_used {
            inputs[1] = load_square::<T, SIDE, N>(g, &b, &shape, corner, own, tile);
        }
        // The inputs of a Hermitian sum have its layout, so it never comes here.
        let formula = if formula == Formula::Product { formula } else { Formula::Sum };
        store(&c, own, formula, terms, inputs);
    }
}
