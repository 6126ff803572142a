import json
import os
import sys
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evorules import InputError
from evorules._data.formats import text
from evorules._data.options import ReadOptions
from evorules._learning.columns import MOST_SPELLINGS
from evorules._stream.source import BadRecord, Block, Position, read_stream
from tests.data.conftest import cells_of, records


@pytest.fixture
def stream(write, notes):
    def stream(content, name="data.csv", resume=None, id_column=None, **options):
        path, options = write(content, name), ReadOptions(**options)
        return list(
            read_stream(path, options, id_column=id_column, resume=resume, note=notes.append)
        )

    return stream


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as producer:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(text, "_IDLE_SECONDS", 0.001)
        yield producer


def waiting(items):
    """All that a live reader has, up to the point where it stays idle."""
    return [item for _ in range(20) if (item := next(items, None)) is not None]


def test_the_first_value_fixes_the_kind(stream):
    first, bad, last = stream("a,k,when,y\n1,p,2024-01-01,u\nmany,q,x,v\n3,7,x,w\n")
    assert (bad.line, bad.text) == (3, "many,q,x,v")
    assert "line 3: column 'a' holds numbers" in bad.message
    assert "--categorical 'a'" in bad.cause
    assert cells_of(last.table) == {"a": [3], "k": ["7"]}
    assert (first.labels.classes, last.labels.classes) == (("u",), ("u", "w"))


def test_a_word_before_numbers_turns_out_to_be_a_gap(stream, notes):
    blocks = stream("a,y\nrefused,u\n" + "".join(f"{n}.5,v\n" for n in range(30)) + "Refused,u\n")
    assert cells_of(blocks[-1].table)["a"] == [*(n + 0.5 for n in range(20, 30)), None]
    assert "'a' holds numbers, and these gaps: 'refused'" in notes[-1]
    first, second, *_, last = blocks
    ((name, convert),) = last.position.columns.revisions_since(first.position.columns)
    earlier = np.append(first.table.values, second.table.values[:2])
    assert (name, repr(convert(earlier).tolist())) == ("a", "[nan, 0.5, 1.5]")


def test_an_id_is_withdrawn_until_it_starts_again(stream, notes):
    content = "n,hour,y\n" + "".join(f"{7 * n},{n % 24},u\n" for n in range(30))
    blocks = stream(content)
    assert cells_of(blocks[-1].table) == {"n": [None] * 5, "hour": [1, 2, 3, 4, 5]}
    revisions = blocks[-1].position.columns.revisions_since(blocks[0].position.columns)
    assert [revision.name for revision in revisions] == ["n"]
    assert any("an id of the rows" in note for note in notes)
    assert cells_of(stream(content, numeric="n")[-1].table)["n"][-1] == 7 * 29


def column_of(items, name):
    return [dict(cells).get(name) for cells, _ in records(items)]


def test_a_dash_fixes_no_kind(stream):
    items = stream("a,k,y\n-,-,u\n$2,+,v\n-,-,u\n")
    assert (column_of(items, "a"), column_of(items, "k")) == ([None, 2, None], [None, "+", "-"])


def test_categories_are_spelled_as_they_first_were_and_na_is_one_after_a_gap(stream):
    items = stream("k,y\nMale,u\n MALE,u\nAa,u\naa,u\nNA,u\n,u\nNA,u\n")
    assert column_of(items, "k") == ["Male", "Male", "Aa", "aa", None, None, "NA"]


def test_a_key_in_another_spelling_is_the_same_column(stream):
    items = stream('{"price": 1.5, "y": "u"}\n{"Price": 2.5, "Y": "v"}\n', "a.jsonl")
    assert records(items) == [([("price", 1.5)], (0, "u")), ([("price", 2.5)], (1, "v"))]


def test_a_column_comes_with_its_first_value(stream):
    blocks = stream("a,k,y\n1,NA,u\n2,p,v\n")
    assert [block.table.names for block in blocks] == [("a",), ("a", "k")]


