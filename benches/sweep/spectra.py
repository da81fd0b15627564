"""LAPACK's eigenvalues and singular values, and the reductions that lead to them."""

import numpy as np
import torch
from arrays import Array, Tensor, definite, eye, hermitian, mirrored
from draw import Draw, routine
from factors import (
    SLACK,
    hermitian_matrix,
    lapack,
    sized,
    unitary,
)
from orthogonal import from_side, reflected, reflectors
from torch import linalg
from vendor import BARE_WORK, DATA_TYPES, INFO, WORK, WORK_X, Copy, Number, Parameters

# How much longer than a product's their multiplications take.
EIGEN_COST, SVD_COST, REDUCTION_COST = 100, 200, 50
# The largest order of cuSOLVER's batched Jacobi methods.
MAX_JACOBI = 32


def more_work(c: Draw) -> list[str]:
    """The workspaces of real numbers and of integers that only LAPACK's `syevd` and `sygvd` take."""
    return [] if c.is_gpu else [WORK] * (1 + c.is_complex)


def orthonormal(c: Draw, columns: Array, mode: str = "columns") -> None:
    def gram() -> Tensor:
        # A sample of the vectors is enough, and their number may be large.
        v = (columns.y if mode == "columns" else columns.y.mH)[:, :, -256:]
        return v.mH @ v

    c.agree(gram, lambda: eye(gram()), SLACK)


def power_sums(a: Tensor) -> Tensor:
    """The sums of the squares and of the fourth powers of the singular values, by their roots."""
    gram = a.mH @ a if a.shape[1] > a.shape[2] else a @ a.mH
    return torch.stack([linalg.matrix_norm(a), linalg.matrix_norm(gram).sqrt()])


def has_spectrum(c: Draw, a: Array, values: Array, is_ascending: bool) -> None:
    c.agree(
        lambda: power_sums(values.y * eye(values.y @ values.y.mT)), lambda: power_sums(a.x), SLACK
    )
    c.gives(values, lambda: values.y.sort(1, descending=not is_ascending).values, 0)


@routine("lapack", "syevd", weight=2, batch=1, group=1)
@routine("lapack", "symmetric_eigen", weight=2, batch=4, group=1)
def syevd(c: Draw) -> None:
    in_place, job = c.name == "syevd", c.modes.choice(["No", "Yes", "Yes"])
    c.args += [job] * in_place
    uplo, n = c.uplo(), c.size()
    a = hermitian_matrix(c, "inout" if in_place else "in", n, hermitian)
    w, vectors = c.view("out", n, type=c.real), a
    sized(c, n, n, EIGEN_COST)
    if not in_place:
        vectors = c.matrix("out", n, n) if job == "Yes" else c.arg(None) or a
    has_spectrum(c, a, w, is_ascending=True)
    c.agree(lambda: w.y.sum(1), lambda: (a.x * eye(a.x)).sum((1, 2)).real[:, None], 100)
    if job == "Yes":
        c.agree(lambda: a.x @ vectors.y, lambda: vectors.y * w.y.mT, SLACK)
        orthonormal(c, vectors)
    copy = a if in_place else Copy(a)
    args = job, uplo, n, copy, w, WORK
    c.vendor(lapack(unitary(c, "syevd"), *args, *more_work(c), INFO))
    c.torch(lambda: (linalg.eigh if job == "Yes" else linalg.eigvalsh)(a.t))
    c.numpy(lambda: (np.linalg.eigh if job == "Yes" else np.linalg.eigvalsh)(a.n))
    if n <= MAX_JACOBI:
        options = Parameters("SyevjInfo")
        c.batched(lapack(unitary(c, "syevjBatched"), *args, INFO, options, "count", form="packed"))
    whole, real = DATA_TYPES[c.type], DATA_TYPES[c.real]
    typed = Parameters("Params"), job, uplo, n, whole, copy, real, w, whole, WORK_X, INFO, "count"
    c.batched(lapack("XsyevBatched", *typed, form="packed"))


