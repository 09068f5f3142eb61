"""The compiled reader of large files, against Python's `float` and against Arrow's parser."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyml_data as D
from pyml_array import InputError
from pyml_data._reading import blocks, delimited, uneven
from pyml_data._reading.scanning.scan import scanned

USUAL = {
    "whole": ["0", "7", "-12", "345", "20001", "-1234567", "12345678", "123456789012345"],
    "decimal": ["0.5", "-12.25", "3", "1234567.12345678", "-0.0", "5.", ".5", "1.5e-3", "0.125"],
    "either style": ["1.234", "-12.500", "7"],
    "text": ["a", "New York", '"x, y"', '"5"" disk"', "Zürich", "a rather long remark", '""'],
    "date": ["2024-01-31", "1999-12-01"],
}
ODD = [
    *["", "NA", "nan", "?", "-", ".", "\u2014", '"NA"', '"3"', "-0", "1e5", "1E+05", "1e", "1e999"],
    *["007", "+3", " 4", "4 ", "1.2.3", "--1", "1_0", "0x1F", "inf", "Total", "c0", "12%", "$3"],
    *["9007199254740993", "9" * 25, "0." + "3" * 30, "1e-320", '"1,5"', "-999", "0.123", "\x00"],
    *['a"b', '"a"b', ' "a"', '"two\nlines"', "\r", '"', "\n", ",", "Source: a survey of 2024"],
]
OPTIONS = [
    *[{}] * 6,
    {"header": False, "skip_rows": 1},
    {"every_row": True},
    {"missing": ["-999", "7"]},
    {"decimal": ","},
    {"date_format": "%Y%m%d"},
    {"text": ["c1"]},
    {"columns": ["c1"]},
    {"formats": {"c1": {"type": "number"}, "c0": {"type": "number", "unit": "%"}}},
]


def a_file(rng):
    def pick(values):
        return values[rng.integers(len(values))]

    kinds = [pick(list(USUAL.values())) for _ in range(rng.integers(2, 5))]
    names = [pick(["", "0", *[f"c{at}"] * 8]) if at != 1 else "c1" for at in range(len(kinds))]
    rows = [[pick(kind) for kind in kinds] for _ in range(pick([1, 3, 30, 70]))]
    for _ in range(pick([0, 1, 1, 2, 5])):
        pick(rows)[rng.integers(len(kinds))] = pick(ODD[:9] if rng.random() < 0.4 else ODD)
    filler = [names, [""] * len(kinds), ["NA"] * len(kinds), ["Total", *rows[0][1:]]]
    if rng.random() < 0.2:
        rows.insert(pick([len(rows), len(rows) // 2]), pick(filler))
    sep, end = pick(",,;\t"), pick(["\n", "\r\n"])
    return end.join(map(sep.join, [names, *rows])) + end * pick([0, 1, 1, 3])


@pytest.mark.parametrize("in_chunks", [False, True])
def test_the_size_of_a_file_changes_nothing(outcome, scanning, monkeypatch, in_chunks):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    rng, tables = np.random.default_rng(int(in_chunks)), 0
    read = (lambda path, **options: list(D.read_chunks(path, 20, **options))) if in_chunks else None
    for _ in range(100 if in_chunks else 300):
        text, options = a_file(rng), OPTIONS[rng.integers(len(OPTIONS))]
        expected = outcome(text, read, **options)
        with scanning():
            found = outcome(text, read, **options)
        assert found.described() == expected.described(), (text, options)
        tables += not found.error
    assert tables > 40


def test_where_a_footer_may_start_changes_nothing(outcome, monkeypatch):
    rng, tables = np.random.default_rng(2), 0
    ends = [
        "\nSource: a survey\n",
        "\n\nall prices are in euros\n",
        "\n3",
        '\n"a\n',
        "\n# x\n1,2\n",
    ]
    for _ in range(150):
        text = a_file(rng) + ends[rng.integers(len(ends))]
        monkeypatch.setattr(delimited, "_FOOTER_BYTES", len(text.encode()))
        expected = outcome(text)
        monkeypatch.setattr(delimited, "_FOOTER_BYTES", int(rng.integers(80)))
        assert outcome(text).described() == expected.described(), text
        tables += not expected.error
    assert tables > 20


def test_floats_are_rounded_rightly():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-250, 250, 20_000)
    plain = rng.normal(size=20_000) * 10.0 ** rng.integers(-3, 8, 20_000)
    columns = [
        [*map(repr, values.tolist())],
        [f"{value:.18e}" for value in values],
        [*map(repr, plain.tolist())],
        [f"{value:.{at % 10}f}" for at, value in enumerate(plain)],
    ]
    text = "\n".join(map(",".join, zip(*columns, strict=True))).encode()
    found, parsed = scanned(text, 0, ",", len(columns))
    assert sorted(parsed.marks) == [0, 1, 2, 3]
    for ours, cells in zip(found, columns, strict=True):
        assert_array_equal(np.array(ours).view(np.int64), np.array(cells, float).view(np.int64))


def test_a_tie_between_two_floats_goes_to_the_even_one(tables, scanning):
    cells = ["9007199254740993.0", "9007199254740995.0", "4503599627370497.5"]
    with scanning():
        for cell in [*cells, "9.007199254740993e15", "9.007199254740995e15", "1e23"]:
            assert tables.column([cell, "0.5"]) == [float(cell), 0.5]


def test_a_chunk_s_columns_are_its_own(tables, scanning):
    with scanning():
        first, second = D.read_chunks(tables.write("a,b\n" + "1,2.5\n" * 4), 2)
    first.loc[:, "a"] = 9
    first.loc[:, "b"] = 9.0
    assert second.to_numpy().tolist() == [[1, 2.5]] * 2


@pytest.mark.parametrize("cell", ["\x00", "x" * 140_000], ids=["NUL", "long"])
def test_an_odd_cell_does_not_stop_the_search_for_the_separator(tables, cell):
    text = f"a;b\n1,5;{cell}\n2;u,v\n3;w;\n"
    assert "line 4 has 3 fields" in tables.error(text, encoding="utf-8")


@pytest.mark.parametrize("sep", [",", "\t", " ", "  "])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_ragged_rows_are_the_same_however_they_are_split(tables, monkeypatch, sep, end, quote):
    monkeypatch.setattr(uneven, "_BLOCK_BYTES", 100)
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=size).tolist() for size in rng.integers(3, 9, 20)]
    lines = [
        sep.join([f"{quote}é{at % 3}{quote}", *map(" {!r}".format, row), *["NA", "", ""][at % 4 :]])
        for at, row in enumerate(rows)
    ]
    lines = [*lines[:5], "", sep, "# a comment", *lines[5:], f"Total{sep}1{sep}2"]
    table = D.read_ragged(tables.write(end.join(lines)))
    assert [each.tolist() for each in table.sequences(without=[0, 0])] == rows
    assert [each.tolist() for each in table.sequences(only=[2, 1])] == [r[1::-1] for r in rows]
    assert table.places == [f"line {at}" for at in [*range(1, 6), *range(9, 24)]]
    lines[9] = sep.join(["é0", "1", "NA", "2"])
    with pytest.raises(InputError, match="inside the sequence on line 10, field 3"):
        D.read_ragged(tables.write(end.join(lines))).sequences(without=[0])


def test_a_byte_order_mark_in_the_first_cell_is_read_alike_on_each_path(outcome, scanning):
    expected = outcome(text := ",x\n\ufeff1,a\n2,b\n")
    with scanning():
        assert outcome(text).described() == expected.described()


def test_ragged_rows_as_numpy_saves_them_by_default(tables):
    X = np.random.default_rng(0).normal(size=(4, 3))
    np.savetxt(path := tables.write(""), X, header="a b c", footer="end of run")
    table = D.read_ragged(path)
    assert table.names == ["a", "b", "c"]
    assert_array_equal(table.sequences(), X)
