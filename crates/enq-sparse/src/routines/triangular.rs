//! Solving a sparse triangular system.

use enq_core::{AsVector, AsVectorMut, Element, Queue, Result, ScalarArg};
use enq_kit::Route;

use super::{Rules, output, route_with_cusparse, size_of_op};
use crate::analysis::Selection;
use crate::field::{Field, Routine};
use crate::problem::{Operand, Solve};
use crate::{AsSparse, Kind, Op, Scalar, Structure};

/// Enqueues solving `op(A)·y = alpha·x` for `y`, where `A` is a [triangular](Kind::Triangular) view.
///
/// As in `trsv`, a stored 0 on the diagonal gives infinities or NaNs.
///
/// # Errors
/// Also if `A` is another kind of view, or if it needs an entry on the diagonal that the structure lacks.
pub fn spsv<'a, T: Scalar>(
    q: &Queue,
    op: Op,
    alpha: impl Into<ScalarArg<'a, T>>,
    a: &impl AsSparse<T>,
    x: &impl AsVector<T>,
    y: &mut impl AsVectorMut<T>,
) -> Result<()> {
    let (name, alpha) = ("sparse::spsv", alpha.into());
    let (a, x, y) = (a.as_sparse(), x.vector(), y.vector_mut());
    let (rules, [rows, cols]) = (Rules::new(name, q, &a)?, size_of_op(op, &a));
    if !matches!(a.kind, Kind::Triangular(..)) {
        return Err(rules.0.invalid("a", "it is not a triangular view. Pass `&a.triangular(..)`"));
    }
    rules.scalar("alpha", &alpha)?;
    rules.vector("x", &x, rows)?;
    rules.vector("y", &y, cols)?;
    let ((selection, reading), structure) = (Selection::of(a.kind, op), a.structure);
    let a = Operand { indices: structure.sweep_of(name, selection)?, values: a.values, reading };
    let outputs = output(q, T::ZERO.into(), &y);
    outputs.finish(Spsv::run(q, (Solve { name, alpha, a, x, y }, structure, selection)))
}

struct Spsv;

impl Routine for Spsv {
    type Arguments<'a, T: Element> = (Solve<'a, T>, &'a Structure, Selection);

    fn enqueue<T: Field>(q: &Queue, arguments: Self::Arguments<'_, T>) -> Result<()> {
        let (solve, structure, selection) = arguments;
        match route_with_cusparse(solve.name, q)? {
            _ if solve.y.is_empty() => Ok(()),
            #[cfg(feature = "cpu")]
            Route::Host => crate::cpu::solve(q, solve),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::spsv(q, solve),
            #[cfg(feature = "cuda")]
            Route::Vendor(_) => {
                let rows = structure.rows_of(solve.name, selection)?;
                crate::vendor::spsv(q, solve, rows, selection.is_lower())
            }
            other => Err(other.not_built(solve.name, q.device())),
        }
    }
}
