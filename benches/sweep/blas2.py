"""Level 2 of the BLAS."""

from dataclasses import dataclass

import numpy as np
import torch
from arrays import FLIPPED, Array, Tensor, after, dominant, op
from blas1 import blas, plain
from draw import CLASSIC, COMPLEX, REAL, Draw, routine

MAX_ORDER, MAX_BAND_ORDER, MAX_BAND = 8192, 1 << 16, 128


@routine("blas", "gemv", CLASSIC, weight=4, batch=4, group=1)
def gemv(c: Draw) -> None:
    mode, alpha, (m, n) = c.op(), c.alpha(), c.sizes(2)
    a, x = c.matrix("in", *after(mode, m, n)), c.vector("in", n)
    beta, y = c.beta(), c.vector("inout", m)
    c.gives(y, lambda: alpha.value * op(mode, a.x) @ x.x + beta.value * y.x, 2)
    args = a.flip(mode), *a.stored, alpha, a, x, beta, y
    c.vendor(blas("gemv", *args))
    if not c.is_single:
        c.batched(blas("gemvStridedBatched", *args, "count", form="strided"))
        c.torch(lambda: y.t.baddbmm_(op(mode, a.t), x.t, alpha=alpha.value, beta=beta.value))
        c.numpy(lambda: np.matmul(op(plain(mode), a.n), x.n, out=y.n))


