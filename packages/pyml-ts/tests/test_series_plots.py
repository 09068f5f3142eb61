import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyml_ts as ts
from pyml_array import InputError

T = np.arange(240)
Y = np.sin(T * np.pi / 6) + np.random.default_rng(0).normal(0, 0.2, 240)


@pytest.fixture(autouse=True)
def _drawn_off_screen():
    plt.switch_backend("Agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_correlations():
    given = plt.subplots()[1]
    assert ts.plot_acf(Y, 12, ax=given) is given
    assert_allclose(given.lines[-1].get_ydata(), ts.acf(Y, 12))
    band = given.patches[0]
    assert band.get_patch_transform().transform(band.get_path().vertices)[
        :, 1
    ].min() == pytest.approx(-1.959964 / 240**0.5)
    assert_allclose(ts.plot_acf(Y, partial=True).lines[-1].get_ydata(), ts.pacf(Y))
    lags, values = ts.plot_ccf(Y[:-3], Y[3:], 5).lines[-1].get_data()
    assert lags[values.argmax()] == 3
    with pytest.raises(InputError, match="one series"):
        ts.plot_acf(np.c_[Y, Y])


def test_periodogram():
    assert ts.plot_periodogram(Y, "hanning").get_legend().texts[0].get_text() == "period 12"
    assert ts.plot_periodogram([1] * 9).get_yscale() == "linear"


def test_parcor_names_stay_text():
    frame = pd.DataFrame({r"$\nonsense$": Y, "b": T})
    ax = ts.plot_parcor(frame)
    assert_allclose(ax.images[0].get_array(), ts.parcor_filter(frame).T)
    assert ax.get_yticklabels()[0].get_text() == r"$\nonsense$"


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(240),
        pd.date_range("2024", periods=240),
        pd.period_range("2024", periods=240, freq="M"),
    ],
)
def test_scores(index):
    frame = pd.DataFrame({"a": 9 + Y + 9 * (T >= 150), "b": 9.0}, index)
    found = ts.DirectionDetector().detect(frame, details=True)
    ax = ts.plot_scores(found, changes=ts.change_points(frame))
    scores, _, above = ax.lines
    assert_allclose(scores.get_ydata(), found["score"])
    assert len(above.get_ydata()) == (found["score"] > found["threshold"]).sum()
    [line] = ax.collections[0].get_segments()
    assert line[0, 0] == scores.get_xydata()[150, 0]
