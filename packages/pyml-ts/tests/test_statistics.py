import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from statsmodels.tsa import stattools

import pyml_ts as ts
from pyml_array import InputError

quick = settings(max_examples=40)


def walk(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).cumsum(axis=0)


def test_reference_values(shared_data):
    gas = pd.read_csv(shared_data / "clml/UKgas.csv")["UKgas"]
    economy = pd.read_csv(shared_data / "clml/USeconomic.csv")
    assert_allclose(ts.moving_average(gas, 2)[[0, 2]], [124.866667, 130.96])
    expected = [[1, 0.5732465, 0.0897084, 0.1673244], [0.9488799, 0.5395505, 0.1127263, 0.1541228]]
    assert_allclose(ts.acf(economy)[:2, :, 0], expected, atol=1e-7)
    assert_allclose(ts.lagged_correlation(economy, 1)["log(M1)"], expected[1], atol=1e-7)
    cross = ts.ccf(economy["log(M1)"], economy["log(GNP)"])
    assert len(cross) == 43
    assert_allclose(cross[:2], [0.1945096, 0.1903329], atol=1e-7)
    assert_allclose(ts.periodogram(gas).power[[1, 27]], [1411659.107, 799771.218])
    frequency, power = ts.periodogram(gas, demean=False, pad=True)
    assert frequency[1] == 1 / 128
    assert_allclose(np.log(power[1:4]), [14.3890676906, 13.0009328914, 12.3476883753])


@pytest.mark.parametrize(
    ("length", "lags"), [(2, 1), (9, 8), (1027, 30), (3000, 599), (3000, 2999)]
)
def test_correlations_match_statsmodels(length, lags):
    x, y = walk(length, 2).T
    assert_allclose(ts.acf(x, lags), stattools.acf(x, nlags=lags), atol=1e-12)
    covariances = stattools.acovf(x, nlag=lags)
    assert_allclose(ts.acf(x, lags, kind="covariance"), covariances, atol=1e-12 * x.var())
    cross = ts.ccf(x, y, lags)
    assert_allclose(cross[lags:], stattools.ccf(x, y, adjusted=False)[: lags + 1], atol=1e-12)
    assert_allclose(cross[lags::-1], stattools.ccf(y, x, adjusted=False)[: lags + 1], atol=1e-12)
    assert_allclose(ts.acf(np.c_[x, y], lags)[:, 0, 1], cross[lags:], atol=1e-12)


def test_pacf_matches_statsmodels():
    table = walk(300, 2)
    assert_allclose(ts.pacf(table, 20)[:, 1], stattools.pacf(table[:, 1], 20, "ywm"), atol=1e-10)
    burg = stattools.pacf_burg(table[:, 0], 20).pacf
    assert_allclose(ts.pacf(table[:, 0], 20, method="burg"), burg, atol=1e-10)


def test_lagged_covariance():
    table = walk(50, 3)
    assert_allclose(ts.lagged_covariance(table), np.cov(table.T, bias=True))
    assert_allclose(ts.lagged_covariance(table, -2), ts.lagged_covariance(table, 2).T)
    assert ts.lagged_correlation(table[:, 0], 3) == pytest.approx(ts.acf(table[:, 0])[3])


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-9, 0), (1e200, 0), (1e-200, 0)])
def test_correlations_ignore_units(scale, offset):
    y = np.rint(100 * walk(200))
    for function in (ts.acf, ts.pacf):
        assert_allclose(function(scale * y + offset), function(y), atol=1e-11)


def test_missing_dates_are_gaps():
    full = pd.Series(walk(60), pd.date_range("2024-01-01", periods=60), name="level")
    holed = full.drop(full.index[[7, 30]])
    values = holed.asfreq("D")
    pairs = ((values - values.mean()) * (values - values.mean()).shift(2)).dropna()
    assert ts.acf(holed, kind="covariance")[2] == pytest.approx(pairs.sum() / (len(pairs) + 2))
    assert_allclose(ts.acf(holed.to_frame())[:, 0, 0], ts.acf(holed))
    assert_allclose(ts.ccf(holed, holed, 5)[5:], ts.acf(holed, 5))
    pd.testing.assert_series_equal(ts.difference(holed, 7), values.diff(7)[7:])
    for function in (ts.periodogram, ts.pacf):
        with pytest.raises(InputError, match="2024-01-08"):
            function(holed)


