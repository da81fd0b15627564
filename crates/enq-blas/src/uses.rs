//! What a call reads and writes, whatever the types and the shapes.

use enq_core::view::{Contiguous, Read, Span, Strided, Write};
use enq_core::{Args, MatrixShape, Queue, Result, View, ViewMut};
use smallvec::SmallVec;

use crate::Numeric;
use crate::operand::Operand;
use crate::problem::Problem;
use crate::work::Work;

/// An empty view for each argument, with that argument's buffer and borrow.
#[derive(Default)]
pub(crate) struct Uses<'a> {
    pub(crate) reads: SmallVec<[View<'a, u8>; 5]>,
    pub(crate) writes: SmallVec<[ViewMut<'a, u8>; 4]>,
}

impl Uses<'_> {
    /// Runs the problem that was made of these arguments.
    #[inline]
    pub(crate) fn run(&self, q: &Queue, name: &'static str, problem: &Problem) -> Result<()> {
        Work::new(q, name, &self.reads, &self.writes).run(problem)
    }
}

/// A span as an argument. Its type says whether the call reads it or writes it.
pub(crate) trait Given<'a> {
    fn operand(&self) -> Operand;
    fn enter(self, uses: &mut Uses<'a>) -> Result<()>;
}

macro_rules! given {
    ($($shape:ty: |$span:ident, $address:ident| $operand:expr;)*) => {$(
        given!(@one $shape, Read, reads, |$span, $address| $operand);
        given!(@one $shape, Write, writes, |$span, $address| $operand);
    )*};
    (@one $shape:ty, $access:ty, $list:ident, |$span:ident, $address:ident| $operand:expr) => {
        impl<'a, T: Numeric> Given<'a> for Span<'a, T, $shape, $access> {
            #[inline(always)]
            fn operand(&self) -> Operand {
                let ($span, $address) = (self, Args::raw(self).as_ptr().expose_provenance());
                $operand
            }

            #[inline]
            fn enter(self, uses: &mut Uses<'a>) -> Result<()> {
                self.into_anchor().into_cast().map(|anchor| uses.$list.push(anchor))
            }
        }
    };
}

given! {
    Contiguous: |view, address| Operand::vector(T::TYPE, address, view.len(), 1);
    Strided: |x, address| Operand::vector(T::TYPE, address, x.len(), x.stride());
    MatrixShape: |a, address| Operand::matrix(T::TYPE, address, a.shape());
}