@routine("lapack", "sygvd")
def sygvd(c: Draw) -> None:
    problems = ["AxIsLambdaBx", "AbxIsLambdaX", "BaxIsLambdaX"]
    problem, job, uplo, n = c.mode(*problems), c.mode("No", "Yes"), c.uplo(), c.size()
    a, b = hermitian_matrix(c, "inout", n, hermitian), hermitian_matrix(c, "inout", n, definite)
    w, kind = c.view("out", n, type=c.real), problems.index(problem)
    sized(c, n, n, EIGEN_COST)

    def standard() -> Tensor:
        return linalg.solve(b.x, a.x) if kind == 0 else a.x @ b.x if kind == 1 else b.x @ a.x

    c.agree(lambda: (w.y**2).sum(), lambda: (standard() * standard().mT).sum().real, SLACK)
    if job == "Yes":
        c.agree(lambda: standard() @ a.y, lambda: a.y * w.y.mT, SLACK)
    args = kind + 1, job, uplo, n, a, b, w, WORK, *more_work(c), INFO
    c.vendor(lapack(unitary(c, "sygvd"), *args))


@routine("lapack", "gesvd", weight=2, batch=1, group=1)
@routine("lapack", "svd", weight=2, batch=4, group=1)
def svd(c: Draw) -> None:
    job, (m, n) = c.modes.choice("NSSA"), c.sizes(2)
    a, k = c.matrix("in", m, n), min(m, n)
    s = c.view("out", k, type=c.real)
    sized(c, m, n, SVD_COST)
    has_spectrum(c, a, s, is_ascending=False)
    # Either layout can be seen as a tall column-major matrix after one copy.
    tall, wide = max(m, n), max(m, n) if job == "A" else k
    if job == "N":
        c.args += [None, None]
    else:
        u = c.matrix("out", m, m if job == "A" else k)
        vt = c.matrix("out", n if job == "A" else k, n)
        c.work *= wide / k
        c.agree(lambda: u.y[:, :, :k] * s.y.mT @ vt.y[:, :k], lambda: a.x, SLACK)
        orthonormal(c, u)
        orthonormal(c, vt, "rows")
    options = {"full_matrices": job == "A"}
    c.torch(lambda: linalg.svdvals(a.t) if job == "N" else linalg.svd(a.t, **options))
    c.numpy(lambda: np.linalg.svd(a.n, job == "A", job != "N"))
    work, jobz = c.matrix("scratch", tall, k), "No" if job == "N" else "Yes"
    left = c.matrix("scratch", tall, tall if tall <= MAX_JACOBI else wide)
    right = c.matrix("scratch", k, k)
    load = lambda: work.t.copy_(a.t if m >= n else a.t.mT)
    outputs = work, s, left, right
    if not c.is_gpu:
        spare = [BARE_WORK] * (1 + c.is_complex)
        load = lambda: np.copyto(work.n, a.n if m >= n else a.n.mT)
        c.vendor(load, lapack("gesdd", job, tall, k, *outputs, WORK, *spare, INFO))
        return
    whole, real, is_thin = DATA_TYPES[c.type], DATA_TYPES[c.real], int(job != "A")
    jacobi = WORK, INFO, Parameters("GesvdjInfo")
    if tall <= MAX_JACOBI:
        c.vendor(
            load, lapack("gesvdjBatched", jobz, tall, k, *outputs, *jacobi, "count", form="packed")
        )
    if c.count <= 16:
        c.vendor(
            load, lapack("gesvd", job, job, tall, k, *outputs, WORK, None, INFO, query=(tall, k))
        )
    if c.count <= 16 and k > MAX_JACOBI:
        typed = whole, work, real, s, whole, left, whole, right, whole
        polar = Parameters("Params"), jobz, is_thin, tall, k, *typed, WORK_X, INFO, Number(0, "f64")
        c.vendor(load, lapack("Xgesvdp", *polar))


def bidiagonal(d: Tensor, e: Tensor) -> Tensor:
    return d[..., 0].diag_embed() + e[..., 0].diag_embed(1)


