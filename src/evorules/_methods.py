"""Every method by its name on the command line, at its default settings."""

from evorules._data.table import Table
from evorules._formulas.formula import Formulas
from evorules._formulas.paper_methods import GP, TreeReuse
from evorules._learning.batch import BatchLearner
from evorules._learning.stream import StreamSettings
from evorules._rules.adaptive import Adaptive
from evorules._rules.incremental_gep import IncrementalGEP
from evorules._rules.rule import Rules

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
