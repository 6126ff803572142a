import gzip
import io
import json
import subprocess
import sys
from collections import Counter
from datetime import date
from unittest.mock import patch

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from evorules import InputError, RuleClassifier, load, read_table
from evorules._data.dataset import read_dataset
from evorules._data.options import ReadOptions
from evorules._stream.source import read_stream
from tests.conftest import environment
from tests.data.conftest import CASES, records

reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

PUBLISHED = {
    "bank.csv": ({}, 4521, 16, {"no": 4000, "yes": 521}),
    "breast-cancer.arff": ({}, 286, 9, {"no-recurrence-events": 201, "recurrence-events": 85}),
    "medical.arff": ({}, 1954, 1953, {0: 1951, 1: 3}),
    "FilterTest.arff": (
        {"target": "NominalAtt1", "numeric": "DateAtt1"},
        21,
        6,
        {"r": 12, "g": 3, "b": 6},
    ),
    "processed.cleveland.data": ({"header": False}, 303, 13, {0: 164, 1: 55, 2: 36, 3: 35, 4: 13}),
    "saheart.dat": ({}, 462, 9, {0: 302, 1: 160}),
    "heart_scale": ({}, 270, 13, {"-1": 150, "+1": 120}),
    "leukemia.mat": ({}, 72, 7070, {-1: 47, 1: 25}),
    "armstrong-2002-v1_database.txt": ({"transpose": True}, 72, 1081, {"ALL": 24, "MLL": 48}),
    "miGCM_expressed.gct": (
        {"labels": "miGCM_218.mal.slice.cls"},
        75,
        187,
        {"Normal": 32, "Tumor": 43},
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_have_their_published_shape(data_dir, monkeypatch, name):
    monkeypatch.chdir(data_dir / "as_published")
    options, n_rows, n_columns, classes = PUBLISHED[name]
    found = read_dataset(name, ReadOptions(**options), note=print)
    assert found.table.shape == (n_rows, n_columns)
    assert Counter(found.labels.classes[code] for code in found.labels.codes) == classes


def test_the_transposed_armstrong_file_is_the_plain_one(data_dir, read):
    plain = read(data_dir / "wide/armstrong.csv.gz")
    assert read(data_dir / "as_published/armstrong-2002-v1_database.txt", transpose=True) == plain


ARFF = """% a comment
@RELATION test
@ATTRIBUTE 'the size' REAL
@attribute kind {first, 'a, b', '?', NA, 'it\\'s',}
@attribute y{u,v}
@data

1.5,'a, b',u,
?, ?, v % why not
2,'?',u, {3}
3\tNA\tv
{2 v}
{0 4, 1 "it's"}
"""


def test_arff_is_read_as_weka_reads_it(read):
    expected = {
        "the size": [1.5, None, 2, 3, 0, 4],
        "kind": ["a, b", None, "?", "NA", "first", "it's"],
        "->": list("uvuvvu"),
    }
    assert read(ARFF, "data.arff", categorical="kind") == expected
    assert read(gzip.compress(ARFF.encode()), "data.gz", categorical="kind") == expected


@reusing_files
@given(st.lists(st.sampled_from(["1", "2.5", "u", "v", "?", "", " u", "'u'", "w"]), max_size=4))
def test_arff_in_bulk_is_arff_record_by_record(write, cells):
    header = "@relation r\n@attribute n real\n@attribute k {u,v,'?'}\n@attribute y {u,v}\n@data\n"
    path = write(header + "1,u,v,\n" + ",".join(cells) + ",\n", "a.arff")
    found = []
    for fewest in (0, 1000):
        with patch("evorules._data.formats.arff.FEWEST_IN_BULK", fewest):
            found.append(records(read_stream(path, ReadOptions(), note=print)))
    assert found[0] == found[1]


def test_keel_names_its_output(read):
    header = (
        "@relation r\n@attribute y {u, v}\n@attribute a real[0.0, 2.0]\n@inputs a\n@outputs y\n"
    )
    assert read(header + "@data\nu, <null>\nv, 2\n", "k.dat") == {"a": [None, 2], "->": ["u", "v"]}


MATRIX = "gene,symbol,s1,s2,s3\ng1,TP53,1,2,3\ng2,MYC,4,NA,6\n"
SAMPLES = {"g1": [1, 2, 3], "g2": [4, None, 6], "->": ["u", "v", "u"]}
GCT = "#1.2\n2\t3\n" + MATRIX.replace(",", "\t")
GEO = """!Series_title,"A study"

!Sample_characteristics_ch1,"state: u","age: 40","state: u"
!Sample_characteristics_ch1,"age: 31","state: v",""
!series_matrix_table_begin
"ID_REF","s1","s2","s3"
"g1",1,2,3
"g2",4,null,6
!series_matrix_table_end
""".replace(",", "\t")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.arff", ARFF + "1,other,u\n", "line 14: 'other' is not declared for 'kind'"),
        ("a.arff", ARFF + "big,NA,u\n", "line 14: column 'the size' holds numbers"),
        ("a.arff", ARFF + "{3 1}\n", "line 14: '3' is not an index from 0 to 2"),
        ("a.arff", ARFF + "1,'open,u\n", "line 14: a quotation mark"),
        ("a.arff", ARFF + "1,NA\n", "line 14: it has 2 values instead of 3"),
        ("a.arff", ARFF[:30], "line 3"),
        ("a.arff", "@relation r\n@attribute bag relational\n", "line 2: .*'relational'"),
        ("a.svm", "1 1:2\n1 9999999:1\n", "line 2: .*limit of 1,000,000"),
        ("a.svm", "1 1:2\n1 3\n", "line 2: expected index:value"),
        ("a.svm", "1 1:2\n1 3:x\n", "line 2: the value in '3:x'"),
        ("a.json", '[\n{"a": 1, "y": 2},\n', "the JSON array is cut off"),
        ("a.json", "[[1, 2]]\n", "line 1: .*one object a line"),
        ("a.arff", ARFF + "1,NA,u,{-1}\n", "line 14: '-1' is no weight"),
        ("a.dat", "@relation r\n@attribute y {u}\n@data\n", "no rows"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        ("a.jsonl", '{"a": 1, "y": 1}\n{"a": \n', "line 2: it is not JSON"),
        pytest.param("a.jsonl", '{"a":' * 10**5, "nested too deeply", id="deep"),
        ("a.gct", GCT, "no labels"),
        ("a.gct", GCT.replace("2\t3\n", "5\t3\n", 1), "promises 5 rows, but has 2"),
        ("a.txt", GEO[:-30], "ends before its !series_matrix_table_end"),
        ("a.parquet", "text", "no Parquet file"),
        ("a.xlsx", "text", "no Excel file"),
        ("a.mat", "text", "no MATLAB file"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\x00\x02IM", "-v7"),
    ],
)
def test_a_bad_file_gets_its_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("l.txt", "u\nv\nu\n"),
        ("l.txt", "status\nu\nv\nu\n"),
        ("l.csv", "u,v,u\n"),
        ("l.csv", "s3,u\ns2,v\ns1,u\ns9,w\n"),
        ("l.csv", "status,sample\nu,S3\nv,S2\nu,S1\n"),
        ("l.csv", "age;sample;status\n3;s2;v\n4;s3;u\n5;s1;u\n"),
        ("l.cls", "3 2 1\n# u v\n0 1 0\n"),
        ("l.csv", "Samples of May\n\nsample;status\ns1;u\ns2;v\ns3;u\n".encode("utf-16")),
        ("l.csv", '"status"\n"s1","u"\n"s2","v"\n"s3","u"\n'),
        ("l.csv", ",status\n0,u\n1,v\n2,u\n"),
        ("l.csv.gz", gzip.compress(b"u\nv\nu\n\n", mtime=0)),
        ("l.jsonl", '{"s": "s1", "k": "u"}\n{"k": "v", "s": "s2"}\n{"s": "s3", "k": "u"}'),
        ("l.cls", "3 2 1\n#u v\nu v u\n"),
        ("l.cls", "3 2 1\n# u v\n1 2 1\n"),
    ],
)
def test_labels_come_from_a_second_file(read, write, name, labels):
    path = write(labels, name)
    assert read(MATRIX, transpose=True, labels=path) == SAMPLES
    assert read(GCT, "m.gct", labels=path) == SAMPLES
    assert read("id,g1,g2\ns1,1,4\ns2,2,\ns3,3,6\n", labels=path, ignore="id") == SAMPLES


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("u\nv\n", "2 labels for 3 samples"),
        ("p,u\nq,v\nr,u\n", "such as 's1'"),
        ("s1,u\ns1,v\n", "twice"),
    ],
)
def test_labels_that_do_not_fit_are_refused(read, write, labels, message):
    with pytest.raises(InputError, match=message):
        read(MATRIX, transpose=True, labels=write(labels, "l.csv"))


