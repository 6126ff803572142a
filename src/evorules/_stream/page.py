"""The report of `stream`."""

from collections.abc import Sequence

from evorules._report.blocks import BALANCED_ACCURACY, confusion_picture, model_blocks
from evorules._report.charts import timeline
from evorules._report.page import Block, Listing, Page, Picture, Section
from evorules._stream.changes import Change
from evorules._stream.run import StreamResult
from evorules._stream.snapshots import Snapshots
from evorules._stream.timeline import Period

_MOST_PERIODS_OPEN = 6


def stream_page(source: str, result: StreamResult, snapshots: Snapshots, scores_text: str) -> Page:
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
        Listing(scores_text),
        f"{BALANCED_ACCURACY} Kappa is 0 for guessing and 1 for no mistakes; temporal kappa is 0 "
        "for doing as well as repeating the last label.",
    ]
    return Page(
        title,
        f"{result.scored:,} rows were each predicted before the model saw the label and learned "
        f"from it. {_verdict(result)}",
        [
            (f"{result.accuracy:.1%}", "predicted right"),
            (f"{result.no_change_accuracy:.1%}", "by repeating the last label"),
            (f"{result.majority_accuracy:.1%}", "by guessing the commonest"),
            (f"{result.concept_changes:,}", "changes of pattern"),
            (f"{result.mean_comparisons:.1f}", "comparisons, on average"),
        ],
        [
            Section("", [over_time, *_columns_picture(snapshots, changes)]),
            ending,
            Section("The rule of each period", _period_blocks(result) if changes else []),
            Section("All scores", scores),
        ],
    )


def _verdict(result: StreamResult) -> str:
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
    return (
        f"{rows}; after that it scored {ending.old_accuracy_since:.0%}, "
        f"and the adapting model {ending.accuracy_since:.0%}"
    )
