from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd

from pyml_data._reading import source


def test_stored_types_become_numbers_text_and_dates(tables):
    frame = pd.DataFrame(
        {
            "small": np.array([1, 2], np.uint8),
            "gaps": pd.array([1, None], "Int64"),
            "single": np.array([0.5, np.nan], np.float32),
            "exact": [Decimal("1.250"), Decimal("2.500")],
            "huge": np.array([2**64 - 1, 1], np.uint64),
            "flag": [True, False],
            "kind": pd.Categorical(["flat ", None]),
            "day": [date(2024, 1, 31), None],
            "zoned": pd.to_datetime(["2024-01-31 13:00", None]).tz_localize("Europe/Berlin"),
            "spelled": ["31/01/2024", ""],
        }
    )
    expected = {
        "small": [1, 2],
        "gaps": [1, None],
        "single": [0.5, None],
        "exact": [1.25, 2.5],
        "huge": [str(2**64 - 1), "1"],
        "flag": ["True", "False"],
        "kind": ["flat", None],
        "day": [datetime(2024, 1, 31), None],
        "zoned": [datetime(2024, 1, 31, 12), None],
        "spelled": [datetime(2024, 1, 31), None],
    }
    assert tables.lists(frame) == expected
    assert not tables.warned
    assert tables.lists(frame, formats=tables.formats, decimal=",") == expected


def test_options_apply(tables):
    frame = pd.DataFrame({"code": [7.0, 8.0], "n": [-999, 3], "day": [20240131, 20240201]})
    assert tables.lists(frame, text=["code"], missing=["-999"], date_format="%Y%m%d") == {
        "code": ["7", "8"],
        "n": [None, 3],
        "day": [datetime(2024, 1, 31), datetime(2024, 2, 1)],
    }


def test_shuffled_index_is_left_out(tables):
    assert tables.lists(pd.DataFrame({"x": [5, 7, 9]}, index=[2, 0, 1])) == {"x": [5, 7, 9]}


def test_infinity_is_an_error_with_its_row(tables):
    frame = pd.DataFrame({"x": [1, np.inf]})
    assert "row 2: 'inf'" in tables.error(frame)
    assert tables.lists(frame, missing=["inf"]) == {"x": [1, None]}


def test_nested_column_is_an_error_only_if_it_is_read(tables):
    frame = pd.DataFrame({"x": [1, 2], "tags": [["a"], []]})
    assert "'tags' holds list" in tables.error(frame)
    assert tables.lists(frame, columns=["x"]) == {"x": [1, 2]}


def test_empty_damaged_and_oversized_files(tables, monkeypatch):
    frame = pd.DataFrame({"x": np.zeros(10_000)})
    assert "no rows" in tables.error(frame[:0])
    assert "cut off" in tables.error(tables.write(frame).read_bytes()[:-20])
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    assert "the most that is read at once" in tables.error(frame)
