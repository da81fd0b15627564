//! The preconditioners alone.

use enq_conformance::Target;
use enq_conformance::operators::{Checked, ensure};
use enq_core::prelude::*;
use num_complex::Complex32;

use super::{System, queue, right_side, solve};
use crate::solvers::{
    BlockJacobi, Ic0, Ilu0, Jacobi, NumericalError, Operator, Outcome, Solver, Status,
};
use crate::{Base, SparseMatrix};

/// Each is the exact inverse of a matrix that has nothing for it to drop. A band has no fill.
pub(super) fn exact(target: &Target) -> Checked {
    let (q, b) = (queue(target)?, right_side::<Complex32>(11));
    let check = |name: &str, system: &System, inverse: &dyn Operator<Complex32>| -> Checked {
        let mut x = q.zeros(b.len())?;
        inverse.apply(&q, &q.upload(&b)?.view(), &mut x.view_mut())?;
        let residual = system.residual(&b, &q.download(&x)?.wait()?);
        ensure!(residual < 1e-5, "{name} leaves a residual of {residual:e}");
        Ok(())
    };
    let band = |drift| {
        let mut system = System::grid::<Complex32>([11, 1], drift);
        let far = (2..11).flat_map(|i| [(i, i - 2, 0.5.into()), (i - 2, i, 0.5.into())]);
        system.entries.extend(far);
        system
    };
    check("IC(0)", &band(0.0), &Ic0::new(&q, &band(0.0).upload(&q)?)?)?;
    let (mut system, a) = (band(0.3), band(0.3).upload(&q)?);
    check("ILU(0)", &system, &Ilu0::new(&q, &a)?)?;
    system.entries.retain(|&(i, j, _)| i / 4 == j / 4);
    check("block-Jacobi", &system, &BlockJacobi::new(&q, &a, 4)?)?;
    system.entries.retain(|&(i, j, _)| i == j);
    check("Jacobi", &system, &Jacobi::new(&q, &a)?)
}

pub(super) fn failures(target: &Target) -> Checked {
    let q = queue(target)?;
    let check = |status: &Status, want: Option<NumericalError>| -> Checked {
        let found = status.wait_each()?[0].err();
        ensure!(found == want, "the status is {found:?}, not {want:?}");
        Ok(())
    };
    let exchange = System::from_rows([[0.0, 1.0], [1.0, 0.0]]).upload::<f64>(&q)?;
    let ilu = Ilu0::new(&q, &exchange)?;
    check(ilu.status(), Some(NumericalError::Singular { pivot: 1 }))?;
    let (report, x) = solve(&q, Solver::gmres(2), [&exchange, &ilu], &[1.0, 2.0])?;
    ensure!(report.outcome == Outcome::Breakdown && x == [0.0; 2], "{report}: {x:?}");
    let not_positive = NumericalError::NotPositiveDefinite { minor: 1 };
    check(Ic0::new(&q, &exchange)?.status(), Some(not_positive))?;
    check(BlockJacobi::new(&q, &exchange, 2)?.status(), None)?;
    check(
        BlockJacobi::new(&q, &exchange, 1)?.status(),
        Some(NumericalError::Singular { pivot: 1 }),
    )?;

    let with_nan = |rows| System::from_rows(rows).upload::<f64>(&q);
    check(Ic0::new(&q, &with_nan([[2.0, f64::NAN], [1.0, 2.0]])?)?.status(), None)?;
    let below = Ic0::new(&q, &with_nan([[2.0, 1.0], [f64::NAN, 2.0]])?)?;
    check(below.status(), Some(NumericalError::NotFinite))?;

    // Kershaw's matrix is positive definite, but its last incomplete pivot is −5 without a shift.
    let kershaw = [
        [3.0, -2.0, 0.0, 2.0],
        [-2.0, 3.0, -2.0, 0.0],
        [0.0, -2.0, 3.0, -2.0],
        [2.0, 0.0, -2.0, 3.0],
    ];
    let a = System::from_rows(kershaw).upload::<f64>(&q)?;
    let _ = solve(&q, Solver::cg(), [&a, &Ic0::new(&q, &a)?], &[1.0; 4])?.0.converged()?;

    let lacking = SparseMatrix::from_coo(&q, [2, 2], Base::Zero, &[0, 1], &[0, 0], &[1.0, 1.0])?;
    let message = Ilu0::<f64>::new(&q, &lacking).err().map(|error| error.to_string());
    ensure!(message.as_ref().is_some_and(|text| text.contains("row 1,")), "{message:?}");
    Ok(())
}
