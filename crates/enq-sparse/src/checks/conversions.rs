//! Making a matrix, changing its values, and getting it back in other forms.

use enq_conformance::operators::{Checked, ensure};
use enq_conformance::{Case, Target, skip};
use enq_core::prelude::*;
use enq_core::{Layout, MatrixShape};
use enq_kernel::prelude::*;
use num_complex::Complex32;

use super::reference::{Entries, NAN, Number, OPS, ZERO, for_each_matrix, narrow, same};
use crate::{AsSparse, Base, Index, Op, SparseMatrix, SparseSlice, diagonal, to_dense, to_general};

pub(super) const CASES: &[Case] = &[
    Case::new("sparse/every-format-index-and-base-gives-one-matrix", every_format),
    Case::new("sparse/conversions-match-dense-loops-f64", conversions_match::<f64>),
    Case::new("sparse/conversions-match-dense-loops-c32", conversions_match::<Complex32>),
    Case::new("sparse/a-kernel-takes-a-matrix-as-one-parameter", one_parameter),
];

/// Fails unless `a` is `want`, with ascending columns and no repeats.
fn is<T: Number>(q: &Queue, a: &SparseMatrix<T>, want: &Entries) -> Checked {
    let mut sums = std::collections::BTreeMap::new();
    want.list
        .iter()
        .for_each(|&(row, col, value)| *sums.entry((row, col)).or_insert(ZERO) += value);
    let (rows, columns) = a.structure().to_coo::<usize>(Base::Zero)?;
    ensure!([a.rows(), a.cols()] == [want.rows, want.cols], "it is {a:?}");
    ensure!(rows.into_iter().zip(columns).eq(sums.keys().copied()), "it has other entries");
    same(&q.download(a.values())?.wait()?, &Vec::from_iter(sums.into_values()))
}

fn every_format(target: &Target) -> Checked {
    for_each_matrix::<f32>(target, &|q, draw, entries| {
        if !entries.is_small() {
            return Ok(());
        }
        let checks =
            [round_trips::<i32>, round_trips::<u32>, round_trips::<i64>, round_trips::<u64>];
        draw.pick(&checks)(q, draw.pick(&[Base::Zero, Base::One]), &entries)?;

        let Entries { rows, cols, .. } = entries;
        let dense = entries.dense();
        let list = dense
            .iter()
            .zip(0..)
            .filter(|(z, _)| **z != ZERO)
            .map(|(&z, at)| (at / cols, at % cols, z));
        let (want, dense) = (Entries { rows, cols, list: list.collect() }, narrow::<f32>(&dense));
        is(q, &SparseMatrix::from_dense(q, [rows, cols], Layout::RowMajor, &dense)?, &want)?;
        is(
            q,
            &SparseMatrix::from_dense(q, [cols, rows], Layout::ColMajor, &dense)?.transposed(q)?,
            &want,
        )
    })
}

fn round_trips<I: Index + TryFrom<usize> + Default>(
    q: &Queue,
    base: Base,
    entries: &Entries,
) -> Checked {
    let index = |at: usize| I::try_from(at + base as usize).unwrap_or_default();
    let (size, mut by_row) = ([entries.rows, entries.cols], entries.clone());
    let coordinates = |of: &Entries| -> (Vec<_>, Vec<_>) {
        of.list.iter().map(|&(row, col, _)| (index(row), index(col))).unzip()
    };
    let (rows, columns) = coordinates(entries);
    let a =
        SparseMatrix::<f32>::from_coo(q, size, base, &rows, &columns, &narrow(&entries.values()))?;
    is(q, &a, entries)?;

    by_row.list.sort_by_key(|entry| entry.0);
    let starts = (0..=size[0]).map(|row| index(by_row.list.partition_point(|entry| entry.0 < row)));
    let (starts, values) = (Vec::from_iter(starts), narrow::<f32>(&by_row.values()));
    is(
        q,
        &SparseMatrix::from_csr(q, size, base, &starts, &coordinates(&by_row).1, &values)?,
        entries,
    )?;

    let values = q.download(a.values())?.wait()?;
    let ((starts, columns), (rows, _)) =
        (a.structure().to_csr::<I>(base)?, a.structure().to_coo(base)?);
    is(q, &SparseMatrix::from_csr(q, size, base, &starts, &columns, &values)?, entries)?;
    is(q, &SparseMatrix::from_coo(q, size, base, &rows, &columns, &values)?, entries)
}

fn conversions_match<T: Number>(target: &Target) -> Checked {
    for_each_matrix::<T>(target, &|q, draw, mut entries| {
        let (mut a, kind, op) = (entries.upload::<T>(q)?, draw.kind(&entries), draw.pick(&OPS));
        entries.list.iter_mut().for_each(|entry| entry.2 = draw.number());
        a.set_values(q, &q.upload(&narrow(&entries.values()))?)?;
        let (a, viewed) = (a.as_sparse().with_kind(kind), entries.viewed(kind, Op::NoTrans));
        let failed = |what: &str, error| format!("{what} of {kind:?}: {error}");
        is(q, &to_general(q, op, &a)?, &entries.viewed(kind, op))
            .map_err(|e| failed(&format!("{op:?}"), e))?;

        let mut want = vec![ZERO; a.rows().min(a.cols())];
        viewed
            .list
            .iter()
            .filter(|entry| entry.0 == entry.1)
            .for_each(|entry| want[entry.0] += entry.2);
        let mut got = q.filled(want.len(), T::narrow(NAN))?;
        diagonal(q, &a, &mut got)?;
        same(&q.download(&got)?.wait()?, &want).map_err(|e| failed("the diagonal", e))?;

        if viewed.is_small() {
            let (layout, op) =
                draw.pick(&[(Layout::RowMajor, Op::NoTrans), (Layout::ColMajor, Op::Trans)]);
            let (want, shape) =
                (entries.viewed(kind, op).dense(), MatrixShape::new(a.rows(), a.cols(), layout));
            let mut got = q.filled(want.len(), T::narrow(NAN))?;
            to_dense(q, &a, &mut got.view_mut().into_matrix_with(shape)?)?;
            same(&q.download(&got)?.wait()?, &want).map_err(|e| failed("the dense form", e))?;
        }
        Ok(())
    })
}

#[kernel]
fn weigh_rows(item: Item, a: SparseSlice<'_, f32>, sum: &mut f32) {
    let row = item.global_index();
    *sum = (1000 * a.rows + 100 * a.cols) as f32;
    for k in a.starts[row]..a.starts[row + 1] {
        *sum += a.values[k] * a.columns[k] as f32;
    }
}

fn one_parameter(target: &Target) -> Checked {
    let q = target.queue()?;
    if q.device().info().launch_limits.is_none() {
        return Err(skip("the device runs no kernels"));
    }
    let a =
        SparseMatrix::from_coo(&q, [3, 4], Base::One, &[3, 1, 1], &[2, 4, 3], &[7.0, 1.0, 10.0])?;
    let mut sums = q.zeros(3)?;
    q.launch(3, weigh_rows(&a, &mut sums))?;
    let got = q.download(&sums)?.wait()?;
    ensure!(got == [3423.0, 3400.0, 3407.0], "the sums are {got:?}");
    Ok(())
}
