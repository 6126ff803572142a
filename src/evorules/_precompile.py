"""`python -m evorules._precompile FOLDER` compiles every kernel for each of a wheel's targets.

Numba compiles for the types that a kernel is called with, so the learners are first run on made-up
data, in code for the least of the targets. The types that they used are then compiled for the
others, which this processor need not be able to run. Numba fixes its target as it starts, so each
takes a process of its own.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from evorules._data.table import Labels, Table, category_code
from evorules._formulas.paper_methods import GP
from evorules._learning.batch import Training
from evorules._learning.jit import KERNELS
from evorules._learning.kernel_cache import SUFFIX, TARGETS, Target, targets_within
from evorules._learning.stream import LearnerSetup
from evorules._methods import BATCH_METHODS, STREAM_METHODS
from evorules._stream.runner import StreamRunner

Signatures = dict[str, list[Any]]

# Enough to wake a stream's long memory, and for trees to be evaluated in stripes.
_N_ROWS = 5_000


def precompile(folder: Path) -> None:
    """It leaves `folder` empty on a processor that can run none of the targets."""
    if not targets_within(llvm.get_host_cpu_features().flatten()):
        return
    *others, least = TARGETS
    with tempfile.TemporaryDirectory() as cache:
        signatures = _start_for(least, cache, run_every_kernel).result()
        for work in [_start_for(target, cache, compile_kernels, signatures) for target in others]:
            work.result()
        for path in Path(cache).rglob(f"*{SUFFIX}"):
            shutil.copy(path, folder)


def run_every_kernel() -> Signatures:
    """The types that each kernel has been called with, once every learner has run."""
    table, labels = _made_up_data()
    tall = Training(table, labels)
    small = tall.take(np.arange(200))
    for settings in BATCH_METHODS.values():
        settings.fit(small)
    GP(population_size=8, generations=1).fit(tall)
    GP(population_size=8, generations=1, fitness=lambda *_: 0.0).fit(small)
    for method in STREAM_METHODS.values():
        StreamRunner(LearnerSetup(method, 0), delay=500).run(table, labels)
    StreamRunner(LearnerSetup(method, 0)).predict(table, ids=range(_N_ROWS))
    return {name: kernel.signatures for name, kernel in KERNELS.items()}


def compile_kernels(signatures: Signatures) -> None:
    for name, kernel in KERNELS.items():
        for signature in signatures[name]:
            kernel.compile(signature)


def _start_for(target: Target, cache: str, work: Callable[..., Any], *arguments: Any) -> Future:
    os.environ.update(
        NUMBA_CPU_NAME=target.processor, NUMBA_CPU_FEATURES=target.features, NUMBA_CACHE_DIR=cache
    )
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    future = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return future


def _made_up_data() -> tuple[Table, Labels]:
    values = np.random.default_rng(0).normal(size=(_N_ROWS, 5))
    low, high = category_code("low"), category_code("high")
    values[:, 4] = np.where(values[:, 4] < 0, low, high)
    table = Table(tuple("abcde"), values, np.arange(5) == 4, {low: "low", high: "high"})
    return table, Labels((values[:, 0] * values[:, 1] > 0.3).astype(np.int64), ("no", "yes"))


if __name__ == "__main__":
    precompile(Path(sys.argv[1]))
