"""SciPy's FFT or NumPy's generator as a baseline of `enq-bench`, which drives it over its pipes.

The arguments are the function, its element type and its shape. An FFT then has its rank, and reads
its input. The byte `w` makes one call, and `o` asks for the last result as `f32`s.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft


def set_up(function: str, dtype: str, shape: str, rank: str = "0") -> Callable[[], Any]:
    array = np.empty([int(size) for size in shape.split("x")], dtype)
    if rank == "0":
        fill = getattr(np.random.default_rng(0), function)
        return lambda: fill(dtype=dtype, out=array)
    array.flat = np.frombuffer(sys.stdin.buffer.read(array.nbytes), dtype)
    transform, axes = getattr(scipy.fft, function), range(-int(rank), 0)
    workers = int(os.environ["WORKERS"])
    return lambda: transform(array, axes=axes, workers=workers)


def main() -> None:
    work, result, pipe = set_up(*sys.argv[1:]), np.empty(0), sys.stdout.buffer
    while request := sys.stdin.buffer.read(1):
        if request == b"w":
            result = work()
        reply = result.view(result.real.dtype).astype("f4").tobytes() if request == b"o" else b""
        pipe.write(len(reply).to_bytes(8, "little"))
        pipe.write(reply)
        pipe.flush()


main()
