//! Kernels on the CPU, beside rayon loops over pulp, which picks AVX2 or Neon at run time.

use std::f32::consts::LOG2_E;

use anyhow::{Result, ensure};
use enq::prelude::*;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::Bench;
use super::kernel::memory::Saxpy;
use super::kernel::{pick, sample, unwritten};
use crate::contender::{Host, Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::{check, random};

/// 64 MiB an array.
pub(super) const LEN: usize = 16 << 20;
/// The elements of one of rayon's jobs: a multiple of any vector, and a factor of any length here.
const CHUNK: usize = 4096;

pub(super) fn saxpy(bench: &Bench, len: usize) -> Result<Contest> {
    let problem = Saxpy::new(len);
    problem.contest(&bench.cpu_queue()?, by_hand(Axpy, &problem.x, &problem.y)?)
}

#[kernel]
fn tanh_of(x: &f32, y: &mut f32) {
    *y = (*x).tanh();
}

pub(super) fn tanh(bench: &Bench, len: usize) -> Result<Contest> {
    let values: Vec<_> = random::f32s("x", len).iter().map(|x| 4.0 * x).collect();
    let (q, unwritten) = (bench.cpu_queue()?, unwritten(len, f32::NAN));
    let x = q.upload(&values)?;
    let enq = on_array(&q, &unwritten, move |q, y| Ok(q.launch(len, tanh_of(&x, y))?))?;
    let at = sample(len, 1 << 16);
    let want: Vec<_> = at.iter().map(|&i| f64::from(values[i]).tanh()).collect();
    Ok(Contest::new(4, enq, by_hand(Tanh, &values, &unwritten)?, move |got| {
        check::close(&pick(&got.array, &at), &want, 2.0 * f64::from(f32::EPSILON))
    }))
}

/// Computes a new SIMD vector of `y` from the old one and the matching vector of `x`.
pub(super) trait Update: Copy + Send + Sync {
    fn apply<S: Simd>(self, simd: S, x: S::f32s, y: S::f32s) -> S::f32s;
}

#[derive(Clone, Copy)]
struct Axpy;

impl Update for Axpy {
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, x: S::f32s, y: S::f32s) -> S::f32s {
        simd.mul_add_f32s(simd.splat_f32s(Saxpy::A), x, y)
    }
}

/// pulp has no `tanh`. This is the usual SIMD method, with the coefficients of Cephes: a polynomial
/// near zero, and `1 - 2 / (e^2x + 1)` elsewhere.
#[derive(Clone, Copy)]
struct Tanh;

impl Update for Tanh {
    #[inline(always)]
    fn apply<S: Simd>(self, s: S, x: S::f32s, _: S::f32s) -> S::f32s {
        const NEAR: [f32; 5] =
            [-5.704_988_7e-3, 2.063_909e-2, -5.373_971_5e-2, 0.133_314_42, -0.333_332_8];
        const EXP: [f32; 7] =
            [1.398_2e-3, 8.333_452e-3, 4.166_579_6e-2, 0.166_666_66, 0.5, 1.0, 1.0];
        /// Adding this constant rounds to an integer, and leaves a float's biased exponent in the low bits.
        const ROUNDER: f32 = 12_582_912.0 + 127.0;
        let (one, rounder) = (s.splat_f32s(1.0), s.splat_f32s(ROUNDER));
        let size = s.abs_f32s(x);
        let (a, sign) = (s.min_f32s(s.splat_f32s(10.0), size), s.xor_f32s(x, size));
        let squared = s.mul_f32s(a, a);
        let near = s.mul_add_f32s(s.mul_f32s(a, squared), polynomial(s, squared, NEAR), a);

        let rounded = s.mul_add_f32s(a, s.splat_f32s(2.0 * LOG2_E), rounder);
        let whole = s.sub_f32s(rounded, rounder);
        let rest = s.mul_add_f32s(whole, s.splat_f32s(-LOG2_E.recip()), s.add_f32s(a, a));
        let power = s.wrapping_dyn_shl_u32s(s.transmute_u32s_f32s(rounded), s.splat_u32s(23));
        let divisor = s.mul_add_f32s(polynomial(s, rest, EXP), s.transmute_f32s_u32s(power), one);
        let far = s.sub_f32s(one, s.div_f32s(s.splat_f32s(2.0), divisor));
        s.or_f32s(s.select_f32s(s.less_than_f32s(a, s.splat_f32s(0.625)), near, far), sign)
    }
}

/// Evaluates a polynomial whose highest coefficient comes first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = simd.mul_add_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}

pub(super) fn by_hand<U: Update>(
    update: U,
    x: &[f32],
    y: &std::rc::Rc<[f32]>,
) -> Result<impl Contender<Output = Output<f32>> + use<U>> {
    let (arch, x) = (Arch::new(), Host.upload(x)?);
    ensure!(
        !matches!(arch, Arch::Scalar),
        "the baseline needs AVX2 or Neon, and this CPU lacks it"
    );
    on_array(&Host, y, move |_, y| {
        let chunks = x.par_chunks(CHUNK).zip(y.par_chunks_mut(CHUNK));
        chunks.for_each(|(x, y)| arch.dispatch(Chunk { update, x, y }));
        Ok(())
    })
}

struct Chunk<'a, U> {
    update: U,
    x: &'a [f32],
    y: &'a mut [f32],
}

impl<U: Update> WithSimd for Chunk<'_, U> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (x, y) in S::as_simd_f32s(self.x).0.iter().zip(S::as_mut_simd_f32s(self.y).0) {
            *y = self.update.apply(simd, *x, *y);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_and_the_loops_all_pass_their_checks() -> Result<()> {
        if matches!(Arch::new(), Arch::Scalar) {
            println!("skipped: the CPU's baselines: this CPU has neither AVX2 nor Neon");
            return Ok(());
        }
        let bench = Bench::on_cpu()?;
        saxpy(&bench, CHUNK)?.measure()?;
        tanh(&bench, CHUNK)?.measure().map(drop)
    }
}
