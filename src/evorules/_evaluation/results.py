"""What `evaluate`, `tune` and `reproduce` find, as plain data. Scores are fractions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Label
from evorules._report.grid import Grid


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Every prediction of a held-out row, one split after another. Classes are codes."""

    splits: Ints
    rows: Ints
    actual: Ints
    predicted: Ints
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class MethodScores:
    """One method's results, with an entry for each split; `recalls` is (splits, classes).

    `times_chosen` counts the models that used each feature, the commonest first. `shuffled` holds
    the mean balanced accuracy under each shuffling of the labels, if any were asked for.
    """

    method: str
    balanced_accuracy: Floats
    accuracy: Floats
    recalls: Floats
    auc: Floats
    n_features: Ints
    n_nodes: Ints
    n_comparisons: Ints
    seconds: Floats
    times_chosen: Mapping[str, int]
    held_out: HeldOut
    shuffled: Floats


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Methods scored on the same splits, which `scheme` describes in a few words."""

    classes: tuple[Label, ...]
    class_counts: Ints
    scheme: str
    methods: Sequence[MethodScores]


@dataclass(frozen=True)
class Factor:
    """A setting and the values to try."""

    name: str
    levels: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Effects:
    """A response table: for each factor, the mean response at each of its levels."""

    factors: Sequence[Factor]
    means: Sequence[Floats]

    @property
    def deltas(self) -> Floats:
        return np.array([np.ptp(levels) for levels in self.means])

    @property
    def ranks(self) -> Ints:
        """1 for the factor with the largest delta. Equal deltas share a rank."""
        return 1 + (self.deltas[:, None] < self.deltas).sum(axis=1)


@dataclass(frozen=True)
class Pair:
    """Two groups by number, the first's mean less the second's, and that difference's p-values."""

    first: int
    second: int
    difference: float
    tukey_p: float
    fisher_p: float


@dataclass(frozen=True)
class Anova:
    """One-way analysis of variance, with every pair of groups compared."""

    f: float
    p: float
    degrees_between: int
    degrees_within: int
    pairs: Sequence[Pair]


@dataclass(frozen=True, eq=False)
class Study:
    """An analysed design. `design` is (rows, factors) of level numbers from 0.

    `responses` has each row's replicates. `times` is None if they were not measured,
    and `signal_to_noise` if a response is not above 0. Without replicates there is no `anova`,
    which compares the rows, and no `factor_p`, the p-value of each factor's effect. `best` is the
    level number of each factor with the best mean response, and `best_row` the best row.
    """

    factors: Sequence[Factor]
    design: Ints
    responses: Sequence[Floats]
    means: Effects
    signal_to_noise: Effects | None
    times: Effects | None
    anova: Anova | None
    factor_p: Floats | None
    best: tuple[int, ...]
    best_row: int


@dataclass(frozen=True, eq=False)
class Tuning:
    """A study of one method, and its best setting against the starting one in fresh trials.

    `metric` names the response, and `confirmed_on` says in a few words what was fresh. `untuned`
    holds what the starting setting had to change to work at all, which is mostly nothing.
    """

    method: str
    metric: str
    array: str
    study: Study
    best: Mapping[str, Any]
    untuned: Mapping[str, Any]
    confirmed_on: str
    best_scores: Floats
    starting_scores: Floats


@dataclass(frozen=True)
class Claim:
    """A statement of one of the papers, whether it held here (None: untested), and the figures."""

    statement: str
    holds: bool | None
    evidence: str

    @property
    def verdict(self) -> str:
        return {True: "holds", False: "fails", None: "untested"}[self.holds]


@dataclass(frozen=True, eq=False)
class Reproduction:
    """Both papers' tables, published beside measured.

    The main effects of `sea_study` on means and times are the 2018 paper's Figures 3 and 4.
    `skipped` names each data set that was left out, and why.
    """

    tables: Sequence[Grid]
    sea_study: Study | None
    claims: Sequence[Claim]
    skipped: Sequence[str]
