"""Charts of predictions against the truth, and of scores. Classes are codes into `classes`."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Label
from evorules._learning import calibration as risks
from evorules._learning import metrics
from evorules._learning.predictions import Predictions
from evorules._report.charts.chart import (
    BLUE,
    COLOURS,
    FULL_WIDTH,
    GREY,
    HALF,
    MOST_CLASSES,
    PALE,
    Axes,
    Chart,
    legend,
    line_style,
    list_down,
    name,
    shades,
    tidy,
)
from evorules._report.grid import amount

MOST_FEATURES = 20

_SLANT: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
_BINS = np.linspace(0, 1, 21)
# About so many characters fit side by side across a chart.
_ROOM = 95


def confusion_matrix(counts: Ints, classes: Sequence[Label]) -> Chart:
    """A row for each true class, shaded by the share of that row."""
    shown = _commonest(counts.sum(axis=1))
    cells = counts[np.ix_(shown, shown)]
    totals = counts.sum(axis=1)[shown, None]
    shares = cells / np.where(totals, totals, 1)
    names = [name(classes[code], 20) for code in shown]
    is_small = len(shown) <= 4

    def draw(ax: Axes) -> None:
        edges = np.arange(len(shown) + 1) - 0.5
        ax.pcolormesh(edges, edges, shares, cmap=shades(), vmin=0, vmax=1, edgecolors="white")
        for (row, column), count in np.ndenumerate(cells):
            text = amount(float(count)) + (f"\n{shares[row, column]:.0%}" if is_small else "")
            colour = "white" if shares[row, column] > 0.65 else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
        is_crowded = len(names) * max(map(len, names), default=0) > 32
        ax.set_xticks(range(len(names)), names, **(_SLANT if is_crowded else {}))
        ax.set_yticks(range(len(names)), names)
        ax.set(xlabel="predicted", ylabel="true class", ylim=(edges[-1], edges[0]))
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)

    return Chart(draw, HALF if is_small else (FULL_WIDTH, 1.8 + 0.36 * len(shown)))


def score_distributions(predictions: Predictions) -> Chart:
    """A histogram for each true class: of the positive class's probability, or of more, its own."""
    classes, counts = predictions.classes, _known_counts(predictions)
    shown, positive = _commonest(counts), predictions.positive

    def draw(ax: Axes) -> None:
        for place, (code, colour) in enumerate(zip(shown, cycle(COLOURS))):
            scores = predictions.probabilities[:, code if positive is None else positive]
            counted = (predictions.actual == code) * predictions.row_weights
            heights = np.histogram(scores, _BINS, weights=counted)[0]
            floor = place + 0.45
            tops = floor - 0.85 * heights / (heights.max() or 1)
            ax.stairs(tops, _BINS, baseline=floor, fill=True, color=colour)
            ax.axhline(floor, color=GREY, lw=0.5)
        list_down(ax, [classes[code] for code in shown])
        whose = "the true class" if positive is None else name(classes[positive], 20)
        ax.set(xlabel=f"probability given to {whose}", ylabel="true class", xlim=(0, 1))
        tidy(ax, percent="x")

    return Chart(draw, (HALF[0], max(HALF[1], 0.4 * len(shown))))


