"""Every method by its name on the command line, at its default settings."""

from evorules._data.table import Table
from evorules._learners.adaptive import Adaptive
from evorules._learners.batch import BatchLearner
from evorules._learners.formula import Formulas
from evorules._learners.gp import GP
from evorules._learners.incremental_gep import IncrementalGEP
from evorules._learners.rule import Rules
from evorules._learners.stream import StreamSettings
from evorules._learners.tree_reuse import TreeReuse

STREAM_METHODS: dict[str, StreamSettings] = {
    "adaptive": Adaptive(),
    "inc-gep1": IncrementalGEP(variant="inc-gep1"),
    "inc-gep2": IncrementalGEP(variant="inc-gep2"),
    "inc-gep3": IncrementalGEP(variant="inc-gep3"),
}

BATCH_METHODS: dict[str, BatchLearner] = {
    "rule": Rules(),
    "formula": Formulas(),
    "gp-acc": GP(fitness="accuracy"),
    "gp-ave": GP(fitness="balanced"),
    "gp-corr-min": GP(fitness="corr_min"),
    "gp-new": TreeReuse(),
}

_FEWEST_WIDE_COLUMNS = 50


def choose_method(table: Table) -> str:
    n_numeric = int((~table.is_categorical).sum())
    return "formula" if n_numeric >= _FEWEST_WIDE_COLUMNS and len(table) < 2 * n_numeric else "rule"
