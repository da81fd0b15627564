"""Level 1 of the BLAS, and the extensions that scale, add and transpose matrices."""

import numpy as np
import torch
from arrays import Array, Tensor, after, op
from draw import MAX_LENGTH, REAL, Draw, routine
from vendor import Bare, Call, Number


def blas(name: str, *args: object, form: str = "loop") -> Call:
    return Call("blas", name, args, form)


def magnitudes(x: Tensor) -> Tensor:
    return x.real.abs() + x.imag.abs() if x.is_complex() else x.abs()


def total(x: Tensor) -> Tensor:
    return x.sum(1, keepdim=True)


def mixed_name(c: Draw, name: str) -> str:
    """The name of a function that takes complex vectors and real numbers, such as `zdscal`."""
    return "{}" + {"c32": "s", "c64": "d"}.get(c.type, "") + name


@routine("blas", "axpy", weight=2, batch=1, group=1)
def axpy(c: Draw) -> None:
    n = c.size(MAX_LENGTH)
    alpha, x, y = c.alpha(), c.vector("in", n), c.vector("inout", n)
    c.gives(y, lambda: alpha.value * x.x + y.x)
    c.vendor(blas("axpy", n, alpha, x, y))
    c.torch(lambda: y.t.add_(x.t, alpha=alpha.value))
    c.numpy(lambda: np.add(y.n, alpha.value * x.n, out=y.n))


@routine("blas", "axpby")
def axpby(c: Draw) -> None:
    n = c.size(MAX_LENGTH)
    alpha, x, beta, y = c.alpha(), c.vector("in", n), c.beta(), c.vector("inout", n)
    c.gives(y, lambda: alpha.value * x.x + beta.value * y.x)
    c.cpu("axpby", blas("axpby", n, alpha, x, beta, y))
    c.gpu("scal+axpy", blas("scal", n, beta, y), blas("axpy", n, alpha, x, y))
    c.torch(lambda: y.t.add_(x.t, alpha=alpha.value))


@routine("blas", "scal scal_real")
def scal(c: Draw) -> None:
    is_real, n = c.name == "scal_real", c.size(MAX_LENGTH)
    alpha, x = Number(c.arg(0.75), c.real if is_real else c.type), c.vector("inout", n)
    c.gives(x, lambda: alpha.value * x.x)
    c.vendor(blas(mixed_name(c, "scal") if is_real else "scal", n, alpha, Bare(x), x.strides[1]))
    c.torch(lambda: x.t.mul_(alpha.value))


@routine("blas", "copy", batch=1, group=1)
def copy(c: Draw) -> None:
    n = c.size(MAX_LENGTH)
    x, y = c.vector("in", n), c.vector("out", n)
    c.gives(y, lambda: x.x, 0)
    c.vendor(blas("copy", n, x, y))
    c.torch(lambda: y.t.copy_(x.t))
    c.numpy(lambda: np.copyto(y.n, x.n))


@routine("blas", "swap rot")
@routine("blas", "rotm", REAL)
def rotate(c: Draw) -> None:
    n = c.size(MAX_LENGTH)
    x, y = c.vector("inout", n), c.vector("inout", n)
    h = [0.0, 1.0, 1.0, 0.0] if c.name == "swap" else [0.6, -0.8, 0.8, 0.6]
    c.gives(x, lambda: h[0] * x.x + h[2] * y.x)
    c.gives(y, lambda: h[1] * x.x + h[3] * y.x)
    if c.name == "swap":
        c.vendor(blas("swap", n, x, y))
    elif c.name == "rot":
        cosine, sine = Number(c.arg(h[0]), c.real), Number(c.arg(h[2]), c.real)
        c.vendor(blas(mixed_name(c, "rot"), n, x, y, cosine, sine))
    else:
        param = c.view("in", 5, lambda values: values.new_tensor([-1, *h]).view_as(values))
        c.vendor(Call("reduction", "rotm", (n, x, y, param)))


