"""Indexes that are read by a shortcut, or from fractions, text and digits, and their zones."""

import time
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError, load, save
from pyml_ts import PeriodicDetector, SeasonalNaive, TrendModel, ccf, difference, evenly_spaced


@pytest.mark.parametrize("step", ["D", "h", "7min", "MS", "ME", "30D", "B"])
@pytest.mark.parametrize("dropped", [[], [1], [20]])
def test_a_series_is_read_like_a_frame(step, dropped):
    dates = pd.date_range("2024-01-01", periods=50, freq=step).delete(dropped)
    y = pd.Series(np.arange(len(dates)), pd.DatetimeIndex(dates.to_numpy()), name="v")
    one, other = (SeasonalNaive(1).fit(each).form_ for each in (y, y.to_frame()))
    assert (one.timeline, one.length) == (other.timeline, 50)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index((1990 + np.arange(40) / 12).round(2)),
        pd.date_range("2024", periods=40).strftime("%m/%d/%Y"),
        pd.date_range("2024", periods=40).strftime("%d.%m.%Y"),
        pd.date_range("2024", periods=40, freq="MS").strftime("%b %Y"),
    ],
)
def test_fractions_and_text_are_not_closed_up(index):
    y = pd.Series(np.arange(40), index)
    assert difference(y).tolist() == [1] * 39
    assert difference(y.drop(index[20])).isna().sum() == 2


def test_a_stream_goes_on_in_rounded_fractions():
    y = pd.Series(np.sin(np.arange(90)), pd.Index((1990 + np.arange(90) / 12).round(3), name="t"))
    assert len(PeriodicDetector(12).fit(y.iloc[:80]).update_all(y.iloc[82:])) == 10


def test_named_numbers_must_agree():
    y = pd.Series(np.sin(np.arange(100)), pd.RangeIndex(1900, 2000, name="year"))
    assert ccf(y, y.reset_index(drop=True), 0) == pytest.approx([1])
    with pytest.raises(InputError, match="must run from 1900"):
        ccf(y, y.set_axis(y.index + 10))


DAYS = pd.date_range("2024", periods=30)


@pytest.mark.parametrize("days", [DAYS, DAYS.date, DAYS.astype(str), DAYS.to_period()])
def test_a_level_of_dates_is_the_time_in_any_spelling(days):
    index = pd.MultiIndex.from_product([["a", "b"], pd.Index(days)])
    y = pd.Series(np.arange(60), index)
    assert difference(y.iloc[:30].iloc[::-1]).tolist() == [1] * 29
    with pytest.raises(InputError, match="several rows for 2024-01-01"):
        difference(y)


def loaded(model, tmp_path):
    save(model, tmp_path / "model")
    return load(tmp_path / "model")


def zone_of(kind):
    tz = pytest.importorskip("pytz" if "pytz" in kind else "dateutil.tz")
    zone = {
        "zoneinfo": lambda: ZoneInfo("Europe/Berlin"),
        "fixed, with a zone's name": lambda: timezone(timedelta(hours=1), "CET"),
        "fixed, with seconds": lambda: timezone(timedelta(seconds=-3723)),
        "dateutil": lambda: tz.gettz("Europe/Berlin"),
        "dateutil, UTC": lambda: tz.tzutc(),
        "dateutil, fixed": lambda: tz.tzoffset(None, 19_800),
        "pytz": lambda: tz.timezone("Europe/Berlin"),
        "pytz, fixed": lambda: tz.FixedOffset(-90),
    }[kind]()
    try:
        pd.date_range("2024", periods=2, tz=zone)
    except AttributeError:
        pytest.skip("this pandas can't read the zones of this dateutil")
    return zone


@pytest.mark.parametrize(
    "kind",
    [
        "zoneinfo",
        "fixed, with a zone's name",
        "fixed, with seconds",
        "dateutil",
        "dateutil, UTC",
        "dateutil, fixed",
        "pytz",
        "pytz, fixed",
    ],
)
def test_any_zone_goes_on_after_saving(kind, tmp_path):
    days = pd.date_range("2024-02-01", periods=70, tz=zone_of(kind))
    y = pd.Series(np.sin(np.arange(70)), days)
    model = loaded(TrendModel().fit(y[:50], y[:50] ** 2), tmp_path)
    future = model.forecast(20, X=y[50:] ** 2).index
    assert list(map(str, future)) == list(map(str, days[50:]))
    detector = PeriodicDetector(7).fit(y[:50])
    assert_array_equal(loaded(detector, tmp_path).update_all(y[52:]), detector.update_all(y[52:]))


def test_a_zone_that_the_loading_machine_lacks():
    days = pd.date_range("2024", periods=3, tz="Asia/Tokyo")
    form = SeasonalNaive(1).fit(pd.Series(1, days)).form_
    saved = form.to_saved()
    saved["timeline"]["first"][1] = "Asia/Newer"
    with pytest.raises(InputError, match="does not know the time zone 'Asia/Newer'"):
        form.from_saved(saved)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the local zone can't be changed")
