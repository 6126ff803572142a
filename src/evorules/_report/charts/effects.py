"""The main-effects plot of an orthogonal design."""

import numpy as np
from matplotlib.axes import Axes

from evorules._evaluation.results import Effects
from evorules._report.charts.chart import BLUE, FULL_WIDTH, GREY, PALE, Chart, name, tidy

# About so many characters fit side by side across the chart.
_ROOM = 95


def main_effects(effects: Effects, response: str, *, is_fraction: bool = False) -> Chart:
    """The factors side by side on one scale, each a line through its levels' mean responses."""
    levels = [name(level, 16) for factor in effects.factors for level in factor.levels]
    titles = [name(factor.name, 24) for factor in effects.factors]
    sizes = [len(factor.levels) for factor in effects.factors]
    panels = np.split(np.arange(len(levels)), np.cumsum(sizes)[:-1])
    slant_levels, slant_titles = (
        len(texts) * (1 + max(map(len, texts))) > _ROOM for texts in (levels, titles)
    )

    def draw(ax: Axes) -> None:
        for places, means, title in zip(panels, effects.means, titles, strict=True):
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
        ax.axhline(np.concatenate(effects.means).mean(), color=GREY, lw=1, ls="--")
        ax.set_xticks(range(len(levels)), levels, rotation=90 * slant_levels)
        ax.set(ylabel=name(response), xlim=(-0.5, len(levels) - 0.5))
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.grid(axis="y", color=PALE)
        ax.margins(y=0.1)
        tidy(ax, percent="y" * is_fraction)

    return Chart(draw, (FULL_WIDTH, 2.9 + 0.6 * (slant_levels + slant_titles)))
