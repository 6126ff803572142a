"""What one part of a reproduction gives, and how a published figure is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Floats
from evorules._report.grid import Grid, percent, spread

_NEAR_ENOUGH = 2.0


@dataclass(frozen=True)
class Claim:
    """A statement of one of the papers, whether it held here (None: untested), and the figures."""

    statement: str
    holds: bool | None
    evidence: str

    @property
    def verdict(self) -> str:
        return {True: "holds", False: "fails", None: "untested"}[self.holds]


@dataclass(frozen=True)
class Findings:
    tables: Sequence[Grid]
    claims: Sequence[Claim]


def printed_spread(mean: float, deviation: float) -> str:
    return f"{mean:.2f} ± {deviation:.2f}"


def measured_spread(scores: Floats) -> str:
    return spread(scores, lambda score: percent(score, 2))


def reaches(statement: str, printed: Floats, measured: Floats) -> Claim:
    """Whether the measured scores are, on average, within two points of the printed or above."""
    paper, here = float(np.mean(printed)), 100 * float(np.mean(measured))
    evidence = (
        f"mean {here:.1f} here, {paper:.1f} in the paper; {_NEAR_ENOUGH:g} points are allowed"
    )
    return Claim(statement, here >= paper - _NEAR_ENOUGH, evidence)


def true_of(statement: str, verdicts: Mapping[str, bool], share: float = 1.0) -> Claim:
    """Whether a statement is true of at least this share of the data sets."""
    exceptions = [name for name, verdict in verdicts.items() if not verdict]
    n_true = len(verdicts) - len(exceptions)
    evidence = f"true of {n_true} of {len(verdicts)}"
    if exceptions and n_true:
        evidence += f"; not of {', '.join(exceptions)}"
    return Claim(statement, n_true >= share * len(verdicts) if verdicts else None, evidence)
