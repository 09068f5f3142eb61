from datetime import datetime, timedelta

import pytest

from pyml_array import InputError

DAYS = [datetime(2024, 1, 31), datetime(2024, 2, 5)]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-05"],
        ["31/01/2024", "05/02/2024"],
        ["1/31/2024", "2/5/2024"],
        ["31.01.2024", "5.2.2024"],
        ["31-01-2024", "05-02-2024"],
        ["31 Jan 2024", "5 FEB 2024"],
        ["January 31, 2024", "February 5, 2024"],
        ["Wednesday, January 31, 2024", "Monday, February 5, 2024"],
        ["2024/01/31", "2024/2/5"],
        ["2024年1月31日", "2024年2月5日"],
    ],
)
def test_date_formats(tables, cells):
    assert tables.column([*cells, "", "NA"]) == [*DAYS, None, None]
    assert not tables.warned


@pytest.mark.parametrize("cells", [["31/01/24", "05/02/24"], ["31-Jan-24", "5-Feb-24"]])
def test_short_year_is_read_with_a_warning(tables, cells):
    assert tables.column(cells) == DAYS
    assert "was read as 2024-01-31" in tables.warned


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31T13:05:09.25", datetime(2024, 1, 31, 13, 5, 9, 250000)),
        ("2024-01-31 13:05:09.123456789", datetime(2024, 1, 31, 13, 5, 9, 123457)),
        ("2024-01-31 8:05", datetime(2024, 1, 31, 8, 5)),
        ("1/31/2024 1:05 PM", datetime(2024, 1, 31, 13, 5)),
        ("1/31/2024 12:05:00 am", datetime(2024, 1, 31, 0, 5)),
        ("Jan 31, 2024, 13:05", datetime(2024, 1, 31, 13, 5)),
        ("2024-02", datetime(2024, 2, 1)),
        ("Feb 2024", datetime(2024, 2, 1)),
    ],
)
def test_times_and_months(tables, cell, expected):
    assert tables.column([cell]) == [expected]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T12:00:00Z",
        "2024-01-31 13:00:00+01:00",
        "2024-01-31T11:30-0030",
        "31/01/2024 12:00 UTC",
    ],
)
def test_zones_are_converted_to_utc(tables, cell):
    assert tables.column([cell]) == [datetime(2024, 1, 31, 12)]
    assert "UTC" in tables.notes


def test_times_with_and_without_a_zone_do_not_mix(tables):
    cells = ["2024-01-31T12:00:00Z", "2024-01-31T12:00:00"]
    assert "line 3: '2024-01-31T12:00:00' has no time zone" in tables.column_error(cells)


def test_day_or_month_first_must_be_said(tables):
    cells = ["01/01/2024", "01/02/2024 10:30"]
    message = tables.column_error(cells)
    assert all(
        part in message for part in ("'x'", "line 3", "--date-format", "%d/%m/%Y", "%m/%d/%Y")
    )
    assert tables.column(cells, date_format="%d/%m/%Y")[1] == datetime(2024, 2, 1, 10, 30)
    assert tables.column(cells, date_format="%m/%d/%Y")[1] == datetime(2024, 1, 2, 10, 30)


def test_short_year_may_come_first(tables):
    assert "'%y-%m-%d'" in tables.column_error(["24-01-31"])


def test_one_late_cell_settles_the_order(tables):
    assert tables.column(["01/02/2024"] * 500 + ["13/02/2024"])[0] == datetime(2024, 2, 1)


@pytest.mark.parametrize(
    "odd", ["01/31/2024", "30/02/2024", "2024-01-31", "soon", "31/01/2024 25:00"]
)
def test_one_format_in_a_column(tables, odd):
    assert f"line 11: {odd!r} is not a date" in tables.column_error(["31/01/2024"] * 9 + [odd])


@pytest.mark.parametrize(
    ("cell", "format"),
    [("20240131", "%Y%m%d"), ("31|01|2024", "%d|%m|%Y"), ("00h 31.01.2024", "%Hh %d.%m.%Y")],
)
def test_given_format_leaves_other_columns_alone(tables, cell, format):
    found = tables.lists(f"a,b,c\n{cell},2024-02-05,202411\n", date_format=format)
    assert found == {"a": DAYS[:1], "b": DAYS[1:], "c": [202411]}


def test_given_format_is_not_overruled_silently(tables):
    cells = ["01/02/2024", "01/31/2024"]
    assert "line 3: '01/31/2024'" in tables.column_error(cells, date_format="%d/%m/%Y")
    tables.column(["1"], date_format="%d/%m/%Y")
    assert "No column holds dates" in tables.warned


def test_serial_numbers_stay_numbers(tables):
    assert tables.lists("Date,price\n45292,45000\n45293,41000\n")["Date"] == [45292, 45293]
    assert "'Date' was read as numbers" in tables.warned
    assert "'price'" not in tables.notes


@pytest.mark.parametrize(
    "cells",
    [["12/May/2008 03:00-03:59"], ["2009-10", "2010-11", "2011-12", "2012-13"], ["10:30", "11:45"]],
)
def test_near_dates_stay_text(tables, cells):
    assert tables.column(cells) == cells


