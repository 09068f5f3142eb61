"""Which column orders the rows, when there are several or it is set aside."""

import itertools

import numpy as np
import pandas as pd
import pytest

from pyml_array import InputError
from pyml_data import TableWarning, read_table
from pyml_easy import build

DAYS = pd.date_range("2023-01-01", periods=120, freq="3D")
NOISE = np.random.default_rng(0).normal(size=120)
FIT = "fit t.csv --target y --model linear"
AS_NUMBERS = {
    "months": lambda days: days.strftime("%Y%m").astype(int),
    "digits": lambda days: days.strftime("%Y%m%d").astype(int),
    "serials": lambda days: (days - pd.Timestamp("1899-12-30")).days,
    "seconds": lambda days: (days - pd.Timestamp(0)).days * 86_400,
    "milliseconds": lambda days: (days - pd.Timestamp(0)).days * 86_400_000,
}


def table(**columns):
    return pd.DataFrame({**columns, "x": NOISE, "y": NOISE.cumsum()})


def notes(frame, **options):
    return " ".join(build(frame, "y", "linear", test=0.2, **options).notes)


@pytest.mark.parametrize(("early", "late"), list(itertools.permutations(AS_NUMBERS, 2)))
def test_the_latest_numbers_win_whatever_they_count(early, late):
    signup = AS_NUMBERS[early](DAYS[::-1] - pd.Timedelta(days=100))
    frame = table(signup_date=signup, order_date=AS_NUMBERS[late](DAYS))
    assert "the latest by 'order_date'" in notes(frame)


@pytest.mark.parametrize("days", [AS_NUMBERS["serials"](DAYS), np.arange(120)])
def test_months_give_way_to_their_own_days(pyml, days):
    name = "date" if days[0] else "day"
    table(month=AS_NUMBERS["months"](DAYS), **{name: days}).to_csv("t.csv", index=False)
    result = pyml("forecast t.csv --target y --steps 1 --json").json
    assert result["time"] == [2 * days[-1] - days[-2]]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", "%Y%m%d"])
@pytest.mark.parametrize("options", ["--drop", "--categorical", "--time day --categorical"])
def test_dates_that_are_set_aside_order_the_rows(pyml, spelling, options):
    errors = []
    for dates in DAYS, DAYS.strftime(spelling):
        table(day=dates).sample(frac=1, random_state=0).to_csv("t.csv", index=False)
        errors.append(pyml(f"{FIT} {options} day --json").json["baseline"]["mae"])
    y = NOISE.cumsum()
    assert errors == pytest.approx([np.abs(y[96:] - np.median(y[:96])).mean()] * 2)


@pytest.mark.parametrize(("spelling", "bad"), [("%Y-%m-%d", "soon"), ("%d/%m/%Y", "31/02/2023")])
def test_a_bad_cell_among_dropped_dates_is_no_reason_to_shuffle(pyml, spelling, bad):
    frame = table(day=DAYS.strftime(spelling))
    frame.loc[50, "day"], frame.loc[3, "y"] = bad, np.nan
    frame.to_csv("t.csv", index=False)
    cause = f"row 51: {bad!r} is not a date"
    with pytest.raises(InputError, match=f"{cause}.*time=False"):
        notes(frame, drop="day")
    assert cause in pyml(f"{FIT} --drop day").err
    assert "the latest by 'day'" in pyml(f"{FIT} --drop day --missing {bad}").out
    assert "at random" in pyml(f"{FIT} --drop day --no-time").out
    assert cause in notes(frame, categorical="day")
    told = notes(frame.assign(visit=DAYS), drop="day")
    assert cause in told
    assert "the latest by 'visit'" in told


@pytest.mark.parametrize("cells", [["01/02/2020"], ["01/02/2020", "03/04/2020", None, None, None]])
def test_dropped_dates_that_could_order_nothing_need_no_format(cells):
    assert "at random" in notes(table(day=cells * (120 // len(cells))), drop="day")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y"])
def test_a_frame_weighs_dates_against_words_by_rows_as_a_file_does(tmp_path, spelling):
    frame = table(closed=np.where(np.arange(120) % 5 < 3, "open", DAYS.strftime(spelling)))
    frame.to_csv(tmp_path / "t.csv", index=False)
    for each in frame, read_table(tmp_path / "t.csv"):
        assert build(each, "y", "linear").inputs["closed"] == "category"
    frame["closed"] = np.where(np.arange(120) % 5 < 2, "open", DAYS.strftime(spelling))
    with pytest.warns(TableWarning, match="60% of its cells are dates"):
        assert build(frame, "y", "linear").inputs["closed"] == "category"


def test_digits_named_day_do_not_pass_for_no_dates():
    with pytest.raises(InputError, match=r"'day' can't be read.*dates such as 311\d\d\d"):
        notes(table(day=DAYS.strftime("%d%m%y").astype(int)))
