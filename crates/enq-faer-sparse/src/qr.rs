//! `A = Q·R` by fronts, or for a wide matrix, `Aᵀ = Q·R`.

use std::borrow::Cow;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::supernodal::SupernodalLltRef;
use faer::sparse::linalg::qr::supernodal::{self, SupernodalQrRef, SymbolicSupernodalQr};
use faer::{ColMut, Conj, Par};

use crate::{Error, Factors, Matrix, Tree, cholesky, condition, scratch, zeros};

pub(crate) struct Qr<'a> {
    /// `A`, or the transpose of a wide `A`.
    tall: Cow<'a, Matrix>,
    is_wide: bool,
    tree: &'a Tree,
    structure: SymbolicSupernodalQr<u32>,
    /// The rows of the reflectors, and the block size, height and width of each of their panels.
    indices: [Vec<u32>; 4],
    /// `Rᵀ`, the reflectors, and their coefficients.
    values: [Vec<f64>; 3],
    norm_of_r: f64,
    memory: MemBuffer,
}

pub(crate) fn factor<'a>(a: &'a Matrix, tree: &'a Tree, par: Par) -> Result<Qr<'a>, Error> {
    let tall = if a.is_wide() { Cow::Owned(a.transposed()) } else { Cow::Borrowed(a) };
    let (rows, cols) = (tall.rows(), tall.cols());
    let request = supernodal::factorize_supernodal_symbolic_qr_scratch::<u32>(rows, cols);
    let structure = supernodal::factorize_supernodal_symbolic_qr(
        tall.transposed().as_transpose().symbolic(),
        Some(tree.permutation()),
        tree.first_steps.clone(),
        tree.parents(),
        &tree.counts,
        MemStack::new(&mut scratch(request)?),
        Default::default(),
    )?;
    let (h, l) = (structure.householder(), structure.R_adjoint());
    let (heights, fronts) = (h.len_householder_row_idx(), h.n_supernodes());
    let mut indices = [0, fronts, fronts, fronts].map(|more| vec![0; heights + more]);
    let mut values =
        [zeros(l.len_val())?, zeros(h.len_householder_val())?, zeros(h.len_tau_val())?];
    let request = supernodal::factorize_supernodal_numeric_qr_scratch::<u32, f64>(
        &structure,
        par,
        Default::default(),
    );
    let ([places, blocks, heights, widths], [r, reflectors, tau]) = (&mut indices, &mut values);
    supernodal::factorize_supernodal_numeric_qr(
        places,
        blocks,
        heights,
        widths,
        r,
        reflectors,
        tau,
        tall.as_transpose(),
        Some(tree.permutation()),
        &structure,
        par,
        MemStack::new(&mut scratch(request)?),
        Default::default(),
    );
    let norm_of_r = check_pivots(SupernodalLltRef::new(l, r), tree, rows)?;
    let requests = [
        structure.solve_in_place_scratch::<f64>(1, Par::Seq),
        l.solve_in_place_scratch::<f64>(1, Par::Seq),
    ];
    let memory = scratch(requests[0].or(requests[1]))?;
    Ok(Qr { tall, is_wide: a.is_wide(), tree, structure, indices, values, norm_of_r, memory })
}

/// Fails if a pivot of `R = Lᵀ` is no larger than the rounding error of its column, which has `rows`
/// elements. Otherwise returns `‖R‖₁`.
fn check_pivots(l: SupernodalLltRef<'_, u32, f64>, tree: &Tree, rows: usize) -> Result<f64, Error> {
    let unit = rows.max(32) as f64 * f64::EPSILON;
    let (mut sums, mut largest) = (vec![0.0; tree.order.len()], vec![0.0_f64; tree.order.len()]);
    for node in (0..l.symbolic().n_supernodes()).map(|node| l.supernode(node)) {
        let (block, first) = (node.val(), node.start());
        for (at, step) in (first..first + block.ncols()).enumerate() {
            let below = node.pattern().iter().map(|&step| step as usize);
            for (place, later) in (at..).zip((step..first + block.ncols()).chain(below)) {
                sums[later] += block[(place, at)].abs();
                largest[later] = largest[later].max(block[(place, at)].abs());
            }
            let col = tree.order[step] as usize;
            match block[(at, at)].abs() {
                0.0 => return Err(Error::BadPivot(col)),
                pivot if pivot <= unit * largest[step] => return Err(Error::LostPivot(col)),
                _ => {}
            }
        }
    }
    Ok(sums.into_iter().fold(0.0, f64::max))
}

impl Factors for Qr<'_> {
    fn solve(&mut self, x: &mut [f64]) {
        let Self { tall, tree, structure, memory, .. } = self;
        let ([places, blocks, heights, widths], [r, reflectors, tau]) =
            (&self.indices, &self.values);
        if self.is_wide {
            // faer cannot multiply by `Q`. These seminormal equations, `x = Aᵀ·(Rᵀ·R)⁻¹·b`, are as
            // accurate for the solution of minimum norm.
            let mut y = x[..tall.cols()].to_vec();
            cholesky::solve(SupernodalLltRef::new(structure.R_adjoint(), r), tree, &mut y, memory);
            return tall.multiply(&y, x);
        }
        // SAFETY: faer filled these arrays for this structure.
        let factors = unsafe {
            SupernodalQrRef::new_unchecked(
                structure, places, blocks, heights, widths, r, reflectors, tau,
            )
        };
        let mut by_step = x.to_vec();
        let column = ColMut::from_slice_mut(&mut by_step).as_mat_mut();
        factors.solve_in_place_with_conj(Conj::No, column, Par::Seq, MemStack::new(memory));
        tree.scatter(&by_step, x);
    }

    fn condition(&mut self) -> f64 {
        let l = SupernodalLltRef::new(self.structure.R_adjoint(), &self.values[0]);
        let mut invert = |transposed: bool, x: &mut [f64]| {
            cholesky::substitute(l, !transposed, x, &mut self.memory)
        };
        condition::estimate(self.tall.cols(), self.norm_of_r, &mut invert).0
    }
}
