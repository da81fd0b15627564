"""Times a case's peers as `src/sweep/worker.rs` times enq: one call and its wait."""

import functools
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from draw import Case
from vendor import Binder, Raw, Step, Unavailable, set_threads, shared_library

BUDGET, MIN_CALLS, MAX_CALLS = 0.008, 2, 100
# A batch grows from this count by this factor, for as long as a call is quick.
FIRST_COUNT, GROWTH, QUICK = 256, 16, 0.01
# A GPU's loop over more items than this is never the best peer, unless it is the only one.
LONGEST_LOOP = 64
# The threads of a CPU's library spin for about this long after its last call.
SPINNING = 0.04
# A call on the CPU that takes this long may have waited for the scheduler.
STALLED = 0.002


def seconds_of(steps: list[Step]) -> float:
    start = time.perf_counter()
    for step in steps:
        step()
    return time.perf_counter() - start


def median_of(once: Callable[[], float]) -> float:
    times: list[float] = []
    end = time.perf_counter() + BUDGET
    while len(times) < MIN_CALLS or (len(times) < MAX_CALLS and time.perf_counter() < end):
        times.append(once())
    return statistics.median_low(times)


def time_items(case: Case, name: str, limit: int, best: float) -> float:
    """The time for the first `limit` items of each run. One call shows if it is far from `best`."""
    device = case.runs[0].device
    binders = [Binder(device, run.type, min(run.count, limit)) for run in case.runs]
    steps: list[Step] = []
    for run, binder in zip(case.runs, binders, strict=True):
        for array in run.arrays:
            array.limit(array.dims[0] if run.is_single else limit)
        steps += binder.steps(run.peers[name].calls)
    changed = [array for array in case.arrays if array.role == "inout"]
    restores: list[Step]
    waits: list[Step] = []
    if device == "cpu":
        restores = [
            functools.partial(np.copyto, a.memory.numpy(), a.initial.numpy()) for a in changed
        ]
    else:
        waits = [Raw(shared_library("libcuda.so.1").cuStreamSynchronize, None)]
        restores = [functools.partial(a.memory.copy_, a.initial) for a in changed]
        if case.is_listed:
            addresses = torch.zeros(len(case.runs[0].arrays) * sum(b.count for b in binders)).long()
            steps.insert(0, functools.partial(addresses.to(device).copy_, addresses, True))

    def once() -> float:
        seconds_of(restores + waits)
        return seconds_of(timed)

    timed = steps + waits
    seconds_of(restores)
    for step in timed:
        status = step()
        if isinstance(step, Raw) and device != "cpu" and status:
            raise Unavailable(f"status {status}")
    if (seconds := once()) > max(2 * best, 0.001):
        return seconds
    idle = [step.idle() for step in timed if isinstance(step, Raw)]
    seconds = min(seconds, median_of(once)) if seconds > BUDGET else median_of(once)
    return max(seconds - min(seconds_of(idle) for _ in range(5)), seconds / 10)


def time_peer(case: Case, name: str, best: float) -> float:
    """A peer that loops, or is slow, runs a part of a large batch, and its time is scaled up."""
    total, limit = sum(run.count for run in case.runs), FIRST_COUNT // len(case.runs)
    loops = case.runs[0].peers[name].loops
    if not case.runs[0].is_gpu:
        time.sleep(SPINNING)
    elif loops:
        limit = LONGEST_LOOP // len(case.runs)
    while True:
        items = sum(min(run.count, limit) for run in case.runs)
        is_last = items == total or loops
        seconds = time_items(case, name, limit, best * items / total if is_last else 0)
        if is_last or seconds > QUICK:
            return seconds * total / items
        limit *= GROWTH


def time_alone(case: Case, name: str, best: float) -> float:
    """On one thread. A library's threads are at times much slower, when two share a core."""
    threads = torch.get_num_threads()
    set_threads(1)
    try:
        return time_peer(case, name, best)
    finally:
        set_threads(threads)


def time_peers(case: Case) -> dict[str, dict[str, object]]:
    """The seconds of each peer that takes the case, and the reasons of those that do not."""
    times: dict[str, float] = {}
    refusals: dict[str, object] = {}
    for name in case.runs[0].peers:
        if all(name in run.peers for run in case.runs):
            try:
                times[name] = time_peer(case, name, min(times.values(), default=float("inf")))
                if not case.runs[0].is_gpu and times[name] > STALLED:
                    times[name] = min(times[name], time_alone(case, name, min(times.values())))
            except (Unavailable, RuntimeError, ValueError) as error:
                refusals[name] = str(error).splitlines()[0]
    return {"times": dict(times), "refusals": refusals}
