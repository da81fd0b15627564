//! Copying a sparse matrix's values into other arrangements.

use enq_core::{
    AsMatrixMut, AsVectorMut, AsView, AsViewMut, Element, MatrixMut, Queue, Result, View, ViewMut,
};
use enq_kit::Route;
use enq_kit::rules::{Checker, Form};

use super::products::operand;
use super::{OWN, Rules, output, size_of_op};
use crate::analysis::{Part, Selected, Selection};
use crate::field::{Field, Routine};
use crate::problem::{Gather, Operand};
use crate::{AsSparse, Diag, Kind, Op, Scalar, SparseMatrix, Structure};

/// Enqueues copying the diagonal of `A` into `d`, which has an element for each row or for each column,
/// whichever are fewer. Where there is no entry, it gets 0.
pub fn diagonal<T: Scalar>(
    q: &Queue,
    a: &impl AsSparse<T>,
    d: &mut impl AsVectorMut<T>,
) -> Result<()> {
    let (name, a, out) = ("sparse::diagonal", a.as_sparse(), d.vector_mut());
    let wanted = (a.rows().min(a.cols()), "the diagonal of `a`");
    Rules::new(name, q, &a)?.vector("d", &out, wanted)?;
    if let Kind::Triangular(_, Diag::Unit) = a.kind {
        return enq_blas::copy(q, &q.filled(out.len(), T::ONE)?, &mut { out });
    }
    let (table, (_, reading)) =
        (a.structure.diagonal_table(name)?, Selection::of(a.kind, Op::NoTrans));
    let (starts, places) = (table.part(Part::Starts), table.part(Part::Places));
    gather(q, Gather { name, starts, places, values: a.values, reading, out })
}

/// Enqueues writing `op(A)` out as a general matrix, which has a structure and values of its own.
///
/// This transposes a matrix, cuts out a triangle, or fills in the other half of a symmetric one.
pub fn to_general<T: Scalar>(q: &Queue, op: Op, a: &impl AsSparse<T>) -> Result<SparseMatrix<T>> {
    let (name, a) = ("sparse::to_general", a.as_sparse());
    Rules::new(name, q, &a)?;
    let (selection, reading) = Selection::of(a.kind, op);
    if selection == Selection::STORED {
        let mut values = q.zeros(a.values.len())?;
        q.copy(&a.values, &mut values)?;
        let structure = match a.structure.sources() {
            None => a.structure.clone(),
            Some(_) => {
                Structure::from_sorted(q.device(), a.cols(), a.structure.lists().try_clone()?)?
            }
        };
        return SparseMatrix::new(structure, values);
    }
    let Selected { rows, places } = selection.select(name, a.structure)?;
    let structure = Structure::from_sorted(q.device(), size_of_op(op, &a)[1].0, rows)?;
    let (mut values, places) = (q.zeros(places.len())?, q.upload(&places)?);
    let (starts, places, out) = (places.slice(..0)?, places.view(), values.vector_mut());
    gather(q, Gather { name, starts, places, values: a.values, reading, out })?;
    SparseMatrix::new(structure, values)
}

/// Enqueues writing `A` into the dense matrix `dense`, zeros included.
pub fn to_dense<T: Scalar>(
    q: &Queue,
    a: &impl AsSparse<T>,
    dense: &mut impl AsMatrixMut<T>,
) -> Result<()> {
    let (name, a, dense) = ("sparse::to_dense", a.as_sparse(), dense.as_matrix_mut());
    let (mut rules, [rows, cols]) = (Rules::new(name, q, &a)?, size_of_op(Op::NoTrans, &a));
    rules.0.count("dense", dense.shape().batch_count())?;
    rules.0.agree("dense", (dense.rows(), "rows"), rows)?;
    rules.0.agree("dense", (dense.cols(), "columns"), cols)?;
    rules.0.memory("dense", &dense)?;
    let (a, outputs) = (operand(name, Op::NoTrans, a)?, output(q, T::ZERO.into(), &dense));
    outputs.finish(ToDense::run(q, (name, a, dense)))
}

/// Enqueues turning values in the order that the constructor of `structure` got into values in its own.
pub(crate) fn assemble<T: Scalar>(
    q: &Queue,
    structure: &Structure,
    values: View<T>,
    mut out: ViewMut<T>,
) -> Result<()> {
    let (name, sources) = ("sparse::set_values", structure.sources());
    let check = Checker::new(name, q.device(), Form::Single);
    let given = sources.map_or(structure.entries(), |sources| sources.items.len());
    check.same_device(structure.device())?;
    check.agree(
        "values",
        (values.len(), "elements"),
        (given, "the entries that it was made from"),
    )?;
    check.memory("values", &values)?;
    let Some(sources) = sources else { return q.copy(&values, &mut out.view_mut()) };
    let table = structure.sources_table(name, sources)?;
    let (starts, places) = (table.part(Part::Starts), table.part(Part::Places));
    gather(q, Gather { name, starts, places, values, reading: 0, out: out.vector_mut() })
}

fn gather<T: Scalar>(q: &Queue, gather: Gather<T>) -> Result<()> {
    output(q, T::ZERO.into(), &gather.out).finish(Gathering::run(q, gather))
}

struct Gathering;

impl Routine for Gathering {
    type Arguments<'a, T: Element> = Gather<'a, T>;

    fn enqueue<T: Field>(q: &Queue, gather: Gather<T>) -> Result<()> {
        match OWN.route(gather.name, q)? {
            #[cfg(feature = "cpu")]
            Route::Host => crate::cpu::gather(q, gather),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::gather(q, gather),
            other => Err(other.not_built(gather.name, q.device())),
        }
    }
}

struct ToDense;

impl Routine for ToDense {
    type Arguments<'a, T: Element> = (&'static str, Operand<'a, T>, MatrixMut<'a, T>);

    fn enqueue<T: Field>(q: &Queue, (name, a, dense): Self::Arguments<'_, T>) -> Result<()> {
        match OWN.route(name, q)? {
            #[cfg(feature = "cpu")]
            Route::Host => crate::cpu::to_dense(q, name, a, dense),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::to_dense(q, a, dense),
            other => Err(other.not_built(name, q.device())),
        }
    }
}
