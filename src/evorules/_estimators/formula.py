"""The default for wide data."""

from collections.abc import Sequence

from evorules._data.table import Label
from evorules._estimators.batch import BatchClassifier
from evorules._estimators.parameters import parameters
from evorules._formulas.formula import Formulas
from evorules._learning.weights import ClassWeight


@parameters
class FormulaClassifier(BatchClassifier):
    """A weighted sum of a few features, for thousands of features and a rare class.

    Parameters
    ----------
    max_features_used : int, default=20
        A hard limit on the columns that the model reads, beside `keep_features`. It may be 0 if
        there are such.
    class_weight : "balanced", dict or None, default="balanced"
        With "balanced", each class counts as much as any other, however rare it is. This moves
        the decision, and not the probabilities.
    keep_features : list of str, default=None
        Columns that the model must use, such as age and stage.
    within_sample : bool, default=False
        Learn a scorecard of comparisons `A > B` between the columns of numbers, which no increasing
        transformation of a row can change. It suits samples from another platform.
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
    >>> import numpy as np
    >>> from evorules import FormulaClassifier
    >>> X = np.random.default_rng(0).normal(size=(80, 2000))
    >>> y = np.arange(80) < 16
    >>> X[y, 7] += 4
    >>> classifier = FormulaClassifier(max_features_used=5, random_state=0).fit(X, y)
    >>> "x7" in classifier.model_.features
    True
    """

    _settings_class = Formulas

    max_features_used: int = Formulas.max_features_used
    class_weight: ClassWeight = Formulas.class_weight
    keep_features: Sequence[str] | None = Formulas.keep_features
    within_sample: bool = Formulas.within_sample
    positive: Label | None = Formulas.positive
    threshold: float | None = Formulas.threshold