CELL = st.sampled_from(["", "", "1", "2", "2.5", "p", "pqr", "PQR", "NA", "-", "2024-01-01"])
LABEL = st.sampled_from(["u", "u", "v", "V", "", "1", "1.0"])
ROWS = st.lists(st.tuples(CELL, CELL, LABEL) | st.none(), min_size=1, max_size=50)
WRITERS = {
    "a.csv": lambda row: ",".join(row),
    "a.jsonl": lambda row: json.dumps({k: v for k, v in zip("aby", row, strict=True) if v}),
    "a.svm": lambda row: " ".join(
        [row[2] or "w", *(f"{n}:{v}" for n, v in enumerate(row[:2], 1) if v)]
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@patch.multiple("evorules._data.columns", MANY_NUMBERS=2, ROWS_THAT_SHOW_AN_ID=2)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ROWS, st.integers(1, 60), st.integers(0, 50))
def test_neither_cuts_nor_later_rows_nor_resuming_change_a_record(stream, name, rows, chunk, cut):
    lines = [
        WRITERS[name](("1", "", "u")),
        *(WRITERS[name](row) if row else 'x "y' for row in rows),
    ]
    heading = ["a,b,y"] if name == "a.csv" else []

    def read(lines, **more):
        content = "\n".join(heading + lines)
        return stream(content, name, encoding="utf-8", **more)

    whole = records(read(lines))
    with patch.object(text, "_CHUNK_BYTES", chunk):
        assert records(read(lines)) == whole
    start = read(lines[: cut + 1])
    saved = msgspec.json.decode(msgspec.json.encode(start[-1].position), type=Position)
    assert records(start) + records(read(lines, resume=saved)) == whole


def test_a_resumed_file_must_be_the_same(stream):
    position = stream("a,y\n1,u\n2,v\n")[-1].position
    with pytest.raises(InputError, match="it lacks 'a' and adds 'b'"):
        stream("b,y\n1,u\n2,v\n", resume=position)
    with pytest.raises(InputError, match="shorter than the 2 records"):
        stream("a,y\n1,u\n", resume=position)
    with pytest.raises(InputError, match="'a' as categorical, which was numeric"):
        stream("a,y\n1,u\n2,v\n", resume=position, categorical="a")


def test_ever_new_categories_are_not_kept(stream):
    blocks = stream("k,y\n" + "".join(f"c{n},u\n" for n in range(400_000)))
    assert len(blocks) > 1
    assert len(blocks[-1].position.columns.spellings["k"]) == MOST_SPELLINGS
    assert all(len(block.table.categories) < 300_000 for block in blocks)


def test_a_guessed_target_of_events_with_late_labels_is_refused(stream):
    with pytest.raises(InputError, match="--target"):
        stream(LATE * 60, id_column="id")
    stream(
        '{"id": 1, "a": 1, "y": "u"}\n' + '{"id": 2, "a": 1}\n{"id": 2, "y": "u"}\n' * 60,
        id_column="id",
    )


def test_a_target_that_never_comes_is_named(stream):
    with pytest.raises(InputError, match="did you mean 'label'"):
        stream('{"a": 1, "label": 2}\n', target="lable")


LATE = '{"id": 1, "a": 1, "k": "p"}\n{"id": 1, "y": "u"}\n'


def test_an_id_that_never_comes_is_named(stream):
    with pytest.raises(InputError, match="no column 'event_id' for --id"):
        stream(LATE, target="y", id_column="event_id")


def test_a_mistyped_key_is_refused_rather_than_learned_from(stream):
    with pytest.raises(InputError, match="for --ignore; did you mean 'refund'"):
        stream('{"a": 1, "refund": 2, "y": "u"}\n', ignore="refunds")


def test_any_named_key_that_is_long_in_coming_is_named_once(stream, notes):
    stream(LATE * 300, target="y", id_column="id", ignore="kk")
    assert sum("no column 'kk' for --ignore" in note for note in notes) == 1


@pytest.mark.parametrize("n_events", [10, 300])
def test_late_labels_without_an_id_option_are_refused(stream, n_events):
    stream(LATE * n_events, target="y", id_column="id")
    stream('{"a": 1, "k": "p"}\n{"a": 1, "k": "p", "y": "u"}\n' * n_events, target="y")
    with pytest.raises(InputError, match="joins them with --id"):
        stream(LATE * n_events, target="y")


@pytest.mark.parametrize("line", ["[10:00] WARN starting", "[10:00:00,123] WARN starting"])
def test_json_below_a_log_line_is_not_read_as_csv(stream, line):
    with pytest.raises(InputError, match="--format jsonl"):
        stream(f"{line}\n{LATE}", "data.log", target="y")
    assert stream(f"{line}\n{LATE}", "data.log", target="y", format="jsonl")[0].line == 1


def test_columns_are_described_from_the_first_event(stream, notes):
    stream('{"id": 0, "y": "u"}\n' + LATE, target="y", id_column="id")
    assert notes[0].startswith("Reading 2 columns")


@pytest.mark.parametrize(
    ("start", "event", "label"),
    [
        (b"\xef\xbb\xbfid;a;y\r\n", b"7;1,5;\r\n", b"7;;u\r\n"),
        (b"", b'{"id": 7, "a": 1.5}\n', b'{"y": "u", "id": "7"}\n'),
        (b"", b'{"id": 7, "a": 1.5}\n', b'{"Y": "u", "id": "7"}\n'),
    ],
)
def test_a_pipe_gives_each_event_at_once_and_a_backlog_in_a_block(pipe, start, event, label):
    items = read_stream("-", ReadOptions(target="y"), id_column="id", note=print)
    pipe.write(start + event[:5])
    assert waiting(items) == []
    pipe.write(event[5:])
    (block,) = waiting(items)
    assert (cells_of(block.table), block.ids) == ({"a": [1.5]}, ["7"])
    pipe.write(label)
    (block,) = waiting(items)
    assert (block.ids, block.labels.classes) == (["7"], ("u",))
    pipe.write(event * 500)
    assert [len(block.table) for block in waiting(items)] == [500]
    pipe.close()
    assert not any(items)


def test_a_bad_record_on_a_pipe_holds_up_no_other(pipe):
    items = read_stream("-", ReadOptions(), note=print)
    pipe.write(b'a,y\n1,u\n2,"open\n3,\xff\n4,v\n')
    found = waiting(items)
    assert [type(item) for item in found] == [Block, BadRecord, BadRecord, Block]
    assert found[2].message.startswith("standard input, line 4: some bytes are not text")


@pytest.mark.parametrize("heading", [b"", b"a,k,y\n"])
def test_a_resumed_pipe_keeps_its_kinds_with_or_without_its_header(stream, pipe, heading):
    position = stream("a,k,y\n1,p,u\n")[-1].position
    pipe.write(heading + b"2,7,v\n")
    (block,) = waiting(read_stream("-", ReadOptions(), resume=position, note=print))
    assert (cells_of(block.table), block.position.records) == ({"a": [2], "k": ["7"]}, 2)


def test_a_named_pipe_without_a_writer_is_idle(tmp_path):
    os.mkfifo(tmp_path / "events")
    assert next(read_stream(tmp_path / "events", ReadOptions(), note=print)) is None
