//! The types of values in kernel code, and the arithmetic that the CPU does on them.

pub mod associated;
mod complex;
mod float;
pub(crate) mod formulas;
pub mod gate;
mod horizontal;
mod int;
mod lanewise;
mod mask;
pub mod methods;
mod mixed;
mod operators;
pub mod ops;
pub mod places;
pub(crate) mod summand;
mod vector;

pub use mask::Mask;
pub use vector::{Vec1, Vec2, Vec3, Vec4, Vec8, Vec16, VecN, W1, W2, W3, W4, W8, W16, Width};

use crate::ir::{Constant, Structure, Ty, Typed};

/// A type that kernel code can hold: numbers, `bool`, vectors, and arrays, tuples, structs and
/// enums of those. Derive it for a type of your own.
///
/// To be a kernel's argument it must also have no padding ([`bytemuck::NoUninit`]), and to be a
/// buffer's element it must be [`bytemuck::Pod`].
///
/// # Safety
/// Do not implement it by hand: the derive describes the type's layout to the GPU's compiler.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in kernel code",
    note = "use numbers, vectors, arrays and tuples, or add `#[derive(KernelType)]` to it. For an `Option`, use a `bool` beside the value"
)]
pub unsafe trait KernelType: Owned + Send + Sync + 'static {}

/// What a variable of kernel code can hold, if it has no reference to one value in it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a value that kernel code can compute with or return",
    note = "dereference a reference, and add `#[derive(KernelType)]` to a type of your own"
)]
#[doc(hidden)]
pub trait Owned: Typed + Copy {
    /// What a read at a bad index gives, and what a function returns when a fault ends it.
    fn __zero() -> Self;
}

/// What `+`, `-`, `*`, `/`, `==` and `mul_add` work on: every [`Real`], complex numbers and vectors.
///
/// Generic code also gets `T::ZERO` and `T::ONE`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    note = "cast it with `as`, or bound a generic type by `Number`"
)]
pub trait Number: ops::Number {}

/// The integers and the floats. Beyond [`Number`] they have `%`, `<` and its kin, casts with `as`,
/// `abs`, `min`, `max`, `clamp`, `signum`, `div_euclid` and `rem_euclid`; and `T::MIN`, `T::MAX` and
/// `T::from_f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer or a float",
    note = "cast it with `as`, or bound a generic type by `Real`"
)]
pub trait Real: Number + ops::Real {}

/// The integers. Beyond [`Real`] they have the bit operators, shifts, `count_ones`,
/// `leading_zeros`, `trailing_zeros`, `reverse_bits`, `swap_bytes`, `rotate_left`, `rotate_right`,
/// `pow`, `div_ceil`, `saturating_add`, `saturating_sub` and `mul_high`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    note = "cast it with `as`, or bound a generic type by `Int`"
)]
pub trait Int: Real + ops::Int {}

/// `f16`, `bf16`, `f32` and `f64`. Beyond [`Real`] they have the maths functions; and `T::INFINITY`,
/// `T::NEG_INFINITY`, `T::NAN` and `T::EPSILON`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float",
    note = "cast it with `as`, or bound a generic type by `Float`"
)]
pub trait Float: Real + ops::Float {}

/// The floats and the complex numbers, for code that is generic over both.
///
/// `T::Part` is the [`Float`] of its parts, and `T::IS_COMPLEX` tells the two kinds apart. Beyond
/// [`Number`] they have `re`, `im`, `conj`, `norm`, `norm_sqr`, `l1_norm`, `arg`, `scale`, `unscale` and
/// `inv`; `sqrt`, `exp` and the other elementary functions; `T::from_parts` and `T::from_real`; and
/// arithmetic with a `T::Part` on either side. A float's imaginary part is zero.
pub trait ComplexField: Number + ops::ComplexField {}

