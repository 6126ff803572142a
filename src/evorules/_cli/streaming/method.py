"""From the options to a learner's settings, and back."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

from evorules._cli.settings import find_method, parse_assignments
from evorules._cli.streaming.options import DETECTORS, Answering, LateLabels, Learning
from evorules._common.errors import InputError
from evorules._learning.stream import StreamSettings
from evorules._methods import STREAM_METHODS, setting_names, vary
from evorules._rules.retraining import detector_class
from evorules._stream.checkpoint import OtherSettingsError

_OPTIONS = {
    "keep_rules": "--keep-rule",
    "monotonic_cst": "--increasing or --decreasing",
    "constrained_class": "--positive",
}


def choose_settings(learning: Learning, seed: int, positive: str | None = None) -> StreamSettings:
    defaults = find_method(learning.method, STREAM_METHODS)
    changes = {name: value for name, value in asdict(learning).items() if value is not None}
    method, is_balanced = changes.pop("method"), changes.pop("balanced")
    assignments = parse_assignments(changes.pop("assignments", None))
    rising, falling = changes.pop("increasing", ()), changes.pop("decreasing", ())
    if rising or falling:
        changes["monotonic_cst"] = _directions(rising, falling, positive)
    for name in changes.keys() - setting_names(defaults):
        others = [other for other, its in STREAM_METHODS.items() if name in setting_names(its)]
        raise InputError(
            f"{option_for(name)} is for --method {', '.join(others)}, not for {method}"
        )
    options = {name: option_for(name) for name in changes}
    if rising or falling:
        changes["constrained_class"] = positive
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


def _directions(
    rising: Sequence[str], falling: Sequence[str], positive: str | None
) -> dict[str, int]:
    if positive is None:
        raise InputError("a direction is that of one class's risk; name it with --positive")
    for name in set(rising) & set(falling):
        raise InputError(f"column {name!r} cannot be both --increasing and --decreasing")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)


def option_for(setting: str) -> str:
    """How the command line names a setting."""
    if setting in _OPTIONS:
        return _OPTIONS[setting]
    groups = fields(Learning) + fields(LateLabels) + fields(Answering)
    own = [*(field.name for field in groups), "seed", "id", "ignore"]
    return "--" + setting.replace("_", "-") if setting in own else f"--set {setting}"


def describe_difference(error: OtherSettingsError) -> str:
    name, both = error.name, (error.saved, error.given)
    option, values = option_for(name), [settings[name] for settings in both]
    if name in ("learner", "variant"):
        option, values = "--method", [settings.get("variant", "adaptive") for settings in both]
    elif name == "class_weight" and "balanced" in values:
        option, values = "--balanced", [value == "balanced" for value in values]
    saved, given = (_spell(option, value) for value in values)
    return f"the checkpoint was made with {saved}, and this run has {given}"


def _spell(option: str, value: Any) -> str:
    if option.startswith("--set "):
        return f"{option}={value}"
    if isinstance(value, bool):
        return option if value else f"no {option}"
    values = value if isinstance(value, list) else [] if value is None else [value]
    return " ".join(f"{option} {value}" for value in values) or f"no {option}"


def _detector(name: str, seed: int) -> Any:
    if name.lower().replace("-", "").replace("_", "") not in [
        d.replace("-", "") for d in DETECTORS
    ]:
        raise InputError(f"--detector must be one of {', '.join(DETECTORS)}, not {name!r}")
    kind = detector_class(name)
    return kind(seed=seed) if "seed" in inspect.signature(kind).parameters else kind()
