"""`evorules fit`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evorules._cli.batch import AUTO, METHODS_HELP, Learning, check_methods, describe_data
from evorules._cli.console import announce_compiling, print_grids, print_json, progress, say
from evorules._cli.options import Jobs, Json, Report, Seed
from evorules._cli.reading import DataFile, Reading
from evorules._cli.report import check_report, source_name, write_report
from evorules._common.errors import InputError
from evorules._common.outputs import check_outputs

if TYPE_CHECKING:
    from evorules._data.reading import Dataset
    from evorules._evaluation.trade_off import SizeAndScore
    from evorules._model.model import Model
    from evorules._report.grid import Grid


def fit(
    data: DataFile,
    *,
    model_file: Annotated[
        Path | None, typer.Option("--model", metavar="FILE", help="Save the model here, as JSON.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=METHODS_HELP)] = AUTO,
    learning: Learning,
    trade_off: Annotated[
        bool,
        typer.Option("--trade-off", help="Show how a rule model's accuracy grows with its size."),
    ] = False,
    seed: Seed = 0,
    jobs: Jobs = 1,
    as_json: Json = False,
    report: Report = None,
    reading: Reading,
) -> None:
    """Learn a short rule or formula from a whole table."""
    from msgspec.structs import replace

    from evorules._data.reading import read_dataset
    from evorules._evaluation.trade_off import sizes_and_scores
    from evorules._learning.batch import Training
    from evorules._model.model import with_times
    from evorules._rules.rule import Rules

    if trade_off and method not in (AUTO, "rule"):
        raise InputError(f"--trade-off is for --method rule, not for {method}")
    check_methods([method])
    check_outputs(reading.files(data), [model_file, report])
    check_report(report)
    dataset = read_dataset(data, reading.options(), note=say)
    if trade_off and method == AUTO:
        say("Method: rule, which --trade-off is for.")
    [learner] = learning.learners(["rule" if trade_off else method], dataset).values()
    announce_compiling()

    def training() -> Training:
        deadline = time.monotonic() + learning.seconds
        return Training(dataset.table, dataset.labels, seed=seed, jobs=jobs, deadline=deadline)

    with progress("Evolving"):
        model = with_times(learner.fit(training()).model, dataset.table.times)
        model = replace(model, target=dataset.target)
        sizes = []
        if trade_off and isinstance(learner, Rules):
            sizes = sizes_and_scores(learner, training())
    grids = [_trade_off_grid(sizes)] if sizes else []
    summary = _summary(model, dataset)
    try:
        if model_file:
            model.save(model_file)
        if report:
            from evorules._evaluation.table_pages import fit_page

            page = fit_page(source_name(data), model, dataset.table, dataset.labels, grids)
            write_report(report, page)
    finally:  # a full disk must not cost the result
        if as_json:
            trade = {"trade_off": [size._asdict() for size in sizes]} if sizes else {}
            print_json(summary | trade)
        else:
            _print(summary, grids)
    if model_file:
        say(f"Saved the model as {model_file}.")


def _summary(model: "Model", dataset: "Dataset") -> dict[str, Any]:
    from evorules._learning import metrics
    from evorules._model.prediction import winners

    predicted = winners(model.points(dataset.table))
    confusion = metrics.confusion_matrix(dataset.labels.codes, predicted, len(model.classes))
    return {
        **describe_data(dataset),
        "method": model.method,
        "model": str(model),
        "features": model.features,
        "n_nodes": model.n_nodes,
        "n_comparisons": model.n_comparisons,
        "training_accuracy": metrics.accuracy(confusion),
        "training_balanced_accuracy": metrics.balanced_accuracy(confusion),
    }


def _print(summary: dict[str, Any], grids: list["Grid"]) -> None:
    from evorules._common.phrases import counted

    unit = "comparison" if summary["method"] == "rule" else "node"
    size = f"{counted(len(summary['features']), 'feature')}, {counted(summary[f'n_{unit}s'], unit)}"
    print(
        f"{summary['model']}\n\nSize: {size}.\n"
        f"On its own training rows: accuracy {summary['training_accuracy']:.1%}, "
        f"balanced accuracy {summary['training_balanced_accuracy']:.1%}.\n"
        "New rows are harder; evorules evaluate estimates how it does on those."
    )
    if grids:
        print()
        print_grids(grids)


def _trade_off_grid(sizes: list["SizeAndScore"]) -> "Grid":
    from evorules._report.grid import Grid, percent

    return Grid(
        "Size against accuracy on a held-out quarter of the rows",
        ["limit", "comparisons", "accuracy %", "balanced accuracy %"],
        [[str(limit), str(used), *map(percent, scores)] for limit, used, *scores in sizes],
        ["For a smaller model, fit again with --max-comparisons LIMIT."],
    )
