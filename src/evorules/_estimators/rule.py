"""The default for ordinary tables."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from evorules._data.table import Label
from evorules._estimators.batch import BatchClassifier, labelled_data
from evorules._estimators.parameters import parameters, settings_from
from evorules._evaluation.fitting import alternatives_to, sizes_and_scores
from evorules._learning.weights import ClassWeight
from evorules._model.model import Model
from evorules._rules.rule import Rules
from evorules._rules.tables.constraints import Monotonic
from evorules._rules.tables.special_codes import Special


@parameters
class RuleClassifier(BatchClassifier):
    """A scorecard of a few evolved rules, ramps and sets of categories, for ordinary tables.

    Parameters
    ----------
    max_comparisons : int, default=None
        A hard limit on the comparisons in the printed model. A ramp counts as one, and so does a
        set of up to eight categories. None is 15 for two classes and 40 for more.
    class_weight : "balanced" or dict, default=None
        With "balanced", each class counts as much as any other, however rare it is. This moves
        the decision, and not the probabilities.
    monotonic_cst : dict or array-like, default=None
        For columns by name, or for each in order: 1 if the probability of `classes_[1]` may never
        fall as the column rises, -1 if it may never rise, and 0 for no constraint.
    special : dict or False, default=None
        Each column's numbers that are codes, as in `{"income": [-7, -8]}`. They stand outside the
        column's order, and get lines of their own. Obvious codes are recognised in the columns
        that no parameter names, unless this is False.
    keep_rules : list of str, default=None
        Rules that the card must have, written as it prints them. The fit sets their points.
    positive : label, default=None
        Which of two classes the printed score and `threshold` are of. None is the rarer.
    threshold : float, default=None
        The risk of the positive class beyond which `predict` says it.
    max_time : float, default=None
        Seconds after which `fit` returns the best model so far.
    random_state : int, RandomState or Generator, default=None
        A whole number fixes the result, unless `max_time` cuts the search short.
    n_jobs : int, default=None
        Threads: None for one, -1 for one a core. They do not change the result.

    Attributes
    ----------
    model_ : Model
        Prints, explains, saves and exports what was learned.
    classes_, feature_importances_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evorules import RuleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = RuleClassifier(max_comparisons=3, random_state=0).fit(X, y)
    >>> classifier.model_.n_comparisons <= 3
    True
    >>> classifier.predict(X[[0, 75, 140]])
    array([0, 1, 2])
    """

    _settings_class = Rules

    max_comparisons: int | None = Rules.max_comparisons
    class_weight: ClassWeight = Rules.class_weight
    monotonic_cst: Monotonic = Rules.monotonic_cst
    special: Special = Rules.special
    keep_rules: Sequence[str] | None = Rules.keep_rules
    positive: Label | None = Rules.positive
    threshold: float | None = Rules.threshold

    def alternatives(self, X: Any, y: Any, n: int = 3, sample_weight: Any = None) -> list[Model]:
        """Up to `n` cards that do without some of the fitted one's columns, and are nearly as good.

        `X` and `y` are the training rows. The estimator itself is left as it is.
        """
        check_is_fitted(self)
        data = labelled_data(X, y, sample_weight)
        rules, training = settings_from(self, Rules), self._training(data)
        return alternatives_to(self.model_, rules, training, n)

    def trade_off(self, X: Any, y: Any, sample_weight: Any = None) -> list[dict[str, Any]]:
        """What smaller models would cost. The estimator itself is left as it is.

        Fits under several limits up to `max_comparisons`, on three quarters of the rows.

        Returns
        -------
        list of dict
            For each limit: `max_comparisons`, the `n_comparisons` that the model used, and its
            `accuracy` and `balanced_accuracy` on the other quarter.
        """
        training = self._training(labelled_data(X, y, sample_weight))
        return [size._asdict() for size in sizes_and_scores(settings_from(self, Rules), training)]
