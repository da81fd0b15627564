//! The diagonal preconditioner.

use enq_core::{AsVector, AsView, Buffer, Queue, Result, Vector, View, ViewMut};
use enq_kernel::prelude::*;

use super::factors::square_order;
use super::number::{Field, instance};
use super::{Form, Operator};
use crate::{AsSparse, Scalar, diagonal};

/// Divides by the diagonal of a matrix. Where that is zero, or its inverse overflows, it divides by 1.
#[derive(Debug)]
pub struct Jacobi<T: Scalar> {
    inverse: Buffer<T>,
    multiply: Multiply<T>,
}

type Invert<T> = fn(&Queue, Vector<'_, T>, &mut Buffer<T>) -> Result<()>;
type Multiply<T> = fn(&Queue, &Buffer<T>, &View<'_, T>, &mut ViewMut<'_, T>) -> Result<()>;

impl<T: Scalar> Jacobi<T> {
    /// Enqueues its making from the values that `a` has now.
    ///
    /// # Errors
    /// If `a` is not square.
    pub fn new(q: &Queue, a: &impl AsSparse<T>) -> Result<Self> {
        let mut elements = q.zeros(square_order("sparse::Jacobi", &a.as_sparse())?)?;
        diagonal(q, a, &mut elements)?;
        Self::from_diagonal(q, &elements)
    }

    /// The same from the diagonal itself, such as that of a dense matrix or of your own operator.
    pub fn from_diagonal(q: &Queue, diagonal: &impl AsVector<T>) -> Result<Self> {
        let diagonal = diagonal.vector();
        let mut inverse = q.zeros(diagonal.len())?;
        let invert = instance!(invert as Invert<T>);
        invert(q, diagonal, &mut inverse)?;
        Ok(Self { inverse, multiply: instance!(multiply as Multiply<T>) })
    }
}

impl<T: Scalar> Operator<T> for Jacobi<T> {
    fn apply(&self, q: &Queue, x: &View<'_, T>, y: &mut ViewMut<'_, T>) -> Result<()> {
        (self.multiply)(q, &self.inverse, x, y)
    }

    fn shape(&self) -> Option<[usize; 2]> {
        Some([self.inverse.len(); 2])
    }

    fn form(&self) -> Form<'_, T> {
        Form::Diagonal(self.inverse.view())
    }
}

fn invert<T: Field>(q: &Queue, diagonal: Vector<'_, T>, inverse: &mut Buffer<T>) -> Result<()> {
    q.launch(diagonal.len(), jacobi_invert::<T>(&diagonal, inverse))
}

fn multiply<T: Field>(
    q: &Queue,
    inverse: &Buffer<T>,
    x: &View<'_, T>,
    y: &mut ViewMut<'_, T>,
) -> Result<()> {
    q.launch(inverse.len(), jacobi_apply::<T>(inverse, x, y))
}

#[kernel]
fn jacobi_invert<T: ComplexField>(element: &T, inverse: &mut T) {
    let size = (*element).norm();
    let found = (*element).conj().unscale(size).unscale(size);
    *inverse = if found.is_finite() { found } else { T::ONE };
}

#[kernel]
fn jacobi_apply<T: ComplexField>(inverse: &T, x: &T, y: &mut T) {
    *y = *inverse * *x;
}
