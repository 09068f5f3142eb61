import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyml_easy._forecasting import candidates
from pyml_easy._forecasting.choosing import choose
from pyml_easy._forecasting.random_walk import is_random_walk

MONTHS = pd.date_range("2015-01-01", periods=75, freq="MS")
WEEKS = pd.date_range("2020-01-06", periods=75, freq="7D")
HOURS = pd.date_range("2024-03-14", periods=75, freq="h")
TRUTH = 100 + np.arange(75) + 20 * np.sin(np.arange(75) * np.pi / 6)
SALES = (TRUTH + np.random.default_rng(0).normal(size=75))[:72].round(2)
ASK = "forecast data.csv --target sales --steps 3"


def write(**columns):
    pd.DataFrame(columns).to_csv("data.csv", index=False)


def test_dates_forecasts_and_intervals(pyml):
    write(month=MONTHS[:72], note="ok", sales=SALES)
    done = pyml(ASK)
    table = pd.read_csv(io.StringIO(done.out))
    assert list(table) == ["month", "prediction", "lower", "upper"]
    assert table.month.tolist() == ["2021-01-01", "2021-02-01", "2021-03-01"]
    assert_allclose(table.prediction, TRUTH[72:], atol=1.5)
    assert ((table.lower < TRUTH[72:]) & (TRUTH[72:] < table.upper)).all()
    assert "below the seasonal naive" in done.err
    assert pyml(ASK, "-o", "out.csv").status == 0
    assert Path("out.csv").read_text() == done.out
    result = pyml(ASK, "--json", "--level", 0.5).json
    assert result["period"] == 12
    assert result["metrics"]["mae"] < result["baseline"]["mae"] / 5
    assert (result["upper"] < table.upper).all()


@pytest.mark.parametrize(
    ("times", "first"),
    [
        ({"when": MONTHS.strftime("%b %Y")}, "2021-01-01"),
        *(
            ({"x": MONTHS.strftime(each)}, "2021-01-01")
            for each in ("%b-%y", "%YM%m", "%Y年%m月", "%m/%Y", "%m.%Y", "%Y.%m", "%Y%m", "%Y%m%d")
        ),
        (
            {"Jahr": MONTHS.year, "Monat": MONTHS.strftime("%b").str.replace("Mar", "Mär")},
            "2021-01-01",
        ),
        ({"x": np.arange(1900, 1975)}, 1972),
        ({"x": [f"{year}/{(year + 1) % 100:02}" for year in range(1950, 2025)]}, 2022),
        ({"x": pd.period_range("2000", periods=75, freq="Q").strftime("Q%q %y")}, "2018Q1"),
        ({"week": WEEKS.strftime("%G%V")}, "2021-05-24"),
        ({"year": WEEKS.strftime("%G"), "week": WEEKS.strftime("%V")}, "2021-05-24"),
        ({"Date": HOURS.date, "Time": HOURS.strftime("%H:%M")}, "2024-03-17 00:00:00"),
        ({"date": HOURS.date, "hour": HOURS.hour}, "2024-03-17 00:00:00"),
        ({"at": HOURS.tz_localize("Asia/Kolkata")}, "2024-03-17 00:00:00+05:30"),
        (
            {"x": pd.date_range("2024", periods=75, freq="5min").strftime("%H:%M")},
            "0 days 06:00:00",
        ),
        ({"month": MONTHS.strftime("%Y%m")}, "2021-01-01"),
        ({"Year": MONTHS.year, "Month": MONTHS.month_name()}, "2021-01-01"),
        ({"time": (2015 + np.arange(75) / 12).round(3)}, pytest.approx(2021, abs=0.01)),
        ({"year": np.arange(1900, 1975)}, 1972),
        ({"at": pd.date_range("2023-03-01", periods=75, tz="CET")}, "2023-05-12"),
        ({"when": pd.period_range("2000", periods=75, freq="Q").strftime("Q%q %Y")}, "2018Q1"),
        (
            {"when": pd.date_range("2020-01-06", periods=75, freq="7D").strftime("%G-W%V")},
            "2021-05-24",
        ),
        ({"timestamp": 1_700_000_000 + 3600 * np.arange(75)}, "2023-11-17 22:13:20"),
    ],
)
def test_times_in_any_spelling_backwards_and_with_gaps(pyml, times, first):
    frame = pd.DataFrame(times)[:72].assign(sales=SALES).drop([30, 31, 66])
    frame[::-1].to_csv("data.csv", index=False)
    result = pyml(ASK, "--json").json
    assert result["time"][0] == first
    assert_allclose(result["prediction"], TRUTH[72:], atol=2)
    assert "No value for 3 steps in between: taken as missing." in result["notes"]