def test_the_local_zone_is_not_that_of_the_machine_that_loads(tmp_path, monkeypatch):
    def fitted_in(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()
        days = pd.date_range("2024-02-01", periods=9, tz="tzlocal()")
        return SeasonalNaive(1).fit(pd.Series(1, days))

    try:
        save(fitted_in("Europe/Berlin"), tmp_path / "model")
        with pytest.raises(InputError, match="has no name"):
            save(fitted_in("AAA-9BBB,M3.5.0,M10.5.0"), tmp_path / "other")
        assert str(load(tmp_path / "model").forecast(52).index[-1]) == "2024-04-01 00:00:00+02:00"
    finally:
        monkeypatch.undo()
        time.tzset()


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize(
    ("step", "spelling"),
    [("D", "%Y%m%d"), ("h", "%Y%m%d%H"), ("MS", "%Y%m"), ("W-MON", "%G%V"), ("YS", "%Y")],
)
def test_a_stream_reads_a_lone_date_in_digits(kind, step, spelling):
    dates = pd.date_range("2024", periods=60, freq=step, name="date")
    y = pd.DataFrame({"v": np.sin(np.arange(60))}, dates)
    expected = PeriodicDetector(4).fit(y[:55]).update(y[57:58])
    frame = y.set_axis(dates.strftime(spelling).map(kind))
    row = frame[57:58].reset_index()
    forms = [row, row.iloc[0], row.iloc[0].to_dict(), frame[57:58], frame.v[57:58]]
    for x in forms + [frame.iloc[57]] * (spelling != "%Y"):
        assert PeriodicDetector(4).fit(y[:55]).update(x) == expected
    with pytest.raises(InputError, match=r"can't be read, among \[57\].* next one is 20"):
        PeriodicDetector(4).fit(y[:55]).update(row.assign(date=57))


def test_a_late_row_of_a_long_frame_is_no_month():
    y = pd.Series(np.sin(np.arange(60)), pd.date_range("2024", periods=60, freq="s"), name="v")
    row = pd.Series({"v": 0.5}, name=202401)
    assert PeriodicDetector(4).fit(y).update(row) == PeriodicDetector(4).fit(y).update(0.5)


@pytest.mark.parametrize(
    "spelling",
    ["%d %b %Y", "%d-%b-%y", "%d %B %Y", "%Y-%b-%d", "%d/%b/%Y %H:00-%H:59", "%Y %b", "%YM%m"],
)
def test_months_that_begin_with_m(spelling):
    dates = pd.date_range("2024", periods=14, freq="MS")
    assert evenly_spaced(pd.Series(1, dates.strftime(spelling))).index.tolist() == dates.tolist()


@pytest.mark.parametrize(
    ("day", "months", "skipped"), [(29, 1, 1), (30, 1, 1), (30, 3, 0), (30, 1, 0)]
)
def test_a_late_day_of_the_month_from_february_on(day, months, skipped, tmp_path):
    starts = pd.date_range("2023-02", periods=30, freq=f"{months}MS")
    dates = [each.replace(day=min(day, each.days_in_month)) for each in starts]
    y = pd.Series(1, dates[:1] + dates[1 + skipped : 10])
    assert evenly_spaced(y).index.tolist() == dates[:10]
    assert loaded(SeasonalNaive(1).fit(y), tmp_path).forecast(20).index.tolist() == dates[10:]


def test_days_of_utc_in_a_zone_with_summer_time():
    times = pd.date_range("2024-03-20", periods=300, tz="UTC").tz_convert("Europe/Berlin")
    model = SeasonalNaive(1).fit(pd.Series(1, times[:20]).drop(times[5]))
    assert model.forecast(280).index.tolist() == times[20:].tolist()


def test_gaps_in_centuries_of_nanoseconds():
    days = pd.date_range("1700", "2020", unit="s").as_unit("ns")
    spaced = evenly_spaced(pd.Series(1, days).drop(days[-2]))
    assert spaced.index.equals(days)
    assert np.flatnonzero(spaced.isna()).tolist() == [len(days) - 2]


@pytest.mark.parametrize("unit", [0, 1e-200, 1, 1e200])
def test_the_naive_error_in_any_unit(unit):
    assert_allclose(SeasonalNaive(1).fit(np.array([0, 1, -6]) * unit).std_, 5 * unit)


@pytest.mark.parametrize("year", [2021, "2021", pd.Period("2021", "Y")])
def test_a_stream_of_yearly_periods(year):
    y = pd.Series(np.sin(np.arange(60)), pd.period_range("1960", periods=60, freq="Y", name="year"))
    scores = PeriodicDetector(4).fit(y).update_all(pd.DataFrame({"year": [year], "v": [0.5]}))
    assert scores.index.astype(str).tolist() == ["2020", "2021"]
