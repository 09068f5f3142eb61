"""Values that floats or plain text would spoil: long identifiers, and dates in any spelling."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError, load, save
from pyml_data import TableWarning
from pyml_easy import build, evaluate, write_report

DAYS = pd.date_range("2023-01-01", periods=120, freq="3D")
NOISE = np.random.default_rng(0).normal(size=120)
GROUP = np.arange(120) % 3
LONG_IDS = [
    [23851234567890123, 23851234567890457, 23851234567890789],
    [1234567890123456780, 1234567890123456781, 1234567890123456782],
    [-1234567890123456780, -1234567890123456781, 7],
]


@pytest.mark.parametrize("ids", LONG_IDS)
@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, lambda d: pd.DataFrame(d, dtype="O")])
def test_long_identifiers_stay_exact(ids, form):
    labels = [ids[each] for each in GROUP]
    frame = form({"x": NOISE.tolist(), "store_id": labels, "y": (NOISE + 10 * GROUP).tolist()})
    assert_allclose(build(frame, "y", "linear").predict(frame), NOISE + 10 * GROUP, atol=0.01)
    classifier = build(frame, "store_id", "tree", task="classification")
    assert classifier.predict(frame).tolist() == labels


@pytest.mark.parametrize("ids", LONG_IDS)
def test_the_command_keeps_long_identifiers_too(pyml, ids):
    pd.DataFrame({"x": NOISE, "store_id": np.take(ids, GROUP), "y": GROUP + NOISE}).to_csv("t.csv")
    assert pyml("describe t.csv --json").json["columns"][1]["distinct"] == 3
    assert pyml("fit t.csv --target y --model linear -o m.pyml").status == 0
    assert pyml("evaluate m.pyml t.csv --json").json["metrics"]["r2"] > 0.999
    Path("new.csv").write_text(f"x,store_id\n0,{ids[1]}\n0,\n0,{ids[0]}\n")
    result = pyml("predict m.pyml new.csv --keep store_id --json").json
    assert result["kept"]["store_id"] == [ids[1], None, ids[0]]
    assert_allclose(result["prediction"][::2], [1, 0], atol=0.01)


def test_huge_quantities_stay_numbers():
    frame = pd.DataFrame({"x": NOISE, "y": (1e17 + 1e16 * NOISE).astype(np.int64)})
    assert_allclose(build(frame, "y", "linear").predict(frame), frame.y, rtol=1e-3)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y"])
def test_dates_in_text_are_learnt_as_dates(spelling, tmp_path):
    dated = pd.DataFrame({"day": DAYS.where(GROUP > 0), "x": NOISE, "y": NOISE.cumsum()})
    spelt = dated.assign(day=dated.day.dt.strftime(spelling))
    for test in 0.2, slice(4):  # the days of the first rows fit either order
        wanted, model = (
            build(frame, "y", "linear", test=frame[test] if test != 0.2 else test)
            for frame in (dated, spelt)
        )
        assert model.evaluation.metrics == wanted.evaluation.metrics
    save(model, tmp_path / "model")
    model = load(tmp_path / "model")
    for rows in spelt[:4], spelt[:1], pl.from_pandas(spelt[:4]), dated[:4]:
        assert_array_equal(model.predict(rows), wanted.predict(dated[: len(rows)]))
    assert evaluate(model, spelt).metrics == evaluate(wanted, dated).metrics
    write_report(model, tmp_path / "report.html", training=spelt)
    with pytest.raises(InputError, match=r"'day', row 2: 'soon' is not a date[^-]*$"):
        model.predict(spelt[1:3].assign(day=[spelt.day[1], "soon"]))


def test_a_model_from_a_file_takes_that_file_as_pandas_reads_it(pyml):
    pd.DataFrame({"day": DAYS.strftime("%d/%m/%Y"), "y": NOISE.cumsum()}).to_csv("t.csv")
    assert pyml("fit t.csv --target y --model linear -o m.pyml").status == 0
    wanted = pyml("predict m.pyml t.csv --json").json["prediction"]
    assert_allclose(load("m.pyml").predict(pd.read_csv("t.csv")), wanted)


def test_dates_in_text_whose_order_is_open_are_refused_unless_set_aside():
    frame = pd.DataFrame({"day": ["01/02/2020", "03/04/2020"] * 60, "x": NOISE, "y": NOISE})
    with pytest.raises(InputError, match=r"row 1.*fits two date formats.*pandas.to_datetime"):
        build(frame, "y", "linear")
    assert build(frame, "y", "linear", categorical=["day"]).inputs["day"] == "category"
    assert list(build(frame, "y", "linear", drop=["day"], time=False).inputs) == ["x"]


@pytest.mark.parametrize("spelling", ["%y%m%d", "%d%m%y", "%d%m%Y", "%m%d%Y"])
@pytest.mark.parametrize("kind", [int, str])
def test_digits_named_as_dates_do_not_pass_for_no_dates(pyml, spelling, kind):
    table = {"date": DAYS.strftime(spelling).astype(kind), "x": NOISE, "y": np.arange(120) + 0.5}
    pd.DataFrame(table)[::-1].to_csv("t.csv", index=False)
    for command in "forecast --target y --steps 1", "detect", "fit --target y --model linear":
        done = pyml(command, "t.csv")
        assert done.status == 2
        assert "--date-format" in done.err.splitlines()[-1]


@pytest.mark.parametrize("numbers", [1950 + GROUP, 202401 + GROUP, GROUP + 1])
def test_other_numbers_named_as_dates_are_inputs(numbers):
    frame = pd.DataFrame({"release_date": numbers, "y": GROUP + NOISE})
    assert build(frame, "y", "linear").inputs == {"release_date": "number"}


@pytest.mark.parametrize("spelling", ["%d%m%y", "%d%m%Y", "%m%d%Y"])
def test_the_date_format_reads_numbers_that_lost_their_zero(pyml, spelling):
    results = []
    for dates in DAYS, DAYS.strftime(spelling).astype(int):
        pd.DataFrame({"date": dates, "y": NOISE})[::-1].to_csv("t.csv", index=False)
        results.append(pyml(f"detect t.csv --json --date-format {spelling}").json)
    assert results[1]["time"] == results[0]["time"]
    assert results[1]["score"] == results[0]["score"]


@pytest.mark.parametrize("name", ["date", "month"])
@pytest.mark.parametrize("start", ["2001", "2011"])
def test_months_as_numbers_order_the_test(name, start):
    months = pd.date_range(start, periods=120, freq="MS").strftime("%Y%m").astype(int)
    frame = pd.DataFrame({name: months, "x": NOISE, "y": NOISE.cumsum()})
    found, told = (build(frame, "y", "linear", test=0.2, time=time) for time in (True, name))
    assert found.evaluation.metrics == told.evaluation.metrics


def spelt_frame(spelling="%d/%m/%Y"):
    return pd.DataFrame({"day": DAYS.strftime(spelling), "x": NOISE, "y": NOISE.cumsum()})


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%Y-%m-%d"])
@pytest.mark.parametrize("mark", ["-", "?", "NA"])
def test_a_missing_mark_among_dates_in_text_is_a_gap(spelling, mark):
    frame = spelt_frame(spelling)
    marked, gapped = (frame.assign(day=frame.day.mask(GROUP == 0, gap)) for gap in (mark, None))
    model, wanted = (build(each, "y", "linear") for each in (marked, gapped))
    assert model.inputs["day"] == "date"
    for rows in slice(None), slice(1):
        assert_array_equal(model.predict(marked[rows]), wanted.predict(gapped[rows]))


def test_a_word_among_dates_in_text_is_named():
    frame = spelt_frame()
    frame.loc[5, "day"] = "unknown"
    with pytest.raises(InputError, match="row 6: 'unknown' is not a date"):
        build(frame, "y", "linear")


def test_doubtful_dates_in_text_are_told_as_in_a_file():
    with pytest.warns(TableWarning, match="'day' has dates as %d/%m/%y"):
        model = build(spelt_frame("%d/%m/%y"), "y", "linear")
    assert any("has dates as %d/%m/%y" in note for note in model.notes)
    with pytest.warns(TableWarning, match="'03/13/23' was read as 2023-03-13"):
        model.predict(pd.DataFrame({"day": ["03/13/23"], "x": 0.0}))
    with pytest.raises(InputError, match="'31/04/23' is not a date"):
        model.predict(pd.DataFrame({"day": ["31/04/23"], "x": 0.0}))


def test_another_column_of_a_frame_can_leave_months_in_doubt():
    months = pd.date_range("2010", periods=120, freq="MS").strftime("%d/%m/%Y")
    with pytest.raises(InputError, match=r"'month'.*It may be '%d/%m/%Y' or '%m/%d/%Y'\. Convert"):
        build(spelt_frame("%m/%d/%Y").assign(month=months), "y", "linear")


def test_a_constant_date_needs_no_order():
    assert (
        "exported" not in build(spelt_frame().assign(exported="01/02/2024"), "y", "linear").inputs
    )


def test_a_model_from_iso_dates_takes_all_their_spellings(pyml):
    spelt_frame("%Y-%m-%d").to_csv("t.csv", index=False)
    assert pyml("fit t.csv --target y --model linear -o m.pyml").status == 0
    days = "2023-02-02", "20230202", 20230202, "2023-02-02T00"
    model = load("m.pyml")
    assert len({model.predict(pd.DataFrame({"day": [day], "x": 0.0}))[0] for day in days}) == 1


def test_long_identifiers_that_became_floats_are_refused():
    frame = pd.DataFrame({"shop": 1234567890123456000 + GROUP, "y": NOISE + 10 * GROUP})
    with pytest.raises(InputError, match="'shop' holds floats, which have lost the last digits"):
        build(frame, "y", "linear").predict(frame.astype(float))
