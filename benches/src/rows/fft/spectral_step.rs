//! A split step of a damped Gross–Pitaevskii equation on 128² points. Each term is a kernel of its own.

use anyhow::Result;
use enq::fft::{Fft, TensorLayout, TensorMut};
use enq::prelude::*;
use rayon::prelude::*;

use super::{SOURCE, close, dft};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::Contest;
use crate::random;
use crate::raw::{Array, Kernel, Replay, cufft, params};
use crate::rows::{Bench, Row, micros_each};

const SIDE: usize = 128;
const LEN: usize = SIDE * SIDE;
/// The steps of a round.
const STEPS: u32 = 100;
const DT: f32 = 0.01;
const COUPLING: f32 = 0.5;

/// Both sides put as many steps into one graph. With several, the kernels that end a step fuse with those
/// that start the next.
pub(super) fn rows() -> [Row; 2] {
    let against = "a hand-captured graph of the same calls, with dependent launch";
    [("fft/spectral-step", 10), ("fft/spectral-one-step-a-batch", 1)].map(|(name, steps)| {
        Row::cuda(name, micros_each("us/step", steps), against, move |bench| contest(bench, steps))
    })
}

#[kernel]
fn density(psi: &Complex<f32>, energy: &mut f32) {
    *energy = COUPLING * (*psi).norm_sqr();
}

#[kernel]
fn add(trap: &f32, energy: &mut f32) {
    *energy += *trap;
}

#[kernel]
fn rotate(energy: &f32, psi: &mut Complex<f32>) {
    *psi *= Complex::cis(-DT * *energy);
}

#[kernel]
fn damp(factor: &f32, psi: &mut Complex<f32>) {
    *psi = (*psi).scale(*factor);
}

fn contest(bench: &Bench, steps: u32) -> Result<Contest> {
    // The potential and the absorbing layer in space, and the energy and the filter of each frequency.
    let table = |name, mean: f32, spread: f32| {
        Vec::from_iter(random::f32s(name, LEN).iter().map(|x| mean + spread * x))
    };
    let tables = [
        table("trap", 1.0, 1.0),
        table("layer", 0.999, 0.001),
        table("kinetic", 5.0, 5.0),
        table("filter", 0.999, 0.001),
    ];
    let start = random::f32s("psi", 2 * LEN);

    let (q, layout, fft) = (bench.queue()?, TensorLayout::row_major(&[SIDE; 2])?, Fft::last(2));
    let [trap, layer, kinetic, filter] = tables.each_ref().map(|table| q.upload(table));
    let (trap, layer, kinetic, filter, mut energy) =
        (trap?, layer?, kinetic?, filter?, q.zeros(LEN)?);
    let enq = on_array(&q, &start, move |q, psi| {
        let psi = &mut psi.cast_mut::<Complex<f32>>()?;
        let mut step = |q: &Queue| {
            q.launch(LEN, density(&*psi, &mut energy))?;
            q.launch(LEN, add(&trap, &mut energy))?;
            q.launch(LEN, rotate(&energy, &mut *psi))?;
            fft.forward_in_place(q, &mut TensorMut::new(psi, &layout)?)?;
            q.launch(LEN, rotate(&kinetic, &mut *psi))?;
            q.launch(LEN, damp(&filter, &mut *psi))?;
            fft.inverse_in_place(q, &mut TensorMut::new(psi, &layout)?)?;
            q.launch(LEN, damp(&layer, &mut *psi))
        };
        Ok(q.batch(|q| Ok((0..steps).try_for_each(|_| step(q))?))?)
    })?;

    let (stream, mut graph) = (bench.stream()?, Replay::Uncaptured);
    let plan = cufft::Plan::new(&stream, &[SIDE; 2], 1, false)?;
    let [density, add, rotate, damp, normalize] = ["density", "add", "rotate", "damp", "normalize"]
        .map(|name| Kernel::compile_dependent(&stream, SOURCE, name));
    let (density, add, rotate, damp, normalize) = (density?, add?, rotate?, damp?, normalize?);
    let [trap, layer, kinetic, filter] = tables.each_ref().map(|table| stream.upload(table));
    let (trap, layer, kinetic, filter, energy) =
        (trap?, layer?, kinetic?, filter?, stream.allocate(LEN)?);
    let raw = on_array(&stream, &start, move |stream, psi| {
        let psi = &*psi;
        // SAFETY: each kernel takes two arrays, which have an element for each thread, as the plan's have.
        let step = |_| unsafe {
            let launch = |kernel: &Kernel, x: &Array<f32>, y: &Array<f32>| {
                kernel.launch(LEN as u32 / 256, 256, params![x.ptr(), y.ptr()])
            };
            launch(&density, psi, &energy)?;
            launch(&add, &trap, &energy)?;
            launch(&rotate, &energy, psi)?;
            plan.run(psi, psi, cufft::FORWARD)?;
            launch(&rotate, &kinetic, psi)?;
            launch(&damp, &filter, psi)?;
            plan.run(psi, psi, cufft::INVERSE)?;
            launch(&normalize, psi, psi)?;
            launch(&damp, &layer, psi)
        };
        graph.run(stream, || (0..steps).try_for_each(step))
    })?;

    let want = reference(&start, &tables);
    Ok(Contest::new(STEPS / steps, enq, raw, move |got: &Output<f32>| {
        close(&got.array, &want, 1e-3)
    }))
}

/// The steps of a round in `f64`, with direct DFTs.
fn reference(start: &[f32], [trap, layer, kinetic, filter]: &[Vec<f32>; 4]) -> Vec<Complex<f64>> {
    let mut psi = Vec::from_iter(start.chunks(2).map(|x| Complex::new(x[0].into(), x[1].into())));
    // Transforms the rows and transposes, twice.
    let transform = |psi: Vec<Complex<f64>>, sign: f64| {
        (0..2).fold(psi, |psi, _| {
            let rows: Vec<_> = psi.par_chunks(SIDE).map(|row| dft(row, sign)).collect();
            (0..LEN).map(|at| rows[at % SIDE][at / SIDE]).collect()
        })
    };
    let turn = |energy: f64| Complex::cis(-f64::from(DT) * energy);
    for _ in 0..STEPS {
        for (psi, &trap) in psi.iter_mut().zip(trap) {
            *psi *= turn(f64::from(COUPLING) * psi.norm_sqr() + f64::from(trap));
        }
        psi = transform(psi, -1.0);
        (0..LEN).for_each(|at| psi[at] *= turn(kinetic[at].into()) * f64::from(filter[at]));
        psi = transform(psi, 1.0);
        (0..LEN).for_each(|at| psi[at] *= f64::from(layer[at]) / LEN as f64);
    }
    psi
}
