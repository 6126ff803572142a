"""Charts of the columns that a model reads: their points, and their values by class."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._learning.effects import Effect
from evorules._report.charts.chart import (
    BLUE,
    FULL_WIDTH,
    GREY,
    MOST_CLASSES,
    PALE,
    RED,
    THIRD,
    Axes,
    Chart,
    legend,
    line_style,
    list_down,
    name,
    shortened,
    tidy,
)

Limits = tuple[float, float] | None
Styles = Mapping[int, dict[str, Any]]

# In characters.
_LEGEND_ROOM = 36
_MOST_SAMPLES, _BARS = 150, 30
# In shares of the grid's width: the room for a character of a label, and between two labels.
_CHARACTER, _SPACE = 0.036, 0.06


def column_points(
    effect: Effect, classes: Sequence[object], unit: str, limits: Limits = None
) -> Chart:
    """A line along a column of numbers, or a dot for each category, for each class that it moves.

    `classes` name the effect's columns. Charts with the same `limits` can be compared.
    """
    reach = np.abs([effect.low, effect.high, effect.mean]).max(axis=(0, 1))
    strongest = np.argsort(-reach, kind="stable")[:MOST_CLASSES]
    shown = sorted(strongest[: max(np.count_nonzero(reach), 1)].tolist())
    have_own = len(classes) <= MOST_CLASSES
    styles = {code: line_style(code if have_own else place) for place, code in enumerate(shown)}
    names = [shortened(classes[code], 16) for code in shown] if len(classes) > 1 else []
    n_across = _LEGEND_ROOM // (5 + max(map(len, names), default=0))

    def draw(ax: Axes) -> None:
        (_along_numbers if len(effect.grid) else _down_categories)(ax, effect, styles, unit, limits)
        ax.tick_params(labelsize=8)
        tidy(ax)
        if names:
            placing = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
            legend(
                ax, names, ncols=n_across, fontsize=8, handlelength=1.4, columnspacing=1, **placing
            )

    per_row = max(0.18, 0.06 * len(shown))
    height = THIRD[1] if len(effect.grid) else max(THIRD[1], 0.6 + per_row * len(effect.apart))
    return Chart(draw, (THIRD[0], height + 0.17 * math.ceil(len(names) / n_across)))


def _along_numbers(ax: Axes, effect: Effect, styles: Styles, unit: str, limits: Limits) -> None:
    from matplotlib.ticker import MaxNLocator

    grid, n = effect.grid, len(effect.grid)
    widths = np.ptp(grid) * (_SPACE + _CHARACTER * np.array(list(map(len, effect.apart))))
    places = grid[-1] + _SPACE * np.ptp(grid) + widths.cumsum() - widths / 2
    for code, style in styles.items():
        ax.plot(grid, effect.mean[:n, code], **style)
    for (code, style), offset in zip(styles.items(), _side_by_side(len(styles)), strict=True):
        dots, colour = places + offset * widths, style["color"]
        low, high = effect.low[:, code], effect.high[:, code]
        ax.fill_between(grid, low[:n], high[:n], color=colour, alpha=0.18, lw=0)
        ax.vlines(dots, low[n:], high[n:], color=colour, alpha=0.25, lw=5)
        ax.plot(dots, effect.mean[n:, code], **_dot(style))
    is_date, are_whole = effect.column.time == "date", not (effect.usual % 1).any()
    # Bars of whole numbers must each hold equally many of them.
    width = np.ptp(grid) / _BARS
    edges = grid[0] + np.arange(_BARS + 1) * (np.ceil(width) if are_whole else width)
    edges = np.unique(edges.clip(max=grid[-1]))
    counts = np.histogram(effect.usual, edges)[0]
    heights = 0.2 * counts / (counts.max() or 1)
    ax.stairs(heights, edges, fill=True, color=PALE, transform=ax.get_xaxis_transform(), zorder=0)
    ax.axhline(0, color=GREY, lw=0.6, zorder=1)
    locator = MaxNLocator(2 if is_date else 4, steps=[1, 2, 5, 10], integer=are_whole)
    ticks = [tick for tick in locator.tick_values(*grid[[0, -1]]) if grid[0] <= tick <= grid[-1]]
    labels = [np.datetime64(round(tick), "D") if is_date else f"{tick:,.10g}" for tick in ticks]
    ax.set_xticks([*ticks, *places], [*map(str, labels), *effect.apart])
    ax.set(xlim=(grid[0], places[-1] + widths[-1] / 2), ylim=limits)
    ax.set_ylabel(name(unit, 30), fontsize=8)


def _down_categories(ax: Axes, effect: Effect, styles: Styles, unit: str, limits: Limits) -> None:
    rows = np.arange(len(effect.apart)) + _side_by_side(len(styles))[:, None]
    for (code, style), places in zip(styles.items(), rows, strict=True):
        colour = style["color"]
        ax.plot(effect.mean[:, code], places, **_dot(style))
        ax.hlines(places, effect.low[:, code], effect.high[:, code], color=colour, alpha=0.25, lw=5)
    ax.axvline(0, color=GREY, lw=0.6, zorder=1)
    for row in range(0, len(effect.apart), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=PALE, alpha=0.5, lw=0, zorder=0)
    list_down(ax, effect.apart, 24)
    ax.set_xlim(limits)
    ax.set_xlabel(name(unit, 30), fontsize=8, loc="right")


def _dot(style: Mapping[str, Any]) -> dict[str, Any]:
    """Hollow for a class whose line is dashed."""
    face = style["color"] if style["ls"] == "-" else "white"
    return {"color": style["color"], "marker": "o", "ms": 5, "mfc": face, "ls": ""}


def _side_by_side(n_classes: int) -> Floats:
    return np.linspace(-0.45, 0.45, n_classes + 2)[1:-1]


def heat_map(columns: Mapping[str, Floats], actual: Ints, classes: Sequence[object]) -> Chart:
    """A row for each column, ranked and scaled, and the samples side by side by true class."""
    # Each class keeps as many of its first rows as there is room for, so that a rare one shows.
    codes = np.unique(actual).tolist()
    groups = [np.flatnonzero(actual == code) for code in codes]
    most = max(
        n for n in range(1, _MOST_SAMPLES + 1) if n == 1 or _kept(groups, n) <= _MOST_SAMPLES
    )
    samples = np.concatenate([group[:most] for group in groups])
    ends = np.cumsum([len(group[:most]) for group in groups])
    cells = np.array([_percentiles(values[samples]) for values in columns.values()])

    def draw(ax: Axes) -> None:
        from matplotlib.colors import LinearSegmentedColormap
        from matplotlib.ticker import PercentFormatter

        colours = LinearSegmentedColormap.from_list(
            "diverging", [BLUE, "white", RED]
        ).with_extremes(bad=GREY)
        edges = np.arange(len(samples) + 1), np.arange(len(cells) + 1) - 0.5
        mesh = ax.pcolormesh(*edges, cells, cmap=colours, vmin=0, vmax=1, ec="face", lw=0.3)
        ax.vlines(ends[:-1], -0.5, len(cells) - 0.5, color="black", lw=1.5)
        names = [name(classes[code], 20) for code in codes]
        middles = ends - np.diff(ends, prepend=0) / 2
        ax.set_xticks(middles, names, rotation=90 * (len(codes) > 5))
        ax.set_xlabel("samples, by true class")
        list_down(ax, list(columns))
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        bar = ax.figure.colorbar(mesh, ax=ax, format=PercentFormatter(1), fraction=0.03, pad=0.015)
        bar.set_label("percentile")

    return Chart(draw, (FULL_WIDTH, 1.2 + 0.22 * len(cells) + 0.8 * (len(codes) > 5)))


def _kept(groups: Sequence[Ints], most: int) -> int:
    return sum(min(len(group), most) for group in groups)


def _percentiles(values: Floats) -> Floats:
    """Ranks look the same for counts as for their logarithms, and no outlier washes them out."""
    ordered = np.sort(values[~np.isnan(values)])
    ranks = sum(np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return np.where(np.isnan(values), np.nan, ranks / (2 * max(len(ordered), 1)))
