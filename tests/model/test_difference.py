"""What differs between two models."""

from itertools import pairwise

import numpy as np
import pytest

from evorules import InputError, diff, parse
from tests.model.generated import MODELS, TABLE
from tests.model.test_parse import CARD, FORMULA

pytestmark = pytest.mark.filterwarnings("ignore:.*seen in training")


def test_cards_differ_by_their_lines_their_threshold_and_the_rows_that_flip():
    edited = CARD.replace("+9 ", "+4 ").replace("debt > 40", "debt > 50").replace("20%", "40%", 1)
    rows = {"age": [20, 60, 60], "job": ["temp", "temp", "other"], "debt": [0, 45, 0]}
    assert str(diff(parse(CARD), parse(edited), rows)).splitlines() == [
        "When                         Before       After",
        'job in {"none", "temp"}  +9 for bad  +4 for bad',
        "debt > 40 or missing     +7 for bad           .",
        "debt > 50 or missing              .  +7 for bad",
        "",
        "- IF risk >= 20% THEN bad ELSE good",
        "+ IF risk >= 40% THEN bad ELSE good",
        "",
        "The label changes on 1 of 3 rows (33%).",
        "1 from bad to good",
        "",
        "Row  Before  After     Risk of bad",
        "2    bad     good   52.5% to 25.0%",
    ]


def test_the_wording_and_the_positive_class_change_no_line():
    card = parse(CARD)
    reworded = parse(CARD.replace("debt > 40 or missing", "NOT (debt <= 40)"))
    assert diff(card, reworded.with_positive("good")).lines == []


def test_formulas_differ_by_their_statements():
    found = diff(parse(FORMULA), parse(FORMULA.replace("1      2", "1  3")))
    assert (found.removed, found.added) == (
        ["z(x): centre 1, scale 2"],
        ["z(x): centre 1, scale 3"],
    )


def test_a_model_is_the_same_as_its_text():
    for model in MODELS:
        found = diff(model, parse(str(model)), TABLE)
        assert (found.lines, found.removed, found.added, found.flips) == ([], [], [], []), str(
            model
        )


def test_the_flips_of_any_two_models_are_the_rows_with_another_label():
    for before, after in pairwise(MODELS):
        found = diff(before, after, TABLE)
        old, new = (np.array(list(map(str, m.predict(TABLE).tolist()))) for m in (before, after))
        assert [flip.row - 1 for flip in found.flips] == np.flatnonzero(old != new).tolist()
        assert found.lines or found.removed or found.added or not found.flips
        assert str(found).replace("\n", "").isprintable()


def test_only_models_are_compared():
    with pytest.raises(InputError, match="diff takes a model or a fitted estimator, not this str"):
        diff(CARD, CARD)
