//! Maths functions for enq's kernels on the CPU.

mod convert;

pub use convert::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16};

/// Each function's name, and its error bound in ulps for `f32` and for `f64`.
pub const ULPS: &[(&str, u32, u32)] = &[
    ("exp", 2, 2),
    ("exp2", 2, 2),
    ("exp_m1", 2, 2),
    ("ln", 2, 2),
    ("log2", 2, 2),
    ("log10", 2, 2),
    ("ln_1p", 2, 2),
    ("powf", 4, 4),
    ("sin", 2, 2),
    ("cos", 2, 2),
    ("tan", 4, 4),
    ("asin", 2, 2),
    ("acos", 2, 2),
    ("atan", 2, 2),
    ("atan2", 2, 2),
    ("sinh", 2, 2),
    ("cosh", 2, 2),
    ("tanh", 2, 2),
    ("asinh", 2, 2),
    ("acosh", 2, 2),
    ("atanh", 2, 2),
    ("cbrt", 2, 2),
    ("hypot", 2, 2),
    ("erf", 2, 2),
    ("erfc", 4, 4),
];

/// Single precision.
pub mod f32 {
    /// C's `expf`.
    #[inline(always)]
    pub fn exp(x: f32) -> f32 {
        libm::expf(x)
    }
    /// C's `exp2f`.
    #[inline(always)]
    pub fn exp2(x: f32) -> f32 {
        libm::exp2f(x)
    }
    /// C's `expm1f`.
    #[inline(always)]
    pub fn exp_m1(x: f32) -> f32 {
        libm::expm1f(x)
    }
    /// C's `logf`.
    #[inline(always)]
    pub fn ln(x: f32) -> f32 {
        libm::logf(x)
    }
    /// C's `log2f`.
    #[inline(always)]
    pub fn log2(x: f32) -> f32 {
        libm::log2f(x)
    }
    /// C's `log10f`.
    #[inline(always)]
    pub fn log10(x: f32) -> f32 {
        libm::log10f(x)
    }
    /// C's `log1pf`.
    #[inline(always)]
    pub fn ln_1p(x: f32) -> f32 {
        libm::log1pf(x)
    }
    /// C's `powf`.
    #[inline(always)]
    pub fn powf(x: f32, y: f32) -> f32 {
        libm::powf(x, y)
    }
    /// C's `sinf`.
    #[inline(always)]
    pub fn sin(x: f32) -> f32 {
        libm::sinf(x)
    }
    /// C's `cosf`.
    #[inline(always)]
    pub fn cos(x: f32) -> f32 {
        libm::cosf(x)
    }
    /// C's `tanf`.
    #[inline(always)]
    pub fn tan(x: f32) -> f32 {
        libm::tanf(x)
    }
    /// C's `asinf`.
    #[inline(always)]
    pub fn asin(x: f32) -> f32 {
        libm::asinf(x)
    }
    /// C's `acosf`.
    #[inline(always)]
    pub fn acos(x: f32) -> f32 {
        libm::acosf(x)
    }
    /// C's `atanf`.
    #[inline(always)]
    pub fn atan(x: f32) -> f32 {
        libm::atanf(x)
    }
    /// C's `atan2f`.
    #[inline(always)]
    pub fn atan2(y: f32, x: f32) -> f32 {
        libm::atan2f(y, x)
    }
    /// C's `sinhf`.
    #[inline(always)]
    pub fn sinh(x: f32) -> f32 {
        libm::sinhf(x)
    }
    /// C's `coshf`.
    #[inline(always)]
    pub fn cosh(x: f32) -> f32 {
        libm::coshf(x)
    }
    /// C's `tanhf`.
    #[inline(always)]
    pub fn tanh(x: f32) -> f32 {
        libm::tanhf(x)
    }
    /// C's `asinhf`.
    #[inline(always)]
    pub fn asinh(x: f32) -> f32 {
        libm::asinhf(x)
    }
    /// C's `acoshf`.
    #[inline(always)]
    pub fn acosh(x: f32) -> f32 {
        libm::acoshf(x)
    }
    /// C's `atanhf`.
    #[inline(always)]
    pub fn atanh(x: f32) -> f32 {
        libm::atanhf(x)
    }
    /// C's `cbrtf`.
    #[inline(always)]
    pub fn cbrt(x: f32) -> f32 {
        libm::cbrtf(x)
    }
    /// C's `hypotf`.
    #[inline(always)]
    pub fn hypot(x: f32, y: f32) -> f32 {
        libm::hypotf(x, y)
    }
    /// C's `erff`.
    #[inline(always)]
    pub fn erf(x: f32) -> f32 {
        libm::erff(x)
    }
    /// C's `erfcf`.
    #[inline(always)]
    pub fn erfc(x: f32) -> f32 {
        libm::erfcf(x)
    }
    /// C's `expf`.
    #[inline(always)]
    pub fn exp_approx(x: f32) -> f32 {
        libm::expf(x)
    }
    /// C's `logf`.
    #[inline(always)]
    pub fn ln_approx(x: f32) -> f32 {
        libm::logf(x)
    }
    /// C's `tanhf`.
    #[inline(always)]
    pub fn tanh_approx(x: f32) -> f32 {
        libm::tanhf(x)
    }
}

