"""A runner on a file, a pipe or a topic: read, answer, learn, and save from time to time."""

import logging
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evorules._common.checks import check_number
from evorules._common.errors import InputError
from evorules._common.files import PathLike, remove_drafts
from evorules._common.outputs import check_outputs
from evorules._common.topics import as_topic
from evorules._data.batch import Header
from evorules._data.options import ReadOptions
from evorules._learning.columns import StreamColumns
from evorules._model.inputs import Matcher
from evorules._stream.advice import advice_on, doubt_about, why_no_result
from evorules._stream.events import EventLog
from evorules._stream.inputs import Input, TopicInput
from evorules._stream.kafka.client import TopicError
from evorules._stream.kafka.consumer import Consumer
from evorules._stream.kafka.producer import Producer
from evorules._stream.kafka.settings import Settings
from evorules._stream.logs import STANDARD_OUTPUT, hold, lock_for
from evorules._stream.matching import ById
from evorules._stream.outputs import Outputs
from evorules._stream.reading import Piece
from evorules._stream.result import StreamResult
from evorules._stream.resuming import resume
from evorules._stream.runner import StreamRunner
from evorules._stream.saving import SECONDS_BETWEEN_MODELS, Chore, save_models, try_to
from evorules._stream.scores import Scores
from evorules._stream.source import BadRecord, Block, MismatchError, Position
from evorules._stream.state import Progress

_LOG = logging.getLogger("evorules")

SECONDS_BETWEEN_CHECKPOINTS = 30
START_OVER = "to start over, delete the checkpoint or name another"


