//! The order of elimination, its tree, and the lengths of the factors' columns.

use faer::dyn_stack::{MemStack, StackReq};
use faer::perm::PermRef;
use faer::sparse::linalg::cholesky::simplicial::{self, EliminationTreeRef};
use faer::sparse::linalg::{amd, colamd, qr};

use crate::{Cost, Error, Matrix, Method, scratch};

/// The elimination tree of a symmetric `A`, or else of `Aᵀ·A`.
pub(crate) struct Tree {
    /// The column that is eliminated at each step, and the step of each column.
    pub(crate) order: Vec<u32>,
    steps: Vec<u32>,
    parents: Vec<i32>,
    /// The entries of each column of that matrix's Cholesky factor.
    pub(crate) counts: Vec<u32>,
    /// For `Aᵀ·A`, the first step that touches each row of `A`, or `u32::MAX`.
    pub(crate) first_steps: Vec<u32>,
    pub(crate) cost: Cost,
}

impl Tree {
    fn new(order: usize) -> Self {
        Self {
            order: vec![0; order],
            steps: vec![0; order],
            parents: vec![0; order],
            counts: vec![0; order],
            first_steps: Vec::new(),
            cost: Cost { entries: 0.0, flops: 0.0 },
        }
    }

    /// Orders a symmetric matrix by approximate minimum degree.
    pub(crate) fn of_symmetric(a: &Matrix) -> Result<Self, Error> {
        let mut tree = Self::new(a.rows());
        let mut memory = scratch(amd::order_scratch::<u32>(a.rows(), a.entries()))?;
        let stack = MemStack::new(&mut memory);
        let pattern = a.as_transpose().symbolic();
        amd::order(&mut tree.order, &mut tree.steps, pattern, Default::default(), stack)?;
        let ordered = tree.ordered(a);
        let pattern = ordered.as_transpose().symbolic();
        simplicial::prefactorize_symbolic_cholesky(
            &mut tree.parents,
            &mut tree.counts,
            pattern,
            stack,
        );
        for count in tree.counts.iter().map(|&count| f64::from(count)) {
            tree.cost.entries += count;
            tree.cost.flops += count * count;
        }
        Ok(tree)
    }

    /// Orders the columns of a matrix that is not wide, for LU or QR.
    pub(crate) fn of_columns(a: &Matrix, method: Method) -> Result<Self, Error> {
        let (rows, cols, transposed) = (a.rows(), a.cols(), a.transposed());
        let (mut tree, pattern) = (Self::new(cols), transposed.as_transpose().symbolic());
        let mut memory = scratch(StackReq::any_of(&[
            colamd::order_scratch::<u32>(rows, cols, a.entries()),
            qr::col_etree_scratch::<u32>(rows, cols),
            qr::postorder_scratch::<u32>(cols),
            qr::column_counts_aat_scratch::<u32>(cols, rows),
        ]))?;
        let stack = MemStack::new(&mut memory);
        // Columns with more entries than this share of `cols` go last. To order them would take quadratic time.
        let dense_col = (10.0 / (cols as f64).sqrt()).min(0.5);
        let control = colamd::Control { dense_col, ..Default::default() };
        colamd::order(&mut tree.order, &mut tree.steps, pattern, control, stack)?;

        // Putting the steps in postorder changes no fill, and makes the supernodes larger.
        let (mut parents, mut postorder) = (vec![0; cols], vec![0; cols]);
        let found = qr::col_etree(pattern, Some(tree.permutation()), &mut parents, stack);
        qr::postorder(&mut postorder, found, stack);
        tree.order = postorder.iter().map(|&step| tree.order[step as usize]).collect();
        (0..).zip(&tree.order).for_each(|(step, &col)| tree.steps[col as usize] = step);

        let found = qr::col_etree(pattern, Some(tree.permutation()), &mut parents, stack);
        qr::postorder(&mut postorder, found, stack);
        let (mut counts, mut first_steps) = (vec![0; cols], vec![0; rows]);
        let (by_rows, order) = (a.as_transpose().symbolic(), Some(tree.permutation()));
        qr::column_counts_ata(
            &mut counts,
            &mut first_steps,
            by_rows,
            order,
            found,
            &postorder,
            stack,
        );
        (tree.parents, tree.counts) = (found.into_inner().to_vec(), counts);
        tree.first_steps = first_steps;
        tree.predict_by_fronts(method);
        Ok(tree)
    }

    /// Each step works on the rows that start at it, and on those that its children leave over.
    fn predict_by_fronts(&mut self, method: Method) {
        let mut heights = vec![0_u32; self.counts.len()];
        let rows = self.first_steps.iter().filter(|&&step| step != u32::MAX);
        rows.for_each(|&step| heights[step as usize] += 1);
        let flops_per_element = if method == Method::Qr { 4.0 } else { 2.0 };
        for (step, &width) in self.counts.iter().enumerate() {
            let height = heights[step];
            if let Ok(parent) = usize::try_from(self.parents[step]) {
                heights[parent] += height.min(width).saturating_sub(1);
            }
            self.cost.entries += f64::from(height) + f64::from(width);
            self.cost.flops += flops_per_element * f64::from(height) * f64::from(width);
        }
    }

    /// A symmetric matrix with its rows and columns in this order.
    pub(crate) fn ordered(&self, a: &Matrix) -> Matrix {
        let renamed = |(col, value): (usize, f64)| (self.steps[col] as usize, value);
        let rows = self.order.iter().map(|&row| a.row(row as usize).map(renamed));
        Matrix::from_rows(a.cols(), rows).transposed()
    }

    pub(crate) fn permutation(&self) -> PermRef<'_, u32> {
        PermRef::new_checked(&self.order, &self.steps, self.order.len())
    }

    pub(crate) fn parents(&self) -> EliminationTreeRef<'_, u32> {
        // SAFETY: faer made this tree.
        unsafe { EliminationTreeRef::from_inner(&self.parents) }
    }

    /// Puts `x` into the order of the steps.
    pub(crate) fn gather(&self, x: &[f64]) -> Vec<f64> {
        self.order.iter().map(|&col| x[col as usize]).collect()
    }

    /// Puts `by_step` back into the order of the columns.
    pub(crate) fn scatter(&self, by_step: &[f64], x: &mut [f64]) {
        self.order.iter().zip(by_step).for_each(|(&col, &value)| x[col as usize] = value);
    }
}
