"""`evorules evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evorules._cli.batch import AUTO, METHODS_HELP, Group, Learning, check_methods, read_data
from evorules._cli.options import Json, Report, Seed, Workers
from evorules._cli.reading import DataFile, Reading
from evorules._cli.report import check_report, deliver
from evorules._common.csv_output import as_text, write_rows
from evorules._common.files import write_atomically
from evorules._common.outputs import check_outputs


def evaluate(
    data: DataFile,
    *,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"{METHODS_HELP} Repeat it to compare methods."),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10_000,
            metavar="N",
            help="How often to split anew. Default: enough for 30 fits.",
        ),
    ] = None,
    test_share: Annotated[
        float | None,
        typer.Option(metavar="FRACTION", help="The share of rows to hold out. Default: 0.3."),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="Use K-fold cross-validation instead.")
    ] = None,
    group: Group = None,
    permutations: Annotated[
        int,
        typer.Option(
            min=0,
            max=10_000,
            metavar="N",
            help="Repeat it all N times on shuffled labels, for a p-value.",
        ),
    ] = 0,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the held-out predictions as CSV.")
    ] = None,
    learning: Learning,
    seed: Seed = 0,
    workers: Workers,
    as_json: Json = False,
    report: Report = None,
    reading: Reading,
) -> None:
    """Estimate how well a method predicts unseen rows, and which features it keeps choosing."""
    from evorules._evaluation import evaluation
    from evorules._evaluation.data import refuse_hidden_groups

    check_methods(method or [])
    check_outputs(reading.files(data), [predictions, report])
    check_report(report)
    rows = read_data(data, reading, group, learning.keep_feature)
    methods = learning.methods(method or [AUTO], rows)
    refuse_hidden_groups(rows, reading.categorical or ())
    with workers.runner() as runner:
        result = evaluation.evaluate(
            rows,
            methods,
            runner,
            runs=runs,
            test_share=test_share,
            folds=folds,
            permutations=permutations,
            seed=seed,
        )

        def save() -> None:
            if predictions:
                _write_predictions(predictions, result.predictions)

        deliver(result, data, as_json, report, save)


def _write_predictions(path: Path, columns: dict[str, Any]) -> None:
    """In a file, splits and rows are counted from 1."""
    texts = {name: map(as_text, columns[name].tolist()) for name in ("label", "prediction")}
    cells = columns | texts | {name: columns[name] + 1 for name in ("split", "row")}
    with write_atomically(path) as stream:
        write_rows(stream, [cells])
        write_rows(stream, zip(*cells.values(), strict=True))
