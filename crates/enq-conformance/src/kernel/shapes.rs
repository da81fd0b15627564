//! Large ranges of any layout and with elements of any size, for which a launch moves and merges axes.

use std::fmt::Debug;

use enq_core::Element;
use enq_core::prelude::*;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use crate::Target;
use crate::check::{Checked, each, first_seed, holds, noise};

cases![
    ids_stay_the_programs_whichever_axes_are_dense,
    indices_stay_the_programs_whichever_axes_are_dense,
    optional_elements_keep_their_shape_when_axes_move,
    elements_of_any_size_are_stored_whole,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        mark_ids::kernel(),
        mark_index::kernel(),
        mirror::kernel::<u8, 3>(),
        mirror::kernel::<u32, 9>(),
        mirror::kernel::<u32, 40>(),
    ]
}

/// A range, with the strides of what is read and of what is written.
#[derive(Clone, Copy, Debug)]
struct Shape {
    sizes: [usize; 3],
    strides: [[usize; 3]; 2],
}

impl Shape {
    /// Each of `layouts` lists the axes from the densest on, and gives what its rows are padded to.
    fn new(sizes: [usize; 3], layouts: [([usize; 3], usize); 2]) -> Self {
        let strides = layouts.map(|(order, padding)| {
            let (mut strides, row) = ([1; 3], sizes[order[0]].next_multiple_of(padding));
            (strides[order[1]], strides[order[2]]) = (row, row * sizes[order[1]]);
            strides
        });
        Self { sizes, strides }
    }

