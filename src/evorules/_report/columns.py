"""The parts of a report that show what each column does, in one model or in many."""

from collections.abc import Mapping, Sequence

import numpy as np

from evorules._common.phrases import listed
from evorules._data.table import category_code
from evorules._learning import effects
from evorules._learning.effects import Effect, Probe, Weight
from evorules._learning.predictions import Predictions
from evorules._model.model import Model
from evorules._report.charts.chart import MOST_CLASSES, Chart
from evorules._report.charts.columns import column_points, heat_map
from evorules._report.charts.scores import feature_counts
from evorules._report.grid import Grid
from evorules._report.page import Block, Picture, Section

_MOST_PICTURES, _MOST_PICTURES_OF_SPLITS, _MOST_GENES = 30, 12, 30
_FEWEST_FOR_A_FORMULA, _FEWEST_FOR_ANY_MODEL = 50, 1000
_ONE_WAY = 0.9
_PER_DEPTH = "Here each count is divided by the sum of the reference features that measure depth."


def is_signature(model: Model) -> bool:
    """Whether it picks a few of very many like columns, such as genes."""
    is_formula = model.method == "formula" or model.method.startswith("gp")
    fewest = _FEWEST_FOR_A_FORMULA if is_formula else _FEWEST_FOR_ANY_MODEL
    return model.n_inputs >= fewest or bool(effects.references(model))


def columns_section(probe: Probe, predictions: Predictions, *, is_training: bool) -> Section:
    classes, positive = predictions.classes, predictions.positive
    if not (probe.columns and is_signature(probe.model)):
        return Section("Each column's points", points_pictures([probe], positive))
    weights, n_features = feature_weights(probe, positive), len(probe.columns)
    blocks: list[Block] = [
        _genes_grid(weights, classes, n_features),
        _heat_map([probe], weights, classes, is_training),
    ]
    if references := effects.references(probe.model):
        blocks.insert(0, f"{_PER_DEPTH} They are {listed(references, len(references))}.")
    return Section("The signature", blocks)


def feature_weights(probe: Probe, positive: int | None) -> list[Weight]:
    names = effects.most_swaying([probe])[:_MOST_GENES]
    weights = (effects.weight([probe], name, positive) for name in names)
    return sorted(weights, key=lambda weight: -abs(weight.log_odds))


def section_of_splits(
    method: str,
    probes: Sequence[Probe],
    positive: int | None,
    times_chosen: Mapping[str, int],
    n_splits: int,
) -> Section:
    """`probes` are the models of the first splits, and `times_chosen` counts in all of them."""
    title = f"The features that {method} chose"
    names = [name for name in times_chosen if any(name in probe.columns for probe in probes)]
    if not names:
        return Section(title, [])
    caption = (
        "A feature in nearly every model carries a signal that does not hang on a few rows. One "
        f"that is seldom chosen may have a twin. {len(times_chosen):,} were chosen at least once."
    )
    if not any(is_signature(probe.model) for probe in probes):
        chart = feature_counts(times_chosen, n_splits)
        counts = Picture("How often each feature was chosen", caption, chart)
        return Section(title, [counts, *points_pictures(probes, positive)])
    classes = probes[0].model.classes
    weights = [effects.weight(probes, name, positive) for name in names[:_MOST_GENES]]
    chosen = {name: f"{count} of {n_splits}" for name, count in times_chosen.items()}
    if any(effects.references(probe.model) for probe in probes):
        caption += f" {_PER_DEPTH} Being one of those does not count as being chosen."
    table = _genes_grid(weights, classes, len(times_chosen), chosen)
    return Section(title, [caption, table, _heat_map(probes, weights, classes, is_training=True)])


