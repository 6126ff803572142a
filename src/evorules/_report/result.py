"""What the results of `evorules.evaluate` and its kin have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from evorules._common.files import PathLike
from evorules._report.page import Page


class Result(Mapping[str, Any]):
    """It prints as its command does, and has the keys of `--json`, also as attributes."""

    def report(self, path: PathLike, *, source: str = "the data", command: str = "") -> None:
        """Write the page of `--report`. Its title names `source`, and its footer `command`."""
        self._page(source).write(path, command)

    @abstractmethod
    def _summary(self) -> dict[str, Any]: ...

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def _page(self, source: str) -> Page: ...

    @cached_property
    def _items(self) -> dict[str, Any]:
        return self._summary()

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._items:
            raise AttributeError(f"the result has no {name!r}")
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return str(self)