/// Single precision.
pub mod f64 {
    /// C's `exp`.
    #[inline(always)]
    pub fn exp(x: f64) -> f64 {
        libm::exp(x)
    }
    /// C's `exp2`.
    #[inline(always)]
    pub fn exp2(x: f64) -> f64 {
        libm::exp2(x)
    }
    /// C's `expm1`.
    #[inline(always)]
    pub fn exp_m1(x: f64) -> f64 {
        libm::expm1(x)
    }
    /// C's `log`.
    #[inline(always)]
    pub fn ln(x: f64) -> f64 {
        libm::log(x)
    }
    /// C's `log2`.
    #[inline(always)]
    pub fn log2(x: f64) -> f64 {
        libm::log2(x)
    }
    /// C's `log10`.
    #[inline(always)]
    pub fn log10(x: f64) -> f64 {
        libm::log10(x)
    }
    /// C's `log1p`.
    #[inline(always)]
    pub fn ln_1p(x: f64) -> f64 {
        libm::log1p(x)
    }
    /// C's `pow`.
    #[inline(always)]
    pub fn powf(x: f64, y: f64) -> f64 {
        libm::pow(x, y)
    }
    /// C's `sin`.
    #[inline(always)]
    pub fn sin(x: f64) -> f64 {
        libm::sin(x)
    }
    /// C's `cos`.
    #[inline(always)]
    pub fn cos(x: f64) -> f64 {
        libm::cos(x)
    }
    /// C's `tan`.
    #[inline(always)]
    pub fn tan(x: f64) -> f64 {
        libm::tan(x)
    }
    /// C's `asin`.
    #[inline(always)]
    pub fn asin(x: f64) -> f64 {
        libm::asin(x)
    }
    /// C's `acos`.
    #[inline(always)]
    pub fn acos(x: f64) -> f64 {
        libm::acos(x)
    }
    /// C's `atan`.
    #[inline(always)]
    pub fn atan(x: f64) -> f64 {
        libm::atan(x)
    }
    /// C's `atan2`.
    #[inline(always)]
    pub fn atan2(y: f64, x: f64) -> f64 {
        libm::atan2(y, x)
    }
    /// C's `sinh`.
    #[inline(always)]
    pub fn sinh(x: f64) -> f64 {
        libm::sinh(x)
    }
    /// C's `cosh`.
    #[inline(always)]
    pub fn cosh(x: f64) -> f64 {
        libm::cosh(x)
    }
    /// C's `tanh`.
    #[inline(always)]
    pub fn tanh(x: f64) -> f64 {
        libm::tanh(x)
    }
    /// C's `asinh`.
    #[inline(always)]
    pub fn asinh(x: f64) -> f64 {
        libm::asinh(x)
    }
    /// C's `acosh`.
    #[inline(always)]
    pub fn acosh(x: f64) -> f64 {
        libm::acosh(x)
    }
    /// C's `atanh`.
    #[inline(always)]
    pub fn atanh(x: f64) -> f64 {
        libm::atanh(x)
    }
    /// C's `cbrt`.
    #[inline(always)]
    pub fn cbrt(x: f64) -> f64 {
        libm::cbrt(x)
    }
    /// C's `hypot`.
    #[inline(always)]
    pub fn hypot(x: f64, y: f64) -> f64 {
        libm::hypot(x, y)
    }
    /// C's `erf`.
    #[inline(always)]
    pub fn erf(x: f64) -> f64 {
        libm::erf(x)
    }
    /// C's `erfc`.
    #[inline(always)]
    pub fn erfc(x: f64) -> f64 {
        libm::erfc(x)
    }
}
