"""`reproduce`: both papers' tables in one run, published beside measured."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from evorules._common.errors import InputError
from evorules._data.dataset import read_dataset
from evorules._data.options import ReadOptions
from evorules._evaluation.data import Data
from evorules._evaluation.papers import designs, incremental_gep, published, tree_reuse
from evorules._evaluation.papers.findings import Claim, Findings
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.study import effects_pictures
from evorules._evaluation.taguchi import Study
from evorules._report.grid import Grid, paragraphs
from evorules._report.page import Block, Page, Picture, Section
from evorules._report.result import Result

_SUFFIXES = (".csv.gz", ".csv")
# Two chunks make the first model, and a third is scored.
_LEAST_CHUNKS = 3
_SEA_STUDY_ROWS = _LEAST_CHUNKS * max(published.SEA_FACTORS[0].levels)


def reproduce(
    folder: Path, runner: TrialRunner, *, quick: bool, l9: bool, seed: int
) -> "Reproduction":
    """Repeat each experiment as often as its paper does or, if `quick`, only a few times."""
    stream_runs, replicates, wide_runs = (2, 2, 3) if quick else (20, 10, 30)
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    streams, skipped_streams = _gather(folder / "streams", published.STREAM_SETTINGS)
    wide, skipped_wide = _gather(folder / "wide", published.WIDE_RESULTS)
    if not streams and not wide:
        raise InputError(
            "found none of the papers' data sets, such as streams/sea.csv.gz or wide/lung.csv.gz"
        )
    skipped = skipped_streams + skipped_wide
    can_study_sea = "sea" in streams and len(streams["sea"].table) >= _SEA_STUDY_ROWS
    if streams and not can_study_sea:
        skipped.append(
            "the 2018 paper's Tables 4 to 7 and Figures 3 and 4: "
            f"they need at least {_SEA_STUDY_ROWS:,} rows of streams/sea"
        )
    for reason in skipped:
        runner.note(f"Skipping {reason}.")

    parts: list[Findings] = []
    study = None
    if streams:
        parts.append(incremental_gep.compare_variants(streams, runner, stream_runs, seed))
    if can_study_sea:
        study = designs.run_l9(
            "sea", published.SEA_FACTORS, streams["sea"], runner, replicates, seed
        )
        parts.append(designs.compare_sea(study))
    if streams and l9:
        parts.append(designs.study_each(streams, runner, replicates, seed))
    if wide:
        parts.append(tree_reuse.compare_methods(wide, runner, wide_runs, seed))
    tables = sorted((table for part in parts for table in part.tables), key=lambda t: t.title)
    claims = [claim for part in parts for claim in part.claims]
    return Reproduction(tables, study, claims, skipped, quick)


def _gather(folder: Path, names: Iterable[str]) -> tuple[dict[str, Data], list[str]]:
    """The data sets that can be used, and why each of the others cannot."""
    usable, missing, skipped = {}, [], []
    for name in names:
        files = (folder / f"{name}{suffix}" for suffix in _SUFFIXES)
        if not (file := next(filter(Path.is_file, files), None)):
            missing.append(f"{folder.name}/{name}")
            continue
        data = Data.of(read_dataset(file, ReadOptions(), note=lambda _: None))
        chunk_size = published.STREAM_SETTINGS[name][0] if folder.name == "streams" else 0
        if len(data.table) < _LEAST_CHUNKS * chunk_size:
            skipped.append(
                f"{folder.name}/{name}: its {len(data.table):,} rows are fewer than "
                f"three of the paper's chunks of {chunk_size:,}"
            )
        else:
            usable[name] = data
    if missing:
        skipped.append(f"{', '.join(missing)}: not found")
    return usable, skipped


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result):
    _tables: Sequence[Grid]
    _sea_study: Study | None
    _claims: Sequence[Claim]
    _skipped: list[str]
    _is_quick: bool

    def _summary(self) -> dict[str, Any]:
        return {
            "tables": list(map(asdict, self._tables)),
            "claims": list(map(asdict, self._claims)),
            "skipped": self._skipped,
        }

    def __str__(self) -> str:
        title = "The papers' claims" + ", judged on too few runs to be trusted" * self._is_quick
        claims = [f"{c.verdict:8}  {c.statement}\n{'':14}({c.evidence})" for c in self._claims]
        lists = {title: claims, "Left out": self._skipped}
        texts = ["\n  ".join([heading, *lines]) for heading, lines in lists.items() if lines]
        return paragraphs([*self._tables, *texts])

    def _page(self, source: str) -> Page:
        lead = (
            "The experiments of Jędrzejowicz and Jędrzejowicz (2018) on streams, and of Pei, Xue, "
            "Shang and Zhang (2019) on gene expression, were run again. Each published figure, "
            "headed “paper”, stands beside the one measured, headed “here”."
        )
        if self._is_quick:
            lead += " This was a quick run, with too few repeats to trust its verdicts."
        if self._skipped:
            lead += " The claims are judged without some data, which is listed below them."
        verdicts = Counter(claim.holds for claim in self._claims)
        names = {True: "claims hold", False: "claims fail", None: "could not be tested"}
        claims = Grid(
            "What the papers say, and what was found",
            ["verdict", "claim", "evidence"],
            [[claim.verdict, claim.statement, claim.evidence] for claim in self._claims],
            [f"Left out: {reason}." for reason in self._skipped],
        )

        def tables(year: str) -> list[Block]:
            return [table for table in self._tables if table.title.startswith(year)]

        return Page(
            "The two papers, rebuilt",
            lead,
            [(str(verdicts[holds]), name) for holds, name in names.items() if holds in verdicts],
            [
                Section("Claims", [claims]),
                Section("2018: incremental gene expression programming", tables("2018")),
                Section("2018: Figures 3 and 4", _figures(self._sea_study)),
                Section("2019: reuse of program trees", tables("2019")),
            ],
        )


def _figures(sea: Study | None) -> list[Picture]:
    if sea is None:
        return []
    means, *_, times = effects_pictures(sea, "accuracy", is_fraction=True)
    paper = effects_pictures(designs.printed_sea_study(), "accuracy", is_fraction=True)[0]
    return [
        replace(means, title="Figure 3, here: main effects on Inc-GEP2's accuracy on sea"),
        replace(
            paper,
            title="Figure 3, from the paper's own runs",
            caption="Computed from its Table 5, since the means that it prints do not fit them.",
        ),
        replace(times, title="Figure 4, here: main effects on time"),
    ]
