//! Products of a triangular or Hermitian matrix with a vector, which read each element once.
//!
//! A work-group takes a square tile of the stored triangle, and leaves its partial sums in a temporary. A second
//! kernel adds those up in a fixed order. A matrix of one tile needs no second kernel.

use enq_core::bytemuck::NoUninit;
use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::operands::{Coefficient, Field, Shape, accumulated, conj_if, multiply_add, value_of};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::{Factor, Operation, Problem, Storage};

/// The side of a tile.
const TILE: u32 = 64;
/// The work-items that take neighbouring rows. A shuffle reaches so many on every device.
const TEAM: u32 = 32;
const TEAMS: u32 = GROUP as u32 / TEAM;
/// The rows and the columns of a tile that one work-item takes.
const ROWS: usize = (TILE / TEAM) as usize;
const COLS: usize = (TILE / TEAMS) as usize;
/// The most tiles along a side, so that a launch has a work-group for each.
const MOST_TILES: usize = 1 << 10;

/// `y ← alpha·(S + Sᵀ)·x + beta·y`, where `S` is the stored triangle as a column-major matrix. Either term
/// may be left out or conjugated, and the diagonal counts once.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Triangle {
    alpha: Coefficient,
    beta: Coefficient,
    shape: Shape,
    address: u64,
    ld: i64,
    x: u64,
    x_step: i64,
    y: u64,
    y_step: i64,
    /// The partial sums: a vector of whole tiles for each tile along a side.
    sums: u64,
    order: u32,
    tiles: u32,
    /// Whether each of the two terms is there, and whether it is conjugated.
    has_term: [bool; 2],
    is_conjugate: [bool; 2],
    is_upper: bool,
    is_packed: bool,
    /// Whether the diagonal is taken as ones.
    is_unit: bool,
    /// Whether it is taken as real.
    is_hermitian: bool,
}

const _: () = assert!(size_of::<Triangle>() == 3 * 40 + 7 * 8 + 16);

// SAFETY: its size is the sum of its fields', none of which has padding.
unsafe impl NoUninit for Triangle {}

impl Encoder<'_> {
    /// `trmv`, `hemv` and their packed forms. `None` for a matrix that is too large.
    pub(super) fn multiply_by_triangle(&mut self, p: &Problem) -> Option<Result<()>> {
        let tiles = p.a.rows.div_ceil(TILE as usize);
        (tiles <= MOST_TILES).then(|| self.launch_triangle(p, tiles))
    }

    fn launch_triangle(&mut self, p: &Problem, tiles: usize) -> Result<()> {
        let (Problem { a, c, .. }, is_hermitian) = (p, p.operation == Operation::Hemv);
        let (first, mut second, mut sums) = (self.load(Kernel::TriangleTiles(a.ty))?, None, 0);
        if tiles > 1 {
            second = Some(self.load(Kernel::TriangleSums(a.ty))?);
            sums = self.temporary(a.ty, [tiles * TILE as usize, tiles, 1])?.first();
        }
        let (x, beta) = if is_hermitian { (&p.b, p.beta) } else { (c, Factor::zero(a.ty)) };
        let triangle = Value(Triangle {
            alpha: p.alpha.coefficient().0,
            beta: beta.coefficient().0,
            shape: a.stored().shape().0,
            address: a.first(),
            ld: a.ld as i64,
            x: x.first(),
            x_step: x.ld as i64,
            y: c.first(),
            y_step: c.ld as i64,
            sums,
            order: a.rows as u32,
            tiles: tiles as u32,
            has_term: [is_hermitian || !a.row_major, is_hermitian || a.row_major],
            is_conjugate: if is_hermitian { [a.row_major, !a.row_major] } else { [a.conj; 2] },
            is_upper: a.stored().below == 0,
            is_packed: a.storage == Storage::Packed,
            is_unit: a.unit,
            is_hermitian,
        });
        // SAFETY: this is their parameter, and these are their grids. They keep to the triangle and the
        // vectors, and the second reads only the sums that the first has written. If `y` is `x`, a launch or
        // a barrier lies between its loads and its stores.
        unsafe {
            self.launch(first, tiles * tiles, triangle)?;
            second.map_or(Ok(()), |second| {
                self.launch(second, a.rows.div_ceil(TEAM as usize), triangle)
            })
        }
    }
}

