"""Reductions, scans, sorts and their kin. PyTorch runs CUB for most of them on a GPU.

An entry's first argument names the function, among those that differ little.
"""

import numpy as np
import torch
from arrays import Array, Tensor
from draw import MAX_LENGTH, Draw, log_uniform, routine
from tensors import dimensions

NUMBERS = ["f32", "f32", "f64", "i32"]
REDUCTIONS = {"sum": torch.sum, "min": torch.amin, "max": torch.amax}
REDUCTIONS |= {"argmin": torch.argmin, "argmax": torch.argmax}


def line(c: Draw, role: str, length: int, type: str | None = None) -> Array:
    return c.tensor(role, [length], type=type)


def result_of(c: Draw, function: str, length: int) -> Array:
    return line(c, "out", length, "i64" if function.startswith("arg") else None)


def spread_out(c: Draw, length: int) -> Array:
    """Keys. One time in four, they have only some hundred values."""
    scale = 100 if c.modes.random() < 0.25 else 1 << 30
    return c.tensor("in", [length], values=lambda x: (x * scale).round() + 0.0)


@routine("algorithms", "reduce", NUMBERS, weight=3)
def reduce(c: Draw) -> None:
    function = c.mode("sum", "reduce", "map_reduce", *REDUCTIONS)
    x, result = line(c, "in", c.size(MAX_LENGTH)), result_of(c, function, 1)
    name = {"reduce": "max", "map_reduce": "sum"}.get(function, function)
    if function == "map_reduce":
        c.gives(result, lambda: wrapped(c, (x.x * x.x).sum()), 10)
        c.torch(lambda: x.t.dot(x.t) if c.type != "i32" else (x.t * x.t).sum())
        c.numpy(lambda: x.n.dot(x.n))
        return
    c.gives(result, lambda: REDUCTIONS[name](x.x), 10)
    c.torch(lambda: REDUCTIONS[name](x.t))
    c.numpy(lambda: getattr(x.n, name)())


def wrapped(c: Draw, sums: Tensor) -> Tensor:
    return (sums + 2**31) % 2**32 - 2**31 if c.type == "i32" else sums


@routine("algorithms", "axes", NUMBERS, weight=4)
def along_axes(c: Draw) -> None:
    function, rank = c.mode("sum", "sum", *REDUCTIONS), c.modes.choice([2, 2, 3, 4])
    order = c.modes.sample(range(rank), rank) if c.modes.random() < 0.3 else None
    x, is_index = c.tensor("in", dimensions(c, rank), order), function.startswith("arg")
    axes = c.arg(sorted(c.modes.sample(range(rank), 1 if is_index else c.modes.randrange(1, rank))))
    kept = int(np.prod([size for dim, size in enumerate(x.dims) if dim not in axes]))
    out, along = result_of(c, function, kept), axes[0] if is_index else tuple(axes)
    c.gives(out, lambda: REDUCTIONS[function](x.x, along).flatten(), 10)
    c.torch(lambda: REDUCTIONS[function](x.t, along))
    c.numpy(lambda: getattr(x.n, function)(along))


@routine("algorithms", "segments", ["f32", "f64"], weight=3)
def segments(c: Draw) -> None:
    function, n = c.mode("sum", "sum", *REDUCTIONS), c.size(MAX_LENGTH)
    x, count, power = line(c, "in", n), log_uniform(c.shapes, n), c.modes.choice([1, 1, 4])

    def starts(values: Tensor) -> Tensor:
        """No segment is empty. With a high power, a few hold most elements."""
        weights = ((values.double() + 1.001) ** -(power - 1) * (values.double() + 2)).cumsum(0)
        shares = (weights - weights[0]) / (weights[-1] - weights[0])
        return (shares * (n - count)).round() + torch.arange(count + 1, device=values.device)

    offsets = c.tensor("in", [count + 1], values=starts, type="i32")
    out, name = result_of(c, function, count), function.removeprefix("arg")

    def got() -> Tensor:
        return x.x[out.y.long() + offsets.x[:-1].long()] if name != function else out.y

    c.agree(got, lambda: torch.segment_reduce(x.x, name, offsets=offsets.t), 10)
    c.torch(lambda: torch.segment_reduce(x.t, name, offsets=offsets.t, unsafe=True))
    ufunc = {"sum": np.add, "min": np.minimum, "max": np.maximum}[name]
    c.numpy(lambda: getattr(ufunc, "reduceat")(x.n, offsets.n[:-1]))  # noqa: B009


@routine("algorithms", "scan", NUMBERS, weight=3)
def scan(c: Draw) -> None:
    function = c.mode("inclusive_sum", "exclusive_sum", "inclusive_in_place", "exclusive_in_place")
    n, is_in_place = c.size(MAX_LENGTH), function.endswith("place")
    x = line(c, "inout" if is_in_place else "in", n)
    out = x if is_in_place else line(c, "out", n)
    c.gives(out, lambda: x.x.cumsum(0) - x.x * function.startswith("ex"), 10)
    c.torch(lambda: torch.cumsum(x.t, 0, dtype=x.t.dtype, out=out.t))
    c.numpy(lambda: np.cumsum(x.n, dtype=x.n.dtype, out=out.n))


