"""Times SciPy's sparse product with a vector beside enq's on the CPU, on one core and on all.

The matrices are those of the rows `sparse/cpu-spmv-*`: the same files and grids, and for the power
law another draw from the same distribution. The files are found through ENQ_TEST_DATA.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy

PREFIX = "sparse/cpu-spmv-"
ROUNDS, ROUND_ENTRIES = 11, 2_000_000


def band(order: int) -> Any:
    return scipy.sparse.diags([1.0] * 3, [-1, 0, 1], shape=(order, order))


def stencil(side: int, axes: int) -> Any:
    matrix = band(side)
    for _ in range(axes - 1):
        matrix = scipy.sparse.kronsum(matrix, band(side))
    return matrix


def elements(side: int, unknowns: int) -> Any:
    matrix = scipy.sparse.coo_matrix(np.ones((unknowns, unknowns)))
    for _ in range(3):
        matrix = scipy.sparse.kron(band(side), matrix, format="csr")
    return matrix


def power_law(order: int) -> Any:
    rng = np.random.default_rng(1)
    lengths = np.minimum(2 / (1 - rng.random(order)) ** (1 / 1.2), order // 2).astype(int)
    rows = np.repeat(np.arange(order), lengths - 1)
    entries = (np.ones(len(rows)), (rows, rng.integers(order, size=len(rows))))
    return scipy.sparse.coo_matrix(entries, shape=(order, order)) + scipy.sparse.identity(order)


def public(name: str) -> Any:
    path = Path(os.environ["ENQ_TEST_DATA"], "sparse", f"{name}.mtx.gz")
    matrix = scipy.io.mmread(path, spmatrix=False)
    matrix.eliminate_zeros()
    return matrix


MATRICES: dict[str, Callable[[], Any]] = {
    "2d-1e4": lambda: stencil(100, 2),
    "2d-1e6": lambda: stencil(1000, 2),
    "3d-1e6": lambda: stencil(100, 3),
    "elements-1e5": lambda: elements(32, 3),
    "power-law-1e6": lambda: power_law(1_000_000),
    "bayer10": lambda: public("bayer10"),
    "bcsstk13": lambda: public("bcsstk13"),
}


def time_scipy(matrix: Any) -> float:
    """Gives the median microseconds of one product."""
    x, calls = np.linspace(-1, 1, matrix.shape[1]), 1 + ROUND_ENTRIES // matrix.nnz
    times: list[float] = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(calls):
            matrix @ x
        times.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(times)


def time_enq(program: str, threads: dict[str, str]) -> dict[str, float]:
    """Gives the microseconds of one product, for each matrix whose row ran."""
    command = [program, "run", PREFIX, "--device", "cpu", "--json"]
    report = subprocess.run(command, env=os.environ | threads, stdout=subprocess.PIPE, check=True)
    rows = json.loads(report.stdout)["rows"]
    return {row["name"].removeprefix(PREFIX): row["enq"] for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of enq-bench")
    program = parser.parse_args().program
    alone, together = time_enq(program, {"RAYON_NUM_THREADS": "1"}), time_enq(program, {})
    print("| Matrix | SciPy, µs | enq on one core | Speedup | enq on all cores | Speedup |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in alone:
        peer = time_scipy(MATRICES[name]().tocsr())
        figures = [f"{own[name]:.1f} | {peer / own[name]:.2f}" for own in (alone, together)]
        print(f"| {name} | {peer:.1f} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
