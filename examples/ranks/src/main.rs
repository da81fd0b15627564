//! Conjugate gradients over MPI ranks: `mpiexec -n 4 ranks`.
//!
//! Each rank keeps some rows of a sparse matrix, and an all-reduce puts the ranks' parts of a product
//! together. That is the operator of enq's solver. Every rank then has the same vectors, so all take
//! the same steps and stop together. On a GPU, give each rank its own with `ENQ_DEVICE`.

mod reduce;
mod world;

use anyhow::{Result, ensure};
use enq::prelude::*;
use enq::sparse::solvers::{Identity, Solver, from_fn};
use enq::sparse::{Base, Op, SparseMatrix, spmv};
use reduce::Reducer;
use world::World;

const SIDE: usize = 25;
const ORDER: usize = SIDE * SIDE;

/// The columns and values in a row of the Poisson matrix of a square grid.
fn row(point: usize) -> impl Iterator<Item = (usize, f64)> {
    let (x, y) = (point % SIDE, point / SIDE);
    let around = [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)];
    let inside = around.into_iter().filter(|&(x, y)| x < SIDE && y < SIDE);
    inside.map(|(x, y)| (y * SIDE + x, -1.0)).chain([(point, 4.0)])
}

fn main() -> Result<()> {
    let world = World::join()?;
    let q = Queue::new(&enq::default_device()?)?;
    let reducer = Reducer::new(&world, &q)?;

    let own = ORDER * world.rank / world.size..ORDER * (world.rank + 1) / world.size;
    let (mut starts, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for point in own.clone() {
        entries.extend(row(point));
        starts.push(entries.0.len());
    }
    let (columns, values) = entries;
    let part =
        SparseMatrix::from_csr(&q, [own.len(), ORDER], Base::Zero, &starts, &columns, &values)?;
    let a = from_fn(|q, x, y| {
        q.fill(y, 0.0)?;
        spmv(q, Op::NoTrans, 1.0, &part, x, 0.0, &mut y.slice_mut(own.clone())?)?;
        Ok(reducer.sum(y)?)
    });

    let want = Vec::from_iter((0..ORDER).map(|at| (at as f64).sin()));
    let b = (0..ORDER).map(|point| row(point).map(|(col, value)| value * want[col]).sum());
    let (b, mut x) = (q.upload(&Vec::<f64>::from_iter(b))?, q.zeros(ORDER)?);
    let solver = Solver::cg().tolerance(1e-13).check_every(16);
    let report = solver.solve(&q, &a, &Identity, &b, &mut x)?.converged()?;

    let got = q.download(&x)?.wait()?;
    let is_solved = got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-10);
    ensure!(is_solved, "rank {} has a wrong solution", world.rank);
    let (device, iterations) = (q.device().id(), report.iterations);
    println!(
        "rank {} of {} solved it on {device} in {iterations} iterations",
        world.rank, world.size
    );
    Ok(())
}
