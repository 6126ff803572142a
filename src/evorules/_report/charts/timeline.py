"""Charts of a stream from its first row to its last."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._model.expressions import columns_of
from evorules._model.model import Model
from evorules._model.text import one_line
from evorules._report.charts.chart import (
    BLUE,
    COLOURS,
    FULL_WIDTH,
    GREY,
    HALF,
    PALE,
    RED,
    Axes,
    Chart,
    legend,
    list_down,
    literal,
    shades,
    tidy,
)

MOST_COLUMNS = 20

_MOST_POINTS, _FEWEST_ROWS_A_POINT = 100, 20
_RULE_LINES = 4
# How many characters of a rule fit across the whole chart, and the fewest worth writing.
_RULE_ROOM, _LEAST_ROOM = 112, 18


def accuracy_over_time(
    rows: Ints,
    accuracy: Floats,
    majority_accuracy: Floats,
    no_change_accuracy: Floats,
    changes: Sequence[int] = (),
    periods: Sequence[tuple[int, int, Model]] = (),
) -> Chart:
    """The accuracies are those of the stretches that end at `rows`.

    A period is a first row, a last row and a model, which is written above it if there is room.
    """
    lines = {
        "the model": (accuracy, BLUE, 2.0),
        "repeating the last label": (no_change_accuracy, COLOURS[4], 1.2),
        "guessing the commonest label": (majority_accuracy, GREY, 1.2),
    }
    last_row = max([*rows[-1:], *(end for _, end, _ in periods), 1])
    n_points = np.clip(last_row // _FEWEST_ROWS_A_POINT, 1, _MOST_POINTS)
    stretches = np.linspace(0, len(rows), n_points, endpoint=False).astype(int)
    starts = np.unique(stretches)[: len(rows)]

    def draw(ax: Axes) -> None:
        for curve, colour, width in lines.values():
            points = _coarser(rows, curve, starts)
            marker = "o" if len(starts) == 1 else ""
            ax.plot(*points, color=colour, lw=width, marker=marker, zorder=2 + width)
        _mark_changes(ax, changes)
        names = [*lines, "the pattern changed"] if len(changes) else [*lines]
        legend(ax, names, ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.17), fontsize=9)
        for period in periods:
            _write_rule(ax, *period, last_row)
        _along_rows(ax, 0, last_row)
        ax.set(ylabel="predicted right", ylim=(max(ax.get_ylim()[0], -0.02), 1.02))
        ax.grid(axis="y", color=PALE)
        tidy(ax, percent="y")

    return Chart(draw, (FULL_WIDTH, 4.0))


def precision_by_recall(
    recalls: Floats, precisions: Floats, decided: tuple[float, float], rate: float
) -> Chart:
    """`decided` is the recall and precision of the labels, and `rate` is the class's."""

    def draw(ax: Axes) -> None:
        ax.step([0, *recalls], [*precisions[:1], *precisions], where="pre", color=BLUE, lw=2)
        ax.axhline(rate, color=GREY, lw=1, ls=":")
        ax.plot(*decided, "o", color=RED)
        ax.set(
            xlabel="rows of the class found (recall)", ylabel="alerts that are right (precision)"
        )
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        tidy(ax, percent="xy")

    return Chart(draw, HALF)


def columns_over_time(
    models: Mapping[int, Model], first_row: int = 0, changes: Sequence[int] = ()
) -> Chart:
    """`models` are by the row at which each was in use, and stand for the rows before it."""
    rows = sorted(models)
    shares = [_shares_of_points(models[row]) for row in rows]
    totals: Counter[str] = Counter()
    for each in shares:
        totals.update(each)
    names = [name for name, _ in totals.most_common(MOST_COLUMNS)]
    cells = np.array([[each[name] for each in shares] for name in names])

    def draw(ax: Axes) -> None:
        for place, row in enumerate(cells):
            edges = [first_row, *rows], [place - 0.42, place + 0.42]
            ax.pcolormesh(
                *edges, [row], cmap=shades(0.5), vmin=0, vmax=1, edgecolors="face", lw=0.5
            )
        _mark_changes(ax, changes)
        _along_rows(ax, first_row, rows[-1])
        list_down(ax, names)
        tidy(ax)

    return Chart(draw, (FULL_WIDTH, 0.8 + 0.24 * len(names)))


def _shares_of_points(model: Model) -> Counter[str]:
    """For each column, the share of the model's points that hang on a term which reads it."""
    stakes = [max(term.points) - min(term.points) for term in model.terms]
    shares: Counter[str] = Counter()
    for term, stake in zip(model.terms, stakes, strict=True):
        shares.update(dict.fromkeys(columns_of(term.expression), stake / (sum(stakes) or 1)))
    return shares


def _coarser(rows: Ints, accuracy: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """The middle and the accuracy of each run of stretches. The last stretch may be shorter."""
    lengths = np.maximum(np.diff(rows, prepend=0), 1)
    # The rows before the first model were not scored.
    lengths[:1] = lengths[:2].min(initial=lengths.sum())
    right, scored = (np.add.reduceat(counts, starts) for counts in (accuracy * lengths, lengths))
    return np.maximum.reduceat(rows, starts) - scored / 2, right / scored


def _write_rule(ax: Axes, start: int, end: int, model: Model, last_row: int) -> None:
    room = int(_RULE_ROOM * (end - start) / last_row) - 2
    statements = re.split(r"; | (?=THEN )", one_line(model, width=None))
    lines = [line for statement in statements for line in textwrap.wrap(statement, max(room, 1))]
    if room >= _LEAST_ROOM and len(lines) <= _RULE_LINES:
        ax.annotate(
            literal("\n".join(lines)),
            ((start + end) / 2, 1.03),
            xycoords=ax.get_xaxis_transform(),
            ha="center",
            va="bottom",
            family="monospace",
            multialignment="left",
            fontsize=9,
            bbox={"boxstyle": "round,pad=0.4", "facecolor": "#eef4f9", "edgecolor": "none"},
        )


def _mark_changes(ax: Axes, changes: Sequence[int]) -> None:
    for row in changes:
        ax.axvline(row, color=RED, lw=1.0, ls="--")


def _along_rows(ax: Axes, first: int, last: int) -> None:
    ax.set(xlabel="row", xlim=(first, last))
    ax.locator_params("x", nbins=8, integer=True, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter("{x:,.0f}")
