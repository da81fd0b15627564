//! Which problems run as kernels of enq's although a vendor's library has a function for them.

use enq_core::{Provider, Queue, Result};
use enq_kit::Vendor;

use crate::encoder::Encoder;
use crate::problem::nest::Level;
use crate::problem::{Operand, Operation, Problem, SMALL, Storage};

/// The most squares of right-hand sides that are solved by a work-group each, if the batch is not small.
const MOST_SQUARES: usize = 4096;

/// Whether the queue's device is a GPU, and its provider lets enq choose its own kernels.
#[inline(always)]
pub(crate) fn may_choose(q: &Queue) -> bool {
    let info = q.device().info();
    q.provider() == Provider::Enq && !info.host_memory && info.launch_limits.is_some()
}

impl Encoder<'_> {
    /// Runs `p` as a kernel, if one is expected to beat the general code for its operation.
    pub(crate) fn run_preferred(&mut self, p: &Problem) -> Option<Result<()>> {
        use Operation::*;
        let Problem { a, b, c, .. } = *p;
        // A matrix of one column, as a vector.
        let vector = |x: Operand| Operand::vector(x.ty, x.address, x.rows, x.strides().0);
        match p.operation {
            Gemv | Hemv if a.storage == Storage::Band => self.multiply_by_band(p),
            _ if a.storage == Storage::Band => None,
            Ger | Her | Her2 => self.update_by_vectors(p),
            // At these orders the vendors' functions need only one launch, unless they would conjugate.
            Hemv if (65..512).contains(&a.rows)
                && a.storage == Storage::Dense
                && !(a.row_major && a.ty.is_complex())
                && Vendor::of(self.q.device().info()).is_some() =>
            {
                None
            }
            Trmv | Hemv => self.multiply_by_triangle(p),
            Trmm if c.cols == 1 => {
                self.multiply_by_triangle(&Problem { operation: Trmv, c: vector(c), ..*p })
            }
            Symm | Hemm if c.cols == 1 && (p.operation == Hemm || !a.ty.is_complex()) => self
                .multiply_by_triangle(&Problem {
                    operation: Hemv,
                    b: vector(b),
                    c: vector(c),
                    ..*p
                }),
            Symm | Hemm => self.multiply_by_copy(p),
            Trsm | Trsv if a.rows <= SMALL && a.storage == Storage::Dense => {
                let suits = c.cols <= SMALL || c.cols.div_ceil(SMALL) * c.count <= MOST_SQUARES;
                self.solve_many(p).or_else(|| suits.then(|| self.launch_items(p)))
            }
            Mixed if a.ty.size() == 1 => self.multiply_bytes(p),
            Gemm | Gemv | Mixed | Syrk => self.multiply(&p.as_product()),
            _ => None,
        }
    }

    fn multiply(&mut self, p: &Problem) -> Option<Result<()>> {
        if let Some(method) = p.preferred_method() {
            return Some(self.launch_product(p, &method));
        } else if p.is_small_product() {
            return self.multiply_many(p, Level::SINGLE).or_else(|| Some(self.launch_items(p)));
        }
        // The vendors' libraries compute a triangle of a batch, or of a general product, as a square in a
        // temporary. For short sums, that costs more than their faster arithmetic gains.
        let is_short =
            p.a.cols <= SMALL || (p.a.cols <= 4 * SMALL && p.nanoseconds(false) < 3000.0);
        (!p.c.is_full() && is_short && p.c.rows <= 512).then(|| self.launch_items(p))
    }
}
