//! A million small products, against a copy of the bytes that they move; and a group of them, against cuBLAS.

use std::rc::Rc;

use anyhow::Result;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use enq::blas::Op::NoTrans;
use enq::prelude::*;

use super::{CALLS, MANY, against_copy};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{call, cublas};
use crate::rows::{Bench, COPY, MICROS, Row};
use crate::{check, random};

/// The matrices repeat after this prime number, so that they are quick to make and to check.
const PERIOD: usize = 1009;
/// The items of the group.
const ITEMS: usize = 1000;

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for order in [3, 4, 8] {
        for (routine, cols) in [("gemm", order), ("gemv", 1)] {
            let name = format!("small/{routine}-{order}");
            rows.push(Row::cuda(&name, MICROS, COPY, move |bench| batch(bench, order, cols)));
        }
    }
    rows.push(Row::cuda("small/gemm-group-3", MICROS, "cublasSgemmGroupedBatched", group));
    rows
}

/// `count` square matrices and their right-hand factors, with the check of their products.
fn problem(
    order: usize,
    cols: usize,
    count: usize,
) -> ([Vec<f32>; 2], impl Fn(&Vec<f32>) -> Result<()>) {
    let [a, b] =
        [("a", order), ("b", cols)].map(|(name, cols)| random::f32s(name, PERIOD * order * cols));
    let product = |(a, b): (&[f32], &[f32])| {
        let column = |b: &[f32]| check::times(a, &Vec::from_iter(b.iter().copied().map(f64::from)));
        Vec::from_iter(b.chunks(order).flat_map(column))
    };
    let want =
        Vec::from_iter(a.chunks(order * order).zip(b.chunks(order * cols)).flat_map(product));
    let repeated =
        |x: Rc<[f32]>| x.repeat(count.div_ceil(PERIOD))[..x.len() / PERIOD * count].to_vec();
    let check = move |got: &Vec<f32>| {
        got.chunks(want.len()).try_for_each(|got| check::close(got, &want[..got.len()], 1e-6))
    };
    ([a, b].map(repeated), check)
}

fn batch(bench: &Bench, order: usize, cols: usize) -> Result<Contest> {
    let (q, ([a, b], check)) = (bench.queue()?, problem(order, cols, MANY));
    let (bytes, inputs) =
        (size_of::<f32>() * (a.len() + 2 * b.len()), [q.upload(&a)?, q.upload(&b)?]);
    let copy = |from: &Buffer<f32>| -> Result<_> {
        let mut to = q.zeros(from.len())?;
        q.copy(from, &mut to)?;
        Ok(to)
    };
    let set = |_| Ok([copy(&inputs[0])?, copy(&inputs[1])?, q.zeros(b.len())?]);
    let sets = (0..CALLS).map(set).collect::<Result<_>>()?;
    against_copy((Products { q, order, cols, sets, next: 0 }, check), &bench.stream()?, bytes)
}

struct Products {
    q: Queue,
    order: usize,
    /// Those of `B` and `C`. With one, the routine is `gemv_batch`.
    cols: usize,
    /// The three operands of each call.
    sets: Vec<[Buffer<f32>; 3]>,
    next: usize,
}

impl Contender for Products {
    type Output = Vec<f32>;

    fn reset(&mut self) -> Result<()> {
        self.next = 0;
        self.sets.iter_mut().try_for_each(|[.., c]| self.q.fill(c, f32::NAN))?;
        self.wait()
    }

    fn call(&mut self) -> Result<()> {
        let (q, order, [a, b, c]) = (&self.q, self.order, &mut self.sets[self.next]);
        self.next += 1;
        let shape = |cols| MatrixShape::col_major(order, cols).with_batch(MANY, order * cols);
        let (a, b) = (a.matrix_with(shape(order))?, b.matrix_with(shape(self.cols))?);
        let mut c = c.matrix_with_mut(shape(self.cols))?;
        Ok(match self.cols {
            1 => blas::gemv_batch(q, NoTrans, 1.0, &a, &b, 0.0, &mut c),
            _ => blas::gemm_batch(q, NoTrans, NoTrans, 1.0, &a, &b, 0.0, &mut c),
        }?)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.q.wait()?)
    }

    fn output(&mut self) -> Result<Vec<f32>> {
        Ok(self.q.download(&self.sets[CALLS - 1][2])?.wait()?)
    }
}

/// Each call takes its items as lists on the host, and is waited for.
fn group(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 3;
    const LEN: usize = ORDER * ORDER;
    let (q, stream, ([a, b], check)) =
        (bench.queue()?, bench.stream()?, problem(ORDER, ORDER, ITEMS));
    let unwritten: Rc<[f32]> = Rc::from(vec![f32::NAN; ITEMS * LEN]);

    let inputs = [q.upload(&a)?, q.upload(&b)?];
    let enq = on_array(&q, &unwritten, move |q, c| {
        let [a, b] = inputs.each_ref().map(|x| {
            let all = x.matrix_with(MatrixShape::col_major(ORDER, ORDER).with_batch(ITEMS, LEN))?;
            (0..ITEMS).map(|item| all.into_item(item)).collect::<enq::Result<Vec<_>>>()
        });
        let (mut rest, mut outputs) = (c.view_mut(), Vec::with_capacity(ITEMS));
        for _ in 0..ITEMS {
            let (item, after) = rest.into_split_at(LEN)?;
            outputs.push(item.into_matrix(ORDER, ORDER)?);
            rest = after;
        }
        blas::gemm_group(q, NoTrans, NoTrans, 1.0, &a?, &b?, 0.0, &mut outputs)?;
        Ok(q.wait()?)
    })?;

    let (handle, inputs) = (cublas(&stream)?, [stream.upload(&a)?, stream.upload(&b)?]);
    let mut lists = stream.allocate::<u64>(3 * ITEMS)?;
    let raw = on_array(&stream, &unwritten, move |stream, c| {
        let starts = [inputs[0].ptr(), inputs[1].ptr(), c.ptr()].into_iter();
        let items = starts
            .flat_map(|first| (0..ITEMS).map(move |item| first.wrapping_add(item * LEN) as u64));
        stream.write(&mut lists, &Vec::from_iter(items))?;
        let [a, b, c] = [0, 1, 2].map(|operand| lists.ptr().wrapping_add(operand * ITEMS));
        let (op, n, count) = (&CUBLAS_OP_N, &(ORDER as i32), &(ITEMS as i32));
        // SAFETY: the handle is the stream's, and the lists lead to matrices of that order.
        unsafe {
            call!(cublas::cublasSgemmGroupedBatched(
                handle,
                op,
                op,
                n,
                n,
                n,
                &1.0,
                a.cast(),
                n,
                b.cast(),
                n,
                &0.0,
                c.cast(),
                n,
                1,
                count
            ))
        }?;
        stream.wait()
    })?;
    Ok(Contest::new(20, enq, raw, move |got: &Output<f32>| check(&got.array)))
}
