//! What a solver multiplies by.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use enq_core::{BoxError, Element, Matrix, Queue, Result, View, ViewMut};

use crate::{AsSparse, Op, Scalar, SparseMatrix, SparseView, spmv};

/// A linear map of vectors: the matrix of a system, or a preconditioner.
pub trait Operator<T: Element> {
    /// Enqueues `y ← A·x`, which must set all of `y`. A solver calls this inside a batch, so it
    /// should not wait.
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()>;

    /// Its rows and columns, which a solver checks before it enqueues anything. `None` takes any.
    fn shape(&self) -> Option<[usize; 2]> {
        None
    }

    /// What more a solver may assume.
    fn form(&self) -> Form<'_, T> {
        Form::General
    }
}

/// What is known of an [`Operator`]. With a preconditioner that is not `General`, an iteration of
/// CG on a small system needs only two kernels.
#[derive(Debug)]
#[non_exhaustive]
pub enum Form<'a, T: Element> {
    /// Nothing.
    General,
    /// It copies its vector.
    Identity,
    /// It multiplies each element of its vector by one of these.
    Diagonal(View<'a, T>),
}

impl<T: Element, A: Operator<T> + ?Sized> Operator<T> for &A {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        A::apply(self, q, x, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        A::shape(self)
    }

    fn form(&self) -> Form<'_, T> {
        A::form(self)
    }
}

impl<T: Scalar> Operator<T> for SparseView<'_, T> {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        spmv(q, Op::NoTrans, T::ONE, self, x, T::ZERO, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        Some([self.rows(), self.cols()])
    }
}

impl<T: Scalar> Operator<T> for SparseMatrix<T> {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        self.as_sparse().apply(q, x, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        self.as_sparse().shape()
    }
}

impl<T: Scalar> Operator<T> for Matrix<'_, T> {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        enq_blas::gemv(q, Op::NoTrans, T::ONE, self, x, T::ZERO, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        Some([self.rows(), self.cols()])
    }
}

/// No preconditioner.
#[derive(Clone, Copy, Debug, Default)]
pub struct Identity;

impl<T: Element> Operator<T> for Identity {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        q.copy(x, y)
    }

    fn form(&self) -> Form<'_, T> {
        Form::Identity
    }
}

/// The operator that [`from_fn`] makes.
pub struct FromFn<F>(Mutex<F>);

/// An operator for which `apply(q, x, y)` enqueues `y ← A·x`, as [`Operator::apply`] does.
pub fn from_fn<T: Element, F>(apply: F) -> FromFn<F>
where
    F: FnMut(&Queue, &View<'_, T>, &mut ViewMut<'_, T>) -> Result<(), BoxError>,
{
    FromFn(Mutex::new(apply))
}

impl<T: Element, F> Operator<T> for FromFn<F>
where
    F: FnMut(&Queue, &View<'_, T>, &mut ViewMut<'_, T>) -> Result<(), BoxError>,
{
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner)(q, x, y)?)
    }
}

impl<F> fmt::Debug for FromFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFn").finish_non_exhaustive()
    }
}
