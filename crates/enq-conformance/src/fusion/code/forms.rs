//! Each way of mapping a fused step's work-items to threads covers exactly its views.

use std::fmt::Debug;

use enq_core::Element;
use enq_core::Layout::{self, ColMajor, RowMajor};
use enq_core::prelude::*;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::Fired::Fused;
use super::{LARGE, check, noises};
use crate::Target;
use crate::check::{Checked, each, is_large, need};

pub(super) fn kernels() -> Vec<Kernel> {
    vec![mix::kernel(), locate::kernel(), number::kernel()]
}

#[kernel]
pub(super) fn mix(term: u32, x: &u32, y: &mut u32) {
    *y = *y * 3 + *x + term;
}

pub(super) fn mixed(term: u32, x: u32, y: u32) -> u32 {
    y.wrapping_mul(3).wrapping_add(x).wrapping_add(term)
}

#[kernel]
pub(super) fn locate(it: Item, y: &mut u32) {
    for axis in 0..3 {
        *y = (*y * 31 + it.global_id(axis) as u32) * 37 + it.global_size(axis) as u32;
    }
}

pub(super) fn located(index: usize, range @ [width, height, _]: [usize; 3], y: u32) -> u32 {
    let ids = [index % width, index / width % height, index / width / height];
    let step = |y: u32, by: u32, term: usize| y.wrapping_mul(by).wrapping_add(term as u32);
    (0..3).fold(y, |y, axis| step(step(y, 31, ids[axis]), 37, range[axis]))
}

#[kernel]
fn number(it: Item, y: &mut u32) {
    *y ^= it.global_index() as u32;
}

pub(super) fn fused_vectors_are_covered_at_any_length_and_alignment(target: &Target) -> Checked {
    each([(1, 0), (257, 3), (LARGE, 4), (LARGE, 1)], |(len, start)| {
        let part = start..start + len;
        let batch = |q: &Queue, [x, y]: &mut [Buffer<u32>; 2]| {
            let (mut x, mut y) = (x.slice_mut(..len)?, y.slice_mut(part.clone())?);
            q.launch(len, mix(5, &x, &mut y))?;
            q.launch(len, mix(7, &y, &mut x))?;
            q.launch(len, number(&mut y))
        };
        check(target, noises(len + 9), &[Fused(2)], &batch, &|[x, y]| {
            for (i, (x, y)) in x.iter_mut().zip(&mut y[part.clone()]).enumerate() {
                *y = mixed(5, *x, *y);
                (*x, *y) = (mixed(7, *y, *x), *y ^ i as u32);
            }
        })
    })
}

pub(super) fn fused_strided_and_reversed_vectors_keep_their_gaps(target: &Target) -> Checked {
    // The last member lays the grid over one, two or three axes, and the vectors must follow it.
    each([[600, 1, 1], [20, 30, 1], [4, 15, 10], [LARGE, 1, 1]], |range| {
        let len: usize = range.iter().product();
        let batch = |q: &Queue, [x, y, z]: &mut [Buffer<u32>; 3]| {
            let x = x.slice(..2 * len)?.into_step_by(2)?;
            let mut y = y.slice_mut(..)?.into_step_by(3)?.into_reversed();
            let mut z = z.slice_mut(..len)?;
            q.launch(len, mix(5, &x, &mut y))?;
            q.launch(len, mix(7, &y, &mut z))?;
            q.launch(range, locate(&mut z))
        };
        check(target, noises(3 * len), &[Fused(2)], &batch, &|[x, y, z]| {
            for i in 0..len {
                let y = &mut y[3 * (len - 1 - i)];
                *y = mixed(5, x[2 * i], *y);
                z[i] = located(i, range, mixed(7, *y, z[i]));
            }
        })
    })
}

pub(super) fn each_fused_member_sees_the_item_of_its_own_range(target: &Target) -> Checked {
    let small = [[2310, 1, 1], [70, 33, 1], [21, 110, 1]];
    let deep = [[1, 2310, 1], [7, 3, 110], [33, 70, 1]];
    let large = [[513, 515, 1], [515, 19, 27], [513 * 515, 1, 1]];
    each([small, deep, large], |ranges| {
        let batch = |q: &Queue, [y]: &mut [Buffer<u32>; 1]| {
            ranges.into_iter().try_for_each(|range| q.launch(range, locate(&mut *y)))
        };
        check(target, noises(ranges[0].iter().product()), &[Fused(2)], &batch, &|[y]| {
            for (i, y) in y.iter_mut().enumerate() {
                *y = ranges.into_iter().fold(*y, |y, range| located(i, range, y));
            }
        })
    })
}

