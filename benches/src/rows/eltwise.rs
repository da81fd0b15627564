//! The elementwise functions: on a GPU beside a copy, and on the CPU beside oneDNN.

#[path = "../../../crates/enq-eltwise/src/checks/reference.rs"]
#[expect(dead_code, reason = "the rows are forward passes")]
mod reference;

use std::rc::Rc;

use anyhow::{Result, ensure};
use enq::eltwise::{self, Alg, Function, Scalar, bf16, f16};
use enq::prelude::*;

use super::kernel::{pick, sample, unwritten};
use super::{Bench, COPY, MICROS, MILLIS, Row, SMALL_CALLS};
use crate::contender::{Host, Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::onednn::{self, Primitive};
use crate::raw::{Array, Kernel, Stream, params};
use crate::{check, random};

/// The size of each array on a GPU: five times the largest cache.
const BYTES: usize = 256 << 20;
/// The random elements that fill such an array, over and over. The first and the last period are checked.
const PERIOD: usize = 1 << 14;
const CALLS: u32 = 8;

pub(super) fn rows() -> Vec<Row> {
    type SetUp = fn(&Bench, Alg) -> Result<Contest>;
    let types: [(_, SetUp); 3] = [
        ("f32", |bench, alg| against_copy(bench, (alg, 0), |x| x, 4e-6)),
        ("f16", |bench, alg| against_copy(bench, (alg, 0), f16::from_f32, f16::EPSILON.into())),
        ("bf16", |bench, alg| against_copy(bench, (alg, 0), bf16::from_f32, bf16::EPSILON.into())),
    ];
    let on_gpu = types.into_iter().flat_map(|(ty, set_up)| {
        let row = move |&alg| {
            Row::cuda(&format!("eltwise/{ty}/{alg}"), MICROS, COPY, move |bench| set_up(bench, alg))
        };
        Alg::ALL.iter().map(row)
    });
    let numbers =
        [(Alg::Relu, 0x20), (Alg::Tanh, 0x21), (Alg::GeluErf, 0x31), (Alg::GeluTanh, 0x2b)];
    let on_cpu = numbers.map(|(alg, number)| {
        Row::new(&format!("cpu/eltwise-{alg}"), MILLIS, "oneDNN on all cores", move |bench| {
            against_onednn(bench, alg, number)
        })
        .unless(onednn::skip_reason)
    });
    let small = Row::cuda("eltwise/small", MICROS, "cuLaunchKernel", small);
    let misaligned = Row::cuda("eltwise/misaligned-f16", MICROS, COPY, |bench| {
        against_copy(bench, (Alg::GeluTanh, 1), f16::from_f32, f16::EPSILON.into())
    });
    on_gpu.chain([small, misaligned]).chain(on_cpu).collect()
}

/// The host's cost: a chain of calls on a thousand elements, each of which adds 1.
fn small(bench: &Bench) -> Result<Contest> {
    const LEN: u32 = 1024;
    const SOURCE: &str =
        r#"extern "C" __global__ void add(float* x) { x[blockIdx.x * 256 + threadIdx.x] += 1; }"#;
    let (stream, x) = (bench.stream()?, random::f32s("x", LEN as usize));
    let (kernel, add) = (Kernel::compile(&stream, SOURCE, "add")?, Alg::Linear.with(1.0, 1.0));
    let enq = on_array(&bench.queue()?, &x, move |q, x| Ok(eltwise::forward_in_place(q, add, x)?))?;
    // SAFETY: that is its parameter, and the array has an element for each thread.
    let raw = on_array(&stream, &x, move |_, x| unsafe {
        kernel.launch(LEN / 256, 256, params![x.ptr()])
    })?;
    let want: Vec<_> = x.iter().map(|&x| (0..SMALL_CALLS).fold(x, |x, _| x + 1.0)).collect();
    Ok(Contest::new(SMALL_CALLS, enq, raw, move |got| check::equal(&got.array, &want)))
}

/// A function whose parameters have no fast path, and its arguments: from −4 to 4, or from 0 to 8
/// if it needs positive ones.
fn problem(alg: Alg, len: usize) -> (Function, Vec<f32>) {
    let function = match alg {
        Alg::Pow => alg.with(0.5, 1.7_f32.into()),
        Alg::Linear => alg.with(0.5, 3.0),
        _ => alg.into(),
    };
    let shift =
        if matches!(alg, Alg::Log | Alg::Pow | Alg::Sqrt | Alg::SqrtDst) { 4.001 } else { 0.0 };
    (function, random::f32s("x", len).iter().map(|x| 4.0 * x + shift).collect())
}

/// The elements before `start` are a call of their own, so that the others can be misaligned.
fn against_copy<T: Scalar + Into<f64>>(
    bench: &Bench,
    (alg, start): (Alg, usize),
    narrow: fn(f32) -> T,
    tolerance: f64,
) -> Result<Contest> {
    let ((function, values), len) = (problem(alg, PERIOD), BYTES / size_of::<T>());
    let values: Vec<_> = values.into_iter().map(narrow).collect();
    let (q, stream) = (bench.queue()?, bench.stream()?);

    let (mut x, from) = (q.zeros::<T>(len)?, stream.allocate::<T>(len)?);
    q.write(&mut x.slice_mut(..PERIOD)?, &values)?;
    for filled in (PERIOD.ilog2()..len.ilog2()).map(|bits| 1 << bits) {
        let (front, rest) = x.split_at_mut(filled)?;
        q.copy(&front, &mut rest.into_slice(..filled)?)?;
    }
    stream.write_start(&from, &values)?;
    stream.repeat_start(&from, PERIOD, len)?;

    let given: Vec<f64> = values.iter().map(|&x| x.into()).collect::<Vec<_>>().repeat(2);
    let want: Vec<_> = given.iter().map(|&x| reference::value(function, x)).collect();
    let enq = Forward { y: q.zeros(len)?, q, function, start, x, poison: narrow(f32::NAN) };
    let copy = DeviceCopy { to: stream.allocate(len)?, stream, from };
    let (is_right, is_copied) = (
        move |got: &Vec<T>| check::close(got, &want, tolerance),
        move |got: &Vec<T>| check::close(got, &given, 0.0),
    );
    Ok(Contest::unlike(CALLS, (enq, is_right), (copy, is_copied)).quick())
}

struct Forward<T: Scalar> {
    q: Queue,
    function: Function,
    start: usize,
    x: Buffer<T>,
    y: Buffer<T>,
    poison: T,
}

impl<T: Scalar> Contender for Forward<T> {
    type Output = Vec<T>;

    fn reset(&mut self) -> Result<()> {
        self.q.fill(&mut self.y, self.poison)?;
        self.wait()
    }

    fn call(&mut self) -> Result<()> {
        let (x, mut y) = (self.x.split_at(self.start)?, self.y.split_at_mut(self.start)?);
        eltwise::forward(&self.q, self.function, &x.0, &mut y.0)?;
        Ok(eltwise::forward(&self.q, self.function, &x.1, &mut y.1)?)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.q.wait()?)
    }

    fn output(&mut self) -> Result<Vec<T>> {
        let period = |start| self.q.download(&self.y.slice(start..start + PERIOD)?)?.wait();
        Ok([period(0)?, period(self.y.len() - PERIOD)?].concat())
    }
}

