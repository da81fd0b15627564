//! Complex numbers with real operands and in functions, against `num-complex` and C's special values.

use std::any::type_name;

use enq_kernel::Kernel;
use enq_kernel::prelude::*;
use fastrand::Rng;

use super::table::Rounded;
use crate::Target;
use crate::check::{Checked, ensure};

cases![
    arithmetic_with_real_numbers_matches_num_complex_bit_for_bit,
    complex_functions_are_accurate_and_keep_special_values,
    one_kernel_serves_real_and_complex_elements,
];

pub(super) fn kernels() -> Vec<Kernel> {
    let own = [
        functions::kernel::<f16>(),
        functions::kernel::<f32>(),
        functions::kernel::<f64>(),
        reflect::kernel::<f32>(),
        reflect::kernel::<Complex<f32>>(),
    ];
    [&mixed::kernels()[..], &own].concat()
}

fn arithmetic_with_real_numbers_matches_num_complex_bit_for_bit(target: &Target) -> Checked {
    mixed::check(target)
}

table! {
    mixed<T: Float> for f32, f64;
    [a, b, c, d] { let z = Complex::new(a, b); }
    integers {
        z.is_nan(); z.is_finite(); z.is_infinite();
    }
    floats {
        (z + c).re; (z + c).im; (c + z).re; (c + z).im; (z - c).re; (z - c).im; (c - z).re; (c - z).im;
        (z * c).re; (z * c).im; (c * z).re; (c * z).im; (z / c).re; (z / c).im; (c / z).re; (c / z).im;
        { let mut v = z; v *= c; v += d; v /= d; v -= c; v.re - v.im };
        z.inv().re; z.inv().im; z.unscale(c).im; z.l1_norm();
        z.powi(0).re; z.powi(1).im; z.powi(2).re; z.powi(13).re; z.powi(-6).im;
    }
}

const FUNCTIONS: [&str; 14] = [
    "sqrt",
    "exp",
    "ln",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "powf",
    "cis",
    "from_polar",
    "to_polar",
    "sin_cos",
];

#[kernel]
fn functions<T: Float>(_g: Group, z: &Complex<T>, y: &mut [Complex<T>; 14]) {
    let (z, (norm, arg), (sin, cos)) = (*z, (*z).to_polar(), z.re.sin_cos());
    *y = [
        z.sqrt(),
        z.exp(),
        z.ln(),
        z.sin(),
        z.cos(),
        z.tan(),
        z.sinh(),
        z.cosh(),
        z.tanh(),
        z.powf(0.75 as T),
        Complex::cis(z.im),
        Complex::from_polar(z.re, z.im),
        Complex::new(norm, arg),
        Complex::new(sin, cos),
    ];
}

fn reference(z: Complex<f64>) -> [Complex<f64>; 14] {
    [
        z.sqrt(),
        z.exp(),
        z.ln(),
        z.sin(),
        z.cos(),
        z.sin() / z.cos(),
        z.sinh(),
        z.cosh(),
        z.sinh() / z.cosh(),
        z.powf(0.75),
        Complex::cis(z.im),
        Complex::from_polar(z.re, z.im),
        Complex::new(z.norm(), z.arg()),
        Complex::new(z.re.sin(), z.re.cos()),
    ]
}

/// A function's place in [`FUNCTIONS`], an argument, and the result that Annex G of C gives it.
const SPECIAL: [(usize, [f64; 2], [f64; 2]); 14] = {
    const INF: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    [
        (0, [-0.0, -0.0], [0.0, -0.0]),
        (0, [-4.0, 0.0], [0.0, 2.0]),
        (0, [-4.0, -0.0], [0.0, -2.0]),
        (0, [NAN, -INF], [INF, -INF]),
        (0, [-INF, 1.0], [0.0, INF]),
        (0, [INF, -1.0], [INF, -0.0]),
        (1, [0.0, -0.0], [1.0, -0.0]),
        (1, [INF, 0.0], [INF, 0.0]),
        (1, [-INF, INF], [0.0, 0.0]),
        (1, [INF, NAN], [INF, NAN]),
        (1, [NAN, 0.0], [NAN, 0.0]),
        (2, [0.0, 0.0], [-INF, 0.0]),
        (8, [-INF, 1.0], [-1.0, 0.0]),
        (8, [1000.0, 1.0], [1.0, 0.0]),
    ]
};

