"""Level 3 of the BLAS, and the other products of matrices."""

import math

import numpy as np
import torch
from arrays import Array, Tensor, after, dominant, mirrored, on_side, on_triangle, op, triangle
from blas1 import blas, plain, relative
from draw import COMPLEX, Draw, log_uniform, routine
from vendor import DATA_TYPES, Bare, Call, Number

# The types of the inputs, the output and the factors.
MIXED = ["f16,f16,f32", "bf16,bf16,f32"] * 3
MIXED += ["f16,f32,f32", "bf16,f32,f32", "f16,f16,f16", "i8,i32,i32", "i8,i32,f32", "i8,f32,f32"]
HALVES = ["f16,f16,f32", "bf16,bf16,f32"] * 2 + ["f16,f32,f32", "bf16,f32,f32"]
MIXED += ["f32,f32,tf32"] * 2
# The values of `cublasComputeType_t`.
COMPUTE_TYPES = {"f16": 64, "f32": 68, "tf32": 77, "i32": 72}


def by_columns(
    op_a: str, op_b: str, a: Array, b: Array, out: Array
) -> tuple[list[str], list[Array]]:
    """The modes and the factors of the column-major product that does the same work."""
    modes, factors = [relative(op_a, a, out), relative(op_b, b, out)], [a, b]
    return (modes[::-1], factors[::-1]) if out.is_row_major else (modes, factors)


def gemm_ex(
    modes: list[str], k: int, alpha: Number, factors: list[Array], beta: Number, out: Array
) -> Call:
    def typed(array: Array) -> list[object]:
        stride = [array.strides[0]] * (out.dims[0] > 1)
        return [Bare(array), DATA_TYPES[array.type], array.ld, *stride]

    args = *modes, *out.stored, k, alpha, *typed(factors[0]), *typed(factors[1]), beta, *typed(out)
    options = COMPUTE_TYPES[alpha.type], -1
    if out.dims[0] == 1:
        return blas("GemmEx", *args, *options, form="strided")
    return blas("GemmStridedBatchedEx", *args, "count", *options, form="strided")


@routine("blas", "gemm", weight=6, batch=6, group=2)
def gemm(c: Draw) -> None:
    op_a, op_b, alpha, (m, n, k) = c.op(), c.op(), c.alpha(), c.sizes(3)
    a = c.matrix("in", *after(op_a, m, k), any_layout=True)
    b = c.matrix("in", *after(op_b, k, n), any_layout=True)
    beta, out, c.work = c.beta(), c.matrix("inout", m, n), m * n * k
    c.order = max(m, n, k)
    c.gives(out, lambda: alpha.value * op(op_a, a.x) @ op(op_b, b.x) + beta.value * out.x, 2)
    modes, factors = by_columns(op_a, op_b, a, b, out)
    args = *modes, *out.stored, k, alpha, *factors, beta, out
    c.vendor(blas("gemm", *args))
    scales = {"alpha": alpha.value, "beta": beta.value}
    c.torch(lambda: out.t.baddbmm_(op(op_a, a.t), op(op_b, b.t), **scales))
    if not c.is_single:
        c.batched(blas("gemmStridedBatched", *args, "count", form="strided"))
        c.numpy(lambda: np.matmul(op(plain(op_a), a.n), op(plain(op_b), b.n), out=out.n))


def rounded(values: Tensor, type: str) -> Tensor:
    return values.round().clamp(-(2**31), 2**31 - 1) if type == "i32" else values


@routine("blas", "gemm_mixed", MIXED, weight=5, batch=3, group=1)
def gemm_mixed(c: Draw) -> None:
    inputs, output, scalars = c.type.split(",")
    op_a, op_b, (m, n, k) = c.op(), c.op(), c.sizes(3)
    c.arg(1.0)
    a = c.matrix("in", *after(op_a, m, k), type=inputs, any_layout=True)
    b = c.matrix("in", *after(op_b, k, n), type=inputs, any_layout=True)
    beta, out = Number(c.mode(0.0, 0.0, 1.0), scalars), c.matrix("inout", m, n, type=output)
    c.work = m * n * k / (4 if c.is_gpu else 0.25)
    slack = 30 if scalars in ("f16", "tf32") else 1
    c.gives(out, lambda: rounded(op(op_a, a.x) @ op(op_b, b.x) + beta.value * out.x, output), slack)
    modes, factors = by_columns(op_a, op_b, a, b, out)
    exact = "i32" if output == "i32" else scalars
    c.batched(gemm_ex(modes, k, Number(1, exact), factors, Number(beta.value, exact), out))
    if inputs != "i8":
        c.peer("PyTorch", lambda: op(op_a, a.t) @ op(op_b, b.t))
    c.peer("PyTorch in f32", lambda: out.t.copy_(op(op_a, a.t).float() @ op(op_b, b.t).float()))


