"""`evorules stream`, `trace` and `demo` on files."""

import csv
import json
from pathlib import Path

import pytest

import evorules
from evorules._cli.streaming.options import DETECTORS
from evorules._stream.payments import PATTERNS
from evorules._stream.versions import find_version

SMALL_GEP = "--method inc-gep2 --chunk-size 200 --set generations=5"


def read_csv(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_electricity_ends_with_a_rule_that_beats_both_baselines(call, data_dir):
    Path("electricity.csv.gz").symlink_to(data_dir / "streams" / "electricity.csv.gz")
    output = call("stream electricity.csv.gz --model m.json")
    model = evorules.load("m.json")
    assert output.out.startswith(str(model))
    assert model.classes == ("DOWN", "UP")
    lines = [line for line in output.out.split("Test-then-train")[1].splitlines() if "  " in line]
    scores = dict(line.strip().rsplit(maxsplit=1) for line in lines)
    assert (scores["majority baseline"], scores["no-change baseline"]) == ("57.5%", "85.3%")
    assert float(scores["accuracy"].rstrip("%")) > 88
    assert "\x1b" not in output.err


def test_the_summary_agrees_with_the_predictions(summary):
    result = summary("data.csv --predictions p.csv")
    answers, rows = read_csv("p.csv"), read_csv("data.csv")
    assert answers[0] == {"prediction": "", "confidence": "", "model_version": ""}
    right = [a["prediction"] == row["label"] for a, row in zip(answers, rows, strict=True)]
    assert (result["rows"], result["scored"]) == (3000, 2999)
    assert result["accuracy"] == sum(right) / 2999 > 0.85
    assert result["concept_changes"] == 1 < result["model_changes"]
    assert "colour" in result["features"]
    assert min(result[key] for key in ("kappa", "kappa_temporal", "learn_seconds")) > 0


@pytest.mark.parametrize("options", ["", "--delay 70", SMALL_GEP])
def test_cutting_the_file_short_changes_no_earlier_prediction(call, lines, options):
    Path("short.csv").write_text("".join(lines[:1111]))
    call(f"stream data.csv --predictions all.csv {options}")
    call(f"stream short.csv --predictions some.csv {options}")
    assert read_csv("some.csv") == read_csv("all.csv")[:1110]


def test_labels_by_id_give_what_a_delay_gives(summary):
    rows, records = read_csv("data.csv"), []
    for number in range(len(rows) + 40):
        if number < len(rows):
            size, colour, _ = rows[number].values()
            records.append({"id": f"e{number}", "size": int(size), "colour": colour})
        if number >= 40:
            records.append({"id": f"e{number - 40}", "label": rows[number - 40]["label"]})
    Path("data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    delayed = summary("data.csv --delay 40 --predictions delayed.csv")
    joined = summary("data.jsonl --id id --target label --predictions joined.csv")
    for key in ("scored", "accuracy", "majority_accuracy", "no_change_accuracy", "rule"):
        assert joined[key] == delayed[key]
    assert (joined["waiting"], joined["dropped"], joined["unmatched"]) == (0, 0, 0)
    answers = zip(read_csv("joined.csv"), records, strict=True)
    answers = [answer for answer, record in answers if "label" not in record]
    assert [answer.pop("id") for answer in answers] == [f"e{row}" for row in range(3000)]
    assert answers == read_csv("delayed.csv")

    crowded = summary("data.jsonl --id id --target label --max-waiting 10")
    assert crowded["dropped"] == crowded["unmatched"] == 2990


def test_the_summary_tells_events_from_their_labels(call):
    Path("data.csv").write_text("id,size,label\na,1,\na,,no\nb,2,\nb,,yes\nc,3,\nc,,no\n")
    assert "2 events scored in 6 records" in call("stream data.csv --id id").out


def test_a_change_is_on_record_with_the_rule_before_and_after(call, events):
    output = call("stream data.csv --events events.jsonl")
    [change] = events("change")
    assert abs(change["began_at"] - 1500) <= 50 < change["row"] - 1500 <= 500
    assert "size" in change["rule_before"]
    assert "colour" in change["rule_after"]
    assert change["old_rule_accuracy_since"] < change["accuracy_since"] < change["accuracy_before"]
    assert "the concept changed" in output.err
    assert [entry["row"] for entry in events("metrics")] == [1000, 2000, 3000, 3000]
    assert not events("version") + events("versions")


def test_metrics_come_between_the_rarer_checks_and_change_nothing(summary, events):
    rows = (f"{row % 250},{'no' if row % 250 else 'yes'}\n" for row in range(8500))
    Path("rare.csv").write_text("size,label\n" + "".join(rows))
    plain, recorded = summary("rare.csv"), summary("rare.csv --events events.jsonl")
    assert [entry["row"] for entry in events("metrics")] == [*range(1000, 8500, 1000), 8500]
    assert plain | {"learn_seconds": 0} == recorded | {"learn_seconds": 0}


@pytest.mark.parametrize(
    "options", ["", "--update-every 7 --delay 30", SMALL_GEP, f"{SMALL_GEP} --detector ddm"]
)
def test_every_prediction_can_be_traced_to_the_model_that_made_it(call, recorded, options):
    call(f"stream data.csv --predictions plain.csv {options}")
    call(f"stream data.csv --predictions p.csv --events events.jsonl {options}")
    answers, rows = read_csv("p.csv"), read_csv("data.csv")
    assert answers == read_csv("plain.csv")
    used = {int(answer["model_version"]) for answer in answers if answer["prediction"]}
    assert recorded() == sorted(used)
    log = Path("events.jsonl").read_bytes().splitlines(keepends=True)
    for answer, row in list(zip(answers, rows, strict=True))[400::130]:
        model = find_version(log, int(answer["model_version"]))
        values = [{"size": int(row["size"]), "colour": row["colour"]}]
        assert model.predict(values)[0] == answer["prediction"]
        assert model.predict_proba(values).max() == pytest.approx(float(answer["confidence"]), 1e-4)


def test_versions_take_few_bytes(call, recorded):
    call("stream data.csv --predictions p.csv --events events.jsonl")
    assert Path("events.jsonl").stat().st_size < 120 * len(recorded())


def test_trace_prints_and_saves_a_version(call):
    call("stream data.csv --predictions p.csv --events events.jsonl --update-every 100")
    output = call("trace events.jsonl 12 --model m.json")
    model = evorules.load("m.json")
    assert (output.out, model.target, model.method) == (f"{model}\n", "label", "adaptive")
    assert "version 9999 is not recorded" in call("trace events.jsonl 9999", status=2).err
    assert "line 1 is not an event" in call("trace data.csv 1", status=2).err


def test_trace_says_how_to_join_a_rotated_file(call):
    call("stream data.csv --predictions p.csv --events events.jsonl --update-every 100")
    log = Path("events.jsonl").read_text().splitlines(keepends=True)
    Path("newer.jsonl").write_text("".join(line for line in log if '"rule"' not in line))
    assert "join the parts" in call("trace newer.jsonl 12", status=2).err


def test_skipping_is_not_advised_for_a_continuous_target(call):
    Path("data.csv").write_text("size,price\n" + "".join(f"1,{n}.5\n" for n in range(300)))
    message = call("stream data.csv --update-every 1000", status=2).err.splitlines()[-1]
    assert "rather than a class?" in message
    assert "--on-error" not in message


@pytest.mark.parametrize("name", DETECTORS)
def test_each_detector_runs(summary, name):
    assert summary(f"data.csv {SMALL_GEP} --detector {name}")["mean_chunk_accuracy"] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--chunk-size 100", "--chunk-size is for --method inc-gep1, inc-gep2, inc-gep3"),
        ("--detector adwin", "--detector is for --method inc-gep1"),
        ("--method inc-gep1 --update-every 5", "--update-every is for --method adaptive"),
        ("--method inc-gep2 --detector psychic", "--detector must be one of adwin"),
        ("--method inc-gep1 --base-rows 0.5", "--base-rows, a percentage, must be"),
        ("--method rule", "--method must be one of adaptive"),
        ("--method inc-gep1 --chunk-size 2000", "use --chunk-size 1000 or less"),
        ("--delay 5 --id size", "give one"),
        ("--max-waiting 5", "--max-waiting needs --id"),
        ("--checkpoint-every 5", "--checkpoint-every needs --checkpoint"),
        ("--rejects r.jsonl", "--rejects needs --on-error skip"),
        ("--model -", "need a file"),
        ("--predictions - --events -", "only one of"),
        ("--model data.csv", "also an input"),
        ("--checkpoint p.csv", "also another output"),
    ],
)
def test_a_wrong_call_is_refused_and_leaves_nothing(call, options, message):
    output = call(f"stream data.csv --predictions p.csv --events e.jsonl {options}", status=2)
    assert message in output.err.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


