"""Constructors that only store their arguments, and those that scikit-learn and river share."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

from evorules._learners.adaptive import Adaptive
from evorules._learners.incremental_gep import IncrementalGEP
from evorules._learners.retraining import Detector
from evorules._learners.weights import ClassWeight

Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: Class) -> Class:
    """Give a class the keyword-only `__init__` of its fields, and leave it its `repr` and `==`."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


@parameters
class AdaptiveParameters:
    update_every: int = Adaptive.update_every
    max_comparisons: int = Adaptive.max_comparisons
    class_weight: ClassWeight = Adaptive.class_weight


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