def test_a_sample_sheet_gives_the_target_and_the_groups(write):
    labels = write("sample,status,patient\ns3,u,p\ns1,u,p\n", "l.csv")
    options = ReadOptions(transpose=True, labels=labels, target="Status")
    found = read_dataset(write(MATRIX), options, group="patient", note=print)
    assert (found.target, found.rows.tolist(), found.groups.tolist()) == ("status", [0, 2], [0, 0])


def test_labels_come_from_a_row(read):
    assert read(MATRIX + "status,,u,v,u\n", transpose=True) == SAMPLES
    assert read(MATRIX + "status,,0,1,0\n", transpose=True, target="STATUS")["->"] == [0, 1, 0]
    assert read("class,u,u,v,v\ng,1,2,3,4\n", transpose=True)["->"] == list("uuvv")
    gct = "#1.3\n2\t3\t1\t1\n" + MATRIX.replace("g1,", "status,na,u,v,u\ng1,").replace(",", "\t")
    assert read(gct, "m.txt") == SAMPLES


def test_a_series_matrix_has_its_labels_among_its_characteristics(read, write, notes):
    assert read(GEO, "a.txt") == SAMPLES
    assert "'state', 'age'" in notes[0]
    assert read(GEO, "a.txt", target="State", numeric="age") == SAMPLES | {"age": [31, 40, None]}
    assert read(GEO, "a.txt", labels=write("s1,u\ns2,v\ns3,u\n", "l.csv")) == SAMPLES