def points_pictures(probes: Sequence[Probe], positive: int | None) -> list[Block]:
    names, is_one = effects.most_swaying(probes), len(probes) == 1
    if not names:
        return []
    shown = names[: _MOST_PICTURES if is_one else _MOST_PICTURES_OF_SPLITS]
    found = [effects.effect(probes, name, positive) for name in shown]
    values = np.concatenate([[0.0], *(np.ravel([e.low, e.high, e.mean]) for e in found)])
    margin = 0.06 * np.ptp(values) or 1.0
    limits = values.min() - margin, values.max() + margin
    if is_one:
        how = "Each picture gives the points of the terms that read one column."
        if any(each.partners for each in found):
            how += (
                " Where a term also reads other columns, the line is the mean over the rows and "
                "the band holds nine rows in ten. Such a term is in the picture of each of its "
                "columns, so the pictures do not add up to the score."
            )
    else:
        how = (
            "Each picture gives the log odds that one column adds, against an average row. The "
            f"line is the mean of {len(probes)} splits' models, and the band holds nine in ten of "
            "them. A model without the column counts as 0."
        )
    order = (
        " The columns that matter most come first, all on one scale. Grey bars show where the "
        "rows lie."
    )
    if len(probes[0].model.classes) > MOST_CLASSES:
        order += f" Each has its own legend, of the {MOST_CLASSES} classes that it moves most."
    if len(shown) < len(names):
        order += f" Only the first {len(shown)} of {len(names):,} columns are shown."
    return [
        how + order,
        *(
            Picture(
                each.column.name,
                f"Shares terms with {listed(each.partners)}." if each.partners else "",
                points_chart(each, probes, positive, limits),
            )
            for each in found
        ),
    ]


def points_chart(
    effect: Effect,
    probes: Sequence[Probe],
    positive: int | None,
    limits: tuple[float, float] | None = None,
) -> Chart:
    classes, unit = probes[0].model.classes, "points" if len(probes) == 1 else "log odds"
    if positive is None or len(classes) != 2:
        return column_points(effect, classes, unit, limits)
    return column_points(effect, [classes[positive]], f"{unit} for {classes[positive]}", limits)


def _genes_grid(
    weights: Sequence[Weight],
    classes: Sequence[object],
    n_features: int,
    chosen: Mapping[str, str] | None = None,
) -> Grid:
    def direction(weight: Weight) -> str:
        if not weight.agreement:
            return "none between its quartiles"
        if weight.agreement < _ONE_WAY:
            return f"either way, by the {'split' if chosen else 'other features'}"
        side = "high" if weight.log_odds > 0 else "low"
        if weight.category is not None:
            side = f"{'being' if weight.log_odds > 0 else 'not being'} {weight.category}"
        return f"{side} favours {classes[weight.code]}"

    notes = [
        "The weight is the change in that class's log odds when the feature goes from its lower "
        "to its upper quartile and the others stay as they are"
        + (", as a mean over the models that use it." if chosen else ", as a mean over the rows."),
        *([f"These are the first {len(weights)} of {n_features:,}."] * (len(weights) < n_features)),
    ]
    return Grid(
        "The features chosen most often" if chosen else "The features, by weight",
        ["feature", "direction", "weight", *(["models that chose it"] if chosen else [])],
        [
            [
                its.name,
                direction(its),
                f"{its.log_odds:+.2f}",
                *([chosen[its.name]] if chosen else []),
            ]
            for its in weights
        ],
        notes,
    )


def _heat_map(
    probes: Sequence[Probe], weights: Sequence[Weight], classes: Sequence[object], is_training: bool
) -> Picture:
    caption = (
        "Each cell is one sample's rank in one feature, among the samples shown. Grey is missing."
    )
    if is_training:
        caption += " The features were chosen on these same samples, which sharpens the pattern."
    return Picture("Heat map", caption, heat_map_chart(probes, weights, classes))


def heat_map_chart(
    probes: Sequence[Probe], weights: Sequence[Weight], classes: Sequence[object]
) -> Chart:
    """Features that point the same way stand together. A category is 1 and the others are 0."""
    columns = {}
    for its in sorted(weights, key=lambda its: (its.code, -its.log_odds)):
        values = next(probe.seen(its.name) for probe in probes if its.name in probe.columns)
        if its.category is None:
            columns[its.name] = values
        else:
            is_it = values == category_code(its.category)
            columns[f"{its.name} = {its.category}"] = np.where(np.isnan(values), np.nan, is_it)
    return heat_map(columns, probes[0].actual, classes)
