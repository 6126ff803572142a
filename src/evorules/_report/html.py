"""A page as one HTML file that fetches nothing and runs nothing."""

import base64
import io
import warnings

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from evorules._model.notation import printable
from evorules._report.charts.chart import Chart
from evorules._report.page import Page

# Text stays text, for the browser's fonts to draw. A fixed salt gives the same file every time.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "evorules"}


def render(page: Page, command: str, version: str) -> str:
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
    return template.render(page=page, command=command, version=version)


def _image(chart: Chart) -> str:
    """The chart as the address of an SVG image. As an image, it cannot touch the page."""
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(chart.size, layout="constrained")
        chart.draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
