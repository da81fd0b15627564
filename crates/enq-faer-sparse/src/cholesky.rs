//! `A = L·Lᵀ`, by supernodes.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltError;
use faer::sparse::linalg::cholesky::supernodal::{
    self, SupernodalLltRef, SymbolicSupernodalCholesky,
};
use faer::{ColMut, Conj, Par};

use crate::{Error, Factors, Matrix, Tree, condition, scratch, zeros};

pub(crate) struct Cholesky<'a> {
    a: &'a Matrix,
    tree: &'a Tree,
    structure: SymbolicSupernodalCholesky<u32>,
    values: Vec<f64>,
    memory: MemBuffer,
}

pub(crate) fn factor<'a>(a: &'a Matrix, tree: &'a Tree, par: Par) -> Result<Cholesky<'a>, Error> {
    let ordered = tree.ordered(a);
    let request = supernodal::factorize_supernodal_symbolic_cholesky_scratch::<u32>(a.rows());
    let structure = supernodal::factorize_supernodal_symbolic_cholesky(
        ordered.as_transpose().symbolic(),
        tree.parents(),
        &tree.counts,
        MemStack::new(&mut scratch(request)?),
        Default::default(),
    )?;
    let mut values = zeros(structure.len_val())?;
    let request = supernodal::factorize_supernodal_numeric_llt_scratch::<u32, f64>(
        &structure,
        par,
        Default::default(),
    );
    supernodal::factorize_supernodal_numeric_llt(
        &mut values,
        ordered.as_transpose(),
        Default::default(),
        &structure,
        par,
        MemStack::new(&mut scratch(request)?),
        Default::default(),
    )
    .map_err(|LltError::NonPositivePivot { index }| Error::BadPivot(tree.order[index] as usize))?;
    let memory = scratch(structure.solve_in_place_scratch::<f64>(1, Par::Seq))?;
    Ok(Cholesky { a, tree, structure, values, memory })
}

/// `x ← L⁻¹·x`, or `x ← L⁻ᵀ·x` if `transposed`.
pub(crate) fn substitute(
    l: SupernodalLltRef<'_, u32, f64>,
    transposed: bool,
    x: &mut [f64],
    memory: &mut MemBuffer,
) {
    let (x, stack) = (ColMut::from_slice_mut(x).as_mat_mut(), MemStack::new(memory));
    match transposed {
        true => l.l_transpose_solve_with_conj(Conj::No, x, Par::Seq, stack),
        false => l.l_solve_with_conj(Conj::No, x, Par::Seq, stack),
    }
}

/// `x ← (L·Lᵀ)⁻¹·x`, where `L` is in the order of `tree`.
pub(crate) fn solve(
    l: SupernodalLltRef<'_, u32, f64>,
    tree: &Tree,
    x: &mut [f64],
    memory: &mut MemBuffer,
) {
    let mut by_step = tree.gather(x);
    substitute(l, false, &mut by_step, memory);
    substitute(l, true, &mut by_step, memory);
    tree.scatter(&by_step, x);
}

impl Factors for Cholesky<'_> {
    fn solve(&mut self, x: &mut [f64]) {
        solve(SupernodalLltRef::new(&self.structure, &self.values), self.tree, x, &mut self.memory);
    }

    fn condition(&mut self) -> f64 {
        condition::of_square(self.a, &mut |_, x| self.solve(x))
    }
}
