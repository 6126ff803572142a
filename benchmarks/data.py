"""Where the real data is. Tests and benchmarks read it in place."""

import os
from pathlib import Path

DATA_DIR = Path(os.environ.get("EVORULES_DATA", Path(__file__).parents[2] / "shared" / "data"))
