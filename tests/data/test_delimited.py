import bz2
import csv
import gzip
import io
import lzma
import zipfile
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evorules import InputError, read_table
from evorules._data.arrow import CsvParser
from evorules._data.batch import Header
from evorules._data.cells import EITHER_MARK, cell_text, parse_number
from evorules._data.formats import delimited, read_batches, text
from evorules._data.formats.source import Source
from evorules._data.formats.text import Lines
from evorules._data.options import ReadOptions

CLEAN = "größe,city,y\n1.5,Oslo,a\n-1200.25,Köln,b\n,Oslo,a\n"
EXPECTED = {"größe": [1.5, -1200.25, None], "city": ["Oslo", "Köln", "Oslo"], "->": ["a", "b", "a"]}
SEMICOLONS = CLEAN.replace(",", ";")


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("\n,", "\nNA,").replace(",", "   "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\xa0200"),
    "thousands commas": CLEAN.replace("-1200.25", '"-1,200.25"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped({"table.csv": CLEAN, "__MACOSX/._table.csv": "x"}),
    "utf-32": CLEAN.encode("utf-32"),
    "dollars": CLEAN.replace("1.5", "$1.5").replace("-1200.25", '"($1,200.25)"'),
    "euros": SEMICOLONS.replace("1.5", "1,50 €").replace("-1200.25", "-1.200,25 €"),
    "per cent": CLEAN.replace("1.5", "150%").replace("-1200.25", "-120025 %"),
    "letter case": CLEAN.replace("\n,Oslo,a", "\n,oslo,a"),
    "no final line end": CLEAN.strip(),
    "title": "Report, final\n\n" + SEMICOLONS,
    "padded title": "Report,,\n,,\n" + CLEAN,
    "comments": "# Exported: May 1, 2024, 10:00\n# Source: lab\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "group headings": "Size,Details,\n" + CLEAN,
    "excel hint": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("a\n", "a\n\n   \n,,\n"),
    "spaces around cells": CLEAN.replace(",", " , ").replace("Oslo", '"Oslo"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("b\n", "b\ngröße,city,y\n"),
    "totals without a label": CLEAN + "Total,,\n",
    "pandas index": ",größe,city,y\n0,1.5,Oslo,a\n1,-1200.25,Köln,b\n2,,Oslo,a\n",
    "r row names": 'größe,city,y\n"1",1.5,Oslo,a\n"2",-1200.25,Köln,b\n"3",NA,Oslo,a\n',
    **{
        gap: CLEAN.replace("\n,", f"\n{gap},")
        for gap in ("?", "n/a", "NULL", "#DIV/0!", "-", "None")
    },
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, way):
    assert read(SAVED_AS[way]) == EXPECTED
    with patch.object(delimited, "FEWEST_IN_BULK", 1):
        assert read(SAVED_AS[way]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (" \n,,\n", "it is empty"),
        ("a,y\n", "no rows"),
        ("a,y\n1,u\n2\n3,v\n", "line 3: it has 1 cell instead of 2"),
        ("a,y\n1,u\n2,v\n3,v,w\n", "line 4: it has 3 cells"),
        ('a,y\n1,"u\n2,v\n', "line 2: a quotation mark is not closed"),
        ("5.1,3.5,setosa\n4.9,3.0,virginica\n", "--no-header"),
        ("red,small,no\nred,big,no\nblue,small,yes\n", "--no-header"),
        ('a,y\n"1,234",u\n7,v\n', "line 2: '1,234' in column 'a' can be read in two ways"),
        ("a,b,y\nu,1,0\nv,2,1\nv,2,1\nTotal,5,2\n", "line 5: it is a row of totals"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut off or damaged"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "it holds 'a.csv', 'b.csv'"),
        ("a,y\n$5,u\n€6,v\n", "mixes currencies"),
        ("y\nu\nv\n", "no column to learn from"),
    ],
)
def test_a_doubtful_file_gets_its_cause(read, content, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        read(content)


def test_options_overrule_what_is_found(read):
    assert read('a,y\n"1,234",u\n', decimal=",")["a"] == [1.234]
    assert read('a,y\n"1,234",u\n', decimal=".")["a"] == [1234]
    assert read("1,2\n3,4\n", header=False) == {"x0": [1, 3], "->": [2, 4]}
    assert read("5,2\n3,4\n", header=True) == {"5": [3], "->": [4]}
    assert read("a:y\n1,5:u\n", separator=":")["a"] == [1.5]
    assert read("a,y\nЩи,u\n".encode("cp1251"), encoding="cp1251")["a"] == ["Щи"]


@pytest.mark.parametrize(
    "option", [{"encoding": "hex"}, {"separator": ";;"}, {"decimal": "x"}, {"format": "x"}]
)
def test_a_bad_option_is_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        ReadOptions(**option)


def test_sound_utf_8_is_never_taken_for_windows_text(read, notes):
    cities = ["Köln", "Oslo"] * 10
    rows = "".join(f"−0.{n}55,{city},u\n" for n, city in enumerate(cities))
    assert read("a,city,y\n" + rows)["city"] == cities
    assert not any("Windows" in note for note in notes)
    read(SAVED_AS["windows"])
    assert any("Windows" in note for note in notes)


def test_counting_numbers_are_names(read):
    assert read("0,1,2,target\n5,6,7,u\n") == {"0": [5], "1": [6], "2": [7], "->": ["u"]}


def test_repeated_names_are_numbered(read, notes):
    assert list(read("a,a,a_2,a,y\n1,2,3,4,u\n")) == ["a", "a_3", "a_2", "a_4", "->"]
    assert "numbered: 'a'" in notes[0]


def test_limits_are_named(read):
    with pytest.raises(InputError, match="limit is 1,000,000"):
        read("," * 1_000_001 + "y\n1,2\n")
    with pytest.raises(InputError, match="line 2: it is over the limit of 64 MiB"):
        read(gzip.compress(b"a,y\n" + b"1" * (65 << 20), compresslevel=1))


CELLS = st.text(st.sampled_from("ab1é,;\t\"\n' "), max_size=5).map(str.strip)


@settings(max_examples=200)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3).filter(any), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(3, 40),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator, quoting, chunk):
    written = io.StringIO()
    csv.writer(written, delimiter=separator, quoting=quoting).writerows([["p", "q", "r"], *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(written.getvalue().encode())
    options = ReadOptions(header=True, separator=separator, encoding="utf-8")
    with patch.object(text, "_CHUNK_BYTES", chunk):
        batches = list(filter(None, read_batches(Source(path, options, print))))
    assert [batch.row(row) for batch in batches for row in range(len(batch))] == rows


ODD_NUMBERS = ["1", "-0", ".5", "5.", "+2", "1e999", "007", " 2 ", "1_0", "1,5", "9007199254740993"]
ODD_WORDS = [
    "",
    " ",
    "NA",
    "true",
    "null",
    "[1]",
    "é",
    ";",
    "-",
    "1.2.3",
    "a\0",
    "a",
    "$5",
    "1.200",
]
ODD_QUOTES = ['"', '""', '"1"', '"a;b"', '"1,5"', '"a""b"', ' "a"', '"a"b', 'a"', '"a']
AWKWARD = st.sampled_from(ODD_NUMBERS + ODD_WORDS + ODD_QUOTES)
DECIMALS = [None, ".", ",", EITHER_MARK]


def in_bulk_and_one_by_one(texts, width, decimal):
    header, lines = (
        Header(tuple("pqr"[:width]), decimal=decimal),
        Lines(np.arange(len(texts)), texts),
    )
    split = partial(delimited.split_record, separator=";", width=width)
    for grid in (
        CsvParser(header, ";").parse(
            lines.joined(), len(texts), delimited.split_cells(texts[0], ";")
        ),
        None,
    ):
        batch = delimited.batch_of(header, lines, split, grid)
        numbers, is_text = batch.numbers(np.arange(width)[::-1])
        cells = [batch.cells(column).each(cell_text, object).tolist() for column in range(width)]
        yield repr((numbers + 0.0).tolist()), is_text.tolist(), cells, batch.faults


@settings(max_examples=500)
@given(
    st.lists(
        st.lists(AWKWARD | st.floats().map(repr), min_size=3, max_size=3), min_size=1, max_size=2
    ),
    st.sampled_from(DECIMALS),
)
def test_reading_in_bulk_agrees_with_reading_cell_by_cell(rows, decimal):
    in_bulk, one_by_one = in_bulk_and_one_by_one([";".join(row) for row in rows], 3, decimal)
    assert in_bulk == one_by_one


@pytest.mark.parametrize("decimal", DECIMALS)
def test_arrow_reads_every_spelling_of_a_number_as_the_careful_reader_does(decimal):
    spellings = ["".join(part) for n in range(1, 5) for part in product("05.,-e", repeat=n)]
    spellings += ["nan", "-Infinity", "+inf", "1e999", "0x10", "nan(1)x", "\u0665", "\uff15"]
    assert CsvParser(Header(("p",)), ";").parse("1\n-\n", 2, ["1"]) is not None
    for texts in [spellings, *([cell] for cell in spellings)]:
        rows = [f"{cell};{cell}" for cell in ["1", *texts]]
        in_bulk, one_by_one = in_bulk_and_one_by_one(rows, 2, decimal)
        assert in_bulk == one_by_one, texts


def test_a_number_may_end_in_its_decimal_comma():
    assert [parse_number("-5,", mark) for mark in (",", EITHER_MARK, ".")] == [-5, -5, None]


def test_a_late_number_with_the_other_decimal_mark_is_named(write):
    path = write("a;y\n" + "0,5;u\n1,5;v\n" * 200 + "1.5;u\n")
    with pytest.raises(InputError, match=r"line 402.*'1\.5'.*decimal mark is ','"):
        read_table(path)


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_come_back(cents, marks):
    spelled = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(spelled) == parse_number(spelled, marks[1]) == cents / 100
