from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from evorules import InputError, read_table
from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from tests.data.conftest import cells_of

COLUMNS = {
    "count": [1, None, 3],
    "city": ["Oslo", "Lima", None],
    "flag": [True, None, False],
    "when": [datetime(1970, 1, 2, 12), None, datetime(1970, 1, 1)],
    "day": [date(1970, 1, 3), None, date(1969, 12, 31)],
    "price": [Decimal("1.5"), Decimal("2.5"), None],
}
EXPECTED = COLUMNS | {
    "flag": ["true", None, "false"],
    "when": [1.5, None, 0],
    "day": [2, None, -1],
}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype({"city": "category"}),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pl.DataFrame(columns).cast({"city": pl.Categorical}),
        pa.table,
        lambda columns: pa.table(columns).to_pylist(),
    ],
)
def test_every_kind_of_frame_gives_the_same_table(make):
    assert cells_of(as_table(make(COLUMNS))) == EXPECTED


@pytest.mark.parametrize(
    "make", [list, np.array, np.matrix, sparse.csr_array, sparse.coo_matrix, pd.DataFrame]
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_unnamed_columns_are_called_after_their_place(make):
    assert cells_of(as_table(make([[0, 2], [3, 0]]))) == {"x0": [0, 3], "x1": [2, 0]}


@pytest.mark.parametrize("make", [list, np.array, lambda rows: np.array(rows, dtype=object)])
def test_numbers_stay_numbers_beside_text(make):
    table = as_table(make([[1.5, "a"], ["?", "b"]]))
    assert cells_of(table) == {"x0": [1.5, None], "x1": ["a", "b"]}


def test_a_number_or_truth_value_is_one_category_however_it_comes(read):
    from_file = read("k,b,y\n2,True,u\n2.0,TRUE,v\n", categorical=["k"])
    for k, b in [
        ([2, 2], [True, True]),
        ([2.0, 2.0], ["true", "True"]),
        (["2", "2"], [np.True_] * 2),
    ]:
        from_frame = cells_of(as_table(pd.DataFrame({"k": k, "b": b}), categorical=["k"]))
        assert from_frame == {"k": from_file["k"], "b": from_file["b"]}
    assert from_file["k"] == ["2", "2"]


def test_a_table_changes_kinds_and_back_and_is_itself_untouched():
    numbers = as_table([[2.0, 1.0], [np.nan, 0.5]])
    categories = as_table(numbers, categorical=["x0", "x1"])
    assert cells_of(categories) == {"x0": ["2", None], "x1": ["1", "0.5"]}
    assert cells_of(as_table(categories, numeric=["x0", "x1"])) == cells_of(numbers)
    assert cells_of(numbers)["x0"] == [2, None]


def test_a_categorical_column_of_numbers_stays_categorical():
    assert cells_of(as_table(pd.DataFrame({"k": pd.Categorical([3, 1])}))) == {"k": ["3", "1"]}


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], "Reshape"),
        ([[1], [1, 2]], "differ in length"),
        ([[1j]], "Complex"),
        (pd.DataFrame({"a": [[1], [2]]}), "'a' holds a list"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "same name"),
        (pd.DataFrame({"n": ["many"]}), "no cell of column 'n' is a number"),
        (sparse.coo_array((10**7, 100)), "limit"),
        (sparse.coo_array((30, 10**9)), "limit"),
    ],
)
def test_what_is_no_table_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        as_table(X, numeric=["n"])


@pytest.mark.parametrize(
    "make",
    [
        list,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        pd.Categorical,
        pd.DataFrame,
        lambda y: pl.DataFrame({"y": y}),
    ],
)
@pytest.mark.parametrize("classes", [("no", "yes"), (-1, 1), (2.0, 7.5), (False, True)])
def test_classes_keep_their_type(make, classes):
    labels = as_labels(make([classes[1], classes[0], classes[1]]))
    assert labels.codes.tolist() == [1, 0, 1]
    assert [(label, type(label)) for label in labels.classes] == [(c, type(c)) for c in classes]


