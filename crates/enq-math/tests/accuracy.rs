//! The error bounds and special values, against the system's maths library.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};

use enq_math::{ULPS, f32 as single, f64 as double};
use fastrand::Rng;

// std has no stable error functions, and its inverse hyperbolic ones lose accuracy at the edges.
unsafe extern "C" {
    safe fn asinh(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
}

/// Makes a module of two tests for each function, given its reference in `f64`.
macro_rules! cases {
    ($($name:ident($($arg:ident),+) = $reference:path;)*) => {
        #[test]
        fn every_listed_bound_is_tested() {
            let listed: Vec<_> = ULPS.iter().map(|row| row.0).collect();
            assert_eq!(listed, [$(stringify!($name)),*]);
        }

        $(mod $name {
            use super::*;

            #[test]
            fn keeps_its_bound_in_f32() {
                let bound = bounds(stringify!($name)).0;
                for [$($arg),+] in arguments(&SINGLE) {
                    let got = single::$name($($arg as f32),+).into();
                    let error = SINGLE.ulps(got, $reference($($arg),+));
                    assert!(error <= bound, "{:?} gave {got:e}: {error} ulps", [$($arg),+]);
                }
            }

            #[test]
            fn keeps_its_bound_in_f64() {
                // The reference has an error of its own.
                let bound = bounds(stringify!($name)).1 + 1.0;
                for [$($arg),+] in arguments(&DOUBLE) {
                    let got = double::$name($($arg),+);
                    let error = DOUBLE.ulps(got, $reference($($arg),+));
                    assert!(error <= bound, "{:?} gave {got:e}: {error} ulps", [$($arg),+]);
                }
            }
        })*
    };
}

cases! {
    exp(x) = f64::exp;
    exp2(x) = f64::exp2;
    exp_m1(x) = f64::exp_m1;
    ln(x) = f64::ln;
    log2(x) = f64::log2;
    log10(x) = f64::log10;
    ln_1p(x) = f64::ln_1p;
    powf(x, y) = f64::powf;
    sin(x) = f64::sin;
    cos(x) = f64::cos;
    tan(x) = f64::tan;
    asin(x) = f64::asin;
    acos(x) = f64::acos;
    atan(x) = f64::atan;
    atan2(y, x) = f64::atan2;
    sinh(x) = f64::sinh;
    cosh(x) = f64::cosh;
    tanh(x) = f64::tanh;
    asinh(x) = crate::asinh;
    acosh(x) = crate::acosh;
    atanh(x) = crate::atanh;
    cbrt(x) = f64::cbrt;
    hypot(x, y) = f64::hypot;
    erf(x) = crate::erf;
    erfc(x) = crate::erfc;
}

#[test]
fn approximations_keep_five_digits_and_the_limits() {
    fn check(approximate: fn(f32) -> f32, reference: fn(f64) -> f64) {
        for [x] in arguments(&SINGLE) {
            let (got, want) = (f64::from(approximate(x as f32)), reference(x));
            let close = x.is_finite() && want.is_finite() && (got / want - 1.0).abs() <= 1e-5;
            assert!(close || SINGLE.ulps(got, want) <= 2.0, "{x:e} gave {got:e}, not {want:e}");
        }
    }
    check(single::exp_approx, f64::exp);
    check(single::ln_approx, f64::ln);
    check(single::tanh_approx, f64::tanh);
}

#[test]
fn sin_cos_gives_the_bits_of_sin_and_cos() {
    for [x] in arguments::<1>(&DOUBLE).into_iter().filter(|[x]| x.is_finite()) {
        let (sin, cos) = enq_math::f64::sin_cos(x);
        let apart = [enq_math::f64::sin(x), enq_math::f64::cos(x)];
        assert_eq!([sin, cos].map(f64::to_bits), apart.map(f64::to_bits), "{x:e}");
    }
    for x in arguments::<1>(&SINGLE).into_iter().map(|[x]| x as f32).filter(|x| x.is_finite()) {
        let (sin, cos) = enq_math::f32::sin_cos(x);
        let apart = [enq_math::f32::sin(x), enq_math::f32::cos(x)];
        assert_eq!([sin, cos].map(f32::to_bits), apart.map(f32::to_bits), "{x:e}");
    }
}

#[test]
fn bounded_functions_reach_their_limits_and_never_pass_them() {
    for function in [single::tanh, single::tanh_approx, single::erf] {
        assert_eq!([-f32::INFINITY, f32::INFINITY].map(function), [-1.0, 1.0]);
        assert!(arguments(&SINGLE).iter().all(|&[x]| x.is_nan() || function(x as f32) <= 1.0));
    }
    assert_eq!([-f64::INFINITY, f64::INFINITY].map(double::tanh), [-1.0, 1.0]);
    assert_eq!([-f32::INFINITY, 0.0, f32::INFINITY].map(single::erfc), [2.0, 1.0, 0.0]);
    assert_eq!(single::exp_m1(-f32::INFINITY), -1.0);
    assert_eq!(double::exp_m1(-f64::INFINITY), -1.0);
    assert_eq!([single::exp, single::cosh, single::cos].map(|function| function(0.0)), [1.0; 3]);
    assert_eq!([double::exp, double::cosh].map(|function| function(0.0)), [1.0; 2]);
}

#[test]
fn whole_powers_roots_and_logarithms_are_exact() {
    let mut power = f64::from_bits(1);
    for n in -1074..1024 {
        assert_eq!((double::exp2(n.into()), double::log2(power)), (power, n.into()));
        if (-149..128).contains(&n) {
            let (n, power) = (n as f32, power as f32);
            assert_eq!([single::exp2(n), single::powf(2.0, n)], [power; 2]);
            assert_eq!(single::log2(power), n);
        }
        power *= 2.0;
    }
    for n in 0..=10 {
        assert_eq!(single::log10(10_u64.pow(n) as f32), n as f32);
        assert_eq!(double::log10(10_u64.pow(n) as f64), f64::from(n));
    }
    for x in (-255_i16..256).map(f32::from) {
        assert_eq!((single::powf(x, 3.0), single::cbrt(x * x * x)), (x * x * x, x));
    }
}

fn bounds(name: &str) -> (f64, f64) {
    let &(_, single, double) = ULPS.iter().find(|row| row.0 == name).expect("it is listed");
    (single.into(), double.into())
}

/// A float format, whose values are held as `f64`.
struct Format {
    round: fn(f64) -> f64,
    /// The value whose bits are the leading ones of the argument.
    from_bits: fn(u64) -> f64,
    epsilon: f64,
    min_normal: f64,
    max: f64,
}

const SINGLE: Format = Format {
    round: |x| (x as f32).into(),
    from_bits: |bits| f32::from_bits((bits >> 32) as u32).into(),
    epsilon: f32::EPSILON as f64,
    min_normal: f32::MIN_POSITIVE as f64,
    max: f32::MAX as f64,
};

const DOUBLE: Format = Format {
    round: |x| x,
    from_bits: f64::from_bits,
    epsilon: f64::EPSILON,
    min_normal: f64::MIN_POSITIVE,
    max: f64::MAX,
};

impl Format {
    /// The error of `got`. It is infinite for a wrong sign, or a wrong zero, infinity or NaN.
    fn ulps(&self, got: f64, want: f64) -> f64 {
        let rounded = (self.round)(want);
        if got.is_nan() && want.is_nan() {
            0.0
        } else if want == 0.0 || !rounded.is_finite() || !got.is_finite() {
            if got.to_bits() == rounded.to_bits() { 0.0 } else { f64::INFINITY }
        } else if got.signum() != want.signum() {
            f64::INFINITY
        } else {
            let binade = f64::from_bits(want.to_bits() & f64::INFINITY.to_bits());
            (got - want).abs() / (binade.max(self.min_normal) * self.epsilon)
        }
    }

    /// Special values, and the neighbourhoods where a method changes or a result leaves the range.
    fn edges(&self) -> Vec<f64> {
        let least = self.min_normal * self.epsilon;
        let mut centres = vec![0.0, least, self.min_normal, self.max, f64::INFINITY, f64::NAN];
        centres.extend([1e-20, 1e-4, 0.5 * LN_2, 0.5, 0.65, 1.0, SQRT_2, FRAC_PI_2, 2.0, 3.0, 4.0]);
        centres.extend([10.1, 1.0 / self.epsilon, 2.0 / self.epsilon, self.max.ln() + LN_2]);
        centres.extend([46, 67, 88, 109].map(|k| 2_f64.powi(k)));
        // Within 2^-29 of a multiple of π/2.
        centres.push(16_367_173.0 * 2_f64.powi(72));
        for limit in [least, self.min_normal, self.max] {
            centres.extend([limit.ln(), limit.log2()]);
        }
        let steps = [-1.0, -0.5, 0.0, 1.0].map(|step| 1.0 + step * self.epsilon);
        let around = centres.iter().flat_map(|x| steps.map(|step| (self.round)(x * step)));
        around.flat_map(|x| [x, -x]).collect()
    }
}

/// Every combination of edges, a strided sweep of all bit patterns, and seeded everyday values.
fn arguments<const N: usize>(format: &Format) -> Vec<[f64; N]> {
    const COUNT: u64 = 30_011;
    let mut rng = Rng::with_seed(1);
    let mut everyday = || {
        let spread = (2.0 * rng.f64() - 1.0) * 2_f64.powi(rng.i32(-6..11));
        (format.round)(spread + f64::from(rng.u8(..2)))
    };
    let edges = format.edges();
    let count = edges.len();
    let mut all: Vec<[f64; N]> = (0..count.pow(N as u32))
        .map(|index| std::array::from_fn(|place| edges[index / count.pow(place as u32) % count]))
        .collect();
    for index in 0..COUNT {
        let mut tuple = std::array::from_fn(|_| everyday());
        all.push(tuple);
        tuple[0] = (format.from_bits)(index * (u64::MAX / COUNT));
        all.push(tuple);
    }
    all
}
