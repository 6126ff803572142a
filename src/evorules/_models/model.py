"""The one kind of model: terms that give points to classes."""

from collections.abc import Iterable, Sequence
from typing import Self

from msgspec import Struct

from evorules._data.table import Label
from evorules._models.expressions import Expression


class Column(Struct, frozen=True, forbid_unknown_fields=True):
    """A column that the model uses, and where it stood in the training table."""

    name: str
    position: int
    is_categorical: bool


class Support(Struct, frozen=True, forbid_unknown_fields=True):
    """The training rows that a rule covers, and how many are of the class it favours most."""

    covered: int
    right: int


class Term(Struct, frozen=True, forbid_unknown_fields=True):
    """Each class gets its entry of `points` times the expression's value."""

    expression: Expression
    points: tuple[float, ...]
    support: Support | None = None


class Model(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A classifier as plain data.

    Each class starts with its `start` points, and the terms add theirs in order, in float64. The
    class with the most points wins, the first of them in a tie. Probabilities are the softmax of
    the points times `log_odds_per_point`.
    """

    method: str
    classes: tuple[Label, ...]
    start: tuple[float, ...]
    terms: tuple[Term, ...]
    log_odds_per_point: float
    columns: tuple[Column, ...]
    n_inputs: int
    target: str | None = None

    @classmethod
    def build(
        cls,
        *,
        method: str,
        names: Sequence[str],
        is_categorical: Iterable[bool],
        classes: Sequence[Label],
        start: Iterable[float],
        terms: Iterable[Term],
        log_odds_per_point: float = 1.0,
    ) -> Self:
        """The simplified model of `terms` over the training table's columns."""
        raise NotImplementedError
