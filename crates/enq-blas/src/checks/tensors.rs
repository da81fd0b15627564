//! `matmul`. The inputs are small integers, so every result is known exactly.

use enq_conformance::operators::{Checked, all, ensure};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;
use enq_kit::tensor::{Tensor, TensorLayout, TensorMut};

use super::mixed::{Factor, Narrow};
use super::rig::{Rig, list};
use crate::Op::{self, NoTrans, Trans};
use crate::{self as blas, Mixed, f16};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:; once:
    matmul_is_exact_for_any_strides_of_its_batches, matmul_refuses_dimensions_that_disagree);

/// A random tensor, whose gaps are random too.
struct Stored<E> {
    buffer: Buffer<E>,
    values: Vec<f64>,
    layout: TensorLayout,
    op: Op,
}

impl<E: Narrow> Stored<E> {
    /// Matrices of these sizes after `op`. An input may repeat along some of the `batches`, or lack the first.
    fn new(
        rig: &mut Rig<f32>,
        batches: &[usize],
        [rows, cols]: [usize; 2],
        op: Option<Op>,
    ) -> Checked<Self> {
        let sizes = if op == Some(Trans) { [cols, rows] } else { [rows, cols] };
        let (mut dims, rank) = ([batches, &sizes].concat(), batches.len() + 2);
        // From the innermost in memory. The first is the rows or the columns.
        let mut order = Vec::from_iter((0..rank).rev());
        order.swap(0, rig.pick("contiguous", &[0, 0, 1]));
        if rig.pick("shuffled", &[false, true]) {
            rig.rng.shuffle(&mut order[1..]);
        }
        let (mut strides, mut len, gap) = (vec![0; rank], 1, rig.pick("gap", &[0, 0, 0, 1, 8]));
        for dim in order {
            match rig.rng.u8(..8) {
                0 if op.is_some() && dim < batches.len() => dims[dim] = 1,
                1 if op.is_some() && dim < batches.len() => {}
                _ => (strides[dim], len) = (len, len * dims[dim].max(1) + gap),
            }
        }
        let first = usize::from(op.is_some() && rank > 2 && dims[0] == 1);
        let layout =
            rig.pick("layout", &[TensorLayout::strided(&dims[first..], &strides[first..])?]);
        let values = Vec::from_iter((0..len).map(|_| f64::from(rig.rng.i32(E::RANGE))));
        let buffer = rig.q.upload(&Vec::from_iter(values.iter().copied().map(E::rounded)))?;
        Ok(Self { buffer, values, layout, op: op.unwrap_or(NoTrans) })
    }

    /// Where the matrix with these batch indices starts, and its strides after the op.
    fn matrix(&self, batch: &[usize]) -> [usize; 3] {
        let mut axes = self.layout.dims().iter().zip(self.layout.strides()).rev();
        let [across, down] = [(); 2].map(|()| axes.next().map_or(0, |(_, &stride)| stride));
        let first =
            axes.zip(batch.iter().rev()).map(|((len, stride), index)| index % len * stride).sum();
        if self.op == Trans { [first, across, down] } else { [first, down, across] }
    }
}

fn products<I: Narrow + Mixed<O, f32>, O: Narrow>(rig: &mut Rig<f32>) -> Checked {
    let batches: [&[usize]; 6] = [&[], &[3], &[2, 3], &[3, 2], &[2, 1, 3], &[2, 2, 2]];
    let sizes = [[4, 3, 5], [1, 40, 8], [35, 8, 16], [16, 33, 8], [3, 2, 0]];
    let few = batches.into_iter().flat_map(|batches| sizes.map(|sizes| (batches, sizes)));
    let many: [(&[usize], _); 3] =
        [(&[0, 2], [2, 2, 2]), (&[5, 70], [3, 4, 2]), (&[2, 3, 50], [4, 4, 4])];
    rig.sweep(
        "(batches, [m, n, k])",
        few.clone().chain(few).chain(many),
        |rig, (batches, [m, n, k])| {
            let [op_a, op_b] = [(); 2].map(|()| rig.pick("op", &[NoTrans, Trans]));
            let alpha = Factor::<f32>::new(rig, "alpha", &[1.0, -2.0])?;
            let beta = Factor::<f32>::new(rig, "beta", &[0.0, 0.0, -2.0])?;
            let a = Stored::<I>::new(rig, batches, [m, k], Some(op_a))?;
            let b = Stored::<I>::new(rig, batches, [k, n], Some(op_b))?;
            let mut c = Stored::<O>::new(rig, batches, [m, n], None)?;
            let (left, right) =
                (Tensor::new(&a.buffer, &a.layout)?, Tensor::new(&b.buffer, &b.layout)?);
            let mut to = TensorMut::new(&mut c.buffer, &c.layout)?;
            blas::matmul(&rig.q, op_a, op_b, alpha.arg(), &left, &right, beta.arg(), &mut to)?;

            let mut want = c.values.clone();
            for mut item in 0..batches.iter().product() {
                let mut next = |len: &usize| (item % len, item /= len).0;
                let batch = Vec::from_iter(batches.iter().map(&mut next));
                let place = |[first, down, across]: [usize; 3], i, j| first + i * down + j * across;
                let (of_a, of_b, of_c) = (a.matrix(&batch), b.matrix(&batch), c.matrix(&batch));
                for (i, j) in (0..m * n).map(|at| (at % m, at / m)) {
                    let term = |l| a.values[place(of_a, i, l)] * b.values[place(of_b, l, j)];
                    let element = &mut want[place(of_c, i, j)];
                    *element = alpha.0 * (0..k).map(term).sum::<f64>() + beta.0 * *element;
                }
            }
            let got = rig.q.download(&c.buffer)?.wait()?;
            let wrong = got
                .into_iter()
                .map(O::wide)
                .zip(want)
                .enumerate()
                .find(|(_, (got, want))| got != want);
            ensure!(wrong.is_none(), "(the place, (what it is, what it should be)) is {wrong:?}");
            Ok(())
        },
    )
}

fn matmul_is_exact_for_any_strides_of_its_batches(target: &Target) -> Checked {
    all([products::<f32, f32>, products::<f16, f16>].map(|case| Rig::run(target, case)))
}

fn matmul_refuses_dimensions_that_disagree(target: &Target) -> Checked {
    let q = target.queue()?;
    let (input, mut output) = (q.zeros::<f32>(400)?, q.zeros::<f32>(400)?);
    let good = TensorLayout::row_major(&[2, 3, 4, 4])?;
    let bad = [
        (TensorLayout::row_major(&[16])?, "at least 2"),
        (TensorLayout::row_major(&[3, 3, 4, 4])?, "must be 1 or that of `c`"),
        (TensorLayout::row_major(&[2, 2, 3, 4, 4])?, "must be 1 or that of `c`"),
        (TensorLayout::row_major(&[2, 3, 5, 4])?, "5 rows"),
        (TensorLayout::strided(&[2, 3, 4, 4], &[96, 32, 8, 2])?, "contiguous"),
    ];
    all(bad.iter().map(|(layout, reason)| {
        let (a, b) = (Tensor::new(&input, &good)?, Tensor::new(&input, layout)?);
        let mut c = TensorMut::new(&mut output, &good)?;
        let said = format!(
            "{:?}",
            blas::matmul(&q, NoTrans, NoTrans, 1.0, &a, &b, 0.0, &mut c)
                .map_err(|it| it.to_string())
        );
        ensure!(said.contains("invalid `b`") && said.contains(reason), "{layout:?} gave {said}");
        Ok(())
    }))
}
