"""Python and C are run against `predict`; LaTeX and DOT must keep the user's text as text."""

import ast
import ctypes
import math
import re
import shutil
import subprocess
import sys
from functools import reduce

import pytest

import evorules
from evorules._model.expressions import Arithmetic, Clip, Comparison, Feature, walk
from evorules._model.files import MAX_DEPTH
from tests.conftest import skip_outside_ci
from tests.model.generated import MODELS, ROWS, TABLE, date_model, model_of


def python_module(model):
    module = {}
    exec(evorules.export(model, "python"), module)
    return module


def test_python_gives_the_same_points_and_labels():
    for model in MODELS:
        module = python_module(model)
        assert [module["points"](row) for row in ROWS] == model.points(TABLE).tolist()
        labels = [module["predict"](row) for row in ROWS]
        assert list(map(repr, labels)) == list(map(repr, model.predict(TABLE).tolist()))


def test_python_imports_only_the_standard_library():
    nodes = ast.walk(ast.parse(evorules.export(MODELS[0], "python")))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {line.split()[1] for line in imports} <= sys.stdlib_module_names


def test_python_takes_categories_as_numbers_and_booleans():
    for category, values in ("2", [2, 2.0, "2"]), ("true", [True, "TRUE"]):
        predict = python_module(model_of(Comparison("c", "!=", category), categorical=["c"]))[
            "predict"
        ]
        assert {predict({"c": value}) for value in [*values, None, math.nan]} == {"no"}
        assert predict({"c": 3}) == "yes"


def test_python_takes_the_same_words_for_a_missing_number():
    model = model_of(Comparison("x", "!=", 0))
    rows = [{"x": word} for word in ("null", " NA", "", "-", "2.5")]
    labels = list(map(python_module(model)["predict"], rows))
    assert labels == model.predict(rows).tolist() == ["no", "no", "no", "no", "yes"]


def test_the_deepest_model_that_loads_can_be_printed_and_exported(tmp_path):
    formula = reduce(lambda right, left: Arithmetic("+", left, right), [Feature("x")] * MAX_DEPTH)
    model_of(formula, start=-150).save(tmp_path / "deep.json")
    model = evorules.load(tmp_path / "deep.json")
    assert python_module(model)["points"]({"x": 2}) == [0, 50]
    for text in str(model), *(evorules.export(model, to) for to in ("c", "latex", "dot")):
        assert text.count("+") >= MAX_DEPTH - 1


def test_c_gives_the_same_points_and_labels(tmp_path):
    if not shutil.which("cc"):
        skip_outside_ci("no C compiler")
    # Each model's file is included under other names, as one compilation is much quicker.
    names = ["evorules_classes", "evorules_numeric", "evorules_categorical", "evorules_points"]
    names += "evorules_predict", "clip", "bound", "scaled", "divide", "times", "is_one_of"
    source = "".join(
        "".join(f"#undef {name}\n#define {name} {name}_{n}\n" for name in names)
        + f"#undef EVORULES_N_CLASSES\n{evorules.export(model, 'c')}"
        for n, model in enumerate(MODELS)
    )
    (tmp_path / "models.c").write_text(source)
    flags = [
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-O2",
        "-ffp-contract=fast",
        "-march=native",
        "-shared",
        "-fPIC",
    ]
    subprocess.run(["cc", *flags, "models.c", "-o", "models.so"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "models.so"))
    for n, model in enumerate(MODELS):
        classes, numeric, categorical = (
            c_strings(library, f"evorules_{name}_{n}")
            for name in ("classes", "numeric", "categorical")
        )
        for row, points, label in zip(ROWS, model.points(TABLE), model.predict(TABLE), strict=True):
            x = (ctypes.c_double * len(numeric))(
                *(math.nan if row[name] is None else row[name] for name in numeric)
            )
            c = (ctypes.c_char_p * len(categorical))(
                *(None if row[name] is None else row[name].encode() for name in categorical)
            )
            total = (ctypes.c_double * len(classes))()
            getattr(library, f"evorules_points_{n}")(x, c, total)
            assert list(total) == points.tolist()
            assert classes[getattr(library, f"evorules_predict_{n}")(x, c)] == str(label)


def c_strings(library, name):
    strings = iter((ctypes.c_char_p * 300).in_dll(library, name))
    return [text.decode() for text in iter(lambda: next(strings), None)]


def test_latex_lets_no_text_of_the_users_be_a_command():
    model = model_of(
        Comparison("\\input{x}_1", "<=", 1e-7), ["5% of", "$&#^~"], numeric=["\\input{x}_1"]
    )
    latex = evorules.export(model, "latex")
    assert r"\input" not in latex
    assert not set(latex) & set("%&#_~")
    assert r"\leq (1 \times 10^{-7})" in latex
    greek = model_of(Comparison("x", ">", 0), ["TGF\u03b2", "\u03c9"])
    assert r"TGF\ensuremath{\beta}" in evorules.export(greek, "latex")
    assert r"\ensuremath{\omega}" in evorules.export(greek, "latex")
    for model in MODELS:
        latex = evorules.export(model, "latex")
        assert latex.count("{") == latex.count("}")
        assert latex.count("$") % 2 == 0


def test_dot_has_a_node_for_each_node_and_only_quoted_text():
    for model in MODELS:
        bare = re.sub(r'"(\\.|[^"\\\n])*"', "TEXT", evorules.export(model, "dot"))
        statements = bare.splitlines()[4:-1]
        assert all(
            re.fullmatch(r"  n\d+( -> n\d+)? \[label=TEXT(, \w+=\w+)?\];", s) for s in statements
        )
        nodes = [node for term in model.terms for node in walk(term.expression)]
        shared = sum(isinstance(node, Clip) and isinstance(node.operand, Feature) for node in nodes)
        assert len(statements) == 1 + 2 * (len(nodes) - shared)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"to": "java"}, "must be one of 'sql', 'python'"),
        ({"to": "sql", "dialect": "oracle"}, "must be one of 'sqlite'"),
        ({"to": "c", "table": "t"}, "for sql, not for c"),
        ({"to": "sql", "table": "a\0"}, "NUL"),
        ({"to": "sql", "dialect": "spark", "table": "${env:HOME}"}, "variable"),
    ],
)
def test_a_wrong_request_is_named(arguments, message):
    with pytest.raises(evorules.InputError, match=message):
        evorules.export(MODELS[0], **arguments)


def test_python_converts_dates_and_the_other_texts_name_their_unit(tmp_path):
    model, rows = date_model()
    model.save(tmp_path / "model.json")
    model = evorules.load(tmp_path / "model.json")
    predict = python_module(model)["predict"]
    assert list(map(predict, rows)) == ["no", "yes", "no", "no"]
    assert [predict({"x": str(row["x"])}) for row in rows] == ["no", "yes", "no", "no"]
    for text in str(model), *(evorules.export(model, to) for to in ("c", "sql", "latex")):
        assert "is a date, in days since 1970-01-01 UTC." in text
