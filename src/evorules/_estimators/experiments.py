"""The commands `fit`, `evaluate`, `score`, `tune` and `reproduce`, as functions.

Each result is a mapping with the keys of the command's `--json`. It prints as the command does, and
`report(path)` writes its page.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evorules._common.checks import check_choice
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._data.cells import is_missing
from evorules._data.labels import as_labels
from evorules._data.table import Label
from evorules._data.tabulate import as_table
from evorules._estimators.adaptive import AdaptiveRuleClassifier
from evorules._estimators.arguments import RandomState, row_weights_from, seed_from
from evorules._estimators.base import Classifier
from evorules._estimators.batch import BatchClassifier, labelled_data, seconds_from
from evorules._estimators.formula import FormulaClassifier
from evorules._estimators.incremental_gep import IncrementalGEPClassifier
from evorules._estimators.parameters import jobs_from, settings_from
from evorules._estimators.rule import RuleClassifier
from evorules._estimators.stream import StreamClassifier
from evorules._estimators.taguchi import as_factors
from evorules._estimators.trees import GPClassifier, TreeReuseClassifier
from evorules._evaluation import evaluation, fitting, scoring, study, tuning
from evorules._evaluation.data import Data, refuse_hidden_groups
from evorules._evaluation.papers import reproduction
from evorules._evaluation.runner import TrialRunner, chosen_folder
from evorules._evaluation.taguchi import Setting
from evorules._methods import AUTO, METHODS, STREAM_METHODS, Method, choose_method, name_of, vary
from evorules._model.model import Model

# One of the six estimators, or the name that `--method` gives it.
Estimator = Classifier | str

_LOG = logging.getLogger("evorules")
_CLASSES: list[Any] = [
    *(RuleClassifier, FormulaClassifier, GPClassifier, TreeReuseClassifier),
    *(AdaptiveRuleClassifier, IncrementalGEPClassifier),
]


def fit(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    trade_off: bool = False,
    alternatives: int = 0,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> fitting.Fit:
    """Learn `result.model` from a whole table, with its size and its scores on those rows.

    >>> from sklearn.datasets import load_iris
    >>> fit("auto", *load_iris(return_X_y=True))["method"]
    'rule'
    """
    data = labelled_data(X, y, sample_weight)
    is_for_rules = (trade_off or alternatives) and estimator == AUTO
    method = _table_method("rule" if is_for_rules else estimator, data)
    seed = _seed(random_state, [estimator])
    jobs = jobs_from(getattr(estimator, "n_jobs", None) if n_jobs is None else n_jobs)
    return fitting.fit(
        data,
        method,
        trade_off=trade_off,
        alternatives=alternatives,
        seed=seed,
        jobs=jobs,
        note=_LOG.warning,
    )


def evaluate(
    estimator: Estimator | Sequence[Estimator] | Mapping[str, Estimator],
    X: Any,
    y: Any,
    *,
    runs: int | None = None,
    test_share: float | None = None,
    folds: int | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    permutations: int = 0,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    keep_trials: PathLike | None = None,
) -> evaluation.Evaluation:
    """Estimate how well one estimator, or several on the same splits, predict unseen rows.

    >>> from sklearn.datasets import load_iris
    >>> result = evaluate(RuleClassifier(), *load_iris(return_X_y=True), runs=5)
    >>> result["methods"][0]["balanced_accuracy"]["mean"] > 0.85
    True
    """
    data = _grouped(labelled_data(X, y, None), groups, sample_weight)
    if isinstance(estimator, Mapping):
        estimators = list(estimator.values())
    else:
        estimators = list(estimator) if isinstance(estimator, list | tuple) else [estimator]
    if not estimators:
        raise InputError("there is no estimator to evaluate")
    methods = [_table_method(each, data) for each in estimators]
    names = [method.name for method in methods]
    if isinstance(estimator, Mapping):
        names = list(map(str, estimator))
    elif len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names, 1)]
    refuse_hidden_groups(data)
    return evaluation.evaluate(
        data,
        [replace(method, name=name) for method, name in zip(methods, names, strict=True)],
        _runner(n_jobs, scheduler, keep_trials),
        runs=runs,
        test_share=test_share,
        folds=folds,
        permutations=permutations,
        seed=_seed(random_state, estimators),
    )


def score(
    model: Model | Classifier,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    positive: Label | None = None,
    at_specificity: float | None = None,
) -> scoring.Scores:
    """Check a model, or a fitted estimator's, against the rows that have a label."""
    if isinstance(model, Classifier):
        check_is_fitted(model)
    if not isinstance(found := getattr(model, "model_", model), Model):
        raise InputError(f"expected a model or a fitted estimator, not {type(model).__name__}")
    # The model of a stream's file has its labels as text.
    labels, by_text = as_labels(y), {str(label): label for label in found.classes}
    labels = replace(labels, classes=tuple(by_text.get(str(c), c) for c in labels.classes))
    weights = None if sample_weight is None else row_weights_from(sample_weight, len(labels))
    return scoring.score(
        found,
        [(X, labels)],
        weights=weights,
        positive=positive,
        at_specificity=at_specificity,
        note=_LOG.warning,
    )


