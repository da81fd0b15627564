//! Steps of the [shallow-water program](crate::programs::shallow_water), with no stop test.

use std::array::from_fn;
use std::rc::Rc;

use anyhow::Result;

use super::{GRAPH, SOURCE};
use crate::check;
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::programs::shallow_water::{
    COURANT, GRAVITY, Grid, LARGE, PERIOD, SHARES, SMALL, Solver, Temporaries, VISCOSITY, start,
};
use crate::raw::{Kernel, Replay, Stream, params};
use crate::rows::{Bench, Row, micros_each};

/// The batches of a round.
const BATCHES: u32 = 10;

pub(super) fn rows() -> Vec<Row> {
    let unit = |grid: Grid| micros_each("us/step", grid.steps_to_a_batch);
    let over_graph = |name, grid: Grid| {
        Row::cuda(name, unit(grid), GRAPH, move |bench| {
            let (start, stream) = (start(grid.side).into(), bench.stream()?);
            let enq = batches(bench, grid, &start, Temporaries::Kept)?;
            Ok(Contest::new(BATCHES, enq, graph(&stream, grid, &start)?, judge(grid)))
        })
    };
    let temporaries = |bench: &Bench| {
        let side = |temporaries| batches(bench, SMALL, &start(SMALL.side).into(), temporaries);
        Ok(Contest::new(BATCHES, side(Temporaries::New)?, side(Temporaries::Kept)?, judge(SMALL)))
    };
    vec![
        over_graph("fuse/shallow-water-small", SMALL),
        over_graph("fuse/shallow-water-large", LARGE),
        Row::new(
            "fuse/shallow-water-temporaries",
            unit(SMALL),
            "enq with a kept workspace",
            temporaries,
        ),
    ]
}

fn batches(
    bench: &Bench,
    grid: Grid,
    start: &Rc<[f64]>,
    temporaries: Temporaries,
) -> Result<impl Contender<Output = Output<f64>> + use<>> {
    let q = bench.queue()?;
    let mut solver = Solver::new(&q, grid, f64::INFINITY, temporaries)?;
    on_array(&q, start, move |q, state| solver.batch(q, state))
}

/// The same launches, captured by hand.
fn graph(
    stream: &Stream,
    Grid { side, steps_to_a_batch }: Grid,
    start: &Rc<[f64]>,
) -> Result<impl Contender<Output = Output<f64>> + use<>> {
    let kernel = |name| Kernel::compile_dependent(stream, SOURCE, name);
    let (fastest_wave, choose_step, stage) =
        (kernel("fastest_wave")?, kernel("choose_step")?, kernel("stage")?);
    let (flux, slope, advance) = (kernel("flux")?, kernel("slope")?, kernel("advance")?);
    let (cells, mut graph) = (side * side, Replay::Uncaptured);
    let (workspace, scalars) = (stream.allocate::<f64>(18 * cells)?, stream.upload(&[0.0_f64; 2])?);
    on_array(stream, start, move |stream, state| {
        let (n, side, u, fastest) = (cells as u32, side as u32, state.ptr(), scalars.ptr());
        let [y, f, k @ ..]: [_; 6] = from_fn(|part| workspace.ptr().wrapping_add(3 * cells * part));
        let (dt, pairs, fields) = (fastest.wrapping_add(1), n / 512, [0, cells, 2 * cells]);
        // SAFETY: these are the kernels' parameters, and each address has that many cells behind it.
        let step = || unsafe {
            fastest_wave.launch((n / 256).min(1056), 256, params![u, fastest, n])?;
            choose_step.launch(1, 1, params![fastest, dt])?;
            for number in 0..4 {
                for at in fields.into_iter().filter(|_| number > 0) {
                    let (share, u, k, y) =
                        (SHARES[number], u.add(at), k[number - 1].add(at), y.add(at));
                    stage.launch(pairs, 256, params![share, dt, u, k, y, n])?;
                }
                let from = if number == 0 { u } else { y };
                flux.launch(pairs, 256, params![from, f, n])?;
                slope.launch_2d(
                    [side / 64, side / 4],
                    [64, 4],
                    params![from, f, k[number], side],
                )?;
            }
            fields.into_iter().try_for_each(|at| {
                let ([k1, k2, k3, k4], u) = (k.map(|k| k.add(at)), u.add(at));
                advance.launch(pairs, 256, params![dt, k1, k2, k3, k4, u, n])
            })
        };
        graph.run(stream, || (0..steps_to_a_batch).try_for_each(|_| step()))
    })
}

/// The state repeats on both axes, so the host solves one period of it.
fn judge(Grid { side, steps_to_a_batch }: Grid) -> impl Fn(&Output<f64>) -> Result<()> {
    let period = (0..BATCHES * steps_to_a_batch).fold(start(PERIOD), |state, _| host_step(&state));
    let at = |at: usize| {
        let (field, j, i) = (at / (side * side), at / side % PERIOD, at % PERIOD);
        period[(field * PERIOD + j) * PERIOD + i]
    };
    let want: Vec<_> = (0..3 * side * side).map(at).collect();
    move |got| check::close(&got.array, &want, 1e-10)
}

const CELLS: usize = PERIOD * PERIOD;

fn host_step(u: &[f64]) -> Vec<f64> {
    let speed =
        |c: usize| u[CELLS + c].abs().max(u[2 * CELLS + c].abs()) / u[c] + (GRAVITY * u[c]).sqrt();
    let dt = COURANT / (0..CELLS).map(speed).fold(0.0, f64::max);
    let (mut next, mut slopes) = (u.to_vec(), vec![0.0; u.len()]);
    for (share, weight) in SHARES.into_iter().zip([1.0, 2.0, 2.0, 1.0]) {
        slopes =
            host_slopes(&Vec::from_iter(u.iter().zip(slopes).map(|(u, k)| u + share * dt * k)));
        next.iter_mut().zip(&slopes).for_each(|(next, k)| *next += weight * dt / 6.0 * k);
    }
    next
}

fn host_slopes(u: &[f64]) -> Vec<f64> {
    let cell =
        |i: usize, j: usize| from_fn(|field| u[field * CELLS + j % PERIOD * PERIOD + i % PERIOD]);
    let flux = |state: [f64; 3], field: usize, axis: usize| {
        let pressure = if field == axis { GRAVITY * state[0] * state[0] / 2.0 } else { 0.0 };
        state[field] * state[axis] / state[0] + pressure
    };
    let slope = |at: usize| {
        let (field, j, i) = (at / CELLS, at / PERIOD + PERIOD, at + PERIOD);
        let around = [cell(i + 1, j), cell(i - 1, j), cell(i, j + 1), cell(i, j - 1)];
        let [east, west, north, south] = around;
        let outflow = flux(east, field, 1) - flux(west, field, 1) + flux(north, field, 2)
            - flux(south, field, 2);
        VISCOSITY * (around.iter().map(|state| state[field]).sum::<f64>() - 4.0 * u[at])
            - outflow / 2.0
    };
    (0..3 * CELLS).map(slope).collect()
}
