"""The cache of compiled code, tried on a small engine of a few files."""

import ast
import importlib
import inspect
import re
import subprocess
import sys

import pytest
from llvmlite import binding as llvm

from evorules._learning.jit import KERNELS
from evorules._learning.kernel_cache import TARGETS, _with_its_imports, targets_within
from tests.conftest import SOURCE, environment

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

    def start(first="", **changes):
        env = environment(**{"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"} | changes)
        command = [sys.executable, "-c", f"{first}\nimport engine.caller"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes)

    return start


def output(process):
    """Checks that the process said that it compiled, if and only if it did."""
    text, messages = process.communicate()
    assert process.returncode == 0, messages
    assert messages.count("Compiling") == text.count("compiled")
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


def test_code_that_was_imported_before_an_edit_is_not_kept_as_the_new_code(start):
    edit = (
        "import evorules, engine.constants, pathlib, time; time.sleep(0.1)\n"
        "pathlib.Path(engine.constants.__file__).write_text('FACTOR = 3')"
    )
    assert output(start(edit)) == "21 compiled"
    assert output(start()) == "31 compiled"


def test_a_damaged_file_is_compiled_again(start, tmp_path):
    output(start())
    (path,) = tmp_path.rglob("*.kernel")
    path.write_bytes(path.read_bytes()[:-100])
    assert output(start()) == "21 compiled"
    assert output(start()) == "21 cached"


def test_a_processor_gets_the_best_target_that_it_can_run():
    *_, avx512, avx2 = TARGETS
    assert targets_within(f"{TARGETS[0].features},+aes") == TARGETS
    assert targets_within(f"{avx512.features},-avx512vpopcntdq") == [avx512, avx2]
    assert targets_within(f"{avx2.features},+avx512f,-avx512vl") == [avx2]
    assert targets_within(avx2.features.replace("+avx2", "-avx2")) == []
    assert targets_within("+neon") == []


@pytest.mark.skipif(not targets_within(llvm.get_host_cpu_features().flatten()), reason="no AVX2")
def test_prebuilt_code_serves_other_processors_but_never_other_source(start, tmp_path):
    least = TARGETS[-1]
    build = {"NUMBA_CPU_NAME": least.processor, "NUMBA_CPU_FEATURES": least.features}
    output(start(NUMBA_CACHE_DIR=str(tmp_path / "built"), **build))
    (built,) = tmp_path.rglob("*.kernel")
    install = (
        "import pathlib; from evorules._learning import kernel_cache\n"
        f"kernel_cache.PREBUILT = pathlib.Path({str(built.parent)!r})"
    )
    assert output(start(install)) == "21 cached"
    assert output(start(install, NUMBA_ENABLE_AVX="0")) == "21 compiled"
    assert output(start(f"{install}\nimport numba; numba.__version__ = '0.1'")) == "21 compiled"
    (tmp_path / "engine" / "constants.py").write_text("FACTOR = 3")
    assert output(start(install)) == "31 compiled"


def test_building_a_wheel_runs_every_kernel():
    script = (
        "from evorules._precompile import run_every_kernel\n"
        "print(sum(map(bool, run_every_kernel().values())))"
    )
    n_run = subprocess.check_output([sys.executable, "-c", script], env=environment())
    sources = (path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    assert int(n_run) == sum(len(re.findall("^@kernel$", text, re.M)) for text in sources)


def test_every_import_from_the_package_is_watched():
    importlib.import_module("evorules._precompile")
    for module in {name.rpartition(".")[0] for name in KERNELS if name.startswith("evorules")}:
        watched = _with_its_imports(module)
        for name in watched:
            nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[name])))
            for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
                assert node.level == 0
                for alias in node.names if node.module.startswith("evorules") else ():
                    assert {node.module, f"{node.module}.{alias.name}"} & set(watched), name
