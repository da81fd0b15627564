"""Sparse matrices. SciPy builds them, and is the reference and the CPU's peer."""

import ctypes
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import torch
from arrays import Array, Tensor, after, op
from draw import REAL, Draw, routine
from vendor import (
    DATA_TYPES,
    MODES,
    Binder,
    Custom,
    Number,
    Raw,
    Step,
    Unavailable,
    created,
    nvidia,
)

MAX_ORDER, MAX_TRIANGULAR_ORDER, MAX_ENTRIES_IN_A_ROW = 1 << 21, 1 << 17, 128
PATTERNS = ["stencil-2d", "stencil-3d", "blocks", "uniform", "power-law"]
BLOCK = 3
# The solvers reduce the residual by this factor, as in `src/sweep/sparse.rs`.
TOLERANCE = 1e-5


def pattern(kind: str, n: int, width: int) -> Any:
    """A square structure with its diagonal, and at most `n * (width + 1)` entries."""
    rng, rows = np.random.default_rng(n), np.arange(n, dtype=np.int32)[:, None]
    if kind in ("uniform", "power-law"):
        rows = np.sort((n * rng.random(n * width) ** (1 if kind == "uniform" else 6)).astype("i4"))
        cols = rng.integers(n, size=n * width, dtype="i4")
    else:
        block, rank = BLOCK if kind == "blocks" else 1, 2 if kind == "stencil-2d" else 3
        steps = max(2, round((n / block) ** (1 / rank))) ** np.arange(rank) * block
        offsets = (np.r_[-steps[::-1], 0, steps][:, None] + np.arange(block)).ravel()
        rows, cols = np.broadcast_arrays(rows, rows // block * block + offsets)
    inside = (cols >= 0) & (cols < n)
    entries = np.ones(inside.sum(), bool), (rows[inside], cols[inside])
    return scipy.sparse.csr_array(entries, (n, n)) + scipy.sparse.eye_array(n, dtype=bool)


@dataclass
class Sparse:
    """Declares a matrix: its kind of view, and the three arrays of CSR."""

    c: Draw
    view: str
    uplo: str
    n: int

    def __post_init__(self) -> None:
        c, n = self.c, self.n
        c.args += [self.view, self.uplo]
        kind = c.mode(*PATTERNS)
        fixed = {"stencil-2d": 5, "stencil-3d": 7, "blocks": 7 * BLOCK}
        width = fixed.get(kind) or min(c.size(MAX_ENTRIES_IN_A_ROW), n)
        self.structure = functools.cache(lambda: pattern(kind, n, width))
        self.room = n * (width + 1)
        # The time of building it counts as its work.
        c.work = 20_000 * self.room if c.is_gpu else 1_000 * self.room
        self.padded(n + 1, lambda x: self.structure().indptr, "i32")
        self.padded(self.room, lambda x: self.structure().indices, "i32")
        self.values = self.padded(self.room, self.dominant, c.type)
        self.matrix = functools.cache(self.viewed)

    def padded(self, length: int, values: Any, type: str) -> Array:
        def filled(x: Tensor) -> Tensor:
            given = torch.as_tensor(values(x)).to(x.device)
            return torch.cat([given, given.new_zeros(length - len(given))])

        return self.c.tensor("in", [length], values=filled, type=type)

    def dominant(self, x: Tensor) -> Tensor:
        """Values for which every view is diagonally dominant."""
        rows, cols = self.structure().tocoo().coords
        degrees = np.diff(self.structure().indptr) + np.bincount(cols, minlength=self.n)
        values = x[: len(rows)].cpu().numpy() / np.maximum(degrees[rows], degrees[cols])
        return np.where(rows == cols, 1.5, values)

    def viewed(self) -> Any:
        """What the view stands for. The peers get it written out."""
        own = self.structure()
        a = scipy.sparse.csr_array(
            (self.values.t[: own.nnz].cpu().numpy(), own.indices, own.indptr), own.shape
        )
        if self.view == "General":
            return a
        half = (scipy.sparse.triu if self.uplo == "Upper" else scipy.sparse.tril)(a, format="csr")
        if self.view == "Triangular":
            return half
        mirror = half.T.conj() if self.view == "Hermitian" else half.T
        return (half + mirror - scipy.sparse.diags_array(half.diagonal())).tocsr()

    def times(self, mode: str, x: Tensor) -> Tensor:
        a = self.matrix() if mode == "NoTrans" else self.matrix().T
        a = a.conj() if mode == "ConjTrans" else a
        return torch.from_numpy(a @ x[0].cpu().resolve_conj().numpy()).to(x.device)[None]

    def arrays(self) -> list[Tensor]:
        a = self.matrix()
        parts = a.indptr.astype("i4"), a.indices.astype("i4"), a.data
        return [torch.from_numpy(part).to(self.c.device) for part in parts]

    def cusparse(
        self, name: str, modes: list[str], *args: Number | Array, algorithm: int = 0
    ) -> None:
        """Adds the peer `cusparse<name>`, whose analysis is not timed."""

        def steps(binder: Binder) -> list[Step]:
            library, type, size = nvidia("sparse"), DATA_TYPES[self.c.type], ctypes.c_size_t()

            def described(kind: str, *words: object) -> ctypes.c_void_p:
                made = ctypes.c_void_p()
                words = tuple(ctypes.c_int64(w) if isinstance(w, int) else w for w in words)
                getattr(library, "cusparseCreate" + kind)(ctypes.byref(made), *words)
                return made

            def word(arg: Number | Array) -> object:
                if isinstance(arg, Number):
                    return binder.number(arg)
                _, rows, cols = arg.dims
                if arg.kind == "vector":
                    return described("DnVec", rows, binder.address(arg.t), type)
                order = 2 if arg.is_row_major else 1
                return described("DnMat", rows, cols, arg.ld, binder.address(arg.t), type, order)

            parts = map(binder.address, self.arrays())
            a = described("Csr", self.n, self.n, self.matrix().nnz, *parts, 2, 2, 0, type)
            alpha, *rest = map(word, args)
            words = [
                created("sparse"),
                *[MODES[mode][0] for mode in modes],
                alpha,
                a,
                *rest,
                type,
                algorithm,
            ]
            if name == "SpSV":
                fill, plan = ctypes.c_int(MODES[self.uplo][0]), ctypes.c_void_p()
                library.cusparseSpMatSetAttribute(a, 0, ctypes.byref(fill), ctypes.c_size_t(4))
                library.cusparseSpSV_createDescr(ctypes.byref(plan))
                binder.releases.append(lambda: library.cusparseSpSV_destroyDescr(plan))
                words.append(plan)
            if getattr(library, f"cusparse{name}_bufferSize")(*words, ctypes.byref(size)):
                raise Unavailable("it refuses these arguments")
            memory = binder.memory(size.value)
            if name == "SpSV":
                library.cusparseSpSV_analysis(*words, memory)
                return [Raw(library.cusparseSpSV_solve, *words)]
            getattr(library, f"cusparse{name}_preprocess")(*words, memory)
            return [Raw(getattr(library, "cusparse" + name), *words, memory)]

        self.c.gpu(f"{name}, algorithm {algorithm}", Custom(steps))


def any_view(c: Draw, most: int = MAX_ORDER) -> Sparse:
    view = c.modes.choice(["General"] * 5 + ["Symmetric", "Hermitian", "Triangular"])
    return Sparse(c, view, c.modes.choice(["Upper", "Lower"]), c.size(most))


def sparse_op(c: Draw) -> str:
    return c.op() if c.modes.random() < 0.5 else c.arg("NoTrans")


def by_scipy(a: Sparse, mode: str) -> Any:
    return a.matrix() if mode == "NoTrans" else a.matrix().T


@routine("sparse", "spmv", weight=5)
def spmv(c: Draw) -> None:
    mode, alpha, a = sparse_op(c), c.alpha(), any_view(c)
    x, beta, y = c.vector("in", a.n), c.beta(), c.vector("inout", a.n)
    c.gives(y, lambda: alpha.value * a.times(mode, x.x) + beta.value * y.x)
    a.cusparse("SpMV", [mode], alpha, x, beta, y)
    c.cpu("SciPy", lambda: by_scipy(a, mode) @ x.n[0, :, 0])


@routine("sparse", "spmm", weight=3)
def spmm(c: Draw) -> None:
    op_a, op_b, alpha, a, k = sparse_op(c), sparse_op(c), c.alpha(), any_view(c), c.size(256)
    b, beta, out = c.matrix("in", *after(op_b, a.n, k)), c.beta(), c.matrix("inout", a.n, k)
    c.work *= 1 + k / 16
    c.gives(out, lambda: alpha.value * a.times(op_a, op(op_b, b.x)) + beta.value * out.x)
    # These are `CUSPARSE_SPMM_CSR_ALG1` and `ALG2`, for the two layouts.
    for algorithm in (4, 6):
        a.cusparse("SpMM", [op_a, op_b], alpha, b, beta, out, algorithm=algorithm)
    c.cpu("SciPy", lambda: by_scipy(a, op_a) @ (b.n[0] if op_b == "NoTrans" else b.n[0].T))


@routine("sparse", "spsv", weight=2)
def spsv(c: Draw) -> None:
    mode, alpha, uplo = sparse_op(c), c.alpha(), c.modes.choice(["Upper", "Lower"])
    a = Sparse(c, "Triangular", uplo, c.size(MAX_TRIANGULAR_ORDER))
    x, y = c.vector("in", a.n), c.vector("out", a.n)
    c.agree(lambda: a.times(mode, y.y), lambda: alpha.value * x.x)
    a.cusparse("SpSV", [mode], alpha, x, y)
    solve, is_lower = (
        scipy.sparse.linalg.spsolve_triangular,
        (uplo == "Lower") == (mode == "NoTrans"),
    )
    c.cpu("SciPy", lambda: solve(by_scipy(a, mode), x.n[0, :, 0], is_lower))


@routine("sparse", "diagonal to_dense")
def convert(c: Draw) -> None:
    a = any_view(c, MAX_ORDER if c.name == "diagonal" else 4096)
    out = c.vector("out", a.n) if c.name == "diagonal" else c.matrix("out", a.n, a.n)
    method = "diagonal" if c.name == "diagonal" else "toarray"
    c.cpu("SciPy", lambda: getattr(a.matrix(), method)())
    c.gives(out, lambda: out.x.new_tensor(getattr(a.matrix(), method)()).view_as(out.x))
    csr = functools.cache(lambda: torch.sparse_csr_tensor(*a.arrays(), (a.n, a.n)))
    if c.name == "diagonal":
        c.gpu("a copy", lambda: out.t[0, :, 0].copy_(a.values.t[: a.n]))
    else:
        c.torch(lambda: csr().to_dense())


@routine("sparse", "solve", REAL, weight=2)
def solve(c: Draw) -> None:
    method = c.mode("cg", "cg", "bicgstab", "gmres")
    a = Sparse(c, "Symmetric", "Lower", c.size(MAX_ORDER))
    b, x = c.view("in", a.n), c.view("inout", a.n, torch.zeros_like)
    c.work *= 4
    c.agree(
        lambda: ((a.times("NoTrans", x.y) - b.x).norm() / b.x.norm() - 2 * TOLERANCE).relu(),
        lambda: b.x.new_zeros(1),
        0,
    )
    csr = functools.cache(lambda: torch.sparse_csr_tensor(*a.arrays(), (a.n, a.n)))

    def conjugate_gradients() -> None:
        r, solution = b.t.flatten().clone(), x.t.flatten()
        p, rho = r.clone(), r.dot(r)
        goal = float(rho) * TOLERANCE**2
        while float(rho) > goal:
            product = csr() @ p
            step = rho / p.dot(product)
            solution.addcmul_(p, step)
            r.addcmul_(product, step, value=-1)
            before, rho = rho, r.dot(r)
            p = torch.addcmul(r, p, rho / before)

    c.gpu("CG in PyTorch", conjugate_gradients)
    by_name = getattr(scipy.sparse.linalg, method)
    c.cpu("SciPy", lambda: by_name(a.matrix(), b.n.ravel(), rtol=TOLERANCE))
