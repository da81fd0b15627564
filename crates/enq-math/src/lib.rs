//! Maths functions that vectorise, for enq's kernels on the CPU.
//!
//! The modules [`mod@f32`] and [`mod@f64`] hold the same functions. They inline into the caller's
//! loop and use no branch, table or call, so the compiler can vectorise it. The exceptions, which
//! call `libm`, are the trigonometric, inverse hyperbolic, power, root and error functions of `f64`.
//!
//! Results are the same bits on every instruction set, apart from the sign and payload of a NaN.
//! Zeros, subnormals, infinities and NaN behave as in C, and [`ULPS`] bounds the errors. On x86,
//! enable the `fma` target feature in the caller: without it, every fused multiply-add is a call.
//!
//! ```
//! let mut values = [-f32::INFINITY, 0.0, 20.0];
//! for x in &mut values {
//!     *x = enq_math::f32::tanh(*x);
//! }
//! assert_eq!(values, [-1.0, 0.0, 1.0]);
//! ```

mod convert;
mod erf;
mod exp;
mod fits;
mod log;
mod power;
mod real;
mod trig;

pub use convert::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16};

/// Makes both modules and the table of bounds from one list.
macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        $name:ident($($arg:ident),+) = $single:path: $single_ulps:literal, $double:path: $double_ulps:literal;
    )*) => {
        /// Each function's name, and its error bounds for `f32` and for `f64`, in units in the
        /// last place of the exact result.
        pub const ULPS: &[(&str, u32, u32)] = &[$((stringify!($name), $single_ulps, $double_ulps)),*];

        /// The functions in single precision.
        pub mod f32 {
            use crate::{erf, exp, log, power, trig};
            pub use crate::{exp::{exp_approx, tanh_approx}, log::ln_approx, trig::sin_cos};
            $(
                $(#[$doc])*
                #[inline(always)]
                pub fn $name($($arg: f32),+) -> f32 {
                    $single($($arg),+)
                }
            )*
        }

        /// The functions in double precision.
        pub mod f64 {
            use crate::{exp, log};

            /// [`sin`] and [`cos`] of `x` radians, from one reduction of the angle.
            #[inline(always)]
            pub fn sin_cos(x: f64) -> (f64, f64) {
                libm::sincos(x)
            }
            $(
                $(#[$doc])*
                #[inline(always)]
                pub fn $name($($arg: f64),+) -> f64 {
                    $double($($arg),+)
                }
            )*
        }
    };
}

functions! {
    /// `e^x`.
    exp(x) = exp::exp: 2, exp::exp: 2;
    /// `2^x`.
    exp2(x) = exp::exp2: 2, exp::exp2: 2;
    /// `e^x - 1`, accurate near zero too.
    exp_m1(x) = exp::exp_m1: 2, exp::exp_m1: 2;
    /// The natural logarithm.
    ln(x) = log::ln: 2, log::ln: 2;
    /// The logarithm to base 2.
    log2(x) = log::log2: 2, log::log2: 2;
    /// The logarithm to base 10.
    log10(x) = log::log10: 2, log::log10: 2;
    /// `ln(1 + x)`, accurate near zero too.
    ln_1p(x) = log::ln_1p: 2, log::ln_1p: 2;
    /// `x^y`.
    powf(x, y) = power::powf: 1, libm::pow: 1;
    /// The sine of `x` radians.
    sin(x) = trig::sin: 1, libm::sin: 1;
    /// The cosine of `x` radians.
    cos(x) = trig::cos: 1, libm::cos: 1;
    /// The tangent of `x` radians.
    tan(x) = trig::tan: 1, libm::tan: 1;
    /// The inverse sine, in `[-π/2, π/2]`.
    asin(x) = trig::asin: 2, libm::asin: 1;
    /// The inverse cosine, in `[0, π]`.
    acos(x) = trig::acos: 2, libm::acos: 1;
    /// The inverse tangent, in `[-π/2, π/2]`.
    atan(x) = trig::atan: 2, libm::atan: 1;
    /// The angle of the point `(x, y)`, in `[-π, π]`.
    atan2(y, x) = trig::atan2: 2, libm::atan2: 2;
    /// The hyperbolic sine.
    sinh(x) = exp::sinh: 2, exp::sinh: 2;
    /// The hyperbolic cosine.
    cosh(x) = exp::cosh: 2, exp::cosh: 2;
    /// The hyperbolic tangent.
    tanh(x) = exp::tanh: 2, exp::tanh: 2;
    /// The inverse hyperbolic sine.
    asinh(x) = log::asinh: 1, libm::asinh: 2;
    /// The inverse hyperbolic cosine.
    acosh(x) = log::acosh: 1, log::acosh_f64: 2;
    /// The inverse hyperbolic tangent.
    atanh(x) = log::atanh: 1, libm::atanh: 2;
    /// The cube root.
    cbrt(x) = power::cbrt: 1, libm::cbrt: 1;
    /// `√(x² + y²)`, with no overflow or underflow on the way.
    hypot(x, y) = power::hypot: 1, libm::hypot: 2;
    /// The error function.
    erf(x) = erf::erf: 2, libm::erf: 1;
    /// `1 - erf(x)`, accurate for large `x` too.
    erfc(x) = erf::erfc: 4, libm::erfc: 4;
}
