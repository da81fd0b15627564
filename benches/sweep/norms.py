"""LAPACK's norms and condition numbers."""

import numpy as np
import torch
from arrays import (
    Tensor,
    dominant,
    eye,
    hermitian,
    triangle,
)
from draw import Draw, routine
from factors import COST, cholesky_product, hermitian_matrix, lapack, lu_product
from torch import linalg
from vendor import BARE_WORK, INFO, Call, Number


@routine("lapack", "lange lansy")
def lange(c: Draw) -> None:
    is_general = c.name == "lange"
    mode = c.mode("One", "Infinity") if is_general else c.uplo()
    m, n = c.sizes(2) if is_general else [c.size()] * 2
    a, value = (
        c.matrix("in", m, n, None if is_general else hermitian),
        c.view("out", 1, type=c.real),
    )
    axis, a.is_hermitian = 2 if mode == "Infinity" else 1, True
    c.gives(value, lambda: a.x.abs().sum(axis).max())
    c.torch(lambda: linalg.vector_norm(a.t, 1, axis).max())
    c.numpy(lambda: np.abs(a.n).sum(axis).max())
    args = (
        ("One" if (axis == 1) != c.by_rows else "Infinity", *a.stored)
        if is_general
        else ("One", mode, n)
    )
    name = "lange" if is_general else "lanhe" if c.is_complex else "lansy"
    c.cpu(name, lapack(name, *args, a, BARE_WORK))


@routine("lapack", "gecon pocon trcon")
def gecon(c: Draw) -> None:
    norm = "One" if c.name == "pocon" else c.mode("One", "Infinity")
    uplo = "Upper" if c.name == "gecon" else c.uplo()
    diag, n = c.diag() if c.name == "trcon" else "NonUnit", c.size()
    a, axis = hermitian_matrix(c, "in", n, dominant), 1 if norm == "One" else 2
    c.work = COST * n**3
    if c.name != "trcon":
        c.view("in", 1, torch.ones_like, type=c.real)
    rcond = c.view("out", 1, type=c.real)

    def ratio() -> Tensor:
        """An estimate is at least the true value, and seldom far above it."""
        half = triangle(uplo, a.x, diag)
        whole = {"gecon": lu_product(a.x), "pocon": cholesky_product(uplo, a.x), "trcon": half}[
            c.name
        ]
        size = whole.abs().sum(axis).max() if c.name == "trcon" else 1
        return rcond.y * size * linalg.inv(whole).abs().sum(axis).max()

    c.agree(ratio, lambda: ratio().clamp(1, 10))
    modes = {"gecon": [norm], "pocon": [uplo], "trcon": [norm, uplo, diag]}[c.name]
    given = [Number(1, c.real)] * (c.name != "trcon")
    c.cpu(c.name, lapack(c.name, *modes, n, a, *given, rcond, BARE_WORK, BARE_WORK, INFO))
    # No library estimates on a GPU. These are the solves of LAPACK's estimate, and its inverse.
    x = c.vector("scratch", n)
    solve = Call("blas", "trsv", (uplo, "NoTrans", diag, n, a, x))
    c.gpu("5 solves", *[solve] * (5 if c.name == "trcon" else 10))

    def from_inverse() -> Tensor:
        inverse = eye(a.t)[None]
        for _ in range(1 if c.name == "trcon" else 2):
            inverse = linalg.solve_triangular(a.t, inverse, upper=True)
        return 1 / linalg.vector_norm(inverse, 1, axis).max()

    c.torch(from_inverse)
