"""The reports of `fit` and `evaluate`."""

from collections.abc import Sequence

from evorules._data.table import Labels, Table
from evorules._evaluation.results import Evaluation, MethodScores
from evorules._evaluation.summaries import score_grids
from evorules._learning import metrics
from evorules._model.model import Model
from evorules._model.prediction import probabilities, winners
from evorules._report.blocks import BALANCED_ACCURACY, model_blocks, prediction_pictures
from evorules._report.charts import scores as charts
from evorules._report.grid import Grid
from evorules._report.page import Block, Page, Picture, Section


def fit_page(
    source: str, model: Model, table: Table, labels: Labels, trade_off: Sequence[Grid]
) -> Page:
    points = model.points(table)
    predicted, chances = winners(points), probabilities(points, model.log_odds_per_point)
    confusion = metrics.confusion_matrix(labels.codes, predicted, len(labels.classes))
    pictures = prediction_pictures(labels.codes, predicted, chances, labels.classes, "Rows")
    return Page(
        f"A model learned from {source}",
        f"The {model.method} method learned to predict the column “{model.target}” from "
        f"{len(table):,} rows. All scores of this model are on those same rows, so they flatter "
        "it: expect lower ones on new rows.",
        [
            (f"{len(model.features):,} of {len(table.names):,}", "columns used"),
            (f"{metrics.accuracy(confusion):.1%}", "accuracy on its training rows"),
            (f"{metrics.balanced_accuracy(confusion):.1%}", "balanced accuracy on them"),
        ],
        [
            Section("The model", model_blocks(model)),
            Section("On its own training rows", [BALANCED_ACCURACY, *pictures]),
            Section("What a smaller model would cost", trade_off),
        ],
    )


def evaluation_page(source: str, evaluation: Evaluation) -> Page:
    methods = evaluation.methods
    by_split = Picture(
        "Balanced accuracy in each split",
        "Each dot is one split of the rows, and the bar is their mean.",
        charts.scores_by_split(
            {each.method: each.balanced_accuracy for each in methods}, "balanced accuracy"
        ),
    )
    return Page(
        f"How well models of {source} predict unseen rows",
        f"The {evaluation.class_counts.sum():,} rows were split in two ({evaluation.scheme}). Each "
        f"time, a model was learned from one part and scored on the other. {BALANCED_ACCURACY}",
        [
            *(
                (f"{each.balanced_accuracy.mean():.1%}", f"balanced accuracy of {each.method}")
                for each in methods
            ),
            (f"{1 / len(evaluation.classes):.1%}", "by guessing"),
        ],
        [
            Section("Scores", [by_split, *score_grids(evaluation)]),
            *(
                Section(f"The {each.method} method in detail", _details(each, evaluation))
                for each in methods
            ),
        ],
    )


def _details(scores: MethodScores, evaluation: Evaluation) -> list[Block]:
    held, chosen = scores.held_out, scores.times_chosen
    pictures = prediction_pictures(
        held.actual,
        held.predicted,
        held.probabilities,
        evaluation.classes,
        "The held-out rows of all splits together,",
    )
    if chosen:
        caption = (
            "A feature in nearly every model carries a signal that does not hang on a few rows. "
            f"One that is seldom chosen may have a twin. {len(chosen):,} were chosen at least once."
        )
        chart = charts.feature_counts(chosen, len(scores.seconds))
        pictures.append(Picture("How often each feature was chosen", caption, chart))
    return [*pictures]
