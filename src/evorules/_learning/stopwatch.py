"""Clocks that leave out the compiler, whose work is start-up."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from numba.core import event

_COMPILER_LOCK = "numba:compiler_lock"


class _Compiling(threading.local, event.Listener):
    """Adds up each thread's time under Numba's lock, where it compiles or loads its cache."""

    depth = 0
    seconds = 0.0

    def on_start(self, _: Any) -> None:
        if self.depth == 0:
            self.seconds -= time.thread_time()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.thread_time()


_COMPILING = _Compiling()
event.register(_COMPILER_LOCK, _COMPILING)


def work_seconds() -> float:
    """This thread's processor time, which other programs and other trials do not disturb."""
    return time.thread_time() - _COMPILING.seconds


@dataclass
class Reading:
    seconds: float = 0.0


@contextmanager
def wall_clock() -> Iterator[Reading]:
    """Times a block whose work may be on several threads. The reading is there after it."""
    reading, compiling = Reading(), list[float]()
    with event.install_timer(_COMPILER_LOCK, compiling.append):
        start = time.perf_counter()
        yield reading
        seconds = time.perf_counter() - start
    reading.seconds = max(0.0, seconds - sum(compiling))
