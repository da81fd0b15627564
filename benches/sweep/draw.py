"""The distributions of the sweep, and the words in which a routine's entry describes a call."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from arrays import Array, Tensor, Values
from vendor import Call, Number, Part, Step

# A type that is listed twice is twice as likely.
REAL = ("f32",) * 4 + ("f64",) * 3
COMPLEX = ("c32", "c64")
CLASSIC = REAL + COMPLEX + COMPLEX
FLOATS = ("f32", "f32", "f16", "bf16")
MAX_LENGTH, MAX_SIDE, MAX_BATCHED_SIDE = 1 << 26, 1 << 20, 1024
MAX_COUNT, MAX_LISTED_ITEMS = 1_000_000, 10_000
# The multiplications of a case, for each byte that it may have.
WORK_FOR_A_BYTE = {"cuda": 512, "cpu": 32}
TOLERANCES = {"f32": 1e-4, "c32": 1e-4, "f64": 1e-12, "c64": 1e-12, "f16": 4e-3, "bf16": 3e-2}

ONLY_BY_COLUMNS = ["sygvd", "sytrd", "orgtr", "ormtr", "gebrd", "orgbr"]

Entry: TypeAlias = Callable[["Draw"], None]
T = TypeVar("T")


@dataclass
class Routine:
    name: str
    entry: Entry
    types: Sequence[str]
    form: str
    """`single`, `batch` or `group`."""
    weight: int


ROUTINES: list[Routine] = []


def routine(
    family: str,
    names: str,
    types: Sequence[str] = CLASSIC,
    *,
    weight: int = 1,
    batch: int = 0,
    group: int = 0,
) -> Callable[[Entry], Entry]:
    """Registers an entry under each name. `batch` and `group` are the weights of those forms."""

    def register(entry: Entry) -> Entry:
        for name in names.split():
            for form, share in (("single", weight), ("batch", batch), ("group", group)):
                suffix = "" if form == "single" else f"_{form}"
                ROUTINES.append(Routine(f"{family}/{name}{suffix}", entry, types, form, share))
        return entry

    return register


@dataclass
class Peer:
    calls: tuple[Part, ...]
    loops: bool


@dataclass
class Draw:
    """One call, or one run of a group. An entry declares the arguments in the order of enq's."""

    routine: Routine
    type: str
    device: str
    modes: random.Random
    """It starts alike for all the runs of a group."""
    shapes: random.Random
    count: int = 1
    args: list[object] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)
    peers: dict[str, Peer] = field(default_factory=dict)
    checks: list[Callable[[], str | None]] = field(default_factory=list)
    work: float = 0
    order: int = 0
    """The larger side of the matrices, if the summary counts this routine among the small ones."""
    by_rows: bool = False

    def __post_init__(self) -> None:
        self.by_rows = self.modes.random() < 0.3 and self.name not in ONLY_BY_COLUMNS

    @property
    def name(self) -> str:
        return self.routine.name.split("/")[1].removesuffix(f"_{self.routine.form}")

    @property
    def is_single(self) -> bool:
        return self.routine.form == "single"

    @property
    def is_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def is_complex(self) -> bool:
        return self.type in COMPLEX

    @property
    def real(self) -> str:
        return self.type.replace("c", "f") if self.is_complex else self.type

    def size(self, most: int = MAX_SIDE) -> int:
        """Log-uniform from 1, and a power of two one time in three."""
        most = most if self.is_single or most == MAX_LENGTH else min(most, MAX_BATCHED_SIDE)
        return log_uniform(self.shapes, most)

    def sizes(self, count: int, most: int = MAX_SIDE) -> list[int]:
        """They are equal four times in ten."""
        sizes = [self.size(most) for _ in range(count)]
        return sizes[:1] * count if self.modes.random() < 0.4 else sizes

    def arg(self, value: T) -> T:
        self.args.append(value)
        return value

    def mode(self, *choices: T) -> T:
        return self.arg(self.modes.choice(choices))

    def op(self, other: str | None = None) -> str:
        """`other` is the only transposition that the routine has for complex numbers."""
        others = [other] * 2 if other else ["Trans", "ConjTrans"]
        return self.mode("NoTrans", "NoTrans", *(others if self.is_complex else ["Trans"] * 2))

    def uplo(self) -> str:
        return self.mode("Upper", "Lower")

    def side(self) -> str:
        return self.mode("Left", "Right")

    def diag(self) -> str:
        return self.mode("NonUnit", "NonUnit", "Unit")

    def number(self, value: float) -> Number:
        """A factor that only a peer takes."""
        return Number(value, self.type)

    def alpha(self, type: str | None = None) -> Number:
        return Number(self.mode(1.0, 0.75), type or self.type)

    def beta(self, type: str | None = None) -> Number:
        return Number(self.mode(0.0, 0.0, 1.0, -0.5), type or self.type)

    def add(self, array: Array) -> Array:
        if array.role != "scratch":
            array.offset = self.shapes.choice([1, 2, 3, 4]) if self.shapes.random() < 0.15 else 0
            self.args.append(array)
        self.arrays.append(array)
        return array

    def stride(self, extent: int, role: str, may_be_shared: bool = False) -> int:
        """The distance between the items of a batch."""
        chance = self.shapes.random()
        if self.is_single or role == "scratch" or chance > 0.2:
            return extent
        is_shared = may_be_shared and role == "in" and self.routine.form == "batch" and chance < 0.1
        return 0 if is_shared else extent + self.shapes.choice([1, 4, 16])

    def matrix(
        self,
        role: str,
        rows: int,
        cols: int,
        values: Values | None = None,
        *,
        type: str | None = None,
        any_layout: bool = False,
    ) -> Array:
        """All matrices of a call have one layout, but one time in five for `any_layout`."""
        by_rows = self.by_rows != (any_layout and self.modes.random() < 0.2) and role != "scratch"
        ld, lines = (cols, rows) if by_rows else (rows, cols)
        if self.shapes.random() < 0.25 and role != "scratch":
            ld = self.shapes.choice([ld + 1, ld + 3, ld + -ld % 8, 2 * ld])
        stride = self.stride(ld * lines, role, self.routine.name.startswith("blas/"))
        dims, strides = [self.count, rows, cols], [stride, ld, 1] if by_rows else [stride, 1, ld]
        array = Array("matrix", role, type or self.type, dims, strides, 0, values, by_rows)
        return self.add(array)

    def vector(self, role: str, length: int, *, type: str | None = None) -> Array:
        step = self.shapes.choice([2, 3, 17]) if self.shapes.random() < 0.2 else 1
        dims, strides = [self.count, length, 1], [self.stride(length * step, role), step, 1]
        is_reversed = self.is_single and self.shapes.random() < 0.08
        array = Array("vector", role, type or self.type, dims, strides, is_reversed=is_reversed)
        return self.add(array)

    def view(
        self, role: str, length: int, values: Values | None = None, *, type: str | None = None
    ) -> Array:
        dims, strides = [self.count, length, 1], [max(length, 1), 1, 1]
        return self.add(Array("view", role, type or self.type, dims, strides, 0, values))

    def tensor(
        self,
        role: str,
        dims: list[int],
        order: Sequence[int] | None = None,
        values: Values | None = None,
        *,
        type: str | None = None,
        gap: int = 0,
    ) -> Array:
        """`order` lists the dimensions, the slowest first. `gap` follows each innermost line."""
        strides, stride = [0] * len(dims), 1
        for dim in reversed(order or range(len(dims))):
            strides[dim], stride, gap = stride, stride * dims[dim] + gap, 0
        return self.add(Array("tensor", role, type or self.type, dims, strides, 0, values))

    def peer(self, name: str, *calls: Part) -> None:
        loops = any(isinstance(call, Call) and call.form == "loop" for call in calls)
        self.peers[name] = Peer(calls, loops)

    def gpu(self, name: str, *calls: Part) -> None:
        if self.is_gpu:
            self.peer(name, *calls)

    def cpu(self, name: str, *calls: Part) -> None:
        if not self.is_gpu:
            self.peer(name, *calls)

    def vendor(self, *calls: Part) -> None:
        """A peer that is named after its functions."""
        self.peer("+".join(call.name for call in calls if isinstance(call, Call)), *calls)

    def batched(self, *calls: Part) -> None:
        """The same for a batched function, which only a GPU's libraries have."""
        if self.is_gpu:
            self.vendor(*calls)

    def torch(self, step: Step) -> None:
        self.gpu("PyTorch", step)

    def numpy(self, step: Step) -> None:
        self.cpu("NumPy", step)

    def agree(
        self, got: Callable[[], Tensor], want: Callable[[], Tensor], slack: float = 1
    ) -> None:
        """The largest difference is small against the largest wanted value, or against 1."""
        number = len(self.checks) + 1

        def check() -> str | None:
            wanted = want()
            if not wanted.numel():
                return None
            error = float((got() - wanted).abs().max()) / max(float(wanted.abs().max()), 1)
            bound = slack * TOLERANCES.get(self.type.split(",")[0], 1e-6)
            return None if error <= bound else f"check {number} is off by {error:.1e}"

        self.checks.append(check)

    def gives(self, output: Array, want: Callable[[], Tensor], slack: float = 1) -> None:
        self.agree(lambda: output.y, want, slack)