FRAME = {"a": [1.5, None, 3.0], "k": ["p", "q", None], "b": [True, False, True], "y": [2, 7, 2]}
CELLS = {"a": FRAME["a"], "k": FRAME["k"], "b": ["true", "false", "true"], "->": FRAME["y"]}


def parquet():
    frame = pd.DataFrame({"when": pd.Timestamp(1), "list": [[1]] * 3} | FRAME, index=[5, 3, 9])
    return frame.astype({"k": "category"}).to_parquet()


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    dated = {"when": [date(2024, 1, 1)] * 3} | FRAME
    for row in [[], ["Report"], [], list(dated), *zip(*dated.values(), strict=True)]:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


def matlab(**variables):
    savemat(file := io.BytesIO(), variables)
    return file.getvalue()


def test_parquet_and_excel_keep_their_types(read, notes):
    assert read(parquet(), "a.parquet") == read(workbook(), "a.xlsx") == CELLS
    assert sum("'when'" in note for note in notes) == 2
    with pytest.raises(InputError, match="no sheet 'x', only 'Sheet', 'Data'"):
        read(workbook(), "a.xlsx", sheet="x")


@pytest.mark.parametrize("make", [np.array, sparse.csc_array, np.transpose])
@pytest.mark.parametrize(
    "labels", [["u", "vv", "u"], np.array(["u", "vv", "u"], object), [1, 2, 1]]
)
def test_matlab_has_x_and_y(read, make, labels):
    content = matlab(X=make([[1.0, 0], [0, 2], [3, 0]]), Y=labels)
    assert read(content, "a.mat") == {"x0": [1, 0, 3], "x1": [0, 2, 0], "->": list(labels)}


def test_a_sparse_file_too_large_to_hold_is_refused_before_it_is_held(read):
    huge = matlab(X=sparse.csc_array((10**5, 10**4)), Y=np.ones(10**5))
    for content, name in ((huge, "a.mat"), ("".join(f"1 {n}:1\n" for n in range(30_000)), "a.svm")):
        with pytest.raises(InputError, match="more than 500,000,000 cells"):
            read(content, name)


