"""Files that start alike, runs that share files, redirections, modes and full disks."""

import errno
import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from evorules._stream.logs import FileLog, lock_for
from tests.conftest import command_line, environment

SAMPLES = Path(__file__).parent / "samples"
QUICK = "--update-every 50"


def lines_of(name):
    return Path(name).read_text().splitlines()


def rejected():
    return [json.loads(line)["record"] for line in lines_of("rejects.jsonl")]


def mode(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("row", [0, 150, 499])
def test_a_file_is_the_same_only_if_every_record_read_is(summary, ending, row):
    frame = pd.read_csv("data.csv")

    def rows_after(n_rows):
        getattr(frame[:n_rows], f"to_{ending}")(f"part.{ending}", index=False)
        return summary(f"part.{ending} --checkpoint state {QUICK}")["rows"]

    assert [rows_after(300), rows_after(500)] == [300, 500]
    frame.loc[row, "size"] += 1
    assert [rows_after(600), rows_after(600), rows_after(100)] == [1100, 1100, 1200]


@pytest.mark.parametrize(("name", "n_rows"), [("day1.csv", 500), ("day2.csv", 1100)])
def test_a_checkpoint_of_format_1_tells_files_that_start_alike(summary, name, n_rows):
    shutil.copy(SAMPLES / "format-1-day1.checkpoint", "state")
    shutil.copy(SAMPLES / name, name)
    options = "--method inc-gep2 --chunk-size 150 --set generations=5"
    for _ in range(2):
        assert summary(f"{name} --checkpoint state {options}")["rows"] == n_rows


def test_runs_that_share_files_keep_every_line_once(call, lines):
    def run(job, n_parts):
        parts = ([*lines[1 + 50 * n : 51 + 50 * n], f"{job}{n}\n"] for n in range(n_parts))
        Path(f"{job}.csv").write_text(lines[0] + "".join(map("".join, parts)))
        files = "--predictions p.csv --events e.jsonl --on-error skip"
        call(f"stream {job}.csv --checkpoint {job}.state {files} {QUICK}")

    run("a", 1)
    shutil.copy("a.state", "before")
    run("b", 1)
    run("a", 2)
    run("b", 2)
    events = Path("e.jsonl").read_text()
    shutil.copy("before", "a.state")  # as if it had been killed
    run("a", 3)
    assert rejected() == ["a0", "b0", "a1", "b1", "a2"]
    assert len(lines_of("p.csv")) == 1 + 5 * 51
    assert Path("e.jsonl").read_text().startswith(events)
    with Path("rejects.jsonl").open("a") as file:
        file.write('{"record": "by hand"}\n')
    run("a", 4)
    assert rejected()[-2:] == ["by hand", "a3"]


def test_a_run_that_ends_or_fails_leaves_what_another_is_writing(call, lines):
    other = FileLog(Path("rejects.jsonl"), Path("other.state"))
    call(f"stream data.csv --on-error skip {QUICK}")
    other.append([b'{"record": "first"}\n'])
    Path("bad.csv").write_text("size,label\noops\n1,\n")
    call("stream bad.csv --on-error skip", status=2)
    Path("bad.csv").write_text("".join([*lines[:9], "oops\n"]))
    call("stream bad.csv --on-error skip")
    start = other.mark()
    other.append([b'{"record": "undone"}\n'])
    other.wind_back(start)
    assert rejected() == ["first", "oops"]


def test_predictions_that_are_being_written_are_not_replaced(call):
    with lock_for(Path("p.csv")):
        assert "in use" in call("stream data.csv --predictions p.csv", status=2).err


@pytest.mark.parametrize(
    ("command", "stream"),
    [
        ("stream - --predictions data.csv", "stdin"),
        ("fit - --model data.csv", "stdin"),
        ("stream data.csv --predictions -", "stdout"),
        ("predict m.json data.csv", "stdout"),
    ],
)
def test_a_redirection_cannot_spoil_the_input(lines, command, stream):
    with Path("data.csv").open("r" if stream == "stdin" else "a") as file:
        arguments = {"env": environment(), "stderr": subprocess.PIPE, stream: file}
        result = subprocess.run(command_line(*command.split()), check=False, **arguments)
    assert (result.returncode, b"input" in result.stderr) == (2, True)
    assert Path("data.csv").read_text() == "".join(lines)


def test_files_of_rows_are_private_and_replaced_files_keep_their_mode(call, lines):
    Path("data.csv").write_text("".join([*lines[:99], "oops\n"]))
    command = "stream data.csv --checkpoint state --model m.json --on-error skip"
    call(command)
    assert (mode("state"), mode("rejects.jsonl"), mode("m.json")) == (
        0o600,
        0o600,
        mode("data.csv"),
    )
    Path("state").chmod(0o640)
    Path("m.json").chmod(0o600)
    call(command)
    assert (mode("state"), mode("m.json")) == (0o640, 0o600)


def test_a_cut_off_label_is_no_class(call, lines):
    Path("half.csv").write_text("".join([*lines[:200], "99,red,ye"]))
    for command in "stream half.csv --model m.json", "fit half.csv --model m.json":
        assert "cut-off 'yes'" in call(command).err
        assert json.loads(Path("m.json").read_text())["classes"] == ["no", "yes"]
    assert "cut-off 'yes'" in call("score m.json half.csv").err
    Path("half.csv").write_text("".join([*lines[:200], "99,red,ye\n"]))
    assert "cut-off" not in call("stream half.csv").err


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("fit data.csv --model out", "Size:"),
        ("stream data.csv --model out", "Test-then-train"),
        ("stream data.csv --report out", "Test-then-train"),
        ("evaluate data.csv --runs 1 --predictions out", "accuracy"),
    ],
)
def test_a_full_disk_does_not_cost_the_result(call, lines, monkeypatch, command, result):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("data.csv").write_text("".join(lines[:100]))
    monkeypatch.setattr(os, "fsync", fail)
    output = call(command, status=1)
    assert result in output.out
    assert output.err.endswith("out: No space left on device\n")
