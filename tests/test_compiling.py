"""The cache of compiled code, tried on a small engine of two files."""

import subprocess
import sys

import pytest

from tests.conftest import environment

CALLEE = """
from evorules._learning.jit import step

@step
def scaled(x):
    return {factor} * x
"""
CALLER = """
from callee import scaled
from evorules._learning.jit import kernel

@kernel
def shifted(x):
    return scaled(x) + 1

print(shifted(10), "cached" if shifted.stats.cache_hits else "compiled")
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(factor=2))
    (tmp_path / "caller.py").write_text(CALLER)

    def start(**changes):
        env = environment(NUMBA_CACHE_DIR="", PYTHONDONTWRITEBYTECODE="1", **changes)
        command = [sys.executable, "caller.py"]
        return subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    return start


def output(process):
    text, _ = process.communicate()
    assert process.returncode == 0
    return text.strip()


def test_cold_starts_at_once_leave_a_cache_that_notices_a_changed_callee(start, tmp_path):
    assert [output(process).split()[0] for process in (start(), start())] == ["21", "21"]
    assert output(start()) == "21 cached"
    assert output(start(EVORULES_NO_CACHE="1")) == "21 compiled"
    (tmp_path / "callee.py").write_text(CALLEE.format(factor=3))
    assert output(start()) == "31 compiled"


def test_with_nowhere_to_write_it_compiles_afresh(start, tmp_path):
    # A file in a folder's place stops even a user whom permissions do not.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    assert output(start(HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == "21 compiled"
