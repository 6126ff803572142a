"""What a model consists of: terms that give points to classes, and the columns that they read."""

from collections.abc import Sequence

from msgspec import Struct

from evorules._data.table import Label, Time
from evorules._model.expressions import (
    Comparison,
    Expression,
    Rule,
    count_comparisons,
    count_nodes,
    walk,
)

# An entry for each class.
Points = tuple[float, ...]

_LARGEST_EXACT_SUM = 2**53


class Column(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A column that the model uses, and what it was like in the training table.

    `categories` are those that training had, commonest first, and `other_share` is the share of its
    values that are not among them. Without `categories`, neither was recorded.
    """

    name: str
    position: int
    is_categorical: bool
    time: Time | None = None
    categories: tuple[str, ...] = ()
    other_share: float = 0.0


class Support(Struct, frozen=True, forbid_unknown_fields=True):
    """The training rows that a rule covers, and how many are of the class it favours most."""

    covered: int
    right: int


class Term(Struct, frozen=True, forbid_unknown_fields=True):
    """Each class gets its entry of `points` times the expression's value."""

    expression: Expression
    points: Points
    support: Support | None = None


class ModelSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A model's data, from which this folder predicts, prints and saves. `Model` is its face."""

    method: str
    classes: tuple[Label, ...]
    start: Points
    terms: tuple[Term, ...]
    log_odds_per_point: float
    columns: tuple[Column, ...]
    n_inputs: int
    target: str | None = None

    @property
    def features(self) -> list[str]:
        """The names of the columns used, in the training table's order."""
        return [column.name for column in self.columns]

    @property
    def n_nodes(self) -> int:
        """The leaves and operators of all terms."""
        return sum(count_nodes(term.expression) for term in self.terms)

    @property
    def n_comparisons(self) -> int:
        return sum(count_comparisons(term.expression) for term in self.terms)


def named_categories(terms: Sequence[Term]) -> dict[str, list[str]]:
    """The categories that the terms compare each column with, in order of appearance."""
    named: dict[str, dict[str, None]] = {}
    for term in terms:
        for node in walk(term.expression):
            if isinstance(node, Comparison) and isinstance(node.value, str):
                named.setdefault(node.column, {})[node.value] = None
    return {name: list(categories) for name, categories in named.items()}


def favourite(points: Points) -> int:
    """The index of the class that gets the most points."""
    return points.index(max(points))


def single_rule_classes(model: ModelSpec) -> tuple[int, int] | None:
    """The classes where its rule is true and false, if one rule alone decides the model."""
    if len(model.terms) != 1 or not isinstance(model.terms[0].expression, Rule):
        return None
    totals = tuple(a + b for a, b in zip(model.start, model.terms[0].points, strict=True))
    then, otherwise = favourite(totals), favourite(model.start)
    return (then, otherwise) if then != otherwise else None


def adds_up_exactly(start: Points, terms: Sequence[Term]) -> bool:
    """Whether points come to the same total in any order."""
    points = [*start, *(weight for term in terms for weight in term.points)]
    return (
        all(isinstance(term.expression, Rule) for term in terms)
        and all(weight.is_integer() for weight in points)
        and sum(map(abs, points)) < _LARGEST_EXACT_SUM
    )
