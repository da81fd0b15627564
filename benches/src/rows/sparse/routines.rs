//! `spmv`, `spmm` and `spsv` against cuSPARSE, and `spmv` on the CPU.
//!
//! A call is a chain in which each step takes the result of the one before, so that no side can leave a
//! step out or run two at once.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use enq::prelude::*;
use enq::sparse::{self, Base, Diag, Op::NoTrans, SparseMatrix, Uplo};
use enq::{Layout, MatrixShape};

use super::matrices::Kind::{
    self, Elements, FewRows, File, NinePoint, PowerLaw, Ragged, Stencil2d, Stencil3d,
};
use super::matrices::{Csr, lacks_files};
use crate::contender::{Host, Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::{Graph, Stream, cusparse};
use crate::rows::{Bench, Row, micros_each};
use crate::{check, random};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Routine {
    Spmv,
    /// With dense matrices of so many columns.
    Spmm(usize, Layout),
    /// With the lower triangle.
    Spsv,
}

/// The name of each matrix in the rows of `spmv`. Its number is about its order.
const MATRICES: [(&str, Kind); 28] = [
    ("2d-1e3", Stencil2d(32)),
    ("2d-1e4", Stencil2d(100)),
    ("2d-1e5", Stencil2d(316)),
    ("2d-1e6", Stencil2d(1000)),
    ("2d-1e7", Stencil2d(3162)),
    ("3d-1e3", Stencil3d(10)),
    ("3d-1e5", Stencil3d(46)),
    ("3d-1e6", Stencil3d(100)),
    ("3d-1e7", Stencil3d(215)),
    ("9-point-1e6", NinePoint(1000)),
    ("ragged-1e6", Ragged(1_000_000)),
    ("27-point-1e6", Elements(100, 1)),
    ("elements-1e3", Elements(7, 3)),
    ("elements-1e4", Elements(15, 3)),
    ("elements-1e5", Elements(32, 3)),
    ("elements-1e6", Elements(69, 3)),
    ("power-law-1e3", PowerLaw(1_000)),
    ("power-law-1e5", PowerLaw(100_000)),
    ("power-law-1e6", PowerLaw(1_000_000)),
    ("power-law-1e7", PowerLaw(10_000_000)),
    ("few-rows-1e6", FewRows(1_000_000)),
    ("1138_bus", File("1138_bus")),
    ("Trefethen_2000", File("Trefethen_2000")),
    ("adder_dcop_05", File("adder_dcop_05")),
    ("bayer10", File("bayer10")),
    ("bcsstk13", File("bcsstk13")),
    ("cryg2500", File("cryg2500")),
    ("watt_2", File("watt_2")),
];

pub(super) fn rows() -> Vec<Row> {
    let (rows, cols) = (Routine::Spmm(32, Layout::RowMajor), Routine::Spmm(32, Layout::ColMajor));
    let others = [
        ("spmm", rows, Elements(32, 3)),
        ("spmm-2d", rows, Stencil2d(316)),
        ("spmm-power-law", rows, PowerLaw(100_000)),
        ("spmm-columns", cols, Elements(32, 3)),
        ("spmm-columns-2d", cols, Stencil2d(316)),
        ("spmm-columns-power-law", cols, PowerLaw(100_000)),
        ("spsv", Routine::Spsv, Stencil2d(1000)),
        ("spsv-3d", Routine::Spsv, Stencil3d(100)),
        ("spsv-elements", Routine::Spsv, Elements(32, 3)),
        ("spsv-power-law", Routine::Spsv, PowerLaw(100_000)),
        ("spsv-bcsstk13", Routine::Spsv, File("bcsstk13")),
    ];
    let products = MATRICES.map(|(name, kind)| (format!("spmv-{name}"), Routine::Spmv, kind));
    let others = others.map(|(name, routine, kind)| (name.to_string(), routine, kind));
    let on_gpu = products.into_iter().chain(others).map(|(name, routine, kind)| {
        let baseline = "cuSPARSE's best for CSR, preprocessed, in a graph";
        let (name, unit) = (format!("sparse/{name}"), micros_each("us", steps(routine, kind)));
        (Row::cuda(&name, unit, baseline, move |bench| on_gpu(bench, routine, kind)), kind)
    });
    let for_cpu =
        ["2d-1e4", "2d-1e6", "3d-1e6", "elements-1e5", "power-law-1e6", "bayer10", "bcsstk13"];
    let on_cpu =
        MATRICES.into_iter().filter(|(name, _)| for_cpu.contains(name)).map(|(name, kind)| {
            let (name, unit) = (format!("sparse/cpu-spmv-{name}"), micros_each("us", 2));
            (
                Row::new(&name, unit, "a plain loop on one core", move |bench| on_cpu(bench, kind)),
                kind,
            )
        });
    let with_data =
        |(row, kind): (Row, _)| if matches!(kind, File(_)) { row.unless(lacks_files) } else { row };
    on_gpu.chain(on_cpu).map(with_data).collect()
}

/// The steps of a chain, which are even. Short ones are many, so that a graph's own launch does not count.
fn steps(routine: Routine, kind: Kind) -> u32 {
    let is_large = matches!(
        kind,
        Stencil2d(1000..)
            | Stencil3d(100..)
            | Elements(32.., _)
            | PowerLaw(1_000_000..)
            | FewRows(_)
            | NinePoint(_)
            | Ragged(_)
    );
    if is_large || routine != Routine::Spmv { 2 } else { 20 }
}

/// The work of one call.
struct Chain {
    routine: Routine,
    a: Csr,
    /// It keeps the products from growing.
    alpha: f64,
    start: Rc<[f64]>,
    steps: u32,
}

impl Chain {
    fn new(routine: Routine, kind: Kind) -> Result<Self> {
        let a = kind.build()?;
        let (alpha, a, cols) = match routine {
            Routine::Spmv => (1.0 / a.norm(), a, 1),
            Routine::Spmm(cols, _) => (1.0 / a.norm(), a, cols),
            Routine::Spsv => (1.0, a.lower_triangle(), 1),
        };
        let start = random::f64s("x", a.order() * cols);
        Ok(Self { routine, a, alpha, start, steps: steps(routine, kind) })
    }

    /// One step in plain loops.
    fn step(&self, x: &[f64], y: &mut [f64]) {
        let (a, n) = (&self.a, self.a.order());
        let times = |row, x: &[f64], step: usize| -> f64 {
            a.row(row).map(|(column, value)| value * x[column * step]).sum()
        };
        for at in 0..y.len() {
            y[at] = match self.routine {
                Routine::Spmv => self.alpha * times(at, x, 1),
                Routine::Spmm(_, Layout::ColMajor) => {
                    self.alpha * times(at % n, &x[at / n * n..], 1)
                }
                Routine::Spmm(cols, _) => self.alpha * times(at / cols, &x[at % cols..], cols),
                Routine::Spsv => a.row(at).fold(x[at], |rest, (column, value)| {
                    if column == at { rest / value } else { rest - value * y[column] }
                }),
            };
        }
    }

    fn on_host(&self, between: &mut [f64], end: &mut [f64]) {
        for pair in 0..self.steps / 2 {
            self.step(if pair == 0 { &self.start } else { end }, between);
            self.step(between, end);
        }
    }

    fn unsolved(&self) -> Rc<[f64]> {
        std::iter::repeat_n(f64::NAN, self.start.len()).collect()
    }

    fn check(&self) -> impl Fn(&Output<f64>) -> Result<()> + use<> {
        let (mut between, mut want) = (self.start.to_vec(), self.start.to_vec());
        self.on_host(&mut between, &mut want);
        move |got| check::close(&got.array, &want, 1e-9)
    }

    fn with_enq(&self, q: &Queue) -> Result<impl Contender<Output = Output<f64>> + use<>> {
        let (Csr { starts, columns, values }, n) = (&self.a, self.a.order());
        let a = SparseMatrix::from_csr(q, [n, n], Base::Zero, starts, columns, values)?;
        let (start, mut between) = (q.upload(&self.start)?, q.zeros(self.start.len())?);
        let Self { routine, alpha, steps, .. } = *self;
        let step = move |q: &Queue, x: &Buffer<f64>, y: &mut Buffer<f64>| match routine {
            Routine::Spmv => sparse::spmv(q, NoTrans, alpha, &a, x, 0.0, y),
            Routine::Spmm(cols, layout) => {
                let shape = MatrixShape::new(n, cols, layout);
                let (b, mut c) = (x.matrix_with(shape)?, y.view_mut().into_matrix_with(shape)?);
                sparse::spmm(q, NoTrans, NoTrans, alpha, &a, &b, 0.0, &mut c)
            }
            Routine::Spsv => {
                sparse::spsv(q, NoTrans, alpha, &a.triangular(Uplo::Lower, Diag::NonUnit), x, y)
            }
        };
        on_array(q, &self.unsolved(), move |q, end| {
            Ok(q.batch(|q| {
                for pair in 0..steps / 2 {
                    step(q, if pair == 0 { &start } else { end }, &mut between)?;
                    step(q, &between, end)?;
                }
                Ok(())
            })?)
        })
    }

    /// The fastest of the algorithms.
    fn with_cusparse(
        &self,
        stream: &Stream,
    ) -> Result<impl Contender<Output = Output<f64>> + use<>> {
        let a = Rc::new(cusparse::Csr::upload(
            stream,
            &self.a.starts,
            &self.a.columns,
            &self.a.values,
        )?);
        let (start, between) =
            (stream.upload(&self.start)?, stream.allocate::<f64>(self.start.len())?);
        let (&Self { routine, alpha, steps, .. }, mut best) = (self, None);
        let algorithms = match self.routine {
            Routine::Spmv => cusparse::SPMV_ALGORITHMS,
            Routine::Spmm(..) => cusparse::SPMM_ALGORITHMS,
            Routine::Spsv => 1,
        };
        for algorithm in 0..algorithms {
            let (a, start, between, mut graph) = (a.clone(), start.ptr(), between.ptr(), None);
            let mut side = on_array(stream, &self.unsolved(), move |stream, end| {
                if let Some(graph) = &graph {
                    return Graph::launch(graph);
                }
                // SAFETY: the three arrays are the stream's, and have the size that the routine needs.
                let call = |x, y| unsafe {
                    match routine {
                        Routine::Spmv => a.spmv(algorithm, alpha, x, y),
                        Routine::Spmm(cols, layout) => {
                            a.spmm(algorithm, alpha, (cols, layout), [x, y])
                        }
                        Routine::Spsv => a.spsv(alpha, x, y),
                    }
                };
                let (first, back) = (call(start, between)?, call(between, end.ptr())?);
                let again = (steps > 2).then(|| call(end.ptr(), between)).transpose()?;
                let chain = || {
                    (0..steps / 2).try_for_each(|pair| {
                        again.as_ref().filter(|_| pair > 0).unwrap_or(&first).enqueue()?;
                        back.enqueue()
                    })
                };
                chain()?;
                graph = Some(stream.capture(chain)?);
                Ok(())
            })?;
            let time = time_of(&mut side)?;
            if best.as_ref().is_none_or(|&(_, least)| time < least) {
                best = Some((side, time));
            }
        }
        best.map(|(side, _)| side).context("there is no algorithm")
    }
}

/// The calls of a round.
const CALLS: u32 = 10;

/// The least time of a call, in a few rounds.
fn time_of(side: &mut impl Contender) -> Result<Duration> {
    let mut least = Duration::MAX;
    for _ in 0..3 {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| side.call())?;
        side.wait()?;
        least = least.min(start.elapsed() / CALLS);
    }
    Ok(least)
}

fn on_gpu(bench: &Bench, routine: Routine, kind: Kind) -> Result<Contest> {
    let chain = Chain::new(routine, kind)?;
    let (enq, raw) = (chain.with_enq(&bench.queue()?)?, chain.with_cusparse(&bench.stream()?)?);
    Ok(Contest::new(CALLS, enq, raw, chain.check()).quick())
}

fn on_cpu(bench: &Bench, kind: Kind) -> Result<Contest> {
    // A long chain would end in subnormal numbers, on which a CPU is slow.
    let (chain, calls) =
        (Chain { steps: 2, ..Chain::new(Routine::Spmv, kind)? }, steps(Routine::Spmv, kind));
    let (enq, check, mut between) =
        (chain.with_enq(&bench.cpu_queue()?)?, chain.check(), chain.start.to_vec());
    let plain = on_array(&Host, &chain.unsolved(), move |_, end| {
        chain.on_host(&mut between, end);
        Ok(())
    })?;
    Ok(Contest::new(calls, enq, plain, check).quick())
}
