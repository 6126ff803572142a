"""`python -m benchmarks [NAME ...]`: run benchmarks, and keep what they print in `results/`."""

import os
import platform
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import psutil
from llvmlite import binding

from benchmarks.data import RESULTS_DIR

NAMES = (
    *("start_up", "stream_accuracy", "stream_speed", "row_by_row", "unattended", "genes"),
    *("tables", "wide_accuracy", "tree_speed", "reading", "predicting"),
    *("stream_late", "sparse", "cohorts"),
)


def describe_machine() -> str:
    peers = Path(__file__).with_name("requirements.txt").read_text().splitlines()
    names = [re.split("[<=> ]", line)[0] for line in peers if line[0] != "#"]
    packages = ["evorules", "numba", "numpy", "scikit-learn", *names]
    features = binding.get_host_cpu_features()
    vectors = [
        name for name in ("avx2", "avx512f", "avx512vpopcntdq", "neon") if features.get(name)
    ]
    java = subprocess.run(["java", "--version"], capture_output=True, text=True, check=True).stdout
    return (
        "## Machine\n\n"
        f"- Processor: {binding.get_host_cpu_name()} ({', '.join(vectors)}), "
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start\n"
        f"- Memory: {psutil.virtual_memory().total / 2**30:.0f} GiB\n"
        f"- {platform.system()} on {platform.machine()}, Python {platform.python_version()}, "
        f"{java.splitlines()[0]}\n"
        f"- {', '.join(f'{name} {version(name)}' for name in packages)}\n"
    )


def run(name: str, machine: str) -> list[str]:
    """Run one benchmark in a process of its own. Returns its missed targets, and any failure."""
    print(f"\n## {name}", flush=True)
    command, start = [sys.executable, "-u", "-m", f"benchmarks.{name}"], time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # BLAS obeys it too
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        lines.append(f"- FAILED: exit status {process.returncode}\n")
    took = f"\nThis took {time.perf_counter() - start:.0f} s.\n"
    print(took, end="", flush=True)
    (RESULTS_DIR / f"{name}.md").write_text(f"## {name}\n{''.join(lines)}{took}\n{machine}")
    return [f"- {name}, {line[2:]}" for line in lines if line.startswith(("- MISSED", "- FAILED"))]


def main() -> None:
    """A missed target is a result. Only a benchmark that breaks gives exit status 1."""
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"no benchmark is called {min(unknown)}; there are {', '.join(NAMES)}")
    RESULTS_DIR.mkdir(exist_ok=True)
    machine = describe_machine()
    print(machine, end="")
    problems = [line for name in sys.argv[1:] or NAMES for line in run(name, machine)]
    print(f"\n## Summary\n\n{''.join(problems) or 'Every target was met.'}")
    print(f"The tables are in {RESULTS_DIR}.")
    sys.exit(any(", FAILED" in line for line in problems))


if __name__ == "__main__":
    main()
