"""Our default for streams: a short memory that follows each label, and a long one that holds still.

Labels are learned by the short memory, and handed on to the long one at reviews. The long memory
sleeps unless labels are late, a class is rare, or the user has asked for what only it can give.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct, msgpack

from evorules._common.arrays import Floats, Ints, enlarged
from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._learning.schema import Schema
from evorules._learning.stream import (
    PREDICT_FIRST,
    UNLEARNED,
    Examples,
    Forecast,
    LearnerState,
    Recorder,
    Rhythm,
    StreamLearner,
    drift_check_interval,
    newest_equal,
)
from evorules._learning.threads import one_blas_thread
from evorules._learning.weights import ClassWeight, check_class_weight, stated_weight
from evorules._model.logistic import Outcomes
from evorules._model.model import Model
from evorules._rules import long_models
from evorules._rules.kernels import programs
from evorules._rules.kernels.adaptive import LABEL, SIZE, VERSION
from evorules._rules.long_cards import Card, brier
from evorules._rules.long_fitting import Fitting
from evorules._rules.long_memory import LongMemory, LongState
from evorules._rules.reservoir import Reservoir
from evorules._rules.short_memory import ShortMemory, ShortSettings
from evorules._rules.tables.constraints import Monotonic, check_constraints
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.line_values import LineValues

# In labels. With a rare class, a review waits until the long memory has as many ticks.
_REVIEW_EVERY, _LONGEST_WAIT = 250, 2000

# Labels are late from this mean lag on. The highest lag fades by this in each interval.
_LATE, _LAG_KEPT, _LONGEST_FIRST_LAG = 200, 0.9, 1000
# As in the kernel, which notes in a row's cached scores how many labels it had learned.
_CLOCK, _CLOCK_PERIOD = struct.Struct("f"), 2**24

# The share of labels outside the commonest class at which the long memory wakes, and may sleep.
_RARE, _NO_LONGER_RARE, _LABELS_TO_TELL = 0.01, 0.02, 2000

# The short memory's loss is the least of many, so the long one's may be so much higher.
_LOSS_MEMORY, _ALLOWANCE, _LEAD_KEPT = 1000, 1.05, 0.7
# A lead of less than this loss may be no more than the luck of a rare class's few labels.
_SLACK = 3.0

_LASTING_ROWS, _LASTING_HALF_LIFE, _BEFORE_A_CHANGE = 6000, 2000, 1 / 8


@dataclass(frozen=True, kw_only=True)
class Adaptive:
    """`monotonic_cst` is of the risk of `constrained_class`, or else of the greater of two."""

    method = "adaptive"

    update_every: int = 1
    max_comparisons: int = 60
    class_weight: ClassWeight = None
    monotonic_cst: Monotonic = None
    keep_rules: Sequence[str] | None = None
    constrained_class: str | None = None

    def __post_init__(self) -> None:
        check_integer("update_every", self.update_every, 1, 10**9)
        check_integer("max_comparisons", self.max_comparisons, 1, 10**9)
        check_class_weight(self.class_weight)
        check_constraints(self.monotonic_cst, self.keep_rules)
        if isinstance(self.monotonic_cst, np.ndarray):  # so that settings can be compared
            object.__setattr__(self, "monotonic_cst", self.monotonic_cst.tolist())

    def rhythm(self) -> Rhythm:
        return Rhythm(1, self.update_every, drift_check_interval(self.update_every))

    def start(self, schema: Schema, seed: int, jobs: int) -> "AdaptiveLearner":
        """A row's work takes microseconds, too little to share, so `jobs` changes nothing."""
        return AdaptiveLearner(self, schema, seed)


class _Standing(Struct):
    """Which memory answers, and why. `published` is the long one's card while that does.

    `total_lag` is of the labels since the review at `checked_at`, and the long memory has had the
    labels up to `handed_on`. It leads the short one by `lead`, a fading sum of losses.
    """

    published: Card | None = None
    decision_points: tuple[float, ...] = ()
    version: int = 0
    version_offset: int = 0
    lag: float = 0.0
    total_lag: int = 0
    checked_at: int = 0
    handed_on: int = 0
    loss: float = 0.0
    lead: float = 0.0
    long: LongState | None = None


