"""Where the real data is, which tests and benchmarks read in place, and where results go."""

import os
from pathlib import Path

DATA_DIR = Path(os.environ.get("EVORULES_DATA", Path(__file__).parents[2] / "shared" / "data"))
RESULTS_DIR = Path(__file__).parent / "results"
