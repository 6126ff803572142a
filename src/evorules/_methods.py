"""Every method by its name, at its default settings, and how to vary those."""

import dataclasses
import difflib
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from evorules._common.errors import InputError
from evorules._data.table import Table
from evorules._formulas.formula import Formulas
from evorules._formulas.paper_methods import GP, TreeReuse
from evorules._learning.batch import BatchLearner
from evorules._learning.stream import StreamSettings
from evorules._rules.adaptive import Adaptive
from evorules._rules.incremental_gep import IncrementalGEP
from evorules._rules.rule import Rules

Settings = TypeVar("Settings")

STREAM_METHODS: dict[str, StreamSettings] = {
    "adaptive": Adaptive(),
    "inc-gep1": IncrementalGEP(variant="inc-gep1"),
    "inc-gep2": IncrementalGEP(variant="inc-gep2"),
    "inc-gep3": IncrementalGEP(variant="inc-gep3"),
}

BATCH_METHODS: dict[str, BatchLearner] = {
    "rule": Rules(),
    "formula": Formulas(),
    "gp-acc": GP(fitness="accuracy"),
    "gp-ave": GP(fitness="balanced"),
    "gp-corr-min": GP(fitness="corr_min"),
    "gp-new": TreeReuse(),
}

METHODS = {**BATCH_METHODS, **STREAM_METHODS}
AUTO = "auto"

_FEWEST_WIDE_COLUMNS = 50
# These tell one method from another, so its name sets them.
_FIXED = {"variant", "fitness"}


@dataclasses.dataclass(frozen=True)
class Method:
    """A learner's settings under the name that results give them, and the seconds for one fit."""

    name: str
    settings: Any
    max_time: float = math.inf


def name_of(settings: object) -> str:
    """The method of which these are the settings: `gp` with a fitness of the user's."""
    for name, defaults in METHODS.items():
        if type(settings) is type(defaults) and all(
            getattr(settings, each, None) == getattr(defaults, each, None) for each in _FIXED
        ):
            return name
    return "gp"


def choose_method(table: Table, settings: Collection[str], note: Callable[[str], None]) -> str:
    """What `auto` stands for. A setting that only one of the two has decides, or else the shape."""
    able = [m for m in ("rule", "formula") if set(settings) <= set(setting_names(METHODS[m]))]
    if len(able) == 1:
        note(f"Method: {able[0]}, the only one that takes these options.")
        return able[0]
    n_numeric = int((~table.is_categorical).sum())
    method = (
        "formula" if n_numeric >= _FEWEST_WIDE_COLUMNS and len(table) < 2 * n_numeric else "rule"
    )
    note(f"Method: {method}, chosen for a table of this shape; --method picks another.")
    return method


def setting_names(settings: Any) -> list[str]:
    fields = dataclasses.fields(settings)
    return [field.name for field in fields if field.init and field.name not in _FIXED]


def vary(method: str, settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """`settings` with `changes` made, each of which the method must have."""
    names = setting_names(settings)
    for name in changes:
        if name not in names:
            nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.8)
            advice = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(names)}"
            raise InputError(f"the method {method} has no setting {name!r}; {advice}")
    return dataclasses.replace(settings, **changes)  # type: ignore[type-var]
