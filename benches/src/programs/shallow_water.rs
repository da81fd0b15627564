//! Shallow water on a periodic square, in f64: central differences, and the classic Runge-Kutta method
//! with a step that follows the fastest wave. A state is the depth and the two momenta of every cell.

use std::f64::consts::TAU;

use anyhow::Result;
use enq::prelude::*;

use super::Program;

pub(crate) const GRAVITY: f64 = 9.81;
pub(crate) const VISCOSITY: f64 = 0.05;
pub(crate) const COURANT: f64 = 0.5;
/// The share of the step by which each stage follows the slope of the one before it.
pub(crate) const SHARES: [f64; 4] = [0.0, 0.5, 0.5, 1.0];
/// The first state repeats after this many cells, on both axes.
pub(crate) const PERIOD: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) side: usize,
    pub(crate) steps_to_a_batch: u32,
}

pub(crate) const SMALL: Grid = Grid { side: 128, steps_to_a_batch: 10 };
pub(crate) const LARGE: Grid = Grid { side: 4096, steps_to_a_batch: 1 };

/// Where a step keeps its stages, fluxes and slopes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Temporaries {
    /// In one workspace, for all steps.
    Kept,
    /// Each in a buffer from `zeros`, which is dropped after its last use.
    New,
}

/// Water at rest, under waves.
pub(crate) fn start(side: usize) -> Vec<f64> {
    let wave =
        Vec::from_iter((0..side + 7).map(|i| (TAU * (i % PERIOD) as f64 / PERIOD as f64).sin()));
    let depth = |cell: usize| {
        1.0 + 0.1 * wave[cell % side] * wave[cell / side] + 0.05 * wave[cell % side + 7]
    };
    (0..side * side).map(depth).chain(std::iter::repeat_n(0.0, 2 * side * side)).collect()
}

#[kernel(group_size = 256)]
fn fastest_wave(g: Group, h: &[f64], a: &[f64], b: &[f64], fastest: Atomics<f64>) {
    let mut speed = 0.0_f64;
    for i in (g.global_id(0) as u32..h.len() as u32).step_by(g.global_size(0)) {
        speed = speed.max(a[i].abs().max(b[i].abs()) / h[i] + (GRAVITY * h[i]).sqrt());
    }
    let speed = g.reduce(speed, Max);
    if g.local_id(0) == 0 {
        fastest[0].fetch_max(speed, MemoryOrder::Relaxed);
    }
}

#[kernel]
fn choose_step(end: f64, fastest: &mut f64, time: &mut f64, dt: &mut f64) {
    *dt = (COURANT / *fastest).min((end - *time).max(0.0));
    *time += *dt;
    *fastest = 0.0;
}

#[kernel]
fn stage(share: f64, dt: f64, u: &f64, k: &f64, y: &mut f64) {
    *y = *u + share * dt * *k;
}

#[kernel]
fn flux(h: &f64, a: &f64, b: &f64, xx: &mut f64, xy: &mut f64, yy: &mut f64) {
    let (inverse, pressure) = (1.0 / *h, 0.5 * GRAVITY * *h * *h);
    *xx = *a * *a * inverse + pressure;
    *xy = *a * *b * inverse;
    *yy = *b * *b * inverse + pressure;
}

/// The rate of change of `field`, whose fluxes are `along` and `across`, at the first of `cells`.
#[device_fn]
fn rate(cells: [u32; 5], field: &[f64], along: &[f64], across: &[f64]) -> f64 {
    let (own, east, west, north, south) = (cells[0], cells[1], cells[2], cells[3], cells[4]);
    let around = field[east] + field[west] + field[north] + field[south];
    VISCOSITY * (around - 4.0 * field[own])
        - 0.5 * (along[east] - along[west] + across[north] - across[south])
}

#[kernel]
fn slope(
    item: Item,
    side: u32,
    h: &[f64],
    a: &[f64],
    b: &[f64],
    xx: &[f64],
    xy: &[f64],
    yy: &[f64],
    dh: &mut f64,
    da: &mut f64,
    db: &mut f64,
) {
    let (i, j) = (item.global_id(0) as u32, item.global_id(1) as u32);
    let own = j * side + i;
    let cells = [
        own,
        if i + 1 == side { own + 1 - side } else { own + 1 },
        if i == 0 { own + side - 1 } else { own - 1 },
        if j + 1 == side { i } else { own + side },
        if j == 0 { own + side * (side - 1) } else { own - side },
    ];
    *dh = rate(cells, h, a, b);
    *da = rate(cells, a, xx, xy);
    *db = rate(cells, b, xy, yy);
}

#[kernel]
fn advance(dt: f64, k1: &f64, k2: &f64, k3: &f64, k4: &f64, u: &mut f64) {
    *u += dt / 6.0 * (*k1 + 2.0 * *k2 + 2.0 * *k3 + *k4);
}

