//! Each routine as steps, the same for every backend. The arguments have passed its rules.

mod condition;
mod drivers;
mod linear;
mod orthogonal;
mod packed;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod quicker_svd;
mod range;
mod reductions;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod retry;
mod small_spectra;
mod spectral;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod tridiagonal;

pub(crate) use condition::*;
pub(crate) use drivers::*;
pub(crate) use linear::*;
pub(crate) use orthogonal::*;
pub(crate) use reductions::*;
pub(crate) use spectral::*;