@pytest.mark.parametrize("text", ["", "size,label\n", "size,label\n1,\n2,\n"])
def test_nothing_to_learn_from_is_named(call, text):
    Path("data.csv").write_text(text)
    assert "data.csv" in call("stream data.csv", status=2).err.splitlines()[-1]


def test_a_single_row_gives_a_model_and_no_scores(call, summary):
    Path("data.csv").write_text("size,label\n1,yes\n")
    assert summary("data.csv")["accuracy"] is None
    assert "n/a" in call("stream data.csv").out


def test_a_bad_record_leaves_the_outputs_of_a_plain_run_as_they_were(call, lines):
    Path("data.csv").write_text("".join([*lines[:2500], "large,red,no\n"]))
    outputs = [Path(name) for name in ("p.csv", "e.jsonl", "m.json")]
    for path in outputs:
        path.write_text("earlier\n")
    output = call("stream data.csv --predictions p.csv --events e.jsonl --model m.json", status=2)
    assert "line 2501" in output.err.replace("2,501", "2501")
    assert [path.read_text() for path in outputs] == ["earlier\n"] * 3


def test_skipped_records_are_counted_kept_and_change_nothing_else(summary, lines):
    summary("data.csv --predictions clean.csv")
    Path("data.csv").write_text("".join([*lines[:700], "large,red,no\n1,2,3,4\n", *lines[700:]]))
    assert summary("data.csv --predictions p.csv --on-error skip")["rejected"] == 2
    rejects = [json.loads(line) for line in Path("rejects.jsonl").read_text().splitlines()]
    assert [(r["line"], r["record"]) for r in rejects] == [(701, "large,red,no"), (702, "1,2,3,4")]
    assert {r["file"] for r in rejects} == {"data.csv"}
    answers = read_csv("p.csv")
    assert [answer["prediction"] for answer in answers[699:701]] == ["", ""]
    assert answers[:699] + answers[701:] == read_csv("clean.csv")


