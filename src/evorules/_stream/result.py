"""What a run has come to: as numbers, as text and as a page."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Label
from evorules._model.model import Model
from evorules._report.blocks import BALANCED_ACCURACY, confusion_picture, model_blocks
from evorules._report.charts import timeline
from evorules._report.page import Block, Listing, Page, Picture, Section
from evorules._report.result import Result
from evorules._stream.changes import Change
from evorules._stream.scores import Scores
from evorules._stream.timeline import Curves, Period, Snapshots

_MOST_PERIODS_OPEN = 6
_TEXT_WIDTH = 100

_COUNTED = {
    "rejected": "bad records skipped",
    "waiting": "events still waiting",
    "dropped": "events dropped unlearned",
    "unmatched": "labels without an event",
    "repeated": "labels that came again",
    "corrected": "labels corrected",
    "keys": "keys with a learner",
    "keys_answering": "keys that it answers for",
}
_CLASS_SCORES = {
    "precision": ("precision", ".1%"),
    "recall": ("recall", ".1%"),
    "auc": ("AUC", ".3f"),
    "average_precision": ("average precision", ".3f"),
    "alert_rate": ("alert rate", ".2%"),
    "mean_risk": ("mean risk", ".2%"),
    "positive_rate": ("true rate", ".2%"),
}


@dataclass(frozen=True, eq=False, repr=False)
class StreamResult(Scores, Result):
    """The whole run so far. Its keys are those of `stream --json`, and are attributes too.

    `mean_chunk_accuracy` is the 2018 paper's measure, and NaN for a method without chunks.
    `model_changes` counts every new version of the model, `concept_changes` only the real changes,
    the latest of which are in `changes` and divide the `periods`. `confusion` follows `classes`.
    `counts` are of records that were not learned, and `by_risk` is the curve of recall and
    precision. `model` is the one that lasts. The last four have an entry for each row of the call
    of `run`: None, NaN, 0 and NaN where nothing was predicted.
    """

    rows: int
    labels_learned: int
    classes: tuple[Label, ...]
    confusion: Ints
    has_one_class: bool
    mean_chunk_accuracy: float
    model_changes: int
    concept_changes: int
    learn_seconds: float
    counts: dict[str, int]
    class_scores: dict[str, float]
    positive: Label | None
    by_risk: tuple[Floats, Floats]
    model: Model | None
    live_model: Model | None
    model_version: int
    rows_a_copy_lasts: int
    curves: Curves
    changes: Sequence[Change]
    periods: Sequence[Period]
    snapshots: Snapshots
    predictions: NDArray[Any] = field(default_factory=lambda: np.zeros(0, object))
    confidences: Floats = field(default_factory=lambda: np.zeros(0))
    versions: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    risks: Floats = field(default_factory=lambda: np.zeros(0))

    def __getattr__(self, name: str) -> Any:
        if name in (*_COUNTED, "rule", "features", *vars(self).get("class_scores", ())):
            return self.get(name, 0)
        raise AttributeError(f"the result has no {name!r}")

    def __str__(self) -> str:
        return f"{self.model or 'There is no model yet.'}\n\n{_scores_text(self)}"

    def _summary(self) -> dict[str, Any]:
        names = ["rows", *(score.name for score in fields(Scores))]
        names += ["mean_chunk_accuracy", "model_changes", "concept_changes", "learn_seconds"]
        return {
            **{name: getattr(self, name) for name in names},
            **self.class_scores,
            **self.counts,
            "rule": self.model and str(self.model),
            "features": self.model.features if self.model else [],
        }

    def _page(self, source: str) -> Page:
        return _stream_page(source, self)


def percent(fraction: float) -> str:
    return _number(fraction, ".1%")


def _number(value: float, style: str) -> str:
    return "n/a" if math.isnan(value) else format(value, style)


def _class_lines(result: StreamResult) -> dict[str, str]:
    if result.positive is None:
        return {}
    lines = {name: _number(result[key], style) for key, (name, style) in _CLASS_SCORES.items()}
    return {f"{result.positive}: {name}": value for name, value in lines.items()}


def _has_champion(result: StreamResult) -> bool:
    return "champion_accuracy" in result


def _beside(result: StreamResult, start: str) -> str:
    """The main score of another model, and that of the one that answered."""
    key, (name, style) = "accuracy", ("accuracy", ".1%")
    if result.positive is not None:
        name, style = _CLASS_SCORES[key := "average_precision"]
    has_champion = _has_champion(result)
    answerer, its_start = ("the champion", "champion_") if has_champion else ("the live model", "")
    its, answered = (_number(result[prefix + key], style) for prefix in (start, its_start))
    return f"{name} {its}, against {answered} for {answerer}"


def _remarks(result: StreamResult) -> list[str]:
    remarks, has_champion = [], _has_champion(result)
    if has_champion:
        remarks += [f"The live learner had {_beside(result, 'challenger_')}."]
    if not math.isnan(result["lasting_accuracy"]):
        remarks += [
            f"The model above is the one to save. Frozen copies, each used for up to "
            f"{result.rows_a_copy_lasts:,} rows, had {_beside(result, 'lasting_')}."
        ]
    if result.accuracy <= result.no_change_accuracy:
        answerer = "The champion" if has_champion else "The live model"
        remarks += [f"{answerer} is right no more often than repeating the last label."]
    return remarks


def _scores_text(result: StreamResult) -> str:
    lines = {
        "accuracy": percent(result.accuracy),
        "majority baseline": percent(result.majority_accuracy),
        "no-change baseline": percent(result.no_change_accuracy),
        "balanced accuracy": percent(result.balanced_accuracy),
        "kappa": _number(result.kappa, ".3f"),
        "temporal kappa": _number(result.kappa_temporal, ".3f"),
    }
    if not math.isnan(result.mean_chunk_accuracy):
        lines["mean over chunks"] = percent(result.mean_chunk_accuracy)
    lines |= _class_lines(result)
    lines["mean comparisons"] = _number(result.mean_comparisons, ".1f")
    lines["changes of concept"] = f"{result.concept_changes:,}"
    lines |= {_COUNTED[name]: f"{count:,}" for name, count in result.counts.items() if count}
    width = max(map(len, lines))
    scored = f"{result.scored:,} of {result.rows:,} rows scored"
    if "waiting" in result.counts:
        scored = f"{result.scored:,} events scored in {result.rows:,} records of events and labels"
    return "\n".join(
        [
            f"Test-then-train, with {scored}:",
            *(f"  {name:<{width}}  {value:>7}" for name, value in lines.items()),
            *(textwrap.fill(remark, _TEXT_WIDTH) for remark in _remarks(result)),
        ]
    )


def _stream_page(source: str, result: StreamResult) -> Page:
    title = f"Rules learned from {source}"
    ending = Section("The latest model", model_blocks(result.model) if result.model else [])
    if not result.scored:
        lead = f"Of {result.rows:,} rows, none has had both a prediction and a label to check it."
        return Page(title, lead, [], [ending])

    changes = [change.began_at for change in result.changes]
    curves = result.curves
    over_time = Picture(
        "Accuracy over time",
        "The model is worth having where its line is above the other two, which use no column. "
        "A rule that is short enough stands above its period.",
        timeline.accuracy_over_time(
            curves.rows,
            curves.accuracy,
            curves.majority_accuracy,
            curves.no_change_accuracy,
            changes,
            [(period.first_row, period.last_row, period.model) for period in result.periods],
        ),
    )
    scores: list[Block] = [
        confusion_picture(result.confusion, result.classes),
        Listing(_scores_text(result)),
        f"{BALANCED_ACCURACY} Kappa is 0 for guessing and 1 for no mistakes; temporal kappa is 0 "
        "for doing as well as repeating the last label.",
    ]
    return Page(
        title,
        f"{result.scored:,} rows were each predicted before the model saw the label and learned "
        f"from it. {_verdict(result)}",
        [
            *_headline(result),
            (f"{result.concept_changes:,}", "changes of pattern"),
            (f"{result.mean_comparisons:.1f}", "comparisons, on average"),
        ],
        [
            Section("", [over_time, *_columns_picture(result.snapshots, changes)]),
            Section(f"Finding {result.positive}", _class_blocks(result)),
            ending,
            Section("The rule of each period", _period_blocks(result) if changes else []),
            Section("All scores", scores),
        ],
    )


def _headline(result: StreamResult) -> list[tuple[str, str]]:
    if result.positive is None:
        return [
            (f"{result.accuracy:.1%}", "predicted right"),
            (f"{result.no_change_accuracy:.1%}", "by repeating the last label"),
            (f"{result.majority_accuracy:.1%}", "by guessing the commonest"),
        ]
    return [
        (percent(result.recall), f"of {result.positive} found"),
        (percent(result.precision), "of alerts right"),
        (_number(result.average_precision, ".3f"), "average precision"),
    ]


def _class_blocks(result: StreamResult) -> list[Block]:
    if result.positive is None or math.isnan(result.average_precision):
        return []
    caption = (
        "Each point is a threshold on the risk, and the dot is where the model decided. Guessing "
        "would stay on the dotted line, the true rate."
    )
    decided = result.recall, result.precision
    chart = timeline.precision_by_recall(*result.by_risk, decided, result.positive_rate)
    return [Picture("Precision against recall", caption, chart)]


def _verdict(result: StreamResult) -> str:
    if result.positive is not None:
        alerts, rate = (_number(result[key], ".2%") for key in ("alert_rate", "positive_rate"))
        return f"It called {alerts} of them {result.positive}, and {rate} were."
    baseline, way = max(
        (result.no_change_accuracy, "repeating the last label"),
        (result.majority_accuracy, "guessing the commonest label"),
    )
    lead = round(100 * (result.accuracy - baseline), 1)
    if lead <= 0:
        return f"It did no better than {way}."
    return f"It was {lead} points ahead of {way}."


def _columns_picture(snapshots: Snapshots, changes: Sequence[int]) -> list[Picture]:
    used = {name for model in snapshots.models.values() for name in model.features}
    if not used:
        return []
    caption = "The darker, the more of the model's points hung on that column at the time."
    if len(used) > timeline.MOST_COLUMNS:
        caption += f" These are the first {timeline.MOST_COLUMNS} of {len(used):,} columns used."
    if snapshots.first_row:
        caption += f" It begins where the run was resumed, after row {snapshots.first_row:,}."
    chart = timeline.columns_over_time(snapshots.models, snapshots.first_row, changes)
    return [Picture("Which columns mattered when", caption, chart)]


def _period_blocks(result: StreamResult) -> list[Block]:
    intro = "The model keeps adjusting within a period. Each rule here is from late in its period."
    if result.concept_changes > len(result.changes):
        intro += f" Only the latest {len(result.changes)} changes are kept."
    is_folded = len(result.periods) > _MOST_PERIODS_OPEN
    endings = [*result.changes, None]
    return [
        intro,
        *(
            Listing(str(period.model), _period_title(period, ending), is_folded)
            for period, ending in zip(result.periods, endings, strict=True)
        ),
    ]


def _period_title(period: Period, ending: Change | None) -> str:
    rows = f"Rows {period.first_row:,} to {period.last_row:,}"
    if ending is None:
        return rows
    old, live = f"{ending.old_accuracy_since:.0%}", f"{ending.accuracy_since:.0%}"
    if ending.positive is None:
        return f"{rows}; after that it scored {old}, and the adapting model {live}"
    return (
        f"{rows}; after that it gave a raised risk to {old} of {ending.positive}, "
        f"and the adapting model to {live}"
    )
