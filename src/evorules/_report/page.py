"""What a report is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from evorules._evaluation.results import Grid
from evorules._report.charts.chart import Chart


@dataclass(frozen=True)
class Picture:
    """`caption` tells how to read the chart."""

    title: str
    caption: str
    chart: Chart


@dataclass(frozen=True)
class Listing:
    """Text whose spacing matters, such as a model or a command. A folded one opens on a click."""

    text: str
    title: str = ""
    is_folded: bool = False


# A string is a paragraph.
Block = str | Grid | Picture | Listing


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`lead` gives the outcome in a few sentences, and `figures` pairs a number with its name."""

    title: str
    lead: str
    figures: Sequence[tuple[str, str]]
    sections: Sequence[Section]
