//! `P·A·Q = L·U`, by supernodes and with partial pivoting.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::perm::PermRef;
use faer::sparse::linalg::LuError;
use faer::sparse::linalg::lu::supernodal::{self, SupernodalLu};
use faer::{ColMut, Conj, Par};

use crate::{Error, Factors, Matrix, Tree, condition, scratch};

pub(crate) struct Lu<'a> {
    a: &'a Matrix,
    tree: &'a Tree,
    factors: SupernodalLu<u32, f64>,
    /// The row that is the pivot of each step, and the step of each row.
    pivots: [Vec<u32>; 2],
    /// The factors are those of `A` with its rows times these.
    weights: Vec<f64>,
    memory: MemBuffer,
}

/// Whether a row is so long that, as an early pivot, it would fill the factors.
fn is_dense(a: &Matrix, row: usize) -> bool {
    a.row(row).len().pow(2) > 100 * a.cols()
}

/// The pattern from which the fill is predicted. One dense row would make `Aᵀ·A` dense, so such
/// rows are left out, and [`factor`] makes them unlikely pivots.
pub(crate) fn without_dense_rows(a: &Matrix) -> Matrix {
    let row = |row| a.row(row).take(if is_dense(a, row) { 0 } else { usize::MAX });
    Matrix::from_rows(a.cols(), (0..a.rows()).map(row))
}

/// A power of two for each row: 1, or for a dense row, what makes it small beside the others.
fn weights(a: &Matrix) -> Vec<f64> {
    let largest = |row| a.row(row).fold(0.0, |most: f64, (_, value)| most.max(value.abs()));
    let sparse_rows = (0..a.rows()).filter(|&row| !is_dense(a, row));
    let mut sizes: Vec<_> = sparse_rows.map(largest).filter(|&size| size > 0.0).collect();
    let middle = sizes.len() / 2;
    if sizes.is_empty() {
        return vec![1.0; a.rows()];
    }
    let median = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;
    let weight = |row| {
        let ratio = median / largest(row) / a.row(row).len() as f64;
        ratio.log2().floor().clamp(-500.0, 0.0).exp2()
    };
    (0..a.rows()).map(|row| if is_dense(a, row) { weight(row) } else { 1.0 }).collect()
}

pub(crate) fn factor<'a>(a: &'a Matrix, tree: &'a Tree, par: Par) -> Result<Lu<'a>, Error> {
    let order = a.rows();
    // The numeric factorization takes only the bounds of the supernodes from this, and finds
    // their rows as it goes.
    let request = supernodal::factorize_supernodal_symbolic_lu_scratch::<u32>(order, order);
    let structure = supernodal::factorize_supernodal_symbolic_lu(
        without_dense_rows(a).transposed().as_transpose().symbolic(),
        Some(tree.permutation()),
        &tree.first_steps,
        tree.parents(),
        &tree.counts,
        MemStack::new(&mut scratch(request)?),
        Default::default(),
    )?;
    let weights = weights(a);
    let rows = weights.iter().enumerate();
    let weighted = Matrix::from_rows(
        order,
        rows.map(|(row, weight)| a.row(row).map(move |(col, value)| (col, weight * value))),
    );
    let (mut factors, [mut rows, mut steps]) =
        (SupernodalLu::new(), [0; 2].map(|_| vec![0; order]));
    let request = supernodal::factorize_supernodal_numeric_lu_scratch::<u32, f64>(
        &structure,
        Default::default(),
    );
    supernodal::factorize_supernodal_numeric_lu(
        &mut rows,
        &mut steps,
        &mut factors,
        weighted.transposed().as_transpose(),
        weighted.as_transpose(),
        tree.permutation(),
        &structure,
        par,
        MemStack::new(&mut scratch(request)?),
        Default::default(),
    )
    .map_err(|error| match error {
        LuError::SymbolicSingular { index } => Error::BadPivot(tree.order[index] as usize),
        LuError::Generic(error) => error.into(),
    })?;
    let memory = scratch(supernodal::solve_in_place_scratch::<u32, f64>(order, 1, Par::Seq))?;
    Ok(Lu { a, tree, factors, pivots: [rows, steps], weights, memory })
}

impl Lu<'_> {
    /// `x ← A⁻¹·x`, or `x ← A⁻ᵀ·x` if `transposed`.
    fn substitute(&mut self, transposed: bool, x: &mut [f64]) {
        let Self { factors, pivots, weights, .. } = self;
        let weigh =
            |x: &mut [f64]| x.iter_mut().zip(&*weights).for_each(|(x, weight)| *x *= weight);
        let rows = PermRef::new_checked(&pivots[0], &pivots[1], x.len());
        let (cols, stack) = (self.tree.permutation(), MemStack::new(&mut self.memory));
        if transposed {
            let column = ColMut::from_slice_mut(x).as_mat_mut();
            factors.solve_transpose_in_place_with_conj(
                rows,
                cols,
                Conj::No,
                column,
                Par::Seq,
                stack,
            );
            weigh(x);
        } else {
            weigh(x);
            let column = ColMut::from_slice_mut(x).as_mat_mut();
            factors.solve_in_place_with_conj(rows, cols, Conj::No, column, Par::Seq, stack);
        }
    }
}

impl Factors for Lu<'_> {
    fn solve(&mut self, x: &mut [f64]) {
        self.substitute(false, x);
    }

    fn condition(&mut self) -> f64 {
        condition::of_square(self.a, &mut |transposed, x| self.substitute(transposed, x))
    }
}