def roc(predictions: Predictions) -> Chart:
    """The curve of the positive class, or of each against the rest, and where the model decides."""
    styles = _line_styles(predictions)

    def draw(ax: Axes) -> None:
        for code, style in styles.items():
            ax.plot(*metrics.roc_curve(*predictions.against_rest(code)), **style)
        ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls=":")
        for code, style in styles.items():
            is_flagged = predictions.predicted == code
            is_own, _, weights = predictions.against_rest(code)
            if weights[is_own].any() and weights[~is_own].any():
                rates = (
                    np.average(is_flagged[its], weights=weights[its]) for its in (~is_own, is_own)
                )
                ax.plot(*rates, "o", color=style["color"])
        names = [*(predictions.classes[code] for code in styles), "guessing"]
        legend(ax, names, loc="lower right", fontsize=8, ncols=1 + len(names) // 10)
        ax.set_xlabel("other rows wrongly flagged (1 − specificity)")
        ax.set_ylabel("rows of the class found (sensitivity)")
        ax.margins(0.02)
        tidy(ax, percent="xy")

    return Chart(draw, HALF)


def calibration(predictions: Predictions, n_rows: int | None = None) -> Chart:
    """How often a class occurs against the risk given, with 95% intervals if there is one class.

    Pass the `n_rows` that there really are if rows repeat, and no intervals are drawn.
    """
    styles = _line_styles(predictions)
    has_intervals = len(styles) == 1 and n_rows is None

    def draw(ax: Axes) -> None:
        for code, style in styles.items():
            bins = risks.curve(*predictions.against_rest(code), n_rows or len(predictions.actual))
            given, rates, lows, highs = np.array([(risk, *rate[:3]) for risk, rate in bins]).T
            ax.plot(given, rates, marker="o", ms=3, **style)
            if has_intervals:
                ax.vlines(given, lows, highs, color=style["color"], lw=1)
        top = min(1.1 * max(ax.dataLim.max), 1.0)
        ax.plot([0, top], [0, top], color=GREY, lw=1, ls=":")
        names = [*(predictions.classes[code] for code in styles), "true risks"]
        legend(ax, names, loc="best", fontsize=8, ncols=1 + len(names) // 10)
        ax.set(xlabel="risk that the model gave", ylabel="share of those rows in the class")
        ax.margins(0.02)
        tidy(ax, percent="xy")

    return Chart(draw, HALF)


def _line_styles(predictions: Predictions) -> dict[int, dict[str, Any]]:
    """For the positive class alone, or else for the commonest classes."""
    positive = predictions.positive
    shown = _commonest(_known_counts(predictions)).tolist() if positive is None else [positive]
    return {code: line_style(place) for place, code in enumerate(shown)}


def feature_counts(times_chosen: Mapping[str, int], n_models: int) -> Chart:
    """`times_chosen` has the commonest first."""
    shown = dict(islice(times_chosen.items(), MOST_FEATURES))

    def draw(ax: Axes) -> None:
        bars = ax.barh(range(len(shown)), list(shown.values()), color=BLUE, height=0.7)
        ax.bar_label(bars, padding=3, fontsize=9)
        list_down(ax, list(shown))
        ax.set(xlabel=f"models that use it, of {n_models:,}", xlim=(0, 1.08 * n_models))
        ax.locator_params("x", nbins=6, integer=True)
        tidy(ax)

    return Chart(draw, (HALF[0], max(HALF[1], 0.8 + 0.21 * len(shown))))


def scores_by_split(scores: Mapping[str, Floats], measure: str, width: float = FULL_WIDTH) -> Chart:
    """A dot for each split's score and a bar at their mean, in a row for each name."""

    def draw(ax: Axes) -> None:
        for place, each in enumerate(scores.values()):
            # Spread out, since equal scores are common and would hide one another.
            heights = place + np.linspace(-0.22, 0.22, len(each) + 2)[1:-1]
            ax.plot(each, heights, "o", color=BLUE, alpha=0.55, ms=5, mew=0)
            ax.vlines(each.mean(), place - 0.36, place + 0.36, color="black")
        list_down(ax, list(scores))
        ax.set_xlabel(measure)
        ax.locator_params("x", nbins=6)
        ax.grid(axis="x", color=PALE)
        tidy(ax, percent="" if measure == "AUC" else "x")

    return Chart(draw, (width, 0.8 + 0.5 * len(scores)))


def main_effects(
    factors: Mapping[str, Sequence[object]],
    level_means: Sequence[Floats],
    response: str,
    is_fraction: bool = False,
) -> Chart:
    """The factors side by side on one scale, each a line through its levels' mean responses."""
    levels = [name(level, 16) for its in factors.values() for level in its]
    titles = [name(factor, 24) for factor in factors]
    sizes = [len(its) for its in factors.values()]
    panels = np.split(np.arange(len(levels)), np.cumsum(sizes)[:-1])
    slant_levels, slant_titles = (
        len(texts) * (1 + max(map(len, texts))) > _ROOM for texts in (levels, titles)
    )

    def draw(ax: Axes) -> None:
        for places, means, title in zip(panels, level_means, titles, strict=True):
            ax.plot(places, means, "o-", color=BLUE)
            ax.axvline(places[-1] + 0.5, color=GREY, lw=0.8)
            ax.annotate(
                title,
                (places.mean(), 1.03),
                xycoords=ax.get_xaxis_transform(),
                ha="left" if slant_titles else "center",
                rotation=30 * slant_titles,
                weight="bold",
            )
        ax.axhline(np.concatenate(level_means).mean(), color=GREY, lw=1, ls="--")
        ax.set_xticks(range(len(levels)), levels, rotation=90 * slant_levels)
        ax.set(ylabel=name(response), xlim=(-0.5, len(levels) - 0.5))
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.grid(axis="y", color=PALE)
        ax.margins(y=0.1)
        tidy(ax, percent="y" * is_fraction)

    return Chart(draw, (FULL_WIDTH, 2.9 + 0.6 * (slant_levels + slant_titles)))


def _known_counts(predictions: Predictions) -> Ints:
    """The rows of each class that the model gives a probability."""
    return predictions.confusion.sum(axis=1)[: predictions.probabilities.shape[1]]


def _commonest(counts: Ints) -> Ints:
    return np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASSES])
