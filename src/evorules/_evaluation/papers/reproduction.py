"""Both papers in one run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evorules._common.errors import InputError
from evorules._evaluation.papers import designs, incremental_gep, published, tree_reuse
from evorules._evaluation.papers.findings import Findings
from evorules._evaluation.results import Reproduction
from evorules._evaluation.runner import Runner
from evorules._evaluation.trials import Data

Load = Callable[[str], Data | None]

# Two chunks make the first model, and a third is scored.
_LEAST_CHUNKS = 3
_SEA_STUDY_ROWS = _LEAST_CHUNKS * max(published.SEA_FACTORS[0].levels)


@dataclass(frozen=True)
class Effort:
    """How often each experiment is repeated. The defaults are the papers'."""

    stream_runs: int = 20
    replicates: int = 10
    wide_runs: int = 30


QUICK = Effort(stream_runs=2, replicates=2, wide_runs=3)


def reproduce(
    load: Load,
    runner: Runner,
    effort: Effort,
    *,
    seed: int = 0,
    study_every_stream: bool = False,
    note: Callable[[str], None],
) -> Reproduction:
    """Rebuild the tables from the data sets that `load` finds, by names like `wide/lung`."""
    streams, skipped_streams = _gather(load, "streams", published.STREAM_SETTINGS)
    wide, skipped_wide = _gather(load, "wide", published.WIDE_RESULTS)
    if not streams and not wide:
        raise InputError(
            "found none of the papers' data sets, such as streams/sea.csv.gz or wide/lung.csv.gz"
        )
    skipped = skipped_streams + skipped_wide
    can_study_sea = "sea" in streams and len(streams["sea"].table) >= _SEA_STUDY_ROWS
    if streams and not can_study_sea:
        skipped.append(
            "the 2018 paper's Tables 4 to 7 and Figures 3 and 4: "
            f"they need at least {_SEA_STUDY_ROWS:,} rows of streams/sea"
        )
    for reason in skipped:
        note(f"Skipping {reason}.")

    parts: list[Findings] = []
    study = None
    if streams:
        parts.append(incremental_gep.compare_variants(streams, runner, effort.stream_runs, seed))
    if can_study_sea:
        study = designs.study_sea(streams["sea"], runner, effort.replicates, seed)
        parts.append(designs.compare_sea(study))
    if streams and study_every_stream:
        parts.append(designs.study_each(streams, runner, effort.replicates, seed))
    if wide:
        parts.append(tree_reuse.compare_methods(wide, runner, effort.wide_runs, seed))
    return Reproduction(
        tables=sorted((table for part in parts for table in part.tables), key=lambda t: t.title),
        sea_study=study,
        claims=[claim for part in parts for claim in part.claims],
        skipped=skipped,
    )


def _gather(load: Load, folder: str, names: Iterable[str]) -> tuple[dict[str, Data], list[str]]:
    """The data sets that can be used, and why each of the others cannot."""
    usable, missing, skipped = {}, [], []
    for name in names:
        data = load(f"{folder}/{name}")
        chunk_size = published.STREAM_SETTINGS[name][0] if folder == "streams" else 0
        if data is None:
            missing.append(f"{folder}/{name}")
        elif len(data.table) < _LEAST_CHUNKS * chunk_size:
            skipped.append(
                f"{folder}/{name}: its {len(data.table):,} rows are fewer than "
                f"three of the paper's chunks of {chunk_size:,}"
            )
        else:
            usable[name] = data
    if missing:
        skipped.append(f"{', '.join(missing)}: not found")
    return usable, skipped
