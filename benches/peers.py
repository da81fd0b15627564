"""Times PyTorch and CuPy on the small calls of `enq-bench run`, by the same method.

usage: peers.py
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import cupy
import numpy as np
import torch

CALLS, ROUNDS, WARM_UP = 500, 50, 3
LENGTH, ORDER = 1024, 64


@dataclass
class Contender:
    name: str
    reset: Callable[[], object]
    call: Callable[[], object]
    wait: Callable[[], object]
    result: Callable[[], object]
    times: list[float] = field(default_factory=list)

    def round(self) -> None:
        self.reset()
        self.wait()
        start = time.perf_counter()
        for _ in range(CALLS):
            self.call()
        self.wait()
        self.times.append((time.perf_counter() - start) / CALLS)


def race(row: str, contenders: list[Contender], want: object) -> None:
    """They take turns, and each is checked after the last round."""
    for turn in range(WARM_UP + ROUNDS):
        for contender in contenders[:: 1 if turn % 2 else -1]:
            contender.round()
    for contender in contenders:
        np.testing.assert_allclose(contender.result(), want, rtol=1e-3, atol=1e-3)
        micros = 1e6 * statistics.median(contender.times[WARM_UP:])
        print(f"{row:14} {contender.name:8} {micros:7.2f} us")


def main() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    rng = np.random.default_rng(1)
    x, y = rng.uniform(-1, 1, (2, LENGTH)).astype(np.float32)
    a, b = rng.uniform(-1, 1, (2, ORDER, ORDER)).astype(np.float32)
    tx, ty, ta, tb, tc = (torch.tensor(host, device="cuda") for host in (x, y, a, b, a))
    cx, cy, ca, cb, cc = (cupy.asarray(host) for host in (x, y, a, b, a))
    stream = cupy.cuda.get_current_stream()

    def of_torch(output: torch.Tensor, call: Callable[[], object]) -> Contender:
        start = output.clone()
        wait = torch.cuda.synchronize
        return Contender("PyTorch", lambda: output.copy_(start), call, wait, lambda: output.cpu())

    def of_cupy(output: cupy.ndarray, call: Callable[[], object]) -> Contender:
        start = output.copy()
        wait = stream.synchronize
        return Contender("CuPy", lambda: cupy.copyto(output, start), call, wait, output.get)

    adds = [of_torch(ty, lambda: ty.add_(tx)), of_cupy(cy, lambda: cupy.add(cy, cx, out=cy))]
    race("native/axpy", adds, y + CALLS * x.astype(np.float64))
    products = [
        of_torch(tc, lambda: torch.mm(ta, tb, out=tc)),
        of_cupy(cc, lambda: cupy.matmul(ca, cb, out=cc)),
    ]
    race("native/gemm64", products, a.astype(np.float64) @ b)


if __name__ == "__main__":
    main()
