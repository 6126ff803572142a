"""Where the real data is, which tests and benchmarks read in place, and where results go."""

import os
import sys
from pathlib import Path

DATA_DIR = Path(os.environ.get("EVORULES_DATA", Path(__file__).parents[2] / "shared" / "data"))
RESULTS_DIR = Path(__file__).parent / "results"

# FasterRisk needs NumPy 1, so `make bench` installs it in a folder of its own.
FASTERRISK_DIR = Path(os.environ.get("EVORULES_FASTERRISK", Path(sys.prefix) / "fasterrisk"))