def test_empty_rows_at_the_end_are_the_future(pyml):
    write(month=MONTHS, sales=[*SALES, None, None, None])
    assert pyml(ASK, "--json").json["time"][0] == "2021-01-01"


@pytest.mark.parametrize(("values", "expected"), [([4, 0, 6, 9] * 4, [4, 0, 6]), ([7] * 9, 7)])
def test_exact_patterns(pyml, values, expected):
    write(sales=values)
    result = pyml(ASK, "--json").json
    assert_allclose(
        [result[key] for key in ("prediction", "lower", "upper")], np.broadcast_to(expected, (3, 3))
    )
    assert not any("multiplicative" in name for name in result["backtest"]["candidates"])


@pytest.mark.parametrize("rows", [6, 7, 15, 16, 23, 24, 25, 28, 29, 30])
def test_short_series_get_a_forecast(pyml, rows):
    write(month=MONTHS[:rows], sales=SALES[:rows])
    result = pyml(ASK, "--json").json
    assert np.isfinite([result["lower"], result["upper"]]).all()
    assert ("seasonal naive" in result["backtest"]["candidates"]) == (rows >= 20)


def test_irregular_readings_need_freq(pyml):
    hours = np.sort(np.random.default_rng(0).uniform(0, 24 * 56, 900))
    times = (pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")).round("s")
    write(at=times, sales=10 * times.day_of_week)
    assert "irregular" in (refusal := pyml(ASK).err)
    assert "--freq" in refusal
    result = pyml(ASK, "--json", "--freq", "day").json
    assert (result["time"][0], result["prediction"]) == ("2024-02-26", [0, 10, 20])


def test_a_sum_leaves_out_a_week_that_is_not_over(pyml):
    write(day=pd.date_range("2024-01-03", periods=71), sales=2)
    result = pyml(ASK, "--json", "--freq", "W", "--how", "sum").json
    assert (result["time"][0], result["prediction"]) == ("2024-03-11", [14, 14, 14])


def test_a_candidate_without_intervals_can_join(pyml, monkeypatch):
    class Oracle:
        def fit(self, y):
            self.seen = len(y)
            return self

        def forecast(self, steps):
            return TRUTH[self.seen :][:steps]

    joined = [candidates.CANDIDATES[0], lambda task: {"oracle": Oracle()}]
    monkeypatch.setattr("pyml_easy._forecasting.choosing.CANDIDATES", joined)
    write(sales=SALES)
    result = pyml(ASK, "--json").json
    assert result["model"] == "oracle"
    assert_allclose(result["upper"] - TRUTH[72:], 2, atol=0.8)


def test_the_name_of_the_time_stays_text(pyml):
    write(**{"=cmd()": MONTHS[:72], "sales": SALES})
    assert pyml(ASK).out.startswith("'=cmd(),")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"sale": SALES}, "", "Did you mean 'sale'"),
        ({"sales": list("abcdefgh")}, "", "'sales'"),
        ({"year": [*range(1980, 2016)] * 2, "sales": SALES}, "", "several rows for 1980"),
        ({"sales": SALES[:4]}, "", "too short"),
        ({"sales": SALES[:20]}, "--period 12", "two periods of 12"),
        ({"sales": SALES}, "--freq D", "needs a column of dates"),
        ({"sales": SALES}, "--level 95", "--level"),
        ({"sales": SALES}, "-o data.csv", "overwrite"),
        ({"day": MONTHS[:36].repeat(2), "sales": SALES}, "", "several rows for 2015-01-01"),
        ({"day": [None, *MONTHS[:71]], "sales": SALES}, "", "row 1 has a value"),
        ({"day": MONTHS[:72], "sales": SALES}, "--freq s", "too fine"),
        ({"day": MONTHS[:72], "sales": SALES}, "--freq often", "--freq must be"),
        ({"term": [f"Fall {2020 - k}" for k in range(72)], "sales": SALES}, "", "can't be read"),
        ({"month": [f"no. {k}" for k in range(72)], "sales": SALES}, "", "--date-format"),
        ({"year": 2020, "month": ["Jan", "Fbe"] * 36, "sales": SALES}, "", "'month' is Fbe"),
    ],
)
def test_bad_input(pyml, columns, options, message):
    write(**columns)
    done = pyml(f"{ASK} {options}")
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_totals_follow_the_files_own_clock(pyml):
    days = pd.date_range("2022", "2023-12-31", tz="Europe/Berlin")
    write(date=days, sales=np.where(days.day == 1, 1000 * days.month, 0))
    result = pyml(ASK, "--json", "--freq", "month", "--how", "sum", "--period", 12).json
    assert (result["rows"], result["time"][0]) == (24, "2024-01-01")
    assert_allclose(result["prediction"], [1000, 2000, 3000], atol=1)


