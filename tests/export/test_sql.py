"""Each dialect's query, run by the real engine, against `predict`."""

import math
import os
import random
import sqlite3
from functools import reduce
from itertools import count

import pytest
from msgspec.structs import replace

import evorules
from evorules._export.sql_dialects import DIALECTS
from evorules._model.expressions import Always, And, Arithmetic, Comparison, Feature, Not, Or, Xor
from evorules._model.spec import Column, Term
from tests.conftest import skip_outside_ci
from tests.export import awkward
from tests.model.generated import (
    CATEGORICAL,
    MODELS,
    NUMERIC,
    ROWS,
    Generator,
    date_model,
    model_of,
    with_column,
)


class Database:
    """A connection of Python's database API."""

    placeholder = "?"

    def __init__(self, dialect, connection):
        self.dialect, self.connection, self.numbers = dialect, connection, count()

    def create(self, table, types, rows):
        names = ", ".join(f"{self.quote(name)} {kind}" for name, kind in types.items())
        self.connection.execute(f"CREATE TEMPORARY TABLE {self.quote(table)} (id INTEGER, {names})")
        places = ", ".join([self.placeholder] * (len(types) + 1))
        insert = f"INSERT INTO {self.quote(table)} VALUES ({places})"
        for number, row in enumerate(rows):
            self.connection.execute(insert, [number, *(row[name] for name in types)])

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def select(self, sql):
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def predict(self, model, table=None):
        names, rows = self.select(evorules.export(model, "sql", dialect=self.dialect, table=table))
        assert (names[0], names[-1]) == ("id", "prediction")
        return [row[-1] for row in sorted(rows, key=lambda row: row[0])]


class Spark(Database):
    def create(self, table, types, rows):
        kinds = {"DOUBLE PRECISION": "DOUBLE", "TEXT": "STRING"}
        schema = ", ".join(
            ["id INT", *(f"c{n} {kinds.get(kind, kind)}" for n, kind in enumerate(types.values()))]
        )
        cells = [(number, *(row[name] for name in types)) for number, row in enumerate(rows)]
        frame = self.connection.createDataFrame(cells, schema).toDF("id", *types)
        frame.cache().createOrReplaceTempView(f"`{table}`")

    def select(self, sql):
        frame = self.connection.sql(sql)
        return frame.columns, frame.collect()


def connect(dialect):
    if dialect == "sqlite":
        return Database(dialect, sqlite3.connect(":memory:"))
    if dialect == "duckdb":
        import duckdb

        return Database(dialect, duckdb.connect(config={"threads": 1}))
    if dialect == "spark":
        from pyspark.sql import SparkSession

        settings = {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
        }
        return Spark(
            dialect, SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        )
    if not (address := os.environ.get("EVORULES_POSTGRES")):
        skip_outside_ci("no PostgreSQL server; set EVORULES_POSTGRES to a connection string")
    import psycopg

    database = Database(dialect, psycopg.connect(address, autocommit=True))
    database.placeholder = "%s"
    return database


@pytest.fixture(
    scope="module",
    params=["spark"] if os.environ.get("EVORULES_SPARK") else ["sqlite", "duckdb", "postgresql"],
)
def database(request):
    database = connect(request.param)
    types = dict.fromkeys(NUMERIC, "DOUBLE PRECISION") | dict.fromkeys(CATEGORICAL, "TEXT")
    database.create("data", types, ROWS)
    return database


def test_generated_models_agree_with_predict(database):
    for model in MODELS:
        assert database.predict(model) == model.predict(ROWS).tolist(), str(model)


def test_a_tree_of_depth_ten_agrees_with_predict(database):
    model = Generator(3).build([0, 1], [0, 0], [Term(Generator(0).formula(10), (0, 1))])
    assert model.n_nodes > 300
    assert database.predict(model) == model.predict(ROWS).tolist()


