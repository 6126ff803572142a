"""One table, in whatever holds it, gives one model and the same answers."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import evorules.river
from evorules import AdaptiveRuleClassifier, InputError, RuleClassifier, read_table
from evorules._data.tabulate import as_table
from evorules._learning.columns import StreamColumns
from evorules._stream.reading import read_data
from tests.data.conftest import CASES, cells_of

MATCHING = CASES / "matching"
CELLS = {
    "amount": st.sampled_from([None, -2.5, 0.1, 0.2, 3.0, 1e6]),
    "visits": st.integers(0, 4),
    "region": st.sampled_from([None, "NA", "Asia", "asia", " New York", "newyork", "Köln, Rhein"]),
    "genotype": st.sampled_from(["AA", "Aa", "aa"]),
    "member": st.sampled_from([None, True, False]),
}
# Every column has a value in the first row, and a gap in the second where it can have one.
FIRST_ROWS = [
    {"amount": 0.1, "visits": 1, "region": "Asia", "genotype": "Aa", "member": True},
    {"amount": None, "visits": 0, "region": None, "genotype": "AA", "member": None},
]
TABLES = st.lists(st.fixed_dictionaries(CELLS), min_size=30, max_size=40).map(
    lambda rows: FIRST_ROWS + [{name: row[name] for name in CELLS} for row in rows]
)


def in_python(rows):
    frame, arrow = pd.DataFrame(rows), pa.Table.from_pylist(rows)
    yield from [rows, frame, frame.convert_dtypes(), frame.astype(object), arrow]
    yield from [pl.from_arrow(arrow), arrow.to_pydict(), frame.to_dict("records")]
    yield frame.astype({"region": "category", "genotype": "category"})
    yield [{key: value for key, value in row.items() if value is not None} for row in rows]


def in_files(rows, y, folder):
    frame = pd.DataFrame(rows).assign(y=y)
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_csv(folder / "b.csv.xz", index=False, sep=";", decimal=",")
    frame.to_json(folder / "a.jsonl", orient="records", lines=True)
    frame.to_json(folder / "a.json", orient="records", indent=1)
    frame.to_parquet(folder / "a.parquet")
    frame.to_excel(folder / "a.xlsx", index=False)
    return [
        folder / name for name in ("a.csv", "b.csv.xz", "a.jsonl", "a.json", "a.parquet", "a.xlsx")
    ]


@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(TABLES)
def test_one_table_through_every_container_gives_one_model(tmp_path, call, rows):
    y = [int((row["region"] == "NA") != (row["genotype"] == "Aa")) for row in rows]
    paths = in_files(rows, y, tmp_path)
    containers = [*in_python(rows), *(read_table(path)[0] for path in paths)]
    model = RuleClassifier(random_state=0).fit(rows, y).model_
    expected = model.predict_proba(rows)
    live = AdaptiveRuleClassifier(random_state=0).test_then_train(rows, y).tolist()
    for X in containers:
        assert cells_of(as_table(X)) == cells_of(as_table(rows))
        assert RuleClassifier(random_state=0).fit(X, y).model_ == model
        assert np.array_equal(model.predict_proba(X), expected)
    for X in in_python(rows):
        assert AdaptiveRuleClassifier(random_state=0).test_then_train(X, y).tolist() == live
    model.save("model.json")
    for path in paths:
        answers = pd.read_csv(io.StringIO(call("predict model.json", path).out))
        assert answers.iloc[:, 1:].to_numpy() == pytest.approx(expected, abs=1e-12)
        call("stream --predictions live.csv", path)
        assert pd.read_csv("live.csv")["prediction"].tolist()[1:] == live[1:]


VALUES = st.sampled_from(
    [None, pd.NA, np.nan, np.float32(0.5), 2, True, "2", "a", "abc", "ABC", "NA"]
)


@settings(max_examples=300)
@given(st.lists(st.dictionaries(st.sampled_from(["b", "B", 7]), VALUES), min_size=1, max_size=6))
def test_the_quick_path_for_a_dict_row_agrees_with_the_general_one(rows):
    found = []
    for wrap in (dict, lambda row: [row]):
        columns, tables = StreamColumns(), []
        for row in rows:
            try:
                ((_, table, columns, _),) = read_data(columns, wrap(row))
                tables.append(cells_of(table))
            except InputError as error:
                tables.append(str(error))
        found.append((tables, columns.each))
    assert found[0] == found[1]


def accuracy(call, line, *paths):
    return json.loads(call(f"{line} --json", *paths).out)["accuracy"]


@pytest.mark.parametrize(
    ("training", "new"),
    [
        ("matching/sex.csv", "matching/sex_late.csv"),
        ("matching/sex_late.csv", "matching/sex.csv"),
        ("cells/na_region.csv", "cells/na_region.csv"),
        ("cells/money.csv", "matching/plain.csv"),
        ("matching/data.svm", "matching/data.svm"),
    ],
)
def test_a_model_is_right_on_the_same_facts_spelled_otherwise(call, training, new):
    call("fit --model m.json", CASES / training)
    assert accuracy(call, "score m.json", CASES / new) == 1


@pytest.mark.parametrize("name", ["sorted_custno.csv", "sorted_id_dup.csv"])
def test_an_id_does_not_make_sense_of_noise(call, name):
    path = CASES / "cells" / name
    scores = re.search(r"rule\s+(\d+\.\d)", call("evaluate --runs 5", path).out)
    assert 40 < float(scores[1]) < 60
    assert set(json.loads(call("stream --json", path).out)["features"]) <= {"u", "v"}


def test_a_stream_recovers_from_a_first_word_in_every_face(call):
    path = CASES / "cells/first_word.csv"
    assert accuracy(call, "stream", path) > 0.98
    with path.open() as file:
        rows = list(csv.DictReader(file))  # all text, as river's iter_csv gives them
    y, model, right = (
        [row.pop("y") for row in rows],
        evorules.river.AdaptiveRuleClassifier(seed=0),
        0,
    )
    for row, label in zip(rows, y, strict=True):
        right += model.predict_one(row) == label
        model.learn_one(row, label)
    assert right / (len(rows) - 1) == accuracy(call, "stream", path)


@pytest.mark.parametrize("from_zero", [False, True])
def test_a_model_of_scikit_learns_matrix_scores_the_libsvm_file(call, from_zero):
    X, y = load_svmlight_file(MATCHING / "data.svm")
    dump_svmlight_file(X, y, "data.svm", zero_based=from_zero)
    RuleClassifier(random_state=0).fit(X, y).model_.save("array.json")
    assert accuracy(call, "score array.json data.svm") == 1
    call("fit data.svm --model file.json")
    assert evorules.load("file.json").predict(X).tolist() == y.tolist()


def test_a_repeated_name_that_the_model_reads_is_refused(call):
    call("fit --transpose --model m.json", MATCHING / "twin_genes.tsv")
    printed = call("score m.json --transpose", MATCHING / "twin_genes_sorted.tsv", status=2)
    assert "several columns called 'G1'" in printed.err


def test_predict_reads_amounts_and_answers_every_row(call, write):
    call("fit --model m.json", MATCHING / "plain.csv")

    def answers(*arguments):
        return [line.split(",")[:2] for line in call("predict m.json", *arguments).out.split()[1:]]

    assert [row[0] for row in answers(MATCHING / "price_new.csv")] == ["yes", "no", "yes"]
    assert len(answers(MATCHING / "one_col_blank.csv")) == 4
    path = write("No.,price\n007,900\n\n=1+1,5\n")
    assert answers(path, "--id", "no.") == [["007", "yes"], ["'=1+1", "no"]]
    assert "Skipped 1 empty row" in call("predict m.json", path).err


def test_a_date_gives_one_answer_or_a_stop(call, write):
    call("fit --numeric when --model m.json", MATCHING / "dates.csv")
    path = write("when,x\n2023-01-05,1\n20230105,1\n5 Jan 2023,1\n2023/01/05,1\n19362,1\n")
    assert {line[:3] for line in call("predict m.json", path).out.split()[1:]} == {"old"}
    assert "'44931'" in call("predict m.json", MATCHING / "dates_new.csv", status=2).err
    model = evorules.load("m.json")
    with pytest.raises(InputError, match="20231012023"):
        model.predict({"when": [20231012023], "x": [1]})
    assert model.predict({"when": [20230105], "x": [1]}).tolist() == ["old"]
    numeric = RuleClassifier().fit({"when": [20230105, 20231105] * 20}, ["old", "new"] * 20)
    for dates in (["2023-11-05"], pd.to_datetime(["2023-11-05"])):
        with pytest.raises(InputError, match="date"):
            numeric.predict(pd.DataFrame({"when": dates}))


@pytest.mark.parametrize(
    ("training", "others"),
    [
        ([True, False], [[1, 0], [1.0, 0.0], ["TRUE", "False"]]),
        ([1, 0], [[True, False], ["true", "false"], ["1", "0"]]),
        (["01234", "99501"], [[1234, 99501], [1234.0, 99501.0]]),
        (["NY", "LA"], [["ny", "la"]]),
        (["New York", "Oslo"], [[" new  york", "OSLO"]]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_value_in_another_type_gets_the_same_answer(training, others):
    model = RuleClassifier(random_state=0).fit({"k_1": training * 20}, ["u", "v"] * 20).model_
    for values in others:
        for X in pd.DataFrame({"K 1": values}), [{"K-1": value} for value in values]:
            assert model.predict(X).tolist() == ["u", "v"]


def test_whole_numbers_as_names_find_their_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    y = (frame[1] > 0).tolist()
    for training in frame, frame.set_axis([1, 2, 3], axis=1):
        model = RuleClassifier(random_state=0).fit(training, y)
        for X in training, training.to_dict("records"), training.iloc[:, ::-1], frame.to_numpy():
            assert model.predict(X).tolist() == y
    from_array = RuleClassifier(random_state=0).fit(frame.to_numpy(), y)
    assert from_array.predict(frame.set_axis(["x1", "x2", "x3"], axis=1)).tolist() == y


def test_records_without_any_of_the_models_columns_are_refused(call, write):
    call("fit --model m.json", MATCHING / "plain.csv")
    with pytest.raises(InputError, match=r"no record has any column.*'price'.*'cost'"):
        evorules.load("m.json").predict([{"cost": 900}])
    assert "'price'" in call("predict m.json", write('{"cost": 900}\n', "a.jsonl"), status=2).err


def test_many_unseen_categories_are_named_with_their_share(call, write):
    model = RuleClassifier(random_state=0).fit({"smoker": ["yes", "no"] * 20}, [1, 0] * 20).model_
    with pytest.warns(UserWarning, match=r"75% of the values in column 'smoker'.*'N'"):
        model.predict({"smoker": ["N", "N", "N", "yes"]})
    model.save("m.json")
    assert call("predict m.json", write("smoker\nN\nyes\n")).err.count("50% of the values") == 1


def test_na_that_the_model_knows_survives_a_file_without_gaps(write):
    X, y = read_table(CASES / "cells/na_region.csv")
    model = RuleClassifier(random_state=0).fit(X, y).model_
    path = write("region,x,buy\n" + "NA,1,yes\nAsia,1,no\n" * 20)
    X, y = read_table(path)
    assert model.predict(X).tolist() == y.tolist()
    with pytest.warns(UserWarning, match="keep_default_na"):
        model.predict(pd.read_csv(path))


def test_python_and_the_commands_agree_on_the_target_and_its_labels(call, write):
    path = write("y,a\n" + "".join(f"{int(n % 7 > 3)},{n % 7}\n" for n in range(200)))
    X, y = read_table(path, target="y")
    assert evorules.fit("auto", X, y).model.target == "y"
    call("stream --target y --model m.json", path)
    assert evorules.score(evorules.load("m.json"), X, y).accuracy == 1
    with pytest.warns(UserWarning, match="differ only in case"):
        RuleClassifier().fit(X, ["yes", "Yes", "no", "no"] * 50)
