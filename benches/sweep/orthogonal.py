"""LAPACK's QR and RQ factorizations, their unitary factors, and least squares."""

from collections.abc import Callable

import numpy as np
import torch
from arrays import (
    Array,
    Tensor,
    Values,
    eye,
    shuffled,
    triangle,
)
from draw import Draw, routine
from factors import (
    COST,
    HOST_INFO,
    SLACK,
    cublas,
    lapack,
    sized,
    unitary,
)
from torch import linalg
from vendor import INFO, WORK, Copy


@routine("lapack", "least_squares", weight=2, batch=3, group=1)
def least_squares(c: Draw) -> None:
    (m, n), sides = c.sizes(2), c.size(64) if c.modes.random() < 0.5 else 1
    # Three problems in four are tall or square.
    m, n = (max(m, n), min(m, n)) if c.modes.random() < 0.5 else (m, n)
    a, b, x = c.matrix("in", m, n, shuffled), c.matrix("in", m, sides), c.matrix("out", n, sides)
    sized(c, m, n)
    c.gives(x, lambda: linalg.solve(a.x.mH @ a.x, a.x.mH @ b.x) if m >= n else least_norm(), SLACK)

    def least_norm() -> Tensor:
        return a.x.mH @ linalg.solve(a.x @ a.x.mH, b.x)

    c.torch(lambda: linalg.lstsq(a.t, b.t))
    if m < n:
        padded = c.matrix("scratch", n, sides, lambda values: values)
        c.cpu("gels", lapack("gels", "NoTrans", m, n, sides, Copy(a), padded, WORK, INFO))
        return
    args = "NoTrans", m, n, sides, Copy(a), Copy(b)
    c.cpu("gels", lapack("gels", *args, WORK, INFO))
    if m * n <= 1 << 14:
        c.batched(cublas("gels", *args, HOST_INFO, INFO))


@routine("lapack", "geqrf", weight=2, batch=3, group=1)
@routine("lapack", "gerqf")
def geqrf(c: Draw) -> None:
    m, n = c.sizes(2)
    a, tau, k = c.matrix("inout", m, n), c.view("out", min(m, n)), min(m, n)
    sized(c, m, n, 2 * COST)
    if c.name == "gerqf":
        product = lambda: reflected(as_qr(a.y), tau.y.flip(1), as_qr(a.y).triu())
        c.agree(product, lambda: as_qr(a.x), SLACK)
        c.cpu("gerqf", lapack("gerqf", m, n, a, tau, WORK, INFO))
        c.torch(lambda: torch.geqrf(as_qr(a.t)))
        return
    c.agree(lambda: reflected(a.y, tau.y, a.y.triu()), lambda: a.x, SLACK)
    c.vendor(lapack("geqrf", m, n, a, tau, WORK, INFO, query=(m, n, a)))
    if m * n <= 1 << 14 or (k <= 256 and c.count > 16):
        c.batched(cublas("geqrf", m, n, a, tau, HOST_INFO))
    c.numpy(lambda: np.linalg.qr(a.n, "raw"))


def as_qr(rq: Tensor) -> Tensor:
    """The matrix whose QR factorization is the RQ factorization of `rq`, in the same storage."""
    return rq.flip(1, 2).mH


def reflected(qr: Tensor, tau: Tensor, x: Tensor, mode: str = "NoTrans") -> Tensor:
    """`op(Q)·x`, through `Q = I - V·T·Vᴴ`."""
    v = triangle("Lower", qr[:, :, : tau.shape[1]], "Unit")
    t = linalg.solve_triangular(
        tau * (v.mH @ v).triu(1), tau * eye(tau @ tau.mT), upper=True, unitriangular=True
    )
    return x - v @ ((t if mode == "NoTrans" else t.mH) @ (v.mH @ x))


def reflectors(c: Draw, a: Array, count: int, as_stored: Values = lambda a: a) -> Array:
    """Declares the `tau` for which `as_stored(a)` holds reflectors below its diagonal."""

    def values(_: Tensor) -> Tensor:
        v = as_stored(a.elements(a.initial))[:, :, :count].tril(-1)
        return 2 / (1 + (v.abs() ** 2).sum(1)[..., None])

    return c.view("in", count, values)


@routine("lapack", "orgqr", batch=2, group=1)
def orgqr(c: Draw) -> None:
    n, m = sorted(c.sizes(2))
    a = c.matrix("inout", m, n)
    tau = reflectors(c, a, n)
    sized(c, m, n, 2 * COST)
    c.gives(a, lambda: reflected(a.x, tau.x, eye(a.x).expand_as(a.x)), SLACK)
    c.vendor(lapack(unitary(c, "orgqr"), m, n, n, a, tau, WORK, INFO))


@routine("lapack", "ormqr", batch=1)
@routine("lapack", "ormrq")
def ormqr(c: Draw) -> None:
    side, mode, (k, order), other = c.side(), c.op("ConjTrans"), sorted(c.sizes(2)), c.size()
    is_rq, (m, n) = c.name == "ormrq", (order, other) if side == "Left" else (other, order)
    a = c.matrix("in", *((k, order) if is_rq else (order, k)))
    tau, out = reflectors(c, a, k, as_qr if is_rq else lambda a: a), c.matrix("inout", m, n)
    c.work = COST * m * n * max(k, 16) + COST * order * k * k
    c.order = max(m, n)
    if is_rq:
        first = tau.values
        tau.values = lambda x: first(x).flip(1) if first else x

    def applied(x: Tensor, is_plain: bool) -> Tensor:
        if not is_rq:
            return reflected(a.x, tau.x, x, "NoTrans" if is_plain else "ConjTrans")
        how = "ConjTrans" if is_plain else "NoTrans"
        return reflected(as_qr(a.x), tau.x.flip(1), x.flip(1), how).flip(1)

    c.gives(out, lambda: from_side(side, mode, applied, out.x), SLACK)
    call = lapack(unitary(c, c.name), side, mode, m, n, k, a, tau, out, WORK, INFO)
    if is_rq and c.is_gpu:
        options = {"left": side == "Left", "transpose": mode == "NoTrans"}
        c.torch(lambda: torch.ormqr(as_qr(a.t), tau.t[..., 0], out.t.flip(1), **options).flip(1))
    else:
        c.vendor(call)


def from_side(side: str, mode: str, applied: Callable[[Tensor, bool], Tensor], x: Tensor) -> Tensor:
    """`op(Q)·x` or `x·op(Q)`, from a function that gives `Q·x` or else `Qᴴ·x`."""
    return applied(x, mode == "NoTrans") if side == "Left" else applied(x.mH, mode != "NoTrans").mH