class StreamJob:
    """All that `evorules stream` does, once. The parameters are its options of the same names.

    `source` is a file, a named pipe, "-" for standard input, or "kafka://HOST:PORT/TOPIC", as
    `predictions` may be too. `kafka_config` is a file or a dict, and `reading` are the options of
    `read_table`. If the `checkpoint` exists, the `runner` goes on from it. With `rejects`, bad
    records go there, and otherwise the first ends the job. Notes go to the logger "evorules".
    """

    def __init__(
        self,
        runner: StreamRunner,
        source: PathLike,
        *,
        id: str | None = None,
        time: str | None = None,
        predictions: PathLike | None = None,
        events: PathLike | None = None,
        rejects: PathLike | None = None,
        model: PathLike | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: float = SECONDS_BETWEEN_CHECKPOINTS,
        kafka_config: PathLike | Mapping[str, Any] | None = None,
        **reading: Any,
    ) -> None:
        check_number("checkpoint_every", checkpoint_every, 0, float("inf"))
        if runner.state.wait and time is None:
            raise InputError("a wait needs --time, the column with each record's time")
        self.runner, self._id, options = runner, id, ReadOptions(**reading)
        topic, self._sink = as_topic(source), as_topic(predictions)
        if topic and self._sink and topic.name == self._sink.name:
            raise InputError(f"{topic}: the answers would be read again; give them another topic")
        if kafka_config and not (topic or self._sink):
            raise InputError("--kafka-config needs a topic, written kafka://HOST:PORT/TOPIC")
        self._kafka = Settings(kafka_config)
        facts = options, id, time, checkpoint is not None
        self._input = (
            TopicInput(str(topic), *facts, topic, self._kafka) if topic else Input(source, *facts)
        )
        self._consumer: Consumer | None = None
        # In the order of writing: a version is on record before a prediction names it.
        logs = {"events": events, "rejects": rejects, "predictions": not self._sink and predictions}
        self._logs = {role: Path(path) for role, path in logs.items() if path}
        self._model = Path(model) if model else None
        self._checkpoint = Path(checkpoint) if checkpoint else None
        champion = runner.champion_file.path if runner.champion_file else None
        inputs = map(Path, filter(None, [source, options.labels, champion, self._kafka.path]))
        outputs = [*self._logs.values(), self._model, self._checkpoint]
        check_outputs(inputs, [path for path in outputs if path != STANDARD_OUTPUT])
        # A live input has no end. A plain run on a file leaves all of its outputs or nothing.
        self.is_live = self._input.is_live
        self.is_lasting = self.is_live or checkpoint is not None
        self.result: StreamResult | None = None
        self._chores = [
            Chore(self._save_checkpoint, checkpoint_every),
            Chore(self._save_model, SECONDS_BETWEEN_MODELS[runner.state.by is not None]),
        ]
        self._is_stopped = self._has_checkpoint = self._is_past_last_checkpoint = False
        self._is_new_input = True
        self._failure: OSError | None = None
        self._doubts: set[str] = set()

    def run(self) -> StreamResult:
        """Go on until the input ends, or until `stop`."""
        for _ in self.steps():
            pass
        assert self.result is not None
        return self.result

    def stop(self) -> None:
        """Have the job save and end at its next pause. A signal handler or a thread may call it."""
        self._is_stopped = True

    def steps(self) -> Generator[None, None, None]:
        """`run`, with a pause after every few rows, and five times a second while a pipe is idle.

        If the last save fails, that is raised once there is a `result`.
        """
        with ExitStack() as stack:
            self._open(stack)
            stack.callback(lambda: setattr(self.runner, "rows_after_job", self.runner.state.rows))
            try:
                for _ in self._connect(stack):
                    if self._is_stopped:
                        break
                    yield
                else:
                    yield from self._read_to_the_end()
            except TopicError:
                # What has been learned may have left the topic before the next run.
                try_to(self._save_checkpoint)
                raise
            except MismatchError as error:
                if not self._has_checkpoint:
                    raise InputError(f"unlike the model's training data, {error}") from error
                cause = f"unlike the checkpoint's input, {error}"
                raise InputError(f"{self._checkpoint}: {cause}; {START_OVER}") from error
            except InputError:
                self.runner.release_versions()
                self._flush()
                raise
            if self._is_stopped and not self.is_lasting:
                raise InterruptedError("stopped before the end, so the outputs are as they were")
            self._finish()
        if self._failure:
            raise self._failure

    def _open(self, stack: ExitStack) -> None:
        runner = self.runner
        if path := self._checkpoint:
            stack.enter_context(hold(lock_for(path), f"{path}: the checkpoint"))
            for saved in filter(None, [path, self._model]):
                remove_drafts(saved)
            if path.exists():
                resume(runner, path, self._input)
                self._has_checkpoint = True
        runner.look_for_champion()
        if not (self._has_checkpoint and runner.state.progress):
            runner.state.progress = self._input.new_progress()
        self._progress: Progress = runner.state.progress
        if self._id is not None:
            runner.state.by_id = runner.state.by_id or ById()
        producer = self._sink and Producer(self._sink, self._kafka, lambda: self._is_stopped)
        self._outputs = Outputs(self._logs, producer, self._checkpoint, self.is_lasting, stack)
        if log := self._outputs.logs.get("events"):
            stack.callback(setattr, runner, "events", runner.events)
            runner.events = EventLog(log, self._outputs.has_answers, is_live=self.is_live)

    def _connect(self, stack: ExitStack) -> Iterator[None]:
        """Reach any topics, so that wrong settings show before a record is read."""
        if producer := self._outputs.producer:
            yield from producer.reach(is_first_run=not self._has_checkpoint)
        if isinstance(source := self._input, TopicInput):
            yield from source.open(self._progress, not self._has_checkpoint, stack)

    def _read_to_the_end(self) -> Iterator[None]:
        progress = self._progress
        is_same_file = self._input.is_same_file(self.runner, progress)
        if not is_same_file:
            progress.answered, progress.first_rows = 0, ()
            progress.read = (0, None if self.is_live else 0)
            if not self.is_live:
                progress.position = replace(progress.position, records=0)
        items = self._input.read(self.runner, progress.position, _LOG.warning)
        # The reader refuses other columns at the start, before anything has been written.
        first = next(items, None)
        self._begin(is_same_file)
        for item in chain([first], items):
            for _ in chain(self._take(item) if item else (), [None]):
                self._do_chores()
                yield
            if self._is_stopped:
                return

    @property
    def _is_placed(self) -> bool:
        """A new file or pipe replaces the checkpoint's input only once it has given a record."""
        return self._consumer is not None or not self._is_new_input

    def _do_chores(self) -> None:
        place: object = self._progress.records
        if self._outputs.producer:
            self._outputs.producer.watch()
        if self._consumer:
            self._consumer.advance(self._progress.records)
            place = list(self._consumer.offsets.values())
        if self.is_lasting and self._is_placed and not self.runner.state.versions.held:
            for chore in self._chores:
                chore.do_if_due(place)

    def _begin(self, is_same_file: bool) -> None:
        """Bring the outputs in line with the checkpoint."""
        runner, outputs, progress = self.runner, self._outputs, self._progress
        marks, self._is_new_input = progress.marks, not is_same_file
        topic = None
        if isinstance(self._input, TopicInput):
            topic, self._consumer = self._input.topic.name, self._input.consumer
        if not self._has_checkpoint:
            outputs.start_afresh()
        elif is_same_file:
            _LOG.info(f"Resuming after record {progress.records:,}.")
            outputs.wind_back(marks)
        else:
            going_on = f"all of {self._input.name} is taken as new"
            if self._consumer:
                going_on = f"{self._input.name} is read from {self._consumer.start_point}"
            _LOG.info(f"Resuming with what {runner.state.rows:,} earlier rows taught; {going_on}.")
            outputs.carry_on(marks)
            if topic and topic == progress.topic:
                # A replay may come in another order, so the versions that have answered stay.
                outputs.wind_back(marks, but="events")
            if events := outputs.files.get("events"):
                lines = events.lines_after(marks.get("events"))
                runner.skip_used_versions(lines)
            runner.release_versions()
        progress.topic = topic
        outputs.add_header(self._id, runner.state.positive_label)
        outputs.flush()
        if topic:  # where it begins must outlast a kill
            try_to(self._save_checkpoint)

    def _take(self, item: Block | BadRecord) -> Iterator[None]:
        runner, progress = self.runner, self._progress
        if isinstance(item, BadRecord) and "rejects" not in self._logs:
            if self._has_checkpoint:
                self._save_checkpoint()
            if self.is_lasting:
                self._save_model()
            raise InputError(self._input.locate(item)[1] + advice_on(item, self.is_live))
        runner.schema.target = item.position.target
        if self._is_new_input:
            self._start_input(item)
        if item.is_unfinished and not self._is_past_last_checkpoint:
            _LOG.warning("The last record may be half written, so the checkpoint ends before it.")
            self._save_last_checkpoint()
        progress.read, progress.first_rows = (item.position.records, item.position.checksum), ()
        runner.adopt(item.position.columns)
        position = replace(item.position, columns=StreamColumns())  # the runner saves those
        if isinstance(item, Block):
            yield from self._answer(item, position)
        else:
            self._outputs.add_reject(item, self._input.locate(item)[0])
            runner.state.rejected += 1
            progress.position = position
            self._flush()

    def _start_input(self, first: Block | BadRecord) -> None:
        runner, source, self._is_new_input = self.runner, self._input, False
        apart = {self._id, source.time_column, first.position.target, *source.options.ignore}
        names = tuple(name for name in first.position.header if name not in apart)
        for model in runner.expected if names else ():
            if not (matcher := Matcher(model)).was_unnamed:
                matcher.places(Header(names, source.name))
        if runner.events:
            runner.events.add_start(
                runner.state.rows, runner.version, runner.setup, first.position.target
            )
        self._outputs.flush()
        # From here on, a kill leaves outputs that the next run must know about.
        try_to(self._save_checkpoint)

    def _answer(self, block: Block, position: Position) -> Iterator[None]:
        """In pieces, so that a large block holds up neither a stop nor a display."""
        runner, progress, n_rows = self.runner, self._progress, len(block.table)
        progress.position = replace(position, records=progress.position.records)
        timeline = runner.state.timeline
        while (start := progress.answered) < n_rows:
            if self._is_stopped and not self.is_live:
                return
            piece, n_changes = (
                slice(start, min(n_rows, start + runner.rows_until_check)),
                timeline.n_changes,
            )
            ids = None if block.ids is None else block.ids[piece]
            rows = Piece(piece, block.table.take(piece), block.position.columns, {})
            times = None if block.times is None else block.times[piece]
            answers = runner.feed(rows, block.labels.take(piece), ids, times=times)
            progress.answered = piece.stop
            self._outputs.add_answers(answers, runner.schema.classes, ids)
            self._flush()
            if timeline.n_changes > n_changes:
                _LOG.info(str(timeline.changes[-1]))
            if self.is_lasting and (doubt := doubt_about(runner)) and doubt not in self._doubts:
                self._doubts.add(doubt)
                _LOG.warning(f"So far, {doubt}.")
            yield
        progress.position, progress.answered = position, progress.answered - n_rows

    def _flush(self) -> None:
        if self.runner.state.versions.held:
            return  # predictions wait with the versions that they name
        try:
            self._outputs.flush()
        except BrokenPipeError:
            # A file's unanswered rows are read again; a pipe's are gone, so keep what they taught.
            if self.is_live and not self._consumer:
                self._save_checkpoint()
                self._save_model()
            raise

    def _finish(self) -> None:
        self._save_last_checkpoint()
        result = self.runner.result(final=not self._is_stopped)
        if reason := why_no_result(self.runner, result):
            # A few rows of one class are a fair test of the plumbing, unless a model was asked for.
            is_trial = result.has_one_class and not (self._model or result.waiting)
            if not (self._has_checkpoint or self._is_stopped or self._failure or is_trial):
                raise InputError(f"{self._input.name}: {reason}")
            _LOG.warning(f"So far, {reason}.")
        self.result, scores = result, {score.name: result[score.name] for score in fields(Scores)}
        self.runner.add_metrics(scores | result.class_scores, result.model_version)
        try:
            self._outputs.flush()
            self._outputs.deliver()
            self._save_model(result)
            if self._model and result.model and result.counts.get("keys"):
                its_own = self._model.with_stem(f"{self._model.stem}.by-KEY")
                _LOG.info(f"The shared model is {self._model}, and each key's own is {its_own}.")
        except OSError as error:
            self._failure = self._failure or error

    def _save_last_checkpoint(self) -> None:
        """What follows is done again if the file grows and the run is resumed."""
        try:
            self._save_checkpoint()
        except OSError as error:
            if self._has_checkpoint and error.strerror:
                error.strerror = f"{error.strerror}; the last good checkpoint stays"
            self._failure = error
        self._is_past_last_checkpoint = True

    def _save_checkpoint(self) -> None:
        """First the answers, then the checkpoint, then the commit: a kill between loses nothing."""
        if not (self._checkpoint and self._is_placed) or self._is_past_last_checkpoint:
            return
        if self.runner.state.versions.held:  # the checkpoint has these, but no predictions
            self._outputs.flush()
        self._outputs.deliver()
        if self._consumer:
            self._consumer.advance(self._progress.records)
        self._progress.marks = self._outputs.marks()
        self.runner.save(self._checkpoint)
        self._has_checkpoint = True
        if self._consumer:
            self._consumer.commit()

    def _save_model(self, result: StreamResult | None = None) -> None:
        if self._model:
            save_models(self.runner, self._model, result)
