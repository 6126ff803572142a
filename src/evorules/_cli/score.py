"""`evorules score`."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evorules._cli.console import print_grids, print_json, say
from evorules._cli.options import Json, ModelFile
from evorules._cli.reading import DataFile, Reading
from evorules._cli.saved_model import blocks_for
from evorules._common.errors import InputError
from evorules._common.outputs import check_outputs

if TYPE_CHECKING:
    from evorules._common.arrays import Floats, Ints
    from evorules._data.table import Label, Labels, Table
    from evorules._model.model import Model
    from evorules._report.grid import Grid

_TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "majority_accuracy": "always the commonest class",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auc": "AUC",
    "kappa": "kappa",
}


def score(
    model_file: ModelFile,
    data: DataFile,
    *,
    positive: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS",
            help="Add this class's precision, recall and F1; take the AUC of it alone.",
        ),
    ] = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Check a saved model against labelled data."""
    from evorules._model.model import load

    check_outputs([model_file, *reading.files(data)])
    model = load(model_file)
    wanted = None if positive is None else _find_class(positive, model.classes)
    n_rows, labels, probabilities = _predict(model, blocks_for(model, data, reading, labelled=True))
    _check_labels(model, labels, str(data))
    summary = {"rows": n_rows, **_summary(labels, probabilities, wanted)}
    predicted = set(probabilities.argmax(axis=1).tolist())
    if model.terms and len(predicted) == 1 and labels.counts().max() < len(labels):
        say(
            "The model gives all these rows the same class. "
            "Check that they were measured and scaled as its training rows were."
        )
    if as_json:
        print_json(summary)
    else:
        print_grids([_scores_grid(summary), _classes_grid(summary, model.classes)])


def _find_class(name: str, classes: Sequence["Label"]) -> int:
    from evorules._data.cells import loosely, parse_number

    for is_it in (
        lambda label: str(label) == name,
        lambda label: loosely(str(label)) == loosely(name),
        lambda label: label == parse_number(name),
    ):
        if found := [index for index, label in enumerate(classes) if is_it(label)]:
            return found[0]
    raise InputError(f"--positive {name!r} is none of the model's classes, {list(classes)}")


def _predict(
    model: "Model", blocks: Iterable[tuple["Table", "Labels"]]
) -> tuple[int, "Labels", "Floats"]:
    """The number of rows, then the labels and probabilities of those that have a label."""
    import numpy as np

    from evorules._data.table import NO_LABEL, Labels

    n_rows, classes, codes, probabilities = 0, model.classes, [], []
    for table, labels in blocks:
        n_rows, classes = n_rows + len(table), labels.classes
        has_label = labels.codes != NO_LABEL
        codes.append(labels.codes[has_label])
        probabilities.append(model.predict_proba(table)[has_label])
    return n_rows, Labels(np.concatenate(codes), classes), np.concatenate(probabilities)


def _check_labels(model: "Model", labels: "Labels", file: str) -> None:
    if not len(labels):
        raise InputError(f"{file}: no row has a label")
    if unknown := list(labels.classes[len(model.classes) :]):
        named = f"{unknown[0]!r}" + (f" and {len(unknown) - 1} more" if len(unknown) > 1 else "")
        if not labels.counts()[: len(model.classes)].any():
            raise InputError(
                f"{file}: its labels, {named}, are none of the model's classes, "
                f"{list(model.classes)}; name the column of labels with --target"
            )
        say(f"The model does not know the label {named}. Those rows count as wrong.")


def _summary(labels: "Labels", probabilities: "Floats", positive: int | None) -> dict[str, Any]:
    import numpy as np

    from evorules._learning import metrics

    n_classes, counts = len(labels.classes), labels.counts()
    confusion = metrics.confusion_matrix(labels.codes, probabilities.argmax(axis=1), n_classes)
    probabilities = np.pad(probabilities, [(0, 0), (0, n_classes - probabilities.shape[1])])
    names = list(map(str, labels.classes))
    summary = {
        "scored": len(labels),
        "classes": dict(zip(names, counts.tolist(), strict=True)),
        "accuracy": metrics.accuracy(confusion),
        "balanced_accuracy": metrics.balanced_accuracy(confusion),
        "majority_accuracy": int(counts.max()) / len(labels),
        "kappa": metrics.kappa(confusion),
        "auc": metrics.auc(labels.codes, probabilities),
        "recalls": dict(zip(names, metrics.recalls(confusion).tolist(), strict=True)),
        "confusion": confusion.tolist(),
    }
    if positive is None:
        return summary
    false_rates, true_rates = metrics.roc_curve(
        labels.codes == positive, probabilities[:, positive]
    )
    auc = float(np.trapezoid(true_rates, false_rates))
    return summary | {"positive": names[positive], "auc": auc} | _retrieval(confusion, positive)


def _retrieval(confusion: "Ints", positive: int) -> dict[str, float]:
    hits = int(confusion[positive, positive])
    actual, predicted = int(confusion[positive].sum()), int(confusion[:, positive].sum())
    bases = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    return {name: hits / base if base else math.nan for name, base in bases.items()}


def _percent(share: float) -> str:
    return "" if math.isnan(share) else f"{share:.1%}"


def _scores_grid(summary: dict[str, Any]) -> "Grid":
    from evorules._report.grid import Grid

    rows = [
        [title, f"{summary[key]:.3f}" if key in ("auc", "kappa") else _percent(summary[key])]
        for key, title in _TITLES.items()
        if not math.isnan(summary.get(key, math.nan))
    ]
    notes = [f"The positive class is {summary['positive']!r}."] if "positive" in summary else []
    title = f"Scored {summary['scored']:,} of {summary['rows']:,} rows"
    return Grid(title, ["measure", "score"], rows, notes)


def _classes_grid(summary: dict[str, Any], known: Sequence["Label"]) -> "Grid":
    from evorules._report.grid import Grid

    rows = [
        [
            name,
            f"{count:,}",
            _percent(summary["recalls"][name]),
            *(f"{n:,}" for n in predicted[: len(known)]),
        ]
        for (name, count), predicted in zip(
            summary["classes"].items(), summary["confusion"], strict=True
        )
    ]
    header = ["class", "rows", "recall", *(f"as {label}" for label in known)]
    return Grid("How each class was predicted", header, rows)
