"""Stopping between two blocks, when the run can be saved, and not in the middle of one."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Stop:
    """The signal that asked the run to stop, or 0."""

    signal: int = 0


@contextmanager
def catch(*, ctrl_c: bool) -> Iterator[Stop]:
    """Note SIGTERM, a hang-up and perhaps Ctrl-C. Ctrl-C after any takes effect at once."""
    stop = Stop()
    signals = [signal.SIGTERM, signal.SIGINT] if ctrl_c else [signal.SIGTERM]
    # Under nohup a hang-up is ignored, and must stay so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)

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
