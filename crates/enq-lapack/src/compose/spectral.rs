//! Eigenvalues and singular values. A wide matrix is decomposed as its transpose or its adjoint.

use enq_core::{AsView, AsViewMut, MatrixMut, Result, ViewMut};

use super::linear::keeping_other_triangle;
use super::packed::{Change, Packed};
use super::range::{Plan, in_range};
use crate::report::{Meaning, Report};
use crate::step::{Modes, Operand, Site, Step};
use crate::{Problem, Scalar, Status, Uplo, Vectors};

pub(crate) fn syevd<T: Scalar>(
    site: Site<'_>,
    vectors: Vectors,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    mut w: ViewMut<'_, T::Real>,
) -> Result<Status> {
    let mut report = Report::new(site, a.shape())?;
    let modes = Modes { vectors: vectors == Vectors::Yes, ..Modes::uplo(uplo) };
    keeping_other_triangle(site, !modes.vectors, uplo, a, |a| {
        site.run::<T, 3>(Step::Syevd, modes, [a.into(), w.view_mut().into(), report.info()])
    })?;
    report.add_nan::<T::Real>(w.view().into())?;
    report.finish(Meaning::NoConvergence)
}

pub(crate) fn sygvd<T: Scalar>(
    site: Site<'_>,
    problem: Problem,
    vectors: Vectors,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    b: MatrixMut<'_, T>,
    mut w: ViewMut<'_, T::Real>,
) -> Result<Status> {
    let (mut report, order) = (Report::new(site, a.shape())?, a.rows());
    let modes = Modes { problem, vectors: vectors == Vectors::Yes, ..Modes::uplo(uplo) };
    keeping_other_triangle(site, !modes.vectors, uplo, a, |a| {
        site.run::<T, 4>(
            Step::Sygvd,
            modes,
            [a.into(), b.into(), w.view_mut().into(), report.info()],
        )
    })?;
    report.add_nan::<T::Real>(w.view().into())?;
    report.finish(Meaning::Generalized { order })
}

pub(crate) fn gesvd<T: Scalar>(
    site: Site<'_>,
    a: MatrixMut<'_, T>,
    s: ViewMut<'_, T::Real>,
    u: Option<MatrixMut<'_, T>>,
    vt: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    if a.rows() < a.cols() {
        super::svd(site, a.into_shared(), s, u, vt)
    } else {
        tall_svd(site, a, s, u, vt)
    }
}

/// `a` is column-major, with no fewer rows than columns. The outputs have either layout.
pub(super) fn tall_svd<T: Scalar>(
    site: Site<'_>,
    a: MatrixMut<'_, T>,
    mut s: ViewMut<'_, T::Real>,
    u: Option<MatrixMut<'_, T>>,
    vt: Option<MatrixMut<'_, T>>,
) -> Result<Status> {
    let mut report = Report::new(site, a.shape())?;
    if a.cols() == 0 {
        u.map_or(Ok(()), |u| site.identity(u))?;
        return report.finish(Meaning::NoConvergence);
    }
    let mut scaling = in_range(site, true, Plan::CONSUMED, a, |a| {
        site.produce(u, |u| {
            site.produce(vt, |vt| {
                let (u, vt) = (u.map(Operand::from), vt.map(Operand::from));
                let (u, vt) = (u.unwrap_or_default(), vt.unwrap_or_default());
                let operands = [a.into(), s.view_mut().into(), u, vt, report.info()];
                site.run::<T, 5>(Step::Gesvd, Modes::NONE, operands)
            })
        })
    })?;
    scaling.undo::<T::Real>(s.view_mut().into())?;
    report.add_nan::<T::Real>(s.view().into())?;
    report.finish(Meaning::NoConvergence)
}

pub(crate) fn sytrd<T: Scalar>(
    site: Site<'_>,
    uplo: Uplo,
    a: MatrixMut<'_, T>,
    mut d: ViewMut<'_, T::Real>,
    mut e: ViewMut<'_, T::Real>,
    tau: ViewMut<'_, T>,
) -> Result<()> {
    let mut scaling = in_range(site, true, Plan::tridiagonal(uplo), a, |a| {
        with_spare(site, e.view_mut(), |e| {
            with_spare(site, tau, |tau| {
                let operands = [a.into(), d.view_mut().into(), e.into(), tau.into()];
                site.run::<T, 4>(Step::Sytrd, Modes::uplo(uplo), operands)
            })
        })
    })?;
    [d.view_mut(), e.view_mut()]
        .into_iter()
        .try_for_each(|reals| scaling.undo::<T::Real>(reals.into()))
}

pub(crate) fn gebrd<T: Scalar>(
    site: Site<'_>,
    a: MatrixMut<'_, T>,
    d: ViewMut<'_, T::Real>,
    e: ViewMut<'_, T::Real>,
    tauq: ViewMut<'_, T>,
    taup: ViewMut<'_, T>,
) -> Result<()> {
    let is_wide = a.rows() < a.cols();
    let (left, mut right) = if is_wide { (taup, tauq) } else { (tauq, taup) };
    // The last of them belongs to no reflector.
    site.q.fill(&mut right, T::ZERO)?;
    let reduce = |a: MatrixMut<'_, T>| {
        with_spare(site, e, |e| {
            let operands = [a.into(), d.into(), e.into(), left.into(), right.into()];
            site.run::<T, 5>(Step::Gebrd, Modes::NONE, operands)
        })
    };
    if is_wide { site.on_copy(a.into_transposed(), Change::CONJUGATE, reduce) } else { reduce(a) }
}

/// Has `enqueue` write `to` in a view with one more element, which a vendor may write too.
fn with_spare<T: Scalar>(
    site: Site<'_>,
    mut to: ViewMut<'_, T>,
    enqueue: impl FnOnce(ViewMut<'_, T>) -> Result<()>,
) -> Result<()> {
    let mut longer = Packed::zeros(site, to.len() + 1)?;
    enqueue(longer.view_mut())?;
    site.q.copy(&longer.view().into_slice(..to.len())?, &mut to)
}
