"""The peer of `enq-bench sweep`: it draws the cases, makes their inputs, times the other libraries
and checks enq's results. Each line of its input is a request in JSON, and gets a line back.
"""

import json
import os
import sys
import traceback
import warnings
from typing import Any

import algorithms  # noqa: F401 (Each of these registers its routines.)
import blas1  # noqa: F401
import blas2  # noqa: F401
import blas3  # noqa: F401
import commands  # noqa: F401
import csr  # noqa: F401
import factors  # noqa: F401
import norms  # noqa: F401
import numpy as np
import orthogonal  # noqa: F401
import signals  # noqa: F401
import spectra  # noqa: F401
import tensors  # noqa: F401
import torch
from arrays import Array
from draw import ROUTINES, Case, draw_case, draw_names
from timing import time_peers

CHECKED_ITEMS = 8


class Server:
    def __init__(self, device: str, seed: int, max_bytes: int) -> None:
        self.device, self.seed, self.max_bytes = device, seed, max_bytes
        self.files: dict[str, Any] = {}
        self.case = Case("", [], False)

    def named(self, name: str) -> Case:
        routine, _, number = name.rpartition("/")
        for known in ROUTINES:
            if known.name == routine and known.weight and number.isdigit():
                return draw_case(self.seed, known, int(number), self.device, self.max_bytes)
        raise ValueError(f"{name!r} is no case's name, which is a routine, a slash and a number")

    def draw(self, filters: list[str], cases: int, names: list[str]) -> object:
        names = names or [f"{r.name}/{n}" for r, n in draw_names(self.seed, filters, cases)]
        return [self.named(name).to_json() for name in names]

    def load(self) -> None:
        """Loads a GPU's libraries, which the first cases would otherwise wait for."""
        a = torch.eye(64, device=self.device).expand(4, 64, 64)
        for function in (torch.linalg.inv, torch.linalg.eigh, torch.linalg.svd, torch.exp):
            function(a.double() @ a.double())

    def shared(self, file: str, array: Array) -> Any:
        if file not in self.files:
            self.files[file] = torch.from_numpy(np.memmap(file, mode="r+", shape=self.max_bytes))
        return self.files[file][array.at : array.at + array.bytes]

    def prepare(self, name: str, file: str) -> None:
        """Makes a case the current one, and writes its inputs to the file."""
        self.case = self.named(name)
        torch.manual_seed(self.seed)
        for run in self.case.runs:
            items = torch.linspace(0, run.count - 1, min(run.count, CHECKED_ITEMS)).long()
            for array in run.arrays:
                array.allocate(self.device)
                if not run.is_single:
                    array.sample = items.to(self.device)
                if array.role in ("in", "inout"):
                    self.shared(file, array).copy_(array.initial)

    def check(self, file: str) -> list[str]:
        """What is wrong with the outputs that enq wrote to the file."""
        faults = []
        for array in self.case.arrays:
            if array.role in ("out", "inout"):
                array.result = self.shared(file, array).to(self.device, copy=True)
                if not array.kept_its_gaps():
                    faults.append(f"it wrote outside {array}")
        found = (check() for run in self.case.runs for check in run.checks)
        return faults + [fault for fault in found if fault]

    def time(self) -> object:
        return time_peers(self.case)


def has_faulted() -> bool:
    """After a fault in a peer's kernel, only a new process can use the GPU."""
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def main() -> None:
    # Libraries print to the standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore", UserWarning)
    np.seterr(all="ignore")
    if sys.argv[1] != "cpu":
        torch.cuda.set_device(sys.argv[1])
    server = Server(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    for line in sys.stdin:
        method, arguments = json.loads(line)
        try:
            answer = {"Ok": getattr(server, method)(**arguments)}
        except Exception as error:  # noqa: BLE001 (One case's failure must not end the sweep.)
            place = traceback.extract_tb(error.__traceback__)[-1]
            answer = {"Err": f"{error} ({os.path.basename(place.filename)}:{place.lineno})"}
        print(json.dumps(answer, default=Array.to_json), file=answers, flush=True)
        if server.device != "cpu" and has_faulted():
            os.dup2(answers.fileno(), 1)
            os.execv(sys.executable, sys.orig_argv)


if __name__ == "__main__":
    main()