def test_a_label_stays_text_in_a_spreadsheet(call):
    Path("data.csv").write_text('=id,size,label\n@a,1,"=2,2"\n"b""c",2,"=2,2"\n')
    call("stream data.csv --id =id --predictions p.csv")
    first, second = read_csv("p.csv")
    assert (first["'=id"], second["'=id"], second["prediction"]) == ("'@a", 'b"c', "'=2,2")


@pytest.mark.parametrize(
    ("id_", "written"),
    [("-a1", "'-a1"), ("-12", "-12"), ("a-1", "a-1"), (".5", ".5"), ("é\nb", "é\nb")],
)
@pytest.mark.parametrize("place", [0, 700])
def test_one_odd_id_among_plain_ones_stays_text(call, id_, written, place):
    ids = [f"e{row}" for row in range(1000)]
    rows = (f'"{id_ if at == place else each}",{at % 7},c{at % 2}\n' for at, each in enumerate(ids))
    Path("data.csv").write_text("id,size,label\n" + "".join(rows))
    call("stream data.csv --id id --predictions p.csv")
    ids[place] = written
    assert [answer["id"] for answer in read_csv("p.csv")] == ids


def test_the_demo_follows_each_pattern_and_reports_both_changes(call):
    output = call("demo").out
    assert output.count("the concept changed") == 2
    for pattern, part in zip(PATTERNS, output.split("fraud is really:")[1:], strict=True):
        last_stop = part.split("\n\n")[0].splitlines()[-1]
        assert all(column in last_stop for column in pattern.text.split()[::4])
        assert int(last_stop.split()[1].rstrip("%")) >= 95
