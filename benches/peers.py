"""Times enq's peers on a GPU, by the method of `enq-bench run`.

JAX and PyTorch take turns with enq on whole programs. PyTorch and CuPy also make small calls, and
PyTorch the attention of `kernel/attention`.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cupy
import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from whole_programs import PROGRAMS, Program, State

CALLS, ROUNDS, PROGRAM_ROUNDS, WARM_UP = 500, 50, 10, 3
LENGTH, ORDER = 1024, 64
HEADS, TOKENS, WIDTH, ATTENTION_CALLS = 12, 4096, 64, 20
# As in `src/programs/mod.rs`.
SAMPLE_STRIDE = 101


@dataclass
class Contender:
    name: str
    round: Callable[[], float]
    """Gives the seconds of one call or step."""
    result: Callable[[], object]
    times: list[float] = field(default_factory=list)


def timed(
    name: str,
    reset: Callable[[], object],
    run: Callable[[], int],
    wait: Callable[[], object],
    result: Callable[[], object],
) -> Contender:
    """`run` returns the number of its calls or steps."""

    def one_round() -> float:
        reset()
        wait()
        start = time.perf_counter()
        count = run()
        wait()
        return (time.perf_counter() - start) / count

    return Contender(name, one_round, result)


def repeated(call: Callable[[], object], count: int = CALLS) -> Callable[[], int]:
    def run() -> int:
        for _ in range(count):
            call()
        return count

    return run


def race(
    row: str,
    contenders: list[Contender],
    want: object,
    tolerance: float = 1e-3,
    rounds: int = ROUNDS,
) -> None:
    """They take turns, and each is checked after the last round."""
    for turn in range(WARM_UP + rounds):
        for contender in contenders[:: 1 if turn % 2 else -1]:
            contender.times.append(contender.round())
    for contender in contenders:
        got, name = contender.result(), contender.name
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, err_msg=name)
        micros = 1e6 * statistics.median(contender.times[WARM_UP:])
        print(f"{row:20} {name:14} {micros:9.2f} us", flush=True)


def sample(program: Program, state: State) -> Any:
    return np.concatenate([np.ravel(part) for part in state[: program.outputs]])[::SAMPLE_STRIDE]


def under_jax(program: Program) -> Contender:
    """The whole run is one compiled function, so the host takes no part between its steps."""

    def solve(constants: State, state: State) -> tuple[Any, State]:
        count = program.steps_to_a_test or int(program.end)

        def steps(so_far: tuple[Any, State]) -> tuple[Any, State]:
            done, state = so_far
            step = program.step
            return done + count, jax.lax.fori_loop(
                0, count, lambda _, state: step(jnp, constants, state), state
            )

        if program.steps_to_a_test is None:
            return steps((0, state))
        end: tuple[Any, State]
        end = jax.lax.while_loop(lambda so_far: so_far[1][-1] < program.end, steps, (0, state))
        return end

    constants, start = jax.device_put((program.constants, program.start))
    compiled, state = jax.jit(solve, donate_argnums=1), list(start)

    def reset() -> None:
        state[:] = [part.copy() for part in start]

    def run() -> int:
        steps, state[:] = compiled(constants, state)
        return int(steps)

    return timed(
        "jax.jit", reset, run, lambda: jax.block_until_ready(state), lambda: sample(program, state)
    )


def under_torch(program: Program, is_compiled: bool) -> Contender:
    """If it is compiled, the steps between two tests are also one CUDA graph."""
    constants, start, state = (
        [torch.tensor(host, device="cuda") for host in arrays]
        for arrays in (program.constants, program.start, program.start)
    )
    count = program.steps_to_a_test or 1

    def assign(values: State) -> None:
        for part, value in zip(state, values, strict=True):
            part.copy_(value)

    def step() -> None:
        assign(program.step(torch, constants, state))

    steps: Callable[[], object] = repeated(step, count)
    if is_compiled:
        compiled = torch.compile(step, fullgraph=True, options=program.inductor_options)
        graph = torch.cuda.CUDAGraph()
        repeated(compiled, WARM_UP)()
        with torch.cuda.graph(graph):
            repeated(compiled, count)()
        steps = graph.replay

    def run() -> int:
        done = 0
        while (state[-1].item() if program.steps_to_a_test else done) < program.end:
            steps()
            done += count
        return done

    def result() -> object:
        return sample(program, [part.cpu().numpy() for part in state])

    return timed("torch.compile", lambda: assign(start), run, torch.cuda.synchronize, result)


def whole_program(name: str, enq_bench: str) -> None:
    """All three are checked against PyTorch's plain calls."""
    program, command = PROGRAMS[name](), [enq_bench, "program", name, "--device", "cuda"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as enq:

        def ask(request: str) -> Any:
            assert enq.stdin and enq.stdout
            print(request, file=enq.stdin, flush=True)
            return json.loads(enq.stdout.readline())

        plain = under_torch(program, is_compiled=False)
        plain.round()
        contenders = [
            Contender("enq", lambda: float(ask("run")), lambda: ask("output")),
            under_jax(program),
            under_torch(program, is_compiled=True),
        ]
        race(name, contenders, plain.result(), program.tolerance, PROGRAM_ROUNDS)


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
        contender = timed(name, lambda: None, repeated(call, ATTENTION_CALLS), wait, result)
        race("kernel/attention", [contender], want, 3e-3)

    run("PyTorch")
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        run("PyTorch, flash")


def small_calls(rng: np.random.Generator) -> None:
    x, y = rng.uniform(-1, 1, (2, LENGTH)).astype(np.float32)
    a, b = rng.uniform(-1, 1, (2, ORDER, ORDER)).astype(np.float32)
    tx, ty, ta, tb, tc = (torch.tensor(host, device="cuda") for host in (x, y, a, b, a))
    cx, cy, ca, cb, cc = (cupy.asarray(host) for host in (x, y, a, b, a))
    stream = cupy.cuda.get_current_stream()

    def of_torch(output: torch.Tensor, call: Callable[[], object]) -> Contender:
        start = output.clone()
        wait = torch.cuda.synchronize
        return timed("PyTorch", lambda: output.copy_(start), repeated(call), wait, output.cpu)

    def of_cupy(output: cupy.ndarray, call: Callable[[], object]) -> Contender:
        start = output.copy()
        wait = stream.synchronize
        return timed("CuPy", lambda: cupy.copyto(output, start), repeated(call), wait, output.get)

    adds = [of_torch(ty, lambda: ty.add_(tx)), of_cupy(cy, lambda: cupy.add(cy, cx, out=cy))]
    race("native/axpy", adds, y + CALLS * x.astype(np.float64))
    products = [
        of_torch(tc, lambda: torch.mm(ta, tb, out=tc)),
        of_cupy(cc, lambda: cupy.matmul(ca, cb, out=cc)),
    ]
    race("native/gemm64", products, a.astype(np.float64) @ b)


def main() -> None:
    calls = {"small-calls": small_calls, "attention": attention}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=[*PROGRAMS, *calls], help="by default, all")
    parser.add_argument("--enq-bench", default="target/release/enq-bench", metavar="PATH")
    arguments = parser.parse_args()

    # JAX would otherwise take most of the device's memory at once.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.config.update("jax_enable_x64", True)
    torch.backends.cuda.matmul.allow_tf32 = False
    for row in arguments.rows or [*PROGRAMS, *calls]:
        if row in calls:
            calls[row](np.random.default_rng(1))
        else:
            whole_program(row, arguments.enq_bench)


if __name__ == "__main__":
    main()