/// Where the row 0 of a column is, or would be, in a column-major matrix or packed triangle.
#[device_fn]
pub(super) fn column<T: Field>(
    address: u64,
    ld: i64,
    is_packed: bool,
    shape: &Shape,
    col: u32,
) -> Ptr<T> {
    let (col, order) = (col as i64, shape.rows as i64);
    let packed = col * if shape.below == 0 { col + 1 } else { 2 * order - 1 - col };
    ptr::offset(Ptr::<T>::new(address), if is_packed { packed >> 1 } else { col * ld })
}

/// An element of `x`, or the last if there is no such one.
#[device_fn]
fn element_of_x<T: Field>(p: &Triangle, index: u32) -> T {
    Ptr::<T>::new(p.x)[index.min(p.order - 1) as i64 * p.x_step]
}

/// Makes an element of `y` from its sum.
#[device_fn]
fn finish<T: Field>(p: &Triangle, index: u32, sum: T) {
    if index < p.order {
        let (y, beta) =
            (ptr::offset(Ptr::<T>::new(p.y), index as i64 * p.y_step), value_of::<T>(&p.beta));
        y[0] = accumulated(
            value_of::<T>(&p.alpha),
            sum,
            beta,
            if beta == T::ZERO { T::ZERO } else { y[0] },
        );
    }
}

/// The sums along a work-item's rows and along its columns, of which the first are `top` and `left`. A tile that
/// `IS_INNER` has neither the diagonal nor the end of the matrix in it.
#[device_fn]
fn sums_of<T: Field, const IS_INNER: bool>(
    p: &Triangle,
    top: u32,
    left: u32,
) -> ([T; ROWS], [T; COLS]) {
    let mut first = column::<T>(p.address, p.ld, p.is_packed, &p.shape, left);
    let (mut next, growth) = match (p.is_packed, p.is_upper) {
        (false, _) => (p.ld, 0_i64),
        (true, true) => (left as i64 + 1, 1),
        (true, false) => (p.order as i64 - 1 - left as i64, -1),
    };
    let (mut a, mut inside) = ([[T::ZERO; ROWS]; COLS], 0_u32);
    #[unroll]
    for j in 0..COLS {
        #[unroll]
        for i in 0..ROWS {
            let (row, col) = (top + i as u32 * TEAM, left + j as u32);
            if IS_INNER || (row.max(col) < p.order) & ((row == col) | ((row < col) == p.is_upper)) {
                a[j][i] = first[top as i64 + (i as u32 * TEAM) as i64];
                inside |= 1 << (j * ROWS + i);
            }
        }
        first = ptr::offset(first, next);
        next += growth;
    }
    let (mut by_rows, mut by_cols, mut of_rows) =
        ([T::ZERO; ROWS], [T::ZERO; COLS], [T::ZERO; ROWS]);
    // The vector and then the sums are conjugated in the place of the matrix, which has more elements.
    #[unroll]
    for i in 0..ROWS {
        of_rows[i] = conj_if(element_of_x::<T>(p, top + i as u32 * TEAM), p.is_conjugate[1]);
    }
    #[unroll]
    for j in 0..COLS {
        let of_col = conj_if(element_of_x::<T>(p, left + j as u32), p.is_conjugate[0]);
        #[unroll]
        for i in 0..ROWS {
            let (is_diagonal, mut value) =
                (!IS_INNER && top + i as u32 * TEAM == left + j as u32, a[j][i]);
            if is_diagonal & (p.is_unit | p.is_hermitian) {
                value = if p.is_unit { T::ONE } else { T::from_real(value.re()) };
            }
            // A zero outside the triangle would make NaN of an infinity in `x`.
            if (inside >> (j * ROWS + i)) & 1 != 0 {
                by_rows[i] = multiply_add(value, of_col, by_rows[i]);
                if !(is_diagonal & p.is_hermitian) {
                    by_cols[j] = multiply_add(value, of_rows[i], by_cols[j]);
                }
            }
        }
    }
    (by_rows, by_cols)
}

