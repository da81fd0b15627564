"""Raw calls of cuBLAS and cuSOLVER on a GPU, and of SciPy's OpenBLAS on the CPU.

The libraries take their arguments in the order of the BLAS and LAPACK, so one list serves both.
"""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.linalg  # noqa: F401 (It loads OpenBLAS.)
import torch
from arrays import TYPES, Array, Tensor

Step: TypeAlias = Callable[[], object]

LETTERS = {"f32": "s", "f64": "d", "c32": "c", "c64": "z"}
# The values of `cudaDataType`.
DATA_TYPES = {"f32": 0, "f64": 1, "f16": 2, "i8": 3, "c32": 4, "c64": 5, "i32": 10, "bf16": 14}
# For each mode, its number in NVIDIA's libraries and its letter in Fortran.
MODES = {
    "NoTrans": (0, "N"),
    "Trans": (1, "T"),
    "ConjTrans": (2, "C"),
    "Lower": (0, "L"),
    "Upper": (1, "U"),
    "Left": (0, "L"),
    "Right": (1, "R"),
    "NonUnit": (0, "N"),
    "Unit": (1, "U"),
    "No": (0, "N"),
    "Yes": (1, "V"),
    "Q": (0, "Q"),
    "P": (1, "P"),
    "One": (0, "1"),
    "Infinity": (1, "I"),
    **{letter: (ord(letter), letter) for letter in "ASN"},
}
# These stand for a workspace and its length, the same on the device and the host for cuSOLVER's
# `X` functions, a workspace alone, and the `info` of each matrix.
WORK, WORK_X, BARE_WORK, INFO = "work", "work-x", "bare-work", "info"
# The libraries whose routines have no form for row-major matrices.
FACTORS = ("lapack", "batched")
HOST_WORKSPACE, MAX_DEVICE_WORKSPACE = 1 << 29, 1 << 33


class Unavailable(Exception):
    """The library lacks the function, or refuses these arguments."""


@dataclass
class Number:
    """A factor, which libraries take by its address on the host."""

    value: float
    type: str


@dataclass
class Bare:
    """An array's address, without its leading dimension."""

    array: Array


@dataclass
class Copy:
    """A packed column-major copy of an input, which the library may destroy."""

    array: Array


@dataclass
class Parameters:
    """One of cuSOLVER's objects of options, with its defaults."""

    kind: str


@dataclass
class Call:
    library: str
    """`blas` or `lapack`; cuBLAS's factorizations are `batched`, and its `reduction`s stay on the device."""
    name: str
    """`{}` stands for the letter of the type, which otherwise comes first."""
    args: tuple[object, ...]
    form: str = "loop"
    """How it takes a batch: `loop`, `strided`, `pointers`, or `packed` for one address."""
    query: tuple[object, ...] = ()
    """The arguments of cuSOLVER's `_bufferSize`, unless they are those before the workspace."""


@dataclass
class Custom:
    """Makes the steps of a library that needs plans or descriptors."""

    steps: Callable[["Binder"], list[Step]]


Part: TypeAlias = Call | Custom | Step


class Raw(functools.partial[int]):
    """A foreign call with its arguments converted. Python's cost of making it is not counted."""

    def idle(self) -> Step:
        return functools.partial(shared_library("libc.so.6").abs, *self.args)


@functools.cache
def shared_library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(name)


def openblas_files() -> list[str]:
    """NumPy and SciPy may each have their own."""
    files = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    return [file for file in files if "openblas" in Path(file).name]


def set_threads(count: int) -> None:
    """For all of the CPU's peers."""
    torch.set_num_threads(count)
    for library in map(shared_library, openblas_files()):
        for name in ("{}", "scipy_{}", "scipy_{}64_"):
            if function := getattr(library, name.format("openblas_set_num_threads"), None):
                function(count)


@functools.cache
def openblas() -> tuple[ctypes.CDLL, str]:
    """The library with 32-bit integers, and the prefix of its functions."""
    file = max(file for file in openblas_files() if "64_" not in Path(file).name)
    return ctypes.CDLL(file), "scipy_" * ("libscipy" in file)


def nvidia(library: str) -> ctypes.CDLL:
    major = int(torch.version.cuda.split(".")[0])
    others = {"lapack": ("solver", major - 1), "fft": ("fft", major - 1)}
    others |= {"rand": ("rand", 10), "sparse": ("sparse", 12)}
    return shared_library("libcu{}.so.{}".format(*others.get(library, ("blas", major))))


@functools.cache
def created(library: str, kind: str = "") -> ctypes.c_void_p:
    """The library's handle, or an object of options."""
    names = {"lapack": "cusolverDnCreate", "sparse": "cusparseCreate"}
    made, name = ctypes.c_void_p(), names.get(library, "cublasCreate_v2")
    getattr(nvidia(library), name + kind)(ctypes.byref(made))
    if library == "reduction":
        nvidia(library).cublasSetPointerMode_v2(made, 1)
    return made


@functools.cache
def host_workspace(position: int) -> Any:
    return np.empty(HOST_WORKSPACE, np.uint8)


def copier(target: Array, source: Array) -> Step:
    if target.n is None:
        return functools.partial(target.t.copy_, source.t)
    return functools.partial(np.copyto, target.n, source.n)


