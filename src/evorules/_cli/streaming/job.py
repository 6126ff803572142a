"""One run of `evorules stream`: read, answer, learn, and save from time to time."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from evorules._cli.console import say
from evorules._cli.streaming.display import change_text, show_progress
from evorules._cli.streaming.logs import hold, lock_for
from evorules._cli.streaming.method import choose_settings, why_too_short
from evorules._cli.streaming.options import OnError, Request
from evorules._cli.streaming.outputs import Outputs
from evorules._cli.streaming.resume import is_same_file, refusal, start_or_resume
from evorules._cli.streaming.signals import catch
from evorules._common.errors import InputError
from evorules._common.files import remove_drafts
from evorules._data.reading import BadRecord, Block, MismatchError, Position, read_stream
from evorules._data.table import MAX_CLASSES
from evorules._model.model import with_times
from evorules._stream.changes import Change
from evorules._stream.checkpoint import write_checkpoint
from evorules._stream.run import StreamResult, StreamRun
from evorules._stream.snapshots import Snapshots

_SECONDS_BETWEEN_CHECKPOINTS = 30.0
_SECONDS_BETWEEN_MODELS = 1.0
_ROWS_BETWEEN_METRICS = 1000


@dataclass(frozen=True)
class Outcome:
    """`counts` are of records that were not learned. `cut_short_by` is a signal's number, or 0.

    `failure` is why the last checkpoint or model could not be saved.
    """

    result: StreamResult
    counts: dict[str, int]
    cut_short_by: int
    snapshots: Snapshots
    failure: OSError | None


def run_job(request: Request) -> Outcome:
    with ExitStack() as stack:
        return _Job(request, stack).work()


@dataclass
class _Chore:
    """A save that is due every so many `seconds`, if the stream has moved since the last."""

    save: Callable[[], None]
    seconds: float
    done_at: float = field(default_factory=time.monotonic)
    records_then: int | None = None

    def do_if_due(self, records: int) -> None:
        if records == self.records_then or time.monotonic() - self.done_at < self.seconds:
            return
        if _try_to(self.save):
            self.records_then = records
        self.done_at = time.monotonic()


def _try_to(save: Callable[[], None]) -> bool:
    """After a failure events can still be answered, and the disk may have room again next time."""
    try:
        save()
    except OSError as error:
        say(f"Could not save {error.filename}: {error.strerror}. It is as it was; will try again.")
        return False
    return True


class _Job:
    def __init__(self, request: Request, stack: ExitStack) -> None:
        self.request, files = request, request.files
        self.settings = choose_settings(request.learning, request.seed)
        self.stop = stack.enter_context(catch(ctrl_c=request.is_lasting))
        if files.checkpoint:
            stack.enter_context(
                hold(lock_for(files.checkpoint), f"{files.checkpoint}: the checkpoint")
            )
            for path in filter(None, [files.checkpoint, files.model]):
                remove_drafts(path)
        self.has_checkpoint = bool(files.checkpoint and files.checkpoint.exists())
        self.learner, self.progress = start_or_resume(request, self.settings)
        self.outputs = Outputs(request, self.progress, stack)
        self.run = StreamRun(self.settings, self.learner, self.progress.state)
        self.snapshots = Snapshots(first_row=self.run.state.rows)
        self.run.on_look = self._record_look
        if self.outputs.records_versions:
            self.run.on_version = self.outputs.add_version
        self.show = stack.enter_context(show_progress(self.run, files.use_standard_output))
        self.is_past_last_checkpoint = False
        self.failure: OSError | None = None
        self.chores = []
        if request.is_lasting:
            every = files.checkpoint_every
            seconds = _SECONDS_BETWEEN_CHECKPOINTS if every is None else every
            self.chores.append(_Chore(self._save_checkpoint, seconds))
            self.chores.append(_Chore(self._save_model, _SECONDS_BETWEEN_MODELS))

    def work(self) -> Outcome:
        try:
            self._read_to_the_end()
        except MismatchError as error:
            cause = f"unlike the checkpoint's input, {error}"
            raise refusal(self.request.files.checkpoint, cause) from error
        if self.stop.signal and not self.request.is_lasting:
            raise SystemExit(128 + self.stop.signal)
        self._save_last_checkpoint()
        result = self.run.result() if self.stop.signal else self.run.finish()
        if reason := why_too_short(self.settings, self.run.state):
            if not (self.has_checkpoint or self.stop.signal or self.failure):
                raise InputError(f"{_name(self.request)}: {reason}")
            say(f"So far, {reason}.")
        self.outputs.add_metrics(
            self.learner.version, self.run.state.tally.scores(), self._counts()
        )
        try:
            self.outputs.flush()
            self._save_model()
        except OSError as error:
            self.failure = self.failure or error
        self.snapshots.add(result.rows, result.model)
        cut_short_by = 0 if self.request.is_live else self.stop.signal
        return Outcome(result, self._counts(), cut_short_by, self.snapshots, self.failure)

    def _read_to_the_end(self) -> None:
        request, progress = self.request, self.progress
        is_same = is_same_file(request, self.learner, progress)
        if not is_same:
            progress.answered, progress.source = 0, ()
            progress.read = (0, None if request.is_live else 0)
            if not request.is_live:
                progress.position = replace(progress.position, records=0)
        items = read_stream(
            request.data,
            request.reading.options(),
            id_column=request.late.id_column,
            resume=progress.position if self.has_checkpoint else None,
            may_grow=request.files.checkpoint is not None,
            note=say,
        )
        # The reader refuses other columns at the start, before anything has been written.
        first = next(items, None)
        self._begin(is_same)
        for item in chain([first], items):
            if item is not None:
                self._take(item)
            self._tidy_up()
            if self.stop.signal:
                return

    def _begin(self, is_same_file: bool) -> None:
        """Bring the outputs in line with the checkpoint."""
        request, version = self.request, self.learner.version
        if not self.has_checkpoint:
            self.outputs.start_afresh()
        elif is_same_file:
            say(f"Resuming after record {self.progress.records:,}.")
            self.outputs.wind_back()
        else:
            say(
                f"Resuming with what {self.run.state.rows:,} earlier rows taught; "
                f"all of {_name(request)} is taken as new."
            )
            self.outputs.carry_on(version)
        self.outputs.add_header(request.late.id_column)
        self.outputs.flush()
        self.is_new_input = not (self.has_checkpoint and is_same_file)

    def _take(self, item: Block | BadRecord) -> None:
        if isinstance(item, BadRecord) and self.request.files.on_error is OnError.STOP:
            if self.has_checkpoint:
                self._save_checkpoint()
            if self.request.is_lasting:
                self._save_model()
            raise InputError(item.message + _advice(item, self.request.is_live))
        if self.is_new_input:
            self.is_new_input = False
            method, target = self.request.learning.method, item.position.target
            self.outputs.add_event("start", self.learner.version, method=method, target=target)
            self.outputs.flush()
            # From here on, a kill leaves outputs that the next run must know about.
            _try_to(self._save_checkpoint)
        if item.is_unfinished and not self.is_past_last_checkpoint:
            say("The last record may be half written, so the checkpoint ends before it.")
            self._save_last_checkpoint()
        if isinstance(item, Block):
            self._answer(item)
        else:
            self.progress.rejected += 1
            self.progress.position = item.position
            self._note_read(item.position)
            self.outputs.add_reject(item)
            self._flush()

    def _answer(self, block: Block) -> None:
        """In pieces, so that a large block holds up neither a stop nor the display."""
        progress, n_rows = self.progress, len(block.table)
        progress.position = replace(block.position, records=progress.position.records)
        self._note_read(block.position)
        progress.times.update(block.table.times)
        while (start := progress.answered) < n_rows:
            if self.stop.signal and not self.request.is_live:
                return
            piece = slice(start, min(n_rows, start + self.run.rows_until_look))
            ids = [id_ or "" for id_ in block.ids[piece]] if block.ids else []
            answers = self.run.feed(block.table.take(piece), block.labels.take(piece), ids)
            progress.answered = piece.stop
            self.outputs.add_answers(answers, ids)
            self._flush()
            self._tidy_up()
        progress.position, progress.answered = block.position, progress.answered - n_rows

    def _note_read(self, position: Position) -> None:
        self.progress.read, self.progress.source = (position.records, position.checksum), ()

    def _flush(self) -> None:
        try:
            self.outputs.flush()
        except BrokenPipeError:
            # A file's unanswered rows are read again; a pipe's are gone, so keep what they taught.
            if self.request.is_live:
                self._save_checkpoint()
                self._save_model()
            raise

    def _tidy_up(self) -> None:
        self.show()
        if not self.is_new_input:
            for chore in self.chores:
                chore.do_if_due(self.progress.records)

    def _record_look(self, change: Change | None) -> None:
        state, version = self.run.state, self.learner.version
        if self.request.files.report:
            self.snapshots.offer(state.rows, self.learner.model)
        if change:
            say(change_text(change))
        if not self.request.files.events:
            return
        if change:
            self.outputs.add_change(version, change)
        if state.rows % _ROWS_BETWEEN_METRICS == 0:
            self.outputs.add_metrics(version, state.tally.scores(), self._counts())

    def _counts(self) -> dict[str, int]:
        counts = {"rejected": self.progress.rejected}
        if by_id := self.run.state.by_id:
            waiting = len(by_id.slot_of)
            counts |= {"waiting": waiting, "dropped": by_id.dropped, "unmatched": by_id.unmatched}
        return counts

    def _save_last_checkpoint(self) -> None:
        """What follows is done again if the file grows and the run is resumed."""
        try:
            self._save_checkpoint()
        except OSError as error:
            if self.has_checkpoint:
                error.strerror = f"{error.strerror}; the last good checkpoint stays"
            self.failure = error
        self.is_past_last_checkpoint = True

    def _save_checkpoint(self) -> None:
        if self.is_past_last_checkpoint:
            return
        if (path := self.request.files.checkpoint) and not self.is_new_input:
            self.outputs.mark()
            write_checkpoint(path, self.settings, self.request.seed, self.learner, self.progress)
            self.has_checkpoint = True

    def _save_model(self) -> None:
        if (path := self.request.files.model) and (model := self.learner.model()):
            model = with_times(model, self.progress.times)
            replace(model, target=self.progress.position.target).save(path)


def _advice(record: BadRecord, is_live: bool) -> str:
    if record.is_unfinished:
        return " (if it is still being written, run the command again later)"
    if len(record.position.classes) == MAX_CLASSES:  # the fault is the target's
        return ""
    if is_live and record.position.records == 1 and record.position.header:
        return " (on a pipe the first line with a separator is the header, so remove any title)"
    return " (--on-error skip would go on without this record)"


def _name(request: Request) -> str:
    return "standard input" if str(request.data) == "-" else str(request.data)
