"""The queue's own commands, and launches of a user's kernels."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from arrays import Array, Tensor
from draw import MAX_LENGTH, Draw, routine

# One type of each size.
SIZES = ["u8", "f16", "f32", "f32", "f64", "c64"]


def on_host(array: Array, is_pinned: bool = False) -> Callable[[], Tensor]:
    """Gives the same copy of the array in the host's memory each time."""
    is_pinned = is_pinned and torch.cuda.is_available()
    return functools.cache(
        lambda: array.t.cpu().pin_memory() if is_pinned else array.t.cpu().clone()
    )


@routine("queue", "copy", SIZES, weight=2)
@routine("queue", "copy_from write upload download copy_to_pinned copy_from_pinned", SIZES)
def copy(c: Draw) -> None:
    n = c.size(MAX_LENGTH)
    src, dst = c.view("in", n), c.view("out", n)
    c.gives(dst, lambda: src.x, 0)
    host = on_host(src, "pinned" in c.name)
    if c.name in ("upload", "download"):
        c.torch(
            lambda: host().to(c.device, non_blocking=True) if c.name == "upload" else src.t.cpu()
        )
        c.numpy(lambda: src.n.copy())
        return
    if c.name == "copy_to_pinned":
        c.torch(lambda: host().copy_(src.t, non_blocking=True))
    elif c.name in ("write", "copy_from_pinned"):
        c.torch(lambda: dst.t.copy_(host(), non_blocking=True))
    else:
        c.torch(lambda: dst.t.copy_(src.t))
    c.numpy(lambda: np.copyto(dst.n, src.n))


@routine("queue", "copy_matrix", SIZES, weight=2, batch=2)
def copy_matrix(c: Draw) -> None:
    m, n = c.sizes(2)
    src, dst = c.matrix("in", m, n), c.matrix("out", m, n)
    c.gives(dst, lambda: src.x, 0)
    c.torch(lambda: dst.t.copy_(src.t))
    c.numpy(lambda: np.copyto(dst.n, src.n))


@routine("queue", "fill", SIZES, weight=2)
@routine("queue", "filled", SIZES)
def fill(c: Draw) -> None:
    value, dst = c.mode(0.0, 1.0, 1.1 if c.type != "u8" else 7.0), c.view("out", c.size(MAX_LENGTH))
    c.gives(dst, lambda: torch.full_like(dst.x, value))
    c.torch(lambda: dst.t.fill_(value) if c.name == "fill" else torch.full_like(dst.t, value))
    c.numpy(lambda: dst.n.fill(value) if c.name == "fill" else np.full_like(dst.n, value))


@routine("queue", "host_task", ["f32"])
def host_task(c: Draw) -> None:
    x = c.view("inout", c.size(MAX_LENGTH))
    c.gives(x, lambda: -x.x, 0)
    host = on_host(x, is_pinned=True)

    def there_and_back() -> None:
        values = host().copy_(x.t).numpy()
        np.negative(values, out=values)
        x.t.copy_(host(), non_blocking=True)

    c.torch(there_and_back)
    c.numpy(lambda: np.negative(x.n, out=x.n))


@routine("queue", "batch", ["f32"], weight=2)
def batch(c: Draw) -> None:
    calls, n = c.arg(c.size(64)), c.size(MAX_LENGTH)
    x, y, c.work = c.view("in", n), c.view("inout", n), 64 * calls * n
    c.gives(y, lambda: y.x + calls * x.x)
    add: Callable[[], object] = lambda: y.t.add_(x.t)

    @functools.cache
    def graph() -> Tensor:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            for _ in range(calls):
                add()
            graph.capture_end()
        return graph

    c.gpu("PyTorch's graph", lambda: graph().replay())
    c.cpu("NumPy", *[lambda: np.add(y.n, x.n, out=y.n)] * calls)


@routine("kernel", "add", ["f32", "f32", "u8"], weight=2, batch=2)
def add(c: Draw) -> None:
    m, n = c.sizes(2)
    x, y = c.matrix("in", m, n, any_layout=True), c.matrix("inout", m, n)
    c.gives(y, lambda: x.x + y.x)
    c.torch(lambda: y.t.add_(x.t))
    c.numpy(lambda: np.add(y.n, x.n, out=y.n))


@routine("kernel", "sum", ["f32"])
def total(c: Draw) -> None:
    x, result = c.vector("in", c.size(MAX_LENGTH)), c.view("out", 1)
    c.gives(result, lambda: x.x.sum(), 10)
    c.torch(lambda: x.t.sum())
    c.numpy(lambda: x.n.sum())
