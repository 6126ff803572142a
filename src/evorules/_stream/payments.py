"""A made-up stream of card payments, in which the pattern of fraud changes abruptly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Bools
from evorules._data.labels import as_labels
from evorules._data.table import Labels, Table
from evorules._data.tabulate import as_table

WRONG_LABELS = 0.02


@dataclass(frozen=True)
class Pattern:
    text: str
    is_fraud: Callable[[Mapping[str, Any]], Bools]


PATTERNS = (
    Pattern("amount > 300", lambda rows: rows["amount"] > 300),
    Pattern(
        "channel = online and account_days <= 600",
        lambda rows: (rows["channel"] == "online") & (rows["account_days"] <= 600),
    ),
    Pattern(
        "hour <= 4 or distance_km > 80",
        lambda rows: (rows["hour"] <= 4) | (rows["distance_km"] > 80),
    ),
)


def payments(pattern: Pattern, n_rows: int, generator: np.random.Generator) -> tuple[Table, Labels]:
    """Payments labelled `fraud` or `fine` by the pattern, a few of them wrongly."""
    columns = {
        "amount": generator.lognormal(5.0, 1.0, n_rows).round(),
        "hour": generator.integers(0, 24, n_rows),
        "channel": generator.choice(["online", "shop", "atm"], n_rows, p=[0.5, 0.35, 0.15]),
        "distance_km": generator.exponential(45.0, n_rows).round(),
        "account_days": generator.integers(1, 1200, n_rows),
    }
    is_fraud = pattern.is_fraud(columns) ^ (generator.random(n_rows) < WRONG_LABELS)
    return as_table(columns), as_labels(np.where(is_fraud, "fraud", "fine"))