/// `reach` is the greatest part whose exponential has the type `T`.
fn check_functions<T: Float + Rounded>(target: &Target, reach: f64) -> Checked {
    let mut rng = Rng::with_seed(3);
    let mut part = || (rng.f64() * 2.0 - 1.0) * reach * 0.5_f64.powi(rng.i32(0..8));
    // The roots of these overflow or lose digits on the way, unless they are scaled.
    let (greatest, tiny) = (T::MAX.into(), T::edges().into_iter().map(Into::into));
    let least = tiny.filter(|x: &f64| *x > 0.0).fold(1.0, f64::min);
    let extremes = [[greatest, greatest], [-3.0 * least, least]];
    let parts = SPECIAL.iter().map(|special| special.1).chain(extremes);
    let parts = parts.chain(std::iter::repeat_with(|| [part(), part()])).take(2048);
    let inputs: Vec<_> = parts.map(|[a, b]| Complex::new(T::nearest(a), T::nearest(b))).collect();

    let q = target.queue()?;
    let (z, mut y) = (q.upload(&inputs)?, q.zeros(inputs.len())?);
    q.launch(super::over(inputs.len()), functions::<T>(&z, &mut y))?;
    let (y, ty) = (q.download(&y)?.wait()?, type_name::<T>());
    let exact = |z: Complex<T>| Complex::<f64>::new(z.re.into(), z.im.into());
    let close = |name: &str, z: Complex<f64>, got: Complex<T>, expected: Complex<f64>| {
        // Near 1 a logarithm has only an absolute bound.
        let size = if name == "ln" { expected.norm().max(1.0) } else { expected.norm() };
        let units = if size_of::<T>() == 2 { 1.0 } else { 8.0 };
        let bound = units * T::EPSILON.into() * size + least;
        let got = exact(got);
        let is_close = (got - expected).norm() <= bound;
        ensure!(is_close, "{name} of {z} in {ty} is {got}, not {expected}");
        Ok(())
    };

    for (&(function, z, expected), y) in SPECIAL.iter().zip(&y) {
        let (got, name) = (exact(y[function]), FUNCTIONS[function]);
        let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        let holds = same(got.re, expected[0]) && same(got.im, expected[1]);
        ensure!(holds, "{name} of {z:?} in {ty} is {got:?}, not {expected:?}");
    }
    for (index, size) in [greatest, least].into_iter().enumerate() {
        let z = exact(inputs[SPECIAL.len() + index]);
        let expected = Complex::new(z.re / size, z.im / size).sqrt() * size.sqrt();
        close("sqrt", z, y[SPECIAL.len() + index][0], expected)?;
    }
    for (z, y) in inputs.iter().zip(&y).skip(SPECIAL.len() + extremes.len()) {
        for ((name, got), expected) in FUNCTIONS.iter().zip(y).zip(reference(exact(*z))) {
            close(name, exact(*z), *got, expected)?;
        }
    }
    Ok(())
}

fn complex_functions_are_accurate_and_keep_special_values(target: &Target) -> Checked {
    check_functions::<f16>(target, 10.0)?;
    check_functions::<f32>(target, 80.0)?;
    check_functions::<f64>(target, 300.0)
}

/// The steps of a Householder reflection, as LAPACK writes them for every type.
#[kernel]
fn reflect<T: ComplexField>(_g: Group, x: &T, y: &mut [T; 6]) {
    let (beta, two) = (-x.norm_sqr().sqrt().copysign(x.re()), 2.0 as T::Part);
    let tau = T::from_parts((beta - x.re()) / beta, -x.im() / beta);
    let kind = if T::IS_COMPLEX { T::ONE } else { T::ZERO };
    *y = [
        tau * (5.0 as T::Part) + kind,
        two * x.conj() - x.l1_norm(),
        (*x).scale(two).unscale(beta) * beta,
        (*x * *x).sqrt() / two,
        T::from_real(x.arg().round() + x.norm().round()),
        (*x - *x + two).recip() * T::ZERO.exp(),
    ];
}

fn one_kernel_serves_real_and_complex_elements(target: &Target) -> Checked {
    fn run<T: ComplexField>(target: &Target, x: T) -> enq_core::Result<[T; 6]> {
        let q = target.queue()?;
        let (x, mut y) = (q.upload(&[x])?, q.zeros(1)?);
        q.launch(NdRange::new(1, 1), reflect(&x, &mut y))?;
        Ok(q.download(&y)?.wait()?[0])
    }
    let real = run(target, -4.0_f32)?;
    ensure!(real == [10.0, -12.0, -8.0, 2.0, 7.0, 0.5], "the real results are {real:?}");
    let expected = [(9.0, 4.0), (-1.0, -8.0), (6.0, 8.0), (1.5, 2.0), (6.0, 0.0), (0.5, 0.0)];
    for (got, (re, im)) in run(target, Complex::new(3.0_f32, 4.0))?.into_iter().zip(expected) {
        let is_close = (got - Complex::new(re, im)).norm() < 1e-5;
        ensure!(is_close, "{got} is not {re} + {im}i");
    }
    Ok(())
}
