"""No state of standard input, output or error brings a traceback."""

import shlex
import subprocess
from pathlib import Path

import pytest

import evorules
from evorules._cli.app import COMMANDS
from tests.conftest import command_line, environment

LINES = {
    "demo": "demo",
    "stream": "stream t.csv --predictions -",
    "trace": "trace events.jsonl 1",
    "fit": "fit t.csv",
    "evaluate": "evaluate t.csv --runs 2 --jobs 2",
    "predict": "predict m.json t.csv",
    "score": "score m.json t.csv",
    "show": "show m.json",
    "refit": "refit m.json t.csv",
    "diff": "diff m.json m.json",
    "export": "export m.json --to c",
    "tune": "tune t.csv --runs 1 --factor max_comparisons=1,2",
    "reproduce": "reproduce . --quick",
}


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")

    def shell(line, status=0):
        done = subprocess.run(
            ["bash", "-c", f"{shlex.join(command_line())} {line}"],
            cwd=folder,
            env=environment(XDG_CACHE_HOME=str(folder)),
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        assert "Exception" not in done.stderr
        return done.stderr

    (folder / "streams").mkdir()
    for name in "t.csv", "streams/breast.csv":
        rows = [f"{n % 7},{n % 3},{n % 5},{n % 2},{n % 11},{'ab'[n % 7 > 3]}" for n in range(100)]
        (folder / name).write_text("\n".join(["a,b,c,d,e,y", *rows, ""]))
    shell("stream t.csv --model m.json --events events.jsonl --predictions p.csv")
    shell.folder = folder
    return shell


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_works_with_input_and_output_closed(shell, name):
    shell(f"{LINES[name]} >&- <&-")


@pytest.mark.parametrize("line", ["--help", "--version"])
def test_so_do_help_and_the_version(shell, line):
    shell(f"{line} >&-")


def test_a_file_is_written_whole_with_all_three_closed(shell):
    shell("fit t.csv --model closed.json <&- >&- 2>&-")
    assert evorules.load(shell.folder / "closed.json").features == ["a"]


@pytest.mark.parametrize("line", ["fit -", "stream -", "predict m.json -"])
def test_a_closed_input_is_an_empty_one(shell, line):
    assert shell(f"{line} <&-", status=2) == shell(f"{line} </dev/null", status=2)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's full device")
@pytest.mark.parametrize("line", ["--help", "--version", "show m.json", "predict m.json t.csv"])
def test_a_full_output_is_one_line(shell, line):
    assert "No space left" in shell(f"{line} >/dev/full", status=1).splitlines()[-1]


@pytest.mark.parametrize("line", ["fit", "export m.json"])
def test_a_missing_argument_is_named(shell, line):
    assert "Missing" in shell(line, status=2)
