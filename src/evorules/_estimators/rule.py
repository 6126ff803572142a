"""The default for ordinary tables."""

from typing import Any

from evorules._estimators.batch import BatchClassifier, labelled_data
from evorules._estimators.parameters import parameters, settings_from
from evorules._evaluation.fitting import sizes_and_scores
from evorules._learning.weights import ClassWeight
from evorules._rules.rule import Rules


@parameters
class RuleClassifier(BatchClassifier):
    """A scorecard of a few evolved rules, for ordinary tables.

    Parameters
    ----------
    max_comparisons : int, default=15
        A hard limit on the comparisons in the printed model.
    class_weight : "balanced" or dict, default=None
        With "balanced", each class counts as much as any other, however rare it is.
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

    max_comparisons: int = Rules.max_comparisons
    class_weight: ClassWeight = Rules.class_weight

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