@routine("algorithms", "sort sort_pairs argsort", NUMBERS, weight=2)
def sort(c: Draw) -> None:
    is_in_place = c.name != "argsort" and c.mode(False, True)
    is_descending, n = c.mode(False, False, True), c.size(MAX_LENGTH)
    keys, c.work = spread_out(c, n), 256 * n
    inputs = [keys, line(c, "in", n, "i32")] if c.name == "sort_pairs" else [keys]

    def order() -> Tensor:
        return keys.x.argsort(stable=True, descending=is_descending)

    def follows(array: Array) -> None:
        array.role = "inout" if is_in_place else "in"
        out = array if is_in_place else line(c, "out", n, array.type)
        c.gives(out, lambda: array.x[order()], 0)

    if c.name == "argsort":
        c.gives(line(c, "out", n, "i32"), order, 0)
    else:
        for array in inputs:
            follows(array)
    if c.name == "sort_pairs":
        c.torch(lambda: inputs[1].t[keys.t.sort(stable=True, descending=is_descending)[1]])
        c.numpy(lambda: [a.n[at] for at in [keys.n.argsort(stable=True)] for a in inputs])
    else:
        c.torch(lambda: keys.t.sort(stable=True, descending=is_descending))
        c.numpy(lambda: np.sort(keys.n) if c.name == "sort" else keys.n.argsort(stable=True))


@routine("algorithms", "select partition", NUMBERS, weight=2)
def select(c: Draw) -> None:
    is_flagged, n, share = c.mode(False, True), c.size(MAX_LENGTH), c.modes.choice([0.02, 0.5, 0.9])
    if is_flagged:
        flags = c.tensor("in", [n], values=lambda x: x.abs() < share, type="u8")
    x = c.tensor("in", [n], values=lambda x: 100 * (share - x.abs()))
    out, count = line(c, "out", n), line(c, "out", 1, "i64")

    def parts(values: Tensor, marks: Tensor) -> list[Tensor]:
        kept = marks > 0
        return [values[kept], values[~kept]] if c.name == "partition" else [values[kept]]

    marks = flags if is_flagged else x
    c.gives(count, lambda: (marks.x > 0).sum(), 0)
    c.agree(
        lambda: out.y[: n if c.name == "partition" else int(count.y)],
        lambda: torch.cat(parts(x.x, marks.x)),
        0,
    )
    c.torch(lambda: parts(x.t, marks.t))
    c.numpy(lambda: parts(x.n, marks.n))


@routine("algorithms", "unique", NUMBERS)
def unique(c: Draw) -> None:
    n, share = c.size(MAX_LENGTH), c.modes.choice([0.02, 0.5, 0.9])
    x = c.tensor("in", [n], values=lambda x: (x.abs() < share).cumsum(0) % 1000)
    out, count = line(c, "out", n), line(c, "out", 1, "i64")
    c.gives(count, lambda: x.x.new_tensor(len(x.x.unique_consecutive())), 0)
    c.agree(lambda: out.y[: int(count.y)], lambda: x.x.unique_consecutive(), 0)
    c.torch(lambda: x.t.unique_consecutive())
    c.numpy(lambda: x.n[1:][x.n[1:] != x.n[:-1]])


def indices(c: Draw, length: int, limit: int, type: str = "i32") -> Array:
    """Whole numbers below `limit`: uniform, or crowded towards 0 one time in three."""
    power = c.modes.choice([1, 1, 8])
    values = lambda x: (x.double().abs() ** power * limit).floor().clamp(max=limit - 1)
    return c.tensor("in", [length], values=values, type=type)


@routine("algorithms", "histogram histogram_edges", ["f32", "f64"])
@routine("algorithms", "bincount", ["i32"])
def histogram(c: Draw) -> None:
    bins = c.size(1 << 20)
    c.args += [-0.5, bins - 0.5] * (c.name == "histogram")
    x = indices(c, c.size(MAX_LENGTH), bins, c.type)
    if c.name == "histogram_edges":
        edges = c.tensor("in", [bins + 1], values=lambda x: torch.ones_like(x).cumsum(0) - 1.5)
        c.torch(lambda: torch.histc(torch.bucketize(x.t, edges.t), bins, 1, bins + 1))
        c.numpy(lambda: np.histogram(x.n, edges.n))
    else:
        c.torch(lambda: torch.histc(x.t, bins, 0, bins))
        c.numpy(lambda: np.bincount(x.n) if c.type == "i32" else np.histogram(x.n, bins, (0, bins)))
    c.gives(line(c, "out", bins, "i32"), lambda: x.x.long().bincount(minlength=bins), 0)


@routine("algorithms", "gather", NUMBERS)
def gather(c: Draw) -> None:
    n, count = c.sizes(2, MAX_LENGTH)
    x, at, out = line(c, "in", n), indices(c, count, n), line(c, "out", count)
    c.gives(out, lambda: x.x[at.t], 0)
    c.torch(lambda: torch.index_select(x.t, 0, at.t, out=out.t))
    c.numpy(lambda: np.take(x.n, at.n, out=out.n, mode="clip"))


@routine("algorithms", "scatter scatter_distinct", NUMBERS)
def scatter(c: Draw) -> None:
    count, n = sorted(c.sizes(2, MAX_LENGTH))
    x = line(c, "in", count)
    shuffle = lambda x: torch.randperm(count, device=x.device) * (n // count)
    at, out = c.tensor("in", [count], values=shuffle, type="i64"), line(c, "inout", n)
    c.gives(out, lambda: out.x.scatter(0, at.t, x.x), 0)
    # Only `scatter` promises that the last of equal indices wins, as PyTorch's sorting form does.
    put = torch.ops.aten._index_put_impl_.default
    c.torch(
        lambda: (
            out.t.scatter_(0, at.t, x.t)
            if c.name != "scatter"
            else put(out.t, [at.t], x.t, True, True)
        )
    )
    c.numpy(lambda: np.put(out.n, at.n, x.n))
