"""The wheel in `dist/`, installed alone and used outside the checkout: `make test-wheel`."""

import os
import pickle
import re
import subprocess
import venv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding as llvm

from evorules._learning.kernel_cache import SUFFIX, TARGETS, targets_within
from evorules._methods import BATCH_METHODS, STREAM_METHODS
from tests.conftest import SOURCE

pytestmark = [
    pytest.mark.wheel,
    pytest.mark.skipif(
        not targets_within(llvm.get_host_cpu_features().flatten()),
        reason="a wheel that is built without AVX2 holds no compiled code",
    ),
]

# Numba compiles anew for an array of another type or layout, or for one that is read-only.
AWKWARD_ARRAYS = """
import numpy as np
import scipy.sparse
import evorules

def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array

X = np.random.default_rng(0).normal(size=(600, 4))
y = (X[:, 0] > 0).astype(np.int8) + (X[:, 1] > 1)
forms = [read_only(X), np.asfortranarray(X), X.astype(np.float32), X[:, ::2], X[:, :1], X > 0]
for form in [*forms, scipy.sparse.csr_array(X)]:
    for name in ("Rule", "Formula", "GP", "AdaptiveRule", "IncrementalGEP"):
        estimator = getattr(evorules, f"{name}Classifier")(random_state=0)
        estimator.fit(form, read_only(y), sample_weight=read_only(np.ones(len(y)))).predict(form)
for form in forms:
    runner = evorules.StreamRunner(evorules.AdaptiveRuleClassifier(), delay=200)
    for _ in range(5):
        runner.run(form, read_only(y))
    runner.save("state")
    evorules.StreamRunner.load("state").run(form[:1], y[:1])
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    (wheel,) = SOURCE.with_name("dist").glob("*.whl")
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", wheel], check=True)
    return folder


@pytest.fixture
def compiles(installed, tmp_path):
    """Whether an installed program, with an empty cache, has to compile anything."""

    def compiles(program, *arguments):
        done = subprocess.run(
            [installed / "bin" / program, *arguments],
            cwd=tmp_path,
            env={"PATH": os.defpath, "HOME": tmp_path, "NUMBA_CACHE_DIR": tmp_path / "cache"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        compiled = [path.name for path in tmp_path.rglob(f"*{SUFFIX}")]
        assert bool(compiled) == ("Compiling" in done.stderr)
        return compiled

    X = np.random.default_rng(0).normal(size=(5_000, 3))
    rows = (f"{a:.3f},{b:.3f},{'pq'[int(c > 0)]},{a * b > 0.3}" for a, b, c in X)
    (tmp_path / "data.csv").write_text("\n".join(["a,b,c,class", *rows, ""]))
    return compiles


@pytest.mark.parametrize(
    "command",
    [
        "demo",
        *(f"fit data.csv --method {method}" for method in BATCH_METHODS),
        *(f"stream data.csv --method {method}" for method in STREAM_METHODS),
        "stream data.csv --delay 500 --predictions out.csv --events log --checkpoint state",
        "stream data.csv --id a --time b --wait 1 --default-label false --positive true",
    ],
)
def test_no_command_waits_for_the_compiler(compiles, command):
    assert not compiles("evorules", *command.split())


def test_no_kind_of_array_waits_for_the_compiler(compiles):
    assert not compiles("python", "-c", AWKWARD_ARRAYS)


def test_an_edited_kernel_is_compiled_afresh(compiles, installed):
    (path,) = installed.rglob("evorules/_rules/kernels/histograms.py")
    source = path.read_text()
    path.write_text(f"{source}# An edit.\n")
    try:
        assert any("scan_columns" in name for name in compiles("evorules", "fit", "data.csv"))
    finally:
        path.write_text(source)


def test_each_kernel_is_there_for_each_target_and_uses_what_that_offers(installed, tmp_path):
    files = list(installed.rglob(f"prebuilt/*{SUFFIX}"))
    assert set(Counter(path.name.split("-")[0] for path in files).values()) == {len(TARGETS)}
    listings = [disassembled(path, tmp_path) for path in files if ".process-" in path.name]
    uses = [tuple(re.findall(each, code)[:1] for each in ("%zmm", "vpopcnt")) for code in listings]
    assert sorted(uses) == [([], []), (["%zmm"], []), (["%zmm"], ["vpopcnt"])]


def disassembled(path: Path, folder: Path) -> str:
    (_, _, (machine_code, _)), *_ = pickle.loads(path.read_bytes().partition(b"\n")[2])
    (folder / "kernel.o").write_bytes(machine_code)
    return subprocess.check_output(["objdump", "-d", folder / "kernel.o"], text=True)
