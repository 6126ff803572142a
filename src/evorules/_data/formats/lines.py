"""Numbered lines of text, which become separate strings only if a reader asks for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from evorules._common.arrays import Ints

# Fewer characters are quicker to split at once.
_SHORTEST_PASSAGE = 4096
_LINES_AT_ONCE = 256


class _Passage(Sequence[str]):
    """Lines of `text`, each between two `bounds`. None of them is blank."""

    def __init__(self, text: str, bounds: Ints) -> None:
        self._text, self._bounds = text, bounds

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, place: Any) -> Any:
        rows = range(len(self))[place]
        if isinstance(rows, int):
            return self._text[self._bounds[rows] : self._bounds[rows + 1] - 1]
        if rows.step != 1:
            return list(self)[place]
        return _Passage(self._text, self._bounds[rows.start :][: len(rows) + 1])

    def __iter__(self) -> Iterator[str]:
        parts = (self[row : row + _LINES_AT_ONCE] for row in range(0, len(self), _LINES_AT_ONCE))
        return chain.from_iterable(part.joined()[:-1].split("\n") for part in parts)

    def joined(self) -> str:
        return self._text[self._bounds[0] : self._bounds[-1]]


def split_lines(text: str) -> Sequence[str]:
    """The lines of `text`, which ends with a line end."""
    if len(text) >= _SHORTEST_PASSAGE and text.isascii():
        codes = np.frombuffer(text.encode(), np.uint8)
        bounds = np.append(0, np.flatnonzero(codes == ord("\n")) + 1)
        if (codes[bounds[:-1]] > ord(" ")).all():
            return _Passage(text, bounds)
    return text.split("\n")[:-1]


def join_lines(texts: Sequence[str]) -> str:
    """The reverse of `split_lines`."""
    return texts.joined() if isinstance(texts, _Passage) else "\n".join([*texts, ""])


@dataclass(frozen=True)
class Lines:
    """Lines without their ends, and their numbers in the file. None at all: the pipe is idle."""

    numbers: Ints
    texts: Sequence[str]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, span: slice) -> "Lines":
        return Lines(self.numbers[span], self.texts[span])

    def __add__(self, later: "Lines") -> "Lines":
        if not self:
            return later
        return Lines(np.concatenate([self.numbers, later.numbers]), [*self.texts, *later.texts])

    def keep(self, rows: list[int]) -> "Lines":
        texts = list(self.texts)
        return Lines(self.numbers[rows], [texts[row] for row in rows])

    def without_blanks(self) -> "Lines":
        if isinstance(self.texts, _Passage) or all(map(str.strip, self.texts)):
            return self
        return self.keep([row for row, text in enumerate(self.texts) if text.strip()])

    def without_comments(self, mark: str) -> "Lines":
        """The lines that are not blank and do not start with `mark`."""
        lines = self.without_blanks()
        if mark not in join_lines(lines.texts):
            return lines
        return lines.keep([row for row, text in enumerate(lines.texts) if text.lstrip()[0] != mark])


NO_LINES = Lines(np.empty(0, np.int64), [])
