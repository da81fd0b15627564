//! Cooperative matrices: 16 × 16 numbers that a team of 32 work-items holds together.
//!
//! Every device spreads a matrix over the team as NVIDIA's `mma` instruction does. A matrix is four
//! blocks of 8 × 8, numbered down and then across, and a work-item has two neighbours of each.

mod memory;
mod team;

use std::array::from_fn;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub use memory::{MatrixElement, MatrixSource, MatrixTarget};

use super::indexing::{__Access, __Indexed, __IndexedMut};
use super::{Combine, Group};
use crate::ir::{Constant, FloatKind, Operand};
use crate::types::kernel_type;
use crate::types::ops::{self, sealed::Sealed};
use crate::types::places::Indexable;
use crate::{Float, Int, KernelType, Real};

/// The work-items that hold a cooperative matrix, on every device. Teams are runs of consecutive
/// [`local_index`](Group::local_index)es, so a sub-group of 64 is two teams.
pub const TEAM_SIZE: usize = 32;

/// What the operands of [`Group::mma`] are made of: `f16` and `bf16`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of a cooperative product",
    note = "use `f16` or `bf16`; generic code bounds its type by `HalfFloat`"
)]
pub trait HalfFloat: Float + MatrixElement<Number = Self> {
    #[doc(hidden)]
    const KIND: FloatKind;
}

#[cfg(feature = "f16")]
impl HalfFloat for half::f16 {
    const KIND: FloatKind = FloatKind::F16;
}

#[cfg(feature = "f16")]
impl HalfFloat for half::bf16 {
    const KIND: FloatKind = FloatKind::Bf16;
}

/// A matrix of 16 × 16 that a [team](TEAM_SIZE) holds: [`MatrixA`], [`MatrixB`] or [`Accumulator`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a cooperative matrix",
    note = "`MatrixA`, `MatrixB` and `Accumulator` are"
)]
pub trait CooperativeMatrix: KernelType + Sealed {
    /// The type of its elements.
    type Number: Real;
    /// Whether a work-item's two elements of a block are neighbours in a column, and not in a row.
    #[doc(hidden)]
    const IS_RIGHT: bool;
    #[doc(hidden)]
    fn from_elements(elements: [Self::Number; 8]) -> Self;
    #[doc(hidden)]
    fn elements(self) -> [Self::Number; 8];
}

/// [`MatrixA`] and [`MatrixB`], each of which is the other's transpose at no cost.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `MatrixA` or a `MatrixB`",
    note = "`g.to_operand(sums)` makes a `MatrixA` of an `Accumulator`"
)]
pub trait MatrixOperand: CooperativeMatrix {
    /// The other one.
    type Transposed: CooperativeMatrix<Number = Self::Number>;
}

macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident: $is_right:literal, $other:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name<T> {
            words: [u32; 4],
            number: PhantomData<T>,
        }

        impl<T> $name<T> {
            /// The matrix of zeros.
            pub const ZERO: Self = Self { words: [0; 4], number: PhantomData };
        }

        kernel_type!(
            [T: HalfFloat] $name<T> = Operand { kind: T::KIND, is_right: $is_right }.ty(),
            Self::ZERO,
            |matrix| Constant::Parts(vec![Constant::parts(&matrix.words)])
        );

        impl<T> Sealed for $name<T> {}

        impl<T: HalfFloat> CooperativeMatrix for $name<T> {
            type Number = T;
            const IS_RIGHT: bool = $is_right;

            #[inline(always)]
            fn from_elements(elements: [T; 8]) -> Self {
                Self { words: bytemuck::cast(elements), number: PhantomData }
            }

            #[inline(always)]
            fn elements(self) -> [T; 8] {
                bytemuck::cast(self.words)
            }
        }

        impl<T: HalfFloat> MatrixOperand for $name<T> {
            type Transposed = $other<T>;
        }
    )*};
}

operands! {
    /// A work-item's share of the left operand of [`Group::mma`].
    MatrixA: false, MatrixB;
    /// A work-item's share of the right operand of [`Group::mma`].
    MatrixB: true, MatrixA;
}

/// A work-item's share of the sums of [`Group::mma`]: the elements `sums[0]` to `sums[7]`.
///
/// They lie in two rows and four columns. Element `i` is in the work-item's own row number
/// `i / 2 % 2` and own column number `i % 2 + i / 4 * 2`. [`Group::element_position`] says where that is.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Accumulator([f32; 8]);

impl Accumulator {
    /// The matrix of zeros.
    pub const ZERO: Self = Self([0.0; 8]);
}

kernel_type!([] Accumulator = <[f32; 8]>::ty(), Self::ZERO, |sums| Constant::parts(&sums.0));

impl Sealed for Accumulator {}

