"""A model as one SELECT that adds the column `prediction` to a table's own."""

import warnings
from collections.abc import Sequence

from evorules._common.bounds import LARGEST, SMALLEST
from evorules._data.cells import MISSING_NUMBER
from evorules._data.table import Label
from evorules._export.categories import TextTest, categories_by_column
from evorules._export.ranges import is_plain_scaling, needs_bound
from evorules._export.sql_dialects import Dialect
from evorules._export.sql_stages import Sql, Stages
from evorules._model.expressions import (
    Always,
    And,
    Arithmetic,
    CardLine,
    Clip,
    Comparison,
    Condition,
    Constant,
    Expression,
    Feature,
    IfNegative,
    InSet,
    Missing,
    Not,
    Or,
    PairComparison,
    Ramp,
    Rule,
    Xor,
)
from evorules._model.facts import time_notes
from evorules._model.model import Model
from evorules._model.spec import Column, Term, single_rule_classes

_CHOICE = "CASE WHEN {0} THEN {1} ELSE {2} END"
_CLIP = "CASE WHEN {0} > {1} THEN {1} WHEN {0} < {2} THEN {2} ELSE {0} END"
_BOUND = (
    "CASE WHEN {0} > {1} THEN {1} WHEN {0} < {2} THEN {2} WHEN ABS({0}) < {3} THEN 0e0 ELSE {0} END"
)
_RAMP = "CASE WHEN {0} >= {2} THEN 1e0 WHEN {0} > {1} THEN ({0} - {1}) / ({2} - {1}) ELSE 0e0 END"
# With a plain 1, SQLite would go on to divide whole numbers.
_DIVIDE = "CASE WHEN {1} = 0 THEN 1e0 ELSE {0} / {1} END"
# Longer chains of AND, OR or + are split, as parsers and planners recurse along them. SQLite's
# MAX also takes only about a hundred arguments.
_LONGEST_CHAIN = 40


def to_sql(model: Model, dialect: Dialect, table: str) -> str:
    """`table` may be qualified with dots."""
    for column in model.columns:
        if column.time == "duration":
            warnings.warn(
                f"The query needs the duration {column.name!r} as a number of days.", stacklevel=3
            )
    notes = "".join(f"-- {note}\n" for note in time_notes(model, ascii))
    if any(column.time == "date" for column in model.columns):
        notes += "-- The query converts dates itself.\n"
    return notes + _query(model, dialect, table)


def _query(model: Model, dialect: Dialect, table: str) -> str:
    source = ".".join(map(dialect.identifier, table.split(".")))
    output = _unused_name("prediction", model)
    row = "data" if dialect.whole_row is None else _unused_name("evorules_row", model)
    writer = _Writer(model, dialect, dialect.row_reference.format(row))
    prediction = writer.prediction()
    if not writer.stages:
        return f"SELECT data.*,\n  {prediction.text} AS {output}\nFROM {source} AS data\n"
    stages = writer.stages.select_lists(prediction)
    if dialect.whole_row is None:
        chain = _chain(stages, prediction.text, dialect) + writer.where_readable()
        return f"SELECT data.*, (\n{chain}\n) AS {output}\nFROM {source} AS data\n"
    start = f"SELECT {dialect.whole_row.format(row)} AS {row} FROM {source} AS {row}"
    result = f"{writer.row}.*,\n  {prediction.text} AS {output}"
    chain = _chain([[row, *values] for values in stages], result, dialect, start)
    return f"SELECT * FROM (\n{chain}\n) AS scored\n"


def _unused_name(name: str, model: Model) -> str:
    """The name, with underscores after it if the model has a column that is called so."""
    while name in map(str.lower, model.features):
        name += "_"
    return name


def _chain(stages: Sequence[Sequence[str]], result: str, dialect: Dialect, start: str = "") -> str:
    queries = [start] if start else []
    for values in stages:
        before = f"\n  FROM evorules_{len(queries)}" if queries else ""
        queries.append("SELECT " + ",\n    ".join(values) + before + dialect.barrier)
    named = (f"evorules_{n} AS (\n  {query}\n)" for n, query in enumerate(queries, start=1))
    return f"WITH {', '.join(named)}\nSELECT {result}\nFROM evorules_{len(queries)}"


