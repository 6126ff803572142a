"""The methods of Jędrzejowicz and Jędrzejowicz (2018)."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from evorules._estimators.parameters import IncrementalGEPParameters, parameters
from evorules._estimators.stream import StreamClassifier
from evorules._rules.incremental_gep import History, IncrementalGEP, IncrementalLearner
from evorules._stream.runner import StreamRunner


@parameters
class IncrementalGEPClassifier(IncrementalGEPParameters, StreamClassifier):
    """Inc-GEP1, Inc-GEP2 and Inc-GEP3 of Jędrzejowicz and Jędrzejowicz (2018).

    Base genes are evolved on one chunk of rows, and their metagene on the next. Before two chunks
    have come, `predict` and `model_` use a model evolved from the rows that there are, which
    changes nothing that is learned later.

    Parameters
    ----------
    variant : {"inc-gep1", "inc-gep2", "inc-gep3"}, default="inc-gep2"
        Retrain after every chunk on all its data, or on reduced data when ADAPT1 or ADAPT2 says.
    chunk_size : int, default=500
        The paper's ch.
    base_rules : int, default=20
        NB, the number of base genes.
    attributes : int, default=None
        NA, the columns that a base gene sees. None is all of them.
    base_rows : float, default=50
        RB, the percentage of a chunk's rows that a base gene sees.
    meta_rows : float, default=50
        RM, the same for the metagene.
    population_size : int, default=100
    generations : int, default=100
    head_length : int, default=None
        None is the number of columns that a gene sees, within 8 and 64.
    mutation_rate : float, default=0.8
    is_rate : float, default=0.2
    ris_rate : float, default=0.2
    one_point_rate : float, default=0.3
    two_point_rate : float, default=0.3
        Each rate is an operator's chance for each chromosome.
    selection : {"roulette", "tournament"}, default="roulette"
    detector : river drift detector, default=None
        Decides when to retrain, in place of ADAPT1 or ADAPT2.
    class_weight : "balanced" or dict, default=None
        With "balanced", the fitness is balanced accuracy.
    random_state : int, RandomState or Generator, default=None
        A whole number fixes the result.
    n_jobs : int, default=None
        Threads: None for one, -1 for one a core. They do not change the result.

    Attributes
    ----------
    model_ : Model
        The model as it is now. It prints, explains, saves and exports.
    history_ : list of dict
        Each generation of each `run` of the latest training, the metagene's run last.
    population_ : list of dict
        The `rule` of each metagene in the last generation of the latest training.
    classes_, feature_importances_, n_features_in_, feature_names_in_
        As in scikit-learn. They grow when a class or a column turns up.

    Examples
    --------
    >>> import numpy as np
    >>> from evorules import IncrementalGEPClassifier
    >>> X = np.random.default_rng(0).random((2000, 3))
    >>> y = X[:, 0] > 0.5
    >>> classifier = IncrementalGEPClassifier(chunk_size=200, random_state=0)
    >>> is_right = classifier.test_then_train(X, y) == y
    >>> bool(is_right[400:].mean() > 0.9)  # the paper does not score the first two chunks
    True
    """

    _settings_class = IncrementalGEP

    @property
    def history_(self) -> list[dict[str, Any]]:
        check_is_fitted(self)
        self._runner.early_model()
        return self._history().generations

    @property
    def population_(self) -> list[dict[str, Any]]:
        check_is_fitted(self)
        self._runner.early_model()
        return self._history().population

    def _history(self) -> History:
        learner = self._runner.learner
        assert isinstance(learner, IncrementalLearner)
        history = learner.history()
        return history if history.generations else self._pickled_history

    def _begin(self, runner: StreamRunner) -> None:
        super()._begin(runner)
        self._pickled_history = History([], [])

    def __getstate__(self) -> dict[str, Any]:
        """A learner is pickled as its state, which has no history."""
        kept = {"_pickled_history": self._history()} if hasattr(self, "_runner") else {}
        return super().__getstate__() | kept
