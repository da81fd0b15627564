"""LAPACK's LU, Cholesky and indefinite factorizations, and what is solved with them."""

from collections.abc import Callable

import numpy as np
import torch
from arrays import (
    Array,
    Tensor,
    Values,
    definite,
    dominant,
    eye,
    hermitian,
    mirrored,
    on_triangle,
    op,
    shuffled,
    triangle,
)
from draw import COMPLEX, Draw, routine
from torch import linalg
from vendor import BARE_WORK, INFO, WORK, Call, Copy, Number

# How much longer than a product's a factorization's multiplications take, and its rounding errors are.
COST, SLACK = 8, 10
# Where cuBLAS's batched functions report a bad argument.
HOST_INFO = Number(0, "i32")


def lapack(name: str, *args: object, form: str = "loop", query: tuple[object, ...] = ()) -> Call:
    return Call("lapack", name, args, form, query)


def cublas(name: str, *args: object) -> Call:
    """One of cuBLAS's batched factorizations and solves."""
    return Call("batched", name + "Batched", (*args, "count"), "pointers")


def unitary(c: Draw, name: str) -> str:
    """LAPACK's name of a routine for real numbers, in the case's type."""
    return {"or": "un", "sy": "he"}[name[:2]] + name[2:] if c.is_complex else name


def sized(c: Draw, m: int, n: int, cost: float = COST) -> None:
    # A narrow or small matrix costs its columns' latency, more than its multiplications.
    c.order, c.work = max(m, n), cost * m * n * max(min(m, n), 16)


def order_and_sides(c: Draw) -> tuple[int, int]:
    """There is one right-hand side half of the time."""
    n, sides = c.size(), c.size() if c.modes.random() < 0.5 else 1
    c.order, c.work = max(n, sides), COST * n * n * (n + sides)
    return n, sides


def hermitian_matrix(c: Draw, role: str, n: int, values: Values) -> Array:
    a = c.matrix(role, n, n, values)
    a.is_hermitian = True
    return a


def gpu_work(c: Draw) -> list[str]:
    """A workspace that only cuSOLVER takes."""
    return [WORK] * c.is_gpu


def getrf_call(c: Draw, a: Array | Copy, m: int, n: int, pivots: Array) -> Call:
    return lapack("getrf", m, n, a, *[BARE_WORK] * c.is_gpu, pivots, INFO)


def exchanges(c: Draw, n: int) -> tuple[Array, Callable[[Tensor], Tensor]]:
    """Declares the pivots of `src/sweep/arguments.rs`, and gives what undoes them."""
    rows = [row + row * 7 % (n - row) for row in range(min(n, 1 << 14))]
    c.arg((c.count, n))
    pivots = c.view("scratch", n, lambda x: x.new_tensor(rows)[:, None] + 1 + 0 * x, type="i32")

    def undone(a: Tensor) -> Tensor:
        order = list(range(n))
        for row, other in reversed(list(enumerate(rows))):
            order[row], order[other] = order[other], order[row]
        return a[:, order]

    return pivots, undone


def lu_product(lu: Tensor) -> Tensor:
    k = min(lu.shape[1:])
    return triangle("Lower", lu[:, :, :k], "Unit") @ lu[:, :k].triu()


@routine("lapack", "getrf", weight=2, batch=4, group=1)
def getrf(c: Draw) -> None:
    m, n = c.sizes(2)
    a, pivots = c.matrix("inout", m, n), c.view("scratch", min(m, n), type="i32")
    sized(c, m, n)

    def row_sums(values: Tensor) -> Tensor:
        """They do not depend on the order of the rows."""
        return (values @ a.x[:, :1].mH).real.sort(1).values

    c.agree(lambda: row_sums(lu_product(a.y)), lambda: row_sums(a.x), SLACK)
    c.vendor(getrf_call(c, a, m, n, pivots))
    if not c.is_single:
        c.torch(lambda: linalg.lu_factor_ex(a.t))
        if m == n:
            c.batched(cublas("getrf", n, a, pivots, INFO))


