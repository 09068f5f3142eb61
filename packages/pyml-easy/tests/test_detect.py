import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyml_ts import ChangeFinder, PeriodicDetector


@pytest.fixture
def readings(pyml):
    rng, steps = np.random.default_rng(0), np.arange(300)
    frame = pd.DataFrame(
        {
            "id": steps + 1,
            "when": pd.date_range("2024-03-01", periods=300, freq="h"),
            "load": (50 + rng.normal(size=300) + 10 * (steps >= 200)).round(2),
            "heat": (20 + rng.normal(size=300)).round(2),
            "site": "north",
        }
    )
    frame.to_csv("readings.csv", index=False)
    return frame


def scores_of(result):
    return np.array(result["score"], float)


def test_scores_each_row_and_lists_the_change(pyml, readings):
    outcome = pyml("detect readings.csv")
    table = pd.read_csv(io.StringIO(outcome.out))
    assert list(table) == ["row", "time", "score", "column", "change"]
    each = [ChangeFinder().detect(readings[name]) for name in ("load", "heat")]
    assert_allclose(table["score"], np.maximum(*each))
    assert table["column"][table["score"].idxmax()] == "load"
    assert table.dropna(subset="change")[["row", "change"]].to_numpy().tolist() == [[201, "load"]]
    assert "1 change point:" in outcome.err
    written = pyml("detect readings.csv -o scores.csv")
    assert Path("scores.csv").read_text() == outcome.out
    assert "2024-03-09 08:00:00" in written.out


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_times_with_a_zone_keep_their_own_clock(pyml, readings, kind):
    times = pd.date_range("2024-03-28", periods=300, freq="h", tz="Europe/Berlin")
    getattr(readings.assign(when=times)[::-1], f"to_{kind}")(f"zoned.{kind}", index=False)
    result = pyml(f"detect zoned.{kind} --json").json
    assert result["time"] == list(map(str, times[::-1]))
    assert result["change_points"][0]["time"] == "2024-04-05 09:00:00+02:00"


def test_rows_out_of_order_and_missing_times(pyml, readings):
    kept = readings.drop([30, 100, 101])[::-1]
    kept.to_csv("holed.csv", index=False)
    result = pyml("detect holed.csv --model periodic --columns LOAD --json").json
    expected = PeriodicDetector(24).detect(kept["load"].reindex(range(300)).to_numpy())
    assert_allclose(scores_of(result), expected[kept.index])
    assert [(each["row"], each["time"]) for each in result["change_points"]] == [
        (100, "2024-03-09 08:00:00")
    ]
    assert any("No row for 3 times" in note for note in result["notes"])


@pytest.mark.parametrize(
    "times",
    [
        np.arange(1700, 2000),
        np.arange(300) / 8,
        pd.period_range("1940Q1", periods=300, freq="Q"),
        np.sqrt(np.arange(300)),
        pd.date_range("2024-01-01", periods=300).strftime("%Y%m%d"),
        pd.to_datetime(1.7e9 + np.cumsum(np.arange(300) ** 2 % 97), unit="s"),
    ],
)
def test_other_kinds_of_time(pyml, readings, times):
    pd.DataFrame({"time": times, "load": readings["load"]}).to_csv("other.csv", index=False)
    result = pyml("detect other.csv --json").json
    assert result["columns"] == ["load"]
    assert_allclose(scores_of(result), ChangeFinder().detect(readings["load"]))


def test_times_in_parts_are_not_watched(pyml, readings):
    years, months = np.divmod(np.arange(300), 12)
    parts = pd.DataFrame({"Year": 2000 + years, "Month": months + 1, "load": readings["load"]})
    parts.to_csv("parts.csv", index=False)
    result = pyml("detect parts.csv --json").json
    assert (result["columns"], result["change_points"][0]["time"]) == (["load"], "2016-09-01")


def test_fractional_times_are_not_closed_up(pyml, readings):
    days = pd.DataFrame({"time": 45000 + np.arange(300) / 24, "load": readings["load"]})
    days.drop(77).round(6).to_csv("days.csv", index=False)
    assert any("No row for 1 time" in note for note in pyml("detect days.csv --json").json["notes"])