def log_uniform(rng: random.Random, most: int) -> int:
    size = int(math.exp(rng.uniform(0, math.log(most + 1))))
    return min(most, 1 << round(math.log2(size)) if rng.random() < 1 / 3 else size)


@dataclass
class Case:
    name: str
    runs: list[Draw]
    """Only a group has several."""
    is_interleaved: bool
    """Whether the items of a group take turns between its runs."""

    @property
    def arrays(self) -> list[Array]:
        return [array for run in self.runs for array in run.arrays]

    @property
    def is_listed(self) -> bool:
        """Whether enq gets each item by its own address."""
        return self.runs[0].routine.form == "group" and self.name.startswith("blas/")

    def to_json(self) -> dict[str, object]:
        first = self.runs[0]
        args = [
            [run.args[index] for run in self.runs] if isinstance(arg, Array | tuple) else arg
            for index, arg in enumerate(first.args)
        ]
        words = [f"{arg:g}" if isinstance(arg, float) else str(arg) for arg in first.args]
        counts = [] if first.is_single else [f"{first.count} of"]
        count, turns = sum(run.count for run in self.runs), self.is_listed and self.is_interleaved
        more = f"; {count} in {len(self.runs)}{' interleaved' * turns} runs" * (len(self.runs) > 1)
        return {
            "name": self.name,
            "routine": first.routine.name,
            "type": first.type,
            "text": " ".join([first.type, *counts, *words]) + more,
            "args": args,
            "is_interleaved": self.is_interleaved,
            "count": count,
            "order": max(run.order for run in self.runs) or None,
        }


