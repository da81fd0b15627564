//! The rules of each routine's arguments, and the form in which backends get them.
//!
//! Each function returns `None` if there is nothing to compute, so no backend sees an empty matrix.

use enq_blas::internal::{Checked, Rules};
use enq_core::{
    AsView, Device, Error, Layout, Matrix, MatrixMut, MatrixShape, Queue, Result, Value, View,
    ViewMut,
};

use crate::{Op, Pivots, Scalar, Side, Uplo};

pub(crate) type Getrf<'a, T> = MatrixMut<'a, T>;
pub(crate) type Getrs<'a, T> = (Value<Op>, Matrix<'a, T>, View<'a, i32>, MatrixMut<'a, T>);
pub(crate) type Laswp<'a, T> = (View<'a, i32>, MatrixMut<'a, T>);
pub(crate) type Potrf<'a, T> = (Value<Uplo>, MatrixMut<'a, T>);
pub(crate) type Potrs<'a, T> = (Value<Uplo>, Matrix<'a, T>, MatrixMut<'a, T>);
pub(crate) type Geqrf<'a, T> = (MatrixMut<'a, T>, ViewMut<'a, T>);
pub(crate) type Ormqr<'a, T> =
    (Value<Side>, Value<Op>, Matrix<'a, T>, View<'a, T>, MatrixMut<'a, T>);

/// The most rows or columns: pivots and statuses are 32-bit integers.
pub(crate) const MAX_ORDER: usize = i32::MAX as usize;

pub(crate) fn getrf<'a, T: Scalar>(
    q: &Queue,
    a: MatrixMut<'a, T>,
) -> Result<Option<Checked<Getrf<'a, T>>>> {
    let rules = Rules("lapack::getrf");
    let (rows, cols) = sizes(rules, "a", a.shape())?;
    on_device_of(q, rules, a.device())?;
    Ok(rules.unless(rows == 0 || cols == 0, a))
}

pub(crate) fn getrs<'a, T: Scalar>(
    op: Op,
    lu: Matrix<'a, T>,
    pivots: &'a Pivots,
    b: MatrixMut<'a, T>,
) -> Result<Option<Checked<Getrs<'a, T>>>> {
    let rules = Rules("lapack::getrs");
    let (order, empty) = system(rules, "lu", lu.shape(), b.shape())?;
    rules.agree("pivots", (pivots.len(), "exchanges"), (order, "the order of `lu`"))?;
    rules.agree("pivots", (pivots.rows(), "rows to choose from"), (order, "the order of `lu`"))?;
    Ok(rules.unless(empty, (Value(op), lu, pivots.view(), b)))
}

pub(crate) fn laswp<'a, T: Scalar>(
    pivots: &'a Pivots,
    a: MatrixMut<'a, T>,
) -> Result<Option<Checked<Laswp<'a, T>>>> {
    let rules = Rules("lapack::laswp");
    let (rows, cols) = sizes(rules, "a", a.shape())?;
    rules.agree("a", (rows, "rows"), (pivots.rows(), "the rows that `pivots` are for"))?;
    Ok(rules.unless(pivots.is_empty() || cols == 0, (pivots.view(), a)))
}

pub(crate) fn potrf<'a, T: Scalar>(
    q: &Queue,
    uplo: Uplo,
    a: MatrixMut<'a, T>,
) -> Result<Option<Checked<Potrf<'a, T>>>> {
    let rules = Rules("lapack::potrf");
    sizes(rules, "a", a.shape())?;
    let order = rules.square("a", a.shape())?;
    on_device_of(q, rules, a.device())?;
    Ok(rules.unless(order == 0, (Value(uplo), a)))
}

pub(crate) fn potrs<'a, T: Scalar>(
    uplo: Uplo,
    factor: Matrix<'a, T>,
    b: MatrixMut<'a, T>,
) -> Result<Option<Checked<Potrs<'a, T>>>> {
    let rules = Rules("lapack::potrs");
    let (_, empty) = system(rules, "factor", factor.shape(), b.shape())?;
    Ok(rules.unless(empty, (Value(uplo), factor, b)))
}

pub(crate) fn geqrf<'a, T: Scalar>(
    a: MatrixMut<'a, T>,
    tau: ViewMut<'a, T>,
) -> Result<Option<Checked<Geqrf<'a, T>>>> {
    let rules = Rules("lapack::geqrf");
    let (rows, cols) = sizes(rules, "a", a.shape())?;
    rules.agree("tau", (tau.len(), "elements"), (rows.min(cols), "the diagonal of `a`"))?;
    Ok(rules.unless(tau.is_empty(), (a, tau)))
}

pub(crate) fn ormqr<'a, T: Scalar>(
    side: Side,
    op: Op,
    qr: Matrix<'a, T>,
    tau: View<'a, T>,
    c: MatrixMut<'a, T>,
) -> Result<Option<Checked<Ormqr<'a, T>>>> {
    let rules = Rules(if T::IS_COMPLEX { "lapack::unmqr" } else { "lapack::ormqr" });
    if T::IS_COMPLEX && op == Op::Trans {
        let problem = "it is Trans, and for a complex type must be NoTrans or ConjTrans";
        return Err(rules.broken("op", problem));
    }
    let (order, columns) = sizes(rules, "qr", qr.shape())?;
    let (rows, cols) = sizes(rules, "c", c.shape())?;
    let (count, most) = (tau.len(), order.min(columns));
    if count > most {
        let problem = format!("it has {count} elements, and may have {most}, the diagonal of `qr`");
        return Err(rules.broken("tau", problem));
    }
    let touching = if side == Side::Left { (rows, "rows") } else { (cols, "columns") };
    rules.agree("c", touching, (order, "the rows of `qr`"))?;
    Ok(rules.unless(count == 0 || rows == 0 || cols == 0, (Value(side), Value(op), qr, tau, c)))
}

/// The order of a factored matrix, and whether the right-hand sides `b` are empty.
fn system(rules: Rules, name: &str, a: MatrixShape, b: MatrixShape) -> Result<(usize, bool)> {
    sizes(rules, name, a)?;
    let order = rules.square(name, a)?;
    let (rows, cols) = sizes(rules, "b", b)?;
    rules.agree("b", (rows, "rows"), (order, "the order of the factored matrix"))?;
    Ok((order, rows == 0 || cols == 0))
}

/// The rows and columns of a matrix that LAPACK can take.
fn sizes(rules: Rules, name: &str, shape: MatrixShape) -> Result<(usize, usize)> {
    let (rows, cols) = rules.single(name, shape)?;
    if shape.layout() != Layout::ColMajor {
        return Err(rules.broken(name, "it is row-major, and must be column-major"));
    }
    if rows.max(cols) > MAX_ORDER {
        let problem = format!("it is {rows} × {cols}, and neither may pass {MAX_ORDER}");
        return Err(rules.broken(name, problem));
    }
    Ok((rows, cols))
}

/// Submitting checks this too, but only after the routine's outputs have been enqueued.
pub(crate) fn on_device_of(q: &Queue, rules: Rules, device: &Device) -> Result<()> {
    if q.device() == device {
        return Ok(());
    }
    Err(Error::wrong_device(q.device().id(), device.id()).in_command(rules.0))
}
