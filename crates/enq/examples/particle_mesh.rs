//! Particles that attract each other in a periodic square, by the particle-mesh method.
//!
//! Each step counts the particles in each cell, solves Poisson's equation for their potential with a
//! pair of FFTs, and moves them down its slope. It needs the features `fft`, `random` and `algorithms`.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use enq::fft::{Fft, Tensor, TensorLayout, TensorMut};
use enq::prelude::*;
use enq::random::Generator;

/// The cells along each side. A cell has the width 1.
const SIDE: usize = 16;
const CELLS: usize = SIDE * SIDE;
/// The frequencies that a real transform keeps of each row.
const HALF: usize = SIDE / 2 + 1;
const PARTICLES: usize = 4096;
/// The mean density is 1.
const MASS: f64 = CELLS as f64 / PARTICLES as f64;
const STEPS: usize = 20;
const DT: f64 = 0.2;

type Point = Vec2<f64>;

#[kernel]
fn locate(position: &Point, cell: &mut u32) {
    *cell = (position[1] as usize % SIDE * SIDE + position[0] as usize % SIDE) as u32;
}

#[kernel]
fn weigh(count: &u32, density: &mut f64) {
    *density = MASS * *count as f64;
}

/// Divides each frequency by its eigenvalue of the five-point Laplacian, and drops the mean.
#[kernel]
fn solve(item: Item, mode: &mut Complex<f64>) {
    let x = (PI * item.global_id(0) as f64 / SIDE as f64).sin();
    let y = (PI * item.global_id(1) as f64 / SIDE as f64).sin();
    *mode *= if item.global_index() == 0 { 0.0 } else { -0.25 / (x * x + y * y) };
}

#[kernel]
fn push(potential: &[f64], cell: &u32, velocity: &mut Point, position: &mut Point) {
    let (x, y) = (*cell as usize % SIDE, *cell as usize / SIDE);
    let at = |right: usize, up: usize| potential[(y + up) % SIDE * SIDE + (x + right) % SIDE];
    *velocity += 0.5 * DT * Vec2::new(at(SIDE - 1, 0) - at(1, 0), at(0, SIDE - 1) - at(0, 1));
    *position = (*position + DT * *velocity).rem_euclid(SIDE as f64);
}

#[device_fn]
fn kinetic_energy(velocity: Point) -> f64 {
    0.5 * MASS * velocity.length_squared()
}

/// Enqueues one step, and leaves in `counts` the particles that each cell had before it.
fn step(
    q: &Queue,
    positions: &mut Buffer<Point>,
    velocities: &mut Buffer<Point>,
    counts: &mut Buffer<u32>,
) -> enq::Result<()> {
    let (mut cells, mut field) = (q.zeros(PARTICLES)?, q.zeros(CELLS)?);
    q.launch(PARTICLES, locate(&*positions, &mut cells))?;
    algorithms::bincount(q, &cells, counts)?;
    q.launch(CELLS, weigh(&*counts, &mut field))?;

    let (fft, mut modes) = (Fft::last(2), q.zeros(SIDE * HALF)?);
    let mesh = TensorLayout::row_major(&[SIDE, SIDE])?;
    let half = TensorLayout::row_major(&[SIDE, HALF])?;
    fft.forward_real(q, &Tensor::new(&field, &mesh)?, &mut TensorMut::new(&mut modes, &half)?)?;
    q.launch([HALF, SIDE], solve(&mut modes))?;
    fft.inverse_real(q, &Tensor::new(&modes, &half)?, &mut TensorMut::new(&mut field, &mesh)?)?;

    q.launch(PARTICLES, push(&field, &cells, velocities, positions))
}

/// The same step in plain loops. It finds the potential by over-relaxation, with no transform.
fn reference_step(positions: &mut [Point], velocities: &mut [Point]) {
    let wrap = |coordinate: isize| coordinate.rem_euclid(SIDE as isize) as usize;
    let near = |cell: usize, right: isize, up: isize| {
        wrap((cell / SIDE) as isize + up) * SIDE + wrap((cell % SIDE) as isize + right)
    };
    let cell_of = |position: &Point| near(0, position[0] as isize, position[1] as isize);
    let (mut source, mut potential) = ([-1.0; CELLS], [0.0; CELLS]);
    positions.iter().for_each(|position| source[cell_of(position)] += MASS);
    for cell in (0..150).flat_map(|_| 0..CELLS) {
        let around = [(1, 0), (-1, 0), (0, 1), (0, -1)].map(|(x, y)| potential[near(cell, x, y)]);
        let balanced = (around.iter().sum::<f64>() - source[cell]) / 4.0;
        potential[cell] += 1.6 * (balanced - potential[cell]);
    }
    for (position, velocity) in positions.iter_mut().zip(velocities) {
        let cell = cell_of(position);
        for (axis, (x, y)) in [(1, 0), (0, 1)].into_iter().enumerate() {
            velocity[axis] -=
                DT * (potential[near(cell, x, y)] - potential[near(cell, -x, -y)]) / 2.0;
            position[axis] = (position[axis] + DT * velocity[axis]).rem_euclid(SIDE as f64);
        }
    }
}

fn main() -> Result<()> {
    let (q, mut rng) = (Queue::new(&enq::default_device()?)?, Generator::new(2024));
    let (mut positions, mut velocities) =
        (q.zeros::<Point>(PARTICLES)?, q.zeros::<Point>(PARTICLES)?);
    random::uniform(&q, &mut rng, 0.0, SIDE as f64, &mut positions.cast_mut()?)?;
    random::normal(&q, &mut rng, 0.0_f64, 0.1, &mut velocities.cast_mut()?)?;
    let mut expected = (q.download(&positions)?.wait()?, q.download(&velocities)?.wait()?);

    let (mut counts, mut fullest, mut energy) = (q.zeros(CELLS)?, q.zeros(1)?, q.zeros(1)?);
    for _ in 0..STEPS {
        q.batch(|q| Ok(step(q, &mut positions, &mut velocities, &mut counts)?))?;
        reference_step(&mut expected.0, &mut expected.1);
    }
    algorithms::max(&q, &counts, &mut fullest)?;
    algorithms::map_reduce::<Sum, _, _>(&q, kinetic_energy::function(), &velocities, &mut energy)?;

    for (found, want) in q.download(&positions)?.wait()?.into_iter().zip(expected.0) {
        ensure!((found - want).length() < 1e-8, "a particle is at {found:?}, not {want:?}");
    }
    let (fullest, energy) = (q.download(&fullest)?.wait()?[0], q.download(&energy)?.wait()?[0]);
    let want: f64 = expected.1.iter().map(|v| MASS * (v[0] * v[0] + v[1] * v[1]) / 2.0).sum();
    ensure!((energy - want).abs() < 1e-8 * want, "the kinetic energy is {energy}, not {want}");
    println!("{STEPS} steps on {} agree with plain loops", q.device());
    println!("the fullest cell has {fullest} particles, where the mean is {}", PARTICLES / CELLS);
    println!("{}", q.batch_report());
    Ok(())
}

#[test]
fn the_particles_move_as_in_plain_loops() -> Result<()> {
    main()
}
