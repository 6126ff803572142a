"""A quicker way to the winner of two classes, used only where its rounding cannot matter.

Formulas are mostly sums of clipped features. Such a sum equals a weighted sum of the raw columns,
each held within its own limits, and that takes two passes instead of five. It rounds differently
from the stated order of operations, so it gives no answer for a block with a near tie.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from evorules._common.arrays import Floats, Ints
from evorules._model.blocks import Layout, fetcher
from evorules._model.expressions import Arithmetic, Clip, Expression, Feature, columns_of
from evorules._model.inputs import UsedColumns
from evorules._model.ranges import largest_size

if TYPE_CHECKING:
    from evorules._model.model import Model, Term

# Within these limits, bounding a column or a sum changes far less than rounding does.
_SMALLEST_SCALE, _LARGEST_SCALE, _LARGEST_SUMMAND = 1e-50, 1e50, 1e6

# Either way, a node takes a few operations, and each is off by at most 1.2e-16 of its result.
_ERROR_PER_NODE = 1e-14

# With fewer, the shortcut saves no time.
_RAMPS_PER_OTHER_COLUMN = 2


class _Ramp(NamedTuple):
    """`slope * (column - centre)`, with the column held within `reach` of the centre."""

    column: str
    slope: float = 0.0
    centre: float = 0.0
    reach: float = 0.0


class _Lead:
    """The second class's points less the first's, to within `error`: ramps, and `other` terms."""

    def __init__(
        self, model: "Model", ramps: list[_Ramp], other: list["Term"], error: float
    ) -> None:
        self.error, self._other = error, other
        self._layout = Layout(replace(model, terms=tuple(other)))
        # The other terms' columns come along as flat ramps, so that the table is swept only once.
        ramps = [*map(_Ramp, self._layout.names), *ramps]
        place = {column.name: column.position for column in model.columns}
        order = np.argsort([place[ramp.column] for ramp in ramps])
        self._rows_of_other = np.argsort(order)[: len(self._layout.names)]
        self.names, *numbers = zip(*(ramps[index] for index in order), strict=True)
        self._slopes, centres, reaches = np.array(numbers)
        self._offset = model.start[1] - model.start[0] - self._slopes @ centres
        self._centres = centres[:, None]
        self._limits = (centres - reaches)[:, None], (centres + reaches)[:, None]

    def estimate(self, fetched: Floats) -> Floats:
        """`fetched` is (names, rows), and is written over."""
        block = self._layout.block(fetched[self._rows_of_other])
        leads = self._add_ramps(fetched.clip(*self._limits, out=fetched))
        if math.isnan(leads.max()):
            leads = self._add_ramps(np.where(np.isnan(fetched), self._centres, fetched))
        leads += self._offset
        for term in self._other:
            leads += (term.points[1] - term.points[0]) * block.value(term.expression)
        return leads

    def _add_ramps(self, held: Floats) -> Floats:
        return np.einsum("c,cr->r", self._slopes, held)  # `@` may start threads


def shortcut(model: "Model", columns: UsedColumns) -> Callable[[slice], Ints | None]:
    """A function that gives some rows' winners, or None unless it is sure of all of them."""
    if len(model.classes) != 2 or (lead := _lead_of(model)) is None:
        return lambda rows: None
    fetch = fetcher(columns, lead.names)

    def winners(rows: slice) -> Ints | None:
        leads = lead.estimate(fetch(rows))
        return (leads > 0).astype(np.int64) if np.abs(leads).min() > lead.error else None

    return winners


@lru_cache(maxsize=64)
def _lead_of(model: "Model") -> _Lead | None:
    """None if the model has too few ramps, or values too large for the shortcut."""
    ramps, other, total_size = [], [], 1 + sum(map(abs, model.start))
    for term in model.terms:
        for sign, summand in _summands(term.expression, 1.0):
            first, second = (sign * points for points in term.points)
            match summand:
                case Clip(Feature(column, centre, scale), limit) if _is_moderate(scale):
                    size, slope = limit + abs(centre / scale), (second - first) / scale
                    ramps.append(_Ramp(column, slope, centre, limit * abs(scale)))
                case _:
                    size = largest_size(summand)
                    other.append(replace(term, expression=summand, points=(first, second)))
            if size > _LARGEST_SUMMAND:
                return None
            total_size += (abs(first) + abs(second)) * (1 + size)
    other_columns = {name for term in other for name in columns_of(term.expression)}
    if len(ramps) < max(_RAMPS_PER_OTHER_COLUMN * len(other_columns), 1):
        return None
    return _Lead(model, ramps, other, error=_ERROR_PER_NODE * model.n_nodes * total_size)


def _summands(expression: Expression, sign: float) -> Iterator[tuple[float, Expression]]:
    match expression:
        case Arithmetic("+" | "-" as operator, left, right):
            yield from _summands(left, sign)
            yield from _summands(right, sign if operator == "+" else -sign)
        case _:
            yield sign, expression


def _is_moderate(scale: float) -> bool:
    return _SMALLEST_SCALE < abs(scale) < _LARGEST_SCALE
