//! The scalar formulas that the CPU's code and the kernels both call.
//!
//! They are device functions in a build that has kernels, and plain Rust in any other, which then needs
//! no kernel language. They use only operations that IEEE 754 defines exactly, so every device and
//! every build gives the same bits.

mod rotations;

#[cfg(feature = "gpu")]
use enq_kernel::device_fn;

pub(crate) use self::rotations::{is_stored, modified_rotation, plane_rotation};

/// `alpha·product + beta·old`. The two terms may be far larger than their sum, so what the rounding
/// of one loses is added back, and the other is not rounded alone.
#[cfg_attr(feature = "gpu", device_fn)]
pub(crate) fn scaled_sum(alpha: f64, product: f64, beta: f64, old: f64) -> f64 {
    if beta == 0.0 {
        return alpha * product;
    }
    let term = beta * old;
    let lost = beta.mul_add(old, -term);
    alpha.mul_add(product, term) + if lost.is_nan() { 0.0 } else { lost }
}