@routine("blas", "rotg")
def rotg(c: Draw) -> None:
    a, b = c.view("inout", 1), c.view("inout", 1)
    cosine, sine = c.view("out", 1, type=c.real), c.view("out", 1)
    c.gives(a, lambda: cosine.y * a.x + sine.y * b.x)
    c.agree(lambda: a.y.abs(), lambda: a.x.abs().hypot(b.x.abs()))
    c.vendor(Call("reduction", "rotg", (a, b, cosine, sine)))


@routine("blas", "rotmg", REAL)
def rotmg(c: Draw) -> None:
    d1, d2, x1 = (c.view("inout", 1, lambda values: values + 2) for _ in range(3))
    y1, param = c.arg(0.75), c.view("inout", 5)
    c.agree(lambda: d1.y * x1.y**2, lambda: d1.x * x1.x**2 + d2.x * y1**2)
    c.vendor(Call("reduction", "rotmg", (d1, d2, x1, Bare(x1), param)))


@routine("blas", "dot dotu dotc")
@routine("blas", "dsdot sdsdot", ["f32"])
def dot(c: Draw) -> None:
    n, start = c.size(MAX_LENGTH), c.arg(0.75) if c.name == "sdsdot" else 0
    x, y = c.vector("in", n), c.vector("in", n)
    result = c.view("out", 1, type="f64" if c.name == "dsdot" else None)
    c.gives(result, lambda: start + total((x.x.conj() if c.name == "dotc" else x.x) * y.x), 10)
    name = "dotc" if c.name == "dotc" else "dotu"
    if "ds" in c.name and not c.is_gpu:
        c.vendor(blas("Dsdot", n, x, y))
    else:
        c.vendor(Call("reduction", name if c.is_complex else "dot", (n, x, y, result)))


@routine("blas", "nrm2 asum iamax iamin")
def reduce(c: Draw) -> None:
    n, is_index = c.size(MAX_LENGTH), c.name.startswith("i")
    x, result = c.vector("in", n), c.view("out", 1, type="i64" if is_index else c.real)
    if is_index:
        extreme = torch.max if c.name == "iamax" else torch.min
        c.agree(lambda: magnitudes(x.x[0, int(result.y)]), lambda: extreme(magnitudes(x.x)), 0.01)
    elif c.name == "asum":
        c.gives(result, lambda: total(magnitudes(x.x)))
    else:
        c.gives(result, lambda: total(x.x.abs() ** 2).sqrt())
    name = (
        "i{}" + c.name[1:] if is_index else {"c32": "s", "c64": "d"}.get(c.type, "") + "{}" + c.name
    )
    c.vendor(Call("reduction", name, (n, Bare(x), x.strides[1], result)))


@routine("blas", "dgmm", batch=1, group=1)
def dgmm(c: Draw) -> None:
    side, (m, n) = c.side(), c.sizes(2)
    a, x = c.matrix("in", m, n), c.vector("in", m if side == "Left" else n)
    out, mode = c.matrix("out", m, n), "NoTrans" if side == "Left" else "Trans"
    c.gives(out, lambda: a.x * op(mode, x.x))
    c.gpu("dgmm", blas("dgmm", a.flip(side), *a.stored, a, x, out))
    c.torch(lambda: torch.mul(a.t, op(mode, x.t), out=out.t))
    c.numpy(lambda: np.multiply(a.n, op(mode, x.n), out=out.n))


def relative(mode: str, a: Array, output: Array) -> str:
    """The `op` of `a` for a column-major library, which transposes all if `output` is row-major."""
    return output.flip(a.flip(mode)) if a.is_row_major != output.is_row_major else mode


def plain(mode: str) -> str:
    """NumPy has no conjugated views, so its peers only transpose."""
    return mode.removeprefix("Conj")