@routine("lapack", "getrs", batch=2, group=1)
def getrs(c: Draw) -> None:
    mode, (n, sides) = c.op(), order_and_sides(c)
    lu, (pivots, undone) = c.matrix("in", n, n, dominant), exchanges(c, n)
    b = c.matrix("inout", n, sides)
    c.agree(lambda: op(mode, undone(lu_product(lu.x))) @ b.y, lambda: b.x, SLACK)
    c.vendor(lapack("getrs", mode, n, sides, lu, pivots, b, INFO))
    c.torch(lambda: linalg.lu_solve(lu.t, pivots.t[..., 0], b.t, adjoint=mode != "NoTrans"))
    c.batched(cublas("getrs", mode, n, sides, lu, pivots, b, HOST_INFO))


@routine("lapack", "getri", batch=2, group=1)
def getri(c: Draw) -> None:
    n = c.size()
    lu, (pivots, undone) = c.matrix("inout", n, n, dominant), exchanges(c, n)
    out = c.matrix("scratch", n, n)
    sized(c, n, n)
    c.agree(lambda: undone(lu_product(lu.x)) @ lu.y, lambda: eye(lu.x), SLACK)
    c.cpu("getri", lapack("getri", n, lu, pivots, WORK, INFO))
    c.torch(lambda: linalg.lu_solve(lu.t, pivots.t[..., 0], eye(lu.t).expand_as(lu.t)))
    c.batched(cublas("getri", n, lu, pivots, out, INFO))


@routine("lapack", "laswp")
def laswp(c: Draw) -> None:
    m, n = c.sizes(2, 1 << 14)
    (pivots, undone), a = exchanges(c, m), c.matrix("inout", m, n)
    c.agree(lambda: undone(a.y), lambda: a.x, 0)
    c.vendor(lapack("laswp", n, a, 1, m, pivots, 1))


def cholesky_product(uplo: str, factor: Tensor) -> Tensor:
    half = triangle(uplo, factor)
    return half @ half.mH if uplo == "Lower" else half.mH @ half


@routine("lapack", "potrf", weight=2, batch=4, group=1)
def potrf(c: Draw) -> None:
    uplo, n = c.uplo(), c.size()
    a = hermitian_matrix(c, "inout", n, definite)
    sized(c, n, n)
    c.agree(lambda: cholesky_product(uplo, a.y), lambda: a.x, SLACK)
    c.gives(a, lambda: on_triangle(uplo, a.y, a.x), 0)
    c.vendor(lapack("potrf", a.flip(uplo), n, a, *gpu_work(c), INFO))
    c.torch(lambda: linalg.cholesky_ex(a.t, upper=uplo == "Upper"))
    c.batched(lapack("potrfBatched", a.flip(uplo), n, a, INFO, "count", form="pointers"))
    c.numpy(lambda: np.linalg.cholesky(a.n))


@routine("lapack", "potrs", batch=2, group=1)
def potrs(c: Draw) -> None:
    uplo, (n, sides) = c.uplo(), order_and_sides(c)
    a, b = hermitian_matrix(c, "in", n, dominant), c.matrix("inout", n, sides)
    c.agree(lambda: cholesky_product(uplo, a.x) @ b.y, lambda: b.x, SLACK)
    args = a.flip(uplo), n, sides, a, b, INFO
    c.vendor(lapack("potrs", *args))
    solves = [("Left", a.flip(uplo), mode, "NonUnit") for mode in ("NoTrans", "ConjTrans")]
    c.batched(*[cublas("trsm", *modes, n, sides, c.number(1), a, b) for modes in solves])
    if sides == 1:
        c.batched(lapack("potrsBatched", *args, "count", form="pointers"))


