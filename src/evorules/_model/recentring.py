"""A model rewritten for the scales of a new cohort, without its labels."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import fields, replace

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._common.phrases import listed
from evorules._model.cohort import Cohort
from evorules._model.evaluation import bound
from evorules._model.expressions import (
    Comparison,
    Expression,
    Feature,
    Node,
    PairComparison,
    Ramp,
)
from evorules._model.prediction import at_unit_depth
from evorules._model.reference import Reference, known_scales, scaled_columns, sizes_of
from evorules._model.spec import Column, ModelSpec, Summary

M = TypeVar("M", bound=ModelSpec)

_FEWEST_ROWS = 5
_DIGITS = 5
# A common change must gain this much log-likelihood for each cell, and leave only this shift.
_LEAST_GAIN, _SLIGHT_SHIFT = 0.06, 0.2
_MATCHING_STEPS, _MIX_STEPS = 15, 5
# The share of the estimated class mix that stays as it was first guessed, which keeps it steady.
_PRIOR_SHARE = 0.25
# A factor this near to a power of ten, in decades, is that power.
_NEAR_A_POWER = 0.15


class Change(NamedTuple):
    """What was `x` in training is `factor * x + offset` in the cohort."""

    factor: float = 1.0
    offset: float = 0.0
    decimals: int = 300

    def of(self, number: float) -> float:
        return bound(round(self.factor * number + self.offset, self.decimals))

    def of_scale(self, scale: float) -> float:
        return bound(float(f"{self.factor * scale:.{_DIGITS}g}")) or scale


def recentred(model: M, values: Floats) -> tuple[M, str]:
    """The model, and a line on what was done. `values` is (rows, the model's columns)."""
    values = at_unit_depth(model, values)
    if (reference := Reference.of(model, values)) is None:
        if (
            scaled_columns(model)
            and not known_scales(model)
            and not any(c.summary for c in model.columns)
        ):
            raise InputError("this model has no record of its columns' scales to recentre from")
        return model, "Nothing to recentre: the model needs no scale of these columns."
    if len(values) < _FEWEST_ROWS:
        raise InputError(f"recentring needs at least {_FEWEST_ROWS} rows, not {len(values)}")
    cohort, changes, columns = Cohort(reference, values), {}, list(model.columns)
    for at, (factor, offset) in enumerate(zip(*_changes(cohort), strict=True)):
        if (factor, offset) != (1, 0):
            column = reference.columns[at]
            decimals = _DIGITS - 1 - math.floor(math.log10(factor * reference.spreads[at]))
            changes[column.name] = change = Change(float(factor), float(offset), decimals)
            new = _column(column, change, cohort.numbers[:, at])
            if column.name in reference.counted:  # whose summary is of the counts themselves
                new = replace(new, summary=column.summary)
            columns[reference.places[at]] = new
    terms = (replace(term, expression=_rewritten(term.expression, changes)) for term in model.terms)
    account = _account(changes, reference.counted)
    return replace(model, terms=tuple(terms), columns=tuple(columns)), account


def _account(changes: Mapping[str, Change], counted: Collection[str]) -> str:
    kinds = {(change.factor, change.offset) for change in changes.values()}
    if not kinds:
        return "Nothing to recentre: these rows are on the scales of the training data."
    if len(kinds) > 1:
        return (
            f"Recentred {listed(list(changes))}, each on its own. That is sound only if these rows "
            "have every class, and none is under about a fifth of them."
        )
    factor, offset = kinds.pop()
    times = f"{factor:.3g} times " if factor != 1 else ""
    plus = f" {'plus' if offset > 0 else 'minus'} {abs(offset):.3g}" if offset else ""
    ratios = " The values of counts are ratios to depth." * any(name in counted for name in changes)
    return f"Recentred {listed(list(changes))}, as {times}training's values{plus}.{ratios}"


def _changes(cohort: Cohort) -> tuple[Floats, Floats]:
    """Each column's factor and offset: the simplest change that explains the cohort."""
    reference, n_columns = cohort.reference, len(cohort.shifts)
    if reference.is_wide and (common := _common_change(cohort)):
        return np.full(n_columns, common[0]), np.full(n_columns, common[1])
    factors, offsets = _by_column(cohort)
    if reference.is_wide or cohort.has_moved():
        is_moved = np.ones(n_columns, bool)
    else:
        is_moved = cohort.has_drifted | (cohort.unit_factors != 1)
    for at in np.flatnonzero(cohort.unit_factors != 1):
        if power := _power_of_ten(reference.columns[at], cohort.unit_factors[at]):
            factors[at], offsets[at] = power, 0.0
    return np.where(is_moved, factors, 1.0), np.where(is_moved, offsets, 0.0)


def _common_change(cohort: Cohort) -> tuple[float, float] | None:
    """No change at all, or one factor or offset for all columns, if that explains the cohort.

    Unlike a change of each column, these can be told from a change in the mix of classes.
    """
    if not cohort.reference.knows_classes:
        return None
    factor, by_factor = cohort.reference.likeliest_factor(cohort.numbers)
    offset, by_offset = cohort.reference.likeliest_offset(cohort.numbers)
    change = (factor, 0.0) if by_factor >= by_offset else (1.0, offset)
    for each in [change, (1.0, 0.0)][bool(max(by_factor, by_offset) < _LEAST_GAIN) :]:
        undone = cohort.undone(*each)
        is_near = undone.shift < _SLIGHT_SHIFT + undone.error
        if is_near and not undone.has_moved() and not undone.common_factor():
            return each
    return None


def _power_of_ten(column: Column, factor: float) -> float | None:
    """The `factor` is from the nearest class's size, so the true one may be as much further."""
    sizes = [each.size for each in column.by_class if each.size]
    least = abs(math.log10(factor))
    decades = math.ceil(least - _NEAR_A_POWER)
    is_near = 0 < decades <= least + _NEAR_A_POWER + math.log10(max(sizes) / min(sizes))
    return 10.0 ** math.copysign(decades, factor - 1) if is_near else None


def _by_column(cohort: Cohort) -> tuple[Floats, Floats]:
    """Match each column to a mix of the classes, and that mix to the classes then predicted."""
    reference, shares = cohort.reference, cohort.reference.rows.sum(axis=1)
    mix = guess = (shares / shares.sum() + 1 / len(shares)) / 2
    for _ in range(_MIX_STEPS if reference.knows_classes else 0):
        factors, offsets = _matched(reference, cohort.numbers, mix)
        points = reference.points(cohort.values, (cohort.numbers - offsets) / factors)
        found = np.bincount(points.argmax(axis=1), minlength=len(mix)) / len(points)
        mix = _PRIOR_SHARE * guess + (1 - _PRIOR_SHARE) * found
    return _matched(reference, cohort.numbers, mix)


def _matched(reference: Reference, numbers: Floats, mix: Floats) -> tuple[Floats, Floats]:
    """The changes that, once undone, leave the squashed columns with the moments of this mix."""
    means, between = reference.moments(mix)
    deviations = np.sqrt(mix @ reference.variances + between)
    centres, spreads = np.nanmedian(numbers, axis=0), np.nanstd(numbers, axis=0)
    varies = (np.nanmax(numbers, axis=0) > np.nanmin(numbers, axis=0)) & (deviations > 0)
    spreads, shifts = np.where(varies, spreads, reference.spreads), np.zeros(len(means))
    for _ in range(_MATCHING_STEPS):
        scaled = (numbers - centres) / spreads + shifts
        cells = reference.squashed(scaled * reference.spreads + reference.centres)
        shifts += (means - np.nanmean(cells, axis=0)) / np.nanmean(1 / np.cosh(cells), axis=0)
        spreads[varies] *= (np.nanstd(cells, axis=0)[varies] / deviations[varies]).clip(0.5, 2)
    # A column that is constant in the cohort shows nothing of its scale.
    factors = np.where(varies, spreads / reference.spreads, 1.0)
    return factors, np.where(varies, centres - shifts * spreads - factors * reference.centres, 0.0)


def _column(column: Column, change: Change, numbers: Floats) -> Column:
    """Its record of training, as that would have been on the cohort's scale."""
    if (old := column.summary) is None:
        return column
    low, high, centre = map(change.of, (old.low, old.high, old.centre))
    summary = Summary(low, high, centre, change.of_scale(old.spread))
    own = float(f"{np.median(sizes):.3g}") if len(sizes := sizes_of(numbers)) else 0.0
    by_class = (
        replace(each, size=bound(own) if change.offset else change.of_scale(each.size))
        for each in column.by_class
    )
    return replace(column, summary=summary, by_class=tuple(by_class))


def _rewritten(node: Expression, changes: Mapping[str, Change]) -> Expression:
    match node:
        case Feature(column, centre, scale) if change := changes.get(column):
            return replace(node, centre=change.of(centre), scale=change.of_scale(scale))
        case Comparison(column, _, value) if change := changes.get(column):
            return replace(node, value=change.of(float(value)))
        case Ramp(column, low, high) if change := changes.get(column):
            low = change.of(low)
            return replace(node, low=low, high=max(change.of(high), math.nextafter(low, math.inf)))
        case PairComparison(column, factor, other, _, value) if {column, other} & changes.keys():
            first, second = (changes.get(name, Change()) for name in (column, other))
            factor = Change(first.factor / second.factor).of_scale(factor)
            moved = first._replace(offset=first.offset + factor * second.offset)
            return replace(node, factor=factor, value=moved.of(value))
    parts = {field.name: getattr(node, field.name) for field in fields(node)}
    for name, part in parts.items():
        if isinstance(part, Node):
            parts[name] = _rewritten(part, changes)  # type: ignore[arg-type]
        elif name == "operands":
            parts[name] = tuple(_rewritten(operand, changes) for operand in part)
    return replace(node, **parts)