@routine("blas", "omatcopy", weight=2, batch=2, group=1)
def omatcopy(c: Draw) -> None:
    mode, alpha, (m, n) = c.op(), c.alpha(), c.sizes(2)
    a, b = c.matrix("in", *after(mode, m, n), any_layout=True), c.matrix("out", m, n)
    c.gives(b, lambda: alpha.value * op(mode, a.x))
    zero, how = Number(0, c.type), relative(mode, a, b)
    c.gpu("geam", blas("geam", how, "NoTrans", *b.stored, alpha, a, zero, b, b))
    c.cpu("omatcopy", blas("omatcopy", "ConjTrans", how, *a.stored, alpha, a, b))
    c.torch(lambda: torch.mul(op(mode, a.t), alpha.value, out=b.t))
    c.numpy(lambda: np.multiply(op(plain(mode), a.n), alpha.value, out=b.n))


@routine("blas", "omatcopy2")
def omatcopy2(c: Draw) -> None:
    def spaced(role: str, rows: int, cols: int) -> tuple[Array, tuple[slice, ...]]:
        step = c.shapes.choice([1, 2, 3])
        down, across = (1, step) if c.by_rows else (step, 1)
        array = c.matrix(role, (rows - 1) * down + 1, (cols - 1) * across + 1)
        c.arg(step)
        return array, np.s_[:, ::down, ::across]

    mode, alpha, (m, n) = c.op(), c.alpha(), c.sizes(2)
    (a, source), (b, target) = spaced("in", *after(mode, m, n)), spaced("out", m, n)
    c.agree(lambda: b.y[target], lambda: alpha.value * op(mode, a.x[source]))
    c.torch(lambda: torch.mul(op(mode, a.t[source]), alpha.value, out=b.t[target]))
    c.numpy(lambda: np.multiply(op(plain(mode), a.n[source]), alpha.value, out=b.n[target]))


@routine("blas", "imatcopy", batch=1, group=1)
def imatcopy(c: Draw) -> None:
    # The items of a group share their shapes.
    if c.routine.form == "group":
        c.shapes, shapes = c.modes, c.shapes
        m, n = c.sizes(2, 64)
        c.shapes = shapes
    else:
        m, n = c.sizes(2)
    mode, alpha, ab = c.op(), Number(c.arg(0.75), c.type), c.view("inout", m * n)
    rows, cols = after(mode, m, n)
    count = c.count if c.routine.form == "batch" else 1
    c.args += [[count, rows, cols], [count, m, n]]

    def result(values: Tensor, mode: str) -> Tensor:
        return alpha.value * op(mode, values.reshape(-1, cols, rows))

    c.agree(lambda: ab.y.reshape(-1, n, m), lambda: result(ab.x, mode))
    c.cpu("imatcopy", blas("imatcopy", "ConjTrans", mode, rows, cols, alpha, ab, rows, m))
    if mode == "NoTrans":
        c.torch(lambda: ab.t.mul_(alpha.value))
        c.numpy(lambda: np.multiply(ab.n, alpha.value, out=ab.n))
    else:
        c.torch(lambda: ab.t.view(-1, n, m).copy_(result(ab.t, mode)))
        c.numpy(lambda: np.copyto(ab.n.reshape(-1, n, m), result(ab.n, "Trans")))


@routine("blas", "omatadd", batch=1, group=1)
def omatadd(c: Draw) -> None:
    op_a, op_b, alpha, (m, n) = c.op(), c.op(), c.alpha(), c.sizes(2)
    a, beta = c.matrix("in", *after(op_a, m, n), any_layout=True), Number(c.arg(-0.5), c.type)
    b, out = c.matrix("in", *after(op_b, m, n), any_layout=True), c.matrix("out", m, n)
    c.gives(out, lambda: alpha.value * op(op_a, a.x) + beta.value * op(op_b, b.x))
    modes = relative(op_a, a, out), relative(op_b, b, out)
    c.gpu("geam", blas("geam", *modes, *out.stored, alpha, a, beta, b, out))
    c.torch(lambda: torch.add(op(op_a, a.t), op(op_b, b.t), alpha=beta.value, out=out.t))
    c.numpy(lambda: np.add(op(plain(op_a), a.n), beta.value * op(plain(op_b), b.n), out=out.n))
