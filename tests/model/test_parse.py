"""The printed text reads back as the same model, and a mistake in it gets its line and cause."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import evorules
from evorules import InputError, parse
from evorules._model.expressions import And, Comparison, Missing, PairComparison, Ramp
from evorules._model.syntax import parse_rule
from tests.export import awkward
from tests.model.generated import MODELS, TABLE, Generator, date_model, model_of

pytestmark = pytest.mark.filterwarnings("ignore:.*seen in training")

CARD = """\
When                           Points for bad   Rows  Rate
always                                     -3  1,000   30%
age rises from 20 to 60              0 to -12    950   29%
job in {"none", "temp"}                    +9     80   55%
debt > 40 or missing                       +7    300   48%

IF risk >= 20% THEN bad ELSE good
risk = 1 / (1 + exp(-0.1 * score))

Notes: A comparison is false if a value is missing.
"""
FORMULA = """\
IF score > 0 THEN yes ELSE no
score = -0.5 + 2 * f1

f1 = z(x) * y

z(x') = (x' - centre) / scale
      centre  scale
z(x)       1      2
"""


def assert_same(model, rows):
    parsed = parse(str(model))
    assert list(map(repr, parsed.classes)) == list(map(repr, model.classes)), str(model)
    assert parsed.predict(rows).tolist() == model.predict(rows).tolist(), str(model)
    assert np.array_equal(parsed.predict_proba(rows), model.predict_proba(rows)), str(model)
    return parsed


def test_every_kind_of_model_parses_to_one_with_the_same_labels_and_risks():
    for model in [*MODELS, *(Generator(seed, rich=True).model() for seed in range(100, 200))]:
        parsed = assert_same(model, TABLE)
        assert parsed.threshold == model.threshold
        assert parsed.n_comparisons == model.n_comparisons or "!=" in repr(model.terms)
        assert not any(term.support or term.typical for term in parsed.terms)


WORDS = "When Points for Rows Right Rate Score Risk score risk Notes: Size: The A is in to or rises"
WORDS += " missing others any z f1 ramp x0 # . 1 -1 1.0 01 True inf nan a. Special Categories"
NAMES = st.sampled_from(WORDS.split()) | st.text(min_size=1, max_size=4)


@settings(max_examples=150)
@given(st.lists(NAMES, min_size=3, max_size=3, unique=True), st.integers(0, 10**6))
def test_any_names_and_labels_parse_back(names, seed):
    generator = Generator(seed, numeric=[name for name in names if name != "data"], rich=True)
    model = generator.model()
    if len(model.classes) <= 3:
        model = replace(model, classes=tuple(names[: len(model.classes)]), positive=None)
    assert_same(model, generator.table(generator.rows(20)))


def test_categories_dates_and_gaps_are_read_as_before():
    for model, cells, _ in awkward.category_cases():
        assert_same(model, [{"c": cell} for cell in cells])
    assert_same(*date_model())
    assert_same(model_of(Missing("c"), categorical=["c"]), {"c": ["word", "-", None]})


def test_columns_go_by_position_only_if_the_text_knows_their_places():
    unnamed = model_of(Comparison("x2", ">", 0), numeric=["x0", "x1", "x2", "x3"])
    assert assert_same(unnamed, np.eye(4)).n_inputs == 4
    named_from_one = model_of(Comparison("x2", ">", 0), numeric=["x1", "x2", "x3"])
    with pytest.raises(InputError, match=r"no column names.*'x2'"):
        parse(str(named_from_one)).predict(np.eye(3))


def test_an_edited_card_means_what_it_says():
    edited = CARD.replace("+9 ", "+19").replace(
        "\n\nIF", '\n# mine\n\nage<25 AND job="temp" +2\n\nIF'
    )
    model = parse(edited.replace("\n", "\r\n"))
    rows = [{"age": 20, "job": "temp"}, {"age": 40, "job": "other", "debt": 1}]
    assert model.points(rows).tolist() == [[-3 + 19 + 7 + 2, 0], [-3 - 6, 0]]
    assert (model.positive, model.threshold) == ("bad", pytest.approx(0.2))
    assert "Rows" not in str(model)


@pytest.mark.parametrize(("words", "points"), [("or missing", 0), ("or missing or special", 7)])
def test_a_special_code_is_missing_only_where_the_line_says_so(words, points):
    model = parse(
        CARD.replace("or missing", words).replace("Notes:", "Special codes -7 in debt.\n#")
    )
    assert model.points({"age": 20, "job": "", "debt": -7}).tolist() == [[points - 3, 0]]


@pytest.mark.parametrize("risk", [1e-300, 1e-13, 1e-10, 0.123456, 1 - 1e-10, 1 - 1e-15])
def test_any_threshold_parses_back(risk):
    for model in parse(CARD).with_threshold(risk), parse(FORMULA).with_threshold(risk):
        assert parse(str(model)).decision_points == model.decision_points


def test_a_rule_or_a_score_may_be_written_by_hand():
    assert parse("IF x > 1 THEN 1 ELSE 0").predict({"x": [0, 2]}).tolist() == [0, 1]
    model = parse("IF score > 1 THEN b ELSE a\nscore = 2 * x - (x * y) + 1")
    assert model.points({"x": 3, "y": 4}).tolist() == [[0, -5]]


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (CARD, "+9", "", r"line 4: expected the end of the line, but found '55%'"),
        (CARD, '"temp"', "temp", "line 4: expected a category in double quotes"),
        (CARD, "debt > 40", "debt 40", "line 5: expected a comparison"),
        (CARD, "debt > 40", "debt > 4,000", "line 5: expected a number"),
        (CARD, "debt > 40", "job > 40", "line 5: 'job' is used both as a number and as a category"),
        (CARD, "or missing", "and age > 3", "line 5: .* in capitals"),
        (CARD, "or missing", "AND a > 1 OR b > 1", "line 5: AND and OR are mixed"),
        (CARD, "or missing", "\n  AND (a > 1", r"line 6: expected '\)'"),
        (CARD, "20 to 60", "60 to 20", "line 3: a ramp goes from a lower value"),
        (CARD, "+7", "1e200", "line 5: '1e200' is not 0 or of a size"),
        (CARD, "20%", "20", "line 7: a risk is between 0% and 100%"),
        (CARD, "risk >= 20%", "score >= -5 (risk >= 20%)", "line 7: the score and the risk dis"),
        (CARD, "bad ELSE good", "good ELSE bad", "line 1: the points are for 'bad'"),
        (CARD, "IF risk", "# IF risk", "line 1: a score needs a line such as"),
        (CARD, "risk = 1", "# risk = 1", "line 1: a risk needs a line such as"),
        (CARD, "missing.\n", "missing.\nage > 70  +3", "line 11: .* must come before the notes"),
        (CARD, "debt > 40", "(" * 200 + "debt > 40", "line 5: .* nested at most 100 deep"),
        (FORMULA, "2 * f1", "2 * f2", "line 2: no line defines f2"),
        (FORMULA, "* y", "* y\nf2 = y", "line 5: no score uses f2"),
        (FORMULA, "z(x) *", "z(y) *", "line 4: the table of scales has no line for z of 'y'"),
        (FORMULA, "z(x) *", "log(x) *", "line 4: there is no function 'log'"),
        (FORMULA, "* y", "* y" * 5000, "line 4: .* nested at most 100 deep"),
        (FORMULA, "1      2", "1  0", "line 8: a scale cannot be 0"),
        (FORMULA, "* y", "* y\nSpecail codes -7 in y.", "line 5: 'Specail.* no part of this"),
        (
            str(model_of(Missing("x"))),
            "THEN yes\nELSE no",
            "THEN no\nELSE yes",
            "line 3: the points",
        ),
        (str(model_of(Missing("x"))), "THEN yes", "THEN yse", "line 2: 'yse' is not among"),
    ],
    ids=lambda value: value[:12],
)
def test_a_mistake_gets_its_line_and_cause(text, old, new, message):
    assert old in text
    with pytest.raises(InputError, match=message):
        parse(text.replace(old, new))


@settings(max_examples=300)
@given(st.sampled_from([CARD, FORMULA, *map(str, MODELS[28:45])]), st.data())
def test_any_edit_is_used_or_refused(text, data):
    start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 12))
    new = data.draw(st.text('01e.-+ \n"`()\\x%,', max_size=3))
    try:
        model = parse(text[:start] + new + text[start + length :])
    except InputError as error:
        assert str(error).isprintable()  # noqa: PT017
        return
    assert_same(model, [dict.fromkeys(model.features, value) for value in (None, 0, 1)])


def test_a_file_of_the_text_loads_like_a_saved_model(tmp_path):
    (tmp_path / "card.txt").write_text(CARD, encoding="utf-16")
    model = evorules.load(tmp_path / "card.txt")
    model.save(tmp_path / "card.json")
    assert evorules.load(tmp_path / "card.json") == model == parse(CARD)


def test_one_rule_is_parsed_alone():
    smoker = Comparison("smoker", "=", "yes")
    assert parse_rule('age > 60 AND smoker = "yes"') == And((Comparison("age", ">", 60), smoker))
    assert parse_rule("`a b` rises from 1 to 2") == Ramp("a b", 1, 2)
    assert parse_rule("a < b") == PairComparison("b", -1, "a", ">", 0)
    with pytest.raises(InputError, match="in the rule 'age >': expected a number, but nothing"):
        parse_rule("age >")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CARD.replace("\nNotes", "Special codes -7 in dbet.\nNotes"), "line 9: .*mean 'debt'"),
        (
            CARD.replace("\nNotes", "Debt is a date, in days since 1970-01-01 UTC.\nNotes"),
            "line 9: no term reads 'Debt'",
        ),
        (FORMULA.replace("* y", "* debt") + "z(det)  1  2", "line 9: .*mean 'debt'"),
        (CARD.replace("debt > 40", "debt =< 40"), "line 5: write <= in place of =<"),
        (CARD.replace("THEN bad", "THEN bda"), "line 7: THEN has 'bda'.* for 'bad'"),
    ],
)
def test_a_slip_gets_its_own_line_and_what_was_meant(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_a_statement_may_outlive_the_last_term_of_its_column():
    assert parse(CARD.replace("\nNotes", "Special codes -7 in income.\nNotes")) == parse(CARD)


@pytest.mark.filterwarnings("error")
def test_a_misspelt_category_is_named():
    rows = {"age": [20, 30], "job": ["temp", "other"], "debt": [0, 0]}
    parse(CARD).predict(rows)
    with pytest.warns(UserWarning, match="'tmep' in column 'job'.* slip for 'temp'"):
        parse(CARD.replace("temp", "tmep")).predict(rows)