def tune(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    factors: Mapping[str, Sequence[Any]] | None = None,
    runs: int = 10,
    metric: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    keep_trials: PathLike | None = None,
) -> tuning.Tuning:
    """Find good settings by an orthogonal array. `result["best"]` suits `set_params`.

    Without `factors`, it varies those that matter most of the parameters left at their defaults.
    """
    data = _grouped(labelled_data(X, y, None), groups, sample_weight)
    varied = [] if factors is None else as_factors(factors, "factors")
    method = _method(estimator, data, [factor.name for factor in varied])
    if factors is None:
        defaults = type(method.settings)()
        held = [name for name, its in vars(method.settings).items() if its != vars(defaults)[name]]
        varied = tuning.default_factors(method.name, data.table, held)
    if method.name not in STREAM_METHODS:
        refuse_hidden_groups(data)

    def configure(setting: Setting) -> Method:
        return replace(method, settings=vary(method.name, method.settings, setting))

    def constructor(setting: Setting) -> str:
        [kind] = (each for each in _CLASSES if each._settings_class is type(method.settings))
        values = asdict(configure(setting).settings)
        return repr(kind(**{name: values[name] for name in values.keys() & kind().get_params()}))

    runner, seed = _runner(n_jobs, scheduler, keep_trials), _seed(random_state, [estimator])
    return tuning.tune(
        data,
        configure,
        varied,
        runner,
        metric=metric,
        runs=runs,
        seed=seed,
        command_for=constructor,
    )


def analyse_trials(
    trials: Any, *, response: str | None = None, smaller_is_better: bool = False
) -> study.Analysis:
    """`tune --responses`: each factor's effect, from a table with a row for each trial."""
    return study.analyse_trials(as_table(trials), response, smaller_is_better)


def reproduce(
    folder: PathLike,
    *,
    quick: bool = False,
    l9: bool = False,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    keep_trials: PathLike | None = None,
) -> reproduction.Reproduction:
    """Rebuild both papers' tables from the data sets in `folder`, and judge their claims."""
    runner, seed = _runner(n_jobs, scheduler, keep_trials), _seed(random_state, [])
    return reproduction.reproduce(Path(folder), runner, quick=quick, l9=l9, seed=seed)


def _method(estimator: Any, data: Data, varied: Sequence[str] = ()) -> Method:
    if isinstance(estimator, str):
        check_choice("a method's name", estimator, [AUTO, *METHODS])
        name = choose_method(data.table, varied, _LOG.info) if estimator == AUTO else estimator
        return Method(name, METHODS[name])
    if not isinstance(estimator, BatchClassifier | StreamClassifier):
        kind = type(estimator).__name__
        raise InputError(f"expected one of evorules' estimators or a method's name, not {kind}")
    settings = settings_from(estimator, type(estimator)._settings_class)
    return Method(name_of(settings), settings, seconds_from(getattr(estimator, "max_time", None)))


def _table_method(estimator: Any, data: Data) -> Method:
    if (method := _method(estimator, data)).name in STREAM_METHODS:
        raise InputError(f"{method.name} learns from a stream; use it with evorules.StreamRunner")
    return method


def _grouped(data: Data, groups: Any, sample_weight: Any) -> Data:
    """Groups are numbered by their first rows, as a file's are. A column of them is no feature."""
    table, column = data.table, groups if isinstance(groups, str) else getattr(groups, "name", None)
    if isinstance(groups, str):
        if groups not in table.names:
            raise InputError(f"groups names {groups!r}, which is no column of X")
        others = [position for position, name in enumerate(table.names) if name != groups]
        table, groups = table.select(others), table.values[:, table.names.index(groups)]
    if groups is not None:
        names = np.asarray(groups, dtype=object)
        if names.shape != (len(table),) or any(map(is_missing, names)):
            raise InputError(f"groups must name a group for each of the {len(table):,} rows")
        numbers: dict[object, int] = {}
        groups = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)
    weights = data.weights if sample_weight is None else row_weights_from(sample_weight, len(table))
    named = column if isinstance(column, str) and column else None
    return replace(data, table=table, groups=groups, group_column=named).weighted(weights)


def _seed(random_state: RandomState, estimators: Sequence[Any]) -> int:
    """Without one of its own, an experiment takes its estimators' seed, or the commands' 0."""
    if random_state is not None:
        return seed_from(random_state)
    states = [getattr(each, "random_state", None) for each in estimators]
    if len(stated := {state for state in states if state is not None}) > 1:
        raise InputError("the estimators differ in random_state; pass the one that all are to use")
    return seed_from(stated.pop()) if stated else 0


def _runner(n_jobs: int | None, scheduler: str | None, keep_trials: PathLike | None) -> TrialRunner:
    folder = None if keep_trials is None else chosen_folder(keep_trials, _LOG.warning)
    return TrialRunner(jobs_from(n_jobs), scheduler, folder, _LOG.warning)
