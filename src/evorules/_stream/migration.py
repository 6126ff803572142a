"""Checkpoints of earlier formats, brought up to date. `tests/stream/samples` has some of each."""

import ast
import re
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._data.cells import category_identity
from evorules._data.table import NO_LABEL, Label, category_code
from evorules._learning.columns import MOST_SPELLINGS
from evorules._learning.stream import StreamLearner
from evorules._stream.kernels.queues import WAITING
from evorules._stream.source import BadRecord, Block
from evorules._stream.waiting import LABEL, ROW, NotedRows

Json = dict[str, Any]

_NO_ROWS_YET = (-1,)
_MOST_ROWS, _MOST_EVENTS = 4000, 20


def from_format_1(content: Json) -> Json:
    """There the learner had the schema, and the command's run had a second one."""
    learner, settings, run = content["learner"], content["settings"], content["run"]
    kept, labels = learner["kept"], learner["window"]["labels"]
    schema = {key: kept.pop(key) for key in ("names", "is_categorical", "has_kind", "categories")}
    schema |= {"classes": kept.pop("classes"), "times": run.get("times", {})}
    kept["n_classes"] = len(schema["classes"])
    learner["window"]["weights"] = np.ones(len(labels))
    learner["search"]["weight_sums"] = np.full(2, float(len(labels)))
    # The saved version keeps its probabilities. The next takes the class weights out of them.
    learner["search"]["decision_points"] = np.zeros(kept["n_classes"])
    if settings["learner"] == "Adaptive":
        settings |= dict.fromkeys(["monotonic_cst", "keep_rules", "constrained_class"])
    if settings.get("detector"):
        content["detector"] = _detector(settings["detector"])
    if "options" in run:
        state = _state_of_command(run, schema)
    else:  # the Python classes kept no scores
        baselines = {"counts": np.bincount(labels), "last": [NO_LABEL, *labels.tolist()][-1]}
        state = {"rows": kept["n_learned"], "declared": run["declared"], "baselines": baselines}
    schema["columns"] = _columns(schema, learner["window"]["values"], run.get("position", {}))
    return content | {"schema": schema, "run": state}


def _columns(schema: Json, window: Floats, position: Json) -> Json:
    """Categories keep the spellings that the learner knows them by."""
    text_of = {category_code(text): text for text in schema["categories"]}
    each, spellings = [], {}
    for at, name in enumerate(schema["names"]):
        kind = "category" if schema["is_categorical"][at] else schema["times"].get(name, "number")
        each.append({"name": name, "kind": kind if schema["has_kind"][at] else None})
        if kind == "category":
            codes = Counter(window[:, at].tolist() if at < window.shape[1] else [])
            texts = [
                text_of[code] for code, _ in codes.most_common(MOST_SPELLINGS) if code in text_of
            ]
            spellings[name] = {category_identity(text): text for text in reversed(texts)}
    kinds = position.pop("kinds", [])
    each += [{"name": name, "kind": kind} for name, kind in kinds if kind == "unused"]
    return {"each": each, "spellings": spellings}


def _detector(printed: str) -> tuple[str, Json]:
    """It was saved only as river prints it: ADWIN ( delta=0.002 clock=32 )."""
    parameters = {}
    for name, text in re.findall(r"(\w+)=(\S+)", printed):
        with suppress(SyntaxError, ValueError):
            parameters[name] = ast.literal_eval(text.replace(",", ""))
    return printed.split()[0], parameters


def _state_of_command(run: Json, schema: Json) -> Json:
    state, options = run["state"], run["options"]
    _use_learners_classes(state, schema)
    waiting, watcher = state["waiting"], state["watcher"]
    values = np.full((len(waiting["values"]), len(schema["names"])), np.nan)
    place_of = {name: place for place, name in enumerate(schema["names"])}
    values[:, [place_of[name] for name in waiting["names"]]] = waiting["values"]
    schema["categories"] += waiting["categories"].values()
    schema["target"] = run["position"]["target"]
    waiting |= {"values": values, "weights": np.ones(len(values))}
    if state["by_id"]:
        state["max_waiting"], state["by_id"] = state["by_id"]["limit"], _events(state["by_id"])
    return state | {
        "delay": state["delay"] | {"n_seen": state["rows"]},
        "rejected": run["rejected"],
        "waiting": waiting | {"cached_scores": waiting["evidence"]},
        "monitor": watcher | {"references": watcher["witnesses"]},
        "versions": {
            "offset": run["version_offset"],
            "recorded": run["recorded_version"],
            "rules": run["recorded_rules"],
        },
        "progress": {key: run[key] for key in ("position", "answered", "marks")}
        | {
            "id_column": options["--id"],
            "ignore": options["--ignore"],
            "first_rows": run["source"],
        },
    }