@routine("lapack", "sytrd")
def sytrd(c: Draw) -> None:
    uplo, n = c.uplo(), c.size()
    a, d = c.matrix("inout", n, n, hermitian), c.view("out", n, type=c.real)
    e, tau = c.view("out", n - 1, type=c.real), c.view("out", n - 1)
    sized(c, n, n, REDUCTION_COST)
    c.agree(
        lambda: power_sums(mirrored("Upper", bidiagonal(d.y, e.y))), lambda: power_sums(a.x), SLACK
    )
    c.vendor(lapack(unitary(c, "sytrd"), uplo, n, a, d, e, tau, WORK, INFO))


@routine("lapack", "orgtr ormtr")
def orgtr(c: Draw) -> None:
    applies = c.name == "ormtr"
    side, uplo = c.side() if applies else "Left", c.uplo()
    mode, order = c.op("ConjTrans") if applies else "NoTrans", 1 + c.size()
    a, other = c.matrix("in" if applies else "inout", order, order), c.size() if applies else order

    def turned(x: Tensor, *axes: int) -> Tensor:
        """The reflectors of an upper triangle are those of a lower one, with both orders reversed."""
        return x.flip(*axes) if uplo == "Upper" else x

    tau = reflectors(c, a, order - 1, lambda a: turned(a, 1, 2)[:, 1:])
    lower = tau.values
    tau.values = lambda x: turned(lower(x), 1) if lower else x
    m, n = (order, other) if side == "Left" else (other, order)
    out, c.work = c.matrix("inout", m, n) if applies else a, 16 * order**2 * (order + other)

    def applied(x: Tensor, is_plain: bool) -> Tensor:
        x, how = turned(x, 1), "NoTrans" if is_plain else "ConjTrans"
        rest = reflected(turned(a.x, 1, 2)[:, 1:], turned(tau.x, 1), x[:, 1:], how)
        return turned(torch.cat([x[:, :1], rest], 1), 1)

    c.gives(
        out, lambda: from_side(side, mode, applied, out.x if applies else eye(a.x)[None]), SLACK
    )
    args = (side, uplo, mode, m, n, a, tau, out) if applies else (uplo, n, a, tau)
    c.vendor(lapack(unitary(c, c.name), *args, WORK, INFO))


@routine("lapack", "gebrd")
def gebrd(c: Draw) -> None:
    m, n = c.sizes(2)
    a, k = c.matrix("inout", m, n), min(m, n)
    d, e = c.view("out", k, type=c.real), c.view("out", k - 1, type=c.real)
    outputs = d, e, c.view("out", k), c.view("out", k), WORK, INFO
    sized(c, m, n, REDUCTION_COST)
    c.agree(lambda: power_sums(bidiagonal(d.y, e.y)), lambda: power_sums(a.x), SLACK)
    if m >= n or not c.is_gpu:
        c.vendor(lapack("gebrd", m, n, a, *outputs, query=(m, n)))
    else:
        # cuSOLVER takes only tall matrices.
        tall = c.matrix("scratch", n, m)
        there, back = lambda: tall.t.copy_(a.t.mT), lambda: a.t.copy_(tall.t.mT)
        c.vendor(there, lapack("gebrd", n, m, tall, *outputs, query=(n, m)), back)


@routine("lapack", "orgbr")
def orgbr(c: Draw) -> None:
    factor, (k, order) = c.mode("Q", "P"), sorted(c.sizes(2))
    order += factor == "P"

    def as_q(a: Tensor) -> Tensor:
        return a if factor == "Q" else a.mH

    c.arg(k)
    a = c.matrix("inout", *((order, k) if factor == "Q" else (k, order)))
    tau = reflectors(c, a, k, as_q)
    sized(c, order, k, 16)
    c.agree(lambda: as_q(a.y), lambda: reflected(as_q(a.x), tau.x, eye(as_q(a.x))[None]), SLACK)
    c.vendor(lapack(unitary(c, "orgbr"), factor, *a.dims[1:], k, a, tau, WORK, INFO))
