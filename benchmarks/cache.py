"""The peers' accuracies, which are slow to get and the same every time. Times are never kept."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.data import RESULTS_DIR

CACHE_DIR: Path = RESULTS_DIR / "peer-cache"


def remembered(method: str, table: pd.DataFrame, measure: Callable[[], list]) -> list:
    """What `measure` gives. `method` names the peer, its version and all of its settings."""
    key = hashlib.sha256(repr((method, list(table.columns))).encode())
    key.update(pd.util.hash_pandas_object(table).to_numpy().tobytes())
    path = CACHE_DIR / f"{key.hexdigest()[:24]}.json"
    if not path.exists():
        entry = json.dumps({"method": method, "shape": table.shape, "result": measure()})
        CACHE_DIR.mkdir(parents=True, exist_ok=True)
        path.write_text(entry)
    return json.loads(path.read_text())["result"]
