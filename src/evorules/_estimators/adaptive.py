"""The default for streams."""

from evorules._estimators.parameters import AdaptiveParameters, parameters
from evorules._estimators.stream import StreamClassifier
from evorules._rules.adaptive import Adaptive


@parameters
class AdaptiveRuleClassifier(AdaptiveParameters, StreamClassifier):
    """A few rules that keep themselves current on a drifting stream.

    It learns rows in their order and trusts the newest most. For a table whose order means
    nothing, or that is sorted by class, use `RuleClassifier`.

    Parameters
    ----------
    update_every : int, default=1
        Rows between updates of the model. More is faster, and slower to follow a drift.
    max_comparisons : int, default=60
        A hard limit on the comparisons in the printed model.
    class_weight : "balanced" or dict, default=None
        With "balanced", each class counts as much as any other, however rare it is.
    monotonic_cst : dict or array-like, default=None
        For columns by name, or for each in order: 1 if the probability of `classes_[1]` may never
        fall as the column rises, -1 if it may never rise, and 0 for no constraint.
    keep_rules : list of str, default=None
        Rules that the card must have, written as it prints them. The stream sets their points.
        With these or a constraint, the model changes only once in about 250 labels.
    random_state : int, RandomState or Generator, default=None
        A whole number fixes the result.
    n_jobs : int, default=None
        Changes nothing here: a row's work is too little to share among threads.

    Attributes
    ----------
    model_ : Model
        The model as it is now. It prints, explains, saves and exports.
    classes_, feature_importances_, n_features_in_, feature_names_in_
        As in scikit-learn. They grow when a class or a column turns up.

    Examples
    --------
    >>> import numpy as np
    >>> from evorules import AdaptiveRuleClassifier
    >>> X = np.random.default_rng(0).random((4000, 3))
    >>> y = np.where(np.arange(4000) < 2000, X[:, 0] > 0.5, X[:, 2] > 0.5)
    >>> classifier = AdaptiveRuleClassifier(random_state=0)
    >>> bool(np.mean(classifier.test_then_train(X, y) == y) > 0.9)
    True
    >>> "x2" in classifier.model_.features
    True
    """

    _settings_class = Adaptive