/// The tile `(down, across)` leaves the sums of its rows in the vector `across`, and those of its columns in
/// the vector `down`. Each team takes [`COLS`] columns.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_triangle_tiles<T: Field>(g: Group, p: Triangle) {
    let (down, across) = (g.group_id(0) as u32 % p.tiles, g.group_id(0) as u32 / p.tiles);
    if down != across && (down < across) != p.is_upper {
        return;
    }
    let (own, parts) = (g.local_id(0) as u32, g.local::<T, { ((TEAMS + 1) * TILE) as usize }>());
    let (lane, team) = (own % TEAM, own / TEAM);
    let (top, left) = (down * TILE + lane, across * TILE + team * COLS as u32);
    let is_inner = down != across && (down.max(across) + 1) * TILE <= p.order;
    let (by_rows, mut by_cols) = if is_inner {
        sums_of::<T, true>(&p, top, left)
    } else {
        sums_of::<T, false>(&p, top, left)
    };
    #[unroll]
    for i in 0..ROWS {
        parts[team * TILE + lane + i as u32 * TEAM] = conj_if(by_rows[i], p.is_conjugate[0]);
    }
    if p.has_term[1] {
        // Each step halves the columns that a work-item holds, and doubles the rows that it has summed.
        #[unroll]
        for step in 0..3_u32 {
            let (half, distance) = (COLS >> (step + 1), TEAM >> (step + 1));
            #[unroll]
            for j in 0..COLS / 2 {
                if j < half {
                    let (kept, given) = if lane & distance == 0 {
                        (by_cols[j], by_cols[j + half])
                    } else {
                        (by_cols[j + half], by_cols[j])
                    };
                    let taken = g.shuffle_xor(given, distance as usize);
                    by_cols[j] = kept + taken;
                }
            }
        }
        let mut sum = by_cols[0];
        sum += g.shuffle_xor(sum, 2);
        sum += g.shuffle_xor(sum, 1);
        if lane % 4 == 0 {
            parts[TEAMS * TILE + own / 4] = conj_if(sum, p.is_conjugate[1]);
        }
    }
    g.barrier();
    if own >= TILE {
        return;
    }
    let (mut of_row, of_col) =
        (T::ZERO, if p.has_term[1] { parts[TEAMS * TILE + own] } else { T::ZERO });
    if p.has_term[0] {
        #[unroll]
        for team in 0..TEAMS {
            of_row += parts[team * TILE + own];
        }
    }
    let sums = Ptr::<T>::new(p.sums);
    if p.tiles == 1 {
        finish(&p, own, of_row + of_col);
    } else if down == across {
        sums[(down * p.tiles + down) * TILE + own] = of_row + of_col;
    } else {
        if p.has_term[0] {
            sums[(across * p.tiles + down) * TILE + own] = of_row;
        }
        if p.has_term[1] {
            sums[(down * p.tiles + across) * TILE + own] = of_col;
        }
    }
}

/// A work-group takes [`TEAM`] elements of `y`, and its teams take the vectors of partial sums in turn.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_triangle_sums<T: Field>(g: Group, p: Triangle) {
    let (own, parts) = (g.local_id(0) as u32, g.local::<T, GROUP>());
    let index = g.group_id(0) as u32 * TEAM + own % TEAM;
    // The rows of a lower triangle have their tiles before the diagonal, and its columns have them after it.
    let (has_before, has_after) =
        if p.is_upper { (p.has_term[1], p.has_term[0]) } else { (p.has_term[0], p.has_term[1]) };
    let (start, end) = (
        if has_before { 0 } else { index / TILE },
        if has_after { p.tiles } else { index / TILE + 1 },
    );
    let mut sum = T::ZERO;
    #[unroll(4)]
    for vector in (start + own / TEAM..end).step_by(TEAMS as usize) {
        sum += Ptr::<T>::new(p.sums)[vector * p.tiles * TILE + index];
    }
    parts[own] = sum;
    g.barrier();
    if own < TEAM {
        #[unroll]
        for team in 1..TEAMS {
            sum += parts[team * TEAM + own];
        }
        finish(&p, index, sum);
    }
}
