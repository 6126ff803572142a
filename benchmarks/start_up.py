"""How long a user waits: for `--help`, for the first run's compiling, and for later runs."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.data import DATA_DIR
from benchmarks.harness import median_seconds, print_note, print_table, print_target

SMALL_STREAM = DATA_DIR / "streams" / "heart.csv.gz"


def says_it_compiles(cache: str, *arguments: object) -> bool:
    """Run the command, with its compiled code kept in the folder `cache`."""
    command = [sys.executable, "-m", "evorules", *map(str, arguments)]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return "Compiling" in done.stderr


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        to_help = median_seconds(lambda: says_it_compiles(cache, "--help"), repeats=7)
        start = time.perf_counter()
        said = [says_it_compiles(cache, "stream", SMALL_STREAM)]
        cold = time.perf_counter() - start
        warm = median_seconds(
            lambda: said.append(says_it_compiles(cache, "stream", SMALL_STREAM)), repeats=5
        )
    rows = [["--help", to_help], ["stream, first run", cold], ["stream, later runs", warm]]
    print_table("Start-up", ["command", "seconds"], rows)
    print_note(f"`stream` is timed from launch to exit on {SMALL_STREAM.name}, which is tiny.")
    print_target("seconds for --help", to_help, high=0.5)
    print_target("seconds for the first run", cold, high=60)
    print_target("the number of first runs that say they compile", int(said[0]), low=1)
    print_target("seconds for a later run", warm, high=3)
    print_target("the number of later runs that compile", sum(said[1:]), high=0)


if __name__ == "__main__":
    main()