@dataclass
class Binder:
    """Turns the calls of one peer into steps, with the transpositions that LAPACKE would add."""

    device: str
    type: str
    count: int
    before: list[Step] = field(default_factory=list)
    behind: list[Step] = field(default_factory=list)
    twins: dict[Array, Array] = field(default_factory=dict)
    kept: list[object] = field(default_factory=list)
    releases: list[Step] = field(default_factory=list)

    def __del__(self) -> None:
        for release in self.releases:
            release()

    def steps(self, calls: tuple[Part, ...]) -> list[Step]:
        steps: list[Step] = []
        for call in calls:
            if isinstance(call, Call):
                items = range(self.count if call.form == "loop" else 1)
                workspace: list[Any] = []
                steps += [self.bound(call, item, workspace) for item in items]
            else:
                steps += call.steps(self) if isinstance(call, Custom) else [call]
        return self.before + steps + self.behind

    def function(self, call: Call, suffix: str = "") -> Any:
        template, letter = call.name, LETTERS.get(self.type, "")
        template = template if "{}" in template or template[0].isupper() else "{}" + template
        if self.device == "cpu":
            library, prefix = openblas()
            names = [f"{prefix}{template.format(letter).lower()}_"]
        else:
            library = nvidia(call.library)
            name = template.format(letter)
            prefix = "cusolverDn" if call.library == "lapack" else "cublas"
            name = prefix + name[0].upper() + name[1:] + suffix
            names = [name + "_v2", name]
        for name in names:
            if hasattr(library, name):
                return getattr(library, name)
        raise Unavailable(f"there is no {names[-1]}")

    def bound(self, call: Call, item: int, workspace: list[Any]) -> Raw:
        words: list[Any] = [] if self.device == "cpu" else [created(call.library)]
        for position, arg in enumerate(call.args):
            if arg not in (WORK, WORK_X, BARE_WORK):
                words += self.words(call, arg, item)
            elif self.device == "cpu":
                words += [self.address(host_workspace(position))]
                words += [self.integer(HOST_WORKSPACE // 16)] * (arg == WORK)
            else:
                workspace[:] = workspace or self.workspace(call, position)
                words += workspace
        return Raw(self.function(call), *words)

    def workspace(self, call: Call, position: int) -> list[Any]:
        kind, sizes = call.args[position], [ctypes.c_int64(), ctypes.c_int64()]
        before = call.query or call.args[:position]
        behind = call.args[call.args.index(INFO) + 1 :]
        status = self.function(call, "_bufferSize")(
            created("lapack"),
            *[word for arg in before for word in self.words(call, arg, 0)],
            *map(ctypes.byref, sizes[: 2 if kind == WORK_X else 1]),
            *[word for arg in behind for word in self.words(call, arg, 0)],
        )
        length = sizes[0].value * (1 if kind == WORK_X else TYPES[self.type].itemsize)
        if status or length > MAX_DEVICE_WORKSPACE:
            raise Unavailable(f"{call.name} has no workspace: status {status}, {length} bytes")
        memory = self.memory(length)
        host = [self.address(np.empty(sizes[1].value + 1, np.uint8)), sizes[1]]
        return [memory, sizes[0], *host][: {BARE_WORK: 1, WORK: 2, WORK_X: 4}[str(kind)]]

    def address(self, memory: Tensor) -> ctypes.c_void_p:
        self.kept.append(memory)
        is_numpy = isinstance(memory, np.ndarray)
        return ctypes.c_void_p(memory.ctypes.data if is_numpy else memory.data_ptr())

    def memory(self, length: int) -> ctypes.c_void_p:
        return self.address(torch.empty(length + 1, dtype=torch.uint8, device=self.device))

    def number(self, number: Number) -> ctypes.c_void_p:
        return self.address(torch.tensor([number.value], dtype=TYPES[number.type]))

    def integer(self, value: int) -> Any:
        return ctypes.byref(ctypes.c_int(value)) if self.device == "cpu" else ctypes.c_int64(value)

    def words(self, call: Call, arg: object, item: int) -> list[Any]:
        match arg:
            case None:
                return [ctypes.c_void_p()]
            case "info":
                infos = self.count if call.form != "loop" else 1
                return [self.address(torch.empty(infos, dtype=torch.int32, device=self.device))]
            case "count":
                return [self.integer(self.count)]
            case str():
                number, letter = MODES[arg]
                is_fortran = self.device == "cpu"
                return [ctypes.c_char_p(letter.encode()) if is_fortran else self.integer(number)]
            case int():
                return [self.integer(arg)]
            case Number():
                return [self.number(arg)]
            case Parameters(kind):
                return [created("lapack", kind)]
            case Bare(array):
                return self.words(call, array, item)[:1]
            case Copy(array):
                return self.words(call, self.twin(array), item)
            case Array():
                return self.of_array(call, arg, item)
        raise TypeError(arg)

    def of_array(self, call: Call, array: Array, item: int) -> list[Any]:
        _, rows, cols = array.dims
        is_packed = array.ld == rows and array.strides[0] == rows * cols
        is_transposed = array.is_row_major and not array.is_hermitian and call.library in FACTORS
        if array.kind == "matrix" and (is_transposed or (call.form == "packed" and not is_packed)):
            array = self.twin(array)
        first, stride = array.t.data_ptr(), array.strides[0]
        words = [ctypes.c_void_p(first + item * stride * array.size)]
        if call.form == "pointers" and array.type != "i32":
            offsets = torch.arange(self.count, device=self.device) * (stride * array.size)
            words = [self.address(first + offsets)]
        if array.kind == "view":
            return words
        increment = array.strides[1] * (-1 if array.is_reversed else 1)
        distance = self.integer(array.ld if array.kind == "matrix" else increment)
        return [*words, distance, *[self.integer(stride)] * (call.form == "strided")]

    def twin(self, array: Array) -> Array:
        if array not in self.twins:
            _, rows, cols = array.dims
            dims, strides = [self.count, rows, cols], [rows * cols, 1, rows]
            twin = self.twins[array] = Array("matrix", "scratch", array.type, dims, strides)
            twin.allocate(self.device)
            self.before += [copier(twin, array)] * (array.role != "out")
            self.behind += [copier(array, twin)] * (array.role != "in")
        return self.twins[array]
