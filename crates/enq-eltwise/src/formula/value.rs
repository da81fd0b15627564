//! The functions' values.

use enq_kernel::prelude::*;

use super::Given;
use super::parts::*;

#[device_fn]
pub(crate) fn abs<F: Float>(s: F, _p: Given<F>) -> F {
    s.abs()
}

#[device_fn]
pub(crate) fn clip<F: Float>(s: F, p: Given<F>) -> F {
    s.clamp(p.alpha, p.beta)
}

/// α, or γ below zero.
#[device_fn]
pub(crate) fn constant<F: Float>(s: F, p: Given<F>) -> F {
    or_nan(if s < F::ZERO { p.gamma } else { p.alpha }, s)
}

#[device_fn]
pub(crate) fn elu<F: Float>(s: F, p: Given<F>) -> F {
    let below = if p.rough {
        let far = s.exp_approx() - F::ONE;
        if s > -0.0125 as F { s * s.mul_add(0.5 as F, F::ONE) } else { far }
    } else {
        s.exp_m1()
    };
    if s > F::ZERO { s } else { p.alpha * below }
}

#[device_fn]
pub(crate) fn exp<F: Float>(s: F, p: Given<F>) -> F {
    exponential(s, p.rough)
}

/// `s·Φ(s)` is `max(s, 0) − |s|·Φ(−|s|)`.
#[device_fn]
pub(crate) fn gelu_erf<F: Float>(s: F, p: Given<F>) -> F {
    if p.rough {
        let a = s.abs().min(14.0 as F);
        let root = rough_normal_tail_root(a);
        return (-a * root).mul_add(root, positive_part(s));
    }
    let a = normal_distance(s);
    (-a * normal_tail_ratio(a)).mul_add((-0.5 as F * a * a).exp(), positive_part(s))
}

#[device_fn]
pub(crate) fn gelu_tanh<F: Float>(s: F, p: Given<F>) -> F {
    gated(s, sigmoid(s * (s * s).mul_add(GELU_CUBIC as F, GELU_LINEAR as F), p.rough).0)
}

#[device_fn]
pub(crate) fn hard_sigmoid<F: Float>(s: F, p: Given<F>) -> F {
    linear(s, p).clamp(F::ZERO, F::ONE)
}

#[device_fn]
pub(crate) fn hard_swish<F: Float>(s: F, p: Given<F>) -> F {
    gated(s, hard_sigmoid(s, p))
}

#[device_fn]
pub(crate) fn leaky_relu<F: Float>(s: F, p: Given<F>) -> F {
    if s > F::ZERO { s } else { p.alpha * s }
}

#[device_fn]
pub(crate) fn linear<F: Float>(s: F, p: Given<F>) -> F {
    s.mul_add(p.alpha, p.beta)
}

#[device_fn]
pub(crate) fn log<F: Float>(s: F, p: Given<F>) -> F {
    if p.rough { s.ln_approx() } else { s.ln() }
}

/// `σ(αs)`.
#[device_fn]
pub(crate) fn logistic<F: Float>(s: F, p: Given<F>) -> F {
    sigmoid(p.alpha * s, p.rough).0
}

/// `tanh(ln(1 + e))` is `n/(n + 2)`, with `n = e·(e + 2)`.
#[device_fn]
pub(crate) fn mish<F: Float>(s: F, p: Given<F>) -> F {
    let e = exponential(s, p.rough);
    let n = e * (e + 2.0 as F);
    let curved = gated(s, n * (n + 2.0 as F).recip_native());
    if s > MISH_LINEAR as F { s } else { curved }
}

/// `α·s^β`, where γ replaces α below zero.
#[device_fn]
pub(crate) fn pow<F: Float>(s: F, p: Given<F>) -> F {
    signed_factor(s, p) * raised(s.abs(), p.beta, p.rough)
}

/// As `pow`, for a large β.
#[device_fn]
pub(crate) fn steep_pow<F: Float>(s: F, p: Given<F>) -> F {
    signed_factor(s, p) * s.abs().powf(p.beta)
}

/// −0 counts as negative only where that gives a number.
#[device_fn]
fn signed_factor<F: Float>(s: F, p: Given<F>) -> F {
    if (s < F::ZERO) | (s.is_sign_negative() & !p.gamma.is_nan()) { p.gamma } else { p.alpha }
}

/// `α/s`.
#[device_fn]
pub(crate) fn recip<F: Float>(s: F, p: Given<F>) -> F {
    p.alpha / s
}

/// `α/√s`.
#[device_fn]
pub(crate) fn recip_sqrt<F: Float>(s: F, p: Given<F>) -> F {
    if p.rough { p.alpha * s.rsqrt_approx() } else { p.alpha / s.sqrt() }
}

#[device_fn]
pub(crate) fn relu<F: Float>(s: F, _p: Given<F>) -> F {
    positive_part(s)
}

#[device_fn]
pub(crate) fn round<F: Float>(s: F, _p: Given<F>) -> F {
    s.round_ties_even()
}

/// β is `1/α`.
#[device_fn]
pub(crate) fn soft_relu<F: Float>(s: F, p: Given<F>) -> F {
    let v = p.alpha * s;
    let rest = log_of_sum(exponential(-v.abs(), p.rough), p.rough);
    rest.mul_add(p.beta, if v > F::ZERO { s } else { F::ZERO })
}

/// `α·√s`.
#[device_fn]
pub(crate) fn sqrt<F: Float>(s: F, p: Given<F>) -> F {
    p.alpha * if p.rough { s.sqrt_approx() } else { s.sqrt() }
}

/// `α·s²`.
#[device_fn]
pub(crate) fn square<F: Float>(s: F, p: Given<F>) -> F {
    p.alpha * s * s
}

#[device_fn]
pub(crate) fn swish<F: Float>(s: F, p: Given<F>) -> F {
    gated(s, logistic(s, p))
}

#[device_fn]
pub(crate) fn tanh<F: Float>(s: F, p: Given<F>) -> F {
    if p.rough { s.tanh_approx() } else { s.tanh() }
}