def test_long_whole_numbers_in_parquet_stay_apart(read):
    frame = pd.DataFrame({"card": [2**60, 2**60 + 1], "y": [0, 1]})
    found = read(frame.to_parquet(), "a.parquet", categorical="card")
    assert found["card"] == [str(2**60), str(2**60 + 1)]


def test_json_keys_come_go_and_nest(read):
    content = '{"a": 1, "y": 1.50}\n\n{"y": 2, "u": {"v": [true]}, "a": "2"}\n{"a": null, "y": 2}\n'
    assert read(content, "a.txt") == {
        "a": [1, 2, None],
        "u.v.0": [None, "true", None],
        "->": ["1.5", "2", "2"],
    }


NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
WORDS = st.text(st.characters(codec="utf-8"), max_size=6).map("w{}w".format)


@reusing_files
@given(st.lists(st.tuples(NUMBERS, WORDS, st.booleans()), min_size=1, max_size=4))
def test_arff_values_come_back(read, rows):
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})
    lines = [
        ("{{0 {!r},1 '{}'}}" if is_sparse else "{!r},'{}',u").format(n, word.translate(escapes))
        for n, word, is_sparse in rows
    ]
    header = "@relation r\n@attribute n real\n@attribute s string\n@attribute y {u}\n@data\n"
    found = read(header + "\n".join(lines), "a.arff", encoding="utf-8")
    assert list(zip(found["n"], found["s"], strict=True)) == [row[:2] for row in rows]


@reusing_files
@given(
    st.lists(st.lists(st.sampled_from([0, 0, 1.5, -2e-9]), min_size=4, max_size=4), max_size=5),
    st.booleans(),
)
def test_what_scikit_learn_writes_as_libsvm_comes_back(read, rows, from_zero):
    X = np.array([*rows, [1, 0, 0, 1]])
    dump_svmlight_file(
        X, np.arange(len(X)), file := io.BytesIO(), zero_based=from_zero, comment="c"
    )
    expected = {f"x{n + (not from_zero)}": X[:, n].tolist() for n in range(4)}
    assert read(file.getvalue(), "a.svm") == expected | {"->": list(range(len(X)))}


@reusing_files
@given(st.lists(st.dictionaries(st.sampled_from("abc"), NUMBERS, min_size=1), min_size=1))
def test_json_numbers_come_back(read, records):
    found = read("\n".join(json.dumps(r | {"y": "u"}) for r in records), "a.jsonl", target="y")
    del found["->"]
    assert found == {key: [r.get(key) for r in records] for key in set().union(*records)}


SOUND = {
    "a.csv": b'Title\na;"k";y\n1,5;"p;q";u\n2;r;v\n',
    "a.arff": ARFF.encode(),
    "a.svm": b"+1 1:0.5 3:1 # c\n-1 qid:2 2:1e3\n",
    "a.jsonl": b'{"a": 1, "k": {"z": "\\u00e9"}, "y": "u"}\n{"a": 2.5, "y": null}\n',
    "a.gct": GCT.encode(),
    "geo.txt": GEO.encode(),
    "l.cls": b"3 2 1\n# u v\n0 1 0\n",
    "l.csv": b"sample,status\ns1,u\ns2,v\ns3,u\n",
}
DAMAGE = st.sampled_from([b"", *(bytes([byte]) for byte in b"\n\r\0\xff\t ,;:'\"{}[]\\%#?@019e-")])


@pytest.mark.parametrize("name", SOUND)
@settings(reusing_files, max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 300), st.sampled_from([0, 1, 5, 999]), DAMAGE), max_size=3)
)
def test_a_damaged_file_is_read_or_refused_in_one_line(write, name, edits):
    content = SOUND[name]
    for place, length, new in edits:
        start = place % (len(content) + 1)
        content = content[:start] + new + content[start + length :]
    paths = {file: write(SOUND[file], file) for file in ("a.gct", "l.cls")}
    paths[name] = write(content, name)
    is_matrix = name in ("a.gct", "l.cls", "l.csv")
    path = paths["a.gct" if is_matrix else name]
    options = ReadOptions(labels=paths.get("l.csv", paths["l.cls"]) if is_matrix else None)
    for reader in (read_dataset, lambda *given, note: list(read_stream(*given, note=note))):
        message = "read"
        try:
            reader(path, options, note=str.encode)
        except InputError as error:
            message = str(error)
        assert message.isprintable()


