//! Updates of rank 1 and 2: `ger`, `her`, `her2` and their packed forms.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;

use super::operands::{
    Coefficient, Field, Matrix, Place, Shape, at, conj_if, multiply_add, place_of, rows_of, scaled,
    value_of,
};
use super::triangles::column;
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::{Operation, Problem, Storage};

/// The neighbouring columns of which a work-item takes one row.
const COLS: usize = 8;

#[derive(Clone, Copy, PartialEq, KernelType)]
#[repr(u32)]
pub(super) enum Rank {
    /// `alpha·x·yᵀ`.
    General,
    /// `alpha·x·yᴴ`, where `y` is `x`.
    One,
    /// `alpha·x·yᴴ + conj(alpha)·y·xᴴ`.
    Two,
}

impl Encoder<'_> {
    /// `None` if the matrix is too large.
    pub(super) fn update_by_vectors(&mut self, p: &Problem) -> Option<Result<()>> {
        let c = Some(p.c.stored()).filter(|c| (c.rows | c.cols) >> 30 == 0)?;
        let (rank, (x, y)) = match p.operation {
            Operation::Ger => (Rank::General, if p.c.row_major { (p.b, p.a) } else { (p.a, p.b) }),
            Operation::Her => (Rank::One, (p.hermitian_terms().0, p.hermitian_terms().0)),
            _ => (Rank::Two, p.hermitian_terms()),
        };
        let is_packed = u32::from(c.storage == Storage::Packed);
        let args = (
            (Value(rank), is_packed),
            p.alpha.coefficient(),
            x.elements(),
            y.elements(),
            c.elements(),
            c.shape(),
        );
        let groups = (c.rows * c.cols.div_ceil(COLS)).div_ceil(GROUP);
        // SAFETY: these are its parameters. It keeps to the shape of `c`, each of whose elements is one work-item's.
        Some(
            self.load(Kernel::Update(c.ty))
                .and_then(|kernel| unsafe { self.launch(kernel, groups, args) }),
        )
    }
}

#[device_fn]
fn element<T: Field>(x: &Matrix, index: u32) -> T {
    let mut single = *x;
    single.is_listed = false;
    conj_if(at::<T>(&single, Place { row: index as usize, col: 0, item: 0 })[0], x.is_conjugate)
}

/// `c` is column-major.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_update<T: Field>(
    g: Group,
    rank: Rank,
    is_packed: u32,
    alpha: Coefficient,
    x: Matrix,
    y: Matrix,
    c: Matrix,
    shape: Shape,
) {
    let (alpha, strips, is_hermitian) =
        (value_of::<T>(&alpha), shape.cols.div_ceil(COLS), rank != Rank::General);
    if alpha == T::ZERO {
        return;
    }
    for index in (g.global_id(0)..shape.rows * strips).step_by(g.global_size(0)) {
        let place = place_of(index, shape.rows, strips);
        let (row, left) = (place.row as u32, (place.col * COLS) as u32);
        let (mut old, mut inside) = ([T::ZERO; COLS], 0_u32);
        #[unroll]
        for j in 0..COLS as u32 {
            let (start, end) = rows_of(&shape, left + j);
            if (start <= row) & (row < end) {
                old[j] = column::<T>(c.address, c.across, is_packed != 0, &shape, left + j)[row];
                inside |= 1 << j;
            }
        }
        if inside == 0 {
            continue;
        }
        let first = scaled(alpha, element::<T>(&x, row));
        let second =
            if rank == Rank::Two { scaled(alpha.conj(), element::<T>(&y, row)) } else { T::ZERO };
        #[unroll]
        for j in 0..COLS as u32 {
            let col = (left + j).min(shape.cols as u32 - 1);
            old[j] = multiply_add(first, conj_if(element::<T>(&y, col), is_hermitian), old[j]);
            if rank == Rank::Two {
                old[j] = multiply_add(second, element::<T>(&x, col).conj(), old[j]);
            }
        }
        #[unroll]
        for j in 0..COLS as u32 {
            if (inside >> j) & 1 != 0 {
                let to = column::<T>(c.address, c.across, is_packed != 0, &shape, left + j);
                to[row] = if is_hermitian && row == left + j {
                    T::from_real(old[j].re())
                } else {
                    old[j]
                };
            }
        }
    }
}
