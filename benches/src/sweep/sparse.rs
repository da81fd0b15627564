//! enq's side of the sparse routines.

use anyhow::Result;
use enq::ViewMut;
use enq::blas::{Complex32, Complex64};
use enq::sparse::solvers::{Identity, Solver};
use enq::sparse::{self, Base, Diag, Kind, Scalar, SparseView, Structure};

use super::arguments::{Arguments, Outcome};
use super::plain::Plain;
use super::routines::Entry;

/// The solvers reduce the residual by this factor, as in `sweep/csr.py`.
const TOLERANCE: f64 = 1e-5;

pub(super) fn entry(name: &str, element: &str) -> Option<Entry> {
    match (name.strip_prefix("sparse/")?, element) {
        ("solve", "f32") => Some(solve::<f32>),
        ("solve", "f64") => Some(solve::<f64>),
        (name, "f32") => routine::<f32>(name),
        (name, "f64") => routine::<f64>(name),
        (name, "c32") => routine::<Complex32>(name),
        (name, "c64") => routine::<Complex64>(name),
        _ => None,
    }
}

/// What a [`SparseView`] borrows.
struct Parts<'a, T: Scalar>(Structure, ViewMut<'a, T>, Kind);

impl<'a, T: Scalar> Parts<'a, T> {
    /// The structure is built once for a case, as a program would, so its analysis is not timed.
    fn new(a: &mut Arguments<'a>) -> Result<Self> {
        let (kind, uplo, _pattern) = (a.plain::<String>()?, a.plain()?, a.plain::<String>()?);
        let kind = match kind.as_str() {
            "Symmetric" => Kind::Symmetric(uplo),
            "Hermitian" => Kind::Hermitian(uplo),
            "Triangular" => Kind::Triangular(uplo, Diag::NonUnit),
            _ => Kind::General,
        };
        let (q, starts, columns) = (a.q, a.view::<i32>()?, a.view::<i32>()?);
        let structure = a.kept(|| {
            let (starts, columns) = (q.download(&starts)?.wait()?, q.download(&columns)?.wait()?);
            let n = starts.len() - 1;
            Ok(Structure::from_csr(q, [n, n], Base::Zero, &starts, &columns[..starts[n] as usize])?)
        })?;
        let values = a.view()?.into_slice(..structure.entries())?;
        Ok(Self(structure, values, kind))
    }

    fn view(&self) -> Result<SparseView<'_, T>> {
        Ok(self.0.with_values(&self.1)?.with_kind(self.2))
    }
}

fn routine<T: Scalar + Plain>(name: &str) -> Option<Entry> {
    Some(match name {
        "spmv" => |a| {
            let (op, alpha, matrix) = (a.plain()?, a.plain::<T>()?, Parts::<T>::new(a)?);
            let (matrix, x, beta) = (matrix.view()?, a.vector()?, a.plain::<T>()?);
            sparse::spmv(a.q, op, alpha, &matrix, &x, beta, &mut a.vector()?)?.finish(a)
        },
        "spmm" => |a| {
            let (op_a, op_b, alpha) = (a.plain()?, a.plain()?, a.plain::<T>()?);
            let (matrix, b, beta) = (Parts::<T>::new(a)?, a.matrix()?, a.plain::<T>()?);
            sparse::spmm(a.q, op_a, op_b, alpha, &matrix.view()?, &b, beta, &mut a.matrix_mut()?)?
                .finish(a)
        },
        "spsv" => |a| {
            let (op, alpha, matrix) = (a.plain()?, a.plain::<T>()?, Parts::<T>::new(a)?);
            sparse::spsv(a.q, op, alpha, &matrix.view()?, &a.vector()?, &mut a.vector()?)?.finish(a)
        },
        "diagonal" => {
            |a| sparse::diagonal(a.q, &Parts::<T>::new(a)?.view()?, &mut a.vector()?)?.finish(a)
        }
        "to_dense" => {
            |a| sparse::to_dense(a.q, &Parts::<T>::new(a)?.view()?, &mut a.matrix_mut()?)?.finish(a)
        }
        _ => return None,
    })
}

fn solve<T: Scalar>(a: &mut Arguments) -> Result<()> {
    let solver = match a.plain::<String>()?.as_str() {
        "cg" => Solver::cg(),
        "bicgstab" => Solver::bicgstab(),
        _ => Solver::gmres(20),
    };
    let (solver, matrix) = (solver.tolerance(TOLERANCE), Parts::<T>::new(a)?);
    // The peer checks the residual.
    _ = solver.solve(a.q, &matrix.view()?, &Identity, &a.view()?, &mut a.view()?)?;
    a.stop()
}