@routine("blas", "gemv_mixed", HALVES, weight=3, batch=1, group=1)
def gemv_mixed(c: Draw) -> None:
    inputs, output, scalars = c.type.split(",")
    mode, alpha, (m, n) = c.op(), Number(c.arg(1.0), scalars), c.sizes(2)
    a, x = c.matrix("in", *after(mode, m, n), type=inputs), c.vector("in", n, type=inputs)
    beta, y = c.beta(scalars), c.vector("inout", m, type=output)
    c.gives(y, lambda: op(mode, a.x) @ x.x + beta.value * y.x)
    c.peer("PyTorch", lambda: op(mode, a.t) @ x.t)
    if x.strides[1] == y.strides[1] == 1:
        x.strides[2], y.strides[2] = n, m
        c.batched(gemm_ex([a.flip(mode), "NoTrans"], n, alpha, [a, x], beta, y))


@routine("blas", "matmul", [*HALVES[:2], "f32,f32,f32", "f64,f64,f64", "f32,f32,tf32"], weight=4)
def matmul(c: Draw) -> None:
    inputs, output, scalars = c.type.split(",")
    op_a, op_b, (m, n, k) = c.op(), c.op(), c.sizes(3, 1024)
    leading = [log_uniform(c.shapes, 1024), log_uniform(c.shapes, 128)]

    def operand(role: str, rows: int, cols: int, type: str) -> Array:
        """Its heads lie between its rows half of the time. An input may be shared by all."""
        dims = [1 if role == "in" and c.modes.random() < 0.1 else size for size in leading]
        order = c.modes.choice([[0, 1, 2, 3], [0, 2, 1, 3]])
        return c.tensor(role, [*dims, rows, cols], order, type=type)

    c.arg(1.0)
    a, b = operand("in", *after(op_a, m, k), inputs), operand("in", *after(op_b, k, n), inputs)
    c.arg(0.0)
    out, c.work = operand("out", m, n, output), math.prod(leading) * m * n * k
    c.gives(out, lambda: op(op_a, a.x) @ op(op_b, b.x), 30 if scalars == "tf32" else 1)

    def product() -> None:
        torch.backends.cuda.matmul.allow_tf32 = scalars == "tf32"
        op(op_a, a.t) @ op(op_b, b.t)
        torch.backends.cuda.matmul.allow_tf32 = False

    if c.is_gpu or inputs != output or "16" in inputs:
        c.peer("PyTorch", product)
    else:
        c.numpy(lambda: op(op_a, a.n) @ op(op_b, b.n))


@routine("blas", "gemm_bias", ["i8,i8", "u8,i8", "i8,u8", "u8,u8"])
def gemm_bias(c: Draw) -> None:
    op_a, op_b, (m, n, k), alpha = c.op(), c.op(), c.sizes(3), c.arg(1.0)
    a, a_offset = c.matrix("in", *after(op_a, m, k), type=c.type[:2]), c.mode(0.0, 3.0)
    b, b_offset = c.matrix("in", *after(op_b, k, n), type=c.type[3:]), c.mode(0.0, 5.0)
    beta, out, c.work = c.mode(0.0, 1.0), c.matrix("inout", m, n, type="i32"), m * n * k
    bias = c.matrix("in", c.modes.choice([1, m]), c.modes.choice([1, n]), type="i32")

    def product(a: Tensor, b: Tensor) -> Tensor:
        return alpha * (op(op_a, a) - a_offset) @ (op(op_b, b) - b_offset)

    c.gives(out, lambda: rounded(product(a.x, b.x) + beta * out.x + bias.x, "i32"))
    c.peer("PyTorch in f64", lambda: out.t.copy_(product(a.t.double(), b.t.double()) + bias.t))


