//! Matrices and tensors with any strides, as parameters that are indexed and as own elements.

use enq_core::prelude::*;
use enq_kernel::Kernel;
use enq_kernel::MemoryOrder::Relaxed;
use enq_kernel::prelude::*;

use super::faults::{BAD_INDEX, faulted};
use crate::Target;
use crate::check::{Checked, each, ensure, first_seed, holds, mentions, refused};

cases![
    matrices_of_any_layout_multiply_as_in_a_plain_loop,
    tensors_and_their_parts_have_the_elements_of_their_strides,
    every_axis_is_checked_by_itself,
    own_elements_may_have_any_strides,
    layouts_that_overlap_reach_outside_or_have_other_axes_are_refused,
    writing_the_elements_of_a_view_does_not_mend_its_gaps,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![multiply::kernel(), gather::kernel(), probe::kernel(), copy::kernel()]
}

/// Sizes and strides, with the places that they give, counted from the lowest.
#[derive(Clone, Copy, Debug)]
struct Strides<const N: usize> {
    sizes: [usize; N],
    strides: [isize; N],
}

impl<const N: usize> Strides<N> {
    /// The axes lie in any order and direction, and may have gaps. One of size 1 may have any stride. If
    /// `repeats`, one may have a stride of 0.
    fn random(sizes: [usize; N], repeats: bool, rng: &mut fastrand::Rng) -> Self {
        let (mut order, mut strides, mut reach) = (Vec::from_iter(0..N), [0; N], 1);
        rng.shuffle(&mut order);
        for axis in order.into_iter().skip(usize::from(repeats && rng.u8(..4) == 0)) {
            reach += rng.isize(0..2);
            strides[axis] = if rng.bool() { reach } else { -reach };
            reach *= sizes[axis].max(1) as isize;
            if sizes[axis] == 1 && rng.bool() {
                strides[axis] = [isize::MIN, isize::MAX][rng.usize(..2)];
            }
        }
        Self { sizes, strides }
    }

    fn indices(&self) -> Vec<[usize; N]> {
        let index = |mut rest: usize| {
            self.sizes.map(|size| {
                let own = rest % size;
                rest /= size;
                own
            })
        };
        (0..self.sizes.iter().product()).map(index).collect()
    }

    fn place(&self, index: [usize; N]) -> usize {
        let steps = |axis: usize| match self.strides[axis] {
            0.. => index[axis],
            _ => self.sizes[axis] - 1 - index[axis],
        };
        (0..N).map(|axis| steps(axis) * self.strides[axis].unsigned_abs()).sum()
    }

    /// Different values for all its places, and for one more.
    fn storage(&self) -> Vec<i32> {
        let len = self.indices().into_iter().map(|index| self.place(index) + 1).max();
        (0..=len.unwrap_or(0) as i32).map(|place| 3 * place + 1).collect()
    }
}

#[device_fn]
fn dot<X: Readable<i32>, Y: Readable<i32>>(x: X, y: Y) -> i32 {
    let mut sum = 0;
    for k in 0..x.len() {
        sum += x[k] * y[k];
    }
    sum
}

#[device_fn]
fn entry<M: NdReadable<i32, 2>>(a: M, b: MatrixSlice<i32>, i: u32, j: usize) -> i32 {
    let mut sum = dot(a.row(i), b.column(j)) - dot(&a[(i, ..)], b.transposed().row(j));
    for k in 0..a.cols() {
        sum += a[[i, k]] * b[(k, j)];
    }
    sum
}

/// `c += a b`. Its barrier depends on the shapes, which must be uniform.
#[kernel]
fn multiply(g: Group, a: MatrixCells<i32>, b: MatrixSlice<i32>, c: MatrixCells<i32>) {
    let i = g.global_id(0);
    for j in 0..c.cols() {
        if i < c.rows() {
            c[[i, j]] += entry(a, b, i as u32, j);
        }
        g.barrier();
    }
}