type Fields = [Buffer<f64>; 3];

/// Hands out temporaries.
struct Workspace {
    cells: usize,
    temporaries: Temporaries,
    kept: Vec<Fields>,
}

impl Workspace {
    fn take(&mut self, q: &Queue) -> enq::Result<Fields> {
        let new = || Ok([q.zeros(self.cells)?, q.zeros(self.cells)?, q.zeros(self.cells)?]);
        self.kept.pop().map_or_else(new, Ok)
    }

    fn put_back(&mut self, fields: Fields) {
        if self.temporaries == Temporaries::Kept {
            self.kept.push(fields);
        }
    }
}

pub(crate) struct Solver {
    grid: Grid,
    end: f64,
    /// The speed of the fastest wave, the time and the step.
    clock: Buffer<f64>,
    workspace: Workspace,
}

impl Solver {
    /// Its steps stop at the time `end`.
    pub(crate) fn new(q: &Queue, grid: Grid, end: f64, temporaries: Temporaries) -> Result<Self> {
        let workspace = Workspace { cells: grid.side * grid.side, temporaries, kept: Vec::new() };
        Ok(Self { grid, end, clock: q.zeros(3)?, workspace })
    }

    pub(crate) fn batch(&mut self, q: &Queue, state: &mut Buffer<f64>) -> Result<()> {
        Ok(q.batch(|q| Ok((0..self.grid.steps_to_a_batch).try_for_each(|_| self.step(q, state))?))?)
    }

    fn step(&mut self, q: &Queue, state: &mut Buffer<f64>) -> enq::Result<()> {
        let Self { grid: Grid { side, .. }, end, ref mut clock, ref mut workspace } = *self;
        let (cells, [mut fastest, mut time, mut dt]) = (side * side, clock.scalars_mut()?);
        let (h, momenta) = state.split_at_mut(cells)?;
        let (a, b) = momenta.into_split_at(cells)?;
        let mut u = [h, a, b];
        let groups = NdRange::groups(cells.div_ceil(256).min(1056), 256);
        q.nd_launch(groups, fastest_wave(&u[0], &u[1], &u[2], &mut fastest))?;
        q.single_task(choose_step(end, &mut fastest, &mut time, &mut dt))?;

        let mut ks: Vec<Fields> = Vec::with_capacity(4);
        for share in SHARES {
            let (mut k, mut y) = (workspace.take(q)?, None);
            if let Some(last) = ks.last() {
                for (field, y) in y.insert(workspace.take(q)?).iter_mut().enumerate() {
                    q.launch(cells, stage(share, &dt, &u[field], &last[field], y))?;
                }
            }
            let [h, a, b] =
                [0, 1, 2].map(|field| y.as_ref().map_or(u[field].view(), |y| y[field].view()));
            let mut fluxes = workspace.take(q)?;
            let ([xx, xy, yy], [dh, da, db]) = (&mut fluxes, &mut k);
            q.launch(cells, flux(&h, &a, &b, xx, xy, yy))?;
            q.launch([side, side], slope(side as u32, &h, &a, &b, xx, xy, yy, dh, da, db))?;
            [fluxes].into_iter().chain(y).for_each(|fields| workspace.put_back(fields));
            ks.push(k);
        }
        for (field, u) in u.iter_mut().enumerate() {
            q.launch(
                cells,
                advance(&dt, &ks[0][field], &ks[1][field], &ks[2][field], &ks[3][field], u),
            )?;
        }
        ks.into_iter().rev().for_each(|fields| workspace.put_back(fields));
        Ok(())
    }
}

/// A solve up to a time, which the host tests after each batch.
pub(super) struct Solve {
    solver: Solver,
    start: Buffer<f64>,
    state: Buffer<f64>,
}

impl Solve {
    pub(super) fn new(q: &Queue, grid: Grid, end: f64) -> Result<Self> {
        let (solver, start) =
            (Solver::new(q, grid, end, Temporaries::Kept)?, q.upload(&start(grid.side))?);
        Ok(Self { solver, state: q.zeros(start.len())?, start })
    }
}

impl Program for Solve {
    fn reset(&mut self, q: &Queue) -> Result<()> {
        q.copy(&self.start, &mut self.state)?;
        Ok(q.fill(&mut self.solver.clock, 0.0)?)
    }

    fn run(&mut self, q: &Queue) -> Result<u32> {
        let (mut time, mut steps) = (0.0, 0);
        while time < self.solver.end {
            self.solver.batch(q, &mut self.state)?;
            steps += self.solver.grid.steps_to_a_batch;
            time = q.download(&self.solver.clock)?.wait()?[1];
        }
        Ok(steps)
    }

    fn output(&self, q: &Queue) -> Result<Vec<f64>> {
        Ok(q.download(&self.state)?.wait()?)
    }
}
