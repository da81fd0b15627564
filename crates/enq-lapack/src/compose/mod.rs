//! Each routine as steps, the same for every backend. The arguments have passed its rules.

mod drivers;
mod linear;
mod orthogonal;
mod packed;
mod range;
mod spectral;

pub(crate) use drivers::*;
pub(crate) use linear::*;
pub(crate) use orthogonal::*;
pub(crate) use spectral::*;
