"""The blocks that several reports have."""

from collections.abc import Sequence
from dataclasses import replace

from evorules._common.arrays import Ints
from evorules._data.table import Label
from evorules._learning.predictions import Predictions
from evorules._model.expressions import Arithmetic, Expression, children
from evorules._model.model import Model
from evorules._model.spec import is_scorecard
from evorules._report.charts import scores
from evorules._report.charts.chart import MOST_CLASSES
from evorules._report.charts.tree import tree
from evorules._report.page import Block, Listing, Picture

BALANCED_ACCURACY = (
    "Balanced accuracy is the share of each class that is predicted right, averaged over the "
    "classes, so a rare class counts as much as a common one."
)

_DEEPLY_NESTED = 3


def model_blocks(model: Model) -> list[Block]:
    """The text, and a tree only if some term is nested too deeply to take in at a glance."""
    if all(_nesting(term.expression) < _DEEPLY_NESTED for term in model.terms):
        return [Listing(str(model))]
    if is_scorecard(model.terms):
        reading = "White boxes test a row, grey ones join the tests, and blue ones give the answer."
    else:
        reading = "White boxes are inputs, grey ones calculate, and blue ones give the answer."
    return [
        Listing(str(model)),
        Picture("The same model as a tree", f"Read it from right to left. {reading}", tree(model)),
    ]


def _nesting(node: Expression, outer: object = None) -> int:
    """How often the kind of operator changes on the way down. A long sum counts once."""
    below = children(node)
    kind = node.operator in "+-" if isinstance(node, Arithmetic) else type(node)
    if len(below) < 2:
        return max(map(_nesting, below), default=0)
    return (kind != outer) + max(_nesting(each, kind) for each in below)


def confusion_picture(counts: Ints, classes: Sequence[Label], counted: str = "Rows") -> Picture:
    caption = (
        f"{counted} by true class and prediction. Those on the diagonal from the top left are "
        f"right.{_classes_left_out(classes)}"
    )
    return Picture("Confusion matrix", caption, scores.confusion_matrix(counts, classes))


def prediction_pictures(
    predictions: Predictions, where: str = "", n_rows: int | None = None
) -> list[Picture]:
    """`where` ends each title, so that no picture is taken for one of other rows.

    Pass `n_rows` if rows repeat, as in the held-out parts of many splits.
    """
    classes, is_of_one = predictions.classes, predictions.positive is not None
    ideal = (
        "The less the classes overlap, the better the model tells them apart."
        if is_of_one
        else "The further to the right, the better the model knows that class."
    )
    bars = " Bars are 95% Wilson intervals." if is_of_one and n_rows is None else ""
    counted = "Rows" if n_rows is None else "The held-out rows of all splits together,"
    pictures = [
        Picture(
            "ROC curve",
            "Flagging rows at a lower risk finds more of a class and raises more false alarms. "
            "The nearer the top left corner, the better. A dot is where the model decides."
            f"{_classes_left_out(classes)}",
            scores.roc(predictions),
        ),
        Picture(
            "Calibration",
            "Rows are put in up to ten bins by their risk. Above the dotted line the "
            f"risks are too low, and below it too high.{bars}{_classes_left_out(classes)}",
            scores.calibration(predictions, n_rows),
        ),
        Picture(
            "Scores by class",
            f"How sure the model was about the rows of each class. {ideal}"
            f"{_classes_left_out(classes)}",
            scores.score_distributions(predictions),
        ),
        confusion_picture(predictions.confusion, classes, counted),
    ]
    return [replace(picture, title=picture.title + where) for picture in pictures]


def _classes_left_out(classes: Sequence[Label]) -> str:
    if len(classes) <= MOST_CLASSES:
        return ""
    return f" Only the {MOST_CLASSES} commonest of {len(classes)} classes are shown."