fn matrices_of_any_layout_multiply_as_in_a_plain_loop(target: &Target) -> Checked {
    const { assert!(multiply::__IS_SPLIT) };
    let (q, mut rng) = (target.queue()?, fastrand::Rng::with_seed(first_seed()?));
    let shapes = [[1, 1, 1], [0, 3, 2], [3, 0, 2], [3, 2, 0], [5, 4, 3], [9, 1, 7], [2, 6, 6]];
    each(shapes.repeat(4), |[m, n, k]| {
        let [a, b, c] = [([m, k], false), ([k, n], true), ([m, n], false)]
            .map(|(sizes, repeats)| Strides::random(sizes, repeats, &mut rng));
        let [in_a, in_b, mut in_c] = [a, b, c].map(|layout| layout.storage());
        let (mut x, y, mut z) = (q.upload(&in_a)?, q.upload(&in_b)?, q.upload(&in_c)?);
        q.launch(
            NdRange::new(12, 4),
            multiply(
                &mut NdViewMut::new(&mut x, a.sizes, a.strides)?,
                &NdView::new(&y, b.sizes, b.strides)?,
                &mut NdViewMut::new(&mut z, c.sizes, c.strides)?,
            ),
        )?;
        for [i, j] in c.indices() {
            let terms = (0..k).map(|l| in_a[a.place([i, l])] * in_b[b.place([l, j])]);
            in_c[c.place([i, j])] += terms.sum::<i32>();
        }
        holds(&q, &z, &in_c)
    })?;

    // The first factor is row-major, the second a block with its columns reversed, and the third a transpose.
    let (mut a, b, mut c) = (q.upload(&[1, 2, 3, 4])?, q.upload(&[0, 5, 6, 0, 7, 8])?, q.zeros(4)?);
    let block = b.matrix(3, 2)?.into_block(1.., ..)?;
    q.launch(
        NdRange::new(4, 4),
        multiply(
            &mut a.matrix_with_mut(MatrixShape::row_major(2, 2))?,
            &NdView::<_, 2>::of(&block)?.reversed(1)?,
            &mut c.matrix_mut(2, 2)?.into_transposed(),
        ),
    )?;
    holds(&q, &c, &[23, 17, 53, 39])
}

/// Reads each element of `x` in three ways.
#[kernel]
fn gather(g: Group, x: NdSlice<i32, 4>, y: NdCells<[i32; 3], 4>) {
    let mut index = [0; 4];
    let mut rest = g.global_id(0);
    for axis in 0..4 {
        index[axis] = rest % x.size(axis);
        rest /= x.size(axis);
    }
    let [i, j, k, l] = index;
    y[index][0] = x[index] * x.size(4) as i32;
    y[[i, j, k, l]][1] = x[(i, j.., k as u8, ..=l)][[0, l]];
    y[(i, .., k, l)][j][2] = x[(.., j, ..k + 1, l)].column(k)[i..][0];
}

fn tensors_and_their_parts_have_the_elements_of_their_strides(target: &Target) -> Checked {
    let (q, mut rng) = (target.queue()?, fastrand::Rng::with_seed(first_seed()?));
    each(0..12, |_| {
        let sizes = [(); 4].map(|()| rng.usize(1..4));
        let (from, to) =
            (Strides::random(sizes, true, &mut rng), Strides::random(sizes, false, &mut rng));
        let (values, mut expected) = (from.storage(), vec![[0; 3]; to.storage().len()]);
        let (x, mut y) = (q.upload(&values)?, q.upload(&expected)?);
        // Permuting the axes and back leaves the view as it was.
        let view =
            NdView::new(&x, sizes, from.strides)?.permuted([1, 2, 3, 0])?.permuted([3, 0, 1, 2])?;
        let range = NdRange::new(from.indices().len(), 1);
        q.launch(range, gather(&view, &mut NdViewMut::new(&mut y, sizes, to.strides)?))?;
        for index in from.indices() {
            expected[to.place(index)] = [values[from.place(index)]; 3];
        }
        holds(&q, &y, &expected)
    })
}

#[kernel]
fn probe(
    _g: Group,
    kind: u32,
    i: i64,
    j: i32,
    a: MatrixSlice<i32>,
    b: MatrixCells<i32>,
    out: &mut i32,
) {
    match kind {
        0 => *out = a[[i, j]],
        1 => *out = a.row(i)[j],
        2 => *out = a.column(j)[i],
        3 => *out = a[(i..=i, j..)][[0, 0]],
        4 => *out = b[[i, j]],
        5 => b[[i, j]] = 0,
        6 => b.transposed()[[j, i]] *= 0,
        _ => b.row(i).atomic(j).store(0, Relaxed),
    }
}

fn every_axis_is_checked_by_itself(target: &Target) -> Checked {
    let (q, values) = (target.queue()?, Vec::from_iter(1..=20));
    let a = q.upload(&values)?;
    // Most of the bad ones lead to an element of the buffer, and some to one of the matrix.
    let indices = [(1, 2), (0, 0), (2, 0), (2, 1), (0, 3), (-1, 1), (1, -1), (1 << 32, 0)];
    each((0..8).flat_map(|kind| indices.map(|index| (kind, index))), |(kind, (i, j))| {
        let (mut b, mut out, mut left) = (q.upload(&values)?, q.zeros(1)?, values.clone());
        let read = a.slice(7..13)?.into_matrix(2, 3)?;
        let written = &mut b.slice_mut(7..13)?.into_matrix(2, 3)?;
        q.launch(NdRange::new(1, 1), probe(kind, i, j, &read, written, &mut out))?;
        let (place, mut found) = ((7 + i + 2 * i64::from(j)) as usize, 0);
        if !(0..2).contains(&i) || !(0..3).contains(&j) {
            if kind == 0 && (i, j) == (0, 3) {
                mentions(
                    refused!(q.wait(), KernelFault),
                    "index 3 was out of bounds for axis 1 of `a`, whose length is 3",
                )?;
            }
            faulted(&q, "probe", BAD_INDEX)?;
            q.accept((&mut b, &mut out))?;
        } else if kind < 5 {
            found = values[place];
        } else {
            left[place] = 0;
        }
        holds(&q, &out, &[found]).and_then(|()| holds(&q, &b, &left))
    })
}