def test_transforms_keep_dates():
    index = pd.period_range("2020Q1", periods=12, freq="Q")
    frame = pd.DataFrame(np.random.default_rng(0).uniform(0.1, 0.9, (12, 2)), index, ["a", "b"])
    pd.testing.assert_frame_equal(ts.difference(frame, 4, 2), frame.diff(4).diff(4)[8:])
    pd.testing.assert_frame_equal(ts.ratio(frame, 4), (frame / frame.shift(4))[4:])
    pd.testing.assert_frame_equal(ts.log_transform(frame), np.log(frame))
    pd.testing.assert_frame_equal(ts.logit(frame), np.log(frame / (1 - frame)))


@quick
@given(st.integers(1, 60), st.integers(0, 200), st.integers(0, 99))
def test_moving_average_matches_pandas(length, half, seed):
    y = pd.Series(walk(length, seed=seed)).mask(np.random.default_rng(seed).random(length) < 0.2)
    expected = y.rolling(2 * half + 1, min_periods=1, center=True).mean().mask(y.isna())
    assert_allclose(ts.moving_average(y, half), expected, atol=1e-12)
    assert_allclose(ts.moving_average(y, weights=np.ones(2 * half + 1)), expected, atol=1e-11)


def test_moving_average_weights_and_spikes():
    assert_allclose(ts.moving_average([1, 2, 4], weights=[3, 1, 0]), [1, 1.25, 2.5])
    assert_array_equal(ts.moving_average([1e30, *[1] * 9], 1)[2:], 1)


@quick
@given(st.integers(2, 70))
def test_periodogram_matches_scipy(length):
    y = walk(length)
    both_sides = signal.periodogram(y, return_onesided=False)[1]
    assert_allclose(ts.periodogram(y).power, both_sides[: length // 2 + 1], atol=1e-9)
    for name, weight in {"hanning": 0.25, "hamming": 0.23}.items():
        mixed = weight * (np.roll(both_sides, 1) + np.roll(both_sides, -1))
        mixed += (1 - 2 * weight) * both_sides
        assert_allclose(ts.periodogram(y, name).power, mixed[: length // 2 + 1], atol=1e-9)


def test_mean_periodogram_matches_welch():
    y = walk(107)
    options = {"noverlap": 0, "detrend": False, "return_onesided": False}
    expected = signal.welch(y - y.mean(), window="boxcar", nperseg=20, **options)[1]
    assert_allclose(ts.periodogram(np.c_[y, y], "mean", segment=20).power[:, 1], expected[:11])


def test_constant_series():
    assert not ts.periodogram([0.1] * 30).power.any()
    assert not ts.acf([0.1] * 30, kind="covariance").any()
    for function in (ts.acf, ts.pacf, ts.lagged_correlation):
        with pytest.raises(InputError, match="constant"):
            function([0.1] * 30)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.acf([1, 2, 3], 3), "max_lag must be less"),
        (lambda: ts.acf([1]), "too short"),
        (lambda: ts.acf([np.nan] * 5), "too short"),
        (lambda: ts.ccf([1, 2, 3], [1, 2]), "a row for each"),
        (lambda: ts.ccf(walk(9, 2), walk(9)), "x must be one series"),
        (lambda: ts.difference([1, 2], 2), "too short"),
        (lambda: ts.ratio([4, 0, 6]), "0 at position 1"),
        (lambda: ts.log_transform([4, -1]), "-1 at position 1"),
        (lambda: ts.logit([0.5, 1]), "between 0 and 1"),
        (lambda: ts.moving_average([1, 2], 2, weights=[1, 1, 1]), "hold 5 values"),
        (lambda: ts.moving_average([1, 2], weights=[1, -2, 1]), "positive sum"),
        (lambda: ts.periodogram([1, 2, 3], segment=2), "belongs to"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
