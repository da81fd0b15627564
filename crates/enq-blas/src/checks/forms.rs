//! The operands of a routine with batched forms, stored for the single, strided or grouped call.

use enq_conformance::operators::Checked;
use enq_core::prelude::*;
use enq_core::{Matrix, MatrixMut, Vector, VectorMut};

use super::LAYOUTS;
use super::dense::{Dense, NAN, Number, ZERO};
use super::rig::{Factor, Rig, Stored};
use super::structure::agree;

/// Calls the single, strided or grouped routine, as `form` says. An argument written `plain(x)` is
/// passed as it is. Any other is a [`Many`], wrapped in the name of the method of [`Stored`] that
/// turns it into a view.
macro_rules! in_form {
    ($rig:ident, $form:ident, [$single:ident $batch:ident $group:ident] $($role:ident($argument:expr)),*) => {
        match $form {
            Form::Single => crate::$single(&$rig.q, $(in_form!(@single $role $argument)),*),
            Form::Strided(_) => crate::$batch(&$rig.q, $(in_form!(@batch $role $argument)),*),
            Form::Group(_) => crate::$group(&$rig.q, $(in_form!(@group $role $argument)),*),
        }?
    };
    (@$form:ident plain $argument:expr) => { $argument };
    (@single vector $x:expr) => { &$x.stored[0].vector()? };
    (@single vector_mut $x:expr) => { &mut $x.stored[0].vector_mut()? };
    (@group vector $x:expr) => { &$x.vectors()? };
    (@group vector_mut $x:expr) => { &mut $x.vectors_mut()? };
    (@group matrix $x:expr) => { &$x.matrices()? };
    (@group matrix_mut $x:expr) => { &mut $x.matrices_mut()? };
    (@$form:ident vector $x:expr) => { &$x.stored[0].matrix()? };
    (@$form:ident matrix $x:expr) => { &$x.stored[0].matrix()? };
    (@$form:ident $written:ident $x:expr) => { &mut $x.stored[0].matrix_mut()? };
}
pub(super) use in_form;

/// How many problems a call is given, and in which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Single,
    Strided(usize),
    Group(usize),
}

impl Form {
    /// Picks a form at random. A large problem never gets a long batch.
    pub(super) fn draw<T: Number>(rig: &mut Rig<T>, sizes: [usize; 3]) -> Self {
        use Form::*;
        let rare = rig.pick("or rarely", &[Strided(0), Strided(1), Group(0), Group(1)]);
        let count = if sizes.iter().any(|&size| size > 32) { 2 } else { 3 };
        rig.pick(
            "form",
            &[Single, Single, Single, Strided(count), Strided(2), Group(count), Group(2), rare],
        )
    }

    pub(super) fn count(self) -> usize {
        match self {
            Self::Single => 1,
            Self::Strided(count) | Self::Group(count) => count,
        }
    }

    /// What `make` gives for each problem.
    pub(super) fn each(self, make: impl FnMut(usize) -> Dense) -> Vec<Dense> {
        (0..self.count()).map(make).collect()
    }
}

/// One operand of all the problems of a call. In the grouped form, each problem has its own buffer.
/// Otherwise they share one.
pub(super) struct Many<T> {
    name: &'static str,
    pub(super) stored: Vec<Stored<T>>,
}

impl<T: Number> Many<T> {
    pub(super) fn of_items(stored: Vec<Stored<T>>) -> Self {
        Self { name: "the operand", stored }
    }

    pub(super) fn of_matrices(
        rig: &mut Rig<T>,
        name: &'static str,
        (form, [rows, cols]): (Form, [usize; 2]),
        items: &[Dense],
    ) -> Checked<Self> {
        let tight = MatrixShape::new(rows, cols, rig.pick(name, &LAYOUTS));
        let ld = tight.leading_dimension() + rig.pick("with a gap of", &[0, 0, 1, 5]);
        Self::new(rig, name, (form, tight.with_leading_dimension(ld), false), items)
    }

    pub(super) fn of_vectors(
        rig: &mut Rig<T>,
        name: &'static str,
        (form, len): (Form, usize),
        items: &[Dense],
    ) -> Checked<Self> {
        let strides = if matches!(form, Form::Strided(_)) {
            &[1, 1, 3][..]
        } else {
            &[1, 1, 3, -1, -2_isize]
        };
        let stride = rig.pick(name, strides);
        let spaced = MatrixShape::row_major(len, 1).with_leading_dimension(stride.unsigned_abs());
        let shape = if stride == 1 { MatrixShape::col_major(len, 1) } else { spaced };
        Self::new(rig, name, (form, shape, stride < 0), items)
    }

    fn new(
        rig: &mut Rig<T>,
        name: &'static str,
        (form, shape, reversed): (Form, MatrixShape, bool),
        items: &[Dense],
    ) -> Checked<Self> {
        let stored = if let Form::Strided(count) = form {
            let stride = shape.extent().unwrap_or(0) + rig.pick("and between items", &[0, 3]);
            let offset = rig.pick("at", &[0, 0, 0, 1, 2, 3]);
            vec![Stored::of_batch(&rig.q, name, items, offset, shape.with_batch(count, stride))?]
        } else {
            // A vendor's batched function is given only items that are aligned.
            let offsets = if form == Form::Single {
                &[0, 1, 2, 3][..]
            } else {
                &[0, 0, 0, 4, 4, 4, 8, 8, 8, 1]
            };
            let mut place = |item| {
                let offset = rig.pick("at", offsets);
                Stored::new(&rig.q, name, item, offset, shape, reversed)
            };
            items.iter().map(&mut place).collect::<Checked<_>>()?
        };
        Ok(Self { name, stored })
    }

    pub(super) fn matrices(&self) -> enq_core::Result<Vec<Matrix<'_, T>>> {
        self.stored.iter().map(Stored::matrix).collect()
    }

    pub(super) fn matrices_mut(&mut self) -> enq_core::Result<Vec<MatrixMut<'_, T>>> {
        self.stored.iter_mut().map(Stored::matrix_mut).collect()
    }

    pub(super) fn vectors(&self) -> enq_core::Result<Vec<Vector<'_, T>>> {
        self.stored.iter().map(Stored::vector).collect()
    }

    pub(super) fn vectors_mut(&mut self) -> enq_core::Result<Vec<VectorMut<'_, T>>> {
        self.stored.iter_mut().map(Stored::vector_mut).collect()
    }

    /// Fails unless the operand holds `want`, within the rounding error of a sum of `terms` terms.
    pub(super) fn holds(&self, rig: &Rig<T>, want: &[Dense], terms: usize) -> Checked {
        let mut values = Vec::new();
        for stored in &self.stored {
            values.extend(stored.read(&rig.q)?.values);
        }
        let mut values = values.into_iter();
        want.iter().enumerate().try_for_each(|(index, want)| {
            let got = Dense { values: values.by_ref().take(want.values.len()).collect(), ..*want };
            agree::<T>(&format!("item {index} of `{}`", self.name), &got, want, terms)
        })
    }
}

/// What to store for an operand that is multiplied by `beta`: NaN, if it may not be read.
pub(super) fn unless_unread<T>(c: &Dense, beta: &Factor<T>) -> Dense {
    if beta.value == ZERO { Dense::filled(c.rows, c.cols, NAN) } else { c.clone() }
}
