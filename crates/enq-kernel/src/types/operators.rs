//! Rust's operators on vectors and masks, for the host. They compute what kernel code does, and a zero
//! divisor panics, as it does for an integer.

use std::ops;

use super::mixed::{Arithmetic, Bitwise, Remainder, Shift};
use super::ops::{Bits, Int, Number, Real};
use super::{Mask, VecN, Width};
use crate::__private::on_host;

/// Implements each operator and its assigning form through the language's function, for whatever that
/// takes on the right of a vector or a mask. Rust allows no such generic `impl` for the left, so the
/// numbers there are listed.
macro_rules! operators {
    ($numbers:tt $masks:tt: $($operator:ident $method:ident $assign:ident $assign_method:ident = $owner:ident::$function:ident($($faults:ident)?);)*) => {$(
        operators!(@right [T: Real, W: Width] VecN<T, W>: $operator $method $assign $assign_method = $owner::$function($($faults)?));
        operators!(@masks $masks $operator $method $assign $assign_method = $owner::$function());
        operators!(@left $numbers $operator $method = $owner::$function ($($faults)?));
    )*};
    (@masks [] $($rest:tt)*) => {};
    (@masks [Mask] $($rest:tt)*) => {
        operators!(@right [W: Width] Mask<W>: $($rest)*);
    };
    (@right [$($generic:tt)*] $own:ty: $operator:ident $method:ident $assign:ident $assign_method:ident = $owner:ident::$function:ident $faults:tt) => {
        impl<Other, $($generic)*> ops::$operator<Other> for $own
        where
            Self: $owner<Other, Self>,
        {
            type Output = Self;

            #[inline(always)]
            #[track_caller]
            fn $method(self, other: Other) -> Self {
                operators!(@call $owner::$function(self, other) $faults)
            }
        }

        impl<Other, $($generic)*> ops::$assign<Other> for $own
        where
            Self: $owner<Other, Self>,
        {
            #[inline(always)]
            #[track_caller]
            fn $assign_method(&mut self, other: Other) {
                *self = ops::$operator::$method(*self, other);
            }
        }
    };
    (@left [$($(#[$condition:meta])* $number:ty),*] $operator:ident $method:ident = $owner:ident::$function:ident $faults:tt) => {$(
        $(#[$condition])*
        impl<W: Width> ops::$operator<VecN<$number, W>> for $number {
            type Output = VecN<$number, W>;

            #[inline(always)]
            #[track_caller]
            fn $method(self, other: VecN<$number, W>) -> VecN<$number, W> {
                operators!(@call $owner::$function(self, other) $faults)
            }
        }
    )*};
    (@call $owner:ident::$function:ident($a:expr, $b:expr) ()) => {
        $owner::$function($a, $b)
    };
    (@call $owner:ident::$function:ident($a:expr, $b:expr) ($faults:ident)) => {
        on_host(|$faults| $owner::$function($a, $b, $faults))
    };
}

operators! {
    [
        i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64,
        #[cfg(feature = "f16")] half::f16, #[cfg(feature = "f16")] half::bf16
    ] []:
    Add add AddAssign add_assign = Arithmetic::add();
    Sub sub SubAssign sub_assign = Arithmetic::sub();
    Mul mul MulAssign mul_assign = Arithmetic::mul();
    Div div DivAssign div_assign = Arithmetic::div(faults);
    Rem rem RemAssign rem_assign = Remainder::rem(faults);
}

operators! {
    [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize] [Mask]:
    BitAnd bitand BitAndAssign bitand_assign = Bitwise::and();
    BitOr bitor BitOrAssign bitor_assign = Bitwise::or();
    BitXor bitxor BitXorAssign bitxor_assign = Bitwise::xor();
}

operators! {
    [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize] []:
    Shl shl ShlAssign shl_assign = Shift::shl();
    Shr shr ShrAssign shr_assign = Shift::shr();
}

macro_rules! unary_operators {
    ($([$($generic:tt)*] $own:ty: $operator:ident $method:ident = $function:path;)*) => {$(
        impl<$($generic)*> ops::$operator for $own {
            type Output = Self;

            #[inline(always)]
            fn $method(self) -> Self {
                $function(self)
            }
        }
    )*};
}

unary_operators! {
    [T: Real, W: Width] VecN<T, W>: Neg neg = Number::neg;
    [T: Int, W: Width] VecN<T, W>: Not not = Bits::not;
    [W: Width] Mask<W>: Not not = Bits::not;
}