def test_long_chains_stay_within_each_parsers_limits(database):
    generator = Generator(1)
    features = [Feature(NUMERIC[n % 7], 0.1, 3.0) for n in range(40)]
    formula = reduce(lambda right, left: Arithmetic(generator.choice("+/"), left, right), features)
    rule = generator.condition()
    for n in range(40):
        other = Comparison(NUMERIC[n % 11], ">", n / 7)
        rule = [Xor(other, rule), And((Not(other), rule)), Or((other, rule))][n % 3]
    for expression in formula, rule:
        model = generator.build([0, 1], [0, -0.5], [Term(expression, (0, 1))])
        assert len(evorules.export(model, "sql", dialect=database.dialect)) < 600 * model.n_nodes
        assert database.predict(model) == model.predict(ROWS).tolist()


def test_a_model_of_256_classes_agrees_with_predict(database):
    generator = Generator(2)
    terms = [
        Term(generator.rule(1), tuple((1 + n % 50) * (c == n) for c in range(256)))
        for n in range(256)
    ]
    model = generator.build(range(256), [0] * 256, terms)
    assert database.predict(model) == model.predict(ROWS).tolist()


def test_integer_columns_are_divided_as_floats_and_only_prediction_is_added(database):
    database.create(
        "whole numbers",
        {"x": "INTEGER", "y": "INTEGER"},
        [{"x": 1, "y": y} for y in (2, 5, 0, None)],
    )
    model = model_of(Arithmetic("/", Feature("x"), Feature("y")), start=-0.4)
    assert database.predict(model, "whole numbers") == ["yes", "no", "yes", "yes"]
    sql = evorules.export(model, "sql", dialect=database.dialect, table="whole numbers")
    assert database.select(sql)[0] == ["id", "x", "y", "prediction"]


def test_the_1_of_a_division_by_zero_is_not_a_whole_number(database):
    database.create("zeros", {"x": "INTEGER", "y": "INTEGER"}, [{"x": 3, "y": 0}])
    one = Arithmetic("/", Feature("x"), Feature("y"))
    model = model_of(Arithmetic("/", one, Arithmetic("+", one, one)), start=-0.4)
    assert database.predict(model, "zeros") == ["yes"]


def test_categories_may_be_stored_as_integers_floats_or_booleans(database):
    types = {"whole": "INTEGER", "real": "DOUBLE PRECISION", "flag": "BOOLEAN"}
    rows = [
        dict(zip(types, row, strict=True))
        for row in [(2, 2.0, True), (3, 2.5, False), (None,) * 3, (3, math.nan, False)]
    ]
    database.create("codes", types, rows)
    for column, category in ("whole", "2"), ("real", "2"), ("flag", "true"), ("flag", "1"):
        for operator in "=", "!=":
            model = model_of(Comparison(column, operator, category), categorical=list(types))
            assert database.predict(model, "codes") == model.predict(rows).tolist()
            assert model.predict(rows[:2]).tolist() == (
                ["yes", "no"] if operator == "=" else ["no", "yes"]
            )


def test_sqlite_reads_every_number_as_the_same_float():
    generator, connection = random.Random(0), sqlite3.connect(":memory:")
    numbers = [generator.uniform(-1, 1) * 10.0 ** generator.randint(-320, 308) for _ in range(5000)]
    numbers += (round(generator.uniform(0, 100), 6) for _ in range(20000))
    for number in numbers:
        sql = f"SELECT {DIALECTS['sqlite'].number(number)}"
        assert connection.execute(sql).fetchone() == (number,)


def test_sqlite_takes_an_imported_empty_cell_as_missing_and_names_an_absent_column():
    database = connect("sqlite")
    database.create("data", {"x": "TEXT"}, [{"x": "0.5"}, {"x": ""}, {"x": "10"}])
    assert database.predict(model_of(Comparison("x", "<", 2)), "temp.data") == ["yes", "no", "no"]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        database.predict(model_of(Comparison("y", "<", 2)))


def test_dates_are_converted(database):
    model, rows = date_model()
    if database.dialect == "sqlite":
        rows = [{"x": row["x"] and str(row["x"])} for row in rows]
    database.create("moments", {"x": "TIMESTAMP"}, rows)
    assert database.predict(model, "moments") == model.predict(rows).tolist()
    assert model.predict(rows).tolist() == ["no", "yes", "no", "no"]


def test_categories_match_however_they_are_written(database):
    for n, (model, cells, labels) in enumerate(awkward.category_cases()):
        database.create(f"written {n}", {"c": "TEXT"}, [{"c": cell} for cell in cells])
        assert database.predict(model, f"written {n}") == labels, str(model)


