"""`fit`: one model of a whole table, what a smaller one would cost, and its alternatives."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._common.phrases import counted, listed
from evorules._evaluation import measures
from evorules._evaluation.data import Data, Note, note_rare_class, require_two_classes
from evorules._learning.batch import Training
from evorules._learning.effects import Probe
from evorules._learning.predictions import Predictions
from evorules._methods import Method
from evorules._model.facts import target_line
from evorules._model.inputs import own_rows
from evorules._model.model import Model, with_training
from evorules._report.blocks import BALANCED_ACCURACY, model_blocks, prediction_pictures
from evorules._report.columns import columns_section
from evorules._report.grid import Grid, paragraphs, percent
from evorules._report.page import Block, Page, Section
from evorules._report.result import Result
from evorules._rules.rule import Rules

_WIDTH = 100
_HELD_OUT_EVERY = 4
_LIMITS = (1, 2, 3, 5, 8, 12, 20, 40, 80)


def fit(
    data: Data,
    method: Method,
    *,
    trade_off: bool,
    alternatives: int,
    seed: int,
    jobs: int,
    note: Note,
) -> "Fit":
    if trade_off and method.name != "rule":
        raise InputError(f"the trade-off is for the method rule, not for {method.name}")
    check_integer("alternatives", alternatives, 0)
    if alternatives and method.name != "rule":
        raise InputError(f"alternatives are for the method rule, not for {method.name}")
    require_two_classes(data)
    note_rare_class(data, [method.settings], note)
    model = method.settings.fit(data.training(seed, jobs, method.max_time)).model
    model = with_training(model, data.table, data.labels, data.weights)
    model = structs.replace(model, target=data.target)
    sizes = []
    if trade_off:
        sizes = sizes_and_scores(method.settings, data.training(seed, jobs, method.max_time))
    others = []
    if alternatives:
        training = data.training(seed, jobs, method.max_time)
        others = alternatives_to(model, method.settings, training, alternatives)
    if len(others) < alternatives:
        note(f"Found {counted(len(others), 'near-equal card')} on other columns, and no more.")
    own, *theirs = (
        Predictions.of(its, own_rows(its, data.table), data.labels, data.weights)
        for its in (model, *others)
    )
    probe = Probe.of(model, data.table, data.labels.codes)
    return Fit(model, others, data.summary(), own, theirs, probe, sizes)


def alternatives_to(model: Model, rules: Rules, training: Training, count: int) -> list[Model]:
    check_integer("the number of alternatives", count, 0)
    table, labels, weights = training.table, training.labels, training.weights
    return [
        structs.replace(with_training(other, table, labels, weights), target=model.target)
        for other in rules.alternatives(model, training, count)
    ]


class SizeAndScore(NamedTuple):
    """A model fitted under a limit, and how it did on rows held out from it."""

    max_comparisons: int
    n_comparisons: int
    accuracy: float
    balanced_accuracy: float


def sizes_and_scores(rules: Rules, training: Training) -> list[SizeAndScore]:
    """Fit on three quarters of each class, and score on the rest."""
    part, held_out = _split(training)
    least, most = rules.n_kept_comparisons(), rules.limit(len(training.labels.classes))
    sizes = []
    for limit in [*(size for size in _LIMITS if least <= size < most), most]:
        model = replace(rules, max_comparisons=limit).fit(part).model
        its = Predictions.of(
            model, own_rows(model, held_out.table), held_out.labels, held_out.weights
        )
        sizes.append(SizeAndScore(limit, model.n_comparisons, its.accuracy, its.balanced_accuracy))
    return sizes


def _split(training: Training) -> tuple[Training, Training]:
    """Unlike an evaluation's splits, this one also takes a class of a single row."""
    codes = training.labels.codes
    if len(codes) < _HELD_OUT_EVERY:
        raise InputError(f"the trade-off needs at least {_HELD_OUT_EVERY} rows")
    shuffled = np.random.default_rng(training.seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    held_out = by_class[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    return training.take(np.setdiff1d(by_class, held_out)), training.take(held_out)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    model: Model
    alternatives: Sequence[Model]
    _data_summary: dict[str, Any]
    _predictions: Predictions
    _alternatives_predictions: Sequence[Predictions]
    _probe: Probe
    _sizes: Sequence[SizeAndScore]

    @cached_property
    def _scores(self) -> dict[str, float]:
        return measures.values(measures.estimates(self._predictions))

    def _summary(self) -> dict[str, Any]:
        return {
            **self._data_summary,
            "method": self.model.method,
            "model": str(self.model),
            "features": self.model.features,
            "n_nodes": self.model.n_nodes,
            "n_comparisons": self.model.n_comparisons,
            **{f"training_{key}": value for key, value in self._scores.items()},
            **({"trade_off": [size._asdict() for size in self._sizes]} if self._sizes else {}),
            **({"alternatives": self._alternatives_summary()} if self.alternatives else {}),
        }

    def _alternatives_summary(self) -> list[dict[str, Any]]:
        return [
            {
                "model": str(other),
                "features": other.features,
                "n_comparisons": other.n_comparisons,
                "training_auc": its.auc,
                "training_log_loss": its.log_loss,
            }
            for other, its in zip(self.alternatives, self._alternatives_predictions, strict=True)
        ]

    def _described_alternatives(self) -> Iterator[tuple[str, str, Model]]:
        """A title and a sentence for each."""
        ours = self.model.features
        for place, other in enumerate(self.alternatives):
            without = listed([name for name in ours if name not in other.features], len(ours))
            added = [name for name in other.features if name not in ours]
            auc = self._alternatives_predictions[place].auc
            yield (
                f"Alternative {place + 1}",
                f"It does without {without}"
                + (f", and adds {listed(added, len(added))}" if added else "")
                + f". Its AUC on the training rows is {auc:.3f}"
                f", against {self['training_auc']:.3f}.",
                other,
            )

    def __str__(self) -> str:
        unit = "comparison" if self["method"] == "rule" else "node"
        size = f"{counted(len(self['features']), 'feature')}, {counted(self[f'n_{unit}s'], unit)}"
        scores = (
            f"Size: {size}.\n{target_line(self.model)}"
            f"On its own training rows: accuracy {self['training_accuracy']:.1%}, "
            f"balanced accuracy {self['training_balanced_accuracy']:.1%}, "
            f"AUC {self['training_auc']:.3f}.\n"
            "New rows are harder; evorules evaluate estimates how it does on those."
        )
        others = (
            f"{textwrap.fill(f'{title}. {sentence}', _WIDTH)}\n\n{other}"
            for title, sentence, other in self._described_alternatives()
        )
        return paragraphs([self["model"], scores, *self._trade_off_grids(), *others])

    def _trade_off_grids(self) -> list[Grid]:
        grid = Grid(
            "Size against accuracy on a held-out quarter of the rows",
            ["limit", "comparisons", "accuracy %", "balanced accuracy %"],
            [[str(limit), str(used), *map(percent, its)] for limit, used, *its in self._sizes],
            ["For a smaller model, fit again with --max-comparisons LIMIT."],
        )
        return [grid] if self._sizes else []

    def _page(self, source: str) -> Page:
        target = f"the column “{self['target']}”" if self["target"] else "the labels"
        predictions, where = self._predictions, ", on the training rows"
        scores: list[Block] = [
            BALANCED_ACCURACY,
            measures.measures_grid(f"Scores{where}", predictions, self._scores),
            measures.classes_grid(f"How each class was predicted{where}", predictions),
            *prediction_pictures(predictions, where),
        ]
        keys = ["auc", "accuracy", "balanced_accuracy", "log_loss"]
        return Page(
            f"A model learned from {source}",
            f"The {self['method']} method learned to predict {target} from {self['rows']:,} rows. "
            "All scores of this model are on those same rows, so they flatter it: expect lower "
            "ones on new rows.",
            [
                (f"{len(self['features']):,} of {self['columns']:,}", "columns used"),
                *measures.headline(self._scores, keys, " on its training rows"),
            ],
            [
                Section("The model", model_blocks(self.model)),
                columns_section(self._probe, predictions, is_training=True),
                Section("On its own training rows", scores),
                Section("What a smaller model would cost", self._trade_off_grids()),
                *(
                    Section(title, [sentence, *model_blocks(other)])
                    for title, sentence, other in self._described_alternatives()
                ),
            ],
        )
