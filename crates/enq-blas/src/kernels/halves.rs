//! Kernels that mirror the stored half of a matrix: a full copy for `symm`, and products with a complex band.

use enq_core::Result;
use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

use super::operands::{
    Coefficient, Field, Matrix, Place, Shape, accumulated, at, conj_if, contains, multiply_add,
    value_of,
};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::{Operand, Operation, Problem};

/// The side of the square that a work-group copies.
const SIDE: usize = 32;
/// The most diagonals of a band that one work-item goes through for each row.
const WIDEST_BAND: usize = 64;

impl Encoder<'_> {
    /// `symm` or `hemm` as a general product with a full copy. `None` where the vendors' own function is as fast.
    pub(super) fn multiply_by_copy(&mut self, p: &Problem) -> Option<Result<()>> {
        let (order, cols, is_double) = (p.a.rows, p.c.cols, p.a.ty.real().size() == 8);
        let largest = if is_double { 2048 } else { 8192 };
        let is_worth =
            (48..=largest).contains(&order) && order * order * cols.min(1 << 20) >= 1 << 21;
        is_worth.then(|| {
            let (kernel, full) =
                (self.load(Kernel::Mirror(p.a.ty))?, self.temporary(p.a.ty, [order, order, 1])?);
            let args = (
                u32::from(p.operation == Operation::Hemm),
                p.a.elements(),
                p.a.shape(),
                full.first(),
            );
            // SAFETY: these are its parameters and its grid, and `full` has the sizes of `a`.
            unsafe { self.launch(kernel, order.div_ceil(SIDE).pow(2), args) }?;
            self.run(&Problem { operation: Operation::Gemm, a: full, ..*p })
        })
    }

    /// A product with a band that the vendors' libraries would take for its conjugate. `None` for any other
    /// band, and for a wide one.
    pub(super) fn multiply_by_band(&mut self, p: &Problem) -> Option<Result<()>> {
        let (a, is_hermitian) = (p.a, p.operation == Operation::Hemv);
        let is_conjugate =
            if is_hermitian { a.row_major && a.ty.is_complex() } else { a.conj && !a.row_major };
        (is_conjugate && a.below.saturating_add(a.above) < WIDEST_BAND).then(|| {
            // With its lines one element closer, a band's storage is indexed as the matrix itself.
            let address = a.address + a.stored().above * a.ty.size();
            let band = Operand { address, ld: a.ld - 1, ..a };
            let factors = (p.alpha.coefficient(), p.beta.coefficient());
            let args = (
                u32::from(is_hermitian),
                factors,
                band.elements(),
                band.shape(),
                p.b.elements(),
                p.c.elements(),
            );
            // SAFETY: these are its parameters. It keeps to the band, and an element of `y` is one work-item's.
            unsafe { self.launch(self.load(Kernel::Band(a.ty))?, a.rows.div_ceil(GROUP), args) }
        })
    }
}

/// An element of `a`, or what the mirror image of its stored half has there.
#[device_fn]
fn mirrored<T: Field>(a: &Matrix, shape: &Shape, is_hermitian: bool, row: usize, col: usize) -> T {
    let is_stored = contains(shape, Place { row, col, item: 0 });
    let (i, j) = if is_stored { (row, col) } else { (col, row) };
    let value = Ptr::<T>::new(a.address)[i as i64 * a.down + j as i64 * a.across];
    if is_hermitian && row == col {
        T::from_real(value.re())
    } else {
        conj_if(value, a.is_conjugate || (is_hermitian && !is_stored))
    }
}

/// Writes all of `a` to the column-major `full`. A work-item takes neighbouring columns, so that the mirrored
/// half too is read in whole sectors.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_mirror<T: Field>(
    g: Group,
    is_hermitian: u32,
    a: Matrix,
    shape: Shape,
    full: Ptr<T>,
) {
    const EACH: usize = SIDE * SIDE / GROUP;
    let (order, own, group) = (shape.rows, g.local_id(0), g.group_id(0) as u32);
    let squares = order.div_ceil(SIDE) as u32;
    let (row, left) = (
        (group % squares) as usize * SIDE + own % SIDE,
        (group / squares) as usize * SIDE + own / SIDE * EACH,
    );
    let mut values = [T::ZERO; EACH];
    #[unroll]
    for j in 0..EACH {
        values[j] = mirrored::<T>(
            &a,
            &shape,
            is_hermitian != 0,
            row.min(order - 1),
            (left + j).min(order - 1),
        );
    }
    #[unroll]
    for j in 0..EACH {
        if row < order && left + j < order {
            full[(left + j) * order + row] = values[j];
        }
    }
}

/// `y ← alpha·a·x + beta·y` for a band, a row to a work-item.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_band<T: Field>(
    g: Group,
    is_hermitian: u32,
    alpha: Coefficient,
    beta: Coefficient,
    a: Matrix,
    shape: Shape,
    x: Matrix,
    y: Matrix,
) {
    let (alpha, beta, width) =
        (value_of::<T>(&alpha), value_of::<T>(&beta), shape.below.max(shape.above));
    let (below, above) =
        if is_hermitian != 0 { (width, width) } else { (shape.below, shape.above) };
    for row in (g.global_id(0)..shape.rows).step_by(g.global_size(0)) {
        let mut sum = T::ZERO;
        #[unroll(4)]
        for col in row.saturating_sub(below)..(row + above + 1).min(shape.cols) {
            let term = Ptr::<T>::new(x.address)[col as i64 * x.down];
            sum = multiply_add(mirrored::<T>(&a, &shape, is_hermitian != 0, row, col), term, sum);
        }
        let to = at::<T>(&y, Place { row, col: 0, item: 0 });
        to[0] = accumulated(alpha, sum, beta, if beta == T::ZERO { T::ZERO } else { to[0] });
    }
}
