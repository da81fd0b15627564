//! What every routine comes down to, once its arguments have passed their rules.

mod batch;
pub(crate) mod items;
pub(crate) mod method;
pub(crate) mod nest;
mod operand;
pub(crate) mod operations;

use enq_core::bytemuck::NoUninit;
use enq_kit::ElementType;

pub(crate) use self::batch::{MANY, SMALL};
pub(crate) use self::operand::{ABSENT, Factor, Operand, Storage};
pub(crate) use self::operations::Operation;
use self::operations::{ACCUMULATES, OVERWRITES};

/// A formula and its arguments, as a command takes them.
///
/// Its sizes agree, and its operands lie in memory that its [`Encoder`](crate::encoder::Encoder) has
/// borrowed for the use that the formula makes of them. Operands are made only from a call's
/// arguments and from the encoder's temporaries. The backends only transpose and slice them.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Problem {
    pub(crate) alpha: Factor,
    pub(crate) beta: Factor,
    pub(crate) a: Operand,
    pub(crate) b: Operand,
    pub(crate) c: Operand,
    pub(crate) d: Operand,
    pub(crate) offsets: [i32; 2],
    pub(crate) operation: Operation,
    pub(crate) padding: [u8; 7],
}

const _: () = assert!(size_of::<Problem>() == 2 * 32 + 4 * (9 * size_of::<usize>() + 8) + 16);

// SAFETY: it is integers, `bool`s and one-byte enums, and its size is the sum of theirs.
unsafe impl NoUninit for Problem {}

impl Operation {
    /// The product of matrices whose inputs have this type.
    #[inline(always)]
    pub(crate) const fn product_of(ty: ElementType) -> Self {
        if ty.is_classic() { Self::Gemm } else { Self::Mixed }
    }

    /// The problem with no arguments yet.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) const fn blank(self) -> Problem {
        let (none, one) = (Operand::ABSENT, Factor::ABSENT);
        Problem {
            alpha: one,
            beta: one,
            a: none,
            b: none,
            c: none,
            d: none,
            offsets: [0; 2],
            operation: self,
            padding: [0; 7],
        }
    }
}

impl Problem {
    /// `to ← from`.
    pub(crate) fn copy(from: Operand, to: Operand) -> Self {
        Self { a: from, c: to, ..Operation::Combine.blank() }
    }

    /// The type that picks the routine.
    #[inline]
    pub(crate) fn ty(&self) -> ElementType {
        if self.a.is_absent() { self.c.ty } else { self.a.ty }
    }

    /// Whether it gives every element of the memory that it writes a value, and reads none first.
    #[inline(always)]
    pub(crate) fn overwrites(&self) -> bool {
        let Self { beta, b, c, operation, .. } = self;
        let ignores_c = beta.is_on_host() && beta.value == [0; 16];
        match operation {
            Operation::Combine => c.step == 1 && (b.address != c.address || ignores_c),
            _ => {
                operation.has(OVERWRITES)
                    || (operation.has(ACCUMULATES) && ignores_c && c.is_full())
            }
        }
    }

    pub(crate) fn operands_mut(&mut self) -> [&mut Operand; 4] {
        [&mut self.a, &mut self.b, &mut self.c, &mut self.d]
    }

    /// The terms of a Hermitian update of what is stored. The transpose of `alpha·a·bᴴ` and its adjoint
    /// is the same sum for `conj(b)` and `conj(a)`.
    pub(crate) fn hermitian_terms(&self) -> (Operand, Operand) {
        match self.c.row_major {
            false => (self.a, self.b),
            true if self.b.is_absent() => (self.a.conj_if(true), self.b),
            true => (self.b.conj_if(true), self.a.conj_if(true)),
        }
    }

    /// Whether it has an `a`, which is empty.
    #[inline]
    pub(crate) fn has_no_terms(&self) -> bool {
        self.a.is_empty() && !self.a.is_absent()
    }

    /// What is left of it if `a` is empty and `c` is not. Libraries differ on what they do then.
    pub(crate) fn without_terms(&self) -> Self {
        let Self { beta, c, .. } = *self;
        match self.operation {
            Operation::Mixed => Self { alpha: Factor::zero(self.alpha.ty), ..*self },
            Operation::WideDot => *self,
            Operation::Herk | Operation::Her2k => {
                Self { beta, b: c, c, ..Operation::ScaleHermitian.blank() }
            }
            operation if operation.has(ACCUMULATES) => {
                Self { beta, b: c, c, ..Operation::Combine.blank() }
            }
            // What remains is a reduction, whose result is 0. An index is written as an `f64`, whose 0
            // has the same bits.
            _ => {
                let ty = if c.ty == ElementType::U64 { ElementType::F64 } else { c.ty };
                Self { c: Operand { ty, ..c }, ..Operation::Combine.blank() }
            }
        }
    }
}
