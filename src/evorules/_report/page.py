"""What a report is made of, and how it becomes one HTML file that fetches and runs nothing."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from evorules._common.errors import import_extra
from evorules._common.files import PathLike, write_atomically
from evorules._common.version import __version__
from evorules._model.notation import printable
from evorules._report.charts.chart import Chart
from evorules._report.grid import Grid

# Text stays text, for the browser's fonts to draw. A fixed salt gives the same file every time.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "evorules"}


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

    def write(self, path: PathLike, command: str = "") -> None:
        """`command` is what made the page, for its footer."""
        require_report_extra()
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("evorules._report", ""),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {
            "image": _image,
            "printable": printable,
            "kind": lambda block: type(block).__name__,
        }
        template = environment.get_template("page.html")
        html = template.render(page=self, command=command, version=__version__)
        with write_atomically(path) as stream:
            stream.write(html)


def require_report_extra() -> None:
    for module in ("matplotlib", "jinja2"):
        import_extra(module, extra="report")


def _image(chart: Chart) -> str:
    """The chart as the address of an SVG image. As an image, it cannot touch the page."""
    import matplotlib.style
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(chart.size, layout="constrained")
        chart.draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