@routine("lapack", "potri")
def potri(c: Draw) -> None:
    uplo, n = c.uplo(), c.size()
    a = hermitian_matrix(c, "inout", n, dominant)
    sized(c, n, n)
    c.agree(lambda: cholesky_product(uplo, a.x) @ mirrored(uplo, a.y), lambda: eye(a.x), SLACK)
    c.vendor(lapack("potri", a.flip(uplo), n, a, *gpu_work(c), INFO))
    c.torch(lambda: torch.cholesky_inverse(a.t, upper=uplo == "Upper"))


@routine("lapack", "trtrs")
def trtrs(c: Draw) -> None:
    uplo, mode, diag, (n, sides) = c.uplo(), c.op(), c.diag(), order_and_sides(c)
    a, b = c.matrix("in", n, n, dominant), c.matrix("inout", n, sides)
    c.agree(lambda: op(mode, triangle(uplo, a.x, diag)) @ b.y, lambda: b.x, SLACK)
    args = b.flip("Left"), a.flip(uplo), mode, diag, *b.stored, c.number(1), a, b
    c.vendor(Call("blas", "trsm", args))


@routine("lapack", "sytrf")
@routine("lapack", "hetrf", COMPLEX)
def sytrf(c: Draw) -> None:
    uplo, n, is_hermitian = c.uplo(), c.size(1024), c.name == "hetrf"
    a = hermitian_matrix(c, "inout", n, hermitian if is_hermitian else lambda a: a + a.mT)
    pivots = c.view("out", n, type="i32")
    sized(c, n, n, 4 * COST)

    def log_determinant() -> Tensor:
        """Of the block diagonal factor, whose blocks of order 2 have negative pivots."""
        factor, is_paired = mirrored(uplo, a.y, is_hermitian)[0], pivots.y.flatten() < 0
        starts = (is_paired & (is_paired.cumsum(0) % 2 == 1)).nonzero().flatten()
        blocks = factor * eye(factor)
        for i, j in ((starts, starts + 1), (starts + 1, starts)):
            blocks[i, j] = factor[i, j]
        return linalg.slogdet(blocks)[1]

    c.agree(log_determinant, lambda: linalg.slogdet(a.x[0])[1], SLACK)
    # cuSOLVER has no `hetrf`, and its `sytrf` does the same work.
    name = "sytrf" if c.is_gpu else c.name
    c.vendor(lapack(name, a.flip(uplo), n, a, pivots, WORK, INFO, query=(n, a)))


@routine("lapack", "solve", weight=2, batch=4, group=1)
def solve(c: Draw) -> None:
    n, sides = order_and_sides(c)
    a, b = c.matrix("in", n, n, shuffled), c.matrix("inout", n, sides)
    pivots, lu = c.view("scratch", n, type="i32"), Copy(a)
    c.agree(lambda: a.x @ b.y, lambda: b.x, SLACK)
    args = "NoTrans", n, sides, lu, pivots, b
    c.vendor(getrf_call(c, lu, n, n, pivots), lapack("getrs", *args, INFO))
    c.batched(cublas("getrf", n, lu, pivots, INFO), cublas("getrs", *args, HOST_INFO))
    c.torch(lambda: linalg.solve_ex(a.t, b.t))
    c.numpy(lambda: np.linalg.solve(a.n, b.n))


@routine("lapack", "inverse", batch=3, group=1)
def inverse(c: Draw) -> None:
    n = c.size()
    a = hermitian_matrix(c, "inout", n, shuffled)
    pivots, out = c.view("scratch", n, type="i32"), c.matrix("scratch", n, n)
    sized(c, n, n)
    c.agree(lambda: a.x @ a.y, lambda: eye(a.x), SLACK)
    c.torch(lambda: linalg.inv_ex(a.t))
    c.cpu("getrf+getri", getrf_call(c, a, n, n, pivots), lapack("getri", n, a, pivots, WORK, INFO))
    c.batched(cublas("getrf", n, a, pivots, INFO), cublas("getri", n, a, pivots, out, INFO))
    if n <= 32:
        c.batched(cublas("matinv", n, a, out, INFO))
    c.numpy(lambda: np.linalg.inv(a.n))