struct DeviceCopy<T> {
    stream: Stream,
    from: Array<T>,
    to: Array<T>,
}

impl<T: Scalar> Contender for DeviceCopy<T> {
    type Output = Vec<T>;

    fn reset(&mut self) -> Result<()> {
        self.stream.clear(&mut self.to)?;
        self.wait()
    }

    fn call(&mut self) -> Result<()> {
        self.stream.copy(&self.from, &mut self.to)
    }

    fn wait(&mut self) -> Result<()> {
        self.stream.wait()
    }

    fn output(&mut self) -> Result<Vec<T>> {
        let period = |start| self.stream.read(&self.to, start..start + PERIOD);
        Ok([period(0)?, period(self.to.len() - PERIOD)?].concat())
    }
}

/// `number` is oneDNN's for the algorithm.
fn against_onednn(bench: &Bench, alg: Alg, number: i32) -> Result<Contest> {
    const LEN: usize = super::cpu::LEN;
    let (primitive, (function, values)) = (Primitive::eltwise(number, LEN)?, problem(alg, LEN));
    let (q, unwritten): (_, Rc<[f32]>) = (bench.cpu_queue()?, unwritten(LEN, f32::NAN));
    let (x, own) = (q.upload(&values)?, Host.upload(&values)?);
    let enq = on_array(&q, &unwritten, move |q, y| Ok(eltwise::forward(q, function, &x, y)?))?;
    let onednn = on_array(&Host, &unwritten, move |_, y| {
        ensure!(own.len() == LEN && y.len() == LEN, "the arrays are not the primitive's");
        // SAFETY: both have the primitive's length, and it only reads the first.
        unsafe { primitive.run(&[own.as_ptr().cast_mut(), y.as_mut_ptr()]) }
    })?;
    let at = sample(LEN, 1 << 16);
    let want: Vec<_> = at.iter().map(|&i| reference::value(function, values[i].into())).collect();
    Ok(Contest::new(4, enq, onednn, move |got: &Output<f32>| {
        check::close(&pick(&got.array, &at), &want, 4e-6)
    }))
}
