import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from pyml_data._reading import source

ROWS = [["name", "area"], ["flat", 1.234], ["house", 140], ["barn", 80.5]]
EXPECTED = {"name": ["flat", "house", "barn"], "area": [1.234, 140, 80.5]}


def edited(tables, edit):
    book = openpyxl.load_workbook(io.BytesIO(tables.write({"Data": ROWS}).read_bytes()))
    edit(book.active)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_cells_keep_their_types(tables):
    rows = [
        ["n", "day", "moment", "flag", "zip", "mixed"],
        [1, date(2024, 1, 2), datetime(2024, 1, 2, 8, 30), True, "01234", 7],
        [2, date(2024, 2, 1), datetime(2024, 1, 3), False, 90210, "1,5"],
    ]
    assert tables.lists({"Data": rows}) == {
        "n": [1, 2],
        "day": [datetime(2024, 1, 2), datetime(2024, 2, 1)],
        "moment": [datetime(2024, 1, 2, 8, 30), datetime(2024, 1, 3)],
        "flag": ["True", "False"],
        "zip": ["01234", "90210"],
        "mixed": [7, 1.5],
    }


def test_stored_numbers_have_no_style(tables):
    assert tables.lists({"Data": ROWS[:3]}, decimal=",")["area"] == [1.234, 140]
    assert tables.lists({"Data": ROWS[:3]})["area"] == [1.234, 140]
    assert not tables.notes


@pytest.mark.parametrize(
    "notes", [[["Read me"]], [["Notes"], ["Areas are in m²"], ["Ask Ann"]], []]
)
def test_notes_sheet_is_passed_over_and_named(tables, notes):
    assert tables.lists({"Notes": notes, "Data": ROWS}) == EXPECTED
    assert all(part in tables.notes for part in ("sheet 'Data'", "'Notes'", "--sheet"))


def test_sheet_is_chosen_by_name_position_or_expected_names(tables):
    book = {"First": ROWS, "Second": [["x"], [1]]}
    for options in ({"sheet": " second"}, {"sheet": 2}, {"sheet": "2"}, {"columns": ["x"]}):
        assert tables.lists(book, **options) == {"x": [1]}
    assert "Did you mean 'Second'?" in tables.error(book, sheet="Secnd")


def test_error_cells_count_as_missing(tables):
    assert tables.lists({"Data": [*ROWS, ["hut", "#DIV/0!"]]})["area"][-1] is None
    assert "1 in 'area'" in tables.notes


def test_title_offset_and_total(tables):
    rows = [[], [None, "Homes"], [], *([None, *row] for row in [*ROWS, ["Total", 221.734]])]
    assert tables.lists({"Data": rows}) == EXPECTED
    assert "row 8" in tables.notes
    assert tables.lists({"Data": rows}, skip_rows=3) == EXPECTED


def test_error_names_the_row_of_the_sheet(tables):
    assert "row 7: 'big'" in tables.error({"Data": [[], *ROWS, ["hut", 5], ["mill", "big"]]})


def test_cell_merged_downwards_fills_its_rows(tables):
    merged = edited(tables, lambda sheet: sheet.merge_cells("A2:A3"))
    assert tables.lists(merged)["name"] == ["flat", "flat", "barn"]


@pytest.mark.parametrize("rows", [[], ROWS[:1]])
def test_sheet_without_rows(tables, rows):
    assert "no rows" in tables.error({"Data": rows})
    assert "no rows" in tables.error({"Data": rows}, sheet="Data")


def test_workbook_too_large_for_memory_is_refused(tables, monkeypatch):
    stray = edited(tables, lambda sheet: sheet.cell(1_000_000, 16_000, "x"))
    assert "past the limit" in tables.error(stray)
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    assert "the most that is read at once" in tables.error({"Data": ROWS})


def test_other_archives_are_refused(tables):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("table.csv", "a\n1\n")
    assert "unpack it" in tables.error(archive.getvalue())
    assert "cut off" in tables.error(tables.write({"Data": ROWS}).read_bytes()[:2000])
    assert ".xls" in tables.error(b"\xd0\xcf\x11\xe0" + bytes(600))
