"""The operands of a case: where their elements lie, and what they hold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch

Tensor: TypeAlias = Any
Values: TypeAlias = Callable[[Tensor], Tensor]
"""Makes an operand's values from numbers that are uniform between -1 and 1."""

TYPES = {
    "f32": torch.float32,
    "tf32": torch.float32,
    "f64": torch.float64,
    "c32": torch.complex64,
    "c64": torch.complex128,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
}
# Each byte of an output holds this before a call, as in `src/sweep/arguments.rs`.
UNWRITTEN = 0x55
FLIPPED = {
    "NoTrans": "Trans",
    "Trans": "NoTrans",
    "ConjTrans": "NoTrans",
    "Upper": "Lower",
    "Lower": "Upper",
    "Left": "Right",
    "Right": "Left",
}


def widened(values: Tensor) -> Tensor:
    return values.to(torch.complex128 if values.is_complex() else torch.float64)


@dataclass(eq=False)
class Array:
    """A matrix, a vector or a view has the dimensions count, rows and columns."""

    kind: str
    """`matrix`, `vector`, `view` or `tensor`."""
    role: str
    """`in`, `out` or `inout`; `scratch` if only peers have it."""
    type: str
    dims: list[int]
    strides: list[int]
    offset: int = 0
    values: Values | None = None
    is_row_major: bool = False
    is_reversed: bool = False
    is_hermitian: bool = False
    block: int = 0
    """The size of a tensor's blocks of channels. Its strides are then those of channels last."""
    at: int = 0
    """Where its bytes lie in the file that both sides share."""
    sample: Tensor = field(default_factory=lambda: slice(None))
    """The items of a batch that are checked."""
    initial: Tensor = None
    result: Tensor = None
    memory: Tensor = None
    t: Tensor = None
    """What PyTorch works on. It ignores `is_reversed` and `block`."""
    n: Any = None
    """The same for NumPy."""

    @property
    def size(self) -> int:
        return int(TYPES[self.type].itemsize)

    @property
    def bytes(self) -> int:
        last = sum((dim - 1) * stride for dim, stride in zip(self.dims, self.strides, strict=True))
        return (self.offset + (last + 1 if all(self.dims) else 0)) * self.size

    @property
    def ld(self) -> int:
        return self.strides[1 if self.is_row_major else 2]

    @property
    def stored(self) -> list[int]:
        """Its rows and columns, as a column-major library sees them."""
        return self.dims[:0:-1] if self.is_row_major else self.dims[1:]

    def flip(self, mode: str) -> str:
        """The mode with which a column-major library does the same work."""
        return FLIPPED[mode] if self.is_row_major else mode

    @property
    def x(self) -> Tensor:
        """The checked items before the call, in double precision."""
        return self.checked(self.initial)

    @property
    def y(self) -> Tensor:
        """The same after enq's call."""
        return self.checked(self.result)

    def checked(self, memory: Tensor) -> Tensor:
        values = self.elements(memory)
        if self.block:
            n, channels, *rest = self.dims
            values = values.movedim(1, -1).reshape(n, channels // self.block, *rest, self.block)
            values = values.movedim(-1, 2).flatten(1, 2)
        values = widened(values[self.sample])
        return values.flip(1) if self.is_reversed else values

    def elements(self, memory: Tensor) -> Tensor:
        return memory.view(TYPES[self.type]).as_strided(self.dims, self.strides, self.offset)

    def allocate(self, device: str) -> None:
        self.initial = torch.full([self.bytes], UNWRITTEN, dtype=torch.uint8, device=device)
        if self.role in ("in", "inout") or (self.role == "scratch" and self.values):
            dtype = TYPES[self.type]
            dims = [dim if step else 1 for dim, step in zip(self.dims, self.strides, strict=True)]
            is_narrow = dtype.itemsize < 4 or self.type[0] in "iu"
            values = torch.rand(dims, dtype=torch.float32 if is_narrow else dtype, device=device)
            values.mul_(2).sub_(1 + 1j if dtype.is_complex else 1)
            if self.values:
                values = self.values(values)
            elif self.type[0] in "iu":
                values = 100 * (values.abs() if self.type == "u8" else values)
            self.initial.view(dtype).as_strided(dims, self.strides, self.offset).copy_(values)
        self.memory = self.initial.clone() if self.role in ("out", "inout") else self.initial
        self.limit(self.dims[0])

    def limit(self, count: int) -> None:
        """Lets the peers see only the first `count` items."""
        self.t = self.elements(self.memory)[:count]
        has_numpy = self.t.is_cpu and self.type not in ("bf16", "f8e4m3", "f8e5m2")
        self.n = self.t.numpy() if has_numpy else None

    def kept_its_gaps(self) -> bool:
        expected = self.initial.clone()
        self.elements(expected).copy_(self.elements(self.result))
        return bool(torch.equal(expected, self.result))

    def to_json(self) -> dict[str, object]:
        names = "role dims strides offset bytes at is_row_major is_reversed block"
        return {name: getattr(self, name) for name in names.split()}

    def __str__(self) -> str:
        dims, notes = self.dims, ""
        if self.kind == "tensor":
            notes = f" in blocks of {self.block}" if self.block else f" by {self.strides}"
        else:
            dims = dims[1:] if self.kind == "matrix" else dims[1:2]
            if self.kind == "matrix":
                notes += "r" * self.is_row_major + f"/{self.ld}" * (self.ld != self.stored[0])
            elif self.strides[1] != 1 or self.is_reversed:
                notes += f"/{'-' * self.is_reversed}{self.strides[1]}"
            notes += "*" * (self.strides[0] == 0)
        return "x".join(map(str, dims)) + notes + f"+{self.offset}" * (self.offset > 0)


def op(mode: str, a: Tensor) -> Tensor:
    return a if mode == "NoTrans" else a.mT if mode == "Trans" else a.mH


def after(mode: str, rows: int, cols: int) -> tuple[int, int]:
    """The sizes of a matrix that has these after `op`."""
    return (rows, cols) if mode == "NoTrans" else (cols, rows)


def eye(a: Tensor) -> Tensor:
    return torch.eye(*a.shape[-2:], dtype=a.dtype, device=a.device)


def triangle(uplo: str, a: Tensor, diag: str = "NonUnit") -> Tensor:
    skip = int(diag != "NonUnit")
    part = a.triu(skip) if uplo == "Upper" else a.tril(-skip)
    return part + eye(a) if diag == "Unit" else part


def mirrored(uplo: str, a: Tensor, is_hermitian: bool = True) -> Tensor:
    """The whole matrix of which `a` holds one triangle."""
    strict, diagonal = triangle(uplo, a, "Zero"), a * eye(a)
    return strict + (strict.mH + diagonal.real if is_hermitian else strict.mT + diagonal)


def on_triangle(uplo: str, new: Tensor, old: Tensor) -> Tensor:
    return triangle(uplo, new) + triangle(FLIPPED[uplo], old, "Zero")


def on_side(side: str, a: Tensor, b: Tensor) -> Tensor:
    return a @ b if side == "Left" else b @ a


def dominant(a: Tensor) -> Tensor:
    """A well-conditioned matrix with a real diagonal, whose triangles are well-conditioned too."""
    a = a * (0.25 / max(a.shape[-2:]) ** 0.5)
    a.diagonal(0, -2, -1).fill_(1.5)
    return a


def shuffled(a: Tensor) -> Tensor:
    """A well-conditioned matrix that needs pivoting."""
    return dominant(a).roll(1, -2)


def hermitian(a: Tensor) -> Tensor:
    return (a + a.mH) / 2


def definite(a: Tensor) -> Tensor:
    return hermitian(dominant(a))
