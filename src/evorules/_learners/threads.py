"""Independent pieces of a search on threads. The kernels release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """`work` on each item, with the results in the items' order whatever `jobs` is.

    The calling thread is one of the `jobs`. An error or Ctrl-C drops the pieces that have not
    begun and lets the others end, so each should take well under a second.
    """
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def take_pieces() -> None:
        try:
            while piece := _take(waiting):
                results[piece[0]] = work(piece[1])
        except BaseException as error:
            waiting.clear()
            errors.append(error)

    helpers = [threading.Thread(target=take_pieces) for _ in range(min(jobs, len(waiting)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        take_pieces()
    finally:
        waiting.clear()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(results))]


def _take(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