@pytest.mark.parametrize("seconds", ["", ":00"])
def test_a_time_cut_off_after_its_hour_is_refused(tables, seconds):
    cells = [f"2024-01-31 13:{minute:02}{seconds}" for minute in range(20)]
    assert tables.column(cells) == [datetime(2024, 1, 31, 13, minute) for minute in range(20)]
    assert "line 22: '2024-01-31 14' is not a date" in tables.column_error(
        [*cells, "2024-01-31 14"]
    )


@pytest.mark.parametrize("format", ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y"])
@pytest.mark.parametrize("step", [1, 3, 6])
def test_years_of_monthly_or_quarterly_dates_settle_the_order(tables, format, step):
    firsts = [datetime(2020 + month // 12, month % 12 + 1, 1) for month in range(4, 30, step)]
    assert tables.column([each.strftime(format) for each in firsts * 2]) == firsts * 2


@pytest.mark.parametrize(
    "cells",
    [
        [f"1/{day}/2021" for day in range(1, 13)],
        ["1/3/2021", "1/5/2022"],
        ["1/3/2021", "1/3/2022", "1/3/2023"],
        ["1/3/2021", "1/9/2021", "1/2/2022", "1/5/2022"],
    ],
)
def test_other_dates_with_a_first_in_one_place_stay_ambiguous(tables, cells):
    assert "fits two date formats" in tables.column_error(cells)


def test_the_note_on_monthly_dates_shows_one_that_could_be_misread(tables):
    tables.column([f"01/{month:02}/{year}" for year in (2020, 2021) for month in range(1, 13)])
    assert "'01/02/2020' was read as 2020-02-01" in tables.notes


def test_days_of_january_are_no_months_against_other_evidence(tables):
    days = [(day, year) for year in (2022, 2023) for day in range(1, 13)]
    hours = [f"1/{day}/{year} {hour}:00" for day, year in days for hour in (8, 16)]
    for cells in hours, ["1/2/2021", "1/8/2021", "1/2/2022"]:
        assert "fits two date formats" in tables.column_error(cells)
    rows = "".join(f"1/{day}/{year},1/{day + 5}/{year}\n" for day, year in days)
    with pytest.raises(InputError, match=r"'ordered', line 3.*fits two date formats"):
        tables.read("ordered,shipped\n" + rows)


@pytest.mark.parametrize("mark", "/.")
def test_a_short_year_in_front_is_not_taken_for_the_day(tables, mark):
    year_first, day_first = (mark.join(parts) for parts in (["%y", "%m", "%d"], ["%d", "%m", "%y"]))
    days = [datetime(2020, 1, 1) + timedelta(day) for day in range(0, 700, 3)]
    months = [datetime(year, month, 1) for year in (2020, 2021) for month in range(1, 13)]
    ides = [each.replace(day=15) for each in months]
    assert year_first in tables.column_error([each.strftime(year_first) for each in days])
    for dates, format in (months, year_first), *((each, day_first) for each in (days, ides)):
        assert tables.column([each.strftime(format) for each in dates]) == dates


@pytest.mark.parametrize("mark", "/.-")
@pytest.mark.parametrize("impossible", ["31/04/23", "29/02/23", "00/01/23"])
def test_one_impossible_day_does_not_put_the_year_in_front(tables, mark, impossible):
    cells = [(datetime(2023, 1, 1) + timedelta(day)).strftime("%d/%m/%y") for day in range(200)]
    cells[100] = impossible
    message = tables.column_error([cell.replace("/", mark) for cell in cells])
    assert f"line 102: {impossible.replace('/', mark)!r} is not a date" in message


@pytest.mark.parametrize("day", [15, 28])
def test_decades_of_quarters_show_where_a_short_year_stands(tables, day):
    dates = [datetime(year, month, day) for year in range(2005, 2024) for month in (3, 6, 9, 12)]
    assert tables.column([each.strftime("%d/%m/%y") for each in dates]) == dates
    assert "%y/%m/%d" in tables.column_error([each.strftime("%y/%m/%d") for each in dates])


def test_a_missing_month_does_not_hide_where_a_short_year_stands(tables):
    dates = [
        datetime(2001 + n // 12, n % 12 + 1, 1) - timedelta(1) for n in range(1, 280) if n != 99
    ]
    assert tables.column([each.strftime("%d/%m/%y") for each in dates]) == dates
    assert "%y/%m/%d" in tables.column_error([each.strftime("%y/%m/%d") for each in dates])


@pytest.mark.parametrize("day", ["01/01", "06/30", "12/31"])
@pytest.mark.parametrize("years", [3, 20])
def test_yearly_dates_are_not_taken_for_days_of_one_month(tables, day, years):
    cells = [f"{24 - back:02}/{day}" for back in range(years)]
    assert "fits two date formats" in tables.column_error(cells)


def test_the_example_of_a_format_shows_its_order(tables):
    tables.column(["01/01/23", "02/01/23", "13/01/23"])
    assert "'02/01/23' was read as 2023-01-02" in tables.warned


@pytest.mark.parametrize(
    "cells", [["45.01.10", "47.11.10", "62.01.11"], ["2008-09", "2009-10", "2010-11", "2011-12"]]
)
def test_codes_and_seasons_that_could_be_dates_stay_text(tables, cells):
    assert tables.column(cells) == cells
