"""What a person sees of a stream: progress while it runs, and a summary at its end."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from evorules._cli.console import say
from evorules._model.text import one_line
from evorules._stream.changes import Change
from evorules._stream.run import StreamResult, StreamRun
from evorules._stream.scores import Scores

_SECONDS_BETWEEN_FRAMES = 0.2

# Log lines thin out as a run ages, since it may last for months.
_FEWEST_SECONDS_BETWEEN_LINES = 5.0
_MOST_SECONDS_BETWEEN_LINES = 600.0

_COUNTED = {
    "rejected": "bad records skipped",
    "waiting": "events still waiting",
    "dropped": "events dropped unlabelled",
    "unmatched": "labels without an event",
}


@contextmanager
def show_progress(run: StreamRun, stdout_is_taken: bool) -> Iterator[Callable[[], None]]:
    """Yield a function to call often. It redraws a terminal, or now and then adds to a log."""
    if not sys.stderr.isatty() or (stdout_is_taken and sys.stdout.isatty()):
        yield _throttled(run, lambda: say(f"{_status(run)}; {_rule(run, 100)}"), _log_pause)
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def draw() -> None:
            rule = _rule(run, 2 * console.width)
            live.update(Text.assemble((_status(run), "bold"), "\n", rule), refresh=True)

        yield _throttled(run, draw, lambda age: _SECONDS_BETWEEN_FRAMES)


def change_text(change: Change) -> str:
    return (
        f"Row {change.row:,}: the concept changed near row {change.began_at:,}. Since then the old "
        f"rule scores {percent(change.old_accuracy_since)} and the live one "
        f"{percent(change.accuracy_since)}."
    )


def summary_text(result: StreamResult, counts: Mapping[str, int]) -> str:
    return f"{result.model or 'There is no model yet.'}\n\n{scores_text(result, counts)}"


def scores_text(result: StreamResult, counts: Mapping[str, int]) -> str:
    lines = {
        "accuracy": percent(result.accuracy),
        "majority baseline": percent(result.majority_accuracy),
        "no-change baseline": percent(result.no_change_accuracy),
        "balanced accuracy": percent(result.balanced_accuracy),
        "kappa": _number(result.kappa, ".3f"),
        "temporal kappa": _number(result.kappa_temporal, ".3f"),
    }
    if not math.isnan(result.mean_chunk_accuracy):
        lines["mean over chunks"] = percent(result.mean_chunk_accuracy)
    lines["mean comparisons"] = _number(result.mean_comparisons, ".1f")
    lines["changes of concept"] = f"{result.concept_changes:,}"
    lines |= {_COUNTED[name]: f"{count:,}" for name, count in counts.items() if count}
    width = max(map(len, lines))
    scored = f"{result.scored:,} of {result.rows:,} rows scored"
    if "waiting" in counts:
        scored = f"{result.scored:,} events scored in {result.rows:,} records of events and labels"
    return "\n".join(
        [
            f"Test-then-train, with {scored}:",
            *(f"  {name:<{width}}  {value:>7}" for name, value in lines.items()),
        ]
    )


def summary_json(result: StreamResult, counts: Mapping[str, int]) -> dict[str, Any]:
    model = result.model
    return {
        "rows": result.rows,
        **{field.name: getattr(result, field.name) for field in fields(Scores)},
        "mean_chunk_accuracy": result.mean_chunk_accuracy,
        "model_changes": result.model_changes,
        "concept_changes": result.concept_changes,
        "learn_seconds": result.learn_seconds,
        **counts,
        "rule": model and str(model),
        "features": model.features if model else [],
    }


def percent(fraction: float) -> str:
    return _number(fraction, ".1%")


def _number(value: float, style: str) -> str:
    return "n/a" if math.isnan(value) else format(value, style)


def _status(run: StreamRun) -> str:
    scores = run.state.tally.scores()
    return (
        f"{run.state.rows:,} rows, accuracy {percent(scores.accuracy)} "
        f"(lately {percent(scores.recent_accuracy)})"
    )


def _rule(run: StreamRun, width: int) -> str:
    model = run.learner.model()
    return one_line(model, width) if model else "no model yet"


def _log_pause(age: float) -> float:
    return min(max(_FEWEST_SECONDS_BETWEEN_LINES, age / 10), _MOST_SECONDS_BETWEEN_LINES)


def _throttled(
    run: StreamRun, show: Callable[[], None], pause_at_age: Callable[[float], float]
) -> Callable[[], None]:
    started = shown_at = time.monotonic()
    rows_shown = run.state.rows

    def show_if_due() -> None:
        nonlocal shown_at, rows_shown
        now = time.monotonic()
        if run.state.rows != rows_shown and now - shown_at >= pause_at_age(now - started):
            shown_at, rows_shown = now, run.state.rows
            show()

    return show_if_due