def test_a_series_matrix_keeps_channels_and_repeated_characteristics_apart(read):
    two, old = CASES / "formats/two_series_matrix.txt", CASES / "formats/old_series_matrix.txt"
    tissues = ["tumor", "tumor", "normal", "normal"]
    assert read(two, target="tissue")["->"] == read(old, target="characteristic")["->"] == tissues
    assert read(two, target="tissue_ch2")["->"] == ["reference"] * 4
    assert read(old, target="characteristic_2")["->"] == ["male", "female"] * 2
    for name in ("source name", "source_name_ch1", "Sample_source_name_ch1"):
        assert read(old, target=name) == {
            "p1": [1, 2, None, 4],
            "p2": [5, 6, 7, None],
            "->": list("ttnn"),
        }


@pytest.mark.parametrize("name", ["rev.cls", "one.cls"])
def test_a_cls_file_that_programs_read_differently_is_refused(read, name):
    with pytest.raises(InputError, match="GSEA and GenePattern read it differently"):
        read(CASES / "formats/a.gct", labels=CASES / "formats" / name)


GENES = {"g1": [1, 2, 3, 4], "g2": [5, 6, 7, 8]}


@pytest.mark.parametrize("name", ["a.gct", "q.gct"])
def test_cls_names_may_hold_spaces_and_gct_has_no_quoting(read, name):
    found = read(CASES / "formats" / name, labels=CASES / "formats/tabs.cls")
    assert found == GENES | {"->": ["normal lung"] * 2 + ["tumor"] * 2}


def test_annotations_are_neither_features_nor_samples(read, write):
    found = read(CASES / "formats/meta2.gct", target="status")
    assert found == GENES | {"->": ["sick", "sick", "well", "well"]}
    labels = write("normal lung\nnormal lung\nsmall cell\nsmall cell\n", "l.txt")
    found = read(CASES / "formats/featurecounts.txt", transpose=True, labels=labels)
    assert (found["G1"], found["->"][1:3]) == ([90, 5, 80, 7], ["normal lung", "small cell"])
    assert (
        read("g,s1,s2,s3,symbol\ng1,1,2,3,TP53\ng2,4,,6,MYC\n,u,v,u,\n", transpose=True) == SAMPLES
    )


@pytest.mark.parametrize("name", ["l.xlsx", "l.parquet"])
def test_a_sample_sheet_may_be_in_any_format(read, tmp_path, name):
    sheet, path = pd.DataFrame({"sample": ["s3", "s1", "s2"], "k": list("uuv")}), tmp_path / name
    sheet.to_excel(path, index=False) if "xlsx" in name else sheet.to_parquet(path)
    assert read(MATRIX, transpose=True, labels=path) == SAMPLES


def test_parquet_needs_no_pandas_and_may_be_a_folder(read, tmp_path):
    code = f"""import sys, evorules
class NoPandas:
    def find_spec(self, name, *rest):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas())
print(evorules.read_table({str(CASES / "formats/ns.parquet")!r}, numeric="t")[0].times)"""
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True)
    assert printed == "{'t': 'date'}\n"
    assert list(read(CASES / "formats/mi.parquet")) == ["x", "->"]
    frame = pd.DataFrame({"year": [2024, 2024, 2025], "a": [1.5, 2, 3], "y": list("uvu")})
    frame.to_parquet(tmp_path / "parts", partition_cols=["year"], index=False)
    (tmp_path / "parts/_SUCCESS").touch()
    assert read(tmp_path / "parts") == {
        "year": [2024, 2024, 2025],
        "a": [1.5, 2, 3],
        "->": list("uvu"),
    }


