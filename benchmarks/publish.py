"""Putting measured tables into the docs.

A page asks for the table that a benchmark prints under a title with the line `<!-- TITLE -->`.
The README's table is made of cells from those in `docs/benchmarks.md`.
"""

import re
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).parents[1]

_TABLE = r"((?:\|.*\n)*)"
_PRINTED = re.compile(rf"^### (.+)\n\n{_TABLE}", re.MULTILINE)
_MARKED = re.compile(rf"^<!-- (.+) -->\n\n{_TABLE}", re.MULTILINE)

# `{TITLE/ROW/COLUMN}` stands for a cell, where a row is named by its first.
_HEADLINE = """\
| [Measured](docs/benchmarks.md) on | evorules | Peers |
| --- | --- | --- |
| 8 streams with late labels, accuracy | {Late labels, accuracy/mean/evorules}% \
with {Late labels, accuracy/mean/comparisons} comparisons \
| LightGBM, refitted every 500 rows, {Late labels, accuracy/mean/LightGBM}%; \
MOA's forest {Late labels, accuracy/mean/MOA's forest}%; \
the last label {Late labels, accuracy/mean/no change}% |
| A ninth, with ten classes | {Late labels, accuracy/rialto/evorules}% \
| LightGBM {Late labels, accuracy/rialto/LightGBM}% |
| Simulated fraud, average precision | {Payments/evorules/average precision}% \
| LightGBM, refitted nightly, {Payments/LightGBM/average precision}% |
| 12 tables, AUC | {Two classes/mean/evorules, 15}% with 15 comparisons, \
{Two classes/mean/evorules, 40}% with 40 \
| EBM {Two classes/mean/EBM}%; LightGBM {Two classes/mean/LightGBM}%; \
FasterRisk {Two classes/mean/FasterRisk}% with 15 terms |
| 7 hard gene sets, balanced accuracy | {Hard gene sets/mean/formula}% with up to 20 genes \
| Ridge {Hard gene sets/mean/ridge}% with all; lasso {Hard gene sets/mean/lasso}% |
| Learning 15,000 rows of electricity with labels at once, one core \
| {Speed with labels at once/electricity/evorules} rows a second \
at {Speed with labels at once/electricity/accuracy}% \
| river's forest {Speed with labels at once/electricity/peer's speed} \
at {Speed with labels at once/electricity/peer's accuracy}%; \
the last label {Speed with labels at once/electricity/no change}% |
| 30,000 rows with late labels | {Speed with late labels/electricity/evorules} rows a second \
at {Speed with late labels/electricity/accuracy}% \
| LightGBM {Speed with late labels/electricity/peer's speed} \
at {Speed with late labels/electricity/peer's accuracy}% |
"""


def publish(printed: str, root: Path = ROOT) -> None:
    """Replace each marked table of which `printed` has a new version."""
    for page in root.glob("docs/*.md"):
        _replace_tables(page, dict(_PRINTED.findall(printed)))
    _replace_tables(root / "README.md", {"Headline": headline(root)})


def marked_tables(page: Path) -> dict[str, str]:
    return dict(_MARKED.findall(page.read_text(encoding="utf-8")))


def headline(root: Path = ROOT) -> str:
    tables = marked_tables(root / "docs" / "benchmarks.md")

    def cell(match: re.Match) -> str:
        title, name, column = match[1].split("/")
        header, _, *rows = (line[2:-2].split(" | ") for line in tables[title].splitlines())
        return next(row for row in rows if row[0] == name)[header.index(column)].strip("*")

    return re.sub("{(.+?)}", cell, _HEADLINE)


def _replace_tables(page: Path, tables: Mapping[str, str]) -> None:
    def newest(match: re.Match) -> str:
        return f"<!-- {match[1]} -->\n\n{tables.get(match[1], match[2])}"

    page.write_text(_MARKED.sub(newest, page.read_text(encoding="utf-8")), encoding="utf-8")