impl<T: ops::ComplexField> ComplexField for T {}
#[diagnostic::do_not_recommend]
impl<T: ops::Number> Number for T {}
#[diagnostic::do_not_recommend]
impl<T: ops::Real> Real for T {}
#[diagnostic::do_not_recommend]
impl<T: ops::Int> Int for T {}
#[diagnostic::do_not_recommend]
impl<T: ops::Float> Float for T {}

/// Implements the traits of a kernel type.
macro_rules! kernel_type {
    ([$($generic:tt)*] $own:ty = $ty:expr, $zero:expr, |$value:ident| $constant:expr) => {
        // SAFETY: the emitter gives this `Ty` the type's layout, or it never lies in memory.
        unsafe impl<$($generic)*> $crate::ir::Typed for $own {
            fn ty() -> $crate::ir::Ty {
                $ty
            }

            fn constant(&self) -> $crate::ir::Constant {
                let $value = self;
                $constant
            }
        }

        $crate::types::owned!([$($generic)*] $own = $zero);

        // SAFETY: as above.
        unsafe impl<$($generic)*> $crate::KernelType for $own {}
    };
}

macro_rules! owned {
    ([$($generic:tt)*] $own:ty = $zero:expr) => {
        impl<$($generic)*> $crate::types::Owned for $own {
            #[inline(always)]
            fn __zero() -> Self {
                $zero
            }
        }
    };
}
pub(crate) use kernel_type;
pub(crate) use owned;

kernel_type!([]() = Ty::Unit, {}, |_unit| Constant::ZERO);
kernel_type!([] bool = Ty::Bool, false, |value| Constant::Bits(u64::from(*value)));

// SAFETY: the emitter gives an array of plain data its layout, and no other lies in memory that a GPU shares.
unsafe impl<T: Owned, const N: usize> Typed for [T; N] {
    fn ty() -> Ty {
        Ty::Array(T::ty().into(), N)
    }

    fn constant(&self) -> Constant {
        Constant::parts(self)
    }
}

owned!([T: Owned, const N: usize] [T; N] = [T::__zero(); N]);
owned!([T: Typed] &[T] = &[]);

// SAFETY: as above.
unsafe impl<T: KernelType, const N: usize> KernelType for [T; N] {}

/// A tuple may hold references too, so it is typed more widely than it is a constant.
macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {$(
        // SAFETY: a tuple is not plain data, so it never lies in memory that a GPU shares.
        unsafe impl<$($part: Typed),*> Typed for ($($part,)*) {
            fn ty() -> Ty {
                Ty::structure::<u8>(Structure::TUPLE, &[$((stringify!($index), $part::ty)),*])
            }

            fn constant(&self) -> Constant {
                Constant::Parts(vec![$(self.$index.constant()),*])
            }
        }

        impl<$($part),*> places::BuiltinFields for ($($part,)*) {}

        owned!([$($part: Owned),*] ($($part,)*) = ($($part::__zero(),)*));

        // SAFETY: as above.
        unsafe impl<$($part: KernelType),*> KernelType for ($($part,)*) {}
    )*};
}

tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

/// Implements [`Typed`] for something that only lives in a function's variables.
macro_rules! handle_type {
    ($([$($generic:tt)*] $own:ty = $ty:expr;)*) => {$(
        // SAFETY: it never lies in memory that a GPU shares.
        unsafe impl<$($generic)*> $crate::ir::Typed for $own {
            fn ty() -> $crate::ir::Ty {
                $ty
            }
        }
    )*};
}
pub(crate) use handle_type;

handle_type! {
    [T: Typed] &T = Ty::Pointer(T::ty().into());
    [T: Typed] &mut T = Ty::Pointer(T::ty().into());
    [T: Typed] Option<&T> = Ty::Optional(T::ty().into());
    [T: Typed] Option<&mut T> = Ty::Optional(T::ty().into());
    [T: Typed] &[T] = Ty::Slice(T::ty().into(), crate::ir::Memory::ReadOnly);
}
