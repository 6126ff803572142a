"""The papers' statistical tests. SciPy's statistics take a second to import, so that waits."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Floats
from evorules._report.grid import p_value

ALPHA = 0.05

# With fewer pairs than this, Wilcoxon's two-sided p cannot be below `ALPHA`.
LEAST_PAIRS = 6

# Scores that are equal as fractions can differ by this much as floats.
_ROUNDING = 1e-12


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

    def __str__(self) -> str:
        return (
            f"F({self.degrees_between}, {self.degrees_within}) = {self.f:.2f}, p {p_value(self.p)}"
        )


def wilcoxon_mark(first: Floats, second: Floats) -> tuple[str, float]:
    """+ where `first` is the higher on paired scores, − the lower, = if in doubt; and p."""
    from scipy import stats

    differences = np.round((first - second) / _ROUNDING)
    differences = differences[differences != 0]
    if not len(differences):
        return "=", 1.0
    p = float(stats.wilcoxon(differences).pvalue)
    signed_ranks = np.sign(differences) @ stats.rankdata(np.abs(differences))
    return "=" if p >= ALPHA else "+" if signed_ranks > 0 else "−", p


def wilcoxon_caveat(n_splits: int) -> str:
    if n_splits < LEAST_PAIRS:
        return f"With fewer than {LEAST_PAIRS} splits, no difference can be significant."
    return "The splits share rows, so these tests overstate significance."


def permutation_p(score: float, shuffled: Floats) -> float:
    """How often shuffled labels score as well as the true ones, which count as one shuffling."""
    return float((1 + np.sum(shuffled >= score - _ROUNDING)) / (1 + len(shuffled)))


def anova(groups: Sequence[Floats]) -> Anova:
    """Compare the groups' means, all at once and in pairs. Some group must have two values."""
    from scipy import stats

    variance, degrees = _pooled_variance(groups)

    def compare(first: int, second: int) -> Pair:
        difference = float(groups[first].mean() - groups[second].mean())
        error = math.sqrt(variance * (1 / len(groups[first]) + 1 / len(groups[second])))
        t = _ratio(abs(difference), error)
        tukey_p = stats.studentized_range.sf(t * math.sqrt(2), len(groups), degrees)
        return Pair(first, second, difference, float(tukey_p), float(2 * stats.t.sf(t, degrees)))

    overall = np.concatenate(groups).mean()
    between = sum(len(group) * (group.mean() - overall) ** 2 for group in groups)
    f, p = f_test(between, len(groups) - 1, replicates=groups)
    pairs = [compare(*pair) for pair in itertools.combinations(range(len(groups)), 2)]
    return Anova(f, p, len(groups) - 1, degrees, pairs)


def f_test(squares: float, degrees: int, replicates: Sequence[Floats]) -> tuple[float, float]:
    """F and p for an effect's sum of squares, against the noise among replicates."""
    from scipy import stats

    variance, degrees_within = _pooled_variance(replicates)
    f = _ratio(math.sqrt(squares / degrees), math.sqrt(variance)) ** 2
    return f, float(stats.f.sf(f, degrees, degrees_within))


def _pooled_variance(groups: Sequence[Floats]) -> tuple[float, int]:
    degrees = sum(len(group) - 1 for group in groups)
    return float(sum(len(group) * group.var() for group in groups) / degrees), degrees


def _ratio(signal: float, noise: float) -> float:
    """Without noise any signal is certain, unless it is only rounding."""
    if max(signal, noise) < _ROUNDING:
        return 0.0
    return signal / noise if noise else math.inf
