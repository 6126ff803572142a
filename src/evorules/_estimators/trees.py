"""The methods of Pei, Xue, Shang and Zhang (2019)."""

from evorules._estimators.batch import BatchClassifier
from evorules._estimators.parameters import parameters
from evorules._formulas.paper_methods import GP, TreeReuse
from evorules._formulas.search import FitnessFunction
from evorules._learning.batch import Fitted


@parameters
class _TreeClassifier(BatchClassifier):
    population_size: int = GP.population_size
    generations: int = GP.generations
    max_depth: int = GP.max_depth
    crossover_rate: float = GP.crossover_rate
    mutation_rate: float = GP.mutation_rate
    tournament_size: int = GP.tournament_size
    elitism: int = GP.elitism

    def _keep(self, fitted: Fitted) -> None:
        super()._keep(fitted)
        self.history_, self.population_ = fitted.history, fitted.population


@parameters
class GPClassifier(_TreeClassifier):
    """Standard tree GP: the baselines of Pei, Xue, Shang and Zhang (2019), with their settings.

    With more than two classes, each gets a tree against the rest.

    Parameters
    ----------
    fitness : {"corr_min", "balanced", "accuracy"} or callable, default="corr_min"
        The paper's GP_Corr_Min, GP_Ave and GP_Acc. A function is called for each tree with
        `(is_minority, outputs, weights)`, three arrays over the rows, and gives more for a better
        tree. NaN counts as the worst.
    population_size : int, default=1024
    generations : int, default=50
    max_depth : int, default=10
    crossover_rate : float, default=0.8
    mutation_rate : float, default=0.2
    tournament_size : int, default=6
    elitism : int, default=1
        How many of the fittest trees pass to the next generation unchanged.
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
    history_ : list of dict
        Each generation's fitness and size, ready for `pandas.DataFrame`.
    population_ : sequence of dict
        Each tree of the last generation: its class's `label`, `formula`, `fitness` and `size`.
    classes_, feature_importances_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from evorules import GPClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> classifier = GPClassifier(fitness="balanced", generations=10, random_state=0).fit(X, y)
    >>> classifier.history_[-1]["generation"], len(classifier.population_)
    (10, 1024)
    """

    _settings_class = GP

    fitness: str | FitnessFunction = GP.fitness


@parameters
class TreeReuseClassifier(_TreeClassifier):
    """GP_New of Pei, Xue, Shang and Zhang (2019), with their settings.

    A chain of runs, each on its own share of the features and on what the run before it found.
    The best tree of each has a soft vote. With more than two classes, each gets such a chain.

    Parameters
    ----------
    feature_sets : int, default=5
        How many runs there are, and so how many voters.
    reuse : {"trees", "features", "nothing"}, default="trees"
        What a run's good trees pass on: their subtrees and features, their features, or nothing.
    reuse_rate : float, default=0.05
        The share of a run's last trees that count as good.
    population_size : int, default=256
    generations : int, default=40
    max_depth : int, default=10
    crossover_rate : float, default=0.8
    mutation_rate : float, default=0.2
    tournament_size : int, default=6
    elitism : int, default=1
        How many of the fittest trees pass to the next generation unchanged.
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
    history_ : list of dict
        The fitness and size of each generation of each `run`, ready for `pandas.DataFrame`.
    population_ : sequence of dict
        Each tree of each run's last generation: `label`, `run`, `formula`, `fitness` and `size`.
    classes_, feature_importances_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from evorules import TreeReuseClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> classifier = TreeReuseClassifier(generations=10, random_state=0).fit(X, y)
    >>> sorted({generation["run"] for generation in classifier.history_})
    [1, 2, 3, 4, 5]
    """

    _settings_class = TreeReuse

    population_size: int = TreeReuse.population_size
    generations: int = TreeReuse.generations
    feature_sets: int = TreeReuse.feature_sets
    reuse: str = TreeReuse.reuse
    reuse_rate: float = TreeReuse.reuse_rate
