//! Systems that have a solution.

use enq_blas::checks::dense::Number;
use enq_conformance::operators::{Checked, ensure};
use enq_conformance::{Target, skip};
use enq_core::prelude::*;

use super::{System, methods, queue, right_side, solve};
use crate::solvers::{
    BlockJacobi, Ic0, Identity, Ilu0, Jacobi, Operator, Outcome, Solver, from_fn,
};
use crate::{Op, Uplo, spmv};

pub(super) fn each_pair<T: Number>(target: &Target) -> Checked {
    let (q, tolerance) = (queue(target)?, 1000.0 * T::EPSILON);
    for (name, solver) in methods::<T>() {
        let system = System::grid::<T>([7, 5], if name == "cg" { 0.0 } else { 0.4 });
        let (a, b) = (system.upload::<T>(&q)?, right_side::<T>(system.order));
        let incomplete: Box<dyn Operator<T>> = match name {
            "cg" => Box::new(Ic0::new(&q, &a.hermitian(Uplo::Upper))?),
            _ => Box::new(Ilu0::new(&q, &a)?),
        };
        let (jacobi, blocks) = (Jacobi::new(&q, &a)?, BlockJacobi::new(&q, &a, 8)?);
        let mut counts = Vec::new();
        for preconditioner in [&Identity as &dyn Operator<T>, &jacobi, &blocks, &*incomplete] {
            let solver = solver.tolerance(tolerance).check_every(8);
            let (report, x) = solve(&q, solver, [&a, preconditioner], &b)?;
            let found = system.residual(&b, &x);
            let is_true = (found - report.residual).abs() < 20.0 * T::EPSILON;
            ensure!(
                report.outcome == Outcome::Converged && report.residual <= tolerance && is_true,
                "{name} with preconditioner {}: {report}, and it is {found:e} on the host",
                counts.len()
            );
            counts.push(report.iterations);
        }
        ensure!(counts[3] < counts[2] && counts[2] < counts[0], "{name} took {counts:?}");
    }
    Ok(())
}

pub(super) fn any_operator_at_any_scale(target: &Target) -> Checked {
    let q = queue(target)?;
    for (of_a, of_b) in [(1e-170, 1e-170), (1e170, 1.0)] {
        let mut system = System::grid::<f64>([3, 3], 0.0);
        system.entries.iter_mut().for_each(|entry| entry.2 *= of_a);
        let b = Vec::from_iter(right_side::<f64>(9).into_iter().map(|b| of_b * b));
        let mut elements = [0.0; 81];
        system.entries.iter().for_each(|&(i, j, value)| elements[9 * j + i] = value.re);
        let (elements, sparse) = (q.upload(&elements)?, system.upload::<f64>(&q)?);
        let own = from_fn(|q, x, y| Ok(spmv(q, Op::NoTrans, 1.0, &sparse, x, 0.0, y)?));
        let a: &dyn Operator<f64> = if of_a < 1.0 { &elements.matrix(9, 9)? } else { &own };
        for (name, solver) in methods() {
            let (report, x) = solve(&q, solver.check_every(4), [a, &Identity], &b)?;
            let is_solved = system.residual(&b, &x) < 2e-10 && report.iterations < 25;
            ensure!(is_solved && report.converged().is_ok(), "{name} at {of_a:e}: {report}");
        }
    }
    Ok(())
}

/// The host's CG is Hestenes and Stiefel's, and its count is the first at which it meets the tolerance.
pub(super) fn textbook_iterations(target: &Target) -> Checked {
    let (q, system) = (queue(target)?, System::grid::<f64>([12, 9], 0.0));
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    let (a, b) = (system.upload::<f64>(&q)?, right_side::<f64>(system.order));
    let (mut r, mut p, mut count) = (b.clone(), b.clone(), 0);
    while dot(&r, &r) > 1e-20 * dot(&b, &b) {
        let (s, before) = (Vec::from_iter(system.times(&p).iter().map(|y| y.re)), dot(&r, &r));
        let alpha = before / dot(&p, &s);
        r.iter_mut().zip(s).for_each(|(r, s)| *r -= alpha * s);
        let beta = dot(&r, &r) / before;
        p.iter_mut().zip(&r).for_each(|(p, r)| *p = r + beta * *p);
        count += 1;
    }
    let copy = from_fn(|q, x, y| Ok(q.copy(x, y)?));
    for preconditioner in [&Identity as &dyn Operator<f64>, &copy] {
        let (report, _) = solve(&q, Solver::cg(), [&a, preconditioner], &b)?;
        ensure!(report.iterations == count, "{report}, and the textbook takes {count}");
    }
    Ok(())
}

/// The flag freezes `x` and the count, so it does not matter when the host looks.
pub(super) fn same_bits(target: &Target) -> Checked {
    let (q, system) = (queue(target)?, System::grid::<f64>([5, 4], 0.0));
    let (a, b) = (system.upload::<f64>(&q)?, right_side::<f64>(system.order));
    let jacobi = Jacobi::new(&q, &a)?;
    for (name, solver) in methods() {
        let solver = solver.tolerance(1e-4);
        let first = solve(&q, solver.check_every(1), [&a, &jacobi], &b)?;
        for (path, q) in target.queue_on_each_path()? {
            let again = solve(&q, solver.check_every(13), [&a, &jacobi], &b)?;
            ensure!(again == first, "{name} differs on the path {path}");
        }
        let (b, mut x) = (q.upload(&b)?, q.zeros(b.len())?);
        let report = block_on(solver.solve_async(&q, &a, &jacobi, &b, &mut x))?;
        ensure!((report, q.download(&x)?.wait()?) == first, "{name} differs as a future");
        let warm = solver.solve(&q, &a, &jacobi, &b, &mut x)?;
        ensure!(
            warm.iterations == 0 && warm.residual == report.residual,
            "from its solution, {warm}"
        );
    }
    Ok(())
}

/// The bound shows that executors may move the future between threads.
fn block_on<R>(future: impl Future<Output = R> + Send) -> R {
    pollster::block_on(future)
}

pub(super) fn two_kernels(target: &Target) -> Checked {
    if !target.device().info().graphs {
        return Err(skip("the device has no graphs"));
    }
    let system = System::grid::<f64>([30, 20], 0.0);
    for is_weighted in [false, true] {
        let q =
            Queue::with_options(target.device(), target.options().path(enq_core::Path::Native))?;
        let (a, b) = (system.upload::<f64>(&q)?, right_side::<f64>(system.order));
        let jacobi = Jacobi::new(&q, &a)?;
        let preconditioner: &dyn Operator<f64> = if is_weighted { &jacobi } else { &Identity };
        let run = || solve(&q, Solver::cg().check_every(2), [&a, preconditioner], &b);
        let first = run()?;
        q.wait_for_compilation()?;
        ensure!(run()? == first, "the fused kernels give other bits");
        let steps = q.batch_report().steps;
        let has = |step: &[String], name| step.iter().any(|command| command.contains(name));
        let is_product = |step: &[String]| has(step, "spmv") && has(step, "cg_predict");
        let is_update = |step: &[String]| has(step, "cg_residual") && has(step, "cg_turn");
        let kinds = [&is_product as &dyn Fn(&[String]) -> bool, &is_update];
        let is_fused = kinds.iter().all(|is| steps.iter().any(|step| is(&step.commands)));
        ensure!(is_fused, "{}", q.batch_report());
    }
    Ok(())
}