@pytest.mark.parametrize("model", ["direction", "snn", "eec"])
def test_joint_models(pyml, readings, model):
    result = pyml("detect readings.csv --warm-up 40 --json --model", model).json
    assert np.isfinite(scores_of(result)).tolist() == [False] * 40 + [True] * 260


def test_constant_sparse_and_formula_columns(pyml, readings):
    Path("flat.csv").write_text("level\n" + "0.1\n" * 60)
    assert pyml("detect flat.csv --json").json["change_points"] == []
    odd = pd.DataFrame(
        {"=1+1": readings["load"], "rare": readings["heat"].mask(readings["id"] > 5)}
    )
    odd.to_csv("odd.csv", index=False)
    outcome = pyml("detect odd.csv")
    assert "No scores for 'rare'" in outcome.err
    assert ",'=1+1,'=1+1\n" in outcome.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("short.csv", "'load' is too short"),
        ("twice.csv", "several rows"),
        ("readings.csv --columns lod", "Did you mean 'load'"),
        ("readings.csv --columns site", "must hold numbers"),
        ("readings.csv --model nope", "--model must be one of"),
        ("readings.csv --model eec --columns load", "at least 2"),
        ("readings.csv --model periodic --no-time", "--period"),
        ("readings.csv --warm-up 0", "--warm-up"),
        ("readings.csv -o readings.csv", "overwrite"),
    ],
)
def test_bad_input(pyml, readings, line, message):
    readings[:9].to_csv("short.csv", index=False)
    pd.concat([readings, readings]).to_csv("twice.csv", index=False)
    outcome = pyml(f"detect {line}")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err.splitlines()[-1]


def test_an_outlier_is_reported_at_its_own_row(pyml, readings):
    readings.loc[120, "heat"] += 15
    readings[::-1].to_csv("spike.csv", index=False)
    lines = pyml("detect spike.csv --columns heat -o scores.csv").out.strip().splitlines()
    assert lines[2].split()[:3] == ["180", "2024-03-06", "00:00:00"]


def test_messages_name_the_cause(pyml, readings):
    report = pyml("detect readings.csv --period 200 -o scores.csv").out
    assert "could not be looked for" in report
    assert "with --warm-up 3, 'load'" in pyml("detect readings.csv --warm-up 3").err
    readings.loc[61, "when"] = readings.loc[60, "when"]
    readings.to_csv("repeat.csv", index=False)
    for model in ("periodic", "changefinder"):
        assert "repeats 2024-03-03 12:00:00" in pyml("detect repeat.csv --model", model).err


def test_months_and_days_without_a_year_are_not_watched(pyml, readings):
    days = pd.date_range("2023-01-01", periods=300)
    parts = pd.DataFrame({"Month": days.month, "Day": days.day, "load": readings["load"]})
    parts.to_csv("parts.csv", index=False)
    assert pyml("detect parts.csv --json").json["columns"] == ["load"]


@pytest.mark.parametrize("written_in", ["Europe/Berlin", "UTC"])
def test_days_stay_even_across_summer_time(pyml, written_in):
    days = pd.date_range("2024-01-01", periods=300, tz="Europe/Berlin")
    values = np.arange(300) / 2 + np.random.default_rng(0).normal(size=300)
    results = []
    for times in days.tz_localize(None), days.tz_convert(written_in):
        pd.DataFrame({"time": times, "v": values}).drop(range(150, 190)).to_csv("days.csv")
        results.append(pyml("detect days.csv --json").json)
    assert results[1]["score"] == results[0]["score"]
    assert results[1]["change_points"] == []


def test_a_repeated_night_hour_leaves_the_cycle_whole(pyml):
    times = pd.date_range("2023-10-10", periods=700, freq="h", tz="Europe/Berlin").tz_localize(None)
    values = 9 * np.sin(times.hour * np.pi / 12) + np.random.default_rng(0).normal(size=700)
    frame = pd.DataFrame({"time": times, "v": values}).drop(300)
    results = []
    for table in frame, frame.groupby("time", as_index=False).mean():
        table.to_csv("hours.csv", index=False)
        results.append(pyml("detect hours.csv --json --model periodic").json)
    found, wanted = (set(zip(each["time"], each["score"], strict=True)) for each in results)
    assert found == wanted
    assert results[0]["rows"] == results[1]["rows"] + 1
    assert "No row for 1 time in between: taken as missing." in results[0]["notes"]
