"""`StreamRunner` and `StreamJob` as users meet them, beside the command and the estimators."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evorules
import evorules.river
from evorules import InputError, StreamJob, StreamRunner
from tests.estimators.conftest import QUICK_SETTINGS, STREAM_NAMES, quick

OPTIONS = {
    "AdaptiveRuleClassifier": "",
    "IncrementalGEPClassifier": "--method inc-gep2 --chunk-size 100 --base-rules 5 "
    "--set generations=30",
}


@pytest.fixture(params=STREAM_NAMES)
def name(request):
    return request.param


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """Also `data.csv` in a scratch folder, made current. Its concept changes at row 1,500."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.integers(100, size=2500)})
    X["colour"] = random.choice(["red", "green", "blue"], 2500)
    y = np.where(X.index < 1500, X["size"] > 60, X["colour"] == "red") ^ (
        random.random(2500) < 0.05
    )
    monkeypatch.chdir(tmp_path)
    X.assign(label=y.astype(int)).to_csv("data.csv", index=False)
    return X, y.astype(int)


def numbers_of(result):
    """As `--json` has them, but for the time."""
    return {key: v if v == v else None for key, v in result.items() if key != "learn_seconds"}


def predictions(path="p.csv"):
    return [
        int(cell) if cell else None
        for cell in pd.read_csv(path, dtype=str).fillna("")["prediction"]
    ]


@pytest.mark.parametrize("delay", [0, 100])
def test_it_gives_the_numbers_of_the_command_in_any_number_of_calls(call, data, name, delay):
    X, y = data
    output = call(f"stream data.csv {OPTIONS[name]} --delay {delay} --predictions p.csv --json")
    runner = StreamRunner(quick(name), delay=delay)
    results = [runner.run(X[rows], y[rows]) for rows in map(slice, [0, 7, 900], [7, 900, None])]
    assert [label for result in results for label in result.predictions] == predictions()
    unquoted = output.out.replace(r"\"0\"", "0").replace(r"\"1\"", "1")  # a file's labels are text
    found, expected = numbers_of(results[-1]), numbers_of(json.loads(unquoted))
    assert found.pop("rule").split() == expected.pop("rule").split()
    assert found == expected
    assert [str(change) for change in results[-1].changes] == output.err.splitlines()[1:]


def test_labels_by_id_give_what_a_delay_gives(data, name):
    X, y = data[0][:600], data[1][:600]
    runner, said = StreamRunner(quick(name)), []
    for row in range(600):
        said += runner.predict(X[row : row + 1], ids=[row]).tolist()
        if row >= 20:
            runner.learn([str(row - 20)], [y[row - 20]])
        if row == 300:
            runner.save("state")
            runner = pickle.loads(pickle.dumps(StreamRunner.load("state")))
    assert said == StreamRunner(quick(name), delay=20).run(X, y).predictions.tolist()
    runner.learn(np.array([0.0, 599.0]), y[[0, 599]])
    assert (runner.result().waiting, runner.result()["repeated"]) == (19, 1)


def test_every_face_goes_on_from_the_checkpoint_of_the_one_before(call, data, name):
    X, y = data
    expected = StreamRunner(quick(name)).run(X, y).predictions.tolist()

    def command(rows):
        X[rows].assign(label=y[rows]).to_csv("part.csv", index=False)
        call(f"stream part.csv {OPTIONS[name]} --checkpoint state --predictions p.csv")
        return predictions()[-len(y[rows]) :]

    def runner(rows):
        said = (runner := StreamRunner.load("state")).run(X[rows], y[rows]).predictions
        runner.save("state")
        return said.tolist()

    def estimator(rows):
        said = (estimator := quick(name).load_checkpoint("state")).test_then_train(X[rows], y[rows])
        estimator.save_checkpoint("state")
        return said.tolist()

    def river(rows):
        model, said = getattr(evorules.river, name)(**QUICK_SETTINGS[name]), []
        model.load_checkpoint("state")
        for row, label in zip(X[rows].to_dict("records"), y[rows].tolist(), strict=True):
            said.append(model.predict_one(row))
            model.learn_one(row, label)
        model.save_checkpoint("state")
        return said

    def walk(faces, first):
        for start, face in zip(range(first, 2500, 230), faces, strict=False):
            assert face(slice(start, start + 230)) == expected[start : start + 230]

    walk([command, runner, estimator, river, command, river, runner], 0)
    quick(name).fit(X[:230], y[:230]).save_checkpoint("state")
    walk([command, estimator], 230)


def test_columns_go_by_position_only_where_one_side_has_no_names(call):
    X = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["x1", "x2"])
    y, estimator = X["x1"] > 0.5, quick("AdaptiveRuleClassifier")
    estimator.fit(X[:9], y[:9]).partial_fit(X.to_numpy(), y)
    assert (estimator.n_features_in_, estimator.model_.features) == (2, ["x1"])
    runner = StreamRunner(estimator)
    for row in {"x0": 1}, {"x1": 2}:
        runner.predict([row])
    assert runner.schema.names == ("x0", "x1")
    estimator.fit(X.set_axis(["a", "b"], axis=1), y).save_checkpoint("state")
    assert "none of the columns" in call("stream data.csv --checkpoint state", status=2).err


