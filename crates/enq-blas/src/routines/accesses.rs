//! What a call reads and writes, whatever the types and the shapes.

use enq_core::op::Outputs;
use enq_core::view::{Contiguous, ErasedSpan, Read, Span, Strided, Write};
use enq_core::{Args, Error, MatrixShape, Queue, Result};
use smallvec::SmallVec;

use super::group::{Key, Role};
use crate::Numeric;
use crate::encoder::Encoder;
use crate::problem::{Operand, Problem};

/// The borrow of each argument.
#[derive(Default)]
pub(crate) struct Accesses<'a> {
    pub(crate) reads: SmallVec<[ErasedSpan<'a, u8, Read>; 5]>,
    pub(crate) writes: SmallVec<[ErasedSpan<'a, u8, Write>; 4]>,
}

impl Accesses<'_> {
    /// Runs the problem that was made of these arguments.
    #[inline]
    pub(crate) fn run(&self, q: &Queue, name: &'static str, problem: &Problem) -> Result<()> {
        self.submit(q, || self.encoder(q, name, problem.overwrites()).run(problem))
    }

    /// An encoder whose commands borrow all of these arguments.
    #[inline]
    pub(crate) fn encoder<'e>(
        &'e self,
        q: &'e Queue,
        name: &'static str,
        overwrites: bool,
    ) -> Encoder<'e> {
        Encoder::new(q, name, &self.reads, &self.writes, overwrites)
    }

    /// Puts the borrows of a group's `count` runs into this `order`, which has each run once.
    pub(crate) fn reorder(&mut self, order: impl Iterator<Item = usize> + Clone, count: usize) {
        fn reordered<T>(
            all: impl ExactSizeIterator<Item = T>,
            order: impl Iterator<Item = usize>,
            count: usize,
        ) -> Vec<T> {
            let (each, mut ordered) = (all.len() / count, Vec::with_capacity(all.len()));
            let mut all = Vec::from_iter(all.map(Some));
            order.for_each(|item| {
                ordered.extend(all[item * each..][..each].iter_mut().filter_map(Option::take))
            });
            ordered
        }
        if !order.clone().is_sorted() {
            self.reads = reordered(self.reads.drain(..), order.clone(), count).into();
            self.writes = reordered(self.writes.drain(..), order, count).into();
        }
    }

    /// Fails unless all of these arguments are on the queue's device. The error calls one of them `what`.
    pub(crate) fn check_devices(&self, q: &Queue, name: &str, what: &str) -> Result<()> {
        let devices = self.reads.iter().map(|view| view.device());
        let mut devices = devices.chain(self.writes.iter().map(|view| view.device()));
        devices.find(|device| *device != q.device()).map_or(Ok(()), |other| {
            let problem = format!("it is on {}, and the queue on {}", other.id(), q.device().id());
            Err(Error::invalid_argument(name, what, problem))
        })
    }

    /// Calls `commands`, which submits a call's commands. If it fails halfway, the outputs that it has
    /// begun to write are marked as failed.
    #[inline]
    pub(crate) fn submit(&self, q: &Queue, commands: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut outputs = Outputs::new(q);
        let outcome = commands();
        if outcome.is_err() {
            self.writes.iter().for_each(|span| outputs.updates_erased(span));
        }
        outputs.finish(outcome)
    }
}

/// A span as an argument. Its type says whether the call reads it or writes it.
pub(crate) trait Argument<'a> {
    /// Its address and shape.
    fn operand(&self) -> Operand;
    /// What a group compares with the same argument of other items.
    fn key(&self) -> Key;
    /// Adds its borrow to those of the call.
    fn enter(self, accesses: &mut Accesses<'a>);
}

macro_rules! arguments {
    ($($shape:ty: |$span:ident, $address:ident| $operand:expr, $numbers:expr;)*) => {$(
        arguments!(@one $shape, Read, reads, Reads, |$span, $address| $operand, $numbers);
        arguments!(@one $shape, Write, writes, Writes, |$span, $address| $operand, $numbers);
    )*};
    (@one $shape:ty, $access:ty, $list:ident, $role:ident, |$span:ident, $address:ident| $operand:expr, $numbers:expr) => {
        impl<'a, T: Numeric> Argument<'a> for Span<'a, T, $shape, $access> {
            #[inline(always)]
            fn operand(&self) -> Operand {
                let ($span, $address) = (self, Args::raw(self).as_ptr().expose_provenance());
                $operand
            }

            #[inline(always)]
            fn key(&self) -> Key {
                let ($span, address) = (self, Args::raw(self).as_ptr().addr());
                let [rows, cols, ld, layout, count] = $numbers;
                Key { role: Role::$role, identity: [self.buffer_id(), rows, cols, ld, layout, count], address }
            }

            #[inline]
            fn enter(self, accesses: &mut Accesses<'a>) {
                accesses.$list.push(self.erase_shape().into_bytes());
            }
        }
    };
}

// Each shape has its operand, and the numbers that describe it.
arguments! {
    Contiguous: |view, address| Operand::vector(T::TYPE, address, view.len(), 1), [view.len(), 0, 0, 0, 0];
    Strided: |x, address| Operand::vector(T::TYPE, address, x.len(), x.stride()),
        [x.len(), 0, x.stride().cast_unsigned(), 0, 0];
    MatrixShape: |a, address| Operand::matrix(T::TYPE, address, a.shape()),
        [a.rows(), a.cols(), a.shape().leading_dimension(), a.layout() as usize, a.shape().batch_count()];
}