@dataclass
class Stored:
    """A matrix that is stored in full, packed or as a band, with `below` and `above` diagonals."""

    storage: str
    rows: int
    cols: int
    below: int
    above: int
    by_rows: bool

    def positions(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The row and the column of each stored element, and whether it belongs to the matrix."""
        i, j = (torch.arange(size, device=values.device) for size in values.shape[1:])
        i, j = i[:, None], j[None, :]
        if self.storage == "packed":
            indices = torch.triu_indices if (self.above > 0) == self.by_rows else torch.tril_indices
            outer, inner = indices(self.rows, self.rows, device=values.device)[:, :, None]
            i, j = (outer, inner) if self.by_rows else (inner, outer)
        elif self.storage == "band":
            i, j = (i, i + j - self.below) if self.by_rows else (i + j - self.above, j)
        i, j = torch.broadcast_tensors(i, j)
        inside = (i >= 0) & (i < self.rows) & (j >= 0) & (j < self.cols)
        return i, j, inside & (i - j <= self.below) & (j - i <= self.above)

    def dominant(self, values: Tensor) -> Tensor:
        if self.storage == "full":
            return dominant(values)
        i, j, _ = self.positions(values)
        return torch.where(i == j, 1.5, values * 0.25 / (self.below + self.above + 1) ** 0.5)

    def times(self, values: Tensor, x: Tensor, mode: str = "NoTrans", diagonal: str = "") -> Tensor:
        """The product with `x`. The diagonal may be `Unit`, or `Half` of its real part."""
        i, j, inside = self.positions(values)
        entries = values[0]
        if diagonal in ("Unit", "Half"):
            entries = torch.where(i == j, 1 if diagonal == "Unit" else entries.real / 2, entries)
        i, j, entries = i[inside], j[inside], entries[inside]
        i, j, length = (i, j, self.rows) if mode == "NoTrans" else (j, i, self.cols)
        terms = (entries.conj() if mode == "ConjTrans" else entries) * x[0, j, 0]
        return terms.new_zeros(length).index_add_(0, i, terms).view(1, -1, 1)

    def declare(self, c: Draw, role: str) -> Array:
        width, lines = self.below + self.above + 1, self.rows if self.by_rows else self.cols
        if self.storage == "packed":
            return c.view(role, self.rows * (self.rows + 1) // 2, self.dominant)
        band = (lines, width) if self.by_rows else (width, lines)
        sizes = band if self.storage == "band" else (self.rows, self.cols)
        return c.matrix(role, *sizes, self.dominant)


def triangular(c: Draw) -> tuple[Stored, list[object]]:
    """Declares the modes of a triangle. It also gives the vendor's `uplo` and sizes."""
    storage = {"p": "packed", "b": "band"}.get(c.name[1], "full")
    if storage == "packed":
        c.arg("RowMajor" if c.by_rows else "ColMajor")
    uplo, n = c.uplo(), c.size(MAX_BAND_ORDER if storage == "band" else MAX_ORDER)
    k = min(c.size(MAX_BAND), n - 1) if storage == "band" else n
    stored = Stored(storage, n, n, *((0, k) if uplo == "Upper" else (k, 0)), c.by_rows)
    return stored, [FLIPPED[uplo] if c.by_rows else uplo, n, *[k] * (storage == "band")]


@routine("blas", "gbmv")
def gbmv(c: Draw) -> None:
    mode, (m, n) = c.op(), c.sizes(2, MAX_BAND_ORDER)
    rows, cols = after(mode, m, n)
    below, above = c.arg(min(c.size(MAX_BAND), rows - 1)), c.arg(min(c.size(MAX_BAND), cols - 1))
    band, alpha = Stored("band", rows, cols, below, above, c.by_rows), c.alpha()
    a, x, beta, y = band.declare(c, "in"), c.vector("in", n), c.beta(), c.vector("inout", m)
    c.gives(y, lambda: alpha.value * band.times(a.x, x.x, mode) + beta.value * y.x)
    sizes = (cols, rows, above, below) if c.by_rows else (rows, cols, below, above)
    c.vendor(blas("gbmv", a.flip(mode), *sizes, alpha, a, x, beta, y))


@routine("blas", "symv sbmv spmv", REAL)
@routine("blas", "hemv hbmv hpmv", COMPLEX)
def hemv(c: Draw) -> None:
    (half, shape), alpha = triangular(c), c.alpha()
    a, x = half.declare(c, "in"), c.vector("in", half.rows)
    beta, y = c.beta(), c.vector("inout", half.rows)

    def product() -> Tensor:
        return sum(half.times(a.x, x.x, mode, "Half") for mode in ("NoTrans", "ConjTrans"))

    c.gives(y, lambda: alpha.value * product() + beta.value * y.x)
    c.vendor(blas(c.name, *shape, alpha, a, x, beta, y))
    if half.storage == "full":
        c.vendor(blas("gemv", "Trans", *a.stored, alpha, a, x, beta, y))


@routine("blas", "trmv tbmv tpmv trsv tbsv tpsv")
def trmv(c: Draw) -> None:
    (half, (uplo, *sizes)), mode, diag = triangular(c), c.op(), c.diag()
    a, x = half.declare(c, "in"), c.vector("inout", half.rows)
    if c.name.endswith("mv"):
        c.gives(x, lambda: half.times(a.x, x.x, mode, diag))
    else:
        c.agree(lambda: half.times(a.x, x.y, mode, diag), lambda: x.x)
    mode_by_columns = FLIPPED[mode] if c.by_rows else mode
    c.vendor(blas(c.name, uplo, mode_by_columns, diag, *sizes, a, x))
    if c.name == "trmv":
        one, y = c.number(1), c.vector("scratch", half.rows)
        c.vendor(blas("gemv", mode_by_columns, *a.stored, one, a, x, c.number(0), y))


@routine("blas", "ger", REAL)
@routine("blas", "geru gerc", COMPLEX)
def ger(c: Draw) -> None:
    alpha, (m, n) = c.alpha(), c.sizes(2)
    x, y, a = c.vector("in", m), c.vector("in", n), c.matrix("inout", m, n)
    c.gives(a, lambda: a.x + alpha.value * x.x * (y.x.mH if c.name == "gerc" else y.x.mT))
    c.vendor(blas(c.name, *a.stored, alpha, *((y, x) if c.by_rows else (x, y)), a))
    c.torch(lambda: a.t.addcmul_(x.t, y.t.mT, value=alpha.value))


@routine("blas", "syr syr2 spr spr2", REAL)
@routine("blas", "her her2 hpr hpr2", COMPLEX)
def her(c: Draw) -> None:
    (half, shape), has_two = triangular(c), c.name.endswith("2")
    alpha = c.alpha(c.type if has_two else c.real)
    vectors = [c.vector("in", half.rows) for _ in range(1 + has_two)]
    a = half.declare(c, "inout")

    def updated() -> Tensor:
        x, y = vectors[0].x.flatten(), vectors[-1].x.flatten()
        i, j, inside = half.positions(a.t)
        update = x[i] * y[j].conj() + (y[i] * x[j].conj() if has_two else 0)
        return a.x + alpha.value * update * inside

    c.gives(a, updated)
    c.vendor(blas(c.name, *shape, alpha, *vectors, a))
