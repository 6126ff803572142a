import base64
import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import evorules
from evorules._report.charts.chart import RED
from evorules._stream.timeline import MAX_SNAPSHOTS, Snapshots
from tests.conftest import skip_outside_ci

# What HTML, SVG, Jinja, TeX and a matplotlib legend would each act on.
COLUMN = r"</pre><img src=x>$\bad{$基"
CLASSES = {"_<b>&amp;$^$": 30, "{{7*7}}\a<script>": 20}
FILE = "<i>$_$.csv"


class Report(HTMLParser):
    """A page's tags and text, and the texts in each of its pictures by the picture's title."""

    def __init__(self, html=None):
        super().__init__()
        self.tags, self.text, self.pictures = [], "", {}
        self.feed(html or Path("r.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            kind, content = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            svg = ElementTree.fromstring(base64.b64decode(content))
            self.pictures[attributes["alt"]] = [e.text for e in svg.findall(".//{*}text")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def awkward(write, tmp_path):
    write("plain.csv", CLASSES, 3)
    text = (tmp_path / "plain.csv").read_text().replace("g0", COLUMN, 1)
    (tmp_path / FILE).write_text(text, encoding="utf-8")


def test_fit_shows_the_model_and_marks_its_scores_as_training_scores(call, write):
    write("d.csv", {"a": 30, "b": 20, "c": 10}, 3)
    result = json.loads(call("fit d.csv --trade-off --json --report r.html").out)
    report = Report()
    assert result["model"] in report.text
    assert f"accuracy on its training rows{result['training_accuracy']:.1%}" in report.text
    assert "Size against accuracy" in report.text
    assert f"AUC on its training rows{result['training_auc']:.3f}" in report.text
    assert "The same model as a tree" not in report.pictures
    assert "points" in report.pictures["g0"]
    for title in ("ROC curve", "Calibration"):
        assert {"a", "b", "c"} <= set(report.pictures[f"{title}, on the training rows"])


def test_a_signature_has_a_table_of_genes_and_a_heat_map(call, write):
    write("d.csv", {"healthy": 30, "ill": 20}, 200, patient=[f"p{n // 2}" for n in range(50)])
    for line in ("fit d.csv --ignore patient --model m.json", "score m.json d.csv"):
        call(f"{line} --report r.html")
        assert re.search(r"g0\s+high favours ill\s+\+\d", Report().text)
        assert {"g0", "healthy", "ill"} <= set(Report().pictures["Heat map"])
    assert "Newcombe's score" in Report().text
    printed = call("evaluate d.csv --group patient --runs 3 --report r.html").out
    assert re.search(r"g0\s+high favours ill\s+\+[\d.]+\s+3 of 3", Report().text)
    for text in (printed, Report().text):
        assert "grouped by 'patient', and none of the 25 groups was split" in text


def test_evaluate_keeps_the_users_text_as_it_is(call, awkward):
    call(f"evaluate {FILE} --method rule --runs 2 --report r.html")
    report = Report()
    assert not {"b", "i", "script"} & set(report.tags)
    assert FILE in report.text
    assert COLUMN in report.pictures["How often each feature was chosen"]
    assert "_<b>&amp;$^$" in report.pictures["Confusion matrix"]
    assert r'"{{7*7}}\x07<script>"' in report.pictures["ROC curve"]
    assert "log odds for" in " ".join(report.pictures[COLUMN])
    assert "No grouping was used" in report.text


def test_stream_marks_a_change_and_gives_the_rule_of_each_period(call):
    X = np.random.default_rng(0).random((4000, 2)).round(2)
    y = np.concatenate([X[:2000, 0], X[2000:, 1]]) > 0.5
    np.savetxt("s.csv", np.column_stack([X, y]), "%g", ",", header="early,late,y", comments="")
    result = json.loads(call("stream s.csv --json --report r.html").out)
    report = Report()
    assert f"predicted right{result['accuracy']:.1%}" in report.text
    assert len(re.findall(r"Rows [\d,]+ to [\d,]+", report.text)) == 1 + result["concept_changes"]
    over_time = " ".join(report.pictures["Accuracy over time"])
    assert all(words in over_time for words in ("early", "late", "the pattern changed"))
    assert {"early", "late"} <= set(report.pictures["Which columns mattered when"])


@pytest.mark.parametrize("rows", [["1,a"], ["1,a", "2,a"], ["1,a", "2,b", "3,"]])
def test_a_stream_that_has_hardly_begun_has_a_report(call, rows):
    Path("s.csv").write_text("\n".join(["x,y", *rows]))
    call("stream s.csv --checkpoint state --report r.html")
    assert "ALWAYS" in Report().text
    call("stream s.csv --checkpoint state --report r.html")
    assert "ALWAYS" in Report().text


def test_snapshots_stay_few_and_evenly_spaced():
    snapshots = Snapshots()
    for row in range(1, 10_000):
        snapshots.offer(row, lambda: "a model")
    assert MAX_SNAPSHOTS / 2 <= len(snapshots.models) < MAX_SNAPSHOTS
    assert len(set(np.diff([0, *snapshots.models]))) == 1


def test_tune_draws_the_main_effects(call, write):
    write("d.csv", {"a": 30, "b": 20}, 3)
    printed = call("tune d.csv --factor max_comparisons=1,7 --runs 2 --report r.html")
    report = Report()
    assert printed.out.splitlines()[-1].strip() in report.text
    for effect in ("mean balanced accuracy", "signal-to-noise ratio, dB", "seconds"):
        assert {"max_comparisons", "7"} <= set(report.pictures[f"Main effects: {effect}"])


def test_responses_from_elsewhere_give_the_same_page_every_time(call):
    Path("t.csv").write_text("$a^$,result\n$_$,-1\n<b>,2\n")
    call("tune --responses t.csv --report r.html")
    first = Path("r.html").read_bytes()
    [texts] = Report().pictures.values()
    assert {"$a^$", "$_$", "<b>"} <= set(texts)
    call("tune --responses t.csv --report r.html")
    assert Path("r.html").read_bytes() == first


@pytest.mark.parametrize(
    "command",
    ["stream d.csv", "fit d.csv", "evaluate d.csv", "tune d.csv", "reproduce ."],
)
def test_a_report_that_cannot_be_made_is_refused_before_any_reading(
    call, write, monkeypatch, command
):
    write("d.csv", {"a": 30, "b": 20}, 3)
    causes = {"nowhere/r.html": "no folder", "-": "needs a file", "r.html": "evorules[report]"}
    monkeypatch.setitem(sys.modules, "jinja2", None)
    for path, cause in causes.items():
        [line] = call(f"{command} --report {path}", status=2).err.splitlines()
        assert cause in line
    if "d.csv" in command:
        assert "also an input" in call(f"{command} --report d.csv", status=2).err
    assert [path.name for path in Path().iterdir()] == ["d.csv"]


def test_chromium_draws_the_charts_and_keeps_the_users_text_as_text(call, awkward, tmp_path):
    if not (chromium := shutil.which("chromium")):
        skip_outside_ci("chromium is not on the PATH")
    call(f"fit {FILE} --report r.html")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"),
        *("--window-size=1000,3000", "--screenshot=page.png", "--dump-dom"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    address = (tmp_path / "r.html").as_uri()
    shown = subprocess.run(
        [chromium, *flags, address], capture_output=True, encoding="utf-8", check=True, timeout=120
    )
    page = Report(shown.stdout)
    assert page.tags.count("img") == len(page.pictures) >= 5
    assert not {"b", "i", "script"} & set(page.tags)
    assert "</pre><img src=x>" in page.text
    # Only a chart has this colour: the second class's histogram.
    is_red = np.isclose(imread("page.png")[..., :3], to_rgb(RED), atol=0.02).all(axis=2)
    assert is_red.sum() > 500


@pytest.mark.filterwarnings("error")
def test_odd_columns_and_cohorts_have_a_report(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=400), "D"),
            "huge": random.choice([-np.inf, np.nan, *(1e300 * random.normal(size=8))], 400),
            "tiny": 1e-9 * random.normal(size=400),
        }
    )
    y = np.where((X.day > "2021-06-01") | (X.huge > 0) | (X.tiny > 1e-9), "a", "b")
    model = evorules.fit("rule", X, y).model
    assert model.features == list(X)
    cohorts = {
        "as it is": (X, y),
        "one row": (X[:1], y[:1]),
        "one class": (X[y == "b"], y[y == "b"]),
        "all gaps": (X.assign(tiny=np.nan), y),
        "a new label": (X, np.where(np.arange(400) < 9, "c", y)),
    }
    for name, cohort in cohorts.items():
        evorules.score(model, *cohort, at_specificity=0.9).report(tmp_path / "r.html")
        report = Report((tmp_path / "r.html").read_text(encoding="utf-8"))
        assert "nan" not in report.text, name
        assert any(re.fullmatch(r"202\d-\d\d-\d\d", text) for text in report.pictures["day"]), name
