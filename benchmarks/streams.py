"""The real and generated tables as data frames, in row order and with the label last."""

import pandas as pd

from benchmarks.data import DATA_DIR
from benchmarks.generated import GENERATORS, SEVERAL_CLASSES

REAL = (
    *("airlines", "airlines_2007", "bank", "banknote", "breast", "chess", "diabetes"),
    *("electricity", "heart", "image", "internet_ads", "ionosphere", "luxembourg", "sea"),
    "usenet2",
)
LONG = ("electricity", "sea", "bank")
LATE = (
    *("airlines_2007", "bank", "electricity", "insects_gradual", "nyc_flights", "occupancy"),
    *("ozone", "rain_australia"),
)


def load(name: str) -> pd.DataFrame:
    if generate := (GENERATORS | SEVERAL_CLASSES).get(name):
        return pd.DataFrame([row | {"label": label} for row, label in generate()])
    path = DATA_DIR / ("streams" if name in REAL else "late_streams") / f"{name}.csv.gz"
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def features_and_labels(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    return table.iloc[:, :-1], table.iloc[:, -1]
