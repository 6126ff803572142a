"""Our default for wide data: a few weighted terms, evolved to imitate a dense model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.checks import check_choice, check_integer
from evorules._common.errors import InputError
from evorules._common.phrases import shown
from evorules._data.table import Table
from evorules._formulas.calibration import best_slope, fit_logistic, held_out_scores
from evorules._formulas.candidates import Candidates, ScaledColumns, Signature
from evorules._formulas.counts import Counts
from evorules._formulas.interactions import InteractionSearch
from evorules._formulas.one_vs_rest import build_model, positive_classes, short, user_weights
from evorules._formulas.pairs import GenePairs
from evorules._formulas.teacher import Classes
from evorules._learning.batch import Fitted, Training
from evorules._learning.candidates import on_candidates
from evorules._learning.decisions import Deciding
from evorules._learning.weights import ClassWeight, check_class_weight, class_weights, row_weights
from evorules._model.expressions import Expression, PairComparison
from evorules._model.model import Model, with_true_risks
from evorules._model.spec import Term

# More rows would not change a model this small.
_MOST_ROWS, _MOST_ROWS_OF_A_CLASS = 8192, 256

# What a row tells of a log odds, at most: the variance of a fair coin.
_ROW_PRECISION = 0.25

# A scorecard's point is worth this, or less if its best line would get too few to round well.
_LOG_ODDS_PER_POINT, _FEWEST_POINTS = 0.05, 10


@dataclass(frozen=True, kw_only=True)
class Formulas(Deciding):
    """A weighted sum of terms that read `keep_features` and at most `max_features_used` others.

    With `within_sample`, those others are only compared with each other, in pairs.
    """

    max_features_used: int = 20
    class_weight: ClassWeight = "balanced"
    keep_features: Sequence[str] | None = None
    within_sample: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        kept = self.keep_features
        if kept is not None and (
            not isinstance(kept, list | tuple) or not all(isinstance(name, str) for name in kept)
        ):
            raise InputError(f"keep_features must be a list of columns' names, not {kept!r}")
        check_integer("max_features_used", self.max_features_used, 0 if kept else 1)
        check_class_weight(self.class_weight)
        check_choice("within_sample", self.within_sample, (False, True))
        if self.within_sample and self.max_features_used == 1:
            raise InputError("within_sample compares two columns, so max_features_used cannot be 1")

    @on_candidates
    def fit(self, training: Training) -> Fitted:
        random, labels = np.random.default_rng(training.seed), training.labels
        self.positive_code(labels)
        weights = class_weights(training.labels, self.class_weight, training.weights)
        training = _sample(training, row_weights(training, self.class_weight) > 0, random)
        model = with_true_risks(self._fit(training, weights, random), weights)
        return Fitted(self.decided(model, labels))

    def _fit(self, training: Training, weights: Floats, random: np.random.Generator) -> Model:
        """The model for classes with these `weights`, which only its start depends on."""
        table, labels = training.table, training.labels
        totals = weights * np.bincount(labels.codes, training.weights, len(labels.classes))
        start = np.log(np.maximum(totals / totals.max(), 1e-9))
        is_kept, positives = self._kept_columns(table), positive_classes(labels)
        is_usable = (is_kept | bool(self.max_features_used)) & ~np.isnan(table.values).all(axis=0)
        if not positives or not is_usable.any():
            return _rounded_model(training, start, [], np.empty((0, len(start))))
        classes = Classes.of(labels, user_weights(training))
        propose = self._pairs if self.within_sample and self.max_features_used else self._columns
        candidates, scores = propose(training, is_kept, classes, random)
        signature = candidates.signature(classes, random, training.deadline)
        points = np.zeros((1 + len(signature.terms), len(start)))
        slope = best_slope(scores, classes)
        points[:, positives] = _points(signature, slope, classes, int(is_usable.sum()))
        expressions = list(map(candidates.expression, signature.terms))
        return _rounded_model(training, start + points[0], expressions, points[1:])

    def _kept_columns(self, table: Table) -> Bools:
        is_kept = np.zeros(len(table.names), np.bool_)
        for name in self.keep_features or ():
            if name not in table.names:
                raise InputError(f"there is no column {shown(name)} to keep among the features")
            is_kept[table.names.index(name)] = True
        return is_kept

    def _columns(
        self, training: Training, is_kept: Bools, classes: Classes, random: np.random.Generator
    ) -> tuple[Candidates, Floats]:
        """Scaled columns and their interactions to choose from, and their held-out scores."""
        columns = ScaledColumns.of(training, is_kept, self.max_features_used)
        scores = _held_out(columns, classes, random)
        search = InteractionSearch(
            columns.terminals, columns.values, columns.is_kept, columns.most_columns, training
        )
        if interactions := search.run(classes, best_slope(scores, classes) * scores):
            columns = columns.with_interactions(interactions)
            scores = _held_out(columns, classes, random)
        return columns, scores

    def _pairs(
        self, training: Training, is_kept: Bools, classes: Classes, random: np.random.Generator
    ) -> tuple[Candidates, Floats]:
        """Pairs of genes to choose from, and their held-out scores."""
        table, kept = training.table, ScaledColumns.of(training, is_kept, most_columns=0)
        is_gene = ~table.is_categorical & ~is_kept & ~np.isin(table.names, list(table.times))
        if counts := Counts.find(table, training.labels.codes, is_kept, self.max_features_used):
            is_gene &= counts.is_count
        pairs = GenePairs.of(table, is_gene, kept, self.max_features_used)
        return pairs, _held_out(pairs, classes, random)


def _held_out(candidates: Candidates, classes: Classes, random: np.random.Generator) -> Floats:
    return held_out_scores(lambda part: candidates.signature(part).scores(), classes, random)


def _points(signature: Signature, slope: float, classes: Classes, n_choices: int) -> Floats:
    """The start and each term's points, as (1 + terms, positives), for equally common classes.

    Logistic regression adjusts the imitation, which is worth a row for each column that it was
    chosen from. So a wide table keeps the teacher's weights, and a tall one gets the labels' own.
    """
    values = np.vstack([np.ones(len(classes.codes)), signature.values - signature.means[:, None]])
    prior = np.vstack([np.zeros(len(classes.positives)), slope * signature.weights])
    points, _ = fit_logistic(values, classes, prior, _ROW_PRECISION * n_choices / classes.n_rows)
    points[0] -= signature.means @ points[1:]
    points[1:] *= signature.units[:, None]
    return points


def _rounded_model(
    training: Training, start: Floats, expressions: Sequence[Expression], points: Floats
) -> Model:
    """From log odds, with `points` as (terms, classes). Pairs alone make a card of whole points."""
    if expressions and all(isinstance(each, PairComparison) for each in expressions):
        unit = min(short(np.abs(points).max() / _FEWEST_POINTS, 1), _LOG_ODDS_PER_POINT)
        terms = list(map(Term, expressions, map(tuple, (points / unit).round().tolist())))
        return build_model("formula", training, terms, (start / unit).round(), unit)
    terms = list(map(Term, expressions, map(_short_points, points)))
    return build_model("formula", training, terms, start.round(2))


def _short_points(points: Floats) -> tuple[float, ...]:
    """Rounded alike, so that the largest keeps two digits."""
    decimals = 1 - math.floor(math.log10(np.abs(points).max() or 1))
    return tuple(round(each, decimals) + 0.0 for each in points.tolist())


def _sample(training: Training, has_weight: Bools, random: np.random.Generator) -> Training:
    """The rows that have weight, with large classes thinned, and weights that make up for it."""
    codes, weights, kept = training.labels.codes, user_weights(training).copy(), []
    by_class = [np.flatnonzero(codes == code) for code in np.unique(codes[has_weight])]
    most = max(_MOST_ROWS // len(by_class), _MOST_ROWS_OF_A_CLASS)
    for rows in by_class:
        chosen: Ints = random.choice(rows, most, replace=False) if len(rows) > most else rows
        weights[chosen] *= weights[rows].sum() / weights[chosen].sum()
        kept.append(chosen)
    rows = np.sort(np.concatenate(kept))
    return training if len(rows) == len(codes) else replace(training, weights=weights).take(rows)