    /// Shapes with at least `least` work-items, for each way to walk a range.
    fn samples(least: usize) -> Checked<Vec<Self>> {
        const ORDERS: [[usize; 3]; 6] =
            [[0, 1, 2], [1, 0, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let ([columns, rows, ..], long) = (ORDERS, |across: usize| least.div_ceil(across) | 1);
        let mut shapes = vec![
            Self::new([3, 3, long(9)], [(columns, 1); 2]),
            Self::new([1, long(1), 1], [(rows, 1); 2]),
            Self::new([long(77), 77, 1], [(rows, 1); 2]),
            Self::new([141, 5, long(705)], [(columns, 16), (columns, 32)]),
            Self::new([long(141), 141, 1], [(rows, 16); 2]),
            Self::new([141, long(141), 1], [(columns, 7); 2]),
            Self::new([141, long(141), 1], [(rows, 1), (columns, 1)]),
        ];
        let mut rng = fastrand::Rng::with_seed(first_seed()?);
        for (number, order) in ORDERS.into_iter().enumerate() {
            let mut sizes = [rng.usize(2..9), rng.usize(1..70), 0];
            sizes[2] = long(sizes[0] * sizes[1] * [1, 100][number % 2]);
            rng.shuffle(&mut sizes);
            let other = if rng.bool() { order } else { ORDERS[rng.usize(..6)] };
            shapes.push(Self::new(
                sizes,
                [other, order].map(|order| (order, [1, 1, 4][rng.usize(..3)])),
            ));
        }
        Ok(shapes)
    }

    /// Checks that `launch` applies `update` to the pair of elements at each position, and nowhere else.
    fn check<T: Element + PartialEq + Debug>(
        self,
        q: &Queue,
        launch: impl Fn(&NdView<'_, T, 3>, &mut NdViewMut<'_, T, 3>) -> enq_core::Result<()>,
        update: impl Fn([usize; 3], T, &mut T),
    ) -> Checked {
        let Self { sizes: sizes @ [width, height, depth], strides } = self;
        let place = |side: usize, id: [usize; 3]| {
            (0..3).map(|axis| id[axis] * strides[side][axis]).sum::<usize>()
        };
        let [x, mut y] = [0, 1]
            .map(|side| noise::<T>(side as u64, place(side, sizes.map(|size| size - 1)) + 20));
        let (on_x, mut on_y) = (q.upload(&x)?, q.upload(&y)?);
        let [from, to] = strides.map(|strides| strides.map(usize::cast_signed));
        launch(&NdView::new(&on_x, sizes, from)?, &mut NdViewMut::new(&mut on_y, sizes, to)?)?;
        for i in 0..width * height * depth {
            let id = [i % width, i / width % height, i / width / height];
            update(id, x[place(0, id)], &mut y[place(1, id)]);
        }
        holds(q, &on_y, &y)
    }
}

/// Enough work-items for each thread of a GPU to take `lanes`.
fn filling(q: &Queue, lanes: usize) -> usize {
    q.device().info().compute_units as usize * 512 * lanes
}

#[kernel]
fn mark_ids(it: Item, x: &u32, y: &mut u32) {
    for axis in 0..3 {
        *y = *y * 65_599 + it.global_id(axis) as u32 * 31 + it.global_size(axis) as u32;
    }
    *y += x;
}

fn ids_stay_the_programs_whichever_axes_are_dense(target: &Target) -> Checked {
    let q = target.queue()?;
    // The CPU walks crossed layouts in tiles from this length on.
    let least = if q.device().has_host_memory() { 1 << 17 } else { filling(&q, 4) };
    each(Shape::samples(least)?, |shape| {
        let update = |id: [usize; 3], x, y: &mut u32| {
            let step = |y: u32, axis: usize| {
                y.wrapping_mul(65_599).wrapping_add((id[axis] * 31 + shape.sizes[axis]) as u32)
            };
            *y = (0..3).fold(*y, step).wrapping_add(x);
        };
        shape.check(&q, |x, y| q.launch(shape.sizes, mark_ids(x, y)), update)
    })
}

#[kernel]
fn mark_index(it: Item, x: &u16, y: &mut u16) {
    *y += x ^ it.global_index() as u16;
}

fn indices_stay_the_programs_whichever_axes_are_dense(target: &Target) -> Checked {
    let q = target.queue()?;
    each(Shape::samples(filling(&q, 8))?, |shape @ Shape { sizes: [width, height, _], .. }| {
        let update = |[i, j, k]: [usize; 3], x: u16, y: &mut u16| {
            *y = y.wrapping_add(x ^ (i + width * (j + height * k)) as u16)
        };
        shape.check(&q, |x, y| q.launch(shape.sizes, mark_index(x, y)), update)
    })
}

fn optional_elements_keep_their_shape_when_axes_move(target: &Target) -> Checked {
    let q = target.queue()?;
    each(Shape::samples(500)?, |shape| {
        each([[0, 0, 0], [2, 0, 0], [0, 1, 3]], |more| {
            let range = [0, 1, 2].map(|axis| shape.sizes[axis] + more[axis]);
            let launch = |x: &NdView<'_, u32, 3>, y: &mut NdViewMut<'_, u32, 3>| {
                q.launch(range, super::ranges::sparse(x, y, &mut q.zeros(1)?))
            };
            shape.check(&q, launch, |_, x, y| *y = y.wrapping_add(x))
        })
    })
}

#[kernel]
fn mirror<T: Int, const N: usize>(x: &[T; N], y: &mut [T; N]) {
    #[unroll]
    for i in 0..N {
        y[i] = y[i] ^ x[N - 1 - i];
    }
}

fn elements_of_any_size_are_stored_whole(target: &Target) -> Checked {
    fn check<T: Int + Debug + std::ops::BitXorAssign, const N: usize>(
        q: &Queue,
        least: usize,
    ) -> Checked
    where
        [T; N]: Element,
    {
        each(Shape::samples(least)?.into_iter().take(6), |shape| {
            let update = |_, x: [T; N], y: &mut [T; N]| {
                y.iter_mut().zip(x.into_iter().rev()).for_each(|(y, x)| *y ^= x)
            };
            shape.check(q, |x, y| q.launch(shape.sizes, mirror::<T, N>(x, y)), update)
        })
    }
    let q = target.queue()?;
    check::<u8, 3>(&q, filling(&q, 4))?;
    check::<u32, 9>(&q, 5000)?;
    check::<u32, 40>(&q, 5000)
}
