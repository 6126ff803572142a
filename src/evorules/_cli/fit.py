"""`evorules fit`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from evorules._cli.batch import AUTO, METHODS_HELP, Learning, check_methods, describe_data
from evorules._cli.console import announce_compiling, print_json, say
from evorules._cli.options import Jobs, Json, Seed
from evorules._cli.outputs import check_outputs
from evorules._cli.reading import DataFile, Reading
from evorules._common.errors import InputError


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
    reading: Reading,
) -> None:
    """Learn a short rule or formula from a whole table."""
    from msgspec.structs import replace

    from evorules._data.reading import read_dataset
    from evorules._experiments import metrics
    from evorules._learners.batch import Training
    from evorules._models.prediction import winners

    if trade_off and method not in (AUTO, "rule"):
        raise InputError(f"--trade-off is for --method rule, not for {method}")
    check_methods([method])
    check_outputs(reading.files(data), [model_file])
    dataset = read_dataset(data, reading.options(), note=say)
    [(method, learner)] = learning.learners(["rule" if trade_off else method], dataset).items()
    announce_compiling()
    start = time.monotonic()
    training = Training(dataset.table, dataset.labels, None, seed, jobs, start + learning.seconds)
    model = replace(learner.fit(training).model, target=dataset.target)
    seconds = time.monotonic() - start
    if model_file:
        model.save(model_file)

    predicted = winners(model.points(dataset.table))
    confusion = metrics.confusion_matrix(dataset.labels.codes, predicted, len(model.classes))
    summary = {
        **describe_data(dataset),
        "method": method,
        "model": str(model),
        "features": model.features,
        "n_nodes": model.n_nodes,
        "n_comparisons": model.n_comparisons,
        "training_accuracy": metrics.accuracy(confusion),
        "training_balanced_accuracy": metrics.balanced_accuracy(confusion),
        "seconds": seconds,
    }
    if as_json:
        print_json(summary)
    else:
        _print(summary)
    if model_file:
        say(f"Saved the model as {model_file}.")


def _print(summary: dict[str, Any]) -> None:
    sizes = {
        "feature": len(summary["features"]),
        "comparison": summary["n_comparisons"],
        "node": summary["n_nodes"],
    }
    size = ", ".join(f"{n:,} {unit}{'s' * (n != 1)}" for unit, n in sizes.items() if n)
    print(f"{summary['model']}\n")
    print(f"Size: {size or 'empty'}.")
    print(
        f"On its own training rows: accuracy {summary['training_accuracy']:.1%}, "
        f"balanced accuracy {summary['training_balanced_accuracy']:.1%}.\n"
        "That flatters it; evorules evaluate estimates how it does on new rows."
    )