def test_missing_labels_have_no_class():
    assert as_labels(["a", None, np.nan, pd.NA]).codes.tolist() == [0, -1, -1, -1]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (["b", None, "a", " b", "NA", "b"], "string"),
        (["b", None, "a"], pd.CategoricalDtype(["unused", "b", "a"])),
        ([3, None, -1, 3], "Int64"),
        ([True, None, False], "boolean"),
        ([2.0, np.nan, 1.0], "float32"),
        ([None, None], "string"),
        ([], "int64"),
    ],
)
def test_a_typed_series_gives_the_labels_that_its_list_does(values, dtype):
    typed, listed = as_labels(pd.Series(values, dtype=dtype)), as_labels(values)
    assert (typed.codes.tolist(), repr(typed.classes)) == (
        listed.codes.tolist(),
        repr(listed.classes),
    )


@pytest.mark.parametrize(
    ("y", "message"),
    [(range(257), "256"), ([1, "a"], "mixes"), ([[1, 2]], "1d"), ([np.inf], "finite")],
)
def test_what_are_no_labels_is_refused(y, message):
    with pytest.raises(InputError, match=message):
        as_labels(y)


def test_words_for_missing_are_text_only_where_the_source_is_typed(read, tmp_path):
    frame = pd.DataFrame({"k": [" a", "a ", "NA", " ?", "a", "-"], "y": ["u", "v"] * 3})
    frame.to_parquet(tmp_path / "data.parquet")
    untyped, typed = ["a", "a", None, None, "a", "-"], ["a", "a", "NA", "?", "a", "-"]
    assert read(frame.to_csv(index=False))["k"] == untyped
    assert cells_of(as_table(frame))["k"] == untyped
    assert cells_of(as_table(frame.to_dict("records")))["k"] == untyped
    assert read(tmp_path / "data.parquet")["k"] == typed
    assert read(frame.to_json(orient="records", lines=True), "a.jsonl")["k"] == typed
    assert cells_of(as_table(frame.astype("category")))["k"] == typed


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_a_quantity_in_text_is_numbers_or_a_stop(make):
    numbers = [n / 8 for n in range(30)]
    assert cells_of(as_table(make({"a": [*map(str, numbers), " "]}))) == {"a": [*numbers, None]}
    with pytest.raises(InputError, match=r"row 30: column 'a' holds numbers.*'oops'.*categorical"):
        as_table(make({"a": [*map(str, numbers), "oops"]}))


@pytest.mark.filterwarnings("error")
def test_codes_in_text_stay_categories():
    for codes in (["1", "2", "more"], ["01234", "99501"], [str(n) for n in range(5000, 5100)] * 3):
        assert cells_of(as_table({"a": codes})) == {"a": codes}
        assert cells_of(as_table(pd.DataFrame({"a": codes, "b": 0.5})))["a"] == codes
    assert cells_of(as_table({"a": [1, 2, " "]})) == {"a": [1, 2, None]}


def test_an_id_is_used_with_a_warning():
    with pytest.warns(UserWarning, match="'customer' looks like an id"):
        assert as_table({"customer": range(50), "a": [1.5] * 50}).names == ("customer", "a")


def test_numbers_are_an_id_if_nearly_all_are_in_order_wherever_the_slips_are():
    def with_slips(*rows):
        numbers = 1000 * np.arange(50)
        numbers[list(rows)] = -1000 * np.array(rows)
        return numbers

    columns = {"early": with_slips(1, 3), "late": -with_slips(40, 44), "z": with_slips(20, 30, 40)}
    with pytest.warns(UserWarning, match="looks like an id") as caught:
        as_table(columns)
    assert [str(warning.message).split("'")[1] for warning in caught] == ["early", "late"]


def test_columns_that_are_labelled_with_numbers_keep_them():
    assert as_table(pd.DataFrame([[5, 6]], columns=[1, 2])).names == ("1", "2")


def test_a_table_knows_its_dates_and_durations(write):
    frame = pd.DataFrame(COLUMNS).assign(wait=pd.to_timedelta([1, None, 3], "h"))
    for X in frame, pl.from_pandas(frame), frame.iloc[0].to_dict():
        assert as_table(X).times == {"when": "date", "day": "date", "wait": "duration"}
    assert read_table(write("d,y\n2024-01-31,u\n"), numeric="d")[0].times == {"d": "date"}
