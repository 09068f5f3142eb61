"""Reading a later file as an earlier one was read, and the report that makes it possible."""

import json
from datetime import datetime

import pandas as pd
import pytest

from pyml_array import InputError
from pyml_data import table_report

DAY_FIRST = ["31/01/2024"]


def saved(tables, cells, **options):
    tables.column(cells, **options)
    return json.loads(json.dumps(tables.formats))


@pytest.mark.parametrize(
    ("earlier", "cell", "expected"),
    [
        (DAY_FIRST, "01/02/2024", datetime(2024, 2, 1)),
        (["1/31/2024"], "01/02/2024", datetime(2024, 1, 2)),
        (DAY_FIRST, "2024-02-01", datetime(2024, 2, 1)),
        (DAY_FIRST, "NA", None),
        (["1,234.5"], "1,234", 1234),
        (["1,5"], "1,234", 1.234),
        (["1.234,5"], "1.234", 1234),
        (["1,5"], "2.5", 2.5),
        (["1.5"], "2,5", 2.5),
        (["a", "b"], "007", "007"),
        (["a", "b"], "1.50", "1.50"),
        (["a", "b"], "NA", "NA"),
        (["7"], "007", 7),
        (["7"], "", None),
        (["5%"], "50%", 0.5),
        (["5 kg"], "7", 7),
        (["$5"], "$1,200.5", 1200.5),
    ],
)
def test_one_row_reads_as_in_training(tables, earlier, cell, expected):
    assert tables.column([cell], formats=saved(tables, earlier)) == [expected]
    assert not tables.warned


@pytest.mark.parametrize(
    ("earlier", "cells"),
    [
        (["1"], ["many"]),
        (["1"], ["5%"]),
        (["5%"], ["5"]),
        (["5 kg"], ["5 lb"]),
        (DAY_FIRST, ["45292"]),
        (DAY_FIRST, ["soon"]),
        (DAY_FIRST, ["01/02/2024", "01/31/2024"]),
        (["2024-01-31"], ["01/02/2024"]),
        (["01/01/2024"], ["01/02/2024"]),
    ],
)
def test_value_that_does_not_fit_is_an_error(tables, earlier, cells):
    message = tables.column_error(cells, formats=saved(tables, earlier))
    assert f"Column 'x', line {len(cells) + 1}: {cells[-1]!r}" in message


@pytest.mark.parametrize(
    ("earlier", "cell"),
    [(["1.5"], "1,234"), (DAY_FIRST, "02/13/2024"), (["2024-01-31T00:00:00Z"], "2024-01-31")],
)
def test_spelling_that_training_never_showed_is_warned_of(tables, earlier, cell):
    tables.column([cell], formats=saved(tables, earlier))
    assert "Column 'x'" in tables.warned


def test_options_of_the_first_read_are_remembered(tables):
    formats = saved(tables, ["1,234", "none yet"], decimal=",", missing=["none yet"])
    assert tables.column(["2,500", "none yet"], formats=formats) == [2.5, None]
    formats = saved(tables, ["01/02/2024"], date_format="%d/%m/%Y")
    assert tables.column(["03/04/2024"], formats=formats) == [datetime(2024, 4, 3)]


def test_option_overrules_the_saved_format(tables):
    formats = saved(tables, DAY_FIRST)
    found = tables.column(["01/02/2024"], formats=formats, date_format="%m/%d/%Y")
    assert found == [datetime(2024, 1, 2)]


def test_workbook_values_ignore_the_saved_spelling(tables):
    tables.read("n;share;day\n1.234,5;5%;31/01/2024\n")
    book = {"Sheet": [["N", "share", "day"], [1.234, 0.5, datetime(2024, 2, 1)]]}
    found = tables.lists(book, formats=tables.formats)
    assert found == {"N": [1.234], "share": [0.5], "day": [datetime(2024, 2, 1)]}


def test_known_names_find_the_header(tables):
    formats = {"10": {"type": "number"}, "5": {"type": "text"}}
    assert tables.lists("a,b\n10,5\n1,2\n", formats=formats) == {"10": [1], "5": ["2"]}


@pytest.mark.parametrize("row", ["kg,", "Source: a b c d,", "Total,0"])
def test_only_row_is_data_however_odd(tables, row):
    formats = {"a": {"type": "text"}, "b": {"type": "number"}}
    assert tables.lists(f"a,b\n{row}\n", formats=formats)["a"] == [row.split(",")[0]]


@pytest.mark.parametrize(
    "formats",
    [
        "number",
        {"x": "number"},
        {"x": {}},
        {"x": {"type": ["number"]}},
        {"x": {"type": "number", "decimal": ";"}},
        {"x": {"type": "number", "unit": 5}},
        {"x": {"type": "number", "format": "%Y"}},
        {"x": {"type": "date", "format": "%"}},
        {"x": {"type": "text", "missing": "NA"}},
    ],
)
def test_formats_are_validated(tables, formats):
    assert "formats" in tables.column_error(["1"], formats=formats)


def test_frame_is_ordinary_and_carries_its_report(tables):
    frame = tables.read("n,f,t,d\n1,1.5,a,2024-01-31\n2,2.5,b,2024-02-01\n")
    report = table_report(frame)
    assert report.rows == 2
    assert [f["type"] for f in report.formats.values()] == ["number", "number", "text", "date"]
    assert table_report(pd.concat([frame, frame.copy()])) == report
    pd.testing.assert_frame_equal(tables.read(frame), frame)
    frame.loc[0] = frame.loc[1]
    assert frame.iloc[0].tolist() == [2, 2.5, "b", datetime(2024, 2, 1)]
    with pytest.raises(InputError, match="no report"):
        table_report(pd.DataFrame())
