"""`evorules evaluate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evorules._cli.batch import (
    AUTO,
    METHODS_HELP,
    Group,
    Learning,
    check_methods,
    describe_data,
    suggest_group,
)
from evorules._cli.console import print_grids, print_json, say
from evorules._cli.options import Json, Report, Seed
from evorules._cli.reading import DataFile, Reading
from evorules._cli.report import check_report, source_name, write_report
from evorules._cli.trials import Workers
from evorules._common.csv_output import as_text, write_rows
from evorules._common.errors import InputError
from evorules._common.files import write_atomically
from evorules._common.outputs import check_outputs

if TYPE_CHECKING:
    from evorules._data.reading import Dataset
    from evorules._evaluation.results import Evaluation, MethodScores

_SPLITS = 30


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
    from evorules._data.reading import read_dataset
    from evorules._evaluation import evaluation
    from evorules._evaluation.splits import Scheme
    from evorules._evaluation.summaries import evaluation_grids
    from evorules._evaluation.trials import Data

    if folds and test_share is not None:
        raise InputError("--folds and --test-share are two ways to split; give only one")
    check_methods(method or [])
    check_outputs(reading.files(data), [predictions, report])
    check_report(report)
    dataset = read_dataset(data, reading.options(), group=group, note=say)
    learners = learning.learners(method or [AUTO], dataset)
    if group is None:
        suggest_group(dataset)
    splits_a_run = folds or 1
    with workers.runner() as runner:
        result = evaluation.evaluate(
            Data(dataset.table, dataset.labels, dataset.groups),
            learners,
            runner,
            scheme=Scheme(folds=folds) if test_share is None else Scheme(test_share),
            n_splits=splits_a_run * (runs or math.ceil(_SPLITS / splits_a_run)),
            seed=seed,
            permutations=permutations,
            max_time=learning.seconds,
        )
        try:
            if predictions:
                _write_predictions(predictions, result, dataset)
            if report:
                from evorules._evaluation.table_pages import evaluation_page

                write_report(report, evaluation_page(source_name(data), result))
        finally:  # a full disk must not cost the result
            if as_json:
                methods = [_method_json(scores, result) for scores in result.methods]
                print_json({**describe_data(dataset), "scheme": result.scheme, "methods": methods})
            else:
                print_grids(evaluation_grids(result))


def _method_json(scores: "MethodScores", result: "Evaluation") -> dict[str, Any]:
    from evorules._evaluation.significance import permutation_p, wilcoxon_mark
    from evorules._report.grid import deviation

    balanced, first = scores.balanced_accuracy, result.methods[0]
    recalls = scores.recalls.mean(axis=0).tolist()
    means = ("accuracy", "auc", "n_features", "n_nodes", "n_comparisons", "seconds")
    summary = {
        "method": scores.method,
        "balanced_accuracy": {
            "mean": float(balanced.mean()),
            "std": deviation(balanced),
            "best": float(balanced.max()),
            "splits": balanced.tolist(),
        },
        "recall": dict(zip(map(str, result.classes), recalls, strict=True)),
        **{name: float(getattr(scores, name).mean()) for name in means},
        "times_chosen": scores.times_chosen,
    }
    if scores is not first:
        mark, p = wilcoxon_mark(first.balanced_accuracy, balanced)
        summary["wilcoxon"] = {"of": first.method, "mark": mark, "p": p}
    if len(scores.shuffled):
        p = permutation_p(balanced.mean(), scores.shuffled)
        summary["permutations"] = {"p": p, "balanced_accuracy": scores.shuffled.tolist()}
    return summary


def _write_predictions(path: Path, result: "Evaluation", dataset: "Dataset") -> None:
    """A line each time a row was held out. Splits and the file's rows are counted from 1."""
    labels = [as_text(label) for label in result.classes]
    with write_atomically(path) as stream:
        names = [f"probability_{label}" for label in result.classes]
        write_rows(stream, [["method", "split", "row", "label", "prediction", *names]])
        for scores in result.methods:
            held = scores.held_out
            columns = held.splits + 1, dataset.rows[held.rows] + 1, held.actual, held.predicted
            lines = zip(*columns, held.probabilities.tolist(), strict=True)
            write_rows(
                stream,
                (
                    [scores.method, split, row, labels[actual], labels[predicted], *chances]
                    for split, row, actual, predicted, chances in lines
                ),
            )
