//! The kernels around a vendor's transform: copies between layouts, which also scale, and the
//! projection onto the spectra of real signals.

mod dense;
mod strided;

use enq_core::view::{ErasedSpan, Read, Write};
use enq_core::{Queue, Result};
use enq_kit::ElementType;

pub(crate) use self::strided::symmetrize;
use crate::problem::Dims;

/// `output ← scale·input`, element by element.
pub(crate) struct Scaling<'a> {
    pub(crate) ty: ElementType,
    pub(crate) dims: Dims,
    pub(crate) scale: f64,
    /// `None` if it is the output.
    pub(crate) input: Option<ErasedSpan<'a, u8, Read>>,
    pub(crate) output: ErasedSpan<'a, u8, Write>,
    /// Whether it gives all that `output` borrows a value, and reads none of it.
    pub(crate) overwrites: bool,
}

/// # Safety
/// - The queue's device is a GPU.
/// - Each position of `dims` is an aligned element of the type `ty` on both sides, and another one of the output.
pub(crate) unsafe fn scale(q: &Queue, mut scaling: Scaling<'_>) -> Result<()> {
    scaling.dims = scaling.dims.merged();
    // SAFETY: the caller's promise.
    unsafe {
        match *scaling.dims {
            [] | [_] => dense::launch(q, scaling),
            _ => strided::launch(q, scaling),
        }
    }
}

/// Evaluates `$body` with `$T` as the Rust type of one of the four classic element types.
macro_rules! with_type {
    ($ty:expr, $T:ident => $body:expr) => {{
        use enq_kit::ElementType::{C32, F32, F64};
        match $ty {
            F32 => with_type!(@ $T = f32, $body),
            F64 => with_type!(@ $T = f64, $body),
            C32 => with_type!(@ $T = num_complex::Complex32, $body),
            _ => with_type!(@ $T = num_complex::Complex64, $body),
        }
    }};
    (@ $T:ident = $ty:ty, $body:expr) => {{
        type $T = $ty;
        $body
    }};
}
use with_type;
