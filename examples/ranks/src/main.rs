//! Conjugate gradients over MPI ranks: `mpiexec -n 4 ranks`.
//!
//! Each rank keeps some columns of the matrix, and an all-reduce adds up the ranks' products. On a
//! GPU, give each rank its own with `ENQ_DEVICE`.

mod reduce;
mod world;

use anyhow::{Result, ensure};
use enq::blas::Op::NoTrans;
use enq::prelude::*;
use reduce::Reducer;
use world::World;

const ORDER: usize = 250;
/// The condition number is under 9, so each iteration halves the error.
const ITERATIONS: usize = 45;

fn element(row: usize, col: usize) -> f64 {
    0.5_f64.powi(row.abs_diff(col) as i32)
}

#[kernel]
fn advance(rr: f64, pap: f64, p: &f64, ap: &f64, x: &mut f64, r: &mut f64) {
    *x += rr / pap * *p;
    *r -= rr / pap * *ap;
}

#[kernel]
fn turn(rr: f64, earlier_rr: f64, r: &f64, p: &mut f64) {
    *p = *r + rr / earlier_rr * *p;
}

fn main() -> Result<()> {
    let world = World::join()?;
    let q = Queue::new(&enq::default_device()?)?;
    let reducer = Reducer::new(&world, &q)?;

    let own = ORDER * world.rank / world.size..ORDER * (world.rank + 1) / world.size;
    let columns = own.clone().flat_map(|col| (0..ORDER).map(move |row| element(row, col)));
    let a = q.upload(&Vec::from_iter(columns))?;
    let want = Vec::from_iter((0..ORDER).map(|at| (at as f64).sin()));
    let b = (0..ORDER).map(|row| (0..ORDER).map(|col| element(row, col) * want[col]).sum());
    let b = Vec::<f64>::from_iter(b);

    let (mut x, mut r, mut p, mut ap) =
        (q.zeros(ORDER)?, q.upload(&b)?, q.upload(&b)?, q.zeros(ORDER)?);
    let (mut rr, mut earlier_rr, mut pap) = (q.zeros(1)?, q.zeros(1)?, q.zeros(1)?);
    blas::dot(&q, &r, &r, &mut rr)?;
    for _ in 0..ITERATIONS {
        blas::gemv(
            &q,
            NoTrans,
            1.0,
            &a.matrix(ORDER, own.len())?,
            &p.slice(own.clone())?,
            0.0,
            &mut ap,
        )?;
        reducer.sum(&mut ap)?;
        blas::dot(&q, &p, &ap, &mut pap)?;
        q.launch(ORDER, advance(&rr, &pap, &p, &ap, &mut x, &mut r))?;
        std::mem::swap(&mut rr, &mut earlier_rr);
        blas::dot(&q, &r, &r, &mut rr)?;
        q.launch(ORDER, turn(&rr, &earlier_rr, &r, &mut p))?;
    }

    // This is the only wait.
    let got = q.download(&x)?.wait()?;
    let is_solved = got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-10);
    ensure!(is_solved, "rank {} has a wrong solution", world.rank);
    println!("rank {} of {} solved it on {}", world.rank, world.size, q.device().id());
    Ok(())
}
