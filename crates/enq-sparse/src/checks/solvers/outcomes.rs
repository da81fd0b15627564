//! Systems that a method cannot solve, and calls that need no solving.

use enq_conformance::Target;
use enq_conformance::operators::{Checked, ensure};
use enq_core::ErrorKind;

use super::{System, methods, queue, right_side, solve};
use crate::solvers::{Identity, Outcome, Solver, from_fn};

pub(super) fn failures(target: &Target) -> Checked {
    let q = queue(target)?;
    let check = |solver: Solver<f64>, system: &System, b: &[f64], want: &[Outcome]| -> Checked {
        let a = system.upload::<f64>(&q)?;
        let (report, x) = solve(&q, solver.check_every(4), [&a, &Identity], b)?;
        let is_sound = x.iter().all(|x| x.is_finite()) && !report.residual.is_nan();
        ensure!(want.contains(&report.outcome) && is_sound, "{report}, not {want:?}: {x:?}");
        Ok(())
    };
    let indefinite = System::from_rows([[1.0, 0.0], [0.0, -2.0]]);
    check(Solver::cg(), &indefinite, &[1.0, 1.0], &[Outcome::NotPositiveDefinite])?;
    // Each image is orthogonal to its vector.
    let turn = System::from_rows([[0.0, 1.0], [-1.0, 0.0]]);
    check(Solver::bicgstab(), &turn, &[1.0, 2.0], &[Outcome::Breakdown])?;
    check(Solver::gmres(1), &turn, &[1.0, 2.0], &[Outcome::Stagnation])?;
    check(Solver::gmres(2), &turn, &[1.0, 2.0], &[Outcome::Converged])?;

    let (grid, b) = (System::grid::<f64>([4, 3], 0.0), right_side::<f64>(12));
    let singular = System::from_rows([[1.0, 1.0], [1.0, 1.0]]);
    let stuck = [Outcome::Stagnation, Outcome::Breakdown, Outcome::NotPositiveDefinite];
    for (name, solver) in methods() {
        check(solver.max_iterations(3), &grid, &b, &[Outcome::NoConvergence])?;
        // The recurrence gets there, but the true residual cannot.
        check(solver.tolerance(1e-19), &grid, &b, &[Outcome::Stagnation])?;
        check(solver, &singular, &[1.0, 0.0], &stuck)?;
        check(solver, &singular, &[1.0, f64::NAN], &[Outcome::NotFinite])?;

        let (a, nan) = (grid.upload::<f64>(&q)?, from_fn(|q, _, y| Ok(q.fill(y, f64::NAN)?)));
        let (report, x) = solve(&q, solver.check_every(2), [&a, &nan], &b)?;
        ensure!(report.outcome == Outcome::Breakdown && x == [0.0; 12], "{name}: {report}, {x:?}");
    }
    Ok(())
}

pub(super) fn arguments(target: &Target) -> Checked {
    let q = queue(target)?;
    let a = System::grid::<f64>([2, 2], 0.0).upload::<f64>(&q)?;
    let (zeros, mut x) = (q.zeros(4)?, q.filled(4, 5.0)?);
    for (name, solver) in methods::<f64>() {
        q.fill(&mut x, 5.0)?;
        let report = solver.solve(&q, &a, &Identity, &zeros, &mut x)?.converged()?;
        let found = q.download(&x)?.wait()?;
        ensure!(report.iterations == 0 && found == [0.0; 4], "{name} of zero gives {found:?}");
        let _ = solve(&q, solver, [&Identity; 2].map(|it| it as _), &[])?.0.converged()?;
    }
    let (short, cg) = (q.zeros(3)?, Solver::cg());
    let corner = System { order: 2, entries: vec![(0, 0, 2.0.into())] }.upload::<f64>(&q)?;
    let (b, mut guess) = (q.upload(&[1.0, 0.0])?, q.upload(&[0.0, f64::NAN])?);
    let report = cg.solve(&q, &corner, &Identity, &b, &mut guess)?;
    ensure!(report.outcome == Outcome::NotFinite, "a NaN at an empty column gives {report}");
    let refusals = [
        ("x", cg.solve(&q, &Identity, &Identity, &short, &mut x)),
        ("a", cg.solve(&q, &a, &Identity, &short, &mut q.zeros(3)?)),
        ("preconditioner", cg.solve(&q, &Identity, &a, &short, &mut q.zeros(3)?)),
        ("tolerance", cg.tolerance(f64::NAN).solve(&q, &a, &Identity, &zeros, &mut x)),
        ("check_every", cg.check_every(0).solve(&q, &a, &Identity, &zeros, &mut x)),
        ("restart", Solver::gmres(0).solve(&q, &a, &Identity, &zeros, &mut x)),
    ];
    for (want, outcome) in refusals {
        let kind = outcome.as_ref().map_err(|error| error.kind());
        let is_named =
            matches!(kind, Err(ErrorKind::InvalidArgument { argument, .. }) if argument == want);
        ensure!(is_named, "a bad `{want}` gives {outcome:?}");
    }
    Ok(())
}
