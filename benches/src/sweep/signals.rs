//! enq's side of the Fourier transforms and of the random numbers.

use anyhow::Result;
use enq::fft::{Complex, Fft, Norm};
use enq::kit::TypedElement;
use enq::random::{self, Generator, RandomFloat};

use super::arguments::Arguments;
use super::plain::Plain;
use super::routines::Entry;

pub(super) fn entry(name: &str, element: &str) -> Option<Entry> {
    Some(match (name.split_once('/')?.0, element) {
        ("fft", "c32") => transform::<f32>,
        ("fft", "c64") => transform::<f64>,
        ("random", "f32") => fill_floats::<f32>,
        ("random", "f64") => fill_floats::<f64>,
        ("random", "i32") => fill_integers,
        _ => return None,
    })
}

fn transform<T: TypedElement>(a: &mut Arguments) -> Result<()>
where
    Complex<T>: TypedElement,
{
    let (q, is_in_place, norm) = (a.q, a.plain()?, a.plain::<Norm>()?);
    let (fft, len) = (Fft::along(&a.plain::<Vec<usize>>()?).norm(norm), a.plain()?);
    match (a.routine, is_in_place) {
        ("fft/forward", false) => fft.forward::<T>(q, &a.tensor()?, &mut a.tensor()?),
        ("fft/inverse", false) => fft.inverse::<T>(q, &a.tensor()?, &mut a.tensor()?),
        ("fft/forward", true) => fft.forward_in_place::<T>(q, &mut a.tensor()?),
        ("fft/inverse", true) => fft.inverse_in_place::<T>(q, &mut a.tensor()?),
        ("fft/forward_real", false) => fft.forward_real::<T>(q, &a.tensor()?, &mut a.tensor()?),
        ("fft/forward_real", true) => fft.forward_real_in_place::<T>(q, len, &mut a.tensor()?),
        (_, false) => fft.inverse_real::<T>(q, &a.tensor()?, &mut a.tensor()?),
        (_, true) => fft.inverse_real_in_place::<T>(q, len, &mut a.tensor()?),
    }?;
    a.stop()
}

fn fill_floats<T: RandomFloat + Plain + Into<f64>>(a: &mut Arguments) -> Result<()> {
    let (q, rng, parameter, x) = (a.q, &mut Generator::new(1), a.plain::<T>()?, &mut a.view()?);
    match a.routine {
        "random/uniform" => random::uniform(q, rng, T::ZERO, T::ONE, x),
        "random/normal" => random::normal(q, rng, T::ZERO, T::ONE, x),
        "random/lognormal" => random::lognormal(q, rng, T::ZERO, T::ONE, x),
        "random/exponential" => random::exponential(q, rng, parameter, x),
        "random/gamma" => random::gamma(q, rng, parameter, T::ONE, x),
        _ => random::bernoulli(q, rng, parameter.into(), x),
    }?;
    a.stop()
}

fn fill_integers(a: &mut Arguments) -> Result<()> {
    let (q, rng, parameter) = (a.q, &mut Generator::new(1), a.plain::<f64>()?);
    let x = &mut a.view::<i32>()?;
    match a.routine {
        "random/bits" => random::bits(q, rng, x),
        "random/integers" => random::integers(q, rng, 0..parameter as i32, x),
        _ => random::poisson(q, rng, parameter, x),
    }?;
    a.stop()
}
