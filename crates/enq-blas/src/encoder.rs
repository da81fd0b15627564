//! Turning a problem into commands.

use enq_core::view::{ErasedSpan, Read, Write};
use enq_core::{Args, Borrowed, Buffer, Overwritten, Queue, Result, Value};
use enq_kit::{ElementType, Route};

use crate::problem::{Factor, Operand, Operation, Problem};

/// Submits the commands of one call, and owns their temporaries.
///
/// Each command borrows all of the call's arguments and temporaries, whichever it uses. So operands
/// can pass from one command to the next as plain addresses.
pub(crate) struct Encoder<'a> {
    pub(crate) q: &'a Queue,
    pub(crate) name: &'static str,
    reads: &'a [ErasedSpan<'a, u8, Read>],
    writes: &'a [ErasedSpan<'a, u8, Write>],
    /// Whether the call gives every element of `writes` a value, and reads none.
    overwrites: bool,
    temporaries: Vec<Buffer<Word>>,
}

/// The unit of temporary memory, which holds a number of any type.
type Word = [u8; 16];

/// The borrows that order a command. Its closure or kernel is given nothing for them.
pub(crate) type Borrows<'a> = (
    (Borrowed<'a, ErasedSpan<'a, u8, Read>>, Borrowed<'a, ErasedSpan<'a, u8, Read>>),
    Overwritten<Borrowed<'a, ErasedSpan<'a, u8, Write>>>,
    Borrowed<'a, &'a mut Buffer<Word>>,
);

/// What the closure of every command is given.
pub(crate) type Raw = ((((), ()), (), ()), Value<Problem>);

impl<'a> Encoder<'a> {
    #[inline]
    pub(crate) fn new(
        q: &'a Queue,
        name: &'static str,
        reads: &'a [ErasedSpan<'a, u8, Read>],
        writes: &'a [ErasedSpan<'a, u8, Write>],
        overwrites: bool,
    ) -> Self {
        Self { q, name, reads, writes, overwrites, temporaries: Vec::new() }
    }

    pub(crate) fn run(&mut self, problem: &Problem) -> Result<()> {
        let Problem { operation, c, .. } = problem;
        if c.is_empty() {
            Ok(())
        } else if problem.has_no_terms() {
            self.dispatch(&problem.without_terms())
        } else if *operation == Operation::Rearrange {
            self.rearrange(problem)
        } else {
            self.dispatch(problem)
        }
    }

    #[inline]
    fn dispatch(&mut self, problem: &Problem) -> Result<()> {
        let device = self.q.device();
        if problem.c.count > 1
            && !problem.is_small()
            && let Some(joined) = problem.joined()
        {
            return self.dispatch(&joined);
        }
        #[cfg(feature = "gpu")]
        if crate::kernels::may_choose(self.q)
            && let Some(outcome) = self.run_preferred(problem)
        {
            return outcome;
        }
        match problem.implementations().route(self.name, self.q)? {
            #[cfg(feature = "cpu")]
            Route::Host => crate::cpu::run(self, problem),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::run(self, problem),
            #[cfg(any(feature = "cuda", feature = "hip"))]
            Route::Vendor(vendor) => crate::vendor::run(self, vendor, problem),
            other => Err(other.not_built(self.name, device)),
        }
    }

    #[cold]
    fn rearrange(&mut self, problem: &Problem) -> Result<()> {
        let Problem { a, c, .. } = *problem;
        let combine = Problem { operation: Operation::Combine, ..*problem };
        if (a.strides(), a.stride) == (c.strides(), c.stride) {
            return self.dispatch(&combine);
        }
        let between = self.temporary_like(c)?;
        self.dispatch(&Problem { c: between, ..combine })?;
        self.dispatch(&Problem::copy(between, c))
    }

    /// Gives `submit` the arguments of one command: the call's borrows, and `problem`.
    #[inline(always)]
    pub(crate) fn command(
        &mut self,
        problem: &Problem,
        submit: impl FnOnce((Borrows<'_>, Value<Problem>)) -> Result<()>,
    ) -> Result<()> {
        self.with_borrows(|borrows| submit((borrows, Value(*problem))))
    }

    /// Gives `submit` the call's borrows.
    #[inline(always)]
    pub(crate) fn with_borrows(
        &mut self,
        submit: impl FnOnce(Borrows<'_>) -> Result<()>,
    ) -> Result<()> {
        self.with_read_first(0, submit)
    }

    /// The address of the first element of the argument that is read `index`th.
    #[inline]
    pub(crate) fn address_read(&self, index: usize) -> Option<usize> {
        self.reads.get(index).map(|span| span.as_ptr().addr())
    }

    /// Gives `submit` the call's borrows, starting with that argument's.
    #[inline(always)]
    pub(crate) fn with_read_first(
        &mut self,
        index: usize,
        submit: impl FnOnce(Borrows<'_>) -> Result<()>,
    ) -> Result<()> {
        let (before, rest) = self.reads.split_at(index.min(self.reads.len()));
        let temporaries: Vec<_> = self.temporaries.iter_mut().collect();
        let accesses = (
            (Borrowed(rest), Borrowed(before)),
            Overwritten::when(self.overwrites, Borrowed(self.writes)),
            Borrowed(&temporaries),
        );
        submit(accesses)
    }

    /// A batch of column-major matrices that start at multiples of 16 bytes. They are not initialised.
    pub(crate) fn temporary(
        &mut self,
        ty: ElementType,
        [rows, cols, count]: [usize; 3],
    ) -> Result<Operand> {
        let words = rows.saturating_mul(cols).saturating_mul(ty.size()).div_ceil(size_of::<Word>());
        // SAFETY: commands read only the elements that earlier ones have written.
        let address = self.keep(unsafe { self.q.uninit(words.saturating_mul(count)) }?);
        let stride = words * size_of::<Word>() / ty.size();
        Ok(Operand { count, stride, ..Operand::dense(ty, address, rows, cols) })
    }

    /// A temporary with the type, the sizes, the layout and the triangle of the dense `a`.
    pub(crate) fn temporary_like(&mut self, a: Operand) -> Result<Operand> {
        let Operand { rows, cols, below, above, unit, .. } = a.stored();
        let stored = self.temporary(a.ty, [rows, cols, a.count])?;
        Ok(Operand { below, above, unit, ..stored }.t_if(a.row_major))
    }

    /// A column of zeros.
    pub(crate) fn zeros(&mut self, ty: ElementType, len: usize) -> Result<Operand> {
        let words = (len * ty.size()).div_ceil(size_of::<Word>());
        Ok(Operand::dense(ty, self.keep(self.q.zeros(words)?), len, 1))
    }

    /// `factor`, on the device.
    pub(crate) fn on_device(&mut self, factor: Factor) -> Result<Factor> {
        if !factor.is_on_host() {
            return Ok(factor);
        }
        Ok(Factor { address: self.keep(self.q.filled(1, factor.value)?) as u64, ..factor })
    }

    /// The address of a copy of `words` on the device.
    pub(crate) fn upload(&mut self, words: &[Word]) -> Result<usize> {
        Ok(self.keep(self.q.upload(words)?))
    }

    fn keep(&mut self, buffer: Buffer<Word>) -> usize {
        let address = Args::raw(&&buffer).as_ptr().expose_provenance();
        self.temporaries.push(buffer);
        address
    }
}
