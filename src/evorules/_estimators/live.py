"""A stream learner as Python code holds one: it pickles, saves, and guesses while it is new."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from evorules._common.arrays import running_leader
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._data.table import NO_LABEL, Label, Labels, Time
from evorules._learning.stream import StreamLearner, StreamSettings
from evorules._model.model import Model, with_times
from evorules._model.text import expression_text
from evorules._rules.incremental_gep import IncrementalLearner
from evorules._stream.checkpoint import read_checkpoint, write_checkpoint


class Record(NamedTuple):
    """The generations behind a model, and the last of them."""

    history: list[dict[str, Any]]
    population: list[dict[str, Any]]


class _Saved(msgspec.Struct):
    """What a checkpoint holds beside the learner. One from the command line has none of it."""

    early_counts: list[tuple[Label, int]] = []
    declared: list[Label] = []
    times: dict[str, Time] = {}


@dataclass(eq=False)
class LiveLearner:
    """A learner, with what it was started from.

    `early_counts` has the rows of each class that were learned before there was a model, and
    `declared` the classes that the user said would come, in ascending order. `times` are the
    columns that have come as dates or durations.
    """

    settings: StreamSettings
    seed: int
    jobs: int
    learner: StreamLearner
    early_counts: dict[Label, int] = field(default_factory=dict)
    declared: list[Label] = field(default_factory=list)
    times: dict[str, Time] = field(default_factory=dict)
    _model: tuple[object, Model | None] = (None, None)
    _record: tuple[object, Record | None] = (None, None)

    @classmethod
    def start(cls, settings: StreamSettings, seed: int, jobs: int) -> Self:
        return cls(settings, seed, jobs, settings.start(seed, jobs))

    @classmethod
    def load(cls, path: PathLike, settings: StreamSettings, jobs: int) -> Self:
        try:
            checkpoint = read_checkpoint(path)
            learner, saved = checkpoint.resume(settings, jobs), checkpoint.run_state(_Saved)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        counts = dict(saved.early_counts)
        return cls(settings, checkpoint.seed, jobs, learner, counts, saved.declared, saved.times)

    def save(self, path: PathLike) -> None:
        saved = _Saved(list(self.early_counts.items()), self.declared, self.times)
        write_checkpoint(path, self.settings, self.seed, self.learner, saved)

    def count_early(self, label: Label) -> None:
        self.early_counts[label] = self.early_counts.get(label, 0) + 1

    def early_guess(self) -> Label | None:
        """The commonest class so far, the lowest of them in a tie."""
        return max(sorted(self.early_counts), key=self.early_counts.__getitem__, default=None)

    def guess_then_count(self, labels: Labels) -> Labels:
        """Each row's `early_guess`, from the labels before it."""
        if not (classes := tuple(sorted({*self.early_counts, *labels.classes}))):
            return labels
        is_labelled = labels.codes != NO_LABEL
        codes = labels.codes_in(classes)[is_labelled]
        counts = np.array([self.early_counts.get(label, 0) for label in classes])
        leaders = running_leader(counts, codes)
        if not self.early_counts:
            leaders[0] = NO_LABEL
        counts += np.bincount(codes, minlength=len(classes))
        self.early_counts = {c: n for c, n in zip(classes, counts.tolist(), strict=True) if n}
        return Labels(leaders[is_labelled.cumsum() - is_labelled], classes)

    def model(self) -> Model | None:
        """Built when it is asked for, and kept until the learner has moved on."""
        if self._model[0] != (moment := self._moment()):
            model = self.learner.early_model()
            self._model = moment, model and with_times(model, self.times)
        return self._model[1]

    def record(self) -> Record:
        """How the 2018 paper's learner came to its model. A checkpoint does not keep this."""
        assert isinstance(self.learner, IncrementalLearner)
        moment, record = self._record
        if record is None or moment != self._moment():
            self.model()
            population = [{"rule": expression_text(rule)} for rule in self.learner.population]
            record = Record(self.learner.history, population)
            self._record = self._moment(), record
        return record

    def _moment(self) -> tuple[int, int]:
        return self.learner.version, sum(self.early_counts.values())

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self.learner, IncrementalLearner) and self._has_trained():
            self.record()
        return vars(self) | {"learner": self.learner.state()}

    def _has_trained(self) -> bool:
        return self.learner.version > 0 or self._model[0] == self._moment()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        self.learner = self.settings.start(self.seed, self.jobs)
        self.learner.restore(state["learner"])
