"""Constructors that only store their arguments, as both scikit-learn and river want them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import TypeVar, dataclass_transform

import joblib

from evorules._common.errors import InputError
from evorules._learning.weights import ClassWeight
from evorules._rules.adaptive import Adaptive
from evorules._rules.incremental_gep import IncrementalGEP
from evorules._rules.retraining import Detector
from evorules._rules.tables.constraints import Monotonic

Instance = TypeVar("Instance")
Settings = TypeVar("Settings")


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type[Instance]) -> type[Instance]:
    """Give a class the keyword-only `__init__` of its fields, and leave it its `repr` and `==`."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


def settings_from(holder: object, kind: Callable[..., Settings]) -> Settings:
    """A learner's settings, from the attributes of the same names. Some only the command has."""
    named = fields(kind)  # type: ignore[arg-type]
    return kind(**{field.name: getattr(holder, field.name, field.default) for field in named})


def jobs_from(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None, or a whole number other than 0, not {n_jobs!r}")
    return int(joblib.effective_n_jobs(n_jobs))


@parameters
class AdaptiveParameters:
    update_every: int = Adaptive.update_every
    max_comparisons: int = Adaptive.max_comparisons
    class_weight: ClassWeight = Adaptive.class_weight
    monotonic_cst: Monotonic = Adaptive.monotonic_cst
    keep_rules: Sequence[str] | None = Adaptive.keep_rules


@parameters
class IncrementalGEPParameters:
    variant: str = IncrementalGEP.variant
    chunk_size: int = IncrementalGEP.chunk_size
    base_rules: int = IncrementalGEP.base_rules
    attributes: int | None = IncrementalGEP.attributes
    base_rows: float = IncrementalGEP.base_rows
    meta_rows: float = IncrementalGEP.meta_rows
    population_size: int = IncrementalGEP.population_size
    generations: int = IncrementalGEP.generations
    head_length: int | None = IncrementalGEP.head_length
    mutation_rate: float = IncrementalGEP.mutation_rate
    is_rate: float = IncrementalGEP.is_rate
    ris_rate: float = IncrementalGEP.ris_rate
    one_point_rate: float = IncrementalGEP.one_point_rate
    two_point_rate: float = IncrementalGEP.two_point_rate
    selection: str = IncrementalGEP.selection
    detector: Detector | None = IncrementalGEP.detector
    class_weight: ClassWeight = IncrementalGEP.class_weight
