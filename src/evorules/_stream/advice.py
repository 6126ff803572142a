"""What a job says when a stream does not give what was asked of it."""

from evorules._common.phrases import listed, shown
from evorules._data.formats.delimited import OPEN_QUOTE
from evorules._data.table import MAX_CLASSES, NO_LABEL
from evorules._stream.clock import NEEDS_A_UNIT
from evorules._stream.result import StreamResult
from evorules._stream.runner import StreamRunner
from evorules._stream.source import BadRecord

_SMALLEST_USEFUL_CHUNK = 10
_LABELS_TO_JUDGE_BY, _LABELS_TO_MISS_A_CLASS = 200, 5000


def advice_on(record: BadRecord, is_live: bool) -> str:
    if record.is_unfinished:
        return " (if it is still being written, run the command again later)"
    if len(record.position.classes) == MAX_CLASSES:  # the fault is the target's
        return ""
    if NEEDS_A_UNIT in record.cause and record.position.records == 1:  # or the option's
        return ""
    if is_live and record.cause == OPEN_QUOTE:
        return " (on a pipe a cell cannot hold a line break; send such records as JSON Lines)"
    if is_live and record.position.records == 1 and record.position.header:
        return " (on a pipe the first line with a separator is the header, so remove any title)"
    return " (--on-error skip would go on without this record)"


def doubt_about(runner: StreamRunner) -> str | None:
    """What a run that may last for months should not keep to itself until it ends."""
    state = runner.state
    # With a default label, a rare class may be a long time coming.
    enough = _LABELS_TO_JUDGE_BY if state.default_label is None else _LABELS_TO_MISS_A_CLASS
    if state.has_one_class and runner.learner.n_learned >= enough:
        return _one_class(runner)
    if runner.learner.n_learned >= _LABELS_TO_MISS_A_CLASS and (lack := _lacks_positive(runner)):
        return lack
    if state.wait and state.by_id and state.by_id.n_deadlines >= state.max_waiting:
        return "more events come in one wait than --max-waiting, so only a sample is learned"
    if state.default_label is not None and not state.wait and not runner.learner.n_learned:
        return f"nothing is learned: without --wait, an event waits for {state.max_waiting:,} more"
    return None


def _one_class(runner: StreamRunner) -> str:
    counts, state = runner.state.baselines.counts, runner.state
    label = runner.schema.classes[counts.argmax()] if counts.any() else state.default_label
    problem = f"every label is {shown(str(label))}, so there is no score and no model to save"
    if state.default_label is None:
        return f"{problem}; if events without a label are of another class, give --default-label"
    return f"{problem}; --default-label is for the class that is never labelled"


def _lacks_positive(runner: StreamRunner) -> str | None:
    positive, classes = runner.state.positive, runner.schema.classes
    if positive is None or positive.code(classes) != NO_LABEL:
        return None
    known = listed(list(map(str, classes)))
    return f"no label is the positive class {shown(str(positive.label))}; they are {known}"


def why_no_result(runner: StreamRunner, result: StreamResult) -> str | None:
    """What keeps a stream that has ended from giving a result, and what would do instead."""
    first_model_after, chunk_size, _ = runner.rhythm
    if not (n_labels := result.labels_learned):
        if (wait := runner.state.wait) and result.waiting:
            return f"no event has been followed by a time {wait} later, which would end its wait"
        return "no row has a label to learn from" if result.rows else "there are no rows"
    if result.has_one_class:
        return _one_class(runner)
    if lack := _lacks_positive(runner):
        return lack
    if first_model_after == 1 or result.scored:
        return None
    # The third chunk is the first to be scored, and its rows must come after the delay.
    fitting = (n_labels - runner.state.delay.rows) // 3
    advice = f"--chunk-size {fitting} or less, or " if fitting >= _SMALLEST_USEFUL_CHUNK else ""
    return (
        f"{n_labels:,} labelled rows are too few: the method learns from two chunks of "
        f"{chunk_size:,} before it predicts; use {advice}--method adaptive"
    )
