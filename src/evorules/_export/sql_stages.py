"""Values computed once and used by name, which SQL offers only as a chain of subqueries.

Bounding a value mentions it several times, so a formula written as one expression would grow
exponentially with its depth.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import Formatter

# SQLite before 3.46 gives up when 100 pieces of syntax are open at once, and a CASE opens several.
_DEEPEST = 7
_LONGEST_HINT = 40
# PostgreSQL selects at most 1,664 values at a time. A stage also passes on those still needed.
_VALUES_PER_BATCH, _MOST_REUSED = 1000, 200


@dataclass(frozen=True)
class Sql:
    """An expression, how deeply it nests, and the named values that it reads."""

    text: str
    depth: int = 0
    reads: frozenset[str] = frozenset()


class Stages:
    def __init__(self) -> None:
        self._values: dict[str, Sql] = {}
        self._names: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._values)

    def name(self, value: Sql, hint: str = "") -> Sql:
        """The value as a name that is numbered, and has the letters of `hint` for the reader."""
        if value.depth == 0:
            return value
        if value.text not in self._names:
            words = re.findall("[a-z0-9]+", hint.lower()[:_LONGEST_HINT])
            self._names[value.text] = "_".join([f"v{len(self._values) + 1}", *words])
            self._values[self._names[value.text]] = value
        name = self._names[value.text]
        return Sql(name, reads=frozenset([name]))

    def fill(self, template: str, *operands: Sql) -> Sql:
        """The template around its operands, naming those that it repeats or that nest deeply."""
        fields = [field for _, field, _, _ in Formatter().parse(template) if field]
        repeated = {int(field) for field in fields if fields.count(field) > 1}
        parts = [
            self.name(operand) if place in repeated or operand.depth >= _DEEPEST else operand
            for place, operand in enumerate(operands)
        ]
        return Sql(
            template.format(*(part.text for part in parts)),
            depth=1 + max(part.depth for part in parts),
            reads=frozenset().union(*(part.reads for part in parts)),
        )

    def limit_reuse(self) -> None:
        """After many values, name later ones afresh, so that not all need be passed on."""
        if len(self._names) > _MOST_REUSED:
            self._names.clear()

    def select_lists(self, result: Sql) -> list[list[str]]:
        """What each stage selects, from the first to the one that `result` reads."""
        needed = set(result.reads)
        lists = []
        for names in reversed(list(self._levels())):
            computed = [name for name in names if name in needed]
            needed.difference_update(computed)
            passed_on = sorted(needed, key=lambda name: int(name[1:].partition("_")[0]))
            lists.append(
                [*passed_on, *(f"{self._values[name].text} AS {name}" for name in computed)]
            )
            needed.update(*(self._values[name].reads for name in computed))
        return lists[::-1]

    def _levels(self) -> Iterator[Sequence[str]]:
        """Groups of values, each of which reads only values of the groups before it."""
        names = list(self._values)
        for first in range(0, len(names), _VALUES_PER_BATCH):
            level: dict[str, int] = {}
            groups: dict[int, list[str]] = {}
            for name in names[first : first + _VALUES_PER_BATCH]:
                level[name] = 1 + max(
                    (level.get(read, 0) for read in self._values[name].reads), default=0
                )
                groups.setdefault(level[name], []).append(name)
            yield from groups.values()
