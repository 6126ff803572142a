"""What a person sees of a stream while it runs."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evorules._cli.console import say
from evorules._model.text import one_line
from evorules._stream.result import percent
from evorules._stream.runner import StreamRunner

_SECONDS_BETWEEN_FRAMES = 0.2

# Log lines thin out as a run ages, since it may last for months.
_FEWEST_SECONDS_BETWEEN_LINES = 5.0
_MOST_SECONDS_BETWEEN_LINES = 600.0


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def saying_notes() -> Iterator[None]:
    logger, handler = logging.getLogger("evorules"), _Sayer()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def show_progress(runner: StreamRunner, stdout_is_taken: bool) -> Iterator[Callable[[], None]]:
    """Yield a function to call often. It redraws a terminal, or now and then adds to a log."""
    if not sys.stderr.isatty() or (stdout_is_taken and sys.stdout.isatty()):
        yield _throttled(
            runner, lambda: say(f"{_status(runner)}; {_rule(runner, 100)}"), _log_pause
        )
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def draw() -> None:
            rule = _rule(runner, 2 * console.width)
            live.update(Text.assemble((_status(runner), "bold"), "\n", rule), refresh=True)

        yield _throttled(runner, draw, lambda age: _SECONDS_BETWEEN_FRAMES)


def _status(runner: StreamRunner) -> str:
    scores = runner.state.scores()
    return (
        f"{runner.state.rows:,} rows, accuracy {percent(scores.accuracy)} "
        f"(lately {percent(scores.recent_accuracy)})"
    )


def _rule(runner: StreamRunner, width: int) -> str:
    model = runner.model
    return one_line(model, width) if model else "no model yet"


def _log_pause(age: float) -> float:
    return min(max(_FEWEST_SECONDS_BETWEEN_LINES, age / 10), _MOST_SECONDS_BETWEEN_LINES)


def _throttled(
    runner: StreamRunner, show: Callable[[], None], pause_at_age: Callable[[float], float]
) -> Callable[[], None]:
    started = shown_at = time.monotonic()
    rows_shown = runner.state.rows

    def show_if_due() -> None:
        nonlocal shown_at, rows_shown
        now = time.monotonic()
        if runner.state.rows != rows_shown and now - shown_at >= pause_at_age(now - started):
            shown_at, rows_shown = now, runner.state.rows
            show()

    return show_if_due
