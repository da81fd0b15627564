//! The functions' derivatives, from the input `s` or from the output `d`.

use enq_kernel::prelude::*;

use super::Given;
use super::parts::*;

#[device_fn]
pub(crate) fn abs<F: Float>(s: F, _p: Given<F>) -> F {
    or_nan(if s == F::ZERO { F::ZERO } else { F::ONE.copysign(s) }, s)
}

#[device_fn]
pub(crate) fn clip<F: Float>(s: F, p: Given<F>) -> F {
    or_nan(((p.alpha < s) & (s <= p.beta)) as F, s)
}

#[device_fn]
pub(crate) fn open_clip<F: Float>(s: F, p: Given<F>) -> F {
    or_nan(((p.alpha < s) & (s < p.beta)) as F, s)
}

#[device_fn]
pub(crate) fn elu<F: Float>(s: F, p: Given<F>) -> F {
    let below = p.alpha * exponential(s, p.rough);
    if s > F::ZERO { F::ONE } else { below }
}

#[device_fn]
pub(crate) fn elu_dst<F: Float>(d: F, p: Given<F>) -> F {
    if d > F::ZERO { F::ONE } else { d + p.alpha }
}

/// `Φ(s) + s·φ(s)`, whose values at `s` and `−s` add up to 1.
#[device_fn]
pub(crate) fn gelu_erf<F: Float>(s: F, p: Given<F>) -> F {
    /// `1/√(2π)`.
    const PEAK: f64 = 0.398_942_280_401_432_7;
    let a = normal_distance(s);
    let below =
        a.mul_add(-PEAK as F, normal_tail_ratio(a)) * exponential(-0.5 as F * a * a, p.rough);
    or_nan(if s < F::ZERO { below } else { F::ONE - below }, s)
}

#[device_fn]
pub(crate) fn gelu_tanh<F: Float>(s: F, p: Given<F>) -> F {
    let (cubic, linear) = (GELU_CUBIC as F, GELU_LINEAR as F);
    let (gate, rate) = sigmoid(s * (s * s).mul_add(cubic, linear), p.rough);
    gate + gated(s * (s * s).mul_add(3.0 as F * cubic, linear), rate)
}

#[device_fn]
pub(crate) fn hard_sigmoid<F: Float>(s: F, p: Given<F>) -> F {
    let v = s.mul_add(p.alpha, p.beta);
    or_nan(if (F::ZERO < v) & (v < F::ONE) { p.alpha } else { F::ZERO }, s)
}

#[device_fn]
pub(crate) fn hard_swish<F: Float>(s: F, p: Given<F>) -> F {
    let v = s.mul_add(p.alpha, p.beta);
    let open = if v >= F::ONE { F::ONE } else { s.mul_add(p.alpha + p.alpha, p.beta) };
    if v <= F::ZERO { F::ZERO } else { open }
}

/// `β·σ′(αs)`.
#[device_fn]
pub(crate) fn logistic<F: Float>(s: F, p: Given<F>) -> F {
    p.beta * sigmoid(p.alpha * s, p.rough).1
}

#[device_fn]
pub(crate) fn logistic_dst<F: Float>(d: F, _p: Given<F>) -> F {
    d * (F::ONE - d)
}

/// With `n = e·(e + 2)` and `r = 1/(n + 2)`, it is `n·r + 4s·e·(e + 1)·r²`.
#[device_fn]
pub(crate) fn mish<F: Float>(s: F, p: Given<F>) -> F {
    let e = exponential(s, p.rough);
    let n = e * (e + 2.0 as F);
    let r = (n + 2.0 as F).recip_native();
    let curved = n.mul_add(r, gated(s, e * (4.0 as F * r) * e.mul_add(r, r)));
    if s > MISH_LINEAR as F { F::ONE } else { curved }
}

#[device_fn]
pub(crate) fn relu<F: Float>(s: F, p: Given<F>) -> F {
    or_nan(if s > F::ZERO { F::ONE } else { p.alpha }, s)
}

#[device_fn]
pub(crate) fn swish<F: Float>(s: F, p: Given<F>) -> F {
    let v = p.alpha * s;
    let (gate, rate) = sigmoid(v, p.rough);
    gate + gated(v, rate)
}

#[device_fn]
pub(crate) fn tanh_dst<F: Float>(d: F, _p: Given<F>) -> F {
    d.mul_add(-d, F::ONE)
}
