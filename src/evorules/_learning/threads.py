"""Independent pieces of a search on threads. The kernels release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Piece(Generic[Result]):
    """One call, which `unfinished` is locked for until it has given its `result` or `error`."""

    result: Result
    error: BaseException | None = None

    def __init__(self, call: Callable[[], Result]) -> None:
        self._call, self.unfinished = call, threading.Lock()
        self.unfinished.acquire()

    def do(self) -> None:
        try:
            self.result = self._call()
        except BaseException as error:
            self.error = error
            raise
        finally:
            self.unfinished.release()


class Crew:
    """`jobs` threads, of which the caller's is one, that do pieces in the order they were queued.

    An error or Ctrl-C drops the pieces that have not begun and lets the others end, so each should
    take well under a second. `close` must follow.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._waiting: deque[Piece[Any]] = deque()
        self._helpers: list[threading.Thread] = []

    def queue(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Piece[Result]]:
        pieces = [Piece(partial(work, item)) for item in items]
        self._waiting.extend(pieces)
        return pieces

    def results(self, pieces: list[Piece[Result]]) -> list[Result]:
        """Join in until `pieces` are done. The other threads go on with any queued after them."""
        self._fill_up()
        for piece in pieces:
            while piece.unfinished.locked() and self._do_next():
                pass
            with piece.unfinished:
                if piece.error:
                    raise piece.error
        return [piece.result for piece in pieces]

    def close(self) -> None:
        """Drop what has not begun, and leave no thread at work. The crew can still be used."""
        self._waiting.clear()
        for helper in filter(threading.Thread.is_alive, self._helpers):
            helper.join()

    def _fill_up(self) -> None:
        """A helper ends when it finds nothing to do, so that none is ever left waiting."""
        self._helpers = list(filter(threading.Thread.is_alive, self._helpers))
        for _ in range(min(self._jobs, len(self._waiting)) - 1 - len(self._helpers)):
            self._helpers.append(threading.Thread(target=self._help))
            self._helpers[-1].start()

    def _help(self) -> None:
        try:
            while self._do_next():
                pass
        except BaseException:  # `results` raises it, before it comes to the pieces dropped here
            self._waiting.clear()

    def _do_next(self) -> bool:
        if piece := _take(self._waiting):
            piece.do()
        return piece is not None


def map_on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """The results are in the items' order, whatever `jobs` is."""
    with closing(Crew(jobs)) as crew:
        return crew.results(crew.queue(work, items))


def take_turns(advance: Callable[[Item], bool], items: Sequence[Item], jobs: int) -> None:
    """Advance the items in turn, each until it gives False. No thread waits for a slower one."""
    waiting, has_ended = deque(items), threading.Event()

    def work(_: int) -> None:
        try:
            while not has_ended.is_set() and (item := _take(waiting)) is not None:
                if advance(item):
                    waiting.append(item)
        except BaseException:
            has_ended.set()
            raise

    with closing(Crew(jobs)) as crew:
        try:
            crew.results(crew.queue(work, range(min(jobs, len(items)))))
        finally:
            has_ended.set()


def _take(waiting: deque[Item]) -> Item | None:
    """Another thread could take the last between a look and a pop."""
    try:
        return waiting.popleft()
    except IndexError:
        return None
