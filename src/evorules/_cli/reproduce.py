"""`evorules reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evorules._cli.console import print_grids, print_json, say
from evorules._cli.options import Json, Report, Seed
from evorules._cli.report import check_report, write_report
from evorules._cli.trials import Workers
from evorules._common.errors import InputError
from evorules._common.outputs import check_outputs

if TYPE_CHECKING:
    from evorules._evaluation.results import Reproduction
    from evorules._evaluation.trials import Data

_SUFFIXES = (".csv.gz", ".csv")


def reproduce(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="Holds streams/sea.csv.gz, wide/lung.csv.gz and so on."),
    ],
    *,
    quick: Annotated[
        bool, typer.Option("--quick", help="Make only a few runs of each experiment.")
    ] = False,
    l9: Annotated[
        bool, typer.Option("--l9", help="Add the 2018 paper's L9 study of every stream.")
    ] = False,
    seed: Seed = 0,
    workers: Workers,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Rebuild both papers' tables, published beside measured, and judge their claims."""
    from evorules._evaluation.papers import reproduction

    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    check_outputs(folder.glob("*/*.csv*"), [report])
    check_report(report)
    with workers.runner() as runner:
        result = reproduction.reproduce(
            lambda name: _load(folder / name),
            runner,
            reproduction.QUICK if quick else reproduction.Effort(),
            seed=seed,
            study_every_stream=l9,
            note=say,
        )
        try:
            if report:
                from evorules._evaluation.study_pages import reproduction_page

                write_report(report, reproduction_page(result, quick))
        finally:  # a full disk must not cost the result
            if as_json:
                print_json(
                    {"tables": result.tables, "claims": result.claims, "skipped": result.skipped}
                )
            else:
                _print(result, quick)


def _load(stem: Path) -> "Data | None":
    from evorules._data.options import ReadOptions
    from evorules._data.reading import read_dataset
    from evorules._evaluation.trials import Data

    for path in filter(Path.is_file, map(stem.with_suffix, _SUFFIXES)):
        dataset = read_dataset(path, ReadOptions(), note=lambda _: None)
        return Data(dataset.table, dataset.labels)
    return None


def _print(result: "Reproduction", quick: bool) -> None:
    print_grids(result.tables)
    print("\nThe papers' claims" + (", judged on too few runs to be trusted" if quick else ""))
    for claim in result.claims:
        print(f"  {claim.verdict:8}  {claim.statement}\n{'':14}({claim.evidence})")
    if result.skipped:
        print("\nLeft out", *result.skipped, sep="\n  ")
