"""From the options to a learner's settings and a schedule for the labels."""

import inspect
import re
from dataclasses import asdict, fields
from typing import Any

from evorules._cli.settings import find_method, parse_assignments
from evorules._cli.streaming.options import DETECTORS, LateLabels, Learning
from evorules._common.errors import InputError, import_extra
from evorules._learning.stream import StreamSettings
from evorules._methods import STREAM_METHODS, setting_names, vary
from evorules._stream.run import RunState
from evorules._stream.schedules import MAX_WAITING, ById, Delay

_SMALLEST_USEFUL_CHUNK = 10


def choose_settings(learning: Learning, seed: int) -> StreamSettings:
    defaults = find_method(learning.method, STREAM_METHODS)
    changes = {name: value for name, value in asdict(learning).items() if value is not None}
    method, is_balanced = changes.pop("method"), changes.pop("balanced")
    assignments = parse_assignments(changes.pop("assignments", None))
    for name in changes.keys() - setting_names(defaults):
        others = [other for other, its in STREAM_METHODS.items() if name in setting_names(its)]
        raise InputError(
            f"{option_for(name)} is for --method {', '.join(others)}, not for {method}"
        )
    options = {name: option_for(name) for name in changes}
    if is_balanced:
        changes["class_weight"] = "balanced"
    changes |= assignments
    if changes.get("detector") is not None:
        changes["detector"] = _detector(str(changes["detector"]), seed)
    try:
        return vary(method, defaults, changes)
    except InputError as error:
        spelled = re.sub(r"^\w+", lambda name: options.get(name[0], name[0]), str(error))
        raise InputError(spelled) from error


def option_for(setting: str) -> str:
    """How the command line names a method's setting."""
    has_its_own = any(field.name == setting for field in fields(Learning))
    return "--" + setting.replace("_", "-") if has_its_own else f"--set {setting}"


def new_run_state(late: LateLabels) -> RunState:
    by_id = None if late.id_column is None else ById(late.max_waiting or MAX_WAITING)
    return RunState(Delay(late.delay), by_id)


def why_too_short(settings: StreamSettings, state: RunState) -> str | None:
    """What keeps a stream that has ended from giving a result, and what would do instead."""
    (first_model_after, chunk_size, _), n_labels = settings.rhythm(), state.labels_learned
    if not n_labels:
        return "no row has a label to learn from" if state.rows else "there are no rows"
    if first_model_after == 1 or state.tally.confusion.any():
        return None
    # The third chunk is the first to be scored, and its rows must come after the delay.
    fitting = (n_labels - state.delay.rows) // 3
    advice = f"--chunk-size {fitting} or less, or " if fitting >= _SMALLEST_USEFUL_CHUNK else ""
    return (
        f"{n_labels:,} labelled rows are too few: the method learns from two chunks of "
        f"{chunk_size:,} before it predicts; use {advice}--method adaptive"
    )


def _detector(name: str, seed: int) -> Any:
    if _letters(name) not in map(_letters, DETECTORS):
        raise InputError(f"--detector must be one of {', '.join(DETECTORS)}, not {name!r}")
    drift = import_extra("river.drift", extra="river")
    [kind] = (
        getattr(module, its_name)
        for module in (drift, drift.binary)
        for its_name in module.__all__
        if _letters(its_name) == _letters(name)
    )
    return kind(seed=seed) if "seed" in inspect.signature(kind).parameters else kind()


def _letters(name: str) -> str:
    """What stays of a detector's name between our spelling and those of river's releases."""
    return "".join(filter(str.isalpha, name.lower()))
