//! What decides how a batch is run: its sizes, and a rough measure of its work.

use super::operations::PRODUCT;
use super::{Operand, Operation, Problem};

/// The most rows and columns of a *small* matrix.
pub(crate) const SMALL: usize = 32;

/// From so many small matrices on, a kernel that is compiled for their sizes repays its compilation.
pub(crate) const MANY: usize = 256;

impl Problem {
    /// Whether each of its matrices is small.
    #[inline]
    pub(crate) fn is_small(&self) -> bool {
        self.c.rows.max(self.c.cols).max(self.a.cols) <= SMALL
    }

    /// Whether it is a product of small matrices that enq's kernels have the types for.
    pub(crate) fn is_small_product(&self) -> bool {
        self.is_small() && self.is_product_of_floats()
    }

    /// Whether the kernels that read a table of items can take it. One work-group adds up each of its sums.
    pub(crate) fn suits_a_table(&self) -> bool {
        const LONGEST_SUM: usize = 1024;
        match self.operation {
            Operation::Trsm => self.a.rows <= SMALL,
            operation => !operation.has(PRODUCT) || self.a.cols <= LONGEST_SUM,
        }
    }

    /// An update of rank k as the product into a triangle that it is. Any other problem stays as it is.
    #[inline]
    pub(crate) fn as_product(&self) -> Self {
        match self.operation {
            Operation::Syrk => Self { b: self.a.t(), operation: Operation::Gemm, ..*self },
            _ => *self,
        }
    }

    /// A strided batch of products as one product, if all share one input and the other two operands
    /// continue each other.
    pub(crate) fn joined(&self) -> Option<Self> {
        let Self { a, b, c, d, .. } = *self;
        let is_product =
            matches!(self.operation, Operation::Gemm | Operation::Gemv | Operation::Mixed);
        if !is_product || c.listed || !c.is_full() || !d.is_absent() || a.is_empty() {
            return None;
        }
        let one = |x: Operand| Operand { count: 1, ..x };
        let (a, b, c) = match (a.stride, b.stride) {
            (0, _) => (one(a), b.t().stacked()?.t(), c.t().stacked()?.t()),
            (_, 0) => (a.stacked()?, one(b), c.stacked()?),
            _ => return None,
        };
        Some(Self { operation: Operation::product_of(a.ty), a, b, c, ..*self })
    }

    /// Roughly how many nanoseconds a large GPU takes for it at full speed. It picks among algorithms,
    /// so it depends on nothing but types and sizes.
    pub(crate) fn nanoseconds(&self, has_tensor_cores: bool) -> f64 {
        /// What the GPU does in a nanosecond.
        const BYTES: f64 = 2500.0;
        const MULTIPLY_ADDS: f64 = 15_000.0;
        const TENSOR_GAIN: f64 = 10.0;

        let Self { a, b, c, .. } = self;
        let bytes = |x: &Operand| x.rows as f64 * x.cols as f64 * x.ty.size() as f64;
        let depth = if self.operation.has(PRODUCT) { a.cols as f64 } else { 0.0 };
        let cost = match a.ty.size() {
            size if has_tensor_cores && (size < 4 || self.alpha.allows_tf32) => 1.0 / TENSOR_GAIN,
            size => (size.max(4) / 4 * if a.ty.is_complex() { 2 } else { 1 }) as f64,
        };
        let arithmetic = c.rows as f64 * c.cols as f64 * depth * cost / MULTIPLY_ADDS;
        c.count as f64 * arithmetic.max((bytes(a) + bytes(b) + bytes(c)) / BYTES)
    }

    /// The same problem for `count` items, whose addresses lie at `lists`: all of `a`'s, then `b`'s, then `c`'s.
    pub(crate) fn listed_at(mut self, lists: usize, count: usize) -> Self {
        for (index, operand) in self.operands_mut().into_iter().enumerate() {
            if !operand.is_absent() {
                (operand.listed, operand.count, operand.stride) = (true, count, 0);
                operand.address = lists + index * count * size_of::<usize>();
            }
        }
        self
    }
}
