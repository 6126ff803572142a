"""Independent pieces of a search on threads. The kernels release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class SharedWork(Generic[Item, Result]):
    """`work` on each item, by `jobs` threads of which the caller's is one.

    An error or Ctrl-C drops the pieces that have not begun and lets the others end, so each should
    take well under a second.
    """

    def __init__(self, work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> None:
        self._work, self._waiting = work, deque(enumerate(items))
        self._results: dict[int, Result] = {}
        self._errors: list[BaseException] = []
        n_helpers = min(jobs, len(self._waiting)) - 1
        self._helpers = [threading.Thread(target=self._take_pieces) for _ in range(n_helpers)]

    def begin(self) -> None:
        """Set the other threads going. `results` or `end` must follow."""
        for helper in self._helpers:
            if helper.ident is None:
                helper.start()

    def results(self) -> list[Result]:
        """Join in the work. The results are in the items' order, whatever `jobs` is."""
        try:
            self.begin()
            self._take_pieces()
        finally:
            self.end()
        if self._errors:
            raise self._errors[0]
        return [self._results[place] for place in range(len(self._results))]

    def end(self) -> None:
        self._waiting.clear()
        for helper in filter(threading.Thread.is_alive, self._helpers):
            helper.join()

    def _take_pieces(self) -> None:
        try:
            while piece := self._next_piece():
                place, item = piece
                self._results[place] = self._work(item)
        except BaseException as error:
            self._waiting.clear()
            self._errors.append(error)

    def _next_piece(self) -> tuple[int, Item] | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None


def map_on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    return SharedWork(work, items, jobs).results()