@pytest.mark.parametrize(
    ("kind", "cells"), [("BOOLEAN", [True, False, None]), ("TEXT", ["TRUE", "false", None])]
)
def test_true_and_false_among_numbers_are_1_and_0(database, kind, cells):
    rows = [{"x": cell} for cell in cells]
    database.create(f"flags {kind}", {"x": kind}, rows)
    for operator, labels in (">", ["yes", "no", "no"]), ("<", ["no", "yes", "no"]):
        model = model_of(Comparison("x", operator, 0.5))
        assert database.predict(model, f"flags {kind}") == model.predict(rows).tolist() == labels


def answer(database, model, cell):
    """The prediction for one cell; None also if the database refuses it."""
    kind = {int: "INTEGER", float: "DOUBLE PRECISION"}.get(type(cell), "TEXT")
    table = f"cell {next(database.numbers)}"
    database.create(table, {"x": kind}, [{"x": cell}])
    try:
        [label] = database.predict(model, table)
    except Exception as error:
        if database.dialect == "sqlite" or isinstance(error, AssertionError):
            raise
        return None
    return label


def test_a_number_is_read_as_predict_reads_it_or_gives_no_answer(database):
    read = awkward.PLAIN_NUMBERS | (
        awkward.GAPS_AMONG_NUMBERS if database.dialect == "sqlite" else {}
    )
    for cell, number in (read | awkward.GAPS_AMONG_NUMBERS | awkward.AMOUNTS).items():
        label = answer(database, awkward.yes_at(awkward.NUMBER_MODEL, number), cell)
        assert label == ("yes" if cell in read else None), cell
    for cell in awkward.NOT_NUMBERS:
        assert answer(database, awkward.NUMBER_MODEL, cell) is None, cell


def test_a_date_is_read_as_predict_reads_it_or_gives_no_answer(database):
    for cell, days in awkward.DATES.items():
        label = answer(database, awkward.yes_at(awkward.DATE_MODEL, days), cell)
        assert label == "yes" or (label is None and database.dialect != "sqlite"), cell
    for cell in awkward.NOT_DATES:
        assert answer(database, awkward.DATE_MODEL, cell) is None, cell


def test_no_column_is_taken_for_a_name_of_the_query(database):
    names = ["Prediction", "evorules_row", "evorules_1", "v1_prediction", "column1", "scored"]
    rows = [dict.fromkeys(names, 1.0), dict.fromkeys(names, 1.0) | {"v1_prediction": 0.0}]
    database.create("namesakes", dict.fromkeys(names, "DOUBLE PRECISION"), rows)
    model = model_of(And(tuple(Comparison(name, ">", 0) for name in names)), numeric=names)
    sql = evorules.export(model, "sql", dialect=database.dialect, table="namesakes")
    columns, results = database.select(sql)
    assert columns == ["id", *names, "prediction_"]
    assert sorted((row[0], row[-1]) for row in results) == [(0, "yes"), (1, "no")]


def test_a_model_may_read_more_columns_than_a_stage_can_hold(database):
    has_a_limit = database.dialect in ("sqlite", "postgresql")
    names = [f"g{n}" for n in range(1000 if has_a_limit else 50)]
    rows = [dict.fromkeys(names, "A"), dict.fromkeys(names, "b")]
    database.create("wide", dict.fromkeys(names, "TEXT"), rows)
    model = model_of(Always(True), numeric=[], categorical=names)
    terms = [Term(Comparison(name, "!=", "a."), (0.0, 1.0)) for name in names]
    columns = tuple(Column(name, at, True, categories=("a.",)) for at, name in enumerate(names))
    model = replace(model, start=(len(names) - 0.5, 0.0), terms=tuple(terms), columns=columns)
    assert database.predict(model, "wide") == ["no", "yes"]


def test_a_duration_is_asked_for_in_days():
    model = with_column(model_of(Comparison("x", "<", 2)), "x", time="duration")
    with pytest.warns(UserWarning, match="'x' as a number of days"):
        assert evorules.export(model, "sql").startswith("-- 'x' is a duration, in days.\n")