@pytest.mark.parametrize("start", ["2024-03-25", "2024-10-21"])
@pytest.mark.parametrize("step", ["3h", "6h", "12h"])
@pytest.mark.parametrize("even_in", ["Europe/Berlin", "UTC"])
def test_steps_of_some_hours_follow_the_clock_that_they_are_even_in(pyml, start, step, even_in):
    times = pd.date_range(start, periods=75, freq=step)
    write(at=times[:72].tz_localize(even_in).tz_convert("Europe/Berlin"), sales=times.hour[:72])
    result = pyml(ASK, "--json").json
    ahead = pd.DatetimeIndex(result["time"])
    assert list(ahead.tz_convert(None) if even_in == "UTC" else ahead) == list(times[72:])
    assert_allclose(result["prediction"], times.hour[72:], atol=1e-3)


def test_a_reading_put_off_by_summer_time_keeps_its_step(pyml):
    times = pd.date_range("2024-03-27", periods=87, freq="2h")
    local = times[:84].tz_localize("Europe/Berlin", nonexistent="shift_forward")
    write(at=local[::-1], sales=times.hour[:84][::-1])
    result = pyml(ASK, "--json").json
    assert list(pd.DatetimeIndex(result["time"])) == list(times[84:])
    assert_allclose(result["prediction"], times.hour[84:], atol=1e-3)


@pytest.mark.parametrize("start", ["2024-03-20", "2024-10-12"])
def test_a_frequency_keeps_readings_at_their_local_hours(pyml, start):
    times = pd.date_range(start, periods=72, freq="6h")
    write(at=times.tz_localize("Europe/Berlin"), sales=times.hour)
    result = pyml(ASK, "--json", "--freq", "12h", "--how", "sum").json
    assert result["rows"] == 36
    assert_allclose([result["lower"], result["upper"]], [[6, 30, 6]] * 2, atol=1e-3)


def test_the_hour_that_summer_time_skips_is_not_missing(pyml):
    write(at=pd.date_range("2024-03-14", periods=719, freq="h", tz="Europe/Berlin"), sales=1)
    assert pyml(ASK, "--json", "--freq", "day", "--how", "sum").json["rows"] == 30


