"""Stopping between two blocks, when the run can be saved, and not in the middle of one."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Stop:
    """The signal that asked the run to stop, or 0."""

    signal: int = 0


@contextmanager
def catch(signals: Sequence[signal.Signals]) -> Iterator[Stop]:
    """Note the first of these signals. Ctrl-C after that takes effect at once."""
    stop = Stop()

    def note(number: int, _: object) -> None:
        if stop.signal and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.signal = number

    handlers = {number: signal.signal(number, note) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