def test_arff_has_date_formats_escapes_inputs_and_declared_names(read):
    days = [11415, 11445]
    assert read(CASES / "formats/d.arff", numeric="d,e") == {"d": days, "e": days, "->": ["x", "y"]}
    assert read(CASES / "formats/esc.arff")["s"] == ["a\x1eb", "A", "b"]
    assert read(CASES / "formats/in.dat") == {"a": [1, None], "->": ["x", "y"]}
    values = list(map(str, range(30)))
    header = f"@relation r\n@attribute id {{{','.join(values)}}}\n@attribute y {{u}}\n@data\n"
    assert read(header + "".join(f"{n},u\n" for n in values), "a.arff")["id"] == values


def test_the_weights_of_an_arff_file_are_used(call):
    path = CASES / "formats/weights.arff"
    X, y = read_table(path)
    assert RuleClassifier(random_state=0).fit(X, y).predict([{"c": "q"}]).tolist() == ["no"]
    plain = RuleClassifier(random_state=0).fit(X.to_dict(), y)
    assert plain.predict([{"c": "q"}]).tolist() == ["yes"]
    call("fit --model m.json", path)
    assert load("m.json").predict([{"c": "q"}]).tolist() == ["no"]


def test_a_workbook_gives_its_first_visible_sheet_or_names_a_far_cell(read, notes):
    read(CASES / "formats/hid.xlsx")
    assert "sheet 'data'" in notes[0]
    with pytest.raises(InputError, match="XFD1048576"):
        read(CASES / "formats/far.xlsx")


def test_matlab_labels_may_be_one_hot(read):
    found = read(CASES / "formats/oh.mat")
    assert (len(found), found["x5"], found["->"]) == (7, [5, 11, 17], [1, 2, 1])
    with pytest.raises(InputError, match="not one-hot"):
        read(matlab(X=np.eye(3), Y=np.ones((3, 2))), "a.mat")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_its_records(read, indent):
    rows = json.loads((CASES / "formats/array.json").read_text())
    with patch("evorules._data.formats.text._CHUNK_BYTES", 50):
        found = read(json.dumps(rows, indent=indent), "a.txt", encoding="utf-8")
    assert found == read(pd.DataFrame(rows).to_csv(index=False))
    assert found["price"][:2] == [50, 665]


JSON_VALUES = st.sampled_from(
    [None, 1, 2**60 + 1, 2**70, 2.5, "p", "2024-01-01", True, [1], {"z": 1}]
)


@settings(reusing_files, max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from("abA"), JSON_VALUES), min_size=1, max_size=4))
def test_json_in_bulk_is_json_record_by_record(write, rows):
    path = write("\n".join(json.dumps(row | {"y": "u"}) for row in rows * 3), "a.jsonl")
    found, module = [], "evorules._data.formats.jsonl"
    for fewest in (1, 1000):
        with patch(f"{module}.FEWEST_IN_BULK", fewest), patch(f"{module}._LINES_TO_LEARN_FROM", 2):
            found.append(records(read_stream(path, ReadOptions(categorical="b"), note=print)))
    assert found[0] == found[1]


def test_a_sparse_file_takes_room_in_proportion_to_its_values(read, write):
    assert list(read(CASES / "formats/idx1m.svm")) == ["x1", "x2", "x999999", "->"]
    content = "".join(json.dumps({"a": n % 7, f"k{n}": 1, "y": n % 2}) + "\n" for n in range(3000))
    assert list(read(content, "a.jsonl")) == ["a", "->"]
    *_, last = read_stream(write(content, "a.jsonl"), ReadOptions(), note=print)
    assert len(last.table.names) == 200


def test_json_past_the_limit_of_keys_is_refused(read):
    content = "".join(json.dumps({f"k{n}": 1, "y": 1}) + "\n" for n in range(10_100))
    with pytest.raises(InputError, match=r"line 10002: .*10,000 new keys"):
        read(content, "a.jsonl")


def test_numbers_saved_as_text_are_numbers_or_a_stop(read, tmp_path):
    frame = pd.DataFrame({"age": [20, 30, 40] * 10, "pay": np.arange(30) + 0.5, "y": "u"})
    as_text = frame.astype(str).to_json(orient="records", lines=True)
    assert read(as_text, "a.jsonl") == read(frame.to_csv(index=False))
    pd.DataFrame({"pay": [850, "1.787"], "y": "u"}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match=r"row 3: '1\.787' .* give --decimal"):
        read(tmp_path / "a.xlsx")