#[kernel]
fn copy(divisor: i32, from: &i32, to: &mut i32) {
    *to = *from / divisor;
}

fn own_elements_may_have_any_strides(target: &Target) -> Checked {
    let (q, mut rng) = (target.queue()?, fastrand::Rng::with_seed(first_seed()?));
    let shapes =
        [[1, 1, 1], [4, 0, 2], [7, 1, 1], [1, 9, 1], [5, 6, 1], [3, 3, 40], [33, 2, 5], [16, 8, 4]];
    each(shapes.repeat(6), |sizes| {
        let (from, to) =
            (Strides::random(sizes, true, &mut rng), Strides::random(sizes, false, &mut rng));
        let (values, mut expected) = (from.storage(), vec![0; to.storage().len()]);
        let (x, mut y) = (q.upload(&values)?, q.upload(&expected)?);
        let (read, written) = (
            NdView::new(&x, sizes, from.strides)?,
            &mut NdViewMut::new(&mut y, sizes, to.strides)?,
        );
        q.launch(sizes, copy(1, &read, written))?;
        from.indices().into_iter().for_each(|i| expected[to.place(i)] = values[from.place(i)]);
        holds(&q, &y, &expected).map_err(|stop| stop.during(format!("{from:?} to {to:?}")))
    })
}

fn layouts_that_overlap_reach_outside_or_have_other_axes_are_refused(target: &Target) -> Checked {
    let q = target.queue()?;
    let (x, mut y, mut out) = (q.zeros::<i32>(12)?, q.zeros::<i32>(12)?, q.zeros(1)?);
    each([[0, 1], [1, 1], [2, -2], [-1, 2]], |strides| {
        NdView::new(&x, [3, 2], strides)?;
        mentions(refused!(NdViewMut::new(&mut y, [3, 2], strides), InvalidArgument), "only be read")
    })?;
    each(
        [([3, 4], [1, 4]), ([13, 1], [-1, 0]), ([3, 3], [isize::MIN, isize::MAX])],
        |(sizes, strides)| {
            mentions(refused!(NdView::new(&x, sizes, strides), InvalidArgument), "reaches past")
        },
    )?;
    let view = NdView::new(&x, [2, 2, 3, 1], [1, 2, 4, 0])?;
    refused!(view.reversed(4), InvalidArgument);
    refused!(view.permuted([0, 1, 1, 3]), InvalidArgument);

    let (one, matrix) = (NdRange::new(1, 1), &mut y.matrix_mut(3, 4)?);
    let batch = x.matrix_with(MatrixShape::col_major(2, 2).with_batch(3, 4))?;
    let errors = [
        (
            refused!(q.launch(one, probe(0, 0, 0, &x, matrix, &mut out)), InvalidArgument),
            "axes is 1",
        ),
        (
            refused!(q.launch(one, probe(0, 0, 0, &batch, matrix, &mut out)), InvalidArgument),
            "axes is 3",
        ),
        (refused!(q.launch([2, 2, 3], copy(1, &view, &mut y)), InvalidArgument), "has 4 axes"),
    ];
    errors.into_iter().try_for_each(|(error, cause)| mentions(error, cause))
}

fn writing_the_elements_of_a_view_does_not_mend_its_gaps(target: &Target) -> Checked {
    each([(1, true), (2, false)], |(stride, is_mended)| {
        let q = target.queue()?;
        let (x, mut y) = (q.filled(3, 8)?, q.zeros(3)?);
        q.launch(3, copy(0, &x, &mut y))?;
        refused!(q.wait(), KernelFault);
        q.take_error();
        let len = 2 / stride as usize + 1;
        q.launch(len, copy(1, &x.slice(..len)?, &mut NdViewMut::new(&mut y, [len], [-stride])?))?;
        let middle = target.queue()?.download(&y.slice(1..2)?).and_then(|middle| middle.wait());
        q.take_error();
        ensure!(middle.is_ok() == is_mended, "the middle element reads as {middle:?}");
        Ok(())
    })
}
