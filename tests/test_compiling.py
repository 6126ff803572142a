"""The cache of compiled code, tried on a small engine of a few files."""

import subprocess
import sys

import pytest

from tests.conftest import environment

CALLEE = """
from engine.constants import FACTOR
from evorules._learning.jit import step

@step
def scaled(x):
    return FACTOR * x
"""
CALLER = """
from engine import callee
from evorules._learning.jit import kernel

@kernel
def shifted(x):
    return callee.scaled(x) + 1

print(shifted(10), "cached" if shifted.stats.cache_hits else "compiled")
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "engine").mkdir()
    for name, text in {"constants": "FACTOR = 2", "callee": CALLEE, "caller": CALLER}.items():
        (tmp_path / "engine" / f"{name}.py").write_text(text)

    def start(**changes):
        env = environment(NUMBA_CACHE_DIR="", PYTHONDONTWRITEBYTECODE="1", **changes)
        command = [sys.executable, "-c", "import engine.caller"]
        return subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    return start


def output(process):
    text, _ = process.communicate()
    assert process.returncode == 0
    return text.strip()


def test_cold_starts_at_once_leave_a_cache_that_watches_only_what_a_kernel_imports(start, tmp_path):
    assert [output(process).split()[0] for process in (start(), start())] == ["21", "21"]
    assert output(start()) == "21 cached"
    assert output(start(EVORULES_NO_CACHE="1")) == "21 compiled"
    (tmp_path / "engine" / "unrelated.py").write_text("FACTOR = 5")
    assert output(start()) == "21 cached"
    (tmp_path / "engine" / "constants.py").write_text("FACTOR = 3")
    assert output(start()) == "31 compiled"


def test_a_cache_that_names_a_type_which_has_gone_is_passed_over(start, tmp_path):
    caller = CALLER.replace("(10)", "(constants.BOX)").replace("scaled(x)", "scaled(x.x)")
    (tmp_path / "engine" / "caller.py").write_text(f"from engine import constants{caller}")
    for name in ("Before", "After"):
        box = f"import typing\nclass {name}(typing.NamedTuple):\n    x: int\nBOX = {name}(10)\n"
        (tmp_path / "engine" / "constants.py").write_text(f"{box}FACTOR = 2")
        assert output(start()) == "21 compiled"


def test_with_nowhere_to_write_it_compiles_afresh(start, tmp_path):
    # A file in a folder's place stops even a user whom permissions do not.
    blocked = tmp_path / "engine" / "__pycache__"
    blocked.touch()
    assert output(start(HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == "21 compiled"