@pytest.mark.parametrize(
    ("zone", "start", "step"),
    [
        ("Europe/Berlin", "2023-10-26", "h"),
        ("America/Chicago", "2023-11-03", "30min"),
        ("Australia/Sydney", "2024-04-04", "h"),
    ],
)
def test_the_hour_that_a_local_clock_repeats_is_averaged(pyml, zone, start, step):
    times = pd.date_range(start, periods=200, freq=step, tz=zone).tz_localize(None)
    sales = pd.Series(times.hour + 9.0 * np.isin(times, times[times.duplicated()]))
    sales[times.duplicated()] -= 18
    write(at=times, sales=sales)
    result = pyml(ASK, "--json").json
    assert result["rows"] == times.nunique() < len(times)
    assert any("end of summer time" in note for note in result["notes"])
    assert_allclose(result["prediction"], pd.DatetimeIndex(result["time"]).hour, atol=1e-3)


@pytest.mark.parametrize(
    ("step", "repeated"), [("h", [50]), ("h", [74, 74]), ("h", [74, 75]), ("D", [3])]
)
def test_other_repeats_are_not_taken_for_summer_time(pyml, step, repeated):
    times = pd.date_range("2023-10-26", periods=99, freq=step)
    write(at=times.append(times[repeated]).sort_values(), sales=1)
    assert "several rows" in pyml(ASK).err


@pytest.mark.parametrize("is_blank", [False, True])
def test_a_sum_that_lacks_readings_is_a_gap(pyml, is_blank):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=140), "sales": 100.0})
    frame.loc[127:130, "sales"] = np.nan
    write(**(frame if is_blank else frame.dropna()))
    result = pyml(ASK, "--json", "--freq", "week", "--how", "sum").json
    assert_allclose([result["lower"], result["upper"]], 700)
    assert "Left out the sums of 1 step, for 4 missing readings." in result["notes"]


@pytest.mark.parametrize("rows", [24, 28, 33])
def test_two_years_of_months_are_enough_for_a_season(pyml, rows):
    write(month=MONTHS[:rows], sales=SALES[:rows])
    result = pyml("forecast data.csv --target sales --steps 12 --json").json
    assert_allclose(result["prediction"], TRUTH[rows:][:12], atol=4)


@pytest.mark.parametrize(
    ("rows", "step", "steps", "fewest"), [(735, "D", 90, 90), (56, "W", 13, 13), (29, "MS", 12, 5)]
)
def test_the_calendar_leaves_room_for_the_backtest(pyml, monkeypatch, rows, step, steps, fewest):
    monkeypatch.setattr("pyml_easy._forecasting.choosing.CANDIDATES", candidates.CANDIDATES[:1])
    walk = np.random.default_rng(1).normal(size=rows).cumsum()
    write(at=pd.date_range("2020", periods=rows, freq=step), sales=walk)
    result = pyml(f"forecast data.csv --target sales --steps {steps} --json").json
    assert result["backtest"]["steps"] >= fewest
    assert result["backtest"]["origins"] >= 4
    assert result["period"] == 1


@pytest.mark.parametrize(("slope", "is_walk", "most"), [(0, True, 1.06), (0.3, False, 0.47)])
def test_on_short_series_luck_does_not_beat_the_last_value(slope, is_walk, most):
    rng, misses = np.random.default_rng(0), []
    for _ in range(60):
        noise = rng.normal(size=42)
        y = 100 + slope * np.arange(42) + (noise.cumsum() if is_walk else noise)
        band = choose(y[:30], {12: False}, 12, 0.95, print).band
        misses.append([np.abs(each - y[30:]).mean() for each in (band[0], y[29])])
    ours, naive = np.mean(misses, axis=0)
    assert ours < most * naive


def test_trends_and_swings_are_no_random_walks():
    noise, t = np.random.default_rng(0).normal(size=(200, 30)), np.arange(30)
    kinds = noise.cumsum(axis=1), noise + 0.15 * t, noise + 20 * np.sin(t / 1.75)
    walks, *others = (np.mean([is_random_walk(y, 10) for y in kind]) for kind in kinds)
    assert walks > 0.75
    assert max(others) < 0.1