def test_a_job_writes_what_the_command_writes(call, caplog):
    with Path("data.csv").open("a") as file:
        file.write("oops\n")
    roles = ["predictions", "events", "rejects", "model"]
    files = " ".join(f"--{role} {role}.1" for role in roles)
    output = call(f"stream data.csv --ignore size --update-every 20 --on-error skip {files}")
    runner = StreamRunner(quick("AdaptiveRuleClassifier", update_every=20))
    job = StreamJob(runner, "data.csv", ignore=["size"], **{role: f"{role}.2" for role in roles})
    assert f"{job.run()}\n" == output.out
    for role in roles:
        assert Path(f"{role}.2").read_text() == Path(f"{role}.1").read_text()
    assert f"{evorules.trace('events.2', 30)}\n" == call("trace events.1 30").out
    with pytest.raises(InputError, match="also an input"):
        StreamJob(runner, "data.csv", predictions="data.csv")


def test_a_job_does_not_take_a_runner_back_to_an_older_checkpoint(data):
    runner = StreamRunner(quick("AdaptiveRuleClassifier"))
    StreamJob(runner, "data.csv", checkpoint="state").run()
    runner.run(data[0][:5], data[1][:5])
    with pytest.raises(InputError, match="save the runner there first"):
        StreamJob(runner, "data.csv", checkpoint="state").run()
    runner.save("state")
    assert StreamJob(runner, "data.csv", checkpoint="state").run().rows == 2505


def test_a_stopped_job_is_resumed(data):
    def job():
        runner = StreamRunner(quick("AdaptiveRuleClassifier"))
        return StreamJob(runner, "data.csv", checkpoint="state", predictions="p.csv")

    first = job()
    for _ in first.steps():
        if first.runner.state.rows > 100:
            first.stop()
    assert first.result.rows == 250
    assert job().run().rows == 2500
    assert (
        predictions()
        == StreamRunner(quick("AdaptiveRuleClassifier")).run(*data).predictions.tolist()
    )


def test_events_trace_a_runners_predictions_and_no_version_is_used_twice(data):
    (X, y), estimator = data, quick("AdaptiveRuleClassifier", update_every=2)
    runner = StreamRunner(estimator, events="e.jsonl")
    runner.run(X[:100], y[:100])
    runner.save("state")
    lost = runner.run(X[100:200], y[100:200])
    result = StreamRunner.load("state", events="e.jsonl").run(X[200:], y[200:])
    assert result.versions.min() > lost.versions.max()
    model = evorules.trace("e.jsonl", result.versions[-1])
    assert model.predict_proba(X[-1:]).max() == pytest.approx(result.confidences[-1])
    assert Path("e.jsonl").read_text().count('"event":"change"') == len(result.changes) == 1


def test_the_result_makes_its_own_report(data):
    StreamRunner(quick("AdaptiveRuleClassifier")).run(*data).report("page.html")
    for title in "Accuracy over time", "Which columns mattered when", "The rule of each period":
        assert title in Path("page.html").read_text()


def test_a_wrong_call_is_refused_and_changes_nothing(data):
    (X, y), runner = data, StreamRunner(quick("AdaptiveRuleClassifier"))
    before = str(runner.run(X[:50], y[:50]))
    for wrong, message in [
        (lambda: StreamRunner(evorules.RuleClassifier()), "needs an AdaptiveRuleClassifier"),
        (lambda: StreamRunner(quick(STREAM_NAMES[0]), delay=-1), "delay"),
        (lambda: StreamRunner(quick(STREAM_NAMES[0]), delay=1).predict(X, ids=X.index), "use one"),
        (lambda: runner.run(X[:5], y[:4]), "5 rows, but y has 4"),
        (lambda: runner.predict(X[:5], ids=[1]), "5 rows, but ids has 1"),
        (lambda: runner.predict(X[:1], ids="a"), "must be a list"),
        (lambda: runner.predict(np.zeros((1, 3))), "3 features"),
        (lambda: runner.learn([1], [None]), "lacks a label"),
        (lambda: runner.learn([1], ["one"]), "mix text and numbers"),
        (lambda: runner.run(X[:2], y[:2], sample_weight=[1, 1e30]), "at most"),
    ]:
        with pytest.raises(InputError, match=message):
            wrong()
    assert str(runner.result()) == before


def test_a_revised_column_is_rewritten_everywhere_and_leaves_no_old_rule(data, name):
    sizes, y = data[0]["size"][:1200].tolist(), data[1][:1200]
    # A word, and then so few different numbers that they pass for codes.
    early = ["unknown", *(size // 10 * 10 for size in sizes[1:600])]
    runner = StreamRunner(quick(name), delay=150)
    runner.run({"size": early}, y[:600])
    version = runner.version
    assert [column.is_categorical for column in runner.model.columns] == [True]
    assert np.mean(runner.run({"size": sizes[600:]}, y[600:]).predictions == y[600:]) > 0.85
    assert runner.version > version
    assert [column.is_categorical for column in runner.model.columns] == [False]
    assert np.nanmax(runner.learner.state().window["values"]) < 100


def test_a_question_in_none_of_the_streams_columns_is_refused(data):
    runner = StreamRunner(quick("AdaptiveRuleClassifier"))
    runner.run(data[0][:100], data[1][:100])
    with pytest.raises(InputError, match=r"none of the stream's columns.*'weight'"):
        runner.predict([{"weight": 90}])
    assert runner.predict([{"SIZE": 90}, {"SIZE": 5}]).tolist() == (
        runner.predict([{"size": 90}, {"size": 5}]).tolist()
    )