class AdaptiveLearner(StreamLearner):
    # A state of the short memory alone is that of a learner whose long memory sleeps.
    search_name = ShortMemory.search_name

    def __init__(self, settings: Adaptive, schema: Schema, seed: int) -> None:
        self._settings, self.schema, self._seed = settings, schema, seed
        every = settings.update_every
        own = ShortSettings(settings.method, every, settings.max_comparisons, settings.class_weight)
        self.short = ShortMemory(own, schema, seed)
        self.long: LongMemory | None = None
        self._interval = every * math.ceil(_REVIEW_EVERY / math.sqrt(every))
        self._is_constrained = bool(settings.monotonic_cst or settings.keep_rules)
        self._standing, self._n_learned, self._next_review = _Standing(), 0, 1
        self._program: programs.Program | None = None
        self._size = 0
        self._limits: tuple[object, Limits] = None, Limits(0, 0.0)
        self._last_model: tuple[object, Model] | None = None

    @property
    def version(self) -> int:
        standing = self._standing
        return standing.version if self._program else self.short.version + standing.version_offset

    @property
    def n_learned(self) -> int:
        return self._n_learned

    @property
    def n_classes(self) -> int:
        return max(self.short.n_classes, len(self._standing.decision_points))

    def n_cached_scores(self) -> int:
        return self.short.n_cached_scores()

    def process(
        self, examples: Examples, steps: Ints, forecast: Forecast, recorder: Recorder | None = None
    ) -> None:
        lessons = np.flatnonzero(steps < 0)
        to_learn, all_clocks, start = ~steps[lessons], forecast.cached_scores[:, 0], 0
        if self._is_constrained and len(to_learn):
            self._check_constraints(int(examples.labels[to_learn].max()))
        while start < len(steps):
            n_due = self._next_review - self._n_learned
            stop = lessons.item(n_due - 1) + 1 if n_due <= len(lessons) else len(steps)
            part, learned = steps[start:stop], to_learn[:n_due]
            start, lessons, to_learn = stop, lessons[n_due:], to_learn[n_due:]
            # The kernel sets the clock of a row that it has no scores for only when it learns it.
            were_early = all_clocks[learned] == 0
            if self._program:
                self.record(part, recorder)
                self.short.process(examples, part, forecast)
            else:
                offset = self._standing.version_offset
                self.short.process(examples, part, forecast, recorder, offset)
            self._answer(examples.values, part, forecast)
            if self._n_learned == 0:
                all_clocks[part[part >= 0]] = 0
                self._note_unanswered(len(part) - len(learned))
            clocks = np.where(were_early, 0, all_clocks[learned])
            lags = (self._n_learned + np.arange(len(clocks)) - clocks) % _CLOCK_PERIOD
            self._note_labels(len(lags), int(lags[lags > 0].sum()))

    def predict_row(self, row: Floats) -> tuple[int, list[float], bytes]:
        label, probabilities, cached_scores = self.short.predict_row(row)
        if self._n_learned == 0:
            cached_scores = _CLOCK.pack(0) + cached_scores[_CLOCK.size :]
            self._note_unanswered(1)
        if self._program:
            labels, risks = np.zeros(1, np.int64), np.zeros((1, len(probabilities)))
            programs.predict(self._program, row, PREDICT_FIRST, labels, risks)
            return labels.item(), risks.tolist()[0], cached_scores
        return label, probabilities, cached_scores

    def learn_row(self, row: Floats, label: int, weight: float, cached_scores: bytes) -> None:
        if self._is_constrained:
            self._check_constraints(label)
        self.short.learn_row(row, label, weight, cached_scores)
        clock = _CLOCK.unpack_from(cached_scores)[0] if cached_scores else math.nan
        self._note_labels(1, int(self._n_learned - clock) % _CLOCK_PERIOD if clock >= 0 else 0)

    def unlearn(self, row: Floats, label: int) -> None:
        self.short.unlearn(row, label)
        if self.long:
            rows = self.long.rows
            place = newest_equal(rows.values, rows.labels == label, row)
            self.long.rows = rows.take(np.delete(np.arange(len(rows.labels)), place))

    def model(self) -> Model | None:
        standing = self._standing
        if standing.published is None:
            return self.short.model()
        return self._model_of(standing.published, standing.decision_points)

    def lasting_model(self) -> Model | None:
        """The long memory's or, while it sleeps, the short one's longer cards refitted as one."""
        if self._program or self.n_classes < 2:
            return self.model()
        if self.long:
            return self._model_of(self.long.card, self._decision_points())
        rows = self.short.newest(_LASTING_ROWS)
        weights = rows.weights * (rows.weights.sum() / (rows.weights @ rows.weights))
        ages = np.arange(len(weights))[::-1]
        weights *= 0.5 ** (ages / _LASTING_HALF_LIFE)
        weights[ages >= self.short.n_since_change] *= _BEFORE_A_CHANGE
        limits = self._current_limits()
        with one_blas_thread():
            lines = LineValues(self.schema.names, rows.values)
            outcomes = Outcomes.of(rows.labels, self.n_classes, weights.astype(np.float32))
            card = Fitting(self.schema, lines, outcomes, limits).chosen_from(self.short.rules())
        return self._model_of(card, self._decision_points())

    def start_from(self, model: Model) -> None:
        """Before any label. The schema must have the model's columns, and its classes first."""
        self._check_constraints(len(model.classes) - 1)
        card = long_models.card_of(model, self.schema, self._current_limits())
        self.long = self._woken(LongState(held=card))
        self._standing.decision_points = (0.0,) * len(model.classes)
        self._publish(card, self._decision_points())

    def category_codes(self) -> list[Floats]:
        kept = [self.schema.category_codes(self.long.rows.values)] if self.long else []
        return [*self.short.category_codes(), *kept]

    def state(self) -> LearnerState:
        state, rows = self.short.state(), self.long.rows._asdict() if self.long else {}
        search = {f"reservoir_{name}": array.copy() for name, array in rows.items()}
        search["long_memory"] = np.frombuffer(msgpack.encode(self._standing), np.uint8)
        kept = {**state.kept, "version": self.version, "lag": self._standing.lag}
        return replace(state, kept=kept, search={**state.search, **search})

    def restore(self, state: LearnerState) -> None:
        self.short.restore(state)
        self._count_from_short()
        if "long_memory" in state.search:
            self._standing = msgpack.decode(state.search["long_memory"].tobytes(), type=_Standing)
        if self._standing.long:
            rows = Reservoir._make(state.search[f"reservoir_{name}"] for name in Reservoir._fields)
            self.long = LongMemory(self.schema, self._seed, self._standing.long, rows)
        if self._standing.published:
            self._current_limits()
            self._compile()
        self._schedule_review()

    def regrow(self, state: LearnerState) -> None:
        self.short.regrow(state)
        self._count_from_short()
        self._standing.lag = state.kept.get("lag", 0.0)
        if self._n_learned:
            self._review()
        self._schedule_review()

    def _count_from_short(self) -> None:
        self._n_learned = self._standing.checked_at = self.short.n_learned

    def _answer(self, rows: Floats, steps: Ints, forecast: Forecast) -> None:
        """Put the right memory's answers where the short one has left its own."""
        answers = forecast.answers
        if self._program:
            programs.predict(self._program, rows, steps, answers[LABEL], forecast.probabilities)
            asked = steps[steps >= 0]
            answers[VERSION][asked], answers[SIZE][asked] = self._standing.version, self._size
        elif offset := self._standing.version_offset:
            answers[VERSION, steps[steps >= 0]] += offset

    def _note_unanswered(self, n_rows: int) -> None:
        """The rows before the first label tell how late labels are."""
        self._standing.lag = float(min(self._standing.lag + n_rows, _LONGEST_FIRST_LAG))

    def _note_labels(self, n_labels: int, total_lag: int) -> None:
        self._n_learned += n_labels
        self._standing.total_lag += total_lag
        if self._n_learned == self._next_review:
            self._review()
            self._schedule_review()

    def _schedule_review(self) -> None:
        """Before the first regular review there is one each time that the labels double."""
        n_learned, every = self._n_learned, self._settings.update_every
        if n_learned < every:
            self._next_review = min(1 << n_learned.bit_length(), every)
        elif n_learned < self._interval:
            self._next_review = min(every << (n_learned // every).bit_length(), self._interval)
        else:
            last_without = max(n_learned, self._long_memory_is_due() - 1)
            self._next_review = last_without + self._interval - last_without % self._interval

    def _long_memory_is_due(self) -> int:
        """After how many labels in all: an interval of ticks later, or when they have doubled."""
        if self.long is None or not self.long.state.past:
            return 0
        handed_on = self._standing.handed_on
        return handed_on + min(math.ceil(self._interval / self.long.tick), _LONGEST_WAIT, handed_on)

    def _review(self) -> None:
        """Wake or rest the long memory, hand it the new labels, and choose which memory answers."""
        standing, n_learned = self._standing, self._n_learned
        n_intervals = n_learned // self._interval - standing.checked_at // self._interval
        mean_lag = standing.total_lag / max(n_learned - standing.checked_at, 1)
        standing.lag = max(mean_lag, standing.lag * _LAG_KEPT**n_intervals)
        standing.total_lag, standing.checked_at = 0, n_learned
        is_required = self._is_constrained or standing.lag >= _LATE
        self.short.set_idle(is_required and n_learned >= _LABELS_TO_TELL)
        if self.long is None:
            if not (is_required or self._has_rare_class(_RARE)):
                return
            self.long, standing.handed_on = self._woken(LongState()), 0
        n_new, is_first = n_learned - standing.handed_on, not self.long.state.past
        with one_blas_thread():
            new, scores = self._hand_on(self.long, n_new)
            self._compare(new, scores, is_fair=not is_first or self._program is not None)
        standing.handed_on = n_learned
        if is_required or standing.lead >= -_SLACK or n_learned < self._interval:
            if self.long.card != standing.published:
                self._publish(self.long.card, self._decision_points())
            return
        if self._program:
            standing.version_offset = standing.version + 1 - self.short.version
            standing.published, standing.decision_points, self._program = None, (), None
        if not self._has_rare_class(_NO_LONGER_RARE):
            self.long, standing.long, standing.lead = None, None, 0.0

    def _has_rare_class(self, share: float) -> bool:
        counts = self.short.class_counts.tolist()
        is_known = self._n_learned >= _LABELS_TO_TELL and len(counts) > 1
        return is_known and max(counts) > (1 - share) * sum(counts)

    def _woken(self, state: LongState) -> LongMemory:
        self._standing.long = state
        return LongMemory(self.schema, self._seed, state, Reservoir.empty())

    def _hand_on(self, long: LongMemory, n_rows: int) -> tuple[Examples, Floats]:
        """Returns the rows, and how the long memory had scored them."""
        new = self.short.newest(n_rows)
        if (is_valid := new.weights > 2 * UNLEARNED).any():
            new = Examples._make(part.compress(is_valid, 0) for part in new)
        limits, n_classes = self._current_limits(), self.n_classes
        if n_classes < 2:  # the schema may know a second class already, but that is still to come
            limits, n_classes = replace(limits, directions={}), 2
        return new, long.review(new, n_classes, self._standing.lag, limits, self.short.rules())

    def _compare(self, new: Examples, scores: Floats, *, is_fair: bool) -> None:
        """Sum up the long memory's loss just as the short one does its own."""
        standing, class_weights = self._standing, self.short.class_weights[: len(scores)]
        weights = class_weights[new.labels] * new.weights
        weighted = scores + np.log(np.maximum(class_weights, 1e-30))[:, None]
        fading = np.exp((weights.cumsum() - weights.sum()) / _LOSS_MEMORY)
        kept = standing.loss * math.exp(-weights.sum() / _LOSS_MEMORY)
        loss = kept + float(brier(weighted, new.labels) @ (weights * fading))
        standing.loss = loss if is_fair else self.short.loss
        standing.lead = _LEAD_KEPT * standing.lead + _ALLOWANCE * self.short.loss - standing.loss

    def _publish(self, card: Card, decision_points: tuple[float, ...]) -> None:
        standing, before, version = self._standing, self.model(), self.version
        standing.published, standing.decision_points = card, decision_points
        standing.version = version + (self._compile() != before)

    def _compile(self) -> Model:
        model = self.model()
        assert model is not None
        codes = np.array([self.schema.code_of[label] for label in model.classes], np.int64)
        self._program, self._size = programs.Program.of(model, codes), model.n_comparisons
        return model

    def _model_of(self, card: Card, decision_points: tuple[float, ...]) -> Model:
        """A card's model is asked for when it is published, described and replaced."""
        schema, method, limits = self.schema, self._settings.method, self._limits[1]
        made_of = card, decision_points, limits, schema.names, schema.is_categorical.tobytes()
        if self._last_model is None or self._last_model[0] != made_of:
            model = long_models.model_of(card, schema, method, decision_points, limits)
            self._last_model = made_of, model
        return self._last_model[1]

    def _decision_points(self) -> tuple[float, ...]:
        """Also for the classes of a model to start from, which may have had no label yet."""
        weight, classes = self._settings.class_weight, self.schema.classes[: self.n_classes]
        if weight == "balanced":
            weights = 1 / (enlarged(self.short.class_counts, (len(classes),)) + 1)
        else:
            weights = np.array([stated_weight(weight, label) for label in classes])
        return long_models.decision_points_for(weights)

    def _check_constraints(self, label: int) -> None:
        """A refusal must come before anything is learned."""
        if self._current_limits().directions and label > 1:
            raise InputError(
                f"a monotone constraint needs two classes, and {self.schema.classes[label]!r} "
                "is a third"
            )

    def _current_limits(self) -> Limits:
        schema, settings = self.schema, self._settings
        moment = schema.names, schema.is_categorical.tobytes(), len(schema.classes)
        if self._limits[0] != moment:
            constraints = settings.monotonic_cst, settings.keep_rules, settings.constrained_class
            self._limits = (
                moment,
                long_models.limits_for(schema, settings.max_comparisons, *constraints),
            )
        return self._limits[1]
