//! [faer](https://docs.rs/faer)'s sparse factorizations behind non-generic functions, so that they
//! are instantiated once.
//!
//! This crate is an internal part of the `enq` program. It has only `f64`, because faer is slow to
//! compile: a complex system is solved as a real one of twice the order.
//!
//! An [`Analysis`] orders a matrix and predicts what its factors cost. [`Analysis::solve`] then
//! factors it, estimates its condition, solves, and refines the solution.

mod cholesky;
mod condition;
mod lu;
mod matrix;
mod qr;
mod refine;
mod tree;

use faer::Par;
use faer::dyn_stack::{MemBuffer, StackReq};
use faer::sparse::FaerError;

pub use matrix::Matrix;
use tree::Tree;

/// A factorization.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// For a symmetric positive definite matrix, of which both triangles are stored.
    Cholesky,
    /// For a square matrix, with partial pivoting.
    Lu,
    /// For any matrix of full rank: least squares if it is tall, and minimum norm if it is wide.
    Qr,
}

/// Why there is no solution. A pivot is named by its column of the matrix, counted from 0, or by
/// its row if the matrix is wide.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    /// This pivot is zero, or for Cholesky, not positive.
    BadPivot(usize),
    /// This pivot is no larger than its own rounding error.
    LostPivot(usize),
    /// The factors do not fit in memory, or have 2³¹ entries or more.
    TooLarge,
}

impl From<FaerError> for Error {
    fn from(_: FaerError) -> Self {
        Self::TooLarge
    }
}

/// What the factors are predicted to take. LU's depend on its pivots, and usually take less.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The numbers that they store.
    pub entries: f64,
    /// The additions and multiplications that make them.
    pub flops: f64,
}

/// A matrix, and the order in which a method eliminates its unknowns.
pub struct Analysis {
    a: Matrix,
    method: Method,
    tree: Tree,
}

/// The factors of a matrix.
trait Factors {
    /// Overwrites the start of `x`, which has the length of the matrix's longer side, from a right
    /// side to its solution.
    fn solve(&mut self, x: &mut [f64]);

    /// Estimates the condition number in the 1-norm. It is at least `1/ε` if the matrix is singular.
    fn condition(&mut self) -> f64;
}

impl Analysis {
    /// Finds an order that keeps the factors sparse, in memory that grows with the entries of `a`.
    ///
    /// # Panics
    /// If the method needs a square matrix, and `a` is not one.
    pub fn new(a: Matrix, method: Method) -> Result<Self, Error> {
        let tree = match method {
            Method::Cholesky => Tree::of_symmetric(&a),
            Method::Lu => Tree::of_columns(&lu::without_dense_rows(&a), method),
            Method::Qr if a.is_wide() => Tree::of_columns(&a.transposed(), method),
            Method::Qr => Tree::of_columns(&a, method),
        }?;
        Ok(Self { a, method, tree })
    }

    /// What the factors are predicted to take.
    pub fn cost(&self) -> Cost {
        self.tree.cost
    }

    /// Solves `A·X = B`, where both are stored column by column. If `estimate` is true, it returns
    /// an estimate of `‖A‖₁·‖A⁻¹‖₁`, or for QR the same of `R`.
    ///
    /// The same arguments give the same bits, as long as rayon's default number of threads stays.
    pub fn solve(&self, b: &[f64], x: &mut [f64], estimate: bool) -> Result<Option<f64>, Error> {
        /// With fewer operations for each entry, the dense blocks are too small to share.
        const WORTH_SHARING: f64 = 600.0;
        let Self { a, method, tree } = self;
        let mut run = |par| {
            let mut factors: Box<dyn Factors> = match method {
                Method::Cholesky => Box::new(cholesky::factor(a, tree, par)?),
                Method::Lu => Box::new(lu::factor(a, tree, par)?),
                Method::Qr => Box::new(qr::factor(a, tree, par)?),
            };
            for (b, x) in b.chunks_exact(a.rows()).zip(x.chunks_exact_mut(a.cols())) {
                refine::solve(a, &mut *factors, b, x);
            }
            Ok(estimate.then(|| factors.condition()))
        };
        let is_shared = tree.cost.flops > WORTH_SHARING * tree.cost.entries;
        match is_shared.then(|| rayon::ThreadPoolBuilder::new().build()) {
            Some(Ok(pool)) => pool.install(|| run(Par::rayon(pool.current_num_threads()))),
            _ => run(Par::Seq),
        }
    }
}

/// The working memory that a function of faer's asks for.
fn scratch(request: StackReq) -> Result<MemBuffer, Error> {
    MemBuffer::try_new(request).map_err(|_| Error::TooLarge)
}

/// Room for a factor, which may be far larger than the matrix.
fn zeros(len: usize) -> Result<Vec<f64>, Error> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| Error::TooLarge)?;
    values.resize(len, 0.0);
    Ok(values)
}