@routine("blas", "gemmt")
def gemmt(c: Draw) -> None:
    uplo, op_a, op_b, alpha, (n, k) = c.uplo(), c.op(), c.op(), c.alpha(), c.sizes(2)
    a, b = c.matrix("in", *after(op_a, n, k)), c.matrix("in", *after(op_b, k, n))
    beta, out, c.work = c.beta(), c.matrix("inout", n, n), n * n * k

    def whole() -> Tensor:
        return alpha.value * op(op_a, a.x) @ op(op_b, b.x) + beta.value * out.x

    c.gives(out, lambda: on_triangle(uplo, whole(), out.x), 2)
    modes, factors = by_columns(op_a, op_b, a, b, out)
    c.vendor(blas("gemm", *modes, n, n, k, alpha, *factors, beta, out))
    c.cpu("gemmt", blas("gemmt", out.flip(uplo), *modes, n, k, alpha, *factors, beta, out))


@routine("blas", "symm")
@routine("blas", "hemm", COMPLEX)
def symm(c: Draw) -> None:
    side, uplo, alpha, (m, n) = c.side(), c.uplo(), c.alpha(), c.sizes(2)
    order = m if side == "Left" else n
    a, b = c.matrix("in", order, order), c.matrix("in", m, n)
    beta, out, c.work = c.beta(), c.matrix("inout", m, n), m * n * order

    def product() -> Tensor:
        return on_side(side, mirrored(uplo, a.x, c.name == "hemm"), b.x)

    c.gives(out, lambda: alpha.value * product() + beta.value * out.x)
    c.vendor(blas(c.name, a.flip(side), a.flip(uplo), *out.stored, alpha, a, b, beta, out))
    factors = (a, b) if a.flip(side) == "Left" else (b, a)
    c.vendor(blas("gemm", "NoTrans", "NoTrans", *out.stored, order, alpha, *factors, beta, out))


@routine("blas", "syrk", weight=2, batch=1, group=1)
@routine("blas", "syr2k")
@routine("blas", "herk her2k", COMPLEX)
def syrk(c: Draw) -> None:
    other, has_two = "ConjTrans" if c.name.startswith("h") else "Trans", "2" in c.name
    real = c.real if other == "ConjTrans" else c.type
    uplo, mode, (n, k) = c.uplo(), c.op(other), c.sizes(2)
    alpha = c.alpha(c.type if has_two else real)
    factors = [c.matrix("in", *after(mode, n, k)) for _ in range(1 + has_two)]
    beta, out, c.work = c.beta(real), c.matrix("inout", n, n, dominant), n * n * k * len(factors)
    a, b = factors[0], factors[-1]

    def whole() -> Tensor:
        product = op(mode, a.x) @ op(other, op(mode, b.x))
        return alpha.value * (product + has_two * op(other, product)) + beta.value * out.x

    c.gives(out, lambda: on_triangle(uplo, whole(), out.x), 2)
    modes = ["NoTrans", other] if (mode == "NoTrans") != c.by_rows else [other, "NoTrans"]
    c.vendor(blas(c.name, a.flip(uplo), modes[0], n, k, alpha, *factors, beta, out))
    args = *modes, n, n, k, c.number(alpha.value), a, b, c.number(beta.value), out
    c.vendor(*[blas("gemm", *args)] * len(factors))
    if not c.is_single:
        c.batched(blas("gemmStridedBatched", *args, "count", form="strided"))
        c.numpy(lambda: np.matmul(op(mode, a.n), op(mode, a.n).mT, out=out.n))


@routine("blas", "trmm")
@routine("blas", "trsm", weight=2, batch=3, group=1)
def trsm(c: Draw) -> None:
    side, uplo, mode, diag, alpha = c.side(), c.uplo(), c.op(), c.diag(), c.alpha()
    m, n = c.sizes(2)
    order, c.order = m if side == "Left" else n, max(m, n)
    a, b = c.matrix("in", order, order, dominant, any_layout=True), c.matrix("inout", m, n)
    c.work = m * n * order

    def times(x: Tensor) -> Tensor:
        return on_side(side, op(mode, triangle(uplo, a.x, diag)), x)

    args = b.flip(side), a.flip(uplo), relative(mode, a, b), diag, *b.stored, alpha, a, b
    if c.name == "trmm":
        c.gives(b, lambda: alpha.value * times(b.x))
        # cuBLAS takes an output too, which OpenBLAS does not look at.
        c.vendor(blas("trmm", *args, b))
        return
    c.agree(lambda: times(b.y), lambda: alpha.value * b.x)
    c.vendor(blas("trsm", *args))
    if not c.is_single:
        c.batched(blas("trsmBatched", *args, "count", form="pointers"))