def _events(by_id: Json) -> Json:
    """Every event that format 1 knew was waiting, without a label or a deadline."""
    slots = np.array(list(by_id["slot_of"].values()), np.int64)
    same = {"queue": WAITING, "row": 0, "label": NO_LABEL, "weight": 1.0, "came_whole": False}
    return {
        "ids": list(by_id["slot_of"]),
        "entries": {"slot": slots} | {name: np.full(len(slots), v) for name, v in same.items()},
        "free_slots": np.array(by_id["free_slots"], np.int64),
        "counts": {name: by_id[name] for name in ("dropped", "unmatched")},
    }


def _use_learners_classes(state: Json, schema: Json) -> None:
    """The run also knew the classes that had come but were not learned, in its own order."""
    classes = schema["classes"] = list(dict.fromkeys(schema["classes"] + state["classes"]))
    new_code = np.array([*map(classes.index, state["classes"]), NO_LABEL])
    notes, baselines = state["waiting"]["notes"], state["baselines"]
    notes[:, ROW + 1 :] = new_code[notes[:, ROW + 1 :].clip(max=len(new_code) - 1)]
    baselines["last"] = int(new_code[baselines["last"]])
    for holder, key in (baselines, "counts"), (state["tally"], "confusion"):
        if len(old := holder[key]) and classes:
            holder[key] = np.zeros((len(classes),) * old.ndim, np.int64)
            holder[key][np.ix_(*[new_code[: len(old)]] * old.ndim)] = old


def is_same_file(
    read: Callable[[], Iterator[Block | BadRecord | None]],
    first_rows: tuple[int, ...],
    records: int,
    learner: StreamLearner,
    waiting: NotedRows,
    max_events: int | None,
) -> bool:
    """Whether a file is the one of which format 1 kept only checksums of the `first_rows`.

    Files may begin alike, so the last rows of its first `records` must also be among those saved.
    `max_events` is how many may wait, if labels come by id.
    """
    if first_rows == _NO_ROWS_YET:
        return not records
    first = next((item for item in read() if isinstance(item, Block)), None)
    if first is None or not _begins_with(first, first_rows):
        return False
    window, schema = learner.state().window, learner.schema
    classes = () if max_events else schema.classes
    saved = Counter(_keys(schema.names, window["values"], window["labels"], classes))
    saved.update(_keys(schema.names, waiting.values, waiting.notes[:, LABEL], classes))
    most = min(_MOST_EVENTS, max_events) if max_events else min(_MOST_ROWS, saved.total())
    newest = _newest_rows(read(), records, most)
    return newest is not None and Counter(newest) <= saved


def _begins_with(block: Block, checksums: tuple[int, ...]) -> bool:
    """Each is of the `repr` of a row's values and id, with as many columns as had come by then."""
    ids = block.ids or [""] * len(checksums)
    for values, id_, checksum in zip(block.table.values, ids, checksums, strict=False):
        cells = [f"{', ' * bool(at)}{value!r}".encode() for at, value in enumerate(values.tolist())]
        starts = accumulate(
            cells, lambda so_far, cell: zlib.crc32(cell, so_far), initial=zlib.crc32(b"([")
        )
        end = f"], {id_ or None!r})".encode()
        if not any(zlib.crc32(end, start) == checksum for start in starts):
            return False
    return True


def _newest_rows(
    items: Iterable[Block | BadRecord | None], records: int, most: int
) -> Iterable[int] | None:
    """The last rows of the first `records` that a run would keep, or None if there are fewer."""
    newest = deque[int](maxlen=most)
    for item in items:
        if isinstance(item, Block):
            table, labels, ids = item.table, item.labels, item.ids
            n_rows = max(0, len(table) - max(0, item.position.records - records))
            kept = [
                row
                for row, code in enumerate(labels.codes[:n_rows].tolist())
                if (code == NO_LABEL and ids[row] if ids else code != NO_LABEL)
            ][-most:]
            classes = () if ids else labels.classes
            newest += _keys(table.names, table.values[kept], labels.codes[kept], classes)
        if item and item.position.records >= records:
            return newest
    return None


def _keys(names: Sequence[str], values: Floats, codes: Ints, classes: Sequence[Label]) -> list[int]:
    """A hash of each row, whatever the order of its columns, with its label if `classes` has it."""
    label_of = dict(enumerate(classes))
    keys = []
    for row, code in zip(values, codes.tolist(), strict=True):
        cells = frozenset(c for c in zip(names, row.tolist(), strict=False) if c[1] == c[1])
        keys.append(hash((cells, label_of.get(code))))
    return keys