def draw_case(seed: int, routine: Routine, number: int, device: str, max_bytes: int) -> Case:
    """A case depends on its name and the seed alone, so a new routine changes no other's."""
    name = f"{routine.name}/{number}"
    rng = random.Random(f"{seed} {name}")
    type, modes = rng.choice(routine.types), rng.random()
    runs = rng.choice([1, 2, 4, 16]) if routine.form == "group" else 1
    most = {"single": 1, "batch": MAX_COUNT, "group": MAX_LISTED_ITEMS // runs}[routine.form]
    case = Case(name, [], rng.random() < 0.5)
    while len(case.runs) < runs:
        run = Draw(routine, type, device, random.Random(modes), rng, log_uniform(rng, most))
        routine.entry(run)
        size = sum(array.bytes for array in run.arrays if array.role != "scratch")
        work = run.work * run.count * (4 if run.is_complex else 1)
        if max(size, work / WORK_FOR_A_BYTE[device.split(":")[0]]) * runs <= max_bytes:
            case.runs.append(run)
    at = 0
    for array in case.arrays:
        if array.role != "scratch":
            array.at, at = at, at + array.bytes
    return case


def draw_names(seed: int, filters: list[str], cases: int) -> list[tuple[Routine, int]]:
    """Deals from shuffled decks. The first has each routine once, and later ones by its weight."""
    routines = [
        routine
        for routine in sorted(ROUTINES, key=lambda routine: routine.name)
        if routine.weight and any(part in routine.name for part in filters or [""])
    ]
    if not routines:
        raise ValueError(f"no routine's name contains any of {filters}")
    dealt: list[Routine] = []
    rng, deck = random.Random(seed), routines
    while len(dealt) < cases:
        dealt += rng.sample(deck, len(deck))
        deck = [routine for routine in routines for _ in range(routine.weight)]
    names = [routine.name for routine in dealt[:cases]]
    return [(dealt[index], names[: index + 1].count(name)) for index, name in enumerate(names)]