pub(super) fn fused_matrix_blocks_keep_their_gaps_in_either_layout(target: &Target) -> Checked {
    const LD: usize = 83;
    const RANGE: [usize; 3] = [70, 33, 1];
    let at = |layout: Layout, row: usize, col: usize| {
        if layout == ColMajor { row + col * LD } else { row * LD + col }
    };
    each([(ColMajor, ColMajor), (ColMajor, RowMajor), (RowMajor, RowMajor)], |(from, to)| {
        let shape = |layout| MatrixShape::new(80, 75, layout).with_leading_dimension(LD);
        let batch = |q: &Queue, [x, y, z]: &mut [Buffer<u32>; 3]| {
            let x = x.matrix_with(shape(from))?.into_block(..70, 4..37)?;
            let mut y = y.matrix_with_mut(shape(to))?.into_block(3..73, 2..35)?;
            q.launch(RANGE, mix(5, &x, &mut y))?;
            q.launch(RANGE, locate(&mut y))?;
            q.launch(RANGE, number(&mut y))?;
            // This block has as many elements and another shape, so the grid cannot follow both.
            let mut z = z.matrix_with_mut(shape(ColMajor))?.into_block(1..34, ..70)?;
            q.launch([33, 70], locate(&mut z))
        };
        check(target, noises(LD * 80), &[Fused(2)], &batch, &|[x, y, z]| {
            for i in 0..70 * 33 {
                let (row, col) = (i % 70, i / 70);
                let y = &mut y[at(to, 3 + row, 2 + col)];
                *y = located(i, RANGE, mixed(5, x[at(from, row, 4 + col)], *y)) ^ i as u32;
                let z = &mut z[at(ColMajor, 1 + i % 33, i / 33)];
                *z = located(i, [33, 70, 1], *z);
            }
        })
    })
}

pub(super) fn large_fused_blocks_are_covered_with_any_rows(target: &Target) -> Checked {
    const HEIGHT: usize = 517;
    // Only the first has rows that suit wide accesses: the others' end in a pack, start in one, or are crossed.
    let shapes =
        [(512, 520, ColMajor), (514, 520, ColMajor), (512, 521, ColMajor), (512, 520, RowMajor)];
    each(shapes, |(width, pitch, layout)| {
        let batch = |q: &Queue, [x, y]: &mut [Buffer<u32>; 2]| {
            let x = x.matrix_with(
                MatrixShape::new(width, HEIGHT, layout).with_leading_dimension(pitch),
            )?;
            let mut y = y.slice_mut(..width * HEIGHT)?;
            q.launch([width, HEIGHT], mix(5, &x, &mut y))?;
            q.launch(width * HEIGHT, number(&mut y))
        };
        check(target, noises(pitch * HEIGHT), &[Fused(1)], &batch, &|[x, y]| {
            for (i, y) in y[..width * HEIGHT].iter_mut().enumerate() {
                let (row, col) = (i % width, i / width);
                let x = x[if layout == ColMajor { row + col * pitch } else { row * pitch + col }];
                *y = mixed(5, x, *y) ^ i as u32;
            }
        })
    })
}

pub(super) fn fused_fills_and_copies_cover_odd_sizes(target: &Target) -> Checked {
    fn of<T: Element + PartialEq + Debug>(
        target: &Target,
        value: T,
        (len, start): (usize, usize),
    ) -> Checked {
        let part = start..start + len;
        let batch = |q: &Queue, [x, y, z]: &mut [Buffer<T>; 3]| {
            q.copy(&x.slice(part.clone())?, &mut z.slice_mut(..len)?)?;
            q.copy(&z.slice(..len)?, &mut y.slice_mut(part.clone())?)?;
            q.fill(&mut x.slice_mut(part.clone())?, value)?;
            q.copy(&x.slice(part.clone())?, &mut z.slice_mut(..len)?)
        };
        check(target, noises(len + 40), &[Fused(2)], &batch, &|[x, y, z]| {
            y[part.clone()].copy_from_slice(&x[part.clone()]);
            x[part.clone()].fill(value);
            z[..len].fill(value);
        })
    }
    // No kernel is loaded that would do this.
    enq_kernel::__private::install_fuser(target.device());
    each([(1001, 3), (LARGE, 16)], |shape| of(target, 0xa5_u8, shape))?;
    of(target, 0x1234_u16, (513, 8))?;
    of(target, 0x1234_5678_u32, (LARGE, 5))?;
    of(target, 0x0123_4567_89ab_cdef_u64, (1, 1))?;
    of(target, [1, 2, 3, 4_u32], (777, 2))
}

pub(super) fn a_fused_range_with_more_rows_than_a_grid_is_covered(target: &Target) -> Checked {
    let has_time = !cfg!(debug_assertions) || is_large()?;
    need(target.device().info().graphs && has_time, "graphs, or no time for 2²⁴ threads")?;
    // A work-group has 4 rows of 64, and a grid may have as few as 65,535 of them on its second axis.
    let range @ [width, height, _] = [33, 4 * 65_536 + 3, 1];
    let batch = |q: &Queue, [table, y]: &mut [Buffer<u32>; 2]| {
        q.launch(range, locate(&mut *y))?;
        q.launch(width * height, super::members::look_up(&*table, 7, &mut *y))
    };
    let [y] = noises(width * height);
    check(target, [vec![9; 8], y], &[Fused(1)], &batch, &|[_, y]| {
        y.iter_mut().enumerate().for_each(|(i, y)| *y = located(i, range, *y).wrapping_add(9));
    })
}
