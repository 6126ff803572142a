"""Where a model of true risks decides, for the learners that let the user say."""

from dataclasses import dataclass
from numbers import Real

from evorules._common.errors import InputError
from evorules._data.table import Label, Labels
from evorules._model.model import Model
from evorules._model.spec import find_class, rarer_class


@dataclass(frozen=True, kw_only=True)
class Deciding:
    """Settings: the class that the score is of, and the risk of it beyond which it is the label."""

    positive: Label | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        risk = self.threshold
        if risk is not None and not (isinstance(risk, Real) and 0 < risk < 1):
            raise InputError(f"threshold is a risk between 0 and 1, such as 0.2, not {risk!r}")

    def positive_code(self, labels: Labels) -> int | None:
        """None if neither setting is given. A fit calls it first, so as to fail at once."""
        if self.positive is None and self.threshold is None:
            return None
        check_two_classes(labels, "a threshold" if self.positive is None else "a positive class")
        return positive_code(labels, self.positive)

    def decided(self, model: Model, labels: Labels) -> Model:
        """A threshold takes the place of the one that class weights gave."""
        if (code := self.positive_code(labels)) is not None:
            model = model.with_positive(model.classes[code])
        return model if self.threshold is None else model.with_threshold(self.threshold)


def positive_code(labels: Labels, positive: Label | None) -> int:
    return (
        rarer_class(labels.counts()) if positive is None else find_class(positive, labels.classes)
    )


def check_two_classes(labels: Labels, what: str) -> None:
    if len(labels.classes) != 2:
        raise InputError(f"{what} needs two classes, and there are {len(labels.classes)}")
