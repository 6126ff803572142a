"""Model files: old ones keep loading, and nothing else gets past the loader."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorules
from evorules._model import files
from evorules._model.expressions import Feature
from evorules._model.validation import MAX_DEPTH
from tests.model.generated import MODELS, TABLE, model_of

SAMPLES = Path(__file__).parent / "samples"
RULE = (SAMPLES / "format-1-rule.json").read_text(encoding="utf-8")
WITH_CATEGORIES = (SAMPLES / "format-2-rule.json").read_text(encoding="utf-8")
ROWS = [
    {"price": 0.06, "demand": 0.5, "day": "Mon"},
    {"price": 0.057, "demand": 0.1, "day": "Sun"},
    {"price": 0.057, "demand": 0.25, "day": "Sat"},
    {},
]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.json"

    def load(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return evorules.load(path)

    return load


@pytest.mark.parametrize(
    ("kind", "labels", "points"),
    [
        ("rule", ["UP", "UP", "DOWN", "DOWN"], [[1, 2], [1, 2], [1, 0], [1, 0]]),
        ("scorecard", [1, 7, 2, 2], [[5, 2, 0], [0, 2, 3], [0, 2, 0], [0, 2, -1]]),
        ("formula", [True, False, False, True], [[0, 4.5], [0, -3.9], [0, -0.5], [0, 1.5]]),
    ],
)
def test_a_sample_of_format_1_predicts_as_it_always_has(kind, labels, points):
    model = evorules.load(SAMPLES / f"format-1-{kind}.json")
    assert list(map(repr, model.predict(ROWS).tolist())) == list(map(repr, labels))
    np.testing.assert_allclose(model.points(ROWS), points)


def test_format_2_records_the_categories_of_training_and_format_1_has_none(load, tmp_path):
    model = load(WITH_CATEGORIES)
    assert model.predict(ROWS).tolist() == ["UP", "UP", "DOWN", "DOWN"]
    day = model.columns[2]
    assert (day.categories, day.other_share) == (("Mon", "Sun", "Sat"), 0.25)
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text(encoding="utf-8") == WITH_CATEGORIES
    day = load(RULE).columns[2]
    assert (day.categories, day.other_share) == ((), 0)


def test_a_sample_of_format_2_has_a_ramp_a_set_special_codes_and_a_threshold():
    model = evorules.load(SAMPLES / "format-2-scorecard.json")
    rows = [*ROWS, {"price": -7, "demand": -7, "day": "Sat"}]
    np.testing.assert_allclose(model.points(rows)[:, 0], [-6, -0.7, -0.7, 0, 9])
    assert model.predict(rows).tolist() == ["UP", "DOWN", "DOWN", "DOWN", "DOWN"]
    assert (model.positive, model.threshold) == ("DOWN", pytest.approx(0.4))


def test_a_saved_model_comes_back_the_same(tmp_path):
    for model in MODELS:
        model.save(tmp_path / "model.json")
        loaded = evorules.load(tmp_path / "model.json")
        assert loaded == model
        assert list(map(type, loaded.classes)) == list(map(type, model.classes))
        assert np.array_equal(loaded.points(TABLE), model.points(TABLE))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_has_saved_again_loads(load, encoding):
    assert load(RULE.replace("\n", "\r\n").encode(encoding)) == load(RULE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the model file is empty"),
        ("price,label\n1,UP\n", "not an evorules model"),
        (b"\x80\x04\x95pickle", "not an evorules model"),
        ('{"rows": 3}', "not an evorules model"),
        (RULE[:200], "cut off or damaged"),
        (RULE.replace('"version": 1', '"version": 3'), "format 3, .* upgrade evorules"),
        (RULE.replace('"version": 1', '"version": "one"'), "no known format version"),
        (RULE.replace("0.057", "1e999"), "damaged"),
        (RULE.replace("0.057", '"high"'), "term 1 has .* a column of the wrong kind"),
        (RULE.replace('"DOWN"', '"UP"'), "a class is listed twice"),
        (RULE.replace('"name": "day"', '"name": "hour"'), "do not both have .'day', 'hour'"),
        (RULE.replace('"n_inputs": 4', '"n_inputs": 1'), "position is impossible"),
        (RULE.replace('"node": "or"', '"node": "eval"'), "Invalid value .*eval"),
        (WITH_CATEGORIES.replace('"Sat"', '"Mon"'), "a category is listed twice"),
        (WITH_CATEGORIES.replace('share": 0.25', 'share": 2'), "other_share must be from 0 to 1"),
        (RULE.replace("false}", 'false, "categories": ["a"]}'), "numbers has categories"),
        ('{"a":' * 100_000, "nested at most 100 deep"),
    ],
    ids=lambda value: value[:20] if len(value) < 45 else "",
)
def test_a_bad_file_is_named_with_the_cause(load, content, message):
    with pytest.raises(evorules.InputError, match=rf"model\.json: .*{message}"):
        load(content)


def test_nesting_is_limited(load):
    def nested(depth):
        opening = '{"node": "not", "operand": ' * (depth - 1)
        leaf = '{"node": "missing", "column": "x"}'
        content = files.to_dict(model_of(Feature("x")))
        content["terms"][0]["expression"] = "HERE"
        return json.dumps(content).replace('"HERE"', opening + leaf + "}" * (depth - 1))

    assert load(nested(MAX_DEPTH)).n_nodes == MAX_DEPTH
    for depth in MAX_DEPTH + 1, 900:
        with pytest.raises(evorules.InputError, match="nested at most 100 deep"):
            load(nested(depth))


def test_size_is_limited_both_ways_and_an_earlier_file_survives(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    with path.open("wb") as file:
        file.truncate((64 << 20) + 1)
    with pytest.raises(evorules.InputError, match="at most 64 MiB"):
        evorules.load(path)
    path.write_text(RULE)
    monkeypatch.setattr(files, "MAX_MEBIBYTES", 0)
    with pytest.raises(evorules.InputError, match="at most 0 MiB"):
        MODELS[0].save(path)
    assert path.read_text() == RULE


def use_or_refuse(load, content):
    """Whatever loads can do all that a model does. A refusal is one printable line."""
    try:
        model = load(content)
    except evorules.InputError as error:
        assert str(error).isprintable()  # noqa: PT017
        return
    rows = [dict.fromkeys(model.features, value) for value in (None, 0, 1e300)]
    assert np.isfinite(model.predict_proba(rows)).all()
    assert len(model.explain(rows)) == len(rows)
    assert str(model).replace("\n", "").isprintable()
    for language in "python", "latex", "dot":
        assert evorules.export(model, language)


TEXTS = st.sampled_from([path.read_text(encoding="utf-8") for path in sorted(SAMPLES.iterdir())])
WORDS = st.text('a1 =\n\0"é', max_size=3) | st.sampled_from(["day", "price", "and", "not", "<"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner),
    max_leaves=3,
)


@settings(max_examples=200)
@given(TEXTS, st.randoms(use_true_random=False), VALUES)
def test_any_value_in_any_place_is_used_or_refused(load, text, random, value):
    places = list(re.finditer(r'("[^"]*"(?=[],}])|(?<=[ \[])[-\d.]+|true|false|null)', text))
    start, end = random.choice(places).span()
    use_or_refuse(load, text[:start] + json.dumps(value) + text[end:])


@settings(max_examples=100)
@given(TEXTS, st.integers(0, 1500), st.integers(0, 1500), st.binary(max_size=4))
def test_any_damaged_bytes_are_used_or_refused(load, text, start, length, noise):
    data = text.encode()
    use_or_refuse(load, data[:start] + noise + data[start + length :])
