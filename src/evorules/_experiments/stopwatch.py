"""A clock for comparing methods: it ignores other programs, other trials and the compiler."""

import threading
import time
from typing import Any

from numba.core import event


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
event.register("numba:compiler_lock", _COMPILING)


def work_seconds() -> float:
    """The processor time that this thread has spent on anything but compiling."""
    return time.thread_time() - _COMPILING.seconds
