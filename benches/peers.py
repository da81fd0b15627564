"""Times PyTorch and CuPy on the small calls of `enq-bench run` and on its attention, by the same method.

usage: peers.py
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import cupy
import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

CALLS, ROUNDS, WARM_UP = 500, 50, 3
LENGTH, ORDER = 1024, 64
HEADS, TOKENS, WIDTH, ATTENTION_CALLS = 12, 4096, 64, 20


@dataclass
class Contender:
    name: str
    reset: Callable[[], object]
    call: Callable[[], object]
    wait: Callable[[], object]
    result: Callable[[], object]
    calls: int = CALLS
    times: list[float] = field(default_factory=list)

    def round(self) -> None:
        self.reset()
        self.wait()
        start = time.perf_counter()
        for _ in range(self.calls):
            self.call()
        self.wait()
        self.times.append((time.perf_counter() - start) / self.calls)


def race(row: str, contenders: list[Contender], want: object, tolerance: float = 1e-3) -> None:
    """They take turns, and each is checked after the last round."""
    for turn in range(WARM_UP + ROUNDS):
        for contender in contenders[:: 1 if turn % 2 else -1]:
            contender.round()
    for contender in contenders:
        np.testing.assert_allclose(contender.result(), want, rtol=tolerance, atol=tolerance)
        micros = 1e6 * statistics.median(contender.times[WARM_UP:])
        print(f"{row:16} {contender.name:14} {micros:7.2f} us")


def attention(rng: np.random.Generator) -> None:
    """PyTorch's own choice of kernel, and its FlashAttention, which has enq's algorithm."""
    inputs = rng.uniform(-3, 3, (3, 1, HEADS, TOKENS, WIDTH)).astype(np.float16)
    q, k, v = (torch.tensor(host, device="cuda") for host in inputs)
    last = [q]

    def call() -> None:
        last[0] = scaled_dot_product_attention(q, k, v, is_causal=True)

    later = torch.ones(TOKENS, TOKENS, dtype=torch.bool, device="cuda").triu(1)
    scores = (q.float() @ k.float().mT / WIDTH**0.5).masked_fill(later, -torch.inf)
    want = (scores.softmax(-1) @ v.float()).cpu()

    def run(name: str) -> None:
        wait, result = torch.cuda.synchronize, lambda: last[0].float().cpu()
        contender = Contender(name, lambda: None, call, wait, result, ATTENTION_CALLS)
        race("kernel/attention", [contender], want, 3e-3)

    run("PyTorch")
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        run("PyTorch, flash")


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
    attention(rng)


if __name__ == "__main__":
    main()