impl CooperativeMatrix for Accumulator {
    type Number = f32;
    const IS_RIGHT: bool = false;

    #[inline(always)]
    fn from_elements(elements: [f32; 8]) -> Self {
        Self(elements)
    }

    #[inline(always)]
    fn elements(self) -> [f32; 8] {
        self.0
    }
}

impl Index<usize> for Accumulator {
    type Output = f32;

    fn index(&self, element: usize) -> &f32 {
        &self.0[element]
    }
}

impl IndexMut<usize> for Accumulator {
    fn index_mut(&mut self, element: usize) -> &mut f32 {
        &mut self.0[element]
    }
}

impl Indexable for Accumulator {}

impl __Indexed<f32> for Accumulator {
    #[inline(always)]
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> &f32 {
        self.0.__at(index, access)
    }
}

impl __IndexedMut<f32> for Accumulator {
    #[inline(always)]
    fn __at_mut(&mut self, index: impl Int, access: &__Access<'_>) -> &mut f32 {
        self.0.__at_mut(index, access)
    }
}

/// The row and the column of a work-item's element of a [`MatrixA`] or an [`Accumulator`].
#[inline(always)]
const fn position(member: usize, element: usize) -> (usize, usize) {
    (element / 2 % 2 * 8 + member / 4, element / 4 % 2 * 8 + member % 4 * 2 + element % 2)
}

/// Arithmetic on cooperative matrices. The whole sub-group must reach the `async` methods together.
impl Group {
    /// The work-item's position in its team.
    #[inline(always)]
    fn member(self) -> usize {
        self.local_index() % TEAM_SIZE
    }

    /// `a·b + sums`. The products are exact; the order and the rounding of the sum depend on the device.
    #[inline(always)]
    pub async fn mma<T: HalfFloat>(
        self,
        a: MatrixA<T>,
        b: MatrixB<T>,
        sums: Accumulator,
    ) -> Accumulator {
        let product = team::product(self, a, b).await;
        Accumulator(from_fn(|i| sums.0[i] + product[i]))
    }

    /// The elements of each of the work-item's two rows, combined.
    #[inline(always)]
    pub async fn reduce_rows<C: Combine<f32>>(self, sums: Accumulator, _how: C) -> [f32; 2] {
        let pair = |i: usize| C::combine(sums.0[i], sums.0[i + 1]);
        let own = [0, 2].map(|i| C::combine(pair(i), pair(i + 4)));
        self.combine_among::<C, 2>(own, &[1, 2]).await
    }

    /// The elements of each of the work-item's four columns, combined.
    #[inline(always)]
    pub async fn reduce_columns<C: Combine<f32>>(self, sums: Accumulator, _how: C) -> [f32; 4] {
        let own = [0, 1, 4, 5].map(|i| C::combine(sums.0[i], sums.0[i + 2]));
        self.combine_among::<C, 4>(own, &[4, 8, 16]).await
    }

    /// Combines each value with those of the work-items whose lanes differ only in these bits.
    #[inline(always)]
    async fn combine_among<C: Combine<f32>, const N: usize>(
        self,
        mut values: [f32; N],
        bits: &[usize],
    ) -> [f32; N] {
        for value in &mut values {
            for &bit in bits {
                *value = C::combine(*value, self.shuffle_xor(*value, bit).await);
            }
        }
        values
    }

    /// `sums`, with each of the work-item's two rows multiplied by its factor.
    #[inline(always)]
    pub fn scale_rows(self, sums: Accumulator, factors: [f32; 2]) -> Accumulator {
        Accumulator(from_fn(|i| sums.0[i] * factors[i / 2 % 2]))
    }

    /// The row and the column of the work-item's element `sums[element % 8]`.
    #[inline(always)]
    pub fn element_position(self, element: impl Int) -> (u32, u32) {
        let (row, column) = position(self.member(), ops::cast(element));
        (row as u32, column as u32)
    }

    /// `sums`, rounded to `T`: to store, or as the left operand of the next product.
    #[inline(always)]
    pub fn to_operand<T: HalfFloat>(self, sums: Accumulator) -> MatrixA<T> {
        MatrixA::from_elements(sums.0.map(ops::cast))
    }

    /// `a` in `f32`, where its elements can be reached.
    #[inline(always)]
    pub fn to_accumulator<T: HalfFloat>(self, a: MatrixA<T>) -> Accumulator {
        Accumulator(a.elements().map(ops::cast))
    }

    /// The transpose of a [`MatrixA`] as a [`MatrixB`], or the reverse. No work-items exchange anything.
    #[inline(always)]
    pub fn transpose_operand<M: MatrixOperand>(self, matrix: M) -> M::Transposed {
        let own = matrix.elements();
        CooperativeMatrix::from_elements([0, 1, 4, 5, 2, 3, 6, 7].map(|i| own[i]))
    }
}
