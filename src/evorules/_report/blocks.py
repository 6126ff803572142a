"""The blocks that several reports have."""

from collections.abc import Sequence

from evorules._common.arrays import Ints
from evorules._data.table import Label
from evorules._learning.predictions import Predictions
from evorules._model.expressions import Rule
from evorules._model.model import Model
from evorules._report.charts import scores
from evorules._report.charts.tree import tree
from evorules._report.page import Block, Listing, Picture

BALANCED_ACCURACY = (
    "Balanced accuracy is the share of each class that is predicted right, averaged over the "
    "classes, so a rare class counts as much as a common one."
)


def model_blocks(model: Model) -> list[Block]:
    if all(isinstance(term.expression, Rule) for term in model.terms):
        reading = "White boxes test a row, grey ones join the tests, and blue ones give the answer."
    else:
        reading = "White boxes are inputs, grey ones calculate, and blue ones give the answer."
    return [
        Listing(str(model)),
        Picture("The same model as a tree", f"Read it from right to left. {reading}", tree(model)),
    ]


def confusion_picture(counts: Ints, classes: Sequence[Label], counted: str = "Rows") -> Picture:
    caption = (
        f"{counted} by true class and prediction. Those on the diagonal from the top left are "
        f"right.{_classes_left_out(classes)}"
    )
    return Picture("Confusion matrix", caption, scores.confusion_matrix(counts, classes))


def prediction_pictures(predictions: Predictions, counted: str = "Rows") -> list[Picture]:
    classes = predictions.classes
    ideal = (
        "The less the two overlap, the better the model tells them apart."
        if len(classes) == 2
        else "The further to the right, the better the model knows that class."
    )
    return [
        Picture(
            "Scores by class",
            f"How sure the model was about the rows of each class. {ideal}"
            f"{_classes_left_out(classes)}",
            scores.score_distributions(predictions),
        ),
        Picture(
            "ROC curve",
            "Flagging rows at a lower probability finds more of a class and raises more false "
            f"alarms. The nearer the top left corner, the better.{_classes_left_out(classes)}",
            scores.roc(predictions),
        ),
        confusion_picture(predictions.confusion, classes, counted),
    ]


def _classes_left_out(classes: Sequence[Label]) -> str:
    if len(classes) <= scores.MOST_CLASSES:
        return ""
    return f" Only the {scores.MOST_CLASSES} commonest of {len(classes)} classes are shown."
