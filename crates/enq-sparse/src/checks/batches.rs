//! The same bits on every path, fusion, and values that change under a structure.

use enq_conformance::operators::{Checked, check_fuses, ensure};
use enq_conformance::{Case, Target};
use enq_core::op::check_same_bits;
use enq_core::prelude::*;

use super::reference::{Draw, Entries, ONE, Shape};
use crate::{AsSparse, Diag, Op, Uplo, spmm, spmv, spsv};

pub(super) const CASES: &[Case] = &[
    Case::new("sparse/spmv-fuses-with-the-dot-product-behind-it", spmv_fuses),
    Case::new("sparse/every-path-gives-the-same-bits", same_bits),
    Case::new("sparse/a-replayed-batch-sees-new-values", new_values),
];

fn draw(order: usize, shape: Shape) -> Entries {
    Draw { rng: fastrand::Rng::with_seed(order as u64), is_complex: false }
        .matrix(order, order, shape)
}

fn spmv_fuses(target: &Target) -> Checked {
    // Each round has a longer vector. The matrices are made here, because an upload splits a batch.
    let q = target.queue()?;
    let matrices = (300..400).step_by(7).map(|order| draw(order, Shape::Band(2)).upload::<f32>(&q));
    let matrices = matrices.collect::<enq_core::Result<Vec<_>>>()?;
    q.wait()?;
    check_fuses(target, 1, |q, factor, [x, y, dot]| {
        spmv(q, Op::NoTrans, factor, &matrices[(x.len() - 300) / 7], x, 0.0, y)?;
        enq_blas::dot(q, x, y, dot)
    })
}

/// The numbers are not whole here, so that the order of each sum shows.
fn same_bits(target: &Target) -> Checked {
    const ORDER: usize = 2100;
    let q = target.queue()?;
    let mut entries = draw(ORDER, Shape::Arrow(1));
    entries.list.extend(draw(ORDER, Shape::Scattered(3)).list);
    entries.list.iter_mut().for_each(|entry| entry.2 = (entry.2 + 0.1) / 7.0);
    let (a, x) =
        (entries.upload::<f64>(&q)?, Vec::from_iter((0..2 * ORDER).map(|at| (at as f64).sin())));
    let x = q.upload(&x)?;
    let (general, one) = (a.as_sparse(), x.slice(..ORDER)?);
    let got = check_same_bits(target.device(), &[0.0; 6 * ORDER], |q, all| {
        let views =
            [(Op::NoTrans, general), (Op::Trans, general), (Op::NoTrans, a.symmetric(Uplo::Lower))];
        for ((op, a), first) in views.into_iter().zip((0..).step_by(ORDER)) {
            spmv(q, op, 0.3, &a, &one, 0.0, &mut all.slice_mut(first..first + ORDER)?)?;
        }
        let lower = a.triangular(Uplo::Lower, Diag::Unit);
        spsv(q, Op::NoTrans, 0.3, &lower, &one, &mut all.slice_mut(3 * ORDER..4 * ORDER)?)?;
        let (b, mut c) = (x.matrix(ORDER, 2)?, all.slice_mut(4 * ORDER..)?.into_matrix(ORDER, 2)?);
        Ok(spmm(q, Op::NoTrans, Op::NoTrans, 0.3, &a, &b, 0.0, &mut c)?)
    })?;
    let is_written = got.chunks(ORDER).all(|part| part[ORDER - 1].is_normal());
    ensure!(is_written, "some call has left no result");
    Ok(())
}

fn new_values(target: &Target) -> Checked {
    let q = target.queue()?;
    let list = vec![(1, 0, ONE), (0, 0, ONE), (1, 1, ONE)];
    let mut a = Entries { rows: 2, cols: 2, list }.upload::<f64>(&q)?;
    let (x, mut y, mut z) = (q.upload(&[1.0, 10.0])?, q.zeros(2)?, q.zeros(2)?);
    for below in (0..8).map(f64::from) {
        q.write(&mut a.values_mut(), &[1.0, below, 2.0])?;
        q.batch(|q| {
            spmv(q, Op::NoTrans, 1.0, &a.symmetric(Uplo::Lower), &x, 0.0, &mut y)?;
            Ok(spsv(q, Op::NoTrans, 1.0, &a.triangular(Uplo::Lower, Diag::NonUnit), &y, &mut z)?)
        })?;
        let (got, first) = (q.download(&z)?.wait()?, 1.0 + 10.0 * below);
        let want = [first, (below + 20.0 - below * first) / 2.0];
        ensure!(got == want, "with {below} under the diagonal, it gave {got:?}, not {want:?}");
    }
    Ok(())
}