class _Writer:
    """A rule's SQL is TRUE where the rule is true, and elsewhere FALSE or NULL."""

    def __init__(self, model: Model, dialect: Dialect, row: str) -> None:
        self.stages, self.row = Stages(), row
        self._fill = self.stages.fill
        self._model = model
        self._dialect = dialect
        self._columns = {column.name: column for column in model.columns}
        self._categories = categories_by_column(model)

    def where_readable(self) -> str:
        """A clause that withholds the prediction of a row with a value that could not be read."""
        cells: dict[str, list[str]] = {}
        for column in self._model.columns:
            if not column.is_categorical:
                cells.setdefault(self._reader(column), []).append(f"({self._field(column.name)})")
        gaps = ", ".join(map(self._dialect.text, sorted(MISSING_NUMBER)))
        conditions = "\nAND ".join(
            f"NOT EXISTS (\n  SELECT 1 FROM (VALUES (NULL), {', '.join(fields)})\n"
            f"  WHERE {reader.format('column1')} IS NULL\n  AND TRIM(column1) NOT IN ({gaps})\n)"
            for reader, fields in cells.items()
        )
        return conditions and f"\n-- NULL if a number cannot be read.\nWHERE {conditions}"

    def _field(self, name: str) -> str:
        return f"{self.row}.{self._dialect.identifier(name)}"

    def _reader(self, column: Column) -> str:
        if column.is_categorical:
            return self._dialect.as_text
        return self._dialect.as_days if column.time == "date" else self._dialect.as_number

    def _cell(self, name: str) -> Sql:
        """A special code is NULL, like a gap."""
        cell = self._raw_cell(name)
        for code in self._columns[name].special:
            cell = self._fill("NULLIF({0}, {1})", cell, self._literal(code))
        return self.stages.name(cell, hint=name)

    def _raw_cell(self, name: str) -> Sql:
        reading = self._reader(self._columns[name]).format(self._field(name))
        return self.stages.name(Sql(reading, depth=1), hint=name)

    def prediction(self) -> Sql:
        labels = [self._label(label) for label in self._model.classes]
        if len(labels) == 1:
            return labels[0]
        branches = single_rule_classes(self._model)
        if branches and isinstance(rule := self._model.terms[0].expression, Rule):
            return self._fill(_CHOICE, self._truth(rule), *(labels[index] for index in branches))
        totals = self._totals()
        if len(labels) == 2:
            choice = "CASE WHEN {1}\n  > {0}\n  THEN {3} ELSE {2} END"
            return self._fill(choice, *totals, *labels)
        totals = [self.stages.name(total) for total in totals]
        most = self.stages.name(self._join(totals, ", ", self._dialect.greatest))
        cases = (
            self._fill("WHEN {0} THEN {1}", *case) for case in zip(totals, labels, strict=True)
        )
        reads = most.reads.union(*(total.reads for total in totals))
        return Sql(f"CASE {most.text} {' '.join(case.text for case in cases)} END", reads=reads)

    def _totals(self) -> list[Sql]:
        addends = [[self._literal(start)] for start in self._model.start]
        for term in (term for term in self._model.terms if any(term.points)):
            for index, addend in self._addends(term).items():
                addends[index].append(addend)
                if len(addends[index]) == _LONGEST_CHAIN or not isinstance(
                    term.expression, CardLine
                ):
                    addends[index] = [self.stages.name(self._join(addends[index], " + "))]
            self.stages.limit_reuse()
        for parts, points in zip(addends, self._model.decision_points, strict=False):
            parts += [self._literal(points)] if points else []
        return [self._join(parts, "\n    + ") for parts in addends]

    def _addends(self, term: Term) -> dict[int, Sql]:
        weights = {
            index: self._literal(weight) for index, weight in enumerate(term.points) if weight
        }
        if isinstance(term.expression, Rule):
            template, value = "CASE WHEN {1} THEN {0} ELSE 0 END", self._truth(term.expression)
        else:
            template, value = "{0} * {1}", self._number(term.expression)
        value = self.stages.name(value) if len(weights) > 1 else value
        return {index: self._fill(template, weight, value) for index, weight in weights.items()}

    def _join(self, parts: Sequence[Sql], separator: str, function: str = "") -> Sql:
        """The parts in brackets, grouped from the left if they are many."""
        while len(parts) > 1:
            first, rest = parts[:_LONGEST_CHAIN], parts[_LONGEST_CHAIN:]
            fields = separator.join(f"{{{place}}}" for place in range(len(first)))
            parts = [self._fill(f"{function}({fields})", *first), *rest]
        return parts[0]

    def _number(self, node: Expression) -> Sql:
        match node:
            case Constant(value):
                return self._literal(value)
            case Feature(column) if node == Feature(column):
                return self._fill("COALESCE({0}, 0e0)", self._bound(self._cell(column)))
            case Feature():
                return self._bound(self._scale(node, self._bound(self._input(node))))
            case Clip(Feature() as feature, limit) if is_plain_scaling(feature, limit):
                # The input is still clipped, as PostgreSQL raises an error on overflow.
                scaled = self._scale(feature, self._clip(self._input(feature), LARGEST))
                return self._clip(scaled, limit)
            case Ramp(column, low, high):
                limits = map(self._literal, (low, high))
                result = self._fill(_RAMP, self._bound(self._cell(column)), *limits)
                return self._bound(result) if needs_bound(node) else result
            case Arithmetic(operator, left, right):
                template = _DIVIDE if operator == "/" else f"({{0}} {operator} {{1}})"
                result = self._fill(template, self._number(left), self._number(right))
                return self._bound(result) if needs_bound(node) else result
            case IfNegative(test, then, otherwise):
                parts = map(self._number, (test, then, otherwise))
                return self._fill("CASE WHEN {0} < 0 THEN {1} ELSE {2} END", *parts)
            case Clip(operand, limit):
                return self._clip(self._number(operand), limit)
        return self._fill(_CHOICE, self._truth(node), self._literal(1.0), self._literal(0.0))

    def _truth(self, rule: Rule) -> Sql:
        match rule:
            case Always(value):
                return Sql("1 = 1" if value else "1 = 0")
            case Not(Missing(column)):
                return self._fill("NOT ({0})", self._is_missing(column))
            case Not(operand):
                return self._fill("{0} = 0", self._bit(operand))
            case And(operands) | Or(operands):
                word = " AND " if isinstance(rule, And) else " OR "
                return self._join([self._truth(operand) for operand in operands], word)
            case Xor(left, right):
                return self._fill("{0} <> {1}", self._bit(left), self._bit(right))
        return self._condition(rule)

    def _condition(self, condition: Condition) -> Sql:
        match condition:
            case Missing(column):
                return self._is_missing(column)
            case InSet():
                return self._truth(condition.spelled_out())
            case PairComparison(column, _, other, operator) if condition.is_direct:
                return self._fill(f"{{0}} {operator} {{1}}", self._cell(column), self._cell(other))
            case PairComparison(column, factor, other, operator, value):
                first, second = (self._bound(self._cell(name)) for name in (column, other))
                numbers = self._literal(factor), self._literal(value)
                return self._fill(
                    f"{{0}} + {{2}} * {{1}} {operator} {{3}}", first, second, *numbers
                )
        return self._comparison(condition)

    def _is_missing(self, column: str) -> Sql:
        if column not in self._categories:
            return self._fill("{0} IS NULL", self._raw_cell(column))
        gaps = Sql(", ".join(map(self._dialect.text, self._categories[column].gaps)))
        is_gap = self._fill(self._dialect.is_among, self._cell(column), gaps)
        return self.stages.name(is_gap, hint=f"no {column}")

    def _comparison(self, comparison: Comparison) -> Sql:
        column, operator, value = comparison.column, comparison.operator, comparison.value
        if not isinstance(value, str):
            template = f"{{0}} {operator.replace('!=', '<>')} {{1}}"
            cell = self._raw_cell(column) if operator == "=" else self._cell(column)
            return self._fill(template, cell, self._literal(value))
        categories = self._categories[column]
        equal = self._join([self._passes(column, test) for test in categories.tests(value)], " OR ")
        if operator == "=" and not categories.resembles_a_gap(value):
            return equal
        template = "(NOT {0} AND {1})" if operator == "=" else "NOT ({0} OR {1})"
        return self._fill(template, self._is_missing(column), equal)

    def _passes(self, column: str, test: TextTest) -> Sql:
        dialect, cell = self._dialect, self._cell(column)
        if test.kind in ("key", "digits"):
            cell = self.stages.name(self._fill(dialect.as_key, cell), hint=f"{column} key")
        match test:
            case "text", text:
                return self._fill("{0} = {1}", cell, Sql(dialect.text(text)))
            case "whole", number:
                return self._fill(
                    f"({{0}} LIKE '%0' AND {dialect.without_last_zeros} = '{number}.')", cell
                )
            case "digits", "0":
                return self._fill(f"({{0}} <> '' AND {dialect.without_first_zeros} = '')", cell)
            case "digits", digits:
                return self._fill(f"{dialect.without_first_zeros} = '{digits}'", cell)
        return self._fill("{0} = {1}", cell, Sql(dialect.key(test.value)))

    def _bit(self, rule: Rule) -> Sql:
        return self._fill("CASE WHEN {0} THEN 1 ELSE 0 END", self._truth(rule))

    def _bound(self, value: Sql) -> Sql:
        return self._fill(_BOUND, value, *map(self._literal, (LARGEST, -LARGEST, SMALLEST)))

    def _clip(self, value: Sql, limit: float) -> Sql:
        return self._fill(_CLIP, value, self._literal(limit), self._literal(-limit))

    def _input(self, feature: Feature) -> Sql:
        if not feature.references:
            return self._cell(feature.column)
        count, *others = (self._bound(self._cell(n)) for n in (feature.column, *feature.references))
        depth = self.stages.name(self._join(others, " + "), hint="depth")
        return self._fill("CASE WHEN {1} > 0 THEN {0} / {1} END", count, depth)

    def _scale(self, feature: Feature, cell: Sql) -> Sql:
        centre, scale = self._literal(feature.centre), self._literal(feature.scale)
        return self._fill("COALESCE(({0} - {1}) / {2}, 0e0)", cell, centre, scale)

    def _literal(self, number: float) -> Sql:
        return Sql(self._dialect.number(number))

    def _label(self, label: Label) -> Sql:
        if len(set(map(type, self._model.classes))) > 1 or isinstance(label, str):
            return Sql(self._dialect.text(str(label)))
        if isinstance(label, bool):
            return Sql(self._dialect.boolean(label))
        return self._literal(label) if isinstance(label, float) else Sql(str(label))
