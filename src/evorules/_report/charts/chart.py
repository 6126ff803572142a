"""What all charts share: their form, their colours and how they take the user's text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evorules._model.notation import printable

# A chart can be described without matplotlib, which is an extra and slow to import.
if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
BLUE, RED = COLOURS[:2]
GREY, PALE = "#8a929b", "#e6eaee"

# As many as there are styles of line.
MOST_CLASSES = 2 * len(COLOURS)

FULL_WIDTH = 9.6
HALF, THIRD = (4.7, 3.7), (3.04, 2.0)


@dataclass(frozen=True)
class Chart:
    """How to draw on one pair of axes, and the width and height in inches that suit it."""

    draw: Callable[[Axes], None]
    size: tuple[float, float]

    @property
    def share_of_page(self) -> str:
        return {HALF[0]: "half", THIRD[0]: "third"}.get(self.size[0], "full")


def shortened(text: object, length: int = 36) -> str:
    """The user's text on one line. A long one keeps both its ends, where names differ."""
    line = printable(str(text))
    return line if len(line) <= length else f"{line[: length // 2]}…{line[1 - length // 2 :]}"


def literal(text: str) -> str:
    """Between two dollar signs, matplotlib would read TeX."""
    return text.replace("$", r"\$")


def name(text: object, length: int = 36) -> str:
    return literal(shortened(text, length))


def line_style(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place % len(COLOURS)], "ls": "-" if place < len(COLOURS) else "--"}


def shades(gamma: float = 1.0) -> Any:
    """A colour map from 0 to 1. With `gamma` below 1, a small share still shows."""
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("shades", ["#f6f8fa", BLUE], gamma=gamma)


def tidy(ax: Axes, *, percent: str = "") -> None:
    """Drop the frame's far sides, and write fractions as percentages on the axes named."""
    from matplotlib.ticker import PercentFormatter

    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.set_axisbelow(True)
    for axis in percent:
        getattr(ax, f"{axis}axis").set_major_formatter(PercentFormatter(1))


def list_down(ax: Axes, names: Sequence[object], length: int = 36) -> None:
    """Name the rows 0, 1, ... from the top."""
    ax.set_yticks(range(len(names)), [name(each, length) for each in names])
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, names: Sequence[object], **placing: Any) -> None:
    """Name the first lines drawn. Left to itself, a legend skips names that begin with `_`."""
    ax.legend(ax.lines[: len(names)], [name(each, 44) for each in names], frameon=False, **placing)
